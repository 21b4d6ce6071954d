"""Options, filters, bad input and outputs."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from rtems import A, B, IDLE, Schedule, Stream, at, console_log
from tools import KYMO, SANITIZERS, babeltrace, data_of, events, kymo, report, run, simulate


def sample(**options):
    stream = Stream(**options).chunk().anchor(0).switch(0, IDLE, A).add(100, "USER_1", 1).add(200, "USER_2", 2)
    return stream.switch(300, A, B).add(400, "USER_1", 3).add(500, "USER_10", 4)


@pytest.mark.parametrize(
    "options, chosen",
    [
        (["--since", "1.0002"], [2, 3, 4]),
        (["--since", "1000.2ms", "--until", "1.0004s"], [2, 3]),
        (["--until", "+200us"], [1, 2]),
        (["--since", "-100us"], [3, 4]),
        (["--task", "A"], [1, 2]),
        (["--task", hex(B), "--task", "nobody"], [3, 4]),
        (["--task", "[AB]", "--since", "1000100000ns", "--until", "1000100000ns"], [1]),
        (["--event", "user_1"], [1, 3]),
        (["--event", "USER_2,USER_1?"], [2, 4]),
    ],
)
def test_filters(options, chosen):
    assert [data_of(event) for event in events(bytes(sample()), *options) if "USER" in event["event"]] == chosen


def test_printed_lines():
    stream = Stream(form="le64").chunk(lost=2).anchor(0).switch(0, IDLE, A).add(7, "USER_3", 2**64 - 1)
    assert events(bytes(stream))[-1] == {"ns": at(7), "cpu": 0, "event": "USER_3", "data": "0x" + "f" * 16, "task": "A"}
    lines = [line.split() for line in kymo("print", bytes(stream)).stdout.decode().splitlines()]
    assert lines[0][2:] == "-- 2 events lost --".split()
    assert lines[-1] == ["1.000007000", "cpu0", "A", "USER_3", "0x" + "f" * 16]


def test_filters_that_pass_nothing_say_so():
    assert "passes the filters" in kymo("print", bytes(sample()), "--task", "nobody").stderr


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ([], "Usage"),
        (["frob"], "frob"),
        (["report"], "needs a source"),
        (["print", "input", "extra"], "extra"),
        (["report", "input", "--task", "A"], "--task"),
        (["report", "input", "-e"], "needs a value"),
        *[(["report", "input", "--stall", bad], "with its unit") for bad in ("50", "ms", "-1s", "1.2.3s", "9" * 20 + "h")],
        (["print", "input", "--event", "USRE_1"], "USRE_1"),
        (["print", "input", "--since", "2s", "--until", "1s"], "later than"),
        (["convert", "input"], "-o"),
        (["convert", "input", "-o", "x", "--to", "csv"], "csv"),
    ],
)
def test_usage_errors(arguments, complaint):
    Path("input").write_bytes(bytes(sample()))
    result = run(KYMO, *arguments, status=2)
    assert complaint in result.stderr and result.stdout == b""


@pytest.mark.parametrize("command", ["report", "print", "convert"])
def test_help(command):
    assert f"Usage: kymo {command}" in run(KYMO, command, "--help").stdout.decode()
    assert command in run(KYMO, "--help").stdout.decode()


def with_item(stream, index, event, data):
    replacement = bytes(Stream().add(0, event, data))[-8:]
    return bytes(stream)[: 8 + 8 * index] + replacement + bytes(stream)[16 + 8 * index :]


@pytest.mark.parametrize(
    "source, complaint",
    [
        (b"", "is empty"),
        (b"hello\nworld\n", "2 lines"),
        (b"\x11" * 8, "byte 0: not a record stream"),
        (with_item(sample(), 0, "VERSION", 11), "byte 8: record format version 11"),
        (with_item(sample(), 1, "PROCESSOR_MAXIMUM", 2**32 - 1), "byte 16: PROCESSOR_MAXIMUM"),
        (with_item(sample(), 3, "FREQUENCY", 0), "byte 32: FREQUENCY is 0"),
        (with_item(sample(), 3, "USER_0", 0), "byte 32: the header ends without FREQUENCY"),
        (bytes(Stream().chunk()), "without any event"),
        (console_log(Stream()).encode(), "dump at line 3"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("command", [["report"], ["print"], ["convert", "-o", "trace"]], ids=lambda c: c[0])
def test_unusable_input(command, source, complaint):
    result = kymo(command[0], source, *command[1:], status=1)
    assert result.stderr.startswith("kymo: input: ") and complaint in result.stderr
    assert result.stdout == b"" and os.listdir() == ["input"]


def test_paths_that_are_no_input():
    assert "missing: cannot open: No such file" in kymo("report", "missing", status=1).stderr
    assert "folder" in kymo("report", ".", status=1).stderr
    assert "not a linked ELF" in kymo("report", bytes(sample()), "-e", "input", status=1).stderr


@pytest.mark.parametrize(
    "tail, complaint",
    [
        (b"\x01\x02\x03", "cut short inside an item"),
        (bytes(Stream().chunk(5).add(0, "USER_1", 9))[-16:], "PROCESSOR is 5"),
        (bytes(sample()), "another stream begins"),
    ],
    ids=range(3),
)
def test_damage_keeps_what_is_whole(tail, complaint):
    whole = bytes(sample().add(90_000, "USER_0"))
    result = report(whole + tail, "--fail-on-stall", status=3)
    assert not result["complete"] and f"byte {len(whole)}: " in result["warnings"][0]
    assert complaint in result["warnings"][0]
    assert events(whole + tail, status=3) == events(whole)


def test_version_9_shows_a_cut_between_items():
    stream = Stream(9).chunk_9(0, 0, 5).anchor(0)
    assert "cut short by 3 items" in report(bytes(stream), status=3)["warnings"][0]


def recording():
    script = [step for i in range(5000) for step in (("tick", 50), ("record", 512, i))]
    return simulate(*script, ("save",), ring_items=8192)[0]


def test_a_recording_that_is_cut_anywhere_says_so():
    whole = simulate(("executor", 0, "loop"), ("switch", 0, 1), ("record", 512, 1), ("save",))[0]
    for size in range(len(whole)):
        result = kymo("report", whole[:size], status=None)
        assert result.returncode in (1, 3) and "input: " in result.stderr


@pytest.mark.parametrize("damage", ["flip", "drop", "insert", "drop_block", "repeat_block"])
def test_a_damaged_block_is_left_out_and_reading_resumes(damage):
    whole, middle = recording(), 36000
    start = whole.rindex(b"kymo\0\0\0\0", 0, middle) + 32
    end = whole.index(b"kymo\0\0\0\0", middle) + 32
    broken = {
        "flip": whole[:middle] + bytes([whole[middle] ^ 4]) + whole[middle + 1 :],
        "drop": whole[:middle] + whole[middle + 5 :],
        "insert": whole[:middle] + b"x" + whole[middle:],
        "drop_block": whole[:start] + whole[end:],
        "repeat_block": whole[:end] + whole[start:],
    }[damage]
    good = [(event["ns"], event["data"]) for event in events(whole, "--event", "USER_0")]
    left = [(event["ns"], event["data"]) for event in events(broken, "--event", "USER_0", status=3)]
    kept = set(left)
    assert left == [event for event in good if event in kept] if damage != "repeat_block" else left == good
    assert len(left) > 5000 - 2048 and left[-1] == good[-1]


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "wb") as full:
        assert "No space left" in kymo("report", bytes(sample()), stdout=full, status=1).stderr


def test_convert_replaces_its_own_trace_whole():
    kymo("convert", bytes(Schedule(1).stream), "-o", "trace")
    kymo("convert", bytes(sample()), "-o", "trace/")
    assert sorted(os.listdir("trace")) == ["metadata", "stream_0"]
    assert len(babeltrace("trace")[0]) == 12


def test_convert_into_the_current_empty_folder():
    Path("input").write_bytes(bytes(sample()))
    os.mkdir("empty")
    before = os.stat("empty").st_ino
    run(KYMO, "convert", "../input", "-o", ".", cwd="empty")
    assert os.stat("empty").st_ino == before and len(babeltrace("empty")[0]) == 12


@pytest.mark.parametrize("victim", ["input", "trace", "trace/notes.txt", "trace/metadata", "trace/stream_0"])
def test_convert_never_replaces_what_kymo_did_not_write(victim):
    content = bytes(sample())
    Path(victim).parent.mkdir(exist_ok=True)
    Path(victim).write_bytes(content)
    result = kymo("convert", content, "-o", victim.split("/")[0], status=1)
    assert "will not" in result.stderr and Path(victim).read_bytes() == content
    assert len([path for path in Path().rglob("*") if path.is_file()]) == 1 + (victim != "input")


@pytest.mark.parametrize("existed", [False, True])
def test_a_convert_that_fails_changes_nothing(existed):
    if existed:
        kymo("convert", bytes(sample()), "-o", "trace")
    Path("input").write_bytes(bytes(Schedule(1).stream))
    before = {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}
    small = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
    assert "cannot write trace: File too large" in kymo("convert", "input", "-o", "trace", preexec_fn=small, status=1).stderr
    assert {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")} == before


def test_an_interrupted_convert_leaves_nothing():
    stream = Stream().chunk().anchor(0)
    # A sanitized command is many times slower.
    Path("input").write_bytes(bytes(stream) + bytes(Stream().add(0, "USER_0"))[-8:] * (2_000_000 if SANITIZERS else 20_000_000))
    with subprocess.Popen([KYMO, "convert", "input", "-o", "trace"]) as converter:
        while converter.poll() is None and not list(Path().glob(".kymo-*/stream_0")):
            time.sleep(0.001)
        converter.terminate()
    # On a busy machine it may have finished first.
    assert sorted(os.listdir()) == {-signal.SIGTERM: ["input"], 0: ["input", "trace"]}[converter.returncode]
    run("rm", "-rf", "input", "trace")
