"""The causes and stacks of stalls, as the watcher takes them from outside."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import INFERS_STACKS, RUNNABLE
from stepping import calls
from tools import BUILD, KYMO, eventually, kymo, report, run, started

WITHOUT_PERF = [BUILD / "tests/refusing", "perf_event_open"]


def may_sample():
    """Opens a processor-clock event for user mode, in a child, since a seccomp filter may kill for the call."""
    attributes = "struct.pack('<IIQ24xQ80x', 1, 128, 0, 0x60)"
    call = f"ctypes.CDLL(None).syscall({calls('perf_event_open')}, {attributes}, 0, -1, -1, ctypes.c_ulong(0))"
    return run(sys.executable, "-c", f"import ctypes, struct; exit({call} < 0)", status=None).returncode == 0


needs_perf = pytest.mark.skipif(not may_sample(), reason="there is no right to open perf events")


def has_signalfd(process):
    with contextlib.suppress(OSError):
        return any("signalfd" in os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir())


@contextlib.contextmanager
def watching(process, *options, before=()):
    """Follows the process into the file "saved"."""
    with subprocess.Popen([*before, KYMO, "save", process.source, "--follow", "-o", "saved", *options]) as follower:
        try:
            eventually(lambda: has_signalfd(follower))
            yield follower
        finally:
            follower.terminate()
        assert follower.wait(60) == 0


def begin(process, way, ms):
    process.stdin.write(f"{way} {ms}\n".encode())
    process.stdin.flush()


def stall(process, *ways, ms=300):
    for way in ways:
        begin(process, way, ms)
        assert process.stdout.readline()


def functions(row):
    """With blanks around each, so that a row of them can be looked for."""
    return "".join(f" {frame.split(' at ')[0]}" for frame in row["stack"]) + " "


def stalls_by_task():
    return {row["task"]: row for row in report("saved")["stalls"]}


def page(*options):
    return kymo("report", "saved", *options).stdout.decode()


def thread_states(process):
    return {path.read_text().rsplit(") ", 1)[1][0] for path in Path(f"/proc/{process.pid}/task").glob("*/stat")}


@pytest.mark.parametrize("program", ["stalling", "stalling_unoptimised"])
def test_a_blocked_thread_gives_its_call_and_stack_and_is_never_stopped(program):
    expected = {
        "doze": ("rt_sigtimedwait", " doze serve "),
        "nap_often": ("poll", " nap_often serve "),
        "spin_then_doze": ("rt_sigtimedwait", " doze spin_then_doze serve "),
        "doze_in_litter": ("clock_nanosleep", " doze_in_large_frame doze_under_alloca doze_in_litter serve "),
        "interrupt": ("rt_sigtimedwait", " doze doze_in_handler .* interrupt serve "),
        "call_plugin": ("clock_nanosleep", r" (nap_in_plugin|plugin\.so\+0x\w+) call_plugin serve "),
    }
    shutil.copy(BUILD / "tests/libstalling_plugin.so", "plugin.so")
    with started(program, "./plugin.so") as process, watching(process, before=WITHOUT_PERF):
        stall(process, *expected)
    found = stalls_by_task()
    for task, (call, frames) in expected.items():
        row = found[task]
        assert row["cause"] == "blocked" and row["call"].endswith(call), row
        assert re.search(frames, functions(row)) and not row["stack_truncated"], row


# A sanitizer's frames have gaps that keep the addresses of earlier calls, which misleads the copies.
@pytest.mark.parametrize("before", [pytest.param([], marks=needs_perf), pytest.param(WITHOUT_PERF, marks=pytest.mark.plain_build)], ids=["perf", "copies"])
def test_a_running_thread_gives_its_stack_and_loses_no_signal(before):
    expected = {
        "spin": " spin serve ",
        "read_clock": " read_clock serve ",
        # Only the registers have this generated code's frame pointer.
        "call_generated": " call_generated serve " if before else " spin [generated code] call_generated serve ",
        "spin_in_signals": " spin_in_signals serve ",
    }
    with started("stalling") as process, watching(process, before=before):
        stall(process, *expected, ms=400)
    found = stalls_by_task()
    if before and not INFERS_STACKS:
        assert all(found[task]["cause"] in RUNNABLE and not found[task]["stack"] for task in expected) and "could not be inferred" in page()
        return
    for task, frames in expected.items():
        assert found[task]["cause"] in RUNNABLE and frames in functions(found[task]), found[task]
    assert found["spin"]["stack_uncertain"] == bool(before)


def processor_ns(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))


def test_a_spin_is_descheduled_only_if_it_lacked_a_processor():
    with started("stalling") as process, watching(process):
        before_ns = processor_ns(process)
        stall(process, "spin")
        spent_ns = processor_ns(process) - before_ns
    row = stalls_by_task()["spin"]
    assert row["cause"] in ({"computing"} if spent_ns > 0.8 * row["duration_ns"] else RUNNABLE), (row, spent_ns)


def test_under_a_filter_that_kills_the_cause_remains_and_the_report_says_what_to_do():
    killing = [BUILD / "tests/refusing", "kill:perf_event_open,get_robust_list"]
    with started("stalling") as process, watching(process, "--no-stop", before=killing):
        stall(process, "spin", "doze")
    found = stalls_by_task()
    assert found["spin"]["cause"] in RUNNABLE and found["spin"]["stack"] == []
    assert " doze serve " in functions(found["doze"]) and not found["doze"]["stack_uncertain"]
    assert re.search("Stacks are missing, as .* could not be inferred .* To get them", page())


def in_time_namespace(sign):
    """A negative offset may not take a clock below zero."""
    seconds = sign * (100_000 if sign > 0 else int(time.monotonic() / 2))
    # On older kernels, exec alone does not enter the new namespace.
    enter = ["nsenter", "--no-fork", "--time=/proc/self/ns/time_for_children"]
    return ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={seconds // 2}", *enter] if sign else []


@pytest.mark.parametrize("program_sign, kymo_sign", [(1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)])
def test_time_namespaces_lose_no_stack(program_sign, kymo_sign):
    if run(*in_time_namespace(1), "true", status=None).returncode != 0:
        pytest.skip("a time namespace needs CAP_SYS_ADMIN")
    with started("stalling", before=in_time_namespace(program_sign)) as process:
        with watching(process, before=in_time_namespace(kymo_sign)):
            stall(process, "spin", "doze")
    found = stalls_by_task()
    for task in "spin", "doze":
        assert f" {task} serve " in functions(found[task]) and 300e6 <= found[task]["duration_ns"] < 5e9, found[task]


@pytest.mark.skipif(os.geteuid() != 0, reason="setting groups needs root")
def test_thousands_of_groups_lose_no_cause_or_stack():
    with started("stalling", extra_groups=range(100_000, 103_000)) as process, watching(process):
        assert len(Path(f"/proc/{process.pid}/status").read_text()) > 16384
        stall(process, "spin", "nap_often")
    found = stalls_by_task()
    assert found["spin"]["cause"] in RUNNABLE and " spin serve " in functions(found["spin"])
    assert found["nap_often"]["cause"] == "blocked" and " nap_often serve " in functions(found["nap_often"])


def test_a_stopped_thread_is_descheduled_and_stays_stopped():
    with started("stalling") as process:
        begin(process, "spin", 600_000)
        eventually(lambda: report(process.source)["stalls"])
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: thread_states(process) == {"T"})
        (row,) = report(process.source, "--duration", "300ms")["stalls"]
        assert (row["cause"], row["still_running"], thread_states(process)) == ("descheduled", True, {"T"})
        assert " spin serve " in functions(row)


def test_a_starved_thread_is_descheduled():
    processor = str(min(os.sched_getaffinity(0)))
    on_one = ["taskset", "-c", processor]
    with started("stalling", before=on_one) as hog, started("stalling") as process:
        begin(process, "spin", 600_000)
        eventually(lambda: report(process.source)["stalls"])
        begin(hog, "spin", 600_000)
        for thread in map(int, os.listdir(f"/proc/{process.pid}/task")):
            os.sched_setaffinity(thread, {int(processor)})
            os.setpriority(os.PRIO_PROCESS, thread, 19)
        assert report(process.source, "--duration", "500ms")["stalls"][0]["cause"] == "descheduled"


def test_stalls_are_grouped_by_stack_and_named_without_the_program():
    shutil.copy(BUILD / "tests/stalling", "program")
    with started(Path("program").resolve()) as process:
        stall(process, "nap_often", ms=60)
        with watching(process):
            stall(process, *["doze", "spin"] * 3, ms=250)
    os.unlink("program")
    result = report("saved")
    groups = {task: [row for row in result["stall_groups"] if row["task"] == task] for task in ("doze", "spin", "nap_often")}
    (dozes,), (unseen,) = groups["doze"], groups["nap_often"]
    lengths = [row["duration_ns"] for row in result["stalls"] if row["task"] == "doze"]
    assert (dozes["count"], dozes["total_ns"], dozes["longest_ns"]) == (3, pytest.approx(sum(lengths), abs=9), pytest.approx(max(lengths), abs=3))
    assert (unseen["cause"], unseen["stack"]) == ("unknown", [])
    assert len(groups["spin"]) <= 2 and all(" spin serve " in functions(row) for row in groups["spin"])
    assert sum(row["count"] for row in result["stall_groups"]) == result["stall_count"] == 7
    assert re.search(r"3 stalls in doze, .* blocked in rt_sigtimedwait\n(      .*\n)*      doze at stalling.c:\d+\n", page())
    assert sum(row["count"] for row in report("saved", "--stall", "1ms")["stall_groups"]) == 7


def test_a_low_threshold_is_watched_too():
    with started("stalling") as process, watching(process, "--stall", "10ms"):
        stall(process, *["doze"] * 10, ms=40)
    result = report("saved", "--stall", "10ms")
    assert sum(row["count"] for row in result["stall_groups"]) == result["stall_count"] == 10
    assert any(" doze serve " in functions(row) for row in result["stalls"])


def test_a_hang_that_is_killed_keeps_its_stack():
    with started("stalling") as process, watching(process) as follower:
        begin(process, "doze", 600_000)
        eventually(lambda: any(row["duration_ns"] > 400e6 for row in report(process.source)["stalls"]))
        process.kill()
        follower.wait(60)
    (row,) = report("saved")["stalls"]
    assert row["still_running"] and " doze serve " in functions(row)


def test_a_fibers_stack_is_whole():
    with started("stalling_fiber") as process:
        (row,) = eventually(lambda: report(process.source, "--duration", "200ms")["stalls"])
    assert (row["cause"], row["call"], row["stack_truncated"]) == ("blocked", "read", False)
    assert " read_in_fiber " in functions(row)


def test_top_says_why_and_where():
    with started("stalling") as process:
        begin(process, "doze", 600_000)
        shown = r"stall +doze .* not yet\n  blocked in rt_sigtimedwait, at doze \(stalling.c:\d+\) < serve"
        eventually(lambda: re.search(shown, run(KYMO, "top", process.source, "--duration", "300ms").stdout.decode()))
