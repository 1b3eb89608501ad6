"""Fills the page's template."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from botwell.analysis.results import Results
from botwell.reports import document, improvement, shipping, tradeoff, verdict
from botwell.reports.page import cells
from botwell.reports.page.data import PageData
from botwell.reports.sections import costs, graders, leaderboard, overview, provenance, quotient, race
from botwell.reports.sections.paper_tables import paper_tables
from botwell.wording import counted, listed

_HERE = Path(__file__).parent
# The scripts share one scope, and each uses those before it.
_SCRIPTS = (
    "dom data address tables json prose grid search questions matrix conversation cards reader "
    "choices-file spot-check-result spot-check main"
)
_STYLES = "page verdict tables reader conversation print"
# The templates call these by name.
_MODULES = (
    cells,
    costs,
    graders,
    improvement,
    leaderboard,
    provenance,
    quotient,
    race,
    overview,
    tradeoff,
    verdict,
)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    # A template asks what a block or a cell is with `is a("Table")`.
    environment.tests["a"] = lambda value, kind: isinstance(value, getattr(document, kind))
    for module in _MODULES:
        environment.globals[module.__name__.rpartition(".")[2]] = module
    script = _joined("scripts/{}.js", _SCRIPTS)
    library = _joined("vendor/{}.min.js", "markdown-it")
    environment.globals.update(
        counted=counted,
        listed=listed,
        SCREEN=document.Place.SCREEN,
        style=_joined("styles/{}.css", _STYLES),
        script=script,
        library=library,
        allowed_scripts=f"{_hash(library)} {_hash(script)}",
    )
    return environment.get_template("report.html.jinja")


def page(results: Results, to_continue: str | None = None) -> str:
    return _template().render(
        to_continue=to_continue,
        results=results,
        setup=results.run.setup,
        data=PageData(results),
        ship=shipping.shipment(results),
        outcome=verdict.verdict_of(results),
        plots=tradeoff.plots(results),
        papers=[(part, paper_tables(part)) for part in results.parts or (results,) if part.scoring.paper],
    )


def as_html(blocks: Sequence[document.Block]) -> str:
    """Renders blocks as the page does, without its styles and scripts."""
    source = '{% import "parts.html.jinja" as show %}{{ show.blocks(blocks, false) }}'
    return _template().environment.from_string(source).render(blocks=blocks)


def _joined(pattern: str, names: str) -> str:
    return "\n".join((_HERE / pattern.format(name)).read_text(encoding="utf-8") for name in names.split())


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
