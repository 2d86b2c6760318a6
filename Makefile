PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find gmtool formats -name '*_kernel.py')

.PHONY: demo build test test-uncompiled lint schema bench clean

demo: build  ## Set everything up, then run an inference on a sample model.
	$(BIN)/gmtool infer sample_models/greenhouse.bif -e leaves=wilted -e alarm=on

build: .venv/installed  ## Set everything up, and rebuild stale kernels.
	@$(MAKE) --silent .venv/compiled
	@$(BIN)/python -m compileall -q gmtool formats

test: build
	$(BIN)/pytest

test-uncompiled: build  ## Run the kernels as plain Python, so that every index is checked.
	$(BIN)/pytest --uncompiled

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schema: build  ## Publish the JSON format's schema.
	$(BIN)/python -c 'import json, gmtool.formats.json_format as f; print(json.dumps(f.schema(), indent=1))' > docs/gmtool.schema.json

bench:  ## Time an installed copy beside the peers, on the files under CORPUS.
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet '.[bench]'
	.venv-bench/bin/python benchmarks $(CORPUS) $(SUITES)

clean:
	rm -rf .venv .venv-bench build dist *.egg-info
	find gmtool formats -name '*.so' -delete

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/compiled

.venv/compiled: setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
