"""The `artgrove` command.

Commands import NumPy, polars and the estimators inside their functions, so that help is quick.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from inspect import cleandoc

import typer

import artgrove
from artgrove import core
from artgrove.cli import console
from artgrove.cli.bars import progress_bars
from artgrove.cli.options import with_reading_options
from artgrove.io.permissions import separate_limits

# Each is a function in the module of the same name.
COMMANDS = (
    "train",
    "predict",
    "suggest",
    "update",
    "evaluate",
    "inspect",
    "export",
    "explain",
    "rules",
    "cluster",
    "select",
)
_ONLY_ANSWER = ("predict", "suggest", "inspect", "explain")
_SETTINGS = {"help_option_names": ["-h", "--help"]}


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours alone
        core.only_answers = any(name in _ONLY_ANSWER for name in sys.argv[1:2])
        # Importing scikit-learn and Numba makes a million objects, and none of them is garbage.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        console.say(f"artgrove {artgrove.__version__}")
        sys.exit(0)
    try:
        with warnings.catch_warnings(), separate_limits():
            # Commands name shifted columns themselves, once and from all of a file.
            warnings.filterwarnings("ignore", "Columns have shifted")
            _run(arguments)
    except BrokenPipeError:  # the reader of a pipe, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        console.fail(f"{place}{error.strerror or error}")
    except SystemError as error:  # how Numba reports a Ctrl-C that lands as a kernel returns
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        sys.exit(130)
    except MemoryError:
        console.fail("There is not enough memory for this table and model.")
    except ValueError as error:
        console.fail(str(error))


def _run(arguments: list[str]) -> None:
    # On its way through a group, typer imports its validators, which doubles the time for help.
    if arguments and (name := arguments[0]) in COMMANDS:
        _application([name])(arguments[1:], prog_name=f"artgrove {name}")
    else:
        _application(COMMANDS)(arguments, prog_name="artgrove")


def _application(names: Sequence[str]) -> typer.Typer:
    # Rich's layout of the help would take longer to import than all the rest.
    application = typer.Typer(
        help="Learn from a table, predict, and go on learning.",
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
        context_settings=_SETTINGS,
    )
    for name in names:
        command = getattr(import_module(f"artgrove.cli.{name}"), name)
        summary = cleandoc(command.__doc__).splitlines()[0]
        register = application.command(short_help=summary, context_settings=_SETTINGS)
        register(with_reading_options(progress_bars()(command)))
    return application
