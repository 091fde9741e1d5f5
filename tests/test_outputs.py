"""What is written: never over a stream, never more open than the inputs, and with no litter."""

import gzip
import io
import os
import signal
import stat
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from commands import refusal, run

import artgrove
from artgrove.cli import checkpoints
from artgrove.datasets import examples
from artgrove.io.atomic import replacing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and POSIX modes")
as_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")

TABLE = pl.DataFrame({"x": range(24), "kind": ["a"] * 12 + ["b"] * 12})
TRAIN = ("train", "t.csv", "--target", "kind", "--model", "artmap")
PREDICT = ("predict", "model", "t.csv")
UPDATE = ("update", "model", "t.csv")
EARLIER = b"earlier\n"


@pytest.fixture(scope="module")
def model_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    TABLE.write_csv(folder / "t.csv")
    run("train", folder / "t.csv", *TRAIN[2:], "--out", folder / "model")
    return (folder / "model").read_bytes()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, model_bytes):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    TABLE.write_csv("t.csv")
    Path("model").write_bytes(model_bytes)
    yield
    os.umask(umask)


@pytest.fixture(params=["unnamed", "named"])
def drafts(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE")


@pytest.fixture
def log():
    """The descriptor that `>> log` gives."""
    Path("log").write_bytes(EARLIER)
    descriptor = os.open("log", os.O_WRONLY | os.O_APPEND)
    yield descriptor
    os.close(descriptor)


def appended():
    content = Path("log").read_bytes()
    assert content.startswith(EARLIER)
    return content.removeprefix(EARLIER)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def hidden():
    return [path.name for path in Path().glob(".*")]


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd", "linked"])
def test_a_descriptor_is_appended_to(log, folder):
    Path("linked").symlink_to("/dev/fd")
    run(*PREDICT, "--out", f"{folder}/{log}")
    assert appended().decode() == run(*PREDICT).out


@pytest.mark.parametrize(("name", "number"), [("/dev/stdout", 1), ("/dev/stderr", 2)])
def test_a_standard_stream_is_appended_to(log, name, number):
    usual = os.dup(number)
    os.dup2(log, number)
    try:
        run(*PREDICT, "--out", name)
    finally:
        os.dup2(usual, number)
        os.close(usual)
    assert appended().decode() == run(*PREDICT).out


def test_a_descriptor_of_another_process_is_appended_to(log):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other:
        run(*PREDICT, "--out", f"/proc/{other.pid}/fd/1")
    assert appended().decode() == run(*PREDICT).out


def test_a_descriptor_goes_on_from_where_it_is():
    with Path("log").open("wb", buffering=0) as file:
        file.write(EARLIER)
        run(*PREDICT, "--out", f"/dev/fd/{file.fileno()}")
        file.write(b"later")
    assert appended().decode() == run(*PREDICT).out + "later"


@pytest.mark.parametrize(
    ("command", "name", "is_whole"),
    [
        (PREDICT, "o.csv.gz", lambda data: gzip.decompress(data).count(b"\n") == 25),
        (PREDICT, "o.parquet", lambda data: len(pl.read_parquet(data)) == 24),
        (PREDICT, "o.xlsx", lambda data: len(pl.read_excel(data)) == 24),
        (("rules", "model", "t.csv"), "o.sql", lambda data: b"CASE" in data),
    ],
)
def test_every_format_is_whole_through_links_to_a_descriptor(log, command, name, is_whole):
    Path("link").symlink_to(f"/dev/fd/{log}")
    Path(name).symlink_to("link")
    run(*command, "--out", name)
    assert is_whole(appended())
    assert hidden() == []


def test_save_appends_a_whole_model_to_a_descriptor(log):
    artgrove.save(artgrove.load("model"), f"/dev/fd/{log}")
    assert zipfile.ZipFile(io.BytesIO(appended())).testzip() is None


def test_a_descriptor_that_cannot_take_the_output_is_refused(log):
    with Path("log").open() as file:
        name = f"/dev/fd/{file.fileno()}"
        assert "not open for writing" in refusal(*PREDICT, "--out", name)
    assert "not open for writing" in refusal(*PREDICT, "--out", name)
    assert appended() == b""
    with Path("empty").open("w") as file:
        assert "not an ordinary file" in refusal(*TRAIN, "--out", f"/dev/fd/{file.fileno()}")


def test_a_loop_of_links_gets_the_systems_own_words():
    Path("loop").symlink_to("loop")
    assert "symbolic links" in refusal(*PREDICT, "--out", "loop")
    assert "symbolic links" in refusal("predict", "model", "loop", "--out", "o.csv")


def test_standard_input_and_the_files_in_a_folder_are_inputs_too(monkeypatch):
    with Path("t.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in refusal("predict", "model", "-", "--out", "t.csv")
    Path("parts").mkdir()
    TABLE.write_parquet("parts/0.parquet")
    assert "is an input" in refusal("predict", "model", "parts", "--out", "parts/0.parquet")


@pytest.mark.parametrize(
    ("private", "command"),
    [
        ("t.csv", (*TRAIN, "--report", "o.html", "--out", "o")),
        ("t.csv", (*PREDICT, "--out", "o.parquet")),
        ("t.csv", (*UPDATE, "--out", "o")),
        ("model", (*PREDICT, "--out", "o.csv")),
        ("model", (*UPDATE, "--out", "o")),
        ("model", ("rules", "model", "t.csv", "--out", "o.txt")),
        ("t.json", (*TRAIN[:4], "--taxonomy", "t.json", "--out", "o")),
    ],
)
def test_a_private_input_gives_private_outputs(private, command):
    Path("t.json").write_text('{"top": ["a", "b"]}')
    Path(private).chmod(0o600)
    run(*command)
    assert {mode(path) for path in Path().glob("o*")} == {0o600}
    assert hidden() == []


@pytest.mark.parametrize(
    ("table", "umask", "old", "new"),
    [
        (0o644, 0o022, None, 0o644),
        (0o444, 0o022, None, 0o644),
        (0o644, 0o077, None, 0o600),
        (0o644, 0o000, None, 0o644),
        (0o664, 0o002, None, 0o664),
        (0o640, 0o002, None, 0o640),
        (0o640, 0o077, None, 0o600),
        (0o604, 0o022, None, 0o600),
        (0o600, 0o022, 0o644, 0o600),
        (0o640, 0o022, 0o664, 0o660),
        (0o644, 0o077, 0o664, 0o664),
        (0o644, 0o022, 0o400, 0o400),
    ],
)
def test_the_mode_of_an_output(drafts, table, umask, old, new):
    Path("t.csv").chmod(table)
    Path("model").chmod(0o666)
    if old:
        Path("o.csv").touch()
        Path("o.csv").chmod(old)
    os.umask(umask)
    run(*PREDICT, "--out", "o.csv")
    assert mode("o.csv") == new


@pytest.mark.parametrize("private", ["parts", "parts/year", "parts/year/1.parquet"])
def test_any_private_part_of_a_folder_counts(private):
    Path("parts/year").mkdir(parents=True)
    for name in ("parts/year/0.parquet", "parts/year/1.parquet"):
        TABLE.write_parquet(name)
    Path(private).chmod(mode(private) & 0o700)
    run("predict", "model", "parts", "--out", "o.csv")
    assert mode("o.csv") == 0o600


def test_a_redirected_file_counts_and_a_pipe_and_an_earlier_command_do_not(monkeypatch):
    Path("t.csv").chmod(0o600)
    reading, writing = os.pipe()
    os.write(writing, Path("t.csv").read_bytes())
    os.close(writing)
    for source, expected in (("t.csv", 0o600), (reading, 0o644)):
        with open(source) as file:  # noqa: PTH123
            monkeypatch.setattr(sys, "stdin", file)
            run("predict", "model", "-", "--out", f"{expected}.csv")
        assert mode(f"{expected}.csv") == expected


@pytest.mark.parametrize("private", ["t.csv", "model"])
def test_drafts_and_checkpoints_are_private_from_the_start(drafts, monkeypatch, private):
    Path(private).chmod(0o600)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    modes, original = [], os.open

    def spy(path, flags, *rest, **options):
        descriptor = original(path, flags, *rest, **options)
        if flags & os.O_WRONLY:
            modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", spy)
    run(*UPDATE)
    assert modes == [0o600, 0o600]


def test_an_update_with_private_rows_closes_the_model_and_says_so():
    Path("model").chmod(0o664)
    assert "mode" not in run(*UPDATE).err
    assert mode("model") == 0o664
    Path("t.csv").chmod(0o600)
    assert "model now has mode 600, not 664" in run(*UPDATE).err
    assert mode("model") == 0o600


def let_read(path, user, kind="access"):
    """As `setfacl -m u:USER:r` does to a file of mode 600, which then shows as 640."""
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", acl)
    except OSError:
        pytest.skip("needs access control lists")
    return acl


def test_an_access_control_list_is_not_taken_for_the_group():
    acl = let_read("model", 4001)
    run(*UPDATE)
    assert os.getxattr("model", "system.posix_acl_access") == acl
    run(*PREDICT, "--out", "o.csv")
    assert mode("o.csv") == 0o600
    for user, expected in ((4001, 0o640), (4002, 0o600)):
        Path(folder := str(user)).mkdir()
        let_read(folder, user, "default")
        run(*PREDICT, "--out", f"{folder}/o.csv")
        assert mode(f"{folder}/o.csv") == expected


@as_root
def test_an_input_of_another_group_opens_nothing_to_this_one():
    os.chown("t.csv", -1, 4100)
    Path("t.csv").chmod(0o640)
    run(*PREDICT, "--out", "o.csv")
    assert mode("o.csv") == 0o600


@as_root
def test_root_keeps_an_owner_but_gives_no_private_output_away():
    Path("o.csv").touch()
    for name in ("model", "o.csv"):
        os.chown(name, 4001, 4100)
        Path(name).chmod(0o640)
    run(*UPDATE)
    status = Path("model").stat()
    assert (status.st_uid, status.st_gid, mode("model")) == (4001, 4100, 0o640)
    Path("t.csv").chmod(0o600)
    run(*PREDICT, "--out", "o.csv")
    assert (Path("o.csv").stat().st_uid, mode("o.csv")) == (0, 0o600)


def kill_while_writing(prelude=""):
    script = f"""
import os, signal
from artgrove.io.atomic import replacing
{prelude}
with replacing("o[1].csv") as file:
    file.write(b"half"); file.flush(); os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL


def test_a_kill_leaves_no_draft():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("needs files with no name")
    kill_while_writing()
    assert hidden() == []


def test_a_named_draft_that_a_kill_left_goes_with_the_next_writer():
    kill_while_writing("del os.O_TMPFILE")
    Path(".o[1].csv.0123abcd.part").mkdir()
    Path(".o[1].csv.0123abcd.part/0.parquet").touch()
    Path(".o[1].csv.mine.part").touch()
    assert len(hidden()) == 3
    run(*PREDICT, "--out", "o[1].csv")
    assert hidden() == [".o[1].csv.mine.part"]


def test_a_draft_in_use_is_left_alone(drafts):
    with replacing("o") as slow:
        slow.write(b"slow")
        with replacing("o") as quick:
            quick.write(b"quick")
    assert Path("o").read_bytes() == b"slow"
    assert hidden() == []


def test_the_file_is_synced_before_the_rename_and_the_folder_after(drafts, monkeypatch):
    synced = []

    def spy(descriptor):
        status = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, out.exists()))

    monkeypatch.setattr(os, "fsync", spy)
    with replacing(out := Path("o")) as file:
        file.write(b"whole")
    assert synced == [(5, False), ("folder", True)]


@pytest.mark.parametrize(("name", "rows"), [("letter", 20_000), ("credit", 4454)])
def test_an_example_loads_from_a_folder_named_like_a_pattern(monkeypatch, name, rows):
    example = examples.EXAMPLES[name]
    Path("env[1]").mkdir()
    (path := Path("env[1]", example.path.name)).write_bytes(example.path.read_bytes())
    monkeypatch.setitem(examples.EXAMPLES, name, example._replace(path=path))
    assert len(getattr(examples, f"load_{name}")()[1]) == rows
