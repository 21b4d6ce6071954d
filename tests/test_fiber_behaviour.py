"""The fiber runtime apart from its input and output. Most of the checks are in fibers/*.c."""

import re
import signal
from pathlib import Path

import pytest
from tools import BUILD, ROOT, SANITIZE_FLAGS, by_name, program, report, run

SOURCES = ROOT / "tests/fibers"
CASES = program("fibers/fiber_cases").stdout.decode().split()
SURVIVING = [case for case in CASES if not case.startswith("dies_")]
# A sanitizer would otherwise take the signal, and exit.
OWN_SIGNALS = {f"{name}_OPTIONS": "exitcode=99:handle_segv=0" for name in ("ASAN", "UBSAN", "TSAN")}


@pytest.mark.parametrize("case", [pytest.param(case, marks=[pytest.mark.plain_build] * case.startswith("plain_")) for case in SURVIVING])
def test_on_every_thread(case):
    assert program("fibers/fiber_cases", case).stderr == ""


@pytest.mark.parametrize(
    ("cause", "fatal_class", "words"),
    [
        ("a_released_handle", 1, "used after its release"),
        ("a_join_after_a_detach", 1, "twice"),
        ("anothers_mutex", 2, "mutex"),
        ("a_closed_poller", 3, "epoll"),
        ("a_switch_on_a_signal_stack", 4, "another stack"),
        ("its_childs_use", 5, "forked child"),
    ],
)
def test_a_handler_reads_the_fatal_class(cause, fatal_class, words):
    result = program("fibers/fiber_cases", f"dies_of_{cause}", status=-signal.SIGABRT)
    assert int(result.stdout) == fatal_class and re.search(f"^kymo: fatal: .*{words}", result.stderr, re.M)


@pytest.mark.parametrize("step", ["alone", "yield", "signal"])
@pytest.mark.parametrize("dump", [{}, {"KYMO_CRASH_DUMP": "zlib"}], ids=["no_dump", "dump"])
@pytest.mark.parametrize("order", ["", "_with_fibers_before_recording"])
def test_an_overflow_names_its_fiber(order, dump, step):
    case = f"dies_of_an_overflow{order}"
    log = program("fibers/fiber_cases", case, step, env=OWN_SIGNALS | dump, status=-signal.SIGSEGV).stderr
    assert len(re.findall(r'^kymo: fiber \d+ "deep\?" overflowed its stack of 64 KiB', log, re.M)) == 1
    if dump:
        assert report(log.encode())["fatal"]["reason"] == "SIGSEGV"


def test_another_fault_is_no_overflow():
    assert program("fibers/fiber_cases", "dies_of_a_stray_pointer", env=OWN_SIGNALS, status=-signal.SIGSEGV).stderr == ""


@pytest.mark.parametrize("seed", [1, 2])
def test_a_stress_on_every_thread_is_clean_and_recorded(seed):
    program("fibers/fiber_stress", seed, 60, "stress.kymo")
    result = report("stress.kymo")
    tasks = by_name(result["tasks"])
    assert tasks["worker"]["runs"] > 4 * 60 and tasks["writer"]["runs"] > 0 and tasks["driver"]["runs"] >= 4
    assert {executor["name"] for executor in result["executors"]} == {f"group {group}" for group in range(4)}


@pytest.mark.parametrize("compiler", [["cc", "-std=c11"], ["c++", "-std=c++17", "-xc++"]], ids=["c", "c++"])
def test_a_program_builds_against_an_installed_kymo(compiler):
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    search = {"PKG_CONFIG_PATH": next(Path("prefix").rglob("kymo-fiber.pc")).parent}
    flags = run("pkg-config", "--cflags", "--libs", "kymo-fiber", env=search).stdout.decode().split()
    run(*compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", SOURCES / "user.c", *flags, *SANITIZE_FLAGS, "-o", "user")
    run("./user")


def test_a_backtrace_in_a_fiber_ends_at_its_beginning():
    steps = ["-ex", "break note_group", "-ex", "run", "-ex", "backtrace"]
    case = [BUILD / "tests/fibers/fiber_cases", "migration_changes_the_thread_unless_pinned"]
    result = run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *steps, "--args", *case)
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+)", result.stdout.decode(), re.M)
    assert (frames[0], frames[-1]) == ("note_group", "kymo_fiber_begins") and "??" not in frames
    assert "Backtrace stopped" not in result.stdout.decode() + result.stderr


@pytest.mark.plain_build
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("source", ["stress.c", "user.c"])
def test_a_program_that_alone_is_sanitized_is_clean(source, sanitizer):
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lkymo-fiber", "-lkymo"]
    run("cc", "-D_GNU_SOURCE", f"-fsanitize={sanitizer}", f"-I{ROOT}/include", SOURCES / source, *libraries, "-o", "user")
    assert run("./user", 3, 20, "stress.kymo").stderr == ""


@pytest.mark.plain_build
def test_the_stress_is_clean_under_valgrind():
    checks = ["-q", "--error-exitcode=9", "--leak-check=full", "--fair-sched=yes"]
    run("valgrind", *checks, BUILD / "tests/fibers/fiber_stress", 4, 8, "stress.kymo")
