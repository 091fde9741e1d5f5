"""One hierarchy beside scikit-learn's decision tree, and selection at each node."""

import numpy as np
import pandas as pd
from accuracy import compare, trials
from coarse_tables import SURVEYS, UNSEEN_SURVEYS, generated, surveys, unseen_generated
from harness import Table, arguments, tables

PLAIN, SELECTED, TREE = "hierarchy", "hierarchy+select", "tree"


def with_noise(table, count, seed=0):
    """More columns: normal, uniform and shuffled copies of its own, in turn."""
    generator, (rows, columns) = np.random.default_rng(seed), table.X.shape
    kinds = (
        lambda _: generator.normal(size=rows),
        lambda _: generator.random(rows),
        lambda place: table.X.iloc[:, place % columns].array[generator.permutation(rows)],
    )
    noise = {f"noise {place}": kinds[place % 3](place) for place in range(count)}
    X = pd.concat([table.X, pd.DataFrame(noise)], axis=1)
    return Table(table.name, X, table.y, table.task, table.train_rows)


def show_slowest(means):
    times = means["fit ms"].unstack()
    print(f"\nSelection takes at most {max(times[SELECTED] / times[PLAIN]):.1f} times as long.")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--parts", nargs="*", default=["suite", "noise", "coarse"])
    options = parser.parse_args()
    suite, seeds = list(tables(options.data, only=options.only)), options.seeds
    for name in (PLAIN, SELECTED):  # compiling is not part of the timing
        next(trials(with_noise(next(generated()), 20), name, 1, 0))
    if "suite" in options.parts:
        show_slowest(compare("The suite", suite, [TREE, PLAIN, SELECTED], seeds))
    for count in (20, 200) if "noise" in options.parts else ():
        noisy = [with_noise(table, count, seed) for seed, table in enumerate(suite)]
        show_slowest(compare(f"With {count} noise columns", noisy, [PLAIN, SELECTED], seeds))
    if "coarse" in options.parts:
        compare("Generated", generated(), [TREE, PLAIN], seeds)
        compare("Generated, kept back", unseen_generated(), [TREE, PLAIN], seeds)
        compare("Surveys", surveys(SURVEYS), [TREE, PLAIN], seeds)
        compare("Surveys, kept back", surveys(UNSEEN_SURVEYS), [TREE, PLAIN], seeds)


if __name__ == "__main__":
    main()
