"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Reviews can run to many megabytes, so each part is parsed when it is first needed.
const parsed = {};
const texts = (name) => (parsed[name] ??= JSON.parse(byId(`${name}-data`).textContent));

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const key = (row) => {
    const cell = row.cells[header.cellIndex];
    return cell.dataset.value ?? cell.textContent;
  };
  const compare = header.classList.contains("num") ? (a, b) => a - b : (a, b) => a.localeCompare(b);
  // An unknown is not a small number: it goes last in either direction.
  const order = (a, b) => (a === "") - (b === "") || sign * compare(a, b);
  body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

// The HTML was rendered from Markdown with raw HTML, images and all but web links turned off.
function setProse(holder, html) {
  const prose = holder.querySelector(".prose");
  prose.innerHTML = html;
  prose.scrollTop = 0;
  for (const link of all("a", prose)) link.target = "_blank";
}

function showText(article, text, whyNone) {
  setProse(article, text?.html ?? "");
  article.querySelector(".flag").textContent = text ? text.note : whyNone;
}

function showQuestion(details, question) {
  details.hidden = !texts("questions")[question];
  setProse(details, texts("questions")[question]);
}

function showEssay(article, question, author) {
  showText(article, texts("essays")[`${question} ${author}`], "This model was not asked this question.");
}

function showPair() {
  const question = byId("pair-question").value;
  showQuestion(byId("pair-asked"), question);
  for (const side of ["left", "right"]) showEssay(byId(`pair-${side}`), question, byId(`pair-${side}-model`).value);
}

const reader = { question: byId("reader-question"), author: byId("reader-author"), grader: byId("reader-grader") };
const graderNames = [...reader.grader.options].map((option) => option.text);
const reviewOf = (question, author, grader) => texts("reviews")[`${question} ${author} ${grader}`];

function showReview() {
  const [question, author, grader] = Object.values(reader).map((select) => select.value);
  const review = reviewOf(question, author, grader);
  graderNames.forEach((name, other) => {
    reader.grader.options[other].text = `${name}: ${reviewOf(question, author, other)?.grade ?? "not asked"}`;
  });
  showQuestion(byId("reader-asked"), question);
  showEssay(byId("reader-essay"), question, author);
  showText(byId("reader-review"), review, "This grader was not asked to review this essay.");
  const [essayTitle, reviewTitle] = all("article > h3", byId("reader"));
  essayTitle.textContent = `Essay by ${reader.author.selectedOptions[0].text}`;
  reviewTitle.textContent = `Review by ${reader.grader.selectedOptions[0].text}`;
}

function openReader(question, author, grader) {
  reader.question.value = question;
  reader.author.value = author;
  reader.grader.value = grader;
  showReview();
  byId("reader").showModal();
}

function openCell(button) {
  const author = button.closest("tr").sectionRowIndex;
  const grader = button.parentElement.cellIndex - 1;
  openReader(texts("questions").findIndex((_, question) => reviewOf(question, author, grader)), author, grader);
}

function openDispute({ question, author }) {
  const points = graderNames.map((_, grader) => reviewOf(question, author, grader)?.points ?? Infinity);
  openReader(question, author, points.indexOf(Math.min(...points)));
}

// The matrix is one stop for the Tab key, and the arrows move within it.
const heat = document.querySelector(".heat");
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function moveInMatrix(event) {
  const move = MOVES[event.key];
  if (!move) return;
  event.preventDefault();
  let [row, column] = [event.target.closest("tr").sectionRowIndex, event.target.parentElement.cellIndex];
  let cell;
  do {
    [row, column] = [row + move[0], column + move[1]];
    cell = heat.tBodies[0].rows[row]?.cells[column];
  } while (cell && !cell.querySelector("button"));
  cell?.querySelector("button").focus();
}

function keepTabStop(button) {
  heat.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  button?.setAttribute("tabindex", 0);
}

function showMatrix(mode) {
  for (const button of all("button", heat)) [button.dataset.shade, button.textContent] = button.dataset[mode].split(" ");
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".sort")) sortBy(button.parentElement);
  else if (button?.matches(".heat button")) openCell(button);
  else if (button?.matches(".disputes button")) openDispute(button.dataset);
});
document.addEventListener("change", ({ target }) => {
  if (target.name === "heat") showMatrix(target.value);
  else if (target.closest("#reader")) showReview();
  else showPair();
});
heat.addEventListener("keydown", moveInMatrix);
heat.addEventListener("focusin", ({ target }) => keepTabStop(target));
addEventListener("beforeprint", () => all(".warning details").forEach((details) => (details.open = true)));
keepTabStop(heat.querySelector("button"));
showPair();
