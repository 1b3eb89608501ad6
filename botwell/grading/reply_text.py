"""A grader's reply as plain lines in its own voice: no markup, and nothing that it quotes."""

import html
import json
import re
from collections.abc import Iterator
from itertools import pairwise

from botwell.grading.letters import plain_signs

QUOTATION = "…"  # stands where quoted text was

_JSON_BLOCK = re.compile(r"^(?:```(?:json)?\s*+)?([{\[].*[}\]])\s*+(?:```)?$", re.S | re.I)
_JSON_DEPTH = 3
_WORDS_IN_QUOTES = (
    r"(?:\w{1,12}[ _]){0,2}(?:grade|mark|rating|overall)|[A-F](?:[ /+-]|[A-F]\b|plus|minus){0,8}"
)
_LABEL_TAG = r"(?:(?:final|overall|letter)[_-]?)?(?:grade|mark|rating|verdict)"

# Applied in order. Every repeat is bounded or cannot backtrack, which keeps the time linear.
_REWRITES = [
    (re.compile(pattern, re.I | re.M), replacement)
    for pattern, replacement in (
        (r"~~[^~\n]{1,200}+~~|<(s|del)>[^<]{1,200}+</\1>", ""),
        (r"^ ?>.*+|<(blockquote|q)>(?:(?!</\1>)[\s\S])*+", QUOTATION),
        (rf"<({_LABEL_TAG})>", r"\1: "),
        (r"</t[dh]>\s*+<t[dh]\b[^<>]{0,200}+>", " | "),
        (r"</?(?:br|p|div|li|tr|h[1-6])\b[^<>]{0,200}+>", "\n"),
        (r"(?-i:<([A-F][+-]?)>(?!\w))", r"\1"),
        (r"</?[a-z][\w-]{0,30}+(?: [^<>=\n]{1,30}+=[^<>\n]{0,200}+)? ?/?>", ""),
        (r"\\boxed ?\{(?![^\n]{0,30}grade)", "{boxed: "),
        (r"(?<=[A-F])\^|\\[a-z]{1,20}+(?= ?\{)|\\[()\[\],;!]|[\\${}]", ""),
        (r"(\b(?:wrote|writes|says|reads|states|ends with): ?\n)\s*+```[^`]*+```", rf"\1{QUOTATION}"),
        (r"(?<=[A-F+-])\[\d{1,2}\]", ""),  # a citation
        (r"^ ?(?:```|~~~)[`~]*+(?:[a-z]{2,12} ?$)?", ""),
        (r"^([^*\n]{0,40}\bA)\* ?$", r"\1#"),  # A* is a grade of another scale, not emphasis
        (r"(?<=[^\W_])_(?=[^\W_])", " "),
        (r"[*_`\[\]]++", ""),
        (rf"[\"“'‘](?<!\w.)({_WORDS_IN_QUOTES})([.,]?)[\"”'’]", r"\1\2"),
        (
            r"(?<!\w)\"(?:[^\"\n]{0,2000}+\"|\w[^\"]{0,2000}+(?<=\S)\"(?!\w))"
            r"|“[^“”]{0,2000}+”|«[^«»]{0,2000}+»",
            QUOTATION,
        ),
        (r"['‘](?<!\w.)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+['’]", QUOTATION),
    )
]
_TABLE_RULE = re.compile(r"[ :-]*+\|[ |:-]*+")

# Only known words count, since "Antwort: D" and "答案：D" have the shape of a grade line and name an answer.
_GRADE = (
    "note|benotung|bewertung|beurteilung|nota|calificaci[oó]n|evaluaci[oó]n|puntuaci[oó]n|avaliação|conceito"
    "|classificação|notation|évaluation|voto|valutazione|giudizio|cijfer|beoordeling|betyg|karakter|arvosana"
    "|ocena|známka|hodnocení|osztályzat|értékelés|notă|calificativ|notu?|puanı?|nilai|gred|điểm|xếp loại"
    "|оценка|оцінка|отметка|βαθμός|βαθμολογία|ציון|הציון|(?:ال)?(?:درجة|تقدير|تقييم)|نمره|ग्रेड|श्रेणी|গ্রেড|เกรด"
    "|[评評][级級分价價定]|等[级級第]|成[绩績]|[总總][评評]|評価|評点|グレード|등급|평가|성적|학점|평점"
)
_OVERALL = (
    "gesamt|end|abschluss|final[eă]?|general|geral|générale?|globale?|complessiv[oa]|eind|slut|samle[dt]"
    "|kokonais|końcowa|ogólna|celkov[áé]|végső|genel|nihai|akhir|keseluruhan|tổng(?: kết| thể)?|cuối cùng"
    "|итоговая|общая|підсумкова|загальна|τελικ(?:ός|ή)|ה?סופי|(?:ال)?(?:نهائي|إجمالي|عام)ة?|نهایی|अंतिम|समग्र|รวม"
    "|[综綜総]合|最[终終]|[总總整全][体體]|[总總]|최종|종합|전체"
)
_TRANSLATED_LABEL = re.compile(
    rf"(?:^|(?<=[.!。]))[#\- ]{{0,8}}+((?:{_OVERALL}) ?)?(?:{_GRADE})( ?(?:{_OVERALL}))? ?:"
    r"(?=\s{0,4}+(?-i:[A-F])[ /A-F+-]{0,6}+(?:[(.。]|$|[^\x00-\u052f]))",  # "Note: C is faster" is English
    re.I | re.M,
)
# Scripts without spaces join a word to the letter: "B+级", "B+です", "B입니다".
_SUFFIX = re.compile(r"(?<=[A-F+-])[^\W\x00-\u052f]{1,6}+(?!\w)")


def own_lines(reply: str) -> list[str]:
    """The lines that say something. A table row or a JSON member becomes `name: value`."""
    text = "\n".join(_tidy_lines(_plain_characters(_unwrap(reply.strip()))))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    lines = _tidy_lines(_in_english(text))
    return [line for line in _without_tables(lines) if re.search(rf"[\w{QUOTATION}]", line)]


def bare_text(text: str) -> str:
    """All of the text, what it quotes included, without emphasis or quotation marks."""
    return _in_english(re.sub(r"[*_`\"'“”‘’]++", "", _plain_characters(text)))


def _in_english(text: str) -> str:
    """Translates grade lines, so that one set of rules reads them. `text` has no markup, and plain signs."""
    text = _TRANSLATED_LABEL.sub(lambda label: "\nOverall grade:" if label.lastindex else "\nGrade:", text)
    return _SUFFIX.sub("", text)


def _tidy_lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines()]


def _unwrap(reply: str) -> str:
    if block := _JSON_BLOCK.match(reply):
        try:
            return "\n".join(_members(json.loads(block[1], strict=False)))
        except (ValueError, RecursionError):
            return reply
    return re.sub(r"\A[\"“']([^\"“”'\n]++)[\"”']\.?\Z", r"\1", reply)


def _members(value: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Short values under their names, after the free text, so that a grade field has the last word."""
    if isinstance(value, list) and len(value) == 1 and not path:
        value = value[0]
    if not isinstance(value, dict) or len(path) > _JSON_DEPTH:
        return
    for key, member in sorted(value.items(), key=lambda item: "grade" in item[0].lower()):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key[:40])
        if isinstance(member, str) and member.startswith("{"):
            yield _unwrap(member)
        elif isinstance(member, str) and key not in ("reasoning", "thinking"):
            yield f"{' '.join((*path, name))}: {member}"
        else:
            yield from _members(member, (*path, name))


def _plain_characters(text: str) -> str:
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
    text = re.sub(r"—(?= ?\w)|–(?=\w\w)", " - ", text)  # these dashes are punctuation, not a minus
    # One character at a time: normalising a long run of accents takes quadratic time.
    table = {ord(character): plain_signs(character) for character in set(text) if not character.isascii()}
    return text.translate(table | dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufe0f\ufeff"), ""))


def _without_tables(lines: list[str]) -> Iterator[str]:
    for number, (line, below) in enumerate(pairwise([*lines, ""])):
        if "|" not in line:
            yield line
        elif number > 1 and _TABLE_RULE.fullmatch(lines[number - 1]) and "|" not in below:
            # With a single row, the names are in the header.
            names, values = _cells(lines[number - 2]), _cells(line)
            if re.match(r"(?i)criteri|aspect|category|part|section", names[0]):
                yield f"{values[0]}: {' | '.join(values[1:])}"
            else:
                yield from map(": ".join, zip(names, values, strict=False))
        else:
            name, *values = _cells(line)
            yield f"{name.rstrip(':')}: {' | '.join(values)}" if values else name


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip("|").split("|")]
