"""What report, print, convert, top and metrics show of a program's fibers."""

import contextlib
import json
import re
import signal
from pathlib import Path

import pytest
from test_metrics import printed
from test_top import top
from tools import BUILD, KYMO, ROOT, by_name, ctf_of, events, eventually, kymo, report, run, started

STATES = "ready", "waiting", "running", "migrating", "finished"
SERVING = {"KYMO_LISTEN": "127.0.0.1:0"}


@contextlib.contextmanager
def fibers(*orders, **options):
    with started("reported_fibers", **options) as process:

        def send(order):
            process.stdin.write(f"{order}\n".encode())
            process.stdin.flush()

        def ask(*orders):
            answer = None
            for order in orders:
                send(order)
                answer = json.loads(process.stdout.readline())
            return answer

        process.send, process.ask = send, ask
        ask(*orders)
        yield process


def groups_of(result):
    return {row["group"]: row for row in result["groups"]}


def report_with_groups(address):
    """None if too little arrived in the time."""
    result = json.loads(kymo("report", address, "--json", "--duration", "300ms", status=None).stdout or "{}")
    return result if result.get("stack_pool", {}).get("live_stacks") else None


def waiting(source):
    return {row["group"]: row["waiting"] for row in report(source).get("groups", [])}


def settle(process, *numbers):
    """Once a group's executor is idle, only time passes for it."""

    def is_idle():
        before = report(process.source)
        after = report(process.source)
        pairs = [(by_name(before["executors"])[f"group {n}"], by_name(after["executors"])[f"group {n}"]) for n in numbers]
        return all(b["idle_ns"] > a["idle_ns"] and b["overhead_ns"] == a["overhead_ns"] for a, b in pairs)

    eventually(is_idle)


def frame(source):
    return kymo("top", source, "--duration", "10ms").stdout.decode()


def test_every_source_has_the_figures_that_the_program_sees():
    header = (ROOT / "include/kymo/snapshot.h").read_text()
    fields = re.findall(r"uint\d+_t (\w+);", re.search(r"struct kymo_group_snapshot \{(.*?)\};", header, re.S)[1])
    with fibers("start", "park 3 2", "reserve", env=SERVING) as process:
        settle(process, 0, 2, 128)
        before, pool = [process.ask(f"group {number}") for number in (0, 2, 128)], process.ask("pool")
        process.ask("save", "dump")
        results = [report(source) for source in (process.source, "saved.kymo", "dump.log")]
        address = f"tcp://127.0.0.1:{process.ask('port')}"
        results.append(eventually(lambda: report_with_groups(address)))
        after = [process.ask(f"group {number}") for number in (0, 2, 128)]
        page = kymo("report", process.source).stdout.decode()
    for result in results:
        assert result["stack_pool"] == pool and pool["live_stacks"] == 4 and result["fatal_context"] is None
        assert [(row["dedicated"], row["reserved"]) for row in result["groups"]] == [(False, False)] * 2 + [(True, True)]
        for row, early, late in zip(result["groups"], before, after):
            assert list(row) == [*fields, "pid"] and len(fields) == 35 and row["thread_state"] == "running"
            assert all(early[field] <= row[field] <= late[field] for field in early), row
    assert re.search(r"^Fiber groups\n.*\n.*\n +2 +running +3 +0 +3 +0 +3 +0/0 +[\d.]+%$", page, re.M)
    assert "Stacks: 4 live with 512 KiB usable, in 1 arena of " in page


@pytest.mark.parametrize(
    "orders",
    [["park 2 1", "start"], ["start", "park 2 1", "stop", "start"], ["start", "park 2 1", "stop", "start 64"]],
    ids=["late", "again", "resized"],
)
def test_the_figures_follow_a_start(orders):
    with fibers(*orders) as process:
        assert waiting(process.source) == {1: 2}
        process.ask("park 1 4")
        assert waiting(process.source) == {1: 2, 4: 1}
        assert report(process.source)["stack_pool"]["live_stacks"] == 3
        process.ask("shutdown")
        assert {(row["thread_state"], row["members"]) for row in report(process.source)["groups"]} == {("stopped", 0)}


def test_a_program_that_spawns_nothing_shows_no_trace_of_fibers():
    with fibers("start") as process:
        assert not {"groups", "stack_pool", "fatal_context"} & set(report(process.source))
        assert "Stacks" not in kymo("report", process.source).stdout.decode() + frame(process.source)
        assert b"kymo_group" not in printed().text


@pytest.mark.parametrize("before", [[], ["park 2 1", "shutdown"]], ids=["fresh", "after_shutdown"])
def test_a_child_shows_only_its_own_groups(before):
    with fibers("start", *before) as process:
        child = process.ask("fork", "park 3 2")
        assert child != process.pid and waiting(f"pid:{child}") == {2: 3}
        assert 2 not in waiting(process.source)


def test_a_child_that_uses_its_parents_runtime_shows_why_it_died():
    with fibers("start", "park 2 1") as process:
        child = process.ask("fork", "record")
        assert waiting(f"pid:{child}") == {}
        process.ask("stop", "start")
        assert waiting(f"pid:{child}") == {}
        process.send("park 1 1")
        eventually(lambda: not Path(f"/proc/{child}").exists())
        result = report(f"pid:{child}")
        assert (result["groups"], result["fatal_context"]) == ([], "fork_child_use")
        assert waiting(process.source) == {1: 2} and report(process.source)["fatal_context"] is None


def test_the_runtimes_abort_is_named_even_before_any_spawn():
    with fibers("start", env={"KYMO_CRASH_FILE": "crash.kymo"}) as process:
        process.send("unlock")
        assert process.wait(60) == -signal.SIGABRT
    result = report("crash.kymo")
    assert (result["fatal"]["reason"], result["fatal_context"]) == ("SIGABRT", "mutex_failure")
    assert "The fiber runtime aborted it: mutex_failure." in kymo("report", "crash.kymo").stdout.decode()


def test_a_group_that_switches_flat_out_reads_whole_alive_and_killed():
    with fibers("start", *["spin 0"] * 3, env={"KYMO_RING_ITEMS": 1024}) as process:
        results = [report(process.source) for _ in range(15)]
        process.kill()
        process.wait()
        results += [report(process.source), report(process.source)]
    for result in results:
        (group,) = result["groups"]
        assert sum(group[state] for state in STATES) == group["members"] == 3 and result["warnings"] == []
        assert group["timer_waits"] == group["waiting"] and group["idle_nanoseconds"] <= group["uptime_nanoseconds"]
    assert results[-1]["groups"] == results[-2]["groups"] and results[-1]["groups"][0]["dispatches"] > 3


def test_after_a_kill_time_ends_at_the_last_sign_of_life():
    with fibers("start", "park 2 1", "hang 0") as process:
        eventually(lambda: by_name(report(process.source)["executors"])["group 0"]["current"])
        settle(process, 1)
        process.kill()
        process.wait()
        result = report(process.source)
        assert report(process.source)["groups"] == result["groups"]
        assert re.search(r"^1 +running +2 +0 +2 +2 ", frame(process.source), re.M)
    groups = groups_of(result)
    assert groups[0]["running"] == 1 and by_name(result["executors"])["group 0"]["current"]["task"] == "hanger"
    (life,) = result["processes"]
    assert 0 < groups[1]["idle_nanoseconds"] <= groups[1]["uptime_nanoseconds"] < life["end_ns"] - life["start_ns"]


def test_fibers_are_accounted_and_recorded_with_no_code():
    with fibers("start", "work", "shutdown", "save"):
        result = report("saved.kymo")
    tasks = by_name(result["tasks"])
    assert {name: tasks[name]["runs"] for name in tasks} == {"victim": 2, "hog": 1, "traveller": 2, "settler": 2}
    assert ("hog", "group 0") in [(stall["task"], stall["executor"]) for stall in result["stalls"]]
    (wait,) = [row for row in result["long_wake_delays"] if (row["task"], row["woken_by"]) == ("victim", "hog")]
    assert wait["duration_ns"] >= 69_000_000 and wait["filled_by"][0]["task"] == "hog"
    assert groups_of(result)[0]["migrations_out"] == groups_of(result)[3]["migrations_in"] == 1
    assert result["warnings"] == []

    functions = {row["function"].split()[0]: row for row in result["functions"]}
    assert functions["hold_the_group"]["total_ns"] >= 69_000_000
    assert functions["travel"]["calls"] == functions["await_item"]["calls"] == 1
    assert 0 < functions["await_item"]["total_ns"] <= tasks["victim"]["run_ns"] + 1_000_000

    listed = events("saved.kymo")
    ends = [(event["task"], event["reason"]) for event in listed if event["event"] == "KYMO_RUN_END"]
    assert ends == [
        *[("victim", "receive"), ("hog", "end"), ("victim", "end")],
        *[("traveller", "migration"), ("traveller", "yield"), ("settler", "yield"), ("settler", "end")],
    ]
    (move,) = [event for event in listed if event["event"] == "KYMO_MIGRATE"]
    assert (move["task"], move["from_group"], move["to_group"]) == ("traveller", 0, 3)
    born, died, ran = ({e["task_id"] for e in listed if e["event"] == name} for name in ("THREAD_CREATE", "THREAD_DELETE", "KYMO_RUN_TASK"))
    assert born == died == ran and len(born) == 3
    text = kymo("print", "saved.kymo").stdout.decode()
    for line in "victim +KYMO_RUN_END +receive", "KYMO_MIGRATE +group 0 to 3", f"THREAD_CREATE +task {min(born)}":
        assert re.search(f"{line}$", text, re.M)

    trace = ctf_of("saved.kymo")[0]
    left = [re.match(r'prev_comm = "(.*?)".*prev_state = (\d+)', fields) for *_, name, fields in trace if name == "sched_switch"]
    assert [int(match[2]) for match in left if match[1] in ("victim", "traveller")] == [1, 1, 0, 0, 0]
    assert [fields for *_, name, fields in trace if name == "KYMO_RUN_END"] == [f'reason = "{why}"' for _, why in ends]
    assert [fields for *_, name, fields in trace if name == "KYMO_MIGRATE"] == ["from_group = 0, to_group = 3"]


def test_fibers_keep_their_names_past_max_tasks():
    with fibers("start 16", "park 300 0") as process:
        settle(process, 0)
        result = report(process.source)
    assert [(row["name"], row["runs"], row["wakes"]) for row in result["tasks"]] == [("sleeper", 300, 300)]
    assert result["warnings"] == []


def test_a_crash_in_a_fiber_is_unwound_to_its_beginning():
    with fibers("start", env={"KYMO_CRASH_FILE": "crash.kymo"}) as process:
        process.ask("work")
        process.send("crash")
        assert process.wait(60) == -signal.SIGABRT
    result = report("crash.kymo")
    names = [line.split()[0] for line in result["fatal"]["stack"]]
    assert names[names.index("go_wrong") + 1] == "crasher" and not result["fatal"]["stack_truncated"]
    assert result["fatal"]["task"] == "crasher" and groups_of(result)[0]["running"] == 1
    assert [row["wakes"] for row in result["last_events"] if row["event"] == "KYMO_WAKE"] == ["traveller"]
    assert [row["reason"] for row in result["last_events"] if row["event"] == "KYMO_RUN_END"][-1] == "yield"
    page = kymo("report", "crash.kymo").stdout.decode()
    assert re.search(r"KYMO_WAKE +traveller\n(.*\n)*.*crasher +KYMO_RUN_END +yield$", page, re.M)


@pytest.mark.parametrize("scheme", ["pid", "tcp"])
def test_top_fits_the_groups_on_a_small_screen(scheme):
    with fibers("start", *[f"park 1 {number}" for number in range(30)], env=SERVING) as process:
        with top(process.source if scheme == "pid" else f"tcp://127.0.0.1:{process.ask('port')}") as terminal:
            terminal.shows(r"^Stacks: 30 live")
            process.ask("park 6 20")
            terminal.shows(r"^group +thread.*\n20 +running +7 +0 +7 +7 +0 +0 +0\n(.*\n)*Stacks: 36 live(.*\n)*sleeper (.*\n)*\d+ stalls? over")
            terminal.press("Tab", "Tab", "End")
            terminal.shows(r"^29 +running +1 .*\n.* of 30; .*\nStacks: 36 live")


def test_metrics_have_the_groups_and_the_pool():
    with fibers("start", "park 3 2", "reserve") as process:
        settle(process, 0, 2, 128)
        scrape, seen = printed(), process.ask("group 2")
    run("promtool", "check", "metrics", input=scrape.text)
    assert scrape.by("state", "group_fibers", group="2") == {state: seen[state] for state in STATES}
    assert scrape.by("group", "group_waits", kind="timer") == {"0": 0, "2": 3, "128": 1}
    assert scrape.by("group", "group_reserved") == scrape.by("group", "group_pinned_fibers") == {"0": 0, "2": 0, "128": 1}
    assert scrape.by("direction", "group_migrations_total", group="0") == {"in": 0, "out": 1}
    assert scrape.by("state", "group_thread_state", group="2") == {"starting": 0, "running": 1, "failed": 0, "stopped": 0}
    idle, uptime = (scrape.one(name, group="2") for name in ("group_idle_seconds_total", "group_uptime_seconds"))
    assert 0 < idle <= uptime <= seen["uptime_nanoseconds"] / 1e9
    assert (scrape.one("stack_pool_stacks"), scrape.one("stack_pool_usable_bytes")) == (4, 4 << 17)
    documented = (ROOT / "docs/prometheus.md").read_text().split("## Fibers")[1].split("##")[0]
    family = r"kymo_(?:group|stack_pool)_\w+"
    assert set(re.findall(f"`({family})`", documented)) == set(re.findall(f"# TYPE ({family})", scrape.text.decode()))
    assert len([key for key in scrape.series if re.match(family, key[0])]) == 8 + 3 * 33


def on_dedicated_group(result):
    return [row for row in result["stalls"] + result["long_passes"] if row["executor"] == "group 128"]


def test_blocking_on_a_dedicated_group_is_billed_and_is_no_stall():
    with fibers("start", "work", "block 3") as process:
        for options in [], ["--stall", "10ms"], ["--since", "+1us"]:
            result = report(process.source, *options)
            assert not on_dedicated_group(result) and result["stall_count"] == len(result["stalls"])
            assert "hog" in [stall["task"] for stall in result["stalls"]]
            assert by_name(result["tasks"])["blocking call"]["run_ns"] >= 180_000_000
        result, scrape = report(process.source), printed()
        assert scrape.one("executor_stalls_total", executor="group 128") == 0
        assert scrape.one("process_long_passes_total") <= result["long_pass_count"] == len(result["long_passes"])
        process.ask("save")
    assert {row["task"] for row in report("saved.kymo")["stalls"]} == {row["task"] for row in result["stalls"]}


def test_a_dedicated_group_is_still_one_after_a_restart():
    with fibers("start", "block 1", "stop", "start", "block 2") as process:
        result = report(process.source)
        assert by_name(result["tasks"])["blocking call"]["run_ns"] >= 120_000_000
        assert "blocking call" not in [stall["task"] for stall in result["stalls"]]


def test_a_call_that_is_still_blocking_is_no_hang():
    with fibers("start", "block 0") as process:

        def after_a_while():
            result = report(process.source, "--stall", "1s")
            current = by_name(result["executors"]).get("group 128", {}).get("current")
            return current and current["running_ns"] > 1_500_000_000 and result

        result = eventually(after_a_while)
        assert (result["stall_count"], result["long_pass_count"]) == (0, 0)
        assert not list(printed().rows("executor_open_run_seconds", executor="group 128"))
        (listed,) = json.loads(run(KYMO, "ps", "--json").stdout)
        assert listed["stall_count"] == len(report(process.source)["stalls"]) and not on_dedicated_group(report(process.source))
        with top(process.source, "--stall", "1s") as terminal:
            terminal.shows("^group 128 .*blocking")
            assert not re.search(r"^stall .*group 128", terminal.text(), re.M)


@pytest.mark.parametrize("start", ["start", "nothing"], ids=["records_itself", "under_the_agent_alone"])
def test_blocking_on_a_dedicated_group_passes_the_check(start):
    orders = (f"{start}\n" + "block 1\n" * 8).encode()
    # A busy machine can stall the shared group, and only that one is allowed.
    options = "-o", "run.kymo", "--fail-on-stall", "--allow", "blocker", "--allow", "*group 0"
    result = run(KYMO, "run", *options, "--", BUILD / "tests/reported_fibers", input=orders)
    assert not re.search("stalled.* in (blocking call|.*128):", result.stderr)
    found = report("run.kymo")
    assert not [stall for stall in found["stalls"] if "128" in stall["executor"]]
    assert any("128" in row["name"] for row in found["executors"]) == (start == "start")
