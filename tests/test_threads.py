"""Billing RTEMS threads, and their functions."""

import pytest
from rtems import A, B, C, IDLE, Stream, at
from tools import by_name, ctf_of, events, figures, kymo, report


def rows(stream):
    return [(task["name"], task["runs"], task["run_ns"] // 1000) for task in report(bytes(stream))["tasks"] if task["run_ns"]]


def functions(stream):
    return {
        row["function"]: (row["calls"], row["self_ns"] // 1000, row["total_ns"] // 1000)
        for row in report(bytes(stream))["functions"]
    }


def start(**options):
    return Stream(**options).chunk().anchor(0)


def test_the_time_before_the_first_switch_out_is_that_threads():
    stream = start().add(5, "USER_0").switch(30, A, B).add(40, "USER_0")
    assert rows(stream) == [("A", 0, 30), ("B", 1, 10)]
    assert [event["task"] for event in events(bytes(stream), "--event", "USER_0")] == ["A", "B"]


def test_thread_begin_starts_a_run_only_where_none_is_current():
    stream = start().add(10, "THREAD_BEGIN", A).switch(30, A, B).add(35, "THREAD_BEGIN", B).add(40, "USER_0")
    assert rows(stream) == [("A", 1, 20), ("B", 1, 10)]


def test_a_gap_cuts_a_run_and_a_switch():
    stream = start().switch(0, IDLE, A).add(20, "USER_0")
    stream.chunk(lost=9).add(90_000, "THREAD_STACK_CURRENT").add(90_000, "THREAD_SWITCH_IN", B).anchor(90_005)
    assert rows(stream) == [("A", 1, 20), ("B", 1, 5)]
    assert report(bytes(stream))["stalls"] == []


def test_interrupts_without_partners():
    stream = start().add(4, "INTERRUPT_EXIT").switch(10, A, B).add(12, "INTERRUPT_EXIT")
    stream.add(30, "INTERRUPT_ENTRY").switch(33, B, C).add(34, "INTERRUPT_ENTRY").add(36, "USER_0")
    assert rows(stream) == [("B", 1, 20), ("A", 0, 6), ("C", 1, 1)]
    assert report(bytes(stream))["executors"][0]["interrupt_ns"] == 9000


def test_a_switch_out_of_the_wrong_thread_is_announced():
    assert "wrong thread" in report(bytes(start().switch(0, IDLE, A).switch(5, B, C).add(9, "USER_0")))["warnings"][0]


def test_stalls_leave_out_idle_and_interrupts_and_include_the_open_run():
    stream = start().switch(0, A, IDLE).switch(90_000, IDLE, A).interrupt(100_000, 150_000).switch(190_000, A, B)
    stream.switch(240_001, B, C).add(310_000, "USER_0")
    result = report(bytes(stream), "--fail-on-stall", status=4)
    assert [(s["task"], s["start_ns"], s["duration_ns"], s["still_running"]) for s in result["stalls"]] == [
        ("C", at(240_001), 69_999_000, True),
        ("B", at(190_000), 50_001_000, False),
    ]
    assert result["executors"][0]["current"] == {"task": "C", "running_ns": 69_999_000}
    assert report(bytes(stream), "--fail-on-stall", "--stall", "0.07s")["stall_count"] == 0
    page = kymo("report", bytes(stream)).stdout.decode()
    order = [page.index(f"\n{heading}") for heading in ("Stalls: 2 over", "Tasks", "Executors", "Ending", "Lost")]
    assert order == sorted(order)


def test_a_reused_id_makes_two_rows_and_the_header_names_the_last():
    stream = start(threads={A: "renamed"}).create(0, A, "first").switch(0, IDLE, A).switch(30, A, IDLE)
    stream.add(30, "THREAD_DELETE", A).create(30, A, "second").switch(30, IDLE, A).fatal(50, 4, 1)
    assert rows(stream) == [("first", 1, 30), ("renamed", 1, 20)]


def test_an_owner_whose_name_was_lost_does_not_get_the_next_ones():
    stream = start(threads={A: "second"}).switch(30, A, IDLE).add(30, "THREAD_DELETE", A)
    stream.create(30, A, "second").switch(30, IDLE, A).add(50, "USER_0")
    assert rows(stream) == [("0x0a010001", 0, 30), ("second", 1, 20)]


def test_a_servers_header_names_the_first_owner():
    stream = start(threads={A: "first"}).switch(30, A, IDLE).add(30, "THREAD_DELETE", A)
    stream.create(30, A, "second").switch(30, IDLE, A).add(50, "USER_0")
    assert rows(stream) == [("first", 0, 30), ("second", 1, 20)]


@pytest.mark.parametrize("reused", [False, True])
def test_a_thread_may_seem_to_run_before_it_is_created(reused):
    stream = start(processors=2, threads={A: "new"})
    if reused:
        stream.create(0, A, "old").switch(0, IDLE, A).switch(5, A, IDLE).add(6, "THREAD_DELETE", A)
    stream.create(110, A, "new").chunk(1).anchor(100).switch(100, IDLE + 1, A).add(400, "USER_0")
    assert [row for row in rows(stream) if row[0] != "IDLE"] == [("new", 1, 300)] + [("old", 1, 5)] * reused


def test_a_name_split_across_chunks():
    stream = start(processors=2, threads={}).add(1, "THREAD_CREATE", A).name(1, "long").chunk(1).anchor(0)
    stream.chunk(0).name(1, "-name").switch(2, IDLE, A).add(9, "USER_0")
    assert figures(by_name(report(bytes(stream))["tasks"])["long-name"]) == (1, 7000, 7000)


def test_the_fatal_source_is_not_a_processor_shutting_down():
    stream = start(processors=2).fatal(5, 10, 5).chunk(1).anchor(0).switch(1, IDLE, B)
    stream.add(2, "FUNCTION_ENTRY", 0x10).add(3, "FUNCTION_ENTRY", 0x20).fatal(9, 8, 0xBAD)
    fatal = report(bytes(stream))["fatal"]
    assert [fatal[key] for key in ("reason", "code", "task", "stack")] == ["stack checker", "0xbad", "B", ["0x20", "0x10"]]


def test_a_function_is_not_billed_while_its_thread_is_away():
    stream = start(processors=2).switch(0, IDLE, A).add(0, "FUNCTION_ENTRY", 0x10).add(10, "FUNCTION_ENTRY", 0x20)
    stream.add(12, "INTERRUPT_ENTRY").add(13, "FUNCTION_ENTRY", 0x30).add(17, "FUNCTION_EXIT", 0x30)
    stream.add(18, "INTERRUPT_EXIT").switch(20, A, B).add(900, "USER_0")
    stream.chunk(1).anchor(0).switch(500, IDLE, A).add(503, "FUNCTION_EXIT", 0x20).add(504, "FUNCTION_EXIT", 0x10)
    assert functions(stream) == {"0x10": (1, 11, 18), "0x20": (1, 7, 7), "0x30": (1, 4, 4)}


def test_recursion_longjmp_and_exits_with_no_entry():
    stream = start().switch(0, IDLE, A).add(0, "FUNCTION_EXIT", 0x99)
    for tick, function in enumerate([0x10, 0x10, 0x20]):
        stream.add(tick * 10, "FUNCTION_ENTRY", function)
    stream.add(25, "FUNCTION_EXIT", 0x10).add(30, "FUNCTION_EXIT", 0x10)
    assert functions(stream) == {"0x10": (2, 25, 30), "0x20": (1, 5, 5)}


def test_a_call_is_not_joined_to_an_exit_across_a_loss():
    stream = start().switch(0, IDLE, A).add(0, "FUNCTION_ENTRY", 0x10).add(5, "USER_0")
    stream.chunk(lost=3).anchor(1000).add(1100, "FUNCTION_EXIT", 0x10).switch(1100, A, B)
    assert functions(stream) == {"0x10": (1, 5, 5)}


def test_names_stay_text():
    name = b'\x1b[2J"\\\n\xff\xc2\x9b'
    stream = bytes(start(threads={A: name}).switch(0, IDLE, A).switch(90_000, A, IDLE))
    assert report(stream)["stalls"][0]["task"] == name.decode(errors="replace")
    assert events(stream, "--event", "THREAD_SWITCH_IN")[0]["task"] == name.decode(errors="replace")
    for arguments in ["report"], ["print"], ["report", "--json"], ["print", "--json"]:
        output = kymo(arguments[0], stream, *arguments[1:]).stdout.decode()
        assert "[2J" in output and "\x1b" not in output and "\x9b" not in output
    assert len(ctf_of(stream)[0]) == 8
