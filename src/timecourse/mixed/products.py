"""The cross-products of the whitened rows at a given φ, with as little rereading of the rows as the residuals allow.

Each ``eliminate`` returns the forward pass, log|DRD|, and the function from the backward pass's S to the gradient in φ.
Its ``compact`` form may be faster, but keeps nothing of the innermost groups themselves.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from timecourse.mixed.blocks import Matrix
from timecourse.mixed.correlations import Markov
from timecourse.mixed.layout import MAX_BLOCK_CELLS, Layout
from timecourse.mixed.noise import Noise
from timecourse.mixed.pairs import Pairs, sparse_pairs
from timecourse.mixed.pooling import pool
from timecourse.mixed.solver import Elimination, times_adjoint

Solved = tuple[Elimination, float, Callable[[list[np.ndarray]], np.ndarray]]
# The weights and their derivatives, a row for each φ; log|DRD| and its derivatives.
Weights = tuple[np.ndarray, np.ndarray, float, np.ndarray]
# Up to about this many multiplications, a pass at θ and its neighbours costs less than one at each.
_LIGHT = 600_000


class Constant:
    """Independent residuals of one variance: the cross-products never change."""

    def __init__(self, layout: Layout, rows: Matrix) -> None:
        levels, blocks = layout.levels, layout.cross_products(rows)
        self._whole = levels, blocks, None
        pairs: Pairs | None
        if pooled := pool(levels, blocks):
            level, block, pairs = pooled
            levels, blocks = [level, *levels[1:]], [block, *blocks[1:]]
        else:
            pairs = sparse_pairs(levels, blocks)
        self._compact = levels, blocks, pairs
        # Roughly the multiplications for one θ.
        work = sum(block.size * (block.shape[1] + len(block)) for block in blocks) + (pairs.size / 4 if pairs else 0)
        self.is_light = work * (layout.n_theta + 1) < _LIGHT

    def eliminate(self, theta: np.ndarray, phi: np.ndarray, compact: bool) -> Solved:
        levels, blocks, pairs = self._compact if compact else self._whole
        return Elimination(levels, blocks, theta, pairs), 0.0, lambda adjoints: phi


class Weighted:
    """Cross-products that are a weighted sum of a few that never change. Only the weights depend on φ."""

    def __init__(self, layout: Layout, stacks: list[np.ndarray], weigh: Callable[[np.ndarray], Weights]) -> None:
        self._levels, self._stacks, self._weigh = layout.levels, stacks, weigh

    def eliminate(self, theta: np.ndarray, phi: np.ndarray, compact: bool) -> Solved:
        weights, slopes, logdet, logdet_slopes = self._weigh(phi)

        def gradient(adjoints: list[np.ndarray]) -> np.ndarray:
            shares = np.zeros(len(weights))  # tr(S C′C) for each set of rows
            for s, stack in zip(adjoints, self._stacks, strict=True):
                both = 2 * s  # a block's entries beyond its own level stand for their mirror images too
                both[:, : len(s)] /= 2
                shares += both.ravel() @ stack.reshape(-1, len(weights))
            return logdet_slopes + slopes @ shares

        blocks = [(stack.reshape(-1, len(weights)) @ weights).reshape(stack.shape[:3]) for stack in self._stacks]
        return Elimination(self._levels, blocks, theta), logdet, gradient


def _by_stratum(noise: Noise, phi: np.ndarray) -> Weights:
    """Each stratum's rows count by their precision."""
    weights = noise.ratios(phi) ** -2
    return weights, -2 * np.diag(weights)[1:], -float(noise.counts @ np.log(weights)), 2.0 * noise.counts[1:]


def _by_gap(markov: Markov, phi: np.ndarray) -> Weights:
    """A row c that follows p at correlation r whitens to (c − rp) / √(1 − r²), whose cross-product is

    c′c − r / (1 + r) · (c′c + p′p) + r / (1 − r²) · (c − p)′(c − p).
    """
    (r, slope), counts = markov.at_gaps(phi), markov.counts
    weights = np.concatenate([[1.0], -r / (1 + r), r / (1 - r**2)])
    slopes = np.concatenate([[0.0], -slope / (1 + r) ** 2, slope * (1 + r**2) / (1 - r**2) ** 2])
    return weights, slopes[None], float(counts @ np.log(1 - r**2)), -2 * counts @ (r * slope / (1 - r**2))[:, None]


def _gap_stacks(layout: Layout, rows: np.ndarray, markov: Markov) -> list[np.ndarray]:
    """The sets of rows that ``_by_gap`` weighs: all; each gap's pairs; each gap's differences."""
    later, earlier, gaps = markov.series.later, markov.series.earlier, len(markov.gaps)
    now, before = rows.take(later, axis=0), rows.take(earlier, axis=0)
    parts = [
        (rows, np.arange(len(rows)), np.zeros(len(rows), int)),
        (now, later, 1 + markov.which),
        (before, later, 1 + markov.which),
        (now - before, later, 1 + gaps + markov.which),
    ]
    each = [layout.stacked_products(*part, 1 + 2 * gaps) for part in parts]
    return [np.sum(stacks, axis=0) for stacks in zip(*each, strict=True)]


class Whitened:
    """Any other residuals: the rows are whitened afresh at each φ."""

    def __init__(self, layout: Layout, rows: np.ndarray, noise: Noise) -> None:
        self._layout, self._rows, self._noise = layout, rows, noise

    def eliminate(self, theta: np.ndarray, phi: np.ndarray, compact: bool) -> Solved:
        layout = self._layout
        white, logdet, from_rows = self._noise.whiten(phi, self._rows)

        def gradient(adjoints: list[np.ndarray]) -> np.ndarray:
            columns = np.ascontiguousarray(white.T)[None]
            return from_rows(np.ascontiguousarray(times_adjoint(columns, layout.levels, layout.codes, adjoints)[0].T))

        return Elimination(layout.levels, layout.cross_products(white), theta), logdet, gradient


def products(layout: Layout, noise: Noise, assemble: Callable[..., Matrix]) -> Constant | Weighted | Whitened:
    if not len(noise.start):
        return Constant(layout, assemble(dense=False))
    n, strata, markov = len(noise.strata), len(noise.counts), noise.correlation
    # Stacks pay while they are not much larger than the rows.
    most_sets = min(3 * n * layout.width, MAX_BLOCK_CELLS) / layout.cells
    if markov is None and strata < most_sets:
        stacks = layout.stacked_products(assemble(dense=False), np.arange(n), noise.strata, strata)
        return Weighted(layout, stacks, partial(_by_stratum, noise))
    if isinstance(markov, Markov) and strata == 1 and 1 + 2 * len(markov.gaps) < most_sets:
        return Weighted(layout, _gap_stacks(layout, assemble(dense=True), markov), partial(_by_gap, markov))
    return Whitened(layout, assemble(dense=True), noise)
