"""A stall says where its time went: in which code, and in which state."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from running import MS, RUNNABLE, in_stack, stalls_in, watch
from test_stalls import WITHOUT_PERF, needs_perf
from tools import BUILD, KYMO, ROOT, kymo, report, run

PHASES = BUILD / "tests/phases"
STATES = "computing_ns", "blocked_ns", "descheduled_ns"


def share_of(function, stall):
    return sum(row["ns"] for row in stall["profile"] if in_stack(function, row)) / stall["duration_ns"]


def longest(result):
    return result.found["stalls"][0]


@needs_perf
def test_each_phase_has_its_share_and_the_report_shows_both():
    result = watch(PHASES, "two_phases")
    stall = longest(result)
    assert share_of("parse", stall) == pytest.approx(0.6, abs=0.15) and share_of("render", stall) == pytest.approx(0.4, abs=0.15)
    assert [row["ns"] for row in stall["profile"]] == sorted((row["ns"] for row in stall["profile"]), reverse=True)
    assert re.search(r"with \d+% in (parse|render) and \d+% in (parse|render);", result.stderr)
    assert re.search(r"^ +parse at phases.c", result.stderr, re.M) and re.search(r"^ +render at phases.c", result.stderr, re.M)


def test_a_mixed_cause_is_split_and_the_parts_add_up():
    result = watch(PHASES, "mixed")
    stall = longest(result)
    assert stall["computing_ns"] == pytest.approx(300 * MS, abs=80 * MS) and stall["blocked_ns"] == pytest.approx(400 * MS, abs=80 * MS)
    assert sum(stall[key] for key in STATES) == stall["duration_ns"]
    assert re.search(r"\(\d+% computing, \d+% blocked", result.stderr)


def test_time_that_other_processes_took_is_not_computing():
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    rivals = [subprocess.Popen([*pinned, "timeout", "60", "sh", "-c", "while :; do :; done"]) for _ in range(2)]
    try:
        stall = longest(watch(*pinned, PHASES, "compute"))
    finally:
        for rival in rivals:
            rival.terminate()
            rival.wait()
    assert stall["cause"] == "descheduled" and stall["computing_ns"] == pytest.approx(300 * MS, abs=80 * MS)
    assert stall["descheduled_ns"] > 400 * MS and in_stack("compute", stall)


@pytest.mark.parametrize("way", [pytest.param("as_is", marks=needs_perf), pytest.param("unprivileged", marks=needs_perf), "without_perf"])
@pytest.mark.parametrize("handler, caller", [("long_call", "populate"), ("long_fork", "start_saving")])
def test_a_long_system_call_goes_to_the_code_that_made_it(way, handler, caller):
    """An ordinary user's perf events do not see into the kernel, and a fork holds up every read of the stack."""
    unprivileged = ["setpriv", "--bounding-set=-perfmon,-sys_admin"] * (os.geteuid() == 0)
    before = {"as_is": [], "unprivileged": unprivileged, "without_perf": WITHOUT_PERF}[way]
    run(*before, KYMO, "run", "-o", "run.kymo", "--stall", "20ms", "--", PHASES, *[handler] * 4)
    stalls = report("run.kymo", "--stall", "20ms")["stalls"][:4]
    # Without perf events, the copy can only come after a fork, and a crowded machine may make it late.
    least = 1 if (way, handler) == ("without_perf", "long_fork") else 4
    assert sum(stall["cause"] in RUNNABLE and in_stack(caller, stall) for stall in stalls) >= least, stalls


@pytest.mark.parametrize("shares_a_processor", [False, True])
def test_many_short_sleeps_have_their_call_and_stack(shares_a_processor):
    """A batch thread that wakes does not take the processor from kymo, so kymo has to give way."""
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))] * shares_a_processor
    run(*pinned, KYMO, "run", "-o", "run.kymo", "--", *["chrt", "--batch", "0"] * shares_a_processor, PHASES, "small_sleeps")
    stall = report("run.kymo")["stalls"][0]
    assert in_stack("small_sleeps", stall) and stall["computing_ns"] < stall["blocked_ns"]
    assert (stall["cause"], stall["call"]) in {("blocked", "clock_nanosleep"), ("descheduled", None)}


def test_a_sleep_just_over_a_low_threshold_is_never_computing():
    run(KYMO, "run", "-o", "run.kymo", "--stall", "1ms", "--", PHASES, *["short_sleep"] * 40)
    causes = [stall["cause"] for stall in report("run.kymo", "--stall", "1ms")["stalls"]]
    assert len(causes) >= 40 and "computing" not in causes


def test_300_loops_that_stall_at_once_all_have_their_stacks():
    assert len(stalls_in(watch(PHASES, "crowd").found, "query")) == 300


def test_a_deep_recursion_is_folded_and_keeps_both_of_its_ends():
    result = watch(PHASES, "descend")
    assert in_stack("query", longest(result)) and in_stack("main", longest(result))
    assert re.search(r"descend at phases.c:\d+ \(\d+ times\)\n +\[more frames\]\n +handle at", result.stderr)


def test_frames_are_the_stack_as_data():
    stall = longest(watch(PHASES, "query"))
    frame = next(frame for frame in stall["frames"] if frame["function"] == "query")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", PHASES).stdout.decode())[1]
    assert len(stall["frames"]) == len(stall["stack"]) and f"query at phases.c:{frame['line']}" in stall["stack"]
    assert "usleep(400000)" in Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
    assert (frame["module"], frame["build_id"], frame["language"]) == (str(PHASES.resolve()), build_id, "native")
    assert run("addr2line", "-fe", PHASES, frame["offset"]).stdout.split()[0] == b"query"


def test_a_stripped_servers_stalls_are_named_later_and_only_by_its_own_build():
    run("strip", shutil.copy(PHASES, "server"))
    unnamed = longest(watch("./server", "query"))
    assert in_stack("server+0x", unnamed) and not in_stack("query", unnamed)
    os.remove("server")
    named = report("run.kymo", "-e", PHASES)
    assert in_stack("query at phases.c", named["stalls"][0]) and in_stack("query at phases.c", named["stall_groups"][0])
    assert in_stack("query at phases.c", named["stalls"][0]["profile"][0])
    assert report("run.kymo", "-e", BUILD / "tests/obedient")["stalls"][0]["stack"] == unnamed["stack"]


def test_a_long_cpp_name_keeps_its_function():
    run("c++", "-g", "-O1", ROOT / "tests/targets/templates.cpp", "-o", "templates")
    result = watch("./templates")
    assert re.search(r"^ +shop::storage::Cache<.*>::evict_oldest.* at templates.cpp:\d+$", result.stderr, re.M)
    assert re.search(r"stalled for .* at shop::storage::Cache<.*>::evict_oldest", result.stderr)
    assert not any(frame.startswith("_Z") for frame in longest(result)["stack"])


@pytest.mark.parametrize("debug", ["-Cdebuginfo=0", "-Cdebuginfo=2"])
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_demangled_without_their_hashes(mangling, debug):
    run("rustc", "-O", debug, *mangling, ROOT / "tests/targets/shop.rs", "-o", "shop")
    result = watch("./shop")
    stall = longest(result)
    assert re.search(r"stalled for .*, at shop::orders::settle", result.stderr)
    assert in_stack("shop::orders::settle", stall), stall["stack"]
    assert not any(re.search(r"^_[RZ]|::h[0-9a-f]{16}|\[[0-9a-f]{8,}\]", frame) for frame in stall["stack"])


def test_the_text_frames_of_version_1_0_become_frames():
    shutil.copy(ROOT / "tests/released/1/launched.kymo.gz", ".")
    stall = report("launched.kymo.gz")["stalls"][0]
    frame = stall["frames"][3]
    assert (frame["function"], frame["file"], frame["line"], frame["module"]) == ("run_plain_loops", "sample.c", 88, None)
    assert (stall["time"], stall["blocked_ns"]) == (None, None)
    assert b"run_plain_loops at sample.c:88" in kymo("report", "launched.kymo.gz").stdout
