"""The solver against full matrices and against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import BY_WAVE, MODELS, Dense, columns, fit_model, same, study

import timecourse as tc
from timecourse.mixed import blocks, pooling, products

DATA = study()


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_fit_equals_the_dense_one(name, reml):
    fit = fit_model(name, DATA, reml=reml)
    dense = Dense(fit, DATA, **MODELS[name][1])
    assert fit.converged
    assert fit.loglik == pytest.approx(dense.loglik, abs=1e-7)
    assert_allclose(fit.coef["estimate"], dense.beta, atol=1e-7)
    assert_allclose(fit.vcov, dense.vcov, atol=1e-7)
    assert_allclose(fit.fitted, dense.fitted, atol=1e-7)
    assert_allclose(fit.fitted + fit.residuals, DATA["y"])


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("name", list(MODELS)[1:])
def test_gradient_equals_differences(name, reml):
    model = fit_model(name, DATA)._model.changed(None, reml)
    x = model.start + np.random.default_rng(1).uniform(-0.15, 0.15, len(model.start))
    differences = [(model.deviance(x + h).value - model.deviance(x - h).value) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert_allclose(model.deviance(x).gradient, differences, atol=1e-5)


@pytest.mark.parametrize("name", ["slope", "four levels", "crossed", "crossed within sites", "ar1 across halves"])
def test_random_effects_and_prediction_errors_equal_the_dense_ones(name):
    fit = fit_model(name, DATA)
    dense = Dense(fit, DATA, **MODELS[name][1])
    for group in fit.groups:
        g, table = fit.covariance(group), fit.random_effects(group)
        z, inside = columns(DATA, g.index), same(DATA, group.split(":"))[0]
        with_y = g.to_numpy() @ (z * inside[:, None]).T
        key = DATA.loc[[0], group.split(":")].to_numpy()[0]
        own = table[[level == (tuple(key) if len(key) > 1 else key[0]) for _, level in table.index]]
        assert_allclose(own["estimate"], with_y @ dense.precision @ dense.left, atol=1e-7)
        assert_allclose(own["sd"] ** 2, np.diag(g - with_y @ dense.precision @ with_y.T), atol=1e-7)
    # Henderson's prediction error variance of Xβ + Zb.
    p = dense.precision - dense.precision @ dense.x @ dense.vcov @ dense.x.T @ dense.precision
    assert_allclose(fit.predict(DATA, interval=True)["se"] ** 2, np.diag(dense.r - dense.r @ p @ dense.r), atol=1e-7)


@pytest.mark.parametrize("name", ["slope", "ar1", "car1", "banded", "unstructured", "ar1 with variance_by"])
def test_one_persons_covariance_and_normalised_residuals(name):
    data = DATA.sort_values(["id", "wave"])
    fit = fit_model(name, data)
    dense, own = Dense(fit, data, **MODELS[name][1]), (data["id"] == 7).to_numpy()
    assert_allclose(fit.implied_covariance(7, by="id"), dense.v[own][:, own], atol=1e-9)
    white = np.linalg.solve(np.linalg.cholesky(dense.r), fit.residuals)
    assert_allclose(fit.normalised_residuals(), white, atol=1e-8)


@pytest.mark.parametrize("name", ["crossed", "ar1 with variance_by", "banded"])
def test_simulated_outcomes_have_the_fitted_distribution(name):
    fit, rng = fit_model(name, DATA), np.random.default_rng(3)
    dense = Dense(fit, DATA, **MODELS[name][1])
    draws = np.array([fit.simulate(rng) for _ in range(400)]) - dense.x @ dense.beta
    white = np.linalg.solve(np.linalg.cholesky(dense.v), draws.T)
    # The squared distance of a sample covariance from I averages (n + 1) / draws a row.
    assert np.sum((white @ white.T / 400 - np.eye(len(DATA))) ** 2) / len(DATA) < 1.1 * (len(DATA) + 1) / 400
    assert white.var() == pytest.approx(1, abs=0.03)


def assert_same_passes(solved, whole):
    for name in ("logdet", "fixed_logdet", "rss", "beta"):
        assert_allclose(getattr(solved, name), getattr(whole, name), atol=1e-8)
    assert_allclose(solved.backward(True, 2.0, innermost=False)[1], whole.backward(True, 2.0)[1], atol=1e-7)


@pytest.mark.parametrize("outer", ["", "+ (1 + wave | site)", "+ (1 + wave | site) + (1 | region)", "+ (1 | wave)"])
def test_pooled_groups_give_the_same_likelihood_and_gradient(outer):
    data = study(people=600, waves=4, keep=0.97).assign(site=lambda d: d["id"] // 50, region=lambda d: d["id"] // 200)
    model = tc.mixed(f"y ~ wave * arm + (1 + wave | id) {outer}", data)._model
    pooled, whole = (model.eliminate(model.start + 0.1, compact=choice)[0] for choice in (True, False))
    assert pooled.levels[0].size == data.groupby("id")["wave"].agg(frozenset).nunique()
    assert_same_passes(pooled, whole)


def test_groups_that_differ_are_not_pooled_because_their_keys_agree():
    model = tc.mixed("y ~ wave + (1 + wave | id)", study(keep=1))._model
    levels, (inner, border), _ = model._products._whole
    assert pooling.pool(levels, [inner, border])
    weights = np.cos([0, 3])  # of the two diagonal entries
    inner[0, 0, 0] += 0.1 * weights[1]
    inner[1, 1, 0] -= 0.1 * weights[0]
    assert pooling.pool(levels, [inner, border]) is None


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(
    "terms",
    [
        *(random for random, options in MODELS.values() if random and not options),
        "(1 + wave | id) + (1 | site) + (1 | region)",
        "s(time, k=5) + s(x, sp=2) + (1 | id)",
    ],
)
def test_several_trials_in_one_pass_equal_one_pass_for_each(terms, reml):
    model = tc.mixed(f"y ~ arm + {terms}", study(keep=0.98), reml=reml)._model
    assert model.is_light
    xs = model.start + np.random.default_rng(2).uniform(-0.5, 0.5, (4, len(model.start)))
    together = model.deviances(xs)
    for name in ("value", "gradient", "carried", "profiled"):
        assert_allclose(getattr(together, name), [getattr(model.deviance(x), name) for x in xs], atol=1e-9)


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("name", ["slope", "crossed", "ar1", "variance_by"])
def test_the_value_alone_equals_the_full_deviance(name, reml):
    model = fit_model(name, DATA, reml=reml)._model
    for x in (model.start + 0.1, 0 * model.start):
        assert model.value_at(x) == pytest.approx(model.deviance(x).value, abs=1e-9)


@pytest.mark.parametrize("random", ["(1 | id) + (1 | item)", "(1 + x | id) + (1 + x | site) + (1 + x | item)"])
def test_sparse_pairs_give_the_same_likelihood_and_gradient(random):
    data = study(people=400, waves=3).assign(item=lambda d: np.random.default_rng(0).integers(80, size=len(d)))
    model = tc.mixed(f"y ~ time + {random}", data)._model
    short, whole = (model.eliminate(model.start + 0.1, compact=choice)[0] for choice in (True, False))
    assert short._pairs is not None
    assert_same_passes(short, whole)
    xs = model.start + np.array([[0.1], [-0.2]])
    assert_allclose(model.deviances(xs).gradient, [model.deviance(x).gradient for x in xs], atol=1e-7)


@pytest.mark.parametrize("name", ["ar1", "ar1 within halves", "ar1 across halves", "crossed with variance_by"])
def test_weighted_cross_products_equal_those_of_whitened_rows(name, monkeypatch):
    data = study(people=12, waves=6, keep=0.95)
    quick = fit_model(name, data)._model
    monkeypatch.setattr(products, "MAX_BLOCK_CELLS", 0)
    slow = fit_model(name, data)._model
    assert isinstance(quick._products, products.Weighted) and isinstance(slow._products, products.Whitened)
    a, b = (model.deviance(quick.start - 0.5) for model in (quick, slow))
    assert_allclose([a.value, *a.gradient], [b.value, *b.gradient], atol=1e-9)


def test_wide_crossed_factors_equal_the_dense_fit():
    data = study(people=60).assign(rater=lambda d: np.random.default_rng(0).integers(40, size=len(d)))
    data["y"] += np.sin(data["rater"])
    fit = tc.mixed("y ~ time + (1 + time | id) + (1 + x | rater) + (1 | site)", data)
    dense = Dense(fit, data)
    assert fit.loglik == pytest.approx(dense.loglik, abs=1e-7)
    assert_allclose(fit.fitted, dense.fitted, atol=1e-7)


@pytest.mark.parametrize("groups", [1, 7, 30])
@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_stacks_invert_and_multiply_as_matrices_do(size, groups):
    roots = np.random.default_rng(size).normal(size=(groups, size, size + 2))
    stack = (roots @ roots.mT).transpose(1, 2, 0)
    inverse, logdets = blocks.invert(stack)
    assert_allclose(blocks.multiply(stack, inverse).T, np.tile(np.eye(size), (groups, 1, 1)), atol=1e-9)
    assert_allclose(logdets, np.linalg.slogdet(stack.T)[1])
    with pytest.raises(np.linalg.LinAlgError):
        blocks.invert(-stack)


def test_a_band_beside_an_intercept_equals_a_full_toeplitz():
    data = study(keep=1)
    banded = tc.mixed("y ~ x + (1 | id)", data, residual=tc.toeplitz(4, **BY_WAVE))
    assert banded.loglik == pytest.approx(tc.mixed("y ~ x", data, residual=tc.toeplitz(**BY_WAVE)).loglik, abs=1e-6)
