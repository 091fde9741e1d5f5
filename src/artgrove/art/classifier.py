"""The simplified, adaptive Fuzzy ARTMAP of Ruda and Snorrason (1996)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from artgrove.art.module import Alpha, ArtModule, Rows, Weights
from artgrove.art.network import Network
from artgrove.art.structure import NetworkStructure, network_evidence
from artgrove.art.votes import VOTES, add_losses
from artgrove.core.classifier import Batch, ClassifierState
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import Count, Share
from artgrove.encoding import coding as codings
from artgrove.encoding.features import encode, interpolate_rows
from artgrove.encoding.labels import places_among
from artgrove.encoding.relevance import learn_weights
from artgrove.explain.explainer import ExplainingClassifier
from artgrove.explain.reasons import Evidence
from artgrove.explain.wording import Question
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.votes import SUPPORTS, vote_rows
from artgrove.novelty.abstention import Scorer
from artgrove.novelty.distances import overshoots, with_date_margins
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.novelty.scorer import with_far_rows

FIRST_REVIEW = 32  # rows before which weights and quantiles would be noise
_TRIALS = 32  # rows of a chunk on which the ways to vote are tried, before they are learned
_MEMORY = 1000  # trials after which one counts 1/e as much
DOUBT = 0.004  # probability spread over all classes, so that none is ever ruled out
_USUAL_VOTE = 3 * SUPPORTS + 1
_FAR = 2.0  # widths of a range; a flag that was always off may turn on without passing this
_ROUNDING = 1e-12  # as in learning, a match this close to the vigilance passes


def first_losses() -> Doubles:
    losses = np.full(VOTES, 0.5)
    losses[_USUAL_VOTE] = 0
    return losses


def training_parts(seen: int, rows: int) -> Iterator[tuple[int, int, int, float]]:
    """Cut a chunk into parts: start, end of the vote trials, stop, and how earlier losses fade."""
    start = 0
    while start < rows:
        stop = min(start + max(_TRIALS // 2, (seen + start) // _TRIALS), rows)
        trials = min(stop - start, _TRIALS)
        yield start, start + trials, stop, np.exp(-trials / min(_MEMORY, seen + start + 1))
        start = stop


@dataclass
class ArtmapState(ClassifierState, NetworkStructure):
    network: Network
    winners: int  # categories that vote
    vote: int = _USUAL_VOTE  # the way to vote that has the least loss
    doubt: float = DOUBT
    losses: Doubles = field(default_factory=first_losses)  # recent Brier loss of each way to vote
    seen: int = 0  # rows presented
    next_review: int = FIRST_REVIEW  # when to learn the scales and weights again
    epochs: int = 1
    reference_rows: ReferenceRows | None = None  # a classic network goes by its vigilance instead

    def probabilities(self, matrix: Doubles) -> Doubles:
        network = self.network
        index, cost, _ = network.rank(matrix, self.winners)
        shares = vote_rows(network.counts, index, cost, network.cost_scale, self.vote)
        doubt = self.doubt * (self.winners > 1)
        return shares * (1 - doubt) + doubt / shares.shape[1]

    def try_votes(self, matrix: Doubles, labels: Longs, fading: float) -> None:
        """Score each way to vote on rows that are about to be learned."""
        network = self.network
        if len(network.label) > 1:
            index, cost, _ = network.rank(matrix, self.winners)
            self.losses = self.losses * fading
            add_losses(network.counts, index, cost, network.cost_scale, labels, self.losses)
            self.vote = int(self.losses.argmin())

    def evidence(self, question: Question) -> Iterator[Evidence]:
        return network_evidence(self.network, question, self.winners, self.vote)

    def check(self) -> None:
        self.network.check(self.schema, len(self.classes))
        require(self.winners > 0 and 0 <= self.vote < VOTES and 0 <= self.doubt <= 1, "vote")
        if self.reference_rows:
            self.reference_rows.check(self.schema, self.network.coding, len(self.classes))

    def check_training(self) -> None:
        require(self.losses.shape == (VOTES,) and within(self.losses, 0, 1e300), "vote losses")
        require(self.seen > 0, "row count")


class MatchScorer:
    """The paper's "I don't know": novelty is 1 − the best match of any category."""

    def __init__(self, network: Network, vigilance: float, dates: tuple[int, ...]) -> None:
        # Choice by difference with α = 1 ranks boxes by the size that they would grow to.
        self.network, self.vigilance = replace(network, weber=False, alpha=1.0), vigilance
        self.ranges = with_date_margins(network.coding, dates)

    def novelty(self, matrix: Doubles) -> Doubles:
        network = self.network
        shared = network.extent - network.rank(matrix)[1][:, 0]
        natural = network.rule.natural
        norm = encode(network.coding, matrix)[0].sum(axis=1) if natural else network.extent
        mismatch = np.clip((norm - shared) / np.maximum(norm, _ROUNDING), 0, 1)
        return with_far_rows(mismatch, overshoots(self.ranges, matrix)[:, 0], _FAR)

    def threshold(self, refusal_rate: float) -> float:
        """The vigilance alone decides."""
        return 1 - self.vigilance + _ROUNDING


@dataclass(eq=False, repr=False)
class FuzzyARTMAPClassifier(ExplainingClassifier, ArtModule):
    """One network of labelled boxes that learns row by row.

    Parameters
    ----------
    vigilance
        Caps a box's size at `1 − vigilance` of the full size.
    alpha
        The choice parameter: Weber's α, or the cost of a box's size in choice by difference.
    beta
        Learning rate. Below 1, a category is committed at once and then recoded slowly.
    choice : "difference" or "weber"
    match_tracking : "minus" or "plus"
        After a wrong label, vigilance moves just below (MT−) or above (MT+) that box's match.
    coding : "complement" or "natural"
    scaling : "blend" or "linear"
        "blend" is the mean of min-max scaling and each value's rank.
    feature_weights : "auto", None, a weight for each column, or a dict by column name
    n_winners
        Categories that vote. How sharply their votes fall with distance tunes itself.
    count_labels
        Identical rows share one box that counts their labels. Once the budget is spent, other rows
        count in the nearest box, and a class that is short of categories takes them from another.
    max_categories
        The budget, or None for no limit.
    max_epochs
        `fit` stops sooner once a pass changes no box.
    shuffle
        Whether `fit` shuffles the rows. `partial_fit` never does.
    n_jobs
        Threads for prediction.

    >>> model = FuzzyARTMAPClassifier().fit([[0], [10]], ["a", "b"])
    >>> model.partial_fit([[500]], ["c"]).predict([[11], [400]]).tolist()
    ['b', 'c']
    """

    vigilance: Share = 0.93
    _: KW_ONLY
    alpha: Alpha = 0.2
    match_tracking: Literal["minus", "plus"] = "minus"
    scaling: Literal["linear", "blend"] = "blend"
    feature_weights: Literal["auto"] | Weights = "auto"
    n_winners: Count = 24
    count_labels: bool = True
    shuffle: bool = True

    _classic: ClassVar[dict[str, Any]] = {
        "vigilance": 0.0,
        "alpha": 0.001,
        "choice": "weber",
        "match_tracking": "plus",
        "scaling": "linear",
        "feature_weights": None,
        "n_winners": 1,
        "count_labels": False,
        "max_categories": None,
        "shuffle": False,
    }

    def _supervision(self) -> tuple[bool, bool]:
        return self.match_tracking == "minus", bool(self.count_labels)

    def _fit(self, batch: Batch) -> ArtmapState:
        return self._start(batch, self.max_epochs, self.shuffle)

    def _begin(self, batch: Batch) -> ArtmapState:
        return self._start(batch, 1, shuffle=False)

    def _start(self, batch: Batch, epochs: int, shuffle: bool) -> ArtmapState:
        schema, matrix, classes, labels = batch[:4]
        network = self._new_network(schema, matrix, len(classes))
        state = ArtmapState(schema, classes, network, int(self.n_winners))
        self._review(state, batch)
        state.epochs = self._present(state, batch, epochs, shuffle)
        if self.n_winners > 1 or self.count_labels:  # else the vigilance decides, as in the paper
            reference = ReferenceRows.gather(network.coding, matrix, labels, len(classes))
            state.reference_rows = reference
        return state

    def _update(self, batch: Batch) -> None:
        state = self.state_
        self._adapt(batch.schema, batch.matrix)
        if batch.classes is not state.classes:
            places = places_among(batch.classes, state.classes)
            state.network.relabel(places, len(batch.classes))
            if state.reference_rows:
                state.reference_rows.relabel(places, len(batch.classes))
            # Other features may be what tells a new class apart.
            state.next_review = min(state.next_review, state.seen + FIRST_REVIEW)
        state.schema, state.classes = batch.schema, batch.classes
        state.winners = int(self.n_winners)
        self._review(state, batch)
        if state.reference_rows:
            state.reference_rows.learn(state.network.coding, batch.matrix, batch.labels)
        self._present(state, batch, 1, shuffle=False)

    def _review(self, state: ArtmapState, batch: Batch) -> None:
        """Learn quantiles and weights whenever the rows seen have doubled.

        The centres of the boxes stand in for the rows of earlier batches.
        """
        automatic = isinstance(self.feature_weights, str)
        rows = state.seen + len(batch.matrix)
        if rows < state.next_review or not (automatic or self.scaling == "blend"):
            return
        state.next_review = 2 * rows
        network, coding = state.network, state.network.coding
        batch, plain = batch.take(codings.spread_sample(len(batch.matrix))), coding.unweighted()
        arriving = codings.unscale(plain, codings.scaled(plain, batch.matrix))
        earlier = network.boxes_in_units()
        centres = earlier[:, 0] if network.rule.natural else earlier.mean(axis=1)
        sample = np.vstack([centres, arriving])
        if state.seen:
            coding = codings.requantile(coding, sample)
        if automatic:
            scaled = interpolate_rows(coding.knots, coding.heights, sample)
            labels = np.concatenate([network.label, batch.labels])
            coding = coding._replace(weight=learn_weights(scaled, labels))
        network.recode(coding)

    def _present(self, state: ArtmapState, batch: Batch, epochs: int, shuffle: bool) -> int:
        network, first_pass_ends = state.network, state.seen + len(batch.matrix)

        def learn(rows: Rows) -> int:
            matrix, labels, weights = batch.matrix[rows], batch.labels[rows], batch.weights[rows]
            if self.n_winners == 1 or state.seen >= first_pass_ends:
                state.seen += len(matrix)
                return network.learn(matrix, labels, weights)[1]
            changes = 0
            for start, tried, stop, fading in training_parts(state.seen, len(matrix)):
                part = slice(start, stop)
                state.try_votes(matrix[start:tried], labels[start:tried], fading)
                changes += network.learn(matrix[part], labels[part], weights[part])[1]
                state.seen += stop - start
            return changes

        return self._train(learn, len(batch.matrix), epochs, shuffle)

    def _probabilities(self, matrix: Doubles) -> Doubles:
        return by_blocks(self.state_.probabilities, matrix, self.n_jobs)

    def _decide(self, matrix: Doubles) -> Longs:
        state, network = self.state_, self.state_.network
        if state.winners > 1 or network.rule.count_labels:
            return by_blocks(lambda rows: state.probabilities(rows).argmax(1), matrix, self.n_jobs)
        return network.label.take(by_blocks(network.winning, matrix, self.n_jobs))

    def _scorer(self) -> Scorer:
        if self.state_.reference_rows:
            return super()._scorer()
        return MatchScorer(self.state_.network, self.vigilance, self.state_.schema.dates)
