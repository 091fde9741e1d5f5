"""The short-term memory that a grove has under `drift=True`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference.short_term import Memory

import artgrove
from artgrove import GroveClassifier, GroveRegressor
from artgrove.core.classifier import Batch
from artgrove.encoding.schema import Schema
from artgrove.grove.short_term import ShortTermMemory, recall
from artgrove.trees.quantizer import Quantizer

groves = pytest.mark.parametrize("make", [GroveClassifier, GroveRegressor])


def runs(rows, length=20):
    """Labels that come in runs, and features that say nothing of them."""
    rng = np.random.default_rng(0)
    return rng.random((rows, 3)), rng.integers(3, size=rows // length).repeat(length)


def predicted_then_learned(model, X, y, step=1):
    answers = []
    for start in range(0, len(y), step):
        if hasattr(model, "state_"):
            answers.extend(model.predict(X[start : start + step]))
        model.partial_fit(X[start : start + step], y[start : start + step])
    return np.array(answers)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("step", "budget"), [(1, 10**8), (7, 10**8), (30, 40_000)])
def test_the_kernels_match_the_reference(outputs, step, budget):
    rng, labels = np.random.default_rng(1), runs(420, 5)[1]
    schema, X = Schema.learn(rng.random((420, 20)) + labels[:, None] / 4)
    y = labels + X[:, 0] if outputs == 1 else labels
    answers = rng.random((420, 1)) if outputs == 1 else rng.dirichlet(np.ones(3), 420)
    weights, quantizer = rng.uniform(0.5, 2, 420), Quantizer.learn(schema, X, labels, 192)
    batch = Batch(schema, X, np.arange(3), labels, weights, y if outputs == 1 else None)
    memory, rows = ShortTermMemory.empty(batch, quantizer, budget), quantizer.transform(X)
    naive = Memory(quantizer.metric, outputs, len(memory.rows))
    for start in range(0, 420, step):
        at = slice(start, start + step)
        if start:
            expected = list(map(naive.correct, rows[at], answers[at]))
            np.testing.assert_allclose(memory.correct(rows[at], answers[at]), expected, atol=1e-6)
        memory.learn(rows[at], recall(memory, rows[at], answers[at]), 1.0 * y[at], weights[at], 1.0)
        naive.learn(rows[at], y[at], weights[at], answers[at])


@groves
def test_runs_of_one_target_are_followed_only_under_drift(make):
    X, y = runs(600)
    right = [
        np.mean(predicted_then_learned(make(drift=drift, random_state=0), X, y).round() == y[1:])
        for drift in (True, False)
    ]
    assert right[0] > 0.8 and right[1] < 0.6


def test_batches_do_not_teach_it_to_repeat_the_last_label():
    y = runs(3000, 10)[1]
    X = y[:, None] + np.random.default_rng(1).normal(0, 0.4, (3000, 1))
    right = [
        np.mean(
            predicted_then_learned(GroveClassifier(drift=on, random_state=0), X, y, 100) == y[100:]
        )
        for on in (True, False)
    ]
    assert right[0] > right[1] - 0.01


@groves
@pytest.mark.parametrize("drift", [True, False])
def test_predictions_and_saving_change_nothing_that_is_learned_later(make, drift, tmp_path):
    X, y = runs(200)
    X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "level": (np.arange(200) // 45).astype(str)})
    y = np.where(np.arange(200) > 170, -1, y)  # a late class that sorts first
    asked, silent = (make(drift=drift, random_state=0) for _ in "ab")
    predicted_then_learned(asked, X, y)
    for row in range(200):
        silent.partial_fit(X[row : row + 1], y[row : row + 1])
        if row % 50 == 3:
            artgrove.save(silent, tmp_path / "model")
            silent = pickle.loads(pickle.dumps(artgrove.load(tmp_path / "model")))
    method = "predict_proba" if make is GroveClassifier else "predict_interval"
    np.testing.assert_array_equal(getattr(asked, method)(X), getattr(silent, method)(X))
    assert not drift or asked.predict(X[-1:]).round() == -1


def test_the_memory_keeps_to_its_share_of_the_budget_and_goes_with_the_option():
    X, y = runs(2000)
    model = GroveClassifier(drift=True, max_megabytes=0.2, random_state=0)
    predicted_then_learned(model, X, y, 500)
    assert len(pickle.dumps(model.state_.memory)) < 0.2e6 / 20 + 3000
    assert model.set_params(drift=False).partial_fit(X[:5], y[:5]).state_.memory is None


def test_intervals_follow_the_corrected_numbers():
    X, y = runs(1000, 50)
    y = y + np.random.default_rng(1).normal(0, 0.1, 1000)
    model = GroveRegressor(drift=True, random_state=0)
    predicted_then_learned(model, X, y)
    low, high = model.predict_interval(X[:50]).T
    assert np.mean((low < y[-50:]) & (y[-50:] < high)) > 0.8
    assert np.all((low < model.predict(X[:50])) & (model.predict(X[:50]) < high))


@groves
def test_every_part_learns_each_single_row_in_the_end(make):
    X, y = np.random.default_rng(0).random((700, 2)), np.arange(700) % 2
    model = make(drift=True, random_state=0).partial_fit(X[:600], y[:600])
    row = np.empty((1, 2))  # the caller may use its array again
    for at in range(600, 690):
        row[:] = X[at]
        model.partial_fit(row, y[at : at + 1])
    assert 0 < model.state_.pending.count == 690 - model.state_.learner.class_rows.sum() < 64
    model.set_params(drift=False).partial_fit(X[690:], y[690:])
    assert model.state_.learner.class_rows.sum() == 700
    np.testing.assert_array_equal(model.state_.kept.table[:, -2:], X)


@pytest.mark.parametrize("drift", [True, False])
def test_one_row_gets_the_answer_that_it_has_in_a_batch(drift):
    X, y = runs(500, 2)
    model = GroveClassifier(drift=drift, random_state=0)
    predicted_then_learned(model, X, y)
    X[3, 1] = np.nan
    alone = [model.predict_proba(row[None])[0] for row in X[:20]]
    np.testing.assert_array_equal(alone, model.predict_proba(X[:20]))
    assert [model.predict(row[None])[0] for row in X[:20]] == model.predict(X[:20]).tolist()


def test_single_rows_teach_the_voters_what_the_kernel_for_batches_does():
    X, y = runs(700, 1)
    quick, plain = (
        GroveClassifier(6, boosting=False, random_state=0).fit(X[:600], y[:600]) for _ in "ab"
    )
    plain._learn_row = plain._learn_few = lambda *_: False
    for row in range(600, 700):
        for model in quick, plain:
            model.partial_fit(X[row : row + 1], y[row : row + 1])
        found = (
            model.state_.learner.ensemble.forest.to_named()["corners"] for model in (quick, plain)
        )
        np.testing.assert_array_equal(*found)
    assert quick.state_.pending.count == 100
    np.testing.assert_array_equal(quick.novelty(X), plain.novelty(X))


def test_without_drift_a_single_row_counts_at_once(tmp_path):
    X = np.random.default_rng(0).random((600, 2))
    model, row = GroveClassifier(random_state=0), np.array([[0.9, 1.2]])
    predicted_then_learned(model, X, X[:, 0] > 0.5)
    before, strange = model.predict_proba(row)[0, 0], model.novelty(row)[0]
    model.partial_fit(row, [False])
    assert model.state_.pending.count > 1
    assert model.predict_proba(row)[0, 0] > before + 0.2 and model.novelty(row)[0] < strange / 2
    artgrove.save(model, tmp_path / "model", training=False)
    np.testing.assert_array_equal(artgrove.load(tmp_path / "model").novelty(X), model.novelty(X))


def test_single_rows_are_read_and_refused_as_batches_are():
    X, y = runs(120, 3)
    frame, names = pd.DataFrame(X, columns=list("abc")), np.array(list("xyz"), object)[y]
    arrays, frames = (GroveClassifier(drift=True, random_state=0) for _ in "ab")
    predicted_then_learned(arrays, X, y)
    for row in range(120):
        frames.partial_fit(frame[list("cab" if row % 2 else "abc")][row : row + 1], [names[row]])
    np.testing.assert_array_equal(arrays.predict_proba(X), frames.predict_proba(frame))
    before = pickle.dumps(arrays)
    for row, label in (X[:1] * np.inf, [0]), (X[:1, :2], [0]), (X[:1], [0.5]), (X[:1], ["a"]):
        with pytest.raises(ValueError, match=r"infinite|features|continuous|cannot be mixed"):
            arrays.partial_fit(row, label)
    assert pickle.dumps(arrays) == before
    with pytest.raises(ValueError, match="max_depth"):
        arrays.set_params(max_depth=0).partial_fit(X[:1], y[:1])


def test_new_voters_begin_where_the_errors_did():
    X = np.random.default_rng(0).random((1064, 1))
    y = (X[:, 0] > 0.5) ^ (np.arange(1064) >= 1040)
    model = GroveClassifier(drift=True, random_state=0).fit(X[:1000], y[:1000])
    assert model.partial_fit(X[1000:], y[1000:]).state_.detector.challenger.class_rows.sum() == 24
