"""Predictions, refits, functions of parameters, comparisons and the printed fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.linalg import solve_triangular
from studies import BY_WAVE, Dense, columns, fit_model, same, study

import timecourse as tc

pytestmark = pytest.mark.filterwarnings("error")
DATA = study()
FIT = tc.mixed("y ~ scale(time) + poly(x, 2) + arm + I(wave - mean(wave)) + (1 + time | id) + (1 | site)", DATA)


def test_predictions_of_fitted_rows_do_not_depend_on_their_company():
    assert_allclose(FIT.predict(DATA), FIT.fitted)
    assert_allclose(FIT.predict(DATA[5:6], interval=True), FIT.predict(DATA, interval=True)[5:6])


def test_a_new_person_gets_the_population_curve_and_their_sites_effect():
    population = FIT.predict(DATA.drop(columns=["id", "site"]), population=True, interval=True)
    assert_allclose(FIT.predict(DATA.assign(id=999, site=999), interval=True), population)
    site = FIT.random_effects("site").loc["Intercept", "estimate"]
    assert_allclose(FIT.predict(DATA.assign(id=999)), population["estimate"] + site[DATA["site"]].to_numpy())


def test_ids_match_across_types():
    assert_allclose(FIT.predict(DATA.astype({"id": str, "site": float})), FIT.fitted)
    padded = tc.mixed("y ~ x + (1 | id)", DATA.assign(id=DATA["id"].astype(str).str.zfill(3)))
    assert_allclose(padded.predict(DATA), padded.fitted)


def test_every_row_passed_gets_a_value():
    new = DATA[:3].assign(x=[0.1, np.nan, 0.3]).set_axis(["a", "a", "b"])
    assert FIT.predict(new).isna().tolist() == [False, True, False]
    assert FIT.predict(new, interval=True).index.equals(new.index)
    assert FIT.predict(new[1:2]).isna().all()
    assert FIT.predict(new[:0], interval=True).shape == (0, 4)


def test_a_population_interval_is_that_of_the_contrast():
    fit = fit_model("slope", DATA)
    row = fit.predict(pd.DataFrame({"time": [2], "x": 0, "arm": "treated"}), population=True, interval=True, level=0.9)
    contrast = fit.contrast({"mean": {"Intercept": 1, "time": 2, "arm[treated]": 1}}, level=0.9)
    assert_allclose(row, contrast[row.columns])


def test_balanced_data_give_the_classical_t_test():
    data = study(keep=1)
    means = data.groupby(["arm", "id"])["y"].mean()
    classical = stats.ttest_ind(means["treated"], means["control"])
    fit = tc.mixed("y ~ arm + (1 | id)", data)
    assert_allclose(
        fit.coef.iloc[1][["t", "df", "p"]], [classical.statistic, classical.df, classical.pvalue], rtol=1e-3
    )
    assert_allclose(fit.test("arm[treated]"), [classical.statistic**2, 1, classical.df, classical.pvalue], rtol=1e-3)


def test_balanced_data_give_the_classical_errors_of_variances():
    fit = tc.mixed("y ~ 1 + (1 | id)", study(keep=1))
    between, within = fit.variances["variance"]
    of_within = 2 * within**2 / (24 * 5)
    of_between = (2 * (6 * between + within) ** 2 / 23 + of_within) / 36
    assert_allclose(np.diag(fit.parameter_cov)[1:], [of_between, of_within], rtol=1e-3)
    total = fit.delta({"total": lambda p: p["var[id: Intercept]"] + p["var[Residual]"]}).loc["total"]
    assert total["se"] ** 2 == pytest.approx(of_between + of_within - 2 * of_within / 6, rel=1e-3)


def test_the_delta_method_for_a_ratio():
    fit = fit_model("slope", DATA)
    a, b = fit.coef.loc[["time", "x"], "estimate"]
    linear = fit.contrast({"r": {"time": 1 / b, "x": -a / b**2}})
    assert_allclose(
        fit.delta({"r": lambda p: p["time"] / p["x"]}).iloc[0, :3], [a / b, *linear.iloc[0, 1:3]], rtol=1e-6
    )


def test_the_profile_interval_of_rho_ends_where_the_deviance_has_risen_by_chi2():
    fit = tc.mixed("y ~ time + x + (1 | id)", DATA, residual=tc.ar1(**BY_WAVE))
    model = fit._model
    for rho in fit.variance_intervals("rho", level=0.9).iloc[0, 1:]:
        best = optimize.minimize_scalar(
            lambda u, r=rho: model.deviance(np.array([u, np.arctanh(r)])).value, bounds=(0, 5)
        )
        assert best.fun + 2 * fit.loglik == pytest.approx(stats.chi2.ppf(0.9, 1), abs=5e-3)


def test_a_variance_of_zero_is_a_calm_result():
    data = DATA.assign(y=DATA["y"] - DATA.groupby("id")["y"].transform("mean"))
    fit = tc.mixed("y ~ 1 + (1 | id)", data)
    assert fit.converged and fit.singular and "Singular" in repr(fit)
    assert fit.variances["sd"].iloc[0] == 0
    low, high = fit.variance_intervals("id").iloc[0, 1:]
    assert low == 0 < high
    assert fit.loglik == pytest.approx(tc.mixed("y ~ 1", data).loglik)


@pytest.mark.parametrize("name", ["crossed", "ar1 with variance_by"])
def test_a_refit_equals_a_fresh_fit_and_leaves_the_old_one(name):
    fit = fit_model(name, DATA)
    outcome = fit.simulate(4)
    again, fresh = fit.refit(outcome, reml=False), fit_model(name, DATA.assign(y=outcome), reml=False)
    assert_allclose(again.coef, fresh.coef, rtol=1e-3, atol=1e-6)
    assert_allclose(fit.residuals + fit.fitted, DATA["y"])
    assert_allclose(again.data["y"], outcome)


def test_the_printed_fit_counts_losses_and_says_nested_or_crossed():
    data = DATA.assign(y=DATA["y"].mask(DATA["id"] == 3))
    text = repr(tc.mixed("y ~ x + (1 | id) + (1 | site) + (1 | half)", data))
    assert f"({(DATA['id'] == 3).sum()} incomplete, dropped)" in text
    assert "23 id (1 lost)" in text and "id nested in site" in text and "id crossed with half" in text


def test_readers_text_stays_text_in_html():
    data = DATA.rename(columns={"x": "<b>$x_1$", "id": "<i>"}).replace({"treated": "<script>"})
    html = tc.mixed("y ~ `<b>$x_1$` + arm + (1 + `<b>$x_1$` | `<i>`)", data, variance_by="arm")._repr_html_()
    assert "&lt;b&gt;$x_1$" in html and "mathjax_ignore" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<script>"))


def fits(*formulas, **options):
    return [tc.mixed(f"y ~ {formula}", DATA, **options) for formula in formulas]


def test_different_fixed_effects_are_refitted_by_ml():
    row = tc.compare(*fits("time + arm + (1 | id)", "time + (1 | id)")).iloc[1]
    small, big = (Dense(fit, DATA).loglik for fit in fits("time + (1 | id)", "time + arm + (1 | id)", reml=False))
    assert row.name == "model 1" and "refitted by ML" in row["test"]
    assert row["p"] == pytest.approx(stats.chi2.sf(2 * (big - small), 1))


def test_rescaled_fixed_effects_are_not_compared_by_reml():
    table = tc.compare(*fits("time + (1 | id)", "I(12 * time) + (1 + time | id)"))
    assert table["chi2"].iloc[1] == pytest.approx(
        tc.compare(*fits("time + (1 | id)", "time + (1 + time | id)"), reml=False)["chi2"].iloc[1]
    )


@pytest.mark.parametrize(
    ("small", "big", "dfs"),
    [
        ("(1 | id)", "(1 | id) + (1 | site)", [0, 1]),
        ("(1 | id)", "(1 + time || id)", [0, 1]),
        ("(1 | id)", "(1 + time | id)", [1, 2]),
        ("(1 + time || id)", "(1 + time | id)", [1, 1]),
        ("1", "(1 | rater)", [0, 1]),
    ],
)
def test_the_boundary_mixture(small, big, dfs):
    row = tc.compare(*fits(f"x + {small}", f"x + {big}")).iloc[1]
    assert row["test"].endswith("(REML)")
    assert row["p"] == pytest.approx(np.mean([stats.chi2.sf(row["chi2"], df) if df else 0 for df in dfs]), abs=0)


@pytest.mark.parametrize(
    ("small", "big", "nested"),
    [
        (("x + (1 | id)", {}), ("time + arm + (1 | id)", {}), False),
        (("(1 | rater)", {}), ("(1 + time | id)", {}), False),
        (("(1 + x || id)", {}), ("(1 + time | id)", {}), False),
        (("(1 + time || id)", {}), ("(1 + I(time - 3) | id)", {}), True),
        (("(1 | id)", {"residual": tc.ar1(**BY_WAVE)}), ("(1 + time | id)", {}), False),
        (("(1 | id)", {"residual": tc.ar1(**BY_WAVE)}), ("(1 | id)", {"residual": tc.ar(2, **BY_WAVE)}), True),
        (("(1 | id)", {"residual": tc.ar1(**BY_WAVE)}), ("(1 | id)", {"residual": tc.toeplitz(2, **BY_WAVE)}), False),
        (("(1 | id)", {"residual": tc.ar1(**BY_WAVE)}), ("(1 | id)", {"residual": tc.toeplitz(4, **BY_WAVE)}), True),
        (("(1 | id)", {}), ("1", {"residual": tc.toeplitz(**BY_WAVE)}), True),
        (("(1 | id)", {}), ("1", {"residual": tc.ar(2, **BY_WAVE)}), False),
        (("(wave | id)", {}), ("1", {"residual": tc.unstructured(**BY_WAVE), "variance_by": "wave"}), True),
        (("(wave | id)", {}), ("1", {"residual": tc.unstructured(**BY_WAVE)}), False),
        (("1", {"variance_by": "half"}), ("1", {"variance_by": "wave"}), True),
        (("1", {"variance_by": "arm"}), ("1", {"variance_by": "wave"}), False),
    ],
)
def test_only_nested_models_get_a_p_value(small, big, nested):
    row = tc.compare(*fits(small[0], **small[1]), *fits(big[0], **big[1])).iloc[1]
    assert np.isfinite(row["p"]) == nested
    assert ("not nested" in row["test"]) != nested


def test_the_bootstrap_agrees_with_an_exact_test():
    """For balanced data the likelihood ratio rises with the F of the analysis of variance."""
    data = study(keep=1).assign(y=lambda d: d["x"] + 0.12 * d["y"])
    exact = stats.f_oneway(*(rows for _, rows in data.groupby("id")["y"])).pvalue
    pair = tc.mixed("y ~ 1", data), tc.mixed("y ~ 1 + (1 | id)", data)
    assert 0.02 < exact < 0.4
    p = tc.compare(*pair, bootstrap=499)["p_bootstrap"].iloc[1]
    assert abs(p - exact) < 3 * np.sqrt(exact * (1 - exact) / 499)


@pytest.mark.parametrize("which", range(4))
def test_profile_intervals_end_where_a_dense_deviance_has_risen_by_chi2(which):
    fit = tc.mixed("y ~ time + (1 + time | id)", DATA, reml=False)
    x, y, together = columns(DATA, ["Intercept", "time"]), DATA["y"].to_numpy(), same(DATA, ["id"])

    def deviance(others, held):
        first, second, r, sigma = np.insert(others, which, held)
        g = np.array([[first**2, r * first * second], [r * first * second, second**2]])
        root = np.linalg.cholesky(x @ g @ x.T * together + sigma**2 * np.eye(len(y)))
        white = solve_triangular(root, np.column_stack([x, y]), lower=True)
        squares = np.linalg.lstsq(white[:, :2], white[:, 2])[1][0]
        return 2 * np.log(root.diagonal()).sum() + squares + len(y) * np.log(2 * np.pi)

    table, bounds = fit.variance_intervals(), [(0, None), (0, None), (-1, 1), (0.1, None)]
    del bounds[which]
    for limit in table.iloc[which, 1:]:
        best = optimize.minimize(deviance, np.delete(table["estimate"].to_numpy(), which), limit, bounds=bounds)
        rise = best.fun + 2 * fit.loglik - stats.chi2.ppf(0.95, 1)
        assert rise < 0 if limit in (-1, 0, 1) else abs(rise) < 5e-3


def test_the_bootstrap_counts_the_data_as_one_draw():
    assert tc.compare(*fits("1", "(1 | id)"), bootstrap=19)["p_bootstrap"].iloc[1] == 1 / 20


def test_renaming_one_tables_columns_leaves_later_tables_alone():
    first, second = (tc.mixed("y ~ time + (1 | id)", DATA) for _ in range(2))
    first.coef.columns.name = first.variances.columns.name = "mine"
    assert second.coef.columns.name is None and second.variances.columns.name is None


def test_editing_the_frame_in_place_leaves_a_fit_as_it_was():
    data = DATA.copy()
    fit, untouched = (tc.mixed("y ~ time + (1 + time | id)", frame) for frame in (data, DATA))
    data.loc[:, ["y", "time"]] = 0.0
    data.loc[:, "id"] = 0
    assert_allclose(fit.residuals, untouched.residuals)
    assert_allclose(fit.predict(DATA), untouched.predict(DATA))
