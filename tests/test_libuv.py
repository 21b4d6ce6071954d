"""The libuv adapter, on the system's libuv."""

import re
from pathlib import Path

import pytest
from tools import BUILD, ROOT, SANITIZE_FLAGS, by_name, eventually, program, report, run, started

SLOW_NS = 79_000_000
KINDS = ["timer", "idle", "prepare", "io", "async", "signal", "fs", "work", "write", "check", "close"]
BLIND = "(libuv's waits are not seen)"


def recorded(*arguments):
    assert program("uv_loops", *arguments).stderr == ""
    return clean_report()


def clean_report(source="loops.kymo"):
    result = report(source)
    assert result["warnings"] == []
    return result


def slow_tasks(result, executor="loop"):
    """A busy machine may add stalls of its own."""
    return {s["task"] for s in result["stalls"] if s["executor"] == executor and s["duration_ns"] >= SLOW_NS}


@pytest.mark.parametrize("kind", KINDS)
def test_a_slow_callback_with_no_name_is_a_stall(kind):
    assert slow_tasks(recorded("slow", kind)) == {"(unnamed)"}


@pytest.mark.parametrize("kind", ["timer", "io", "close"])
def test_a_hung_callback_is_a_stall_that_is_still_running(kind):
    with started("uv_loops", "hanging", kind) as process:
        stalls = eventually(lambda: [s for s in report(process.source)["stalls"] if s["still_running"]])
    assert [(stall["task"], stall["executor"]) for stall in stalls] == [("(unnamed)", "loop")]


@pytest.mark.parametrize("how", ["default", "once", "sigprof", "metrics"])
def test_a_wait_that_is_going_on_is_idle(how):
    with started("uv_loops", "waiting", how) as process:
        eventually(lambda: any(row["idle_ns"] > 200_000_000 for row in report(process.source)["executors"]))
        result = clean_report(process.source)
    assert result["executors"][0]["current"] is None
    assert not any(row["still_running"] for row in result["stalls"] + result["long_passes"])


@pytest.mark.parametrize("how", ["epoll", "backend", "plain", "same", "inner", "reentry"])
def test_waiting_inside_a_callback_is_not_idle(how):
    result = recorded("blocking", how)
    assert "(unnamed)" in slow_tasks(result)
    if how == "inner":
        assert by_name(result["executors"])["inner"]["idle_ns"] > 0
        assert by_name(result["tasks"])["tick"]["runs"] == 1


@pytest.mark.parametrize("delay", [0, 20])
def test_many_short_callbacks_make_a_long_pass(delay):
    result = recorded("crowd", delay)
    fillers = [(row["task"], row["runs"]) for long in result["long_passes"] for row in long["filled_by"]]
    assert ("short", 100) in fillers
    assert by_name(result["tasks"])["inside"]["runs"] == 0


@pytest.mark.parametrize("mode", [0, 1, 2], ids=["default", "once", "nowait"])
def test_each_iteration_is_a_pass_and_ends_a_name_that_was_not_left(mode):
    result = recorded("turning", mode)
    assert result["executors"][0]["passes"] == 1000
    assert result["executors"][0]["current"] is None
    assert by_name(result["tasks"])["never left"]["runs"] == 1000


def test_each_thread_has_its_own_loop():
    result = recorded("threads", "io")
    assert all(by_name(result["executors"])[name]["idle_ns"] > 0 for name in "abcd")
    assert [by_name(result["tasks"])[name]["runs"] for name in ("tick", "no loop here")] == [4, 0]
    assert slow_tasks(result) == {"(unnamed)"}


def test_the_program_sees_what_it_would_with_uv_run():
    plain = program("uv_loops", "transcript", "plain").stdout
    assert b"step step step result 1" in plain
    assert program("uv_loops", "transcript", "adapted").stdout == plain


def test_the_example_has_a_named_and_an_unnamed_stall():
    run(BUILD / "examples/uv_timers")
    result = clean_report("uv_timers.kymo")
    assert slow_tasks(result, "main loop") >= {"backup", "(unnamed)"}
    assert by_name(result["tasks"])["heartbeat"]["runs"] == 30


def build_snippet(*flags, compiler=("cc",)):
    Path("app.c").write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/libuv.md").read_text(), re.S)[1])
    run(*compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "app.c", *flags, *SANITIZE_FLAGS, "-o", "app")


def check_snippet(sees_waits=True, **options):
    warning = run("./app", **options).stderr
    result = clean_report("app.kymo")
    assert "backup" in slow_tasks(result, "main loop")
    assert (BLIND not in by_name(result["tasks"])) == (warning == "") == sees_waits
    return warning, result


@pytest.mark.parametrize("compiler", [["cc"], ["c++", "-xc++"]], ids=["c", "c++"])
def test_the_manuals_example_builds_against_an_installed_kymo(compiler):
    prefix = Path("prefix").resolve()
    run("cmake", "--install", BUILD, "--prefix", prefix)
    search = {"PKG_CONFIG_PATH": next(prefix.rglob("kymo-uv.pc")).parent}
    flags = run("pkg-config", "--cflags", "--libs", "kymo-uv", env=search).stdout.decode().split()
    build_snippet(*flags, compiler=compiler)
    check_snippet()


IN_BUILD = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}"]
SOURCES = sorted((ROOT / "src/adapters/uv").glob("*.c"))
LINKS = {
    "static_libuv": ["-lkymo-uv", "-lkymo", "-luv_a"],
    "libuv_first": ["-luv", "-lkymo", "-lkymo-uv"],
    "built_in": ["-D_GNU_SOURCE", "-Wno-pedantic", *SOURCES, "-lkymo", "-luv"],
    "static_kymo": ["-l:libkymo-uv.a", "-l:libkymo.a", "-luv"],
    "all_static": ["-static", "-l:libkymo-uv.a", "-l:libkymo.a", "-luv_a"],
}
# Sanitizers need a shared libc. And in an archive, the linker's rewriting of thread-local addresses
# drops a flag that GCC's check for null relies on.
PLAIN_LINKS = "static_kymo", "all_static"


@pytest.mark.parametrize("link", [pytest.param(link, marks=[pytest.mark.plain_build] * (link in PLAIN_LINKS)) for link in LINKS])
def test_waits_are_seen_however_the_program_is_linked(link):
    build_snippet(*IN_BUILD, *LINKS[link])
    check_snippet()


def test_it_says_so_when_libc_comes_first_and_its_advice_works():
    build_snippet(*IN_BUILD, "-Wl,--no-as-needed", "-lc", "-lkymo-uv", "-lkymo", "-luv")
    warning, result = check_snippet(sees_waits=False)
    assert "LD_PRELOAD" in warning and "(unnamed)" not in slow_tasks(result, "main loop")
    check_snippet(env={"LD_PRELOAD": BUILD / "libkymo-uv.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})


def test_without_accounting_it_is_only_uv_run():
    build_snippet("-DKYMO_WITH_ACCOUNTING=0", *SOURCES, *IN_BUILD, "-lkymo", "-luv")
    run("./app")
    assert all(task["runs"] == 0 for task in report("app.kymo")["tasks"])
    assert b"epoll_wait" not in run("nm", "--defined-only", "app").stdout


def test_libuv_stays_out_of_libkymo():
    assert b"libuv" not in run("readelf", "-d", BUILD / "libkymo.so").stdout
