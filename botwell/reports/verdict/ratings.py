"""What the user's ratings show, in words."""

from botwell.analysis.ratings.standard import Standard
from botwell.analysis.results import Results
from botwell.wording import counted, listed


def bearing(results: Results) -> list[str]:
    """Says how the ratings bear on the recommendation."""
    if (standard := results.standard) is None:
        return []
    if standard.caution:
        return [standard.caution]
    yours = f"Your {counted(standard.count, 'rating')}"
    if not standard.differs:
        return [f"{yours} show no clear difference from the panel."]
    panels = results.by_panel.choice
    said = [f"{yours} differ from the panel's grades{_how(standard)}."]
    if panels and panels != results.recommendation.choice:
        said.append(f"The panel alone would choose {panels}.")
    if standard.unrated:
        said.append(
            f"You have rated no answer of {listed(standard.unrated, 3)}, so your liking there is only a guess: "
            "rate the page's pairs again."
        )
    return said


def _how(standard: Standard) -> str:
    leanings = standard.leanings
    ways = [
        leanings.length and f"prefer {leanings.length} answers",
        leanings.likes and f"think more of {listed(leanings.likes, 3)}",
        leanings.dislikes and f"think less of {listed(leanings.dislikes, 3)}",
    ]
    shown = [way for way in ways if isinstance(way, str)]
    return f": you {listed(shown)}" if shown else ""
