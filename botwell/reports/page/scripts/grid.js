// Tables of grades: the table of questions and the grader matrix. A letter has the same colour in both.
const SHADE_FLOORS = [4.15, 3.85, 3.5, 3.15, 2.85, 2.5, 1.85, 1.15, -Infinity];
const MOST_LEVEL_HEADINGS = 10;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const shadeOf = (grade) => (grade ? SHADE_FLOORS.findIndex((floor) => grade.points >= floor) : "none");
const chip = (grade, label) =>
  make("span.chip", { "data-shade": shadeOf(grade) }, label ?? grade?.letter ?? "N/A");
const answerChip = (answer) => chip(answer.grade, answer.mark);

function gridCell(grade, label, description, click) {
  const title = `${description}: ${label}`;
  const attributes = {
    type: "button",
    tabindex: -1,
    title,
    "aria-label": title,
    "data-shade": shadeOf(grade),
    click,
  };
  return make("td", {}, make(label.length > 3 ? "button.cell.word" : "button.cell", attributes, label));
}

function fillGrid(table, headings, rows) {
  table.classList.toggle("crowded", headings.length - 1 > MOST_LEVEL_HEADINGS);
  fill(table, make("thead", {}, make("tr", {}, headings)), make("tbody", {}, rows));
  table.querySelector("tbody button")?.setAttribute("tabindex", 0);
}

// A grid is one stop for the Tab key, and the arrows move within it.
function moveInGrid(event) {
  const move = MOVES[event.key];
  const start = event.target.closest("tbody :is(td, th)");
  if (!move || !start || event.altKey) return;
  event.preventDefault();
  let [row, column, cell] = [start.parentElement.sectionRowIndex, start.cellIndex];
  do {
    [row, column] = [row + move[0], column + move[1]];
    cell = event.currentTarget.tBodies[0].rows[row]?.cells[column];
  } while (cell && !cell.querySelector("button"));
  cell?.querySelector("button").focus();
}

function keepInSight({ target, currentTarget: table }) {
  if (!target.closest("tbody")) return;
  table.querySelector('tbody [tabindex="0"]')?.setAttribute("tabindex", -1);
  target.setAttribute("tabindex", 0);
  if (!target.matches(":focus-visible")) return;
  // The browser does not know that the names stay put, and would leave the focus behind them.
  const corner = table.rows[0].cells[0];
  table.parentElement.style.scrollPadding = `${corner.offsetHeight + 4}px 4px 4px ${corner.offsetWidth + 4}px`;
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
}

for (const table of all("table.grades")) {
  table.addEventListener("keydown", moveInGrid);
  table.addEventListener("focusin", keepInSight);
}
