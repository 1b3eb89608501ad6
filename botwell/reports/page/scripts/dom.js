// Small helpers. Text reaches the page only through text nodes and attributes, never as HTML.
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const PREVIEW_LENGTH = 200; // This many characters of a long text stand for it on one line.
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const isShown = (value) => value !== null && value !== undefined && value !== false;

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(isShown)) element.append(child);
  return element;
}

// make("td.num", {title: "..."}, children). An attribute that is a function is a listener for that event.
function make(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

// Where the browser denies the clipboard, the element is left selected, to be copied by hand.
async function copyText(button, text, element) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(element);
    button.textContent = "Selected";
  }
  setTimeout(() => fill(button, "Copy"), 2000);
}

// An unknown is not a small number: it goes last in either direction.
function sortedBy(items, key, compare = (a, b) => a - b) {
  const keyed = items.map((item) => ({ item, value: key(item) ?? null }));
  const known = keyed.filter(({ value }) => value !== null).sort((a, b) => compare(a.value, b.value));
  return [...known, ...keyed.filter(({ value }) => value === null)].map(({ item }) => item);
}
