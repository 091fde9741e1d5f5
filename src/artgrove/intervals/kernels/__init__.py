"""The compiled parts of the search for rules, which both regressors use."""
