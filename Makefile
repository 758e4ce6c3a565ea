PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCE := api base broker city cli core dashboards edge models planning sim studies

.PHONY: run test lint docs setup

run: setup
	$(BIN)/thinsense run

# Two workers fill two cores, so each keeps to one thread.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

docs: setup
	$(BIN)/python docs/generate.py
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

setup: $(VENV)/installed

# The editable install links each file, so it is made again when a source folder gains or loses one.
$(VENV)/installed: pyproject.toml constraints.txt $(shell find $(SOURCE) -type d -not -name __pycache__)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "thinsense needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]' --config-settings editable_mode=strict
	touch $@
