"""Real dumps, with the answers that come with them."""

import re

import pytest
from tools import SHARED, by_name, ctf_of, events, kymo, needs_shared, parse_babeltrace, report, ROOT

pytestmark = needs_shared
CAPTURES = SHARED / "rtems/captures"
ALL = sorted(path.name for path in CAPTURES.glob("*") if path.suffix in (".log", ".bin"))
# The stock converter has no trace of this one.
STEP_BACK = "sim_be32_step_back.bin"
# kymo's times differ from the stock converter's here, on purpose.
WITH_INFERRED_TIMES = "arm_up_fastidle_zlib.log", "manual_leon3_v9.log", "rv32_up_irqoff_zlib.log"


def ms(value):
    return pytest.approx(value * 1e6, rel=0.002)


def busy_tasks(result):
    return by_name([task for task in result["tasks"] if not task["idle"]])


def test_version_9_from_the_manual():
    result = report(CAPTURES / "manual_leon3_v9.log")
    tasks = by_name(result["tasks"])
    assert result["format_version"] == 9
    assert (tasks["UI1"]["runs"], tasks["UI1"]["run_ns"], tasks["UI1"]["max_run_ns"]) == (10, ms(1.020), ms(0.480))
    assert result["executors"][0]["idle_ns"] == tasks["IDLE"]["run_ns"] == ms(89.640)
    assert (result["fatal"]["reason"], result["fatal"]["code"]) == ("exit", "0x0")
    assert "relative" in result["warnings"][0]


def test_hog_leads():
    result = report(CAPTURES / "arm_up_full_zlib.log")
    tasks = busy_tasks(result)
    assert next(iter(tasks)) == "HOG"
    assert (tasks["HOG"]["runs"], tasks["HOG"]["run_ns"], tasks["HOG"]["max_run_ns"]) == (9, ms(38.638), ms(6.728))
    assert tasks["TMPA"]["id"] == tasks["TMPB"]["id"]
    assert tasks["sensor-fusion-loop"]["runs"] > 0
    assert (result["events"], result["warnings"]) == (1891, [])
    page = kymo("report", CAPTURES / "arm_up_full_zlib.log").stdout.decode()
    assert re.search(r"\nTasks\n.*\n  HOG ", page)


def test_two_processors():
    result = report(CAPTURES / "rv64_smp2_full_zlib.log")
    hog = busy_tasks(result)["HOG"]
    assert (result["processors"], hog["runs"], hog["run_ns"]) == (2, 4, ms(39.351))
    assert result["fatal"]["reason"] == "application"


@pytest.mark.parametrize("name, lost", [("rv32_up_overflow_zlib.log", 1371), ("sim_be64_smp2_overflow_v9.bin", 1256)])
def test_losses(name, lost):
    result = report(CAPTURES / name)
    assert (result["lost_events"], result["complete"]) == (lost, True)
    assert ctf_of(CAPTURES / name)[1] == lost


@pytest.mark.parametrize(
    "name, ending",
    [("rv64_up_fatal_in_isr.log", ("application", "0x15c", True)), ("rv64_smp4_bootfail.log", ("BSP", "0xd0e", False))],
)
def test_endings(name, ending):
    fatal = report(CAPTURES / name)["fatal"]
    assert (fatal["reason"], fatal["code"], fatal["in_interrupt"]) == ending


def test_silence_longer_than_a_wrap():
    first, second = events(CAPTURES / "rv32_up_irqoff_zlib.log", "--event", "USER_7")
    assert second["ns"] - first["ns"] == ms(500.0)
    result = report(CAPTURES / "rv32_up_irqoff_zlib.log")
    assert [(stall["task"], stall["duration_ns"]) for stall in result["stalls"]] == [("UI1", ms(500))]
    assert "inferred" in result["warnings"][0]


def test_counter_that_stops_while_idle():
    result = report(CAPTURES / "arm_up_fastidle_zlib.log")
    assert busy_tasks(result)["HOG"]["run_ns"] == ms(38.56)
    assert result["executors"][0]["idle_ns"] > 41e6


def test_counter_that_steps_back():
    times = [event["ns"] for event in events(CAPTURES / "sim_be32_step_back.bin", "--event", "USER_3")]
    assert [times[0], times[-1]] == pytest.approx([1_000_282_000, 1_021_218_000], abs=344_000)


@pytest.mark.parametrize("name", ALL)
def test_user_events_are_as_many_as_the_target_counted(name):
    result, listing = report(CAPTURES / name), events(CAPTURES / name)
    assert len(listing) == result["events"]
    for event, count in re.findall(rb"TRUTH (USER_\d+) count=(\d+)", (CAPTURES / name).read_bytes()):
        seen = sum(line["event"] == event.decode() for line in listing)
        assert seen <= int(count) if result["lost_events"] else seen == int(count)


def test_ctf_keeps_the_events_of_a_counter_that_steps_back():
    ours, _ = ctf_of(CAPTURES / STEP_BACK)
    assert sum(event[2] == "USER_3" for event in ours) == len(events(CAPTURES / STEP_BACK, "--event", "USER_3")) > 0


@pytest.mark.parametrize("name", [name for name in ALL if name != STEP_BACK])
def test_ctf_has_the_events_of_the_stock_converter(name):
    ours, _ = ctf_of(CAPTURES / name)
    reference = (CAPTURES / name).with_suffix(".ctf.txt")
    theirs = [event for event in parse_babeltrace(reference.read_text()) if event[2] != "TIME_ADJUSTMENT"]
    if name == "manual_leon3_v9.log":
        assert [ours.pop()[2], ours.pop()[2]] == ["FATAL_CODE", "FATAL_SOURCE"]

    def comparable(trace):
        # Theirs has no name for this thread, and babeltrace2 then shows the name before.
        unnamed = r'comm = "[^"]*", (\w+_tid = 184614913)' if "smp2_overflow" not in name else "$^()"
        return [(cpu, event, re.sub(unnamed, r"\1", fields)) for _, cpu, event, fields in sorted(trace, key=lambda e: e[1])]

    if name == "rv64_smp2_full_zlib.log":
        # Theirs reads processor 0 before the create on processor 1, and so has the next owner's name.
        early = [i for i, event in enumerate(theirs) if event[1] == 0 and "TMPB" in event[3]][:2]
        theirs = [(*event[:3], event[3].replace("TMPB", "TMPA")) if i in early else event for i, event in enumerate(theirs)]
    assert comparable(ours) == comparable(theirs)
    if name not in WITH_INFERRED_TIMES:
        # Theirs steps to an anchor's time only at its second half.
        times = [[e[0] for e in sorted(trace, key=lambda e: e[1]) if e[2] != "UPTIME_LOW"] for trace in (ours, theirs)]
        assert times[0] == pytest.approx(times[1], abs=100)


def test_event_table_is_that_of_rtems():
    rows = [line.split() for line in (SHARED / "rtems/events.tsv").read_text().splitlines()[1:]]
    constants = dict(re.findall(r"KYMO_EVENT_(\w+) = (\d+)", (ROOT / "include/kymo/events.h").read_text()))
    table = dict(re.findall(r"^RTEMS_EVENT\((\w+), (-?\d+)", (ROOT / "src/format/events.def").read_text(), re.M))
    assert constants == {name: new for name, _, new in rows if new != "-"}
    assert table == {name: old if old != "-" else "-1" for name, old, new in rows if new != "-"}
