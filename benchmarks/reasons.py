"""Whether the top contribution names the column that moves the answer most, beside TreeSHAP."""

import numpy as np
import pandas as pd
from harness import arguments, geometric_mean, seconds, show
from real import SUITE, grove_for
from real_tables import lightgbm_for, real_tables

ROWS, DRAWS, WIDEST = 100, 20, 200


def answers(table, model, X):
    return model.predict(X)[:, None] if table.numeric else model.predict_proba(X)


def agreement(table, model, X, known, rows, contributions):
    """The share of rows whose largest contribution is the largest mean change on replacement."""
    own, each = answers(table, model, X.iloc[rows]), np.arange(len(rows))
    best, repeated = own.argmax(axis=1), X.iloc[np.tile(rows, DRAWS)]
    donors, moves = X.iloc[np.random.default_rng(0).choice(known, len(repeated))], []
    for name in X.columns:
        changed = answers(table, model, repeated.assign(**{name: donors[name].array}))
        moves.append(abs(own - changed.reshape(DRAWS, *own.shape).mean(axis=0))[each, best])
    top = abs(contributions[each, :-1, np.minimum(best, contributions.shape[2] - 1)]).argmax(axis=1)
    return 100 * np.mean(top == np.argmax(moves, axis=0))


def compare(table):
    (train, test), row, width = table.splits()[0], {"Table": table.name}, table.X.shape[1] + 1
    (grove, X), (peer, plain) = grove_for(table), lightgbm_for(table)
    grove.fit(X.iloc[train], table.y[train]), peer.fit(plain.iloc[train], table.y[train])

    def ours(rows):
        return grove.contributions(X.iloc[rows]).reshape(len(rows), width, -1)

    def theirs(rows):
        found = np.asarray(peer.predict(plain.iloc[rows], pred_contrib=True))
        return found.reshape(len(rows), -1, width).transpose(0, 2, 1)

    rows, many = test[:: len(test) // ROWS][:ROWS], np.resize(test, 1000)
    narrow = width <= WIDEST
    row["Grove, %"] = agreement(table, grove, X, train, rows, ours(rows)) if narrow else np.nan
    row["TreeSHAP, %"] = (
        agreement(table, peer, plain, train, rows, theirs(rows)) if narrow else np.nan
    )
    row["Time ÷ TreeSHAP's"] = seconds(lambda: ours(many), 1) / seconds(lambda: theirs(many), 1)
    return row


def noise_share(table, levels):
    noise = np.random.default_rng(0).integers(levels, size=len(table.y)).astype(str)
    return (
        100 * grove_for(table)[0].fit(table.X.assign(noise=noise), table.y).feature_importances_[-1]
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--noise", action="store_true", help="the importance of a noise column")
    given = parser.parse_args()
    tables = [
        one for one in real_tables(given.data, SUITE) if one.name in given.only or not given.only
    ]
    if given.noise:
        shares = [
            {"Table": one.name} | {levels: noise_share(one, levels) for levels in (45, 5000)}
            for one in tables
        ]
        show("Importance of a noise column of so many levels, %", shares)
    else:
        found = pd.DataFrame(map(compare, tables))
        found.loc[len(found)] = [
            "mean",
            *found.iloc[:, 1:3].mean(),
            geometric_mean(found.iloc[:, 3]),
        ]
        show("The top reason", found)
