// The episode view. The address decides what is open, so every episode has a link and Back closes it.

const dialog = byId("episode");
const OUTCOMES = { passed: "Passed", failed: "Failed", unscored: "Unscored" };
const DIFFERENCES_SHOWN = 6; // so that the reference actions stay in sight
let opened = null;

async function followAddress() {
  const hash = location.hash;
  const target = linked();
  if (!target) return dialog.close();
  const { task, trial } = target;
  const [goal, episode] = await Promise.all([unpack(task.at), unpack(task.episodes[trial].at)]);
  if (hash !== location.hash) return; // another was chosen meanwhile
  opened = target;
  fill(byId("episode-title"), "Task ", el("bdi", task.id), `, trial ${trial} `, aboutTask(task));
  const inTrials = byId("trials").contains(document.activeElement);
  fill(byId("trials"), nearbyTrials(task, trial));
  fill(byId("reason"), reason(task, episode)).className = episode.verdict.outcome;
  fill(byId("evidence"), evidence(goal, episode));
  fill(byId("conversation"), conversation(episode));
  byId("episode-before").setAttribute("aria-disabled", !neighbour(-1));
  byId("episode-after").setAttribute("aria-disabled", !neighbour(1));
  const wasOpen = dialog.open;
  if (!wasOpen) dialog.showModal();
  if (inTrials) byId("trials").querySelector("[aria-current]").focus();
  else if (!wasOpen || !dialog.contains(document.activeElement)) byId("episode-title").focus();
  for (const pane of ["evidence", "conversation"]) {
    showPane(pane);
    byId(pane).scrollTop = 0;
  }
  showStep(episode.cause?.step);
}

function nearbyTrials(task, trial) {
  const first = Math.max(0, Math.min(trial - 4, task.episodes.length - 8));
  return task.episodes.slice(first, first + 8).map((episode, offset) => {
    const cell = trialCell(task, first + offset);
    if (episode) cell.tabIndex = 0;
    else cell.setAttribute("role", "img");
    if (first + offset === trial) cell.setAttribute("aria-current", "true");
    return cell;
  });
}

function reason(task, { verdict, cause, strict }) {
  const title = `${MARKS[verdict.outcome]} ${OUTCOMES[verdict.outcome]}${cause ? `: ${cause.title.toLowerCase()}` : ""}`;
  const sentences = cause ? [cause.detail] : verdict.reasons;
  return [
    el(
      "p.line",
      el("strong", title),
      task.floor && el("span.tag.warn", "doing nothing passes this task"),
      strict && el("span.tag.warn", `stricter verdict: ${strict.outcome}`),
      cause && jump(cause.step),
    ),
    sentences.map((sentence) => el("p.text", sentence)),
  ];
}

function jump(position) {
  if (position === null) return null;
  const button = el("button.jump", { type: "button" }, `Go to step ${position}`);
  button.addEventListener("click", () => showStep(position)?.focus({ preventScroll: true }));
  return button;
}

function evidence(goal, episode) {
  const { verdict, strict, diagnosis } = episode;
  const part = (title, ...content) => el("section", el("h3", title), content);
  const modelLabelled = (title) => [title, " ", el("span.tag", "model-labelled")];
  const finding = ({ title, detail, step }) => el("li", el("b", title), " ", el("bdi", detail), " ", jump(step));
  const judgement = ({ assertion, met, reasoning }) =>
    el("li", el("b", met ? "✓ True: " : "✕ Untrue: "), el("bdi", assertion), el("p.text.muted", reasoning));
  return [
    verdict.outcome !== "unscored" && part("Expected against actual", outcomeOf(verdict)),
    strict &&
      part(`Stricter verdict: ${strict.outcome}`, el("p.text", episode.disagreement.join("\n")), differenceTable(strict.differences)),
    episode.findings.length > 0 && part("Findings, not scored", el("ul.plain", episode.findings.map(finding))),
    diagnosis && part(modelLabelled("Diagnosis"), modelView(diagnosis)),
    episode.judgements.length > 0 && part(modelLabelled("Assertions"), el("ul.plain", episode.judgements.map(judgement))),
    part("Reference actions", reference(goal, episode)),
    part("Scenario, hidden from the agent", el("p.text.scenario", { dir: "auto" }, goal.instruction)),
    part("This episode", pairs(episode.facts)),
    episode.output && part("What the agent's process printed", value(episode.output)),
  ];
}

function outcomeOf({ reasons, differences }) {
  const sentences = differences.length ? reasons : [...reasons, "The database matches the goal."];
  return [sentences.map((sentence) => el("p.text", sentence)), differenceTable(differences)];
}

function differenceTable(differences) {
  if (!differences.length) return null;
  const side = (text) => (text === null ? el("span.muted", "none") : value(text, 60));
  const breakable = (path) => path.split(/(?=[.[])/).map((part) => [part, el("wbr")]);
  const line = ({ record, field, expected, actual }, position) => [
    record !== differences[position - 1]?.record && el("tr.record", el("th", { colspan: 3 }, record)),
    el(
      "tr",
      el("th", { scope: "row" }, field ? breakable(field) : "whole record"),
      el("td.expected", side(expected)),
      el("td.actual", side(actual)),
    ),
  ];
  const head = el("thead", el("tr", ["Field", "Expected", "Actual"].map((title) => el("th", title))));
  const lines = differences.map(line);
  const table = el("table.differences", head, el("tbody", lines.slice(0, DIFFERENCES_SHOWN)));
  if (lines.length <= DIFFERENCES_SHOWN) return table;
  const more = el("button.jump", { type: "button" }, `Show all ${count(lines.length, "difference")}`);
  more.addEventListener("click", () => {
    fill(table.tBodies[0], lines);
    byId("evidence").focus();
    more.remove();
  });
  return [table, more];
}

function modelView({ model, fault, reasoning, ratings }) {
  const rated = Object.entries(ratings).map(([name, rating]) => [name, `${rating} of 5`]);
  return [el("p.text", reasoning), pairs([...(fault ? [["Fault", fault]] : []), ...rated, ["Model", model]])];
}

function reference({ outcomes, outputs, handoff, assertions }, { verdict, judgements }) {
  const calls = (actions, position) => [
    position > 0 && el("p.muted", "Or, just as right:"),
    actions.length ? el("ol.plain", actions.map((call) => el("li.call", toolCall(call)))) : el("p", "Change nothing."),
  ];
  const said = (output) => (verdict.unsaid.includes(output) ? "✕ never said" : "✓ said");
  return [
    outcomes.map(calls),
    outputs.map((output) =>
      el("p", "Tell the customer ", el("code", output), verdict.outcome !== "unscored" && ` ${said(output)}`),
    ),
    handoff && el("p", "Transfer to a human agent."),
    !judgements.length && assertions.map((assertion) => el("p.text", "Not judged: ", el("bdi", assertion))),
  ];
}

/** The link to the next or previous episode among those that the filters let through. */
function neighbour(step) {
  let row = rows.findIndex(({ task }) => task === opened.task);
  for (let from = opened.trial; rows[row]; row += step, from = -step * Infinity) {
    const { task, trials } = rows[row];
    const beyond = trials.filter((trial) => task.episodes[trial] && (trial - from) * step > 0);
    if (beyond.length) return linkTo(task, beyond.at(step > 0 ? 0 : -1));
  }
  return null;
}

/** Moves within the view replace the address, so that one Back always returns to the overview. */
function go(link) {
  if (link) location.replace(link);
}

// Focus returns to whatever opened the view. If that was the grid, it follows the episode that was last open.
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  if (linked()) history.replaceState(null, "", location.pathname + location.search);
  const row = rows.findIndex(({ task }) => task === opened.task);
  if (row >= 0 && grid.contains(document.activeElement)) pointAt(row, opened.trial).focus();
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !(event.altKey || event.metaKey || event.ctrlKey || event.shiftKey)) go(neighbour(step));
});
byId("trials").addEventListener("click", (event) => {
  event.preventDefault();
  go(event.target.getAttribute("href"));
});
byId("episode-before").addEventListener("click", () => go(neighbour(-1)));
byId("episode-after").addEventListener("click", () => go(neighbour(1)));
byId("episode-close").addEventListener("click", () => dialog.close());
for (const button of document.querySelectorAll("[data-pane]")) {
  button.addEventListener("click", () => showPane(button.dataset.pane));
}
addEventListener("hashchange", followAddress);
followAddress();
