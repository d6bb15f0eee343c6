"""Replace many innermost groups by one for each distinct P = Z′Z.

Groups with the same P share T, so they enter only through their number, and through the sum of the products
K[a, i] K[b, j] in each parent group. A design in waves has few distinct P however many groups it has.
"""

import numpy as np

from timecourse.checks import per_group
from timecourse.mixed.blocks import grouped_products
from timecourse.mixed.level import Level
from timecourse.mixed.pairs import Pairs

# The products cost the square of K's size, and for a larger K more than they save.
_MAX_ENTRIES = 48
# Each kind of P has sums in every parent. They may take this many times the room of the groups' own blocks.
_MAX_GROWTH = 8
_SAME = 1e-12


def pool(levels: list[Level], blocks: list[np.ndarray]) -> tuple[Level, np.ndarray, Pairs] | None:
    """The level of the distinct P, their stack, and what stands for K; None where pooling would not pay."""
    inner, q = levels[0], levels[0].width
    p, k = blocks[0][:, :q], blocks[0][:, q:]
    if inner.size == 1 or q > 4 or k[:, :, 0].size > _MAX_ENTRIES:
        return None
    # Irrational weights tell the P apart by one number each. That they did so is checked.
    entries = p.reshape(q * q, -1)
    keys = np.cos(np.arange(q * q)).dot(entries)
    ordered = np.sort(keys)
    ends = ordered[:-1][ordered[1:] - ordered[:-1] > _SAME]
    n_kinds, parents = len(ends) + 1, levels[1].size
    if n_kinds > inner.size / 2 or n_kinds * parents * k[:, :, 0].size ** 2 > _MAX_GROWTH * blocks[0].size:
        return None
    kinds = ends.searchsorted(keys)
    distinct = entries.take(per_group(np.arange(inner.size), kinds), axis=1)
    if np.abs(distinct.take(kinds, axis=1) - entries).max() > 10 * _SAME:
        return None

    vectors = k.reshape(-1, inner.size).T
    sums = grouped_products(vectors, vectors, kinds * parents + inner.ancestors[0], n_kinds * parents)
    sums = sums.reshape(n_kinds, parents, q, -1, *k.shape[:2]).transpose(2, 4, 0, 3, 5, 1)  # a, b, kind, i, j, parent
    parts = []
    for outer, starts in zip(levels[1:], [None, *levels[1].starts], strict=True):
        first = outer.columns.start - inner.columns.stop
        part = sums[:, :, :, first : first + outer.width, first:]
        parts.append((part if starts is None else np.add.reduceat(part, starts, axis=5)).reshape(q * q * n_kinds, -1))
    pooled = Level(inner.columns, n_kinds, [], inner.cells, np.bincount(kinds).astype(float))
    return pooled, distinct.reshape(q, q, -1), Pairs(np.concatenate(parts, axis=1), q, blocks[1:])
