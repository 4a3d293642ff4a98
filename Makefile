PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo install transformer test lint fuzz screenshots bench constraints

demo: $(INSTALLED)
	$(BIN)/chartsift demo

install: $(INSTALLED)

# The optional transformer scorer.
transformer: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[transformer]'

test: lint
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[fuzz]'
	$(BIN)/python -m fuzz.parsers
	$(BIN)/python -m fuzz.api

# The pictures in the docs come from the browser tests.
screenshots: $(INSTALLED)
	CHARTSIFT_SCREENSHOTS=build/screenshots $(BIN)/pytest -m browser
	for name in docs/images/*.png; do cp build/screenshots/$$(basename $$name) $$name; done

bench: $(INSTALLED)
	$(BIN)/python benchmarks/trial_speed.py $(TRIAL) $(PEERS) $(if $(MODEL),--transformer $(MODEL))
	$(BIN)/python benchmarks/file_speed.py $(firstword $(TRIAL))/notes.csv

# Moves every dependency but PyTorch to its newest allowed release.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet '.[dev,fuzz,transformer]' torch==2.13.0
	build/pins/bin/pip freeze --exclude chartsift | sed 's/+cpu$$//' | grep -Ev '^(nvidia|cuda|triton)' > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
