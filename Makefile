PYTHON ?= python3
PYTHON_312 ?= python3.12
VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(VENV)/bin
PINS := RadiomicsOutcome/Resources/constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)
# Without cached bytecode, each of the tests' many subprocesses would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench models recipes package

demo: $(VENV)/.runtime
	$(BIN)/radiomics-outcome demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=RadiomicsOutcome $(BIN)/lint-imports

bench: $(VENV)/.development
	-test -f $(PEERS)/.installed || ($(PYTHON_312) -m venv $(PEERS) && \
		$(PEERS)/bin/python -m pip install --quiet pictologics==0.9.0 && touch $(PEERS)/.installed)
	PEER_PYTHON=$(PEERS)/bin/python PYTHONPATH=Testing $(BIN)/python -m benchmarks $(PARTS)

models: $(VENV)/.runtime
	$(BIN)/python -m Tools.models.train
	$(BIN)/python Tools/build_published_models.py

recipes: $(VENV)/.runtime
	$(BIN)/python Tools/run_recipes.py
	$(BIN)/python -m Tools.evaluate_auto
	$(BIN)/python Tools/try_aerts_weights.py

package:
	$(PYTHON) Tools/build_archive.py

$(VENV)/.runtime: pyproject.toml RadiomicsOutcome/Resources/requirements.txt $(PINS)
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

# lifelines, the oracle of the survival tests, asks for an older pandas than it needs. rt-utils,
# a reader of exported RTSTRUCT files, asks for the build of OpenCV that needs a display.
$(VENV)/.development: $(VENV)/.runtime
	$(INSTALL) --no-compile --editable ".[dev]"
	$(INSTALL) --no-deps lifelines==0.30.3 rt-utils
	touch $@
