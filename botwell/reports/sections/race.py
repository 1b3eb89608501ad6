"""How a race went: its rounds, who left when, and how it was graded."""

from botwell.analysis.results import Results
from botwell.record.rounds import Departure, Ending
from botwell.reports.document import Block, Bullets, Heading, Table, whole
from botwell.wording import counted, grouped, listed, sentence

_MOST_NAMED = 12
_CAUSES: dict[Departure | None, str] = {
    "failed": ", as calls failed",
    "behind": ", as others were likelier to be the answer",
    "over_limit": ", as answers were clearly over a limit",
}
_ONCE_REPAIRED: dict[Ending | None, str] = {
    "budget": ", as the budget is spent; its calls work again",
    "time": ", as the time is up; its calls work again",
}
_CHEAP_GRADERS = (
    "To save money, each answer went first to a few graders, mostly from the panel's cheaper models. They can "
    "miss errors of fact that a stronger grader would catch, and the intervals do not allow for a blind spot that "
    "they share. Name graders with --judges, or give checks, where facts matter."
)


def account(results: Results) -> list[Block]:
    """Returns nothing for a run that is no race."""
    if not results.is_race:
        return []
    return [Heading("The Race"), Bullets(departures(results)), rounds_table(results), *trade_off(results)]


def departures(results: Results) -> list[str]:
    """Says who is out and after how many questions, and then who left and came back."""
    causes: dict[str, Departure] = {}
    returns: list[tuple[str, str]] = []
    left_in: dict[str, int] = {}
    racing: tuple[str, ...] = ()
    for number, this_round in enumerate(results.run.setup.rounds, 1):
        causes |= this_round.left
        if not this_round.contestants:
            continue
        for name in (name for name in this_round.contestants if name in left_in):
            why = _CAUSES.get(causes.pop(name, None), "")
            returns.append((f"left in round {left_in.pop(name)}{why}; back in round {number}.", name))
        left_in |= {name: number for name in racing if name not in this_round.contestants}
        racing = this_round.contestants
    left = [
        (f"left after {counted(answered, 'question')}{_why_out(results, name, causes.get(name))}.", name)
        for name, answered in sorted(results.left_after.items(), key=lambda pair: pair[1])
    ]
    lines = [f"{listed(names, _MOST_NAMED)} {how}" for how, names in grouped([*left, *returns]).items()]
    return lines or ["No contestant left the race."]


def _why_out(results: Results, name: str, cause: Departure | None) -> str:
    """Gives today's reason. A contestant that failed, and whose last call has since worked, is out for another."""
    setup = results.run.setup
    model = next(contestant.model for contestant in setup.contestants if contestant.name == name)
    calls = [call for call in results.run.calls if call.model == model and call.key.kind == "essay"]
    if cause == "failed" and calls and not calls[-1].error and name not in results.ranking.lacking:
        return _ONCE_REPAIRED.get(setup.rounds[-1].ending, _CAUSES["behind"])
    return _CAUSES.get(cause, "")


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
