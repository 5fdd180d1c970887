PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin

.PHONY: run test test-examples test-slow experiments lint bench wheel-check gpu-compile gpu-check

run: $(VENV)/.installed
	$(BIN)/jaxbandit run experiments/ucb.toml

test: $(VENV)/.installed
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

test-examples: $(VENV)/.installed
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m examples

experiments: $(VENV)/.installed
	set -e; for script in experiments/[0-9]*.py; do $(BIN)/python $$script --out docs/figures; done

test-slow: $(VENV)/.installed
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal -m slow

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ty check --python $(VENV) --error-on-warning jaxbandit

bench: $(VENV)/.installed
	$(BIN)/python experiments/bench.py

# Needs Python 3.12 or later on Linux, and no GPU.
gpu-compile: .venv-cuda/.installed
	.venv-cuda/bin/python experiments/gpu_compile.py

# Uses what $(PYTHON) has, and installs nothing: pip install ".[cuda,dev]" first.
gpu-check: export PYTHONPATH := $(CURDIR):$(PYTHONPATH)
gpu-check:
	$(PYTHON) experiments/gpu_check.py

# Install the built wheel outside the checkout, and use it as a newcomer would.
wheel-check: $(VENV)/.installed
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$away" .; \
	$(PYTHON) -m venv "$$away/venv"; \
	cd "$$away"; \
	venv/bin/pip install --quiet *.whl; \
	venv/bin/jaxbandit new; \
	venv/bin/jaxbandit run experiment.toml --out out; \
	test -s out/results.nc -a -s out/summary.csv -a -s out/regret.png

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(addprefix --constraint ,$(CONSTRAINTS)) --editable ".[dev]"
	touch $@

# The compiler alone, without the gigabytes of libraries that running needs.
.venv-cuda/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install --quiet --editable . absl-py jax==0.11.2 jax-cuda13-plugin==0.11.2 \
		nvidia-cuda-nvcc nvidia-cuda-nvdisasm
	touch $@
