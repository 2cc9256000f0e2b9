PYTHON ?= python3
# The release that the tests are run against. The package itself takes any from 2.11.
TORCH ?= torch==2.13.0

BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check

.PHONY: demo test lint bench gpu-check gpu-check-own gpu-check-peers gpu-check-tiles

demo: .venv/base
	@$(MAKE) --silent .venv/server || echo "Triton Server could not be installed here."
	@$(BIN)/utterly demo

# Workers that each spin OpenMP threads on every core slow one another many times over. There are
# four even on two cores, as the server's tests spend much of their time waiting.
test: export OMP_WAIT_POLICY = passive
test: .venv/dev
	$(BIN)/pytest --numprocesses 4 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: .venv/dev
	$(BIN)/pytest perf/suites $(ARGS)
	$(BIN)/python -m perf.report

# The GPU checks install nothing. They run from the source tree, each part within ten minutes.
PART ?= own
FROM_SOURCE = PYTHONPATH=app:clients:export:kernels:models:readers:runtime:$$PYTHONPATH \
	$(if $(wildcard .venv/dev),$(BIN)/python,$(PYTHON))
# Most of the tests' time goes on compiling, which pytest-xdist spreads where it is installed.
WORKERS = $(shell $(FROM_SOURCE) -c "import xdist; print('-n auto --maxprocesses 12')" 2>/dev/null)

gpu-check: gpu-check-$(PART)

gpu-check-own:
	@$(FROM_SOURCE) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA GPU')"
	$(FROM_SOURCE) -m pytest $(WORKERS) tests/kernels --ignore tests/kernels/test_compiled_code.py \
		tests/models/test_call_engine_gpu.py tests/models/test_ticket_engine_gpu.py \
		tests/export/test_plugins_gpu.py
	$(FROM_SOURCE) -m perf.gpu
	$(FROM_SOURCE) -m perf.gpu.text_to_labels

gpu-check-peers:
	$(FROM_SOURCE) -m perf.against_peers --device cuda

gpu-check-tiles:
	$(FROM_SOURCE) -m perf.gpu tiles

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/server: .venv/base
	$(INSTALL) --editable '.[server]'
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) '$(TORCH)' --editable '.[dev,bench]'
	@touch $@ .venv/base .venv/server
