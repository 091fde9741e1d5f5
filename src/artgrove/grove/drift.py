"""Follow drift: when errors rise, start new trees, and replace the old if the new do better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import expm1, sqrt

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.grove.learner import Fitter, Learner, start_stream
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.single_row_kernels import errors_of
from artgrove.kernels.arrays import Longs

STEP = 64  # rows between looks at the error
_RECENT, _SETTLED = 50, 1000  # rows that the two running error rates remember
_ALARM = 3.5  # standard errors
_LEAD = 14  # errors that a challenger must save in order to take over
_HANDICAP = 0.25  # against it for each row on which only one of the two is right
_FEW_MISSES = 0.1  # of the rows
_TRIAL = 200  # rows that it has before another alarm replaces it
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

    def learners(self, champion: Learner) -> list[Learner]:
        return [champion, self.challenger] if self.challenger else [champion]

    def after(
        self, champion: Learner, errors: Longs, uncounted: int
    ) -> tuple["DriftDetector", bool]:
        """With each learner's errors on rows not yet learned. Also whether an alarm begins.

        The learners have not yet counted so many rows, these among them.
        """
        new = replace(self)
        if self.rows == 0 and champion.held_out_score is not None:
            # Without this, a change just after `fit` would set the usual error, and never alarm.
            new.rows = min(int(champion.class_rows.sum()), _SETTLED)
            new.recent = new.settled = 1 - champion.held_out_score
        if not errors.size:
            return new, False
        alarm = new._observe(int(np.count_nonzero(errors[0])), errors.shape[1])
        if self.challenger:
            saved = errors[0] - errors[1]
            gain = float(saved.sum() - _HANDICAP * np.count_nonzero(saved))
            new.lead = max(self.lead + gain, 0.0)
            alarm = alarm and int(self.challenger.class_rows.sum()) + uncounted >= _TRIAL
        return new, alarm

    def after_pending(
        self, champion: Learner, pending: PendingRows
    ) -> tuple["DriftDetector", bool]:
        """While the short-term memory puts the voters right, new ones would only cost time."""
        new, alarm = self.after(champion, pending.new_errors, pending.count)
        if alarm and pending.new_misses < _FEW_MISSES * (pending.count - pending.observed):
            new.alarmed = alarm = False
        return new, alarm

    @property
    def is_won(self) -> bool:
        return self.challenger is not None and self.lead >= _LEAD

    def _observe(self, errors: int, rows: int) -> bool:
        """True when an alarm begins."""
        rate = max(-expm1(-rows / _RECENT), rows / (self.rows + rows))
        self.recent += (errors / rows - self.recent) * rate
        usual = min(self.settled, self.lowest)
        spread = sqrt(max(usual * (1 - usual), 0.02) / (2 * _RECENT))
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
    for start in range(0, len(batch.labels), STEP):
        rows, learners = batch.take(slice(start, start + STEP)), detector.learners(champion)
        quantized = [one.ensemble.forest.quantizer.transform(rows.matrix) for one in learners]
        shares = [one.ensemble.shares(own) for one, own in zip(learners, quantized, strict=True)]
        errors = np.array([errors_of(own, rows.labels, rows.targets is not None) for own in shares])
        after = detector.after(champion, errors, len(rows.labels))
        learners = [one.learn(rows, fit, own) for one, own in zip(learners, quantized, strict=True)]
        champion, detector = _decide(learners, *after, rows, errors[0], fit)
    return champion, detector


def follow_pending(
    champion: Learner, detector: DriftDetector, batch: Batch, fit: Fitter, pending: PendingRows
) -> tuple[Learner, DriftDetector]:
    """The same for the batch of pending rows, which the trees have learned."""
    after = detector.after_pending(champion, pending)
    learners = enumerate(detector.learners(champion))
    learned = [one.learn(batch, fit, votes=pending.votes_of(at, one)) for at, one in learners]
    latest = slice(max(pending.count - STEP, 0), pending.count)
    return _decide(learned, *after, batch.take(latest), pending.errors[0, latest], fit)


def _decide(
    learners: Sequence[Learner],
    detector: DriftDetector,
    alarm: bool,
    rows: Batch,
    errors: Longs,
    fit: Fitter,
) -> tuple[Learner, DriftDetector]:
    """Once the learners have had these rows, on which the champion made these errors."""
    if detector.is_won:
        return learners[1], DriftDetector()
    if detector.challenger:
        detector.challenger = learners[1]
        if learners[1].class_rows.sum() > _PATIENCE:
            detector.challenger, detector.alarmed, detector.lowest = None, False, detector.settled
    if alarm:
        since = rows.take(slice(_change_point(errors, detector.settled), None))
        detector.challenger, detector.lead = start_stream(since, fit), 0.0
    return learners[0], detector


def _change_point(errors: Longs, usual: float) -> int:
    """The row from which errors most exceed a rate halfway between the usual one and their own."""
    excess = errors - (usual + errors.mean()) / 2
    return int(excess[::-1].cumsum()[::-1].argmax())
