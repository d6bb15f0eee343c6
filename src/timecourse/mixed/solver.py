"""Eliminate the levels one at a time, then run the same steps backwards.

For one group, let P = Z′Z and K = Z′O, where O holds the columns of all outer levels, ending with X and y.
Integrating out the group's coefficients b ~ N(0, σ²ΛΛ′)

    adds  log|A|   to log|V|,          A = I + Λ′PΛ,
    takes K′TK     from O′O,           T = ΛA⁻¹Λ′.

What is left after the last level is F = [X y]′V⁻¹[X y], with V = cov(y) / σ².

Backwards, S is the derivative of log|V| + tr(S_F F) with respect to the cross-products. From S_O of the outer levels,

    S_K = −TK S_O,      S_P = T + TK S_O K′T,      ∂/∂Λ = 2 Σ (P − (I − PT) K S_O K′) ΛA⁻¹.

The seed S_F chooses what S means. With v = (−β, 1): vv′ puts −b̂ in the last column of S_K; zero makes σ²S_P the
covariance of b given β; and the inverse of F's X block makes σ²S the joint covariance of all coefficients.

A pass through a small model is mostly the cost of calling NumPy, so it can try several θ for little more than one.
Each group then stands in its stack once for each trial, side by side, and every result has the trial as its last axis.
"""

from collections.abc import Iterator

import numpy as np

from timecourse.mixed.blocks import by_trial, invert, multiply, premultiply, sum_products, transpose
from timecourse.mixed.level import Level
from timecourse.mixed.pairs import Pairs


class Elimination:
    """The forward pass at each column of θ. It raises ``LinAlgError`` where rounding has destroyed the likelihood."""

    def __init__(
        self, levels: list[Level], cross_products: list[np.ndarray], theta: np.ndarray, pairs: Pairs | None = None
    ) -> None:
        self.levels, self._pairs = levels, pairs
        self.n_theta, self.trials = theta.shape
        self.logdet = np.zeros(self.trials)
        self._steps = []
        blocks = [block if self.trials == 1 else block.repeat(self.trials, axis=2) for block in cross_products]
        for i, level in enumerate(levels[:-1]):
            q, (factor, transposed) = level.width, level.factors(theta)
            p, k = blocks[i][:, :q], blocks[i][:, q:]
            a = premultiply(transposed, transpose(premultiply(transposed, p)))
            np.einsum("iig->ig", a)[:] += 1
            a_inverse, logdets = invert(a)
            half = premultiply(factor, a_inverse)
            t = premultiply(factor, transpose(half))
            taken = pairs.taken(t) if pairs and i == 0 else _taken(t, k, level, levels[i + 1 :])
            blocks[i + 1 :] = map(np.subtract, blocks[i + 1 :], taken)
            self.logdet += level.weights.dot(logdets.reshape(-1, self.trials))
            self._steps.append((p, k, half, t))

        f = blocks[-1]
        self.fixed_inverse, self.fixed_logdet = invert(f[:-1, :-1])  # of X′V⁻¹X
        self.beta = multiply(self.fixed_inverse, f[:-1, -1:])[:, 0]
        self.rss = f[-1, -1] - np.vecdot(f[-1, :-1].T, self.beta.T)  # (y − Xβ)′V⁻¹(y − Xβ)
        if not self.rss.min() > 0:
            raise np.linalg.LinAlgError

    def backward(
        self, fixed: bool, residual: float | np.ndarray, innermost: bool = True
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """S for each level, and the gradient in θ, of log|V| + ``fixed`` · log|X′V⁻¹X| + ``residual`` · rss.

        The gradient does not need the ``innermost`` level's S, which is the largest. With ``pairs`` it is never made.
        """
        v = np.empty((len(self.beta) + 1, self.trials))
        v[:-1], v[-1] = -self.beta, 1.0
        seed = residual * v[:, None] * v
        if fixed:
            seed[:-1, :-1] += self.fixed_inverse
        adjoints, gradient = [seed], np.zeros((self.n_theta, self.trials))
        for i in reversed(range(len(self._steps))):
            level, (p, k, half, t) = self.levels[i], self._steps[i]
            slope = p * level.weights.repeat(self.trials)
            if self._pairs and i == 0:
                ksk = self._pairs.quadratic(adjoints)
                slope += multiply(p, multiply(t, ksk)) - ksk
            else:
                ks = times_adjoint(k, self.levels[i + 1 :], level.ancestors, adjoints)
                tks = multiply(t, ks)
                slope += multiply(multiply(p, tks) - ks, transpose(k))
                if i or innermost:
                    adjoints.insert(0, np.concatenate([t + multiply(tks, transpose(multiply(t, k))), -tks], axis=1))
            level.add_gradient(gradient, slope, half)
        return adjoints, 2 * gradient


def _taken(t: np.ndarray, k: np.ndarray, level: Level, outer_levels: list[Level]) -> Iterator[np.ndarray]:
    """Σ K′TK, as a block for each outer level."""
    tk = multiply(t, k)
    for outer, starts in zip(outer_levels, level.starts, strict=True):
        own = _within(outer.columns, level.columns.stop)
        yield sum_products(tk[:, own], k[:, own.start :], starts, t.shape[2] // level.size)


def times_adjoint(
    k: np.ndarray, levels: list[Level], groups: list[np.ndarray], adjoints: list[np.ndarray]
) -> np.ndarray:
    """``k[g] @ S``, where S is put together from the blocks of the groups, at each of ``levels``, that g lies in."""
    k, trials = transpose(k), adjoints[-1].shape[2]
    product = np.zeros(k.shape)
    for level, group, s in zip(levels, groups, adjoints, strict=True):
        own = _within(level.columns, levels[0].columns.start)
        if s.shape[2] > 1:
            s = by_trial(s, trials).take(group, axis=2).reshape(*s.shape[:2], -1)
        product[own.start :] += multiply(transpose(s), k[own])
        if own.stop < len(k):
            product[own] += multiply(s[:, level.width :], k[own.stop :])
    return transpose(product)


def _within(columns: slice, origin: int) -> slice:
    return slice(columns.start - origin, columns.stop - origin)
