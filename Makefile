PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick lint benchmark gpu-check

demo: $(VENV)/has-base
	$(BIN)/qdmr-jax parse "Which state has the most rivers?"

test: $(VENV)/has-test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

quick: $(VENV)/has-test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m "not slow and not heavy" $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/has-benchmark
	$(BIN)/python benchmarks/speed.py $(ARGS)

# It installs nothing, since a GPU machine may have no network.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" $(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-%: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
