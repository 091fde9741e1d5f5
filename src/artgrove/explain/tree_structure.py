"""The `Structure` of any model that is a `Forest`."""

import numpy as np

from artgrove.encoding.schema import Schema
from artgrove.explain.structure import Boxes, Importances, Nodes, Route, Structure
from artgrove.explain.tree_wording import TreeWording
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.forest import Forest

_SLACK = 40  # steps by which a drawn cut may move to become a round number


class TreeStructure(Structure):
    schema: Schema

    def trees(self) -> tuple[Forest, Longs, int]:
        """The forest, its roots, and the root of the tree that reads best."""
        raise NotImplementedError

    def route(self, matrix: Doubles) -> Route:
        forest, roots, _ = self.trees()
        leaves, boxes = forest.apply(roots, forest.quantizer.transform(matrix))
        return Route(leaves, boxes[:, :, None])

    def nodes(self) -> Nodes:
        forest, roots, shown = self.trees()
        topology, is_leaf = forest.topology(), forest.is_leaf
        wording = TreeWording(self.schema, forest)

        def condition(node: int) -> str:
            parent = int(topology.parents[node])
            branch = node - int(topology.children(parent)[0])
            if cut := forest.cut(parent):
                return wording.cut(cut, branch > 0, slack=_SLACK).text
            return f"category {branch + 1}"

        def counts(node: int) -> tuple[int, np.ndarray]:
            below = topology.subtree(node)  # a large inner node's own counts fall behind
            labels, weights = forest.label_counts(below[is_leaf[below]])
            return int(forest.node_rows[node]), np.bincount(labels.ravel(), weights.ravel())

        return Nodes(topology, roots, shown, condition, counts)

    def boxes(self) -> Boxes:
        forest, _, shown = self.trees()
        nodes = forest.topology().subtree(shown)
        own = forest.boxes_at(nodes[forest.is_leaf[nodes]])
        labels, weights = forest.box_labels[own], forest.box_weights[own]
        return Boxes(forest.quantizer.coding, forest.box_corners(own), labels, weights)

    def importances(self) -> Importances:
        forest = self.trees()[0]
        column = self.schema.sources[forest.quantizer.coding.column]
        sums = np.bincount(column, forest.importance[: len(column)], len(self.schema.inputs))
        method = "Each column's share of the work of telling the classes apart."
        return Importances(method, sums / (sums.sum() or 1))
