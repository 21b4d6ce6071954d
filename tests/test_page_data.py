"""What the HTML report holds, and how convert treats its output file. test_page.py has the browser."""

import json
import os
import re
import resource
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from rtems import IDLE, A, Schedule, Stream, at, dump
from scripts import Program
from test_accounting import MS, run_of, stream_of
from tools import KYMO, SANITIZERS, kymo, program, report, run, simulate

Item = namedtuple("Item", "start length name own count named")
either_format = pytest.mark.parametrize("name", ["x.html", "x.pftrace"])


def data_in(path):
    assert Path(path).stat().st_size < 5_000_000
    return json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', Path(path).read_text(), re.S)[1])


def data_of(source, *arguments, **options):
    kymo("convert", source, "-o", "x.html", *arguments, **options)
    return data_in("x.html")


def items(timeline, rows):
    now, result = int(timeline["origin_ns"]), []
    for after, length, name, *rest in rows:
        own, count, named = [*rest, *[length, 1, None][len(rest) :]]
        result.append(Item(now + after, length, timeline["names"][name], own, count, named))
        now += after + length
    assert now <= int(timeline["origin_ns"]) + timeline["length_ns"]
    return result


@pytest.mark.parametrize("cut", [[], ["--since", "+0.1s", "--until", "-0.1s"]], ids=["whole", "cut"])
@pytest.mark.parametrize("seed", [0, 5])
def test_the_page_has_the_report_and_its_runs(seed, cut):
    stream = bytes(Schedule(seed).stream)
    data, result = data_of(stream, *cut), report(stream, *cut)
    assert data["report"] == result and data["text"] == kymo("report", stream, *cut).stdout.decode()
    timeline, own = data["timeline"], Counter()
    for lane, executor in zip(timeline["lanes"], result["executors"], strict=True):
        assert sum(item.own for item in items(timeline, lane["interrupts"])) == executor["interrupt_ns"]
        for item in items(timeline, lane["runs"]):
            own[item.name] += item.own
    assert +own == +Counter({task["name"]: task["run_ns"] for task in result["tasks"]})
    assert (timeline["length_ns"], timeline["summarised_count"]) == (result["duration_ns"], 0)
    assert [f"cpu{lane}" for lane, *_ in timeline["stalls"]] == [row["executor"] for row in result["stalls"]]


@pytest.mark.parametrize("ring_items", [64, 128, 4096])
@pytest.mark.parametrize("seed", [1, 2, 3, 8])
def test_every_run_on_the_timeline_is_one_that_the_program_had(seed, ring_items):
    made = Program(seed, longest=400_000)
    timeline = data_of(simulate(*made.steps, ("save",), ring_items=ring_items)[0])["timeline"]
    shown = [item for lane in timeline["lanes"] for item in items(timeline, lane["runs"])]
    left = list(made.runs)
    for item in shown:
        # A run whose begin is gone has its own length, but may lack the time of what preempted it.
        ends = [run for run in left if run[0] == item.name and abs(run[2] - item.start - item.length) < 10]
        left.remove(next(run for run in ends if abs(made.own_ns(*run) - item.own) < 10 + item.own // 1024))
    assert shown and (not left) == (ring_items == 4096)


def test_the_ending_and_the_last_events_are_those_of_the_death():
    stream = Stream(processors=2).chunk().anchor(0).switch(0, IDLE, A).add(5, "USER_3", 0x7B).fatal(9, 4, 1).anchor(9)
    data = data_of(bytes(stream.chunk(1).anchor(0).add(7, "USER_4", 1).add(20, "USER_5", 2).anchor(20)))
    assert data["ending"] == {"is_death": True, "lines": ["Ending: fatal error, source application, code 0x1", "  At 1.000009000 s on cpu0, in A."]}
    assert [tuple(event.values()) for event in data["last_events"][-2:]] == [(at(5), "cpu0", "A", "USER_3", "0x7b"), (at(7), "cpu1", None, "USER_4", "0x1")]
    assert data["timeline"]["fatal_ns"] == 9000
    assert not data_of(bytes(Stream().chunk().anchor(0).fatal(9, 5, 0)))["ending"]["is_death"]


def test_a_stall_whose_events_are_gone_is_on_the_timeline_in_a_gap():
    timeline = data_of(stream_of(*run_of(2, 70 * MS), *run_of(1, 100) * 300, ring_items=64))["timeline"]
    (lane,), (stall,) = timeline["lanes"], timeline["stalls"]
    first, (gap,) = items(timeline, lane["runs"])[0], items(timeline, timeline["gaps"][lane["gaps"]])
    assert (first.name, first.length) == ("two", stall[2] - stall[1]) and gap.length > first.length > 69_000_000
    assert timeline["events_from_ns"] == gap.length


def test_many_long_names_and_lanes_are_cut_to_fit_and_counted():
    threads = {A + i: f"{i:<>250}" for i in range(6000)}
    stream = Stream(processors=300, threads=threads)
    for cpu in range(300):
        stream.chunk(cpu).anchor(0)
        for i in range(20):
            stream.switch(i * 60_000, A + cpu * 20 + i - 1 if i else IDLE, A + cpu * 20 + i)
        stream.anchor(19 * 60_000 + (90_000 if cpu == 299 else 1))
    data = data_of(bytes(stream))
    result, timeline = data["report"], data["timeline"]
    assert len(result["tasks"]) + result["rows_left_out"]["tasks"] == 6001 and len(result["tasks"]) > 100
    assert (len(timeline["lanes"]), timeline["lanes_left_out"]) == (256, 44)
    assert timeline["lanes"][timeline["stalls"][0][0]]["name"] == result["stalls"][0]["executor"] == "cpu299"


def peak_mebibytes(*command):
    return int(run("/usr/bin/time", "--format=%M", *command).stderr.split()[-1]) / 1024


def test_ten_million_events_convert_in_little_memory_and_keep_detail_around_stalls():
    program("many_events", 10**7, "big.kymo")
    result = report("big.kymo")
    assert result["events"] >= 10**7 and result["lost_events"] == 0
    for output in ["-o", "x.html"], ["--to", "perfetto", "-o", "/dev/null"]:
        assert peak_mebibytes(KYMO, "convert", "big.kymo", *output) <= 128 or SANITIZERS
    os.remove("big.kymo")
    timeline = data_in("x.html")["timeline"]
    lanes = [items(timeline, lane["runs"]) for lane in timeline["lanes"]]
    assert sum(item.count for lane in lanes for item in lane) == timeline["run_count"] == sum(task["runs"] for task in result["tasks"])
    assert sum(item.own for lane in lanes for item in lane) == pytest.approx(sum(task["run_ns"] for task in result["tasks"]), rel=0.01)
    blocks = [item for lane in lanes for item in lane if item.count > 1]
    assert sum(item.count for item in blocks) == timeline["summarised_count"] > timeline["run_count"] / 2
    assert all(0 <= item.named <= item.own <= item.length <= 2 * timeline["grain_ns"] for item in blocks)
    for lane, start, _ in timeline["stalls"][:5]:
        place = max(i for i, item in enumerate(lanes[lane]) if item.start <= int(timeline["origin_ns"]) + start + 10**5 and item.length > 5 * 10**7)
        assert {item.count for item in lanes[lane][max(0, place - 400) : place + 400]} == {1}


@either_format
def test_only_its_own_files_are_replaced(name):
    Path(name).write_text("<!DOCTYPE html><title>mine</title>")
    assert "kymo did not write it" in kymo("convert", bytes(dump()), "-o", name, status=1).stderr
    assert "mine" in Path(name).read_text()
    Path(name).write_text("")
    sizes = {kymo("convert", bytes(dump(steps=steps)), "-o", name) and Path(name).stat().st_size for steps in (30, 90)}
    before = Path(name).read_bytes()
    kymo("convert", b"no recording", "-o", name, status=1)
    assert len(sizes) == 2 and Path(name).read_bytes() == before and sorted(os.listdir()) == ["input", name]


@pytest.mark.parametrize("to, name", [("html", "x.html"), ("perfetto", "x.pftrace")])
def test_to_names_the_format_for_any_file_and_for_standard_output(to, name):
    kymo("convert", bytes(dump()), "-o", name)
    kymo("convert", bytes(dump()), "-o", "other.ctf", "--to", to)
    assert kymo("convert", bytes(dump()), "-o", "-", "--to", to).stdout == Path("other.ctf").read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("to", ["html", "perfetto"])
def test_a_write_that_fails_is_an_error_and_leaves_no_file(to):
    def convert(output, **options):
        return kymo("convert", bytes(dump(steps=900)), "-o", output, "--to", to, status=1, **options).stderr

    assert "No space left" in convert("/dev/full") and "No such file" in convert("missing/x")
    assert "File too large" in convert("x", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert os.listdir() == ["input"]


@either_format
def test_damage_gives_what_could_be_read_and_status_3(name):
    result = kymo("convert", bytes(dump())[:-3], "-o", name, status=3)
    assert "warning" in result.stderr and Path(name).stat().st_size > 500
