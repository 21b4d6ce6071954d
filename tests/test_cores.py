"""Core files and memory images as sources."""

import fcntl
import gzip
import json
import os
import platform
import random
import re
import resource
import select
import shutil
import signal
import struct
from pathlib import Path

import pytest
from images import EM_AARCH64, make_core, small_regions
from rtems import Schedule, console_log
from tools import BUILD, KYMO, ROOT, by_name, ctf_of, data_of, events, figures, kymo, numbers, program, report, run, started

PRIVATE = {"KYMO_DIR": "/dev/null/none"}
NOISE = random.Random(1).randbytes(3000)
GDB = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off"]


@pytest.fixture(scope="module")
def regions():
    return small_regions()


def runs_of(result, task="hog"):
    return by_name(result["tasks"])[task]["runs"]


def tasks_of(result):
    return {row["name"]: figures(row) for row in result["tasks"]}


def ending_of(result):
    return result["processes"][0]["ended"]


def functions_of(fatal):
    return [re.split("[ .]", frame)[0] for frame in fatal["stack"]]


def counted(source, **options):
    return [data_of(event) for event in events(source, **options) if event["event"] == "USER_0"]


def gcore(process):
    run(*GDB, "--readnever", "-p", process.pid, "-ex", "gcore core")
    return Path("core")


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


def crash(env=None, scenario="recording", commands=()):
    """Gives the kernel's core if that lands in this folder, and else one from gdb."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not re.search("[|/@]", pattern):
        with started("dying", scenario, "x", env=env, preexec_fn=allow_cores) as process:
            process.stdin.close()
            assert process.wait(60) == -signal.SIGSEGV
        for made in Path().iterdir():
            return made.rename("core")
    run(*GDB, "-ex", f"run {scenario} x </dev/null", *commands, "-ex", "gcore core", BUILD / "tests/dying", env=env)
    return Path("core")


def test_a_core_gives_the_tasks_of_the_live_process(region_folder):
    with started("dying", "recording", "x") as process:
        core = gcore(process)
        live, result = report(process.source), report(core)
        assert tasks_of(result) == tasks_of(live) and runs_of(result, "parser") == 10
        assert len(result["warnings"]) == 1 and "still lives" in result["warnings"][0]
    result = report(core)
    assert tasks_of(result) == tasks_of(live) and ending_of(result) == "dead"
    assert len(result["warnings"]) == 1 and "may have gone on" in result["warnings"][0]

    (region,) = region_folder.iterdir()
    os.mkdir("case", 0o700)
    kept = shutil.move(region, "case")
    assert f"{region} is gone" in kymo("report", core, status=1).stderr
    assert tasks_of(report(core, env={"KYMO_DIR": "case"})) == tasks_of(live)
    core = core.rename("case/core")
    assert tasks_of(report(core)) == tasks_of(live)

    with started("dying", "recording", "x"):
        shutil.copy(*region_folder.iterdir(), kept)
    assert "region of another process" in kymo("report", core, status=1).stderr


def test_a_region_in_private_memory_is_in_the_core():
    with started("dying", "recording", "x", env=PRIVATE) as process:
        core = gcore(process)
    result = report(core)
    assert (runs_of(result, "parser"), result["warnings"], ending_of(result)) == (10, [], "unknown")
    assert counted(core) == list(range(10))
    assert report("-", input=gzip.compress(core.read_bytes(), 1))["tasks"] == result["tasks"]

    # gdb writes the notes last.
    os.truncate(core, core.stat().st_size - 50000)
    cut = report(core, status=3)
    assert cut["tasks"] == result["tasks"] and "core is cut short" in cut["warnings"][0]
    for size in 5000, 100, 20:
        os.truncate(core, size)
        assert "core is cut short" in kymo("report", core, status=1).stderr


@pytest.mark.parametrize("env", [{}, PRIVATE], ids=["file", "private"])
def test_the_copy_of_a_save_is_only_the_last_resort(env, region_folder):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDWR), "rb") as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        with started("dying", "saving", "pipe", env=env, bufsize=0) as process:
            assert select.select([pipe], [], [], 60)[0]
            process.stdin.write(b"\n")
            assert process.stdout.readline()
            core = gcore(process)
    assert runs_of(report(core), "parser") == 15
    if not env:
        os.remove(*region_folder.iterdir())
        result = report(core)
        assert runs_of(result, "parser") == 10 and "is gone" in result["warnings"][0]


@pytest.mark.parametrize("env", [{}, PRIVATE], ids=["file", "private"])
def test_a_crash_with_no_handler_is_reported(env):
    result = report(crash(env))
    fatal = result["fatal"]
    assert (runs_of(result, "parser"), ending_of(result), result["warnings"]) == (10, "crashed", [])
    assert (fatal["reason"], fatal["code"], fatal["task"]) == ("SIGSEGV", "0x8", "culprit")
    assert functions_of(fatal)[:2] == ["write_nowhere", "crash_on_input"]
    kymo("save", "core", "-o", "saved")
    assert report("saved")["fatal"] == fatal


def test_a_crash_in_a_debugger_is_reported_while_it_holds_the_process():
    reporting = f"shell {KYMO} report core --json >held"
    run(*GDB, "-ex", "run recording x </dev/null", "-ex", "gcore core", "-ex", reporting, BUILD / "tests/dying")
    for result in json.loads(Path("held").read_text()), report("core"):
        assert functions_of(result["fatal"])[:2] == ["write_nowhere", "crash_on_input"]


def test_a_stack_that_overflowed():
    assert functions_of(report(crash(scenario="overflowing"))["fatal"])[:5] == ["descend"] * 5


def test_the_handlers_copy_needs_no_region_file(region_folder):
    core = crash({"KYMO_CRASH_DUMP": "zlib"}, commands=["-ex", "continue"])
    os.remove(*region_folder.iterdir())
    result = report(core)
    assert (result["fatal"]["task"], runs_of(result, "parser"), result["warnings"]) == ("culprit", 10, [])


def test_a_crash_is_told_even_if_the_region_is_gone(region_folder):
    core = crash()
    os.remove(*region_folder.iterdir())
    assert re.search("SIGSEGV at 0x8 .*\n.* is gone", kymo("report", core, status=1).stderr)


def test_the_registers_and_the_stack_are_those_that_gdb_sees():
    names = {
        "x86_64": "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split(),
        "aarch64": [*(f"x{number}" for number in range(31)), "sp"],
    }[platform.machine()]
    wanted = {str(number): f"${name}" for number, name in enumerate(names)} | {"pc": "$pc", "top": "*(long *)$sp"}
    death = numbers(program("core_death", crash()).stdout.decode())
    commands = [part for value in wanted.values() for part in ("-ex", f"print/u {value}")]
    seen = re.findall(r"^\$\d+ = (\d+)$", run(*GDB, "-c", "core", *commands).stdout.decode(), re.M)
    assert [death[key] for key in wanted] == list(map(int, seen))
    assert (death["signal"], death["code"], death["address"]) == (signal.SIGSEGV, 1, 8)


def test_the_registers_of_aarch64():
    Path("core").write_bytes(make_core(NOISE, signal.SIGBUS, EM_AARCH64))
    death = numbers(program("core_death", "core").stdout.decode())
    assert [death[key] for key in (*map(str, range(32)), "pc")] == list(range(0x1000, 0x1021))
    assert (death["thread"], death["top"]) == (9, int.from_bytes(NOISE[31:39], "little"))


def test_what_holds_no_recording_gets_a_reason():
    with started("dying", "unstarted", "x") as process:
        assert "not called kymo_start" in kymo("report", gcore(process), status=1).stderr
    for elf in KYMO, BUILD / "libkymo.so":
        assert "not a core file" in kymo("report", elf, status=1).stderr
    os.mkfifo("7-1.region")
    core = make_core(NOISE, path=f"{Path.cwd()}/7-1.region")
    assert "not a regular file" in kymo("report", core, status=1).stderr


@pytest.mark.parametrize("wrap", [bytes, make_core], ids=["image", "core"])
def test_the_right_region_is_picked(regions, wrap):
    half_made, saved, crashed, live = regions
    decoys = [live[:8] + NOISE, live[:512] + bytes(len(live)), live[:512] + NOISE * 3, half_made]
    for others, best in [([saved, live], crashed), ([saved], live), ([], saved)]:
        for parts in [*decoys, *others, best], [best, *others, *decoys]:
            result = report(wrap(b"".join(parts)))
            assert result | {"warnings": []} == report(best) | {"warnings": []}
    assert "no recording" in kymo("report", wrap(half_made), status=1).stderr
    assert "2 regions" in report(wrap(live + live))["warnings"][0]


def test_a_frozen_copy_keeps_its_date_and_a_live_one_ends_at_its_last_event(regions):
    assert (runs_of(report(regions.live)), runs_of(report(regions.crashed))) == (20, 10)
    assert re.search(r"as of\s+4\.000000", kymo("report", regions.live).stdout.decode())
    assert report(regions.crashed)["fatal"]["reason"] == "SIGSEGV"
    assert re.search(r"\b3\.000000000", kymo("report", regions.saved).stdout.decode())


def test_an_image_may_have_anything_around_its_region(regions):
    expected = report(regions.live)
    log = console_log(bytes(Schedule(1, 10, "le32", 1, 12).stream)).encode()
    window = 128 << 10
    for front in b"x", NOISE, b"a header\n" * 999, b"\x11" * 2000, b"\x7fELF" + bytes(99), bytes(999) + log:
        assert report(front + regions.live + NOISE) == expected
    for offset in window - 200, window - 8, window - 3, window - 1, window:
        assert report(b"\x89" * offset + regions.live) == expected
    assert report("-", input=gzip.compress(NOISE + regions.live)) == expected
    kymo("save", NOISE + regions.live, "-o", "saved")
    assert report("saved") == expected and ctf_of(NOISE + regions.live)[0]


def test_a_log_with_noise_is_still_a_log(regions):
    log = console_log(bytes(Schedule(1, 10, "le32", 1, 12).stream)).encode()
    for noise in regions.live[:8] + NOISE, regions.live[:8] + b"\2\0\0\0\4\0", NOISE + regions.live[:600]:
        assert report(noise + b"\n" + log + noise)["tasks"] == report(log)["tasks"]
    assert "no dump" in kymo("report", NOISE + regions.live[:8] + NOISE, status=1).stderr


def test_a_region_that_kymo_cannot_read_gets_a_reason(regions):
    live = regions.live
    reasons = {
        "version 9": live[:8] + b"\x09" + live[9:],
        "other byte order": live[7::-1] + live[11:7:-1] + b"\4\1" + live[14:],
        "header is damaged": live[:24] + b"\3" + live[25:],
        "cut short within its header": live[:100],
        "cut short: it has 700 of": live[:700],
    }
    for reason, region in reasons.items():
        assert reason in kymo("report", NOISE + region, status=1).stderr


def test_what_is_whole_of_a_cut_region_is_given(regions):
    whole, tasks = counted(regions.live), tasks_of(report(regions.live))
    amounts = set()
    for missing in range(1, 1700, 97):
        cut = NOISE + regions.live[:-missing]
        result, left = report(cut, status=3), counted(cut, status=3)
        assert tasks_of(result) == tasks and "cut short" in result["warnings"][0]
        assert not left or any(left == whole[at : at + len(left)] for at in range(len(whole)))
        amounts.add(len(left))
    assert len(amounts) > 2 and 0 in amounts


def test_memory_is_flat_however_large_the_core(regions):
    Path("small").write_bytes(make_core(regions.live))
    with open("large", "wb") as large:
        large.write(make_core(NOISE * 30000))
        large.seek(1 << 40)
        large.write(regions.live)
    small, large = (run("/usr/bin/time", "--format=%M", KYMO, "report", name) for name in ("small", "large"))
    os.remove("large")
    assert b"hog" in large.stdout and int(large.stderr) < int(small.stderr) + 8192


BOARD_HEADERS = """#include <stddef.h>
typedef int ssize_t;
#define SIGSEGV 11
#define STDOUT_FILENO 1
void *calloc(size_t, size_t), free(void *), abort(void), *memset(void *, int, size_t);
ssize_t write(int, const void *, size_t);
"""
BOARD_LIBC = r"""#include <stdlib.h>
void *calloc(size_t count, size_t size) {
    static long long heap[8192], *next = heap;
    return (next += count * size / 8 + 1) - (count * size / 8 + 1);
}
void free(void *memory) {}
unsigned long long __atomic_load_8(const volatile void *at, int order) { return *(long long *)at; }
unsigned long long __atomic_fetch_add_8(volatile void *at, unsigned long long more, int order) { return (*(long long *)at += more) - more; }
void abort(void) { __builtin_trap(); }
void *memset(void *to, int byte, size_t size) { while (size--) ((char *)to)[size] = byte; return to; }
void *memcpy(void *to, const void *from, size_t size) { while (size--) ((char *)to)[size] = ((char *)from)[size]; return to; }
__attribute__((naked)) ssize_t write(int file, const void *bytes, size_t size) { asm("push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}"); }
__attribute__((naked)) void _start(void) { asm("bl main; movs r7, #1; svc 0"); }
"""


def test_the_image_of_a_32_bit_board(regions):
    """The recorder, built for Cortex-M and run under QEMU, gives the figures that it gives here."""
    for name in "stdlib.h", "string.h", "signal.h", "unistd.h":
        Path(name).write_text(BOARD_HEADERS)
    Path("libc.c").write_text(BOARD_LIBC)
    includes = ["-I.", *(f"-I{ROOT / folder}" for folder in ("include", "src", "tests/simulated_port"))]
    sources = [*ROOT.glob("src/core/*.c"), *ROOT.glob("src/format/*.c"), ROOT / "tests/simulated_port/port.c"]
    flags = ["-D__linux__", "-mcpu=cortex-m3", "-std=gnu11", "-O1", "-ffreestanding", "-nostdlib", "-ffunction-sections", "-Wl,--gc-sections"]
    run("arm-none-eabi-gcc", *flags, *includes, *sources, ROOT / "tests/programs/imaged.c", "libc.c", "-lgcc", "-o", "board")
    board = small_regions(run("qemu-arm", "-cpu", "max", "board").stdout)
    for narrow, wide in zip(board[1:], regions[1:]):
        result, expected = report(NOISE + narrow), report(wide)
        assert narrow[12] == 4 and result["complete"] and len(result["stalls"]) >= 8
        assert all(result[key] == expected[key] for key in ("tasks", "stalls", "executors", "processes"))
        assert counted(narrow)[-20:] == counted(wide)[-20:]

    # Such a stream tells a loss in steps of 2^32.
    (rings,) = struct.unpack_from("<Q", board.live, 32)
    assert report(board.live[: rings + 7] + b"\xff" + board.live[rings + 8 :], status=None)["lost_events"] > 1 << 40
