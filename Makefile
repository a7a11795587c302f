# PYTHON makes the environment, once: `make reports PYTHON=/path/to/python`.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
CHECK_VERSION = -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))'
# Stages and kernels start `python` by name, so the environment goes first on the path.
RUN = PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: reports test lint lab install

reports: install .git
	$(RUN) dvc repro
	@echo "Open reports/index.html"

test: install
	$(RUN) python -m pytest

lint: install
	$(RUN) ruff format --check .
	$(RUN) ruff check .
	$(RUN) mypy

lab: install
	$(RUN) jupyter lab notebooks

install: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml .python-version
	@$(PYTHON) $(CHECK_VERSION) || { echo "pslib needs Python $(VERSION): install it, or name it with make PYTHON=..."; exit 1; }
	@$(VENV)/bin/python $(CHECK_VERSION) 2>/dev/null || test ! -e $(VENV)/pyvenv.cfg || { echo "$(VENV) has another Python than $(VERSION): delete it"; exit 1; }
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --disable-pip-version-check -r requirements.txt
	touch $@

# DVC works only in a git repository, and a source archive is not one.
.git:
	git init --quiet
