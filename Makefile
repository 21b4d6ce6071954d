# The front door. CMake does the building.

# LIBRARY_ONLY=1 makes and installs libkymo alone, which needs only a C compiler and CMake.
ifeq ($(LIBRARY_ONLY),1)
BUILD ?= build/library
packages := library
parts := -DKYMO_COMMAND=OFF -DKYMO_FIBER=OFF -DKYMO_UV=OFF
else
packages := product
endif

BUILD ?= build
PACKAGE_FOLDER ?= $(BUILD)
LINT_BUILD ?= $(BUILD)/lint
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 20
FUZZ_TARGETS ?= log stream settings deflate region image core interpreter

comma := ,
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF $(2) $(CMAKE_FLAGS) >/dev/null && \
	cmake --build $(1) --parallel $(JOBS)

.PHONY: all demo picture demo-firmware test-programs test test-cpython test-aarch64 interpreters lint fuzz bench soak servers install package abi-check abi-baseline clean

all:
	@scripts/need-packages $(packages)
	@$(call build,$(BUILD),$(parts))

demo: all
	$(BUILD)/kymo run -o $(BUILD)/demo.kymo -- $(BUILD)/examples/server $(BUILD)/saved.kymo \
		2>$(BUILD)/demo.log | $(BUILD)/examples/load || { cat $(BUILD)/demo.log; false; }
	$(BUILD)/kymo report $(BUILD)/demo.kymo
	$(BUILD)/kymo convert $(BUILD)/demo.kymo -o $(BUILD)/demo.html
	@echo; echo 'Open the same report in a browser: file://$(abspath $(BUILD))/demo.html'

# The README's picture.
picture: demo
	@scripts/need-packages test
	scripts/screenshot $(BUILD)/demo.html docs/page.png

demo-firmware: all
	@scripts/need-packages firmware
	@cmake -S examples/firmware -B $(BUILD)/cortex-m3 -DCMAKE_RULE_MESSAGES=OFF >/dev/null
	@cmake --build $(BUILD)/cortex-m3 --parallel $(JOBS)
	qemu-system-arm -M mps2-an385 -nodefaults -nic none -display none -icount shift=6,sleep=off \
		-semihosting -serial file:$(BUILD)/uart.log -kernel $(BUILD)/cortex-m3/example.elf
	@echo; grep '[ *]' $(BUILD)/uart.log
	@echo; echo '== The first boot, which hung until the watchdog reset it'
	$(BUILD)/kymo report $(BUILD)/uart.log -e $(BUILD)/cortex-m3/example.elf --dump 1
	@echo; echo '== The second boot, which ended in a HardFault'
	$(BUILD)/kymo report $(BUILD)/uart.log -e $(BUILD)/cortex-m3/example.elf --dump 2

test-programs:
	@scripts/need-packages product compile test firmware
	@$(call build,$(BUILD),-DKYMO_TESTS=ON)

test: test-programs
	KYMO_BUILD=$(abspath $(BUILD)) scripts/python -m pytest -n $$(($(JOBS) + 1)) tests $(PYTEST_FLAGS)

test-cpython: all
	@scripts/need-packages cpython
	scripts/python scripts/compare-cpython $(BUILD)/kymo

test-aarch64:
	@scripts/need-packages product cross aarch64
	scripts/test-aarch64 $(BUILD)/arm64 $(PYTEST_FLAGS)

interpreters: test-programs
	scripts/interpreters $(abspath $(BUILD))

lint:
	@scripts/need-packages product compile test bench lint
	@$(call build,$(LINT_BUILD),-DKYMO_TESTS=ON -DKYMO_BENCH=ON -DKYMO_WERROR=ON)
	scripts/lint $(LINT_BUILD) $(JOBS)

fuzz:
	@scripts/need-packages product compile test fuzz
	@$(call build,$(BUILD)/fuzz,-DCMAKE_C_COMPILER=clang -DKYMO_TESTS=ON -DKYMO_FUZZ=ON \
		-DKYMO_SANITIZE='address$(comma)undefined') --target simulator joining imaged $(FUZZ_TARGETS:%=fuzz_%)
	scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(JOBS) $(FUZZ_TARGETS)

bench:
	@scripts/need-packages product bench firmware
	@$(call build,$(BUILD),-DKYMO_BENCH=ON)
	scripts/python bench/run.py $(BUILD)

soak: all
	@scripts/need-packages bench
	scripts/python bench/soak.py $(BUILD)

# The installed copy is for the ordinary user, who may have no way into the build folder.
servers: all
	@scripts/need-packages servers
	@prefix=$$(mktemp -d) && trap 'rm -rf "$$prefix"' EXIT && trap 'exit 1' INT TERM && chmod 755 "$$prefix" && \
		umask 022 && DESTDIR= cmake --install $(BUILD) --prefix "$$prefix" >/dev/null && \
		scripts/python tests/servers/table.py "$$prefix/bin/kymo" $(BUILD) $(SERVERS_FLAGS) && \
		$(if $(SERVERS_FLAGS),true,scripts/python tests/servers/alerts.py "$$prefix/bin/kymo" $(BUILD))

install: all
	umask 022 && DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

package: all
	@scripts/need-packages package
	umask 022 && cpack --config $(BUILD)/CPackConfig.cmake -B "$(abspath $(PACKAGE_FOLDER))"

abi-check abi-baseline:
	@scripts/need-packages product abi
	@$(call build,$(BUILD)) --target kymo kymo_fiber kymo_uv
	scripts/python abi/check.py $(BUILD) $(if $(filter abi-baseline,$@),--renew)

clean:
	rm -rf $(BUILD)
