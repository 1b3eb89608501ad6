// The table of questions by contestants, with its sorting, its filters and two contestants' record.
const ROWS_AT_A_TIME = 100;
const questionTable = byId("question-table");
let listedQuestions = questions; // The reader's Previous and Next follow this order.

const tableState = () => ({ sort: run.order, ...address() });
const comparedPair = (state) => [
  position(contestants, state.a, run.pair[0]),
  position(contestants, state.b, run.pair.at(-1)),
];
const pointsOf = (question, contestant) => question.answers[contestant]?.grade?.points ?? null;
const failuresOf = (question) =>
  question.answers.map((answer) => answer?.mark).filter((mark) => mark && mark !== "unchanged");

function sortKey(state) {
  const gap = (question) => {
    const [a, b] = comparedPair(state).map((contestant) => pointsOf(question, contestant));
    return a === null || b === null ? null : a - b;
  };
  if (state.sort === "losses") return gap;
  if (state.sort === "gap") return (question) => gap(question) && -Math.abs(gap(question));
  const worst = contestants.findIndex((name) => state.sort === `worst:${name}`);
  return (question) => (worst < 0 ? question.number : pointsOf(question, worst));
}

function isWanted(question, { category, failure }, pattern) {
  if (category && question.category !== category) return false;
  if (failure && !failuresOf(question).some((mark) => failure === "any" || failure === mark)) return false;
  if (!pattern || questionMatches(question, pattern)) return true;
  return contestants.some((_, contestant) => answerMatches(question, contestant, pattern));
}

// An answer opens beside its rival in the compared pair, or beside its earlier answer. Otherwise `sidesOf` chooses.
function openAnswer(question, contestant) {
  const state = address();
  const pair = comparedPair(state);
  const isCompared = ["gap", "losses"].includes(state.sort) && pair.includes(contestant);
  const right = isCompared
    ? contestants[pair.find((other) => other !== contestant)]
    : run.counterparts[contestant];
  openView({ view: "answers", q: question.id, left: contestants[contestant], right });
}

// A repeat that stands right under its question does not show the prompt again.
function questionRow(question, previous, pattern) {
  function click() {
    const [left, right] = comparedPair(address()).map(
      (number) => question.answers[number] && contestants[number],
    );
    openView({ view: "answers", q: question.id, left, right });
  }
  const about = [question.id, question.category, question.detail].filter(Boolean).join(" · ");
  const { repeats } = question;
  const isAgain = previous?.repeats === repeats;
  const prompt = isAgain
    ? make("small", {}, `↳ Repeat ${repeats.indexOf(question) + 1} of ${repeats.length}`)
    : [startOf(question), make("small", {}, about)];
  const cells = question.answers.map((answer, contestant) => {
    if (!answer) return make("td", { title: `${contestants[contestant]} was not asked` });
    const description = `${contestants[contestant]}, question ${question.id}`;
    const cell = gridCell(answer.grade, answer.mark ?? answer.grade.letter, description, () =>
      openAnswer(question, contestant),
    );
    cell.classList.toggle("found", Boolean(pattern) && answerMatches(question, contestant, pattern));
    return cell;
  });
  return make(
    isAgain ? "tr.again" : "tr",
    {},
    make("th", { scope: "row" }, make("button", { type: "button", tabindex: -1, click }, prompt)),
    cells,
  );
}

function questionRows(first) {
  const pattern = searchPattern();
  const some = listedQuestions.slice(first, first + ROWS_AT_A_TIME);
  return some.map((question, place) => questionRow(question, listedQuestions[first + place - 1], pattern));
}

function contestantHeading(name, column, state) {
  const isSorted = state.sort === `worst:${name}`;
  function click() {
    go({ at: "questions", sort: isSorted ? "" : `worst:${name}` });
    questionTable.rows[0].cells[column + 1].firstChild.focus();
  }
  const button = make(
    "button",
    { type: "button", title: `Sort by the worst answers of ${name}`, click },
    make("span.name", {}, name),
  );
  return make("th", { scope: "col", "aria-sort": isSorted && "ascending" }, button);
}

function showMoreQuestions() {
  const body = questionTable.tBodies[0];
  body.append(...questionRows(body.rows.length));
  drawCount();
}

function drawCount() {
  const [shown, found] = [questionTable.tBodies[0].rows.length, listedQuestions.length];
  const distinct = new Set(listedQuestions.map((question) => question.repeats)).size;
  const total = counted(repeats.size, "question");
  const aside = repeats.size < questions.length ? ", with a row for each repeat" : "";
  const matching = found < questions.length ? `${distinct.toLocaleString("en")} of ${total} match` : total;
  const isOutlined = questionTable.querySelector("td.found");
  fill(
    byId("question-count"),
    shown < found ? `${matching}${aside}; the first ${shown} rows are shown.` : `${matching}${aside}.`,
    searchPattern() && !search.hasAnswers && " Still searching the answers…",
    isOutlined && " The answers that match are outlined.",
  );
  byId("more-questions").hidden = shown === found;
}

function drawQuestions() {
  const [state, pattern] = [tableState(), searchPattern()];
  if (pattern) search.answersRead ??= readAnswers().then(drawQuestions);
  listedQuestions = sortedBy(
    questions.filter((question) => isWanted(question, state, pattern)),
    sortKey(state),
  );
  const headings = contestants.map((name, column) => contestantHeading(name, column, state));
  const rows = questionRows(0);
  fillGrid(questionTable, [make("th", { scope: "col" }, "Question"), ...headings], rows);
  questionTable.parentElement.scrollTop = 0;
  drawCount();
}

function drawRecord(state) {
  const [a, b] = comparedPair(state);
  const [wins, ties, losses] = [run.wins[a][b], run.ties[a][b], run.wins[b][a]];
  const total = wins + ties + losses;
  if (a === b || !total) return fill(byId("record"), "These two have no grades that can be compared.");
  const parts = [
    ["wins", wins],
    ["ties", ties],
    ["losses", losses],
  ].filter(([, count]) => count);
  const bar = parts.map(([kind, count]) => make(`span.${kind}`, { style: `flex:${count}` }));
  const tally = `${counted(wins, "win")}, ${counted(ties, "tie")} and ${losses} ${losses === 1 ? "loss" : "losses"}`;
  const aside = repeats.size < questions.length ? ", counting each repeat" : "";
  const words = [
    make("b", {}, tally),
    ` in the ${counted(total, "question")} where both have a grade${aside}.`,
  ];
  fill(byId("record"), make("span.bar", { "aria-hidden": "true" }, bar), make("span", {}, words));
}

function drawControls(state) {
  const [a, b] = comparedPair(state).map((number) => contestants[number]);
  const [, gap, losses] = byId("questions-sort").options;
  gap.text = `Widest gap between ${a} and ${b}`;
  losses.text = `Where ${a} lost most to ${b}`;
  gap.hidden = losses.hidden = contestants.length < 2;
  for (const control of all("#questions [name]")) {
    const wanted = { ...state, a, b }[control.name] ?? "";
    if (control.value !== wanted) control.value = wanted;
  }
}

if (questionTable) {
  const failures = [...new Set(questions.flatMap(failuresOf))].sort();
  byId("failures").append(...failures.map((mark) => make("option", { value: mark }, `Only: ${mark}`)));
  byId("failures").hidden = !failures.length;
  watch(["a", "b", "sort", "category", "failure", "find"], () => {
    const state = tableState();
    drawControls(state);
    drawRecord(state);
    drawQuestions();
  });
  byId("questions").addEventListener("input", ({ target }) =>
    go({ at: "questions", [target.name]: target.value }),
  );
  byId("more-questions").addEventListener("click", showMoreQuestions);
}
