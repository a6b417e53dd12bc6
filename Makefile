# Each target makes its own virtual environment. They need Python 3.10+, a C++20 compiler and SQLite's headers.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
BUILD := build/dev

CPP := $(shell find cpp tests/native -name '*.cc' -o -name '*.h')
PACKAGE := pyproject.toml CMakeLists.txt $(filter cpp/%,$(CPP)) $(shell find python -name '*.py')
PYTEST := PATH="$(BIN):$$PATH" PAGERECORD_NATIVE_TESTS="$(CURDIR)/$(BUILD)/native_tests" "$(BIN)/pytest"

.PHONY: demo test test-all lint format bench bench-large develop clean

demo: .venv-demo/installed  ## Convert, append to, query and read Fashion-MNIST. DATA=folder names its files.
	.venv-demo/bin/python docs/examples/demo.py $(if $(DATA),"$(DATA)")

test: lint  ## Lint, type-check and test.
	$(PYTEST) -m "not full"

test-all: test $(VENV)/peers  ## The same, then the tests that need large peers or build the package anew.
	$(PYTEST) --full -m full

lint: develop
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/clang-format" --dry-run --Werror $(CPP)
	printf '%s\n' $(filter %.cc,$(CPP)) | xargs -n 1 -P $(JOBS) "$(BIN)/clang-tidy" --quiet -p $(BUILD)

format: $(VENV)/tools
	"$(BIN)/ruff" format
	"$(BIN)/clang-format" -i $(CPP)

bench: develop $(VENV)/bench  ## The figures of docs/performance.md. It writes 5 GB under build/.
	status=0; for script in compare mindrecord_files tensors decode compression resume gpu memory; do \
	  PYTHONPATH=docs/examples "$(BIN)/python" benchmarks/$$script.py || status=1; \
	done; exit $$status

bench-large: develop  ## Those for an empty page cache, and for sets of up to 100 million rows.
	status=0; for script in cold growth; do \
	  PYTHONPATH=docs/examples "$(BIN)/python" benchmarks/$$script.py || status=1; \
	done; exit $$status

develop: $(VENV)/tools  ## An editable install in .venv, with the C++ tests. Run it again after changing C++.
	PATH="$(BIN):$$PATH" "$(BIN)/pip" install --quiet --no-build-isolation --editable . \
	  -C build-dir=$(BUILD) -C cmake.define.PAGERECORD_TESTS=ON -C cmake.define.PAGERECORD_WERROR=ON \
	  -C cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

clean:
	rm -rf $(VENV) .venv-demo build dist

.venv-demo/installed: $(PACKAGE)
	$(PYTHON) -m venv .venv-demo
	@echo "Compiling PageRecord, which takes a few minutes the first time."
	.venv-demo/bin/python -m pip install --quiet .
	touch $@

$(VENV)/tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet "pip>=25.1"
	"$(BIN)/pip" install --quiet --group test
	touch $@

$(VENV)/peers: $(VENV)/tools
	"$(BIN)/pip" install --quiet --group peers
	touch $@

$(VENV)/bench: $(VENV)/peers
	"$(BIN)/pip" install --quiet --group bench
	touch $@
