// The grid's filters. They are kept in the address, so that a reload, Back and a copied link all keep them.

const tasks = index;
const tasksById = byTaskId(tasks);
const filters = byId("filters");
const UNPLAYED = { notes: { unscored: { title: "Not played yet", detail: "" } }, outcome: "unscored" };

/** The filters in force, the search's pattern, and what it found in each episode. */
let chosen = {};
let pattern = null;
let excerpts = new Map();
/** The tasks that pass the filters, in order, each with its trials that do. */
let rows = [];
let applied = { query: null };

/** A trial that is still to be played counts as unscored. One that --stop-on-fail skipped is no episode. */
const episodeOf = (task, trial) => task.episodes[trial] ?? (task.stopped ? null : UNPLAYED);

function matchingTrials(task, { show, cause, finding, kind, persona }) {
  if (kind && task.kind !== kind) return [];
  if (show === "floor" && !task.floor) return [];
  if (show === "mixed" && !(tally(task, "passed") && tally(task, "failed"))) return [];
  const wanted = [["floor", "mixed"].includes(show) ? "" : show, cause, finding].filter(Boolean);
  return [...task.episodes.keys()].filter((trial) => {
    const episode = episodeOf(task, trial);
    const has = (tag) => tag === episode.outcome || tag in episode.notes;
    return episode && wanted.every(has) && (!persona || episode.persona === persona);
  });
}

async function findRows(wanted, stale) {
  const phrase = wanted.search?.trim();
  // An exact id means that task alone: "7" is in most conversations too.
  const exact = tasksById.get(phrase);
  let found = (exact ? [exact] : tasks).map((task) => ({ task, trials: matchingTrials(task, wanted) }));
  const sought = phrase && !exact ? searchPattern(phrase) : null;
  let matches = new Map();
  if (sought) {
    byId("matches").textContent = "Searching…";
    const played = found.flatMap(({ task, trials }) => trials.map((trial) => task.episodes[trial])).filter(Boolean);
    matches = await search(played, sought, Boolean(wanted.results), stale);
    found = found.map(({ task, trials }) => {
      const named = [task.id, task.fullId, task.kind].some((name) => sought.test(name));
      return { task, trials: trials.filter((trial) => named || matches.has(task.episodes[trial])) };
    });
  }
  if (stale()) return;
  [chosen, pattern, excerpts, rows] = [wanted, sought, matches, found.filter((row) => row.trials.length)];
  if (!wanted.order) rows.sort((a, b) => a.task.rank - b.task.rank);
  turnTo(0);
}

const filterQuery = () => new URLSearchParams([...new FormData(filters)].filter(([, setting]) => setting));

/** Make the grid follow the controls. The promise is kept once it does. */
function applyFilters() {
  const query = filterQuery();
  if (String(query) !== applied.query) {
    const mine = (applied = { query: String(query) });
    mine.done = findRows(Object.fromEntries(query), () => applied !== mine);
  }
  return applied.done;
}

function filtersChanged() {
  history.replaceState(null, "", linkWith({}, filterQuery()));
  showProblem(null);
  return applyFilters();
}

function readFilters(link) {
  for (const control of filters.querySelectorAll("[name]")) {
    const setting = link.get(control.name) ?? "";
    if (control.type === "checkbox") control.checked = Boolean(setting);
    else control.value = setting;
    if (control.selectedIndex < 0) control.value = "";
  }
  const taken = filterQuery();
  const odd = [...link].find(([name, setting]) => setting && !VIEW_KEYS.includes(name) && !taken.has(name));
  if (odd) showProblem(`The link's filter ${odd.join("=")} fits nothing in this run, so it is left out.`);
  return applyFilters();
}

function offer(name, values) {
  const choices = [...new Set(values.filter(Boolean))].sort();
  for (const choice of choices) filters.elements[name].append(new Option(choice, choice));
  filters.elements[name].closest("label").hidden = choices.length < 2;
}

offer("kind", tasks.map((task) => task.kind));
offer("persona", tasks.flatMap((task) => task.episodes.map((episode) => episode?.persona)));
filters.addEventListener("input", filtersChanged);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("reset", () => setTimeout(filtersChanged)); // the event comes before the fields change
for (const button of document.querySelectorAll("[data-filter]")) {
  button.addEventListener("click", async () => {
    readFilters(new URLSearchParams({ [button.dataset.filter]: button.value }));
    await filtersChanged();
    byId("episodes").scrollIntoView();
    grid.querySelector("[tabindex='0']")?.focus({ preventScroll: true });
  });
}
