"""`artgrove inspect`"""

from typing import Any

from artgrove.cli import console
from artgrove.cli.models import load_model, name_of
from artgrove.cli.options import Json, ModelFile
from artgrove.io.text import listed, plural

_UPDATES_SHOWN = 50


def inspect(model_file: ModelFile, *, as_json: Json = False) -> None:
    """Show what a model file is.

    Gives its target, columns, rows and held-out score, and how it scored before each update.
    """
    from artgrove.evaluation.summary import summary_of
    from artgrove.evaluation.wording import in_brief, scored_rows
    from artgrove.store.file import format_of

    model = load_model(model_file)
    values = {"model": name_of(model), **summary_of(model), "format": format_of(model_file)}
    score, updates = values["held_out"], values["updates"]
    kinds = zip(values["columns"], values["kinds"], strict=True)
    entries = [
        ("model", f"{values['model']} ({type(model).__name__})"),
        ("task", values["task"]),
        ("target", values["target"]),
        ("rows", values["rows"] and f"{values['rows']:,}"),
        ("columns", listed((f"{name} ({kind})" for name, kind in kinds), 50)),
        ("classes", listed(map(str, values["classes"] or ()), 50)),
        ("score", in_brief(score) if score else "not recorded"),
        ("scored on", score and f"{score['rows']:,} {scored_rows(score)}"),
        ("format", values["format"]),
    ]
    lines = [f"{title:<10} {text}" for title, text in entries if text]
    if updates:
        lines += ["", f"{plural(len(updates), 'update')}, each scored before it was learned"]
        lines += [_update_line(*one) for one in enumerate(updates, 1)][-_UPDATES_SHOWN:]
    console.result(values, lines, as_json)


def _update_line(number: int, update: dict[str, Any]) -> str:
    from artgrove.evaluation.wording import in_brief

    rows = plural(update["rows"], "row")
    line = f"  {number}. {rows} of {update['file']}: {in_brief(update['before'])}"
    if update["new_classes"]:
        line += f"; new classes: {listed(map(str, update['new_classes']))}"
    if update["shifted"]:
        line += f"; shifted: {listed(one['column'] for one in update['shifted'])}"
    return line
