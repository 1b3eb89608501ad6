// The grader matrix: what each grader gave each contestant.
function matrixRow(name, author, kind) {
  const cells = run.matrix[author].map((cell, grader) => {
    if (!cell) return make("td");
    const pair = { author: name, grader: graders[grader] };
    const view =
      questions.length > 1 ? { view: "grades", ...pair } : { view: "review", q: questions[0].id, ...pair };
    const description = `${name}, graded by ${graders[grader]}`;
    return gridCell(cell[kind], cell[kind]?.letter ?? "N/A", description, () => openView(view));
  });
  return make("tr", {}, make("th", { scope: "row", title: name }, name), cells);
}

function drawMatrix(state) {
  const kind = state.grades === "corrected" ? "corrected" : "raw";
  for (const input of all("input[name=grades]")) input.checked = input.value === kind;
  const headings = graders.map((name) =>
    make("th", { scope: "col", title: name }, make("span.name", {}, name)),
  );
  const corner = make("th", { scope: "col" }, "Graded by →");
  fillGrid(
    byId("matrix-table"),
    [corner, ...headings],
    contestants.map((name, author) => matrixRow(name, author, kind)),
  );
}

if (byId("matrix")) {
  watch(["grades"], drawMatrix);
  byId("matrix").addEventListener("input", ({ target }) => go({ at: "matrix", grades: target.value }));
}
