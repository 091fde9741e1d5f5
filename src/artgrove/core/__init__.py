"""The estimator base, and what every estimator needs to run."""
