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

function answerPane(question, contestant, texts, menu) {
  const answer = question.answers[contestant];
  if (!answer)
    return make(
      "article.pane",
      {},
      make("header", {}, menu),
      flags(["This contestant was not asked this question."]),
    );
  const points =
    answer.grade &&
    !answer.mark &&
    answer.grade.letter !== "pass" &&
    make("small", {}, `${answer.grade.points.toFixed(2)} points`);
  return make(
    "article.pane",
    {},
    make("header", {}, menu, answerChip(answer), points),
    make("div", {}, answerText(texts[contestant])),
    make(
      "div",
      {},
      answer.reviews.length > 0 && make("h3", {}, counted(answer.reviews.length, "review")),
      reviewCards(answer, texts[contestant]),
    ),
  );
}

function stepButton(label, question, step) {
  const order = listedQuestions.includes(question) ? listedQuestions : questions;
  const next = order[order.indexOf(question) + step];
  const attributes = {
    type: "button",
    id: `step-${label}`,
    disabled: !next,
    click: () => go({ q: next.id }),
  };
  return questions.length > 1 && make("button.action", attributes, label);
}

async function answersView(state) {
  const question = questionNamed(state.q);
  if (!question) return null;
  const asked = [...contestants.keys()].filter((number) => question.answers[number]);
  const bestFirst = sortedBy(
    asked,
    (number) => pointsOf(question, number),
    (a, b) => b - a,
  );
  const left = position(
    contestants,
    state.left,
    bestFirst.find((number) => contestants[number] !== state.right) ?? 0,
  );
  const right = position(contestants, state.right, bestFirst.find((number) => number !== left) ?? left);
  const texts = await textsOf(question);
  const panes = Object.entries({ Left: left, Right: right })
    .slice(0, contestants.length)
    .map(([side, number]) => {
      const change = ({ target }) =>
        go({ left: contestants[left], right: contestants[right], [side.toLowerCase()]: target.value });
      return answerPane(question, number, texts, contestantMenu(question, number, side, change));
    });
  return {
    title: [`Question ${question.id}`, question.category].filter(Boolean).join(" · "),
    controls: [stepButton("Previous", question, -1), stepButton("Next", question, 1)],
    body: [questionCard(question), make("div.panes.aligned", {}, panes)],
  };
}

// An answer beside one review, or beside the two that disagree most.
async function reviewView(state) {
  const question = questionNamed(state.q);
  const author = contestants.indexOf(state.author);
  const answer = question?.answers[author];
  if (!answer) return null;
  const texts = (await textsOf(question))[author];
  const chosen = [state.grader, state.against].flatMap((name) =>
    answer.reviews.filter((review) => graders[review.grader] === name),
  );
  const pane = (heading, content) => make("article.pane", {}, make("header", {}, heading), content);
  const panes = [
    pane([answerChip(answer), make("b", {}, `Answer by ${state.author}`)], answerText(texts)),
    chosen.map((review) =>
      pane(
        reviewHeading(review, "Review by "),
        make("div.review", {}, reviewText(texts.reviews[review.grader])),
      ),
    ),
  ];
  return {
    title: `Question ${question.id}`,
    controls: linkTo({ view: "answers", q: question.id, left: state.author }, "Every review"),
    body: [questionCard(question), make("div.panes", {}, panes)],
  };
}

// What stands behind one cell of the grader matrix.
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
      (each) => graders[each.grader] === grader,
    );
    const prompt = [startOf(question), make("small", {}, question.id)];
    return review ? row(linkTo({ view: "review", q: question.id, author, grader }, prompt), review) : [];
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

// A contestant's answers that scored below C, worst first.
function poorView({ author }) {
  const contestant = contestants.indexOf(author);
  if (contestant < 0) return null;
  const ids = new Set(run.poor[contestant]);
  const poor = questions.filter((question) => ids.has(question.id));
  const rows = sortedBy(poor, (question) => pointsOf(question, contestant)).map((question) => {
    const prompt = [startOf(question), make("small", {}, question.id)];
    return make(
      "tr",
      {},
      make("th", { scope: "row" }, linkTo({ view: "answers", q: question.id, left: author }, prompt)),
      make("td", {}, answerChip(question.answers[contestant])),
    );
  });
  return {
    title: `${author}: ${counted(rows.length, "answer")} below C`,
    body: [
      make("p.note", {}, `Choose a question to read the answer${graders.length ? " and its reviews" : ""}.`),
      make("table.by-question", {}, make("tbody", {}, rows)),
    ],
  };
}
