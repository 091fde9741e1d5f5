"""20 rules beside a tree of 20 leaves on the real tables, with and without class weights."""

import numpy as np
import pandas as pd
from harness import arguments, show
from real_tables import real_tables
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from artgrove import GroveClassifier, GroveRegressor, extract_rules

SIZE = 20
GROUPS = ["classification", "regression"]


def scores(table, one_hot, train, test, **weighting) -> dict:
    X, y, X_test, truth = table.X.iloc[train], table.y[train], table.X.iloc[test], table.y[test]
    grove, tree = (
        (GroveRegressor, DecisionTreeRegressor)
        if table.numeric
        else (GroveClassifier, DecisionTreeClassifier)
    )
    model = grove(random_state=0, **weighting).fit(X, y)
    tree = tree(max_leaf_nodes=SIZE, random_state=0, **weighting).fit(one_hot[train], y)
    answers = {
        "list": extract_rules(model, X, y, SIZE).predict(X_test),
        "tree": tree.predict(one_hot[test]),
        "grove": model.predict(X_test),
    }
    metric = r2_score if table.numeric else balanced_accuracy_score
    found = {name: metric(truth, own) for name, own in answers.items()}
    if weighting:
        rare = pd.Series(table.y).value_counts().index[-1]
        for name in ("list", "grove"):
            found[f"{name}'s recall"] = np.mean(answers[name][truth == rare] == rare)
    elif not table.numeric:
        for name in ("list", "tree"):
            found[f"{name}'s accuracy"] = accuracy_score(truth, answers[name])
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--groups", nargs="*", default=GROUPS, help="as in real_tables.py")
    options, results = parser.parse_args(), {}
    for table in real_tables(options.data, options.groups):
        if options.only and table.name not in options.only:
            continue
        one_hot = pd.get_dummies(table.X).to_numpy(np.float32)
        runs = {"Balanced accuracy, class_weight='balanced'": {"class_weight": "balanced"}}
        runs = {"R²": {}} if table.numeric else runs | {"Balanced accuracy, no weights": {}}
        for title, weighting in runs.items():
            folds = [scores(table, one_hot, *split, **weighting) for split in table.splits()]
            results.setdefault(title, {})[table.name] = 100 * pd.DataFrame(folds).mean()
    for title, rows in results.items():
        frame = pd.DataFrame(rows).T
        frame.loc["mean"] = frame.mean()
        show(title, frame.reset_index(names="table"), digits=1)


if __name__ == "__main__":
    main()
