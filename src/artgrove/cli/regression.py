"""A numeric target as the commands split, score and write it."""

from typing import Any

import numpy as np
import polars as pl

from artgrove.classifier_system.rules import rules_for_the_rest
from artgrove.encoding.targets import read_targets
from artgrove.io.reader import Part, TableFile
from artgrove.io.text import amount, plural

MOST_CLASSES = 30  # whole numbers with more distinct values than this are taken for amounts
_RULES_SHOWN = 20


def target_nature(table: TableFile) -> tuple[bool, str]:
    """Whether the target looks like amounts and not like classes, and why."""
    if not table.numeric_target:
        return False, "holds labels"
    values = np.unique(table.numbers(table.first))
    if (values != values.round()).any():
        return True, "holds fractions"
    return len(values) > MOST_CLASSES, f"holds {len(values):,} different whole numbers"


class IntervalScore:
    """The model's sums, beside those of a baseline that knows its targets but no column."""

    def __init__(self) -> None:
        self.rows = 0
        self.sums = np.zeros((2, 4))  # answers, hits, widths and absolute errors
        self.goal: dict[str, float | None] = {}

    def add(self, model: Any, X: pl.DataFrame, y: np.ndarray) -> None:
        state = model.state_
        grid = state.model.grid
        blind = state.nominal_interval(grid, grid.marginal[None]).repeat(len(y), axis=0)
        answers = [(model.predict_interval(X), model.predict(X)), (blind, state.sample.y.mean())]
        for sums, (ends, predicted) in zip(self.sums, answers, strict=True):
            low, high = ends.T
            answered, hits = ~np.isnan(low), (low <= y) & (y <= high)
            sums += answered.sum(), hits.sum(), np.nansum(high - low), abs(y - predicted).sum()
        self.rows += len(y)
        self.goal = {"width": state.width, "coverage": state.coverage}

    def values(self) -> dict[str, Any]:
        own, baseline = (
            {
                "hit_rate": hits / self.rows,
                "mean_width": widths / answers if answers else None,
                "mean_absolute_error": errors / self.rows,
            }
            for answers, hits, widths, errors in self.sums.tolist()
        )
        unanswered = self.rows - int(self.sums[0, 0])
        return {
            "rows": self.rows,
            "asked": self.goal,
            **own,
            "unanswered": unanswered,
            "baseline": baseline,
        }

    def lines(self) -> list[str]:
        values = self.values()
        baseline, (width, coverage) = values["baseline"], self.goal.values()
        asked = f"a width of {width:g}" if coverage is None else f"{100 * coverage:g}%"
        lines = [
            f"Inside the interval  {values['hit_rate']:.1%}"
            f"  (asked for {asked}; baseline {baseline['hit_rate']:.1%})"
        ]
        for title, key in (
            ("Mean width", "mean_width"),
            ("Mean absolute error", "mean_absolute_error"),
        ):
            if values[key] is not None:
                lines.append(
                    f"{title:19}  {amount(values[key])}  (baseline {amount(baseline[key])})"
                )
        if values["unanswered"]:
            lines.append(f'"Don\'t know"         {values["unanswered"]:,} rows, counted as outside')
        return [*lines, "The baseline gives every row the same answer."]


class Regression:
    name = "regression"

    def targets(self, table: TableFile, part: Part, model: Any = None) -> np.ndarray:
        return read_targets(table.numbers(part), len(part.X), f"The target {table.target!r}")

    def held_out(self, y: np.ndarray, share: float, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(len(y)) < int(share * len(y))

    def score(self, learned: np.ndarray | None = None) -> IntervalScore:
        return IntervalScore()

    def answers(self, model: Any, X: pl.DataFrame) -> dict[str, Any]:
        low, high = (pl.Series(ends, nan_to_null=True) for ends in model.predict_interval(X).T)
        return {"prediction": model.predict(X), "low": low, "high": high}


def rule_report(model: Any) -> tuple[list[dict[str, Any]], list[str]]:
    """A PASS model's rules, as plain values and as lines."""
    rules, default = model.rules_, rules_for_the_rest(model)
    values = [
        {
            "conditions": [str(condition) for condition in rule.conditions],
            "low": rule.interval[0],
            "high": rule.interval[1],
            "rows": rule.n_rows,
            "support": rule.support,
            "hit_rate": rule.hit_rate,
            "shift": rule.shift,
        }
        for rule in rules + default
    ]
    if not rules:
        return values, ["No pattern found: no condition on the columns changes the outcome enough."]
    lines = [f"{plural(len(rules), 'rule')}, counted on the training rows"]
    if any(rule.shift for rule in rules):
        lines += ["Each raises or lowers the outcome. A row's interval adds up all that it meets."]
    lines += [f"  {rule}" for rule in rules[:_RULES_SHOWN]]
    if len(rules) > _RULES_SHOWN:
        lines += [f"  and {len(rules) - _RULES_SHOWN:,} weaker ones, which --json lists"]
    return values, lines + [f"  {rule}" for rule in default]
