"""`compare`: whether a run shows one model to be better than another."""

from argparse import Namespace

from botwell.analysis.results import Results, analyse
from botwell.engine.stored import latest_folder, open_run
from botwell.errors import Exit, InputError, did_you_mean
from botwell.reports import verdict
from botwell.reports.document import span
from botwell.reports.formats import plain_text
from botwell.wording import counted, listed


def compare(flags: Namespace) -> Exit:
    results = analyse(open_run(flags.directory or latest_folder()))
    a, b = _author(results, flags.a), _author(results, flags.b)
    if a == b:
        raise InputError(f"Both names are {a}. Name two different models.")
    try:
        gap = results.ranking.difference(a, b)
    except InputError as error:
        print(
            plain_text([*verdict.banner(results), f"{a} is not shown to be better than {b}. {error}"]), end=""
        )
        return Exit.NOT_SHOWN_BETTER
    if results.caveats.untrusted:
        doubt = results.caveats.untrusted
    elif gap.questions < 2:
        doubt = "One question cannot show that: both must have answered at least two."
    elif gap.low is None or gap.high is None:
        doubt = "There are too few grades for an interval."
    else:
        doubt = (
            "" if gap.low > 0 else f"{b} is the better one." if gap.high < 0 else "The interval includes 0."
        )
    figures = (
        f"{a} minus {b}: {gap.gap:+z.3f} grade points, 95% interval {span(gap.low, gap.high, '+.3f')}, "
        f"over {counted(gap.questions, 'question')}."
    )
    finding = f"{a} is not shown to be better than {b}. {doubt}" if doubt else f"{a} is better than {b}."
    print(plain_text([*verdict.banner(results), figures, finding]), end="")
    return Exit.NOT_SHOWN_BETTER if doubt else Exit.DONE


def _author(results: Results, typed: str) -> str:
    setup = results.run.setup
    if typed in setup.authors:
        return typed
    spellings = {m.name: (m.name, m.model_id, m.model_id.partition("/")[2]) for m in setup.models}
    found = [name for name in setup.authors if typed.casefold() in map(str.casefold, spellings[name])]
    if len(found) == 1:
        return found[0]
    hint = did_you_mean(typed, setup.authors) or f" It has {listed(setup.authors, 30)}."
    raise InputError(f"This run has no model {typed!r}.{hint}")
