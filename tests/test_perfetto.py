"""Perfetto traces, as Perfetto's trace processor reads them, against the report and known answers."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest
from perfetto import needs_perfetto, trace_of
from rtems import IDLE, A, B, Schedule, Stream, at, fast_idle
from scripts import Program
from test_captures import ALL, CAPTURES
from test_fiber_reports import fibers
from test_stalls import stall, watching
from tools import KYMO, events, kymo, report, run, simulate, started

pytestmark = needs_perfetto
HOSTILE = "</script><img src=x onerror=alert(1)>"


def assert_runs_match(trace, result, rounding=0):
    """A run that was under way when the events began is a slice, and counts for its time only."""
    slices, tasks = defaultdict(list), defaultdict(list)
    for each in trace.of("run", "idle"):
        slices[each.name].append(each)
    for task in result["tasks"]:
        tasks[task["name"]].append(task)
    assert set(slices) <= set(tasks)
    for name, rows in tasks.items():
        own, runs = slices[name], sum(row["runs"] for row in rows)
        assert len([each for each in own if "partial" not in each.args]) <= runs <= len(own), name
        assert sum(each.own for each in own) == pytest.approx(sum(row["run_ns"] for row in rows), abs=rounding * len(own), rel=rounding / 10**5)
        assert max((each.own for each in own), default=0) == pytest.approx(max(row["max_run_ns"] for row in rows), abs=rounding, rel=rounding / 10**5)


def assert_interrupts_nest(trace, result):
    inside, outermost = Counter(), [each for each in trace.of("interrupt") if not each.parent or each.parent.category != "interrupt"]
    for each in outermost:
        inside[id(each.parent)] += each.length
    assert all(each.length - each.own == inside[id(each)] and not each.parent for each in trace.of("run", "idle"))
    for executor in result["executors"]:
        assert sum(each.length for each in outermost if each.track == executor["name"]) == executor["interrupt_ns"]


def busy_ns(samples):
    return sum((end - start) * percent / 100 for (start, percent), (end, _) in zip(samples, samples[1:]))


@pytest.mark.parametrize("name", ALL)
def test_a_capture_has_the_reports_runs(name):
    arguments = CAPTURES / name, "--stall", "2ms"
    trace, result = trace_of(*arguments), report(*arguments)
    assert_runs_match(trace, result)
    assert_interrupts_nest(trace, result)
    marked = [(each.args["task"], each.start, each.args["duration_ns"]) for each in trace.of("stall")]
    assert sorted(marked) == sorted((row["task"], row["start_ns"], row["duration_ns"]) for row in result["stalls"])
    assert sum("stall" in each.args for each in trace.of("run")) == result["stall_count"]
    assert sum(each.args.get("lost_events", 0) for each in trace.of("lost")) == result["lost_events"]
    assert Counter(each.name for each in trace.of("function")) == {row["function"]: row["calls"] for row in result["functions"]}
    assert [each.start for each in trace.of("fatal")] == ([result["fatal"]["ns"]] if result["fatal"] else [])
    users = [(each["ns"], each["event"]) for each in events(CAPTURES / name) if each["event"].startswith("USER_")]
    assert sorted((each.start, each.name) for each in trace.of("event") if each.name.startswith("USER_")) == sorted(users)
    for executor in result["executors"]:
        assert busy_ns(trace.counters[executor["name"] + " load"]) == pytest.approx(executor["run_ns"], abs=result["duration_ns"] / 10**4 + 1)


def test_ticks_that_the_clocks_interrupt_skips_are_not_drawn_as_its_own():
    stream = bytes(fast_idle(IDLE, 10**6).add(400, "INTERRUPT_EXIT", 7).switch(500, IDLE, B))
    trace = trace_of(stream)
    assert_runs_match(trace, report(stream))
    assert [(round(each.length, -3), each.parent.name) for each in trace.of("interrupt")] == [(150_000, "IDLE"), (50_000, "IDLE"), (100_000, "IDLE")]


def test_slices_nest_where_their_times_tie():
    stream = Stream(threads={IDLE: "IDLE", A: HOSTILE, B: b"\xff\xfe"}).chunk().anchor(0).switch(0, IDLE, A)
    for event, data in [("FUNCTION_ENTRY", 0x10), ("FUNCTION_ENTRY", 0x20), ("FUNCTION_ENTRY", 0x30), ("INTERRUPT_ENTRY", 1), ("INTERRUPT_ENTRY", 2)]:
        stream.add(0, event, data)
    stream.add(5, "INTERRUPT_EXIT", 2).add(5, "INTERRUPT_EXIT", 1).add(6, "FUNCTION_EXIT", 0x30).interrupt(7, 9)
    stream.switch(9, A, B).interrupt(9, 12).switch(12, B, A).add(15, "FUNCTION_EXIT", 0x20).add(15, "FUNCTION_EXIT", 0x10)
    stream.switch(15, A, IDLE).anchor(20).chunk(lost=40).anchor(50).switch(55, IDLE, B).anchor(60)
    trace = trace_of(bytes(stream))
    seen = [(each.name, each.start, each.length // 1000, each.parent and each.parent.name) for each in trace.slices if each.length and each.category != "state"]
    unreadable = "\ufffd\ufffd"
    assert sorted(seen, key=str) == sorted(
        [
            *[(HOSTILE, at(0), 9, None), ("interrupt 1", at(0), 5, HOSTILE), ("interrupt 2", at(0), 5, "interrupt 1")],
            *[("interrupt 7", at(7), 2, HOSTILE), (unreadable, at(9), 3, None), ("interrupt 7", at(9), 3, unreadable)],
            *[(HOSTILE, at(12), 3, None), ("IDLE", at(15), 5, None), ("events lost", at(20), 30, None)],
            *[("IDLE", at(50), 5, None), (unreadable, at(55), 5, None)],
            *[("0x10", at(0), 15, None), ("0x20", at(0), 15, "0x10"), ("0x30", at(0), 6, "0x20")],
        ],
        key=str,
    )
    assert {each.track for each in trace.of("function")} == {"functions of " + HOSTILE}


@pytest.mark.parametrize("cut", [[], ["--since", "+0.3s", "--until", "-0.3s"]], ids=["whole", "cut"])
def test_a_random_schedule(cut):
    stream = bytes(Schedule(5, steps=1500).stream)
    trace, result = trace_of(stream, *cut), report(stream, *cut)
    assert_runs_match(trace, result)
    assert_interrupts_nest(trace, result)
    assert max(each.start + each.length for each in trace.slices) - trace.slices[0].start == result["duration_ns"]


def near(*moments):
    return tuple(round(moment, -1) for moment in moments)


@pytest.mark.parametrize("ending", [("save",), ("fetch", 8192, 10**6)], ids=["saved", "fetched"])
def test_runs_interrupts_and_wake_ups_are_where_the_program_had_them(ending):
    program = Program(1, runs=300)
    stream = simulate(*program.steps, ending, ring_items=16384)[0]
    trace = trace_of(stream)
    assert_runs_match(trace, report(stream), rounding=2)
    assert sorted((each.name, *near(each.start, each.start + each.length)) for each in trace.of("run")) == sorted(program.runs)
    assert {(each.name == "task5", each.track, each.parent) for each in trace.of("run")} == {(False, "loop", None), (True, "urgent", None)}
    interrupts = [(*near(each.start, each.start + each.length), int(each.name.split()[1])) for each in trace.of("interrupt")]
    assert sorted(interrupts) == sorted(program.interrupts)
    assert all(each.parent.name in ("interrupt 11", "task5") for each in trace.of("interrupt") if each.length and each.name[-1] == "2")
    assert sorted((*near(wake.start), run.name, *near(run.start)) for wake, run in trace.flows) == sorted(program.wakes)
    assert all(wake.name == f"wake {run.name}" for wake, run in trace.flows)


def test_a_wrapped_ring_shows_its_gap_and_the_long_runs_in_it():
    short = [("begin", 0, 1), ("tick", 100), ("end", 0, 1)] * 200
    script = [("executor", 0, "loop"), ("adopt", 1, "quick"), ("adopt", 2, "slow"), *short]
    script += [("begin", 0, 2), ("tick", 7 * 10**6), ("end", 0, 2), *short, ("begin", 0, 2), ("tick", 9 * 10**6), ("save",)]
    stream = simulate(*script, ring_items=128)[0]
    trace, result = trace_of(stream), report(stream)
    (gap,), (early, hung) = trace.of("lost"), [each for each in trace.of("run") if each.name == "slow"]
    assert gap.args["lost_events"] == result["lost_events"] and gap.start < early.start < gap.start + gap.length
    assert near(early.length, hung.length) == (70 * 10**6, 90 * 10**6) and "partial" in hung.args
    assert [(each.name, each.args.get("still_running")) for each in trace.of("stall")] == [("stall in slow", None), ("stall in slow", 1)]
    assert f"the trace has {len(trace.of('run'))} of the 402 runs" in kymo("convert", stream, "-o", "x.pftrace").stderr


def test_fibers_have_their_runs_calls_and_wake_ups():
    with fibers("start", "work", "shutdown", "save") as process:
        trace, result = trace_of("saved.kymo"), report("saved.kymo")
    assert_runs_match(trace, result, rounding=200)
    assert len(trace.of("run")) == sum(task["runs"] for task in result["tasks"]) and {each.pid for each in trace.slices} == {process.pid}
    assert [(each.track, each.args["reason"]) for each in trace.of("run") if each.name == "traveller"] == [("group 0", "migration"), ("group 3", "yield")]
    assert ("hog", "victim") in [(wake.parent and wake.parent.name, run.name) for wake, run in trace.flows]
    assert len(trace.flows) == sum(task["wakes"] for task in result["tasks"])
    calls = {each.name: each for each in trace.of("function")}
    assert (calls["await_item"].track, calls["hold_the_group"].track) == ("functions of victim", "functions of hog")
    assert calls["await_item"].length > calls["hold_the_group"].length >= 69_000_000 and "reported_fibers.c:" in calls["travel"].args["at"]


def test_a_stall_has_its_cause_and_stack():
    with started("stalling") as process, watching(process):
        stall(process, "doze")
    row = report("saved")["stalls"][0]
    marked = max(trace_of("saved").of("stall"), key=lambda each: each.length)
    assert marked.name == f"stall in {row['task']}: blocked in {row['call']}" and marked.args["cause"] == "blocked"
    assert marked.args["stack"].split("\n") == row["stack"] and len(row["stack"]) > 2


def test_each_process_has_its_own_tracks():
    Path("loop.py").write_text("import asyncio\nasync def main():\n    for _ in range(20):\n        await asyncio.sleep(0.002)\nasyncio.run(main())\n")
    run(KYMO, "run", "-o", "two.kymo", "--", "sh", "-c", "python3 loop.py & python3 loop.py; wait", env={"PATH": "/usr/bin:/bin"})
    trace, result = trace_of("two.kymo"), report("two.kymo")
    assert_runs_match(trace, result, rounding=200)
    runs = Counter(each.pid for each in trace.of("run"))
    assert runs == {row["pid"]: row["runs"] for row in result["executors"]} and len(runs) == 2
