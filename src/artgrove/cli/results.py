"""Scores and rules, as the commands print them."""

from typing import Any

from artgrove.cli import console
from artgrove.io.text import amount, percent, plural

_CLASSES_SHOWN = 50
_RULES_SHOWN = 20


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
    return [
        *console.table(("class", "rows", "recall", "precision"), rows),
        *([f"and {hidden:,} rarer classes, which --json lists"] if hidden > 0 else []),
        "",
        *(f"Level {level}   {share:.1%}" for level, share in levels),
        f"Accuracy  {score['accuracy']:.1%}",
        f"Baseline  {score['baseline']:.1%}  ({majority})",
    ]


def _interval_lines(score: dict[str, Any]) -> list[str]:
    baseline, (width, coverage) = score["baseline"], score["asked"].values()
    asked = f"a width of {width:g}" if coverage is None else f"{100 * coverage:g}%"
    lines = [
        f"Inside the interval  {score['hit_rate']:.1%}"
        f"  (asked for {asked}; baseline {baseline['hit_rate']:.1%})"
    ]
    for key in ("mean_width", "mean_absolute_error"):
        if score[key] is not None:
            title = key.replace("_", " ").capitalize()
            lines.append(f"{title:19}  {amount(score[key])}  (baseline {amount(baseline[key])})")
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
