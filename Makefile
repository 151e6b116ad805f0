PREFIX ?= /usr/local
# Debian's own Python has the packages installed below; the GPU targets want the one that has PyTorch.
PYTHON ?= /usr/bin/python3
GPU_PYTHON ?= python3
GPU_PYTEST = $(GPU_PYTHON) -m pytest -q tests/gpu
CMAKE_FLAGS ?=

BUILD_PACKAGES = g++ cmake ninja-build libarchive-dev libbz2-dev libcli11-dev libexpected-dev libfmt-dev liblzma-dev \
	libpcre2-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
TEST_PACKAGES = bubblewrap groff-base libgtest-dev librapidcheck-dev python3-ipykernel python3-jsonschema \
	python3-pytest python3-pytest-forked python3-pytest-rerunfailures python3-pytest-subtests \
	python3-pytest-xdist zsh
SANITIZE_PACKAGES = clang-19 libclang-rt-19-dev
DIST_PACKAGES = cmake ninja-build python3-wheel
AARCH64_PACKAGES = g++-aarch64-linux-gnu qemu-user
INTEGRATION_PACKAGES = chromium fonts-dejavu-core iproute2 munge slurm-client slurmctld slurmd
LINT_PACKAGES = clang-format-19 clang-tidy-19 shellcheck python3-venv

.PHONY: all run install dist build-tests build-sanitize test test-integration test-sanitize test-dist test-aarch64 fuzz \
	build-portable build-aarch64 test-threads test-wheels test-conda releases test-gpu gpu-fixtures bench bench-gpu tools lint format docs clean \
	ci-packages ci-downloads

all:
	@scripts/install-packages $(BUILD_PACKAGES)
	@cmake --preset release --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build --target cuwhy manuals

# 1 and 3 are diagnoses, not failures of the program.
run: all
	@build/bin/cuwhy || { code=$$?; [ $$code -eq 1 ] || [ $$code -eq 3 ]; }

install: all
	cmake --install build --prefix "$(PREFIX)" --strip

build-portable:
	@scripts/install-packages $(DIST_PACKAGES)
	@scripts/portable-toolchain
	@cmake --preset portable --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/portable -- -k 0

dist: build-portable
	@PYTHON=$(PYTHON) scripts/package build/portable

build-tests:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@cmake --preset test --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build -- -k 0

test: build-tests
	build/bin/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest -q -n auto tests/e2e --every-cause

test-threads: build-tests
	@cmake --build build --target tracer_tsan workers
	$(PYTHON) -m pytest -q -n auto tests/threads

# Installing Slurm's packages can start its services, so this is apart from `make test`. It needs root.
test-integration: build-tests
	@scripts/install-packages $(INTEGRATION_PACKAGES)
	@scripts/integration-tools
	$(PYTHON) -m pytest -q tests/integration

build/installers:
	@command -v micromamba >/dev/null || { echo "This needs micromamba on the PATH." >&2; exit 1; }
	micromamba create -y -q -p "$(CURDIR)/$@" -c conda-forge --override-channels conda mamba pixi rattler-build uv >/dev/null

# Real environments from real wheels: tens of GB of downloads, so it is not part of CI.
test-wheels: build-tests build/installers
	@scripts/install-packages python3-dev python3-venv
	PATH="$$PATH:$(CURDIR)/build/installers/bin" $(PYTHON) -m pytest -v tests/wheels

releases: tools
	build/tools/bin/python scripts/releases.py

build-sanitize:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SANITIZE_PACKAGES)
	@cmake --preset sanitize --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/sanitize -- -k 0

test-sanitize: build-sanitize
	build/sanitize/bin/unit_tests --gtest_brief=1
	CUWHY_BUILD=build/sanitize $(PYTHON) -m pytest -q -n auto tests/e2e

# A short run with a fixed seed. FUZZ_SECONDS=600 makes it a search.
fuzz: build-sanitize
	CUWHY_BUILD=build/sanitize $(PYTHON) -m pytest -q -n auto tests/fuzz

# The release has another compiler and newer libraries, so it takes the end-to-end tests too.
test-dist: dist build-tests tools
	@scripts/install-packages ccache git python3-venv
	CUWHY_BUILD=build/portable $(PYTHON) -m pytest -q -n auto tests/dist tests/e2e

# It compiles everything once more, so it is not part of CI.
test-conda: build/installers
	@scripts/install-packages $(TEST_PACKAGES)
	PATH="$$PATH:$(CURDIR)/build/installers/bin" $(PYTHON) -m pytest -q tests/conda

build-aarch64:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(AARCH64_PACKAGES)
	@scripts/aarch64-libraries
	@cmake --preset aarch64 --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/aarch64 -- -k 0

test-aarch64: build-aarch64
	CUWHY_BUILD=build/aarch64 $(PYTHON) -m pytest -q tests/aarch64

bench: build-tests
	@scripts/install-packages psmisc time
	@for benchmark in bench/cpu_*.py; do $(PYTHON) $$benchmark || exit; done

# These two use build/bin as it is, so that it can be built on another machine.
test-gpu:
	failed=0; $(GPU_PYTEST) -m 'not whole_card and not ranks' -n auto --maxprocesses 8 --dist worksteal || failed=1; \
	$(GPU_PYTEST) -m 'ranks and not whole_card' -n auto --maxprocesses 4 --dist worksteal || failed=1; \
	$(GPU_PYTEST) -m whole_card && exit $$failed

bench-gpu:
	@for benchmark in bench/gpu_*.py; do $(GPU_PYTHON) $$benchmark || exit; done

gpu-fixtures:
	scripts/gpu-fixtures build/gpu-fixtures

# The linters, uv, NVIDIA's headers for the ABI test, ptxas for the PTX test, and cuobjdump for the fatbin test.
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
	build/bin/cuwhy generate snapshot-schema >docs/schema/snapshot.json

# With ccache, the tests that install from source compile nothing twice.
ci-packages:
	@scripts/install-packages ccache git openssl $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SANITIZE_PACKAGES) \
		$(DIST_PACKAGES) $(AARCH64_PACKAGES) $(INTEGRATION_PACKAGES) $(LINT_PACKAGES)

ci-downloads: tools
	@scripts/portable-toolchain
	@scripts/aarch64-libraries
	@scripts/integration-tools

clean:
	rm -rf build dist
