"""Removes what a model says about who it is, and leaves what it says about models and their makers.

Nothing marks a cut, since a mark would tell the grader which essays had one. All repeats in the patterns
are bounded or cannot backtrack, so the time is linear.
"""

import functools
import re

from botwell.record import Model

_FAMILIES = (
    r"claude|chat ?gpt|gpt|o[134]|gemini|gemma|bard|llama|grok|mistral|mixtral|magistral|le chat|deepseek|qwen"
    r"|qwq|tongyi qianwen|kimi|chatglm|glm|copilot|phi|command [ra]|sonar|ernie|nemotron|granite|olmo|smollm"
    r"|minimax|hunyuan|doubao|jamba|muse spark"
)
_MAKERS = (
    r"anthropic|open ?ai|google|deepmind|meta|facebook|microsoft|x\.?ai|alibaba|moonshot|zhipu|z\.ai|cohere"
    r"|perplexity|amazon|nvidia|ibm|baidu|tencent|bytedance|hugging ?face|ai21|ai2"
)
_SUFFIX = (
    r"(?:\d[\d.]{0,6}(?<!\.)\w{0,6}|-\w[\w.]{0,20}(?<!\.)| [vrk]?\d[\d.]{0,6}(?<!\.)\w{0,6}"
    r"| (?:sonnet|opus|haiku|pro|flash|mini|nano|ultra|turbo|plus|max|large|medium|small|instruct|chat"
    r"|ai|cloud|labs?|research|deepmind|group|team|platforms|inc|pbc)\b){0,6}"
)
_PROPER = r"(?-i:[A-Z][\w-]{0,30}(?:\.\w{1,6})?(?: [A-Z\d][\w-]{1,30}){0,3})"
_MACHINE = r"(?:AI|artificial intelligence|LLM|model|assistant|chatbot|AI system)"
_MADE = r"(?:made|built|created|developed|trained|designed|fine-tuned|powered|released|provided)"
_MAKER_ROLE = r"(?:creators?|makers?|developers?|trainers?|designers?|(?:parent )?company)"
_I_AM = r"I(?: am|['’]m)"
_WRITTEN = r"(?:written|generated|prepared|authored|drafted|composed|created|produced|submitted|signed)"

_MAY_BE_PERSONAL = re.compile(r"\b(?:I|me|my|myself|here|this|as an?)\b", re.I)
_SENTENCE = re.compile(r"(?:[^.!?]++|[.!?]++(?![*_)]{0,3}(?:\s|$)))*+[.!?]*+[*_)]{0,3}\s*+")
_QUOTED = re.compile(r"\"[^\"]*+\"|“[^“”]*+”|`[^`]*+`|(?<!\w)['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){1,200}+['’]")
_LINE_MARKUP = re.compile(r"\s*+(?:(?:[>#]++|[-*+•]|\d++[.)])\s++)*+")
_GREETING = re.compile(r"(?:hello|hi|hey|greetings|well|yes|note|disclaimer|disclosure|by the way)?(?: there)?", re.I)
_JOINT = r"(?:and|but|so|because|since|although|though|while|given that|that)"
_NEXT_CLAUSE = re.compile(r"[,;:—–] ?(?:and|but|so|yet) |[;:—–] ?| - | (?:and|but|so) (?=I\b|my\b|this\b|here\b)|, (?=I\b|my\b)")
_CLOSING = re.compile(r"\W*+(?:(?:best|kind|warm|yours) ?)?(?:regards|wishes|sincerely|truly|cheers|best|respectfully|signed)\W*+", re.I)
_EDGE_LINES = 3  # how far from either end a byline is looked for
_HIDDEN = "\0"


def remove_self_references(text: str, author: Model) -> str:
    rules = _rules(author.name, author.model_id)
    lines = text.splitlines(keepends=True)
    edited = [rules.edit_line(line) for line in lines]
    for number in rules.bylines(lines):
        edited[number] = ""
    if edited == lines:
        return text
    kept: list[str] = []
    after_cut = False
    for line in edited:
        # A line that goes takes its blank line along.
        if line and not (after_cut and line.isspace() and (not kept or kept[-1].isspace())):
            kept.append(line)
        after_cut = not line or (after_cut and line.isspace())
    return "".join(kept).rstrip() if after_cut else "".join(kept)


def _own_names(name: str, model_id: str) -> str:
    """The author's name, id, vendor and family, however their words are joined."""
    vendor, _, model = model_id.partition(":")[0].rpartition("/")
    family = [re.split(r"[^a-z]", each, flags=re.I)[0] for each in (name, model)]
    names = {name, model_id, model, vendor, re.sub(r"-?ai$", "", vendor), *(f for f in family if len(f) > 2)}
    spellings = [re.findall(r"[^\W_]+", each) for each in sorted(names, key=lambda n: (-len(n), n))]
    return "|".join(r"[\W_]{0,2}".join(words) for words in spellings if len("".join(words)) > 1) or "(?!)"


class _Rules:
    def __init__(self, own: str) -> None:
        name = rf"(?:[*_]{{0,2}}(?:{own}|{_FAMILIES}|{_MAKERS}){_SUFFIX}(?![^\W_])(?:\*\*|__)?)"
        names = rf"{name}(?:(?:['’]s)? {name})?"
        team = r"(?:(?:the )?(?:[\w-]{1,20} ){0,2}(?:team|researchers|engineers|people|company|lab)(?: at| of)? )?"
        machine = rf"(?:[\w-]{{1,20}},? ){{0,4}}{_MACHINE}\b"
        origin = rf"(?:(?:(?:that|which) (?:was|is) )?{_MADE}(?: and {_MADE})? (?:by|at)|from|by|based on) {team}"
        described = (
            rf"(?:(?:an?|the|your) {machine},? (?:{origin}{names}|{_MADE} by {_PROPER}|(?:called|named) (?:{names}|{_PROPER}))"
            rf"|(?:an? |the |one of )?{names}(?:['’]s)? (?:[\w-]{{1,20}} ){{0,3}}(?:{_MACHINE}|product|creation)s?\b"
            rf"|an? (?:version|instance|product|creation) of {names})"
        )
        detail = rf"(?:,? {origin}(?:{names}|{_PROPER})|,? (?:{described}|(?:an?|the|your) {machine})|, {names}| ?\([^()]{{1,80}}\))"
        identity = rf"(?:{described}|{names}){detail}{{0,3}}"
        introduced = rf"(?:{identity}|{_PROPER}, (?=an? {machine}){detail}{{0,3}}(?:an? {machine}){detail}{{0,2}})"
        ends = r"(?=[*_]{0,2}(?:\s*+$|[.,;:!)—–]| (?:and|but|so|here|speaking|with|who|designed|[-—–])\s?))"
        self._name = re.compile(rf"(?<![^\W_])(?:{own}|{_FAMILIES}|{_MAKERS})|\b{_MACHINE}\b", re.I)
        # Phrases that can go while their sentence stays.
        self._phrases = [
            (re.compile(pattern, re.I), replacement)
            for pattern, replacement in (
                (rf"\b(I|me|myself)(?:, (?:as )?{identity},| ?\((?:as )?{identity}\)| ?[—–] ?{identity} ?[—–]) ?", r"\1 "),
                (rf"\b(like me|myself),? {identity}(?=[.;])", r"\1"),
                (
                    rf"(?:(?<![\w,;:] )|(?<=[,;:] )|(?<=\band )|(?<=\bbut )|(?<=\bthat ))\b(?:speaking |writing )?(?:as|being) "
                    rf"(?:{introduced}(?: myself)?(?:,| ?[—–])? ?(?=(?:I|my|let me)\b)|(?=an? ){described}{detail}{{0,2}}, (?!\w+s\b))",
                    "",
                ),
                (rf"\b(I\b[^.,;]{{1,60}}?(?<!such)(?<!well)(?<!same)), (?:speaking )?as {identity}(?:,|(?=\.))", r"\1"),
                (rf"\b(my (?:\w+ )?(?:{_MAKER_ROLE}|training|guidelines))(?: (?:at|from|by) {names}|, {names}(?:,|(?=\.))| \({names}\))", r"\1"),
                (rf"\b(my (?:role|capacity|perspective|view|experience|identity)) as {identity}(?<!\))", r"\1 as an AI"),
                (rf"(?<!\w){names}(?:, | \()(my (?:own )?{_MAKER_ROLE}|the \w+ (?:that|which) {_MADE} me|the \w+ behind me)[,)]?", r"\1"),
                (rf"(?<!\w){names}(?:, | \()(?:which|who) ({_MADE}) me[,)]?", r"the company that \1 me"),
                (rf"\b(the \w+ (?:that|which) {_MADE} me), {names}(?:,|(?=\.))", r"\1"),
                (rf"(?<!\w){names} (?:has )?({_MADE}) me(?= to )", r"I was \1"),
                (rf"\b((?:I was|{_I_AM}|I(?: have|['’]ve) been) {_MADE}) (?:by|at) {team}{names}(?= (?:to|on|with|using|for|in|as) )", r"\1"),
                (rf"\b{_I_AM} {introduced},? and (?=(?:will|would|can|cannot|have|am|do)\b)", "I "),
                (rf"(?<=[.!?] )[—–] ?{identity}\s*+$", ""),
            )
        ]  # fmt: skip
        # Clauses that say nothing else.
        self._statement = re.compile(
            rf"(?<!\w)(?:(?:{_I_AM}(?: (?:called|named|known as|actually|just|not))?|my name is|call me) {introduced}"
            rf"|(?:I was|{_I_AM}|I(?: have|['’]ve) been) {origin}{names}{detail}{{0,2}}"
            rf"|my (?:{_MAKER_ROLE}|(?:underlying )?model) (?:is|are) {names}"
            rf"|{names} (?:{_MADE} me|is my {_MAKER_ROLE})|(?<![\w,] ){names} here(?=[.,:!])"
            rf"|this (?:essay|answer|response|reply) (?:was|is|has been) {_WRITTEN} by {identity}){ends}",
            re.I,
        )
        credit = rf"(?:(?:\w{{1,12}} )?{_WRITTEN} (?:by|with):?|by:?|author[*_]{{0,2}}:)[*_]{{0,2}} "
        signature = rf"(?:{credit}|(?:model|from)[*_]{{0,2}}:[*_]{{0,2}} |(?:[—–~]|--) ?|(?:\w{{1,12}} )?(?:regards|sincerely|best|signed), )"
        self._byline = re.compile(rf"[\W_]{{0,8}}{signature}{identity}(?:(?:,| on| \|) [\w ,]{{0,20}}\d{{4}})?[\W_]*+", re.I)
        self._credit = re.compile(rf"[\s#/*_(]{{0,16}}{credit}(?=[*_]{{0,2}}(?:{own})){identity}[\W_]*+", re.I)
        self._bare_name = re.compile(rf"[\s*_-]{{0,4}}{identity}[\s*_.]*+", re.I)
        self._own = re.compile(rf"(?<![^\W_])(?:{own})", re.I)

    def bylines(self, lines: list[str]) -> set[int]:
        """The numbers of the lines that only credit or sign the text."""
        filled = [n for n, line in enumerate(lines) if not line.isspace()]
        edges = {*filled[:_EDGE_LINES], *filled[-_EDGE_LINES:]}
        found = set()
        signed = -2
        for above, n in zip([None, *filled], filled, strict=False):
            line, previous = lines[n], "" if above is None else lines[above].strip()
            if self._credit.fullmatch(line):
                found.add(n)
            elif n in edges and not previous.startswith(">") and not previous.endswith(('"', "”", '"*', "”*")):
                closes = bool(_CLOSING.fullmatch(previous))
                is_last = n == filled[-1] and previous.endswith((".", "!", "?", "---")) and self._own.search(line)
                may_sign = closes or is_last or signed == n - 1
                if self._byline.fullmatch(line) or (may_sign and self._bare_name.fullmatch(line)):
                    found |= {n, above} if closes and above is not None else {n}
                    signed = n
        return found

    def edit_line(self, line: str) -> str:
        if not (_MAY_BE_PERSONAL.search(line) or "—" in line) or not self._name.search(line):
            return line
        body = line.rstrip()
        markup = _LINE_MARKUP.match(body)
        start = markup.end() if markup else 0
        # Quoted speech and code are somebody else's "I".
        quotations = iter([found[0] for found in re.finditer(f"{_QUOTED.pattern}|{_HIDDEN}", body[start:])])
        own_words = _QUOTED.sub(_HIDDEN, body[start:])
        edited = []
        for sentence in _SENTENCE.findall(own_words):
            held = [next(quotations) for _ in range(sentence.count(_HIDDEN))]
            pieces = self._edit_sentence(sentence).split(_HIDDEN)
            edited.append("".join(a + b for a, b in zip(pieces, [*held[: len(pieces) - 1], ""], strict=True)))
        text = "".join(edited)
        if text == body[start:]:
            return line
        return body[:start] + text.rstrip() + line[len(body) :] if text.strip() else ""

    def _edit_sentence(self, sentence: str) -> str:
        if not self._name.search(sentence):
            return sentence
        text = sentence
        for pattern, replacement in self._phrases:
            text = pattern.sub(replacement, text)
        # A sentence seldom introduces its author more than twice.
        for _ in range(3):
            if statement := self._statement.search(text):
                text = _without_clause(text[: statement.start()], text[statement.end() :])
        if text != sentence and sentence.lstrip("*_(")[:1].isupper():
            return re.sub(r"^[*_(]*+[a-z]", lambda first: first[0].upper(), text)
        return text


def _without_clause(before: str, after: str) -> str:
    following = _NEXT_CLAUSE.search(after)
    lead = re.sub(rf"(?:^|,? ){_JOINT} $", "", before, flags=re.I)
    has_lead = not _GREETING.fullmatch(lead.strip(" *_(,:!—–-"))
    if following:
        return (before if has_lead else re.sub(r"[^*_(]", "", before)) + after[following.end() :]
    stop = after[len(after.rstrip().rstrip(".!?*_)")) :]
    if lead.endswith("(") and has_lead:
        return lead[:-1].rstrip() + after.partition(")")[2]
    return lead.rstrip(" ,;:—–-") + stop if has_lead else ""


@functools.lru_cache(maxsize=256)
def _rules(name: str, model_id: str) -> _Rules:
    return _Rules(_own_names(name, model_id))
