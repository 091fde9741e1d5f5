"""An update beside a new fit on all rows: its error, its time, new classes and new ranges."""

from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, geometric_mean, seconds, show
from real import SUITE, grove_for
from real_tables import real_tables

from artgrove import GroveClassifier


def error(table, model, rows):
    answer = model.predict if table.numeric else model.predict_proba
    return table.error(table.y[rows], answer(table.X.iloc[rows]), getattr(model, "classes_", None))


def tenths(table):
    (train, test), X, y = table.splits()[0], table.X, table.y
    first, *rest = np.array_split(train := np.random.default_rng(0).permutation(train), 10)
    whole, model = grove_for(table)[0], grove_for(table)[0].fit(X.iloc[first], y[first])
    for part in rest:
        model.partial_fit(X.iloc[part], y[part])
    fit, some = seconds(partial(whole.fit, X.iloc[train], y[train]), 1), test[: len(train) // 100]
    update = min(
        seconds(partial(deepcopy(whole).partial_fit, X.iloc[some], y[some]), 1) for _ in "abc"
    )
    ratio = error(table, model, test) / error(table, whole, test)
    return {
        "Table": table.name,
        "Rows": len(y),
        "Error ÷ a fit's": ratio,
        "Fit ÷ update of 1%": fit / update,
    }


def late_class(name, X, y, late, megabytes=180):
    """The first two thirds of the training rows lack the class."""
    order = np.random.default_rng(0).permutation(len(y))
    test, later, first = np.split(order, [len(y) // 4, len(y) // 2])
    first, row = first[y[first] != late], {"Table": name, "max_megabytes": megabytes}
    grove = partial(GroveClassifier, max_megabytes=megabytes, random_state=0)
    for share, batch in ("a third", later), ("a thirtieth", later[: len(later) // 11]):
        both = np.r_[first, batch]
        updated = grove().fit(X.iloc[first], y[first]).partial_fit(X.iloc[batch], y[batch])
        for how, model in (
            ("update", updated),
            ("fit", grove().fit(X.iloc[both], y[both])),
        ):
            right, new = model.predict(X.iloc[test]) == y[test], y[test] == late
            row[f"{share}, {how}"] = (
                f"{100 * right[new].mean():.0f}, {100 * right[~new].mean():.1f}"
            )
    return row


def moved_range(rows, megabytes):
    X = np.random.default_rng(0).random((7000, 4))
    y, moved = X[:, 0] > 0.5, X + np.eye(4)[0] * 1000
    model = GroveClassifier(max_megabytes=megabytes, random_state=0).fit(X[:5000], y[:5000])
    model.partial_fit(moved[5000 : 5000 + rows], y[5000 : 5000 + rows])
    return {
        "Rows of the update": rows,
        "max_megabytes": megabytes,
        "Accuracy there, %": 100 * model.score(moved[6000:], y[6000:]),
    }


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    tables = {table.name: table for table in real_tables(given.data, SUITE)}
    sizes = [(rows, megabytes) for megabytes in (180, 1) for rows in (100, 1000)]
    show("A column moves by 1,000", [moved_range(*size) for size in sizes])
    churn, diamonds = tables["churn"], tables["diamonds"].X
    third = np.where(churn.X["total_intl_minutes"] > 14, "third", churn.y)
    cases = (
        ("churn", churn.X, third, "third"),
        ("diamonds", diamonds.drop(columns="cut"), diamonds["cut"].to_numpy(str), "Fair"),
    )
    show(
        "Recall of a late class, and accuracy on the others, %",
        [late_class(*case, megabytes) for case in cases for megabytes in (180, 2)],
    )
    found = pd.DataFrame(
        tenths(table) for name, table in tables.items() if name in given.only or not given.only
    )
    show("A tenth fitted, then nine updates", found)
    print("Error, geometric mean:", round(geometric_mean(found.iloc[:, 2]), 3))
