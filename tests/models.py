"""Every model, for the invariants that hold for all of them, and small tables to learn."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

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
from artgrove.store.codec import to_data
from artgrove.store.packing import arrays_in

# Of every label that the tests and scikit-learn's checks use.
TAXONOMY = {"plain": [0, 1, "one"], "other": [-1, *range(2, 60), "two", "three", "true", "false"]}
CLASSIFIERS = [
    FuzzyARTMAPClassifier(),
    FuzzyARTMAPClassifier.classic(),
    GroveClassifier(12),
    GroveClassifier.classic(),
    HierarchyClassifier(),
    HierarchyClassifier.classic(strategy="tune_and_descend"),
]
PLAIN_CLASSIFIERS = list(CLASSIFIERS)  # which take any label, and forget no class
CLASSIFIERS += [GroveClassifier(4, drift=True), HierarchyClassifier(taxonomy=TAXONOMY)]
FOREIGN = HierarchyClassifier(estimator=LogisticRegression(), max_depth=3)
OTHERS = [FuzzyART(), HierarchyClusterer(), StepwiseSelector(cv=3)]
REGRESSORS = [
    PASSRegressor(),
    PASSRegressor.classic(width=0.5),
    FuzzyARTMAPRegressor(width=0.5, n_voters=2),
    FuzzyARTMAPRegressor.classic(),
    GroveRegressor(12),
    GroveRegressor.classic(width=0.5),
]
SAVED = CLASSIFIERS + REGRESSORS + OTHERS  # a model file holds only our own estimators
MODELS = [*SAVED, FOREIGN]
STREAMING = [model for model in MODELS if hasattr(model, "partial_fit")]


def name_of(model):
    """The class, and the first few parameters that differ from their defaults."""
    defaults = type(model)().get_params(deep=False)
    changed = [name for name, value in model.get_params(False).items() if value != defaults[name]]
    return "-".join([type(model).__name__, *changed[:3]])


def seeded(model, seed=0):
    return clone(model).set_params(random_state=seed)


def raw_table(rows=300, seed=0):
    """Numbers, text, a categorical, booleans, dates and missing cells. Labels are 0, 1 and 2."""
    generator = np.random.default_rng(seed)
    size = generator.normal(50, 10, rows)
    colour = generator.choice(["red", "green", "blue"], rows)
    X = pd.DataFrame(
        {
            "size": size,
            "colour": colour,
            "grade": pd.Categorical(generator.integers(1, 4, rows)),
            "member": generator.random(rows) < 0.5,
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(0, 900, rows), "D"),
            "noise": np.where(generator.random(rows) < 0.1, np.nan, generator.random(rows)),
        }
    )
    return X, np.where(colour == "red", 2, size > 50)


def sloped(rows, seed=0, noise=0.0):
    generator = np.random.default_rng(seed)
    X = generator.random((rows, 5))
    return X, ((X[:, 0] + X[:, 1] > 1) ^ (generator.random(rows) < noise)).astype(int)


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, np.exp(3 * X[:, 0] + rng.normal(size=rows) * (0.1 + X[:, 1] / 2))


def stream(model, X, y, size=50):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def inside(ends, y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


def bytes_in_file(model):
    """Of all arrays that are saved, before compression."""
    return sum(array.nbytes for array in arrays_in(to_data(model)))


def outputs(model, X):
    """The most detailed answer that a model gives, as an array."""
    for method in ("predict_proba", "predict_interval", "predict", "transform"):
        if hasattr(model, method):
            return np.asarray(getattr(model, method)(X))
    raise TypeError(model)
