"""The base of every estimator: the classic preset, raw input, and one object for fitted state."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from artgrove.core.bases import BaseEstimator, RegressorMixin
from artgrove.core.history import History
from artgrove.core.level_counts import LevelCounts
from artgrove.core.parameters import check_parameters
from artgrove.core.profile import FEWEST_ROWS, Profile
from artgrove.encoding.rows import check_index
from artgrove.encoding.schema import Schema
from artgrove.io.options import Origin
from artgrove.io.text import listed
from artgrove.kernels.arrays import Doubles


@dataclass
class State:
    """All that an estimator has learned. `store/parts.py` says what its file keeps.

    `fit` builds a new state and assigns it last, and `partial_fit` checks all input before it
    changes one, so a failed call leaves the model as it was.
    """

    schema: Schema
    origin: Origin | None = field(default=None, kw_only=True)  # if it was learned from a file
    trainable: bool = field(default=True, kw_only=True)  # False if its file had no training section
    profile: Profile | None = field(default=None, kw_only=True)  # format 1 has none
    level_counts: LevelCounts | None = field(default=None, kw_only=True)  # nor these
    history: History | None = field(default=None, kw_only=True)  # which the commands write

    def all_level_counts(self) -> LevelCounts | None:
        return self.level_counts

    def check_common(self) -> None:
        """`check`, for the fields that every state has."""
        self.schema.check()
        if self.profile:
            self.profile.check(self.schema)
        if self.level_counts:
            self.level_counts.check(self.schema)
        if self.history:
            self.history.check()

    def check(self) -> None:
        """Raise ValueError unless kernels can safely use this state, which came from a file."""
        raise NotImplementedError

    def check_training(self) -> None:
        """The same for the fields that only `partial_fit` reads."""


class Estimator(BaseEstimator):
    """A subclass is a dataclass whose fields are its parameters."""

    _classic: ClassVar[dict[str, Any]]
    random_state: Any
    state_: Any

    @classmethod
    def classic(cls, **overrides: Any) -> Self:
        """This estimator as its paper has it, with any parameters overridden."""
        return cls(**(cls._classic | overrides))

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema.inputs)

    @property
    def feature_names_in_(self) -> np.ndarray:
        schema = self._fitted().schema
        if not schema.named:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(schema.names, dtype=object)

    def _fitted(self) -> Any:
        try:
            return self.state_
        except AttributeError:
            raise _not_fitted(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            ) from None

    def _trainable(self) -> Any:
        """The state that `partial_fit` goes on from, or None at the start of a stream."""
        state = getattr(self, "state_", None)
        if state is not None and not state.trainable:
            raise _not_fitted(
                f"This {type(self).__name__} was saved without its training section, so it can "
                "only predict. Use the full model file, or call fit."
            )
        return state

    @property
    def _derives(self) -> bool:
        """Whether the model learns from derived columns and words. It then has `text_features`."""
        return False

    def _learn_schema(self, X: Any) -> tuple[Schema, Doubles]:
        text = getattr(self, "text_features", None)
        return Schema.learn(X, self._derives, () if text is None else text)

    def _read(self, X: Any) -> Doubles:
        matrix = self._fitted().schema.read(X, type(self).__name__)
        self._warn_of_shift(self.state_, matrix)
        return matrix

    def _warn_of_batch(
        self, state: Any, matrix: Doubles, usual: Callable[[], bool] = lambda: True
    ) -> None:
        """Before an update. Unless its targets are the `usual` ones, its columns may differ."""
        if not getattr(self, "drift", False):
            self._warn_of_shift(state, matrix, usual)

    def _warn_of_shift(
        self, state: Any, matrix: Doubles, usual: Callable[[], bool] = lambda: True
    ) -> None:
        if len(matrix) < FEWEST_ROWS or not (state and state.profile):
            return
        if (shifts := state.profile.gross_shifts(state.schema, matrix)) and usual():
            found = listed(f"{one.column!r} ({one.cause})" for one in shifts)
            message = (
                f"Columns have shifted since training: {found}. In the first, {shifts[0].detail}"
            )
            warnings.warn(message, stacklevel=4)

    @contextmanager
    def _profiling(self, earlier: Any, matrix: Doubles) -> Iterator[None]:
        """Around the learning of some rows. `earlier` is the state it goes on from, or None."""
        yield
        state = self.state_  # which may be a new one, even in an update
        if earlier is None:
            state.profile, state.level_counts = Profile.learn(state.schema, matrix), LevelCounts()
        else:
            state.origin, state.history = earlier.origin, earlier.history
            profile = state.profile or earlier.profile
            state.profile = profile and profile.updated(matrix)
            state.level_counts = earlier.level_counts
        if state.level_counts:
            state.level_counts.add(state.schema, matrix)

    def _generator(self) -> np.random.Generator:
        seed = self.random_state
        if not isinstance(seed, Integral):
            from sklearn.utils import check_random_state

            seed = check_random_state(seed).randint(2**31)
        return np.random.default_rng(seed)

    _check_parameters = check_parameters

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "state_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        check_index(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)


def _not_fitted(message: str) -> Exception:
    """A ValueError, and one that `hasattr` and `dir` pass over."""
    from sklearn.exceptions import NotFittedError

    return NotFittedError(message)


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, with this seed wherever the user has set none."""
    from sklearn.base import clone

    copy = clone(estimator)
    unset = [name for name, value in copy.get_params().items() if value is None]
    unseeded = [name for name in unset if name.rpartition("__")[2] == "random_state"]
    return copy.set_params(**dict.fromkeys(unseeded, seed))
