"""What a verdict rests on, and whom it leaves out."""

from botwell.analysis.limits import is_surely_fast, time_limits
from botwell.analysis.peer.uncertainty import Effect
from botwell.analysis.results import Results
from botwell.reports.verdict.advice import passed_over
from botwell.reports.verdict.phrases import breach_in_words
from botwell.wording import counted, grouped, listed, sentence

_MOST_BREACHES = 3
_FEW_JUDGES = 4


def limits(results: Results) -> list[str]:
    if not results.has_leaderboard:
        return _judges(results)
    if results.alone:
        return [*_unsure_percentile(results, results.alone.name), *_judges(results)]
    ranking, choice = results.ranking, results.recommendation.choice
    lines = [*(_unsure_percentile(results, choice) if choice else ()), *_breaches(results)]
    if results.by_panel.withheld not in ("untrusted", "unranked", "lacking"):
        lines += [*_one_question(results), *_judges(results)]
        lines += [*_own_questions(results), *_own_notes(results)]
    if ranking.split_reason:
        lines.append(sentence(ranking.split_reason))
    reasons = grouped((reason, model) for model, reason in ranking.unranked.items())
    return lines + [
        sentence(f"No {'peer ' * results.has_graders}score for {listed(models)}: {reason}")
        for reason, models in reasons.items()
    ]


def _one_question(results: Results) -> list[str]:
    answered = {standing.model: standing.questions for standing in results.ranking.main_group}
    if max(answered.values()) == 1:
        return ["With one question, this ranks these answers; another question may give another order."]
    thin = [model for model in results.ranking.shortlist if answered[model] == 1]
    return [f"For {listed(thin)}, this rests on one question, which may not be typical."] if thin else []


def _unsure_percentile(results: Results, name: str) -> list[str]:
    if name in results.breaches:
        return []
    return [
        f"The 95th percentile of {name} rests on {counted(len(times[name]), results.unit)}, too few to be sure that "
        f"{'its first token' if limit == 'first_token' else 'it'} stays within {allowed:g} s."
        for limit, allowed, times in time_limits(results.samples, results.run.setup.settings)
        if name in times and not is_surely_fast(times[name], allowed)
    ]


def _breaches(results: Results) -> list[str]:
    """Names those over a limit, best first, but for the one that the verdict names."""
    others = results.breaches.keys() - {passed_over(results)}
    names = [standing.model for standing in results.ranking.standings if standing.model in others]
    lines = [f"{name} {breach_in_words(results.breaches[name])}." for name in names[:_MOST_BREACHES]]
    if rest := names[_MOST_BREACHES:]:
        lines.append(f"Also not within the limits: {listed(rest)}.")
    if results.breaches.keys() & set(results.ranking.shortlist):
        lines.append("The table's chances and shortlist take no account of your limits.")
    return lines


def _judges(results: Results) -> list[str]:
    """The intervals allow for other questions, but not for other graders' tastes."""
    judges = list(results.ranking.severity)
    models = {contestant.writer for contestant in results.run.setup.contestants}
    if not 0 < len(judges) <= _FEW_JUDGES or set(judges) == models:
        return []
    return [
        f"This rests on {counted(len(judges), 'fixed judge')} ({listed(judges)}). Other judges may disagree by more "
        "than the intervals show."
    ]


def _own_questions(results: Results) -> list[str]:
    if not any(asked.written_by for domain in results.domains for asked in domain.questions):
        return []
    if (effect := results.own_question_effect) is None:
        return [
            "Models wrote the questions, and it cannot be measured here whether they do better on their own."
        ]
    return [f"Models wrote the questions, and {_gain(effect)}."]


def _own_notes(results: Results) -> list[str]:
    models = {
        contestant.model
        for contestant in results.run.setup.contestants
        if contestant.name in results.samples.authors
    }
    if models.isdisjoint(results.notes_writers):
        return []
    lead = f"The notes for graders are by {listed(results.notes_writers)}"
    if (effect := results.own_notes_effect) is None:
        return [f"{lead}. It cannot be measured here whether a writer does better on its own."]
    return [f"{lead}. Writers {_gain(effect)}."]


def _gain(effect: Effect) -> str:
    finding = (
        "do better" if effect.low > 0 else "do worse" if effect.high < 0 else "are not shown to do better"
    )
    return (
        f"{finding} on their own: {effect.value:+z.2f} points, with a 95% interval "
        f"of {effect.low:+z.2f} to {effect.high:+z.2f}"
    )
