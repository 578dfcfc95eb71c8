PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
VERSION = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_python_version())")
TIMM := $(CURDIR)/.cache/timm
WITH_TIMM = PYTHONPATH="$(TIMM)/lib/python$(VERSION)/site-packages" LD_LIBRARY_PATH="$(TIMM)/lib"

.PHONY: demo benchmark test lint test-camera test-pretrained test-packaging test-s3 test-browser test-studio test-crashes test-slow test-lerobot test-cut docs lock

demo: $(INSTALLED)
	$(BIN)/flywheel demo

benchmark: $(INSTALLED) .cache/metaworld/.installed
	$(BIN)/python -m benchmarks.rivals .cache/benchmark --python "$(CURDIR)/.cache/metaworld/bin/python"

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-camera: $(INSTALLED)
	$(BIN)/pytest -m camera

test-pretrained: .cache/timm/.installed
	$(WITH_TIMM) $(BIN)/pytest -m pretrained tests/cli/test_pretrained.py

test-packaging: $(INSTALLED)
	$(BIN)/pytest -m "packaging and not slow"

test-s3: $(INSTALLED) .cache/seaweedfs/bin/weed
	PATH="$(CURDIR)/.cache/seaweedfs/bin:$$PATH" $(BIN)/pytest -m "s3 and not slow"

test-browser: $(INSTALLED)
	$(BIN)/pytest -m "browser and not slow"

test-studio: $(INSTALLED) .cache/label-studio/.installed
	PATH="$$PATH:$(CURDIR)/.cache/label-studio/bin" $(BIN)/pytest -m studio

test-crashes: $(INSTALLED)
	$(BIN)/pytest -m crashes

test-slow: $(INSTALLED) .cache/seaweedfs/bin/weed
	PATH="$(CURDIR)/.cache/seaweedfs/bin:$$PATH" $(BIN)/pytest -m slow

test-lerobot: $(INSTALLED) .cache/lerobot/.installed
	LEROBOT_PYTHON="$(CURDIR)/.cache/lerobot/bin/python" $(BIN)/pytest -m lerobot

test-cut: $(INSTALLED) .cache/lerobot/.installed
	LEROBOT_PYTHON="$(CURDIR)/.cache/lerobot/bin/python" $(BIN)/pytest -m cut

.cache/seaweedfs/bin/weed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.cache/seaweedfs" --channel conda-forge seaweedfs

# Meta-World pins an older MuJoCo than ours.
.cache/metaworld/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet metaworld==3.1.2 gymnasium==1.4.0
	touch $@

# Label Studio pins hundreds of packages, so it has an environment of its own.
.cache/label-studio/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet label-studio==1.23.2
	touch $@

# LeRobot needs Python 3.12. Its torch comes first, from conda-forge, whose build has no CUDA.
.cache/lerobot/.installed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --channel conda-forge \
		python=3.12 pip "pytorch=2.13.0=cpu*" "torchvision=0.28.0=cpu*"
	$(@D)/bin/pip install --quiet --no-compile "lerobot[dataset,accelerate-dep,diffusion]==0.7.1"
	touch $@

# The vision extra, laid over .venv. PyPI's torchvision imports only beside a CUDA build of torch,
# so this takes conda-forge's, with the C++ runtime that it was built for.
.cache/timm/.installed: $(INSTALLED)
	rm -rf $(@D)
	micromamba create --yes --quiet --no-deps --prefix "$(TIMM)" --channel conda-forge \
		"torchvision=0.28.0=cpu_py$(subst .,,$(VERSION))*" libstdcxx=16 libgcc=16
	$(WITH_TIMM) $(BIN)/pip install --quiet --no-warn-script-location --prefix "$(TIMM)" \
		--constraint requirements.lock timm
	touch $@

docs: $(INSTALLED)
	$(BIN)/python -m robot_flywheel.config.reference > docs/settings.md
	$(BIN)/python -m robot_flywheel.cli.reference docs/commands.md

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

# Writes down the versions now in .venv and .cache/timm. Upgrade them there first, and run the tests.
lock:
	echo "# Exact versions, used as pip constraints. Written by 'make lock'." > requirements.lock
	$(WITH_TIMM) $(BIN)/pip list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' >> requirements.lock
