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
    return _rates((answer.author, not answer.auto_fail) for answer, _ in _checked(samples))


def unmarked(samples: Samples, margin: float) -> dict[str, tuple[int, int]]:
    """Finds the contestants with so many broken checks that as many Fs would cost more than the margin.

    It gives the number of those answers, and of all their answers. A check usually breaks on the wrong answers.
    """
    counts = {name: (sum(a.broke_check for a in own), len(own)) for name, own in samples.by_author.items()}
    return {name: (lost, due) for name, (lost, due) in counts.items() if points("A") * lost / due > margin}


def passed_every_time(samples: Samples) -> dict[str, PassRate]:
    """Returns how many of its questions each contestant passed in every repeat, of those with no answer missing."""
    originals = {q.id: q.original_id for q in samples.questions.values() if q.check}
    repeats = grouped(
        ((a.author, originals[a.question]), a) for a in samples.answers if a.question in originals
    )
    return _rates(
        (name, not any(answer.auto_fail for answer in answers))
        for (name, _), answers in repeats.items()
        if answers[1:] and not any(answer.why_missing for answer in answers)
    )


def field_accuracy(samples: Samples) -> dict[str, dict[str, PassRate]]:
    """Returns how often each contestant has each field right, over the answers that have a json check."""
    results = []
    for answer, check in _checked(samples):
        # Of a conversation, the check saw the last reply only.
        text = strip_thinking(answer.call.message.text) if answer.call and answer.call.turn else answer.text
        results += [(answer.author, result) for result in field_results(check, text).items()]
    return {name: _rates(fields) for name, fields in grouped(results).items()}


def _rates(results: Iterable[tuple[str, bool]]) -> dict[str, PassRate]:
    return {name: PassRate(sum(passes), len(passes)) for name, passes in grouped(results).items()}


def _checked(samples: Samples) -> list[tuple[Answer, Check]]:
    """Returns the answers that have a check, each with its check. A missing answer does not count."""
    present = (answer for answer in samples.answers if not answer.why_missing)
    return [(answer, check) for answer in present if (check := samples.questions[answer.question].check)]


@dataclass(frozen=True)
class Confusion:
    """Holds one contestant's confusion matrix, in a run whose right answers are a small set of labels."""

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
    questions = [question for domain in samples.domains for question in domain.all_questions]
    labels = {question.id: _right_label(question) for question in questions}
    uses = Counter(labels[question.id] for question in questions if not question.copy_of)
    shared = sum(count for count in uses.values() if count > 1)
    if "" in uses or not 1 < len(uses) <= MOST_LABELS or 2 * shared < uses.total():
        return {}
    spellings = {label.casefold(): label for label in uses}
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")
    pairs = []
    for answer, check in _checked(samples):
        right = given = labels[answer.question]
        if answer.auto_fail:
            # Under `equals`, the whole answer must be a label. Otherwise it must name exactly one.
            text = plain(answer.text).casefold()
            named = {text} if check.kind == "equals" else set(pattern.findall(text))
            label = spellings.get(named.pop()) if len(named) == 1 else None
            given = label if label and label != right else NO_LABEL
        pairs.append((answer.author, (right, given)))
    return {name: Confusion(Counter(own)) for name, own in grouped(pairs).items()}


def _right_label(question: Question) -> str:
    """Returns what a text check expects or, beside a pattern or the user's own function, the reference."""
    checks = question.checks
    stated = [check.expected for check in checks if check.kind in _TEXT_CHECKS and not check.alternatives]
    is_own = any(check.kind in ("regex", FUNCTION) for check in checks)
    reference = question.reference if is_own else None
    label = plain(stated[0] if stated else reference or "")
    return label if len(label) <= _LONGEST_LABEL else ""
