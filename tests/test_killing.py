"""What SIGKILL leaves, how long it is kept, and saving before it comes."""

import collections
import json
import os
import random
import struct
import subprocess
import time
from pathlib import Path

import pytest
from tools import BUILD, KYMO, WITH_RSEQ, WITHOUT_RSEQ, by_name, data_of, events, program, report, run, started

KILLS = int(os.environ.get("KYMO_TEST_KILLS", 24))
FIRST_SEED = int(os.environ.get("KYMO_TEST_SEED", 0))

# As in victim.c and region.h.
THREADS, RUNS_PER_NODE, NODES = 4, 8, 200
UNTRUSTED_ITEMS = 16

# A ring's events are dated up to its drift apart from another's.
SLACK_NS = 20_000

Progress = collections.namedtuple("Progress", "events recorded_after_ns runs")


def read_progress():
    return [Progress(*fields) for fields in struct.iter_unpack("=3Q", Path("progress").read_bytes())]


def check_events(listing, progress, ring_items, lost):
    rings = collections.defaultdict(list)
    for event in listing:
        rings[event["cpu"]].append(event)
    # Nothing may be missing after the first event of each ring that is full.
    starts = [ring[0]["ns"] for ring in rings.values() if len(ring) >= ring_items - UNTRUSTED_ITEMS]
    whole_from_ns = max(starts) + SLACK_NS if lost else 0
    missing = 0
    for thread, done in enumerate(progress):
        own = [event for event in listing if event["event"] == f"USER_{thread}"]
        numbers = [data_of(event) & 0xFFFFFFFF for event in own]
        assert [data_of(event) >> 32 for event in own] == [(number + thread) * 0x9E3779B1 & 0xFFFFFFFF for number in numbers]
        assert numbers == sorted(set(numbers))
        end = numbers[-1] + 1 if numbers else 0
        # Batches are of one and three in turn, and one may be in the ring but not yet in the progress.
        assert end % 4 in (0, 1) and end <= done.events + 3
        owed = [number for number, event in zip(numbers, own) if event["ns"] > whole_from_ns][:1]
        owed += [done.events - 1] if done.recorded_after_ns > whole_from_ns else []
        assert set(range(min(owed, default=done.events) if lost else 0, done.events)) <= set(numbers)
        missing += max(end, done.events) - len(numbers)
    assert missing <= lost


def check_totals(result, progress):
    executors, tasks = by_name(result["executors"]), by_name(result["tasks"])
    for thread, done in enumerate(progress):
        executor = executors.get(str(thread), {"runs": 0, "run_ns": 0})
        own = {name: task for name, task in tasks.items() if name.startswith(f"{thread}/") and task["runs"]}
        assert executor["runs"] in (done.runs, done.runs + 1)
        expected = collections.Counter(f"{thread}/{number // RUNS_PER_NODE % NODES}" for number in range(executor["runs"]))
        assert {name: task["runs"] for name, task in own.items()} == expected
        # Each row is rounded by itself.
        assert sum(task["run_ns"] for task in own.values()) == pytest.approx(executor["run_ns"], abs=len(own) + 1)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + KILLS))
def test_a_killed_writer_loses_nothing_that_it_had_finished(seed):
    chance = random.Random(seed)
    ring_items, pause_us = chance.choice([(64, 0), (256, 0), (1024, 0), (4096, 0), (4096, 200), (16384, 200)])
    settings = {"KYMO_RING_ITEMS": ring_items} | (WITHOUT_RSEQ if seed % 2 else WITH_RSEQ)
    runs = int(3000 ** chance.random()) - 1
    with started("victim", "progress", str(pause_us), env=settings) as process:
        while sum(done.runs for done in read_progress()) < runs:
            assert process.poll() is None
        time.sleep(chance.random() ** 3 / 200)
    killed_ns = time.monotonic_ns()
    progress = read_progress()
    (row,) = json.loads(run(KYMO, "ps", "--json").stdout)
    assert (row["source"], row["state"]) == (process.source, "dead")
    source = chance.choice([row["source"], row["path"]])
    result, listing = report(source), events(source)
    assert (result["complete"], result["warnings"], result["processes"][0]["ended"]) == (True, [], "dead")
    assert listing[-1]["ns"] < killed_ns
    check_events(listing, progress, ring_items, result["lost_events"])
    check_totals(result, progress)


def test_a_program_killed_as_it_starts_leaves_nothing_that_stays(region_folder):
    chance = random.Random(1)
    for _ in range(12):
        before = set(region_folder.iterdir())
        with subprocess.Popen([BUILD / "tests/victim", "progress", "0"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            while not set(region_folder.iterdir()) - before:
                assert process.poll() is None
            time.sleep(chance.random() / 200)
            process.kill()
        run(KYMO, "ps")
    for file in region_folder.iterdir():
        os.utime(file, (0, 0))
    run(KYMO, "clean")
    assert os.listdir(region_folder) == []


def test_a_watchdog_saves_a_stall_once():
    program("throttled", "watchdog", "stall.kymo")
    (stall,) = report("stall.kymo")["stalls"]
    assert (stall["task"], stall["still_running"]) == ("hog", True)


@pytest.mark.parametrize("scenario", ["threads_and_handlers", "failures_forks_and_time"])
def test_throttled_saves(scenario):
    program("throttled", scenario, "out.kymo")
    assert report("out.kymo")["complete"]
