"""Model files of every released format still open, answer as they did, and go on learning.

The files of a released format are never rewritten. `saved_models.py` writes those of a new one.
"""

import json
from dataclasses import field, make_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import saved_models as rich

import artgrove
from artgrove.grove.stacking import Stacking
from artgrove.store import parts

FOLDER = Path(__file__).parent / "formats"
ROWS = np.arange(48)
X = pd.DataFrame(
    {
        "size": np.where(ROWS % 9, ROWS * 7 % 48, np.nan),
        "colour": np.array(["red", "blue", "green"])[ROWS % 3],
    }
)
y = (ROWS % 3 == 0) + (X["size"] > 24).to_numpy() * 2


def answers(model):
    if hasattr(model, "get_support"):
        return model.get_support().tolist()
    return getattr(model, "predict_proba", model.predict)(X).round(6).tolist()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("1/*.npz")), ids=lambda path: path.stem)
def test_a_released_file_opens_whole(path):
    model = artgrove.load(path)
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    np.testing.assert_allclose(answers(model), expected, atol=1e-6)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y).state_.check()


def assert_answers(model, path):
    case = path.name.split(".")[0]
    with np.load(path.with_name("answers.npz")) as saved:
        expected = {key.split(".")[1]: saved[key] for key in saved if key.startswith(f"{case}.")}
    found = rich.answers(model)
    assert expected
    for method, answer in expected.items():
        np.testing.assert_allclose(found[method], answer, atol=1e-6, rtol=0, err_msg=method)


every_rich_file = pytest.mark.parametrize(
    "path",
    sorted(FOLDER.glob("*/rich/*.artgrove.npz")),
    ids=lambda path: f"{path.parts[-3]}-{path.stem}",
)


@every_rich_file
def test_a_rich_file_answers_explains_goes_on_learning_and_saves_again(path, tmp_path):
    model = artgrove.load(path)
    assert_answers(model, path)
    artgrove.save(model, tmp_path / "again")
    again = artgrove.load(tmp_path / "again")
    assert_answers(again, path)
    asked = rich.X[rich.ASKED]
    if hasattr(model, "explain"):
        assert [one.prediction for one in model.explain(asked)] == model.predict(asked).tolist()
    if hasattr(model, "partial_fit"):
        before = rich.answers(model)
        for one in (model, again):
            one.partial_fit(rich.X[rich.LATER], rich.target_for(model)[rich.LATER])
        artgrove.save(again, tmp_path / "again")
        after = rich.answers(model)
        np.testing.assert_equal(rich.answers(artgrove.load(tmp_path / "again")), after)
        assert any(not np.array_equal(before[method], after[method]) for method in before)


def test_the_rich_files_hold_what_they_are_kept_for():
    def state(case):
        return artgrove.load(FOLDER / f"1/rich/{case}.artgrove.npz").state_

    assert state("grove-challenged").detector.challenger
    assert state("grove-young").learner.first_rows
    for case in ("pruned", "tuned", "tuned-classic"):
        topology = state(case).nodes().topology
        assert max(map(len, topology.paths(np.arange(len(topology.parents))))) > 5


def test_a_field_added_to_a_private_class_changes_no_file(tmp_path, monkeypatch):
    path = FOLDER / "1/rich/grove.artgrove.npz"
    artgrove.save(artgrove.load(path), tmp_path / "before")
    grown = make_dataclass("Stacking", [("added", int, field(default=7))], bases=(Stacking,))
    monkeypatch.setattr("artgrove.grove.stacking.Stacking", grown)
    model = artgrove.load(tmp_path / "before")
    assert model.state_.learner.ensemble.stacking.added == 7
    assert_answers(model, path)
    artgrove.save(model, tmp_path / "after")
    assert np.array_equal(*(np.load(tmp_path / name)["digest"] for name in ("before", "after")))


def test_every_exported_estimator_has_a_place_in_the_format():
    exported = {name for name in artgrove.__all__ if hasattr(getattr(artgrove, name), "classic")}
    assert exported == set(parts.STATES)
