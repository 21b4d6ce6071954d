"""Histograms, wake-ups, passes, sets and limits: exact on the simulated clock, then on Linux."""

import random
import re

import pytest
from tools import by_name, ctf_of, either_path, events, figures, kymo, program, report, simulate

SECOND, MS = 10**9, 100_000
FETCH_ALL, SAVE = ("fetch", 8192, 10**6), ("save",)
LOOP = [("executor", 0, "loop"), ("adopt", 1, "one"), ("adopt", 2, "two"), ("adopt", 3, "three")]
either_ending = pytest.mark.parametrize("ending", [SAVE, FETCH_ALL], ids=["saved", "fetched"])


def run_of(task, ticks, executor=0):
    return [("begin", executor, task), ("tick", ticks), ("end", executor, task)]


def stream_of(*script, ending=SAVE, ring_items=16384):
    return simulate(*LOOP, *script, ending, ring_items=ring_items)[0]


def fillers(delay):
    return [(filler["task"], filler["runs"], filler["run_ns"]) for filler in delay["filled_by"]]


@either_ending
def test_a_node_has_its_histogram_and_when_its_longest_run_was(ending):
    runs = [*run_of(1, 100) * 97, *run_of(1, 7 * MS), *run_of(1, 10_000) * 2]
    task = by_name(report(stream_of(*runs, ending=ending))["tasks"])["one"]
    spread = task["run_lengths"]
    assert [tuple(bucket.values()) for bucket in spread["buckets"]] == [(768, 97), (98304, 2), (6291456, 1)]
    assert 768 <= spread["p50_ns"] < 1024 and 98304 <= spread["p99_ns"] < 131072
    assert task["max_run_end_ns"] == pytest.approx(SECOND + 97_000 + 7_000_000, abs=1)
    assert task["wake_delays"] is None


@either_ending
def test_a_wake_delay_counts_from_the_first_wake_up_and_names_the_waker(ending):
    script = [("begin", 0, 1), ("wake", 0, 2), ("tick", 500), ("wake", 0, 2), ("tick", 500), ("switch", 0, 2)]
    script += [("switch", 0, 2), ("idle", 0), ("wake", 0, 2), ("tick", 30), *run_of(2, 1)]
    stream = stream_of(*script, ending=ending)
    task = by_name(report(stream)["tasks"])["two"]
    assert (task["runs"], task["wakes"]) == (3, 2)
    assert (task["wake_delay_ns"], task["max_wake_delay_ns"]) == pytest.approx((10_300, 10_000), abs=2)
    assert [bucket["from_ns"] for bucket in task["wake_delays"]["buckets"]] == [256, 8192]
    wakes = events(stream, "--event", "KYMO_WAKE")
    assert [(event.get("task"), event["wakes"]) for event in wakes] == [("one", "two"), ("one", "two"), (None, "two")]


@either_ending
def test_a_reused_id_has_neither_the_old_node_nor_its_wake_up(ending):
    script = [("wake", 0, 1), ("tick", 900), ("task_end", 0, 1), *run_of(1, 5), ("adopt", 1, "two"), *run_of(1, 7)]
    result = report(stream_of(*script, ending=ending))
    tasks = by_name(result["tasks"])
    assert [figures(tasks[name]) for name in ("one", "(unnamed)", "two")] == [(0, 0, 0), (1, 50, 50), (1, 70, 70)]
    assert tasks["two"]["wakes"] == 0 and result["executors"][0]["unnamed_ns"] == 50


STARVING = [("pass", 0), ("begin", 0, 2), ("wake", 0, 3), ("end", 0, 2)]
STARVING += [*run_of(1, 6000), *run_of(2, 2000)] * 1000 + run_of(3, 10) + [("idle", 0)]


@pytest.mark.parametrize("ending, ring_items", [(SAVE, 16384), (FETCH_ALL, 16384), (SAVE, 64)])
def test_short_runs_that_starve_a_loop_are_named(ending, ring_items):
    stream = stream_of(("pass", 0), *run_of(2, 9), *STARVING, ending=ending, ring_items=ring_items)
    result = report(stream)
    (long_pass,), (wait,) = result["long_passes"], result["long_wake_delays"]
    assert (result["stall_count"], result["long_pass_count"], result["long_wake_delay_count"]) == (0, 1, 1)
    assert (long_pass["duration_ns"], long_pass["runs"], long_pass["still_running"]) == (80_000_100, 2002, False)
    assert long_pass["start_ns"] == wait["start_ns"] == pytest.approx(SECOND + 90, abs=2)
    assert fillers(long_pass) == [("one", 1000, 60_000_000), ("two", 1001, 20_000_000), ("three", 1, 100)]
    assert (wait["task"], wait["woken_by"], wait["duration_ns"]) == ("three", "two", 80_000_000)
    assert wait["filled_by_is_estimate"] == (ring_items == 64)
    assert [(name, round(ns, -5)) for name, _, ns in fillers(wait)] == [("one", 60_000_000), ("two", 20_000_000)]
    assert "one 75.0% in 1,000 runs, two 25.0% in 1,001 runs" in kymo("report", stream).stdout.decode()
    assert result["executors"][0]["passes"] == 2
    assert report(stream, "--stall", "81ms")["long_passes"] == []


WAIT_FOR_ONE = [("wake", 0, 3), *run_of(1, 8000) * 1000, *run_of(3, 10)]
WRAP_RINGS = [("record", 512)] * 100


@pytest.mark.parametrize(
    "script",
    [
        [*run_of(2, 300 * MS), *WAIT_FOR_ONE, ("idle", 0)],
        [*WAIT_FOR_ONE, *run_of(2, 300 * MS), ("idle", 0)],
        [*WAIT_FOR_ONE, ("begin", 0, 2), ("tick", 300 * MS)],
    ],
    ids=["before", "after", "open"],
)
def test_a_stall_in_the_same_pass_is_not_blamed_for_a_wait_that_it_is_outside(script):
    (wait,) = report(stream_of(("pass", 0), *script, *WRAP_RINGS, ring_items=64))["long_wake_delays"]
    assert wait["filled_by_is_estimate"]
    assert fillers(wait) == [("one", pytest.approx(1000, abs=1), pytest.approx(80_000_000, abs=1000))]


def test_a_pass_that_never_ends_is_shown_while_it_lasts():
    (long_pass,) = report(stream_of(("pass", 0), *run_of(1, 1 * MS) * 70, ("begin", 0, 2), ("tick", MS)))["long_passes"]
    assert (long_pass["duration_ns"], long_pass["runs"], long_pass["still_running"]) == (71_000_000, 71, True)
    assert fillers(long_pass) == [("one", 70, 70_000_000), ("two", 1, 1_000_000)]


def test_a_busy_loop_of_short_passes_has_no_long_one_and_all_long_ones_are_counted():
    assert report(stream_of(*[("pass", 0), *run_of(1, 2 * MS)] * 100))["long_pass_count"] == 0
    result = report(stream_of(*[("pass", 0), *run_of(1, 30 * MS) * 2] * 9, ("idle", 0)))
    assert (result["long_pass_count"], len(result["long_passes"])) == (9, 4)


@either_ending
def test_a_threshold_under_all_that_is_kept_gives_no_quiet_zero(ending):
    stream = stream_of(("pass", 0), ("wake", 0, 2), *run_of(1, 5000) * 8, *run_of(2, 1), ("idle", 0), ending=ending)
    warnings = report(stream, "--stall", "100us")["warnings"]
    assert [warning.split(" shorter than ")[0] for warning in warnings] == ["passes", "wake delays"]
    assert report(stream, "--stall", "500us")["warnings"] == []


@either_ending
def test_interrupts_between_runs_are_neither_idle_nor_overhead(ending):
    handler = [("irq_entry", 3), ("irq_entry", 4), ("tick", 200), ("irq_exit", 4), *run_of(2, 100, 1), ("irq_exit", 3)]
    script = [("executor", 1, "tier"), ("idle", 0), ("tick", 10), *handler * 2, *run_of(1, 5), *handler, ("tick", 7)]
    loop = report(stream_of(*script, ("idle", 0), ending=ending))["executors"][0]
    assert [loop[f"{part}_ns"] for part in ("idle", "run", "interrupt", "overhead")] == pytest.approx([100, 50, 9000, 70], abs=4)


def test_an_empty_pass_stays_idle():
    (loop,) = report(stream_of(("idle", 0), *[("tick", 100), ("pass", 0)] * 5))["executors"]
    assert (loop["idle_ns"], loop["overhead_ns"], loop["passes"]) == (5000, 0, 5)


@either_ending
def test_a_task_adopts_itself_with_the_run_that_it_is_in(ending):
    script = [("begin", 0, 9), ("tick", 60 * MS), ("adopt_current", "late"), ("record", 512), ("tick", 5), ("end", 0, 9)]
    stream = stream_of(*script, *run_of(9, 10), ending=ending)
    result = report(stream)
    tasks = by_name(result["tasks"])
    assert figures(tasks["late"]) == (2, 60_000_150, 60_000_050) and "(unnamed)" not in tasks
    assert [stall["task"] for stall in result["stalls"]] == ["late"]
    assert events(stream, "--event", "USER_0")[0]["task"] == "late"
    assert sum('next_comm = "late"' in fields for *_, fields in ctf_of(stream)[0]) == 2


@either_ending
def test_sets_share_neither_names_nor_task_ids(ending):
    script = [("set", "db"), ("set_executor", 1, "loop"), ("set_adopt", 1, "one"), *run_of(1, 3, 1), *run_of(2, 4, 1)]
    result = report(stream_of(*script, ("task_end", 1, 1), *run_of(1, 5), ending=ending))
    tasks = by_name(result["tasks"])
    assert [tasks[name]["run_ns"] for name in ("db/one", "(unnamed)", "one", "two")] == [30, 40, 50, 0]
    assert list(by_name(result["executors"])) == ["loop", "db/loop"]


def test_tasks_past_the_limit_go_to_other():
    adoptions = [("adopt", task, "one") for task in range(10, 400)]
    result = report(stream_of(*adoptions, *[step for task in range(10, 400) for step in run_of(task, 1)]))
    tasks = by_name(result["tasks"])
    assert tasks["one"]["runs"] + tasks["(other)"]["runs"] == 390 and "(unnamed)" not in tasks
    assert result["warnings"][0].startswith(f"{tasks['(other)']['runs']} times a task could not be adopted")


PAST_THE_LIMIT = [("executor", executor, "late") for executor in range(1, 6)]


def test_executors_past_the_limit_nest_in_each_other():
    inner = [*run_of(2, 30, executor=5), ("idle", 5)]
    result = report(stream_of(*PAST_THE_LIMIT, ("begin", 4, 1), ("tick", 5), *inner, ("tick", 60 * MS), ("end", 4, 1)))
    assert [figures(task) for task in result["tasks"][:2]] == [(1, 60_000_050, 60_000_050), (1, 300, 300)]
    assert len(result["warnings"]) == 1


def test_a_run_past_the_limit_that_outlasts_the_one_around_it_is_announced():
    result = report(stream_of(*PAST_THE_LIMIT, ("begin", 4, 1), ("begin", 5, 2), ("end", 4, 1), ("end", 5, 2)))
    assert "did not pair" in result["warnings"][1]


@pytest.mark.parametrize("size", range(400, 700, 36))
def test_what_no_event_tells_is_fetched_wherever_the_buffer_ends(size):
    script = [("pass", 0), ("wake", 0, 2), *run_of(1, 30 * MS) * 2, *run_of(2, 1), ("idle", 0)]
    for executor in range(4):
        script += [("executor", executor, f"loop {executor}")] * (executor != 0)
        script += [("on", executor, 0), ("pass", executor), ("begin", executor, 3)]
    result = report(stream_of(*script, ("tick", 60 * MS), ending=("fetch", size, 10**6)))
    assert (result["long_pass_count"], result["long_wake_delay_count"], result["stall_count"]) == (1, 1, 4)
    assert [row["passes"] for row in result["executors"]] == [2, 1, 1, 1]


def scenario(name, **options):
    return program("accounting", name, "out.kymo", **options).stdout, report("out.kymo")


@either_path
def test_a_signal_handler_is_taken_out_of_the_run(path):
    (loop,) = scenario("signal_handler", env=path)[1]["executors"]
    assert loop["interrupt_ns"] > 59_000_000 and loop["runs"] == 1


@either_path
def test_another_thread_finds_the_stalled_task(path):
    assert by_name(scenario("watchdog", env=path)[1]["tasks"])["hog"]["max_run_ns"] > 20_000_000


def test_ten_million_short_tasks_leave_memory_flat():
    growth_kib, result = scenario("short_tasks")
    assert int(growth_kib) < 512 and result["warnings"] == []
    assert [(task["name"], task["runs"]) for task in result["tasks"]] == [("connection", 10_000_000)]


def test_executors_past_the_limit_go_to_other():
    result = scenario("many_executors")[1]
    assert [(row["name"], row["runs"]) for row in result["executors"]] == [("worker", 5000)] * 2 + [("(other)", 20000)]
    assert [warning[:19] for warning in result["warnings"]] == ["4 times an executor"]


def test_the_limits_are_configuration():
    result = scenario("large_tables")[1]
    assert len(result["executors"]) == 4096 and result["warnings"] == []
    assert [task["runs"] for task in result["tasks"]] == [1] * 20000


def test_of_many_executors_the_page_has_those_that_are_held_up_or_busy():
    scenario("crowd")
    rows = kymo("report", "out.kymo").stdout.decode().split("Executors\n")[1].splitlines()
    assert [row.split()[0] for row in rows[1:4]] == ["stuck", "busy", "quiet"]


def test_a_task_that_two_adopt_at_once_is_let_go_by_one_end():
    assert by_name(scenario("adopted_twice")[1]["tasks"])["old"]["runs"] == 0


def test_the_ready_hooks_find_executors_by_id():
    result = scenario("hook_symbols")[1]
    assert [(row["name"], row["runs"], row["passes"]) for row in result["executors"]] == [("named", 2, 1), ("executor 0xb0", 1, 1)]
    node = by_name(result["tasks"])["node"]
    assert (node["runs"], node["wakes"], result["executors"][0]["current"]["task"]) == (2, 2, "(unnamed)")


@either_ending
def test_ctf_wakes_the_thread_that_will_run_and_knows_who_waits(ending):
    script = [("executor", 1, "far"), ("begin", 0, 1), ("wake", 0, 2), ("tick", 10), ("end", 0, 1), ("tick", 10)]
    script += [("begin", 1, 2), ("wake", 1, 2), ("tick", 10), ("end", 1, 2), ("tick", 10), *run_of(2, 10)]
    script += [("wake", 0, 3), ("tick", 10), ("begin", 0, 3), ("wake", 0, 3), ("tick", 10), ("end", 0, 3), ("tick", 10), *run_of(3, 10)]
    trace = [(cpu, name, dict(re.findall(r'(\w+) = "?([^",]*)', fields))) for _, cpu, name, fields in ctf_of(stream_of(*script, ending=ending))[0]]
    wakings = [(cpu, row["comm"], row["tid"], int(row["target_cpu"])) for cpu, name, row in trace if name == "sched_waking"]
    ran = [(row["next_tid"], cpu) for cpu, name, row in trace if name == "sched_switch" and row["next_comm"] == "two"]
    assert wakings[:2] == [(0, "two", *ran[0]), (1, "two", *ran[1])] and [cpu for _, cpu in ran] == [1, 0]
    left = [(row["prev_comm"], row["prev_state"]) for _, name, row in trace if name == "sched_switch" and row["prev_tid"] != "0"]
    # Nothing tells why "one" stops. The others stop to wait, unless they are due to run there again.
    assert left == [("one", "0"), ("two", "1"), ("two", "1"), ("three", "0"), ("three", "1")]


def test_ctf_knows_where_each_of_many_wake_ups_leads():
    chance, script, expected = random.Random(1), [("executor", 1, "far"), ("wake", 0, 3)], [1]
    for _ in range(9000):
        expected.append(chance.randrange(2))
        script += [("wake", 0, 1), *run_of(1, 1, expected[-1])]
    trace = ctf_of(stream_of(*script, *run_of(3, 1, 1), ring_items=2**17))[0]
    wakings = sorted((ns, "three" not in fields, int(fields.split()[-1])) for ns, _, name, fields in trace if name == "sched_waking")
    assert [target for *_, target in wakings] == expected
