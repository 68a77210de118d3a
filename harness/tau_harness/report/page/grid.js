// The task-by-trial grid: its pages, its captions, and its one tab stop.

const grid = byId("grid");
const mostTrials = tasks.reduce((most, task) => Math.max(most, task.episodes.length), 1);
// A page holds a bounded number of cells, whatever the number of tasks or of trials.
const pageSize = Math.max(1, Math.min(25, Math.floor(500 / mostTrials)));

let page = 0;
let cursor = { row: 0, trial: 0 };

function turnTo(number) {
  page = number;
  const first = page * pageSize;
  const shown = rows.slice(first, first + pageSize);
  const titles = ["Task", "Trials", "Passed", captionTags().length || pattern ? "What matched" : "Usual cause"];
  fill(
    grid,
    el("div.row.head", { role: "row" }, titles.map((title) => el("div", { role: "columnheader" }, title))),
    shown.map((row, position) => gridRow(row, first + position)),
  );
  grid.setAttribute("aria-rowcount", rows.length + 1);
  const episodes = rows.flatMap(({ task, trials }) => trials.map((trial) => task.episodes[trial]));
  const unplayed = episodes.filter((episode) => !episode).length;
  const waiting = unplayed ? `, with ${unplayed.toLocaleString("en")} not played yet` : "";
  const range = rows.length > pageSize ? ` Showing ${first + 1} to ${first + shown.length}.` : "";
  byId("matches").textContent = rows.length
    ? `${count(episodes.length, "episode")} in ${count(rows.length, "task")}${waiting}.${range}`
    : "No episode matches these filters.";
  for (const [id, possible] of [["page-before", page > 0], ["page-after", first + pageSize < rows.length]]) {
    byId(id).hidden = rows.length <= pageSize;
    byId(id).setAttribute("aria-disabled", !possible);
  }
  if (rows.length) pointAt(first, rows[first].trials[0]);
}

function gridRow({ task, trials }, position) {
  const matching = new Set(trials);
  const cells = task.episodes.map((_, trial) => {
    const cell = trialCell(task, trial, linkWith({ task: task.id, trial }));
    cell.setAttribute("role", "gridcell");
    cell.classList.toggle("faded", !matching.has(trial) && applied.query !== "");
    cell.addEventListener("focus", () => pointAt(position, trial));
    return cell;
  });
  const passed = tally(task, "passed");
  const note = captions(trials.map((trial) => episodeOf(task, trial)));
  if (task.floor) note[0] = [el("span.tag.warn", "doing nothing passes"), note[0]];
  return el(
    "div.row",
    { role: "row", "aria-rowindex": position + 2 },
    el("div.task", { role: "rowheader" }, el("b", el("bdi", task.id)), " ", aboutTask(task)),
    el("div.cells", { role: "none" }, cells),
    el("div.passes", { role: "gridcell" }, `${passed}/${passed + tally(task, "failed")}`),
    el("div.note", { role: "gridcell" }, note.map((line) => el("p", line))),
  );
}

function captionTags() {
  return [chosen.show, chosen.cause, chosen.finding].filter((tag) => tag && !["passed", "failed", "floor", "mixed"].includes(tag));
}

/** A line for each thing that matched in a row's episodes, or else one for their most frequent cause. */
function captions(episodes) {
  const line = ({ title, detail }) => [el("b", title), " ", el("bdi", detail)];
  const lines = captionTags().map((tag) => line(episodes[0].notes[tag]));
  const found = episodes.find((episode) => excerpts.has(episode));
  if (found) lines.push(excerptLine(excerpts.get(found)));
  if (lines.length) return lines;
  const alike = ({ cause }) => episodes.filter((episode) => episode.cause === cause).length;
  const [usual] = episodes.filter((episode) => episode.cause).sort((a, b) => alike(b) - alike(a));
  const note = usual ? usual.notes[usual.cause] : episodes.find((episode) => episode.notes.unscored)?.notes.unscored;
  return note ? [line(note)] : [];
}

/** Make this cell the grid's tab stop, and return it. */
function pointAt(row, trial) {
  if (Math.floor(row / pageSize) !== page) turnTo(Math.floor(row / pageSize));
  grid.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  cursor = { row, trial };
  const cell = grid.querySelectorAll(".cells")[row % pageSize].children[trial];
  cell.tabIndex = 0;
  return cell;
}

function moveInGrid(event) {
  const { row, trial } = cursor;
  const target = {
    ArrowLeft: [row, trial - 1],
    ArrowRight: [row, trial + 1],
    ArrowUp: [row - 1, trial],
    ArrowDown: [row + 1, trial],
    PageUp: [row - pageSize, trial],
    PageDown: [row + pageSize, trial],
    Home: [event.ctrlKey ? 0 : row, 0],
    End: [event.ctrlKey ? Infinity : row, Infinity],
    " ": [row, trial],
  }[event.key];
  if (!target || event.altKey || event.metaKey) return;
  event.preventDefault();
  const within = (position, list) => Math.max(0, Math.min(position, list.length - 1));
  const next = within(target[0], rows);
  const cell = pointAt(next, within(target[1], rows[next].task.episodes));
  cell.focus();
  if (event.key === " ") cell.click();
}

grid.style.setProperty("--trials", Math.min(mostTrials, 16));
grid.addEventListener("keydown", moveInGrid);
for (const [id, step] of [["page-before", -1], ["page-after", 1]]) {
  byId(id).addEventListener("click", () => {
    if (byId(id).getAttribute("aria-disabled") === "true") return;
    turnTo(page + step);
    byId("episodes").scrollIntoView();
  });
}
