"""The bases of models that show their reasons, and abstain."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Classifier
from artgrove.explain.contributions import Attribution
from artgrove.explain.explanation import MIN_SAMPLES_LEAF, Explanation, check_min_samples_leaf
from artgrove.explain.parts import strongest_parts, strongest_words
from artgrove.explain.reasons import Reason, cell_text
from artgrove.explain.regions import Outcome, RegionSearch
from artgrove.explain.wording import Question, cell_of, positive_shares, value_of
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.novelty.abstention import AbstainMixin

MOST_REASONS = 10  # of an `Explanation`
_REGION_COLUMNS = 4
_AT_ONCE, _CELLS = 2**14, 2**22  # rows × classes, and those × columns


class _Block(NamedTuple):
    """Some rows, with the answers that are to be explained."""

    matrix: Doubles
    answers: Doubles  # (rows, outputs)
    chosen: Longs  # the output of each row
    contributions: Doubles | None  # None for a flat network
    attribution: Attribution | None
    texts: dict[int, list[str]]  # the cells of each column of free text

    def of_chosen(self) -> Doubles:
        """(rows, columns + 1)"""
        assert self.contributions is not None
        return self.contributions[np.arange(len(self.chosen)), :, self.chosen]


class _Answer(NamedTuple):
    """What depends on whether a row's answer is a class or a number."""

    attributes: dict[str, Any]  # of its `Explanation`
    leads: Doubles  # of each column: over the runner-up, or away from the baseline
    outcome: Outcome
    side: float = 1  # the sign of the contributions that support it


class ExplainMixin(AbstainMixin):
    def explain(self, X: Any, min_samples_leaf: int = MIN_SAMPLES_LEAF) -> list[Explanation]:
        """For each row: the answer, its signed reasons, and a region that supports it.

        Its text and `to_dict` show no region, box or step of fewer than `min_samples_leaf` rows.
        """
        check_min_samples_leaf(min_samples_leaf)
        schema, reference, found = self._fitted().schema, self.state_.reference_rows, []
        search = RegionSearch(schema, reference, min_samples_leaf) if reference else None
        place_of = {column.name: place for place, column in enumerate(schema.columns)}
        for block in self._blocks(X):
            answers = list(self._answers(block))
            flat = block.contributions is None
            sizes = (
                _as_shares([one.leads for one in answers]) if flat else block.of_chosen()[:, :-1]
            )
            baselines = [None] * len(answers) if flat else block.of_chosen()[:, -1].tolist()
            each = self._largest(block, sizes, MOST_REASONS)
            for cells, answer, reasons, baseline in zip(
                block.matrix, answers, each, baselines, strict=True
            ):
                supporting = [one for one in reasons if one.contribution * answer.side > 0]
                places = [place_of[one.part or one.column] for one in supporting[:_REGION_COLUMNS]]
                values = map(value_of, schema.inputs, cells.tolist())
                found.append(
                    Explanation(
                        **answer.attributes,
                        baseline=baseline,
                        reasons=reasons,
                        region=search.region(cells, places, answer.outcome) if search else None,
                        features=positive_shares(schema.names, answer.leads),
                        values=dict(zip(schema.names, values, strict=True)),
                        min_samples_leaf=int(min_samples_leaf),
                    )
                )
        return found

    def _reasons(self, X: Any, count: int, chosen: Longs | None) -> list[tuple[Reason, ...]]:
        """Only each row's largest reasons: for its own answer, or for the `chosen` class."""
        found = []
        for block in self._blocks(X, chosen):
            if block.contributions is None:
                sizes = _as_shares([answer.leads for answer in self._answers(block)])
            else:
                sizes = block.of_chosen()[:, :-1]
            found += self._largest(block, sizes, count)
        return found

    def _blocks(self, X: Any, chosen: Longs | None = None) -> Iterator[_Block]:
        matrix, schema, attribution = self._read(X), self.state_.schema, self._attribution()
        outputs, texts = len(self.state_.classes), schema.texts(X)
        step = max(min(_AT_ONCE, _CELLS // len(schema.inputs)) // outputs, 1)
        with progress.track("Explaining", len(matrix)) as advance, progress.listening(None):
            for start in range(0, len(matrix), step):
                some = slice(start, start + step)
                answers, best = self._outputs(matrix[some])
                yield _Block(
                    matrix[some],
                    answers,
                    best if chosen is None else chosen[some],
                    attribution.contributions(matrix[some], answers) if attribution else None,
                    attribution,
                    {column: cells[some] for column, cells in texts.items()},
                )
                advance(len(answers))

    def _largest(self, block: _Block, sizes: Doubles, count: int) -> list[tuple[Reason, ...]]:
        """The reasons of each row, from a signed size for each of its columns."""
        schema, matrix = self.state_.schema, block.matrix
        found = [
            {
                at: Reason(schema.names[at], value_of(schema.inputs[at], cells[at].item()), own[at])
                for at in order
                if own[at]
            }
            for cells, own, order in zip(
                matrix,
                sizes.tolist(),
                np.argsort(-abs(sizes), axis=1, kind="stable")[:, :count].tolist(),
                strict=True,
            )
        ]
        for at in (*block.texts, *schema.dates) if block.attribution else ():
            rows = [row for row, own in enumerate(found) if at in own and own[at].value is not None]
            signs = np.zeros((len(rows), block.answers.shape[1]))
            signs[np.arange(len(rows)), block.chosen[rows]] = np.sign(sizes[rows, at])
            assert block.attribution
            asked = block.attribution, matrix[rows], signs, at
            if at in block.texts:
                words = strongest_words(*asked, [block.texts[at][row] for row in rows])
                for row, own_words in zip(rows, words, strict=True):
                    found[row][at] = replace(found[row][at], words=own_words)
                continue
            for row, place in zip(rows, strongest_parts(*asked), strict=True):
                if place != at:
                    part = schema.columns[place]
                    value = cell_of(part, matrix[row, place].item())
                    found[row][at] = replace(found[row][at], part=part.name, value=value)
        return [tuple(own.values()) for own in found]

    def _attribution(self) -> Attribution | None:
        return None

    def _outputs(self, matrix: Doubles) -> tuple[Doubles, Longs]:
        """(rows, outputs), and the one that is each row's answer."""
        raise NotImplementedError

    def _answers(self, block: _Block) -> Iterator[_Answer]:
        raise NotImplementedError


class ExplainingClassifier(Classifier, ExplainMixin):
    """Its state is a `Structure`."""

    def _outputs(self, matrix: Doubles) -> tuple[Doubles, Longs]:
        return self._probabilities(matrix), self._decide(matrix)

    def _answers(self, block: _Block) -> Iterator[_Answer]:
        state, labels = self.state_, self.state_.classes.tolist()
        question = Question.of(state.schema, labels, block.matrix, block.answers, block.chosen)
        place_of = {label: place for place, label in enumerate(labels)}
        for row, evidence in enumerate(state.evidence(question)):
            best, proba, attributes = int(block.chosen[row]), block.answers[row], evidence._asdict()
            leads = attributes.pop("leads")
            if block.contributions is not None:
                own = block.contributions[row, :-1]
                leads = own[:, best] - own[:, place_of.get(evidence.runner_up, best)]
            attributes |= {
                "prediction": labels[best],
                "probability": float(proba[best]),
                "runner_up_probability": float(
                    proba.max(where=question.contenders[row], initial=0)
                ),
            }
            yield _Answer(attributes, leads, Outcome(f"in class {labels[best]}", best, best))


class ExplainingRegressor(ExplainMixin):
    """The labels of its state's reference rows are its `bins` of the target."""

    def _intervals(self, matrix: Doubles) -> Doubles:
        raise NotImplementedError

    def _outputs(self, matrix: Doubles) -> tuple[Doubles, Longs]:
        return self._predict(matrix)[:, None], np.zeros(len(matrix), np.int64)

    def _answers(self, block: _Block) -> Iterator[_Answer]:
        edges, intervals = self.state_.bins.edges, self._intervals(block.matrix).tolist()
        for (number,), ends, own in zip(
            block.answers.tolist(), intervals, block.of_chosen(), strict=True
        ):
            side = 1 if number > own[-1] else -1
            attributes = {"prediction": number, "interval": tuple(ends)}
            yield _Answer(attributes, side * own[:-1], _beyond(edges, number, side), side)


def _beyond(edges: Doubles, number: float, side: int) -> Outcome:
    """The bin of a predicted number, and all that lie farther from the baseline."""
    if len(edges) == 0:
        return Outcome("with one target", 0, 0)
    at = int(np.clip(edges.searchsorted(number) - (side > 0), 0, len(edges) - 1))
    edge = cell_text(edges[at].item())
    if side > 0:
        return Outcome(f"above {edge}", at + 1, len(edges))
    return Outcome(f"at most {edge}", 0, at)


def _as_shares(leads: list[Doubles]) -> Doubles:
    return np.array([own / (abs(own).sum() or 1) for own in leads])
