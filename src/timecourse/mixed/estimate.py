"""Search for a model's variance parameters, and hold what the search found."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from timecourse.checks import DataError
from timecourse.mixed.identify import require_identified
from timecourse.mixed.model import Model
from timecourse.mixed.moments import moment_start
from timecourse.mixed.optimise import Optimum, Point, descend, minimise, newton
from timecourse.mixed.terms import Term

# On the solver's scale, a θ this small moves a group's prediction by a millionth of its own evidence.
ZERO = 1e-3
SMALL_STUDY = 500  # rows
FAR = 3.5  # times the usual start: random effects about thirty times the error of a group's own estimate


@dataclass
class Estimate:
    model: Model
    optimum: Optimum
    by_gcv: bool = False

    @cached_property
    def x(self) -> np.ndarray:
        """The optimum, with rounding error at the boundary set to an exact zero."""
        x = self.optimum.point.x.copy()
        thetas = x[: self.model.n_free]
        thetas[np.abs(thetas) < 1e-5] = 0.0
        return x

    @property
    def sigma2(self) -> float:
        return float(self.optimum.point.carried[0])

    @property
    def phi(self) -> np.ndarray:
        return self.model.split(self.x)[1]

    def thetas(self, x: np.ndarray | None = None) -> list[tuple[Term, np.ndarray]]:
        """Each term with its θ."""
        theta = self.model.split(self.x if x is None else x)[0]
        return [
            (term, theta[place.theta]) for term, place in zip(self.model.terms, self.model.layout.places, strict=True)
        ]

    @cached_property
    def singular(self) -> bool:
        factors = [term.factor(theta) for term, theta in self.thetas() if not term.is_smooth]
        return any(lapack.dgesdd(factor, compute_uv=False)[1][-1] < ZERO for factor in factors)


def estimate(model: Model, by_gcv: bool = False, check_design: bool = True) -> Estimate:
    if by_gcv:
        optimum = minimise(model.gcv, model.start, model.curvature, step=1e-3)
    else:
        optimum = _best_optimum(model)
        if model.reml and any(term.held for term in model.terms):
            # The likelihood's σ² counts the penalty as misfit, which is right only for a λ that it chose itself.
            squares, edf, _ = model.gcv_parts(optimum.point.x)
            ratio = squares / (model.n - edf) / optimum.point.carried[0]
            optimum.point.carried *= ratio
            optimum.slopes *= ratio
    found = Estimate(model, optimum, by_gcv)
    # A design that cannot identify the model always shows in one of these ways, so a good fit skips the check.
    if check_design and (optimum.is_flat or not optimum.converged or found.singular):
        require_identified(model)
    variances = found.sigma2 * model.noise.ratios(found.phi) ** 2
    if not optimum.converged and variances.min() < 1e-9 * variances.max():
        noise, least = model.noise, variances.argmin()
        raise DataError(
            f"The model reproduces exactly the {noise.counts[least]:,} rows with {noise.variance_by} = "
            f"{noise.stratum_names[least]}, which leaves them no variance of their own: merge that level with another."
        )
    if not optimum.converged and not found.sigma2 > 1e-9 * model.unit**2:
        raise DataError(
            f"The model reproduces {model.formula.outcome.text!r} exactly, which leaves no residual variance: "
            "check that it varies within groups, and that rows are not duplicated."
        )
    if not optimum.converged and model.noise.is_degenerate(found.phi):
        raise DataError(
            f"The likelihood has no maximum: under {model.noise.spec}, some residuals predict others exactly. "
            "Too few series have all the times, so use a simpler structure."
        )
    return found


def _best_optimum(model: Model) -> Optimum:
    """The highest of several maxima.

    With the lagged outcome as a predictor there are often two: the lag stands in for the random effects at one, which
    is on the boundary, and not at the other. A small study that barely determines its variances can have others
    anywhere, so it gets more starts.
    """
    search = partial(minimise, model.deviance, curvature=model.curvature)
    search = partial(search, objectives=model.deviances) if model.is_light else search

    def better_from(start: Point) -> Optimum:
        point = descend(model.deviance, start, np.diag(model.curvature))
        return search(point.x) if point.value < best.point.value - 1e-4 else best

    moments = moment_start(model) if model.is_light and not model.smooths else None
    near = None if moments is None else newton(model.deviances, moments, model.curvature)
    best = near or search(model.start)
    if model.smooths:
        return best
    is_theta, phi = np.arange(len(model.start)) < model.n_free, best.point.x[model.n_free :]
    if model.n_free and model.deviance_without_effects(phi) < best.point.value - 1e-4:
        best = search(np.where(is_theta, 0.0, best.point.x))
    if Estimate(model, best).singular:
        far = model.deviance(np.where(is_theta, model.start * FAR, model.start))
        if _coefficients_differ(model, best.point, far):
            best = better_from(far)
    if model.n > SMALL_STUDY or not (best.is_flat or (best.covariance.diagonal() > 0.25).any()):
        return best
    for stretch, shift in [(0.2, 1.0), (2.5, -1.0), (0.2, -1.0), (2.5, 1.0)][: 2 if is_theta.all() else 4]:
        best = better_from(model.deviance(np.where(is_theta, model.start * stretch, model.start + shift)))
    return best


def _coefficients_differ(model: Model, point: Point, far: Point) -> bool:
    """Whether β, where each group is left to its own data, is further from ``point``'s than chance would put it."""
    p = len(model.ols)
    shift = (np.asarray(far.profiled) - point.profiled) * model.unit
    return bool(np.isfinite(far.value) and shift @ np.linalg.solve(far.carried[1:].reshape(p, p), shift) > 2 * p)
