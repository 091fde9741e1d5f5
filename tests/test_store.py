"""The model file: damage gets a clear error, and a failed save loses nothing."""

import json
from copy import deepcopy

import numpy as np
import pytest
from models import SAVED, name_of, outputs, raw_table, seeded
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, extract_rules, load, save
from artgrove.boosting import stage_weights
from artgrove.evaluation.scores import score_model
from artgrove.evaluation.shifts import far_cells
from artgrove.grove import stacking
from artgrove.kernels.votes import vote_rows
from artgrove.store import file as model_file

X, y = raw_table(120)


@pytest.fixture
def path(tmp_path):
    save(FuzzyARTMAPClassifier(random_state=0).fit(X, y), tmp_path / "model")
    return tmp_path / "model"


def unpack(path):
    """The manifest and the arrays of the file's model, as they are before they are packed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_file, "packed", lambda array: array)
        save(load(path), path)
    return members_of(path)


def members_of(path):
    with np.load(path) as archive:
        arrays = [archive[f"array_{place}"] for place in range(len(archive.files) - 2)]
        return json.loads(archive["manifest"].tobytes()), arrays


def repack(path, manifest, arrays, digest=None):
    text = json.dumps(manifest).encode()
    members = {f"array_{place}": array for place, array in enumerate(arrays)}
    digest = np.frombuffer(digest or model_file._digest(text, arrays), np.uint8)
    with path.open("wb") as file:
        np.savez(file, manifest=np.frombuffer(text, np.uint8), digest=digest, **members)


def test_a_cut_file_is_refused(path):
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 40).astype(int):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="model is not an artgrove model file, or it has been"):
            load(path)


def test_a_flipped_byte_is_refused_or_harmless(path):
    whole, expected, refused = path.read_bytes(), load(path).predict_proba(X), 0
    for place in np.random.default_rng(0).integers(len(whole), size=200):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = load(path)
        except ValueError:
            refused += 1
        else:  # the byte was in a part of the zip that nothing reads
            np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    assert refused > 150


def test_an_edited_array_is_refused(path):
    manifest, arrays = unpack(path)
    digest = np.load(path)["digest"].tobytes()
    arrays[-1] = arrays[-1] / 2
    repack(path, manifest, arrays, digest)
    with pytest.raises(ValueError, match="altered"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    manifest, arrays = unpack(path)
    repack(path, manifest | {"format": model_file.FORMAT + 1}, arrays)
    with pytest.raises(ValueError, match=r"newer.*Upgrade"):
        load(path)


def test_a_file_past_the_size_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        load(path)


def spoil_array(array, generator):
    array = array.copy()
    action = generator.integers(5)
    if action < 2 and array.size:
        wild = [-1, 127, -100] if array.dtype.kind != "f" else [np.nan, np.inf, -1e30, 1e30, 0]
        wild += [np.iinfo(array.dtype).max] if array.dtype.kind in "iu" else []
        array.flat[generator.integers(array.size)] = np.array(generator.choice(wild)).astype(
            array.dtype
        )
        return array
    return [array[:-1], array[..., :-1], array[None], array.ravel(), array[:0]][
        generator.integers(5)
    ]


def spoil_manifest(node, generator):
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = keys[generator.integers(len(keys))]
    if isinstance(node[key], dict | list) and node[key] and generator.random() < 0.9:
        spoil_manifest(node[key], generator)
    else:
        node[key] = [None, -1, 0, 10**9, 1e308, "x", [], {}, True][generator.integers(9)]


@pytest.mark.parametrize("model", SAVED, ids=name_of)
@pytest.mark.filterwarnings("ignore")
def test_a_forged_file_with_a_right_digest_is_refused_or_safe_to_use(model, tmp_path):
    path, generator, refused = tmp_path / "model", np.random.default_rng(0), 0
    save(seeded(model).fit(X, y), path)
    packed, plain = members_of(path), unpack(path)
    for trial in range(120):
        manifest, arrays = deepcopy(plain if trial % 5 else packed)
        if trial % 3 and arrays:
            place = generator.integers(len(arrays))
            arrays[place] = spoil_array(arrays[place], generator)
        else:
            spoil_manifest(
                manifest["training" if trial % 4 == 0 and manifest["training"] else "predictor"][
                    "state"
                ],
                generator,
            )
        repack(path, manifest, arrays)
        try:
            loaded = load(path)
            assert len(outputs(loaded, X)) == len(X)
            if hasattr(loaded, "partial_fit"):
                loaded.partial_fit(X, y)
        except ValueError:
            refused += 1
    assert refused > 50


def without_training(model, path):
    save(model, path, training=False)
    save(load(path), path)
    return load(path)


@pytest.mark.parametrize("model", SAVED, ids=name_of)
def test_a_file_without_its_training_section_predicts_and_refuses_to_learn(model, tmp_path):
    model = seeded(model).fit(X, y)
    loaded = without_training(model, tmp_path / "model")
    if hasattr(model, "explain"):
        assert loaded.explain(X[:3]) == model.explain(X[:3])
        assert loaded.predict_or_abstain(X).tolist() == model.predict_or_abstain(X).tolist()
        assert str(extract_rules(loaded, X, y, 3)) == str(extract_rules(model, X, y, 3))
    if hasattr(model, "predict_support"):
        np.testing.assert_equal(loaded.predict_support(X), model.predict_support(X))
        assert not far_cells(loaded, X).any()
        assert score_model(loaded, [(X, y)]) == score_model(model, [(X, y)])
    for name in {*dir(model), *dir(loaded)}:
        if name.endswith("_") and name[0] != "_" and name != "state_":
            if name in ("rules_", "default_rule_") and getattr(model, name) is not None:
                with pytest.raises(ValueError, match="without its training section"):
                    getattr(loaded, name)
            elif hasattr(model, name):
                np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    if hasattr(model, "predict_and_reinforce"):
        with pytest.raises(ValueError, match="without its training section"):
            loaded.predict_and_reinforce(X, y)
    np.testing.assert_array_equal(outputs(loaded, X).astype(str), outputs(model, X).astype(str))
    if hasattr(loaded, "partial_fit"):
        with pytest.raises(ValueError, match="without its training section"):
            loaded.partial_fit(X, y)


@pytest.mark.parametrize("model", SAVED, ids=name_of)
def test_the_manifest_is_strict_json_whose_parts_name_their_kind(model, tmp_path):
    save(seeded(model).fit(X[:12], y[:12]), tmp_path / "model")  # too few rows for a held-out score
    unnamed = []
    manifest = json.loads(
        np.load(tmp_path / "model")["manifest"].tobytes(),
        parse_constant=pytest.fail,
        object_hook=lambda part: part if "kind" in part else unnamed.append(part) or part,
    )
    assert all(part in ({}, manifest) or "random_state" in part for part in unnamed)


def test_a_file_keeps_the_constants_that_its_answers_depend_on(path, monkeypatch):
    model = GroveClassifier(4, boosting=False, random_state=0).fit(X, y)
    save(model, path)
    monkeypatch.setattr(stacking, "_solve", pytest.fail)
    np.testing.assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
    manifest, arrays = unpack(path)
    manifest["predictor"]["state"]["learner"]["ensemble"]["stacking"]["doubt"] = 0.3
    repack(path, manifest, arrays)
    assert load(path).predict_proba(X).min() >= 0.1 > model.predict_proba(X).min()


def test_a_file_keeps_the_constants_of_its_slow_stage(path, monkeypatch):
    model = GroveClassifier(4, random_state=0).fit(X, y)
    save(model, path)
    monkeypatch.setattr(stage_weights, "_bounded_step", pytest.fail)
    np.testing.assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
    manifest, arrays = unpack(path)
    manifest["predictor"]["state"]["slow"]["floor"] = 1.0
    repack(path, manifest, arrays)
    assert load(path).predict_proba(X).min() > 2 * model.predict_proba(X).min()


def test_kernels_check_their_bounds_here():
    with pytest.raises(IndexError):
        vote_rows(np.ones((1, 2)), np.array([[5]]), np.ones((1, 1)), 1.0, 0)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="pickle or skops"):
        save(DecisionTreeClassifier().fit([[0]], [0]), path)
    with pytest.raises(NotFittedError):
        save(FuzzyARTMAPClassifier(), path)

    def full_disk(file, array, allow_pickle):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(load(path), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_private_file_private(path):
    path.chmod(0o600)
    save(load(path), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_parameters_of_every_plain_kind_survive(path):
    model = FuzzyARTMAPClassifier(
        np.float32(0.5), feature_weights={"size": 2}, random_state=np.random.RandomState(3)
    )
    save(model.fit(X, y), path)
    loaded = load(path)
    assert (loaded.vigilance, loaded.feature_weights) == (0.5, {"size": 2})
    assert loaded.random_state.rand() == model.random_state.rand()


def test_swapped_arguments_are_told():
    with pytest.raises(TypeError, match="the model first"):
        save("model.artgrove", None)
