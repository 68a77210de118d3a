// An episode's log, as messages and tool calls.

const SPEAKERS = { customer: "Customer", agent: "Agent", greeting: "Agent", turn: "Agent, unseen by the customer" };

function conversation(episode) {
  const steps = episode.log.map((event, position) => {
    const wrong = episode.cause?.step === position;
    const remarks = [
      wrong && el("p.remark.bad", el("b", "✕ First wrong step")),
      episode.findings
        .filter((finding) => finding.step === position)
        .map((finding) => el("p.remark.warn", el("b", `! ${finding.title}.`), " ", el("bdi", finding.detail))),
    ].flat().filter(Boolean);
    const silent = event.kind === "client" || (event.kind === "turn" && !event.text);
    if (silent && !remarks.length) return null;
    const step = el(
      `li.step.${event.kind}`,
      { id: `step-${position}`, tabindex: -1 },
      el("span.position", { title: "Position in the log" }, String(position)),
      el("div.body", remarks, !silent && stepContent(event)),
    );
    step.classList.toggle("wrong", wrong);
    return step;
  });
  return el("ol", steps);
}

function stepContent(event) {
  if (event.kind === "end") return el("p.text", event.text);
  if (event.kind !== "call") {
    return [el("p.speaker", SPEAKERS[event.kind]), el("p.text", { dir: "auto" }, event.text)];
  }
  const status = event.status !== "ok" && el("span.tag.bad", event.status);
  return [toolCall(event, status), event.text && el("div.result", value(event.text))];
}

function showStep(position) {
  const step = byId(`step-${position}`);
  if (!step) return null;
  showPane("conversation");
  // Some room above it shows what led there.
  const pane = byId("conversation");
  pane.scrollTop = step.offsetTop - Math.max(12, (pane.clientHeight - step.offsetHeight) / 2);
  return step;
}

/** A narrow screen has room for one pane at a time. */
function showPane(name) {
  for (const button of document.querySelectorAll("[data-pane]")) {
    button.setAttribute("aria-pressed", button.dataset.pane === name);
    byId(button.dataset.pane).classList.toggle("behind", button.dataset.pane !== name);
  }
}
