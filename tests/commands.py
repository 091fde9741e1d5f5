"""Run the command line in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import polars as pl
import pytest

from artgrove.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def table(self):
        return pl.read_csv(self.out.encode(), infer_schema=False)


def attempt(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return Outcome(ending.value.code, *(one.buffer.getvalue().decode() for one in (out, err)))


def run(*arguments):
    outcome = attempt(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The message of a command that must fail."""
    outcome = attempt(*arguments)
    assert outcome.status == 1
    assert outcome.out == ""
    message = outcome.err.splitlines()[-1]
    assert message.startswith("Error: ")
    return message
