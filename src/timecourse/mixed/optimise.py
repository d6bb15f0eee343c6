"""Find the minimum of a deviance, and check that it is one.

Λ is unconstrained, so a variance of zero is an ordinary point where the gradient always vanishes, whether or not it is
a minimum. The search therefore ends only when the Hessian, from differences of the exact gradient, agrees; and it
leaves a saddle along the direction that curves down. A library's line search would also stop at the infinite
deviance of an impossible banded correlation, where this one steps back.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

MAX_ITERATIONS = 1_000
MAX_NEWTON_STEPS = 8
TOLERANCE = 1e-6  # the fall in deviance that a Newton step may still promise
STEP = 1e-6
FLAT = 1e-3  # a share of the rough curvature
REACH = 0.5  # how far in x Newton's steps may go from their start
SETTLED = 1e-4  # a move in x that changes no printed digit


@dataclass
class Point:
    """The deviance at ``x``, and in ``carried`` any results whose derivatives the caller will want."""

    x: np.ndarray
    value: float
    gradient: np.ndarray
    carried: np.ndarray = field(default_factory=lambda: np.empty(0))
    profiled: np.ndarray | None = None  # the parameters that were solved for, given x


class Points(NamedTuple):
    """The same at several x, a row for each."""

    x: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    carried: np.ndarray
    profiled: np.ndarray

    def first(self) -> Point:
        return Point(self.x[0], float(self.value[0]), self.gradient[0], self.carried[0], self.profiled[0])


Objective = Callable[[np.ndarray], Point]
Objectives = Callable[[np.ndarray], Points]


@dataclass
class Optimum:
    point: Point
    converged: bool
    covariance: np.ndarray  # of x: twice the inverse Hessian, without its flat directions
    slopes: np.ndarray  # the derivatives of ``point.carried``, a row for each x
    is_flat: bool  # whether the deviance barely changes in some direction


def neighbourhood(x: np.ndarray) -> np.ndarray:
    """x, and then x with each of its entries moved a little."""
    return x + STEP * np.eye(len(x) + 1, len(x), -1)


def newton(objectives: Objectives, start: np.ndarray, curvature: np.ndarray) -> Optimum | None:
    """The minimum near a good start, in three or four calls. None unless the way is short, downhill and well curved.

    Each call takes a whole neighbourhood, so the Hessian comes with the gradient.
    """
    x, before, flat = start, np.inf, np.diag(FLAT * curvature)
    for _ in range(MAX_NEWTON_STEPS):
        points = objectives(neighbourhood(x))
        point = points.first()
        hessian, slopes = _differences(point, points.gradient[1:], points.carried[1:], STEP)
        if not point.value < before + TOLERANCE / 100 or lapack.dpotrf(hessian - flat)[1]:
            break
        direction = _solve(hessian, point.gradient)
        is_settled = np.abs(direction).max() < SETTLED / 20 and point.gradient @ direction < TOLERANCE
        if is_settled and _is_level(point, curvature):
            return Optimum(point, True, _solve(hessian, 2 * np.eye(len(x))), slopes, False)
        x, before = x - direction, point.value
        if np.abs(x - start).max() > REACH:
            break
    return None


def minimise(
    objective: Objective,
    start: np.ndarray,
    curvature: np.ndarray,
    step: float = STEP,
    objectives: Objectives | None = None,
) -> Optimum:
    """The minimum from any start. ``objectives``, if given, is a faster way to several points.

    ``curvature`` is a rough Hessian diagonal; it sets the scale on which directions count as flat.
    """
    point = objective(start)
    if not len(start):
        return Optimum(point, True, np.empty((0, 0)), np.empty((0, len(point.carried))), False)
    scale = np.sqrt(curvature)
    hessian = np.diag(curvature)
    converged = is_polished = False
    for _ in range(20):
        before = point.value
        point = descend(objective, point, hessian)
        near = _at_each(objective, objectives, point.x + step * np.eye(len(start)))
        hessian, slopes = _differences(point, *near, step)
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        hessian = (vectors * np.maximum(np.abs(values), 1e-6)) @ vectors.T * scale * scale[:, None]
        downhill = _leave_saddle(objective, point, vectors[:, 0] / scale) if values[0] < -1e-6 else None
        if downhill is not None:
            point = downhill
        elif _promise(point, hessian) < 10 * TOLERANCE:
            polished = _polish(objective, point, hessian, curvature)
            converged, moved = _is_level(polished, curvature), np.abs(polished.x - point.x).max()
            point = polished
            if moved < SETTLED or is_polished:
                break
            is_polished = True  # once more round, for the Hessian at the new place
        elif point.value >= before:
            # Rounding in the deviance can hide the last small gain, which the gradient still shows.
            trial = objective(point.x - _solve(hessian, point.gradient))
            is_sound = trial.value < point.value + 1_000 * TOLERANCE
            if not (is_sound and _promise(trial, hessian) < _promise(point, hessian) / 10 < 1_000 * TOLERANCE):
                break
            point = trial
    curved = vectors[:, values > 1e-6] / scale[:, None]
    return Optimum(point, converged, 2 * (curved / values[values > 1e-6]) @ curved.T, slopes, values[0] < FLAT)


def descend(objective: Objective, point: Point, hessian: np.ndarray) -> Point:
    """Quasi-Newton steps, from a first guess at the Hessian, until they promise or give nothing more."""
    for _ in range(MAX_ITERATIONS):
        direction = -_solve(hessian, point.gradient)
        if not -point.gradient @ direction > max(TOLERANCE / 100, 1e-13 * abs(point.value)):
            break
        following = _step_back(objective, point, direction / max(1.0, np.abs(direction).max()))
        if following is None:
            break
        hessian = _updated(hessian, following.x - point.x, following.gradient - point.gradient)
        point = following
    return point


def _updated(hessian: np.ndarray, s: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A positive definite guess at the Hessian, after a step ``s`` that changed the gradient by ``y``."""
    expected = hessian @ s
    miss, assumed, found = y - expected, s @ expected, s @ y
    # The rank-one update learns faster than BFGS, and is safe where it changes the determinant moderately.
    is_defined = (found - assumed) ** 2 > 1e-6 * (miss @ miss) * (s @ s)
    if is_defined and 0.2 < 1 + miss @ _solve(hessian, miss) / (found - assumed) < 10:
        return hessian + miss[:, None] * miss / (found - assumed)
    if found < 0.2 * assumed:  # Powell's damping
        y = expected + miss * 0.8 * assumed / (assumed - found)
    return hessian + y[:, None] * y / (s @ y) - expected[:, None] * expected / assumed


def _promise(point: Point, hessian: np.ndarray) -> float:
    """Twice the fall in deviance that a Newton step promises."""
    return point.gradient @ _solve(hessian, point.gradient)


def _is_level(point: Point, curvature: np.ndarray) -> bool:
    """Where rounding has taken over, differences give a huge Hessian, and by that any gradient would look small."""
    return bool(np.isfinite(point.value) and (point.gradient**2 / curvature).sum() < 1e-3)


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    # At these sizes np.linalg.solve spends most of its time on checks.
    return lapack.dgesv(matrix, vector)[2]


def _step_back(objective: Objective, point: Point, direction: np.ndarray) -> Point | None:
    for _ in range(20):
        trial, slope = objective(point.x + direction), point.gradient @ direction
        if trial.value < point.value + 1e-4 * slope:
            return trial
        # The minimum of the parabola through what is known, within bounds.
        direction = direction * min(max(-slope / (2 * (trial.value - point.value - slope)), 0.1), 0.5)
    return None


def _at_each(objective: Objective, objectives: Objectives | None, xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, and what is carried, at each row."""
    if objectives:
        together = objectives(xs)
        return together.gradient, together.carried
    points = [objective(x) for x in xs]
    return np.array([point.gradient for point in points]), np.array([point.carried for point in points])


def _differences(
    point: Point, gradients: np.ndarray, carried: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian, and the slopes of what is carried, from a step along each axis."""
    changes = gradients - point.gradient
    return (changes + changes.T) / (2 * step), (carried - point.carried) / step


def _leave_saddle(objective: Objective, point: Point, direction: np.ndarray) -> Point | None:
    direction = direction / np.abs(direction).max() * (-1 if point.gradient @ direction > 0 else 1)
    for length in (0.5, 0.15, 0.04, 0.01):
        trial = objective(point.x + length * direction)
        if trial.value < point.value - TOLERANCE / 10:
            return trial
    return None


def _polish(objective: Objective, point: Point, hessian: np.ndarray, curvature: np.ndarray) -> Point:
    """Newton steps. They gain digits, and they take a variance that belongs at zero all the way there."""
    for _ in range(8):
        direction, is_level = -_solve(hessian, point.gradient), _is_level(point, curvature)
        if np.abs(direction).max() < SETTLED / 20 and is_level:
            break
        trial = objective(point.x + direction)
        # Across a very narrow valley, the step to its floor gains less than the deviance's rounding error.
        if not trial.value < point.value + (TOLERANCE / 100 if is_level else 100 * TOLERANCE):
            break
        point = trial
    return point
