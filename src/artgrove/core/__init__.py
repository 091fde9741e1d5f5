"""The estimator base, and what every estimator needs to run."""

only_answers = False  # set by a command that fits nothing, before any estimator is imported
