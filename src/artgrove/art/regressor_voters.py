"""Two-module Fuzzy ARTMAP networks, and the beliefs about the target that their winners combine."""

from dataclasses import dataclass

import numpy as np
import scipy

from artgrove.art.module import NO_BUDGET
from artgrove.art.network import Network
from artgrove.encoding.schema import Column, Schema
from artgrove.intervals.grid import Grid, accumulate, smooth_counts
from artgrove.intervals.regressor import Rows
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.learning import Rule
from artgrove.kernels.votes import winner_votes

TARGET = Schema((Column("y", "number"),), named=False)
_CHUNK = 4096  # rows between returns to Python
_NEAR = 1e-3  # keeps that ratio finite, as a share of the greatest cost
_PRIOR_ROWS, _AMPLE_ROWS = 4, 20
_BANDWIDTH = 0.25  # of the blur on beliefs, as a share of the spread within categories
Setting = tuple[float, ...]  # categories over √rows, vigilance and output vigilance


def pick(rows: int, most: int | None, rng: np.random.Generator) -> Longs:
    """At most so many of the rows, at random but in their order."""
    if most is None or rows <= most:
        return np.arange(rows)
    return np.sort(rng.choice(rows, most, replace=False))


def narrow_schema(schema: Schema, columns: Longs | None) -> Schema:
    if columns is None:
        return schema
    return Schema(tuple(schema.columns[place] for place in columns), schema.named)


def output_rule(vigilance: float) -> Rule:
    return Rule(vigilance, 1.0, False, False, False, NO_BUDGET)


@dataclass
class Voter:
    """The map field is module A's labels, each of which is a category of module B."""

    inputs: Network  # module A
    outputs: Network  # module B: Fuzzy ART on the target alone, with fast learning

    def learn(self, rows: Rows) -> int:
        """Present the rows once, and return how many changed a box.

        Module B never hears from module A, so it may run ahead by a chunk.
        """
        changes = 0
        for start in range(0, len(rows.y), _CHUNK):
            matrix, y = rows.take(slice(start, start + _CHUNK))
            known = self.inputs.counts.shape[1]
            labels, moved = self.outputs.cluster(y[:, None])
            if len(self.outputs.label) > known:
                self.inputs.relabel(np.arange(known), len(self.outputs.label))
            changes += moved + self.inputs.learn(matrix, labels, np.ones(len(y)))[1]
        return changes

    def votes(
        self, matrix: Doubles, winners: int, vigilant: bool, sharpness: int
    ) -> tuple[Longs, Doubles]:
        """Each row's best categories and their shares of its vote, all 0 for "don't know"."""
        network = self.inputs
        vigilant = vigilant and network.rule.vigilance > 0
        index, cost, gap = network.rank(matrix, len(network.label) if vigilant else winners)
        passed: np.ndarray = np.ones(index.shape, np.bool_)
        if vigilant:
            size = np.diff(network.corners, axis=1).sum(axis=(1, 2))
            passed = gap + size[index] <= network.extent * (1 + 1e-12 - network.rule.vigilance)
            first = np.argsort(~passed, axis=1, kind="stable")[:, :winners]
            at = np.arange(len(matrix))[:, None], first
            index, cost, passed = index[at], cost[at], passed[at]
        votes = passed * winner_votes(cost, _NEAR * network.cost_scale, sharpness)
        return index, votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-300)

    def mapped_beliefs(self, grid: Grid) -> Doubles:
        """For each category of module A, masses that are even over its category of module B."""
        lows, highs = self.outputs.boxes_in_units()[:, :, 0].T
        return np.diff(grid.spread_over(lows, highs))[self.inputs.label]

    def check(self, schema: Schema) -> None:
        self.outputs.check(TARGET, 1)
        require(self.outputs.corners.shape[2] == 1, "module B")
        self.inputs.check(schema, len(self.outputs.label))


@dataclass
class VoterEnsemble:
    """Voters, with a belief for each category of each: masses over the cells of the grid."""

    grid: Grid
    voters: list[Voter]
    winners: int
    vigilant: bool  # a winner must pass the baseline vigilance
    bandwidth: float  # of the blur on counted beliefs; 0 if they come from the map field
    beliefs: Doubles  # (all voters' categories, cells)
    weights: Doubles  # of each belief, for each unit of its mass
    sharpness: int = 3  # of the winners' votes
    columns: Longs | None = None  # of the table, that the networks see. None for all
    condensed: bool = False  # one network, whose categories are patterns and do not learn
    setting: Setting = ()  # what the voters were made with, for the fits that calibrate

    @classmethod
    def empty(
        cls, grid: Grid, voters: list[Voter], winners: int, vigilant: bool
    ) -> "VoterEnsemble":
        """With no beliefs yet."""
        beliefs = np.zeros((sum(len(voter.inputs.label) for voter in voters), len(grid.edges) - 1))
        return cls(grid, voters, winners, vigilant, 0.0, beliefs, beliefs[:, 0])

    def votes(self, matrix: Doubles) -> "scipy.sparse.csr_array":
        """(rows, all categories)."""
        indices, shares, offset = [], [], 0
        for voter in self.voters:
            index, share = voter.votes(matrix, self.winners, self.vigilant, self.sharpness)
            indices.append(index + offset)
            shares.append(share)
            offset += len(voter.inputs.label)
        index, share = np.hstack(indices), np.hstack(shares)
        starts = np.arange(len(matrix) + 1) * index.shape[1]
        return scipy.sparse.csr_array(
            (share.ravel(), index.ravel(), starts), shape=(len(matrix), offset)
        )

    def cdf(self, matrix: Doubles) -> Doubles:
        votes = self.votes(matrix if self.columns is None else matrix.take(self.columns, axis=1))
        votes.data *= self.weights[votes.indices]
        return accumulate(votes @ self.beliefs)

    def read_map(self) -> None:
        """Believe what the map field says, as the paper does."""
        self.beliefs = np.vstack([voter.mapped_beliefs(self.grid) for voter in self.voters])
        self.bandwidth, self.weights = 0.0, np.ones(len(self.beliefs))

    def _counts(self, rows: Rows, most: int | None, rng: np.random.Generator) -> Doubles:
        """The votes for each category, by cell of the grid. Each voter takes `most` of the rows."""
        cells, size, counts = self.grid.draw_cells(rows.y, rng), self.beliefs.shape[1], []
        for voter in self.voters:
            own = np.zeros(len(voter.inputs.label) * size)
            picked = pick(len(cells), most, rng)
            for chunk in np.split(picked, range(_CHUNK, len(picked), _CHUNK)):
                matrix = rows.matrix.take(chunk, axis=0)
                index, share = voter.votes(matrix, self.winners, self.vigilant, self.sharpness)
                places = index * size + cells[chunk, None]
                own += np.bincount(places.ravel(), share.ravel(), len(own))
            counts.append(own.reshape(-1, size))
        return np.vstack(counts)

    def fit_beliefs(self, rows: Rows, rng: np.random.Generator) -> None:
        """Give each of a few categories a distribution that is fitted to its rows' outcomes."""
        counts = self._counts(rows, None, rng)
        self.beliefs = np.diff(smooth_counts(self.grid, counts, len(rows.y)))
        self.weights = np.ones(len(counts))

    def count(self, rows: Rows, most: int | None, rng: np.random.Generator) -> None:
        """Add the rows' outcomes to the beliefs of the categories that they vote for.

        Match tracking keeps a category's own rows pure, so those would overstate its certainty.
        """
        counts = self._counts(rows, most, rng)
        masses = np.diff(self.grid.marginal)
        ranks = self.grid.marginal[1:] - masses / 2
        if not self.bandwidth:
            scatter = counts @ ranks**2 - (counts @ ranks) ** 2 / (counts.sum(axis=1) + 1e-300)
            self.bandwidth = _BANDWIDTH * float(max(scatter.sum() / counts.sum(), 1e-4)) ** 0.5
        # Reflecting at both ends keeps the mass of an outcome that piles up against one.
        images = np.array([ranks, -ranks, 2 - ranks])[:, None]
        blur = np.exp(-0.5 * ((ranks[:, None] - images) / self.bandwidth) ** 2).sum(axis=0) * masses
        self.beliefs = self.beliefs + counts @ (blur / blur.sum(axis=1, keepdims=True))
        self.weights = _belief_weights(self.beliefs, masses) / (self.beliefs.sum(axis=1) + 1e-9)

    def check(self, schema: Schema) -> None:
        require(len(self.voters) > 0 and self.winners > 0 and 0 <= self.bandwidth <= 1, "voters")
        require(0 <= self.sharpness < 16, "voters")
        if self.columns is not None:
            require(self.columns.ndim == 1 and len(self.columns) > 0, "columns")
            require(within(self.columns, 0, len(schema.columns) - 1), "columns")
        for voter in self.voters:
            voter.check(narrow_schema(schema, self.columns))
        categories = sum(len(voter.inputs.label) for voter in self.voters)
        require(self.beliefs.shape == (categories, len(self.grid.edges) - 1), "beliefs")
        require(self.weights.shape == (categories,) and within(self.weights, 0, 1e300), "beliefs")
        require(within(self.beliefs, 0, 1e300), "beliefs")


def _belief_weights(beliefs: Doubles, overall: Doubles) -> Doubles:
    """Beliefs count by how far they are from the overall distribution, and by their rows.

    Otherwise the many categories of noise would drown the few that hold a rare pattern.
    """
    rows = beliefs.sum(axis=1)
    shrunk = (beliefs + _PRIOR_ROWS * overall) / (rows[:, None] + _PRIOR_ROWS)
    information = (shrunk * np.log(shrunk / overall)).sum(axis=1)
    return (information * np.minimum(rows, _AMPLE_ROWS) + 0.01) ** 0.75
