"""One step of the elimination: its groups, and the way from θ to its Λ and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from timecourse.mixed.blocks import Matrix, multiply, transpose

SPARSE_FROM = 32  # columns


@dataclass
class Level:
    """Groups are numbered so that those with the same parent are adjacent."""

    columns: slice
    size: int
    ancestors: list[np.ndarray]  # for each outer level, the group there of each group here
    cells: tuple[np.ndarray, ...]  # the row, the column and the θ of each non-zero cell of Λ
    weights: np.ndarray  # how many groups each one stands for

    @cached_property
    def width(self) -> int:
        return self.columns.stop - self.columns.start

    @cached_property
    def starts(self) -> list[np.ndarray]:
        """For each outer level, where each of its groups' members begin."""
        return [np.searchsorted(groups, np.arange(groups[-1] + 1)) for groups in self.ancestors]

    @cached_property
    def _selector(self) -> tuple[slice, np.ndarray]:
        """The run of θ that holds the level's own, and the 0-1 matrix that takes it to Λ, flattened."""
        row, column, which = self.cells
        own = slice(which[0], which.max() + 1)
        selector = np.zeros((self.width**2, own.stop - own.start))
        selector[row * self.width + column, which - own.start] = 1
        return own, selector

    def factors(self, theta: np.ndarray) -> tuple[Matrix, Matrix]:
        """Λ and Λ′. At one trial of θ, one matrix serves every group of the level; at several, it takes a stack."""
        (row, column, which), q = self.cells, self.width
        if theta.shape[1] > 1:
            own, selector = self._selector
            stack = selector.dot(theta[own]).repeat(self.size, axis=0).reshape(q, q, -1)
            return stack, transpose(stack)
        if q > SPARSE_FROM:
            factor = sparse.csr_array((theta[which, 0], (row, column)), shape=(q, q))
        else:
            factor = np.zeros((q, q))
            factor[row, column] = theta[which, 0]
        return factor, factor.T

    def add_gradient(self, gradient: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        """Add to ``gradient``, at each trial, the slopes in θ whose slope in Λ is Σ ``left[g] @ right[g]``."""
        if gradient.shape[1] > 1:
            own, selector = self._selector
            in_factor = multiply(left, right).reshape(len(selector), self.size, -1)
            gradient[own] += selector.T.dot(np.add.reduce(in_factor, axis=1))
        else:
            row, column, which = self.cells
            np.add.at(gradient[:, 0], which, np.einsum("kcg,kcg->c", transpose(left)[:, row], right[:, column]))
