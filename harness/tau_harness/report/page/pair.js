// Two conversations of one task side by side, in the report of several runs. `left=B.2` is trial 2 of run B.

const SIDES = ["left", "right"];
const runs = new Map(index.map((run) => [run.letter, { ...run, tasksById: byTaskId(run.tasks) }]));
const passRate = (task) => tally(task, "passed") / (tally(task, "passed") + tally(task, "failed"));
let shownPair = null;

function findPair(link) {
  const id = link.get("task");
  const having = [...runs.values()].filter((run) => run.tasksById.has(id));
  if (!having.length) return { problem: `No run has a task ${id}.` };
  const usual = having.filter((run) => run.group === having[0].group);
  const sides = SIDES.map((side, position) => {
    const [letter, named] = (link.get(side) ?? (usual[position] ?? usual[0]).letter).split(".");
    return { letter, named, run: runs.get(letter), task: runs.get(letter)?.tasksById.get(id) };
  });
  for (const { letter, run, task } of sides) {
    if (!task) return { problem: run ? `Run ${letter} has no task ${id}.` : `This page has no run ${letter}.` };
  }
  if (sides[0].run.group !== sides[1].run.group) {
    return { problem: `Runs ${sides[0].letter} and ${sides[1].letter} are not comparable, so they have no task in common.` };
  }
  // Unless the link names trials, they show the difference: a pass of the better run, and a failure of the other.
  const better = passRate(sides[1].task) < passRate(sides[0].task) || sides[0].run === sides[1].run ? 0 : 1;
  const found = sides.map(({ run, task, named }, position) => ({
    run,
    ...findTrial(task, named, position === better ? "passed" : "failed"),
  }));
  const missing = found.find((side) => side.problem);
  return missing ? { problem: `Run ${missing.run.letter}: ${missing.problem}` } : found;
}

function pairParts(pair, changes = {}) {
  const [left, right] = pair.map(({ run, trial }) => `${run.letter}.${trial}`);
  return { task: pair[0].task.id, left, right, ...changes };
}

/** The tasks of the list from which the pair was opened, or else of the first list that has it. */
function listedPairs([left, right]) {
  const partsOf = (link) => Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  const isOpen = (parts) => parts.task === left.task.id && parts.left === left.run.letter && parts.right === right.run.letter;
  for (const list of [openedFrom, ...document.querySelectorAll(".tasks")].filter(Boolean)) {
    const links = [...list.querySelectorAll("a")].map(partsOf);
    if (links.some(isOpen)) return { links, position: links.findIndex(isOpen) };
  }
  return { links: [], position: -1 };
}

/** The step of an episode that best answers the other's wrong one: a call of the same tool, or else its last write. */
function counterpart({ log }, other) {
  if (!other.cause) return null;
  const name = other.log[other.cause.step]?.name;
  const same = log.findIndex((event) => name && event.name === name);
  return same >= 0 ? same : log.findLastIndex((event) => event.writes);
}

function drawPair(pair, episodes) {
  const sameTask = shownPair?.[0].task.id === pair[0].task.id;
  const visible = dialog.querySelector(".panes > :not(.behind)").id;
  fill(byId("episode-title"), "Task ", el("bdi", pair[0].task.id), " ", aboutTask(pair[0].task));
  SIDES.forEach((side, position) => {
    const { run, task, trial } = pair[position];
    const episode = episodes[position];
    const [choice, trials, banner, pane] = ["select", ".trials", ".reason", ".pane"].map((part) => byId(side).querySelector(part));
    const others = [...runs.values()].filter((other) => other.group === run.group && other.tasksById.get(task.id)?.episodes.some(Boolean));
    fill(choice, others.map((other) => new Option(`${other.letter}: ${other.label}`, other.letter, false, other === run)));
    fill(trials, nearbyTrials(task, trial, (other) => linkWith(pairParts(pair, { [side]: `${run.letter}.${other}` }))));
    fill(dialog.querySelector(`[data-pane=${side}]`), `${run.letter}, trial ${trial}: ${episode.verdict.outcome}`);
    // The reader keeps their place on the side that has not changed.
    if (shownPair?.[position].task === task && shownPair[position].trial === trial) return;
    showReason(banner, task, episode, pane);
    const goal = el("details.goal", el("summary", "Goal and scenario"), el("div.evidence", evidence(episode, pane)));
    fill(pane, goal, conversation(episode)).scrollTop = 0;
    showStep(pane, episode.cause?.step ?? counterpart(episode, episodes[1 - position]));
  });
  const failed = SIDES.find((_, position) => episodes[position].verdict.outcome === "failed");
  showPane(sameTask ? visible : (failed ?? "left"));
  shownPair = pair;
}

let openedFrom = null;
for (const list of document.querySelectorAll(".tasks")) list.addEventListener("click", () => (openedFrom = list));
const openPair = startViewer({
  find: findPair,
  load: (pair) => Promise.all(pair.map(({ task, trial }) => loadEpisode(task, trial))),
  sequence: listedPairs,
  draw: drawPair,
  closed: () => (shownPair = null),
});
for (const side of SIDES) {
  byId(side).querySelector("select").addEventListener("change", ({ target }) => openPair(pairParts(shownPair, { [side]: target.value })));
}
