"""The base classes from scikit-learn, or empty ones for a process that only answers.

Importing scikit-learn would be the slowest step of a short `artgrove predict`, which calls
nothing of it. Every other program gets the real classes.
"""

from typing import TYPE_CHECKING

from artgrove import core

if TYPE_CHECKING or not core.only_answers:
    from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin
    from sklearn.utils.metaestimators import available_if
else:

    class BaseEstimator: ...

    class ClassifierMixin: ...

    class ClusterMixin: ...

    class RegressorMixin: ...

    def available_if(check: object) -> object:
        return lambda method: method


__all__ = ["BaseEstimator", "ClassifierMixin", "ClusterMixin", "RegressorMixin", "available_if"]
