"""The 1994 paper's data source."""

import re

import numpy as np
import pytest
from scipy import stats

from artgrove.datasets import Pattern, PatternSource, pattern_task


def meets(X, schema):
    fixed = [place for place, symbol in enumerate(schema) if symbol != "#"]
    return (X[:, fixed] == [int(schema[place]) for place in fixed]).all(axis=1)


@pytest.mark.parametrize(("task", "rate"), [("I", 0.6213), ("II", 0.5965), ("III", 0.7255)])
def test_the_optima_are_the_papers(task, rate):
    assert pattern_task(task).optimal_hit_rate(0.3) == pytest.approx(rate, abs=1e-4)


@pytest.mark.parametrize("shape", [(2, 6), (30, 10), (1.01, 9), (0.5, 0.7), (1, 1), (500, 2)])
def test_the_best_interval_is_that_of_a_fine_search(shape):
    lows, outcome = np.linspace(0, 0.8, 20001), stats.beta(*shape)
    best = (outcome.cdf(lows + 0.2) - outcome.cdf(lows)).max()
    assert Pattern(1, "#", *shape).best_hit_rate(0.2) == pytest.approx(best, abs=1e-6)


def test_rows_follow_their_patterns():
    source = pattern_task("mixed")
    X, y = source.sample(20_000, random_state=0)
    noise = np.ones(len(y), bool)
    for share, schema, alpha, beta in source.patterns:
        rows = meets(X, schema)
        noise &= ~rows
        assert rows.mean() == pytest.approx(share, abs=0.01)
        assert stats.kstest(y[rows], stats.beta(alpha, beta).cdf).pvalue > 1e-3
    assert stats.kstest(y[noise], "uniform").pvalue > 1e-3


def test_noise_is_even_over_the_strings_that_no_schema_takes():
    X, _ = PatternSource([(0.1, "00##", 1, 2), (0.1, "1#1#", 2, 1), (0.1, "0111", 2, 2)]).sample(
        20_000, 0
    )
    noise = X[~(meets(X, "00##") | meets(X, "1#1#") | meets(X, "0111"))]
    counts = np.unique(noise, axis=0, return_counts=True)[1]
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > 1e-3


def test_noise_is_found_when_one_string_of_100_bits_is_left():
    schemata = ["1" * ones + "0" + "#" * (99 - ones) for ones in range(100)]
    X, _ = PatternSource([(0.005, schema, 1, 3) for schema in schemata]).sample(1000, 0)
    assert X.all(axis=1).mean() == pytest.approx(0.5, abs=0.06)


def test_flipped_bits_leave_the_outcomes_alone():
    (clean, y), (flipped, same) = (pattern_task("I").sample(2000, 0, flip) for flip in (0, 0.1))
    assert (clean != flipped).mean() == pytest.approx(0.1, abs=0.01)
    assert (y == same).all()


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ([(0.2, "0##", 1, 2), (0.2, "#1#", 2, 1)], "0## and #1# overlap"),
        ([(0.7, "0##", 1, 2), (0.7, "11#", 2, 1)], "add up to 1.4"),
        ([(1.2, "0##", 1, 2)], "share of 0##"),
        ([(0.4, "0#", 1, 2), (0.4, "1#", 2, 1)], "no string for noise"),
        ([(0.2, "0#", 1, 2), (0.2, "1##", 2, 1)], "'1##' must be 2 symbols"),
        ([(0.2, "0*", 1, 2)], "from 0, 1 and #"),
        ([(0.2, "0#", 0, 2)], "alpha and beta"),
        ([], "n_bits"),
    ],
)
def test_an_impossible_source_is_refused(patterns, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        PatternSource(patterns)
