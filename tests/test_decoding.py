"""Both versions, all byte formats and wrappings, and the right time for each event."""

import os

import pytest
from rtems import A, B, FORMATS, IDLE, WRAP, Schedule, Stream, at, console_log, fast_idle
from tools import KYMO, by_name, ctf_of, data_of, events, figures, report, run


def times_of(stream, name="USER_0"):
    return [event["ns"] for event in events(bytes(stream), "--event", name)]


def assert_is_read_right(schedule, source):
    assert [(e["ns"], e["cpu"], e["event"], data_of(e)) for e in events(source)] == schedule.events
    result = report(source, "--stall", "1ms")
    assert result["warnings"] == []
    assert {task["name"]: figures(task) for task in result["tasks"] if task["runs"]} == {
        name: (len(runs), sum(runs), max(runs)) for name, runs in schedule.runs.items()
    }
    assert [executor["interrupt_ns"] for executor in result["executors"]] == schedule.interrupt_ns
    stalls = sorted((run for runs in schedule.runs.values() for run in runs if run > 10**6), reverse=True)
    assert (result["stall_count"], [stall["duration_ns"] for stall in result["stalls"]]) == (len(stalls), stalls[:1000])


@pytest.mark.parametrize("wrapping", ["raw", "base64", "zlib"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("version", [9, 10])
def test_random_schedules(version, form, wrapping):
    schedule = Schedule(f"{version}{form}{wrapping}", version, form)
    source = bytes(schedule.stream) if wrapping == "raw" else console_log(schedule.stream, wrapping == "zlib").encode()
    assert_is_read_right(schedule, source)


def test_a_stream_long_enough_for_every_thread_and_spill():
    schedule = Schedule(1, form="le64", processors=5, steps=42000)
    source = bytes(schedule.stream)
    assert len(source) > 4 << 20
    assert_is_read_right(schedule, source)
    one_processor = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    assert report(source, **one_processor) == report(source)
    switches = [(ns, cpu) for ns, cpu, name, _ in schedule.events if name == "THREAD_SWITCH_IN"]
    assert sorted(event[:2] for event in ctf_of(source)[0] if event[2] == "sched_switch") == switches


@pytest.mark.parametrize("wrap", [bytes, lambda stream: console_log(stream, True).encode()])
def test_a_pipe_reads_like_a_file(wrap):
    source = wrap(Schedule(2).stream)
    piped = run(KYMO, "print", "-", "--json", input=source).stdout
    assert piped.count(b"\n") == len(events(source)) > 1000


def test_numbers_with_no_name():
    def names(version):
        stream = Stream(version).chunk().anchor(0).add(1, 341).add(2, 511).add(3, 1023)
        return [event["event"] for event in events(bytes(stream))][2:]

    assert names(9) == ["SYSTEM_341", "SYSTEM_511", "USER_511"]
    assert names(10) == ["WRITEV_EXIT", "SYSTEM_511", "USER_511"]


def test_a_counter_of_zero_is_an_ordinary_time():
    stream = Stream().chunk().anchor(WRAP - 5).add(WRAP, "USER_0").add(WRAP + 5, "USER_0")
    assert times_of(stream) == [at(WRAP), at(WRAP + 5)]


def test_events_after_a_loss_are_dated_from_the_next_anchor():
    stream = Stream().chunk().anchor(0).add(10, "USER_0")
    stream.chunk(lost=5).add(3 * WRAP, "USER_0").add(3 * WRAP + WRAP // 2, "USER_0").anchor(4 * WRAP + 9)
    assert times_of(stream) == [at(10), at(3 * WRAP), at(3 * WRAP + WRAP // 2)]
    assert report(bytes(stream))["warnings"] == []


def test_with_no_anchor_times_start_at_zero():
    stream = Stream().chunk().add(700, "USER_0").add(900, "USER_0")
    assert times_of(stream) == [0, 200_000]
    assert "relative" in report(bytes(stream))["warnings"][0]


def test_a_processor_with_no_anchor_does_not_stretch_the_duration():
    stream = Stream(processors=2).chunk(0).anchor(0).add(50, "USER_0").chunk(1).add(7, "USER_0").add(27, "USER_0")
    assert report(bytes(stream))["duration_ns"] == 50_000


@pytest.mark.parametrize("anchor_first", [True, False])
def test_a_span_with_no_anchor_continues_from_its_neighbour(anchor_first):
    stream = Stream().chunk()
    stream.anchor(0) if anchor_first else None
    stream.add(10, "USER_0").chunk(lost=3).add(30, "USER_0")
    None if anchor_first else stream.anchor(40)
    assert times_of(stream) == [at(10), at(30)]
    assert "inferred" in report(bytes(stream))["warnings"][0]


@pytest.mark.parametrize("drift", [-100, 100])
def test_drift_is_a_step_that_never_goes_back(drift):
    stream = Stream().chunk().anchor(0).add(9990, "USER_0").anchor(10000, 10000 + drift)
    stream.add(10010, "USER_0").add(11000, "USER_0")
    assert times_of(stream) == [at(9990), at(max(9990, 10010 + drift)), at(11000 + drift)]
    assert report(bytes(stream))["warnings"] == []


@pytest.mark.parametrize("wraps", [1, 3, 1000])
def test_whole_wraps_go_to_the_longest_gap(wraps):
    silence = wraps * WRAP + 5000
    stream = Stream().chunk().anchor(0).add(100, "USER_0").add(100 + silence, "USER_0").anchor(200 + silence)
    assert times_of(stream) == [at(100), at(100 + silence)]
    assert "inferred" in report(bytes(stream))["warnings"][0]


@pytest.mark.parametrize("extra", [40_000, 2 * WRAP + 400_000])
def test_idle_gaps_share_the_time_that_the_counter_missed(extra):
    stream = Stream().chunk().anchor(0).switch(100, IDLE, A).switch(9000, A, IDLE).interrupt(9100, 9600)
    stream.switch(9800, IDLE, B).anchor(10000, 10000 + extra)
    result = report(bytes(stream))
    tasks = by_name(result["tasks"])
    assert [tasks[name]["run_ns"] for name in ("A", "B")] == [8_900_000, 200_000]
    assert result["executors"][0]["interrupt_ns"] == 500_000
    assert tasks["IDLE"]["run_ns"] == pytest.approx((400 + extra) * 1000, abs=1000)
    assert times_of(stream, "THREAD_SWITCH_IN")[0] == pytest.approx(at(100 + extra // 4), abs=1000)


@pytest.mark.parametrize("skipped", [WRAP // 2, WRAP], ids=["part_of_a_wrap", "a_wrap"])
@pytest.mark.parametrize("cut", [[], ["--since", "+0.001ms"]], ids=["whole", "cut"])
@pytest.mark.parametrize("inside", [[], ["INTERRUPT_ENTRY", "INTERRUPT_EXIT"], ["FUNCTION_ENTRY", "FUNCTION_EXIT"]], ids=["bare", "nested", "call"])
def test_ticks_that_the_clocks_interrupt_skips_are_idle_time(skipped, cut, inside):
    stream = fast_idle(IDLE, skipped)
    for event in inside:
        stream.add(350, event, 8)
    stream.add(400, "INTERRUPT_EXIT", 7).switch(500, IDLE, B).anchor(600, 600 + 2 * skipped)
    result = report(bytes(stream), *cut)
    assert result["executors"][0]["interrupt_ns"] == pytest.approx(300_000, abs=2000)
    assert by_name(result["tasks"])["IDLE"]["run_ns"] == pytest.approx((2 * skipped + 150) * 1000, abs=2000)
    assert result["events"] == len(events(bytes(stream), *cut)) == (16 if cut else 18) + len(inside)


def test_missed_ticks_stay_with_an_interrupt_that_hung_or_was_not_over_the_idle_thread():
    hung = fast_idle(IDLE, WRAP).fatal(300, 4, 1)
    over_a_thread = fast_idle(A, WRAP).add(300, "INTERRUPT_EXIT", 7)
    for stream, wraps in (hung, 1), (over_a_thread, 2):
        assert report(bytes(stream))["executors"][0]["interrupt_ns"] == pytest.approx((wraps * WRAP + 200) * 1000, abs=2000)


@pytest.mark.parametrize("steps", [1, 2, 100])
def test_a_counter_that_steps_back_holds_the_time(steps):
    stream, expected = Stream().chunk().anchor(0), []
    for step in range(1, steps + 1):
        stream.add(step * 1000, "USER_0").add(step * 1000 - 300, "USER_0").add(step * 1000 + 1, "USER_0")
        expected += [at(step * 1000), at(step * 1000), at(step * 1000 + 1)]
    assert times_of(stream.anchor(steps * 1000 + 50)) == expected
    assert "stepped back" in report(bytes(stream))["warnings"][0]


def test_a_true_gap_of_nearly_a_wrap_is_kept_beside_a_step_back():
    long = WRAP - 5000
    stream = Stream().chunk().anchor(0).add(long, "USER_0").add(long - 10, "USER_0").anchor(long + 50)
    assert times_of(stream) == [at(long), at(long)]


def test_a_step_back_that_no_anchors_can_confirm_is_announced():
    stream = Stream().chunk().anchor(0).add(500, "USER_0").add(400, "USER_0")
    assert "stepping back" in report(bytes(stream))["warnings"][0]


def test_a_counter_faster_than_its_header_is_scaled():
    stream = Stream().chunk().anchor(0).add(500_000, "USER_0").anchor(1_000_000, 500_000)
    assert times_of(stream) == [at(250_000)]
    assert "scaled" in report(bytes(stream))["warnings"][0]


def test_uptime_that_goes_back_does_not_flatten_what_follows():
    stream = Stream().chunk().anchor(0, 900_000).anchor(100, 0).add(150, "USER_0")
    assert times_of(stream) == [at(900_150)]
    assert "goes back" in report(bytes(stream))["warnings"][0]


@pytest.mark.parametrize("tail, written, lost", [(0, 7, 0), (700, 7, 0), (0, 8, 1), (2**32 - 3, 107, 100)])
def test_version_9_loss(tail, written, lost):
    stream = Stream(9, ring=8).chunk_9(0, tail, tail + written).anchor(0)
    for tick in range(5):
        stream.add(tick, "USER_0")
    result = report(bytes(stream))
    assert (result["events"], result["lost_events"]) == (7, lost)


def test_a_loss_at_the_very_end_is_counted():
    stream = Stream().chunk().anchor(0).chunk(lost=4).chunk(lost=5)
    assert report(bytes(stream))["lost_events"] == ctf_of(bytes(stream))[1] == 9


def test_a_loss_too_large_for_ctf_readers_is_capped():
    assert ctf_of(bytes(Stream(form="le64").chunk(lost=2**64 - 1).anchor(0)))[1] == 2**63 - 1


@pytest.mark.parametrize("sizes", [[3] * 70_000, [3, 3, 2, 3, 3, 1, 1, 1, 3]], ids=["many", "mixed"])
def test_chunks_of_one_size_are_all_read_and_a_loss_between_them_is_kept(sizes):
    stream, ticks = Stream().chunk().anchor(0), 0
    for index, size in enumerate(sizes):
        stream.chunk(lost=9 * (index == 4))
        for _ in range(size):
            stream.add(ticks := ticks + 1, "USER_0", ticks)
    listed = events(bytes(stream.chunk().anchor(ticks)), "--event", "USER_0")
    assert [(event["ns"], int(event["data"], 16)) for event in listed] == [(at(tick), tick) for tick in range(1, ticks + 1)]
    assert report(bytes(stream))["lost_events"] == 9
