"""A counter that jumps or is reset, as across a suspend, neither invents nor hides a stall."""

import contextlib
import subprocess
import time

import pytest
from test_stalls import functions, watching
from tools import BUILD, KYMO, events, report, run, started

MS = 1_000_000
# The program's own timing of a turn ends a little before or after kymo's, and a loaded machine can delay either.
SLACK = 150 * MS
STALL = 400 * MS
NOT_PERMITTED = 77

each_direction = pytest.mark.parametrize("direction", ["forwards", "backwards", "reset"])
each_mode = pytest.mark.parametrize("mode", ["events", "totals"])


@contextlib.contextmanager
def jumping(*arguments, **options):
    probe = run(BUILD / "tests/jumping", *arguments, stdin=subprocess.DEVNULL, status=None)
    if probe.returncode == NOT_PERMITTED:
        pytest.skip("no right to trap the counter, or to make a time namespace")
    with started("jumping", *arguments, **options) as process:
        yield process


def turn(process, kind):
    """Gives its length by the program's clock."""
    process.stdin.write(f"{kind}\n".encode())
    process.stdin.flush()
    return int(process.stdout.readline())


def settle():
    """Resets in quick succession are steps too small to see at once. The first hook after 8 ms sees their sum."""
    time.sleep(0.02)


def jump_everywhere(process):
    """Gives the length of the one real stall."""
    return [turn(process, kind) for kind in ["run", "idle", "run", "stall", "idle", "run"]][3]


def the_stall(source, length):
    summary = report(source, "--stall", "300ms")
    (stall,) = summary["stalls"]
    assert STALL - MS <= stall["duration_ns"] < length + SLACK and summary["complete"]
    return stall


@each_mode
@each_direction
def test_jumps_change_no_length_cause_or_stack(mode, direction):
    began = time.monotonic_ns()
    with jumping(mode, direction) as process, watching(process):
        length = jump_everywhere(process)
        (executor,) = report(process.source)["executors"]
    ended = time.monotonic_ns()
    assert executor["runs"] == 6 and executor["run_ns"] + executor["idle_ns"] < ended - began
    for source in ["saved", f"pid:{process.pid}"][mode == "totals" :]:
        assert began < the_stall(source, length)["start_ns"] < ended
    if mode == "events":
        stall = the_stall("saved", length)
        assert stall["cause"] == "blocked" and " sleep_across_jump " in functions(stall)
        times = [event["ns"] for event in events("saved")]
        assert began < times[0] and times == sorted(times) and times[-1] < ended


@each_direction
def test_jumps_change_no_length_cause_or_stack_under_kymo_run(direction):
    with jumping("agent", direction, before=[KYMO, "run", "-o", "saved", "--"]) as process:
        length = jump_everywhere(process)
        process.stdin.close()
        assert process.wait(60) == 0
    stall = the_stall("saved", length)
    assert stall["cause"] == "blocked" and " sleep_across_jump " in functions(stall)


@each_mode
@each_direction
@pytest.mark.parametrize("earlier", [[], ["run", "idle"]], ids=["first", "later"])
def test_a_reader_times_a_hang_across_a_jump_that_the_program_has_yet_to_see(mode, direction, earlier):
    with jumping(mode, direction) as process:
        for kind in earlier:
            turn(process, kind)
        settle()
        began = time.monotonic_ns()
        turn(process, "hang")
        time.sleep(STALL / 1e9)
        (stall,) = report(process.source, "--stall", "300ms")["stalls"]
        assert STALL - MS <= stall["duration_ns"] < time.monotonic_ns() - began + MS


@each_direction
def test_threads_that_meet_a_jump_together_take_it_out_once(direction):
    began = time.monotonic_ns()
    with jumping("threads", direction) as process:
        settle()
        length = turn(process, "stall")
        rows = report(process.source)["executors"]
    assert [row["runs"] for row in rows if row["name"] != "loop"] == [1000] * 3
    assert all(0 < row["run_ns"] < time.monotonic_ns() - began for row in rows)
    assert [STALL - MS <= row["run_ns"] < length + MS for row in rows if row["name"] == "loop"] == [True]


def test_small_steps_back_date_no_event_in_the_future():
    with jumping("events", "backwards") as process:
        for _ in range(10):
            turn(process, "nudge")
        ended = time.monotonic_ns()
        times = [event["ns"] for event in events(process.source) if event["event"] == "KYMO_RUN_END"]
    assert len(times) == 10 and times == sorted(times) and times[-1] < ended + MS


def test_a_jump_while_the_rate_is_measured():
    with jumping("early", "forwards") as process:
        length = turn(process, "stall")
        the_stall(process.source, length)


@pytest.mark.parametrize("is_ahead", [True, False], ids=["ahead", "behind"])
def test_a_child_in_a_new_time_namespace(is_ahead):
    seconds = 100000 if is_ahead else 1 - int(time.monotonic())
    with jumping("namespace", str(seconds), stderr=subprocess.PIPE) as process:
        child = f"pid:{int(process.stderr.readline())}"
        the_stall(child, turn(process, "stall"))
        began = time.monotonic_ns()
        turn(process, "hang")
        time.sleep(STALL / 1e9)
        lengths = [stall["duration_ns"] for stall in report(child, "--stall", "300ms")["stalls"]]
        assert len(lengths) == 2 and max(lengths) < time.monotonic_ns() - began + STALL
