"""The surface that every chart is drawn on.

It holds plain artists and no Axes, whose ticks and layout passes took two thirds of a chart's time. It changes
no global setting of matplotlib's, so any thread may draw.
"""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from botwell.reports.charts import look
from botwell.reports.formats import one_line

LINE = 0.19  # inches from one line of text to the next
_MARGIN = 0.25
_CHARACTERS_AN_INCH = 13.5
# DejaVu Sans comes with matplotlib. The others, where they are installed, supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")


class Canvas:
    """Positions are inches from the plot's top left corner. The picture grows to hold the text around it."""

    def __init__(self, width: float, height: float, dpi: int = 120) -> None:
        self.width, self.height = width, height
        self.figure = Figure(figsize=(1, 1), dpi=dpi, facecolor="white")
        self._agg: Any = FigureCanvasAgg(self.figure)
        self._to_pixels = Affine2D().scale(dpi, -dpi)
        self._extents = [Bbox.from_extents(0, -height * dpi, width * dpi, 0)]

    def add(self, artist: Artist) -> None:
        """Later artists cover earlier ones."""
        artist.set_transform(self._to_pixels)
        artist.set_zorder(1)
        self.figure.add_artist(artist)

    def text(self, x: float, y: float, text: str, *, outside: bool = False, **style: Any) -> None:
        """`outside` makes room for it, and costs the time to measure it."""
        usual: dict[str, Any] = {"size": 9.5, "color": look.INK, "va": "center_baseline", "family": _fonts()}
        # A name may hold dollar signs, which are not maths.
        artist = Text(x, y, _drawable(text), parse_math=False, usetex=False, **usual | style)
        self.add(artist)
        if outside:
            self._extents.append(artist.get_window_extent(self._agg.get_renderer()))

    def line(self, xs: Sequence[float], ys: Sequence[float], colour: str, width: float, **style: Any) -> None:
        self.add(Line2D(xs, ys, color=colour, linewidth=width, solid_capstyle="butt", **style))

    def mark(self, x: float, y: float, colour: str, size: float = 8) -> None:
        self.add(Line2D([x], [y], color=colour, marker="o", markersize=size, markeredgecolor="white"))

    def box(self, x: float, y: float, width: float, height: float, colour: str, edge: str = "none") -> None:
        self.add(Rectangle((x, y), width, height, facecolor=colour, edgecolor=edge, linewidth=1))

    def x_axis(self, ticks: Mapping[float, str], measure: str) -> None:
        for x, text in ticks.items():
            self.line([x, x], [0, self.height], look.RULE, 0.8)
            self.text(x, self.height + 0.14, text, ha="center", color=look.MUTED)
        self.text(self.width / 2, self.height + 0.38, measure, ha="center", color=look.MUTED, outside=True)

    def slanted(self, x: float, heading: str) -> None:
        """Above a column that is narrower than its heading."""
        self.text(x - 0.05, -0.08, heading, va="baseline", rotation=50, rotation_mode="anchor", outside=True)

    def key(self, x: float, y: float, colour: str, text: str) -> None:
        """One entry of a legend."""
        self.box(x, y - 0.06, 0.2, 0.12, colour)
        self.text(x + 0.27, y, text, outside=True)

    def png(self, title: str, note: str, warning: str = "") -> bytes:
        dpi = self.figure.dpi
        drawn = Bbox.union(self._extents)
        left, y = drawn.x0 / dpi, -drawn.y1 / dpi - 0.22
        wide = int(max(6, drawn.width / dpi) * _CHARACTERS_AN_INCH)
        for text, colour in ((warning, look.WARNING), (note, look.MUTED)):
            for line in reversed(textwrap.wrap(one_line(text), wide, break_on_hyphens=False)):
                self.text(left, y, line, color=colour, outside=True)
                y -= LINE
        self.text(left, y - 0.08, title, size=13, weight="bold", outside=True)
        frame = Bbox.union(self._extents).padded(_MARGIN * dpi)
        self._to_pixels.translate(-round(frame.x0), -round(frame.y0))
        self.figure.set_size_inches(frame.width / dpi, frame.height / dpi)
        file = io.BytesIO()
        self._agg.print_png(file, pil_kwargs={"compress_level": 3})
        # A figure refers to itself, so its pixels would otherwise wait for the garbage collector.
        self.figure.artists.clear()
        del self._agg.renderer
        return file.getvalue()


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    canvas: Canvas


def saying(why: str) -> Canvas:
    """In place of a chart that the data does not allow."""
    canvas = Canvas(7, 1.2)
    canvas.text(3.5, 0.6, why, ha="center", color=look.MUTED, size=11, outside=True)
    return canvas


def label(name: str, most: int = 60) -> str:
    """Cuts the middle, since names that begin alike differ at the end."""
    name = one_line(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


@cache
def _fonts() -> list[str]:
    return [font for font in _FONTS if font in fontManager.get_font_names()]


@cache
def _characters() -> frozenset[int]:
    files = (findfont(FontProperties(family=[font])) for font in _fonts())
    return frozenset([ord("\n"), *(code for file in files for code in get_font(file).get_charmap())])


def _drawable(text: str) -> str:
    """matplotlib would warn of each character that no font has."""
    return "".join(char if ord(char) in _characters() else "\N{WHITE SQUARE}" for char in text)
