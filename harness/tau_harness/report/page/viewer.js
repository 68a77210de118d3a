// The dialog that shows conversations. The address decides what is open, so all of it has a link, and Back closes it.

const dialog = byId("episode");
const VIEW_KEYS = ["task", "trial", "left", "right"];
const SCROLL_KEYS = ["PageUp", "PageDown", "ArrowUp", "ArrowDown", "Home", "End"];
const address = () => new URLSearchParams(location.hash.slice(1));

/** The present address with its filters, and with these parts of a view in place of any that it has. */
function linkWith(parts = {}, filters = address()) {
  const entries = [...[...filters].filter(([name]) => !VIEW_KEYS.includes(name)), ...Object.entries(parts)];
  return entries.length ? `#${new URLSearchParams(entries)}` : location.href.split("#")[0];
}

function showProblem(text) {
  byId("problem").textContent = text ?? "";
  byId("problem").hidden = !text;
  if (text) byId("problem").scrollIntoView();
}

/**
 * Run the dialog for a page, and return the function that opens a link in it. The page gives:
 * - `find(link)`: what the link names, or `{problem}`;
 * - `load(target)`: a promise of its data, and `draw(target, data)`;
 * - `sequence(target)`: the parts of the links that ← and → go through, and the target's position among them;
 * - optionally `prepare(link)`, which runs on every change of address, and `closed(target)`.
 */
function startViewer(page) {
  let depth = 0; // how many entries of the history lie above the page without the dialog
  let leaving = false;
  let opened = null;
  let neighbours = {};
  let visits = 0;

  async function followAddress(arriving = false) {
    const visit = ++visits;
    const link = address();
    const target = link.has("task") ? page.find(link) : null;
    const opens = target && !target.problem;
    if (opens && !history.state) {
      const { href } = location;
      // Someone who comes by a link has no page to go back to, so it is put beneath.
      if (arriving) history.replaceState(null, "", linkWith());
      history[arriving ? "pushState" : "replaceState"]({ depth: depth + 1 }, "", href);
    }
    depth = history.state?.depth ?? 0;
    leaving = false;
    if (!opens) dialog.close();
    showProblem(target?.problem);
    const [data] = await Promise.all([opens && page.load(target), page.prepare?.(link)]);
    if (opens && visit === visits) show(target, data);
  }

  function show(target, data) {
    opened = target;
    const { links, position } = page.sequence(target);
    neighbours = position < 0 ? {} : { before: links[position - 1], after: links[position + 1] };
    byId("place").textContent = position < 0 ? "" : `${(position + 1).toLocaleString("en")} of ${links.length.toLocaleString("en")}`;
    for (const way of ["before", "after"]) byId(`episode-${way}`).setAttribute("aria-disabled", !neighbours[way]);
    const trials = document.activeElement.closest(".trials");
    const wasOpen = dialog.open;
    if (!wasOpen) dialog.showModal();
    page.draw(target, data);
    if (trials) trials.querySelector("[aria-current]").focus();
    else if (!wasOpen || !dialog.contains(document.activeElement)) byId("episode-title").focus();
  }

  /** Moves within the dialog replace the address, so that one Back always closes it. */
  function go(parts) {
    if (!parts || leaving) return;
    if (depth) {
      history.replaceState(history.state, "", linkWith(parts));
    } else {
      history.replaceState(null, "", linkWith());
      history.pushState({ depth: 1 }, "", linkWith(parts));
    }
    followAddress();
  }

  /** Closing goes back, which leaves no entry in the history that shows the same page twice. */
  function leave() {
    if (depth && !leaving) history.go(-depth);
    leaving = depth > 0;
  }

  document.addEventListener("click", (event) => {
    const hash = event.target.closest("a[href^='#']")?.hash;
    if (!hash || hasModifier(event)) return;
    event.preventDefault();
    const parts = [...new URLSearchParams(hash.slice(1))].filter(([name]) => VIEW_KEYS.includes(name));
    if (parts.length) return go(Object.fromEntries(parts));
    // A link to a section leaves the address alone, which holds the filters.
    const section = byId(hash.slice(1));
    section.tabIndex = -1;
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  });
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    leave();
  });
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    if (address().has("task")) leave(); // the browser closed it
    page.closed?.(opened);
  });
  // A selection that is dragged over the dialog's edge also ends in a click on the backdrop.
  let onBackdrop = false;
  dialog.addEventListener("pointerdown", (event) => (onBackdrop = event.target === dialog));
  dialog.addEventListener("pointerup", (event) => (onBackdrop &&= event.target === dialog));
  dialog.addEventListener("click", (event) => onBackdrop && event.target === dialog && leave());
  dialog.addEventListener("keydown", (event) => {
    if (hasModifier(event) || event.target.matches("select")) return;
    go(neighbours[{ ArrowLeft: "before", ArrowRight: "after" }[event.key]]);
    const scrolls = SCROLL_KEYS.includes(event.key) || (event.key === " " && event.target.matches("h2"));
    if (scrolls && !event.target.closest(".pane")) {
      const shown = dialog.querySelector(".panes > :not(.behind)");
      (shown.querySelector(".pane") ?? shown).focus(); // the key then scrolls it
    }
  });
  for (const way of ["before", "after"]) byId(`episode-${way}`).addEventListener("click", () => go(neighbours[way]));
  byId("episode-close").addEventListener("click", leave);
  for (const button of document.querySelectorAll("[data-pane]")) {
    button.addEventListener("click", () => showPane(button.dataset.pane));
  }
  addEventListener("popstate", () => followAddress());
  followAddress(true);
  return go;
}

function hasModifier(event) {
  return event.altKey || event.metaKey || event.ctrlKey || event.shiftKey;
}
