"""The base of classifiers that show their reasons, and abstain."""

from typing import Any

from artgrove.core import progress
from artgrove.core.classifier import Classifier
from artgrove.explain.reasons import Explanation
from artgrove.explain.wording import Question
from artgrove.novelty.abstention import AbstainMixin

_AT_ONCE = 2**14  # rows × classes


class ExplainingClassifier(Classifier, AbstainMixin):
    """Its state is a `Structure`."""

    def explain(self, X: Any) -> list[Explanation]:
        """For each row, the path and boxes that decided it, what counted, and the runner-up."""
        matrix, state, explanations = self._read(X), self.state_, []
        labels, step = state.classes.tolist(), max(_AT_ONCE // len(state.classes), 1)
        with progress.track("Explaining", len(matrix)) as advance, progress.listening(None):
            for start in range(0, len(matrix), step):
                rows = matrix[start : start + step]
                proba = self._probabilities(rows)
                question = Question.of(state.schema, labels, rows, proba, self._decide(rows))
                for row, evidence in enumerate(state.evidence(question)):
                    explanations.append(question.answered(row, evidence, proba[row]))
                    advance(1)
        return explanations
