"""The 1994 paper's Figure 1: its three systems, beside our defaults, xcsf and a forest."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xcsf
from harness import show
from sklearn.ensemble import RandomForestRegressor

from artgrove import FuzzyARTMAPRegressor, PASSRegressor
from artgrove.datasets import pattern_task

WIDTH = 0.3
LOWS = np.linspace(0, 1 - WIDTH, 15)


def ours(build, test_mode=False, **settings):
    def intervals(X, y, unseen, targets, seed):
        model = build(**{"width": WIDTH, "random_state": seed} | settings).fit(X, y)
        return (
            model.predict_and_reinforce(unseen, targets)
            if test_mode
            else model.predict_interval(unseen)
        )

    return intervals


def new_xcsf(bits, outputs, size, trials, seed):
    return xcsf.XCS(
        x_dim=bits,
        y_dim=outputs,
        n_actions=1,
        omp_num_threads=1,
        random_state=seed,
        pop_size=size,
        max_trials=trials,
        perf_trials=trials,
        condition={"type": "ternary", "args": {"bits": 1}},
        prediction={"type": "constant"},
    )


def on_windows(predict):
    """A peer learns, for each of 15 windows, whether the outcome is in it, and takes the best."""

    def intervals(X, y, unseen, targets, seed):
        inside = (y[:, None] >= LOWS) & (y[:, None] <= LOWS + WIDTH)
        lows = LOWS[predict(X * 1.0, inside * 1.0, unseen * 1.0, seed).argmax(axis=1)]
        return np.column_stack([lows, lows + WIDTH])

    return intervals


def forest(X, inside, unseen, seed):
    model = RandomForestRegressor(min_samples_leaf=10, max_features=0.5, random_state=seed)
    return model.fit(X, inside).predict(unseen)


def classifier_system(size):
    def predict(X, inside, unseen, seed):
        model = new_xcsf(X.shape[1], len(LOWS), size, 20_000, seed)
        return model.fit(X, inside, verbose=False).predict(unseen, cover=inside.mean(axis=0))

    return predict


PAPER, DEFAULT, PEER = "#d98a1f", "#2a6fbb", "#8a8a8a"
METHODS = {
    "ARTMAP, fast learning": (PAPER, ours(FuzzyARTMAPRegressor.classic, beta=1.0)),
    "ARTMAP, slow, ρb = 2/3 (width 1/3)": (PAPER, ours(FuzzyARTMAPRegressor.classic, width=1 / 3)),
    "ARTMAP, slow, ρb = 0.7": (PAPER, ours(FuzzyARTMAPRegressor.classic)),
    "PASS, test mode": (PAPER, ours(PASSRegressor.classic, test_mode=True)),
    "PASS, predict": (PAPER, ours(PASSRegressor.classic)),
    "default ARTMAP": (DEFAULT, ours(FuzzyARTMAPRegressor)),
    "default PASS": (DEFAULT, ours(PASSRegressor)),
    "xcsf, 50 rules": (PEER, on_windows(classifier_system(50))),
    "xcsf, 500 rules": (PEER, on_windows(classifier_system(500))),
    "random forest": (PEER, on_windows(forest)),
}


def hit_rates(source, method, seeds):
    rates = []
    for seed in range(1000, 1000 + seeds):
        rng = np.random.default_rng(seed)
        train, (unseen, y) = source.sample(500, rng), source.sample(5000, rng)
        low, high = method(*train, unseen, y, seed).T
        rates.append(100 * np.mean((low <= y) & (y <= high)))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path("docs/images/diffuse.png"))
    options = parser.parse_args()
    figure, frames = plt.subplots(1, 3, figsize=(11, 4.2), sharey=True, layout="constrained")
    table = {"system": [*METHODS, "optimum"]}
    for task, axes in zip(("I", "II", "III"), frames, strict=True):
        source = pattern_task(task)
        rates = [hit_rates(source, method, options.seeds) for _, method in METHODS.values()]
        optimum = 100 * source.optimal_hit_rate(WIDTH)
        table[task] = [*np.mean(rates, axis=1), optimum]
        style = {
            "patch_artist": True,
            "medianprops": {"color": "black"},
            "flierprops": {"markersize": 3},
        }
        boxes = axes.boxplot(rates, orientation="horizontal", widths=0.6, **style)["boxes"]
        for box, (colour, _) in zip(boxes, METHODS.values(), strict=True):
            box.set_facecolor(colour)
        line = axes.axvline(optimum, color="black", linestyle="--", linewidth=1)
        axes.set(title=f"Task {task}", xlabel="outcomes inside the interval, %")
        axes.grid(axis="x", alpha=0.3)
    frames[0].set_yticks(range(1, len(METHODS) + 1), METHODS)
    frames[0].invert_yaxis()
    labels = ["classic presets", "our defaults", "peers", "optimum at width 0.3"]
    figure.legend(
        [boxes[0], boxes[5], boxes[-1], line],
        labels,
        loc="outside upper center",
        ncols=4,
        frameon=False,
    )
    figure.savefig(options.out, dpi=110)
    show("Mean hit rate, %", table, digits=1)


if __name__ == "__main__":
    main()
