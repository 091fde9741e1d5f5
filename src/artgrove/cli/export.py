"""`artgrove export`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.models import load_model
from artgrove.cli.options import ModelFile
from artgrove.cli.outputs import check_model_output, check_output
from artgrove.io.text import listed


def export(
    model_file: ModelFile,
    *,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .onnx file or, with --no-training, a model file.")
    ],
    no_training: Annotated[
        bool,
        Option("--no-training", help="Leave out the rows kept for updates, and rare levels."),
    ] = False,
) -> None:
    """Write a model for serving, or to hand on.

    An .onnx file answers from raw columns wherever ONNX Runtime runs. With --no-training, any
    other name gets a model file that can predict but not be updated.
    """
    if out.suffix.lower() == ".onnx":
        check_output(out, model_file)
        model = load_model(model_file)
        _write_onnx(_without_training(model, out) if no_training else model, out)
    elif no_training:
        check_model_output(out, model_file)
        artgrove.save(load_model(model_file), out, training=False)
        console.note(f"Wrote {out}, which can predict but not be updated.")
    else:
        raise ValueError(f"--out names an .onnx file; not {out}. For a model, add --no-training.")


def _without_training(model: Any, out: Path) -> Any:
    from artgrove.io.atomic import scratch_folder

    with scratch_folder(out) as folder:
        artgrove.save(model, path := folder / "model", training=False)
        return artgrove.load(path)


def _write_onnx(model: Any, out: Path) -> None:
    from artgrove.io.atomic import replacing

    try:
        exported = artgrove.to_onnx(model)
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from None
    with replacing(out) as file:
        file.write(exported.SerializeToString())
    console.note(
        f"Wrote {out}.",
        f"  inputs     {listed(one.name for one in exported.graph.input)}",
        f"  outputs    {listed(one.name for one in exported.graph.output)}",
    )
