// Formats what models and users wrote. A sign that could be either content or Markdown is treated as content.
const LONGEST_FORMATTED = 100_000;
const markdown = markdownit({ linkify: true, maxNesting: 20 });
// Each of these rules hides characters: backslashes, indentation, entities and the addresses of links.
markdown.disable(["escape", "newline", "entity", "link", "image", "autolink", "reference", "lheading"]);
markdown.disable(["emphasis", "strikethrough", "blockquote"]);
markdown.validateLink = (url) => /^https?:\/\//i.test(url);
markdown.normalizeLinkText = (text) => text;

// Markdown's own rule pairs any two stars of a paragraph. Here a run of signs pairs only with the next one
// like it on its line, around whole words, so 2*3*4, COUNT(*), g(**k), *.py and __name__ keep their signs.
const EMPHASES = { "*": ["em"], "**": ["strong"], "***": ["em", "strong"], "~~": ["s"] };
const LONGEST_EMPHASIS = 2000;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\ue000]/u;
const WIDE_PUNCTUATION = /[\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f”]/;

function wrapsWords(signs, before, inside, after) {
  if (/^[\s\p{Pe},;./]|[\s\p{Ps}/\\]$/u.test(inside)) return false;
  if (before === "(" && /^[^(]*\)/.test(inside)) return false;
  if (signs === "*" && inside.includes(";")) return false;
  const isUnspaced = (character) => signs !== "*" && UNSPACED.test(character);
  const opens = /[\s\p{Ps}\p{Pi}"'—–*~]/u.test(before) || WIDE_PUNCTUATION.test(before) || isUnspaced(before);
  const closes = /[\s\p{P}~]/u.test(after) || WIDE_PUNCTUATION.test(inside.at(-1)) || isUnspaced(after);
  return opens && closes;
}

// Returns what stands between the run of signs that begins a line and the next one like it, outside code.
function enclosed(line, signs) {
  for (const run of line.matchAll(/(`+).*?\1|\*+|~+/g))
    if (run.index && run[0] === signs) return line.slice(signs.length, run.index);
  return "";
}

markdown.inline.ruler.before("emphasis", "whole_words", (state) => {
  const { src, pos } = state;
  if (!"*~".includes(src[pos])) return false;
  const [line, signs] = src.slice(pos, pos + LONGEST_EMPHASIS).match(/(\*+|~+).*/);
  const inside = EMPHASES[signs] ? enclosed(line, signs) : "";
  const end = pos + inside.length + 2 * signs.length;
  if (!inside || !wrapsWords(signs, src[pos - 1] ?? " ", inside, src[end] ?? " ")) {
    state.pending += signs;
    state.pos += signs.length;
    return true;
  }
  for (const tag of EMPHASES[signs]) state.push("emphasis_open", tag, 1);
  state.tokens.push(...markdown.parseInline(inside, {})[0].children);
  for (const tag of EMPHASES[signs]) state.push("emphasis_close", tag, -1);
  state.pos = end;
  return true;
});

// A browser goes by the first letter, but Arabic often begins with the name of a product.
function directionOf(text) {
  const words = text.match(/\p{L}[\p{L}\p{M}]*/gu) ?? [];
  const leftward = words.filter((word) => /^[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(word));
  return leftward.length && 2 * leftward.length >= words.length ? "rtl" : "auto";
}

const startOf = ({ start }) => make("span.start", { dir: directionOf(start) }, start);

function mathElement([tag, attributes, content]) {
  // Few fonts can stretch a bar, and its length says which digits recur.
  if (tag === "mover" && content[1][2] === "\u2015")
    return mathElement(["mrow", { class: "overline" }, [content[0]]]);
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (tag === "mi" && /^[a-z]{2,}$/.test(content)) element.classList.add("function");
  return fill(element, typeof content === "string" ? content : content.map(mathElement));
}

function formula({ source, mathml }) {
  const drawn = make("span.formula", { title: source, dir: "ltr" }, mathml ? mathElement(mathml) : source);
  return mathml?.[1].display === "block" ? scrolling(drawn) : drawn;
}

// Replaces formulas, and bars inside code, with numbered placeholders, so that the Markdown parser leaves them alone.
class Placeholders {
  parts = [];

  constructor(text) {
    const mark = (part) => `\ue000${this.parts.push(part) - 1}\ue000`;
    const marked = (plain) =>
      plain.replaceAll("\ue000", mark).replace(/`[^`\n]*`/g, (code) => code.replaceAll("|", mark));
    this.source = text.map((part) => (part.source ? mark(part) : marked(part))).join("");
  }

  #restored = (content) => content.split("\ue000").map((piece, n) => (n % 2 ? this.parts[piece] : piece));
  sourceText = (content) => sourceText(this.#restored(content));
  typeset = (content) => this.#restored(content).map((part) => (part.source ? formula(part) : part));
}

const verbatim = (source) => make("pre.typed", { dir: "auto" }, source);
const wordsOf = (source) => source.replace(/[\s|:\\>-]/g, "");

// A sign that begins a line may be a comment's, a cron line's or a comparison's, so it is always shown.
const sign = (text) => make("span.marker", {}, text);

// Content that is too wide scrolls, and says so even where the system hides scrollbars.
function scrolling(content) {
  const frame = make("div.frame.wide", {}, make("div.scroll", { tabindex: 0 }, content));
  showOverflow(frame);
  return frame;
}

const codeBlock = (source, language) =>
  scrolling(
    make("pre.code", { dir: "ltr" }, language && make("small", {}, language), make("code", {}, source)),
  );

// Draws a text as Markdown. If it holds several pieces of JSON, `comparison` applies only to the one that is the answer.
function formatted(text, comparison) {
  if (sourceText(text).length > LONGEST_FORMATTED) return verbatim(sourceText(text));
  const compared = comparison?.source && jsonSourceIn(sourceText(text));
  const asJson = (source) => indented(source, source.trim() === compared ? comparison : null);
  if (readJson(sourceText(text))) return asJson(sourceText(text));
  const placeholders = new Placeholders(text);
  const lines = placeholders.source.split(/\r\n?|\n/);
  const sourceOf = (token) => lines.slice(...token.map).join("\n");
  const code = (content, language = "") =>
    (/^(json)?$/i.test(language) && asJson(placeholders.sourceText(content))) ||
    codeBlock(placeholders.sourceText(content), placeholders.sourceText(language) || null);

  function leaf(token) {
    if (token.type === "inline") return build(token.children);
    if (token.type === "code_inline")
      return make("code", { dir: "ltr" }, placeholders.sourceText(token.content));
    if (token.type === "fence") return code(token.content, token.info);
    if (token.type === "code_block") return code(token.level ? token.content : sourceOf(token));
    return token.type === "hr"
      ? make("p.divider", {}, sign(sourceOf(token).slice(sourceOf(token).indexOf(token.markup[0]))))
      : placeholders.typeset(token.content);
  }

  function branch(token, inner) {
    const content = build(inner);
    if (token.hidden) return make("span", {}, content);
    if (token.tag === "a") {
      const href = token.attrGet("href");
      return make("a", { href, target: "_blank", rel: "noreferrer" }, content);
    }
    if (token.tag === "li")
      return make("li", {}, sign(`${token.info}${token.markup} `), make("div", {}, content));
    const source = token.map ? sourceOf(token) : "";
    const dir = token.block && token.level === 0 && directionOf(source);
    // The marker shows the level. As an h1, a model's heading would look like the page's verdict.
    if (token.type === "heading_open")
      return make(
        "h4",
        { dir },
        sign(`${token.markup} `),
        content,
        sign(source.slice(source.indexOf(token.markup) + token.markup.length).match(/\s#+\s*$/)?.[0]),
      );
    if (token.tag === "p" && !token.level) return paragraph(source, dir, content);
    if (token.tag !== "table") return make(token.tag, { dir }, content);
    // Markdown drops the cells of a row that is longer than the header.
    const kept = inner.map((part) => part.content).join("");
    return wordsOf(kept) === wordsOf(source) ? scrolling(make("table", { dir }, content)) : code(source);
  }

  function paragraph(source, dir, content) {
    const isQuotation = source.split("\n").every((line) => /^>( |$)/.test(line));
    const indent = source.match(/^[ \t]*/)[0];
    return (
      asJson(placeholders.sourceText(source)) ??
      make(isQuotation ? "p.quotation" : "p", { dir }, indent, content)
    );
  }

  // The parser's tokens are a flat list, in which `nesting` is 1 where an element opens and -1 where it closes.
  function build(tokens) {
    const nodes = [];
    for (let start = 0, end = 0; start < tokens.length; start = ++end) {
      for (let depth = tokens[start].nesting; depth; ) depth += tokens[++end].nesting;
      nodes.push(end === start ? leaf(tokens[start]) : branch(tokens[start], tokens.slice(start + 1, end)));
    }
    return nodes;
  }

  const tokens = markdown.parse(placeholders.source, {});
  // The parser leaves out whatever is nested deeper than its limit.
  const isTooDeep = tokens.some((token) => token.level >= markdown.options.maxNesting - 1);
  return isTooDeep ? verbatim(sourceText(text)) : build(tokens);
}

// Clips a long text until the user asks for all of it. `hidden` says which part goes: its "start" or its "end".
function clipped(body, hidden) {
  const pane = make("div.window", {}, body);
  const button = make("button.show-all", {
    type: "button",
    click: () => expand(!box.classList.contains("whole")),
  });
  const box = make("div.clip", { "data-hidden": hidden }, pane, button);
  function expand(isWhole) {
    box.classList.toggle("whole", isWhole);
    const showMore = hidden === "start" ? "Show from the start" : "Show all";
    fill(button, isWhole ? "Show less" : showMore);
  }
  expand(false);
  body.addEventListener("click", ({ target }) => target.closest("summary, img") && expand(true));
  new ResizeObserver(() =>
    box.classList.toggle("is-long", body.offsetHeight > pane.offsetHeight + 1),
  ).observe(body);
  return box;
}

// Adds buttons that switch between a text's forms, and one that copies its `source`. `forms` maps a button's label
// to a function that draws that form.
function switchable(body, forms, { source, title, clip }) {
  const buttons = Object.entries(forms).map(([label, draw], number) => {
    function click({ target }) {
      fill(body, draw());
      for (const button of buttons) button.setAttribute("aria-pressed", button === target);
    }
    if (!number) fill(body, draw());
    return make("button", { type: "button", "aria-pressed": String(!number), click }, label);
  });
  const copy = make("button.copy", { type: "button", click: () => copyText(copy, source, body) }, "Copy");
  return make(
    "div.text",
    {},
    make(
      "div.tools",
      {},
      title && make("h3", {}, title),
      make("div.forms", { role: "group", "aria-label": "Show the text" }, buttons, copy),
    ),
    clip ? clipped(body, clip) : body,
  );
}

// A text that `isCode` is shown as code even without a fence.
function prose(text, { forms, comparison, isCode, ...options } = {}) {
  const draw = () =>
    isCode && !sourceText(text).includes("```") ? codeBlock(sourceText(text)) : formatted(text, comparison);
  const usual = { Formatted: draw, "Exact text": () => verbatim(sourceText(text)) };
  return switchable(make("div.prose"), { ...usual, ...forms }, { ...options, source: sourceText(text) });
}
