"""From the scores of familiar rows to the score above which a row is refused."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs

_FEWEST_ROWS = 10  # of a class. With fewer, even its highest score is exceeded by over 10%
_USUAL, _MOST = 1.25, 2.0  # a class's share of refused rows, in refusal rates
_RISK = 0.05  # that a class's share is above _MOST


def pooled_threshold(scores: Doubles, weights: Doubles, refusal_rate: float) -> float:
    """The score that this share of new rows would exceed."""
    order = np.argsort(-scores, kind="stable")
    scores, weights = scores[order], weights[order]
    # A new row is as likely to fall in any of the n + 1 gaps between n scores.
    shares = weights.cumsum() / (weights.sum() + weights.mean())
    return min(float(np.interp(refusal_rate, np.r_[0, shares], np.r_[1, scores])), 1.0)


def class_threshold(scores: Doubles, labels: Longs, refusal_rate: float) -> float:
    """The least score at which no class has much more than this share of its rows refused.

    It is the greatest of the classes' one-sided tolerance limits (Wilks 1941).
    """
    counts, falling = np.bincount(labels), scores[np.lexsort((-scores, labels))]
    sizes, size_of = np.unique(counts, return_inverse=True)
    tolerated = np.array([binomial_quantile(_RISK, n, _MOST * refusal_rate) for n in sizes])[
        size_of
    ]
    ranks = np.minimum(tolerated, _USUAL * refusal_rate * counts).clip(1).astype(np.int64)
    places = counts.cumsum() - counts + ranks - 1
    return float(falling[places[counts >= _FEWEST_ROWS]].max(initial=0))


def binomial_quantile(level: float, trials: int, probability: float) -> int:
    """As `scipy.stats.binom.ppf`, whose import would slow `artgrove predict`."""
    if not 0 < probability < 1:
        return trials * (probability > 0)
    hits = np.arange(trials)
    ratios = np.log((trials - hits) / (hits + 1) * (probability / (1 - probability)))
    masses = np.exp(trials * np.log1p(-probability) + np.r_[0, ratios.cumsum()])
    return int(masses.cumsum().searchsorted(level))
