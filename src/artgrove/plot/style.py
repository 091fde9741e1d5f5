"""What all figures share: new Axes, colours, and the user's text drawn as typed."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import colormaps, font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

from artgrove.io.text import shortened

INK, ACCENT, PALE = "#22303c", "#1f6f8b", "#c9d3da"
_TAB20 = [colormaps["tab20"](place) for place in range(20)]
COLOURS = _TAB20[::2] + _TAB20[1::2]
_LONGEST = 40


def new_axes(width: float = 6.4, height: float = 4.4, count: int = 1) -> Any:
    import matplotlib.pyplot as plt  # only now, because it chooses a back end

    axes = plt.subplots(1, count, figsize=(width, height), layout="constrained", squeeze=False)[1]
    for ax in axes[0]:
        ax.spines[["top", "right"]].set_visible(False)
    return axes[0, 0] if count == 1 else axes[0]


def as_typed(text: Text, words: object, longest: int = _LONGEST) -> None:
    """No `$` starts mathematics, and any script that an installed font has is drawn."""
    words = shortened(str(words), longest)
    fallbacks = dict.fromkeys(filter(None, map(_font_with, words)))
    text.set(text=words, parse_math=False, usetex=False)
    text.set_fontfamily([*rcParams["font.family"], *fallbacks])


def label_ticks(axis: Any, labels: Sequence[object], longest: int = _LONGEST) -> None:
    axis.set_ticks(range(len(labels)), [shortened(str(label), longest) for label in labels])
    for text, label in zip(axis.get_ticklabels(), labels, strict=True):
        as_typed(text, label, longest)


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[object]) -> None:
    # The labels are set afterwards, because a legend drops any that starts with an underscore.
    blanks = ["-"] * len(labels)
    legend = ax.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        as_typed(text, label, 28)


def column_title(model: Any, name: str | None) -> str:
    """A column's name, with its unit if the model's file gave one."""
    units = getattr(model.state_.origin, "units", ())
    return next((f"{name} ({unit.symbol})" for unit in units if unit.column == name), str(name))


def _font_with(character: str) -> str | None:
    if character.isascii() or ord(character) in _characters(font_manager.findfont("DejaVu Sans")):
        return None
    return next((name for name, path in _fonts() if ord(character) in _characters(path)), None)


@cache
def _fonts() -> list[tuple[str, str]]:
    """Upright fonts, those without serifs first."""
    # matplotlib's list is from its first run, and lacks any font that was installed since.
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for path in set(font_manager.findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError, NotImplementedError):
            font_manager.fontManager.addfont(path)
    plain = {
        (font.name, font.fname)
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    }
    return sorted(plain, key=lambda font: ("Sans" not in font[0], "Mono" in font[0], font))


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return frozenset()
