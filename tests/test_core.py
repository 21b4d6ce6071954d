"""The core on a simulated clock, where a tick is 10 ns and every figure is exact."""

import random
from collections import defaultdict

import pytest
from tools import by_name, ctf_of, data_of, events, figures, report, simulate

SECOND, MS = 10**9, 100_000
WRAP = 1 << 22
USER, FETCH_ALL, SAVE = 512, ("fetch", 8192, 10**6), ("save",)
LOOP = [("executor", 0, "loop"), ("adopt", 1, "one"), ("adopt", 2, "two")]
MARKS = ("UPTIME_", "KYMO_WRITER_")


def recorded(*script, **options):
    listing = events(simulate(*script, SAVE, **options)[0])
    return [(event["event"], data_of(event)) for event in listing if not event["event"].startswith(MARKS)]


def saved(*script, stall="50ms", **options):
    return report(simulate(*script, SAVE, **options)[0], "--stall", stall)


def run_of(task, ticks, executor=0):
    return [("begin", executor, task), ("tick", ticks), ("end", executor, task)]


def test_every_event_is_recorded_but_those_that_frame_a_stream():
    refused = {*range(17), 322, 323, *range(480, 512)}
    seen = recorded(*[("record", event, event) for event in range(1030)])
    assert [data for _, data in seen] == [event for event in range(1024) if event not in refused]
    assert {("HEAP_ALLOC", 67), ("SYSTEM_479", 479), ("USER_0", 512), ("USER_511", 1023)} <= set(seen)


def test_entry_exit_pairs_and_life_cycle():
    assert recorded(("entry", 125, 3), ("exit", 126, 9), ("pair", USER, 9), ("life", 5, "a long name")) == [
        *[("READ_ENTRY", 0), ("ARG_0", 3), ("ARG_1", 4), ("READ_EXIT", 0), ("RETURN_0", 9), ("USER_0", 1)],
        ("THREAD_CREATE", 5),
        *[("THREAD_NAME", int.from_bytes(part, "little")) for part in (b"a long n", b"ame")],
        *[(f"THREAD_{step}", 5) for step in ("START", "BEGIN", "RESTART", "EXITTED", "TERMINATE", "DELETE")],
    ]


def test_a_long_list_is_written_whole():
    assert recorded(("batch", 40, 100)) == [("USER_0", 100 + i) for i in range(40)]


CLASSES = {1: USER, 2: 101, 4: 63, 8: 302, 16: 71, 32: 288, 64: 314, 128: 44, 256: 125, 512: 400}


@pytest.mark.parametrize("bit", CLASSES)
def test_a_class_goes_off_and_on(bit):
    each = [("record", event, number) for number, event in CLASSES.items()]
    seen = [data for name, data in recorded(("disable", bit), *each, ("enable", bit), *each) if "KYMO" not in name]
    assert seen == [number for number in CLASSES if number != bit] + list(CLASSES)


def test_names_outlast_the_ring_and_stay_text():
    name = 'say "hi"\\ \x1b[0m \udcff */'
    script = [("name_event", USER, "old"), ("name_event", USER, name), ("name_thread", "w\x1b"), *[("record", USER)] * 500]
    stream = simulate(*script, SAVE, ring_items=64)[0]
    last = events(stream, "--event", "USER_0", "--task", "w*")[-1]
    assert (last["event"], last["thread"]) == ('say "hi"\\ \x1b[0m \ufffd */', "w\x1b")
    assert ctf_of(stream)[0][-1][2] == 'say "hi"\\ \\x1b[0m \ufffd */'


@pytest.mark.parametrize("ending", ["save", "fetch"])
@pytest.mark.parametrize("ring_items", [64, 256, 16384])
@pytest.mark.parametrize("seed", range(4))
def test_times_threads_and_losses_are_exact(seed, ring_items, ending):
    chance = random.Random(seed)
    script, truth, now, thread, ring = [], {}, 0, 0, 0
    for number in range(0, 20000, 20):
        gap = chance.choice([1, 1, 1, 70, 8 * MS, 8 * MS + 1, WRAP - 1, WRAP, 3 * WRAP + 5, 10**10])
        if chance.random() < 0.1:
            thread, ring = chance.randrange(3), chance.randrange(2)
        size, now = chance.choice([1, 1, 2, 16]), now + gap
        script += [("tick", gap), ("on", thread, ring), ("batch", size, number)]
        truth |= {number + i: (SECOND + now * 10, ring, 100 + thread) for i in range(size)}
        if ending == "fetch" and chance.random() < 0.1:
            script.append(("fetch", chance.choice([400, 1000, 8192]), chance.choice([1, 3])))
    stream, counts = simulate(*script, SAVE if ending == "save" else FETCH_ALL, ring_items=ring_items)
    result, seen = report(stream), events(stream, "--event", "USER_0")
    assert result["events"] + result["lost_events"] == counts["written"]
    assert result["lost_events"] == counts.get("missed", result["lost_events"])
    assert (result["lost_events"] == 0) == (len(seen) == len(truth))
    assert result["warnings"] == [] and data_of(seen[-1]) == max(truth)
    for event in seen:
        ns, ring, thread = truth[data_of(event)]
        assert (event["ns"], event["cpu"], event.get("tid", thread)) == (pytest.approx(ns, abs=1), ring, thread)


def test_a_wrapped_ring_keeps_all_but_a_batch_and_is_attributed_from_its_start():
    stream = simulate(*LOOP, ("begin", 0, 2), *[("record", USER, i) for i in range(3000)], SAVE, ring_items=1024)[0]
    assert report(stream)["events"] == 1024 - 16
    assert {(event["tid"], event["task"]) for event in events(stream, "--event", "USER_0")} == {(100, "two")}


@pytest.mark.parametrize("commit", range(1, 9))
def test_an_interrupt_at_each_commit_tears_nothing_and_is_not_billed(commit):
    script = [("record", USER, 1), ("tick", 2 * WRAP), ("interrupt_commit", commit), ("begin", 0, 1), ("batch", 3, 2)]
    stream = simulate(*LOOP, *script, ("tick", 9 * MS), ("record", USER, 5), ("end", 0, 1), ("idle", 0), SAVE)[0]
    assert [data_of(event) for event in events(stream, "--event", "USER_0")] == [1, 2, 3, 4, 5]
    assert len(events(stream, "--event", "USER_9")) == 1
    assert figures(by_name(report(stream)["tasks"])["one"]) == (1, 9_000_000, 9_000_000)


@pytest.mark.parametrize("ending, ring_items", [(SAVE, 64), (SAVE, 16384), (FETCH_ALL, 16384)])
@pytest.mark.parametrize("seed", range(3))
def test_random_schedules_add_up(seed, ending, ring_items):
    chance = random.Random(seed)
    script, runs, phases = [*LOOP, ("idle", 0)], defaultdict(list), defaultdict(int)
    phase = "idle_ns"
    for _ in range(400):
        ticks, task = chance.choice([200, 3000, 2 * MS, 60 * MS + chance.randrange(99)]), chance.choice([1, 2, 3])
        script += [("tick", ticks), ("on", 0, chance.randrange(2))]
        phases[phase] += ticks * 10
        if phase == "run_ns":
            runs[current].append(ticks * 10)
        hook = chance.choice(["switch", "idle", "end"] if phase == "run_ns" else ["begin", "switch"])
        script.append((hook, 0, current if hook == "end" else task))
        current, phase = task, {"idle": "idle_ns", "end": "overhead_ns"}.get(hook, "run_ns")
    if phase == "run_ns":
        runs[current].append(0)
    result = report(simulate(*script, ending, ring_items=ring_items)[0])
    tasks = by_name(result["tasks"])
    for task, name in enumerate(["one", "two", "(unnamed)"], 1):
        assert figures(tasks[name]) == (len(runs[task]), sum(runs[task]), max(runs[task]))
    assert {key: result["executors"][0][key] for key in phases} == pytest.approx(phases, abs=400)
    stalls = sorted((run for each in runs.values() for run in each if run > 50_000_000), reverse=True)
    assert result["stall_count"] == len(stalls) and result["warnings"] == []
    assert [stall["duration_ns"] for stall in result["stalls"]][:8] == stalls[:8]


def test_a_stall_is_remembered_with_its_start_after_its_events_are_gone():
    result = saved(*LOOP, ("tick", 7), *run_of(1, 60 * MS), *run_of(2, 5) * 100, ring_items=64)
    (stall,) = result["stalls"]
    assert (stall["task"], stall["executor"], stall["duration_ns"]) == ("one", "loop", 60_000_000)
    assert stall["start_ns"] == pytest.approx(SECOND + 70, abs=1)


def test_a_fetched_stall_whose_begin_was_overwritten_is_whole():
    script = [("begin", 0, 1), *[("record", USER), ("tick", MS)] * 200, ("end", 0, 1), FETCH_ALL]
    stream = simulate(*LOOP, *script, ring_items=64)[0]
    assert [(stall["task"], stall["duration_ns"]) for stall in report(stream)["stalls"]] == [("one", 200_000_000)]


def test_a_run_is_not_stretched_over_a_ring_that_lost_its_end():
    script = [("begin", 0, 1), ("tick", 5), ("on", 0, 1), ("end", 0, 1), ("tick", 900 * MS), *[("record", USER)] * 200]
    assert report(simulate(*LOOP, *script, FETCH_ALL, ring_items=64)[0])["stalls"] == []


def test_a_count_that_may_be_short_says_so():
    script = [*LOOP, *run_of(1, 5000) * 100]
    assert saved(*script, stall="10us")["stall_count"] == 100
    assert "may have been more" in saved(*script, stall="10us", ring_items=64)["warnings"][0]


def test_totals_are_kept_with_run_events_off():
    result = saved(*LOOP, ("disable", 8), *run_of(1, 60 * MS), *run_of(1, 10))
    assert (figures(by_name(result["tasks"])["one"]), result["stall_count"]) == ((2, 60_000_100, 60_000_000), 1)
    assert recorded(*LOOP, ("disable", 8), *run_of(1, 10)) == [("KYMO_CLASSES_OFF", 8)]


def test_interrupts_and_inner_executors_are_taken_out():
    inner = [("irq_entry", 3), ("tick", 1), *run_of(2, 30, executor=1), ("irq_exit", 3)]
    script = [*LOOP, ("executor", 1, "tier"), ("begin", 0, 1), ("tick", 500), *inner, *run_of(2, 4, executor=1)]
    result = saved(*script, ("tick", 200), ("pass", 0))
    tasks, loop = by_name(result["tasks"]), result["executors"][0]
    assert (tasks["one"]["run_ns"], tasks["two"]["run_ns"], loop["interrupt_ns"]) == (7000, 340, 350)
    assert (loop["current"], loop["passes"]) == ({"task": "one", "running_ns": 7000}, 1)


def test_runs_that_overlap_on_one_thread_do_not_nest():
    script = [("begin", 0, 1), ("tick", 10), ("begin", 1, 2), ("tick", 10), ("end", 0, 1), ("tick", 5), ("end", 1, 2)]
    tasks = by_name(saved(*LOOP, ("executor", 1, "second"), *script * 30)["tasks"])
    assert (tasks["one"]["run_ns"], tasks["two"]["run_ns"]) == (6000, 4500)


def test_an_id_is_not_billed_to_its_old_node():
    tasks = by_name(saved(*LOOP, *run_of(1, 5), ("task_end", 0, 1), *run_of(1, 7))["tasks"])
    assert {name: task["run_ns"] for name, task in tasks.items()} == {"(unnamed)": 70, "one": 50, "two": 0}


def test_what_does_not_fit_is_billed_to_other_and_announced():
    executors = [("executor", i, f"loop {i}") for i in range(5)]
    nodes = [("adopt", i, f"node {i}") for i in range(10)]
    result = saved(*executors, *nodes, *[step for e in range(3) for i in range(10) for step in run_of(i, 1, e)])
    assert sum(task["run_ns"] for task in result["tasks"]) == 300
    assert by_name(result["tasks"])["(other)"]["runs"] == 2 * 3 + 8
    assert ["max_executors" in result["warnings"][0], len(result["warnings"])] == [True, 3]


def test_hooks_that_do_not_pair_up_are_announced():
    assert "did not pair" in saved(*LOOP, ("begin", 0, 1), ("begin", 0, 2))["warnings"][0]


def test_a_fibers_calls_wait_for_it_and_follow_it_to_another_thread():
    first = [("call", 0x10), ("switch", 0, 1), ("call", 0x20), ("tick", 10), ("switch", 0, 2), ("tick", 900)]
    second = [("on", 1, 1), ("switch", 1, 1), ("tick", 5), ("return", 0x20), ("on", 0, 0), ("return", 0x10)]
    result = saved(*LOOP, ("executor", 1, "second"), *first, *second)
    assert {row["function"]: (row["self_ns"], row["total_ns"]) for row in result["functions"]} == {
        "0x10": (9050, 9150),
        "0x20": (150, 150),
    }


def test_executors_are_processors_in_ctf():
    script = [("executor", 1, "second"), ("begin", 1, 1), ("tick", 5), ("record", USER, 7), ("switch", 1, 2)]
    other_thread = [("on", 1, 1), *[("record", USER + 1)] * 100, ("on", 0, 0)]
    stream = simulate(*LOOP, *script, *other_thread, ("tick", 5), ("end", 1, 2), SAVE, ring_items=64)[0]
    trace, discarded = ctf_of(stream)
    assert discarded == report(stream)["lost_events"] > 0
    assert {cpu for _, cpu, name, _ in trace if name == "USER_1"} == {3}
    assert [(ns - SECOND, name, fields.split('"')[1::2]) for ns, cpu, name, fields in trace if cpu == 1] == [
        (0, "sched_switch", ["IDLE/1", "one"]),
        (50, "USER_0", []),
        (50, "sched_switch", ["one", "two"]),
        (100, "sched_switch", ["two", "IDLE/1"]),
    ]


@pytest.mark.parametrize("ending", [SAVE, FETCH_ALL])
@pytest.mark.parametrize("inner, guilty", [(("begin", 1, 2), ["two"]), (("irq_entry", 3), [])])
def test_a_preemption_that_is_still_going_on_is_taken_out(inner, guilty, ending):
    script = [("executor", 1, "tier"), ("begin", 0, 1), ("tick", 5), inner, ("tick", 200 * MS), ending]
    result = report(simulate(*LOOP, *script)[0])
    assert [stall["task"] for stall in result["stalls"]] == guilty
    assert result["executors"][0]["current"] == {"task": "one", "running_ns": 50}


@pytest.mark.parametrize("ending", [SAVE, FETCH_ALL])
@pytest.mark.parametrize("ring", [0, 1])
def test_a_task_that_hangs_shows_in_report_and_ctf_whatever_was_lost(ring, ending):
    noise = [("on", 1, ring), *[("record", USER)] * 200]
    stream = simulate(*LOOP, ("begin", 0, 1), *noise, ("tick", 300 * MS), ending, ring_items=64)[0]
    assert [(s["task"], s["duration_ns"], s["still_running"]) for s in report(stream)["stalls"]] == [("one", 300_000_000, True)]
    loop = [(ns - SECOND, name) for ns, cpu, name, _ in ctf_of(stream)[0] if cpu == 0]
    assert loop == [(0, "sched_switch"), (300_000_000, "KYMO_RUN_CONTINUES")]


def test_a_run_that_a_loss_cuts_in_two_is_billed_once():
    script = [("begin", 0, 1), ("tick", 60 * MS), ("record", USER), FETCH_ALL, *[("record", USER), ("tick", MS)] * 100]
    result = report(simulate(*LOOP, *script, ("end", 0, 1), FETCH_ALL, ring_items=64)[0])
    assert (result["stall_count"], figures(by_name(result["tasks"])["one"])) == (1, (1, 160_000_000, 160_000_000))


@pytest.mark.parametrize("ending", [SAVE, FETCH_ALL])
def test_switching_run_events_off_in_a_run_invents_nothing(ending):
    off = [("begin", 0, 1), ("tick", 5), ("disable", 8), ("end", 0, 1), ("idle", 0), ("tick", 200 * MS), ("record", USER)]
    stream = simulate(*LOOP, *off, ("begin", 0, 2), ("enable", 8), ("record", USER), ("tick", 9), ("end", 0, 2), ending)[0]
    result = report(stream)
    assert [(task["name"], task["run_ns"]) for task in result["tasks"]] == [("two", 90), ("one", 50)]
    assert [event.get("task") for event in events(stream, "--event", "USER_0")] == [None, "two"]
    switches = [fields.split('"')[3] for *_, name, fields in ctf_of(stream)[0] if name == "sched_switch"]
    assert switches == ["one", "IDLE/0", "two", "IDLE/0"]


def test_a_call_is_not_paired_across_a_switch_of_its_class():
    script = [("call", 0x10), ("tick", 5), ("disable", 4), ("tick", 900), ("enable", 4), ("return", 0x10)]
    assert saved(*script)["functions"][0]["total_ns"] == 50


def test_a_run_that_another_thread_ends_leaves_the_first():
    script = [("begin", 0, 1), ("on", 1, 1), ("tick", 1), ("end", 0, 1), ("on", 0, 0), ("tick", 1), ("record", USER), SAVE]
    assert "task" not in events(simulate(*LOOP, *script)[0], "--event", "USER_0")[0]


def test_a_fetched_stream_tells_of_shortfalls():
    assert "max_nodes" in report(simulate(*[("adopt", i, f"n{i}") for i in range(9)], ("record", USER), FETCH_ALL)[0])["warnings"][0]
