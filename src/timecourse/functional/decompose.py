"""Two ways to y(u) = μ(u) + Σ ξₖ φₖ(u) + e, with ∫ φₖ² = 1 over u from 0 to 1 and var(ξₖ) = λₖ."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.interpolate import make_interp_spline

from timecourse.checks import DataError, per_group
from timecourse.functional.readings import GRID, Readings, trapezoid_weights
from timecourse.mixed import bases, mixed

MAX_SIDE = 2_000
SIZES = (3, 4, 5, 6, 8, 10, 12, 15)
MEAN_SIZE = 20
SMALLEST = 0.01  # a component with less than this share of the first one's SD is taken for zero
MAX_ITERATIONS = 500
ROUGH, FINE = 1e-2, 1e-4  # the gain in log-likelihood at which EM stops: for each basis tried, and for the best
# What a parameter costs when bases are compared. AIC's 2 overfits small samples; BIC's log n underfits large ones,
# since no spline is the true curve.
CHARGE = 4


@dataclass
class Decomposition:
    method: str
    grid: np.ndarray
    curves: Callable[[np.ndarray], np.ndarray]  # μ, then each φ, a column each
    variances: np.ndarray
    scores: np.ndarray
    noise: float  # var(e)
    converged: bool = True


def on_common_grid(data: Readings) -> Decomposition:
    """The eigenvectors of the sample covariance, less the noise on its diagonal, under the trapezoid rule."""
    n, u = len(data.people), data.times
    data.require_room(len(data.y))
    if min(n, len(u)) > MAX_SIDE:
        raise DataError(
            f"There are {n:,} curves of {len(u):,} points, and one of the two may be at most {MAX_SIDE:,}: "
            f"average over short stretches of {data.time!r}."
        )
    mean, weights = data.y.reshape(n, -1).mean(axis=0), trapezoid_weights(u)
    centred = data.y.reshape(n, -1) - mean
    data.require_differences(centred)
    _, singular, vectors = np.linalg.svd(centred * np.sqrt(weights / (n - 1)), full_matrices=False)
    noise = _noise(centred, u)
    # Noise alone gives eigenvalues up to this edge (Marchenko and Pastur's), and more of them on a finer grid.
    edge = noise * np.median(weights) * (1 + np.sqrt(len(u) / (n - 1))) ** 2
    vectors = vectors[: max(np.sum(singular**2 > max(edge, 1e-10 * singular[0] ** 2)), 1)]
    variances = (singular[: len(vectors)] ** 2 - noise * vectors**2 @ weights).clip(0)
    order = np.argsort(-variances)[: max(np.count_nonzero(variances), 1)]
    modes = (vectors[order] / np.sqrt(weights)).T
    curves = make_interp_spline(u, np.column_stack([mean, modes]), k=1)
    return Decomposition("a common grid", u, curves, variances[order], centred * weights @ modes, noise)


def _noise(centred: np.ndarray, u: np.ndarray) -> float:
    """The lesser of two estimates, both of which real features can only inflate.

    One is from each point's distance to the line through its neighbours, and suits a fine grid. The other is what
    three components leave, and suits a coarse one.
    """
    (n, m), share = centred.shape, np.diff(u)[:-1] / (u[2:] - u[:-2])
    off = centred[:, 1:-1] - (1 - share) * centred[:, :-2] - share * centred[:, 2:]
    local = np.sum(off**2 / (1 + share**2 + (1 - share) ** 2)) / ((n - 1) * (m - 2))
    q = min(3, n - 2, m - 1)
    return float(min(local, np.sum(linalg.svdvals(centred)[q:] ** 2) / ((n - 1 - q) * (m - q))))


def at_own_times(data: Readings) -> Decomposition:
    """Each curve is a spline with random coefficients, whose covariance G is free (Rice and Wu, 2001).

    In an orthonormal basis the eigenvectors of G are the φ, and the scores are BLUPs. The basis grows until its
    score has failed three times running to improve.
    """
    n, rows = len(data.people), len(data.y)
    data.require_room(max(SIZES[-1] ** 2 * n, MEAN_SIZE * rows))
    if rows - n < 10:
        raise DataError(
            f"There are only {rows:,} rows for {n:,} values of {data.person!r}: to show how curves vary, more people "
            "need two readings or more. Check that the data are in long form."
        )
    if 2 * len(data.times) <= rows:  # times are shared, so readings can be compared without a model
        time = data.times.searchsorted(data.u)
        data.require_differences(data.y - per_group(data.y, time)[time])
    grid = np.linspace(0, 1, GRID)
    left, mean = _pooled_mean(data, grid)
    data.require_differences(left)
    unit, fits = left.std(), []
    for size in (size for size in SIZES if size <= len(data.times)):
        basis = bases.cyclic(size + 1, 1.0) if data.is_cyclic else bases.cubic_regression(data.times, size)
        mixing = np.linalg.inv(np.linalg.qr(basis(grid) * np.sqrt(trapezoid_weights(grid))[:, None], mode="r"))
        fits.append((_RandomCurves(basis(data.u) @ mixing, left / unit, data.counts), basis(grid) @ mixing))
        if np.argmin([fit.score for fit, _ in fits]) < len(fits) - 3:
            break
    best, on_grid = min(fits, key=lambda pair: pair[0].score)
    best.climb(FINE)
    vectors, sds, _ = np.linalg.svd(best.root)
    kept = sds >= SMALLEST * sds[0]
    values = np.column_stack([mean + unit * on_grid @ best.shift, on_grid @ vectors[:, kept]])
    variances = (unit * sds[kept]) ** 2 * n / (n - 1)  # as in a sample variance, the mean has cost one curve
    return Decomposition(
        f"a spline of {len(sds)} random coefficients", grid, make_interp_spline(grid, values), variances,
        unit * best.effects @ vectors[:, kept], unit**2 * best.noise, best.converged,
    )  # fmt: skip


def _pooled_mean(data: Readings, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The readings less a penalised spline through them all, and that spline on the grid."""
    k = min(len(data.times) + data.is_cyclic, MEAN_SIZE)
    smooth = f"s(u, k={k}, bs='cc', period=1)" if data.is_cyclic else f"s(u, k={k}, bs='cr')"
    frame = pd.DataFrame({"u": data.u, "y": data.y, "id": data.who})
    fit = mixed(f"y ~ {smooth} + (1 | id)", frame)
    at_rows, on_grid = (fit.predict(new, population=True) for new in (frame, pd.DataFrame({"u": grid})))
    return data.y - np.asarray(at_rows), np.asarray(on_grid)


class _RandomCurves:
    """yᵢ = Bᵢ(shift + Λzᵢ) + e with z ~ N(0, I), by maximum likelihood.

    G = ΛΛ′ has up to 120 parameters and is usually singular, which suits EM better than the mixed models' search.
    Each step regresses y on the predicted z, then moves their mean and covariance into the shift and Λ; without that
    second move EM would crawl (Liu, Rubin and Wu, 1998). No step touches the rows.

    ``score`` is the error in predicting each reading from the person's others, plus a charge for each parameter. The
    likelihood itself would choose badly: where the noise is uneven, it rewards a wiggly basis for imitating that.
    """

    def __init__(self, basis: np.ndarray, y: np.ndarray, counts: np.ndarray) -> None:
        (rows, k), n = basis.shape, len(counts)
        sums = sparse.csr_array((np.ones(rows), np.arange(rows), np.append(0, counts.cumsum())))
        self.p = np.stack([sums @ (basis * column[:, None]) for column in basis.T], axis=1)  # B′B for each person
        self.c, self.squares, self.rows = sums @ (basis * y[:, None]), y @ y, rows
        self.shift, self.root, self.noise = np.zeros(k), np.eye(k) / np.sqrt(2 * k), 0.5
        covariance = self.climb(ROUGH)
        who, uncertain = np.repeat(np.arange(n), counts), self.root @ covariance @ self.root.T / self.noise
        leverage = sum(np.einsum("ra,ra->r", basis, uncertain[who, j]) * basis[:, j] for j in range(k))
        left_out = (y - np.einsum("ra,ra->r", basis, self.shift + self.effects[who])) / (1 - leverage)
        rank = np.linalg.matrix_rank(self.root, rtol=SMALLEST)
        self.score = rows * np.log(np.mean(left_out**2)) + CHARGE * (k + k * rank - rank * (rank - 1) / 2)

    def climb(self, tolerance: float) -> np.ndarray:
        """Take EM steps until they gain little, and return the covariance of each person's z."""
        before, self.converged = -np.inf, False
        for _ in range(MAX_ITERATIONS):
            z, covariance, loglik = self._expect()
            self.effects = z @ self.root.T
            if loglik - before < tolerance * max(1, len(z) / 100):
                self.converged = True
                break
            before = loglik
            self._maximise(z, covariance)
        return covariance

    def _expect(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The mean and covariance of each person's z, and the log-likelihood."""
        left = self.c - self.p @ self.shift
        a = np.eye(len(self.root)) + self.root.T @ self.p @ self.root / self.noise
        covariance, pull = np.linalg.inv(a), left @ self.root / self.noise
        z = np.einsum("iab,ib->ia", covariance, pull)
        squares = (self.squares - (self.c + left).sum(axis=0) @ self.shift) / self.noise - np.sum(z * pull)
        return z, covariance, -(self.rows * np.log(self.noise) + np.linalg.slogdet(a)[1].sum() + squares) / 2

    def _maximise(self, z: np.ndarray, covariance: np.ndarray) -> None:
        (n, k), z1 = z.shape, np.column_stack([np.ones(len(z)), z])
        moments = z1[:, :, None] * z1[:, None, :]
        moments[:, 1:, 1:] += covariance
        normal = (moments.reshape(n, -1).T @ self.p.reshape(n, -1)).reshape(k + 1, k + 1, k, k)
        target = (z1.T @ self.c).ravel()
        solved = np.linalg.solve(normal.transpose(0, 2, 1, 3).reshape(len(target), -1), target)
        # Curves with no noise at all would take the variance to zero, and the likelihood to infinity.
        self.noise = max((self.squares - solved @ target) / self.rows, 1e-7)
        shift, root = solved[:k], solved[k:].reshape(k, k).T
        centre = z.mean(axis=0)
        spread = moments[:, 1:, 1:].mean(axis=0) - centre[:, None] * centre
        self.shift, self.root = shift + root @ centre, root @ np.linalg.cholesky(spread)
