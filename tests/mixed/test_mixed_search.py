"""The search: where it starts, which maximum it ends at, and when it says that it has."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import MODELS, columns, fit_model, same, study

import timecourse as tc
from timecourse.mixed import optimise, products
from timecourse.mixed.moments import moment_start
from timecourse.mixed.optimise import Point, Points, minimise, newton

DATA = study()


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("name", ["intercept", "slope", "nested by slash"])
def test_the_moment_start_solves_the_minque_equations_in_full_matrices(name, reml):
    model = fit_model(name, DATA, reml=reml)._model
    x, y = columns(DATA, ["Intercept", "time", "x", "arm[treated]"]), DATA["y"].to_numpy()
    parts, usual = [np.eye(len(y))], np.eye(len(y))
    for term in model.terms:
        together, z = same(DATA, term.label.split(":")), term.z
        usual += 1.5**2 * z @ z.T * together
        for i, j in zip(*np.tril_indices(z.shape[1]), strict=True):
            product = np.outer(z[:, i], z[:, j]) * together
            parts.append(product if i == j else product + product.T)
    w = np.linalg.inv(usual)
    r = w - w @ x @ np.linalg.solve(x.T @ w @ x, x.T @ w)
    weigh = r if reml else w
    traces = [[np.trace(weigh @ a @ weigh @ b) for a in parts] for b in parts]
    sigma2, *expected = np.linalg.solve(traces, [y @ r @ part @ r @ y for part in parts])

    theta, found = np.sinh(moment_start(model)), []
    for term, place in zip(model.terms, model.layout.places, strict=True):
        factor = term.factor(theta[place.theta])
        found += list((factor @ factor.T)[np.tril_indices(len(factor))])
    assert_allclose(found, np.array(expected) / sigma2, rtol=1e-4)


@pytest.mark.parametrize("random", ["(1 + wave | id)", "(1 | id) + (1 | site)"])
def test_for_balanced_growth_or_nesting_the_moment_start_is_the_maximum(random):
    fit = tc.mixed(f"y ~ wave + {random}", study(people=60, keep=1))
    assert not fit.singular
    assert_allclose(moment_start(fit._model), fit._estimate.x, atol=1e-4)


@pytest.mark.parametrize("name", [name for name, (random, options) in MODELS.items() if random and not options])
def test_a_light_model_gives_what_one_pass_at_a_time_gives(name, monkeypatch):
    data = study(people=48)
    light = fit_model(name, data)
    monkeypatch.setattr(products, "_LIGHT", 0)
    plain = fit_model(name, data)
    assert light._model.is_light and not plain._model.is_light
    assert light.loglik == pytest.approx(plain.loglik, abs=1e-6)
    assert light.singular == plain.singular
    assert_allclose(light.coef.drop(columns="p"), plain.coef.drop(columns="p"), rtol=1e-3)
    assert_allclose(light.variances, plain.variances, rtol=1e-3, atol=1e-5)


def test_newton_finds_a_near_minimum_and_declines_a_far_one_or_a_saddle():
    def quadratic(*signs):
        return lambda x: Points(x, x**2 @ signs, 2 * x * signs, 3 * x, x)

    found = newton(quadratic(1, 4), np.array([0.3, -0.2]), np.ones(2))
    assert_allclose(found.point.x, 0, atol=1e-8)
    assert_allclose(found.covariance, np.diag([1, 1 / 4]), atol=1e-8)
    assert_allclose(found.slopes, 3 * np.eye(2), atol=1e-8)
    assert newton(quadratic(1, 4), np.array([2.0, 0.0]), np.ones(2)) is None
    assert newton(quadratic(1, -1), np.zeros(2), np.ones(2)) is None
    assert newton(quadratic(1, 1e-6), np.zeros(2), np.ones(2)) is None


def test_the_search_leaves_the_stationary_point_at_zero():
    model = fit_model("slope", DATA)._model
    from_zero = minimise(model.deviance, np.zeros(3), model.curvature)
    assert from_zero.converged
    assert -from_zero.point.value / 2 == pytest.approx(fit_model("slope", DATA).loglik, abs=1e-6)


def test_running_out_of_iterations_is_not_convergence(monkeypatch):
    assert not minimise(lambda x: Point(x, -x[0], -np.ones(1)), np.zeros(1), np.ones(1)).converged
    monkeypatch.setattr(optimise, "MAX_ITERATIONS", 0)
    monkeypatch.setattr(optimise, "MAX_NEWTON_STEPS", 0)
    with pytest.warns(RuntimeWarning, match="NOT CONVERGED"):
        fit = fit_model("slope", DATA)
    assert not fit.converged
    assert "NOT CONVERGED" in repr(fit)


def test_a_slope_under_rounding_noise_is_not_convergence():
    def noisy(x):
        return Points(x, np.zeros(len(x)), -2 + 1e7 * (x > 5e-7), x, x)

    assert newton(noisy, np.zeros(1), np.ones(1)) is None
    assert not minimise(lambda x: noisy(x[None]).first(), np.zeros(1), np.ones(1)).converged


def test_a_minimum_that_rounding_hides_in_the_value_is_reached_by_the_gradient():
    def coarse(x):
        return Point(x, np.round(x @ x, 3), 2 * x)

    found = minimise(coarse, np.array([0.01, -0.01]), np.ones(2))
    assert found.converged
    assert_allclose(found.point.x, 0, atol=1e-6)


def test_the_floor_of_a_narrow_valley_is_reached_though_rounding_raises_its_value():
    start = np.array([1e-10])
    found = minimise(lambda x: Point(x, 1e-6 * (x[0] < start[0] / 2), 1e10 * x), start, np.ones(1))
    assert found.converged and abs(found.point.gradient[0]) < 1e-3


def test_a_plain_growth_model_needs_no_search_beyond_newtons(monkeypatch):
    monkeypatch.setattr(optimise, "MAX_ITERATIONS", 0)
    formula = "achievement ~ grade + (1 + grade | child_id) + (1 | school_id)"
    assert tc.mixed(formula, tc.datasets.school_growth()).converged


def test_a_higher_maximum_at_zero_is_found():
    """The likelihood of this draw has two maxima, and the usual start leads to the lower."""
    data = tc.lag(tc.datasets.lag_bias(48, occasions=7), "na", time="occasion", by="id")
    fit = tc.mixed("na ~ na_lag1 + (1 | id)", data)
    inside = minimise(fit._model.deviance, fit._model.start, fit._model.curvature)
    assert inside.converged and -inside.point.value / 2 < fit.loglik - 0.05
    assert fit.singular and fit.loglik == pytest.approx(tc.mixed("na ~ na_lag1", data).loglik)


def test_no_point_of_a_grid_beats_the_fit_of_a_tiny_study():
    for seed in range(40):
        fit = tc.mixed("y ~ x + (1 | id)", study(seed, people=4, keep=0.7), variance_by="arm", reml=False)
        grid = [(u, v) for u in np.linspace(0, 3, 7) for v in np.linspace(-2, 2, 7)]
        assert -2 * fit.loglik <= min(fit._model.deviance(np.array(x)).value for x in grid) + 1e-6


def stable_differences(people=60, waves=14):
    """People who differ by eight times their own fluctuation, with no carry-over at all."""
    rng = np.random.default_rng(0)
    y = rng.normal(0, 8, (people, 1)) + rng.normal(size=(people, waves + 1))
    person, wave = np.divmod(np.arange(people * waves), waves)
    return pd.DataFrame({"id": person, "wave": wave, "y": y[:, 1:].ravel(), "before": y[:, :-1].ravel()})


@pytest.mark.parametrize("more", ["", "+ s(wave, k=5)"])
def test_a_lag_does_not_stand_in_for_large_random_effects_at_the_lower_maximum(more):
    fit = tc.mixed(f"y ~ before {more} + (1 | id)", stable_differences())
    model = fit._model
    usual = minimise(model.deviance, model.start, model.curvature)
    assert usual.converged and -usual.point.value / 2 < fit.loglik - 50
    assert not fit.singular and abs(fit.coef.loc["before", "estimate"]) < 0.1
    assert fit.variances.loc[("id", "Intercept"), "sd"] == pytest.approx(8, rel=0.25)
