// What models and users wrote, formatted. Where a sign may be content and not Markdown, it is content.
const LONGEST_FORMATTED = 100_000;
const markdown = markdownit({ linkify: true, maxNesting: 20 });
// Each of these rules hides characters: backslashes, indentation, entities and the addresses of links.
markdown.disable(["escape", "newline", "entity", "link", "image", "autolink", "reference", "lheading"]);
markdown.validateLink = (url) => /^https?:\/\//i.test(url);
markdown.normalizeLinkText = (text) => text;

// Emphasis must wrap whole words, so 2*3*4, COUNT(*), *.py and __name__ keep their signs.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
markdown.inline.State = class extends markdown.inline.State {
  scanDelims(start, canSplitWord) {
    const { can_open, can_close, length } = super.scanDelims(start, canSplitWord);
    const [before, after] = [this.src[start - 1] ?? " ", this.src[start + length] ?? " "];
    const isEdge = (character, edges) => edges.test(character) || (length > 1 && UNSPACED.test(character));
    const wrapsWords = length > 1 || /^[^*\n;]+\*/.test(this.src.slice(start + 1, start + 400));
    const opens =
      isEdge(before, /[\s\p{Ps}\p{Pi}"'—–，。：、]/u) && !/[\p{Pe},;./]/u.test(after) && wrapsWords;
    const closes = isEdge(after, /[\s\p{P}]/u) && !/[\p{Ps}/]/u.test(before);
    const isMarkup = this.src[start] !== "_";
    return { length, can_open: isMarkup && can_open && opens, can_close: isMarkup && can_close && closes };
  }
};

function mathElement([tag, attributes, content]) {
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (tag === "mi" && /^[a-z]{2,}$/.test(content)) element.classList.add("function");
  return fill(element, typeof content === "string" ? content : content.map(mathElement));
}

// Formulas, and bars inside code, wait behind numbered marks while Markdown is read, which would break them up.
class SetAside {
  parts = [];

  constructor(text) {
    const mark = (part) => `\ue000${this.parts.push(part) - 1}\ue000`;
    const marked = (plain) =>
      plain.replaceAll("\ue000", mark).replace(/`[^`\n]*`/g, (code) => code.replaceAll("|", mark));
    this.source = text.map((part) => (part.source ? mark(part) : marked(part))).join("");
  }

  #restored = (content) => content.split("\ue000").map((piece, n) => (n % 2 ? this.parts[piece] : piece));
  typed = (content) => typed(this.#restored(content));
  typeset = (content) =>
    this.#restored(content).map((part) =>
      part.source ? make("span.formula", { title: part.source, dir: "ltr" }, mathElement(part.mathml)) : part,
    );
}

const asTyped = (source) => make("pre.typed", { dir: "auto" }, source);
const wordsOf = (source) => source.replace(/[\s|:\\>-]/g, "");

function formatted(text) {
  if (typed(text).length > LONGEST_FORMATTED) return asTyped(typed(text));
  const aside = new SetAside(text);
  const lines = aside.source.split(/\r\n?|\n/);
  const sourceOf = (token) => lines.slice(...token.map).join("\n");
  const code = (content, language) =>
    make(
      "pre",
      { dir: "ltr", tabindex: 0 },
      language && make("small", {}, aside.typed(language)),
      make("code", {}, aside.typed(content)),
    );

  function leaf(token) {
    if (token.type === "inline") return build(token.children);
    if (token.type === "code_inline") return make("code", { dir: "ltr" }, aside.typed(token.content));
    if (token.type === "fence") return code(token.content, token.info);
    if (token.type === "code_block") return code(token.level ? token.content : sourceOf(token), null);
    return token.type === "hr" ? make("hr") : aside.typeset(token.content);
  }

  function branch(token, inner) {
    const content = build(inner);
    if (token.hidden) return make("span", {}, content);
    if (token.tag === "a") {
      const href = token.attrGet("href");
      return make("a", { href, target: "_blank", rel: "noreferrer" }, content);
    }
    // A list keeps the numbers that were written, and a line that begins with a sign keeps the sign.
    if (token.tag === "li")
      return make("li", { value: token.info || null, "data-mark": token.info + token.markup }, content);
    if (token.tag === "p" && !token.level) content.unshift(lines[token.map[0]].match(/^[ \t]*/)[0]);
    if (token.tag !== "table")
      return make(token.tag, { dir: token.block && token.level === 0 && "auto" }, content);
    // Markdown drops the cells of a row that is longer than the header.
    const kept = inner.map((part) => part.content).join("");
    return wordsOf(kept) === wordsOf(sourceOf(token))
      ? make("div.wide", { tabindex: 0 }, make("table", { dir: "auto" }, content))
      : code(sourceOf(token), null);
  }

  function build(tokens) {
    const nodes = [];
    for (let start = 0, end = 0; start < tokens.length; start = ++end) {
      for (let depth = tokens[start].nesting; depth; ) depth += tokens[++end].nesting;
      nodes.push(end === start ? leaf(tokens[start]) : branch(tokens[start], tokens.slice(start + 1, end)));
    }
    return nodes;
  }

  const tokens = markdown.parse(aside.source, {});
  // The parser leaves out whatever is nested deeper than its limit.
  const isTooDeep = tokens.some((token) => token.level >= markdown.options.maxNesting - 1);
  return isTooDeep ? asTyped(typed(text)) : build(tokens);
}

// A text with a switch to its other forms: `forms` maps a button's label to a string.
function prose(text, forms = {}) {
  const body = make("div.prose", {}, formatted(text));
  const choices = Object.entries({ Formatted: null, "Exact text": typed(text), ...forms });
  const buttons = choices.map(([label, source]) => {
    function click({ target }) {
      fill(body, source === null ? formatted(text) : asTyped(source));
      for (const button of buttons) button.setAttribute("aria-pressed", button === target);
    }
    return make("button", { type: "button", "aria-pressed": String(source === null), click }, label);
  });
  return make(
    "div.text",
    {},
    make("div.forms", { role: "group", "aria-label": "Show the text" }, buttons),
    body,
  );
}
