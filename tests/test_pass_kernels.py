"""The compiled parts of PASS, against plain versions."""

from itertools import combinations, product
from math import factorial, log

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import diffuse

from artgrove.classifier_system.kernels.auction import Phase, run_trials
from artgrove.classifier_system.kernels.population import (
    WORD,
    Constants,
    Space,
    empty_population,
    new_scratch,
)
from artgrove.classifier_system.system import translate
from artgrove.encoding.binning import Binning
from artgrove.encoding.schema import Schema
from artgrove.intervals.kernels import evidence
from artgrove.intervals.kernels.conditions import ANY, mix_outcomes
from artgrove.intervals.kernels.evidence import JOINT, OUTCOME, SHIFT, group_evidence
from artgrove.intervals.kernels.packing import pack
from artgrove.intervals.search import Sample, climbed, column_evidence, match

BITS = Space(np.full(6, 3), np.ones(6, bool), 0.3, 0.15, 0.85)
MASKS = {"#": ANY, "0": 1, "1": 2}


def population_of(schemata, centres, slots):
    population, count = empty_population(slots, 6), len(schemata)
    population.alive[:count], population.centre[:count] = True, centres
    population.masks[:count] = np.reshape([[MASKS[s] for s in one] for one in schemata], (-1, 6))
    population.strength[:count] = np.linspace(100, 300, count)
    return population


def present(population, rows, targets, phase, constants=None, seed=0):
    work, votes = (
        new_scratch(population, BITS, seed),
        np.zeros((len(rows), len(population.alive))),
    )
    data = np.array(rows, np.uint8), np.array(targets), np.arange(len(rows))
    run_trials(population, work, BITS, constants or Constants(), phase, *data, votes)
    return work, votes


def living(population):
    symbols = {mask: symbol for symbol, mask in MASKS.items()}
    slots = np.flatnonzero(population.alive)
    return {
        ("".join(map(symbols.get, population.masks[s])), round(population.centre[s], 3))
        for s in slots
    }


@pytest.mark.parametrize("constants", [Constants(), Constants(0.2, 0.5, 2.0, 3.0, 0.02, 90.0, 0.3)])
def test_auction_tax_and_reward_are_the_papers(constants):
    rng = np.random.default_rng(0)
    schemata = [
        "".join(rng.permutation([rng.choice(["0", "1"]), *rng.choice(list("01###"), 5)]))
        for _ in range(45)
    ]
    population = population_of(schemata, rng.random(45), 70)
    rows, targets = rng.integers(0, 2, (150, 6)), rng.random(150)
    start = population.masks[:45], population.centre[:45], population.strength[:45].copy()
    strength, winners = diffuse.trials(*start, 0.3, constants, 3, rows, targets, seed=7)
    _, votes = present(population, rows, targets, Phase(3, 10, 0.0), constants, seed=7)
    assert_allclose(population.strength[:45], strength)
    assert_allclose(votes[:, :45], winners)
    assert population.alive.sum() == 45


def test_the_index_follows_births_and_deaths_and_the_bound_attracts():
    rng, population = np.random.default_rng(0), empty_population(70, 6)
    work, _ = present(
        population, rng.integers(0, 2, (4000, 6)), rng.random(4000), Phase(5, 40, 1.0)
    )
    assert 40 <= population.alive.sum() == work.living[0] <= 52
    for column, bit, slot in product(range(6), range(2), range(70)):
        expected = population.alive[slot] and population.masks[slot, column] >> bit & 1
        assert work.index[column, bit, slot // WORD] >> slot % WORD & 1 == expected


SHARING = [
    [0, 1, *bits] for bits in ([0] * 4, [1] * 4, [0, 1] * 2, [1, 0] * 2, [0, 0, 1, 1], [1, 1, 0, 0])
]


def test_cover_waits_for_a_full_list_and_takes_the_median_strength():
    population = population_of(["1#####", "11####", "111###"], 0.5, 8)
    present(population, SHARING[:5], [0.8] * 5, Phase(5, 50, 1.0))
    assert population.alive.sum() == 3
    present(population, SHARING[5:], [0.8], Phase(5, 50, 1.0))
    assert ("01####", 0.8) in living(population)
    assert_allclose(
        sorted(population.strength[population.alive]), np.array([100, 200, 200, 300]) * 0.99**6
    )


def test_a_full_exception_list_explains_specialises_or_moves():
    found = set()
    for seed in range(40):
        population = population_of(["0#####"], 0.2, 8)
        present(population, SHARING, [0.8] * 6, Phase(5, 50, 1.0), seed=seed)
        found.add(frozenset(living(population)))
    parent = ("0#####", 0.2)
    assert {parent, ("01####", 0.8)} in found
    assert {("00####", 0.2)} in found
    assert {parent, ("0#####", 0.8)} in found


def test_the_genetic_algorithm_crosses_winners():
    population = population_of(["01####", "##00##"], 0.5, 40)
    present(population, [[0, 1, 0, 0, 0, 0]] * 400, [0.5] * 400, Phase(5, 30, 1.0))
    schemata = {schema for schema, _ in living(population)}
    assert any(schema[:2] != "##" and schema[2:4] != "##" for schema in schemata)
    assert all(schema.endswith("##") for schema in schemata)


def test_bins_and_matches():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=300), rng.choice(list("abc"), 300).astype(object)])
    schema, matrix = Schema.learn(table)
    binning = Binning.learn(schema.columns, matrix)
    cuts, (numbers, levels) = binning.marks[0, : binning.sizes[0] - 2], binning.sizes
    matrix[:4] = [np.nan, np.nan], [cuts[3], -1], [1e9, 0], [-1e9, 0]
    bins = binning.assign(matrix)
    assert_array_equal(bins[:2], [[numbers - 1, levels - 1], [3, levels - 2]])
    assert_array_equal(bins[2:].T, [cuts.searchsorted(matrix[2:, 0]), matrix[2:, 1]])
    masks = np.where(rng.random((9, 2)) < 0.3, ANY, rng.integers(2**40, size=(9, 2)))
    assert_array_equal(match(bins, masks), [[diffuse.matches(m, b) for b in bins] for m in masks])
    finer = Binning.learn(schema.columns, np.vstack([matrix[4:], matrix[4:] * [3, 1]]))
    low_a = np.array([[2**16 - 1, 1]])
    moved = match(finer.assign(matrix), translate(low_a, binning, finer))
    assert (moved == match(bins, low_a)).mean() > 0.97


def test_outcomes_mix_by_strength_and_move_by_their_shifts():
    rng = np.random.default_rng(0)
    knots, points = np.sort(rng.normal(size=12)), np.linspace(-3, 3, 20)
    outcomes, shifts = np.sort(rng.random((4, 12))), rng.normal(size=4)
    weights, cdf = rng.random((30, 4)) * (rng.random((30, 4)) < 0.5), np.empty((30, 20))
    weights[0] = 0
    mix_outcomes(weights, shifts, outcomes, knots, points, cdf)
    for row, found in zip(weights, cdf, strict=True):
        if row.any():
            mixed = np.interp(points - shifts[row > 0].sum(), knots, row @ outcomes / row.sum())
            assert_allclose(found, [0, *mixed[1:-1], 1])
        else:
            assert np.isnan(found).all()


def summed(scores, volume=1.0, kind=OUTCOME):
    return group_evidence(float(len(scores)), scores.sum(), scores @ scores, volume, kind)


@pytest.mark.parametrize("rows", [3, 40, 300])
def test_evidence_is_the_marginal_likelihood(rows):
    scores = np.random.default_rng(rows).normal(0.7, 0.4, rows)
    prior = evidence.MEAN_PRIOR_ROWS, evidence.VARIANCE_PRIOR_ROWS, evidence.PRIOR_VARIANCE
    assert summed(scores) == pytest.approx(diffuse.marginal_likelihood(scores, *prior), abs=0.05)


@pytest.mark.parametrize("kind", [SHIFT, OUTCOME, JOINT])
def test_a_climb_ends_where_no_single_change_helps(kind):
    rng = np.random.default_rng(kind)
    bins = rng.integers(0, 2, (400, 6)).astype(np.uint8)
    scores = rng.normal(size=400) * 0.7 + 1.5 * (bins[:, :3] == [1, 0, 1]).all(axis=1)
    scores -= scores.mean()

    def cost(rule):
        depth = (rule != ANY).sum()
        return depth * log(2 * 6) - log(factorial(depth))

    def worth(rule):
        inside, volume = (
            np.array([diffuse.matches(rule, row) for row in bins]),
            0.5 ** (rule != ANY).sum(),
        )
        if kind == SHIFT:
            return scores[inside].sum() ** 2 / (inside.sum() * (~inside).mean() + 1) / 2 - cost(
                rule
            )
        parts = summed(scores[inside], volume, kind), summed(scores[~inside], 1 - volume, kind)
        return sum(parts) - cost(rule)

    schema, matrix = Schema.learn(bins)
    sample = Sample(Binning.learn(schema.columns, matrix), bins, scores, rng)
    search = sample.search(kind, scores)
    rules, costs = climbed(search, sample.seeds(search, 12), True)
    assert_allclose(costs, [cost(rule) for rule in rules])
    assert max(rules.tolist(), key=lambda rule: worth(np.array(rule))) == [2, 1, 2, ANY, ANY, ANY]
    for rule, column, mask in product(rules, range(6), MASKS.values()):
        changed = np.where(np.arange(6) == column, mask, rule)
        assert (changed == ANY).all() or worth(changed) <= worth(rule) + 1e-5

    alone = [
        max(worth(np.where(own, mask, ANY)) for mask in (1, 2)) for own in np.eye(6, dtype=bool)
    ]
    assert_allclose(column_evidence(search) - log(6), alone)
    some = search._replace(candidates=np.isin(np.arange(6), [1, 4]))
    assert climbed(some, np.array([[ANY, ANY, 2, ANY, ANY, ANY]]), False)[0].tolist() == [
        [ANY, 1, 2, ANY, ANY, ANY]
    ]


@pytest.mark.parametrize("seed", range(5))
def test_packing_finds_the_best_disjoint_set(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(rng.normal(size=6).repeat(50), 0.5)
    starts = rng.integers(0, 250, 9)
    members = (np.arange(300) >= starts[:, None]) & (np.arange(300) < starts[:, None] + 50)
    overlap = members @ members.T

    def worth(chosen):
        rest = scores[~members[list(chosen)].any(axis=0)]
        return summed(rest) + sum(summed(scores[members[one]]) - 3 for one in chosen)

    sets = [
        s
        for size in range(4)
        for s in combinations(range(9), size)
        if overlap[np.ix_(s, s)].sum() == size
    ]
    groups = np.array([[50, scores[m].sum(), scores[m] @ scores[m], 0.1, -3] for m in members])
    whole, chosen = np.array([300, scores.sum(), scores @ scores, 1]), np.zeros(9, bool)
    assert pack(groups, overlap, whole, OUTCOME, 3, chosen) == pytest.approx(max(map(worth, sets)))
    assert tuple(np.flatnonzero(chosen)) == max(sets, key=worth)
