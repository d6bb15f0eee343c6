"""The result of ``mixed``."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from timecourse.checks import DataError, Rows, as_names, require_frame, unknown
from timecourse.mixed import curves, inference, smooth_checks
from timecourse.mixed.components import component_covariance, components, index_of
from timecourse.mixed.estimate import Estimate, estimate
from timecourse.mixed.implied import implied_covariance, simulate
from timecourse.mixed.posterior import Posterior
from timecourse.mixed.profile import profile_intervals
from timecourse.mixed.summary import summary
from timecourse.replicates import Seed
from timecourse.report import Part, Report
from timecourse.slopes import jacobian

_VARIANCE_COLUMNS = pd.Index(["variance", "sd"])


class MixedFit(Report):
    """A fitted mixed model. Tables are DataFrames; per-row results are Series on the caller's index.

    ``coef`` has a row for each fixed effect, with a 95% interval and a Satterthwaite test. ``sigma`` is the marginal
    residual SD (with ``variance_by``, of the first level). ``singular`` says that a variance is zero or a correlation
    is ±1, which is a result and not a failure. ``groups`` counts the levels of each grouping factor.
    """

    def __init__(self, found: Estimate) -> None:
        self._estimate, self._model = found, found.model
        model = found.model
        self.formula, self.reml, self.n_obs = model.formula.text, model.reml, model.n
        self.converged, self.singular = found.optimum.converged, found.singular
        self.sigma = float(np.sqrt(found.sigma2))
        self.loglik = -float((model.deviance(found.x) if found.by_gcv else found.optimum.point).value) / 2
        self.n_params = len(model.ols) + len(found.x) + 1
        self.aic = -2 * self.loglik + 2 * self.n_params
        self.bic = -2 * self.loglik + float(np.log(model.n)) * self.n_params
        self.groups = {term.grouping.label: term.grouping.size for term in model.terms if term.grouping.names}

    def _parts(self) -> list[Part]:
        return summary(self, self._model, self._estimate.by_gcv)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self._estimate)

    @property
    def data(self) -> pd.DataFrame:
        """The rows and columns that the fit used."""
        return self._model.data

    # Fixed effects

    @property
    def _to_coef(self) -> np.ndarray:
        return self._model.scaling[: len(self._model.design.names)]

    def _table(self, names: Sequence, weights: np.ndarray, level: float) -> pd.DataFrame:
        variance, df = inference.satterthwaite(self._estimate, weights)
        return inference.t_table(names, weights @ self._posterior.beta, variance, df, level)

    @cached_property
    def coef(self) -> pd.DataFrame:
        return self._table(pd.Index(self._model.design.names, name="term"), self._to_coef, 0.95)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the fixed effects."""
        covariance = self._to_coef @ inference.fixed_covariance(self._estimate) @ self._to_coef.T
        return pd.DataFrame(covariance, self.coef.index, self.coef.index)

    def _weights(self, combination: Mapping[str, float]) -> np.ndarray:
        names, weights = self._model.design.names, np.zeros(len(self._to_coef))
        for name, weight in combination.items():
            if name not in names:
                raise unknown("fixed effect", name, names)
            weights[names.index(name)] = weight
        return weights @ self._to_coef

    def contrast(self, combinations: Mapping[str, Mapping[str, float]], level: float = 0.95) -> pd.DataFrame:
        """Weighted sums of fixed effects, such as ``{"treated slope": {"week": 1, "week:arm[treated]": 1}}``."""
        if not combinations or not all(isinstance(weights, Mapping) for weights in combinations.values()):
            raise DataError('Name each contrast, and give its weights: {"name": {"term": 1, "other term": -1}}.')
        return self._table(list(combinations), np.array([*map(self._weights, combinations.values())]), level)

    def test(self, terms: str | Sequence[str]) -> pd.Series:
        """The F test that these rows of ``coef`` are all zero: ``F``, ``df_num``, ``df`` and ``p``."""
        weights = np.array([self._weights({term: 1.0}) for term in as_names(terms)])
        return inference.f_test(self._estimate, self._posterior.beta, weights)

    @property
    def parameters(self) -> pd.Series:
        """Fixed effects, then ``var[id: x]``, ``cov[id: x, z]``, ``corr[id: x, z]``, ``var[Residual]`` and ``rho``."""
        variances = pd.Series({str(key): value for key, value in components(self._estimate).items()})
        return pd.concat([self.coef["estimate"], variances])

    @property
    def parameter_cov(self) -> pd.DataFrame:
        """The large-sample covariance of ``parameters``. For a variance near zero, use ``variance_intervals``."""
        self._require_likelihood("Standard errors of variances")
        names = self.parameters.index
        return pd.DataFrame(block_diag(self.vcov, component_covariance(self._estimate)), names, names)

    def delta(self, functions: Mapping[str, Callable[[pd.Series], float]], level: float = 0.95) -> pd.DataFrame:
        """Smooth functions of ``parameters`` by the delta method, such as ``{"ratio": lambda p: p["a"] / p["b"]}``.

        The degrees of freedom are Satterthwaite's for a function of fixed effects alone, and otherwise infinite.
        """
        at, covariance = self.parameters, np.nan_to_num(self.parameter_cov.to_numpy())

        def values(point: np.ndarray) -> np.ndarray:
            try:
                return np.array([function(pd.Series(point, at.index)) for function in functions.values()], float)
            except KeyError as error:
                raise unknown("parameter", error.args[0], at.index) from None

        steps = 1e-4 * np.sqrt(covariance.diagonal())
        slopes = jacobian(values, at.to_numpy(), np.where(steps > 0, steps, 1e-12))
        fixed, rest = np.split(slopes, [len(self.coef)], axis=1)
        df = np.where(rest.any(axis=1), np.inf, inference.satterthwaite(self._estimate, fixed @ self._to_coef)[1])
        variance = ((slopes @ covariance) * slopes).sum(axis=1)
        return inference.t_table(list(functions), values(at.to_numpy()), variance, df, level)

    # Variances

    def _components(self, kind: str, levels: list[str]) -> tuple[np.ndarray, pd.MultiIndex]:
        found = {key[1 : len(levels) + 1]: v for key, v in components(self._estimate).items() if key.kind == kind}
        return np.array(list(found.values())), index_of(list(found), levels)

    @property
    def variances(self) -> pd.DataFrame:
        """The variance and SD of each random effect, by group and term, and then of the residual."""
        variance, index = self._components("var", ["group", "term"])
        return pd.DataFrame(np.array([variance, np.sqrt(variance)]).T, index, _VARIANCE_COLUMNS.view(), copy=False)

    @property
    def correlations(self) -> pd.DataFrame:
        """The covariance and correlation of each pair of correlated random effects."""
        levels = ["group", "term", "other"]
        (covariance, index), (correlation, _) = self._components("cov", levels), self._components("corr", levels)
        return pd.DataFrame({"covariance": covariance, "correlation": correlation}, index)

    @property
    def residual_params(self) -> pd.Series:
        """``rho`` for ar1 and car1; ``phi1``, … for ar; ``rho1``, … for toeplitz; ``rho[s, t]`` for unstructured."""
        return pd.Series(self._model.noise.describe(self._estimate.phi), dtype=float)

    def _terms_of(self, group: str | None) -> list[int]:
        labels = {i: term.label for i, term in enumerate(self._model.terms) if not term.is_smooth}
        known = list(dict.fromkeys(labels.values()))
        group = known[0] if group is None and len(known) == 1 else group
        if group not in known:
            raise unknown("grouping factor", group, known)
        return [i for i, label in labels.items() if label == group]

    def covariance(self, group: str | None = None) -> pd.DataFrame:
        """G, the covariance matrix of a grouping factor's random effects."""
        chosen = [self._estimate.thetas()[i] for i in self._terms_of(group)]
        names = [name for term, _ in chosen for name in term.names]
        return pd.DataFrame(
            self.sigma**2 * block_diag(*(term.covariance(theta) for term, theta in chosen)), names, names
        )

    def variance_intervals(self, terms: str | Sequence[str] | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals for each SD, correlation and residual parameter, under the fit's criterion.

        ``terms`` keeps only the rows with these names, of a term or of a group, which saves time.
        """
        self._require_likelihood("Profile intervals")
        return profile_intervals(self._estimate, as_names(terms), level)

    def _require_likelihood(self, what: str) -> None:
        if self._estimate.by_gcv:
            raise DataError(f"{what} need the likelihood's maximum: fit again without smoothing='gcv'.")

    def implied_covariance(self, level: object = None, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """The covariance of one person's outcomes, ZGZ′ + σ²R.

        ``level`` is the person's id in the column or columns ``by``. These default to the person with most rows, and to
        the residual structure's series or else the innermost grouping factor. Rows are labelled by time, in order, if
        there is a residual structure, and otherwise by the caller's index.
        """
        return implied_covariance(self._estimate, level, as_names(by))

    # Groups and rows

    def random_effects(self, group: str | None = None) -> pd.DataFrame:
        """Each group's predicted deviation (BLUP) and its conditional SD, by term and level."""
        tables = {}
        for i in self._terms_of(group):
            term, covariances = self._model.terms[i], self._posterior.conditional_covariances(i)
            means, levels = self._posterior.effects[i] @ term.scaling.T, term.grouping.levels
            sds = np.sqrt(np.einsum("ab,gbc,ac->ga", term.scaling, covariances, term.scaling).clip(0))
            for j, name in enumerate(term.names):
                tables[name] = pd.DataFrame({"estimate": means[:, j], "sd": sds[:, j]}, levels)
        return pd.concat(tables, names=["term", "level"])

    def _per_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._model.index, name=name)

    @property
    def fitted(self) -> pd.Series:
        """The fitted values, random effects included."""
        return self._per_row(self._posterior.mean(self._posterior.fitted_rows), "fitted")

    @property
    def residuals(self) -> pd.Series:
        return self._per_row(self._model.y - self.fitted.to_numpy(), "residual")

    def normalised_residuals(self) -> pd.Series:
        """The residuals with their modelled correlation and SD taken out, in time order within each series."""
        white = self._model.noise.whiten(self._estimate.phi, self.residuals.to_numpy()[:, None])[0]
        return self._per_row(white[:, 0] / self.sigma, "normalised residual")

    def predict(
        self,
        new: pd.DataFrame | None = None,
        *,
        population: bool = False,
        interval: bool = False,
        level: float = 0.95,
    ) -> pd.Series | pd.DataFrame:
        """The predicted mean of each row of ``new``, or of the fitted rows; NaN for an incomplete row.

        A fitted group gets its own effects and a new group gets none. With ``population`` no group does, and the id
        columns are not needed. With ``interval`` the result is a table of ``estimate``, ``se``, ``low`` and ``high``,
        for the mean and not for a new observation.
        """
        new = self.data if new is None else new
        needed = self._model.formula.predictors(population)
        for name in set(needed) - set(self._model.formula.predictors(True)) - set(require_frame(new).columns):
            raise DataError(f"The new rows lack {name!r}, which groups' own effects need: add it, or population=True.")
        rows = Rows(new, needed, allow_empty=True)
        table = np.empty((0, 4 if interval else 1))
        if len(rows):
            encoded = self._posterior.encode(rows, population)
            table = self._posterior.mean(encoded)[:, None]
            if interval:
                # Satterthwaite's argument covers fixed effects alone; with penalised ones the normal is used.
                is_fixed = ~np.any([np.zeros(len(rows), bool), *(z.any(axis=1) for z in encoded.zs)], axis=0)
                df = np.where(is_fixed, inference.satterthwaite(self._estimate, encoded.q)[1], np.inf)
                full = inference.t_table(rows.index, table[:, 0], self._posterior.variance(encoded), df, level)
                table = full[["estimate", "se", "low", "high"]].to_numpy()
        if interval:
            return pd.DataFrame(rows.spread(table), new.index, ["estimate", "se", "low", "high"])
        return pd.Series(rows.spread(table[:, 0]), new.index, name="predicted")

    def simulate(self, seed: Seed = 0) -> pd.Series:
        """A new outcome for the fitted rows, with new random effects and residuals. Population smooths are kept."""
        outcome = simulate(self._estimate, self._posterior, np.random.default_rng(seed))
        return self._per_row(outcome, self._model.formula.outcome.text)

    def refit(self, outcome: pd.Series | np.ndarray | None = None, *, reml: bool | None = None) -> "MixedFit":
        """The same model with another outcome, one value for each fitted row, or by the other criterion."""
        values = None
        if outcome is not None:
            if isinstance(outcome, pd.Series) and not outcome.index.equals(self._model.index):
                raise DataError("The new outcome must have the index of the fitted rows, as fit.simulate() has.")
            values = np.array(outcome, float)
            if values.shape != (self.n_obs,) or not np.isfinite(values).all():
                raise DataError(f"The new outcome must be {self.n_obs:,} finite numbers, one for each fitted row.")
        model = self._model.changed(values, self.reml if reml is None else reml)
        return MixedFit(estimate(model, self._estimate.by_gcv, check_design=False))

    # Smooths

    @cached_property
    def smooths(self) -> pd.DataFrame:
        """For each smooth: the most degrees of freedom it could use, ``edf``, λ as ``sp``, and a test of no effect."""
        return smooth_checks.smooth_table(self._estimate, self._posterior)

    def curve(
        self,
        x: str,
        at: Mapping | None = None,
        *,
        grid: Sequence[float] | int = 100,
        level: float = 0.95,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """The population mean along the column ``x``, with other predictors held ``at`` given values.

        A number that is not given is held at its mean. ``grid`` is the values of ``x``, or how many to spread over its
        range. ``low`` and ``high`` are the pointwise band. ``sim_low`` and ``sim_high`` are the simultaneous band, made
        to hold the whole curve at once; it is ``multiplier`` standard errors wide on each side.
        """
        return curves.band(self._posterior, *curves.mean_rows(self._posterior, x, at, grid), level, seed)

    def difference(
        self, x: str, first: Mapping, second: Mapping, at: Mapping | None = None, *,
        grid: Sequence[float] | int = 100, level: float = 0.95, seed: Seed = 0,
    ) -> pd.DataFrame:  # fmt: skip
        """The curve at ``first`` minus the curve at ``second``, such as ``{"arm": "treated"}, {"arm": "control"}``.

        It is the difference of predictions, group means included. The table is that of ``curve``. With ``{"z": 1}``
        and ``{"z": 0}`` it is the time-varying coefficient of z.
        """
        return curves.band(
            self._posterior, *curves.difference_rows(self._posterior, x, first, second, at, grid), level, seed
        )

    def smooth_curve(
        self, smooth: str, *, grid: Sequence[float] | int = 100, level: float = 0.95, seed: Seed = 0
    ) -> pd.DataFrame:
        """One row of ``smooths`` on its own, without the intercept or other terms. The table is that of ``curve``."""
        return curves.band(self._posterior, *curves.smooth_rows(self._posterior, smooth, grid), level, seed)

    def k_index(self, permutations: int = 400, seed: Seed = 0) -> pd.DataFrame:
        """Whether residuals that are neighbours in x are alike. An index well below 1 suggests that k is too small."""
        return smooth_checks.k_index(
            self._model, self.smooths, self.normalised_residuals().to_numpy(), permutations, seed
        )

    def concurvity(self) -> pd.DataFrame:
        """How much of each smooth other population terms can mimic, from 0 to 1: at ``worst``, and ``observed``."""
        return smooth_checks.concurvity(self._posterior)
