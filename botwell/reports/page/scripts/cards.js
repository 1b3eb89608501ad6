// A question, an answer and a review, as the reader and the spot-check show them.
const LONGEST_INLINE_CHECK = 80;
const pythonTestsIn = (checks) => checks.find(({ kind }) => kind === "python")?.expected[0];
const flags = (notes) => notes.map((note) => make("p.flag", {}, note));

// The notes are folded if a reference or a whole conversation needs the room.
function notesCard({ notes: { text, writer }, person, reference }) {
  const origin = make(
    "p.note",
    {},
    writer ? `Model-written by ${writer}, and they can be wrong.` : "Given with the questions.",
  );
  const title = "Notes for graders";
  if (person.length || reference) return folded(title, sourceText(text), () => [prose(text), origin]);
  return [prose(text, { title, clip: "end" }), origin];
}

function toolsCard(places) {
  const tools = places.map((place) => run.tools[place]);
  const described = ({ name, description, parameters }) =>
    folded(name, description, () => [make("p.note", {}, description), dataBlock(JSON.stringify(parameters))]);
  const names = tools.map(({ name }) => name).join(", ");
  return folded(`${counted(tools.length, "tool")} on offer`, names, () => tools.map(described), {
    opensOnFind: false,
  });
}

function personCard(sessions) {
  const titled = (text, number) => [
    sessions.length > 1 && make("h3", {}, sessionTitle(number)),
    formatted(text),
  ];
  return folded("The person, whom a model played", sessions.map(sourceText).join("\n"), () => [
    make("p.note", {}, "Graders saw these instructions. Contestants never did."),
    make("div.prose", {}, sessions.map(titled)),
  ]);
}

// Where a conversation is too long for its place, its end stays in sight, since that is what the answers reply to.
function askedTurns({ turns, later, person, start, checks }) {
  const [first] = turns;
  if (!first) return !person.length && make("p.note", {}, `${start}. The source does not record the prompt.`);
  if (turns.length === 1 && !first.calls && !later.length && !person.length) {
    // A suite of tests begins with the prompt where that is the code to complete.
    const isCode = pythonTestsIn(checks)?.startsWith(sourceText(first.text).trim());
    return [prose(first.text, { title: "Question", clip: "end", isCode }), first.files?.map(attachment)];
  }
  const title = later.length || person.length ? "Opening" : "Conversation so far";
  return conversation(annotated([turns]), { title, clip: "start", isHistory: true });
}

// A logged reply is stored as its words, followed by each of its calls as `name(arguments)`.
function referenceCard({ reference, is_logged, turns }) {
  const options = { title: is_logged ? "What was replied at the time" : "Reference", clip: "end" };
  const paragraphs = sourceText(reference).split("\n\n");
  const calls = [];
  while (is_logged && paragraphs.length) {
    const [, name, given] = paragraphs.at(-1).match(/^([\w.-]+)\((\{.*\})\)$/s) ?? [];
    if (!name) break;
    calls.unshift({ name, arguments: given });
    paragraphs.pop();
  }
  if (!calls.length) return prose(reference, options);
  const turn = { role: "assistant", text: [paragraphs.join("\n\n")], calls };
  return conversation(annotated([[turn]], numberedTurns(turns)), options);
}

function checksCard({ checks, reference }) {
  const item = ({ kind, expected }) => {
    const [name, wanted] = [make("code", {}, kind), expected.join(" or ")];
    if (wanted.length <= LONGEST_INLINE_CHECK && !wanted.includes("\n"))
      return [name, " ", make("bdi", {}, wanted)];
    if (reference && wanted === sourceText(reference)) return [name, " as in the reference"];
    return folded(name, wanted, () => expected.map((source) => dataBlock(source)));
  };
  const title = checks.length > 1 ? `${checks.length} checks, all of which must pass` : "Check";
  return make(
    "div.checks",
    {},
    make("h3", {}, title),
    make(
      "ul",
      {},
      checks.map((check) => make("li", {}, item(check))),
    ),
  );
}

// Shows what was asked beside what the answers are judged against.
function questionCard(question) {
  const asked = [
    askedTurns(question),
    question.person.length > 0 && personCard(question.person),
    question.tools.length > 0 && toolsCard(question.tools),
    run.role && folded("Models were told first", run.role, () => dataBlock(run.role)),
    question.writer && make("p.note", {}, `A model wrote this question: ${question.writer}.`),
  ];
  const standard = [
    question.reference && referenceCard(question),
    question.is_logged &&
      run.has_graders &&
      make("p.note", {}, "It is one good answer at best, and graders were told so."),
    question.checks.length > 0 && checksCard(question),
    question.notes && notesCard(question),
  ].filter(Boolean);
  return make("div.asked", {}, make("div", {}, asked), standard.length > 0 && make("div", {}, standard));
}

function contextsCard({ contexts }) {
  const passages = () =>
    contexts.map((text, number) => [make("h3", {}, `Passage ${number + 1}`), verbatim(text)]);
  return (
    contexts?.length > 0 && folded(`Retrieved ${counted(contexts.length, "passage")}`, contexts[0], passages)
  );
}

const lastReply = (sessions) => sessions.flat().findLast(({ role }) => role === "assistant");
const spokenText = ({ text, sessions }) => sourceText((sessions ? lastReply(sessions)?.text : text) ?? []);

// Returns what an answer's JSON and its calls are compared with: the key where there is one, or else the other answer.
// An answer that passed a check against the key is not marked, since its differences do not matter.
function comparisonsOf({ checks, reference, is_logged }, texts, other) {
  const key = { name: reference ? "the reference" : "the check", isKey: true, rightFields: texts.fields };
  const keyOr = (keyed, isChecked, fallback) => {
    if (!keyed) return other && { name: "the other", ...fallback };
    return isChecked && !texts.fault ? null : { ...key, ...keyed };
  };
  const expected = checks.find(({ kind }) => kind === "json")?.expected[0];
  const source = jsonSourceIn(expected ?? (reference && !is_logged ? sourceText(reference) : ""));
  const calls = checks.find((check) => check.calls)?.calls;
  const otherCalls = other?.sessions && callsIn(other.sessions);
  return {
    ofJson: keyOr(source && { source }, expected, { source: other && jsonSourceIn(spokenText(other)) }),
    ofCalls: keyOr(calls && { calls }, true, { calls: otherCalls?.length ? otherCalls : null }),
  };
}

// Returns an answer's turns, annotated, with the options that draw its differences and how it ended.
function answerTurns(question, texts, other) {
  const { ofJson, ofCalls: comparison } = comparisonsOf(question, texts, other);
  const sessions = annotated(texts.sessions, numberedTurns(question.turns));
  const last = lastReply(sessions);
  if (last) last.comparison = ofJson;
  const unmade = pairCalls(callsIn(sessions), comparison?.calls ?? []);
  const isLive = sessions.flat().length > 1;
  const ending = () => [
    comparison?.isKey &&
      unmade.map((call) => remark(`only in ${comparison.name}: ${call.name}(${call.arguments})`, comparison)),
    texts.stopped_after && make("p.flag.ending", {}, stopNote(texts)),
    isLive && texts.fault && faultFlag(texts),
  ];
  return { sessions, options: { comparison, ending } };
}

const stopNote = ({ stopped_after }) =>
  `Stopped here: it was still calling tools after ${stopped_after} steps, so this conversation is unfinished.`;

const faultFlag = ({ fault, reason }) =>
  make(
    "p.fault",
    {},
    make("b", {}, fault, reason ? ": " : "."),
    make("bdi.reason", {}, reason),
    run.has_graders && make("small", {}, "It counts as an F."),
  );

// A long conversation says at its top what went wrong further down, with a way to get there.
function troubleLinks(question, texts) {
  const sessions = annotated(texts.sessions, numberedTurns(question.turns));
  const jump = (label, selector) => {
    const click = ({ target }) =>
      all(selector, target.closest(".pane")).at(-1).scrollIntoView({ block: "center" });
    return make("button.jump", { type: "button", click }, label);
  };
  const failed = new Set(
    callsIn(sessions)
      .filter((call) => call.hasFailed)
      .map((call) => call.number),
  );
  const links = [...failed].map((number) => jump(number, `[data-turn="${number}"]`));
  return [
    links.length > 0 &&
      make("p.flag", {}, `A tool call failed in turn${links.length > 1 ? "s" : ""} `, links),
    texts.stopped_after &&
      make(
        "p.flag",
        {},
        `It was stopped after ${texts.stopped_after} steps. `,
        jump("Go to the end", ".ending"),
      ),
  ];
}

function answerBody(question, texts, other) {
  const { text, exact, blinded } = texts;
  if (texts.sessions) {
    const { sessions, options } = answerTurns(question, texts, other);
    const graded =
      isShown(blinded) && (blinded ? annotated(blinded, numberedTurns(question.turns)) : sessions);
    return make("div.answer", {}, conversation(sessions, { ...options, graded }));
  }
  const forms = { "Exact text": () => verbatim(exact ?? sourceText(text)) };
  if (isShown(blinded)) forms["As graders saw it"] = () => verbatim(sourceText(blinded || text));
  const comparison = comparisonsOf(question, texts, other).ofJson;
  return make(
    "div.answer",
    {},
    prose(text, { forms, comparison, isCode: Boolean(pythonTestsIn(question.checks)) }),
  );
}

function usageLine({ seconds, tokens, cost }) {
  const total = (side) =>
    tokens.length && tokens.every((pair) => isShown(pair[side]))
      ? tokens.reduce((sum, pair) => sum + pair[side], 0).toLocaleString("en")
      : null;
  const [read, written] = [total(0), total(1)];
  const time = seconds >= 1 ? `${seconds.toFixed(1)} s` : `${Math.round(1000 * seconds) || "under 1"} ms`;
  const parts = [
    isShown(seconds) ? time : "time unknown",
    read || written ? `${read ?? "unknown"} tokens in, ${written ?? "unknown"} out` : "tokens unknown",
    cost ?? "cost unknown",
  ];
  return make("small.usage", {}, parts.join(" · "));
}

function passNote({ checks }, { reason }) {
  const titles = { 1: "Passed its check", 2: "Passed both checks" };
  const title = titles[checks.length] ?? `Passed all ${checks.length} checks`;
  return make("p.passed", {}, make("b", {}, title, reason ? ": " : "."), make("bdi", {}, reason));
}

// This stands above an answer, and gives its time and cost, and what the checks made of it.
const answerSummary = (question, texts) => [
  texts.usage && usageLine(texts.usage),
  texts.fault && faultFlag(texts),
  texts.has_passed && passNote(question, texts),
  flags(texts.notes),
  texts.sessions?.flat().length > 1 && troubleLinks(question, texts),
];

// `other` is the answer that stands beside it, if any.
const answerText = (question, texts, other) => [
  (texts.text || texts.sessions) && answerBody(question, texts, other),
  Boolean(texts.blinded) &&
    make("p.note", {}, "Graders saw a copy from which clues to the author were taken out."),
  contextsCard(texts),
];

function reviewHeading(review, lead = "") {
  const corrected = review.corrected && `corrected: ${review.corrected.letter}`;
  const remarks = [corrected, review.own && "its own answer"];
  const small = make("small", {}, remarks.filter(Boolean).join(" · "));
  return [chip(review.raw), make("b", {}, lead, review.grader), small];
}

const reviewText = ({ text, notes }) => [flags(notes), text && prose(text)];

// The harshest review comes first. Of many, only the harshest and the kindest start open, and the rest are drawn later.
function reviewCards(answer, texts) {
  const ordered = sortedBy(answer.reviews, (review) => review.raw?.points);
  const ends = [ordered[0], ordered.findLast((review) => review.raw && !review.own)];
  return ordered.map((review) => {
    const card = make("details.review", {}, make("summary", {}, reviewHeading(review)));
    const show = () =>
      card.childElementCount > 1 ||
      card.append(make("div", {}, reviewText(texts.reviews[answer.reviews.indexOf(review)])));
    card.open = ordered.length <= 4 || ends.includes(review);
    if (card.open) show();
    card.addEventListener("toggle", show);
    return card;
  });
}
