"""Checks, before any work, that a command's output can be written and destroys nothing."""

import os
from pathlib import Path

from artgrove.io.signatures import TABLE_SUFFIXES, holds_model


def check_output(out: Path | None, *inputs: Path | None) -> None:
    """For any output but a model. None is a file that was not given."""
    if out is None:
        return
    _check_writable(out, *inputs)
    if out.suffix.lower() == ".artgrove" or holds_model(out):
        raise ValueError(f"{out} is for a model, which this output is not. Write to another file.")


def _check_writable(out: Path, *inputs: Path | None) -> None:
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Give the name of a file to write.")
    for path in filter(None, inputs):
        if out.is_file() and path.exists() and out.samefile(path):
            raise ValueError(f"{out} is an input of this command. Write to another file.")
    folder = out.resolve().parent
    if (out.is_file() or not out.exists()) and not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise ValueError(f"Cannot write {out}: the folder {folder} {problem}.")


def check_model_output(out: Path, *inputs: Path | None) -> None:
    _check_writable(out, *inputs)
    if out.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{out} is named like a table, but --out is for the model file.")
    if out.exists() and not out.is_file():
        raise ValueError(f"{out} is not an ordinary file, which a model has to be.")
    if out.is_file() and out.stat().st_size and not holds_model(out):
        raise ValueError(f"{out} is not a model, so it is not replaced. Write to another file.")


def check_report(report: Path, out: Path, *inputs: Path | None) -> None:
    check_output(report, *inputs)
    if report.resolve() == out.resolve():
        raise ValueError(f"--report and --out both name {out}. Give each a file of its own.")
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report writes a web page, so its name ends in .html; not {report}.")
