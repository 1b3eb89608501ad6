"""Which answers should have a score, so that a contestant cannot gain by leaving some out."""

from collections import Counter

from botwell.analysis.collect import NOT_ASKED, Work
from botwell.record import Setup


def answers_due(work: Work, setup: Setup) -> set[tuple[str, str]]:
    """By question and author. In a run these are the assigned ones."""
    due = {(answer.question, answer.author) for answer in work.answers}
    if setup.settings.is_race:  # it may end at any point, so it owes nothing that it never asked for
        due -= {(a.question, a.author) for a in work.answers if a.why_missing == NOT_ASKED}
        due -= {(r.question, r.author) for r in work.reviews if r.why_missing == NOT_ASKED}
        due |= {(review.question, review.author) for review in work.reviews if review.letter}
    first = work.first_askings
    due = {(first[question], author) for question, author in due}
    if setup.origin != "run":  # other people's tables have no row for a failure
        takers = Counter(question for question, _ in due)
        common = [question for question, count in takers.items() if 2 * count > len(work.authors)]
        due |= {(question, author) for question in common for author in work.authors}
    return due
