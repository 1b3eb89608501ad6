"""Separates a model's answer from the thinking that some servers leave inside it."""

import functools
import re

from botwell.record import Call

_NAME = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|inner_monologue)"
_OPENING = (
    rf"<{_NAME}(?: [^<>\n=]{{1,30}}=[^<>\n]{{1,80}})?>|\[think(?:ing)?\]|◁think▷"
    r"|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>"
)
_CLOSING = (
    rf"</{_NAME} ?>|\[/think(?:ing)?\]|◁/think▷"
    r"|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
_TAG = re.compile(rf"(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})", re.I)
_CODE_OR_TAG = re.compile(
    rf"(?P<fence>^[ \t]{{0,8}}(?:`{{3,}}+|~{{3,}}+)(?=[^`\n]*+$))|`[^`\n]{{1,200}}+`"
    rf"|(?<=\n\n)(?: {{4}}|\t).*+(?:\n(?: {{4}}|\t).*+)*+|{_TAG.pattern}",
    re.I | re.M,
)
_FENCED_THINKING = re.compile(r"\A\s*+```(think|thinking|thought)\r?\n.*?(?:^```\s*+|\Z)", re.M | re.S)
_ANSWER_MARKER = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:start|end)_response|return)\|>|\A<(?:answer|output|response)>"
    r"|</(?:answer|output|response)>\s*+\Z",
    re.I,
)
# A tag that is a word of a sentence is being talked about.
_SENTENCE_BEFORE = re.compile(r"(?:[a-z,] |[(\"“'‘])[*_]{0,2}\Z")
_SENTENCE_AFTER = re.compile(r"[*_]{0,2}(?:[.,;:)\"”'’](?!\w)| [a-z])")
_NAMED_AS_TAG = re.compile(
    r" (?:(?:tag|block|token|element|marker)s?\b|(?:and|or) [<\[]|is |opens |marks )", re.I
)
_WORDS_THEN_CLOSING = re.compile(rf"\w[^<\n]{{0,400}}+(?:{_CLOSING})(?! tags?\b)", re.I)
_CONTEXT = 8


def strip_thinking(text: str, asked: str = "") -> str:
    """The answer alone. Text that holds no thinking comes back unchanged.

    `asked` is the question and the system prompt. Tags that it asks for are part of the answer.
    """
    if (fenced := _FENCED_THINKING.match(text)) and not _is_asked_for(fenced[1], asked):
        text = text[fenced.end() :]
    if not any(opener in text for opener in "<[◁") or not _TAG.search(text):  # the first test is for speed
        return text
    kept: list[str] = []
    start = position = 0
    fence = ""
    seen_opening = False
    while found := _CODE_OR_TAG.search(text, position):
        position = found.end()
        if marks := (found["fence"] or "").strip():
            if not fence:
                fence = marks
            elif marks.startswith(fence):
                fence = ""
        elif fence or not found.lastgroup or _is_asked_for(_kind(found), asked):
            continue
        elif found["opening"]:
            seen_opening = True
            if not _is_mentioned(found):
                kept.append(text[start : found.start()])
                start = position = _end_of_block(text, found, asked)
        elif not seen_opening and not _is_mentioned(found):
            # Some chat templates put the opening tag in the prompt.
            start = position
    if not start:
        return text
    answer = "".join([*kept, text[start:]]).strip()
    return _ANSWER_MARKER.sub(lambda tag: tag[0] if _is_asked_for(_kind(tag), asked) else "", answer).strip()


@functools.lru_cache(maxsize=32)  # a reply can repeat a tag, and a prompt can be long
def _is_asked_for(kind: str, asked: str) -> bool:
    """Whether the prompt shows the tag, or names it as in "use reasoning and answer tags"."""
    name = re.escape(kind)
    shown = rf"(?:[<\[◁]/?|```){name}(?![\w-])"
    named = rf"\b{name}\W{{1,4}}(?:(?:\w++,? )?(?:and|or)\W{{1,4}}\w++\W{{1,4}})?(?:XML\W)?tags?\b"
    return bool(re.search(rf"{shown}|{named}|\btags? (?:named |called )\W?{name}\b", asked, re.I))


def _is_mentioned(tag: re.Match[str]) -> bool:
    text = tag.string
    within_sentence = _SENTENCE_BEFORE.search(text, max(0, tag.start() - _CONTEXT), tag.start())
    if tag["closing"]:
        return bool(_SENTENCE_AFTER.match(text, tag.end()) or (within_sentence and tag.end() == len(text)))
    following = text[tag.end() : tag.end() + 1]
    has_content = (
        following in ("\n", "\r") or following.isupper() or _WORDS_THEN_CLOSING.match(text, tag.end())
    )
    return bool((within_sentence and not has_content) or _NAMED_AS_TAG.match(text, tag.end()))


def _end_of_block(text: str, opening: re.Match[str], asked: str) -> int:
    """Where the block closes, past any blocks of other kinds inside it; else the end of the text."""
    inner: set[str] = set()
    for tag in _TAG.finditer(text, opening.end()):
        if (tag["opening"] and _kind(tag) != _kind(opening)) or _is_asked_for(_kind(tag), asked):
            inner.add(_kind(tag))
        elif tag["closing"] and _kind(tag) not in inner and text[tag.start() - 1] != "`":
            return tag.end()
    return len(text)


def _kind(tag: re.Match[str]) -> str:
    return tag[0].strip("<>[]◁▷/").lower().partition(" ")[0]


def whole_text(reply: Call | None) -> str:
    """A reply without its thinking. Empty where there is none, or it was cut off."""
    return strip_thinking(reply.text or "").strip() if reply and not reply.cut_off else ""
