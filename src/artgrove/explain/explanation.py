"""Why a model answered as it did: plain attributes that also read as text."""

from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from numbers import Integral
from typing import Any

from artgrove.explain.reasons import Box, Reason, Step, cell_text, rows_text
from artgrove.explain.regions import MOST_CONDITIONS, Region
from artgrove.io.text import amount, percent, plural, printable, shortened

MIN_SAMPLES_LEAF = 5  # a box or node of fewer rows could give one person's values away
_REASONS_SHOWN = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation:
    """The reasons for one prediction. `str` gives them as at most 12 lines of text."""

    prediction: Any
    probability: float | None = None  # of a class
    interval: tuple[float, float] | None = None  # of a number
    runner_up: Any = None
    runner_up_probability: float | None = None
    baseline: float | None  # None for a flat network, whose reasons are shares of its lead
    reasons: tuple[Reason, ...]  # the largest, for or against
    region: Region | None
    features: dict[str, float]  # each column's share of the lead over the runner-up, largest first
    box: Box | None = None
    rival: Box | None = None
    path: tuple[Step, ...] = ()
    voters: tuple[int, int] = (1, 1)
    values: dict[str, Any]  # the row, as the model read it
    min_samples_leaf: int = MIN_SAMPLES_LEAF

    def __repr__(self) -> str:
        columns = [reason.column for reason in self.reasons[:3]]
        return printable(f"<Explanation of {self.answer_text()}, by {shortened(columns, 80)}>")

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = [f"Prediction: {self.answer_text()}"]
        if self.runner_up is not None:
            lines.append(f"Runner-up:  {self.runner_up} ({percent(self.runner_up_probability)})")
        return [printable(line) for line in lines + self._reason_lines() + self._region_lines()]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, without any box or step of too few rows."""
        path = takewhile(lambda step: self._shows(step) and self._shows(step.box), self.path)
        box, rival = (one if self._shows(one) else None for one in (self.box, self.rival))
        return asdict(replace(self, box=box, rival=rival, path=tuple(path)))

    def answer_text(self) -> str:
        if self.interval is None:
            return f"{self.prediction} ({percent(self.probability)})"
        low, high = map(amount, self.interval)
        return f"{amount(self.prediction)} ({low} to {high})"

    def title(self) -> str:
        """What the reasons measure."""
        if self.baseline is None:
            return f"Reasons, as shares of the lead over {self.runner_up}"
        if self.interval:
            return f"Reasons, from a baseline of {amount(self.baseline)}"
        return f"Reasons for class {self.prediction}, from a baseline of {percent(self.baseline)}"

    def terms(self, count: int) -> list[tuple[str, float]]:
        """So many reasons and then the sum of all others, each as its text and its size."""
        terms = [(str(reason), reason.contribution) for reason in self.reasons[:count]]
        if self.baseline is not None and len(self.reasons) > count:
            answer = self.prediction if self.probability is None else self.probability
            terms.append(("other columns", answer - self.baseline - sum(one for _, one in terms)))
        return terms

    def _shows(self, part: Box | Step | None) -> bool:
        return part is None or is_shown(part.rows, self.min_samples_leaf)

    def _reason_lines(self) -> list[str]:
        terms = self.terms(_REASONS_SHOWN)
        sizes = [contribution_text(size, self.interval is not None) for _, size in terms]
        width = max(map(len, sizes), default=0)
        lines = [f"  {size:>{width}}  {text}" for size, (text, _) in zip(sizes, terms, strict=True)]
        return [f"{self.title()}:", *lines] if lines else []

    def _region_lines(self) -> list[str]:
        if self.region:
            return self.region.lines()
        if not (box := self.box):
            return []
        if not self._shows(box):
            fewest = plural(self.min_samples_leaf, "row")
            return [f"The deciding box has fewer than {fewest}, so it is not shown."]
        where = f"outside it in {len(box.outside):,} of {len(box.spans):,} columns"
        where = where if box.outside else "inside it"
        ranked = [name for name in dict.fromkeys([*self.features, *box.spans]) if name in box.spans]
        apart = [name for name in ranked if name in box.outside][:1]
        return [
            f"Deciding box: {box.label}, from {rows_text(box.rows)}; this row is {where}",
            *(
                f"  {name}: {box.spans[name]}"
                + (f"  (this row: {cell_text(self.values[name])})" if name in box.outside else "")
                for name in list(dict.fromkeys(apart + ranked))[:MOST_CONDITIONS]
            ),
        ]


def check_min_samples_leaf(value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"min_samples_leaf must be a whole number of at least 1, not {value!r}.")


def is_shown(rows: float | None, min_samples_leaf: int) -> bool:
    """A box's rows are a weight, which may be below 1. A limit of 1 shows that too."""
    return rows is None or max(rows, 1) >= min_samples_leaf


def contribution_text(size: float, number: bool) -> str:
    """With its sign: in the target's units for a `number`, and else in percentage points."""
    return ("+" if size >= 0 else "") + (amount if number else percent)(size + 0.0)
