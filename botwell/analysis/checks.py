"""How often each contestant passes its checks, as a whole and field by field."""

from collections import Counter
from dataclasses import dataclass

from botwell.analysis.collect import Answer, Samples
from botwell.grading.checks import field_results
from botwell.grading.letters import points
from botwell.grading.thinking import strip_thinking
from botwell.record import Check
from botwell.wording import grouped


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
