# The front door. `make` only builds; the other targets first install what they need.

BUILD ?= build
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
STRESS_SEED ?= 1
JOBS ?= $(shell nproc)
# The system's own, which has the distribution's pytest and pyopencl.
PYTHON ?= /usr/bin/python3

MAKEFLAGS += --no-print-directory
C_FILES = $(shell find include src python examples tests bench -name '*.[ch]' -o -name '*.cpp')
# One needs the headers of PyTorch, which only `make test-full` installs. clang 14 cannot parse RMM's.
UNTIDIED = $(if $(wildcard $(TORCH)/installed),,tests/programs/torch_allocator/allocator.cpp) \
	bench/resources_rmm.cpp
LINTERS = $(BUILD)/linters
VENDOR ?= $(BUILD)/vendor
BIOME = $(VENDOR)/biome-2.4.10/bin/biome
HAS_BIOME = $(or $(wildcard $(BIOME)),$(shell command -v micromamba))
FETCH_CUDA = $(PYTHON) scripts/fetch_cuda.py $(VENDOR)
TESTED_CUDA = 11.8 12.9 13.0 13.5
TORCH = $(VENDOR)/torch
RMM = $(VENDOR)/rmm
# The last is free-threaded: a real interpreter whose frames cannot be read.
PYTHONS = $(foreach version,3.10 3.11 3.12 3.13 3.14 3.14t,$(VENDOR)/python-$(version)/bin/python3)
HIP6 = $(VENDOR)/hip-6.3.3/lib/libamdhip64.so.6
# The tests that need those.
SLOW_TO_INSTALL = (torch or onnx or pythons or rocm6 or browser or packages or aarch64)

# $(call build,FOLDER,CMAKE OPTIONS,TARGET)
build = cmake -S . -B $1 --log-level=NOTICE -DVRS_VENDOR=$(abspath $(VENDOR)) $2 && \
	cmake --build $1 -j $(JOBS) $(if $3,--target $3) -- --quiet
# $(call check,FOLDER,PYTEST OPTIONS)
check = VRS_BUILD=$(abspath $1) VRS_VENDOR=$(abspath $(VENDOR)) $(PYTHON) -m pytest -n $(JOBS) $2

.PHONY: all setup test-setup browser-setup demo test test-full gpu-kit test-gpu fuzz stress lint lint-web \
	format bench install deb wheel test-packages test-aarch64 keep-release clean
.NOTPARALLEL:

all:
	@$(call build,$(BUILD))

setup:
	@scripts/setup.sh build
	@$(FETCH_CUDA) $(lastword $(TESTED_CUDA)) || echo "Going on without those headers." >&2

test-setup:
	@scripts/setup.sh build demo test
	@$(FETCH_CUDA) $(TESTED_CUDA)
	@$(MAKE) --silent $(VENDOR)/perfetto/installed

browser-setup: $(VENDOR)/playwright/installed
	@scripts/setup.sh browser

demo: setup
	@scripts/setup.sh demo
	@$(call build,$(BUILD))
	@rm -rf $(BUILD)/demo
	$(BUILD)/bin/vramscope run -o $(BUILD)/demo -- $(BUILD)/examples/leak
	$(BUILD)/bin/vramscope report $(BUILD)/demo
	$(BUILD)/bin/vramscope report --html $(BUILD)/demo.html $(BUILD)/demo

test: test-setup
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(call check,$(BUILD),-m "not $(SLOW_TO_INSTALL)")

test-full: test-setup $(TORCH)/installed $(VENDOR)/onnx/installed $(PYTHONS) $(HIP6) browser-setup
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(call check,$(BUILD),-m "$(SLOW_TO_INSTALL) and not packages and not aarch64")
	@$(call build,$(BUILD)/asan,-DVRS_TESTS=ON -DVRS_SANITIZE="address;undefined")
	$(call check,$(BUILD)/asan,-m "not unsanitized and not $(SLOW_TO_INSTALL)")
	@$(call build,$(BUILD)/tsan,-DVRS_TESTS=ON -DVRS_SANITIZE=thread)
	$(call check,$(BUILD)/tsan,-m threads)

gpu-kit: test-setup
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(PYTHON) scripts/pack_gpu_kit.py $(BUILD) $(BUILD)/gpu-kit

# The python3 on PATH, which has the user's frameworks. With no GPU, nothing is installed or built.
test-gpu:
	@kit=tests/gpu; \
	if python3 $$kit/run.py --has-gpu; then $(MAKE) gpu-kit || exit; kit=$(BUILD)/gpu-kit; fi; \
	python3 $$kit/run.py -o $(BUILD)/gpu-results $(CASES)

fuzz:
	@scripts/setup.sh build test fuzz
	@export CC=clang CXX=clang++; $(call build,$(BUILD)/fuzz,-DVRS_TESTS=ON -DVRS_FUZZ=ON \
		-DVRS_SANITIZE="address;undefined")
	$(PYTHON) tests/fuzz/run.py $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

stress:
	@scripts/setup.sh build test
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(PYTHON) tests/stress/campaign.py $(BUILD) --seed $(STRESS_SEED) --jobs $(JOBS) $(FAULTS)

lint: test-setup
	@scripts/setup.sh bench lint
	@$(MAKE) $(LINTERS)/installed lint-web
	@clang-format --dry-run --Werror $(C_FILES)
	@$(call build,$(BUILD)/lint,-DVRS_TESTS=ON -DVRS_WERROR=ON)
	@printf '%s\n' $(filter-out %.h $(UNTIDIED),$(C_FILES)) | xargs -P $(JOBS) -n 1 scripts/tidy.sh $(BUILD)/lint
	$(LINTERS)/bin/ruff check .
	$(LINTERS)/bin/ruff format --check .
	$(LINTERS)/bin/mypy

ifneq ($(HAS_BIOME),)
lint-web: $(BIOME)
	$(BIOME) ci --error-on-warnings web
else
# A Node.js that is not Debian's does not look for modules where Debian puts them.
lint-web:
	@echo "There is no micromamba to install Biome, so web/'s layout and CSS are not checked." >&2
	@scripts/setup.sh eslint
	NODE_PATH=/usr/share/nodejs eslint --format unix web
endif

format: $(LINTERS)/installed $(if $(HAS_BIOME),$(BIOME))
	@clang-format -i $(C_FILES)
	$(LINTERS)/bin/ruff format .
	$(if $(HAS_BIOME),$(BIOME) check --write web,@echo "There is no micromamba to install Biome, so web/ is left as it is." >&2)

$(LINTERS)/installed: scripts/linters.txt
	$(PYTHON) -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet -r $<
	@touch $@

$(TORCH)/installed: scripts/torch.txt
	@echo "Installing PyTorch from PyPI into $(TORCH), which takes 6 GB" >&2
	$(PYTHON) -m venv $(TORCH)
	$(TORCH)/bin/pip install --quiet --no-compile -r $<
	@touch $@

$(VENDOR)/perfetto/installed: scripts/perfetto.txt
$(VENDOR)/onnx/installed: scripts/onnx.txt
$(VENDOR)/playwright/installed: scripts/playwright.txt
$(RMM)/installed: bench/rmm.txt
$(addsuffix /installed,$(VENDOR)/perfetto $(VENDOR)/onnx $(VENDOR)/playwright $(RMM)):
	$(PYTHON) -m pip install --quiet --no-compile --upgrade --root-user-action=ignore \
		--target $(@D) -r $^
	@touch $@

# $(call conda,FOLDER IN VENDOR,PACKAGE)
conda = if command -v micromamba >/dev/null; then \
		echo "Installing conda-forge's $2 into $(VENDOR)" >&2; \
		micromamba create --quiet --yes --prefix $(abspath $(VENDOR))/$1 \
			--override-channels --channel conda-forge $2 >/dev/null; \
	else echo "There is no micromamba, so the tests that need $2 are skipped." >&2; fi

$(VENDOR)/python-%/bin/python3:
	@$(call conda,python-$*,$(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*))

$(VENDOR)/hip-%/lib/libamdhip64.so.6:
	@$(call conda,hip-$*,hip-runtime-amd=$*)

$(VENDOR)/biome-%/bin/biome:
	@$(call conda,biome-$*,biome=$*)

$(VENDOR)/memray/installed: bench/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	@touch $@

bench: test-setup browser-setup $(TORCH)/installed $(VENDOR)/memray/installed $(RMM)/installed
	@scripts/setup.sh bench
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(PYTHON) bench/run.py $(BUILD) $(VENDOR) $(PARTS)

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"
	@if [ "$(DESTDIR)$(PREFIX)" = /usr/local ] && [ -w /etc/ld.so.cache ]; then ldconfig; fi

deb: setup
	@scripts/setup.sh deb
	@$(call build,$(BUILD))
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb

WHEEL_TOOLS = $(abspath $(VENDOR))/wheel-tools

# GNU libiconv comes along with elfutils, and its header would hide glibc's.
$(WHEEL_TOOLS)/installed:
	@command -v micromamba >/dev/null || \
		{ echo "The wheel is built with conda-forge's compiler, so install micromamba." >&2; exit 1; }
	@$(call conda,wheel-tools,--file scripts/wheel/tools.txt)
	@rm $(@D)/include/iconv.h
	@cp scripts/wheel/tools.txt $@

wheel:
	@scripts/setup.sh wheel
	@cmp -s scripts/wheel/tools.txt $(WHEEL_TOOLS)/installed || rm -rf $(WHEEL_TOOLS) $(BUILD)/wheel
	@$(MAKE) --silent $(WHEEL_TOOLS)/installed
	VRS_WHEEL_TOOLS=$(WHEEL_TOOLS) VRS_WHEEL_BUILD=$(abspath $(BUILD))/wheel \
		CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) -m pip wheel --no-deps --wheel-dir $(BUILD)/dist .

test-packages: test-setup
	@scripts/setup.sh deb wheel
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	$(call check,$(BUILD),-m packages)

keep-release: test-setup
	@$(call build,$(BUILD),-DVRS_TESTS=ON)
	VRS_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/fuzz $(PYTHON) tests/keep_release.py

# The native build reads the same traces, for comparison.
test-aarch64: test-setup
	@scripts/setup.sh aarch64
	@scripts/fetch_aarch64.sh $(VENDOR)/aarch64
	@$(call build,$(BUILD),-DVRS_TESTS=ON,unit-programs)
	@$(call build,$(BUILD)/aarch64,-DVRS_TESTS=ON -DVRS_WERROR=ON -DVRS_AARCH64_ROOT=$(abspath \
		$(VENDOR))/aarch64 -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake --no-warn-unused-cli,unit-programs)
	$(call check,$(BUILD),tests/test_aarch64.py)

clean:
	rm -rf $(BUILD)
