// What every table does: sort, show that it scrolls, and fit on paper.
const MOST_PRINTED_COLUMNS = { grades: 12, others: 9 };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const byValues = (a, b) => a[0] - b[0] || a.at(-1) - b.at(-1);

function sortRows(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const cellOf = (row) => row.cells[header.cellIndex];
  const rows = [...body.rows];
  const [key, compare] = rows.some((row) => cellOf(row).dataset.value)
    ? [(row) => cellOf(row).dataset.value?.split(" "), byValues]
    : [(row) => cellOf(row).textContent, byName];
  fill(
    body,
    sortedBy(rows, key, (a, b) => sign * compare(a, b)),
  );
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

function showOverflow(frame) {
  const scroller = frame.firstElementChild;
  const update = () => {
    frame.classList.toggle("overflows", scroller.scrollWidth > scroller.clientWidth + 1);
    frame.classList.toggle("more", scroller.scrollLeft + scroller.clientWidth < scroller.scrollWidth - 1);
    frame.classList.toggle("deeper", scroller.scrollTop + scroller.clientHeight < scroller.scrollHeight - 1);
  };
  scroller.addEventListener("scroll", update, { passive: true });
  const observer = new ResizeObserver(update);
  for (const element of [scroller, scroller.firstElementChild]) observer.observe(element);
}

// A wide table is printed in slices, each with the row names, rather than shrunk to fit.
function slicesOf(table) {
  const repeated = 1 + (table.querySelector(".names")?.cellIndex ?? 0);
  const columns = table.rows[0].cells.length - repeated;
  const count = Math.ceil(
    columns / MOST_PRINTED_COLUMNS[table.closest(".grades, .paper-grid") ? "grades" : "others"],
  );
  return Array.from({ length: count > 1 ? count : 0 }, (_, slice) => {
    const copy = table.cloneNode(true);
    copy.removeAttribute("id");
    for (const row of copy.rows) {
      const cells = [...row.cells].slice(repeated);
      for (const [column, cell] of cells.entries())
        if (Math.floor((column * count) / columns) !== slice) cell.remove();
    }
    return copy;
  });
}

function prepareForPrint(isPrinting) {
  for (const copy of all(".slices")) copy.remove();
  for (const frame of isPrinting ? all("main .frame") : []) {
    const slices = slicesOf(frame.querySelector("table"));
    if (slices.length) frame.before(make("div.slices", {}, slices));
  }
  for (const details of all("header details:not(#ship)")) details.open = isPrinting;
}

for (const button of all("button.sort"))
  button.addEventListener("click", () => sortRows(button.parentElement));
all(".frame").forEach(showOverflow);
addEventListener("beforeprint", () => prepareForPrint(true));
addEventListener("afterprint", () => prepareForPrint(false));
matchMedia("print").addEventListener("change", ({ matches }) => prepareForPrint(matches));
