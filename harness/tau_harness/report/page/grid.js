// The task-by-trial grid: its filters, its pages, and its one tab stop.

const filters = byId("filters");
const grid = byId("grid");
const mostTrials = tasks.reduce((most, task) => Math.max(most, task.episodes.length), 1);
// A page holds a bounded number of cells, whatever the number of tasks or of trials.
const pageSize = Math.max(1, Math.min(25, Math.floor(500 / mostTrials)));

/** The tasks that pass the filters, in order, each with its trials that do. */
let rows = [];
let page = 0;
let cursor = { row: 0, trial: 0 };

const tally = (task, outcome) => task.episodes.filter((episode) => episode?.outcome === outcome).length;

function matchingTrials(task, { search, show, kind, persona }) {
  if (kind && task.kind !== kind) return [];
  if (show === "floor" && !task.floor) return [];
  if (show === "mixed" && !(tally(task, "passed") && tally(task, "failed"))) return [];
  const about = `${task.id} ${task.kind} ${task.note?.detail ?? ""}`.toLowerCase();
  const anyEpisode = ["", "floor", "mixed"].includes(show);
  return [...task.episodes.keys()].filter((trial) => {
    const episode = task.episodes[trial];
    const tags = episode?.tags ?? (task.stopped ? [] : ["unscored"]);
    return (
      (anyEpisode || tags.includes(show)) &&
      (!persona || episode?.persona === persona) &&
      (about.includes(search) || episode?.cause.toLowerCase().includes(search))
    );
  });
}

function applyFilters() {
  const chosen = Object.fromEntries(new FormData(filters));
  const typed = chosen.search.trim();
  chosen.search = typed.toLowerCase();
  // An exact id means that task alone: "7" is in most other ids and reasons too.
  const candidates = tasksById.has(typed) ? [tasksById.get(typed)] : tasks;
  rows = candidates.map((task) => ({ task, trials: matchingTrials(task, chosen) })).filter((row) => row.trials.length);
  if (chosen.order === "worst") rows.sort((a, b) => a.task.rank - b.task.rank);
  turnTo(0);
}

function turnTo(number) {
  page = number;
  const first = page * pageSize;
  const shown = rows.slice(first, first + pageSize);
  const titles = ["Task", "Trials", "Passed", "Usual cause"];
  fill(
    grid,
    el("div.row.head", { role: "row" }, titles.map((title) => el("div", { role: "columnheader" }, title))),
    shown.map((row, position) => gridRow(row, first + position)),
  );
  grid.setAttribute("aria-rowcount", rows.length + 1);
  const episodes = rows.reduce((sum, { task, trials }) => sum + trials.filter((t) => task.episodes[t]).length, 0);
  const range = rows.length > pageSize ? ` Showing ${first + 1} to ${first + shown.length}.` : "";
  byId("matches").textContent = rows.length
    ? `${count(episodes, "episode")} in ${count(rows.length, "task")}.${range}`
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
    const cell = trialCell(task, trial);
    cell.setAttribute("role", "gridcell");
    cell.classList.toggle("faded", !matching.has(trial));
    cell.addEventListener("focus", () => pointAt(position, trial));
    return cell;
  });
  const passed = tally(task, "passed");
  const note = [
    task.floor && el("span.tag.warn", "doing nothing passes"),
    task.note && [el("b", task.note.title), " ", el("bdi", task.note.detail)],
  ];
  return el(
    "div.row",
    { role: "row", "aria-rowindex": position + 2 },
    el("div.task", { role: "rowheader" }, el("b", el("bdi", task.id)), " ", aboutTask(task)),
    el("div.cells", { role: "none" }, cells),
    el("div.passes", { role: "gridcell" }, `${passed}/${passed + tally(task, "failed")}`),
    el("div.note", { role: "gridcell" }, note),
  );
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

function offer(name, values) {
  const choices = [...new Set(values.filter(Boolean))].sort();
  for (const choice of choices) filters.elements[name].append(new Option(choice, choice));
  filters.elements[name].closest("label").hidden = choices.length < 2;
}

offer("kind", tasks.map((task) => task.kind));
offer("persona", tasks.flatMap((task) => task.episodes.map((episode) => episode?.persona)));
grid.style.setProperty("--trials", Math.min(mostTrials, 16));
grid.addEventListener("keydown", moveInGrid);
filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("reset", () => setTimeout(applyFilters)); // the event comes before the fields change
for (const [id, step] of [["page-before", -1], ["page-after", 1]]) {
  byId(id).addEventListener("click", () => {
    if (byId(id).getAttribute("aria-disabled") === "true") return;
    turnTo(page + step);
    byId("episodes").scrollIntoView();
  });
}
for (const button of document.querySelectorAll("[data-show]")) {
  button.addEventListener("click", () => {
    for (const name of ["search", "kind", "persona"]) filters.elements[name].value = "";
    filters.elements.show.value = button.dataset.show;
    applyFilters();
    byId("episodes").scrollIntoView();
    grid.querySelector("[tabindex='0']")?.focus({ preventScroll: true });
  });
}
applyFilters();
