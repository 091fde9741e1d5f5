"""Table 1 of Ruda and Snorrason (1996), redone on letter and soybean with the classic presets."""

import numpy as np
import pandas as pd
from harness import arguments, show
from sklearn.model_selection import train_test_split

from artgrove import FuzzyARTMAPClassifier, HierarchyClassifier

# Both are model-labelled groupings, written down before any run: by strokes, and by cause.
LETTERS = {
    "straight": {"upright": list("EFHILT"), "slanted": list("AKMNVWXYZ")},
    "curved": {"stemmed": list("BDJPRU"), "round": list("CGOQS")},
}
DISEASES = {
    "fungus": {
        "stem or root": [
            "diaporthe-stem-canker", "charcoal-rot", "rhizoctonia-root-rot", "phytophthora-rot",
            "brown-stem-rot",
        ],
        "leaf": [
            "powdery-mildew", "downy-mildew", "brown-spot", "phyllosticta-leaf-spot",
            "alternarialeaf-spot", "frog-eye-leaf-spot",
        ],
        "pod or seed": ["purple-seed-stain", "anthracnose", "diaporthe-pod-&-stem-blight"],
    },
    "other": {
        "bacteria": ["bacterial-blight", "bacterial-pustule"],
        "damage": ["cyst-nematode", "2-4-d-injury", "herbicide-injury"],
    },
}  # fmt: skip


def scores(X, y, taxonomy, rows, train, seeds):
    def models(seed):
        tree = HierarchyClassifier.classic
        return {
            "single network": FuzzyARTMAPClassifier.classic(),
            "given taxonomy": tree(taxonomy=taxonomy),
            "prune-and-grow": tree(random_state=seed),
            "tune-and-descend": tree(strategy="tune_and_descend", random_state=seed),
            "default hierarchy": HierarchyClassifier(random_state=seed),
        }

    results = []
    for seed in range(seeds):
        drawn = np.random.default_rng(seed).permutation(len(y))[:rows]
        seen, unseen = train_test_split(drawn, train_size=train, shuffle=False)
        results.append(
            {
                name: 100 * model.fit(X.iloc[seen], y[seen]).score(X.iloc[unseen], y[unseen])
                for name, model in models(seed).items()
            }
        )
    frame = pd.DataFrame(results)
    return {name: f"{column.mean():.1f} ± {column.sem():.1f}" for name, column in frame.items()}


def main():
    folder = arguments(__doc__).parse_args().data
    letter, soybean = (pd.read_csv(folder / f"{name}.csv.gz") for name in ("letter", "soybean"))
    letters, diseases = letter.pop("letter").to_numpy(), soybean.pop("Class").to_numpy()
    soybean = soybean.astype("category")
    cases = {
        "letter, 300 rows": (letter, letters, LETTERS, 300, 150, 50),
        "soybean, 300 rows": (soybean, diseases, DISEASES, 300, 150, 50),
        "letter, all rows": (letter, letters, LETTERS, 20_000, 16_000, 3),
        "soybean, all rows": (soybean, diseases, DISEASES, 683, 546, 20),
    }
    rows = [{"data": name} | scores(*case) for name, case in cases.items()]
    show("Accuracy ± standard error over seeds", rows)


if __name__ == "__main__":
    main()
