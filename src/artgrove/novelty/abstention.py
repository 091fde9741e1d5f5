"""The methods with which a model says "I don't know"."""

from numbers import Real
from typing import Any, Protocol

import numpy as np

from artgrove.core.bases import ClassifierMixin
from artgrove.core.estimator import Estimator
from artgrove.core.parallel import by_blocks
from artgrove.kernels.arrays import Doubles


class Scorer(Protocol):
    def novelty(self, matrix: Doubles) -> Doubles: ...

    def threshold(self, refusal_rate: float) -> float: ...


class AbstainMixin(Estimator):
    n_jobs: int | None

    def novelty(self, X: Any) -> Doubles:
        """How strange each row is: from 0 to 1, and above 1 if it lies far outside the data."""
        matrix = self._read(X)
        return by_blocks(self._scorer().novelty, matrix, self.n_jobs)

    def novelty_threshold(self, refusal_rate: float = 0.05) -> float:
        """The novelty above which `predict_or_abstain` refuses a row."""
        self._fitted()
        self._check_parameters()
        number = isinstance(refusal_rate, Real) and not isinstance(refusal_rate, bool)
        if not (number and 0 <= refusal_rate < 1):
            raise ValueError(
                f"refusal_rate must be at least 0 and below 1, such as 0.05; not {refusal_rate!r}."
            )
        return self._scorer().threshold(float(refusal_rate))

    def predict_or_abstain(self, X: Any, refusal_rate: float = 0.05) -> np.ndarray:
        """`predict` as an array of objects, with None for each row that is too strange to answer.

        `refusal_rate` is the share of familiar rows that may be refused, and no class should lose
        over twice that share. A classic flat network goes by its vigilance instead.
        """
        threshold, matrix = self.novelty_threshold(refusal_rate), self._read(X)
        answers = self._predict(matrix).astype(object)
        answers[by_blocks(self._scorer().novelty, matrix, self.n_jobs) > threshold] = None
        return answers

    def _scorer(self) -> Scorer:
        state = self.state_
        return state.reference_rows.scorer(state.schema, isinstance(self, ClassifierMixin))

    def _predict(self, matrix: Doubles) -> np.ndarray:
        raise NotImplementedError
