"""The frame that every chart is drawn in."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.transforms import Bbox

from botwell.analysis.results import Results
from botwell.reports import look, verdict
from botwell.reports.formats import one_line

ROW_INCHES = 0.3
_LONGEST_LABEL = 60
_LINE_INCHES = 0.19
# DejaVu Sans comes with matplotlib. The others, where they are installed, supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.family": [font for font in _FONTS if font in fontManager.get_font_names()],
    "font.size": 9.5,
    "text.color": look.INK,
    "axes.edgecolor": look.RULE,
    "axes.labelcolor": look.MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": look.RULE,
    "xtick.color": look.MUTED,
    "xtick.major.size": 0,
    "xtick.minor.size": 0,
    "ytick.major.size": 0,
    "ytick.color": look.INK,
    "legend.frameon": False,
}


@contextmanager
def canvas(
    path: Path,
    results: Results,
    title: str,
    note: str = "",
    size: tuple[float, float] = (7, 3),
    dpi: int = 120,
) -> Iterator[Axes]:
    """Axes of the given size in inches. The picture grows around them, however long their labels are."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, dpi=dpi)
        axes = figure.add_axes((0, 0, 1, 1))
        yield axes
        drawn = figure.get_tightbbox()
        lines = [
            (line, colour)
            for text, colour in (
                (f"{verdict.title(results)}. {note}", look.MUTED),
                (verdict.footnote(results), "#a14a00"),
            )
            for line in textwrap.wrap(one_line(text), int(drawn.width * 13.5))
        ]
        left, height = drawn.x0 / size[0], drawn.y1 + 0.15
        for line, colour in reversed(lines):
            figure.text(left, height / size[1], line, color=colour)
            height += _LINE_INCHES
        figure.text(left, (height + 0.07) / size[1], title, size=13, weight="bold")
        frame = Bbox.from_extents(drawn.x0, drawn.y0, drawn.x1, height + 0.25).padded(0.25)
        figure.savefig(path, dpi=dpi, bbox_inches=frame, facecolor="white")


def rows_size(rows: int, inches: float = ROW_INCHES) -> tuple[float, float]:
    return 7, max(1.2, rows * inches)


def labels(names: Sequence[str]) -> list[str]:
    return [look.shorten(one_line(name), _LONGEST_LABEL) for name in names]


def name_rows(axes: Axes, names: Sequence[str], measure: str) -> None:
    """One row a name, the first on top."""
    axes.set_yticks(range(len(names)), labels(names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(measure)
    axes.grid(axis="x")


def legend_above(axes: Axes, columns: int) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.3, columnspacing=1.2)


def say_nothing_known(axes: Axes, why: str) -> None:
    axes.axis("off")
    axes.text(0.5, 0.5, why, ha="center", va="center", color=look.MUTED, size=11)
