"""An exported graph, run by ONNX Runtime, answers as the model does."""

import json
import sys
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import saved_models
from commands import refusal, run
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import artgrove
from artgrove import GroveClassifier, GroveRegressor, HierarchyClassifier, PASSRegressor, to_onnx
from artgrove.core.copies import cell_hashes
from artgrove.encoding.dates import date_parts
from artgrove.store.onnx import arrays, dates, features, known_rows, novelty
from artgrove.store.onnx.graph import Graph
from artgrove.trees.boosted import BoostedTrees

pytestmark = pytest.mark.filterwarnings("ignore:Columns have shifted")
TRADES = ["cook", "clerk", "nurse", "C++ coder", "ÉCOLE guard", "厨师"]
JOBS = [f"{rank} {trade}" for rank in ("Head", "junior", "night", "part-time") for trade in TRADES]


def table(rows, seed=0):
    """Every kind of column, and a number that depends on them all."""
    rng = np.random.default_rng(seed)
    x, gaps = rng.normal(size=(2, rows))
    job, code, size = (rng.integers(count, size=rows) for count in (len(JOBS), 70, 3))
    start = pd.Timestamp("2020", tz="Europe/Rome") + pd.to_timedelta(
        rng.integers(9e7, size=rows), "s"
    )
    X = pd.DataFrame(
        {
            "x": x,
            "gaps": np.where(gaps > 1, np.nan, gaps),
            "flag": rng.random(rows) > 0.5,
            "constant": 2.0,
            "nothing": np.nan,
            "colour": rng.choice(["red", "green", ""], rows),
            "code": pd.Categorical(code),
            "size": pd.Categorical.from_codes(size, ["S", "M", "L", "XL"], ordered=True),
            "job": np.array(JOBS)[job],
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(40, size=rows), "D"),
            "vector": list(rng.normal(size=(rows, 3))),
        }
    )
    effects = x + gaps.clip(max=0) + X["flag"] + code % 2 + size / 2 + (start.hour > 11)
    return X, (effects + job % 6 / 2 + rng.normal(size=rows) * (0.1 + X["flag"])).to_numpy()


def unusual():
    """New rows, with missing cells, new levels and numbers far out of range."""
    X = table(90, 1)[0].astype({"flag": float, "code": object, "size": object})
    for place, name in enumerate(X):
        X[name] = X[name].mask(np.isin(X.index, [place, place + 1, 40]))
    X.loc[20:23, ["colour", "code", "size", "job"]] = "never seen"
    X.loc[24, "size"], X.loc[25:27, "constant"] = "XL", [2.5, -9, 1e300]
    X.loc[30:35, "x"] = [4, -6, 40, -1e4, 1e200, -1e300]
    X.loc[60, "job"] = "Head E\u0301COLE guard"
    X.loc[50:58, "job"] = [
        *("HEAD   Cook!", "cook, cook", "headcook", "a b c d e f g cook", "école-Guard"),
        *("night厨师", "师 nurse", "(night)\nclerk", "..."),
    ]
    return X


def labels(y):
    return np.array(["low", "middle", "high"])[np.digitize(y, [2.5, 4])]


X, y = table(400)


@pytest.fixture(autouse=True)
def the_runtime_logs_no_warning(capfd):
    yield
    assert "onnxruntime" not in capfd.readouterr().err


@cache
def fitted(name):
    if name == "number":
        return GroveRegressor(3, random_state=0).fit(X, y)
    return GroveClassifier(3, random_state=0).fit(X, labels(y) if name == "classes" else y > 3)


def session_of(exported):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def as_input(column, given):
    if given.type == "tensor(string)":
        cells = column.astype(object)
        return np.array([["<NA>" if pd.isna(one) else str(one)] for one in cells], object)
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    cells = [np.broadcast_to(np.array(one, float), given.shape[1]) for one in column]
    return np.array(cells)


def feed_of(session, rows):
    pairs = zip(session.get_inputs(), pd.DataFrame(rows).items(), strict=True)
    return {given.name: as_input(column, given) for given, (_, column) in pairs}


def assert_agrees(model, rows):
    session = session_of(to_onnx(model))
    prediction, *others = session.run(None, feed_of(session, rows))
    if hasattr(model, "classes_"):
        np.testing.assert_allclose(others[0], model.predict_proba(rows), rtol=0, atol=1e-5)
        assert prediction.tolist() == model.predict(rows).tolist()
    else:
        expected = np.column_stack([model.predict(rows), model.predict_interval(rows)])
        found, scale = np.column_stack([prediction, *others]), model.state_.bins.spread
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * scale)
    return session


def evaluated(function, values):
    """One part of the graph alone."""
    graph = Graph(["x"])
    result = function(graph.input("x", float, values.shape[1], ""))
    exported = graph.model("part", {"y": (result.op("Flatten"), [None, None])})
    return session_of(exported).run(None, {"x": values})[0]


def with_stage_weights(model, weights):
    model = deepcopy(model)
    model.state_.slow.weights.weights = np.array(weights, float)
    return model


@pytest.mark.parametrize("name", ["two classes", "classes", "number"])
def test_every_member_agrees_on_every_kind_of_column_and_cell(name):
    model = with_stage_weights(fitted(name), [0.3, 0.5, 0.2])
    slow, stacking = model.state_.slow, model.state_.learner.ensemble.stacking
    stacking.weights = np.full_like(stacking.weights, 1 / stacking.weights.size)
    assert slow.trees and len(slow.linear.texts) and len(slow.statistics.keys)
    assert_agrees(model, unusual())


def test_parts_without_weight_are_left_out():
    sizes = {}
    for weights in (1, 1, 1), (1, 0, 0), (0, 0, 1):
        model = with_stage_weights(fitted("two classes"), weights)
        assert_agrees(model, unusual())
        sizes[weights] = to_onnx(model).SerializeToString()
    assert b"RegexFullMatch" in sizes[1, 1, 1] and b"TreeEnsemble" in sizes[1, 1, 1]
    assert b"RegexFullMatch" not in sizes[1, 0, 0] and b"TreeEnsemble" not in sizes[0, 0, 1]


def test_inputs_and_outputs_are_as_documented():
    exported = to_onnx(fitted("classes"))
    session = session_of(exported)
    inputs = {one.name: (one.type, one.shape) for one in session.get_inputs()}
    assert list(inputs) == list(X)
    assert inputs["flag"] == inputs["start"] == ("tensor(double)", ["rows", 1])
    assert inputs["code"] == ("tensor(string)", ["rows", 1])
    assert inputs["vector"] == ("tensor(double)", ["rows", 3])
    outputs = [(one.name, one.shape) for one in session.get_outputs()]
    assert outputs == [("prediction", ["rows"]), ("probabilities", ["rows", 3])]
    assert {one.domain for one in exported.opset_import} == {"", "ai.onnx.ml"}
    classes = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(classes) == ["high", "low", "middle"]

    feed = feed_of(session, unusual())
    whole = session.run(None, feed)[1]
    blank = {name: np.where(feed[name] == "<NA>", "", feed[name]) for name in ("code", "job")}
    assert (session.run(None, feed | blank)[1] == whole).all()
    for count in 0, 1:
        some = session.run(None, {name: cells[:count] for name, cells in feed.items()})[1]
        np.testing.assert_allclose(some, whole[:count], atol=1e-12)
    infinite = session.run(None, feed | {"x": np.where(feed["x"] == -1e300, -np.inf, feed["x"])})[1]
    assert (infinite == whole).all()


def test_a_batch_of_many_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_CELLS", 2**11)
    assert_agrees(fitted("number"), unusual())


NUMBERS = X[["x", "gaps", "flag", "colour"]]
ASKED = unusual()[list(NUMBERS)]


@pytest.mark.parametrize(
    "model",
    [
        GroveClassifier(2, class_weight={"low": 5}),
        GroveClassifier(3, boosting=False, class_weight="balanced"),
        GroveClassifier(2, boosting=False, max_depth=1),
        GroveClassifier.classic(n_estimators=4),
        HierarchyClassifier(leaf_rows=10, class_weight="balanced"),
        HierarchyClassifier.classic(),
        GroveRegressor(2, boosting=False, coverage=0.5),
        GroveRegressor(2, width=3),
    ],
    ids=repr,
)
def test_parameters(model):
    targets = labels(y) if hasattr(model, "predict_proba") else np.exp(y)
    model.set_params(random_state=0).fit(NUMBERS, targets)
    assert_agrees(model, pd.concat([ASKED, NUMBERS[:50]]))


@pytest.mark.parametrize("rows", [1, 9])
def test_hardly_any_rows(rows):
    assert_agrees(GroveClassifier(2, random_state=0).fit(NUMBERS[:rows], labels(y[:rows])), ASKED)
    assert_agrees(GroveRegressor(2, random_state=0).fit(NUMBERS[:rows], y[:rows]), ASKED)


def test_trees_that_were_boosted_in_parts_and_one_without_a_cut():
    model = with_stage_weights(fitted("number"), [0, 1, 0])
    slow = model.state_.slow
    none, leaf = np.empty(0, np.int64), np.zeros(1, np.int32)
    nodes = dict.fromkeys(["node_kind", "node_test", "node_level", "first_child"], leaf)
    terms, values = np.empty((0, 2, 6), np.int32), np.float32([[0.5]])
    stump = BoostedTrees.from_named(none, none * 1.0, terms, values, np.arange(2), **nodes)
    slow.trees = [*slow.trees, stump, *slow.trees]
    assert_agrees(model, unusual())


def test_a_class_levels_and_a_column_that_came_later():
    model, later = deepcopy(fitted("classes")), unusual()[:24].assign(nothing=np.arange(24.0))
    model.partial_fit(later, ["also"] + ["low"] * 23)
    assert len(model.state_.slow.classes) < len(model.classes_)
    assert_agrees(model, unusual().assign(nothing=7.0))


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
def test_copies_of_training_rows(kind):
    rows = pd.concat([X[:80]] * 3)
    targets = np.tile(np.random.default_rng(0).integers(3, size=80), 3)
    model = kind(2, random_state=0).fit(rows, targets)
    assert model.state_.known
    assert_agrees(model, X[:100])


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
def test_the_short_term_memory_as_it_stands(kind):
    targets = labels(y) if kind is GroveClassifier else y
    model = kind(2, drift=True, random_state=0).fit(NUMBERS[:200], targets[:200])
    for start in range(200, 300, 10):
        model.partial_fit(NUMBERS[start : start + 10], np.sort(targets[start : start + 10]))
    assert model.state_.memory
    assert_agrees(model, ASKED)


@pytest.mark.parametrize(
    "path",
    [
        path
        for prefix in ("grove", "pruned", "tuned", "selected")
        for path in sorted(saved_models.FOLDER.glob(f"1/rich/{prefix}*"))
    ],
    ids=lambda path: path.name.split(".")[0],
)
def test_files_of_format_1(path):
    assert_agrees(artgrove.load(path), saved_models.X[saved_models.ASKED].to_pandas())


@pytest.mark.parametrize(
    ("classes", "dtype"),
    [(np.uint8([3, 200]), np.int64), ([False, True], bool), ([-1.0, 2.0], float)],
)
def test_labels_keep_their_type_and_columns_without_names_are_numbered(classes, dtype):
    rows = np.arange(20.0).reshape(10, 2)
    session = assert_agrees(HierarchyClassifier().fit(rows, np.repeat(classes, 5)), rows)
    assert list(feed := feed_of(session, rows)) == ["x0", "x1"]
    assert session.run(["prediction"], feed)[0].dtype == dtype


def test_columns_keep_their_names_and_outputs_give_way():
    names = ["low", "low_", "prediction", "t0", "t1", "t12", "", "größe / m²"]
    rows = pd.DataFrame(np.random.default_rng(0).random((20, len(names))), columns=names)
    session = assert_agrees(GroveRegressor(2, random_state=0).fit(rows, y[:20]), rows)
    assert [one.name for one in session.get_inputs()] == [name or "_" for name in names]
    assert [one.name for one in session.get_outputs()] == ["prediction_", "low__", "high"]


def test_steps_are_exactly_the_quantizers():
    state = fitted("number").state_
    matrix = state.schema.read(pd.concat([unusual(), table(500, 2)[0]]))
    steps = evaluated(lambda cells: features.quantized(state.quantizer, cells), matrix)
    assert (steps == state.quantizer.transform(matrix)).all()


def test_novelty_is_the_scorers_with_reference_rows_that_came_later():
    model = GroveRegressor(1, boosting=False, random_state=0).fit(X[:380], y[:380])
    model.partial_fit(X[380:], y[380:])
    scorer, matrix = model._scorer(), model.state_.schema.read(unusual())
    assert len(scorer.labels) > scorer.starts[-1]
    found = evaluated(lambda cells: novelty.novelty(scorer, cells), matrix)
    np.testing.assert_allclose(found[:, 0], scorer.novelty(matrix), atol=1e-12)


def test_hashes_are_of_the_same_bits():
    cells = np.array([[0, -0.0, np.nan], [5e-324, -1e-310, 1e300], [1, -2, 0.1], [4 - 4e-16, 4, 7]])
    assert (evaluated(lambda x: known_rows._hashes(x, 3), cells)[:, 0] == cell_hashes(cells)).all()


@pytest.mark.parametrize(("zone", "offset"), [("Europe/Rome", 0), ("", -12_600.0)])
def test_parts_of_dates(zone, offset):
    change = pd.Timestamp("2021-03-28 01:00", tz="UTC").timestamp()
    seconds = np.random.default_rng(0).uniform(-7e10, 3e11, 500)
    seconds = np.r_[seconds, seconds / 100, change - 1, change, -0.5, 951_782_400, np.nan]
    found = evaluated(lambda x: dates.date_parts(x, zone, offset), seconds[:, None])
    np.testing.assert_array_equal(found, date_parts(seconds, zone, offset))


def test_nothing_of_the_training_section_is_used(tmp_path):
    model = fitted("number")
    assert model.state_.kept
    artgrove.save(model, tmp_path / "model", training=False)
    bare = artgrove.load(tmp_path / "model")
    bare.state_ = replace(bare.state_, schema=model.state_.schema)  # with its rare levels
    assert to_onnx(bare) == to_onnx(model)


def test_what_cannot_be_exported_is_refused_by_name():
    rows, three = np.arange(6.0)[:, None], ["a", "b", "c"] * 2
    for model, words in [
        (PASSRegressor(), "A PASSRegressor cannot"),
        (HierarchyClassifier(taxonomy={"z": ["a", "b", "c"]}).fit(rows, three), "a taxonomy"),
        (HierarchyClassifier(estimator=DecisionTreeClassifier()).fit(rows, three), "an estimator"),
        (GroveClassifier(1, text_features=["job"]).fit(X[:6], three), "text.*without 'job'"),
        (HierarchyClassifier().fit(rows, [1, 2**64] * 3), f"label {2**64} is too large"),
    ]:
        with pytest.raises(ValueError, match=words):
            to_onnx(model)
    with pytest.raises(NotFittedError):
        to_onnx(GroveRegressor())


def test_words_that_only_a_hidden_level_has_are_refused(tmp_path):
    rows = X[["x", "job"]].assign(job=["Ada Byron"] * 2 + X["job"].tolist()[2:])
    model = with_stage_weights(
        GroveClassifier(1, random_state=0).fit(rows, X["job"] < "k"), [0, 0, 1]
    )
    artgrove.save(model, tmp_path / "model", training=False)
    with pytest.raises(ValueError, match=r"'job' cannot be exported .* without its rare levels"):
        to_onnx(artgrove.load(tmp_path / "model"))


def test_a_graph_too_large_for_a_file_is_refused(monkeypatch):
    monkeypatch.setattr("artgrove.store.onnx.graph._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="lower max_megabytes"):
        to_onnx(fitted("two classes"))


@pytest.fixture
def model_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = NUMBERS[:40].assign(colour=["Ada Byron", *["red"] * 39])
    artgrove.save(model := GroveClassifier(2, random_state=0).fit(rows, y[:40] > 3), "model")
    return model


def test_the_command_writes_either_kind_of_file(model_file):
    assert "prediction, probabilities" in run("export", "model", "--out", "a.onnx").err
    assert onnx.load("a.onnx") == to_onnx(model_file)
    run("export", "model", "--out", "b.onnx", "--no-training")
    assert [b"Ada Byron" in Path(name).read_bytes() for name in ("a.onnx", "b.onnx")] == [1, 0]
    run("export", "model", "--out", "c.artgrove", "--no-training")
    bare = artgrove.load("c.artgrove")
    assert not bare.state_.trainable
    assert (bare.predict_proba(ASKED) == model_file.predict_proba(ASKED)).all()


def test_the_command_refuses_and_writes_nothing(model_file, monkeypatch):
    assert "--no-training" in refusal("export", "model", "--out", "a.artgrove")
    assert "an input" in refusal("export", "model", "--out", "model", "--no-training")
    assert "like a table" in refusal("export", "model", "--out", "a.csv", "--no-training")
    assert "does not exist" in refusal("export", "model", "--out", "absent/a.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "extra [onnx]" in refusal("export", "model", "--out", "a.onnx")
    assert [path.name for path in Path().iterdir()] == ["model"]
