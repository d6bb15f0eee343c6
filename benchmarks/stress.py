"""Fit many small, awkward designs here and in lme4 or nlme, and compare the maxima.

    python benchmarks/stress.py [--designs 2200] [--seed 1]

Exits with 1 if any fit is worse than R's by more than 0.001, or is called converged and can still be improved.
"""

import argparse
import io
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import run_r
from page import write_section
from scipy.optimize import minimize
from tqdm import tqdm

import timecourse as tc

TOLERANCE = 1e-3
BY_WAVE = {"time": "wave", "by": "id"}


@dataclass
class Family:
    random: str
    options: dict
    nlme: str | None = None  # the rest of the call to lme; lme4 takes the formula as it is
    lagged: bool = False  # whether x is the outcome at the wave before


FAMILIES = {
    "intercept": Family("(1 | id)", {}),
    "slope": Family("(1 + time | id)", {}),
    "uncorrelated slope": Family("(1 + time || id)", {}),
    "two slopes": Family("(1 + time + x | id)", {}),
    "nested": Family("(1 + time | id) + (1 | site)", {}),
    "crossed": Family("(1 | id) + (1 | wave)", {}),
    "lagged outcome": Family("(1 | id)", {}, lagged=True),
    "ar1": Family("(1 | id)", {"residual": tc.ar1(**BY_WAVE)}, "~ 1 | id, corAR1(0.1, ~ wave | id)"),
    "slope and ar1": Family(
        "(1 + time | id)", {"residual": tc.ar1(**BY_WAVE)}, "~ time | id, corAR1(0.1, ~ wave | id)"
    ),
    "car1": Family("(1 | id)", {"residual": tc.car1(time="time", by="id")}, "~ 1 | id, corCAR1(0.2, ~ time | id)"),
    "variance_by": Family("(1 | id)", {"variance_by": "arm"}, "~ 1 | id, weights = varIdent(form = ~ 1 | arm)"),
}


def draw(rng: np.random.Generator, family: Family) -> pd.DataFrame:
    """Few, unequal groups with singletons; variances at or near zero; correlations and ρ near ±1."""
    people, waves = rng.choice([4, 6, 10, 20, 40]), rng.choice([5, 6, 8, 12])
    person, wave = np.divmod(np.arange(people * waves), waves)
    sds = rng.choice([0, 0.02, 0.3, 1, 5], size=5)
    r = rng.choice([-0.99, -0.5, 0, 0.5, 0.99])
    rho = rng.choice([-0.95, -0.5, 0, 0.5, 0.95]) if "residual" in family.options else 0
    noise, (a, b, c) = rng.normal(size=(people, waves)), rng.normal(size=(3, people))
    for t in range(1, waves):
        noise[:, t] = rho * noise[:, t - 1] + np.sqrt(1 - rho**2) * noise[:, t]
    time, x = wave + rng.choice([0, 0.4]) * rng.uniform(-1, 1, len(wave)), rng.normal(size=len(wave))
    site = person % rng.choice([2, 3])
    y = 0.2 * time + 0.5 * x + sds[0] * a[person] + noise.ravel() * np.where(person % 2, rng.choice([1, 1, 3]), 1)
    y += ("time" in family.random) * sds[1] * (r * a + np.sqrt(1 - r**2) * b)[person] * time / 3
    y += ("x" in family.random) * sds[2] * c[person] * x + ("site" in family.random) * sds[3] * rng.normal(size=3)[site]
    y += ("wave" in family.random) * sds[4] * rng.normal(size=waves)[wave]
    if family.lagged:
        x = np.where(wave > 0, np.roll(y, 1), sds[0] * a[person] + x)
    kept = rng.random(len(y)) < rng.choice([0.1, 0.6, 1, 1, 1], people)[person]
    kept[np.arange(people) * waves + rng.integers(waves, size=people)] = True
    columns = {"id": person, "site": site, "arm": person % 2, "wave": wave + 1, "time": time, "x": x, "y": y}
    return pd.DataFrame(columns)[kept].round(6)


def r_logliks(designs: list[tuple[str, bool, pd.DataFrame]]) -> np.ndarray:
    """NaN where R stops with an error."""
    calls = []
    for i, (name, reml, _) in enumerate(designs):
        family, data = FAMILIES[name], f"all[[{i + 1}]]"
        lme = f"lme(y ~ time + x, {data}, {family.nlme}, method = '{'REML' if reml else 'ML'}')"
        calls.append(
            f"show({lme if family.nlme else f'lme4::lmer(y ~ time + x + {family.random}, {data}, {int(reml)} > 0)'})"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "designs.csv"
        pd.concat([data.assign(design=i) for i, (_, _, data) in enumerate(designs)]).to_csv(path, index=False)
        start = f"""library(nlme); d <- read.csv("{path.as_posix()}"); all <- split(d, d$design)
            show <- function(fit) cat(sprintf("%.8f\\n", tryCatch(c(logLik(fit)), error = function(e) NaN)))"""
        return np.loadtxt(io.StringIO(run_r("\n".join([start, *calls]))))


def judge(name: str, reml: bool, data: pd.DataFrame, theirs: float) -> dict[str, bool]:
    family = FAMILIES[name]
    try:
        fit = tc.mixed(f"y ~ time + x + {family.random}", data, reml=reml, **family.options)
    except tc.DataError:
        return {"refused": True, "refused, but fitted by R": bool(np.isfinite(theirs))}
    # A search that uses no gradient must not be able to go on from where ours stopped.
    x = fit._estimate.x
    simplex = np.vstack([x, x + 0.01 * np.eye(len(x))])
    options = {"initial_simplex": simplex, "maxfev": 25 * len(x), "fatol": 1e-5}
    further = minimize(lambda x: fit._model.deviance(x).value, x, method="Nelder-Mead", options=options)
    return {
        "R failed": bool(np.isnan(theirs)),
        "same": abs(fit.loglik - theirs) <= TOLERANCE,
        "ours better": fit.loglik > theirs + TOLERANCE,
        "ours worse": fit.loglik < theirs - TOLERANCE,
        "not converged": not fit.converged,
        "falsely converged": fit.converged and -further.fun / 2 > fit.loglik + TOLERANCE,
    }


def make_designs(count: int, seed: int) -> list[tuple[str, bool, pd.DataFrame]]:
    rng, names = np.random.default_rng(seed), list(FAMILIES)
    return [(name, rng.random() < 0.5, draw(rng, FAMILIES[name])) for name in (names * count)[:count]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=2200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    designs = make_designs(arguments.designs, arguments.seed)
    verdicts = [judge(*design, theirs) for design, theirs in zip(tqdm(designs), r_logliks(designs), strict=True)]
    counts = pd.DataFrame(verdicts, pd.Index([name for name, _, _ in designs], name="model")).eq(True).assign(designs=1)
    order = ["designs", "same", "ours better", "ours worse", "R failed", "refused", "refused, but fitted by R"]
    counts = counts.reindex(columns=[*order, "not converged", "falsely converged"], fill_value=0)
    table = counts.groupby("model", sort=False).sum()
    table.loc["all"] = table.sum()
    print(table.to_string())
    write_section("docs/accuracy.md", "stress", table.reset_index(), f"Seed {arguments.seed}.")
    return int(table.loc["all", ["ours worse", "falsely converged"]].any())


if __name__ == "__main__":
    sys.exit(main())
