"""The two systems of Muruzábal and Muñoz (1994), and the evidence for a rule, written plainly."""

from math import lgamma, log

import numpy as np


def matches(masks, row):
    return all(int(mask) >> int(cell) & 1 for mask, cell in zip(masks, row, strict=True))


def splitmix(state):
    while True:
        state = bits = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield ((bits ^ bits >> 31) >> 11) / 2**53


def trials(masks, centres, strength, width, constants, m, rows, targets, seed):
    """Auction, tax and reward on a fixed population: final strengths, and each trial's winners."""
    random, history = splitmix(seed), []
    specificity = (masks != -1).mean(axis=1)
    for row, target in zip(rows, targets, strict=True):
        bid = constants.bid_rate * strength * specificity**constants.bid_specificity
        effective = bid**constants.bid_power * specificity**constants.auction_specificity
        bidders = [rule for rule in range(len(masks)) if matches(masks[rule], row)]
        for place in range(m if len(bidders) > m else 0):
            wheel = effective[bidders[place:]].cumsum()
            drawn = place + np.searchsorted(wheel, next(random) * wheel[-1], "right")
            bidders[place], bidders[drawn] = bidders[drawn], bidders[place]
        won = np.isin(np.arange(len(masks)), bidders[:m])
        right = abs(target - centres) <= width / 2
        reward = np.where(right, constants.reward, -constants.penalty * strength)
        history.append(won * strength)
        strength = (1 - constants.tax) * strength + won * (reward - bid)
    return strength, np.array(history)


def marginal_likelihood(scores, mean_rows, variance_rows, variance):
    """The exact log evidence of normal scores under a normal-inverse-gamma prior centred on 0."""
    n, total = len(scores), 0.0
    for seen, score in enumerate(scores):  # a product of Student's t predictions
        before, kappa, nu = scores[:seen], mean_rows + seen, variance_rows + seen
        scatter = variance_rows * variance + before @ before - before.sum() ** 2 / kappa
        spread = scatter * (kappa + 1) / kappa
        total += lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(np.pi * spread) / 2
        total -= (nu + 1) / 2 * log(1 + (score - before.sum() / kappa) ** 2 / spread)
    return total + n / 2 * log(2 * np.pi * np.e)


def two_module_artmap(X, y, rho_a, rho_b, b, rate, cap, epochs):
    """Complement coding, MT+ and slow recoding. Gives A's weights, B's weights and the map."""
    A, B, links = [], [], []

    def ranked(weights, coded, b):
        return sorted(
            range(len(weights)), key=lambda j: -overlap(weights[j], coded) / (b + weights[j].sum())
        )

    def overlap(weight, coded):
        return np.minimum(weight, coded).sum()

    for _ in range(epochs):
        for x, target in zip(X, y, strict=True):
            coded = np.array([target, 1 - target])
            K = next((k for k in ranked(B, coded, 1e-3) if overlap(B[k], coded) >= rho_b), len(B))
            B[K : K + 1] = [np.minimum(B[K], coded) if len(B) > K else coded]
            coded, vigilance = np.r_[x, 1 - x], rho_a
            for J in ranked(A, coded, b):
                match = overlap(A[J], coded) / len(x)
                if match >= vigilance and links[J] == K:
                    A[J] = (1 - rate) * A[J] + rate * np.minimum(A[J], coded)
                    break
                if match >= vigilance:
                    vigilance = match + 1e-10
            else:
                if len(A) < cap:
                    A.append(coded)
                    links.append(K)
    return np.array(A), np.array(B), np.array(links)
