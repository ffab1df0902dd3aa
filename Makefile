PYTHON ?= python3
BIN := .venv/bin
LOWEST := $(BIN)/uv pip install --python .venv/lowest/bin/python

# The demo and the tests' child processes would compile the same modules again and again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint

demo: .venv/installed
	$(BIN)/recbole-curio demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# The oldest release of each library that pyproject.toml allows, then today's tools for the tests.
test-lowest: | $(BIN)/pip
	$(BIN)/pip install uv
	$(BIN)/uv venv --clear --seed --python $(BIN)/python .venv/lowest
	$(LOWEST) --resolution lowest-direct --editable ".[dask,hyperopt,serve]"
	$(LOWEST) --editable ".[dev]"
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Compiling every module would take longer than the demo, which compiles those that it uses.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
