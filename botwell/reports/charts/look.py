"""The colours and scales of the charts. Blue, orange and grey stay apart for colour-blind readers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

INK = "#1b2430"
MUTED = "#5a6675"
RULE = "#dde2e8"
BLUE = "#0b62a4"
ORANGE = "#d97a00"
WARNING = "#a14a00"
GREY = "#8793a1"
SERIES = (BLUE, ORANGE, "#56b4e9", "#009e73", "#cc79a7", "#5a6675", "#e6c700", "#882255")
# Light to dark, so that the order survives grey-scale printing. From DARK_SHADE on, text is white.
SHADES = ("#edf4fb", "#d8e8f6", "#bcd7ee", "#97c1e3", "#6ba7d4", "#2b73ae", "#124f86")
DARK_SHADE = 5
_OUTLIER_SHARE = 0.05


@dataclass(frozen=True)
class Scale:
    """From values to positions along an axis."""

    start: float
    end: float
    length: float
    is_logarithmic: bool = False

    def __call__(self, value: float) -> float:
        start, end, at = map(math.log if self.is_logarithmic else float, (self.start, self.end, value))
        return round(self.length * (at - start) / (end - start), 3)

    def ticks(self) -> list[float]:
        """A few round values."""
        from matplotlib.ticker import Locator, LogLocator, MaxNLocator  # slow to import

        low, high = sorted((self.start, self.end))
        locator: Locator = MaxNLocator(7, steps=[1, 2, 5, 10])
        if self.is_logarithmic:
            factors = (1, 2, 5) if high / low < 40 else (1, 3) if high / low < 1000 else (1,)
            locator = LogLocator(subs=factors, numticks=20)
        return [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]


def shade_range(values: Iterable[float | None]) -> tuple[float, float]:
    """The grades that the shades span. A few F's would otherwise push every other cell into one shade."""
    known = sorted(value for value in values if value is not None) or [0.0]
    low, high = known[int(len(known) * _OUTLIER_SHARE)], known[-1]
    return min(low, high - 1), high


def shade(value: float, low: float, high: float) -> int:
    return max(0, min(len(SHADES) - 1, int((value - low) / (high - low) * len(SHADES))))


def padded(grades: list[float]) -> tuple[float, float]:
    """The ends of an axis that holds these grades."""
    margin = max(0.05, 0.06 * (max(grades) - min(grades)))
    return min(grades) - margin, max(grades) + margin
