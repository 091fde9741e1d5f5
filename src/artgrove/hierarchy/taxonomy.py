"""A user's own tree of classes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from artgrove.core.recoding import codes_of, recoding_hint
from artgrove.encoding.cells import is_missing, level_text
from artgrove.kernels.arrays import Longs

_ROOT = "\0"  # above the user's own top groups, and no label's name


def read_taxonomy(taxonomy: Mapping[Any, Any]) -> tuple[list[str], Longs]:
    """Node names, each after its parent and the root first, and the place of each one's parent.

    A key's value is its parent, or a list of its children, or a mapping with them as its keys.
    """
    parent_of = _parents(taxonomy)
    children: dict[str | None, list[str]] = {}
    for name, parent in parent_of.items():
        children.setdefault(parent, []).append(name)
    tops = children.get(None, [])
    names, parents, place = [_ROOT, *tops], [-1] + [0] * len(tops), 1
    while place < len(names):
        below = children.get(names[place], [])
        names, parents, place = names + below, parents + [place] * len(below), place + 1
    if unreached := sorted(parent_of.keys() - set(names)):
        trail = [unreached[0]]
        while trail[-1] not in trail[:-1]:
            trail.append(str(parent_of[trail[-1]]))
        cycle = " → ".join(map(repr, trail[trail.index(trail[-1]) :]))
        raise ValueError(f"The taxonomy has a cycle: {cycle}.")
    return names, np.array(parents)


def leaf_codes(taxonomy: Mapping[Any, Any], classes: np.ndarray) -> dict[str, int]:
    """Each leaf's code, if `classes` are what scikit-learn makes of the leaves. Else empty."""
    links = _links(taxonomy)
    groups = {level_text(parent) for _, parent in links if not is_missing(parent)}
    leaves = {level_text(child): child for child, _ in links if level_text(child) not in groups}
    codes = {level_text(leaf): code for leaf, code in codes_of(leaves.values(), classes).items()}
    return codes if groups.isdisjoint(map(str, codes.values())) else {}


def _links(taxonomy: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Pairs of a child and its parent, as the user wrote them."""
    links: list[tuple[Any, Any]] = []
    pending, opened = [taxonomy], set()
    while pending:
        mapping = pending.pop()
        if id(mapping) in opened:  # a mapping that holds itself: its links already show the cycle
            continue
        opened.add(id(mapping))
        for key, value in mapping.items():
            if isinstance(value, Collection) and not isinstance(value, str):
                members = sorted(value, key=str) if isinstance(value, set | frozenset) else value
                groups = [value] if isinstance(value, Mapping) else members
                nested = [group for group in groups if isinstance(group, Mapping)]
                plain = [member for member in members if not isinstance(member, Mapping)]
                links.append((key, None))
                links += [(child, key) for group in (plain, *nested) for child in group]
                pending += nested
            else:
                links += [(key, value)] + [(value, None)] * (not is_missing(value))
    return links


def _parents(taxonomy: Mapping[Any, Any]) -> dict[str, str | None]:
    parent_of: dict[str, str | None] = {}
    for child, parent in _links(taxonomy):
        name, above = level_text(child), None if is_missing(parent) else level_text(parent)
        known = parent_of.setdefault(name, above)
        if above is not None and known not in (None, above):
            raise ValueError(f"The taxonomy puts {name!r} under both {known!r} and {above!r}.")
        parent_of[name] = known if above is None else above
    return parent_of


def nodes_of(names: list[str], classes: np.ndarray) -> Longs:
    """Each class's node."""
    places = {name: place for place, name in enumerate(names)}
    if absent := [label for label in classes.tolist() if level_text(label) not in places]:
        more = f", and {len(absent) - 1} more" if len(absent) > 1 else ""
        raise ValueError(
            f"The taxonomy lacks the label {absent[0]!r}{more}.{recoding_hint(classes)}"
        )
    return np.array([places[level_text(label)] for label in classes.tolist()])
