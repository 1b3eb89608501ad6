"""Whose grades a run cannot use, by what it knows apart from the grades themselves, and what then decides."""

from dataclasses import dataclass, field

from botwell.analysis.audit import Audit
from botwell.analysis.collect import Samples
from botwell.record import TOO_SMALL


@dataclass(frozen=True)
class Trust:
    left_out: dict[str, str] = field(default_factory=dict)  # by grader, in words that follow its name
    checks_decide: bool = False  # No grader is left, and every question has a check.
    untrusted: str | None = None  # It says why no ranking should be read from the grades at all.


def trust(samples: Samples, audit: Audit | None) -> Trust:
    """A grader that fails the audit is left out. Where too few remain, the checks decide, or else nothing does."""
    calls = [review.call for review in samples.reviews if review.call]
    are_too_small = bool(calls) and all(TOO_SMALL in call.notes for call in calls)
    failed = dict.fromkeys(audit.blind_graders if audit else (), "failed the audit")
    reviewed = {review.author for review in samples.reviews}
    still_reviewed = {
        review.author for review in samples.reviews if not (review.own or review.grader in failed)
    }
    has_failed = bool(audit and audit.discerning is False) or bool(failed and reviewed != still_reviewed)
    if all(question.check for domain in samples.domains for question in domain.questions):
        is_unproven = are_too_small and not (audit and audit.discerning)
        if has_failed or is_unproven:
            return Trust(dict.fromkeys(samples.graders, "did not pass the audit"), checks_decide=True)
    elif are_too_small:
        return Trust(untrusted=f"{TOO_SMALL}.")
    elif has_failed:
        return Trust(untrusted="This panel failed the audit, so its ranking is not to be trusted.")
    return Trust(failed)
