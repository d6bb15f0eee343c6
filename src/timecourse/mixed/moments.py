"""Where a light model's search begins: the variances' moment estimate, Rao's MINQUE.

V is linear in the entries of G = ΛΛ′. Near the usual start V₀, write cov(y) = σ²V₀ + Σ δₐVₐ, with Vₐ = ∂V/∂θₐ. Let R
be the matrix of the quadratic form rss = y′Ry at V₀. Setting rss and each of its slopes to its expectation gives

    Σ_b tr(RVₐRV_b) δ_b + tr(RVₐ) σ² = −∂rss/∂θₐ,          Σ_b tr(RV_b) δ_b + ν σ² = rss.

The traces are the first and second derivatives of the log-determinants, so one pass at θ and its neighbours gives them
all. For balanced growth curves or nested intercepts the solution is the maximum itself; elsewhere it is usually close.
"""

import numpy as np
from scipy.linalg import lapack

from timecourse.mixed.model import Model
from timecourse.mixed.optimise import STEP, neighbourhood

# Moments can give a negative variance. The search then begins just inside the boundary.
_LEAST = 1e-3


def moment_start(model: Model) -> np.ndarray | None:
    """For a light model without smooths, whose usual start is a multiple of I. None if the equations fail."""
    size, scale = len(model.start), np.sinh(model.start[0])
    try:
        solved = model.eliminate(np.arcsinh(neighbourhood(np.sinh(model.start))), compact=True)[0]
    except np.linalg.LinAlgError:
        return None
    slopes = solved.backward(model.reml, 0.0, innermost=False)[1]
    traces, (row, column) = slopes[:, 0], _cells(model)

    # V is curved in θ, which adds a term in ∂/∂G to the second derivatives.
    in_g = np.zeros((row[-1] + 1, row[-1] + 1))
    in_g[row, column] = in_g[column, row] = traces / scale
    equations = np.empty((size + 1, size + 1))
    equations[1:, 1:] = in_g[row[:, None], row] * (column[:, None] == column) - (slopes[:, 1:] - slopes[:, :1]) / STEP
    equations[0, 0], equations[0, 1:], equations[1:, 0] = model.nu, traces, traces
    squares = (solved.rss[0] - solved.rss) / STEP
    squares[0] = solved.rss[0]
    *_, solution, failed = lapack.dgesv(equations, squares)
    if failed or not solution[0] > 0:
        return None

    half = np.eye(len(in_g)) * (scale**2 / 2)
    half[row, column] += scale / solution[0] * solution[1:]
    values, vectors, _ = lapack.dsyevd(half + half.T)
    root, failed = lapack.dpotrf((vectors * np.maximum(values, _LEAST)) @ vectors.T, lower=True)
    return None if failed else np.arcsinh(root[row, column])


def _cells(model: Model) -> np.ndarray:
    """The row and the column of each θ, in the block-diagonal matrix of all the terms' Λ."""
    cells, corner = [], 0
    for term in model.terms:
        cells += [(corner + i, corner + j) for i, j, _ in term.cells]
        corner += len(term.pattern)
    return np.array(cells).T
