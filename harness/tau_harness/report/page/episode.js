// The view of one episode, in the report of one run.

function findEpisode(link) {
  const task = tasksById.get(link.get("task"));
  return task ? findTrial(task, link.get("trial")) : { problem: `This run has no task ${link.get("task")}.` };
}

/** The episodes that the filters let through. */
function filteredEpisodes({ task, trial }) {
  const links = rows.flatMap((row) => row.trials.filter((t) => row.task.episodes[t]).map((t) => ({ task: row.task.id, trial: t })));
  return { links, position: links.findIndex((link) => link.task === task.id && link.trial === trial) };
}

function drawEpisode({ task, trial }, episode) {
  const pane = byId("conversation");
  const findings = episode.findings.filter((finding) => finding.kind === chosen.finding);
  fill(byId("episode-title"), "Task ", el("bdi", task.id), `, trial ${trial} `, aboutTask(task));
  fill(byId("trials"), nearbyTrials(task, trial, (other) => linkWith({ task: task.id, trial: other })));
  showReason(byId("reason"), task, episode, pane, findings);
  fill(byId("evidence"), evidence(episode, pane)).scrollTop = 0;
  fill(pane, conversation(episode, chosen.results ? pattern : null)).scrollTop = 0;
  showPane("conversation");
  if (pattern) for (const part of [byId("reason"), pane]) markMatches(part, pattern);
  // It opens at what the reader was looking for.
  const match = pane.querySelector("mark");
  const injected = chosen.show === "injected" ? episode.log.findIndex((event) => event.injected) : null;
  if (match && !findings.length) bringIntoView(pane, match);
  else showStep(pane, findings[0]?.step ?? injected ?? episode.cause?.step);
}

/** Focus returns to whatever opened the view. If that was the grid, it follows the episode that was last open. */
function returnToGrid({ task, trial }) {
  const row = rows.findIndex((one) => one.task === task);
  if (row >= 0 && grid.contains(document.activeElement)) pointAt(row, trial).focus();
}

startViewer({
  prepare: readFilters,
  find: findEpisode,
  load: ({ task, trial }) => loadEpisode(task, trial),
  sequence: filteredEpisodes,
  draw: drawEpisode,
  closed: returnToGrid,
});
