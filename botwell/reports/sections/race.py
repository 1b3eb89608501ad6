"""How a race went: its rounds, who left when, and how it was graded."""

from botwell.analysis.results import Results
from botwell.reports.document import Block, Bullets, Heading, Table, whole
from botwell.reports.verdict.advice import is_budget_spent
from botwell.wording import counted, grouped, listed, sentence

_MOST_NAMED = 12
_CAUSES = {
    "failed": ", as calls failed",
    "behind": ", as others were likelier to be the answer",
    "over_limit": ", as answers were clearly over a limit",
}
_CHEAP_GRADERS = (
    "To save money, each answer went first to a few graders, mostly from the panel's cheaper models. They can "
    "miss errors of fact that a stronger grader would catch, and the intervals do not allow for a blind spot that "
    "they share. Name graders with --judges, or give checks, where facts matter."
)


def account(results: Results) -> list[Block]:
    """Returns the story of a race, or nothing for any other run."""
    if not results.is_race:
        return []
    return [Heading("The Race"), Bullets(departures(results)), rounds_table(results), *trade_off(results)]


def departures(results: Results) -> list[str]:
    """Says who is out and after how many questions, and then who left and came back."""
    causes: dict[str, str] = {}
    returns = []
    for number, this_round in enumerate(results.run.setup.rounds, 1):
        causes |= this_round.left
        for name in this_round.returned:
            returns.append(
                (f"left{_CAUSES.get(causes.pop(name, ''), '')}, and came back in round {number}.", name)
            )
    left = [
        (f"left after {counted(answered, 'question')}{_why_out(results, name, causes.get(name, ''))}.", name)
        for name, answered in sorted(results.left_after.items(), key=lambda pair: pair[1])
    ]
    lines = [f"{listed(names, _MOST_NAMED)} {how}" for how, names in grouped([*left, *returns]).items()]
    return lines or ["No contestant left the race."]


def _why_out(results: Results, name: str, cause: str) -> str:
    """Says why a contestant is out now. That may not be why it left, since a resume tries failed calls again."""
    if cause == "failed" and is_budget_spent(results):
        return "; calls had failed, but what keeps it out now is the spent budget"
    has_gaps = any(answer.author == name and answer.why_missing for answer in results.samples.answers)
    return _CAUSES.get("behind" if cause == "failed" and not has_gaps else cause, "")


def rounds_table(results: Results) -> Table:
    setup = results.run.setup
    return Table.of(
        {
            "Round": whole(number),
            "Questions so far": whole(this_round.questions),
            "Still in": listed(this_round.contestants, _MOST_NAMED),
            "Decision": sentence(this_round.reason(len(setup.contestants))),
        }
        for number, this_round in enumerate(setup.rounds, 1)
    )


def trade_off(results: Results) -> list[str]:
    return [_CHEAP_GRADERS] if results.run.setup.settings.choose_graders else []
