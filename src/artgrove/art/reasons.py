"""The boxes that decided a flat network's answers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from artgrove.art.network import Network
from artgrove.encoding.coding import unscale
from artgrove.encoding.features import encode
from artgrove.explain.reasons import Evidence
from artgrove.explain.wording import Question, Wording, box_costs, cost_terms
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import Choice
from artgrove.kernels.votes import vote_rows

_ROUNDING = 1e-10  # of a feature's range: what scaling and unscaling a corner may have lost


def network_evidence(
    network: Network, question: Question, winners: int, voting: tuple[float, int]
) -> Iterator[Evidence]:
    """`voting` is the scale of costs and the setting with which the winners vote."""
    wording = Wording(question.schema, network.coding, partial(_bounds, network))
    rows = encode(network.coding, question.matrix)[0][:, : network.corners.shape[2]]
    ranks, costs, _ = network.rank(question.matrix, winners)
    for place, (row, index, best) in enumerate(zip(rows, ranks, question.best, strict=True)):
        counts = network.counts[index]
        seen = counts.sum(axis=1)
        # With a class for each box, the vote shows what each box gave.
        each = np.arange(len(index))[None]
        shares = vote_rows(np.diag(seen), each, costs[place][None], *voting)[0]
        boxes = [int(index[(shares * counts[:, best] / seen).argmax()])]
        boxes += _rival(network, row, np.flatnonzero(question.contenders[place][network.label]))
        terms = cost_terms(network.corners[boxes], row, network.weber, network.alpha)
        box, *rival = (
            wording.box(
                number,
                question.labels[network.label[number]],
                network.counts[number].sum(),
                question.matrix[place],
            )
            for number in boxes
        )
        yield Evidence(
            runner_up=rival[0].label if rival else question.runner_up(place),
            features=wording.counted(terms[-1] - terms[0]),
            box=box,
            rival=rival[0] if rival else None,
            voters=(int(np.count_nonzero(network.label[index] == best)), len(index)),
        )


def _rival(network: Network, row: Doubles, candidates: Longs) -> list[int]:
    """The candidate that the row would choose, if there is any."""
    corners = network.corners[candidates]
    gaps = cost_terms(corners, row, False, 0).sum(axis=1)
    sizes = (corners[:, 1] - corners[:, 0]).sum(axis=1)
    costs = box_costs(Choice(network.weber, network.alpha, network.extent), gaps, sizes)
    return candidates[costs.argsort(kind="stable")[:1]].tolist()


def _bounds(network: Network, box: int) -> tuple[Doubles, Doubles]:
    coding = network.coding
    least, greatest = coding.knots[:, 0], coding.knots[:, -1]
    # A box does not care about a feature that has no weight.
    corners = np.where(coding.weight > 0, unscale(coding, network.corners[box]), [least, greatest])
    slack = _ROUNDING * (greatest - least) + 4 * np.spacing(np.abs(corners))
    return corners - slack, corners + slack
