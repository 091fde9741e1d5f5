"""The models whose files are kept in `formats/N/rich/`, and the answers kept beside them.

A new format adds its folder by running this module. Files of a released format never change.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import artgrove
from artgrove import (
    FuzzyART,
    FuzzyARTMAPClassifier,
    FuzzyARTMAPRegressor,
    GroveClassifier,
    GroveRegressor,
    HierarchyClassifier,
    HierarchyClusterer,
    PASSRegressor,
    StepwiseSelector,
)

FOLDER = Path(__file__).parent / "formats"
TABLE = pl.read_csv(FOLDER / "rows.csv.gz", try_parse_dates=True)
X = TABLE.drop("kind", "amount")
KINDS, AMOUNTS = TABLE["kind"].to_numpy(), TABLE["amount"].to_numpy()
LEARNED, LATER, ASKED = slice(400), slice(400, 1100), slice(1100, None)
TAXONOMY = {"cold": ["ice", "snow"], "warm": {"wet": ["rain", "mist"], "sun": None}}


def target_for(model):
    return AMOUNTS if hasattr(model, "predict_interval") else KINDS


def fitted(model):
    return model.fit(X[LEARNED], target_for(model)[LEARNED])


def updated(model):
    """Later rows bring a new class, new levels and a wider range."""
    return fitted(model).partial_fit(X[LATER][:200], target_for(model)[LATER][:200])


def young(model):
    return model.partial_fit(X[:30], KINDS[:30]).partial_fit(X[30:70], KINDS[30:70])


def challenged(model):
    """Stopped just after the labels change, while the old and the new trees both learn."""
    fitted(model).partial_fit(X[LATER][:256], KINDS[LATER][:256])
    return model.partial_fit(X[LATER][256:320], np.roll(KINDS[LATER][256:320], 1))


CASES = {
    "grove": (GroveClassifier(12), fitted),
    "grove-updated": (GroveClassifier(3, class_weight="balanced"), updated),
    "grove-young": (GroveClassifier(3), young),
    "grove-challenged": (GroveClassifier(3, drift=True), challenged),
    "grove-classic": (GroveClassifier.classic(class_weight={"ice": 3}), fitted),
    "grove-regressor": (GroveRegressor(12), updated),
    "pruned": (HierarchyClassifier(leaf_rows=8), updated),
    "tuned": (HierarchyClassifier("tune_and_descend", leaf_rows=8), fitted),
    "pruned-classic": (HierarchyClassifier.classic(), fitted),
    "tuned-classic": (HierarchyClassifier.classic(strategy="tune_and_descend"), fitted),
    "selected": (HierarchyClassifier(leaf_rows=150, selector=StepwiseSelector(cv=2)), fitted),
    "taxonomy": (HierarchyClassifier(taxonomy=TAXONOMY), updated),
    "taxonomy-weighted": (HierarchyClassifier(taxonomy=TAXONOMY, class_weight={"ice": 4}), fitted),
    "taxonomy-classic": (HierarchyClassifier.classic(taxonomy=TAXONOMY), fitted),
    "estimators": (HierarchyClassifier(estimator=GroveClassifier(2), max_depth=1), fitted),
    "clusters": (HierarchyClusterer(0.1), fitted),
    "clusters-classic": (HierarchyClusterer.classic(), fitted),
    "artmap": (FuzzyARTMAPClassifier(), updated),
    "artmap-classic": (FuzzyARTMAPClassifier.classic(), fitted),
    "art": (FuzzyART(), updated),
    "art-classic": (FuzzyART.classic(), fitted),
    "artmap-regressor": (FuzzyARTMAPRegressor(n_voters=2), updated),
    "artmap-regressor-classic": (FuzzyARTMAPRegressor.classic(width=20), fitted),
    "pass": (PASSRegressor(), updated),
    "pass-classic": (PASSRegressor.classic(width=20), fitted),
    "selector": (StepwiseSelector(cv=3), fitted),
    "selector-classic": (StepwiseSelector.classic(cv=3), fitted),
}


def build(name):
    model, teach = CASES[name]
    return teach(type(model)(**model.get_params(deep=False)).set_params(random_state=0))


def answers(model):
    """Every kind of answer that a model gives, as arrays of numbers."""
    methods = ["predict_proba", "predict_interval", "novelty", "confidence"]
    methods += [] if hasattr(model, "classes_") else ["predict"]
    found = {name: getattr(model, name)(X[ASKED]) for name in methods if hasattr(model, name)}
    for name in ("novelty_threshold", "get_support"):
        if hasattr(model, name):
            found[name] = np.asarray(getattr(model, name)(), float)
    return found


if __name__ == "__main__":
    folder = FOLDER / sys.argv[1] / "rich"
    folder.mkdir(parents=True)
    expected = {}
    for case in CASES:
        artgrove.save(saved := build(case), folder / f"{case}.artgrove.npz")
        expected |= {f"{case}.{method}": value for method, value in answers(saved).items()}
    np.savez_compressed(folder / "answers.npz", **expected)
