"""Search for a model's variance parameters, and hold what the search found."""

from dataclasses import dataclass
from functools import cached_property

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
GAIN = 1e-4  # the fall in deviance that counts as another maximum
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
    def on_boundary(self) -> list[Term]:
        """The terms with groups whose covariance is singular."""
        factors = [(term, term.factor(theta)) for term, theta in self.thetas() if term.grouping.names]
        return [term for term, factor in factors if lapack.dgesdd(factor, compute_uv=False)[1][-1] < ZERO]

    @property
    def singular(self) -> bool:
        return any(not term.is_smooth for term in self.on_boundary)


def estimate(model: Model, by_gcv: bool = False, check_design: bool = True) -> Estimate:
    if by_gcv:
        found = Estimate(model, minimise(model.gcv, model.start, model.curvature, step=1e-3), by_gcv)
    else:
        found = _best_estimate(model)
    optimum = found.optimum
    if model.reml and not by_gcv and any(term.held for term in model.terms):
        # The likelihood's σ² counts the penalty as misfit, which is right only for a λ that it chose itself.
        squares, edf, _ = model.gcv_parts(optimum.point.x)
        ratio = squares / (model.n - edf) / optimum.point.carried[0]
        optimum.point.carried *= ratio
        optimum.slopes *= ratio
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


def _best_estimate(model: Model) -> Estimate:
    """The highest of several maxima.

    With the lagged outcome as a predictor there are often two: the lag stands in for the random effects at one, which
    is on the boundary, and not at the other. A small study that barely determines its variances can have others
    anywhere, so it gets more starts.
    """
    objectives = model.deviances if model.is_light else None

    def search(start: np.ndarray) -> Estimate:
        return Estimate(model, minimise(model.deviance, start, model.curvature, objectives=objectives))

    def better(found: Estimate, start: Point) -> Estimate:
        point = descend(model.deviance, start, np.diag(model.curvature))
        return search(point.x) if point.value < found.optimum.point.value - GAIN else found

    moments = moment_start(model) if model.is_light and not model.smooths else None
    near = None if moments is None else newton(model.deviances, moments, model.curvature)
    best = Estimate(model, near) if near else search(model.start)

    is_effect, without = model.is_effect, np.where(model.is_effect, 0.0, best.x)
    if is_effect.any() and model.value_at(without) < best.optimum.point.value - GAIN:
        best = search(without)
    if best.on_boundary:
        far = model.deviance(np.where(is_effect, model.start * FAR, model.start))
        if _coefficients_differ(model, best.optimum.point, far):
            best = better(best, far)

    is_loose = best.optimum.is_flat or (best.optimum.covariance.diagonal() > 0.25).any()
    if is_loose and model.n <= SMALL_STUDY and not model.smooths:
        for stretch, shift in [(0.2, 1.0), (2.5, -1.0), (0.2, -1.0), (2.5, 1.0)][: 2 if is_effect.all() else 4]:
            best = better(best, model.deviance(np.where(is_effect, model.start * stretch, model.start + shift)))
    return best


def _coefficients_differ(model: Model, point: Point, far: Point) -> bool:
    """Whether β, where each group is left to its own data, is further from ``point``'s than chance would put it."""
    p = len(model.ols)
    shift = (np.asarray(far.profiled) - point.profiled) * model.unit
    return bool(np.isfinite(far.value) and shift @ np.linalg.solve(far.carried[1:].reshape(p, p), shift) > 2 * p)
