"""Random terms. A term gives each of its groups coefficients b ~ N(0, σ²ΛΛ′) on some columns Z."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from timecourse.checks import DataError, Rows, per_group
from timecourse.formula import Design, RandomSpec, orthonormalise

MAX_EFFECTS = 20  # in one term; they have 210 variances and covariances


class Grouping:
    """The groups that some columns define. With no columns, all rows are one group."""

    def __init__(self, names: tuple[str, ...], rows: Rows) -> None:
        self.names = names
        self.label = ":".join(names)
        self.codes = rows.groups(names)
        self.size = int(self.codes.max()) + 1
        self.lost = rows.groups_lost(names) if names else 0
        self._labels = [rows.labels(name) for name in names]

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        return [per_group(labels.codes, self.codes) for labels in self._labels]

    @property
    def levels(self) -> pd.Index:
        """Each group's label, or its tuple of labels."""
        labels = [each.levels[keys] for each, keys in zip(self._labels, self._keys, strict=True)]
        return labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels).to_flat_index()

    def find(self, rows: Rows) -> np.ndarray:
        """The group of each new row, or -1 for a group that was not fitted."""
        if not self.names:
            return np.zeros(len(rows), np.intp)
        keys = [rows.labels(name).among(each.levels) for name, each in zip(self.names, self._labels, strict=True)]
        return pd.MultiIndex.from_arrays(self._keys).get_indexer(pd.MultiIndex.from_arrays(keys))


@dataclass
class Term:
    """A random effect or a smooth's penalised part.

    The solver works on ``z = source(rows) @ scaling``, scaled so that Z′Z is about I in each group. Λ then has no
    units, and a θ of 1 on its diagonal means that a group's own data and the mean get equal weight.
    """

    label: str
    names: list[str]
    grouping: Grouping
    source: Callable[[Rows], np.ndarray]
    scaling: np.ndarray
    z: np.ndarray
    pattern: np.ndarray  # which of the term's θ stands in each cell of Λ; -1 for a zero
    start: np.ndarray  # θ, where the search begins
    is_smooth: bool = False
    held: list[int] = field(default_factory=list)  # the θ that stay at their start

    @cached_property
    def cells(self) -> list[tuple[int, int, int]]:
        """The row, the column and the θ of each non-zero cell of Λ."""
        return [
            (i, j, which) for i, row in enumerate(self.pattern.tolist()) for j, which in enumerate(row) if which >= 0
        ]

    def factor(self, theta: np.ndarray) -> np.ndarray:
        """Λ."""
        return np.append(theta, 0.0)[self.pattern]

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        """G / σ², in the units of the data."""
        root = self.scaling @ self.factor(theta)
        return root @ root.T


def diagonal_pattern(entries: np.ndarray) -> np.ndarray:
    return np.diag(np.asarray(entries) + 1) - 1


def random_term(spec: RandomSpec, rows: Rows, weights: np.ndarray | None) -> Term:
    grouping = Grouping(spec.group, rows)
    if grouping.size < 2:
        raise DataError(
            f"The grouping factor {grouping.label!r} has one level, {grouping.levels[0]}, in the complete rows: "
            "a variance needs several groups, so leave the term out."
        )
    design, z = Design.learn(spec.terms, rows, MAX_EFFECTS)
    n, q = z.shape
    if grouping.size * (q if spec.correlated else 1) >= n:
        raise DataError(
            f"{grouping.label!r} has {grouping.size:,} levels with {q} random effect(s) each, for only {n:,} rows: "
            "they cannot be told from the residuals. Drop a random effect, or check that the data are in long form."
        )
    orthonormal, scaling = orthonormalise(z, design.names, f"random effects of {grouping.label!r}")
    if spec.correlated:
        pattern = np.array([[i * (i + 1) // 2 + j if j <= i else -1 for j in range(q)] for i in range(q)])
        if weights is not None:
            further = np.linalg.inv(np.linalg.qr(orthonormal * weights, mode="r"))
            orthonormal, scaling = orthonormal @ further, scaling @ further
    else:
        # Mixing the columns would change which effects are uncorrelated, so they are only scaled.
        sizes = np.linalg.norm(z if weights is None else z * weights, axis=0)
        pattern, scaling = diagonal_pattern(np.arange(q)), np.diag(1 / sizes)
        orthonormal = z @ scaling
    start = np.zeros(pattern.max() + 1)
    start[pattern.diagonal()] = 1.5
    size = np.sqrt(grouping.size)
    return Term(grouping.label, design.names, grouping, design, scaling * size, orthonormal * size, pattern, start)
