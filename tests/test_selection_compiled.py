"""The compiled objective against plain `fit` and `predict`, and on other workers."""

import joblib
import numpy as np
import pytest
from joblib.parallel import ThreadingBackend
from models import raw_table
from numpy.testing import assert_allclose, assert_array_equal

from artgrove import FuzzyARTMAPClassifier, StepwiseSelector
from artgrove.selection.compiled import CompiledObjective, can_compile
from artgrove.selection.general import GeneralObjective
from artgrove.selection.subsets import class_overlap

classic = FuzzyARTMAPClassifier.classic
NETWORKS = {
    "classic": classic(),
    "default": FuzzyARTMAPClassifier(),
    "weber votes": classic(n_winners=5, shuffle=True, vigilance=0.7),
    "epochs": classic(max_epochs=3, beta=0.5, n_winners=3),
    "budget": classic(max_categories=6, count_labels=True, coding="natural"),
}


class Plain(FuzzyARTMAPClassifier):
    """Takes the general path."""


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(
    ("rows", "scoring"), [(20, "accuracy"), (90, "overlap"), (1100, "balanced_accuracy")]
)
def test_compiled_scores_are_those_of_fit_and_predict(name, rows, scoring):
    X, y = raw_table(rows + 200)
    generator = np.random.default_rng(rows)
    y = np.where(generator.random(len(y)) < 0.2, generator.integers(0, 3, len(y)), y)
    y[-1], X.loc[len(y) - 2, "colour"] = -1, "never taught"
    subsets = generator.random((4, 6)) < 0.5
    subsets[np.arange(4), generator.integers(0, 6, 4)] = True
    model = NETWORKS[name].set_params(random_state=1)
    split = generator.permutation(rows), np.arange(rows, len(y))
    assert can_compile(model, scoring)
    compiled, general = (
        objective.score(objective.prepare(X, y, *split), subsets)
        for objective in (CompiledObjective(model, scoring), GeneralObjective(model, scoring))
    )
    assert_allclose(compiled, general, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "scout"), [("classic", None), ("default", None), ("default", "neighbours")]
)
def test_both_paths_and_any_number_of_threads_give_one_result(name, scout):
    X = np.random.default_rng(0).integers(0, 5, (51, 5))
    y = X[:, :3].sum(axis=1) > 6
    parameters = NETWORKS[name].get_params() | {"random_state": None}
    assert not can_compile(Plain(), "accuracy")
    first, *others = (
        StepwiseSelector(kind(**parameters), scout=scout, cv=2, n_jobs=jobs, random_state=0)
        .fit(X, y)
        .path_
        for kind, jobs in [(Plain, None), (FuzzyARTMAPClassifier, None), (FuzzyARTMAPClassifier, 3)]
    )
    for path in others:
        assert path["features"] == first["features"]
        assert_array_equal(path["chosen"], first["chosen"])
        assert_allclose(path["score"], first["score"])


def test_another_joblib_back_end_gets_the_work():
    class Counting(ThreadingBackend):
        batches = 0

        def submit(self, *arguments, **options):
            Counting.batches += 1
            return super().submit(*arguments, **options)

        apply_async = submit

    X, y = raw_table(60)
    model = StepwiseSelector(cv=2, n_jobs=2, random_state=0)
    expected = model.fit(X.iloc[:, :3], y).path_
    with joblib.parallel_config(backend=Counting()):
        path = model.fit(X.iloc[:, :3], y).path_
    assert Counting.batches > 0 and path["features"] == expected["features"]
    assert_array_equal(path["score"], expected["score"])


def naive_overlap(corners, label, rows):
    shares = []
    for (low, high), own, count in zip(corners, label, rows, strict=True):
        others = corners[label != own]
        common = np.minimum(high, others[:, 1]) - np.maximum(low, others[:, 0])
        size = (high - low).sum()
        covered = common.clip(0).sum(axis=1) / size if size else (common >= 0).all(axis=1)
        shares += [1] + [covered.max(initial=0)] * (count - 1)
    return np.mean(shares)


@pytest.mark.parametrize("seed", range(10))
def test_overlap_follows_its_definition(seed):
    generator = np.random.default_rng(seed)
    corners = np.sort(generator.integers(0, 4, (6, 2, 1 + seed % 3)) / 4, axis=1)
    label, rows = generator.integers(0, 3, 6), generator.integers(1, 5, 6)
    overlap = class_overlap(corners, label, np.eye(3)[label] * rows[:, None])
    assert overlap == pytest.approx(naive_overlap(corners, label, rows))


def test_the_default_selector_fits_no_network_through_its_public_methods(monkeypatch):
    monkeypatch.setattr(FuzzyARTMAPClassifier, "fit", pytest.fail)
    X = np.random.default_rng(0).random((90, 4))
    for scout in ("auto", None):
        selector = StepwiseSelector(scout=scout, random_state=0).fit(X, X[:, 2] > 0.5)
        assert selector.get_support()[2]
