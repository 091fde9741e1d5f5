"""An ordered list of rules as a model of its own. It runs the very conditions that it prints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.core.classifier import Batch
from artgrove.encoding.labels import as_vector
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition, premise_of
from artgrove.explain.rules import sql
from artgrove.explain.rules.search import first_met
from artgrove.io.options import Origin
from artgrove.kernels.arrays import Doubles, Flags, Longs

HOW_TO_READ = (
    "The first rule that a row meets gives its answer.",
    'A missing cell meets a condition only where that says "or missing" or "is missing".',
    "Support is the share of rows that a rule answers. Precision is how often it is then right.",
)


class IfThen(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int  # a place among the classes


@dataclass(frozen=True)
class ListedRule:
    """The counts are of the rows that meet this rule and no earlier one."""

    conditions: tuple[Condition, ...]  # none for the last rule
    prediction: Any
    n_rows: int
    support: float
    precision: float  # NaN without rows

    @property
    def premise(self) -> str:
        return premise_of(self.conditions)

    @property
    def n_conditions(self) -> int:
        """A range with two ends counts as two."""
        return sum(1 + bool(np.isfinite([one.low, one.high]).all()) for one in self.conditions)

    def __str__(self) -> str:
        opening = f"if {self.premise} then" if self.conditions else self.premise
        precision = f", precision {self.precision:.1%}" if self.n_rows else ""
        return f"{opening} {self.prediction}  (support {self.support:.1%}{precision})"


class RuleList:
    """What `extract_rules` returns. Print it, iterate over it, or predict with it."""

    def __init__(self, rules: list[IfThen], batch: Batch, origin: Origin | None = None) -> None:
        self.schema, self.classes_ = batch.schema, batch.classes
        self._labels = np.array([rule.label for rule in rules])
        tested = {one.column for rule in rules for one in rule.conditions}
        units = origin.units if origin else ()
        self.units = {unit.column: unit.symbol for unit in units if unit.column in tested}
        first = _first(rules, self.schema, batch.matrix)
        counts = np.bincount(first, minlength=len(rules)).tolist()
        right = np.bincount(first, self._labels[first] == batch.labels, len(rules)).tolist()
        names = self.classes_.tolist()
        self._rules = []
        for (conditions, label), rows, hits in zip(rules, counts, right, strict=True):
            support, precision = rows / len(first), hits / rows if rows else np.nan
            self._rules.append(ListedRule(conditions, names[label], rows, support, precision))

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[ListedRule]:
        return iter(self._rules)

    def __getitem__(self, place: int) -> ListedRule:
        return self._rules[place]

    def apply(self, X: Any) -> Longs:
        """The place in the list of the rule that answers each row."""
        return _first(self._rules, self.schema, self.schema.read(X, "the rule list"))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_.take(self._labels[self.apply(X)])

    def score(self, X: Any, y: Any) -> float:
        """Accuracy. Give it rows that neither the list nor its model has seen."""
        predicted = self.predict(X)
        return float(np.mean(predicted == as_vector(y, len(predicted))))

    def agreement(self, model: Any, X: Any) -> float:
        """The share of rows that the list answers as the model does."""
        return self.score(X, model.predict(X))

    def to_sql(self) -> str:
        """One CASE expression over the original columns."""
        return sql.case([(rule.conditions, rule.prediction) for rule in self], self.schema)

    def to_frame(self) -> pl.DataFrame:
        """A polars frame with a row for each rule."""
        return pl.DataFrame(
            {
                "rule": range(1, len(self) + 1),
                "conditions": [rule.premise for rule in self],
                "n_conditions": [rule.n_conditions for rule in self],
                "prediction": [rule.prediction for rule in self],
                "rows": [rule.n_rows for rule in self],
                "support": [rule.support for rule in self],
                "precision": [rule.precision for rule in self],
            }
        ).with_columns(pl.col("precision").fill_nan(None))

    def notes(self) -> list[str]:
        """What a reader needs to know beside the rules."""
        units = ", ".join(f"{column} in {symbol}" for column, symbol in self.units.items())
        return [*HOW_TO_READ, *([f"Units: {units}."] if units else [])]

    def lines(self) -> list[str]:
        width = len(str(len(self)))
        rules = [f"{number:{width}}. {rule}" for number, rule in enumerate(self, 1)]
        return [*rules, "", *self.notes()]

    def to_text(self) -> str:
        return "\n".join(self.lines())

    __str__ = __repr__ = to_text


def meets(condition: Condition, schema: Schema, matrix: Doubles) -> Flags:
    place = schema.names.index(condition.column)
    cells = matrix[:, place]
    if condition.kind == "category":
        codes = list(map(schema.columns[place].levels.index, condition.levels))
        met = np.isin(cells, codes) != condition.negated
    else:
        met = (condition.low < cells) & (cells <= condition.high)
    return np.where(np.isnan(cells), condition.missing, met)


def _cover(conditions: tuple[Condition, ...], schema: Schema, matrix: Doubles) -> Flags:
    met = np.ones(len(matrix), bool)
    for condition in conditions:
        met &= meets(condition, schema, matrix)
    return met


def _first(rules: list[IfThen] | list[ListedRule], schema: Schema, matrix: Doubles) -> Longs:
    return first_met([_cover(rule.conditions, schema, matrix) for rule in rules])


def without_needless(rules: list[IfThen], batch: Batch) -> list[IfThen]:
    """Drop every rule, condition and bound whose loss changes the answer for none of the rows."""
    schema, matrix, rules = batch.schema, np.asfortranarray(batch.matrix), list(rules)
    covers = [_cover(rule.conditions, schema, matrix) for rule in rules]
    labels = np.array([rule.label for rule in rules])
    answers, changed = labels[first_met(covers)], True
    while changed:
        changed = False
        for place in reversed(range(len(rules) - 1)):
            others, rest = covers[:place] + covers[place + 1 :], np.delete(labels, place)
            first = first_met(others)
            if (rest[first] == answers).all():
                del rules[place]
                covers, labels, changed = others, rest, True
                continue
            barred = (first >= place) & (answers != labels[place])
            for conditions in _looser(rules[place].conditions):
                cover = _cover(conditions, schema, matrix)
                if not (cover & barred).any():
                    rules[place], covers[place] = IfThen(conditions, rules[place].label), cover
                    changed = True
                    break
            if not rules[place].conditions:  # it has become the last
                rules, covers, labels = rules[: place + 1], covers[: place + 1], labels[: place + 1]
    return rules


def _looser(conditions: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
    for place, one in enumerate(conditions):
        before, after = conditions[:place], conditions[place + 1 :]
        yield before + after
        if np.isfinite([one.low, one.high]).all():
            yield (*before, replace(one, low=-np.inf), *after)
            yield (*before, replace(one, high=np.inf), *after)
