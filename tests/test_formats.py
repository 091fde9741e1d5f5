"""Model files of every released format still open, answer as they did, and go on learning.

The files in `formats/N/` are never rewritten. A new format adds a folder, by running this module.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import artgrove
from artgrove.store.codec import KINDS
from artgrove.store.file import FORMAT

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


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_file_opens_whole(path):
    model = artgrove.load(path)
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    np.testing.assert_allclose(answers(model), expected, atol=1e-4)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y).state_.check()


def test_the_current_format_has_a_file_of_every_kind():
    assert {path.stem for path in (FOLDER / str(FORMAT)).glob("*.npz")} >= set(KINDS)


if __name__ == "__main__":
    models = {kind: getattr(artgrove, kind)() for kind in KINDS}
    models["GroveClassifier"].set_params(n_estimators=3)
    models["taxonomy"] = artgrove.HierarchyClassifier(taxonomy={"small": [0, 1], "large": [2, 3]})
    models["stream"] = artgrove.GroveClassifier(3, drift=True)
    folder = FOLDER / str(FORMAT)
    folder.mkdir()
    for name, model in models.items():
        model.set_params(random_state=0)
        artgrove.save(
            (model.partial_fit if name == "stream" else model.fit)(X, y), folder / f"{name}.npz"
        )
    (folder / "answers.json").write_text(
        json.dumps({name: answers(m) for name, m in models.items()})
    )
