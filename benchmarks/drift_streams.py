"""Real and synthetic streams in time order, as arrays."""

import numpy as np
import pandas as pd
from river.datasets import synth

ROWS = 5000  # of a synthetic stream


def _arrays(*parts):
    """An equal number of rows from each of river's generators in turn."""
    rows = [row for part in parts for row in part.take(ROWS // len(parts))]
    return np.array([list(x.values()) for x, _ in rows], float), np.array([y for _, y in rows])


def class_streams(data):
    for name in ("outdoor", "gas", "electricity"):
        frame = pd.read_csv(data / "real" / f"{name}.csv.gz")
        labels = np.unique(frame.iloc[:, -1], return_inverse=True)[1]
        yield name, frame.iloc[:, :-1].to_numpy(float).copy(), labels
    generators = {
        "SEA": [synth.SEA(variant, noise=0.1, seed=variant) for variant in (0, 2, 3)],
        "Agrawal": [synth.Agrawal(rule, seed=rule, perturbation=0.05) for rule in (0, 2, 4)],
        "Sine": [synth.Sine(rule, seed=rule) for rule in range(4)],
        "STAGGER": [synth.STAGGER(rule, seed=rule) for rule in range(3)],
        "Hyperplane": [synth.Hyperplane(0, n_drift_features=5, mag_change=0.01)],
        "RandomRBFDrift": [synth.RandomRBFDrift(0, 0, 4, change_speed=0.001)],
        "LEDDrift": [synth.LEDDrift(n, 0.1, True, n_drift_features=n) for n in (0, 4)],
        "Waveform": [synth.Waveform(0)],
    }
    for name, parts in generators.items():
        X, y = _arrays(*parts)
        yield name, X, y.astype(int)


def number_streams():
    thirds, quarters = (ROWS // 3, 2 * ROWS // 3), (ROWS // 4, ROWS // 2, 3 * ROWS // 4)
    for kind, position in (("gra", thirds), ("gsg", thirds), ("lea", quarters)):
        yield f"FriedmanDrift, {kind}", *_arrays(synth.FriedmanDrift(kind, position, 500, seed=0))
