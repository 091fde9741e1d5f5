"""What the layers above say to the tree engine: the rows, and how a tree is to grow."""

from typing import NamedTuple

from artgrove.kernels.arrays import Floats, Ints, Longs, Shorts

# Ways to split a node. PRUNE keeps an ARTMAP's most used boxes, and GIVEN takes the caller's.
BEST_CUT, RANDOM_CUT, OBLIQUE_CUT, PRUNE, GIVEN = range(5)
NO_CAP = 4.0  # a size that no box reaches, as a share of the extent
# A tree's four read-outs. The leaf's boxes vote by √mass · cost⁻¹² (SHARP) or mass · cost⁻² (SOFT).
# NARROW and BROAD are the label counts at the last node on the path that has seen so many rows.
SHARP, SOFT, NARROW, BROAD = range(4)
READ_OUTS = 4


class Sample(NamedTuple):
    rows: Shorts  # from `Quantizer.transform`
    labels: Ints
    weights: Floats

    def take(self, places: Longs) -> "Sample":
        return Sample(self.rows.take(places, axis=0), self.labels[places], self.weights[places])


class TreeSettings(NamedTuple):
    splitter: int
    n_candidates: int  # cuts tried, or boxes that a router keeps
    leaf_rows: int  # a node with no more rows than this becomes a leaf
    homogeneity: float  # so does one whose commonest label has this share
    max_depth: int
    cap: float  # the largest box in a leaf, as a share of the extent: 1 − vigilance
    classic: bool  # textbook networks: Weber choice, MT+, one winner, ranges as the only weights
    pure_rows: int = 2**31  # even a pure node is split past this many rows; in a stream, boxes
