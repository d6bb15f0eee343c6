"""Pair rows by their times, never by their positions: lagged columns, and the autocorrelation of residuals."""

import numpy as np
import pandas as pd

from timecourse.checks import DataError, Labels, Names, Rows, rank, whole_number
from timecourse.diary.centring import group_means, some
from timecourse.mixed import MixedFit


def lag(
    data: pd.DataFrame,
    columns: Names,
    *,
    time: str,
    by: Names,
    steps: int = 1,
    average: bool = False,
    unit: str | None = None,
) -> pd.DataFrame:
    """A copy of ``data`` with ``x_lag1`` for each column x: its value one step earlier in the same series.

    ``by`` names the series, so with ``time="prompt", by=["id", "day"]`` a lag crosses neither a person nor a night.
    It is NaN if that earlier prompt was missed. ``steps=2`` gives ``x_lag2``. For dates, ``unit="D"`` names the step.

    ``average=True`` lags the mean of the rows that share a time. With ``time="day", by="id"``, every prompt gets
    yesterday's mean, as ``x_day_lag1``.

    >>> data = pd.DataFrame({"id": 1, "day": [1, 2, 4], "x": [10, 20, 40]})
    >>> lag(data, "x", time="day", by="id")["x_lag1"].tolist()
    [nan, 10.0, nan]
    """
    steps, lagged = whole_number("steps", steps), {}
    clock = _Clock(data, time, some("by", by), unit)
    for name in some("columns", columns):
        rows = Rows(data, [name])
        is_present = np.zeros(len(data), bool)
        is_present[rows.positions] = True
        source = clock.earlier(steps, is_present[clock.positions], shared=average)
        if (source < 0).all():
            raise DataError(
                f"No value of {name!r} comes {steps} step(s) of {time!r} before another row of its series: "
                "number the occasions 1, 2, 3, …, or give the spacing as steps=."
            )
        read = rows.numbers(name) if average else rows.predictor(name)
        values = (data[name].array if isinstance(read, Labels) else rows.spread(read)).take(clock.positions)
        if average:
            values = group_means(values, rank(clock.slots)[0])
        places = np.full(len(data), -1)
        places[clock.positions] = source
        label = f"{name}_{time}_lag{steps}" if average else f"{name}_lag{steps}"
        lagged[label] = pd.api.extensions.take(values, places, allow_fill=True)
    return data.assign(**lagged)


def autocorrelation(
    fit: MixedFit, data: pd.DataFrame, *, time: str, by: Names, lags: int = 3, unit: str | None = None
) -> pd.DataFrame:
    """The correlation of a fit's residuals with those 1, 2, … ``lags`` steps earlier in the same series.

    ``data`` is the table that was fitted; ``time``, ``by`` and ``unit`` are as for ``lag``. ``raw`` is for the
    residuals as they are, and ``normalised`` for what is left once the modelled correlation is taken out: judge a
    residual structure by the second. Independent residuals give about ± 2 / √``pairs``, less a little because each
    person's own level was estimated from them.

    >>> import timecourse as tc
    >>> data, series = tc.datasets.ema_stress(), {"time": "prompt", "by": ["id", "day"]}
    >>> fit = tc.mixed("na ~ stress + (1 | id)", data, residual=tc.ar1(**series))
    >>> print("{raw:.1f} {normalised:z.1f}".format(**autocorrelation(fit, data, **series).loc[1]))
    0.3 0.0
    """
    fitted = fit.data
    used = data.iloc[Rows(data, fitted.columns).positions]
    if not (used.index.equals(fitted.index) and all(np.array_equal(used[name], fitted[name]) for name in fitted)):
        raise DataError("These are not the data that were fitted: pass the same table, in the same order.")
    clock = _Clock(used, time, some("by", by), unit)
    kinds = [values.to_numpy()[clock.positions] for values in (fit.residuals, fit.normalised_residuals())]
    table = {}
    for steps in range(1, whole_number("lags", lags) + 1):
        source = clock.earlier(steps, np.ones(len(clock.positions), bool))
        now = np.flatnonzero(source >= 0)
        then = source[now]
        table[steps] = (*(_correlation(values[now], values[then]) for values in kinds), len(now))
    return pd.DataFrame.from_dict(table, "index", columns=["raw", "normalised", "pairs"]).rename_axis("lag")


def _correlation(now: np.ndarray, then: np.ndarray) -> float:
    """About zero, which is the mean that the model gives its residuals."""
    size = np.sqrt((now @ now) * (then @ then))
    return float(now @ then / size) if size else np.nan


class _Clock:
    """The rows that have a series and a time. ``ranks`` are their places among the distinct ``times``."""

    def __init__(self, data: pd.DataFrame, time: str, by: tuple[str, ...], unit: str | None) -> None:
        self.data, self.time, self.by = data, time, by
        rows = Rows(data, [time, *by])
        self.positions, self.series = rows.positions, rows.groups(by)
        remedy = "number the prompts as scheduled, missed ones included, or use plain dates"
        self.ranks, self.times = rank(rows.steps(time, remedy, unit))
        # Each series has a slot for each time, and a last one that stands for any time that nobody has.
        self.slots = self.series * (len(self.times) + 1) + self.ranks

    def earlier(self, steps: int, eligible: np.ndarray, shared: bool = False) -> np.ndarray:
        """Each row's ``eligible`` row ``steps`` earlier in its series, or -1. Times may repeat only if ``shared``."""
        count = len(self.times)
        moves = pd.Index(self.times).get_indexer(self.times - steps) % (count + 1) - np.arange(count)
        own, wanted = self.slots, self.slots + moves[self.ranks]
        size = (int(self.series.max()) + 1) * (count + 1)
        if size > 4 * len(own):  # most slots are empty, so number the others
            (own, wanted), size = np.split(rank(np.concatenate([own, wanted]))[0], 2), 2 * len(own)
        sources, row_at = np.flatnonzero(eligible), np.full(size, -1, np.min_scalar_type(-len(own)))
        row_at[own[sources]] = sources
        if not shared and np.count_nonzero(row_at >= 0) < len(sources):
            rows = Rows(self.data.iloc[self.positions[sources]], [self.time, *self.by])
            rows.in_time_order(self.by, self.time, self.ranks[sources])  # raises, and names the repeated time
        return row_at[wanted]
