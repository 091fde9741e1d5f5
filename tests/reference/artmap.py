"""Fuzzy ARTMAP on weight vectors, as in Carpenter et al. (1992), for inputs within [0, 1]."""

import numpy as np


class NaiveARTMAP:
    def __init__(
        self,
        vigilance=0.0,
        alpha=0.001,
        beta=1.0,
        choice="weber",
        match_tracking="plus",
        coding="complement",
        max_categories=None,
    ):
        self.vigilance, self.alpha, self.beta = vigilance, alpha, beta
        self.choice, self.match_tracking, self.coding = choice, match_tracking, coding
        self.max_categories = max_categories
        self.weights, self.labels, self.chosen = [], [], []

    def code(self, x):
        return np.concatenate([x, 1 - x]) if self.coding == "complement" else x

    def ranking(self, coded):
        """Categories from best to worst, the lowest index first among equals."""
        weights = np.reshape(self.weights, (-1, len(coded)))
        overlap, norm = np.minimum(coded, weights).sum(axis=1), weights.sum(axis=1)
        if self.choice == "weber":
            score = overlap / (self.alpha + norm)
        else:
            score = overlap - (1 - self.alpha) * norm
        return np.argsort(-score, kind="stable"), overlap

    def learn(self, x, label):
        coded = self.code(x)
        order, overlap = self.ranking(coded)
        needed = self.vigilance * coded.sum()
        for category in order:
            if overlap[category] < needed:
                continue
            if self.labels[category] == label:
                old = self.weights[category]
                self.weights[category] = self.beta * np.minimum(coded, old) + (1 - self.beta) * old
                return category
            step = 1e-10 * len(x)
            needed = overlap[category] + (step if self.match_tracking == "plus" else -step)
        if len(self.weights) == self.max_categories:
            return -1
        self.weights.append(coded)
        self.labels.append(label)
        return len(self.weights) - 1

    def fit(self, X, y):
        self.chosen = [self.learn(x, label) for x, label in zip(X, y, strict=True)]
        return self

    def winners(self, X, count=1):
        return np.array([self.ranking(self.code(x))[0][:count] for x in X])

    def predict(self, X):
        return np.array(self.labels)[self.winners(X)[:, 0]]
