"""One model file and several users, who are numbers that a second process takes in turn."""

import os
import stat
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from commands import attempt

pytestmark = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")

OWNER, MEMBER, OUTSIDER, TEAM = 4001, 4002, 4003, 4100
TRAIN = ("train", "t.csv", "--target", "kind", "--model", "artmap", "--out", "model")
UPDATE = ("update", "model", "t.csv")


def attempt_as(user, folder, command):
    from artgrove.cli import checkpoints

    checkpoints.INTERVAL = 0
    os.chdir(folder)
    os.umask(0o077)
    os.setgroups([TEAM] if user in (OWNER, MEMBER) else [])
    os.setresgid(user, user, 0)
    os.setresuid(user, user, 0)
    try:
        return attempt(*command)
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def run_as(process, monkeypatch):
    with TemporaryDirectory() as folder:  # pytest's own are closed to other users
        monkeypatch.chdir(folder)

        def run(user, *command):
            return process.submit(attempt_as, user, folder, command).result()

        Path().chmod(0o777)
        Path("t.csv").write_text("x,kind\n" + "".join(f"{x},{'ab'[x > 3]}\n" for x in range(8)))
        Path("t.csv").chmod(0o644)
        for command in (TRAIN, UPDATE):  # root imports them, from wherever Python is installed
            assert run(0, *command).status == 0
        Path(".model.lock").unlink(missing_ok=True)
        give("model", OWNER, 0o660)
        yield run


def give(name, user, mode, group=TEAM):
    os.chown(name, user, group)
    Path(name).chmod(mode)


def permissions():
    status = Path("model").stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def test_members_of_a_group_update_in_turn(run_as):
    assert run_as(OWNER, *UPDATE).status == 0
    assert permissions() == (OWNER, TEAM, 0o660)
    outcome = run_as(MEMBER, *UPDATE)
    assert "is now yours" in outcome.err
    assert permissions() == (MEMBER, TEAM, 0o660)
    assert run_as(OWNER, *UPDATE).status == 0


@pytest.mark.parametrize("mode", [0o666, 0o644, 0o600])
def test_what_a_killed_run_left_shuts_nobody_out(run_as, mode):
    Path(".model.lock").touch()
    give(".model.lock", OWNER, mode)
    Path(".model.checkpoint").mkdir()
    give(".model.checkpoint", OWNER, 0o700)
    outcome = run_as(MEMBER, *UPDATE)
    assert outcome.status == 0, outcome.err
    assert [path.name for path in Path().glob(".*")] == [".model.checkpoint"]


@pytest.mark.parametrize(
    ("user", "model", "table", "folder", "message"),
    [
        (MEMBER, (OWNER, 0o640), 0o644, 0o777, "read-only to you"),
        (MEMBER, (OWNER, 0o660), 0o600, 0o777, "may not read the new rows"),
        (MEMBER, (OWNER, 0o660), 0o644, 0o1777, "only its owner may"),
        (MEMBER, (1, 0o660), 0o644, 0o777, "could no longer read it"),
        (OUTSIDER, (OUTSIDER, 0o640), 0o644, 0o777, "not in its group"),
    ],
)
def test_an_update_takes_the_model_from_nobody(run_as, user, model, table, folder, message):
    give("model", *model)
    give("t.csv", user, table)
    Path().chmod(folder)
    before = Path("model").read_bytes(), permissions()
    assert message in run_as(user, *UPDATE).err
    assert (Path("model").read_bytes(), permissions()) == before
    assert run_as(user, *UPDATE, "--out", "copy").status == 0


def test_a_group_that_cannot_be_kept_passes_nothing_to_the_new_one(run_as):
    give("model", OUTSIDER, 0o664)
    assert run_as(OUTSIDER, *TRAIN).status == 0
    assert permissions() == (OUTSIDER, OUTSIDER, 0o644)
