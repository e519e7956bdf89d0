# Each target sets up .venv when it is missing or older than the lock.
VERSION := $(shell cat .python-version)
PYTHON ?= $(if $(shell command -v python$(VERSION)),python$(VERSION),python3)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: repro demo test lint gpu gpu-wheels lock

repro: .venv/.ready
	.venv/bin/dvc repro

demo: .venv/.ready
	.venv/bin/objdims demo

test: .venv/.ready
	.venv/bin/pytest -n 2 --dist loadgroup

lint: .venv/.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Fetches nothing. Runs in .venv if there is one, and otherwise in $(PYTHON) with the carried wheels.
gpu: $(if $(wildcard .venv/.ready),,$(if $(wildcard .wheels/*.whl),.wheels/site))
	HF_HUB_OFFLINE=1 PYTHONPATH=src$(if $^,:$^) $(PYTHON) benchmarks/gpu.py $(ARGS)

# What a usual PyTorch image lacks, for a GPU machine that reaches no package registry.
WHEELS := annotated-types|array-api-compat|nibabel|platformdirs|pydantic(-core)?|ruamel-yaml|typing-.*
GPU_PYTHON ?= 3.12
gpu-wheels:
	rm -rf .wheels
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: --dest .wheels \
		--python-version $(GPU_PYTHON) --platform manylinux2014_x86_64 \
		$$(grep -E '^($(WHEELS))==' requirements.txt)

.wheels/site:
	$(PYTHON) -m pip install --quiet --no-index --no-deps --target $@ .wheels/*.whl

IS_NEW := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(VERSION)".split("."))))'
.venv/.ready: requirements.txt pyproject.toml .python-version
	@$(PYTHON) $(IS_NEW) || { echo "objdims needs Python $(VERSION). Name it: make PYTHON=PATH"; exit 1; }
	test -x .venv/bin/python && .venv/bin/python $(IS_NEW) || $(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --quiet --no-deps --requirement requirements.txt
	.venv/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Needs uv. Versions that are already pinned stay, where they still fit, unless ARGS=--upgrade.
lock:
	uv pip compile --quiet --universal --python-version $(VERSION) --extra dev --no-header \
		--no-annotate $(ARGS) pyproject.toml --output-file requirements.txt
