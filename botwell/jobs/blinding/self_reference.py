"""Removes what a model says about who it is, and leaves what it says about models and their makers.

Nothing marks a cut, since a mark would tell the grader which essays had one. All repeats in the patterns
are bounded or cannot backtrack, so the time is linear. Patterns are compiled on first use.
"""

import re

from botwell.jobs.blinding.name_mask import ANY_NAME, OWN_NAME, NameMask
from botwell.record import Model

_NAME = rf"{ANY_NAME}(?:(?:['’]s)? {ANY_NAME})?"
_UNKNOWN_NAME = r"(?-i:[A-Z][\w-]{0,30}+(?:\.\w{1,6})?(?: [A-Z\d][\w-]{1,30}+){0,3})"
_AI = r"(?:AI|artificial intelligence|LLM|model|assistant|chatbot|AI system)\b"
_ADJECTIVES = r"(?:(?!(?:of|the|for|in|on|with|who) )[\w-]{1,20}+,? ){0,4}"
# A person can be an assistant or a model too, and the words before the noun tell which is meant.
_PLAINLY_AI = r"(?:AI|artificial intelligence|LLM|chatbot|language model)(?: (?:assistant|model|system))?\b"
_AI_TRAITS = (
    r"(?:(?:AI|AI-\w+|large|small|language|multimodal|generative|conversational|reasoning|chat|coding|digital"
    r"|foundation|open(?:-\w+)?|helpful|harmless|honest|friendly|intelligent|advanced|and),? ){0,5}"
)
_AN_AI = rf"(?:an?|the|your) (?:{_ADJECTIVES}{_PLAINLY_AI}|{_AI_TRAITS}{_AI})"
_MADE = r"(?:made|built|created|developed|trained|designed|fine-tuned|powered|released|provided)"
_TEAM = rf"(?:(?:the )?{_ADJECTIVES}(?:team|researchers|engineers|people|company|lab)(?: at| of)? |the )?"
_BY = r"(?:by|(?<!trained )at)"  # it is people who are trained at a place
_MADE_BY = rf"(?:(?:(?:that|which) (?:was|is) )?{_MADE}(?: and {_MADE})? {_BY}|(?:based|built) on) {_TEAM}"
_MAKER = r"(?:creators?|makers?|developers?|trainers?|designers?|parent company)"
_MY_MAKER = rf"(?:my (?:own )?{_MAKER}|the \w+ (?:that|which) {_MADE} me|the \w+ behind me)"
_I_AM = r"I(?: am|['’]m)"
_I_WAS = rf"(?:I was|{_I_AM}|I(?: have|['’]ve) been)"
_WRITTEN = r"(?:written|generated|prepared|authored|drafted|composed|created|produced|submitted|signed)"
_THIS_ESSAY = r"this (?:essay|answer|response|reply)"

# "an AI made by Acme", "Google's language model"
_DESCRIPTION = (
    rf"(?:{_AN_AI},? (?:(?:{_MADE_BY}|called |named )(?:{_NAME}|{_UNKNOWN_NAME})|(?:from |by |\(){_NAME}\)?)"
    rf"|(?:an? |the |one of )?{_NAME}(?:['’]s {_ADJECTIVES}|(?:-{_MADE}|-based)? {_AI_TRAITS})"
    rf"(?:{_AI}|models|product|creation)"
    rf"|an? (?:version|instance|product|creation) of {_NAME})"
)
_DETAIL = (
    rf"(?:,? (?:{_MADE_BY}|from |by |called |named )(?:{_NAME}|{_UNKNOWN_NAME})"
    rf"|,? (?:{_DESCRIPTION}|{_AN_AI})|, (?:AI )?{_AI}|, {_NAME}| ?\([^()]{{1,80}}\))"
)
_IDENTITY = rf"(?:{_DESCRIPTION}|{_NAME}|{_UNKNOWN_NAME}(?=, {_DESCRIPTION})){_DETAIL}{{0,3}}"
_AS = r"(?:(?<![\w,;:] )|(?<=[,;:] )|(?<=\band |\bbut )|(?<=\bthat ))\b(?:speaking |writing )?(?:as|being) "

# Phrases that can go while their sentence stays, each with what takes its place.
_PHRASES = (
    (rf"\b(I|like me|myself), (?:as )?{_IDENTITY}(?:,|(?=[.;]))", r"\1"),
    (rf"\b(I|me|myself) ?\((?:as )?{_IDENTITY}\)", r"\1"),
    (rf"\b(I|me|myself) ?[—–] ?{_IDENTITY} ?[—–] ?", r"\1 "),
    (rf"{_NAME} \((?:that['’]s |that is |i\.e\.,? )?(?:me|myself)\)", "me"),
    (rf"{_AS}{_IDENTITY}(?: myself)?(?:,| ?[—–])? ?(?=(?:I|my|let me)\b)", ""),
    (rf"{_AS}{_DESCRIPTION}, (?!{ANY_NAME})(?=[^.,]{{0,80}}\b(?:I|me|my)\b)", ""),
    (rf"^(?:as {OWN_NAME}, (?=(?:the|it|this|there)\b)|(?:speaking|writing) as {_IDENTITY}[,:] )", ""),
    (rf"\b(I\b[^.,;]{{1,60}}), (?:speaking )?as {_IDENTITY}(?:,|(?=\.))", r"\1"),
    (rf"\b(my (?:role|capacity|perspective|view|experience|identity)) as {_IDENTITY}", r"\1 as an AI"),
    (rf"\b({_THIS_ESSAY}), {_WRITTEN} by {_IDENTITY},", r"\1"),
    (rf"\b(we) at {OWN_NAME}", r"\1"),
    (rf"\b({_MY_MAKER}|my training(?! at)|my guidelines) (?:at|from|by) {_NAME}", r"\1"),
    (rf"\b({_MY_MAKER})(?:, {_NAME}(?:,|(?=\.))| \({_NAME}\)| {_NAME})", r"\1"),
    (rf"{_NAME}(?:, | \()({_MY_MAKER})[,)]?", r"\1"),
    (rf"{_NAME}(?:, | \()(?:which|who) ({_MADE}) me[,)]?", r"the company that \1 me"),
    (rf"{_NAME} (?:has )?({_MADE}) me(?= to )", r"I was \1"),
    (
        rf"\b({_I_WAS} {_MADE}) {_BY} {_TEAM}{_NAME}(?= (?:to|on|with|using|for|in|as) )",
        r"\1",
    ),
    (rf"\b{_I_AM} {_IDENTITY},? and (?=(?:will|would|can|cannot|have|am|do|think|believe)\b)", "I "),
)
# Clauses that say nothing else.
_STATEMENT = (
    rf"(?<!\w)(?:(?:{_I_AM}(?: called| named| known as| actually| just| not)?|my name(?: is|['’]s)|call me"
    rf"|{_THIS_ESSAY} (?:was|is|has been) {_WRITTEN} by|(?<![\w,] )this is(?= {OWN_NAME}| {_NAME}, an? ))"
    rf" {_IDENTITY}|{_I_WAS} {_MADE_BY}{_NAME}{_DETAIL}{{0,2}}"
    rf"|(?:{_MY_MAKER}|my (?:underlying )?model) (?:is|are) {_NAME}"
    rf"|{_NAME} (?:{_MADE} me|is {_MY_MAKER})|(?<![\w,] ){_NAME} here(?=[.,:!]))"
    r"(?=[*_]{0,2}(?:\s*+$|[.,;:!)—–]| [-—–]| (?:and|but|so|here|speaking|with|who|designed|to)\b))"
)

_FAREWELL = (
    r"(?:\w{1,12} )?(?:regards|wishes|sincerely|truly|cheers|best|respectfully|signed|thanks|thank you)"
)
_CREDIT = rf"(?:(?:\w{{1,12}} )?{_WRITTEN} (?:by|with):?|(?:essay )?by:?|author[*_]{{0,2}}:)[*_]{{0,2}} "
_SIGNED = rf"(?:{_CREDIT}|model[*_]{{0,2}}:[*_]{{0,2}} (?={OWN_NAME})|(?:[—–~]|--) ?|{_FAREWELL}, )"
_BYLINE = rf"[\W_]{{0,8}}{_SIGNED}{_IDENTITY}(?:(?:,| on| \|) [\w ,]{{0,20}}\d{{4}})?[\W_]*+"
_OWN_CREDIT = rf"[\s#/*_(]{{0,16}}{_CREDIT}(?={OWN_NAME}){_IDENTITY}[\W_]*+"
_BARE_NAME = rf"[\s*_-]{{0,4}}{_IDENTITY}[\s*_.]*+"
_INLINE_SIGNATURE = rf"(?<=[.!?]) [—–] ?{_IDENTITY}\s*+\Z"
_EDGE_LINES = 3  # how far from either end a byline is looked for

_NAMES_SOMEONE = re.compile(rf"{ANY_NAME}|\b{_AI},? (?:{_MADE}|called|named|that|which)", re.I)
# "Gemma, a nurse"
_NAMESAKE = rf"(?i)(?:{_I_AM}|my name is) {ANY_NAME}, (?!{_AN_AI}|{_DESCRIPTION})(?:an?|the|your) "
_PERSONAL = re.compile(rf"\b(?:I|me|my|myself|we at|here|this is|{_THIS_ESSAY})\b|^(?:\w+ )?as\b", re.I)
_SENTENCE = re.compile(r"(?:[^.!?]++|[.!?]++(?![*_)]{0,3}(?:\s|$)))*+[.!?]*+[*_)]{0,3}\s*+")
_LINE_PARTS = re.compile(r"(\s*+(?:(?:[>#]++|[-*+•]|\d++[.)])\s++)*+)(.*)", re.S)
_GREETING = re.compile(r"(?:hello|hi|hey|well|yes|note|disclaimer|disclosure|by the way)?(?: there)?", re.I)
_JOINT = re.compile(r"(?:^|,? )(?:and|but|so|as|because|since|although|though|while|given that|that) $", re.I)
_NEXT_CLAUSE = re.compile(
    r"[,;:—–] ?(?:and|but|so|yet) |[;:—–] ?| - |(?:,| and| but| so) (?=(?:I|my|this|here is)\b)|^ (?:and|but) "
)


def remove_self_references(text: str, author: Model, asked: str) -> str:
    mask = NameMask(author, asked)
    lines = [mask.hide(line) for line in text.splitlines(keepends=True)]
    bylines = _bylines(lines, mask)
    kept: list[str] = []
    in_code = after_cut = False
    for number, line in enumerate(lines):
        in_code ^= mask.restore(line).lstrip().startswith(("```", "~~~"))
        edited = "" if number in bylines else line if in_code else _edit_line(line, mask)
        # A line that goes takes its blank line along.
        after_cut = not edited or (after_cut and edited.isspace())
        if edited and not (after_cut and (not kept or kept[-1].isspace())):
            kept.append(edited)
    if kept and _NAMES_SOMEONE.search(kept[-1]):
        unsigned = re.sub(_INLINE_SIGNATURE, "", kept[-1], flags=re.I)
        kept[-1] = kept[-1] if mask.is_persona(kept[-1], unsigned) else unsigned
    result = mask.restore("".join(kept))
    return result.rstrip() if after_cut else result


def _bylines(lines: list[str], mask: NameMask) -> set[int]:
    """The numbers of the lines that only credit or sign the text."""
    filled = [number for number, line in enumerate(lines) if not line.isspace()]
    edges = {*filled[:_EDGE_LINES], *filled[-_EDGE_LINES:]}
    found: set[int] = set()
    for above, number in zip([-1, *filled], filled, strict=False):
        line, previous = lines[number], lines[above].strip() if above >= 0 else ""
        if not _NAMES_SOMEONE.search(line) or mask.is_persona(line):
            continue
        is_own = re.search(OWN_NAME, line)
        # A name under a quotation is its source.
        under_quotation = previous.startswith(">") or previous.rstrip("*_").endswith("\x00")
        if is_own and re.fullmatch(_OWN_CREDIT, line, re.I):
            found.add(number)
        elif number in edges and not under_quotation:
            after_farewell = re.fullmatch(rf"\W*+{_FAREWELL}\W*+", previous, re.I)
            ends_answer = is_own and number == filled[-1] and previous.endswith((".", "!", "?", "---"))
            may_be_bare = after_farewell or ends_answer or above in found
            if re.fullmatch(_BYLINE, line, re.I) or (may_be_bare and re.fullmatch(_BARE_NAME, line, re.I)):
                found |= {number, above} if after_farewell else {number}
    return found


def _edit_line(line: str, mask: NameMask) -> str:
    content = line.rstrip()
    parts = _LINE_PARTS.match(content)
    if not parts or not _NAMES_SOMEONE.search(line):
        return line
    markup, body = parts.groups()
    edited = "".join(_edit_sentence(sentence, mask) for sentence in _SENTENCE.findall(body)).rstrip()
    return markup + edited + line[len(content) :] if edited else ""


def _edit_sentence(sentence: str, mask: NameMask) -> str:
    if not (_PERSONAL.search(sentence) and _NAMES_SOMEONE.search(sentence)):
        return sentence
    text = sentence
    for pattern, replacement in _PHRASES:
        text = re.sub(pattern, replacement, text, flags=re.I)
    # A bound keeps the time linear, and no real sentence introduces its author more often.
    for _ in range(3):
        if statement := re.search(_STATEMENT, text, re.I):
            text = _without_clause(text[: statement.start()], text[statement.end() :])
    is_namesake = re.search(_NAMESAKE, sentence) and not re.search(rf"{OWN_NAME}|\b{_PLAINLY_AI}", sentence)
    if text == sentence or is_namesake or mask.is_persona(sentence, text):
        return sentence
    if sentence.lstrip("*_(")[:1].islower():
        return text
    return re.sub(r"^[*_(]*+[a-z]", lambda first: first[0].upper(), text)


def _without_clause(before: str, after: str) -> str:
    """The sentence around a cut. What only continues the cut clause goes with it."""
    lead = _JOINT.sub("", before)
    has_lead = not _GREETING.fullmatch(lead.strip(" *_(,:!—–-"))
    if has_lead and lead.endswith("(") and ")" in after:
        return lead[:-1].rstrip() + after.partition(")")[2]
    if following := _NEXT_CLAUSE.search(after):
        return (before if has_lead else re.sub(r"[^*_(]", "", before)) + after[following.end() :]
    full_stop = after[len(after.rstrip().rstrip(".!?*_)")) :]
    return lead.rstrip(" ,;:—–-") + full_stop if has_lead else ""
