# Variables:
#   PYTHON=...  use this interpreter as it is, and install nothing; by default .venv is made
#   TORCH=...   the torch to install into a new .venv
#   CUDA=1|0    build the CUDA kernels or not; by default, if there is a GPU and nvcc
#   ARGS=...    passed on to the demo, the benchmark or pytest

TORCH ?= torch==2.11.0
GPUS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^[0-9.]+$$' | sort -u)
CUDA ?= $(if $(GPUS),auto,0)
TORCH_CUDA_ARCH_LIST ?= $(or $(GPUS),9.0)
BUILD ?= build/dev

ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
ENVIRONMENT := .venv/.installed
LINTERS := .venv/.linters
endif

# pip compiles no bytecode here, and without a cache each process would compile torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

TOOLS = PATH="$(dir $(PYTHON)):$$PATH"
NATIVE_SOURCES = $(shell find csrc torch_ops/_compile benchmarks tests/cpp docs/examples/cpp -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
# Read from the build, since the host code of the CUDA folders can be parsed only where it is built.
HOST_UNITS = sed -n 's/^ *"file": "\(.*\.c[px][px]\)",\?$$/\1/p' $(BUILD)/compile_commands.json | grep -v /_deps/
# Workers share the cores, and a GPU if there is one.
PYTEST = $(PYTHON) -m pytest $(shell $(PYTHON) -c 'import xdist' 2>/dev/null && echo --numprocesses auto --maxprocesses 8 --dist worksteal)
compile = TORCH_OPS_CUDA=$(CUDA) TORCH_CUDA_ARCH_LIST="$(TORCH_CUDA_ARCH_LIST)" \
	CMAKE_ARGS="$(1) $(CMAKE_ARGS)" $(PYTHON) setup.py -q build_ext --inplace --build-temp $(BUILD)

.PHONY: demo test test-large test-packaging test-versions reference bench build build-tests wheel lint format sanitize clean

demo: build
	PYTHONPATH=. $(PYTHON) docs/examples/demo.py $(ARGS)

test: build-tests
	$(BUILD)/tests/cpp/torch_ops_tests --gtest_brief=1
	$(PYTEST) $(ARGS)

test-large: build
	$(PYTHON) -m pytest -m large $(ARGS)

test-packaging: $(ENVIRONMENT)
	$(PYTHON) -m pytest -m packaging $(ARGS)

test-versions:
	tools/versions.sh $(ARGS)

reference: build
	PYTHONPATH=. $(PYTHON) tools/reference.py > docs/reference.md

bench: build
	$(PYTHON) -m benchmarks $(ARGS)

build: $(ENVIRONMENT)
	$(call compile)

build-tests: $(ENVIRONMENT)
	$(call compile,-DTORCH_OPS_TESTS=ON)

# With the CUDA kernels for every GPU, whatever this machine has, unless the variables say otherwise.
given = $(if $(filter file,$(origin $(1))),,$($(1)))
wheel: $(ENVIRONMENT)
	PYTHON=$(PYTHON) TORCH_OPS_CUDA=$(call given,CUDA) \
	TORCH_CUDA_ARCH_LIST="$(call given,TORCH_CUDA_ARCH_LIST)" tools/wheel.sh $(ARGS)

lint: $(LINTERS) build-tests
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	@$(TOOLS) lint-imports --no-cache
	@$(TOOLS) clang-format --dry-run --Werror $(NATIVE_SOURCES)
	@$(HOST_UNITS) | $(TOOLS) xargs -d '\n' -P $$(nproc) -n 1 tools/tidy.sh $(BUILD)

format: $(LINTERS)
	$(PYTHON) -m ruff check --fix-only .
	$(PYTHON) -m ruff format .
	@$(TOOLS) clang-format -i $(NATIVE_SOURCES)

sanitize: $(ENVIRONMENT) $(if $(filter gpu,$(ARGS)),build)
	PYTHON=$(PYTHON) tools/sanitize.sh $(ARGS)

clean:
	rm -rf build dist torch_ops/lib torch_ops/include

.venv/.installed: requirements-dev.txt requirements-torchrec.txt
	python3 -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile "$(TORCH)" -r requirements-dev.txt
ifeq ($(TORCH),torch==2.11.0)
	.venv/bin/python -m pip install --quiet --no-compile --no-deps -r requirements-torchrec.txt
endif
	touch $@

.venv/.linters: requirements-lint.txt .venv/.installed
	.venv/bin/python -m pip install --quiet -r requirements-lint.txt
	touch $@
