"""Scores and rules, as the commands print them."""

from typing import Any

from artgrove.cli import console
from artgrove.io.text import percent, plural, shortened

_CLASSES_SHOWN = 50
_RULES_SHOWN = 20
_SHIFTS_SHOWN = 20


def validation_lines(validation: Any, leaks: list[Any], without: Any) -> list[str]:
    """The score of `train`, why it is on that split, and the columns that flatter it."""
    from artgrove.evaluation.wording import leak_sentences, scored_rows, split_sentences

    if (score := validation.headline.score) is None:
        return score_lines(None, "")
    lines = score_lines(score, scored_rows(score))
    splits = split_sentences(score, validation.scores, validation.lower_by)
    for sentences in filter(None, (splits, leak_sentences(leaks, without))):
        lines += ["", *sentences]
    return lines


def shift_lines(shifted: list[dict[str, Any]]) -> list[str]:
    lines = [
        f"  {shortened(one['column'], 100)} ({one['cause']}; importance {one['importance']:.0%}): "
        f"{one['detail']}"
        for one in shifted[:_SHIFTS_SHOWN]
    ]
    if len(shifted) > _SHIFTS_SHOWN:
        lines.append(f"  and {len(shifted) - _SHIFTS_SHOWN:,} more")
    return ["Columns that have shifted since training", *lines] if shifted else []


def score_lines(score: dict[str, Any] | None, rows: str) -> list[str]:
    """Any score of `evaluation.scores`, under a title that says which `rows` it is of."""
    if score is None:
        return ["The rows are too few to hold any out, so there is no score."]
    title = f"Score on {score['rows']:,} {rows}"
    if "agreement" not in score:
        return [title, *(_class_lines(score) if "classes" in score else _interval_lines(score))]
    return [
        title,
        f"Accuracy   {score['accuracy']:.1%}  (the model's is {score['model_accuracy']:.1%})",
        f"Agreement  {score['agreement']:.1%}  (rows that the list answers as the model does)",
    ]


def _class_lines(score: dict[str, Any]) -> list[str]:
    classes, levels = score["classes"], enumerate(score["accuracy_by_level"], 1)
    hidden = len(classes) - _CLASSES_SHOWN
    if hidden > 0:
        classes = sorted(classes, key=lambda entry: -entry["rows"])[:_CLASSES_SHOWN]
    rows = [
        (one["class"], f"{one['rows']:,}", percent(one["recall"]), percent(one["precision"]))
        for one in classes
    ]
    majority = f"always the majority class, {score['majority_class']!r}"
    lines = [
        *console.table(("class", "rows", "recall", "precision"), rows),
        *([f"and {hidden:,} rarer classes, which --json lists"] if hidden > 0 else []),
        "",
        *(f"Level {level}   {share:.1%}" for level, share in levels),
        *_measure_lines(score),
        f"{'Baseline':19}  {score['baseline']:.1%}  ({majority})",
    ]
    if thresholds := score.get("thresholds"):
        header = (f"{shortened(score['positive'], 40)!r} from", "rows", "recall", "precision")
        rows = [
            (
                f"{one['threshold']:g}",
                percent(one["flagged"]),
                percent(one["recall"]),
                percent(one["precision"]),
            )
            for one in thresholds
        ]
        lines += ["", "Thresholds, for `predict --threshold`", *console.table(header, rows)]
    return lines


def _measure_lines(score: dict[str, Any]) -> list[str]:
    from artgrove.evaluation.wording import measures

    return [
        f"{one.title:19}  {one.value} {one.margin}".rstrip() + f"  ({one.note})" * bool(one.note)
        for one in measures(score)
    ]


def _interval_lines(score: dict[str, Any]) -> list[str]:
    lines = _measure_lines(score)
    if score["unanswered"]:
        lines.append(f'"Don\'t know"         {score["unanswered"]:,} rows, counted as outside')
    return [*lines, "The baseline gives every row the same answer."]


def rule_report(model: Any) -> tuple[list[dict[str, Any]], list[str]]:
    """A PASS model's rules, as plain values and as lines."""
    from artgrove.classifier_system.rules import rules_for_the_rest

    rules, default = model.rules_, rules_for_the_rest(model)
    values = [
        {
            "conditions": [str(condition) for condition in rule.conditions],
            "low": rule.interval[0],
            "high": rule.interval[1],
            "rows": rule.n_rows,
            "support": rule.support,
            "hit_rate": rule.hit_rate,
            "shift": rule.shift,
        }
        for rule in rules + default
    ]
    if not rules:
        return values, ["No pattern found: no condition on the columns changes the outcome enough."]
    lines = [f"{plural(len(rules), 'rule')}, counted on the training rows"]
    if any(rule.shift for rule in rules):
        lines += ["Each raises or lowers the outcome. A row's interval adds up all that it meets."]
    lines += [f"  {rule}" for rule in rules[:_RULES_SHOWN]]
    if len(rules) > _RULES_SHOWN:
        lines += [f"  and {len(rules) - _RULES_SHOWN:,} weaker ones, which --json lists"]
    return values, lines + [f"  {rule}" for rule in default]
