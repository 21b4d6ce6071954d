"""Addresses become names, and never wrong ones."""

import os
import re
import select
import shutil
import socket

import pytest
from rtems import A, IDLE, Stream
from tools import BUILD, ROOT, SANITIZE_FLAGS, SANITIZERS, ctf_of, data_of, events, kymo, report, run

TARGETS = ROOT / "tests/targets"
# A sanitizer's runtime must be that of the compiler that built the library.
COMPILERS = ["cc", pytest.param("clang", marks=pytest.mark.plain_build)]


def line_of(file, text):
    lines = (TARGETS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def build_host(*flags, compiler="cc", source="host.c"):
    common = ["-g", "-O1", "-finstrument-functions", f"-I{ROOT}/include", *SANITIZE_FLAGS]
    run(compiler, *common, *flags, TARGETS / source, f"-L{BUILD}", "-lkymo", f"-Wl,-rpath,{BUILD}", "-o", "host")


def build_plugin(name, *flags):
    os.mkdir(name)
    run("cc", "-g", "-O1", "-shared", "-fPIC", "-finstrument-functions", f"-DPLUGIN={name}", *flags, TARGETS / "plugin.c", "-o", f"{name}/plugin.so")
    return f"./{name}/plugin.so"


def code_of(event, *options):
    return [line["code"] for line in events("saved", "--event", event, *options)]


LINE = f"tracing_function at host.c:{line_of('host.c', 'the line event')}"


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-O0"], ["-O2", "-gdwarf-4"], ["-Wl,--build-id=none"]], ids=str)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_programs_own_names(compiler, flags):
    build_host(*flags, compiler=compiler)
    run("./host", "saved")
    assert code_of("LINE") == [LINE]
    assert f"outer_function at host.c:{line_of('host.c', 'the caller event')}" in code_of("CALLER")
    assert [data_of(event) for event in events("saved", "--event", "ARG_*")] == [5, 7]
    slow, *others = report("saved")["functions"]
    assert re.fullmatch(r"slow_function at host.c:\d+", slow["function"]) and slow["calls"] == 2
    assert slow["self_ns"] > 59e6 and max(row["total_ns"] for row in others) >= slow["self_ns"]
    assert "slow_function at host.c" in kymo("report", "saved").stdout.decode()
    assert f'code = "{LINE}"' in [fields for *_, fields in ctf_of("saved")[0]]


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
def test_libraries_that_were_unloaded_and_shared_an_address(flags):
    build_host()
    first, second = build_plugin("plugin_a", *flags), build_plugin("plugin_b", *flags)
    addresses = run("./host", "saved", first, second, first).stdout.split()
    assert len(set(addresses)) == 1 or SANITIZERS
    os.mkdir("elsewhere")
    seen = events("../saved", "--event", "FUNCTION_ENTRY", cwd="elsewhere")
    assert re.findall(r"(plugin_[ab]) at plugin.c", str(seen)) == ["plugin_a", "plugin_b", "plugin_a"]


@pytest.mark.parametrize("compiler, name", [("cc", "hangs"), ("c++", "hangs(char const*, int)")])
def test_a_call_that_is_open_at_the_save_lasts_until_then_if_its_thread_does(compiler, name):
    build_host("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-O0", compiler=compiler, source="hanging.c")
    run("./host", "saved")
    first, second = report("saved")["functions"]
    assert first["function"].startswith(f"{name} at hanging.c") and first["self_ns"] > 299e6
    assert second["function"].startswith("exits_early") and second["total_ns"] < first["self_ns"]


def test_no_server_is_asked_for_debug_files():
    build_host("-s")
    run("./host", "saved")
    with socket.create_server(("127.0.0.1", 0)) as server:
        report("saved", env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "DEBUGINFOD_TIMEOUT": 1})
        assert select.select([server], [], [], 0)[0] == []


def test_a_separate_debug_file():
    build_host()
    run("objcopy", "--only-keep-debug", "host", "host.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=host.debug", "host")
    run("./host", "saved")
    assert code_of("LINE") == [LINE]
    os.rename("host.debug", "moved")
    assert re.fullmatch(r"host\+0x[0-9a-f]+", code_of("LINE")[0])
    assert code_of("LINE", "-e", "moved") == [LINE]


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
def test_a_rebuilt_program_gives_a_warning_and_no_name(flags):
    build_host(*flags)
    run("./host", "saved")
    shutil.copy2("host", "kept")
    build_host("-O0", *flags)
    for options in [], ["-e", "host"]:
        result = report("saved", *options)
        assert all("build id" in warning for warning in result["warnings"]) and result["warnings"]
        assert all(row["function"].startswith("host+0x") for row in result["functions"])
    assert code_of("LINE", "-e", "kept") == [LINE]
    os.remove("host")
    assert "No such file" in report("saved")["warnings"][0]


FIRMWARE = {
    "thumb": ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m3", "-Wl,-Ttext=0x8000000"],
    "big_endian_arm": ["arm-none-eabi-gcc", "-mbig-endian", "-Wl,-Ttext=0x100000"],
    "native": ["cc", "-static", "-no-pie"],
}


def build_firmware(*command):
    run(*command, "-g", "-O1", "-nostdlib", "-Wl,-e,reset", TARGETS / "firmware.c", "-o", "firmware")
    symbols = re.findall(r"(\w+) +\d+ FUNC .* (\w+)$", run("readelf", "-sW", "firmware").stdout.decode(), re.M)
    return {name: int(address, 16) for address, name in symbols}


def firmware_code(*items):
    stream = Stream().chunk().anchor(0).switch(0, IDLE, A)
    for event, address in items:
        stream.add(1, event, address)
    return [event["code"] for event in events(bytes(stream), "-e", "firmware") if "code" in event]


@pytest.mark.parametrize("target", FIRMWARE)
def test_firmware(target):
    address = build_firmware(*FIRMWARE[target])
    sensor = address["sample_sensor"]
    assert firmware_code(("FUNCTION_ENTRY", sensor), ("LINE", sensor + 4), ("LINE", 0x7000_0000)) == [
        f"sample_sensor at firmware.c:{line_of('firmware.c', 'void sample_sensor')}",
        f"inlined_step at firmware.c:{line_of('firmware.c', 'sink * 3')}",
        "0x70000000",
    ]


def test_firmware_at_address_zero_is_not_named_after_discarded_code():
    address = build_firmware(*FIRMWARE["thumb"][:3], "-ffunction-sections", "-Wl,--gc-sections,-Ttext=4")
    assert "discarded_by_the_linker" not in address
    assert firmware_code(("FUNCTION_ENTRY", address["reset"]), ("LINE", address["reset"] + 2)) == [
        f"reset at firmware.c:{line_of('firmware.c', 'for (;;)') - 2}",
        "reset",
    ]


def test_a_file_that_names_nothing_is_announced():
    build_firmware(*FIRMWARE["thumb"])
    stream = Stream().chunk().anchor(0).add(1, "FUNCTION_ENTRY", 0x40)
    assert "names none" in report(bytes(stream), "-e", "firmware")["warnings"][0]
