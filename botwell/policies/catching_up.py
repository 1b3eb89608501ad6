"""A contender that lacks questions which its rivals have answered gets those, since only it has to be paid for."""

from collections.abc import Collection, Sequence

from botwell.jobs.assignments import assign_jobs
from botwell.policies.questions import still_to_come
from botwell.record import Contestant, Setup


def newcomers(setup: Setup) -> set[str]:
    """Those who were added to a finished race, until it has ended again. It pays for no one else meanwhile."""
    names: set[str] = set()
    for each in reversed(setup.rounds):
        if each.action == "end":
            return names
        if each.action in ("ask", "extend"):
            break
        if each.action == "join":
            names.update(each.names)
    return set()


def arrears(setup: Setup, field: Sequence[Contestant]) -> dict[str, list[str]]:
    """The questions that each is to catch up on.

    One that fell behind and came back takes new questions while there are any, since a round of its own costs time.
    """
    names = {contestant.name for contestant in field}
    late = {name for each in setup.rounds if each.action == "join" for name in each.names}
    late |= {name for each in setup.rounds for name, why in each.left.items() if why != "behind"}
    due = newcomers(setup) or (late if still_to_come(setup) else names)
    asked = {question: panels for question, panels in setup.assignments.items() if names & panels.keys()}
    lacking = {
        c.name: [q for q, panels in asked.items() if c.name not in panels] for c in field if c.name in due
    }
    return {name: questions for name, questions in lacking.items() if questions}


def with_late_answers(
    setup: Setup, due: dict[str, list[str]], graders: Sequence[str], unfit: Collection[str] = ()
) -> Setup:
    """They go to the graders of their rivals' answers, and to those given where more are needed."""
    for contestant in (each for each in setup.contestants if each.name in due):
        questions = due[contestant.name]
        own = (
            name for question in questions for panel in setup.assignments[question].values() for name in panel
        )
        able = dict.fromkeys(
            [*(name for name in own if name in setup.graders and name not in unfit), *graders]
        )
        setup = assign_jobs(setup, questions, [contestant], list(able), shared=True)
    return setup
