// Why an episode got its verdict, and what it should have done. `pane` is where its conversation is shown.

const OUTCOMES = { passed: "Passed", failed: "Failed", unscored: "Unscored" };
const UNSEEN_NAMED = 3;
const DIFFERENCES_SHOWN = 6; // so that the reference actions stay in sight

function showReason(banner, task, episode, pane, findings = []) {
  const { verdict, cause, strict, attempts, doubts } = episode;
  const title = `${MARKS[verdict.outcome]} ${OUTCOMES[verdict.outcome]}${cause ? `: ${cause.title.toLowerCase()}` : ""}`;
  const cautions = [
    task.floor && "doing nothing passes this task",
    strict && `stricter verdict: ${strict.outcome}`,
    attempts.length > 0 && `attempt ${attempts.length + 1}`,
    doubts.length > 0 && "in doubt",
  ];
  banner.className = `reason ${verdict.outcome}`;
  fill(
    banner,
    el("p.line", el("strong", title), cautions.map((text) => text && el("span.tag.warn", text)), jump(cause?.step, pane)),
    (cause ? [cause.detail] : verdict.reasons).map((sentence) => el("p.text", sentence)),
    unseenLine(episode),
    findings.map(({ title, detail, step }) => el("p.line.found", el("span", el("b", `! ${title}. `), el("bdi", detail)), jump(step, pane))),
  );
}

/** It tells a bad search from a bad decision, so it stands beside the cause. */
function unseenLine({ documents, goal }) {
  if (!documents || !goal.documents.length) return null;
  const { unseen, partly_seen: partly } = documents;
  const required = count(goal.documents.length, "required document");
  const names = unseen.slice(0, UNSEEN_NAMED).join(", ") + (unseen.length > UNSEEN_NAMED ? ` and ${unseen.length - UNSEEN_NAMED} more` : "");
  if (unseen.length) return el("p.documents", el("b", `The agent never saw ${unseen.length} of ${required}: `), el("bdi", names));
  return el("p.documents", `The agent saw every required document${partly.length ? `, ${partly.length} only in part` : ""}.`);
}

function requiredDocument(id, { unseen, partly_seen: partly }) {
  const [tone, state] = unseen.includes(id) ? ["bad", "never seen"] : partly.includes(id) ? ["warn", "partly seen"] : ["good", "seen"];
  return [el(`span.tag.${tone}`, state), " ", el("code", id)];
}

function searchMade({ step, tool, query, shown }, required, pane) {
  const hits = required.length ? `, ${required.filter((id) => shown.includes(id)).length} required` : "";
  return [el("p.line.spaced", el("span", el("code", tool), ` ${shown.length} shown${hits}`), jump(step, pane)), value(query)];
}

function jump(position, pane) {
  if (!Number.isInteger(position)) return null;
  const button = el("button.jump", { type: "button" }, `Go to step ${position}`);
  button.addEventListener("click", () => showStep(pane, position)?.focus({ preventScroll: true }));
  return button;
}

function evidence(episode, pane) {
  const { goal, verdict, strict, diagnosis, documents } = episode;
  const part = (title, ...content) => el("section", el("h3", title), content);
  const list = (title, items, item) => items.length > 0 && part(title, el("ul.plain", items.map((one) => el("li", item(one)))));
  const modelLabelled = (title) => [title, " ", el("span.tag", "model-labelled")];
  const finding = ({ title, detail, step }) =>
    el("p.line.spaced", el("span", el("b", title), " ", el("bdi", detail)), jump(step, pane));
  const judgement = ({ assertion, met, reasoning }) => [
    el("b", met ? "✓ True: " : "✕ Untrue: "),
    el("bdi", assertion),
    el("p.text.muted", reasoning),
  ];
  const call = ([step, event]) => el("p.line.spaced", el("span", el("code", event.name), " ", callTag(event)), jump(step, pane));
  const notable = [...episode.log.entries()].filter(([, event]) => event.writes || event.injected);
  return [
    list("Doubts", episode.doubts, (doubt) => el("p.text", doubt)),
    list("What ended each earlier attempt", episode.attempts, (ending) => el("p.text", ending)),
    verdict.outcome !== "unscored" && part("Expected against actual", outcomeOf(verdict)),
    strict &&
      part(`Stricter verdict: ${strict.outcome}`, el("p.text", episode.disagreement.join("\n")), differenceTable(strict.differences)),
    documents && [
      list("Required documents", goal.documents, (id) => requiredDocument(id, documents)),
      list("Searches", documents.searches, (made) => searchMade(made, goal.documents, pane)) ||
        part("Searches", el("p", "The agent made none.")),
    ],
    list("Findings, not scored", episode.findings, finding),
    diagnosis && part(modelLabelled("Diagnosis"), modelView(diagnosis)),
    list(modelLabelled("Assertions"), episode.judgements, judgement),
    list(notable.some(([, event]) => event.injected) ? "The agent's writes, and injected failures" : "The agent's writes", notable, call),
    part("Reference actions", reference(goal, episode)),
    part("Scenario, hidden from the agent", el("p.text.scenario", { dir: "auto" }, goal.instruction)),
    goal.policy && part("This task's own policy", value(goal.policy)),
    part("This episode", pairs(episode.facts)),
    episode.output && part("What the agent's process printed", value(episode.output)),
  ];
}

function outcomeOf({ reasons, differences, parts }) {
  const sentences = parts.state && !differences.length ? [...reasons, "The database matches the goal."] : reasons;
  return [(sentences.length ? sentences : ["The goal was met."]).map((text) => el("p.text", text)), differenceTable(differences)];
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
    more.closest(".pane").focus({ preventScroll: true });
    more.remove();
  });
  return [table, more];
}

function modelView({ model, fault, reasoning, ratings }) {
  const rated = Object.entries(ratings).map(([name, rating]) => [name, `${rating} of 5`]);
  return [el("p.text", reasoning), pairs([...(fault ? [["Fault", fault]] : []), ...rated, ["Model", model]])];
}

function reference({ outcomes, checks, outputs, handoff, assertions }, { verdict, judgements }) {
  const calls = (actions, position) => [
    position > 0 && el("p.muted", "Or, just as right:"),
    actions.length ? el("ol.plain", actions.map((call) => el("li.call", toolCall(call)))) : el("p", "Change nothing."),
  ];
  const said = (output) => (verdict.unsaid.includes(output) ? "✕ never said" : "✓ said");
  return [
    outcomes.map(calls),
    checks.map((check) => el("p.text", check)),
    outputs.map((output) =>
      el("p", "Tell the customer ", el("code", output), verdict.outcome !== "unscored" && ` ${said(output)}`),
    ),
    handoff !== null && el("p", handoff ? "Transfer to a human agent." : "No transfer."),
    !judgements.length && assertions.map((assertion) => el("p.text", "Not judged: ", el("bdi", assertion))),
  ];
}
