# Each target sets up what it needs in .venv, so Python 3.11 or newer is all that it takes. `lint` also needs Node.js.
PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.11
# The newest release that the platform has, up to the one that the local models are tested with.
TORCH ?= torch>=2.6,<=2.13.0

.PHONY: demo test lint test-browser test-real test-install test-lowest accuracy bench

demo: .venv/.local
	$(BIN)/python boswell_test.py --local

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIOME) ci --error-on-warnings botwell
	mkdir -p dist && cat botwell/reports/page/scripts/*.js > dist/page.js
	$(BIOME) lint --error-on-warnings --only=noUndeclaredVariables --only=noUnusedVariables --only=noRedeclare dist/page.js

test-browser: .venv/.dev
	$(BIN)/pytest -q -m browser

test-real: .venv/.dev .venv/.local
	$(BIN)/pip install -q "transformers[serving]"
	$(BIN)/pytest -q -m real_models

test-install: .venv/.dev
	$(BIN)/pytest -q -m install

# Each floor in requirements.txt is a release, so `==` in place of `>=` pins it. Old releases need PYTHON=python3.11.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed 's/>=/==/' requirements.txt > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install -q -c .venv-lowest/lowest.txt ".[dev]"
	.venv-lowest/bin/pytest -q -n auto

# DATA names the folder of recorded runs: see docs/benchmarks.md.
accuracy: .venv/.dev
	for name in read_grades logs wire marked programs reproduce estimate ranking panels recommendation discovery ratings gate; do $(BIN)/python -m bench.$$name "$(DATA)" || exit 1; done
	$(BIN)/python -m bench.intervals
	$(BIN)/python -m bench.budget

bench: .venv/.dev
	for name in speed page improve race_dollar race_logs; do $(BIN)/python -m bench.$$name "$(DATA)" || exit 1; done
	$(BIN)/python -m bench.commands
	$(BIN)/python -m bench.bad_grader
	$(BIN)/python -m bench.conversations
	$(BIN)/python -m bench.fixtures
	$(BIN)/python -m bench.loading
	$(BIN)/python -m bench.race_panels "$(DATA)"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/.dev: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv/.local: pyproject.toml requirements.txt | $(BIN)/python
	@$(BIN)/pip install -q --only-binary torch "$(TORCH)" || { \
	  echo "Cannot install $(TORCH). PyTorch has no such build for Intel Macs, and may have none for the newest Python."; \
	  echo "Remove .venv and try another Python (make demo PYTHON=python3.12), or use Ollama: see docs/models.md."; \
	  exit 1; } >&2
	$(BIN)/pip install -q -e ".[local]"
	touch $@
