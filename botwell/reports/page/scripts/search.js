// The search of questions, answers and tool calls. The answers are unpacked in the background, at the first search.
const QUESTIONS_AT_A_TIME = 20;
const search = { answersRead: null, hasAnswers: false };

// Returns a pattern for the words that the user is searching for, or null.
function searchPattern(flags = "i") {
  const words = address().find?.trim();
  return words ? new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags) : null;
}

const turnText = ({ text, calls = [] }) =>
  [sourceText(text), ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join("\n\n");

// A system prompt that most questions share would match them all, and so tell none apart.
function sharedSystemPrompt() {
  const uses = new Map();
  for (const { turns } of questions) uses.set(turns[0], (uses.get(turns[0]) ?? 0) + 1);
  return [...uses.keys()].find((turn) => turn?.role === "system" && 2 * uses.get(turn) > questions.length);
}

function questionMatches(question, pattern) {
  const { id, category, detail, start, turns, later, person, reference } = question;
  search.shared ??= sharedSystemPrompt() ?? false;
  const said = turns.filter((turn) => turn !== search.shared).map((turn) => (turn.whole ??= turnText(turn)));
  const given = [...later, ...person, reference ?? []].map(sourceText);
  return [id, category, detail, turns.length ? "" : start, ...said, ...given].some(
    (text) => text && pattern.test(text),
  );
}

const answerMatches = (question, contestant, pattern) =>
  pattern.test(question.answerTexts?.[contestant] ?? "");

function searchableAnswer(texts) {
  const said = texts?.sessions?.flat().map(turnText) ?? [sourceText(texts?.text ?? [])];
  return [...said, texts?.fault && texts.reason].filter(Boolean).join("\n");
}

// The reviews are not kept, since they are most of a large run.
async function readAnswers() {
  await loaded;
  for (let first = 0; first < questions.length; first += QUESTIONS_AT_A_TIME) {
    const read = async (question) => {
      question.answerTexts = (await unpack(`texts-${question.number}`)).map(searchableAnswer);
    };
    await Promise.all(questions.slice(first, first + QUESTIONS_AT_A_TIME).map(read));
    await new Promise((done) => setTimeout(done));
  }
  search.hasAnswers = true;
}

// Highlights change no element, so the texts stay as they are. An older browser shows none.
function highlightFound() {
  const [pattern, ranges] = [searchPattern("gi"), []];
  const walker = document.createTreeWalker(byId("reader-body"), NodeFilter.SHOW_TEXT);
  while (pattern && walker.nextNode()) {
    const node = walker.currentNode;
    for (const { 0: found, index } of node.parentElement.closest(".prose") ? node.data.matchAll(pattern) : [])
      ranges.push(
        new StaticRange({
          startContainer: node,
          startOffset: index,
          endContainer: node,
          endOffset: index + found.length,
        }),
      );
  }
  CSS.highlights?.set(
    "found",
    ranges.reduce((highlight, range) => highlight.add(range), new Highlight()),
  );
}

new MutationObserver(highlightFound).observe(byId("reader-body"), { childList: true, subtree: true });
