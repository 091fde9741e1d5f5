"""Scores, splits, leaks and shifts in the words that both the commands and the report use."""

from typing import NamedTuple

from artgrove.evaluation.leaks import Leak
from artgrove.evaluation.scores import Score
from artgrove.io.text import amount, percent, shortened

TITLES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "hit_rate": "Inside the interval",
    "mean_width": "Mean width",
    "mean_absolute_error": "Mean absolute error",
    "rmse": "RMSE",
    "r2": "R²",
}
_SHARES = ("accuracy", "calibration_error", "hit_rate")
_AMOUNTS = ("mean_width", "mean_absolute_error", "rmse")


class Measure(NamedTuple):
    name: str
    title: str
    value: str
    margin: str
    note: str


def shown(name: str, value: float) -> str:
    if name in _AMOUNTS:
        return amount(value)
    return percent(value) if name in _SHARES else f"{value:.3f}"


def measures(score: Score) -> list[Measure]:
    """Those that the score has, each beside its baseline."""
    baselines = score.get("baselines") or score["baseline"] | {"r2": None}
    found = []
    for name, title in TITLES.items():
        if score.get(name) is None:
            continue
        margin, baseline = score["margins"][name], baselines.get(name)
        notes = [] if baseline is None else [f"baseline {shown(name, baseline)}"]
        if name == "hit_rate":
            width, coverage = score["asked"].values()
            asked = f"a width of {width:g}" if coverage is None else f"{100 * coverage:g}%"
            notes.insert(0, f"asked for {asked}")
        if name == "average_precision":
            notes.insert(0, f"for {shortened(score['positive'], 40)!r}")
        if margin is not None and name in _AMOUNTS:  # what is left of a fixed width is rounding
            margin = float(f"{margin:.2g}") * (margin > 1e-9 * score[name])
        error = "" if margin is None else f"± {shown(name, margin)}"
        found.append(Measure(name, title, shown(name, score[name]), error, "; ".join(notes)))
    return found


def in_brief(score: Score) -> str:
    """The two measures that say most."""
    chosen = [one for one in measures(score) if one.name in ("accuracy", "auc", "rmse", "r2")]
    return ", ".join(
        f"{_within_sentence(one.name)} {one.value} {one.margin}".strip() for one in chosen
    )


def scored_rows(score: Score) -> str:
    """Which rows a score of `train` is on, to follow their number."""
    column = repr(shortened(score["split_column"]))
    way = {
        "random": "",
        "groups": f", grouped by {column}",
        "time": f", the latest by {column}",
    }
    folds = f", in {score['folds']} folds" if score["folds"] > 1 else ""
    return f"held-out rows{way[score['split']]}{folds}"


def split_sentences(headline: Score, scores: list[Score], lower_by: str | None) -> list[str]:
    """Why the headline is not the random split's, and what the other splits gave."""
    lines, column = [], repr(shortened(headline["split_column"]))
    if lower_by and scores[0]["split"] == "random":
        why = f"Rows with the same {column} are alike, and a random split has them on both sides"
        if headline["split"] == "time":
            why = f"{column} dates the rows, and a random split mixes earlier with later"
        flattering = f"{_within_sentence(lower_by)} of {shown(lower_by, scores[0][lower_by])}"
        lines.append(f"{why}, so its {flattering} would not hold for new ones.")
        scores = scores[1:]
    others = (score for score in scores if score is not headline)
    return lines + [f"On {scored_rows(score)}: {in_brief(score)}." for score in others]


def leak_sentences(leaks: list[Leak], without: Score | None) -> list[str]:
    lines = [
        f"{'Whether ' * by_missing}{shortened(column)!r}{' is missing' * by_missing} nearly gives "
        "the target away."
        for column, by_missing in leaks[:5]
    ]
    lines += [f"So do {len(leaks) - 5:,} more columns, which --json lists."] * (len(leaks) > 5)
    them = "them" if len(leaks) > 1 else "it"
    lines += [f"Without {them}: {in_brief(without)}."] if without else []
    advice = f"If new rows will not have {them} before the target is known, use --ignore."
    return [*lines, advice] if leaks else []


def _within_sentence(name: str) -> str:
    return "accuracy" if name == "accuracy" else TITLES[name]
