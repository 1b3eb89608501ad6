"""The figures of a classification, which is a run whose right answers are a small set of labels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from botwell.analysis.collect import Answer, Samples
from botwell.grading.final_answer import plain
from botwell.record import FUNCTION, Question

NO_LABEL = "(no label)"
MOST_LABELS = 160
_LONGEST_LABEL = 80
_TEXT_CHECKS = ("equals", "contains", "icontains")


@dataclass(frozen=True)
class Confusion:
    counts: Counter[tuple[str, str]]  # by the right label and the answer's

    @property
    def macro_f1(self) -> float:
        """Returns the mean F1 of the labels that were the right answer to any question."""
        right, given = Counter[str](), Counter[str]()
        for (reference, answer), count in self.counts.items():
            right[reference] += count
            given[answer] += count
        return fmean(2 * self.counts[label, label] / (right[label] + given[label]) for label in right)

    @property
    def mistakes(self) -> Counter[tuple[str, str]]:
        return Counter({pair: count for pair, count in self.counts.items() if pair[0] != pair[1]})

    def as_json(self) -> dict[str, object]:
        nested: dict[str, dict[str, int]] = {}
        for (reference, answer), count in sorted(self.counts.items()):
            nested.setdefault(reference, {})[answer] = count
        return {"macro_f1": self.macro_f1, "confusion": nested}


def confusions(samples: Samples) -> dict[str, Confusion]:
    """Returns nothing unless every question has a label, and at least half share theirs with another question."""
    questions = {question.id: question for domain in samples.domains for question in domain.all_questions}
    labels = {name: _right_label(question) for name, question in questions.items()}
    uses = Counter(label for name, label in labels.items() if not questions[name].copy_of)
    shared = sum(count for count in uses.values() if count > 1)
    if "" in uses or not 1 < len(uses) <= MOST_LABELS or 2 * shared < uses.total():
        return {}
    counts: dict[str, Counter[tuple[str, str]]] = {}
    reader = _LabelReader(uses)
    for answer in (answer for answer in samples.answers if not answer.why_missing):
        right = labels[answer.question]
        given = reader.read(answer, questions[answer.question], right)
        counts.setdefault(answer.author, Counter())[right, given] += 1
    return {name: Confusion(own) for name, own in counts.items()}


def _right_label(question: Question) -> str:
    """A text check gives the label. Beside a pattern or the user's own function, the reference does."""
    checks = (question.check, *question.check.also) if question.check else ()
    stated = [check.expected for check in checks if check.kind in _TEXT_CHECKS and not check.alternatives]
    is_own = any(check.kind in ("regex", FUNCTION) for check in checks)
    label = plain(stated[0] if stated else (question.reference or "") * is_own)
    return label if len(label) <= _LONGEST_LABEL else ""


class _LabelReader:
    def __init__(self, labels: Iterable[str]) -> None:
        self._labels = {label.casefold(): label for label in labels}
        longest_first = sorted(self._labels, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def read(self, answer: Answer, question: Question, right: str) -> str:
        """A pass has the right label. A failure has the other label that it is or, but for `equals`, alone names."""
        if not answer.auto_fail:
            return right
        text = plain(answer.text).casefold()
        is_exact = question.check and question.check.kind == "equals"
        named = {text} if is_exact else set(self._pattern.findall(text))
        label = self._labels.get(named.pop()) if len(named) == 1 else None
        return label if label and label != right else NO_LABEL
