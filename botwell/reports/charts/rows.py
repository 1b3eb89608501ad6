"""Charts with one named row for each model."""

from collections.abc import Mapping, Sequence

from botwell.reports.charts import look
from botwell.reports.charts.canvas import Canvas, label, saying
from botwell.reports.document import UNKNOWN

_ROW = 0.3  # inches
_BAR = 0.2


class Rows(Canvas):
    """The first name is on top."""

    def __init__(self, names: Sequence[str], low: float, high: float, width: float = 7) -> None:
        super().__init__(width, _ROW * len(names))
        self.x = look.Scale(low, high, width)
        for row, name in enumerate(names):
            self.text(-0.1, self.y(row), label(name), ha="right", outside=True)

    def y(self, row: int) -> float:
        return _ROW * (row + 0.5)

    def axis(self, measure: str, ticks: Mapping[float, str] | None = None) -> None:
        ticks = ticks or {tick: f"{tick:z,g}" for tick in self.x.ticks()}
        self.x_axis({self.x(tick): text for tick, text in ticks.items()}, measure)

    def bar(self, row: int, start: float, length: float, colour: str, edge: str = "none") -> None:
        left = self.x(start)
        self.box(left, self.y(row) - _BAR / 2, self.x(start + length) - left, _BAR, colour, edge)

    def value(self, row: int, at: float, text: str) -> None:
        """Beyond the end of a bar."""
        side, shift = ("right", -0.06) if at < 0 else ("left", 0.06)
        self.text(self.x(at) + shift, self.y(row), text, ha=side, size=9, outside=self.x(at) > self.width - 2)


def bars(
    values: Mapping[str, float],
    everyone: Sequence[str],
    measure: str,
    pattern: str,
    ends: tuple[float, float] | None = None,
) -> Canvas:
    """Those without a value come last, and say so."""
    if not values:
        return saying("The data holds none of these figures.")
    names = list(dict.fromkeys([*values, *everyone]))
    rows = Rows(names, *ends or (0, 1.1 * max(values.values()) or 1))
    rows.axis(measure)
    for row, value in enumerate(map(values.get, names)):
        if value:
            rows.bar(row, 0, value, look.BLUE if value > 0 else look.ORANGE)
        rows.value(row, value or 0, UNKNOWN if value is None else format(value, pattern))
    return rows
