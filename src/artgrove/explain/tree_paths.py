"""The paths and boxes that decided the answers of one tree, or of a grove."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from artgrove.explain.reasons import Box, Evidence, Step
from artgrove.explain.tree_wording import CutWords, TreeWording
from artgrove.explain.wording import Question, positive_shares
from artgrove.kernels.arrays import Doubles, Flags, Floats, Longs, Shorts
from artgrove.trees.forest import Forest

_COLUMNS_OF_A_BOX = 3  # named in a step that chose one


class TreeVotes(NamedTuple):
    roots: Longs
    weights: Doubles  # each tree's share of the answer
    straight: Flags  # whether a tree has no oblique cuts
    votes: Floats  # (rows, trees, classes), before the weights


class PathExplainer:
    """Follows rows down the trees, and shows one that voted for the prediction."""

    def __init__(self, forest: Forest, question: Question, rows: Shorts) -> None:
        self.forest, self.question, self.rows = forest, question, rows
        self.wording, self.topology = TreeWording(question.schema, forest), forest.topology()
        self.boxes_at = cache(forest.boxes_at)
        self.cuts: dict[tuple[int, float], CutWords] = {}

    def evidence(self, trees: TreeVotes) -> Iterator[Evidence]:
        forest, question, used = self.forest, self.question, trees.weights > 0
        leaves, winners = forest.apply(trees.roots, self.rows)
        for row, (best, votes) in enumerate(zip(question.best, trees.votes, strict=True)):
            agree = (votes.argmax(axis=1) == best) & used
            boxed = forest.box_labels[winners[row]] == best
            # An oblique cut has no threshold in the user's units, so the others are shown first.
            merits = (forest.node_rows[leaves[row]], votes[:, best].round(2), trees.straight, boxed)
            leaf = int(leaves[row, np.lexsort((*merits, agree, used))[-1]])
            path = self.topology.paths(np.array([leaf]))[0]
            second = self._runner_up(row, path)
            yield Evidence(
                runner_up=question.labels[second] if second != best else None,
                box=self._best_box(row, leaf, best),
                rival=self._best_box(row, leaf, second) if second != best else None,
                path=tuple(self._steps(row, path)),
                voters=(int(agree.sum()), int(used.sum())),
            )

    def _runner_up(self, row: int, path: list[int]) -> int:
        """Of classes that tie for second place, the last that the row left behind."""
        tied = self.question.contenders[row]
        if np.count_nonzero(tied) > 1:
            boxes, costs, _ = self._compare(row, path[-1])
            met = [self.forest.box_labels[boxes[costs.argsort(kind="stable")]]]
            for labels, counts in zip(*self.forest.label_counts(path[::-1]), strict=True):
                met.append(labels[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]])
            labels = np.concatenate(met)
            if tied[labels].any():
                return int(labels[tied[labels].argmax()])
        return int(tied.argmax() if tied.any() else self.question.best[row])

    def _steps(self, row: int, path: list[int]) -> Iterator[Step]:
        forest, wording, cells = self.forest, self.wording, self.question.matrix[row]
        predicted = np.arange(len(self.question.labels)) == self.question.best[row]
        # A node with no free slot may have stopped counting some classes.
        counts, shares = forest.label_counts(path)[1], self._mean(path, predicted).astype(object)
        shares[counts.all(axis=1) & (counts.shape[1] < len(predicted))] = None
        yield Step("all rows", (), shares[0], int(forest.node_rows[path[0]]))
        for (node, below), share in zip(pairwise(path), shares[1:], strict=True):
            taken, rows = self.topology.children(node) == below, int(forest.node_rows[below])
            if cut := forest.cut(node):
                # The words depend on the row only through the cell that is tested.
                key = below, cells[wording.coding.column[cut.features[0]]] * (not cut.oblique)
                if key not in self.cuts:
                    self.cuts[key] = wording.cut(cut, bool(taken[1]), cells)
                text, columns, threshold = self.cuts[key]
                yield Step(text, columns, share, rows, threshold)
                continue
            box = wording.tree_box(int(self.boxes_at(node)[taken][0]), None, cells)
            credits = wording.by_column(self._feature_shares(row, node, taken))
            used = tuple(positive_shares(wording.schema.names, credits))[:_COLUMNS_OF_A_BOX]
            spans = "".join(f"; {name}: {box.spans[name]}" for name in used if name in box.spans)
            text = f"chose box {taken.argmax() + 1} of {len(taken)}{spans}"
            yield Step(text, used, share, rows, box=box)

    def _mean(self, nodes: Longs | list[int], by_class: np.ndarray) -> Doubles:
        """The mean of a value for each class, over the labels counted at each node."""
        labels, counts = self.forest.label_counts(nodes)
        total = counts.sum(axis=1, dtype=np.float64)
        return (counts * by_class[labels].astype(np.float64)).sum(axis=1) / np.maximum(total, 1e-30)

    def _feature_shares(self, row: int, node: int, favoured: np.ndarray) -> Doubles:
        """Each feature's share in setting the best favoured box ahead of the best of the rest."""
        shares = np.zeros(self.rows.shape[1])
        if favoured.any() and not favoured.all():
            _, costs, terms = self._compare(row, node)
            ahead, behind = (np.where(one, costs, np.inf).argmin() for one in (favoured, ~favoured))
            shares[: terms.shape[1]] = np.maximum(terms[behind] - terms[ahead], 0)
        return shares / (shares.sum() or 1)

    def _best_box(self, row: int, node: int, label: int) -> Box | None:
        boxes, costs, _ = self._compare(row, node)
        own = self.forest.box_labels[boxes] == label
        if not own.any():
            return None
        box, question = int(boxes[own][costs[own].argmin()]), self.question
        return self.wording.tree_box(box, question.labels[label], question.matrix[row])

    def _compare(self, row: int, node: int) -> tuple[Longs, Doubles, Doubles]:
        boxes = self.boxes_at(node)
        return boxes, *self.forest.compare_boxes(node, boxes, self.rows[row])
