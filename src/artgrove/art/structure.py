"""The `Structure` of a flat network, and the boxes that decided its answers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from artgrove.art.network import Network
from artgrove.encoding.coding import scaled, unscale
from artgrove.encoding.schema import Schema
from artgrove.explain.reasons import Evidence
from artgrove.explain.structure import Boxes, Importances, Nodes, Route, Structure, column_shares
from artgrove.explain.wording import Question, Wording
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.boxes import compare_boxes
from artgrove.kernels.votes import vote_rows
from artgrove.trees.topology import Topology

_ROUNDING = 1e-10  # of a feature's range: what scaling and unscaling a corner may have lost
_NEAREST = 8


class NetworkStructure(Structure):
    """The root is node 0, a node for each label follows, and then one for each category."""

    schema: Schema
    network: Network

    def route(self, matrix: Doubles) -> Route:
        ranked = self.network.rank(matrix, _NEAREST)[0]
        return Route(ranked[:, :1] + 1 + len(np.unique(self.network.label)), ranked[:, None])

    def nodes(self) -> Nodes:
        present, groups = np.unique(self.network.label, return_inverse=True)
        topology, first = Topology(np.r_[-1, np.zeros_like(present), 1 + groups]), 1 + len(present)
        names = getattr(self, "classes", ["all rows"])

        def condition(node: int) -> str:
            if node < first:
                return f"categories of {names[present[node - 1]]}"
            return f"category {node - first}"

        def counts(node: int) -> tuple[int, Doubles]:
            below = topology.subtree(node) - first if node < first else np.array([node - first])
            own = self.network.counts[below[below >= 0]].sum(axis=0)
            return round(own.sum()), own

        return Nodes(topology, np.zeros(1, np.int64), 0, condition, counts, flat=True)

    def boxes(self) -> Boxes:
        network, rows = self.network, self.network.counts.sum(axis=1)
        return Boxes(network.coding, network.boxes_in_units(), network.label, rows)

    def importances(self) -> Importances:
        coding = self.network.coding
        method = "Each column's share of the weights in the network's distances."
        return Importances(method, column_shares(coding, len(self.schema.columns)))


def network_evidence(
    network: Network, question: Question, winners: int, vote: int
) -> Iterator[Evidence]:
    wording = Wording(question.schema, network.coding, partial(_bounds, network))
    ranks, costs, _ = network.rank(question.matrix, winners)
    compare, each = partial(compare_boxes, network.choice), np.arange(ranks.shape[1])[None]
    for place, row in enumerate(scaled(network.coding, question.matrix)):
        index, best, cells = ranks[place], question.best[place], question.matrix[place]
        seen = network.counts[index].sum(axis=1)
        # With a class for each box, the vote shows what each box gave.
        shares = vote_rows(np.diag(seen), each, costs[[place]], network.cost_scale, vote)[0]
        boxes = [int(index[(shares * network.counts[index, best] / seen).argmax()])]
        others = np.flatnonzero(question.contenders[place][network.label])
        nearest = compare(network.corners[others], row)[0].argsort(kind="stable")[:1]
        boxes += others[nearest].tolist()
        terms = compare(network.corners[boxes], row)[1]
        box, *second = (
            wording.box(one, question.labels[network.label[one]], network.counts[one].sum(), cells)
            for one in boxes
        )
        yield Evidence(
            runner_up=second[0].label if second else question.runner_up(place),
            leads=wording.by_column(terms[-1] - terms[0]),
            box=box,
            rival=second[0] if second else None,
            voters=(int(np.count_nonzero(network.label[index] == best)), len(index)),
        )


def _bounds(network: Network, box: int) -> tuple[Doubles, Doubles]:
    coding = network.coding
    least, greatest = coding.knots[:, 0], coding.knots[:, -1]
    # A box does not care about a feature that has no weight.
    corners = np.where(coding.weight > 0, unscale(coding, network.corners[box]), [least, greatest])
    slack = _ROUNDING * (greatest - least) + 4 * np.spacing(np.abs(corners))
    return corners - slack, corners + slack
