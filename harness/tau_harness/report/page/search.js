// Search in each episode's own conversation, reason and findings, and mark what was found.

const searchedTexts = new Map(); // by episode, from the first search on

/** The phrase in any letter case, with any space between its words. */
function searchPattern(phrase) {
  const words = phrase.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(words.join("\\s+"), "i");
}

function searchedText({ log, verdict, cause, findings }) {
  const parts = [...verdict.reasons];
  for (const remark of [cause, ...findings]) if (remark) parts.push(`${remark.title}: ${remark.detail}`);
  for (const event of log) {
    if (event.arguments) parts.push(event.name, ...event.arguments.map((pair) => pair.join(" ")));
    if (event.text) parts.push(event.text);
  }
  return parts.join(" · ");
}

/** The episodes in which the pattern is found, each with the words around it. It gives up once `stale()` is true. */
async function search(episodes, pattern, inResults, stale) {
  const found = new Map();
  for (const episode of episodes) {
    if (!searchedTexts.has(episode)) searchedTexts.set(episode, searchedText(await unpack(episode.at)));
    let match = pattern.exec(searchedTexts.get(episode));
    // Results are not kept, since those of a large run would not fit in memory.
    if (!match && inResults) match = pattern.exec(Object.values(await unpack(episode.results)).join(" · "));
    if (stale()) break;
    if (match) found.set(episode, excerpt(match));
  }
  return found;
}

/** It is kept as JSON, because a slice would hold the whole of its text in memory. */
function excerpt({ 0: words, index: start, input }) {
  const end = start + words.length;
  const before = start > 30 ? `…${input.slice(start - 30, start)}` : input.slice(0, start);
  return JSON.stringify([before, words, input.slice(end, end + 120)]);
}

function excerptLine(text) {
  const [before, words, after] = JSON.parse(text);
  return el("bdi", before, el("mark", words), after);
}

function markMatches(container, pattern) {
  for (const part of container.querySelectorAll(".text, pre, .name, dt, bdi")) {
    if (part.childElementCount) continue;
    const pieces = part.textContent.split(new RegExp(`(${pattern.source})`, "i"));
    if (pieces.length > 1) fill(part, pieces.map((piece, position) => (position % 2 ? el("mark", piece) : piece)));
  }
}
