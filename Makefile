PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.base
	$(BIN)/nestcep demo

test: .venv/.test
	$(BIN)/pytest -n auto

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[ultranest,mpi,nbody,test]"
	touch $@ .venv/.base
