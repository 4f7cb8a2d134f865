# Each target sets up what it needs in .venv. Needs Python 3.11 to 3.14: make run PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint browser

run: .venv/app
	$(BIN)/python app.py $(ARGS)

test: .venv/dev browser
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

.venv/app: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Needs Python 3.11 to 3.14. Try: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e .
	touch $@

.venv/dev: .venv/app
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@

# The tests take the Chromium on PATH. Without one, root on Debian gets the system's and everyone else Playwright's.
browser: .venv/dev
	@if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then apt-get update && apt-get install -y chromium; \
	else $(BIN)/playwright install chromium; fi
