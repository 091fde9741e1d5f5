"""Models for raw tables that keep learning, show their reasons and say "I don't know"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from artgrove.art.classifier import FuzzyARTMAPClassifier as FuzzyARTMAPClassifier
    from artgrove.art.clusterer import FuzzyART as FuzzyART
    from artgrove.art.regressor import FuzzyARTMAPRegressor as FuzzyARTMAPRegressor
    from artgrove.classifier_system.regressor import PASSRegressor as PASSRegressor
    from artgrove.explain.rules.extraction import extract_rules as extract_rules
    from artgrove.grove.classifier import GroveClassifier as GroveClassifier
    from artgrove.grove.regressor import GroveRegressor as GroveRegressor
    from artgrove.hierarchy.classifier import HierarchyClassifier as HierarchyClassifier
    from artgrove.hierarchy.clusterer import HierarchyClusterer as HierarchyClusterer
    from artgrove.selection.selector import StepwiseSelector as StepwiseSelector
    from artgrove.store.file import load as load
    from artgrove.store.file import save as save
    from artgrove.store.onnx import to_onnx as to_onnx

# Imported on first use, so that `artgrove --help` does not wait for NumPy, Numba or scikit-learn.
_MODULES = {
    "FuzzyART": "art.clusterer",
    "FuzzyARTMAPClassifier": "art.classifier",
    "FuzzyARTMAPRegressor": "art.regressor",
    "GroveClassifier": "grove.classifier",
    "GroveRegressor": "grove.regressor",
    "HierarchyClassifier": "hierarchy.classifier",
    "HierarchyClusterer": "hierarchy.clusterer",
    "PASSRegressor": "classifier_system.regressor",
    "StepwiseSelector": "selection.selector",
    "extract_rules": "explain.rules.extraction",
    "load": "store.file",
    "save": "store.file",
    "to_onnx": "store.onnx",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("artgrove")
    if name in ("datasets", "partitions", "plot"):
        return import_module(f"artgrove.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'artgrove' has no attribute {name!r}")
    return getattr(import_module(f"artgrove.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
