"""What `improve` found: its verdict, its tables, its files and its JSON."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from botwell.analysis.changes import Pair
from botwell.analysis.collect import Answer
from botwell.analysis.improvement import Improvement, trial_result
from botwell.analysis.results import Results
from botwell.reports.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Command,
    Field,
    Heading,
    Table,
    seconds,
    whole,
)
from botwell.reports.scale import scale_of
from botwell.wording import counted, grouped, listed

ORIGINAL_FILE, IMPROVED_FILE = "original.txt", "improved.txt"
_MOST_SHOWN = 3
_SAME = 0.05  # A smaller change in cost or length may be luck.


def headline(found: Improvement) -> str:
    if found.is_proved:
        return "Use the new prompt."
    return "Keep your prompt." if found.is_finished else "Keep your prompt for now: the test is not finished."


def sentences(results: Results, found: Improvement) -> list[str]:
    """Returns what follows the headline."""
    if not (found.comparison and (gain := found.gain) and found.is_finished):
        return [_why_untested(found)]
    measured = (
        f"On {counted(_held_out(results, found), 'held-out question')} that its writer never saw, the "
        f"{'new prompt' if found.is_proved else 'best rewrite'} scored {scale_of(results).difference(gain)} "
        "against yours."
    )
    if found.comparison.obstacle:
        finding = f"That does not count. {found.comparison.obstacle}"
    elif found.is_proved:
        finding = ""
    else:
        finding = "It is worse." if found.comparison.has_fallen else "So no gain is proved."
    return list(filter(None, [measured, finding, *_side_effects(results, found), *_cautions(results, found)]))


def _why_untested(found: Improvement) -> str:
    if not found.is_finished:
        return "No gain can be claimed until a new prompt has been tested on the held-out questions."
    if found.search.finalist:
        return "No held-out question has a graded answer under both prompts."
    if found.search.rewrites:
        return "Every rewrite broke a rule, so none was tested."
    tried = counted(len(found.search.trials[0].questions), "question")
    return f"It got full marks on the {tried} that it was tried on, so there was no fault to mend."


def _held_out(results: Results, found: Improvement) -> int:
    """Counts the held-out questions that both prompts answered, each once however often it was asked."""
    first = results.samples.first_askings
    old, new = ({first[a.question] for a in _answers(results, name)} for name in _pair(found))
    return len(old & new)


def _pair(found: Improvement) -> tuple[str, str]:
    return found.original, found.search.finalist or ""


def _answers(results: Results, name: str) -> list[Answer]:
    return [answer for answer in results.samples.answers if answer.author == name and not answer.why_missing]


def _lengths(results: Results) -> dict[str, float]:
    """Returns the mean length of each prompt's answers, in characters."""
    answers = {name: _answers(results, name) for name in results.samples.authors}
    return {name: fmean(len(answer.text) for answer in own) for name, own in answers.items() if own}


def _change_in(figures: dict[str, float], found: Improvement) -> float | None:
    """Returns the finalist's figure as a change from the original's: 0.2 for a fifth more."""
    old, new = map(figures.get, _pair(found))
    return None if not old or new is None else new / old - 1


def _side_effects(results: Results, found: Improvement) -> Iterator[str]:
    def in_words(change: float, more: str, less: str) -> str:
        return (
            "about the same" if abs(change) < _SAME else f"{abs(change):.0%} {more if change > 0 else less}"
        )

    costs = results.spending.per_answer
    if (length := _change_in(_lengths(results), found)) is not None:
        yield f"Its answers are {in_words(length, 'longer', 'shorter')}{' length' * (abs(length) < _SAME)}."
    if (cost := _change_in(costs, found)) is not None:
        old, new = (scale_of(results).price(costs[name]) for name in _pair(found))
        yield f"They cost {in_words(cost, 'more', 'less')}: {new} for 1,000, against {old}."
    elif not costs.keys() >= set(_pair(found)):
        yield "The change in cost is unknown."


def _cautions(results: Results, found: Improvement) -> Iterator[str]:
    if not found.is_proved:
        return
    if found.may_be_length:
        yield "The gain may be length alone: graders like long answers, and it is not shown on those that did not grow."
    working = found.search.working
    searched = {job.model for job in results.run.setup.jobs_of("review") if job.question in working}
    if reused := [name for name in found.graders if name in searched]:
        yield f"{listed(reused)} also graded the search, so the prompt may only please that judge. Name more --judges."
    if found.search.used_before:
        yield (
            f"These held-out questions were already used in {listed(found.search.used_before)}, so a lucky pass is "
            "likelier than the interval says."
        )


def next_steps(results: Results, folder: Path) -> list[Block]:
    """Says where a proved prompt is, and how to race it against the model that is used today."""
    if not (results.improvement and results.improvement.is_proved):
        return []
    files = [(folder / name).as_posix() for name in (ORIGINAL_FILE, IMPROVED_FILE)]
    race = shlex.join(["botwell", "pick", *results.improvement.search.race_flags, "--system", *files])
    lead = "To race it against what you use today, on new questions if you have any, since half of these shaped it"
    return [Field("New prompt", files[1]), Command(lead, race)]


def files(results: Results) -> dict[str, str]:
    """Returns the text of each prompt that the run's folder holds. Only a proved one is offered."""
    if not (found := results.improvement):
        return {}
    original, finalist = prompts(results, found)
    return {ORIGINAL_FILE: f"{original}\n"} | ({IMPROVED_FILE: f"{finalist}\n"} if found.is_proved else {})


def prompts(results: Results, found: Improvement) -> tuple[str, str | None]:
    """Returns the user's prompt and the finalist's, which is None until there is one."""
    texts = {contestant.name: contestant.system for contestant in results.run.setup.contestants}
    return texts[found.original] or "", texts.get(found.search.finalist or "")


def diff(old: str, new: str) -> list[tuple[str, str]]:
    """Returns the two prompts as one text, in parts that each have their HTML tag: span, del or ins."""
    before, after = (re.findall(r"\S+\s*", f"{text} ") for text in (old, new))
    matcher = difflib.SequenceMatcher(None, old.split(), new.split())
    parts = []
    for action, *ends in matcher.get_opcodes():
        removed, added = "".join(before[ends[0] : ends[1]]), "".join(after[ends[2] : ends[3]])
        parts += [("span", added)] if action == "equal" else [("del", removed), ("ins", added)]
    return [(tag, text) for tag, text in parts if text]


def changed_most(found: Improvement) -> list[Pair]:
    """Returns the largest rises and the largest falls, with those first that agree with the verdict."""
    pairs = found.change.pairs if found.change else ()
    falls = _first_of_each_question(pair for pair in pairs if pair.gap < 0)
    rises = _first_of_each_question(pair for pair in reversed(pairs) if pair.gap > 0)
    return [*rises, *falls] if found.is_proved else [*falls, *rises]


def _first_of_each_question(pairs: Iterable[Pair]) -> list[Pair]:
    repeats = grouped((pair.question.original_id, pair) for pair in pairs)
    return [first for first, *_ in repeats.values()][:_MOST_SHOWN]


def move(results: Results, pair: Pair) -> str:
    mark = scale_of(results).mark
    return f"{'Rose' if pair.gap > 0 else 'Fell'} from {mark(pair.before)} to {mark(pair.now)}"


def blocks(results: Results, found: Improvement) -> list[Block]:
    """Returns the proof's figures and the search's, which stand where another run has its ranking."""
    return [*proof_table(results, found), *search_table(results, found)]


def proof_table(results: Results, found: Improvement) -> list[Block]:
    if not found.scores:
        return []
    scale = scale_of(results)

    def column(figures: dict[str, Any], show: Callable[[Any], Cell]) -> list[Cell]:
        return [Column("", figures, show).cell(name) for name in _pair(found)]

    columns = {
        "Prompt": ["Yours", "New" if found.is_proved else "Best rewrite"],
        "Score" if results.has_graders else "Passed": [scale.score(score) for score in found.scores],
        "Cost of 1,000": column(results.spending.per_answer, scale.price),
        "Answer length (characters)": column(
            {name: round(size) for name, size in _lengths(results).items()}, whole
        ),
        "Response time (s)": column(results.timing.answer_p95, seconds),
    }
    return [Table(list(columns), list(zip(*columns.values(), strict=True))).without_unknown()]


def search_table(results: Results, found: Improvement) -> list[Block]:
    scale, search = scale_of(results), found.search
    rows: list[list[Cell]] = [
        [whole(number), name, whole(len(trial.questions)), scale.score(mean)]
        for number, trial in enumerate(search.trials, 1)
        for name, mean in trial_result(results.run, trial).means.items()
    ]
    dropped = [
        f"Rewrite {n} was dropped, since {r.dropped}." for n, r in enumerate(search.rewrites, 1) if r.dropped
    ]
    legend = "The search's scores chose the finalist, so they flatter it. They are no part of the proof."
    return [
        Heading("The search"),
        Table(["Trial", "Prompt", "Questions", "Score"], rows),
        legend,
        Bullets(dropped),
    ]


def as_json(results: Results) -> dict[str, Any] | None:
    """`prompt` is the finalist's, proved or not. The gain is in grade points, in which a passed check is 4."""
    if not (found := results.improvement):
        return None
    gain = found.gain
    return {
        "proved": found.is_proved,
        "gap": gain and gain.gap,
        "low": gain and gain.low,
        "high": gain and gain.high,
        "held_out": _held_out(results, found),
        "prompt": prompts(results, found)[1],
        "cost_change": _change_in(results.spending.per_answer, found),
        "length_change": _change_in(_lengths(results), found),
        "may_be_length": found.may_be_length,
        "used_before": list(found.search.used_before),
    }
