"""Evaluate one variable of a formula, such as ``pmax(age - 6, 0)``, with R's meaning."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from timecourse.checks import DataError, Labels, Rows, label_text, to_labels, unknown
from timecourse.formula.functions import LEARNERS, PLAIN
from timecourse.formula.tokens import Tokens, malformed, show

MAX_TOKENS = 400
MAX_VALUE = 1e100  # sums of squares must not overflow

_CONSTANTS = {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False", "pi": repr(np.pi)}
# "and", "or" and "not" bind as loosely in Python as &, | and ! do in R.
_SPELLINGS = {"^": "**", "&": "and", "|": "or", "!": "not", "%%": "%", "%in%": "in"}
_OPERATORS: dict[type, Callable] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: np.logical_not,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
_FACTOR_FUNCTIONS = ("factor", "as.factor", "C", "relevel")


@dataclass(frozen=True)
class Expression:
    """A parsed variable. In ``tree``, the name ``n3`` stands for ``words[3]``, which may be any text."""

    text: str
    tree: ast.expr
    words: tuple[str, ...]
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, tokens: Tokens) -> "Expression":
        words: list[str] = []
        columns: list[str] = []
        is_column = len(tokens) == 1 and tokens[0].kind == "name"

        def python(tokens: Tokens) -> str:
            parts = []
            for token, following in zip(tokens, [*map(str, tokens[1:]), ""], strict=False):
                is_keyword = following == "="
                if token.kind == "name" and token.text in _CONSTANTS and not (is_keyword or is_column):
                    parts.append(_CONSTANTS[token.text])
                elif token.kind == "name" and token.text in ("T", "F") and parts[-1:] == ["="]:
                    parts.append(str(token.text == "T"))
                elif token.kind in ("name", "call"):
                    words.append(token.name)
                    parts.append(f"n{len(words) - 1}")
                    if token.kind == "name" and not is_keyword:
                        columns.append(token.name)
                elif token.kind == "number":
                    parts.append(repr(min(float(token.text), 1e308)))
                elif token.kind == "string":
                    parts.append(repr(token.text[1:-1]))
                else:
                    parts.append(_SPELLINGS.get(token.text, token.text))
                if token.kind in ("call", "bracket"):
                    parts.append(f"({python(token.inside)})")
            return " ".join(parts)

        source = python(tokens)
        text = tokens[0].name if is_column else show(tokens)
        if source.count(" ") > MAX_TOKENS:
            raise malformed(f"'{text[:30]}…' is too long; compute it as a column")
        try:
            tree = ast.parse(source, mode="eval").body
        except SyntaxError:
            raise malformed(f"'{text}' is not a complete expression") from None
        return cls(text, tree, tuple(words), tuple(dict.fromkeys(columns)))

    def word(self, name: str) -> str:
        return self.words[int(name[1:])]


class Variable:
    """An expression with all that it learnt from the fitted rows: means, scales, polynomials and levels.

    Later calls reuse what the first one learnt, so a new row's value never depends on the rows beside it.
    """

    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.text = expression.text
        self.levels: pd.Index | None = None
        self._learnt: dict[int, Any] = {}
        self._is_new = True

    def numbers(self, rows: Rows) -> np.ndarray:
        """One number for each row."""
        values = self._evaluate(rows, self._numbers)
        if values.ndim > 1:
            raise DataError(f"{self.text!r} gives several columns where one is needed.")
        return values

    def __call__(self, rows: Rows) -> np.ndarray:
        """Numbers, in one column or several; or, for a factor, each row's position in ``levels``."""
        if self._is_new:
            values = self._evaluate(rows, self._value)
            self.levels = values.levels if isinstance(values, Labels) else None
            return values.codes if isinstance(values, Labels) else values
        if self.levels is None:
            return self._evaluate(rows, self._numbers)
        labels = self._evaluate(rows, self._labels)
        codes = labels.among(self.levels)
        if (codes < 0).any():
            unseen = labels.texts()[labels.codes[codes.argmin()]]
            raise unknown(f"fitted level of {self.text!r} called", unseen, map(label_text, self.levels))
        return codes

    def _evaluate(self, rows: Rows, read: Callable[[ast.expr, Rows], Any]) -> Any:
        try:
            with np.errstate(all="ignore"):
                values = read(self.expression.tree, rows)
                if not isinstance(values, Labels):
                    values = np.asarray(values, float)
                    if values.shape[:1] != (len(rows),):
                        values = np.broadcast_to(values, (len(rows), *values.shape[1:]))
        except DataError:
            raise
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise malformed(f"'{self.text}' cannot be computed ({error})") from None
        if not isinstance(values, Labels) and not (usable := np.abs(values) < MAX_VALUE).all():
            row = rows.data.iloc[rows.positions[np.nonzero(~usable)[0][0]]]
            where = ", ".join(f"{name} = {row[name]}" for name in self.expression.columns) or "it is computed"
            raise DataError(
                f"{self.text} is not a finite number, or is huge, where {where}: change the term or the data."
            )
        self._is_new = False
        return values

    def _labels(self, node: ast.expr, rows: Rows) -> Labels:
        if isinstance(node, ast.Name):
            return rows.labels(self.expression.word(node.id), as_typed=True)
        values = self._value(node, rows)
        return values if isinstance(values, Labels) else to_labels(np.broadcast_to(values, len(rows)))

    def _numbers(self, node: ast.expr, rows: Rows) -> Any:
        if isinstance(node, ast.Name):
            return rows.numbers(self.expression.word(node.id))
        values = self._value(node, rows)
        if isinstance(values, Labels | str | list):
            raise DataError(f"{self.text!r} has categories, text or a list where numbers are needed.")
        return np.asarray(values, float)

    def _value(self, node: ast.expr, rows: Rows) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return rows.predictor(self.expression.word(name))
            case ast.Call(ast.Name(name)):
                return self._call(self.expression.word(name), node, rows)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.In() as operator], [right]):
                return self._equal(left, right, rows) != isinstance(operator, ast.NotEq)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._numbers(left, rows), self._numbers(right, rows))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._numbers(operand, rows))
            case ast.BoolOp(op, operands):
                return _OPERATORS[type(op)].reduce([self._numbers(operand, rows) for operand in operands])  # type: ignore[attr-defined]
        raise malformed(f"'{self.text}' is not an expression that a formula can hold")

    def _equal(self, left: ast.expr, right: ast.expr, rows: Rows) -> np.ndarray:
        if isinstance(left, ast.Constant):
            left, right = right, left
        wanted = self._value(right, rows)
        if isinstance(wanted, Labels):
            ours = self._labels(left, rows)
            return ours.among(wanted.levels) == wanted.codes
        choices = wanted if isinstance(wanted, list) else [wanted]
        if not any(isinstance(choice, str) for choice in choices):
            return np.any([self._numbers(left, rows) == choice for choice in choices], axis=0)
        labels = self._labels(left, rows)
        if self._is_new:
            self._positions(choices, labels)
        return labels.among(pd.Index(choices)) >= 0

    def _positions(self, wanted: list, labels: Labels) -> list[int]:
        texts = labels.texts()
        for text in map(label_text, wanted):
            if text not in texts:
                raise unknown(f"level in {self.text} called", text, texts)
        return [texts.index(label_text(level)) for level in wanted]

    def _call(self, name: str, node: ast.Call, rows: Rows) -> Any:
        keywords = {self.expression.word(str(k.arg)): self._value(k.value, rows) for k in node.keywords}
        if name == "c":
            return [self._value(argument, rows) for argument in node.args]
        if name == "I" and len(node.args) == 1:
            return self._value(node.args[0], rows)
        if name in _FACTOR_FUNCTIONS:
            rest = [self._value(argument, rows) for argument in node.args[1:]]
            return self._factor(self._labels(node.args[0], rows), *rest, **keywords)
        name = name.removeprefix("np.")
        if name not in PLAIN and name not in LEARNERS:
            raise unknown("formula function", name, ["I", *_FACTOR_FUNCTIONS, *PLAIN, *LEARNERS])
        if name in PLAIN:
            return PLAIN[name](*(self._numbers(argument, rows) for argument in node.args), **keywords)
        x = self._numbers(node.args[0], rows)
        if node.col_offset not in self._learnt:
            keywords.pop("na.rm", None)  # incomplete rows have already gone
            options = [self._value(argument, rows) for argument in node.args[1:]]
            self._learnt[node.col_offset] = LEARNERS[name](x, *options, **keywords)
        return self._learnt[node.col_offset](x)

    def _factor(self, labels: Labels, ref: Any = None, levels: list | None = None) -> Labels:
        """Put ``ref``, or ``levels`` in their order, first."""
        first = ref if levels is None else levels
        if first is None or not self._is_new:
            return labels
        order = self._positions(first if isinstance(first, list) else [first], labels)
        order = list(dict.fromkeys([*order, *range(len(labels))]))
        return Labels(np.argsort(order)[labels.codes], labels.levels[order])
