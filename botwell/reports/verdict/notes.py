"""What a verdict rests on, and whom it leaves out. These notes stand under the leaderboard."""

from collections.abc import Iterator

from botwell.analysis.limits import is_surely_fast, time_limits
from botwell.analysis.results import Results
from botwell.reports.scale import LIMIT_NAMES, scale_of
from botwell.wording import counted, grouped, listed, sentence

_FEW_JUDGES = 4


def limits(results: Results) -> list[str]:
    ranking = results.ranking
    if not results.has_leaderboard:
        # An improvement's interval allows for the judges' tastes.
        return list(_judges(results)) if results.gate else []
    notes = list(_users_limits(results))
    if results.alone:
        return [*notes, *_judges(results)]
    if results.by_panel.withheld not in ("untrusted", "unranked", "lacking"):
        findings = (said for said, is_found in writers_advantage(results) if is_found)
        notes += [*_one_question(results), *_judges(results), *findings]
    if ranking.split_reason:
        notes.append(sentence(ranking.split_reason))
    unranked = ((why, name) for name, why in ranking.unranked.items() if name not in results.not_compared)
    for reason, names in grouped(unranked).items():
        notes.append(sentence(f"No score for {listed(names)}: {reason}"))
    return notes


def limits_set(results: Results) -> str:
    """Words the user's limits, and is empty where there are none."""
    settings = results.run.setup.settings
    times = time_limits(results.samples, settings)
    named = [f"a {LIMIT_NAMES[limit]} of {allowed:g} s" for limit, allowed, _ in times]
    if settings.max_cost is not None:
        named.append(f"{scale_of(results).price(settings.max_cost / 1000)} for 1,000 answers")
    return listed(named)


def _users_limits(results: Results) -> Iterator[str]:
    if named := limits_set(results):
        yield f"You allow at most {named}."
    name = results.alone.name if results.alone else results.recommendation.choice
    for limit, allowed, times in time_limits(results.samples, results.run.setup.settings):
        if name in times and name not in results.breaches and not is_surely_fast(times[name], allowed):
            yield (
                f"The {LIMIT_NAMES[limit]} of {name} rests on {counted(len(times[name]), results.unit)}, "
                f"too few to be sure that it stays within {allowed:g} s."
            )


def _one_question(results: Results) -> Iterator[str]:
    answered = {standing.model: standing.questions for standing in results.ranking.main_group}
    if max(answered.values()) == 1:
        yield "With one question, this ranks these answers; another question may give another order."
    elif thin := [model for model in results.ranking.shortlist if answered[model] == 1]:
        yield f"For {listed(thin)}, this rests on one question, which may not be typical."


def _judges(results: Results) -> Iterator[str]:
    """Warns of a small panel, since the intervals allow for other questions, but not for other graders' tastes."""
    judges = list(results.ranking.severity)
    models = {contestant.writer for contestant in results.run.setup.contestants}
    if 0 < len(judges) <= _FEW_JUDGES and set(judges) != models:
        yield (
            f"This rests on {counted(len(judges), 'fixed judge')} ({listed(judges)}). Other judges may disagree by "
            "more than the intervals show."
        )


def writers_advantage(results: Results) -> Iterator[tuple[str, bool]]:
    """Says whether contestants do better on questions or notes that their own model wrote.

    Each sentence comes with True if it reports an effect, since only those belong on the first screen.
    """
    models = {contestant.model for contestant in results.run.setup.contestants}
    effects = {}
    if any(asked.written_by for domain in results.domains for asked in domain.questions):
        effects["questions"] = results.own_question_effect
    if models.intersection(results.notes_writers):
        effects["notes"] = results.own_notes_effect
    for texts, effect in effects.items():
        if effect is None:
            yield f"It cannot be measured here whether writers do better on their own {texts}.", False
            continue
        size = f"{effect.value:+z.2f} points (95% interval {effect.low:+z.2f} to {effect.high:+z.2f})"
        if effect.low > 0 or effect.high < 0:
            yield f"Writers do {'better' if effect.low > 0 else 'worse'} on their own {texts}: {size}.", True
        else:
            yield f"Writers are not shown to do better on their own {texts}: {size}.", False
