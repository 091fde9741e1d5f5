"""The short-term memory in plain NumPy, with every row kept in order."""

import numpy as np
from scipy.special import softmax


class Memory:
    """`outputs` is 1 for a number."""

    def __init__(self, metric, outputs, size):
        self.metric, self.numeric, self.size = metric.astype(float), outputs == 1, size
        self.rows, self.targets, self.weights = [], [], []
        self.coefficients, self.centre = np.zeros((outputs, len(metric) + 1)), np.zeros(len(metric))
        self.stacking, self.covariance = np.eye(7)[0], 0.1 * np.eye(7)
        self.squares = self.error = 0.0

    def wanted(self, target):
        return np.array([target]) if self.numeric else np.eye(len(self.coefficients))[target]

    def linear(self, row):
        inputs = np.r_[(row - self.centre) / np.sqrt(self.squares + 1), 1]
        margins = self.coefficients @ inputs
        return inputs, margins if self.numeric else softmax(margins)

    def terms(self, row, answer):
        rows, targets, weights = (
            np.array(part[::-1][: self.size]) for part in (self.rows, self.targets, self.weights)
        )
        near, ages = (abs(rows - row) @ self.metric + 1e4) ** -6, np.arange(len(rows))
        votes = [near * (ages < window) for window in (6, 48, 384)]
        votes += [fade**ages * (ages < 48) for fade in (0.5, 0.95)]
        means = [np.average(targets, axis=0, weights=weights * vote) for vote in votes]
        members = np.array([answer, self.linear(row)[1], *means])
        if self.numeric:
            return ((members - answer) / (self.error + 1e-300)).clip(-10, 10)
        return np.log(members + np.array([0.001] + [0.02] * 6)[:, None])

    def correct(self, row, answer):
        total = self.stacking @ self.terms(row, answer)
        return answer + self.error * total if self.numeric else softmax(total)

    def learn(self, rows, targets, weights, answers):
        if self.rows:
            self.restack(rows, targets, weights, answers)
        for row, target, weight in zip(rows.astype(float), targets, weights, strict=True):
            if self.numeric and not self.rows:
                self.coefficients[0, -1] = target
            inputs, answer = self.linear(row)
            size = 0.1 / (inputs @ inputs) if self.numeric else 0.3 / np.linalg.norm(inputs)
            change = size * min(weight, 1) * (answer - self.wanted(target))
            self.coefficients -= np.outer(change, inputs)
            rate, apart = max(0.02, 1 / (len(self.rows) + 1)), row - self.centre
            if self.rows:
                self.squares += rate * (np.mean(apart[self.metric > 0] ** 2) - self.squares)
            self.centre += rate * apart
            self.rows.append(row)
            self.targets.append(self.wanted(target))
            self.weights.append(weight)

    def restack(self, rows, targets, weights, answers):
        terms, given = (list(map(one, rows, answers)) for one in (self.terms, self.correct))
        unit, before = self.error + 1e-300, self.stacking
        for at, target in enumerate(targets):
            if self.numeric:
                missed = given[at][0] - target
                errors = ((self.stacking - before) @ terms[at] + missed / unit).clip(-10, 10) / 2
                self.error += max(0.02, 1 / (len(self.rows) + at)) * (abs(missed) - self.error)
            else:
                errors = softmax(self.stacking @ terms[at]) - self.wanted(target)
            slope = weights[at] * terms[at] @ errors
            inverse = np.linalg.inv(np.linalg.inv(self.covariance) + np.outer(slope, slope))
            self.stacking = self.stacking - inverse @ slope
            self.covariance = 0.999 * inverse + 0.001 * 0.1 * np.eye(7)
