"""What users read of an explanation: signed reasons, a true region, and nobody else's values."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import CLASSIFIERS, FOREIGN, name_of, raw_table, seeded, skewed
from test_columns import reviews, times

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, GroveRegressor, HierarchyClassifier
from artgrove.encoding.words import split_words, tokenise
from artgrove.report.reasons import mean_reasons

X, y = raw_table(400)
UNSEEN = raw_table(40, seed=1)[0]
UNSEEN.loc[0, "colour"], UNSEEN.loc[1, "size"], UNSEEN.loc[2, "size"] = "pink", np.nan, 1e9


def meets(frame, conditions):
    """Which rows meet the conditions, going by their text alone."""
    at = frame["joined"].dt
    frame = frame.assign(
        weekday=at.day_of_week + 1,
        month=at.month,
        day=at.day_of_year,
        grade=frame["grade"].astype(str),
    )
    inside = np.ones(len(frame), bool)
    for text in conditions:
        text = text.replace("joined: ", "").replace("day of year", "day").replace(" = ", " == ")
        text = re.sub(r"\d{4}-\d\d-\d\d( [\d:]{8})?", r"'\g<0>'", text)
        inside &= frame.eval(text.replace(" is missing", ".isna()"), engine="python").to_numpy()
    return inside


@pytest.mark.parametrize("model", [*CLASSIFIERS, FOREIGN, GroveRegressor(6)], ids=name_of)
def test_an_explanation_is_short_and_its_region_is_true(model):
    frame = X.assign(colour=X["colour"].where(X.index % 9 > 0))
    labels = np.where(X["noise"].isna() | X["member"] & (X["joined"] > "2021-09"), 3, y)
    model, regions = seeded(model).fit(frame, labels), 0
    for row, one in enumerate(model.explain(UNSEEN)):
        assert len(str(one).splitlines()) <= 12
        assert "\n" not in repr(one)
        assert len(repr(one)) < 150
        assert "0 of" not in re.sub("Region.*", "", str(one))
        if region := one.region:
            inside, regions = meets(frame, region.conditions), regions + bool(region.conditions)
            assert meets(UNSEEN, region.conditions)[row]
            assert (region.rows, region.of) == (inside.sum(), len(frame))
            assert region.rows >= 5
            if one.interval:
                side, edge = region.outcome.rsplit(" ", 1)
                hits = (labels > float(edge)) == (side == "above")
            else:
                hits = labels == one.prediction
            assert region.share == pytest.approx(hits[inside].mean())
            assert region.share >= region.overall == pytest.approx(hits.mean())
    assert regions > 30 or model.state_.reference_rows is None


def test_a_region_of_thinned_rows_and_many_levels_states_the_share_among_all_rows():
    rng = np.random.default_rng(0)
    towns = rng.integers(0, 60, 30_000)
    labels = rng.random(30_000) < np.where(towns % 10, 0.02, 0.7)
    frame = pd.DataFrame({"town": [f"t{town}" for town in towns]})
    model = GroveClassifier(2, random_state=0).fit(frame, labels)
    for town in range(0, 60, 10):
        region = model.explain(frame[towns == town][:1])[0].region
        assert region.conditions == (f"town = 't{town}'",)
        assert region.of < len(frame)
        assert region.share == pytest.approx(labels[towns == town].mean(), abs=0.07)


@pytest.mark.parametrize("kind", [GroveClassifier, HierarchyClassifier])
def test_reasons_and_features_are_the_contributions(kind):
    model = kind(class_weight="balanced", random_state=0).fit(X, y)
    for one, own in zip(model.explain(UNSEEN), model.contributions(UNSEEN), strict=True):
        sizes = dict(zip(X, own[:-1, one.prediction], strict=True))
        expected = sorted((pair for pair in sizes.items() if pair[1]), key=lambda x: -abs(x[1]))
        assert [(reason.column, reason.contribution) for reason in one.reasons] == expected
        assert one.baseline + sum(size for _, size in one.terms(2)) == pytest.approx(
            one.probability
        )
        leads = (own[:-1, one.prediction] - own[:-1, one.runner_up]).clip(0)
        assert [one.features.get(name, 0) for name in X] == pytest.approx(leads / leads.sum())


def test_a_number_has_its_interval_and_reasons_in_its_units():
    rows, target = skewed(600)
    model, asked = GroveRegressor(6, random_state=0).fit(rows, target), [[0.95, 0.5, 0.5]]
    (one,) = model.explain(asked)
    assert one.prediction == model.predict(asked)[0]
    assert one.interval == tuple(model.predict_interval(asked)[0])
    assert one.baseline == pytest.approx(target.mean())
    assert re.match(r"Prediction: [\d.]+ \(.* to .*\)\n.*\n +\+[\d.]+  x0 = 0.95\n", str(one))
    assert one.region.outcome.startswith("above")
    assert model.explain([[0.05, 0.5, 0.5]])[0].region.outcome.startswith("at most")
    assert model.explain(rows[:0]) == []
    assert model.fit(rows, np.ones(600)).explain(asked)[0].reasons == ()


def test_a_text_names_its_words_and_a_date_its_part():
    rng = np.random.default_rng(0)
    broken = rng.random(800) < 0.3
    texts = [
        text + ", BROKEN!" * int(flag) for text, flag in zip(reviews(rng, 800), broken, strict=True)
    ]
    frame = pl.DataFrame({"review": texts, "sent": times(rng, 800, 700)})
    weekend = frame["sent"].dt.weekday().to_numpy() > 5
    model = GroveRegressor(6, random_state=0).fit(frame, 10.0 * broken + 10 * weekend)
    frame[0, "review"], frame[0, "sent"] = None, None
    found = model.explain(frame[:60].select("sent", "review").to_pandas())
    assert "review is missing" in str(found[0])
    for row, one in enumerate(found[1:], 1):
        (sent,) = (reason for reason in one.reasons if reason.column == "sent")
        assert ("review has 'broken'" in str(one)) == broken[row]
        assert str(sent) == f"sent: weekday = {frame['sent'].dt.weekday()[row]}"
        assert (sent.contribution > 0) == weekend[row]
    assert model.explain(frame[7:8]) == found[7:8]


def test_words_are_split_as_they_are_hashed():
    for text in ["It's ＦＩＮＥ—really", "日本語と😀x・y", "a\udc80b \U000e0041c", "", "İß [x]"]:
        words = split_words(text)
        assert tokenise([text], 8)[0] == len(words)
        assert (tokenise([" ".join(words)], 8)[1] == tokenise([text], 8)[1]).all()


@pytest.mark.parametrize("model", CLASSIFIERS[:6], ids=name_of)
def test_one_customers_values_are_not_shown_to_another(model):
    frame = pd.DataFrame({"income": [*range(100, 130), 7777]})
    model, asked = seeded(model).fit(frame, [0] * 30 + [1]), pd.DataFrame({"income": [7000]})
    (one,) = model.explain(asked)
    shown = one.to_dict()
    assert "7777" not in str(one) + repr(one) + json.dumps(shown)
    assert all(part["rows"] >= 5 for part in (shown["box"], shown["rival"], *shown["path"]) if part)
    assert len(model.explain(asked, min_samples_leaf=1)[0].to_dict()["path"]) == len(one.path)


def test_a_small_box_is_an_attribute_and_is_printed_on_request():
    model = FuzzyARTMAPClassifier.classic().fit([[0], [7777]], [0, 1])
    assert model.explain([[7000]])[0].box.spans["x0"].high == 7777
    assert "fewer than 5 rows" in str(model.explain([[7000]])[0])
    assert "x0: 7777" in str(model.explain([[7000]], min_samples_leaf=1)[0])
    for wrong in (0, 2.5, True, None):
        with pytest.raises(ValueError, match="min_samples_leaf must be"):
            model.explain([[0]], wrong)


def test_the_reports_reasons_are_means_over_groups():
    model = GroveClassifier(6, random_state=0).fit(X, y == 2)
    up, down, *rest = mean_reasons(model, X)
    red = (X["colour"] == "red").to_numpy()
    assert (str(up.condition), up.label, up.support) == ("colour = 'red'", True, red.mean())
    assert up.contribution == f"{model.contributions(X)[red, 1, 1].mean():+.1%}"
    assert down.contribution.startswith("-")
    assert all(one.support * len(X) >= 5 for one in rest)
