"""The firmware port's own logic, on the build machine, with a 16-bit counter at 32,768 Hz."""

from pathlib import Path

from tools import ROOT, by_name, data_of, events, program, report, run

HZ = 32768


def output_of(case, **options):
    Path(case).write_bytes(program("hosted_firmware", case, **options).stdout)
    return case


def test_a_sleep_of_whole_wraps_is_not_lost():
    recorded = [event for event in events(output_of("sleeps")) if event["event"] == "USER_0"]
    assert len(recorded) == 8
    assert [event["ns"] for event in recorded] == [data_of(event) * 10**9 // HZ for event in recorded]


def test_the_heads_low_half_may_wrap():
    output_of("head_wraps")


def test_each_run_finds_its_node_in_a_crowded_table():
    output_of("crowd")


def test_the_least_buffer_fetches_the_longest_name():
    assert by_name(report(output_of("fetch"))["tasks"])["n" * 255]["runs"] == 20


def test_a_restart_keeps_the_names_and_nothing_else():
    result = report(output_of("restart"))
    assert by_name(result["tasks"])["task"]["runs"] == 5
    assert "KYMO_MAX_EXECUTORS" in result["warnings"][0]
    assert not [event for event in events("restart") if event["event"].endswith("RUN_BEGIN")]


def test_a_survivor_is_dumped_whatever_word_is_ruined_and_its_hang_lasts_until_the_last_tick():
    result = report(output_of("ruins", input=program("hosted_firmware", "leave").stdout))
    assert [(stall["task"], stall["duration_ns"]) for stall in result["stalls"]] == [("hog", 3 * 10**9)]


def test_the_lock_needs_no_atomic_instruction():
    output_of("lock")


def test_ticks_may_be_late_on_a_fast_and_narrow_counter():
    folders = [ROOT / name for name in ("src/core", "src/format", "src/port/firmware", "tests/hosted_firmware")]
    sources = [path for folder in folders for path in folder.glob("*.c")]
    includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "src", folders[-1])]
    run("cc", "-DKYMO_COUNTER_HZ=1000000", "-U__linux__", "-ffunction-sections", "-Wl,--gc-sections", *includes, *sources, "-o", "fast")
    (executor,) = report(run("./fast", "ticks_late").stdout)["executors"]
    assert (executor["run_ns"], executor["interrupt_ns"]) == ((200 * 2**15 + 2 - 400) * 1000, 400 * 1000)


def test_a_slow_dump_of_a_running_system_adds_up_and_keeps_events():
    result = report(output_of("dumps_slowly"))
    (executor,) = result["executors"]
    during_ns = executor["current"]["running_ns"] - 100 * 10**9 // HZ
    assert abs(executor["interrupt_ns"] - 9 * during_ns) < 10 * 10**9 // HZ and during_ns > 0
    assert result["events"] >= 30


def test_a_hang_in_a_memory_image_lasts_until_the_last_tick():
    (stall,) = report(output_of("leave"))["stalls"]
    assert (stall["task"], stall["duration_ns"]) == ("hog", 3 * 10**9)
