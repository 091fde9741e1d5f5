"""Parameters that name classes, under scikit-learn's tools that turn labels into 0, 1, 2…"""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict

from artgrove import GroveClassifier, HierarchyClassifier, load, save

TAXONOMY = {"plant": ["oak", "fern"], "animal": ["dog", "cat"]}  # not in sorted order
CODES = np.arange(80) % 4
X = CODES[:, None] + np.random.default_rng(0).normal(0, 0.4, (80, 2))
y = np.array(["cat", "dog", "fern", "oak"])[CODES]


def tree(taxonomy=TAXONOMY, **options):
    return HierarchyClassifier(taxonomy=taxonomy, random_state=0, **options)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (tree(), y),
        (tree(class_weight={"fern": 9}), y),
        (tree({"p": [100, 20], "a": [9, 5]}, class_weight={20: 9}), np.r_[5, 9, 20, 100][CODES]),
        (GroveClassifier(3, class_weight={"oak": 1, "fern": 9, "dog": 1, "cat": 2}), y),
    ],
)
def test_recoded_labels_give_the_same_probabilities(model, labels):
    folds = np.arange(40), np.arange(40, 80)
    model.set_params(random_state=0)
    found = cross_val_predict(model, X, labels, cv=[folds, folds[::-1]], method="predict_proba")
    expected = clone(model).fit(X[:40], labels[:40]).predict_proba(X[40:])
    np.testing.assert_allclose(found[40:], expected)


@pytest.mark.parametrize(
    "ensemble",
    [
        VotingClassifier([("tree", tree())], voting="soft"),
        StackingClassifier([("tree", tree())], cv=2),
        BaggingClassifier(tree(), n_estimators=2, random_state=0),
        CalibratedClassifierCV(tree(), cv=2, ensemble=False),
    ],
    ids=lambda ensemble: type(ensemble).__name__,
)
def test_a_taxonomy_works_inside_an_ensemble(ensemble):
    assert ensemble.fit(X, y).score(X, y) > 0.8


def test_a_fold_may_lack_a_class_and_the_model_is_saved_and_goes_on(tmp_path):
    save(tree().fit(X[CODES != 1], CODES[CODES != 1]), tmp_path / "model")
    model = load(tmp_path / "model").partial_fit(X[CODES == 1], CODES[CODES == 1])
    assert model.predict_path([[0, 0], [1, 1], [3, 3]]) == [
        ["animal", "0"],
        ["animal", "1"],
        ["plant", "3"],
    ]


@pytest.mark.parametrize(
    "model",
    [
        tree(TAXONOMY | {"fungus": ["cep"]}),  # which leaf has no rows?
        tree({"animal": ["cat", "dog"], "plant": ["oak"]}),  # which group is a class?
        tree({"a": [1, 2], "b": [3, 4]}),  # is 1 a label or a code?
        tree({1: ["cat", "dog"], 2: ["fern", "oak"]}),
        tree({"a": ["5", "9"], "b": ["20", "100"]}),  # sorted as text or as numbers?
        tree({"a": ["cat", "dog"], "b": [7, 8]}),
        tree(class_weight={"yeti": 2}),
        GroveClassifier(3, class_weight={"fern": 9}),
        GroveClassifier(3, class_weight={5: 1, 9: 2, 20: 1, 100: 1}),
    ],
)
def test_an_ambiguous_recoding_is_refused_with_the_remedy(model):
    with pytest.raises(ValueError, match="its place among the sorted labels"):
        model.fit(X, CODES)


def test_a_stream_is_never_taken_for_codes():
    with pytest.raises(ValueError, match="lacks the label 3"):
        tree().partial_fit(X[:1], [3])


def test_numbers_that_the_taxonomy_names_are_labels():
    model = tree({"a": [3, 0], "b": [2, 1]}).fit(X, CODES)
    assert model.predict_path([[3, 3]]) == [["a", "3"]]


def test_a_new_class_does_not_move_recoded_weights():
    model = GroveClassifier(3, class_weight={"a": 1, "b": 9}).fit(X, CODES % 2)
    with pytest.raises(ValueError, match="class_weight"):
        model.partial_fit(X, CODES)
    assert model.classes_.tolist() == [0, 1]
