"""A run's Boswell Quotient, by the formula that its scheme calls for."""

from dataclasses import dataclass
from functools import cached_property

from botwell.analysis.quotients.across import Across, across
from botwell.analysis.quotients.classic import corrected_quotient, original_quotient
from botwell.analysis.quotients.evidence import QuotientEvidence
from botwell.analysis.quotients.paper import Paper, paper, paper_quotient
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.analysis.quotients.weighing import Quotients
from botwell.record import Run


def domains_needed(run: Run) -> tuple[str, ...]:
    """Returns the domains that the Quotient of any other domain draws on."""
    return SCHEMES[run.setup.settings.quotient].extra_domains


@dataclass(frozen=True, eq=False)
class Scoring(QuotientEvidence):
    parts: tuple["Scoring", ...]  # each domain's own, where there are several

    @cached_property
    def across(self) -> Across | None:
        by_domain = {part.samples.domains[0].id: part.quotients for part in self.parts}
        return across(by_domain) if by_domain else None

    @cached_property
    def paper(self) -> Paper | None:
        return paper(self) if self.scheme.paper_tables and not self.parts else None

    @cached_property
    def quotients(self) -> Quotients:
        if self.across:
            return self.across.quotients
        if self.paper:
            return paper_quotient(self, self.paper.metrics)
        return original_quotient(self) if self.scheme.as_stored else corrected_quotient(self)
