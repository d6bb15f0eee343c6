"""Split a variable into what is steady in a person and what fluctuates."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from timecourse.checks import DataError, Names, Rows, as_names, whole_number


def within_between(data: pd.DataFrame, columns: Names, *, by: Names) -> pd.DataFrame:
    """A copy of ``data`` with each column x split into ``x_between``, the group's mean, and ``x_within``, the rest.

    For deeper levels, list them in ``by``, outermost first. With ``by=["id", "day"]``, ``x_between`` is the person's
    mean, ``x_between_day`` is the day's mean less the person's, and ``x_within`` is x less the day's mean. The parts
    always add up to x. Means are over the rows where x is present.

    >>> data = pd.DataFrame({"id": [1, 1, 2, 2], "x": [1, 3, 5, 9]})
    >>> within_between(data, "x", by="id")["x_within"].tolist()
    [-1.0, 1.0, -2.0, 2.0]
    """
    by, parts = some("by", by), {}
    levels = [Rows(data, by[: depth + 1]) for depth in range(len(by))]
    groups = [rows.groups(by[: depth + 1]) for depth, rows in enumerate(levels)]
    for name in some("columns", columns):
        rest = numbers(data, name)
        for rows, codes, suffix in zip(levels, groups, ["", *(f"_{level}" for level in by[1:])], strict=True):
            parts[f"{name}_between{suffix}"] = mean = rows.spread(group_means(rest[rows.positions], codes))
            rest = rest - mean
        parts[f"{name}_within"] = rest
    return data.assign(**parts)


def detrend(data: pd.DataFrame, columns: Names, *, time: str, by: Names, degree: int = 1) -> pd.DataFrame:
    """A copy of ``data`` with each column x split into ``x_trend``, the person's own line, and ``x_detrended``.

    The line is fitted by least squares and includes the person's level, so ``x_detrended`` is centred too, and the two
    add up to x. ``degree=2`` fits a parabola. ``time`` holds numbers or dates, in any unit. A person with no more than
    ``degree + 1`` times is fitted exactly, and so has no fluctuation left.

    >>> data = pd.DataFrame({"id": 1, "day": [1, 2, 3], "x": [1, 5, 3]})
    >>> detrend(data, "x", time="day", by="id")["x_detrended"].round(9).tolist()
    [-1.0, 2.0, -1.0]
    """
    by, degree, parts = some("by", by), whole_number("degree", degree), {}
    for name in some("columns", columns):
        rows = Rows(data, [name, time, *by])
        x, codes = rows.numbers(name), rows.groups(by)
        is_date = infer_dtype(data[time]).startswith(("date", "timedelta"))
        moment = rows.time(time, "D" if is_date else None)
        moment = moment - group_means(moment, codes)
        if not moment.any():
            raise DataError(f"{time!r} never varies within {' and '.join(by)}, so there is no trend to take out.")
        if degree + 1 >= (most := np.bincount(codes).max()):
            raise DataError(
                f"No {' and '.join(by)} has more than {most:,} values of {name!r}, so a trend of degree {degree:,} "
                "would leave nothing: lower the degree, or centre with within_between."
            )
        # Each power of time is made orthogonal to the lower ones within every person at once.
        basis = [np.ones(len(rows))]
        for _ in range(degree):
            basis.append(_residual(moment * basis[-1], basis, codes))
        rest = _residual(x - group_means(x, codes), basis[1:], codes)
        parts[f"{name}_trend"], parts[f"{name}_detrended"] = rows.spread(x - rest), rows.spread(rest)
    return data.assign(**parts)


def _residual(values: np.ndarray, basis: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """What is left of ``values`` in each group, after regression on columns that are orthogonal within it."""
    size = np.bincount(codes, values**2)
    for column in basis:
        length = np.bincount(codes, column**2)
        values = values - (np.bincount(codes, values * column) / np.where(length > 0, length, 1))[codes] * column
    # An exact fit must leave zeros: a model would take rounding errors for a predictor.
    return values * (np.bincount(codes, values**2) > 1e-20 * size)[codes]


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's group mean, over the values that are not NaN. It is exact for a group of equal values."""
    present = ~np.isnan(values)
    seen, groups = (values, codes) if present.all() else (values[present], codes[present])
    anchor = np.full(codes.max() + 1, np.nan)
    anchor[groups] = seen
    totals, counts = (np.bincount(groups, weights, len(anchor)) for weights in (seen - anchor[groups], None))
    return (anchor + totals / np.maximum(counts, 1))[codes]


def numbers(data: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats, one for every row, with NaN where it is missing."""
    rows = Rows(data, [name])
    return rows.spread(rows.numbers(name))


def some(argument: str, names: Names) -> tuple[str, ...]:
    if not (found := as_names(names)):
        raise DataError(f"{argument} must name at least one column.")
    return found
