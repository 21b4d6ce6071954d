"""What the core needs on firmware. Counts are exact, so each limit is the figure in docs/performance.md."""

import re
import sys
from pathlib import Path

import pytest
from tools import ROOT, run

sys.path.append(str(ROOT / "bench"))
import firmware_cost as bench

ARM = ["arm-none-eabi-gcc", f"-I{ROOT}/src/port/cortex-m"]
RISCV = ["riscv64-unknown-elf-gcc", f"-I{ROOT}/src/port/riscv"]
INTEGER_HELPERS = r"__aeabi_(u?[il]div(mod)?|lmul|lls[lr])|__gnu_thumb1_case_\w+|__(clz[sd]i2|(u?div|u?mod|mul|ashl|lshr)[sd]i3)"
LIMITS = {"event": 32, "event_mean": 35, "event_off": 5, "lone_event": 379, "run_pair": 200, "run_pair_mean": 224}
LIMITS |= {"woken_pair": 463, "inner_pair": 556, "interrupt": 126, "idle": 116, "wake": 193, "masked": 1099}
LIMITS |= {"masked_kymo_set_open": 252, "masked_kymo_name_number": 257, "flash_accounting": 15958, "flash_everything": 22872}


def symbols(file, *options):
    return set(re.findall(r"^\S* +[A-Za-vx-z] (\S+)$", run("arm-none-eabi-nm", *options, file).stdout.decode(), re.M))


def check_freestanding(core):
    needed = set(re.findall(r"GLOBAL +\w+ +UND (\w+)", run("readelf", "-sW", core).stdout.decode()))
    assert {name for name in needed if not re.fullmatch(INTEGER_HELPERS, name)} - {"bench_core"} == {"memcpy", "memset", "bench_counter"}


@pytest.mark.parametrize(
    "compiler",
    [
        [*ARM, "-mcpu=cortex-m0", "-DKYMO_CORES=2", "-DKYMO_COUNTER_BITS=16", "-DKYMO_WITH_NESTING=0", "-DKYMO_MAX_HOLDUPS=0"],
        [*RISCV, "-march=rv32imac", "-mabi=ilp32", "-DKYMO_CORES=12", "-DKYMO_COUNTER_BITS=48", "-DKYMO_HISTOGRAMS=1"],
        [*RISCV, "-march=rv64imac", "-mabi=lp64", "-DKYMO_COUNTER_BITS=64", "-DKYMO_WITH_EVENTS=0"],
    ],
    ids=["cortex-m0", "rv32", "rv64"],
)
def test_the_core_needs_only_memcpy_and_memset(compiler):
    check_freestanding(bench.compile_core(compiler, Path("core.o")))


def test_without_accounting_the_recorder_fits_3_kib():
    core = bench.compile_core(bench.M3, Path("core.o"), bench.WITHOUT_ACCOUNTING)
    assert 0 < bench.footprint(core, "RECORDER", bench.WITHOUT_ACCOUNTING)[0] <= 3072
    assert 0 < bench.footprint(core, "EVERYTHING", bench.WITHOUT_ACCOUNTING)[0] <= 8268


@pytest.mark.parametrize("format, needed", [("BASE64", "{}_base64_"), ("ZLIB", "{}")])
def test_cpp_may_qualify_a_dump_and_asks_for_no_other_format(format, needed):
    names = "kymo_dump", "kymo_dump_previous"
    calls = " + ".join(f"::{name}(KYMO_DUMP_{format}, write, nullptr)" for name in names)
    Path("dump.cpp").write_text(f"#include <kymo/firmware.h>\nint dump(kymo_write_function *write) {{ return {calls}; }}\n")
    options = ["-std=c++17", "-Os", "-ffreestanding", "-fno-exceptions", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run(*bench.M3, *options, f"-I{ROOT}/include", "-c", "dump.cpp")
    assert symbols("dump.o", "--undefined-only") == {needed.format(name) for name in names}


def test_a_cortex_m3_keeps_its_figures():
    core = bench.compile_core(bench.M3, Path("core.o"))
    check_freestanding(core)
    figures = bench.instructions(core)
    figures["masked"] = max(count for name, count in figures.items() if name.startswith("masked_"))
    figures["flash_accounting"] = bench.footprint(core, "ACCOUNTING")[0]
    assert not [name for name in symbols("footprint.elf") if "deflate" in name]
    figures["flash_everything"] = bench.footprint(core, "EVERYTHING")[0]
    assert "deflater" in symbols("footprint.elf") and "__aeabi_uldivmod" not in symbols("footprint.elf")
    assert {name: figures[name] for name, limit in LIMITS.items() if not 0 < figures[name] <= limit} == {}


@pytest.mark.parametrize("totals, limits", [(0, {"switch": 100, "flash": 8006, "ram": 3328}), (1, {"switch": 224, "flash": 10240, "ram": 7820})])
def test_freertos_keeps_its_figures(totals, limits):
    figures = bench.under_freertos(Path(), f"-DKYMO_TASK_TOTALS={totals}")
    assert {name: figures[name] for name, limit in (limits | {"event": 35}).items() if not 0 < figures[name] <= limit} == {}


@pytest.mark.parametrize("setting", ["COUNTER_BITS=15", "RING_ITEMS=100", "CORES=0", "MAX_NODES=0", "NAME_BYTES=8"])
def test_a_bad_setting_is_named(setting):
    result = run(*bench.M3, *bench.FLAGS, f"-DKYMO_{setting}", "-E", ROOT / "src/port/firmware/config.h", status=1)
    assert f'#error "KYMO_{setting.split("=")[0]} must be' in result.stderr
