"""The variance parameters as readers know them, and their large-sample covariance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from timecourse.mixed.estimate import Estimate
from timecourse.slopes import jacobian


class Key(NamedTuple):
    kind: str  # "var", "cov", "corr", or "residual" for a parameter of the residual correlation
    group: str
    term: str
    other: str = ""

    def __str__(self) -> str:
        terms = ", ".join(filter(None, [self.term, self.other]))
        return self.term if self.kind == "residual" else f"{self.kind}[{': '.join(filter(None, [self.group, terms]))}]"


def components(estimate: Estimate, z: np.ndarray | None = None) -> dict[Key, float]:
    """Every variance, covariance and correlation at z = (x, log σ²); by default, at the estimate."""
    z = centre_of(estimate) if z is None else z
    noise, sigma2, found = estimate.model.noise, np.exp(z[-1]), {}
    for term, theta in estimate.thetas(z[:-1]):
        if term.is_smooth:
            continue
        g = sigma2 * term.covariance(theta)
        for i, name in enumerate(term.names):
            found[Key("var", term.label, name)] = g[i, i]
            for j in np.flatnonzero(term.pattern[i, :i] >= 0):
                product = g[i, i] * g[j, j]
                found[Key("cov", term.label, term.names[j], name)] = g[i, j]
                found[Key("corr", term.label, term.names[j], name)] = g[i, j] / np.sqrt(product) if product else np.nan
    phi = estimate.model.split(z[:-1])[1]
    for name, ratio in zip(noise.stratum_names, noise.ratios(phi), strict=True):
        found[Key("var", "Residual", name)] = sigma2 * ratio**2
    return found | {Key("residual", "Residual", name): value for name, value in noise.describe(phi).items()}


def index_of(keys: list[tuple], names: list[str]) -> pd.MultiIndex:
    """As ``MultiIndex.from_tuples``, which alone would take a fifth of a small fit's time."""
    levels = [list(dict.fromkeys(key[i] for key in keys)) for i in range(len(names))]
    codes = [np.array([level.index(key[i]) for key in keys], np.intp) for i, level in enumerate(levels)]
    return pd.MultiIndex([pd.Index(level, object) for level in levels], codes, names=names, verify_integrity=False)


def centre_of(estimate: Estimate) -> np.ndarray:
    return np.append(estimate.x, np.log(estimate.sigma2))


def search_covariance(estimate: Estimate) -> np.ndarray:
    """cov(z). Given x, log σ² has variance 2 / ν; and its best value moves with x."""
    along = np.column_stack([np.eye(len(estimate.x)), estimate.optimum.slopes[:, 0] / estimate.sigma2])
    covariance = along.T @ estimate.optimum.covariance @ along
    covariance[-1, -1] += 2 / estimate.model.nu
    return covariance


def component_covariance(estimate: Estimate) -> np.ndarray:
    """The large-sample covariance of ``components``, by the delta method."""
    centre = centre_of(estimate)
    slopes = jacobian(lambda z: np.array([*components(estimate, z).values()]), centre, 1e-6)
    return slopes @ search_covariance(estimate) @ slopes.T
