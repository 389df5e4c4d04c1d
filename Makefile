PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow

demo: .venv/installed
	$(BIN)/python -m egcf.reviews.sample build/demo
	$(BIN)/egcf fit build/demo/reviews.csv --items build/demo/items.csv -o build/demo/shop.egcf
	@echo "Recommendations for two customers of the synthetic shop, and for a stranger:"
	$(BIN)/egcf recommend build/demo/shop.egcf --user customer-002 --user customer-007 --user stranger -k 3 --reasons

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

test-slow: .venv/installed-dev,pretrained
	$(BIN)/pytest -m slow

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
