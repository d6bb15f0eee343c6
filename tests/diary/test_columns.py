"""Within and between parts, trends and lags: against plain pandas and NumPy, and on data as people keep it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import timecourse as tc

HELPERS = {
    "within_between": partial(tc.within_between, by=["id", "day"]),
    "detrend": partial(tc.detrend, time="day", by="id", degree=2),
    "lag": partial(tc.lag, time="prompt", by=["id", "day"]),
    "day lag": partial(tc.lag, time="day", by="id", average=True),
}
every_helper = pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)


def ragged(seed):
    """Three levels with reused inner ids, gaps, missing values and tiny groups, in no order."""
    rng = np.random.default_rng(seed)
    data = pd.MultiIndex.from_product([range(3), range(4), range(7)], names=["a", "b", "t"]).to_frame(index=False)
    data["x"] = np.where(rng.random(len(data)) < 0.2, np.nan, rng.normal(size=len(data)))
    return data.sample(frac=rng.uniform(0.4, 1), random_state=seed)


@pytest.mark.parametrize("seed", range(10))
def test_parts_are_differences_of_means_and_add_up(seed):
    data = ragged(seed)
    parts = tc.within_between(data, "x", by=["a", "b"])
    outer, inner = (data.groupby(keys)["x"].transform("mean") for keys in (["a"], ["a", "b"]))
    assert_allclose(parts["x_between"], outer)
    assert_allclose(parts["x_between_b"], inner - outer, atol=1e-12)
    assert_allclose(parts["x_within"], data["x"] - inner, atol=1e-12)
    deepest = tc.within_between(data.assign(c=data["t"] // 3), "x", by=["a", "b", "c"]).filter(like="x_")
    assert deepest.shape[1] == 4
    assert_allclose(deepest.sum(axis=1, skipna=False), data["x"], atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_detrending_is_a_regression_for_each_person(seed, degree):
    result = tc.detrend(ragged(seed), "x", time="t", by=["a", "b"], degree=degree)
    assert result["x_detrended"].isna().equals(result["x"].isna())
    for _, rows in result.dropna().groupby(["a", "b"]):
        powers = np.vander(rows["t"], degree + 1)
        line = powers @ np.linalg.lstsq(powers, rows["x"])[0]
        assert_allclose(rows["x_trend"], line, atol=1e-8)
        assert_allclose(rows["x_detrended"], rows["x"] - line, atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("steps", [1, 2])
def test_a_lag_is_a_look_up_by_time(seed, steps):
    data = ragged(seed)
    value = {(a, b, t): x for a, b, t, x in data.itertuples(index=False)}
    expected = [value.get((a, b, t - steps), np.nan) for a, b, t in value]
    assert_array_equal(tc.lag(data, "x", time="t", by=["a", "b"], steps=steps)[f"x_lag{steps}"], expected)
    means = data.groupby(["a", "b"])["x"].mean()
    expected = [means.get((a, b - steps), np.nan) for a, b, _ in value]
    assert_allclose(tc.lag(data, "x", time="b", by="a", steps=steps, average=True)[f"x_b_lag{steps}"], expected)


def test_people_who_each_have_days_of_their_own_lag_as_those_who_share_them():
    rng = np.random.default_rng(0)
    person, day = np.divmod(np.arange(300), 10)
    shared = pd.DataFrame({"id": person, "day": day, "x": rng.normal(size=300)}).sample(frac=0.8, random_state=rng)
    own = shared.assign(day=shared["day"] + 7 * shared["id"])
    first, second = (tc.lag(data, "x", time="day", by="id")["x_lag1"] for data in (shared, own))
    assert first.notna().sum() > 100
    pd.testing.assert_series_equal(first, second)


def test_a_lag_crosses_no_person_night_or_prompt_that_everyone_skipped():
    data = pd.DataFrame({"id": [1, 1, 1, 1, 2], "day": [1, 1, 1, 2, 2], "prompt": [1, 2, 4, 5, 6], "x": range(5)})
    assert_array_equal(tc.lag(data, "x", time="prompt", by=["id", "day"])["x_lag1"], [np.nan, 0, *[np.nan] * 3])
    assert_array_equal(tc.lag(data, "x", time="prompt", by="id")["x_lag1"], [np.nan, 0, np.nan, 2, np.nan])


def test_labels_and_booleans_can_be_lagged():
    data = pd.DataFrame({"id": 1, "t": [1, 2, 3], "alone": [True, False, True], "place": ["home", "work", None]})
    data["mood"] = pd.Categorical(["low", "high", "low"], categories=["low", "high"])
    lagged = tc.lag(data, ["alone", "place", "mood"], time="t", by="id")
    assert lagged.iloc[0, -3:].isna().all()
    assert lagged.iloc[1:, -3:].to_numpy().tolist() == [[1, "home", "low"], [0, "work", "high"]]
    assert lagged["mood_lag1"].dtype == data["mood"].dtype


@every_helper
def test_the_same_answer_however_the_data_are_kept(helper, diary, kept):
    expected, result = helper(diary, ["stress", "na"]), helper(kept, ["stress", "na"])
    pd.testing.assert_frame_equal(result[kept.columns], kept)
    added, is_real = expected.columns.difference(diary.columns), (kept["row"] >= 0).to_numpy()
    assert_allclose(result.loc[is_real, added], expected.loc[kept["row"][is_real].astype(int), added], atol=1e-9)
    assert result.loc[~is_real, added].isna().all(axis=None)


@every_helper
def test_any_column_name_serves(helper, diary):
    for name in ["負向 情緒.1", "class", "self"]:
        renamed = helper(diary.rename(columns={"na": name}), name)
        assert_array_equal(renamed.iloc[:, -1], helper(diary, "na").iloc[:, -1])


def test_time_may_be_dates_or_any_unit(diary):
    dates = pd.Timestamp("2026-03-25") + pd.to_timedelta(diary["day"], "D")
    expected = HELPERS["detrend"](diary, "na")["na_detrended"]
    for time in (dates, dates.dt.date, dates - dates.min(), 2026 + diary["day"] / 365, 1.7e9 + 86400 * diary["day"]):
        assert_allclose(HELPERS["detrend"](diary.assign(day=time), "na")["na_detrended"], expected, atol=1e-8)
    expected = HELPERS["day lag"](diary, "na")["na_day_lag1"]
    # The clocks go forward on 29 March, so that one local day has 23 hours.
    for time in (dates, dates.dt.date, dates.dt.tz_localize("Europe/London").dt.date):
        assert_array_equal(HELPERS["day lag"](diary.assign(day=time), "na", unit="D")["na_day_lag1"], expected)


def test_what_does_not_fluctuate_leaves_exact_zeros_which_a_model_refuses(diary):
    data = diary.assign(line=0.1 * diary["day"] + diary["neuroticism"])
    data = tc.detrend(tc.within_between(data, "neuroticism", by=["id", "day"]), "line", time="day", by="id")
    for name in ("neuroticism_within", "neuroticism_between_day", "line_detrended"):
        with pytest.raises(tc.DataError, match="zero in every"):
            tc.mixed(f"na ~ {name} + (1 | id)", data)


@every_helper
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.rename(columns={"stress": "Stress"}), "Did you mean 'Stress'"),
        (lambda d: d.set_index("id"), "'id' is the index"),
        (lambda d: d.assign(stress=d["stress"].astype(str).str.replace(".", ",")), "'stress' holds text, such as '"),
        (lambda d: d.assign(stress=d["stress"].astype(object).fillna("n/a")), "'stress' holds text, such as 'n/a'"),
        (lambda d: d.assign(stress=d["stress"].fillna(np.inf)), "'stress' holds inf"),
        (lambda d: d.assign(stress=np.nan), "No rows are left.*'stress'"),
        (lambda d: d.iloc[:0], "no rows"),
        (lambda d: d.to_dict("list"), r"pd.DataFrame\(data\)"),
    ],
)
def test_bad_columns_are_named(helper, diary, spoil, message):
    with pytest.raises(tc.DataError, match=message):
        helper(spoil(diary), "stress")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: tc.lag(d, "na", time="prompt", by="id"), "more than one row has id = 1, prompt = 1"),
        (lambda d: tc.lag(d, "na", time="hour", by=["id", "day"]), "'hour' must count whole steps"),
        (lambda d: tc.lag(d, "na", time="weekday", by="id"), "'weekday' holds text"),
        (lambda d: tc.lag(d, "na", time="day", by="id", steps=0), "steps must be"),
        (lambda d: HELPERS["day lag"](d.assign(day=7 * d["day"]), "na"), "give the spacing as steps="),
        (lambda d: HELPERS["day lag"](d.assign(day=pd.to_datetime(d["day"], unit="D")), "na"), "need a unit"),
        (lambda d: tc.detrend(d, "na", time="weekday", by="id"), "'weekday' holds text"),
        (lambda d: tc.detrend(d, "na", time="day", by=["id", "day"]), "'day' never varies within id and day"),
        (lambda d: tc.detrend(d, "na", time="hour", by=["id", "day"], degree=5), "more than 6 values of 'na'"),
        (lambda d: tc.within_between(d, "na", by=[]), "by must name"),
    ],
)
def test_bad_times_and_arguments_are_named(diary, call, message):
    with pytest.raises(tc.DataError, match=message):
        call(diary)
