"""What the ARTMAP regressor takes from the search for rules: columns, and patterns as categories.

A box only grows, so in noise it seldom settles on a pattern's schema. The search can find it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from artgrove.art.network import Network
from artgrove.art.regressor_voters import Voter
from artgrove.encoding.binning import Binning, quantile_cuts
from artgrove.encoding.coding import scaled
from artgrove.encoding.features import Coding
from artgrove.encoding.schema import Schema
from artgrove.intervals.condensation import condense, informative_columns
from artgrove.intervals.kernels.conditions import ANY
from artgrove.intervals.regressor import Rows
from artgrove.intervals.search import WIDE, Sample, match, with_rest
from artgrove.kernels.arrays import Bytes, Longs
from artgrove.kernels.learning import Rule

_MAX_RULES = 50
_ALPHA = 1e-9  # so that a box that holds a row beats any that does not, and the smallest wins


class Patterns(NamedTuple):
    masks: Longs
    bins: Bytes  # of the rows that they were found in

    def voter(self, coding: Coding, outputs: Network, rows: Rows) -> Voter:
        """A category for each pattern, and one for all rows. `outputs` learns the targets."""
        masks, bins, features = self.masks, self.bins, scaled(coding, rows.matrix)
        corners = np.empty((len(masks) + 1, 2, len(coding.column)))
        corners[:] = features.min(axis=0), features.max(axis=0)
        for pattern, column in zip(*np.nonzero(masks != ANY), strict=True):
            own = coding.column == column
            met = features[:, own][match(bins[:, [column]], masks[[pattern]][:, [column]])[0]]
            corners[pattern][:, own] = met.min(axis=0), met.max(axis=0)
        labels, members = outputs.cluster(rows.y[:, None])[0], with_rest(match(bins, masks))
        members[-1] |= not members[-1].any()
        counts = np.array([np.bincount(labels[met], None, len(outputs.label)) for met in members])
        rule = Rule(0.0, 1.0, False, False, False, len(corners))
        inputs = Network(coding, False, _ALPHA, rule, corners, counts.argmax(axis=1), 1.0 * counts)
        return Voter(inputs, outputs)


def search_table(
    schema: Schema, rows: Rows, categories: int, additive: bool | None, rng: np.random.Generator
) -> tuple[Longs | None, Patterns | None]:
    """The columns to learn from, or None for all, and patterns on them that fit the categories.

    There are none where effects that add up explain more, or where `additive` says that they do.
    """
    wide = schema.feature_count > WIDE
    if additive and not wide:
        return None, None
    binning = Binning.learn(schema.columns, rows.matrix, partial(quantile_cuts, short=False))
    sample, starts = Sample.of(binning, rows, rng), np.empty((0, len(schema.columns)), np.int64)
    found = condense(sample, rows.y, starts, _MAX_RULES, additive)
    columns = informative_columns(sample, found.masks) if wide else np.arange(len(schema.columns))
    usable = 0 < len(found.masks) < categories and not found.additive
    # Where a bin holds several values a pattern's border is only near, and boxes place it better.
    for column in np.unique(np.nonzero(found.masks != ANY)[1]) if usable else ():
        usable &= len(np.unique(rows.matrix[:, column])) == len(np.unique(sample.bins[:, column]))
    patterns = Patterns(found.masks[:, columns], sample.bins.take(columns, axis=1))
    return columns if wide else None, patterns if usable else None
