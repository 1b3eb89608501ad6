"""How often each contestant passes its checks: as a whole, field by field, and label by label."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from botwell.analysis.collect import Answer, Samples
from botwell.grading.checks import field_results
from botwell.grading.final_answer import plain
from botwell.grading.letters import points
from botwell.grading.thinking import strip_thinking
from botwell.record import FUNCTION, Check, Question
from botwell.wording import grouped

NO_LABEL = "(no label)"
MOST_LABELS = 160
_LONGEST_LABEL = 80
_TEXT_CHECKS = ("equals", "contains", "icontains")


@dataclass(frozen=True)
class PassRate:
    passed: int
    checked: int

    @property
    def share(self) -> float:
        return self.passed / self.checked


def pass_rates(samples: Samples) -> dict[str, PassRate]:
    settled = [answer for answer, _ in _checked(samples)]
    passed = Counter(answer.author for answer in settled if not answer.auto_fail)
    tried = Counter(answer.author for answer in settled)
    return {name: PassRate(passed[name], tried[name]) for name in samples.authors if tried[name]}


def unmarked(samples: Samples, margin: float) -> dict[str, tuple[int, int]]:
    """Counts the answers on which a check broke, and all answers, where as many Fs would cost more than the margin.

    A check that breaks on some answers and not on others usually breaks on the wrong ones.
    """
    due = Counter(answer.author for answer in samples.answers)
    lost = Counter(answer.author for answer in samples.answers if answer.broke_check)
    return {
        name: (count, due[name]) for name, count in lost.items() if points("A") * count / due[name] > margin
    }


def passed_every_time(samples: Samples) -> dict[str, PassRate]:
    """Returns how many of its questions each contestant passed in every repeat, of those with no answer missing."""
    originals = {q.id: q.copy_of or q.id for domain in samples.domains for q in domain.questions if q.check}
    checked = (answer for answer in samples.answers if answer.question in originals)
    repeats = grouped(((answer.author, originals[answer.question]), answer) for answer in checked)
    results = grouped(
        (name, not any(answer.auto_fail for answer in answers))
        for (name, _), answers in repeats.items()
        if answers[1:] and not any(answer.why_missing for answer in answers)
    )
    return {name: PassRate(sum(passes), len(passes)) for name, passes in results.items()}


def field_accuracy(samples: Samples) -> dict[str, dict[str, PassRate]]:
    """Returns how often each contestant has each field right, over the answers that have a json check."""
    right: dict[str, Counter[str]] = {name: Counter() for name in samples.authors}
    tried: dict[str, Counter[str]] = {name: Counter() for name in samples.authors}
    for answer, check in _checked(samples):
        # Of a conversation, the check saw the last reply only.
        text = strip_thinking(answer.call.message.text) if answer.call and answer.call.turn else answer.text
        fields = field_results(check, text)
        tried[answer.author].update(fields.keys())
        right[answer.author].update(field for field, is_right in fields.items() if is_right)
    return {
        name: {field: PassRate(right[name][field], count) for field, count in counts.items()}
        for name, counts in tried.items()
        if counts
    }


def _checked(samples: Samples) -> list[tuple[Answer, Check]]:
    """A refusal does not pass, and a missing answer does not count."""
    checks = {asked.id: asked.check for domain in samples.domains for asked in domain.questions}
    return [(a, check) for a in samples.answers if (check := checks[a.question]) and not a.why_missing]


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
