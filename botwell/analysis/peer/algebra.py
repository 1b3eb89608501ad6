"""The linear algebra that both fits share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Floats = NDArray[np.float64]
Codes = NDArray[Any]  # whole numbers from 0, which stand for names

_MOST_DENSE_CELLS = 1_000_000  # below this, a sparse table costs more time than it saves


def table(rows: Codes, columns: Codes, values: Floats, shape: tuple[int, int]) -> Any:
    """The sum of the values in each cell."""
    if shape[0] * shape[1] > _MOST_DENSE_CELLS:
        return sparse.csr_array((values, (rows, columns)), shape)
    return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)


def cross(left: Any, right: Any) -> Floats:
    """The product left' right of two tables."""
    product = left.T @ right
    return np.asarray(product.toarray() if sparse.issparse(product) else product, float)


def components(links: Floats) -> Codes:
    return np.asarray(connected_components(links > 0, directed=False)[1])


def centred_inverse(information: Floats, component: Codes) -> Floats:
    """The inverse for effects that sum to zero within each connected component."""
    together = component[:, None] == component
    averaging = together / together.sum(axis=1)
    centring = np.eye(len(component)) - averaging
    inverse: Floats = centring @ np.linalg.inv(information + averaging) @ centring
    return inverse
