# The first of these that works makes .venv. `make run PYTHON=/path/to/python` names another.
PYTHONS := $(if $(PYTHON),"$(PYTHON)",python3 python3.14 python3.13 python3.12 python3.11 python)
BIN := .venv/bin
# onnxruntime and PostgreSQL have no wheels for a later Python, or for a free-threaded one.
SUPPORTED := import sys, sysconfig; \
	(3, 11) <= sys.version_info < (3, 15) and not sysconfig.get_config_var("Py_GIL_DISABLED") or sys.exit(1)
# A .venv is made again if its Python is gone or unsupported, if it has no pip, or if it has been moved.
VENV_WORKS := $(shell $(BIN)/python -c '$(SUPPORTED); import pip; \
	sys.exit(sys.prefix not in open(".venv/pyvenv.cfg", encoding="utf-8").read())' 2>/dev/null && echo yes)
# pip would compile every module of every package, and Keepwell imports under half of them. This compiles those.
COMPILE := $(BIN)/python -E -P -c 'import alembic.command, dotenv, keepwell.client.typed, keepwell.in_process; \
	import keepwell.agents.hooks.background, keepwell.agents.hooks.respond, keepwell.models.build; \
	from keepwell.cli import COMMANDS, main; [main.get_command(None, name) for name in COMMANDS]'
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
# The LoCoMo file for `make bench` and `make fit`, and more arguments for a target's program.
LOCOMO ?= $(wildcard ../shared/data/locomo-dev.json)
UPDATES ?= $(wildcard ../shared/data/updates-dev.jsonl)
BEAM ?= $(wildcard ../shared/data/beam-dev.jsonl)
ARGS ?=

.PHONY: run install test lint bench fit train interop soak lock reference FORCE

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
		$(if $(UPDATES),--updates "$(UPDATES)") $(if $(BEAM),--beam "$(BEAM)") $(ARGS)

fit: .venv/installed-dev
	PYTHONPATH=server $(BIN)/python -m training.ranking --locomo "$(LOCOMO)" $(ARGS)
	PYTHONPATH=server $(BIN)/python -m training.prompts --locomo "$(LOCOMO)"

train: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[train]'
	PYTHONPATH=server $(BIN)/python -m training.train $(ARGS)
	PYTHONPATH=server $(BIN)/python -m training.evaluate
	PYTHONPATH=server $(BIN)/python -m training.reranker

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
	@for platform in $(PLATFORMS); do for version in 3.11 3.12 3.13 3.14; do \
		echo "Looking for every wheel on $$platform, Python $$version"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet --only-binary :all: --python-platform $$platform \
			--python-version $$version --extra dev --constraint requirements.lock pyproject.toml >/dev/null || exit 1; \
	done; done

.venv/pyvenv.cfg: $(if $(VENV_WORKS),,FORCE)
	@for python in $(PYTHONS); do \
		if "$$python" -c '$(SUPPORTED); import ensurepip' 2>/dev/null; then \
			echo "Making .venv with $$python"; exec "$$python" -m venv --clear .venv; \
		fi; \
	done; \
	echo 'Keepwell needs Python 3.11 to 3.14 with its venv module, and none of these is one: $(subst ",,$(PYTHONS)).' >&2; \
	echo 'Get it with `brew install python@3.14`, `uv python install 3.14` or `apt install python3-venv`.' >&2; \
	echo 'If you have it under another name, run `make run PYTHON=/path/to/python`.' >&2; \
	exit 1

.venv/installed: pyproject.toml requirements.lock .venv/pyvenv.cfg
	@echo "Installing Keepwell into .venv"
	$(BIN)/python -m pip install --quiet --no-compile --constraint requirements.lock --editable .
	@$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[dev]'
	@$(COMPILE)
	@touch .venv/installed $@
