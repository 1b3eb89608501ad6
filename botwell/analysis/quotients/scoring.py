"""A run's Boswell Quotient, and the figures behind it."""

from dataclasses import dataclass
from functools import cached_property

from botwell.analysis.collect import Work, collect
from botwell.analysis.quotients.across import Across, across
from botwell.analysis.quotients.classic import corrected_quotient, original_quotient, performance
from botwell.analysis.quotients.medians import Medians, medians
from botwell.analysis.quotients.paper import Paper, paper
from botwell.analysis.quotients.weighing import Quotients
from botwell.record import EMPATHY_DOMAIN, Run


def domains_needed(run: Run) -> list[str]:
    """Domains that the Quotient of any other domain draws on."""
    return [EMPATHY_DOMAIN] if run.setup.settings.quotient == "equal" else []


@dataclass(frozen=True, eq=False)
class Scoring:
    run: Run
    work: Work
    parts: tuple["Scoring", ...]

    @cached_property
    def medians(self) -> Medians:
        return medians(self.work, self.run.setup.settings.quotient)

    @cached_property
    def companion(self) -> Work | None:
        """The conversations behind the empathy component."""
        domains = [domain for domain in self.run.setup.domains if domain.id == EMPATHY_DOMAIN]
        return collect(self.run, domains) if domains else None

    @cached_property
    def empathy(self) -> dict[str, float]:
        return performance(medians(self.companion, "equal")) if self.companion else {}

    @cached_property
    def across(self) -> Across | None:
        return (
            across({part.work.domains[0].id: part.quotients for part in self.parts}) if self.parts else None
        )

    @property
    def paper(self) -> Paper | None:
        return self._scored[0]

    @property
    def quotients(self) -> Quotients:
        return self._scored[1]

    @cached_property
    def _scored(self) -> tuple[Paper | None, Quotients]:
        settings = self.run.setup.settings
        if self.across:
            return None, self.across.quotients
        if settings.quotient == "paper":
            return paper(self.work, self.run)
        if settings.quotient == "original":
            return None, original_quotient(self.work, self.medians, settings)
        return None, corrected_quotient(self.work, self.medians, self.empathy, settings)
