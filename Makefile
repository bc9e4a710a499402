PYTHON ?= python3
BIN := .venv/bin
# The LoCoMo file for `make bench` and `make fit`, and more arguments for a target's program.
LOCOMO ?= $(wildcard ../shared/data/locomo-dev.json)
UPDATES ?= $(wildcard ../shared/data/updates-dev.jsonl)
ARGS ?=

.PHONY: run install test lint bench fit train interop soak lock reference

run: .venv/installed
	$(BIN)/keepwell serve $(ARGS)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	PYTHONPATH=server $(BIN)/python -m bench $(if $(LOCOMO),--locomo "$(LOCOMO)") \
		$(if $(UPDATES),--updates "$(UPDATES)") $(ARGS)

fit: .venv/installed-dev
	PYTHONPATH=server $(BIN)/python -m bench.fit --locomo "$(LOCOMO)" $(ARGS)

train: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[train]'
	PYTHONPATH=server $(BIN)/python -m training.train $(ARGS)
	PYTHONPATH=server $(BIN)/python -m training.evaluate

interop: .venv/installed-dev
	$(BIN)/pytest tests/interop $(ARGS)

soak: .venv/installed-dev
	$(BIN)/pytest -s tests/soak $(ARGS)

reference: .venv/installed-dev
	$(BIN)/python -m tests.reference

lock: .venv/installed-dev
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Keepwell needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Keepwell into .venv"
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[dev]'
	@touch .venv/installed $@
