"""Hit rates, rules and recovered schemata on the 1994 paper's tasks and on others like them."""

import argparse
import time
from collections import defaultdict

import numpy as np
from harness import show
from scipy.special import betainc

from artgrove import FuzzyARTMAPRegressor, PASSRegressor
from artgrove.datasets import PatternSource, pattern_task

WIDTH = 0.3
HUMPS = [(2, 6), (6, 6), (6, 2), (4, 9), (9, 4)]


def random_source(seed, bits, fixed, shares, shapes):
    """Disjoint schemata, each with some number in `fixed` of the first 14 bits set."""
    rng, patterns = np.random.default_rng([seed, bits]), []
    while len(patterns) < len(shares):
        schema = np.full(bits, "#")
        places = rng.choice(min(bits, 14), rng.choice(fixed), replace=False)
        schema[places] = rng.choice(["0", "1"], len(places))
        pattern = (shares[len(patterns)], "".join(schema), *shapes[len(patterns) % len(shapes)])
        try:
            patterns = list(PatternSource([*patterns, pattern]).patterns)
        except ValueError:  # it overlaps an earlier one
            continue
    return PatternSource(patterns)


TASKS = {
    **{name: lambda _, name=name: pattern_task(name) for name in ("I", "II", "III", "mixed")},
    "humped": lambda seed: random_source(seed, 12, [3, 4, 5], [0.15] * 5, HUMPS),
    "rare": lambda seed: random_source(
        seed, 16, [4, 5, 6], [0.03, 0.04, 0.15] * 2, [(1, 9), (9, 1), (12, 12)]
    ),
    "ten patterns": lambda seed: random_source(
        seed, 14, [5, 6], [0.08] * 10, [*HUMPS, (1, 6), (6, 1)]
    ),
    "100 bits": lambda seed: random_source(
        seed, 100, [4, 5, 6], [0.12] * 5, [(1, 6), (6, 1), (8, 8)]
    ),
    "noise": lambda _: PatternSource(n_bits=12),
}


def shortfall(source, X, ends):
    """Points below the optimum, from each interval's exact probability of a hit."""
    shapes, best = np.ones((len(X), 2)), np.full(len(X), WIDTH)
    for pattern in source.patterns:
        fixed = [place for place, symbol in enumerate(pattern.schema) if symbol != "#"]
        rows = (X[:, fixed] == [int(pattern.schema[place]) for place in fixed]).all(axis=1)
        shapes[rows], best[rows] = pattern[2:], pattern.best_hit_rate(WIDTH)
    held = np.diff(betainc(shapes[:, :1], shapes[:, 1:], ends.clip(0, 1)))[:, 0]
    return 100 * np.mean(best - np.nan_to_num(held))


def measure(task, rows, seeds, flip):
    results = defaultdict(list)
    for seed in seeds:
        source, rng = TASKS[task](seed), np.random.default_rng(seed)
        train, unseen = source.sample(rows, rng, flip), source.sample(5000, rng)[0]
        results["optimum"].append(100 * source.optimal_hit_rate(WIDTH))
        for name, kind in (("ARTMAP", FuzzyARTMAPRegressor), ("PASS", PASSRegressor)):
            start = time.process_time()
            model = kind(width=WIDTH, random_state=seed).fit(*train)
            results[f"{name} fit, s"].append(time.process_time() - start)
            results[f"{name} short by"].append(
                shortfall(source, unseen, model.predict_interval(unseen))
            )
        found = {rule.schema for rule in model.rules_}
        results["rules"].append(len(found))
        exact = [pattern.schema in found for pattern in source.patterns] or [not found]
        results["exact, %"].append(100 * np.mean(exact))
    return {"task": task} | {name: np.mean(values) for name, values in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--flip", type=float, default=0.0, help="share of training bits flipped")
    parser.add_argument("--only", nargs="*", default=list(TASKS), choices=TASKS)
    options = parser.parse_args()
    measure("I", 100, [0], 0.0)  # compiles
    seeds = range(1000, 1000 + options.seeds)
    rows = [measure(task, options.rows, seeds, options.flip) for task in options.only]
    show(f"{options.rows:,} rows. For noise, exact means that no rule is reported", rows)


if __name__ == "__main__":
    main()
