PREFIX ?= /usr/local
# Debian's own Python has the packages installed below; the GPU targets want the one that has PyTorch.
PYTHON ?= /usr/bin/python3
GPU_PYTHON ?= python3
CMAKE_FLAGS ?=

BUILD_PACKAGES = g++ cmake ninja-build libcli11-dev libexpected-dev libfmt-dev libpcre2-dev libtomlplusplus-dev \
	nlohmann-json3-dev zlib1g-dev
TEST_PACKAGES = bubblewrap libgtest-dev python3-pytest python3-pytest-xdist
INTEGRATION_PACKAGES = iproute2 munge slurm-client slurmctld slurmd
LINT_PACKAGES = clang-format-19 clang-tidy-19 shellcheck python3-venv

.PHONY: all run install build-tests test test-integration test-sanitize test-gpu gpu-fixtures bench bench-gpu tools lint format docs clean

all:
	@scripts/install-packages $(BUILD_PACKAGES)
	@cmake --preset release --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build --target cuwhy

# 1 and 3 are diagnoses, not failures of the program.
run: all
	@build/bin/cuwhy || { code=$$?; [ $$code -eq 1 ] || [ $$code -eq 3 ]; }

install: all
	cmake --install build --prefix "$(PREFIX)" --strip

build-tests:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@cmake --preset test --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build -- -k 0

test: build-tests
	build/bin/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest -q -n auto tests/e2e

# Installing Slurm's packages can start its services, so this is apart from `make test`. It needs root.
test-integration: build-tests
	@scripts/install-packages $(INTEGRATION_PACKAGES)
	@scripts/integration-tools
	$(PYTHON) -m pytest -q tests/integration

test-sanitize:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@cmake --preset sanitize --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/sanitize
	build/sanitize/bin/unit_tests --gtest_brief=1
	CUWHY_BUILD=build/sanitize $(PYTHON) -m pytest -q -n auto tests/e2e

bench: build-tests
	@scripts/install-packages psmisc time
	@for benchmark in bench/cpu_*.py; do $(PYTHON) $$benchmark || exit; done

# These two use build/bin as it is, so that it can be built on another machine.
test-gpu:
	$(GPU_PYTHON) -m pytest -q tests/gpu

bench-gpu:
	@for benchmark in bench/gpu_*.py; do $(GPU_PYTHON) $$benchmark || exit; done

gpu-fixtures:
	scripts/gpu-fixtures build/gpu-fixtures

# The linters, NVIDIA's headers for the ABI test, and cuobjdump for the fatbin test.
tools:
	@scripts/install-packages $(LINT_PACKAGES)
	@cmp -s scripts/tools.txt build/tools/installed || { $(PYTHON) -m venv build/tools && \
		build/tools/bin/pip install -q -r scripts/tools.txt && cp scripts/tools.txt build/tools/installed; }
	@[ -d build/tools/cuda ] || ! command -v micromamba >/dev/null || \
		micromamba create -y -q -p "$(CURDIR)/build/tools/cuda" -c conda-forge --override-channels cuda-cuobjdump >/dev/null

lint: tools build-tests
	scripts/lint

format: tools
	scripts/lint --format

docs: all
	build/bin/cuwhy causes --format markdown >docs/causes.md

clean:
	rm -rf build
