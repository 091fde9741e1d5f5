PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint peers

run: .venv/installed
	$(BIN)/artgrove train --example letter --out letter.artgrove --report report.html

test: .venv/installed
	$(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The libraries that benchmarks/ compares with, and that some tests use as oracles.
peers: .venv/installed
	$(BIN)/pip install --quiet --editable ".[peers]"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
