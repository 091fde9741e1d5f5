"""The kernels that a default grove calls, and their argument types, known before any is called.

Annotations give all but the arrays' counts of axes, which are listed here in order. A wrong entry
only wastes a worker's time, and `tests/test_jit.py` finds it.
"""

from collections.abc import Iterator
from importlib import import_module
from types import UnionType
from typing import Any, get_type_hints

from numba import types

from artgrove.kernels import arrays

# Workers go down this list: the two largest, then from the last that a fit needs to the first, so
# that they meet the fit half way, then what later commands need.
# No module here may import scikit-learn, which takes longer than a small kernel to compile.
KERNELS = {
    "trees.kernels.growth.split_nodes": (),
    "trees.kernels.boosting.boost": (),
    "trees.kernels.layout.list_lengths": (2, 1),
    "trees.kernels.predictor.read_votes": (1, 2, 1, 1, 3),
    "trees.kernels.online.absorb_rows": (1, 1),
    "trees.kernels.boosted_predictor.add_values": (2, 3, 2, 1, 2, 2),
    "trees.kernels.voting.vote_shares": (1, 1, 2, 2),
    "boosting.levels._look_up": (2, 2, 1, 1, 2, 1, 2),
    "trees.kernels.sharing.list_boxes": (2, 1, 1),
    "trees.kernels.sharing.find_copies": (3, 1, 1),
    "trees.kernels.layout.shift_links": (2, 2, 2),
    "boosting.levels._cross_fit": (1, 2, 1, 1, 2),
    "trees.kernels.growth.fill_leaves": (),
    "boosting.linear_kernels.decision": (3, 1),
    "boosting.linear_kernels.ascend": (1, 1, 1, 2, 2, 3, 3),
    "boosting.linear_kernels.sparse_rows": (1, 1, 1, 1, 1),
    "boosting.linear_kernels.row_keys": (2, 2, 2),
    "novelty.distances.nearest_classes": (3, 1, 1, 2),
    "novelty.distances.overshoots": (2,),
    "trees.kernels.online.stream_rows": (1, 1, 1, 1),
    "trees.kernels.predictor.find_leaves": (1, 2, 1),
    "encoding.features.interpolate_rows": (2, 2, 2),
}
_NAMED_TUPLES = {
    "Candidates": (1, 1, 1),
    "Coding": (1, 1, 1, 2, 2, 1),
    "CutSearch": (2, 2, 2, 1, 1, 1, 2, 2, 1),
    "Design": (2, 1, 1, 1),
    "NewTrees": (2, 3, 2, 1, 1),
    "Partition": (1, 2, 2, 1),
    "Rounds": (1, 1, 2, 1),
    "Sample": (2, 1, 1),
    "Scratch": (1, 1, 1, 1, 1, 1, 1, 2, 1, 1, 2, 3, 2, 2),
    "TreeArrays": (2, 2, 2, 3, 2, 1, 2, 3, 1, 1),
}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_DTYPES = {
    arrays.Doubles: types.float64,
    arrays.Floats: types.float32,
    arrays.Longs: types.int64,
    arrays.Ints: types.int32,
    arrays.Shorts: types.int16,
    arrays.Flags: types.boolean,
}


def kernels() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each kernel with its signature. Its module is imported only when its turn comes."""
    for name, axes in KERNELS.items():
        module, _, function = name.rpartition(".")
        kernel = getattr(import_module(f"artgrove.{module}"), function)
        yield kernel, _types(kernel.py_func, iter(axes))


def _types(annotated: Any, axes: Iterator[int]) -> tuple[Any, ...]:
    hints = get_type_hints(annotated)
    return tuple(_type(hint, axes) for name, hint in hints.items() if name != "return")


def _type(hint: Any, axes: Iterator[int]) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hint in _DTYPES:
        return types.Array(_DTYPES[hint], next(axes, 1), "C")
    if isinstance(hint, UnionType):  # an optional argument, which a grove leaves out
        return types.none
    return types.BaseTuple.from_types(
        _types(hint, iter(_NAMED_TUPLES.get(hint.__name__, ()))), hint
    )
