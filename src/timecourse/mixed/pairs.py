"""A short cut past the innermost level's K = Z′O.

The elimination needs K only in Σ K′TK and in KSK′. Both are linear, with the same coefficients K[a, i] K[b, j], so one
matrix of those products does the first, and its transpose the second. That pays where groups share their T (see
``pooling``), and where each group meets only a few of many crossed columns, which makes the matrix sparse.
"""

from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from timecourse.mixed.blocks import Matrix, transpose
from timecourse.mixed.level import Level

_MAX_PRODUCTS = 30_000_000
# How many multiplications of dense matrices take the time of one sparse product.
_DENSE_ADVANTAGE = 30


class Pairs:
    """``products`` has a row for each entry of each group's T, and a column for each entry of the ``outer`` blocks."""

    def __init__(self, products: Matrix, q: int, outer: list[np.ndarray]) -> None:
        self._products, self._transposed, self._q = products, products.T, q
        ends = pairwise(accumulate((block.size for block in outer), initial=0))
        self._parts = [(slice(*rows), (*block.shape[:2], -1)) for rows, block in zip(ends, outer, strict=True)]
        # What makes the blocks of S its upper half: their own level's square holds both halves.
        self._shares = np.ones((products.shape[1], 1))
        for rows, shape in self._parts:
            self._shares[rows].reshape(shape)[:, : shape[0]] = 0.5
        self.size = products.size

    def taken(self, t: np.ndarray) -> list[np.ndarray]:
        """Σ K′TK, as a block for each outer level."""
        sums = self._transposed @ t.reshape(self._products.shape[0], -1)
        return [sums[rows].reshape(shape) for rows, shape in self._parts]

    def quadratic(self, adjoints: list[np.ndarray]) -> np.ndarray:
        """KSK′ for each group, as H + H′, where H is from the upper half of S."""
        upper = np.concatenate(adjoints, axis=None).reshape(len(self._shares), -1) * self._shares
        half = (self._products @ upper).reshape(self._q, self._q, -1)
        return half + transpose(half)


def sparse_pairs(levels: list[Level], blocks: list[np.ndarray]) -> Pairs | None:
    """None where dense algebra is faster."""
    q, outer = levels[0].width, blocks[0].shape[1] - levels[0].width
    if levels[0].size == 1 or outer < 24:
        return None
    count = q * q * (blocks[0][:, q:].any(axis=0).sum(axis=0) ** 2).sum()
    if count >= min(_MAX_PRODUCTS, levels[0].size * q * outer**2 / _DENSE_ADVANTAGE):
        return None
    return Pairs(_sparse_products(levels, blocks), q, blocks[1:])


def _sparse_products(levels: list[Level], blocks: list[np.ndarray]) -> sparse.csr_array:
    inner, *outers = levels
    q, ends = inner.width, np.cumsum([block.size for block in blocks[1:]])
    group, column = np.nonzero(blocks[0][:, q:].any(axis=0).T)
    values = blocks[0][:, q + column, group]
    column = column + inner.columns.stop
    # A block holds its level's rows from the level's own columns onwards, so an entry pairs with those alone.
    level = np.searchsorted([outer.columns.stop for outer in outers], column, side="right")
    first, size = np.array([(outer.columns.start, outer.size) for outer in outers])[level].T
    width = levels[-1].columns.stop
    key = group * width + column
    begin, end = np.searchsorted(key, group * width + first), np.searchsorted(key, (group + 1) * width)
    origin = np.append(0, ends)[level] + np.array(inner.ancestors)[level, group]
    origin += ((column - first) * (width - first) - first) * size

    counts = end - begin
    right = np.arange(counts.sum()) + np.repeat(end - counts.cumsum(), counts)
    places = np.repeat(origin, counts) + column[right] * np.repeat(size, counts)
    products = np.repeat(values, counts, axis=1)[:, None] * values[:, right]
    lengths = np.tile(np.bincount(group, counts, inner.size).astype(int), q * q)
    return sparse.csr_array(
        (products.ravel(), np.tile(places, q * q), np.append(0, lengths.cumsum())), (len(lengths), ends[-1])
    )
