"""Puts a translated grade line back into English, so that one set of rules reads it.

Only known words count, since "Antwort: D" and "答案：D" have the same shape and name an answer.
"""

import re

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
_LABEL = re.compile(
    rf"(?:^|(?<=[.!。]))[#\- ]{{0,8}}+((?:{_OVERALL}) ?)?(?:{_GRADE})( ?(?:{_OVERALL}))? ?:"
    r"(?=\s{0,4}+(?-i:[A-F])[ /A-F+-]{0,6}+(?:[(.。]|$|[^\x00-\u052f]))",  # "Note: C is faster" is English
    re.I | re.M,
)
# Scripts without spaces join a word to the letter: "B+级", "B+です", "B입니다".
_SUFFIX = re.compile(r"(?<=[A-F+-])[^\W\x00-\u052f]{1,6}+(?!\w)")


def in_english(text: str) -> str:
    """`text` has no markup, and plain signs."""
    text = _LABEL.sub(lambda label: "\nOverall grade:" if label.lastindex else "\nGrade:", text)
    return _SUFFIX.sub("", text)
