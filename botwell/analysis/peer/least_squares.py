"""The linear algebra that both fits share, and weighted least squares over who answered what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Floats = NDArray[np.float64]
Codes = NDArray[Any]  # whole numbers from 0, which stand for names

_MOST_DENSE_CELLS = 1_000_000  # Below this, a sparse table costs more time than it saves.


def table(rows: Codes, columns: Codes, values: Floats, shape: tuple[int, int]) -> Any:
    """Returns the sum of the values in each cell."""
    if shape[0] * shape[1] > _MOST_DENSE_CELLS:
        return sparse.csr_array((values, (rows, columns)), shape)
    return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)


def cross(left: Any, right: Any) -> Floats:
    """Returns the product left' right of two tables."""
    product = left.T @ right
    return np.asarray(product.toarray() if sparse.issparse(product) else product, float)


def group_means(values: Floats, group: Codes) -> Floats:
    return np.bincount(group, values) / np.bincount(group)


def gap_variances(covariance: Floats) -> Floats:
    """Returns the variance of the difference between each two estimates."""
    own = np.diag(covariance)
    return np.maximum(own[:, None] + own - 2 * covariance, 1e-18)


def components(links: Floats) -> Codes:
    """Numbers the rows of a square table, so that those which a chain of links connects share a number."""
    return np.asarray(connected_components(links > 0, directed=False)[1])


def centred_inverse(information: Floats, component: Codes) -> Floats:
    """Returns the inverse for effects that sum to zero within each connected component."""
    together = component[:, None] == component
    averaging = together / together.sum(axis=1)
    centring = np.eye(len(component)) - averaging
    inverse: Floats = centring @ np.linalg.inv(information + averaging) @ centring
    return inverse


@dataclass(frozen=True, eq=False)
class Layout:
    """Says who answered what. A block is the answers to one question that a chain of graders links."""

    author: Codes  # by answer
    block: Codes  # by answer
    component: Codes  # by contestant; contestants can be compared where this is the same

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.block.max()) + 1, len(self.component)

    @property
    def df(self) -> int:
        """Returns the degrees of freedom that are left once contestants and blocks are fitted."""
        return len(self.author) - sum(self.shape) + len(set(self.component))

    @cached_property
    def compared(self) -> Floats:
        """Counts each contestant's answers that have another beside them."""
        return np.bincount(self.author, np.bincount(self.block)[self.block] > 1).astype(float)

    def spread(self, values: Floats) -> Any:
        """Returns the answers' values as a table of blocks by contestants."""
        return table(self.block, self.author, values, self.shape)

    def within(self, values: Floats, weights: Floats) -> Floats:
        """Returns the values less their block's weighted mean."""
        means = np.bincount(self.block, weights * values) / np.bincount(self.block, weights)
        return values - means[self.block]

    def inverse(self, weights: Floats) -> Floats:
        """Inverts the contestants' normal equations, with the blocks absorbed."""
        roots = self.spread(weights / np.sqrt(np.bincount(self.block, weights))[self.block])
        information = np.diag(np.bincount(self.author, weights)) - cross(roots, roots)
        return centred_inverse(information, self.component)

    def solve(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Returns the contestants' effects and the answers' residuals, by weighted least squares."""
        effects = self.inverse(weights) @ np.bincount(self.author, weights * self.within(values, weights))
        return effects, self.within(values - effects[self.author], weights)
