"""Levels and labels that come back in another spelling, in Python and on the command line."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import refusal, run
from models import PLAIN_CLASSIFIERS, name_of, seeded

import artgrove
from artgrove import FuzzyARTMAPClassifier
from artgrove.encoding.schema import UNSEEN, Schema

ZIPS, ANSWERS = ["01730", "02139"], ["no", "yes"]
RESPELLED = [
    (ZIPS, [1730, 2139]),
    (ZIPS, [1730.0, 2139.0]),
    (ZIPS, ["1730", "2139.0"]),
    (["1730", "2139"], ZIPS),
    (ANSWERS, [False, True]),
    (ANSWERS, ["FALSE", "TRUE"]),
    (ANSWERS, ["N", "Y"]),
    (["N", "Y"], ["no", "TRUE"]),
    (["0", "1"], [False, True]),
    (["+ve", "-ve"], ["'+ve", "'-ve"]),
    (["1.50", "2.50"], [1.5, 2.5]),
]
CASES = [(["blue", "red"], ["Blue ", "RED"]), (["PayPal", "Visa"], ["paypal", "VISA"])]


def column(cells):
    return pd.DataFrame({"a": cells})


def learned(levels):
    return Schema.learn(column(pd.Categorical(levels)))[0]


@pytest.mark.parametrize(
    ("known", "later"), [*RESPELLED, *CASES, (["b'a'", "b'b'"], [b"a", b"b"])], ids=str
)
@pytest.mark.filterwarnings("error")
def test_a_respelled_level_is_the_known_one(known, later):
    schema = learned(known)
    for table in (column(later), column(pd.Categorical(later)), pl.DataFrame({"a": later})):
        assert schema.read(table).tolist() == [[0], [1]]
        assert schema.read(table[1:]).tolist() == [[1]]
        if "1.50" not in known:
            assert schema.extend(table)[0] is schema


@pytest.mark.parametrize(
    ("known", "later"),
    [
        (["007", "07"], 7),
        (["RED", "red"], "Red"),
        (ANSWERS, 1),
        (["hid"], "hId"),
        (["N", "Y"], "T"),
    ],
)
def test_a_level_that_may_be_another_is_named_and_stays_apart(known, later):
    with pytest.warns(UserWarning, match=f"column 'a', '{later}' may be .* unknown level"):
        assert learned(known).read(column([later])).item() == UNSEEN
    with pytest.warns(UserWarning, match="column 'a', .* new level"):
        assert learned(known).extend(column([later]))[1].item() == len(known)


@pytest.mark.parametrize(
    ("known", "later"),
    [(list("NSEW"), "no"), (list("ABCF"), "N"), (list("FNTYZ"), "yes"), (["2"], "2,000")],
)
@pytest.mark.filterwarnings("error")
def test_other_levels_are_not_matched(known, later):
    assert learned(known).read(column([later])).item() == UNSEEN


@pytest.mark.parametrize(("known", "later"), [("AA", "Aa"), ("1.1", "1.10")])
def test_learning_takes_more_to_be_sure(known, later):
    assert learned([known]).read(column([later])).item() == 0
    with pytest.warns(UserWarning, match="new level"):
        assert learned([known]).extend(column([later]))[1].item() == 1


def test_a_categorical_with_both_spellings_has_two_levels():
    assert learned(["red"]).extend(column(["red", "Red"]))[0].inputs[0].levels == ("red",)
    both = column(pd.Categorical(["Red"], ["red", "Red"]))
    assert learned(["red"]).extend(both)[0].inputs[0].levels == ("red", "Red")


def test_levels_that_arrive_in_a_stream_are_matched_too_and_keep_their_rank():
    schema = Schema.learn(column(pd.Categorical(["low"], ["low", "high"], True)), derive=True)[0]
    schema = schema.extend(column(["high"]))[0]
    assert schema.read(column(["HIGH", "Low"])).tolist() == [[1, 2], [0, 1]]


def test_a_boolean_column_takes_yes_and_no():
    assert Schema.learn(column([True]))[0].read(column(["No", "Y"])).tolist() == [[0], [1]]


@pytest.mark.parametrize("model", PLAIN_CLASSIFIERS[::2], ids=name_of)
@pytest.mark.parametrize(
    ("known", "later"), [(ANSWERS, "Y"), (ANSWERS, "Yes"), (["+ve", "-ve"], "'+ve"), (ZIPS, "1730")]
)
def test_partial_fit_refuses_a_respelled_class_unless_it_is_declared(model, known, later):
    model = seeded(model).fit([[0], [1]], known)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"new label .* may be the model's"):
        model.partial_fit([[2]], [later])
    assert pickle.dumps(model) == before
    assert len(model.partial_fit([[2]], [later], classes=[later]).classes_) == 3


def test_letters_may_arrive_as_classes_in_any_order():
    model = FuzzyARTMAPClassifier()
    with warnings.catch_warnings(action="ignore"):
        for place, letter in enumerate("TYNFAa"):
            model.partial_fit([[place]], [letter])
    assert len(model.classes_) == 6


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, **columns):
        pl.DataFrame(columns).write_csv(name)
        return name

    return write


def saved(levels, labels):
    model = FuzzyARTMAPClassifier().fit(column(pd.Categorical(levels)), labels)
    artgrove.save(model, "m")


def update(*arguments):
    return "update", "m", *arguments, "--target", "y"


@pytest.mark.parametrize(("known", "later"), RESPELLED, ids=str)
def test_predict_and_update_match_levels(write, known, later):
    saved(known, ["p", "q"])
    data = write("t.csv", a=later, y=["p", "q"])
    assert run("predict", "m", data).table()["prediction"].to_list() == ["p", "q"]
    run(*update(data, *["--lookalikes", "merge"] * ("1.50" in known)))
    assert artgrove.load("m").state_.schema.inputs[0].levels == tuple(known)


def test_codes_are_matched_among_hundreds(write):
    codes = np.arange(1000, 1300)
    saved([f"{code:05}" for code in codes], codes % 2)
    data = write("t.csv", a=codes * 1.0, y=codes % 2)
    outcome = run("predict", "m", data)
    assert outcome.table()["prediction"].cast(int).to_list() == list(codes % 2)
    assert "a: '1000.0' is read as '01000'" in outcome.err
    run(*update(data))
    assert len(artgrove.load("m").state_.schema.inputs[0].levels) == 300


def test_a_command_names_the_column_where_there_are_two_ways(write):
    saved(["007", "07"], ["p", "q"])
    data = write("t.csv", a=[7], y=["p"])
    assert "a: '7' may be '007' or '07'" in run("predict", "m", data).err
    assert "Column 'a', row 2: '7' may be the model's '007' or '07'" in refusal(*update(data))


@pytest.mark.parametrize(
    ("known", "later"),
    [*RESPELLED[:-1], ([False, True], ["N", "yes"]), ([0, 1], ["FALSE", "TRUE"])],
    ids=str,
)
def test_update_makes_no_new_class_of_a_respelled_one(write, known, later):
    saved(["p", "q"], known)
    result = run(*update(write("t.csv", a=["p", "q"], y=later), "--json")).json()
    assert (result["new_classes"], result["before"]["accuracy"]) == ([], 1)


def test_update_takes_back_what_predict_wrote(write):
    saved(["=a", "@b"], ["+ve", "-ve"])
    run("predict", "m", write("t.csv", a=["=a", "@b"]), "--out", "out.csv")
    assert pl.read_csv("out.csv").row(0)[:2] == ("'=a", "'+ve")
    run("update", "m", "out.csv", "--target", "prediction")
    model = artgrove.load("m")
    assert model.classes_.tolist() == ["+ve", "-ve"]
    assert model.state_.schema.inputs[0].levels == ("=a", "@b")


def test_lookalikes_settles_what_is_not_sure(write):
    saved(["blue", "red"], ANSWERS)
    coded = write("t.csv", a=["blue", "red"], y=[0, 1])
    assert "Column 'y', row 2: '0' may be the model's 'no'" in refusal(*update(coded))
    assert run(*update(coded, "--lookalikes", "merge", "--json")).json()["new_classes"] == []
    run(*update(write("t.csv", a=["RED"], y=["Y"]), "--lookalikes", "keep"))
    model = artgrove.load("m")
    assert (model.classes_[0], model.state_.schema.inputs[0].levels[-1]) == ("Y", "RED")


@pytest.mark.parametrize("model", ["artmap", "hierarchy"])
def test_what_the_reader_takes_for_categories_stays_so(write, model):
    codes = [str(100 + 7 * (n % 20)) for n in range(40)]
    data = write("t.csv", a=codes, b=[*codes[:-1], "007"], y=["p", "q"] * 20)
    run("train", data, "--target", "y", "--categorical", "a", "--model", model, "--out", "m")
    assert {one.kind for one in artgrove.load("m").state_.schema.inputs} == {"category"}
