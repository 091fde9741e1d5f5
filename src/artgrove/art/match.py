"""The paper's "I don't know": no category matches the row as well as the vigilance asks."""

from dataclasses import replace

import numpy as np

from artgrove.art.network import Network
from artgrove.encoding.features import encode
from artgrove.kernels.arrays import Doubles
from artgrove.novelty.distances import overshoots
from artgrove.novelty.scorer import with_far_rows

_FAR = 2.0  # widths of a range; a flag that was always off may turn on without passing this
_ROUNDING = 1e-12  # as in learning, a match this close to the vigilance passes


class MatchScorer:
    """Novelty as 1 − the best match of any category."""

    def __init__(self, network: Network, vigilance: float) -> None:
        # Choice by difference with α = 1 ranks boxes by the size that they would grow to.
        self.network, self.vigilance = replace(network, weber=False, alpha=1.0), vigilance

    def novelty(self, matrix: Doubles) -> Doubles:
        network = self.network
        shared = network.extent - network.rank(matrix)[1][:, 0]
        natural = network.rule.natural
        norm = encode(network.coding, matrix)[0].sum(axis=1) if natural else network.extent
        mismatch = np.clip((norm - shared) / np.maximum(norm, _ROUNDING), 0, 1)
        return with_far_rows(mismatch, overshoots(network.coding, matrix)[:, 0], _FAR)

    def threshold(self, refusal_rate: float) -> float:
        """The vigilance alone decides."""
        return 1 - self.vigilance + _ROUNDING
