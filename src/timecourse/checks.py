"""The one place where a reader's columns are checked and turned into arrays."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

# What a number, a date or a clock time looks like once a spreadsheet has saved it as text.
_NUMBER_AS_TEXT = re.compile(r"[-+−<>$€£]?\s*[.,]?\d[\d.,:/'\s-]*([eE][-+]?\d+|T[\d:.+Z-]+)?\s*[%€]?")
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_KINDS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}

Names = str | Sequence[str]  # one column, or several


class DataError(ValueError):
    """The data or the model cannot be used as given. The message names the cause and the remedy."""


def label_text(value: Any) -> str:
    """One spelling for a label, so that 7, 7.0, '7.0' and ' 7' are the same person."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        value = int(value)
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text


def _without_zeros(text: str) -> str:
    """What is left of '007' once a spreadsheet has taken it for a number."""
    return (text.lstrip("0") or "0") if text.isdecimal() else text


@dataclass(frozen=True)
class Labels:
    """A column of labels: row i has ``levels[codes[i]]``, or no label if its code is -1."""

    codes: np.ndarray
    distinct: pd.Index | np.ndarray

    @cached_property
    def levels(self) -> pd.Index:
        return pd.Index(self.distinct)

    def __len__(self) -> int:
        return len(self.distinct)

    def texts(self) -> list[str]:
        return [label_text(level) for level in self.levels]

    def take(self, rows: np.ndarray) -> "Labels":
        """These rows, all of them labelled, without the levels that they do not use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self)) > 0
        return Labels(codes, self.distinct) if used.all() else Labels(used.cumsum()[codes] - 1, self.distinct[used])

    def among(self, levels: pd.Index) -> np.ndarray:
        """Each row's position in ``levels``, or -1 for a label that is not there."""
        is_read_differently = types.is_numeric_dtype(levels.dtype) != types.is_numeric_dtype(self.levels.dtype)
        spell = _without_zeros if is_read_differently else str
        position = {spell(label_text(level)): i for i, level in enumerate(levels)}
        return np.array([position.get(spell(text), -1) for text in self.texts()], dtype=np.intp)[self.codes]


def to_labels(values: pd.Series | np.ndarray) -> Labels:
    """Encode labels in a categorical's own order, or else sorted. Padding is ignored; a blank is missing."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "i":
        return Labels(*rank(np.asarray(values.array if isinstance(values, pd.Series) else values, np.int64)))
    own_order = isinstance(values.dtype, pd.CategoricalDtype)
    if own_order:
        column = pd.Categorical(values)
        codes, levels = column.codes.astype(np.intp), column.categories
    else:
        codes, levels = pd.factorize(values, sort=not types.is_string_dtype(values.dtype))
    if not types.is_string_dtype(levels.dtype) or pd.Index(levels).inferred_type in _DATE_KINDS:
        return Labels(codes, levels)
    texts = [label_text(level) for level in levels.tolist()]
    distinct = [text for text in dict.fromkeys(texts) if text]
    if not own_order:
        distinct.sort(key=_text_order)
    position = {text: i for i, text in enumerate(distinct)}
    # The closing -1 is where missing rows, with code -1, look.
    return Labels(np.array([*(position.get(text, -1) for text in texts), -1])[codes], pd.Index(distinct))


def _text_order(text: str) -> tuple[float, str, str]:
    """Numerals sort as the numbers do, so the reference level does not depend on the column's type."""
    return (float(text) if _NUMERAL.fullmatch(text) else np.inf), text.casefold(), text


def combine(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Codes 0, 1, … for the combinations of several arrays of codes, in dictionary order."""
    codes = parts[0]
    for part in parts[1:]:
        codes = rank(codes * (part.max(initial=0) + 1) + part)[0]
    return codes


def rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each integer's place among the distinct ones, and those in order. A table beats hashing if they are small."""
    if not len(values) or (least := values.min()) < 0 or (most := values.max()) > 10 * len(values):
        return pd.factorize(values, sort=True)
    used = np.zeros(most + 1, bool)
    used[values] = True
    distinct = used.nonzero()[0]
    return values - least if len(distinct) > most - least else (used.cumsum() - 1)[values], distinct


def per_group(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """One row's value for each group; the group's value if the column is constant within it."""
    picked = np.zeros((codes.max(initial=-1) + 1, *values.shape[1:]), dtype=values.dtype)
    picked[codes] = values
    return picked


def is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether ``outer`` takes one value within each group of ``inner``."""
    return bool((per_group(outer, inner)[inner] == outer).all())


def as_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """One column name, several or none, as a tuple."""
    return () if names is None else (names,) if isinstance(names, str) else tuple(names)


def unknown(what: str, name: Any, known: Iterable[Any]) -> DataError:
    """The error for a name that is not among ``known``, offering the nearest one."""
    texts = [str(text) for text in known]
    folded = {text.strip().casefold(): text for text in texts}
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return DataError(f"There is no {what} {name!r}. Did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(map(repr, texts[:8])) + (", …" if len(texts) > 8 else "")
    return DataError(f"There is no {what} {name!r}. The choices are: {listed or 'none'}.")


def require_frame(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        remedy = "data.to_pandas()" if hasattr(data, "to_pandas") else "pd.DataFrame(data)"
        remedy = "pd.read_csv(path)" if isinstance(data, str) else remedy
        raise DataError(f"The data must be a pandas DataFrame, not {type(data).__name__}: use {remedy}.")
    return data


def column(data: pd.DataFrame, name: str) -> pd.Series:
    if name not in require_frame(data).columns:
        if name in data.index.names:
            raise DataError(f"{name!r} is the index, not a column: use data.reset_index().")
        raise unknown("column", name, data.columns)
    found = data[name]
    if isinstance(found, pd.DataFrame):
        raise DataError(f"{found.shape[1]} columns are called {name!r}: rename or drop all but one.")
    return found


class Rows:
    """The rows of ``data`` that have a value in each named column, read in the role that a model asks for.

    ``positions`` are their places in ``data``. Having none is an error unless ``allow_empty``.
    """

    def __init__(self, data: pd.DataFrame, names: Iterable[str], *, allow_empty: bool = False) -> None:
        self.data = require_frame(data)
        if len(data) == 0 and not allow_empty:
            raise DataError("The data have no rows.")
        self._columns = {name: column(data, name) for name in names}
        self._read = {name: _read(series) for name, series in self._columns.items()}
        self._labels: dict[str, Labels] = {}
        self._spelt_alike: set[str] = set()
        missing = {
            name: values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
            for name, values in self._read.items()
        }
        self.positions = (~reduce(np.logical_or, missing.values(), np.zeros(len(data), bool))).nonzero()[0]
        self._is_whole = len(self.positions) == len(data)
        if not len(self) and not allow_empty:
            worst = max(missing, key=lambda name: missing[name].sum())
            raise DataError(
                f"No rows are left once incomplete ones are dropped: {worst!r} is missing in "
                f"{missing[worst].sum():,} of {len(data):,}. Leave it out, or check how it was read."
            )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def index(self) -> pd.Index:
        return self.data.index if self._is_whole else self.data.index[self.positions]

    def copy_columns(self) -> dict[str, Any]:
        """These rows of each column, safe from later changes to the caller's frame."""
        arrays = {name: series.array for name, series in self._columns.items()}
        return {name: array.copy() if self._is_whole else array.take(self.positions) for name, array in arrays.items()}

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Values of these rows put back in their places in ``data``, with NaN elsewhere."""
        if self._is_whole:
            return np.asarray(values, float)
        full = np.full((len(self.data), *values.shape[1:]), np.nan)
        full[self.positions] = values
        return full

    def _all_labels(self, name: str) -> Labels:
        values = self._read[name]
        # Ids are read afresh, since a float cannot hold a long integer.
        return values if isinstance(values, Labels) else to_labels(self._columns[name])

    def labels(self, name: str, *, as_typed: bool = False) -> Labels:
        """The column as labels, whatever its type. Twins such as p1 and P1 are refused, unless ``as_typed``."""
        are_numbers = not isinstance(self._read[name], Labels)
        if name not in self._labels:
            labels = self._all_labels(name)
            self._labels[name] = labels if self._is_whole and are_numbers else labels.take(self.positions)
        if not (as_typed or are_numbers or name in self._spelt_alike):
            _refuse_twins(name, self._columns[name], self._labels[name].levels)
            self._spelt_alike.add(name)
        return self._labels[name]

    def groups(self, names: Sequence[str]) -> np.ndarray:
        """Codes for the combinations of these columns' labels."""
        return combine([self.labels(name).codes for name in names] or [np.zeros(len(self), np.intp)])

    def groups_lost(self, names: Sequence[str]) -> int:
        """How many groups had no complete row."""
        if self._is_whole:
            return 0
        codes = np.array([self._all_labels(name).codes for name in names])
        before = combine(list(codes[:, (codes >= 0).all(axis=0)]))
        return len(np.unique(before)) - int(self.groups(names).max()) - 1

    def numbers(self, name: str) -> np.ndarray:
        """The column as finite floats."""
        values = self._read[name]
        if isinstance(values, Labels):
            levels = self.labels(name, as_typed=True).levels
            if not types.is_numeric_dtype(levels.dtype) and len(levels):
                raise _not_numbers(name, levels)
            values = levels.to_numpy(float)[self.labels(name).codes]
        else:
            values = values.copy() if self._is_whole else values[self.positions]
        if np.isinf(values).any():
            raise DataError(
                f"Column {name!r} holds {values[np.isinf(values)][0]}: correct it, or set it to NaN to drop the row."
            )
        return values

    def predictor(self, name: str) -> np.ndarray | Labels:
        """Numbers, or labels for text and categoricals. Text that is probably a slip is refused."""
        if not isinstance(self._read[name], Labels):
            return self.numbers(name)
        labels = self.labels(name)
        if isinstance(self._columns[name].dtype, pd.CategoricalDtype):
            return labels
        texts = labels.texts()
        numeric = np.array([bool(_NUMBER_AS_TEXT.fullmatch(text)) for text in texts], dtype=bool)
        mostly_numbers = numeric.any() and max(numeric.mean(), numeric[labels.codes].mean()) > 0.5
        if mostly_numbers or labels.levels.inferred_type in _DATE_KINDS:
            raise DataError(f"{_not_numbers(name, labels.levels)} If they are categories, write factor({name}).")
        return labels

    def time(self, name: str, unit: str | None = None) -> np.ndarray:
        """The column as numbers. Dates and durations are counted in ``unit``, such as "D" or "h"."""
        if unit is None:
            return self.numbers(name)
        series = self._columns[name].iloc[self.positions]
        kind = types.infer_dtype(series)
        if kind not in _DATE_KINDS:
            raise DataError(f"unit= is for dates, and {name!r} holds {kind} values: use pd.to_datetime, or no unit.")
        moments = pd.to_timedelta(series) if kind.startswith("timedelta") else pd.to_datetime(series)
        return ((moments - moments.min()) / pd.Timedelta(1, unit)).to_numpy(float)

    def steps(self, name: str, remedy: str, unit: str | None = None) -> np.ndarray:
        """The column as whole numbers of steps."""
        time = self.time(name, unit)
        whole = np.rint(time)
        if (time != whole).any() and (off := np.abs(time - whole) > 1e-8).any():
            raise DataError(f"Column {name!r} must count whole steps, but holds {time[off][0]:g}: {remedy}.")
        return whole.astype(np.int64)

    def in_time_order(self, by: Sequence[str], name: str, time: np.ndarray) -> np.ndarray:
        """The order that sorts rows by series and then by time. A time repeated in a series is refused."""
        series = self.groups(by)
        order = np.lexsort((time, series))
        repeated = (np.diff(series[order]) == 0) & (np.diff(time[order]) == 0)
        if repeated.any():
            row = self.positions[order[repeated.argmax()]]
            where = ", ".join(f"{key} = {label_text(self._columns[key].iloc[row])}" for key in (*by, name))
            raise DataError(
                f"Time is repeated: more than one row has {where}. Remove duplicate rows, "
                "or name every column that identifies a series."
            )
        return order


def _read(series: pd.Series) -> np.ndarray | Labels:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return np.asarray(series.array, float)
    is_numeric = types.is_numeric_dtype(series.dtype) or types.is_bool_dtype(series.dtype)
    if series.dtype == object:
        is_numeric = types.infer_dtype(series) in _NUMBER_KINDS
    if is_numeric and not isinstance(series.dtype, pd.CategoricalDtype):
        return series.to_numpy(float, na_value=np.nan)
    return to_labels(series)


def _refuse_twins(name: str, series: pd.Series, levels: pd.Index) -> None:
    if levels.inferred_type == "string" and not isinstance(series.dtype, pd.CategoricalDtype):
        # The levels are sorted without regard to case or leading zeros, so twins are neighbours.
        texts = levels.tolist()
        for i, pair in enumerate(pairwise([_without_zeros(text).casefold() for text in texts])):
            if pair[0] == pair[1]:
                raise DataError(
                    f"Column {name!r} has both {texts[i]!r} and {texts[i + 1]!r}: spell them alike, "
                    "or, if they differ, convert the column with .astype('category')."
                )


def _not_numbers(name: str, levels: pd.Index) -> DataError:
    if levels.inferred_type in _DATE_KINDS:
        return DataError(
            f"Column {name!r} holds dates or durations, such as {levels[0]}, which need a unit: count them, as in "
            f"(data[{name!r}] - data[{name!r}].min()) / pd.Timedelta(days=1), or give car1 its unit=."
        )
    unreadable = levels[pd.isna(pd.to_numeric(levels, errors="coerce"))]
    example = unreadable[0] if len(unreadable) else levels[0]
    return DataError(
        f"Column {name!r} holds text, such as {example!r}, where numbers are needed: "
        "use pd.to_numeric, or read the file again with decimal= or na_values=."
    )


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """An argument that counts something."""
    if not isinstance(value, Real) or not float(value).is_integer() or float(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(float(value))


def tail_area(level: float) -> float:
    """The probability in each tail outside an interval of this level."""
    if not 0 < level < 1:
        raise DataError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2
