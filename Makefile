# A thin front for the CMake presets and scripts/. docs/building.md describes the targets.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
BENCH ?= cpu

VENV := $(CURDIR)/.venv/bin
RUN := PYTHONPATH="$(CURDIR)/build/python" scripts/with_nvrtc.sh

ifeq ($(FULL),1)
export TILEWORK_FULL_TESTS := 1
else
CTEST_SELECTION := --exclude-regex ^full_
PYTEST_SELECTION := --ignore=tests/install
endif

.PHONY: run build test sanitize bench lint format clean develop configure-develop
.NOTPARALLEL:

run: build
	$(RUN) build/bin/tilework bench gemm -m 2048 -n 2048 -k 2048 --bias --activation gelu

build:
	scripts/install_dependencies.sh build
	cmake --preset default $(CMAKE_FLAGS)
	cmake --build --preset default --parallel $(JOBS)

configure-develop:
	scripts/install_dependencies.sh develop
	cmake --preset develop $(CMAKE_FLAGS)

develop: configure-develop
	cmake --build --preset develop --parallel $(JOBS)

# pytest's workers share the cores, so their idle threads must not spin.
test: develop
	$(RUN) ctest --preset develop --parallel $(JOBS) $(CTEST_SELECTION)
	OMP_WAIT_POLICY=passive $(RUN) "$(VENV)/python" -m pytest --numprocesses $(JOBS) --dist loadfile $(PYTEST_SELECTION)

# The emulator's kernels come from the cache if `make test` has run.
sanitize: export TILEWORK_FULL_TESTS := 1
sanitize: develop
	for sanitizers in address,undefined thread; do \
		folder=build/sanitizers/$${sanitizers%,*}; \
		cmake -S tests/sanitizers/instrumented -B $$folder -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 \
			-DORDINARY_BUILD="$(CURDIR)/build" -DSANITIZERS=$$sanitizers && \
		cmake --build $$folder --parallel $(JOBS) && \
		$(RUN) ctest --test-dir $$folder --parallel $(JOBS) --output-on-failure --no-tests=error || exit; \
	done

bench: develop
	$(RUN) "$(VENV)/python" -m bench $(BENCH)

lint: configure-develop
	"$(VENV)/python" scripts/lint.py --jobs $(JOBS)

format:
	scripts/install_dependencies.sh develop
	"$(VENV)/python" scripts/lint.py --format

clean:
	rm -rf build
