// The page's data. The index is read at once, and a compressed chunk only when something in it is needed.

const index = JSON.parse(document.getElementById("index").textContent);
const CHUNKS_KEPT = 6;
const recentChunks = new Map();

async function unpack([chunk, position]) {
  if (!recentChunks.has(chunk)) recentChunks.set(chunk, inflate(chunk));
  const entries = recentChunks.get(chunk);
  if (recentChunks.size > CHUNKS_KEPT) recentChunks.delete(recentChunks.keys().next().value);
  return (await entries)[position];
}

function inflate(chunk) {
  const binary = atob(document.getElementById(chunk).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

/** An episode with its task's goal. Its tools' results are stored apart, so that a search need not unpack them. */
async function loadEpisode(task, trial) {
  const { at, results } = task.episodes[trial];
  const [goal, episode, texts] = await Promise.all([task.at, at, results].map(unpack));
  const log = episode.log.map((event, step) => (step in texts ? { ...event, text: texts[step] } : event));
  return { ...episode, log, goal };
}

/** The tasks by their short ids and by their full ones. */
function byTaskId(tasks) {
  return new Map([...tasks.map((task) => [task.id, task]), ...tasks.map((task) => [task.fullId, task])]);
}

const tally = (task, outcome) => task.episodes.filter((episode) => episode?.outcome === outcome).length;

/** The trial that a link names, or else the first with the preferred outcome. A `problem` says why there is none. */
function findTrial(task, named, preferred = "failed") {
  if (!named) {
    const trials = [(episode) => episode?.outcome === preferred, Boolean].map((fits) => task.episodes.findIndex(fits));
    const trial = trials.find((found) => found >= 0);
    return trial === undefined ? { problem: `Task ${task.id} has not been played.` } : { task, trial };
  }
  if (!/^\d+$/.test(named) || Number(named) >= task.episodes.length) {
    return { problem: `Task ${task.id} has no trial ${named}. Its trials are 0 to ${task.episodes.length - 1}.` };
  }
  const trial = Number(named);
  return task.episodes[trial] ? { task, trial } : { problem: `Trial ${trial} of task ${task.id} has not been played.` };
}
