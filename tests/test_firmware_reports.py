"""What a report says of firmware: its faults, its resets, its memory and its narrow, slow counters."""

import re

import pytest
from lines import FETCH, MS, Line
from tools import ROOT, by_name, kymo, report, run, simulate

SOURCE = ROOT / "tests/targets/faulting.c"
START = [("firmware",), ("executor", 0, "main"), ("executor", 1, "urgent"), ("adopt", 1, "radio"), ("adopt", 2, "motor")]
RUNNING = [*START, ("begin", 0, 1), ("tick", MS)]
DUMP = ("dump", 1, 10**6)


def text_of(source, *arguments):
    text = kymo("report", source, *arguments).stdout.decode()
    assert not re.search(r"signal|pid|kill|_exit|thread", text)
    return text


@pytest.mark.parametrize(
    "before, task, in_interrupt, words",
    [
        ([], "radio", False, "on core 0, in radio."),
        ([("irq_entry", 9)], "radio", True, "inside an interrupt of radio."),
        ([("irq_entry", 9), ("begin", 1, 2)], "motor", True, "inside an interrupt, in motor."),
    ],
)
def test_a_fault_has_its_task_and_its_place(before, task, in_interrupt, words):
    log = simulate(*RUNNING, *before, ("fatal", 0x1230, 0x4560), ("tick", 5), DUMP)[0]
    found = report(log)
    fatal = found["fatal"]
    assert (fatal["task"], fatal["in_interrupt"], fatal["stack"]) == (task, in_interrupt, ["0x1230", "0x4560"])
    assert found["target_state"] == "crashed" and words in text_of(log)


def test_the_link_register_is_a_caller_only_while_it_can_be():
    run("arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-g", "-O1", "-nostdlib", "-emain", SOURCE, "-o", "image")
    listing = run("arm-none-eabi-objdump", "-d", "image").stdout.decode()
    symbols = run("arm-none-eabi-nm", "image").stdout.decode().splitlines()
    labels = {name: int(address, 16) for address, _, name in map(str.split, symbols)}
    calls = {name: int(address, 16) + 2 for address, name in re.findall(r"^ *(\w+):.*\tbl\t\w+ <(\w+)>", listing, re.M)}
    lines = SOURCE.read_text().splitlines()

    def at(function, comment):
        return f"{function} at faulting.c:{next(i for i, line in enumerate(lines, 1) if comment in line)}"

    def stack(label, callee):
        return report(simulate(*RUNNING, ("fatal", labels[label], calls[callee]), DUMP)[0], "-e", "image")["fatal"]["stack"]

    assert stack("leaf_fault", "leaf") == [at("poke", "leaf's fault"), at("leaf", "inlined call"), at("main", "leaf's call")]
    for callee, functions in ("branch", ["branch", "main"]), ("helper", ["branch"]), ("innermost", ["branch"]):
        assert [frame.split()[0] for frame in stack("branch_fault", callee)] == functions


@pytest.mark.parametrize("flags", [["-g"], []], ids=str)
def test_thumb_addresses_of_functions_have_their_own_names(flags):
    run("arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", *flags, "-O1", "-nostdlib", "-emain", SOURCE, "-o", "image")
    rows = [row.split() for row in run("arm-none-eabi-nm", "image").stdout.decode().splitlines()]
    starts = {name: int(address, 16) | 1 for address, _, name in rows if name in ("helper", "leaf", "main")}
    log = simulate(*RUNNING, *[("call", address) for address in starts.values()], ("fatal", 0, 0), DUMP)[0]
    assert [frame.split()[0] for frame in report(log, "-e", "image")["fatal"]["stack"]] == [*starts][::-1]


@pytest.mark.parametrize("ending, state", [([("reset",), DUMP], "reset"), ([("memory",)], "unknown")])
def test_a_run_that_hung_in_silence_does_not_pass_for_short(ending, state):
    source = simulate(*START, ("begin", 0, 2), ("tick", MS), ("switch", 0, 1), *ending)[0]
    found, text = report(source), text_of(source)
    assert found["target_state"] == state and found["fatal"] is None
    assert by_name(found["executors"])["main"]["current"] == {"task": "radio", "running_ns": 0, "at_least": True}
    assert "A run of radio was open" in text and "at an unknown time" in text and "Last events" in text


def test_a_handler_that_never_returned_is_told_of():
    assert "Core 0 was inside an interrupt" in text_of(simulate(*RUNNING, ("irq_entry", 9), ("memory",))[0])
    assert "inside an interrupt" not in text_of(simulate(*RUNNING, ("irq_entry", 9), ("irq_exit", 9), ("memory",))[0])


def test_a_fetch_buffer_in_memory_does_not_hide_the_region():
    assert report(bytes(64) + simulate(*RUNNING, FETCH, ("memory",))[0])["target_state"] == "unknown"


@pytest.mark.parametrize("ending, warnings", [(FETCH, 1), (("save",), 0)])
def test_a_run_too_long_for_32_bits_has_its_whole_length(ending, warnings):
    found = report(Line(simulate(*START, ("begin", 0, 1), ("tick", 60_000 * MS), ("end", 0, 1), ending)[0], "le32").bytes)
    assert [stall["duration_ns"] for stall in found["stalls"]] == [pytest.approx(60e9, abs=10)]
    assert len(found["warnings"]) == warnings


def test_a_wake_up_from_another_core_in_the_tick_of_its_run_is_no_long_delay():
    turn = [("on", 1, 1), ("wake", 0, 1), ("on", 0, 0), ("begin", 0, 1), ("tick", MS), ("end", 0, 1), ("tick", 100 * MS)]
    task = by_name(report(simulate(*START, *turn * 3, FETCH)[0])["tasks"])["radio"]
    assert (task["wakes"], task["max_wake_delay_ns"]) == (3, 0)


@pytest.mark.parametrize("runs, has_percentiles", [(5, True), (100, False)])
def test_without_histograms_percentiles_come_from_a_ring_that_has_every_run(runs, has_percentiles):
    log = simulate(*START, *[("begin", 0, 1), ("tick", MS), ("end", 0, 1)] * runs, DUMP, ring_items=128)[0]
    assert (by_name(report(log)["tasks"])["radio"]["run_lengths"] is not None) == has_percentiles
    assert ("KYMO_HISTOGRAMS" in text_of(log)) != has_percentiles
