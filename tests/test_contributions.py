"""Contributions add up to the answer, and name what moves it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import saved_models as rich
from models import CLASSIFIERS, FOREIGN, REGRESSORS, name_of, raw_table, seeded, stream
from numpy.testing import assert_allclose, assert_array_equal
from test_columns import orders

import artgrove
from artgrove import GroveClassifier, GroveRegressor

MODELS = [one for one in (*CLASSIFIERS, FOREIGN, *REGRESSORS) if hasattr(one, "contributions")]
X, y = raw_table()
UNSEEN = raw_table(30, seed=1)[0]
UNSEEN.loc[0, "colour"], UNSEEN.loc[1, "size"], UNSEEN.loc[2, "size"] = "pink", np.nan, 1e9


def assert_adds_up(model, rows):
    found, answers = model.contributions(rows), getattr(model, "predict_proba", model.predict)(rows)
    assert found.shape == (len(rows), model.n_features_in_ + 1, *answers.shape[1:])
    assert_allclose(found.sum(axis=1), answers, atol=1e-6, rtol=0)
    assert (found[:, -1] == found[0, -1]).all()
    return found


@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_they_add_up_with_class_weights_whatever_the_batch_and_after_an_update(model, tmp_path):
    model = seeded(model)
    if "class_weight" in model.get_params():
        model.set_params(class_weight={0: 1, 1: 5, 2: 0.5})
    found = assert_adds_up(model.fit(X, y), UNSEEN)
    for row in (0, 1, 29):
        assert_allclose(model.contributions(UNSEEN[row : row + 1])[0], found[row], atol=1e-9)
    assert model.contributions(UNSEEN[:0]).shape == (0, *found.shape[1:])
    if not hasattr(model, "partial_fit"):
        return
    later = UNSEEN[3:].assign(colour="violet")
    for one in (model, stream(seeded(model), X, y, 100)):
        found = assert_adds_up(one.partial_fit(later, np.full(len(later), 3)), UNSEEN)
        artgrove.save(one, tmp_path / "model")
        assert_array_equal(artgrove.load(tmp_path / "model").contributions(UNSEEN), found)


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
def test_they_add_up_with_text_dates_and_vectors(kind):
    rows, labels = orders(400)
    model = kind(6, random_state=0).fit(rows, 1.0 * (labels == "yes"))
    rows[0, "review"], rows[1, "sent"] = None, None
    found = assert_adds_up(model, rows[:60])
    sizes = abs(found[:, :-1]).reshape(60, rows.width, -1).sum(axis=(0, 2))
    assert {rows.columns[at] for at in sizes.argsort()[-2:]} == {"sent", "embedding"}
    assert_allclose(model.contributions(rows[5:6])[0], found[5], atol=1e-9)


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
def test_they_add_up_for_copies_of_training_rows(kind):
    rng = np.random.default_rng(0)
    rows, labels = np.tile(rng.random((150, 4)), (4, 1)), np.tile(rng.integers(0, 2, 150), 4)
    model = kind(6, random_state=0).fit(rows, labels)
    assert model.state_.known
    assert_adds_up(model, rows[:40])


def test_they_add_up_for_files_of_format_1():
    paths = sorted((Path(__file__).parent / "formats/1/rich").glob("*.artgrove.npz"))
    models = [model for model in map(artgrove.load, paths) if hasattr(model, "contributions")]
    assert len(models) > 5
    for model in models:
        assert_adds_up(model, rich.X[rich.ASKED])
        if hasattr(model, "partial_fit"):
            model.partial_fit(rich.X[rich.LATER], rich.target_for(model)[rich.LATER])
            assert_adds_up(model, rich.X[rich.ASKED])


def naive_effects(attribution, row):
    """Two values for each column, and eight for the three that moved the answer most."""
    values, own = attribution.marginals.values, attribution.answer(row[None])[0]

    def changes(column, draws):
        cells = values[:, column]
        cells = cells if len(np.unique(cells)) <= 3 else cells[8 // draws :: 16 // draws]
        made_up = np.tile(row, (len(cells), 1))
        made_up[:, column] = cells
        return own - attribution.answer(made_up)

    rough = [changes(column, 2) for column in range(len(row))]
    many = [column for column in range(len(row)) if len(np.unique(values[:, column])) > 3]
    moves = {column: abs(rough[column]).max(axis=1).mean() for column in many}
    for column in sorted(many, key=lambda column: -moves[column])[:3]:
        rough[column] = changes(column, 8) if moves[column] else rough[column]
    return [one.mean(axis=0) for one in rough]


def test_effects_match_a_naive_loop():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random((400, 5)), rng.integers(0, 3, 400)])
    labels = (rows @ [3, 2, 1, 0.5, 0, 1] + rng.normal(0, 0.3, 400)).astype(int) // 3
    attribution = GroveClassifier(6, random_state=0).fit(rows, labels)._attribution()
    expected = [naive_effects(attribution, row) for row in rows[:20]]
    assert_allclose(attribution.effects(rows[:20]), expected, atol=1e-6)


def test_a_sum_of_columns_is_taken_apart():
    rows = np.random.default_rng(0).random((1500, 3))
    found = GroveRegressor(random_state=0).fit(rows, rows @ [10, -4, 0]).contributions(rows[:200])
    assert abs(found[:, :-1] - (rows[:200] - 0.5) * [10, -4, 0]).mean() < 0.2


@pytest.mark.parametrize("levels", [45, 5000])
def test_a_column_of_noise_has_little_importance(levels):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("abc"))
    labels = rows @ [1.5, 1, 0.5] + rng.logistic(size=3000) > 1
    rows["noise"] = [f"n{code}" for code in rng.integers(0, levels, 3000)]
    assert GroveClassifier(random_state=0).fit(rows, labels).feature_importances_[-1] < 0.02
