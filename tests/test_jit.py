"""Compiling: its cache, its workers, its shortcuts, and running without it."""

import errno
import importlib.util
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import polars as pl
import pytest

from artgrove import GroveClassifier, GroveRegressor
from artgrove.grove import precompile, signatures
from artgrove.kernels import cache, jit
from artgrove.kernels.interpreter import interpreted
from artgrove.kernels.locks import locked

SMALL = """
import numpy as np
from artgrove.kernels.jit import kernel, routine

@routine
def twice(value):
    return 2 * value

@kernel
def doubled(values):
    result = np.zeros(len(values))
    for at in range(len(values)):
        result[at] = twice(values[at])
    return result

@kernel
def add_one(value):
    return twice(value) + 1
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache, beside a module of small kernels."""
    (tmp_path / "small.py").write_text(SMALL)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield tmp_path
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def imported(folder, monkeypatch):
    """Gives the module as a new process would find it."""

    def load():
        spec = importlib.util.spec_from_file_location("small", folder / "small.py")
        monkeypatch.setitem(sys.modules, "small", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


def compiles(module):
    """Whether a call had to compile. Its answer is right either way."""
    assert module.add_one(20) == 41
    return bool(module.add_one.stats.cache_misses)


def python(script, folder, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "garbage": lambda content: np.random.default_rng(0).bytes(len(content)),
    "one bit": lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_one_recompile(folder, imported, damage):
    assert compiles(imported()) and not compiles(imported())
    for path in folder.rglob("*.nbc"):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert compiles(imported()) and not compiles(imported())


def test_files_that_cannot_be_read_written_or_locked_cost_a_recompile(folder, imported):
    compiles(imported())
    for path in list(folder.rglob("*.nbc")):  # a folder stops even root, whom permissions do not
        for name in (path, path.with_suffix(".lock")):
            name.unlink(missing_ok=True)
            name.mkdir()
    assert compiles(imported())


def test_a_full_disk_costs_a_recompile_and_stops_a_worker(imported, monkeypatch):
    def write_a_part(path, content, write=Path.write_bytes):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_a_part)
        assert compiles(imported())
        assert not imported().add_one.compile_ahead((numba.int64,))
    assert compiles(imported()) and not compiles(imported())


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache folder as Linux does")
def test_a_read_only_package_uses_the_users_cache_or_says_what_to_do(
    folder, imported, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "artgrove")
    jit._announce.cache_clear()
    for name in ("cache", "__pycache__"):
        (folder / name).touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "user"))
    assert compiles(imported()) and not compiles(imported())
    assert list((folder / "user").rglob("*.nbc"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache" / "nowhere"))
    assert compiles(imported()) and compiles(imported())
    once, advice = caplog.messages
    assert "happens once" in once and "NUMBA_CACHE_DIR" in advice


def test_an_edit_is_compiled_anew(folder, imported):
    compiles(imported())
    (folder / "small.py").write_text(SMALL.replace("2 * value", "30 * value"))
    assert imported().add_one(20) == 601


def test_the_digest_covers_each_imported_module(tmp_path, monkeypatch):
    (tmp_path / "artgrove").mkdir()
    (tmp_path / "artgrove/user.py").write_text("from artgrove import first, second\n")
    monkeypatch.setattr(cache, "_SOURCES", tmp_path)
    digests = set()
    for text in ("A = 1", "A = 2"):
        (tmp_path / "artgrove/second.py").write_text(text)
        digests.add(cache._source_digest("artgrove.user"))
        cache._source_digest.cache_clear()
    assert len(digests) == 2


def test_a_process_that_keeps_a_lock_holds_nobody_up_for_long(imported, monkeypatch):
    monkeypatch.setattr(jit, "_LONGEST_WAIT", 0.05)
    module, signature = imported(), (numba.int64,)
    with locked(module.add_one.cache.path(signature).with_suffix(".lock"), 0):
        thread = threading.Thread(target=module.add_one, args=(20,))
        thread.start()
        thread.join()
    assert module.add_one.cache.holds(signature)


def test_two_processes_compile_each_kernel_once_and_a_third_needs_no_registry(folder):
    script = """
import sys, numpy as np, small
for dtype in (np.int32, np.float64)[::{}]:
    assert small.doubled(np.arange(3, dtype=dtype)).tolist() == [0, 2, 4]
heavy = {{"scipy.linalg", "numba.np.arrayobj"}} & set(sys.modules)
print(len(small.doubled.stats.cache_misses), heavy)
"""
    outputs = [one.communicate()[0] for one in [python(script.format(n), folder) for n in (1, -1)]]
    assert sum(int(output.split()[0]) for output in outputs) == 2, outputs
    assert python(script.format(1), folder).communicate()[0] == "0 set()\n"


def test_another_release_of_numba_gets_its_own_pipeline(folder):
    script = """
import sys, numba
numba.version_info = numba.version_info._replace(short=(9, 9))
import small
print(small.add_one(20), "artgrove.kernels.compiler" in sys.modules)
"""
    assert python(script, folder).communicate()[0] == "41 False\n"
    assert list(folder.rglob("*.nbc"))


def mixed(shorts, floats, flags, row):
    out = np.zeros((2, 6))
    out[0, 0], out[0, 1] = shorts[row, -1] * shorts[-1, 0], min(shorts[0, 0], floats[0])
    out[0, 2], out[0, 3] = max(floats[1], floats[0]), max(floats[0], floats[1])
    out[0, 4], out[0, 5] = int(floats[0] * -9), min(row, 5, int(flags[0]))
    out[1, 0], out[1, 1] = floats[0] * 0.1, floats[0] * floats[0] + flags[0]
    shorts[0, np.uint64(1)], flags[-1] = shorts[0, 0] * 3, row
    out[1, 2], out[1, 3] = shorts[0, 1] // -7, flags[1]
    out[1, 4], out[1, 5] = np.int64(np.uint64(-row) >> np.uint64(60)), floats[0] ** 3
    return out


@pytest.mark.parametrize("form", ["compiled", "interpreted"])
def test_indexing_and_arithmetic_are_those_of_plain_numba(folder, form):
    def arguments():
        shorts = np.array([[30000, 2], [-300, 400]], np.int16)
        return shorts, np.array([0.3, np.nan], np.float32), np.array([True, False]), 1

    ours = jit.kernel(mixed) if form == "compiled" else interpreted(mixed)
    np.testing.assert_array_equal(ours(*arguments()), numba.njit(mixed)(*arguments()))
    with pytest.raises(IndexError):
        ours(*arguments()[:3], 2)


def test_workers_know_the_signatures_that_a_grove_uses():
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=400), rng.integers(20, size=400)
    X = pl.DataFrame({"number": numbers, "level": [f"v{level}" for level in levels]})
    y = np.sin(3 * numbers) + np.cos(levels) * numbers
    model = GroveRegressor(n_estimators=4, random_state=0).fit(X, y)
    model.predict(X), model.novelty(X[:1])
    model = GroveClassifier(n_estimators=4, boosting=False, random_state=0).fit(X, y > 0)
    model.partial_fit(X[:5], y[:5] < 0).explain(X[:1])
    model.state_.check()
    for kernel, signature in signatures.kernels():
        assert signature in kernel.signatures, kernel


def test_workers_do_not_import_scikit_learn(tmp_path):
    script = """
import sys
from artgrove.grove import precompile
list(precompile.kernels())
print("sklearn" in sys.modules)
"""
    assert python(script, tmp_path).communicate()[0] == "False\n"


@pytest.fixture
def workers(folder, monkeypatch):
    """Those that get started, on three cores."""
    started = []

    def start(*arguments, original=subprocess.Popen, **options):
        started.append(original(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(precompile, "_first_use", threading.Lock())
    monkeypatch.setattr(precompile.subprocess, "Popen", start)
    kernel, _ = next(signatures.kernels())
    monkeypatch.setattr(kernel, "cache", cache.Cache(kernel.py_func))
    return started


def test_workers_end_with_their_work_or_their_parent(workers):
    with pytest.raises(KeyboardInterrupt), precompile.compiling_ahead(3):
        with precompile.compiling_ahead(3):
            assert len(workers) == 2
        workers[0].stdin.close()  # as when the parent is killed
        assert workers[0].wait(60) == 0 and workers[1].poll() is None
        raise KeyboardInterrupt
    assert workers[1].poll() is not None


@pytest.mark.parametrize(("n_jobs", "program"), [(1, sys.executable), (3, "uwsgi")])
def test_no_worker_starts_for_one_job_or_an_embedded_python(workers, monkeypatch, n_jobs, program):
    monkeypatch.setattr(sys, "executable", program)
    with precompile.compiling_ahead(n_jobs):
        assert not workers


def test_answers_are_the_same_without_the_compiler(tmp_path, monkeypatch):
    # Two rounds of boosting and one step of feature weights, since Python is so slow.
    script = """
import numpy as np
from artgrove import GroveRegressor
from artgrove.encoding import relevance
from artgrove.trees import boosted

patch(boosted, "_MOST_ROUNDS", 2)
patch(relevance, "refine_weights", lambda *a, f=relevance.refine_weights: f(*a[:4], 1, a[5]))
X = np.random.default_rng(0).normal(size=(60, 2))
model = GroveRegressor(n_estimators=4, random_state=0).fit(X[:52], X[:52].prod(axis=1))
answers = model.partial_fit(X[52:], X[52:].prod(axis=1)).predict(X[::3])
"""
    exec(script, compiled := {"patch": monkeypatch.setattr})
    script = f"patch = setattr{script}np.save('answers', answers)"
    process = python(script, tmp_path, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="error")
    assert process.communicate()[0] == ""
    np.testing.assert_allclose(np.load(tmp_path / "answers.npy"), compiled["answers"], atol=1e-5)
