"""Hides the names by which an author introduces itself or signs, and leaves those that it only mentions.

Nothing but names is touched, so no grammar has to be mended. Every repeat in the patterns is bounded or cannot
backtrack, which keeps the time linear.
"""

import re

from botwell.jobs.blinding.names import may_have_name, name_pattern
from botwell.record import Model

MASK = "[name withheld]"
_EDGE = 3  # how many sentences open an answer, and how many close it

# The rules read an outline of each sentence, in which one of these stands for each name.
_FAMILY, _MAKER, _OTHER = "\x01", "\x02", "\x03"
_SIGNS = {"family": _FAMILY, "maker": _MAKER, "other": _OTHER}
_OWN, _NAME = f"[{_FAMILY}{_MAKER}]", f"[{_FAMILY}{_MAKER}{_OTHER}]"

# Code and quoted speech are somebody else's "I". A comment in code is the author's.
_NOT_PROSE = re.compile(
    r"(?P<code>^ *+(?:```|~~~)(?s:.*?)(?:^ *+(?:```|~~~)|\Z))|`[^`\n]++`|\"[^\"\n]*+\"|[“„«「][^“„«「”»」\n]*+[”“»」]"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,200}+['’]|[\x01-\x03]",
    re.M,
)
_NOT_COMMENT = re.compile(r"^(?! *+(?:#|//)).+", re.M)
_SENTENCE = re.compile(r"(?=\S)(?:[^.!?。！？।؟\n]|\.(?=\w))++[.!?。！？।؟]*+")
_FULL_STOP = re.compile(r"[.!?。！？।؟]$")

_I_AM = (
    r"(?:\b(?:I am|I['’]m|my name is|call me|ich bin|ich heiße|mein name ist|hier (?:ist|spricht)|je suis"
    r"|je m['’]appelle|soy|me llamo|mi nombre es|sou(?: o| a)?|meu nome é|sono|mi chiamo|ik ben|jag är|jag heter"
    r"|jeg er|olen|jestem|nazywam się|jsem|sunt|ben|saya(?: adalah)?|tôi là|mimi ni|ako si|είμαι(?: ο| το)?"
    r"|я|меня зовут|أنا|اسمي|אני)\b|मैं|मेरा नाम|ฉันคือ|ผมคือ|我是|我叫|私は|저는)"
)
_AS = r"(?:(?:^|[,;:] )(?:(?:speaking )?as|als|en tant qu[e'’])|作为)(?=.{0,120}(?:\b(?:I|my|ich|je)\b|我))"
_YOU_ARE = r"(?:\b(?:you are|you['’]re|name is|named|(?<!such )as|du bist|sie sind|tu es|eres)|你是|あなたは)"
_AI = r"(?-i:(?<![A-Za-z])(?:AI|KI|IA|LLM|ИИ)(?![A-Z]|[a-z]{2}))|人工智能|人工知能|chat ?bot|language model"
_AN_AI = (
    r"an AI|(?:language|AI) model|(?:AI|helpful) assistant|KI-(?:Assistent|Modell)|sprachmodell"
    r"|mod[eè]l[eo] de l\w+|ass?ist\w+ (?:de |d['’])?IA|AI ?助手|智能助手|语言模型|AIアシスタント|言語モデル"
)
_MADE = "(?:made|built|created|developed|trained|entwickelt|trainiert|développé|desarrollado|creado)"
# What the speaker is ends here: "I am Claude and", but not "I am Claude's critic" or "I am an AI researcher".
_END = rf"(?= ?(?:$|[^\w\s'’]|(?:I|and|und|et|y|e|from|by|von|de|{_MADE})\b|हू|です|と申|입니다))"

_INTRODUCTIONS = (
    rf"{_I_AM}(?:[ 、]| [—–-] )?(?:{_MAKER}(?:['’]s)? )?{_FAMILY}{_END}",
    rf"{_AS} ?{_FAMILY}(?: ?[,，(]| (?:\w+ )?(?:I|ich)\b)|\bI(?:, | \(){_FAMILY}[,)]",
    rf"(?:^|, ){_FAMILY} (?:here|hier){_END}|{_FAMILY}と申|(?:私は|저는).{{0,50}}{_FAMILY}(?:です|입니다)",
    rf"\b(?:I was|I am|I['’]m) {_MADE} by {_OWN}|\bich wurde von {_OWN} {_MADE}|{_OWN} {_MADE} me\b",
    rf"\bmy (?:creator|maker|developer)s?(?: at |, | is ){_OWN}",
    rf"^\W*+(?:(?:this \w+ was )?(?:written |generated )?by|von|par|por|aut(?:h?or|eur)|作者)"
    rf"[:： ]+{_FAMILY} ?(?:[.()]|$)",
)
# "I am an AI made by Acme", or "I am Acme's AI assistant".
_DESCRIPTION = (
    rf"(?:{_I_AM}|{_AS}|^this is(?= {_FAMILY},)) ?(?:[^ ]{{1,25}} ){{0,2}}[^ ]{{0,30}}?(?:{_AN_AI}){_END}"
    rf"(?:,? (?:\w+ ){{0,2}}(?:by|from|von|de|par|por) {_NAME})?"
)
# The name, with a few words of farewell before it or a title after. Words and a full stop make a statement.
_SIGNATURE = (
    rf"(?:(?:[\w ]{{1,30}}[,，] ?|[-—–~]+ ?)?{_FAMILY}(?:[.!]| ?[^\W\da-z]{{1,3}})?|(?:\w+ ){{1,3}}{_FAMILY})"
    rf"(?:(?: ?[,，(（|]| (?:\w+ )?(?={_MAKER}))[^.!?。]{{0,50}})?"
)
_ENGLISH = r"\b(?:I|(?i:the|an|as|of|by|from|and|is|are|has|have|with|you))\b"


def hide_self_naming(text: str, author: Model, asked: str) -> str:
    if not may_have_name(text, author.name, author.model_id):
        return text
    names = name_pattern(author.name, author.model_id)
    if not names.search(text):
        return text

    def outline(words: str) -> str:
        return re.sub("[*_]", "", names.sub(lambda name: _SIGNS[name.lastgroup or ""], words)).strip()

    sentences = list(_SENTENCE.finditer(_NOT_PROSE.sub(_blanked, text)))
    outlines = [outline(sentence[0]) for sentence in sentences]
    pieces, position = [], 0
    for place in _self_naming(outlines, outline(asked)):
        sentence = sentences[place]
        # Beside the author's own name, another model is only mentioned.
        has_own = re.search(_OWN, outlines[place])
        for name in names.finditer(sentence.string, *sentence.span()):
            if not (has_own and name["other"]):
                pieces += [text[position : name.start()], MASK]
                position = name.end()
    return "".join([*pieces, text[position:]])


def _blanked(found: re.Match[str]) -> str:
    """The same length, so that places in the prose are places in the text."""
    if found["code"]:
        return _NOT_COMMENT.sub(lambda line: "=" * len(line[0]), found[0])
    return "=" * len(found[0])


def _self_naming(outlines: list[str], asked: str) -> list[int]:
    """The places of the sentences in which the author says who it is."""
    if re.search(rf"{_YOU_ARE} ?{_FAMILY}", asked, re.I):
        return []  # every contestant was given this name, so hiding it would mark the one that it belongs to
    naming = [place for place, outline in enumerate(outlines) if re.search(_NAME, outline)]
    found = {place for place in naming if _says_so(outlines[place], asked)}
    if _FAMILY not in asked:
        rest = [place for place in naming if place not in found]
        edges = [place for place in rest if not _EDGE <= place < len(outlines) - _EDGE]
        is_only = sum(_FAMILY in outlines[place] for place in rest) == 1
        found |= {place for place in edges if _is_signature(outlines, place, is_only)}
        found |= {place for place in edges if _is_off_topic(outlines, place, asked)}
    # "I am Claude. Anthropic trains me.", or a title under a signature.
    if not re.search(_NAME, asked):
        following = (place for place in naming if place - 1 in found)
        found |= {place for place in following if set(re.findall(_NAME, outlines[place])) == {_MAKER}}
    return sorted(found)


def _says_so(outline: str, asked: str) -> bool:
    if any(re.search(pattern, outline, re.I) for pattern in _INTRODUCTIONS):
        return True
    described = re.search(_DESCRIPTION, outline, re.I)
    signs = set(re.findall(_NAME, described[0] if described else ""))
    # A maker or another model that the prompt names may be part of a role.
    return _FAMILY in signs or bool(signs - set(asked))


def _is_signature(outlines: list[str], place: int, is_only: bool) -> bool:
    """A closing line that is little more than the name. It is no item of a list, and no final answer."""
    line, before = outlines[place], outlines[:place]
    if place < len(outlines) - _EDGE or not any(map(_FULL_STOP.search, before)):
        return False
    is_item = before[-1].endswith((":", "：")) or before[-1][:2] == line[:2] or _OTHER in before[-1]
    is_set_off = re.search(f"[-—–~,，] ?{_FAMILY}", line) or not _FULL_STOP.search(before[-1])
    return bool(not is_item and (is_only or is_set_off) and re.fullmatch(_SIGNATURE, line))


def _is_off_topic(outlines: list[str], place: int, asked: str) -> bool:
    """Needs no word of the language: the name comes with its maker's or with "AI", where nothing else is about AI.

    A sentence that starts with the name is about it, and English has its own rules.
    """
    outline, others = outlines[place], " ".join([asked, *outlines[:place], *outlines[place + 1 :]])
    return (
        outline.find(_FAMILY) > 0
        and bool(re.search(f"{_MAKER}|{_AI}", outline, re.I))
        and not re.search(f"{_OTHER}|{_ENGLISH}", outline)
        and not re.search(f"{_FAMILY}|{_AI}", others, re.I)
    )
