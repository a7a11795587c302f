# PYTHON makes the environment, once: `make reports PYTHON=python3.12`.
PYTHON ?= python3
VENV ?= .venv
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

$(VENV)/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pslib needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --disable-pip-version-check -r requirements.txt
	touch $@

# DVC works only in a git repository, and a source archive is not one.
.git:
	git init --quiet
