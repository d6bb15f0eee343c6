"""Arrange the terms as a chain of nested levels, so that each level can be eliminated group by group.

A term whose groups are in the chain gives its level q columns. Any other term (a crossed factor, a smooth) goes to
the innermost level that contains each of its groups, at worst the level that holds all rows, and takes q columns
there for each group contained. The last level is [X y].
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from timecourse.checks import DataError, is_nested, per_group
from timecourse.formula.design import MAX_CELLS
from timecourse.mixed.blocks import Matrix, by_rows, grouped_products
from timecourse.mixed.level import SPARSE_FROM, Level
from timecourse.mixed.terms import Term

MAX_CROSSED = 4_000
MAX_BLOCK_CELLS = 50_000_000


@dataclass
class Place:
    """Where a term is: its level, its θ, and for each of its groups the host group and the first column there."""

    level: int
    theta: slice
    host: np.ndarray
    first: np.ndarray


class Layout:
    def __init__(self, terms: list[Term], n_fixed: int, n_rows: int, series: np.ndarray | None) -> None:
        chain = [*_chain(terms, series), np.zeros(n_rows, np.intp)]
        hosts = [next(i for i, codes in enumerate(chain) if _lies_within(term.grouping.codes, codes)) for term in terms]
        used = sorted(set(hosts))
        self.codes = [chain[-1]]
        for i in reversed(used):
            self.codes.insert(0, _sorted_places(per_group(self.codes[0], chain[i]))[chain[i]])
        cells: list[list[tuple[int, int, int]]] = [[] for _ in self.codes]
        widths = [0] * len(used) + [n_fixed + 1]
        self.places, self.n_theta = [], 0
        for term, level in zip(terms, map(used.index, hosts), strict=True):
            host = per_group(self.codes[level], term.grouping.codes)
            first = widths[level] + _rank_within(host) * len(term.pattern)
            corners = range(widths[level], first.max() + 1, len(term.pattern))
            cells[level] += [(at + i, at + j, self.n_theta + which) for at in corners for i, j, which in term.cells]
            self.places.append(Place(level, slice(self.n_theta, self.n_theta + len(term.start)), host, first))
            widths[level] = corners[-1] + len(term.pattern)
            self.n_theta += len(term.start)
        self.levels, self.width = [], 0
        for i, codes in enumerate(self.codes):
            size = int(codes.max()) + 1
            ancestors = [per_group(outer, codes) for outer in self.codes[i + 1 :]]
            columns = slice(self.width, self.width + widths[i])
            self.levels.append(Level(columns, size, ancestors, tuple(np.array(cells[i]).T), np.ones(size)))
            self.width += widths[i]
        self._is_wide = self.width > sum(len(term.pattern) for term in terms) + n_fixed + 1
        self.cells = sum(level.size * level.width * (self.width - level.columns.start) for level in self.levels)
        self._refuse_if_too_large(terms, max(widths[:-1], default=0))

    def _refuse_if_too_large(self, terms: list[Term], widest: int) -> None:
        if widest > MAX_CROSSED or self.cells > MAX_BLOCK_CELLS:
            sizes = ", ".join(f"{term.label} ({term.grouping.size:,} × {len(term.pattern)})" for term in terms)
            raise DataError(
                f"The model is too large: {sizes} need {widest:,} columns at once and {self.cells:,} cells; the "
                f"limits are {MAX_CROSSED:,} and {MAX_BLOCK_CELLS:,}. For nested groups, write (1 | outer/inner)."
            )

    def assemble(self, zs: list[np.ndarray], groups: list[np.ndarray], fixed: np.ndarray, dense: bool) -> Matrix:
        """The rows C = [Z₁ Z₂ … X y], each in the columns of its own groups. Sparse if wide, unless ``dense``."""
        if not self._is_wide:
            order = sorted(range(len(zs)), key=lambda i: self.places[i].level)
            return by_rows([*(zs[i] for i in order), fixed])
        n = len(fixed)
        if dense and n * self.width > MAX_CELLS:
            raise DataError(
                f"{n:,} rows of {self.width:,} crossed columns are too many here; with a residual structure, or for "
                f"intervals of predictions, the limit is {MAX_CELLS:,} cells."
            )
        firsts = [self.levels[p.level].columns.start + p.first[g] for p, g in zip(self.places, groups, strict=True)]
        firsts.append(np.full(n, self.levels[-1].columns.start))
        values = [*zs, fixed]
        columns = np.hstack([first[:, None] + np.arange(v.shape[1]) for first, v in zip(firsts, values, strict=True)])
        ends = np.arange(n + 1) * columns.shape[1]
        rows = sparse.csr_array((np.hstack(values).ravel(), columns.ravel(), ends), shape=(n, self.width))
        return rows.toarray() if dense or self.width <= SPARSE_FROM else rows

    def cross_products(self, rows: Matrix) -> list[np.ndarray]:
        """For each level and group, [Z′Z  Z′O], where O holds the columns of all outer levels."""
        return [_sums(rows, level, codes, level.size) for level, codes in zip(self.levels, self.codes, strict=True)]

    def stacked_products(self, rows: Matrix, places: np.ndarray, sets: np.ndarray, count: int) -> list[np.ndarray]:
        """The same for each of ``count`` sets of rows, on a last axis. ``places`` are the rows' own in the data."""
        return [
            _sums(rows, level, codes[places] * count + sets, level.size * count).reshape(
                level.width, -1, level.size, count
            )
            for level, codes in zip(self.levels, self.codes, strict=True)
        ]


def _sums(rows: Matrix, level: Level, codes: np.ndarray, size: int) -> np.ndarray:
    sums = grouped_products(rows[:, level.columns], rows, codes, size)
    return np.ascontiguousarray(sums[:, :, level.columns.start :].transpose(1, 2, 0))


def _chain(terms: list[Term], series: np.ndarray | None) -> list[np.ndarray]:
    """Nested partitions of the rows, innermost first.

    The terms with most coefficients choose first. Whitening mixes the rows of a series, so no level may split one.
    """
    largest_first = sorted(terms, key=lambda term: -term.grouping.size * len(term.pattern))
    chain: list[np.ndarray] = []
    for codes in [term.grouping.codes for term in largest_first] + ([] if series is None else [series]):
        keeps_series = series is None or is_nested(series, codes)
        fits = (_strictly_nested(codes, other) or _strictly_nested(other, codes) for other in chain)
        if codes.any() and keeps_series and all(fits):
            chain.append(codes)
    return sorted(chain, key=np.ndarray.max, reverse=True)


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    return inner is outer or (inner.max() >= outer.max() and is_nested(inner, outer))


def _strictly_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    return inner.max() > outer.max() and is_nested(inner, outer)


def _sorted_places(values: np.ndarray) -> np.ndarray:
    """Each entry's place in sorted order; ties keep their own."""
    places = np.empty_like(values)
    places[values.argsort(kind="stable")] = np.arange(len(values))
    return places


def _rank_within(host: np.ndarray) -> np.ndarray:
    """0 for the first entry with each value, 1 for the second, and so on."""
    counts = np.bincount(host)
    return _sorted_places(host) - (counts.cumsum() - counts)[host]
