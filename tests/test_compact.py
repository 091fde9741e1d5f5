"""Small models: rows stored once, packed arrays, and a file to hand on."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from artgrove import (
    FuzzyARTMAPClassifier,
    GroveClassifier,
    GroveRegressor,
    HierarchyClassifier,
    PASSRegressor,
    load,
    save,
)
from artgrove.store.codec import to_data
from artgrove.store.packing import arrays_in, packed, unpacked
from artgrove.trees import storage
from artgrove.trees.kernels import layout as at

NOISY = make_classification(1500, 40, n_informative=12, flip_y=0.2, random_state=0)


def restored(data):
    if isinstance(data, dict):
        return unpacked({name: restored(part) for name, part in data.items()})
    return data


def kinds_in(data):
    return {data["kind"]}.union(*(kinds_in(one) for one in data.values() if isinstance(one, dict)))


def test_packed_arrays_come_back_bit_for_bit():
    generator, kinds = np.random.default_rng(0), set()
    for dtype in ("i2", "i4", "i8", "f4", "f8"):
        for shape in [(3000,), (700, 3), (300, 2, 5), (4, 600), (70_000,)]:
            size, dtype = np.prod(shape), np.dtype(dtype)
            noise = np.frombuffer(generator.bytes(size * dtype.itemsize), dtype)  # with NaNs
            rising = np.arange(size).astype(dtype)
            links = np.where(generator.random(size) < 0.4, -1, rising).astype(dtype)
            few = noise[generator.integers(0, 9, size)], noise[generator.integers(0, 400, size)]
            for cells in (noise, rising, links, *few, np.zeros(size, dtype), -np.zeros_like(noise)):
                data = packed(array := cells.reshape(shape))
                back, kinds = restored(data), kinds | kinds_in(data)
                assert (back.dtype, back.shape) == (dtype, shape)
                assert back.tobytes() == array.tobytes()
    assert kinds == {"columns", "codes", "links", "differences", "planes"}


def boxes_by_node(trees):
    found = []
    for box in trees.nodes[:, at.BOX].tolist():
        found.append([])
        while box >= 0:
            label, following, size = trees.boxes[box, : at.LOW].tolist()
            found[-1].append(
                (storage.corners_of(trees, box).tolist(), label, size, trees.mass[box])
            )
            box = following
    return found


def test_sharing_keeps_every_box_and_stores_each_row_once():
    X, y = NOISY
    model = GroveClassifier(8, boosting=False, random_state=0).fit(X[:300], y[:300])
    learning = model.partial_fit(X[300:400], y[300:400]).state_.learner.ensemble.forest._trees
    shared = storage.shared(learning)
    assert boxes_by_node(shared) == boxes_by_node(learning)
    points = [tuple(low) for low, high in learning.corners.tolist() if low == high]
    assert len(points) > 2 * len(set(points))
    assert len(shared.corners) == len(set(points)) + 2 * (len(learning.boxes) - len(points))


def test_a_fitted_grove_is_small_in_memory_and_smaller_in_its_file(tmp_path):
    model = GroveClassifier(36, boosting=False, random_state=0).fit(*NOISY)
    save(model, tmp_path / "model")
    assert len(pickle.dumps(model)) < 0.6 * model.state_.learner.ensemble.forest.nbytes
    plain = sum(array.nbytes for array in arrays_in(to_data(model)))
    assert (tmp_path / "model").stat().st_size < 0.8 * plain


def test_voters_that_earn_no_share_are_dropped_but_for_a_few():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1500, 40))
    y = X.sum(axis=1) + generator.logistic(size=1500) > 0
    model = GroveClassifier(random_state=0).fit(X, y)
    assert model.state_.slow.weights.voter_share == 0
    assert len(model.state_.learner.ensemble.roots) == 4
    assert len(model.explain(X[:2])) == 2
    model.partial_fit(X[:9], y[:9])
    assert model.score(X, y) > 0.85


def customers(rows, first=0):
    generator = np.random.default_rng(first)
    town = generator.choice(["Aberdeen", "Bristol", "Cardiff"], rows)
    name = [f"Secret{first + at // 2}" if at < 40 else "withheld" for at in range(rows)]
    X = pd.DataFrame({"town": town, "name": name, "income": generator.normal(size=rows)})
    return X, (X["income"] > 0) ^ (town == "Bristol")


def text_of(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize(
    "model",
    [
        GroveClassifier(4),
        GroveClassifier(4, drift=True),
        GroveRegressor(4),
        HierarchyClassifier(taxonomy={"all": [0, 1]}),
        FuzzyARTMAPClassifier(),
        PASSRegressor(),
    ],
    ids=repr,
)
def test_a_file_to_hand_on_names_no_rare_level_and_takes_one_as_unseen(model, tmp_path):
    (X, y), (later, z), path = customers(200), customers(100, 500), tmp_path / "model"
    model.set_params(random_state=0).fit(X, y * 1).partial_fit(later, z * 1)
    before = pickle.dumps(model)
    save(model, path)
    assert b"Secret3" in text_of(path)
    save(model, path, training=False)
    assert b"Secret" not in text_of(path) and b"withheld" in text_of(path)
    assert pickle.dumps(model) == before
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    unseen = X.assign(name=X["name"].str.replace("Secret", "Other"))
    np.testing.assert_array_equal(getattr(load(path), method)(X), getattr(model, method)(unseen))


def test_rows_that_come_one_by_one_count_towards_a_level(tmp_path):
    X, y = customers(200)
    model = GroveClassifier(4, random_state=0).fit(X, y)
    for name in ["Secret0", "Often", "Seldom", "Often", "Seldom", "Often"]:
        model.partial_fit(X[:1].assign(name=name), y[:1])
    save(model, tmp_path / "model", training=False)
    levels = load(tmp_path / "model").state_.schema.inputs[1].levels
    assert {one for one in levels if "rare" not in one} == {"withheld", "Secret0", "Often"}


def test_a_file_to_hand_on_has_no_training_row(tmp_path):
    X, y = NOISY[0][:600, :5], NOISY[1][:600]
    model = GroveClassifier(4, random_state=0).fit(X, y)

    def rows_kept(training):
        save(model, tmp_path / "model", training=training)
        cells = b"".join(one.tobytes() for one in arrays_in(to_data(load(tmp_path / "model"))))
        return sum(row.tobytes() in cells for row in X)

    assert (rows_kept(True), rows_kept(False)) == (len(X), 0)
