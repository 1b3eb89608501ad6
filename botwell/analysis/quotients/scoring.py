"""A run's Boswell Quotient, and the figures behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name

from botwell.analysis.collect import Work, collect
from botwell.analysis.quotients.across import Across, across
from botwell.analysis.quotients.medians import Medians, medians
from botwell.analysis.quotients.paper import Paper, paper
from botwell.analysis.quotients.schemes import SCHEMES, Scheme
from botwell.analysis.quotients.weighing import Quotients
from botwell.record import EMPATHY_DOMAIN, Run


def domains_needed(run: Run) -> tuple[str, ...]:
    """Domains that the Quotient of any other domain draws on."""
    return SCHEMES[run.setup.settings.quotient].extra_domains


@dataclass(frozen=True, eq=False)
class Scoring:
    run: Run
    work: Work
    parts: tuple["Scoring", ...]

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.run.setup.settings.quotient]

    @property
    def chosen_weights(self) -> tuple[float, ...] | None:
        return self.run.setup.settings.weights

    @cached_property
    def models(self) -> dict[str, str]:
        """The model behind each author, whose work as a grader counts as that author's."""
        contestants = self.run.setup.contestants
        return {
            each.name: each.model for each in contestants if each.model and each.name in self.work.authors
        }

    def by_author(self, figures: Mapping[str, float]) -> dict[str, float]:
        """Figures about models, as figures about the authors that those models are behind."""
        return {author: figures[model] for author, model in self.models.items() if model in figures}

    @cached_property
    def medians(self) -> Medians:
        return medians(self.work, self.scheme)

    @cached_property
    def companion(self) -> Work | None:
        """The conversations behind the empathy component."""
        domains = [domain for domain in self.run.setup.domains if domain.id == EMPATHY_DOMAIN]
        return collect(self.run, domains) if domains else None

    @cached_property
    def empathy(self) -> dict[str, float]:
        return medians(self.companion, SCHEMES["equal"]).percentages if self.companion else {}

    @cached_property
    def across(self) -> Across | None:
        return (
            across({part.work.domains[0].id: part.quotients for part in self.parts}) if self.parts else None
        )

    @cached_property
    def paper(self) -> Paper | None:
        return paper(self) if self.scheme.paper_tables and not self.parts else None

    @cached_property
    def quotients(self) -> Quotients:
        if self.across:
            return self.across.quotients
        formula: Callable[[Scoring], Quotients] = resolve_name(f"{__package__}.{self.scheme.formula}")
        return formula(self)
