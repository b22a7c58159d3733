# Needs only Python 3.11 or later, and make.
PYTHON ?= python3
BIN := .venv/bin
# A small run spends a fifth of its time in malloc, so the tests take a faster one if it is installed. DuckDB's own keeps
# its pages from one run to the next.
MALLOC := LD_PRELOAD=$(firstword $(wildcard /usr/lib/*/libjemalloc.so.2)) \
	MALLOC_CONF=thp:always DUCKDB_JE_MALLOC_CONF=dirty_decay_ms:10000,narenas:1

.PHONY: demo test lint bench docs

demo: .venv/installed
	$(BIN)/tieout demo

# Bytecode is kept, because the tests start dozens of processes. Two of the workers begin by waiting for daemons.
test: .venv/installed .venv/frameworks/installed
	$(MALLOC) PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python benchmarks/speed.py

docs: .venv/installed
	$(BIN)/python scripts/dictionary.py > docs/data-dictionary.md

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev,celery,postgres,s3]'
	touch $@

# The agent frameworks that `instrument()` is tested with need other versions than tieout's own.
.venv/frameworks/installed: tests/tagging/frameworks.txt | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/frameworks
	$(BIN)/uv pip install --quiet --python .venv/frameworks/bin/python --compile-bytecode --requirement $<
	touch $@
