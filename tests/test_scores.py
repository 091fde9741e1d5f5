"""Scores against scikit-learn's, their margins, and thresholds on the command line."""

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from sklearn import metrics

import artgrove
from artgrove.evaluation import answers
from artgrove.evaluation.jackknife import Jackknife
from artgrove.evaluation.scores import score_model

rng = np.random.default_rng(0)
X = rng.normal(size=(1500, 2)).round(1)  # with ties
SIGNAL = X[:, 0] + rng.normal(size=len(X))
RARE = np.where(SIGNAL > 1.8, "bad", "good")


def fitted(y):
    return artgrove.FuzzyARTMAPClassifier(random_state=0).fit(X[:500], y[:500])


def test_two_classes_are_scored_for_the_rarer():
    model, y = fitted(RARE), RARE[500:]
    score, shares = score_model(model, [(X[500:], y)]), model.predict_proba(X[500:])
    bad, true = shares[:, 0], y == "bad"
    assert score["positive"] == "bad"
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(true, bad))
    assert score["average_precision"] == pytest.approx(metrics.average_precision_score(true, bad))
    assert score["log_loss"] == pytest.approx(metrics.log_loss(y, shares))
    tenths = answers.quantile_bins(bad, 10)
    gaps = sum(abs((bad - true)[tenths == tenth].sum()) for tenth in range(10))
    assert score["calibration_error"] == pytest.approx(gaps / len(y), abs=0.002)
    assert len(score["thresholds"]) > 2
    for one in score["thresholds"]:
        assert one["recall"] == pytest.approx(metrics.recall_score(true, bad >= one["threshold"]))


def test_many_classes_in_batches_one_of_them_new(monkeypatch):
    y = np.digitize(SIGNAL, [-1, 1]) * 2
    model, shares = fitted(y), fitted(y).predict_proba(X[500:])
    score = score_model(model, [(X[500:], y[500:])])
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(y[500:], shares, multi_class="ovr"))
    y[-50:] = 1
    whole = score_model(model, [(X[500:], y[500:])])
    assert score_model(model, [(X[500:900], y[500:900]), (X[900:], y[900:])]) == whole
    monkeypatch.setattr(answers, "_RANKED_ROWS", 500)
    sampled = score_model(model, [(X[500:900], y[500:900]), (X[900:], y[900:])])
    assert sampled["accuracy"] == whole["accuracy"] == model.score(X[500:], y[500:])
    assert 0 < abs(sampled["auc"] - whole["auc"]) < 0.05


def test_numbers():
    model = artgrove.FuzzyARTMAPRegressor(random_state=0).fit(X[:300], SIGNAL[:300])
    score, y, predicted = (
        score_model(model, [(X[300:], SIGNAL[300:])]),
        SIGNAL[300:],
        model.predict(X[300:]),
    )
    assert score["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert score["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert score["baseline"]["rmse"] == pytest.approx(y.std())
    assert score["baseline"]["hit_rate"] == pytest.approx(0.9)


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_margin_goes_by_the_units_and_not_the_rows(repeats):
    jackknife = Jackknife(np.arange(len(SIGNAL)).repeat(repeats))
    margin = jackknife.margin(jackknife.mean(SIGNAL.repeat(repeats)))
    assert margin == pytest.approx(1.96 * SIGNAL.std() / len(SIGNAL) ** 0.5, rel=0.25)


def test_thresholds_and_probabilities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(X).with_columns(y=RARE).write_csv("a.csv")
    train = "train", "a.csv", "--target", "y", "--model", "artmap", "--out", "m"
    for flags, label in [((), "bad"), (("--positive", "good"), "good")]:
        assert f"{label!r} from" in run(*train, *flags).out
        table = run("predict", "m", "a.csv", "--probabilities", "--threshold", 0.2).table()
        assert table.columns[-2:] == ["probability_bad", "probability_good"]
        reached = table[f"probability_{label}"].cast(float) >= 0.2
        assert 0 < reached.mean() < 1 and reached.equals(table["prediction"] == label)
    assert "'bad', 'good'; not 'fair'" in refusal(*train, "--positive", "fair")
    assert "from 0 to 1" in refusal("predict", "m", "a.csv", "--threshold", 20)
    artgrove.save(fitted(np.digitize(SIGNAL, [-1, 1])), "three")
    assert "has 3" in refusal("predict", "three", "a.csv", "--threshold", 0.2)
