// The views that open over the page. Each takes the address, and gives a title, controls and a body.
function contestantMenu(question, chosen, label, change) {
  const options = contestants.map((name, number) => {
    const answer = question.answers[number];
    const text = `${name}: ${answer ? (answer.mark ?? answer.grade.letter) : "not asked"}`;
    return make("option", { value: name, selected: number === chosen }, text);
  });
  return make(
    "select",
    { id: `${label.toLowerCase()}-menu`, "aria-label": `${label} answer`, autocomplete: "off", change },
    options,
  );
}

// Shows the grades that one contestant got each time that it was asked this question.
function repeatButtons(question, contestant) {
  const button = (repeat, number) => {
    const answer = repeat.answers[contestant];
    const title = `Repeat ${number + 1}`;
    const attributes = {
      type: "button",
      title,
      "aria-current": repeat === question,
      click: () => go({ q: repeat.id }),
    };
    return answer && make("button", attributes, answerChip(answer));
  };
  return make("span.repeats", { role: "group", "aria-label": "Repeats" }, question.repeats.map(button));
}

function answerPane(question, contestant, other, texts, menu) {
  const answer = question.answers[contestant];
  if (!answer)
    return make(
      "article.pane",
      {},
      make("header", {}, menu),
      flags(["This contestant was not asked this question."]),
    );
  const reviews = make(
    "div.reviews",
    {},
    answer.reviews.length > 0 && make("h3", {}, counted(answer.reviews.length, "review")),
    reviewCards(answer, texts[contestant]),
  );
  const toReviews = { type: "button", click: () => reviews.scrollIntoView() };
  const header = [
    menu,
    question.repeats.length > 1 ? repeatButtons(question, contestant) : answerChip(answer),
    run.has_graders && !answer.mark && make("small", {}, `${answer.grade.points.toFixed(2)} points`),
    answer.reviews.length > 0 &&
      make("button.jump", toReviews, `${counted(answer.reviews.length, "review")} ↓`),
  ];
  return make(
    "article.pane",
    {},
    make("header", {}, header),
    make("div", {}, answerSummary(question, texts[contestant])),
    make("div", {}, answerText(question, texts[contestant], other === contestant ? null : texts[other])),
    reviews,
  );
}

// Returns the questions on which a contestant scored below C, worst first.
function poorQuestions(contestant) {
  const ids = new Set(run.poor[contestant]);
  const poor = questions.filter((question) => ids.has(question.id));
  return sortedBy(poor, (question) => pointsOf(question, contestant));
}

// Previous and Next stay within the list that the user came from: a contestant's poor answers, or the table's rows.
function steps(state) {
  const question = questionNamed(state.q);
  const poor = poorQuestions(contestants.indexOf(state.among));
  const list = [poor, listedQuestions, questions].find((some) => some.includes(question));
  return { list, place: list.indexOf(question), isPoor: list === poor };
}

// The address is read afresh, since keys can be pressed faster than a question is drawn.
function step(by) {
  const { list, place } = steps(address());
  if (list[place + by]) go({ q: list[place + by].id });
}

function stepControls(state) {
  const { list, place, isPoor } = steps(state);
  const button = (label, by, key) => {
    const attributes = { type: "button", id: `step-${label}`, "aria-label": label, "aria-keyshortcuts": key };
    const content = [make("span.label", {}, label), " ", make("kbd", {}, key)];
    return make(
      "button.action.step",
      { ...attributes, disabled: !list[place + by], click: () => step(by) },
      content,
    );
  };
  const poor =
    isPoor && make("span.label", {}, ` ${run.has_graders ? "poor" : "failed"} answers of ${state.among}`);
  const count = make("small.place", {}, `${place + 1} of ${list.length}`, poor);
  return questions.length > 1 && [count, button("Previous", -1, "K"), button("Next", 1, "J")];
}

// The arrows are left to a menu, or to a table that scrolls, where that has the focus.
document.addEventListener("keydown", (event) => {
  const { view, q } = address();
  if (view !== "answers" || !questionNamed(q) || event.altKey || event.ctrlKey || event.metaKey) return;
  const arrows =
    event.shiftKey || event.target.closest("select, .scroll") ? {} : { arrowright: 1, arrowleft: -1 };
  const by = { j: 1, k: -1, ...arrows }[event.key.toLowerCase()];
  if (!by) return;
  event.preventDefault();
  step(by);
});

// Returns the left and right contestants. Where the address names none, the recommended one is taken if it can be,
// and otherwise the one with the best answer.
function sidesOf(question, state) {
  const asked = [...contestants.keys()].filter((number) => question.answers[number]);
  const bestFirst = sortedBy(
    asked,
    (number) => pointsOf(question, number),
    (a, b) => b - a,
  );
  const wanted = [...asked.filter((number) => number === comparedPair(state)[0]), ...bestFirst];
  const left = position(
    contestants,
    state.left,
    wanted.find((number) => contestants[number] !== state.right) ?? 0,
  );
  return [left, position(contestants, state.right, wanted.find((number) => number !== left) ?? left)];
}

async function answersView(state) {
  const question = questionNamed(state.q);
  if (!question) return null;
  const [left, right] = sidesOf(question, state);
  const texts = await textsOf(question);
  const pane = (side, contestant, other) => {
    const change = ({ target }) =>
      go({ left: contestants[left], right: contestants[right], [side.toLowerCase()]: target.value });
    return answerPane(question, contestant, other, texts, contestantMenu(question, contestant, side, change));
  };
  const panes = [pane("Left", left, right), contestants.length > 1 && pane("Right", right, left)];
  return {
    title: [`Question ${question.id}`, question.category].filter(Boolean).join(" · "),
    controls: stepControls(state),
    body: [questionCard(question), make("div.panes.aligned", {}, panes)],
  };
}

// Shows an answer beside one review, or beside the two that disagree most.
async function reviewView(state) {
  const question = questionNamed(state.q);
  const author = contestants.indexOf(state.author);
  const answer = question?.answers[author];
  if (!answer) return null;
  const texts = (await textsOf(question))[author];
  const chosen = [state.grader, state.against].flatMap((name) =>
    answer.reviews.filter((review) => review.grader === name),
  );
  const pane = (heading, content) => make("article.pane", {}, make("header", {}, heading), content);
  const panes = [
    pane(
      [answerChip(answer), make("b", {}, `Answer by ${state.author}`)],
      [answerSummary(question, texts), answerText(question, texts)],
    ),
    chosen.map((review) =>
      pane(
        reviewHeading(review, "Review by "),
        make("div.review", {}, reviewText(texts.reviews[answer.reviews.indexOf(review)])),
      ),
    ),
  ];
  return {
    title: `Question ${question.id}`,
    controls: linkTo({ view: "answers", q: question.id, left: state.author }, "Every review"),
    body: [questionCard(question), make("div.panes", {}, panes)],
  };
}

const questionLink = (question, { view, ...rest }) =>
  linkTo({ view, q: question.id, ...rest }, startOf(question), make("small", {}, question.id));

// Lists the grades behind one cell of the grader matrix.
function gradesView({ author, grader }) {
  const cell = run.matrix[contestants.indexOf(author)]?.[graders.indexOf(grader)];
  if (!cell) return null;
  const row = (name, { raw, corrected }) =>
    make(
      "tr",
      {},
      make("th", { scope: "row" }, name),
      [raw, corrected].map((grade) => make("td", {}, chip(grade))),
    );
  const rows = questions.flatMap((question) => {
    const review = question.answers[contestants.indexOf(author)]?.reviews.find(
      (given) => given.grader === grader,
    );
    return review ? row(questionLink(question, { view: "review", author, grader }), review) : [];
  });
  const headings = ["Question", "Raw", "Corrected"].map((text) => make("th", { scope: "col" }, text));
  const parts = [
    make("thead", {}, make("tr", {}, headings)),
    make("tbody", {}, rows),
    make("tfoot", {}, row("Median", cell)),
  ];
  return {
    title: `${author}, graded by ${grader}`,
    body: [
      make("p.note", {}, "Choose a question to read that review beside the answer."),
      make("table.by-question", {}, parts),
    ],
  };
}

function poorView({ author }) {
  const contestant = contestants.indexOf(author);
  if (contestant < 0) return null;
  const rows = poorQuestions(contestant).map((question) => {
    const link = questionLink(question, { view: "answers", left: author, among: author });
    return make(
      "tr",
      {},
      make("th", { scope: "row" }, link),
      make("td", {}, answerChip(question.answers[contestant])),
    );
  });
  return {
    title: `${author}: ${counted(rows.length, "answer")} ${run.has_graders ? "below C" : "that failed"}`,
    body: [
      make("p.note", {}, `Choose a question to read the answer${graders.length ? " and its reviews" : ""}.`),
      make("table.by-question", {}, make("tbody", {}, rows)),
    ],
  };
}
