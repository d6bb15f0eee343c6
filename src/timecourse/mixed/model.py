"""A formula bound to its rows, and its deviance.

    y = Xβ + Σ Z b + e,      b ~ N(0, σ²ΛΛ′),      e ~ N(0, σ²DRD),      V = cov(y) / σ².

β and σ² have closed forms given the rest, which leaves the profiled deviance

    log|V| + ν (1 + log(2π rss / ν)),

with ν = n for ML. REML adds log|X′V⁻¹X| and has ν = n − p. The search runs over x = (asinh θ, φ): linear in θ near
zero, so that it can reach a variance of zero, and logarithmic far from it.
"""

import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from timecourse.checks import DataError, Rows
from timecourse.formula import Design, Formula, Variable, orthonormalise
from timecourse.mixed.layout import Layout
from timecourse.mixed.noise import Noise
from timecourse.mixed.optimise import Point, Points
from timecourse.mixed.products import Constant, Solved, products
from timecourse.mixed.smooths import smooth_terms
from timecourse.mixed.solver import Elimination
from timecourse.mixed.terms import random_term


class Model:
    """X is held as ``q = X @ scaling``, with orthonormal columns, and y as its OLS residuals over their size."""

    def __init__(self, formula: Formula, rows: Rows, noise: Noise, reml: bool, select: bool) -> None:
        self.formula, self.noise, self.reml = formula, noise, reml
        self.n, self.n_dropped, self.index = len(rows), len(rows.data) - len(rows), rows.index
        self.kept_columns = rows.copy_columns()
        outcome = Variable(formula.outcome).numbers(rows)
        self.design, x = Design.learn(formula.fixed, rows)
        noise.start_from(outcome, x)
        self.terms = [random_term(spec, rows, noise.weights) for spec in formula.random]
        self.smooths = [smooth for spec in formula.smooths for smooth in smooth_terms(spec, rows, select)]
        names = list(self.design.names)
        for smooth in self.smooths:
            x = np.hstack([x, smooth.join(self.terms, x.shape[1])])
            names += [f"the straight part of {smooth.label}"] * (x.shape[1] - len(names))
        if not names:
            raise DataError("The model has no fixed effects: keep at least the intercept.")
        self.q, self.scaling = orthonormalise(x, names, "fixed effects")
        # log|X′X|, the part of the REML criterion that depends on how the fixed effects are coded.
        self.design_logdet = -2 * float(np.log(np.abs(self.scaling.diagonal())).sum())
        self.layout = Layout(self.terms, len(names), self.n, noise.series)

        theta = np.concatenate([np.empty(0), *(term.start for term in self.terms)])
        free, grouped, curvature = np.ones(len(theta), bool), np.empty(len(theta), bool), np.empty(len(theta))
        for term, place in zip(self.terms, self.layout.places, strict=True):
            free[place.theta][term.held] = False
            grouped[place.theta] = bool(term.grouping.names)
            curvature[place.theta] = 2.5 * term.grouping.size * (2 if term.is_smooth else 1)
        self._held, self._free = theta * ~free, np.eye(len(theta))[free]  # θ = held + sinh(x) · free
        self.n_free = len(self._free)
        self.start = np.concatenate([np.arcsinh(theta[free]), noise.start])
        self.curvature = np.concatenate([curvature[free], noise.curvature])
        # Which x belong to the effects of groups, and not to a population curve or the residuals.
        self.is_effect = np.concatenate([grouped[free], np.zeros(len(noise.start), bool)])
        self._set_outcome(outcome)

    def _set_outcome(self, y: np.ndarray) -> None:
        name = self.formula.outcome.text
        if y.min() == y.max():
            raise DataError(f"The outcome {name!r} is {y[0]:g} in every complete row: there is nothing to model.")
        self.y, self.ols = y, self.q.T @ y
        left = y - self.q @ self.ols
        self.unit = float(np.sqrt(left @ left / self.n))
        if self.unit <= 1e-13 * np.abs(y).max():
            raise DataError(f"The fixed effects reproduce {name!r} exactly: drop the term that it was computed from.")
        zs, groups = [term.z for term in self.terms], [term.grouping.codes for term in self.terms]
        assemble = partial(self.layout.assemble, zs, groups, np.column_stack([self.q, left / self.unit]))
        self._products = products(self.layout, self.noise, assemble)

    def changed(self, outcome: np.ndarray | None, reml: bool) -> "Model":
        """The same design with another outcome or criterion."""
        model = copy.copy(self)
        model.reml = reml
        if outcome is not None:
            model._set_outcome(outcome)
            model.kept_columns = self.kept_columns | {self.formula.outcome.text: outcome}
        return model

    @property
    def nu(self) -> int:
        return self.n - self.q.shape[1] * self.reml

    @property
    def data(self) -> pd.DataFrame:
        return pd.DataFrame(self.kept_columns, index=self.index)

    @property
    def is_light(self) -> bool:
        """Whether ``deviances`` takes several x, for little more than the cost of one."""
        return self.n_free > 0 and isinstance(self._products, Constant) and self._products.is_light

    def split(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """θ and φ, at one x or at each row of several."""
        return self._held + np.sinh(x[..., : self.n_free]).dot(self._free), x[..., self.n_free :]

    def eliminate(self, x: np.ndarray, compact: bool = False) -> Solved:
        theta, phi = self.split(x if x.ndim > 1 else x[None])
        return self._products.eliminate(theta.T, phi[0], compact)

    def deviance(self, x: np.ndarray, sigma2: float | None = None) -> Point:
        """−2 log-likelihood, at its best σ² or at the one given. It carries that best σ², then cov(β) on ``q``."""
        return self.deviances(x[None], sigma2).first()

    def deviances(self, x: np.ndarray, sigma2: float | None = None) -> Points:
        """The same at each row of ``x``. Only a light model takes more than one."""
        free, gradient = self.n_free, np.zeros(x.shape)
        try:
            with np.errstate(all="ignore"):
                solved, logdet, noise_gradient = self.eliminate(x, compact=True)
                best = solved.rss / self.nu
                relative = best if sigma2 is None else sigma2 / self.unit**2
                adjoints, in_theta = solved.backward(self.reml, 1 / relative, innermost=free < x.shape[1])
                gradient[:, :free] = self._free.dot(in_theta).T * np.cosh(x[:, :free])
                gradient[:, free:] = noise_gradient(adjoints)
        except np.linalg.LinAlgError:
            return self._impossible(x)
        value = self._value(logdet + solved.logdet, solved.fixed_logdet, solved.rss, relative)
        return Points(x, value, gradient, _carried(best * self.unit**2, solved), solved.beta.T)

    def value_at(self, x: np.ndarray) -> float:
        """The deviance alone."""
        if not (self.smooths or len(x) > self.n_free or x.any()):  # least squares, which is solved already
            return self._value(0.0, 0.0, self.n, self.n / self.nu)
        try:
            solved, logdet, _ = self.eliminate(x, compact=True)
        except np.linalg.LinAlgError:
            return np.inf
        return self._value(logdet + solved.logdet, solved.fixed_logdet, solved.rss, solved.rss / self.nu)[0]

    def _value(self, logdet: Any, fixed_logdet: Any, rss: Any, relative: Any) -> Any:
        """The deviance from its parts, as numbers or arrays. ``relative`` is σ² in the outcome's unit."""
        value = logdet + rss / relative + self.nu * np.log(2 * np.pi * self.unit**2 * relative)
        return value + (fixed_logdet + self.design_logdet) if self.reml else value

    def gcv_parts(self, x: np.ndarray) -> tuple[float, float, Elimination]:
        """The sum of squares of y − ŷ, and the trace of the hat matrix.

        Both follow from derivatives along θ: ½ θ·∂ of the log-determinants is the random terms' effective degrees of
        freedom, and −½ θ·∂ rss is the penalty that rss includes.
        """
        solved, theta = self.eliminate(x, compact=True)[0], self.split(x)[0]
        edf = theta @ solved.backward(True, 0.0, innermost=False)[1][:, 0] / 2
        penalty = edf - theta @ solved.backward(True, 1.0, innermost=False)[1][:, 0] / 2
        return (solved.rss[0] - penalty) * self.unit**2, len(self.ols) + edf, solved

    def gcv(self, x: np.ndarray) -> Point:
        """n log(RSS / (n − edf)²), which is on the scale of a deviance, with its gradient from differences."""

        def score(x: np.ndarray) -> float:
            squares, edf, _ = self.gcv_parts(x)
            return self.n * float(np.log(squares / (self.n - edf) ** 2))

        try:
            with np.errstate(invalid="raise", divide="raise"):
                squares, edf, solved = self.gcv_parts(x)
                gradient = np.array([score(x + h) - score(x - h) for h in 1e-3 * np.eye(len(x))]) / 2e-3
                return Point(x, score(x), gradient, _carried(squares / (self.n - edf), solved)[0], solved.beta[:, 0])
        except (np.linalg.LinAlgError, FloatingPointError):
            return self._impossible(x[None]).first()

    def _impossible(self, x: np.ndarray) -> Points:
        unknown = np.full((len(x), 1 + len(self.ols) ** 2), np.nan)
        return Points(x, np.full(len(x), np.inf), np.zeros(x.shape), unknown, unknown[:, : len(self.ols)])


def _carried(sigma2: float | np.ndarray, solved: Elimination) -> np.ndarray:
    carried = np.ones((1 + len(solved.beta) ** 2, solved.trials))
    carried[1:] = solved.fixed_inverse.reshape(-1, solved.trials)
    return (sigma2 * carried).T
