PYTHON ?= python3
BIN = .venv/bin
LOWEST = .venv-lowest/bin
DEMO = .venv-demo/bin
CORE_TESTS = tests/grading tests/suite tests/importers tests/converters tests/llm tests/identity \
	tests/gate/test_verdict.py tests/trial/test_trials.py tests/trial/test_dispatch.py tests/reporting/test_ci.py tests/runner/test_engine.py \
	tests/runner/test_quick.py tests/store/test_stored_formats.py

.PHONY: demo test test-lowest lint bench local-llm promptfoo-parity lock

demo: .venv-demo/installed
	rm -rf build/demo
	$(DEMO)/truebar init build/demo
	@printf '\n== The first draft passes about 90%% of its trials, and is blocked ==\n\n'
	@$(DEMO)/truebar run --suite build/demo; test $$? -eq 1
	@printf '\n== The revised agent ships ==\n\n'
	@$(DEMO)/truebar run --suite build/demo --agent agent.py:revised

test: .venv/installed
	$(BIN)/python -m pytest -n auto

# The core, on the lowest version of each library that pyproject.toml allows.
test-lowest: .venv-lowest/installed
	$(LOWEST)/python -m pytest -n auto $(CORE_TESTS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# A real model on loopback: make local-llm MODEL=smollm2-360m-instruct-q8_0.gguf
LLAMA_SERVER ?= llama-server
local-llm: .venv/installed
	$(BIN)/python scripts/local_llm.py "$(MODEL)" --server "$(LLAMA_SERVER)"

# Converted assertions against promptfoo itself, which must be installed.
PROMPTFOO ?= npx --no-install promptfoo
promptfoo-parity: .venv/installed
	$(BIN)/python scripts/promptfoo_parity.py --promptfoo "$(PROMPTFOO)"

# Each prints a table or a line of docs/performance.md.
bench: .venv/installed
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/trials.py
	$(BIN)/python benchmarks/traffic.py
	$(BIN)/python benchmarks/teams.py
	$(BIN)/python benchmarks/kills.py
	$(BIN)/python benchmarks/scan.py
	$(BIN)/python benchmarks/screens.py

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

.venv-lowest/installed: pyproject.toml Makefile
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/python -m pip install --quiet uv pytest pytest-xdist hypothesis markdown-it-py pydantic-settings
	$(LOWEST)/uv pip install --quiet --python $(LOWEST)/python --compile-bytecode --resolution lowest-direct --editable ".[all]"
	touch $@

.venv-demo/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv-demo
	$(DEMO)/python -m pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@
