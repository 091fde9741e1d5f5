"""Follow drift: when errors rise, raise new voters, and retire the old if the new do better."""

from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.grove.learner import Learner, Planter, begun
from artgrove.kernels.arrays import Longs
from artgrove.kernels.checks import require

_STEP = 64  # rows between looks at the error
_RECENT, _SETTLED = 50, 1000  # rows that the two running error rates remember
_ALARM = 3.5  # standard errors
_LEAD = 14  # errors that a challenger must save in order to take over
_HANDICAP = 0.25  # against it for each row on which only one of the two is right
_PATIENCE = 3000  # rows that it has for that


@dataclass
class Watch:
    rows: int = 0
    recent: float = 0.0
    settled: float = 0.0
    lowest: float = 1.0  # of the settled rate, so that slow drift is noticed too
    alarmed: bool = False
    lead: float = 0.0
    challenger: Learner | None = None

    def observe(self, errors: int, rows: int) -> bool:
        """Count the champion's errors on rows not yet learned. True when an alarm begins."""
        self.recent += (errors / rows - self.recent) * max(
            -np.expm1(-rows / _RECENT), rows / (self.rows + rows)
        )
        usual = min(self.settled, self.lowest)
        spread = np.sqrt(max(usual * (1 - usual), 0.02) / (2 * _RECENT))
        alarmed = bool(self.rows >= _RECENT and self.recent > usual + _ALARM * spread)
        self.rows += rows
        self.settled += (errors / rows - self.settled) * rows / min(self.rows, _SETTLED)
        if self.rows >= _SETTLED:
            self.lowest = min(self.lowest, self.settled)
        begins, self.alarmed = alarmed and not self.alarmed, alarmed
        return begins

    def check(self) -> None:
        require(self.rows >= 0, "drift")


def follow(champion: Learner, watch: Watch, batch: Batch, plant: Planter) -> tuple[Learner, Watch]:
    """Teach a batch to the champion and to any challenger. Returns whichever is champion then."""
    if watch.rows == 0 and 0 <= champion.held_out_score <= 1:
        # Without this, a change just after `fit` would set the usual error, and never alarm.
        known, error = min(int(champion.class_rows.sum()), _SETTLED), 1 - champion.held_out_score
        watch = Watch(known, recent=error, settled=error)
    for start in range(0, len(batch.labels), _STEP):
        rows = batch.take(slice(start, start + _STEP))
        errors = _errors(champion, rows)
        alarm = watch.observe(int(errors.sum()), len(rows.labels))
        if challenger := watch.challenger:
            saved = errors - _errors(challenger, rows)
            watch.lead = max(watch.lead + float(saved.sum() - _HANDICAP * abs(saved).sum()), 0.0)
            watch.challenger = challenger = challenger.taught(rows, plant)
            if watch.lead >= _LEAD:
                champion, watch = challenger, Watch()
                continue
            if challenger.class_rows.sum() > _PATIENCE:
                watch.challenger, watch.alarmed, watch.lowest = None, False, watch.settled
        if alarm and not (challenger and challenger.class_rows.sum() < 4 * _RECENT):
            watch.challenger, watch.lead = begun(rows, plant), 0.0
        champion = champion.taught(rows, plant)
    return champion, watch


def _errors(learner: Learner, batch: Batch) -> Longs:
    predicted = learner.ensemble.probabilities(batch.matrix).argmax(axis=1)
    return (predicted != batch.labels).astype(np.int64)
