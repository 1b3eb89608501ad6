"""Which answers can be compared, and weighted least squares over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from botwell.analysis.peer.algebra import Codes, Floats, centred_inverse, components, cross, table
from botwell.analysis.peer.answer_fit import AnswerFit


@dataclass(frozen=True, eq=False)
class Layout:
    """Who answered what. A block is the answers to one question that a chain of graders links."""

    author: Codes  # by answer
    block: Codes  # by answer
    component: Codes  # by contestant; contestants can be compared where this is the same

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.block.max()) + 1, len(self.component)

    @property
    def freedom(self) -> int:
        """The degrees of freedom that are left once contestants and blocks are fitted."""
        return len(self.author) - sum(self.shape) + len(set(self.component))

    @cached_property
    def compared(self) -> Floats:
        """For each contestant, how many of its answers have another beside them."""
        return np.bincount(self.author, np.bincount(self.block)[self.block] > 1).astype(float)

    def spread(self, values: Floats) -> Any:
        """The answers' values as a table of blocks by contestants."""
        return table(self.block, self.author, values, self.shape)

    def within(self, values: Floats, weights: Floats) -> Floats:
        """The values less their block's weighted mean."""
        return (
            values
            - (np.bincount(self.block, weights * values) / np.bincount(self.block, weights))[self.block]
        )

    def inverse(self, weights: Floats) -> Floats:
        """Of the contestants' normal equations, with the blocks absorbed."""
        roots = self.spread(weights / np.sqrt(np.bincount(self.block, weights))[self.block])
        information = np.diag(np.bincount(self.author, weights)) - cross(roots, roots)
        return centred_inverse(information, self.component)

    def solve(self, values: Floats, weights: Floats, inverse: Floats) -> tuple[Floats, Floats]:
        """The contestants' effects and the answers' residuals, by weighted least squares."""
        effects = inverse @ np.bincount(self.author, weights * self.within(values, weights))
        return effects, self.within(values - effects[self.author], weights)


def lay_out(answers: AnswerFit) -> Layout:
    graded = len(answers.graded.quality)
    author, question = answers.author, answers.question
    links = np.zeros(len(author), int)
    links[:graded] = answers.graded.component
    # A forfeit has no graders to link it. It stands beside the answers that its author is compared with.
    if 0 < graded < len(author) and links.any():
        group = _linked(author[:graded], question[:graded], links[:graded], len(answers.authors)).component
        group[np.setdiff1d(author, author[:graded])] = np.bincount(group[author[:graded]]).argmax()
        places = list(zip(question.tolist(), group[author].tolist(), strict=True))
        beside = dict(zip(places[:graded], links[:graded].tolist(), strict=True))
        links[graded:] = [beside.get(place, links.max() + 1 + place[1]) for place in places[graded:]]
    return _linked(author, question, links, len(answers.authors))


def _linked(author: Codes, question: Codes, links: Codes, contestants: int) -> Layout:
    blocks, block = np.unique(question * (links.max() + 1) + links, return_inverse=True)
    met = table(block, author, np.ones(len(author)), (len(blocks), contestants))
    return Layout(author, block, components(cross(met, met)))
