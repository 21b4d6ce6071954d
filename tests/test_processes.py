"""Recordings of several processes, and the notes that say how each ended."""

import gzip
import json
import random
import re
import resource
import signal
from pathlib import Path

import pytest
from processes import (
    AGENT, CRASH, EXIT, LAUNCHED, LEFT_OUT, MODULE, REMARK, REPLACED,
    as_process, ended, exited, join, moment, note, signalled,
)  # fmt: skip
from tools import BUILD, KYMO, by_name, ctf_of, data_of, events, figures, kymo, report, run, simulate

MS = 100000


def loop(node, *lengths, start=0, mark=0, each=1, is_open=False, more=(), **options):
    """Runs of these lengths in ms, 1 ms apart. Each has user events with `mark` as their data."""
    script = [("executor", 0, "loop"), ("adopt", 1, node), *more, ("tick", start * MS)]
    for length in lengths:
        script += [("begin", 0, 1), *[("record", 512, mark)] * each, ("tick", length * MS), ("idle", 0), ("tick", MS)]
    return simulate(*(script[:-2] if is_open else script), ("save",), **options)[0]


def text_of(source, *arguments, **options):
    return kymo("report", source, *arguments, **options).stdout.decode()


def rows_by_pid(result):
    return {row["pid"]: row for row in result["processes"]}


def parts(each=1):
    named = {pid: [("name_event", 512, f"mark_{pid}")] for pid in (10, 11, 12)}
    return [
        as_process(loop("accept", 2, 60, 2, mark=10, each=each, more=named[10]), 10, exited(0, LAUNCHED), name="master"),
        as_process(loop("slow", 90, 3, start=2, mark=12, each=each, more=named[12]), 12, exited(3, parent=10), start_ms=2),
        as_process(loop("quick", *[1] * 9, start=1, mark=11, each=each, more=named[11]), 11, start_ms=1),
    ]


def test_one_process_is_just_its_stream_and_nonsense_is_refused():
    stream = parts()[0]
    assert join(stream) == stream
    join(status=1)
    join(stream, b"no stream at all" * 9, status=1)


def test_the_report_has_every_process():
    streams = parts()
    alone = [report(stream) for stream in streams]
    result = report(join(*streams))
    assert result.keys() == alone[0].keys() and result["complete"] and result["warnings"] == []
    for key in "events", "lost_events", "stall_count":
        assert result[key] == sum(each[key] for each in alone)
    assert result["duration_ns"] > max(each["duration_ns"] for each in alone)
    assert [(row["pid"], row["name"]) for row in result["tasks"]] == [(12, "slow"), (10, "accept"), (11, "quick")]
    assert result["tasks"] == [alone[i]["tasks"][0] for i in (1, 0, 2)]
    assert figures(result["tasks"][0]) == (2, 93_000_000, 90_000_000)
    assert [(row["pid"], row["duration_ns"]) for row in result["stalls"]] == [(12, 90_000_000), (10, 60_000_000)]
    assert [row["pid"] for row in result["executors"]] == [10, 11, 12]
    assert [(row["pid"], row["ended"], row["exit_code"], row["parent_pid"]) for row in result["processes"]] == [
        (10, "exited", 0, None),
        (11, "running", None, None),
        (12, "exited", 3, 10),
    ]
    page = text_of("input", "--fail-on-stall", status=4)
    assert page.startswith("input: master, pid 10, and 2 more processes\n")
    assert re.search(r"^ +12 +worker .* 93.0+ ms +1 +exited with 3$", page, re.M)
    assert re.search(r"^ +12 +slow +93", page, re.M) and "Ending of master, pid 10: it exited with code 0" in page


def test_print_merges_by_time_and_filters():
    streams = parts(each=300)
    expected = sorted((event for stream in streams for event in events(stream)), key=lambda event: (event["ns"], event["pid"]))
    assert events(join(*streams)) == expected
    assert events("input", "--event", "mark_11") == [event for event in expected if event["event"] == "mark_11"]
    assert {event["pid"] for event in events("input", "--event", "USER_0")} == {10, 11, 12}
    assert {event["pid"] for event in events("input", "--task", "slow")} == {12}
    assert events("input", "--since", "-30ms") == [event for event in expected if event["ns"] >= expected[-1]["ns"] - 30_000_000]
    assert events("input", "--until", "+1ms") == [event for event in expected if event["ns"] <= expected[0]["ns"] + 1_000_000]
    assert re.match(r"\S+ +pid 11 +cpu0 ", kymo("print", "input", "--task", "quick").stdout.decode())


def test_one_trace_has_every_process_with_its_own_names():
    lossy = as_process(loop("lossy", 1, mark=13, each=300, ring_items=64), 13, start_ms=3)
    trace, discarded = ctf_of(join(*parts(), lossy))
    assert discarded == report("input")["lost_events"] > 0
    owners, marks = {}, []
    for ns, cpu, name, fields in trace:
        if name == "KYMO_PROCESS":
            owners[cpu] = int(re.match(r"pid = (\d+)", fields)[1])
        elif name.startswith(("mark", "USER")):
            marks.append((ns, owners[cpu], name, int(fields.split()[-1], 16)))
    listed = events("input", "--event", "USER_0")
    assert sorted(marks) == sorted((event["ns"], event["pid"], event["event"], data_of(event)) for event in listed)
    switches = {(owners[cpu], *re.findall(r'next_comm = "(\w+)"', fields)) for _, cpu, name, fields in trace if name == "sched_switch"}
    assert switches >= {(10, "accept"), (11, "quick"), (12, "slow")}


def test_every_way_in_and_out():
    whole = join(*parts())
    expected = report(whole)
    assert report(gzip.compress(whole)) == expected
    assert report("-", input=whole) == expected
    kymo("save", "input", "-o", "copy.kymo")
    assert Path("copy.kymo").read_bytes() == whole
    shown = kymo("top", "copy.kymo")
    assert b"worker, pid 12" in shown.stdout and "busiest of 3 processes" in shown.stdout.decode() + shown.stderr


def test_a_kill_is_dated_and_names_the_task():
    stream = as_process(loop("parser", 1, 70, is_open=True), 7, ended(72), signalled(signal.SIGKILL, LAUNCHED))
    result = report(stream)
    fatal, row = result["fatal"], result["processes"][0]
    assert (fatal["reason"], fatal["task"], fatal["ns"], fatal["code"]) == ("SIGKILL", "parser", 1_072_000_000, None)
    assert (row["ended"], row["signal"], row["exit_code"], row["fatal"]) == ("killed", "SIGKILL", None, fatal)
    assert result["last_events"][-1]["event"] == "USER_0"
    page = text_of(stream)
    assert "Ending: it was killed by SIGKILL at 1.072" in page and "in a run of parser for 70" in page
    assert "at least" not in page and "sign of life" not in page
    assert kymo("top", stream).stdout.startswith(b"killed, SIGKILL")


def test_an_exit_without_kymo_stop_is_no_death():
    result = report(as_process(loop("parser", 1), 7, ended(2), exited(0)))
    assert (result["processes"][0]["ended"], result["fatal"], result["last_events"]) == ("exited", None, [])


@pytest.mark.parametrize(
    "signals, telling",
    [
        ([None, "SIGTERM", "SIGPIPE", "SIGINT"], None),
        (["SIGTERM", "SIGKILL"], 0),
        ([None, "SIGTERM", "SIGKILL"], 2),
        (["SIGKILL", "SIGSEGV", "SIGABRT"], 2),
        (["SIGBUS", "SIGSEGV", "SIGILL", "SIGFPE", "SIGABRT", "SIGSEGV"], 0),
    ],
)
def test_fatal_is_the_most_telling_death(signals, telling):
    stream = loop("task", 1)
    endings = [signalled(signal.Signals[name], int(i == 0)) if name else exited(0, LAUNCHED) for i, name in enumerate(signals)]
    # The later one starts, the earlier it ends.
    result = report(join(*(as_process(stream, 20 + i, ended(99 - i), ending, start_ms=i) for i, ending in enumerate(endings))))
    assert result["fatal"] == (None if telling is None else result["processes"][telling]["fatal"])
    page = text_of("input")
    for row, name in zip(result["processes"], signals, strict=True):
        is_crash = name not in (None, "SIGKILL", "SIGTERM", "SIGPIPE", "SIGINT")
        assert (row["signal"], row["ended"]) == (name, "crashed" if is_crash else "killed" if name else "exited")
        assert not is_crash or row["fatal"]["reason"] == name and re.search(f"Ending of worker, pid {row['pid']}: .*{name}", page)


def test_a_crash_keeps_its_address_and_the_launched_command_is_its_last_image():
    stream = loop("task", 1)
    shell = as_process(stream, 5, ended(2, REPLACED), note(EXIT, 0, 0, 0, 1, LAUNCHED), name="sh")
    crash = note(CRASH, signal.SIGSEGV, 1, 5, 3, 8, moment(4), 0x1000, 0x7000_0000)
    server = as_process(stream, 5, crash, ended(5), signalled(signal.SIGSEGV, LAUNCHED, core=1), name="server", start_ms=2)
    result = report(join(shell, server))
    assert [row["ended"] for row in result["processes"]] == ["exec", "crashed"]
    assert (result["fatal"]["code"], result["fatal"]["task"]) == ("0x8", "task")
    assert re.search(r"Ending of server, pid 5: SIGSEGV at address 0x8\n(.*\n)*.*dumped core", text_of("input"))


def test_remarks_warn_once_and_what_was_left_out_counts():
    stream, remark = loop("task", 1), note(REMARK, "no event loop \x1b was found %s")
    whole = join(as_process(stream, 1, remark, note(LEFT_OUT, 40, 3, 80_000_000)), as_process(stream, 2, remark))
    result = report(whole, "--fail-on-stall", status=4)
    assert result["warnings"] == ["no event loop \x1b was found %s"] and result["complete"]
    assert (result["stall_count"], result["stalls"], result["processes_left_out"]) == (3, [], 40)
    shown = kymo("report", whole)
    assert b"Stalls: 3 over" in shown.stdout and b"40 processes with 3 stalls, left out" in shown.stdout
    assert "was found" in shown.stderr and "\x1b" not in shown.stderr
    assert report(whole, "--fail-on-stall", "--stall", "100ms")["stall_count"] == 0


def test_threads_that_only_polled_are_hidden_for_the_agent_alone():
    stream = loop("task", 1, more=[("executor", 1, "poller"), ("adopt", 2, "unused"), ("idle", 1), ("executor", 2, "unstarted")])
    assert "poller" in by_name(report(as_process(stream, 1, exited(0)))["executors"])
    processors = len(list(ctf_of("input") and Path("trace").glob("stream_*")))
    result = report(as_process(stream, 1, exited(0, AGENT)))
    assert (list(by_name(result["executors"])), list(by_name(result["tasks"]))) == (["loop"], ["task"])
    assert len(list(ctf_of("input") and Path("trace").glob("stream_*"))) == processors - 2
    assert "kymo_" not in text_of(as_process(simulate(("save",))[0], 1, ended(1), note(EXIT, 0, 0, 0, 0, AGENT)))


def test_hundreds_of_processes_share_their_files_and_fit_a_page():
    binary = BUILD / "tests/joining"
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout.decode())[1])
    main = int(re.search(r"(\w+) T main\n", run("nm", binary).stdout.decode())[1], 16)
    stream = loop("task", 1, more=[("call", main), ("tick", 1), ("return", main)])

    def processes(path):
        module = note(MODULE, 0, 0, 1 << 30, 0, 0, 0, build_id, str(path))
        return join(*(as_process(stream, 100 + i, module, exited(int(i == 200)), start_ms=i) for i in range(300)))

    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))}
    result = report(processes(binary), **few_files)
    assert len(result["processes"]) == 300 and result["warnings"] == []
    assert [row["function"].split()[0] for row in result["functions"]] == ["main"] * 300
    page = text_of("input")
    assert len(page.splitlines()) < 100 and "and 290 more" in page and re.search(r"^ +300 .*exited with 1$", page, re.M)
    assert len(events("input", "--event", "USER_0", **few_files)) == 300
    assert sum(name == "USER_0" for _, _, name, _ in ctf_of("input", **few_files)[0]) == 300
    assert len(report(processes("/moved/away"))["warnings"]) == 1
    assert report("input", "-e", binary) == result
    assert sum("does not match" in warning for warning in report("input", "-e", KYMO)["warnings"]) == 1


def overwritten(whole, chance):
    at = chance.randrange(8, len(whole))
    return at, at + 1, bytes([whole[at] ^ 1 << chance.randrange(8)])


def cut_short(whole, chance):
    return chance.randrange(200, len(whole)), len(whole), b""


def cut_out(whole, chance):
    at = chance.randrange(200, len(whole))
    return at, at + chance.choice([1, 12, 1000, len(whole) // 3 + 9000]), b""


def misplaced(whole, chance):
    """Whole blocks of the part beside it, where its own should be."""
    at, size = chance.randrange(400, len(whole) // 3), len(whole) // 3
    shift = whole.index(whole[:8], size) - whole.index(whole[:8], 8)
    return at, at + 20_000, whole[at + shift : at + shift + 20_000]


def stuffed(whole, chance):
    at = chance.randrange(200, len(whole))
    return at, at, chance.randbytes(chance.randrange(1, 50))


def in_the_contents(whole, chance):
    return overwritten(whole[: whole.index(whole[:8], 8)], chance)


@pytest.mark.parametrize("damage", [overwritten, cut_short, cut_out, misplaced, stuffed, in_the_contents])
def test_damage_costs_only_the_parts_that_it_touches(damage):
    streams = [as_process(loop("task", 1, mark=pid, each=1900), pid) for pid in (10, 11, 12)]
    whole = join(*streams)
    chance = random.Random(damage.__name__)
    for _ in range(12):
        start, end, put = damage(whole, chance)
        Path("input").write_bytes(whole[:start] + put + whole[end:])
        spared = [pid for pid, stream in enumerate(streams, 10) if not start - len(stream) < whole.index(stream) < end]
        result = kymo("print", "input", "--json", "--event", "USER_0", status=3 if spared else None)
        marks = [(event["pid"], data_of(event)) for event in map(json.loads, result.stdout.splitlines())]
        assert result.returncode in (1, 3) and all(pid == mark for pid, mark in marks), (start, end)
        assert [marks.count((pid, pid)) for pid in spared] == [1900] * len(spared), (start, end)
        if spared:
            assert not report("input", status=3)["complete"]
