"""A design matrix, frozen so that it rebuilds in the same way for new rows."""

from functools import lru_cache
from itertools import product
from math import prod

import formulaic
import numpy as np
import pandas as pd
from scipy.linalg import lapack

from timecourse.checks import DataError, Rows, label_text
from timecourse.formula.expressions import Variable
from timecourse.formula.parser import Terms

MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000

# For each block of columns: its variables, and whether each drops its reference level.
Coding = tuple[tuple[tuple[int, bool], ...], ...]


class Design:
    """The columns of a sum of terms. ``Design.learn`` fixes them; calling the design rebuilds them."""

    def __init__(self, variables: list[Variable], coding: Coding, names: list[str]) -> None:
        self.variables, self.coding, self.names = variables, coding, names

    @classmethod
    def learn(cls, terms: Terms, rows: Rows, most: int = MAX_COLUMNS) -> tuple["Design", np.ndarray]:
        """The design, and its matrix for ``rows``, of at ``most`` so many columns."""
        variables = [Variable(expression) for expression in terms.variables]
        values = [variable(rows) for variable in variables]
        for variable in variables:
            if variable.levels is not None and len(variable.levels) < 2:
                raise DataError(
                    f"{variable.text!r} is {variable.levels[0]!r} in every complete row: leave it out of the model."
                )
        coding = _coding(terms.products, tuple(variable.levels is not None for variable in variables))
        blocks = [[_names(variables[i], values[i])[reduced:] for i, reduced in block] for block in coding]
        width = sum(prod(map(len, block)) for block in blocks)
        if width > most or width * len(rows) > MAX_CELLS:
            widest = max(zip(variables, values, strict=True), key=lambda pair: len(_names(*pair)))[0]
            raise DataError(
                f"The terms need {width:,} columns of {len(rows):,} rows; the limits are {most:,} columns and "
                f"{MAX_CELLS:,} cells. If {widest.text!r} names groups, it belongs after the bar, as in (1 | id)."
            )
        names = [":".join(parts) or "Intercept" for block in blocks for parts in product(*block)]
        design = cls(variables, coding, names)
        return design, design._multiply(values, len(rows))

    def __call__(self, rows: Rows) -> np.ndarray:
        return self._multiply([variable(rows) for variable in self.variables], len(rows))

    def _multiply(self, values: list[np.ndarray], n: int) -> np.ndarray:
        matrix = np.ones((n, len(self.names)), order="F")
        filled = 0
        for block in self.coding:
            parts = [_columns(self.variables[i], values[i])[reduced:] for i, reduced in block]
            for columns in product(*parts):
                for values_of_part in columns:
                    matrix[:, filled] *= values_of_part
                filled += 1
        return matrix


def _names(variable: Variable, values: np.ndarray) -> list[str]:
    if variable.levels is not None:
        return [f"{variable.text}[{label_text(level)}]" for level in variable.levels]
    return [variable.text] if values.ndim == 1 else [f"{variable.text}[{j + 1}]" for j in range(values.shape[1])]


def _columns(variable: Variable, values: np.ndarray) -> np.ndarray:
    """The variable's columns, one to a row."""
    return np.atleast_2d(values.T) if variable.levels is None else np.arange(len(variable.levels))[:, None] == values


@lru_cache(maxsize=256)
def _coding(products: tuple[tuple[int, ...], ...], is_factor: tuple[bool, ...]) -> Coding:
    """Ask formulaic which factors must drop a level for the columns to be independent.

    The answer depends on the terms alone, so it is found on two made-up rows, once for all replicates.
    """
    if not any(is_factor) or not products:
        return tuple(tuple((i, False) for i in term) for term in products)
    toy = pd.DataFrame(
        {f"v{i}": pd.Categorical([0, 1]) if factor else [0.0, 1.0] for i, factor in enumerate(is_factor)}
    )
    source = " + ".join(["0", *(":".join(f"v{i}" for i in term) or "1" for term in products)])
    structure = formulaic.model_matrix(source, toy, output="numpy", context={}).model_spec.structure
    return tuple(
        tuple((int(part.factor.expr[1:]), part.reduced) for part in block.factors)
        for term in structure
        for block in term.scoped_terms
    )


def orthonormalise(matrix: np.ndarray, names: list[str], role: str) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns Q and the triangular B with Q = matrix @ B. Aliased columns are refused by name.

    Fitting on Q makes the answer independent of units and origins. An intercept is taken out first, by
    subtracting means, which keeps the digits of calendar years and time stamps.
    """
    n, p = matrix.shape
    if p > n:
        raise DataError(f"There are {p} {role} but only {n} complete rows: simplify the model.")
    shift = np.eye(p)
    centred = np.array(matrix, order="F")
    if p > 1 and (matrix[:, 0] == 1).all():
        shift[0, 1:] = centred[:, 1:].sum(axis=0) / -n
        centred[:, 1:] += shift[0, 1:]
    # For a few columns, np.linalg.qr and inv spend longer on checks and copies than on the answer.
    r = lapack.dgeqrf(centred, lwork=64 * p)[0][:p] * (np.arange(p)[:, None] <= np.arange(p))
    size = np.sqrt(np.vecdot(matrix.T, matrix.T))
    aliased = np.abs(r.diagonal()) <= np.maximum(1e-9 * np.sqrt(np.vecdot(r.T, r.T)), 1e-13 * size)
    if aliased.any():
        j = int(aliased.argmax())
        weights = np.abs(shift[:j, :j] @ np.linalg.solve(r[:j, :j], r[:j, j]) - shift[:j, j]) * size[:j]
        others = [repr(name) for name, weight in zip(names, weights, strict=False) if weight > 1e-6 * size[j]]
        cause = f"is a combination of {', '.join(others)}" if others else "is zero in every complete row"
        raise DataError(f"The {role} are aliased: {names[j]!r} {cause}. Drop a term, or merge empty cells.")
    inverse = lapack.dtrtri(r)[0] * np.sign(r.diagonal())
    return inverse.T.dot(centred.T).T, shift.dot(inverse)
