"""Tests and intervals for fixed effects, on Satterthwaite's degrees of freedom."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from timecourse.checks import tail_area
from timecourse.mixed.estimate import Estimate

# Made once: pandas takes longer over a list of names than over the rest of a small table.
_T_COLUMNS = pd.Index(["estimate", "se", "df", "t", "p", "low", "high"])


def fixed_covariance(estimate: Estimate) -> np.ndarray:
    """cov(β) on the model's q."""
    p = len(estimate.model.ols)
    return estimate.optimum.point.carried[1:].reshape(p, p)


def satterthwaite(estimate: Estimate, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row w of ``weights``, the variance f of w′β on the model's q, and its degrees of freedom.

    df = 2 / var(log f). With σ² profiled out, var(log f) = g′ cov(x) g + 2 / ν, where g = ∂ log f / ∂x.
    """
    optimum, p = estimate.optimum, weights.shape[1]
    variance = np.vecdot(weights @ fixed_covariance(estimate), weights)
    if estimate.by_gcv:
        return variance, np.full(len(weights), estimate.model.n - estimate.model.gcv_parts(estimate.x)[1])
    slopes = np.array([np.vecdot(weights @ slope.reshape(p, p), weights) for slope in optimum.slopes[:, 1:]])
    g = slopes.reshape(-1, len(weights)) / np.where(variance > 0, variance, np.inf)
    return variance, 2 / (((optimum.covariance @ g) * g).sum(axis=0) + 2 / estimate.model.nu)


def t_table(names: Sequence, estimate: np.ndarray, variance: np.ndarray, df: np.ndarray, level: float) -> pd.DataFrame:
    se = np.sqrt(variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimate / se
    margin = -special.stdtrit(df, tail_area(level)) * se
    columns = [estimate, se, df, t, 2 * special.stdtr(df, -np.abs(t)), estimate - margin, estimate + margin]
    return pd.DataFrame(np.array(columns).T, names, _T_COLUMNS.view(), copy=False)


def f_test(estimate: Estimate, beta: np.ndarray, weights: np.ndarray) -> pd.Series:
    """The test that every row of ``weights`` times β is zero.

    It is split into independent t tests, and the F is given the mean that their squares have (Fai and Cornelius, 1996).
    """
    covariance = weights @ fixed_covariance(estimate) @ weights.T
    # Splitting the correlation matrix, not the covariance, keeps the result free of the predictors' units.
    weights = weights / np.sqrt(covariance.diagonal())[:, None]
    values, vectors = np.linalg.eigh(weights @ fixed_covariance(estimate) @ weights.T)
    independent = vectors[:, values > 1e-12 * values[-1]].T @ weights
    variance, df = satterthwaite(estimate, independent)
    rank, f = len(df), float(np.mean((independent @ beta) ** 2 / variance))
    mean = np.mean(df / (df - 2)) if df.min() > 2 else np.inf
    denominator = 2 * mean / (mean - 1) if np.isfinite(mean) else df.min()
    return pd.Series({"F": f, "df_num": rank, "df": denominator, "p": special.fdtrc(rank, denominator, f)})
