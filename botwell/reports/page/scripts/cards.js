// A question, an answer and a review, as the reader and the spot-check show them.
const flags = (notes) => notes.map((note) => make("p.flag", {}, note));

// Above a whole conversation they are folded, to leave it the room.
function notesCard({ notes: { text, writer }, person }) {
  const origin = writer ? `Model-written by ${writer}, and they can be wrong.` : "Given with the questions.";
  const content = () => [prose(text), make("p.note.rule", {}, origin)];
  const title = "Notes for graders";
  return person.length ? folded(title, typed(text), content) : [make("h3", {}, title), content()];
}

function toolsCard(places) {
  const tools = places.map((place) => run.tools[place]);
  const described = ({ name, description, parameters }) =>
    folded(name, description, () =>
      asTyped(`${description}\n\n${JSON.stringify(parameters, null, 2)}`.trim()),
    );
  const names = tools.map(({ name }) => name).join(", ");
  return folded(`${counted(tools.length, "tool")} on offer`, names, () => tools.map(described));
}

function personCard(sessions) {
  const titled = (text, number) => [sessions.length > 1 && make("h3", {}, dayOf(number)), formatted(text)];
  return folded("The person, whom a model played", typed(sessions[0]), () => [
    make("p.note", {}, "Graders saw these instructions. Contestants never did."),
    make("div.prose", {}, sessions.map(titled)),
  ]);
}

function askedTurns({ turns, later, person, start }) {
  const [first] = turns;
  if (!first) return !person.length && make("p.note", {}, `${start}. The source does not record the prompt.`);
  if (turns.length === 1 && !first.calls && !later.length && !person.length)
    return [make("h3", {}, "Question"), prose(first.text), first.files?.map(attachment)];
  return [
    make("h3", {}, later.length || person.length ? "Opening" : "Conversation so far"),
    conversation([turns], { foldsHistory: true }),
  ];
}

function questionCard(question) {
  const rules = [
    ...question.checks.map((check) => `An answer must pass the check ${check}`),
    question.is_logged && "The logged reply is one good answer at best, and graders were told so.",
    question.writer && `A model wrote this question: ${question.writer}.`,
  ];
  const reference = question.is_logged ? "What was replied at the time" : "Reference";
  return make(
    "div.asked",
    {},
    run.role && make("p.note.rule", {}, `Models were told first: ${run.role}`),
    question.person.length > 0 && personCard(question.person),
    question.tools.length > 0 && toolsCard(question.tools),
    askedTurns(question),
    question.reference && [make("h3", {}, reference), prose(question.reference)],
    question.notes && notesCard(question),
    rules.filter(Boolean).map((rule) => make("p.note.rule", {}, rule)),
  );
}

function contextsCard({ contexts }) {
  const passages = () =>
    contexts.map((text, number) => [make("h3", {}, `Passage ${number + 1}`), asTyped(text)]);
  return (
    contexts?.length > 0 && folded(`Retrieved ${counted(contexts.length, "passage")}`, contexts[0], passages)
  );
}

function answerBody({ text, exact, sessions, blinded }) {
  if (sessions) return conversation(sessions, { graded: isShown(blinded) && (blinded || sessions) });
  const forms = { "Exact text": () => asTyped(exact ?? typed(text)) };
  if (isShown(blinded)) forms["As graders saw it"] = () => asTyped(typed(blinded || text));
  return prose(text, forms);
}

const answerText = (texts) => [
  flags(texts.notes),
  texts.error && make("pre.error", {}, texts.error),
  (texts.text || texts.sessions) && make("div.answer", {}, answerBody(texts)),
  contextsCard(texts),
];

function reviewHeading(review, lead = "") {
  const corrected = review.corrected && `corrected: ${review.corrected.letter}`;
  const remarks = [corrected, review.own && "its own answer"];
  const small = make("small", {}, remarks.filter(Boolean).join(" · "));
  return [chip(review.raw), make("b", {}, lead, graders[review.grader]), small];
}

const reviewText = ({ text, notes }) => [flags(notes), text && prose(text)];

// The harshest first. Where there are many, only the two ends start open, and the rest are formatted on demand.
function reviewCards(answer, texts) {
  const ordered = sortedBy(answer.reviews, (review) => review.raw?.points);
  const ends = [ordered[0], ordered.findLast((review) => review.raw && !review.own)];
  return ordered.map((review) => {
    const card = make("details.review", {}, make("summary", {}, reviewHeading(review)));
    const show = () =>
      card.childElementCount > 1 || card.append(make("div", {}, reviewText(texts.reviews[review.grader])));
    card.open = ordered.length <= 4 || ends.includes(review);
    if (card.open) show();
    card.addEventListener("toggle", show);
    return card;
  });
}
