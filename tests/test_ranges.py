"""--since and --until, for the report and for CTF. Perfetto and the page are in their own tests."""

import random
import re

import pytest
from rtems import IDLE, SECOND, A, B, Schedule, Stream, at
from scripts import Program
from test_accounting import MS, either_ending, run_of, stream_of
from test_fiber_reports import fibers
from tools import by_name, ctf_of, events, figures, kymo, report, simulate

SHARES = "idle_ns", "run_ns", "interrupt_ns", "overhead_ns", "unknown_ns"


def between(since, until):
    return "--since", f"{since}ns", "--until", f"{until}ns"


def long_run():
    stream = Stream().chunk().anchor(0).switch(0, IDLE, B).switch(10_000, B, A).add(11_000, "FUNCTION_ENTRY", 0x40)
    stream.interrupt(19_000, 21_000).add(25_000, "USER_1").interrupt(30_000, 31_000).add(80_000, "FUNCTION_EXIT", 0x40)
    return bytes(stream.switch(90_000, A, B).anchor(95_000).fatal(95_000, 4, 1))


def test_a_run_counts_for_its_part_of_the_range_and_a_stall_stays_whole():
    result = report(long_run(), *between(at(20_000), at(40_000)))
    assert [(task["name"], *figures(task)) for task in result["tasks"]] == [("A", 0, 18 * 10**6, 18 * 10**6)]
    assert [(row["start_ns"], row["duration_ns"]) for row in result["stalls"]] == [(at(10_000), 77 * 10**6)]
    (cpu,) = result["executors"]
    assert [cpu[share] for share in SHARES] == [0, 18 * 10**6, 2 * 10**6, 0, 0]
    assert cpu["current"] == {"task": "A", "running_ns": 27 * 10**6}
    assert [(row["calls"], row["self_ns"]) for row in result["functions"]] == [(0, 18 * 10**6)]
    assert (result["events"], result["duration_ns"], result["fatal"]) == (4, 20 * 10**6, None)
    assert result["range"] == {"since_ns": at(20_000), "until_ns": at(40_000)}
    page = kymo("report", long_run(), "--since", "1.02", "--until", "+40ms").stdout.decode()
    assert "Only from 1.020000000 s to 1.040000000 s" in page and "it died outside this range, at 1.095000000 s" in page


def test_the_end_has_the_death_and_not_the_stall_before_it():
    result = report(long_run(), "--since", "-5ms", "--fail-on-stall")
    assert (result["stall_count"], result["fatal"]["task"], result["functions"]) == (0, "B", [])
    assert [figures(task) for task in result["tasks"]] == [(1, 5 * 10**6, 5 * 10**6)]
    kymo("report", long_run(), "--since", "-6ms", "--fail-on-stall", status=4)


@pytest.mark.parametrize("command", [["report"], ["print"], *(["convert", "-o", name] for name in ("ctf", "x.html", "x.pftrace"))], ids=str)
def test_a_range_that_misses_or_is_backwards_is_said(command):
    def stderr(*bounds, **options):
        return kymo(command[0], long_run(), *command[1:], *bounds, **options).stderr

    assert "no event is in that range: the events are from 1.000000000 s to 1.095000000 s" in stderr("--until", "20ms")
    assert "--since cuts nothing" in stderr("--since", "5ms")
    assert "later than --until" in stderr("--since", "2", "--until", "1", status=2)
    assert "later than --until" in stderr("--since", "-1ms", "--until", "+1ms", status=1)


@pytest.mark.parametrize("seed", range(6))
def test_the_parts_of_a_schedule_add_up_to_the_whole(seed):
    schedule = Schedule(seed)
    stream, whole = bytes(schedule.stream), report(bytes(schedule.stream))
    # No event is at an odd nanosecond, where two ranges would both have it.
    cuts = [0, *sorted(event[0] + 1 for event in random.Random(seed).sample(schedule.events, 3)), 2**62]
    parts = [report(stream, *between(*bounds)) for bounds in zip(cuts, cuts[1:])]
    for kind, keys in ("tasks", ["runs", "run_ns"]), ("executors", ["runs", *SHARES]):
        for row, key in ((row, key) for row in whole[kind] for key in keys):
            assert sum(by_name(part[kind]).get(row["name"], {key: 0})[key] for part in parts) == row[key], (row["name"], key)
    assert [part["events"] for part in parts] == [len(events(stream, *between(*bounds))) for bounds in zip(cuts, cuts[1:])]
    assert sum(part["events"] for part in parts) == whole["events"]
    assert {str(row) for part in parts for row in part["stalls"]} == set(map(str, whole["stalls"]))


@either_ending
@pytest.mark.parametrize("seed", range(4))
def test_a_range_of_a_program_has_its_own_time_without_what_preempted_it(seed, ending):
    program, chance = Program(seed), random.Random(seed)
    stream = simulate(*program.steps, ending)[0]
    for _ in range(5):
        since, until = sorted(chance.randrange(SECOND, program.now, 10) + 5 for _ in range(2))
        result = report(stream, *between(since, until))
        tasks = by_name(result["tasks"])
        for node in {node for node, *_ in program.runs}:
            task = tasks.get(node, {"runs": 0, "run_ns": 0, "wakes": 0})
            assert task["run_ns"] == pytest.approx(program.own_ns(node, since, until), abs=10)
            assert task["runs"] == sum(name == node and since <= start <= until for name, start, _ in program.runs)
            assert task["wakes"] == sum(name == node and since <= start <= until for _, name, start in program.wakes)
        assert sum(result["executors"][0][share] for share in SHARES) == pytest.approx(until - since, abs=100)


def test_a_range_that_holds_a_whole_life_keeps_the_totals():
    stream = stream_of(*run_of(1, 100) * 300, ring_items=64)
    result = report(stream, "--since", "0.9", "--until", "1h")
    assert result.pop("range") and result == report(stream) and by_name(result["tasks"])["one"]["runs"] == 300


def test_where_events_are_gone_a_range_has_the_long_runs_and_says_so():
    short = run_of(1, 100) * 300
    stream = stream_of(*short, *run_of(2, 70 * MS), *short, *run_of(3, 60 * MS), *short, ring_items=64)
    result = report(stream, *between(SECOND + 10**7, SECOND + 70_500_000))
    assert [(row["task"], round(row["duration_ns"], -3)) for row in result["stalls"]] == [("two", 70 * 10**6)]
    assert [(task["name"], round(task["run_ns"], -3)) for task in result["tasks"]] == [("two", 60_300_000)]
    assert result["executors"][0]["unknown_ns"] == pytest.approx(200_000, abs=10) and result["lost_events"] > 0
    assert any("only the longest runs are known" in warning for warning in result["warnings"])


def test_a_hang_after_the_last_event_is_in_a_range_that_has_no_end():
    result = report(stream_of(*run_of(1, MS), ("begin", 0, 2), ("tick", 80 * MS)), "--since", "-0.5ms")
    assert [(row["task"], row["still_running"]) for row in result["stalls"]] == [("two", True)]
    assert result["executors"][0]["current"] == {"task": "two", "running_ns": pytest.approx(80 * 10**6, abs=2)}


def switches(trace):
    found = [(ns, re.search(r'prev_comm = "(.*?)".*prev_state = (\d+).*next_comm = "(.*?)"', fields)) for ns, _, name, fields in trace if name == "sched_switch"]
    return [(round(ns - SECOND, -1), match[1], int(match[2]), match[3]) for ns, match in found]


def test_ctf_of_rtems_has_the_events_of_the_range():
    stream, (since, until) = bytes(Schedule(3).stream), (Schedule(3).events[i][0] + 1 for i in (300, 900))
    inside = [event for event in ctf_of(stream)[0] if since <= event[0] <= until]
    trace = ctf_of(stream, *between(since, until))[0]
    opening = [event for event in trace if event not in inside]
    assert [event for event in trace if event in inside] == inside and len(inside) > 100
    assert [(ns, cpu, f'next_comm = "task-{cpu}' in fields) for ns, cpu, _, fields in opening] == [(since, cpu, True) for cpu in range(3)]


def test_ctf_of_a_range_inside_a_stall_has_the_thread():
    assert switches(ctf_of(long_run(), *between(at(40_000), at(50_000)))[0]) == [(40 * 10**6, "IDLE/0", 1026, "A   ")]


def test_ctf_tells_of_a_loss_that_the_range_ends_in():
    rtems = bytes(Stream().chunk().anchor(0).anchor(10).chunk(lost=40).anchor(50))
    assert [ctf_of(rtems, "--until", until)[1] for until in ("+5us", "+20us")] == [0, 40]
    stream = stream_of(*run_of(1, 100) * 300, ring_items=64)
    assert ctf_of(stream, *between(SECOND + 10, SECOND + 20))[1] == report(stream)["lost_events"] > 0


def test_runs_that_were_switched_off_are_unknown_and_not_absent():
    stream = stream_of(("begin", 0, 2), ("tick", 100), ("disable", 8), ("end", 0, 2), *run_of(1, 100) * 100, ("enable", 8), *run_of(3, 100))
    bounds = between(SECOND + 20_000, SECOND + 60_000)
    result = report(stream, *bounds)
    assert result["executors"][0]["unknown_ns"] == 40_000 and "were switched off" in result["warnings"][0]
    assert switches(ctf_of(stream, *bounds)[0]) == [] and report(stream, "--since", "-500ns")["warnings"] == []
    assert "the timeline shows as a gap" in kymo("convert", stream, "-o", "x.html").stderr


def test_what_is_of_all_time_is_said_to_be():
    with fibers("start", "work", "shutdown", "save"):
        page = kymo("report", "saved.kymo", "--since", "+1ms").stdout.decode()
    assert "and not only of the range.\n\nFiber groups" in page


def test_ctf_of_a_program_switches_in_the_run_that_the_range_begins_in():
    stream = stream_of(*run_of(1, 100), ("begin", 0, 2), ("tick", 100), ("record", 512, 1), ("tick", 100), ("switch", 0, 3), ("tick", 100), ("end", 0, 3))
    trace = ctf_of(stream, *between(SECOND + 1500, SECOND + 3500))[0]
    assert [(ns, to) for ns, _, _, to in switches(trace)] == [(1500, "two"), (3000, "three")]
    assert (trace[0][0], trace[-1][0]) == (SECOND + 1500, SECOND + 3500)
    assert [(ns, to) for ns, _, _, to in switches(ctf_of(stream, *between(SECOND + 1100, SECOND + 1200))[0])] == [(1100, "two")]
