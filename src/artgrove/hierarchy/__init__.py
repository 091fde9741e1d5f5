"""One tree of networks, or of whole estimators."""
