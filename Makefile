PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install reference constraints

demo: install
	$(BIN)/sharekit synth examples/nsl-kdd-synthetic.csv.gz --epsilon 6.7 -o demo.csv --report demo.html

# Each core has its own pytest, and threads that wait for a core spin.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1 \
	  $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds a side environment with tensorflow-privacy, and checks our gradients and epsilon by it.
reference: install
	$(BIN)/python -m benchmarks.quality.reference

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pins the newest versions that install together on the oldest supported Python.
constraints:
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/python -m pip install --quiet --editable '.[dev]'
	.venv-constraints/bin/python -m pip freeze --exclude-editable > constraints.txt
