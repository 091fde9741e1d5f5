"""An update learns what a new fit would, and all of its batch or none."""

import pickle
import signal

import numpy as np
import pytest

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, GroveRegressor, HierarchyClassifier

X = np.random.default_rng(0).random((5000, 4))


def test_a_small_batch_teaches_a_class_inside_an_old_one():
    y = np.where(X[:, 1] > 0.9, 2, X[:, 0] > 0.5)
    first = np.flatnonzero(y[:3000] < 2)
    model = GroveClassifier(random_state=0).fit(X[first], y[first])
    right = model.partial_fit(X[3000:3200], y[3000:3200]).predict(X[4000:]) == y[4000:]
    assert right[y[4000:] == 2].mean() > 0.9 and right[y[4000:] < 2].mean() > 0.98


def test_a_range_that_moved_is_learned():
    y, moved = X[:, 0] > 0.5, X + np.eye(4)[0] * 1000
    model = GroveClassifier(random_state=0).fit(X[:3500], y[:3500])
    model.partial_fit(moved[3500:3800], y[3500:3800])
    assert model.score(moved[4000:], y[4000:]) > 0.97 and model.score(X[4000:], y[4000:]) > 0.97


def interrupt_after(monkeypatch, kind, interrupt):
    update = kind._update

    def interrupted(self, batch):
        update(self, batch)
        interrupt()
        self.went_on = True

    monkeypatch.setattr(kind, "_update", interrupted)


def as_numba_reports_it():
    raise SystemError("returned a result with an exception set") from KeyboardInterrupt()


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def usual_handler():
    """A test runner in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("interrupt", [ctrl_c, as_numba_reports_it])
@pytest.mark.parametrize(
    "kind", [GroveClassifier, GroveRegressor, HierarchyClassifier, FuzzyARTMAPClassifier]
)
def test_an_interrupted_update_is_undone(monkeypatch, kind, interrupt):
    y = (X[:, 0] * 3).astype(int)
    model = kind(random_state=0).fit(X[:300], y[:300])
    twin = pickle.loads(pickle.dumps(model))
    interrupt_after(monkeypatch, kind, interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[300:1000], y[300:1000] + 5)
    monkeypatch.undo()
    answers = (one.partial_fit(X[:20], y[:20]).predict(X) for one in (model, twin))
    np.testing.assert_array_equal(*answers)


def test_a_brief_update_is_over_before_ctrl_c_is_raised(monkeypatch):
    model = GroveClassifier(random_state=0).fit(X[:300], X[:300, 0] > 0.5)
    interrupt_after(monkeypatch, GroveClassifier, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[:1], [True])
    assert model.went_on and signal.getsignal(signal.SIGINT) is signal.default_int_handler
