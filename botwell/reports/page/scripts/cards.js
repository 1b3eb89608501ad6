// A question, an answer and a review, as the reader and the spot-check show them.
const flags = (notes) => notes.map((note) => make("p.flag", {}, note));

function notesCard({ text, writer }) {
  const origin = writer ? `Model-written by ${writer}, and they can be wrong.` : "Yours, given with the prompts.";
  return [make("h3", {}, "Notes for graders"), prose(text), make("p.note.rule", {}, origin)];
}

function questionCard(question) {
  const isChat = question.turns.length > 1;
  // Each turn is formatted apart, so a fence that one leaves open cannot swallow the next.
  const turns = question.turns.map(({ role, text }) => [
    make("h3", {}, isChat ? role : "Question"),
    prose(text),
  ]);
  const rules = [
    ...question.checks.map((check) => `An answer must pass the check ${check}`),
    question.writer && `A model wrote this question: ${question.writer}.`,
  ];
  return make(
    "div.asked",
    {},
    run.role && make("p.note.rule", {}, `Models were told first: ${run.role}`),
    turns.length ? turns : make("p.note", {}, `${question.start}. The source does not record the prompt.`),
    question.reference && [make("h3", {}, "Reference"), prose(question.reference)],
    question.notes && notesCard(question.notes),
    rules.filter(Boolean).map((rule) => make("p.note.rule", {}, rule)),
  );
}

function answerText({ text, exact, blinded, notes }) {
  if (!text) return flags(notes);
  const forms = { "Exact text": exact ?? typed(text) };
  if (isShown(blinded)) forms["As graders saw it"] = typed(blinded || text);
  return [flags(notes), make("div.answer", {}, prose(text, forms))];
}

function reviewHeading(review, lead = "") {
  const corrected = review.corrected && `corrected: ${review.corrected.letter}`;
  const remarks = [corrected, review.own && "its own answer", review.settles && "settled a dispute"];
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
