"""An ordered list of rules as a model of its own. It runs the very conditions that it prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import r2_score

from artgrove.core.classifier import Batch
from artgrove.encoding.labels import as_vector
from artgrove.encoding.rows import check_index
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import read_targets
from artgrove.explain.conditions import Condition, premise_of
from artgrove.explain.rules import sql
from artgrove.explain.rules.search import first_met
from artgrove.io.options import Origin
from artgrove.io.text import amount
from artgrove.kernels.arrays import Doubles, Flags, Longs

HOW_TO_READ = (
    "The first rule that a row meets gives its answer.",
    'A missing cell meets a condition only where that says "or missing" or "is missing".',
)
_SUPPORT = "Support is the share of rows that a rule answers."
_PRECISION = "Precision is how often it is then right."
_ERROR = "Its answer is their mean, and its error is how far they lie from that on average."


class IfThen(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int  # a place among the classes. For a numeric target it only tells answers apart


@dataclass(frozen=True)
class ListedRule:
    """The counts are of the rows that meet this rule and no earlier one."""

    conditions: tuple[Condition, ...]  # none for the last rule
    prediction: Any
    n_rows: int
    support: float
    precision: float  # NaN without rows, and for a numeric target
    mean_absolute_error: float = np.nan  # for a numeric target

    @property
    def premise(self) -> str:
        return premise_of(self.conditions)

    @property
    def n_conditions(self) -> int:
        """A range with two ends counts as two."""
        return sum(1 + bool(np.isfinite([one.low, one.high]).all()) for one in self.conditions)

    def __str__(self) -> str:
        opening = f"if {self.premise} then" if self.conditions else self.premise
        answer, quality = self.prediction, ""
        if not np.isnan(self.mean_absolute_error):
            answer, quality = f"{answer:.15g}", f", error {amount(self.mean_absolute_error)}"
        elif self.n_rows:
            quality = f", precision {self.precision:.1%}"
        return f"{opening} {answer}  (support {self.support:.1%}{quality})"


class RuleList:
    """What `extract_rules` returns. Print it, iterate over it, or predict with it."""

    def __init__(self, rules: list[IfThen], batch: Batch, origin: Origin | None = None) -> None:
        self.schema, self._numeric = batch.schema, batch.targets is not None
        tested = {one.column for rule in rules for one in rule.conditions}
        units = origin.units if origin else ()
        self.units = {unit.column: unit.symbol for unit in units if unit.column in tested}
        first = first_rules(rules, self.schema, batch.matrix)
        counts, unknown = np.bincount(first, minlength=len(rules)), np.full(len(rules), np.nan)

        def means(values: np.ndarray) -> Doubles:
            return np.bincount(first, values, len(rules)) / np.where(counts, counts, np.nan)

        if (y := batch.targets) is None:
            labels = np.array([rule.label for rule in rules])
            self.classes_, self._answers = batch.classes, batch.classes.take(labels)
            precisions, errors = means(labels[first] == batch.labels), unknown
        else:
            # Rounded to about a thousandth of the target's spread, so that they print exactly.
            places = 3 - floor(log10(y.std() or abs(y[0]) * 1e-9 or 1))
            self._answers = np.array([round(mean, places) + 0.0 for mean in means(y).tolist()])
            precisions, errors = unknown, means(abs(y - self._answers[first]))
        fields = (self._answers, counts, counts / len(first), precisions, errors)
        self._rules = [
            ListedRule(rule.conditions, *values)
            for rule, *values in zip(rules, *(field.tolist() for field in fields), strict=True)
        ]

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[ListedRule]:
        return iter(self._rules)

    def __getitem__(self, place: int) -> ListedRule:
        return self._rules[place]

    def apply(self, X: Any) -> Longs:
        """The place in the list of the rule that answers each row."""
        return first_rules(self._rules, self.schema, self.schema.read(X, "the rule list"))

    def predict(self, X: Any) -> np.ndarray:
        return self._answers.take(self.apply(X))

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R² for a number. Give it rows that neither list nor model has seen."""
        check_index(X, y=y)
        predicted = self.predict(X)
        if self._numeric:
            return float(r2_score(read_targets(y, len(predicted)), predicted))
        return float(np.mean(predicted == as_vector(y, len(predicted))))

    def agreement(self, model: Any, X: Any) -> float:
        """The share of rows that the list answers as the model does, or R² for a number."""
        return self.score(X, model.predict(X))

    def to_sql(self, dialect: str = "sqlite") -> str:
        """One CASE expression over the original columns, for "sqlite", "duckdb" or "postgresql"."""
        rules = [(rule.conditions, rule.prediction) for rule in self]
        return sql.case(rules, self.schema, sql.dialect_named(dialect))

    def to_frame(self) -> pl.DataFrame:
        """A polars frame with a row for each rule."""
        quality = "mean_absolute_error" if self._numeric else "precision"
        return pl.DataFrame(
            {
                "rule": range(1, len(self) + 1),
                "conditions": [rule.premise for rule in self],
                "n_conditions": [rule.n_conditions for rule in self],
                "prediction": [rule.prediction for rule in self],
                "rows": [rule.n_rows for rule in self],
                "support": [rule.support for rule in self],
                quality: [getattr(rule, quality) for rule in self],
            }
        ).with_columns(pl.col(quality).fill_nan(None))

    def notes(self) -> list[str]:
        """What a reader needs to know beside the rules."""
        units = ", ".join(f"{column} in {symbol}" for column, symbol in self.units.items())
        counts = f"{_SUPPORT} {_ERROR if self._numeric else _PRECISION}"
        return [*HOW_TO_READ, counts, *([f"Units: {units}."] if units else [])]

    def lines(self) -> list[str]:
        width = len(str(len(self)))
        rules = [f"{number:{width}}. {rule}" for number, rule in enumerate(self, 1)]
        return [*rules, "", *self.notes()]

    def to_text(self) -> str:
        return "\n".join(self.lines())

    __str__ = __repr__ = to_text


def meets(condition: Condition, schema: Schema, matrix: Doubles) -> Flags:
    place = condition.place_in(schema)
    cells = matrix[:, place]
    if condition.kind == "category":
        codes = list(map(schema.columns[place].levels.index, condition.levels))
        met = np.isin(cells, codes) != condition.negated
    else:
        met = (condition.low < cells) & (cells <= condition.high)
    return np.where(np.isnan(cells), condition.missing, met)


def cover_of(conditions: tuple[Condition, ...], schema: Schema, matrix: Doubles) -> Flags:
    met = np.ones(len(matrix), bool)
    for condition in conditions:
        met &= meets(condition, schema, matrix)
    return met


def first_rules(rules: list[IfThen] | list[ListedRule], schema: Schema, matrix: Doubles) -> Longs:
    return first_met([cover_of(rule.conditions, schema, matrix) for rule in rules])
