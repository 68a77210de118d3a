// An episode's log, as messages and tool calls. Every entry is a step, with the number that `show` gives it.

const SPEAKERS = {
  customer: "Customer",
  agent: "Agent",
  greeting: "Agent",
  turn: "Agent, unseen by the customer",
  customer_turn: "Customer, unseen by the agent",
};
const INJECTED = { before: "injected: timed out, never run", after: "injected: run, but the answer was lost" };

/** Results in which `unfold` is found are shown whole. */
function conversation(episode, unfold = null) {
  const steps = episode.log.map((event, position) => {
    const wrong = episode.cause?.step === position;
    const remarks = [
      wrong && el("p.remark.bad", el("b", "✕ First wrong step")),
      episode.findings
        .filter((finding) => finding.step === position)
        .map((finding) => el("p.remark.warn", el("b", `! ${finding.title}.`), " ", el("bdi", finding.detail))),
    ].flat().filter(Boolean);
    const speaker = position === 0 && event.text === episode.goal.ticket ? "Ticket" : SPEAKERS[event.kind];
    const wordless = wordlessStep(event);
    const step = el(
      `li.step.${event.kind}`,
      { "data-step": position, tabindex: -1 },
      el("span.position", { title: `Step ${position}` }, String(position)),
      el("div.body", remarks, wordless ? el("p", wordless) : stepContent(event, speaker, unfold)),
    );
    step.classList.toggle("wrong", wrong);
    step.classList.toggle("minor", Boolean(wordless) && !remarks.length);
    step.classList.toggle("injected", Boolean(event.injected));
    return step;
  });
  return el("ol", steps);
}

function wordlessStep({ kind, text, calls }) {
  if (kind === "client") return "The agent connects.";
  const who = { turn: "agent", customer_turn: "customer" }[kind];
  return who && !text && `The ${who} makes ${calls > 1 ? `${calls} calls at once` : "a call"}.`;
}

function stepContent(event, speaker, unfold) {
  if (event.kind === "end") return [el("p.text", event.text), event.evidence && el("p.text", `Decided by: ${event.evidence}.`)];
  if (!event.arguments) return [el("p.speaker", speaker), el("p.text", { dir: "auto" }, event.text || "(empty)")];
  return [toolCall(event, callTag(event)), event.text && el("div.result", value(event.text, 160, Boolean(unfold?.test(event.text))))];
}

function callTag({ injected, status }) {
  return injected ? el("span.tag.warn", INJECTED[injected]) : status !== "ok" && el("span.tag.bad", status);
}

function showStep(pane, position) {
  const step = pane.querySelector(`[data-step="${position}"]`);
  if (step) bringIntoView(pane, step);
  return step;
}

function bringIntoView(pane, element) {
  showPane(pane.closest(".panes > *").id);
  const { top, height } = element.getBoundingClientRect();
  // Some room above it shows what led there.
  pane.scrollTop += top - pane.getBoundingClientRect().top - Math.max(12, (pane.clientHeight - height) / 2);
}

/** A narrow screen has room for one pane at a time. */
function showPane(name) {
  for (const button of document.querySelectorAll("[data-pane]")) {
    button.setAttribute("aria-pressed", button.dataset.pane === name);
    byId(button.dataset.pane).classList.toggle("behind", button.dataset.pane !== name);
  }
}
