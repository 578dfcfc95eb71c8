PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint test-packaging docs lock

demo: $(INSTALLED)
	$(BIN)/flywheel demo

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-packaging: $(INSTALLED)
	$(BIN)/pytest -m packaging

docs: $(INSTALLED)
	$(BIN)/python -m robot_flywheel.project.reference > docs/settings.md

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

# Writes down the versions now in .venv. Upgrade them there first, and run the tests.
lock:
	echo "# Exact versions, used as pip constraints. Written by 'make lock'." > requirements.lock
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' >> requirements.lock
