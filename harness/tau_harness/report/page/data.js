// The run's data. The index is read at once, and a chunk of conversations only when one of them is opened.

const tasks = JSON.parse(document.getElementById("index").textContent);
const tasksById = new Map(tasks.map((task) => [task.id, task]));

async function unpack([chunk, position]) {
  const bytes = Uint8Array.from(atob(document.getElementById(`chunk-${chunk}`).textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).json())[position];
}

function linkTo(task, trial) {
  return `#${new URLSearchParams({ task: task.id, trial })}`;
}

function linked() {
  const link = new URLSearchParams(location.hash.slice(1));
  const task = tasksById.get(link.get("task"));
  const trial = Number(link.get("trial"));
  return task?.episodes[trial] ? { task, trial } : null;
}
