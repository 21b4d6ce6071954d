"""The Linux port, on real threads, signals and clocks."""

import errno
import os
import subprocess
from pathlib import Path

import pytest
from tools import (
    BUILD,
    SANITIZERS,
    WITH_RSEQ,
    WITHOUT_RSEQ,
    babeltrace,
    by_name,
    data_of,
    either_path,
    events,
    needs_stock_converter,
    numbers,
    program,
    report,
    run,
)

EVENTS_EACH = 50_000 if SANITIZERS else 400_000
SOURCES = [f"source_{number}" for number in range(16)]
every_path = pytest.mark.parametrize(
    "path", [WITH_RSEQ, WITHOUT_RSEQ, {"STORM_STARTS_PINNED": 1}], ids=["rseq", "no_rseq", "mixed"]
)


def storm(path, ring_items, *files, events_each=EVENTS_EACH):
    result = program("storm", events_each, *files, env=path | {"KYMO_RING_ITEMS": ring_items})
    written = numbers(result.stdout.decode())
    assert sum(written[source] for source in SOURCES[8:]) > 0
    return written


def check(file):
    return numbers(program("storm_check", file).stdout.decode())


@every_path
def test_a_storm_loses_nothing_that_fits(path):
    written = storm(path, 1 << 23, "saved", "fetched")
    for file in "saved", "fetched":
        seen = check(file)
        assert [seen[source] for source in SOURCES] == [written[source] for source in SOURCES]
        assert seen["lost"] == seen["unattributed"] == written["missed"] == 0
        os.remove(file)


@pytest.mark.parametrize("ring_items", [64, 4096])
@every_path
def test_a_storm_reports_all_that_it_loses(path, ring_items):
    written = storm(path, ring_items, "saved", "fetched")
    saved, fetched = check("saved"), check("fetched")
    assert fetched["lost"] == written["missed"] > 0 == fetched["unattributed"]
    for seen in saved, fetched:
        assert 0 < sum(written[source] - seen[source] for source in SOURCES) <= seen["lost"]
    totals = [result["events"] + result["lost_events"] for result in map(report, ("saved", "fetched"))]
    assert totals[0] == totals[1]


@every_path
def test_a_save_in_the_middle_of_a_storm(path):
    storm(path, 4096, "saved")
    seen = check("saved")
    assert sum(seen[source] for source in SOURCES) > 1000


def test_the_two_paths_really_differ():
    storm(WITHOUT_RSEQ, 1024, "without", "fetched", events_each=20_000)
    rings = check("fetched")["rings"]
    storm(WITH_RSEQ, 1024, "with", "fetched", events_each=20_000)
    # Only x86-64 has the path with rseq.
    assert (rings > check("fetched")["rings"]) == (os.uname().machine == "x86_64")


@pytest.mark.parametrize("ring_items", [64, 4096])
@either_path
def test_times_agree_with_the_clock_after_silence(path, ring_items):
    output = program("timing", "silences", "saved", env=path | {"KYMO_RING_ITEMS": ring_items}).stdout
    after = dict(map(int, line.split()) for line in output.splitlines())
    seen = events("saved", "--event", "USER_0")
    assert len(seen) == len(after) if ring_items > 64 else len(seen) >= 12
    for event in seen:
        assert data_of(event) - 10_000 <= event["ns"] <= after[data_of(event)] + 10_000


@either_path
def test_a_stall_outlasts_its_events_and_an_open_one_shows(path):
    start, end = map(int, program("timing", "buried_stall", "saved", env=path | {"KYMO_RING_ITEMS": 1024}).stdout.split())
    result = report("saved")
    stalls = {stall["task"]: stall for stall in result["stalls"]}
    assert 59.9e6 < stalls["hog"]["duration_ns"] < (end - start) * 1.001 - 30e6
    assert start - 100_000 < stalls["hog"]["start_ns"] < end - 89e6
    assert stalls["stuck"]["still_running"] and result["executors"][0]["current"]["task"] == "stuck"
    assert by_name(result["tasks"])["quick"]["runs"] == 20000 and result["lost_events"] > 0
    assert stalls["hog"]["pid"] == result["processes"][0]["pid"] > 0


@needs_stock_converter
@pytest.mark.parametrize("ring_items", [64, 4096])
@pytest.mark.parametrize("maker", ["silences", "storm"])
def test_the_stock_converter_reads_a_recording(maker, ring_items):
    if maker == "storm":
        storm(WITH_RSEQ, ring_items, "saved", "fetched", events_each=20_000)
    else:
        program("timing", "silences", "saved", env={"KYMO_RING_ITEMS": ring_items})
    for file in [name for name in ("saved", "fetched") if os.path.exists(name)]:
        os.mkdir(f"{file}.ctf")
        run("rtems-record-lttng", "-o", f"{file}.ctf", file)
        theirs = {(name, int(fields[7:], 16)): ns for ns, _, name, fields in babeltrace(f"{file}.ctf")[0] if "USER" in name}
        ours = {(event["event"], data_of(event)): event["ns"] for event in events(file, "--event", "USER_*")}
        assert ours == pytest.approx(theirs, abs=10_000) and ours


@either_path
def test_handles_outlast_start_and_stop(path):
    program("lifetime", "handles_outlast_everything", "saved", env=path)
    result = report("saved")
    assert [(task["name"], task["runs"]) for task in result["tasks"]] == [("early node", 2)]
    assert (result["executors"][0]["name"], result["lost_events"], result["warnings"]) == ("early loop", 0, [])
    seen = events("saved", "--event", "USER_1")
    assert [(event["event"], event["thread"]) for event in seen] == [("early event", "early thread")] * 2


def test_bad_arguments_are_refused():
    complaints = program("lifetime", "bad_arguments", "saved").stderr
    assert all(word in complaints for word in ("size", "ring_items", "max_nodes", "newer"))
    assert report("saved")["tasks"] == []


@pytest.mark.parametrize("value", ["banana", "0", "63", "-64", "4096x", " 4096", "1" + "0" * 30])
def test_a_bad_environment_is_named(value):
    result = program("lifetime", "start_and_save", "saved", env={"KYMO_RING_ITEMS": value}, status=1)
    assert "KYMO_RING_ITEMS" in result.stderr and value in result.stderr


@either_path
def test_the_region_is_bounded_and_reused(path):
    first, later = map(int, program("lifetime", "memory_use", "unused", env=path).stdout.split())
    assert 4 << 20 < first <= (16 << 20) * (4 if SANITIZERS else 1) and later < 1 << 20


@either_path
def test_restarts_race_with_writers(path):
    program("lifetime", "restarts_race_with_writers", "saved", env=path)
    result = report("saved")
    assert [task["name"] for task in result["tasks"] if task["runs"]] == ["worker"]
    (process,) = result["processes"]
    for row in result["executors"]:
        assert row["idle_ns"] + row["run_ns"] + row["overhead_ns"] < process["end_ns"] - process["start_ns"] + 10**9


@either_path
def test_a_child_has_a_recording_of_its_own(path):
    child = int(program("lifetime", "forks_race_with_writers", "saved", env=path).stdout.split()[-1])
    assert [(task["name"], task["runs"]) for task in report("saved")["tasks"] if task["runs"]] == [("child", 1)]
    assert [(event["pid"], event["tid"]) for event in events("saved", "--event", "USER_1")] == [(child, child)]


@either_path
def test_handlers_that_never_return_block_nothing(path):
    program("lifetime", "handlers_jump_out", "saved", env=path)
    assert events("saved")[-1]["data"] == "0x2a"


def save(path, scenario="plain", **options):
    return int(program("saving", scenario, path, **options).stdout)


def test_save_replaces_only_recordings_and_empty_files():
    Path("empty").touch(0o600)
    Path("notes").write_text("mine")
    os.symlink("empty", "link")
    os.symlink("nowhere", "dangling")
    assert [save(name) for name in ("empty", "link", "notes", "dangling")] == [0, 0, errno.EEXIST, errno.EEXIST]
    assert [save(name) for name in (".", "no/folder", "/dev/full")] == [errno.EISDIR, errno.ENOENT, errno.ENOSPC]
    assert sorted(os.listdir()) == ["dangling", "empty", "link", "notes"]
    assert os.path.islink("link") and os.stat("empty").st_mode & 0o777 == 0o600
    assert Path("notes").read_text() == "mine" and report("empty")["events"] > 20000


def test_a_save_that_fails_keeps_the_old_file_and_the_program():
    save("saved")
    before = Path("saved").read_bytes()
    assert save("saved", "with_little_room") == errno.EFBIG
    assert os.listdir() == ["saved"] and Path("saved").read_bytes() == before


def test_a_save_to_a_pipe_that_closes_does_not_kill():
    os.mkfifo("pipe")
    assert save("pipe") == errno.ENXIO
    with subprocess.Popen(["head", "-c", "100"], stdin=(end := os.open("pipe", os.O_RDWR)), stdout=subprocess.DEVNULL):
        os.close(end)
        assert save("pipe") == errno.EPIPE


@either_path
def test_save_from_a_signal_handler(path):
    assert save("saved", "from_a_handler", env=path) == 0
    assert [task["name"] for task in report("saved")["tasks"]] == ["from a handler"]


def test_save_into_a_file_with_no_name():
    descriptor = os.memfd_create("recording")
    assert save(f"/proc/self/fd/{descriptor}", pass_fds=[descriptor]) == 0
    assert report(os.pread(descriptor, 1 << 20, 0))["events"] > 20000
    os.close(descriptor)


# valgrind cannot run a program that has a sanitizer.
@pytest.mark.plain_build
def test_the_recorder_is_clean_under_valgrind():
    run("valgrind", "-q", "--error-exitcode=9", BUILD / "tests/lifetime", "handles_outlast_everything", "saved")
    assert report("saved")["tasks"][0]["runs"] == 2
