"""Checks, before any work, that a command's output can be written and destroys nothing.

Each check also sees to it that nothing the command writes is more open than the inputs it names.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from artgrove.io.permissions import POSIX, closed_bits, limit_outputs_to
from artgrove.io.signatures import TABLE_SUFFIXES, holds_model
from artgrove.io.streams import is_stream, own_descriptor


def check_output(out: Path | None, *inputs: Path | None) -> None:
    """For any output but a model. None is a file that was not given."""
    if out is None:
        return
    _check_writable(out, *inputs)
    if out.suffix.lower() == ".artgrove" or (os.access(out, os.R_OK) and holds_model(out)):
        raise ValueError(f"{out} is for a model, which this output is not. Write to another file.")


def files_of(*inputs: Path | None) -> list[Path]:
    """A folder stands for its Parquet files."""
    return [f for path in filter(None, inputs) for f in sorted(path.rglob("*.parquet")) or [path]]


def _check_writable(out: Path, *inputs: Path | None) -> None:
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Give the name of a file to write.")
    files = [
        Path(f"/dev/fd/{sys.stdin.fileno()}") if str(file) == "-" else file
        for file in files_of(*inputs)
    ]
    if out.is_file() and any(file.exists() and out.samefile(file) for file in files):
        raise ValueError(f"{out} is an input of this command. Write to another file.")
    limit_outputs_to(files)
    if is_stream(out):
        own_descriptor(out)  # now, before the command opens a file of its own under that number
        return
    folder = out.resolve().parent
    if not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise ValueError(f"Cannot write {out}: the folder {folder} {problem}.")
    sticky = out.exists() and folder.stat().st_mode & stat.S_ISVTX
    if sticky and os.geteuid() not in (0, out.stat().st_uid, folder.stat().st_uid):
        raise ValueError(f"Cannot write {out}: in the folder {folder}, only its owner may.")


def check_model_output(out: Path, *inputs: Path | None) -> None:
    _check_writable(out, *inputs)
    if out.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{out} is named like a table, but --out is for the model file.")
    if is_stream(out):
        raise ValueError(f"{out} is not an ordinary file, which a model has to be.")
    if out.is_file() and out.stat().st_size and not holds_model(out):
        raise ValueError(f"{out} is not a model, so it is not replaced. Write to another file.")


def check_update_output(out: Path, model: Path, data: Path) -> None:
    """`out` may be the model itself, which then has to stay open to those who use it."""
    check_model_output(out, data)
    limit_outputs_to([model])
    if POSIX and out.resolve() == model.resolve() and (problem := _lost_access(out.resolve())):
        raise ValueError(f"Cannot update {out}: {problem}. Pass --out to save a copy.")


def _lost_access(model: Path) -> str | None:
    """Only root can give the new file to another user, or to a group that it is not in."""
    import pwd

    status, user = model.stat(), os.geteuid()
    group, others = status.st_mode >> 3 & 0o6, status.st_mode & 0o6
    if user not in (0, status.st_uid):
        if not os.access(model, os.W_OK):
            return "it is another user's, and read-only to you"
        if status.st_mode & closed_bits(model):
            return "it is another user's, and open to people who may not read the new rows"
        with suppress(KeyError):  # an owner with no account has no groups to look up
            owner = pwd.getpwuid(status.st_uid)
            groups = os.getgrouplist(owner.pw_name, owner.pw_gid)
            if owner.pw_uid and not (group if status.st_gid in groups else others) & 0o4:
                return f"it would become yours, and {owner.pw_name} could no longer read it"
    folder = model.parent.stat()
    own_groups = [os.getegid(), *os.getgroups()]
    own_groups += [folder.st_gid] if folder.st_mode & stat.S_ISGID else []
    if user and group & ~others and status.st_gid not in own_groups:
        return "you are not in its group, which would lose access to it"
    return None


def check_report(report: Path, out: Path, *inputs: Path | None) -> None:
    check_output(report, *inputs)
    if report.resolve() == out.resolve():
        raise ValueError(f"--report and --out both name {out}. Give each a file of its own.")
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report writes a web page, so its name ends in .html; not {report}.")
