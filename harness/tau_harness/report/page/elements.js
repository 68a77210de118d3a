// Everything is built from elements and text nodes. No string is ever parsed as markup.

const MARKS = { passed: "✓", failed: "✕", unscored: "?", unplayed: "–" };
const byId = (id) => document.getElementById(id);

/** `el("p.muted", {title: "…"}, "text", child)`. The attributes are optional, and empty children are left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [attribute, value] of Object.entries(children.shift())) element.setAttribute(attribute, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function aboutTask(task) {
  return el("bdi.muted", [task.kind, count(task.writes, "write")].filter(Boolean).join(" · "));
}

function trialCell(task, trial, link) {
  const episode = task.episodes[trial];
  const outcome = episode?.outcome ?? "unplayed";
  const state = episode ? outcome : task.stopped ? "skipped" : "not played yet";
  const cause = episode?.notes[episode.cause]?.title;
  const notes = [state, cause, episode?.flagged && "has a remark", episode?.persona].filter(Boolean);
  const label = `Task ${task.id}, trial ${trial}: ${notes.join(", ")}`;
  const cell = el(`${episode ? "a" : "span"}.cell.${outcome}`, { "aria-label": label, title: label }, MARKS[outcome]);
  if (episode) cell.href = link;
  cell.classList.toggle("flagged", Boolean(episode?.flagged));
  cell.tabIndex = -1;
  return cell;
}

/** Links to the open trial and to those around it. */
function nearbyTrials(task, trial, linkTo) {
  const first = Math.max(0, Math.min(trial - 4, task.episodes.length - 8));
  return task.episodes.slice(first, first + 8).map((episode, offset) => {
    const cell = trialCell(task, first + offset, linkTo(first + offset));
    if (episode) cell.tabIndex = 0;
    else cell.setAttribute("role", "img");
    if (first + offset === trial) cell.setAttribute("aria-current", "true");
    return cell;
  });
}

/** JSON laid out over lines. It works on the text, since parsing would round numbers and reorder keys. */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

/** A short value as it is, and a long one folded behind its beginning. */
function value(text, room = 160, open = false) {
  if (text.length <= room) return el("pre", text);
  const folded = el("details.folded", el("summary", el("code", text.slice(0, 160))));
  const unfold = () => folded.append(el("pre", indented(text)));
  if (open) unfold();
  else folded.addEventListener("toggle", unfold, { once: true });
  folded.open = open;
  return folded;
}

function pairs(entries) {
  return entries.length > 0 && el("dl.pairs", entries.map(([name, content]) => [el("dt", name), el("dd", content)]));
}

function toolCall(call, ...tags) {
  return [
    call.customers && el("p.speaker", "The customer's own tool, unseen by the agent"),
    el("p.line", el("code.name", call.name), call.writes && el("span.tag", "write"), tags),
    pairs(call.arguments.map(([name, text]) => [name, value(text, 300)])),
  ];
}
