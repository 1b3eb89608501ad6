// The address alone says what is shown, so every view survives Back and a reload, and can be sent.
const VIEW_KEYS = ["view", "q", "left", "right", "author", "grader", "against", "step", "among"];
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const watchers = [];

// Draws only when one of its keys has changed, which keeps the focus and the scroll position of the rest.
function watch(keys, draw) {
  let drawn;
  watchers.push((state) => {
    const wanted = JSON.stringify(keys.map((key) => state[key]));
    if (wanted !== drawn) draw(state);
    drawn = wanted;
  });
}

function redraw() {
  for (const watcher of watchers) watcher(address());
}

function go(changes, { isNewPage = false } = {}) {
  const kept = Object.entries({ ...address(), ...changes }).filter(([, value]) => value);
  // A browser brings back the page's place on Back, but not the reader's.
  if (isNewPage) history.replaceState({ scrolled: byId("reader-body").scrollTop }, "");
  history[isNewPage ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(kept)}`);
  redraw();
}

// With no view, this closes the one that is open.
function openView(view = {}) {
  go({ ...Object.fromEntries(VIEW_KEYS.map((key) => [key, ""])), ...view }, { isNewPage: true });
}

const linkTo = (view, ...children) => make("a", { href: `#${new URLSearchParams(view)}` }, children);

function followLink(event) {
  const target = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!byId(target)) return openView(Object.fromEntries(new URLSearchParams(target)));
  go({ at: target }, { isNewPage: true });
  byId(target).scrollIntoView();
}

document.addEventListener("click", followLink);
addEventListener("popstate", redraw);
