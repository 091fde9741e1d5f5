"""The paths and boxes that decided the answers of one hierarchy, or of a grove."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from artgrove.explain.reasons import Box, Evidence, Step
from artgrove.explain.tree_wording import TreeWording
from artgrove.explain.wording import Question, box_costs, cost_terms
from artgrove.grove.ensemble import Ensemble
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees import storage as pools
from artgrove.trees.kernels.layout import (
    BOX,
    CHILD,
    CUT,
    KIND,
    LABEL,
    LEVEL,
    NEXT,
    OBLIQUE,
    OBLIQUE_CUT,
    ROUTER,
    SEEN,
    SIZE,
    TEST,
)
from artgrove.trees.kernels.networks import SIZE_COST, choice_at

_COLUMNS_OF_A_BOX = 3  # named in a step that chose one


class Tracer:
    """Follows rows down the hierarchies.

    A node earns credit for how far it moved the lead of the predicted class over the runner-up,
    going by the labels of the training rows. Its features share that credit.
    """

    def __init__(self, ensemble: Ensemble, question: Question) -> None:
        self.ensemble, self.forest, self.question = ensemble, ensemble.forest, question
        self.wording = TreeWording(question.schema, ensemble)
        self.parents = pools.parents(self.forest)
        self.rows = ensemble.space.rows(question.matrix)
        self.boxes_at = cache(self._boxes_at)

    def evidence(self) -> Iterator[Evidence]:
        ensemble, question = self.ensemble, self.question
        counts = [len(kind.roots) for kind in ensemble.kinds]
        plain = np.repeat([kind.plan.splitter != OBLIQUE_CUT for kind in ensemble.kinds], counts)
        says = np.repeat(ensemble.mix.sum(axis=1) / counts, counts)
        (leaves, winners), votes = ensemble.leaves(question.matrix), ensemble.own_votes(self.rows)
        for row, best in enumerate(question.best):
            own, heard = votes[row], np.flatnonzero(says)
            agree = (own.argmax(axis=1) == best) & (says > 0)
            # An oblique cut has no threshold in the user's units, so the others are shown first.
            boxed = self.forest.boxes[winners[row], LABEL] == best
            merits = (self.forest.nodes[leaves[row], SEEN], own[:, best].round(2), plain, boxed)
            leaf = int(leaves[row, np.lexsort((*merits, agree, says > 0))[-1]])
            path = pools.paths(self.parents, np.array([leaf]))[0]
            second = self._runner_up(row, path)
            lead = np.zeros(ensemble.classes)
            lead[second], lead[best] = -1, 1
            credits = self._credits(row, leaves[row, heard], says[heard], own[heard] @ lead, lead)
            yield Evidence(
                runner_up=question.labels[second] if second != best else None,
                features=self.wording.counted(credits),
                box=self._best_box(row, leaf, best),
                rival=self._best_box(row, leaf, second) if second != best else None,
                path=tuple(self._steps(row, path)),
                voters=(int(agree.sum()), len(heard)),
            )

    def _runner_up(self, row: int, path: list[int]) -> int:
        """Of classes that tie for second place, the last that the row left behind."""
        forest, tied = self.forest, self.question.contenders[row]
        if np.count_nonzero(tied) > 1:
            boxes, costs, _ = self._contest(row, path[-1])
            met = [forest.boxes[boxes[costs.argsort(kind="stable")], LABEL]]
            for node in path[::-1]:
                order = np.argsort(-forest.tallies[node], kind="stable")
                met.append(
                    forest.tally_labels[node, order[: np.count_nonzero(forest.tallies[node])]]
                )
            labels = np.concatenate(met)
            if tied[labels].any():
                return int(labels[tied[labels].argmax()])
        return int(tied.argmax() if tied.any() else self.question.best[row])

    def _credits(
        self, row: int, leaves: Longs, says: Doubles, final: Doubles, lead: Doubles
    ) -> Doubles:
        """Each feature's credit. `final` is the lead in each hierarchy's vote."""
        forest, credits = self.forest, np.zeros(self.rows.shape[1])
        nodes, after = leaves, self._mean(leaves, lead)
        for leaf, gain in zip(leaves.tolist(), (says * (final - after)).tolist(), strict=True):
            if abs(gain) > 1e-6:
                sides = lead[forest.boxes[self.boxes_at(leaf), LABEL]] * gain > 0
                credits += gain * self._parting(row, leaf, sides)
        while (going := self.parents[nodes] >= 0).any():
            below, nodes, says = nodes[going], self.parents[nodes[going]], says[going]
            before = self._mean(nodes, lead)
            gains, after = says * (after[going] - before), before
            kinds, tests = forest.nodes[nodes, KIND], forest.nodes[nodes, TEST]
            np.add.at(credits, tests[kinds == CUT], gains[kinds == CUT])
            terms = forest.terms[tests[kinds == OBLIQUE]]
            sizes = np.abs(terms[:, 1])
            shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
            np.add.at(credits, terms[:, 0], shares * gains[kinds == OBLIQUE, None])
            for place in np.flatnonzero(kinds == ROUTER):
                credits += gains[place] * self._routing(row, nodes[place], below[place])
        return credits

    def _steps(self, row: int, path: list[int]) -> Iterator[Step]:
        forest, wording, cells = self.forest, self.wording, self.question.matrix[row]
        names, columns = wording.schema.names, wording.coding.column
        predicted = np.arange(self.ensemble.classes) == self.question.best[row]
        # A node with no free slot may have stopped counting some classes.
        full = forest.tallies[path].all(axis=1) & (forest.tallies.shape[1] < len(predicted))
        shares = self._mean(np.array(path), predicted).astype(object)
        shares[full] = None
        yield Step("all rows", (), shares[0], int(forest.nodes[path[0], SEEN]))
        for (node, below), share in zip(pairwise(path), shares[1:], strict=True):
            kind, test, level, child = forest.nodes[node, [KIND, TEST, LEVEL, CHILD]].tolist()
            threshold, box, above = None, None, below > child
            if kind == CUT:
                text, threshold = wording.cut(test, level, above, cells)
                used = [names[columns[test]]]
            elif kind == OBLIQUE:
                features, weights = forest.terms[test][:, forest.terms[test, 1] != 0].tolist()
                text = wording.mix(features, weights, above)
                used = [names[column] for column in columns[features]]
            else:
                boxes = self.boxes_at(node)
                box = wording.tree_box(int(boxes[below - child]), None, cells)
                used = list(wording.counted(self._routing(row, node, below)))[:_COLUMNS_OF_A_BOX]
                spans = "".join(f"; {name}: {box.spans[name]}" for name in used)
                text = f"chose box {below - child + 1} of {len(boxes)}{spans}"
            seen = int(forest.nodes[below, SEEN])
            yield Step(text, tuple(dict.fromkeys(used)), share, seen, threshold, box)

    def _mean(self, nodes: Longs, by_class: np.ndarray) -> Doubles:
        """The mean of a value for each class, over the labels counted at each node."""
        tallies = self.forest.tallies[nodes].astype(np.float64)
        sums = (tallies * by_class[self.forest.tally_labels[nodes]]).sum(axis=1)
        return sums / np.maximum(tallies.sum(axis=1), 1e-30)

    def _routing(self, row: int, node: int, below: int) -> Doubles:
        taken = np.arange(len(self.boxes_at(node))) == below - self.forest.nodes[node, CHILD]
        return self._parting(row, node, taken)

    def _parting(self, row: int, node: int, favoured: np.ndarray) -> Doubles:
        """Each feature's share in setting the best favoured box ahead of the best of the rest."""
        shares = np.zeros(self.rows.shape[1])
        if favoured.any() and not favoured.all():
            _, costs, terms = self._contest(row, node)
            ahead, behind = (
                np.where(side, costs, np.inf).argmin() for side in (favoured, ~favoured)
            )
            shares[: terms.shape[1]] = np.maximum(terms[behind] - terms[ahead], 0)
        return shares / (shares.sum() or 1)

    def _best_box(self, row: int, node: int, label: int) -> Box | None:
        boxes, costs, _ = self._contest(row, node)
        own = self.forest.boxes[boxes, LABEL] == label
        if not own.any():
            return None
        box, question = int(boxes[own][costs[own].argmin()]), self.question
        return self.wording.tree_box(box, question.labels[label], question.matrix[row])

    def _contest(self, row: int, node: int) -> tuple[Longs, Doubles, Doubles]:
        """A node's boxes, their costs for a row, and what each feature adds to each cost."""
        forest, boxes, classic = self.forest, self.boxes_at(node), self.ensemble.classic
        metric = forest.metrics[forest.nodes[node, TEST]].astype(np.float64)
        corners, point = forest.corners[boxes] * metric, self.rows[row, : len(metric)] * metric
        gaps = cost_terms(corners, point, False, 0).sum(axis=1)
        choice = choice_at.py_func(forest, node, classic)  # type: ignore[attr-defined]
        costs = box_costs(choice, gaps, forest.boxes[boxes, SIZE])
        return boxes, costs, cost_terms(corners, point, classic, SIZE_COST)

    def _boxes_at(self, node: int) -> Longs:
        boxes = [int(self.forest.nodes[node, BOX])]
        while (following := int(self.forest.boxes[boxes[-1], NEXT])) >= 0:
            boxes.append(following)
        return np.array(boxes)
