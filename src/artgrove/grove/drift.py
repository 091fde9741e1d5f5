"""Follow drift: when errors rise, start new trees, and replace the old if the new do better."""

from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.grove.learner import Fitter, Learner, is_right, start_stream
from artgrove.kernels.arrays import Longs, Shorts

_STEP = 64  # rows between looks at the error
_RECENT, _SETTLED = 50, 1000  # rows that the two running error rates remember
_ALARM = 3.5  # standard errors
_LEAD = 14  # errors that a challenger must save in order to take over
_HANDICAP = 0.25  # against it for each row on which only one of the two is right
_PATIENCE = 3000  # rows that it has for that


@dataclass
class DriftDetector:
    rows: int = 0
    recent: float = 0.0
    settled: float = 0.0
    lowest: float = 1.0  # of the settled rate, so that slow drift is noticed too
    alarmed: bool = False
    lead: float = 0.0
    challenger: Learner | None = None

    def observe(self, errors: int, rows: int) -> bool:
        """Count the champion's errors on rows not yet learned. True when an alarm begins."""
        rate = max(-np.expm1(-rows / _RECENT), rows / (self.rows + rows))
        self.recent += (errors / rows - self.recent) * rate
        usual = min(self.settled, self.lowest)
        spread = np.sqrt(max(usual * (1 - usual), 0.02) / (2 * _RECENT))
        alarmed = bool(self.rows >= _RECENT and self.recent > usual + _ALARM * spread)
        self.rows += rows
        self.settled += (errors / rows - self.settled) * rows / min(self.rows, _SETTLED)
        if self.rows >= _SETTLED:
            self.lowest = min(self.lowest, self.settled)
        begins, self.alarmed = alarmed and not self.alarmed, alarmed
        return begins


def follow_drift(
    champion: Learner, detector: DriftDetector, batch: Batch, fit: Fitter
) -> tuple[Learner, DriftDetector]:
    """Teach a batch to the champion and to any challenger. Returns whichever is champion then."""
    if detector.rows == 0 and champion.held_out_score is not None:
        # Without this, a change just after `fit` would set the usual error, and never alarm.
        known, error = min(int(champion.class_rows.sum()), _SETTLED), 1 - champion.held_out_score
        detector = DriftDetector(known, recent=error, settled=error)
    for start in range(0, len(batch.labels), _STEP):
        rows = batch.take(slice(start, start + _STEP))
        errors, quantized = _errors(champion, rows)
        alarm = detector.observe(int(errors.sum()), len(rows.labels))
        if challenger := detector.challenger:
            own_errors, own_rows = _errors(challenger, rows)
            saved = errors - own_errors
            gain = float(saved.sum() - _HANDICAP * abs(saved).sum())
            detector.lead = max(detector.lead + gain, 0.0)
            detector.challenger = challenger = challenger.learn(rows, fit, own_rows)
            if detector.lead >= _LEAD:
                champion, detector = challenger, DriftDetector()
                continue
            if challenger.class_rows.sum() > _PATIENCE:
                detector.challenger, detector.alarmed = None, False
                detector.lowest = detector.settled
        if alarm and not (challenger and challenger.class_rows.sum() < 4 * _RECENT):
            since = rows.take(slice(_change_point(errors, detector.settled), None))
            detector.challenger, detector.lead = start_stream(since, fit), 0.0
        champion = champion.learn(rows, fit, quantized)
    return champion, detector


def _change_point(errors: Longs, usual: float) -> int:
    """The row from which errors most exceed a rate halfway between the usual one and their own."""
    excess = errors - (usual + errors.mean()) / 2
    return int(excess[::-1].cumsum()[::-1].argmax())


def _errors(learner: Learner, batch: Batch) -> tuple[Longs, Shorts]:
    """1 for each row that the learner gets wrong, and the rows as its trees take them."""
    rows = learner.ensemble.forest.quantizer.transform(batch.matrix)
    return 1 - is_right(learner.ensemble.probabilities(rows), batch).astype(np.int64), rows
