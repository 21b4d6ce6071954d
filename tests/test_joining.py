"""A reader meets firmware's stream at any byte, on a line that may drop bytes or see a reset."""

import contextlib
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from lines import FETCH, LAYOUTS, MS, Line, counting
from processes import NOTE, NOTE_DATA, STREAM
from servers import record_server
from test_top import top
from tools import KYMO, by_name, ctf_of, data_of, events, eventually, figures, kymo, needs_stock_converter, program
from tools import report, run, simulate

every_form = pytest.mark.parametrize("form", LAYOUTS)
JOINED = "the stream was joined while it ran"
BOOT_TEXT = b"U-Boot SPL\r\nkymo demo: starting\r\n"


def rounds_in(source, *arguments, **options):
    return [data_of(event) for event in events(source, "--event", "round", *arguments, **options)]


def identities(line):
    firsts = [(i, block) for i, block in enumerate(line.blocks) if block[0][0] % 1024 == NOTE]
    return [i for i, block in firsts if (block[1][0] % 1024, block[1][1] % 256) == (NOTE_DATA, STREAM)]


def late(line, number):
    """From the middle of the block before that round's."""
    return line.bytes[line.starts[line.holding(512, number)] - 30 :]


def test_the_names_come_again_each_second_and_the_header_does_not():
    line = counting(41, round_ms=250)
    assert len(identities(line)) == 11
    assert line.bytes.count(line.prefix) == 1
    assert kymo("report", line.bytes).stderr == ""


def test_long_names_take_a_bounded_share_of_a_slow_line():
    names = [("name_event", 512 + i, f"{i:060}") for i in range(20)]
    # A call carries at most 256 bytes, and the next is 100 ms later.
    line = Line(simulate(*names, *[("record", 512), ("fetch", 256, 1), ("tick", 100 * MS)] * 1000)[0])
    named = [block for block in line.blocks if len(block) > 8 and block[0][0] % 1024 == NOTE]
    assert len(identities(line)) > 3 and len(named) <= 1000 / 8 + 20


@every_form
def test_a_join_at_every_byte_gives_every_block_that_follows(form):
    line = counting(6, form=form)
    Path("line").write_bytes(line.bytes)
    results = program("line_joiner", "line").stdout.decode().splitlines()
    assert len(results) == len(line.bytes)
    for offset, result in enumerate(results):
        first = next(i for i, start in enumerate(line.starts) if start >= offset)
        rounds = [number for number in range(6) if line.holding(512, number) >= first]
        wanted = "".join(f"{number} " for number in rounds) + "blink lost 0 damaged 0"
        assert result == (wanted if first <= identities(line)[-1] else "refused"), offset


@every_form
def test_every_command_takes_a_late_stream(form):
    line = counting(12, form=form)
    stream = late(line, 5)
    whole = [event for event in events(line.bytes) if event["event"] == "round"]
    assert events(stream, "--event", "round") == whole[5:]
    found = report("-", input=stream)
    assert figures(by_name(found["tasks"])["blink"]) == (7, 70 * 10**6, 10**7)
    assert found["lost_events"] == 0 and found["executors"][0].get("passes") is None
    trace, discarded = ctf_of(stream)
    assert (sum(name == "round" for _, _, name, _ in trace), discarded) == (7, 0)
    with record_server(stream[:101], stream[101:]) as (port, _):
        assert "blink" in kymo("top", f"tcp://127.0.0.1:{port}").stdout.decode()
    with record_server(stream[:-5]) as (port, _):
        assert JOINED in kymo("save", f"tcp://127.0.0.1:{port}", "-o", "saved.kymo").stderr
    assert Path("saved.kymo").read_bytes().startswith(line.prefix + line.pieces[0][: -3 * len(line.pieces[0]) // 8])
    assert events("saved.kymo", "--event", "round")[:6] == whole[5:11]


@needs_stock_converter
@every_form
def test_the_stock_converter_takes_what_was_saved(form):
    line = counting(16, form=form)
    kymo("save", late(line, 5)[:700] + late(line, 5)[703:], "-o", "saved.kymo", status=3)
    Path("trace").mkdir()
    run("rtems-record-lttng", "../saved.kymo", cwd="trace")
    wanted = len(rounds_in("saved.kymo", status=3))
    assert run("babeltrace2", "trace").stdout.decode().count("USER_0") == wanted >= 6


def test_a_run_under_way_is_attributed_and_has_its_whole_length():
    script = [("executor", 0, "main"), ("adopt", 1, "hog"), ("name_event", 512, "round"), ("begin", 0, 1)]
    for number in range(10):
        script += [("record", 512, number), FETCH, ("tick", 300 * MS)]
    stream = late(Line(simulate(*script, ("end", 0, 1), FETCH)[0]), 4)
    assert [event["task"] for event in events(stream, "--event", "round")] == ["hog"] * 6
    assert [(stall["task"], stall["duration_ns"]) for stall in report(stream)["stalls"]] == [("hog", 3 * 10**9)]


def test_a_capture_that_ends_before_the_identity_says_so():
    line = counting(3)
    assert "capture for longer" in kymo("report", late(line, 1), status=1).stderr
    with record_server(late(line, 1)) as (port, _):
        assert "capture for longer" in kymo("top", f"tcp://127.0.0.1:{port}", status=1).stderr


@every_form
def test_text_before_the_header_or_between_blocks_costs_nothing(form):
    line = counting(6, form=form)
    assert kymo("report", BOOT_TEXT * 50 + line.bytes).stderr == ""
    at = line.starts[line.holding(512, 3)]
    assert rounds_in(BOOT_TEXT + line.bytes[:at] + b"hello\r\n" + line.bytes[at:]) == list(range(6))


@every_form
def test_damage_at_any_place_costs_only_its_block(form):
    line = counting(8, form=form)
    block = line.holding(512, 2)
    for at in [*range(line.starts[block], line.starts[block + 1], 23), line.starts[block + 1] - 1]:
        for stand_in in b"", bytes([line.bytes[at] ^ 16]):
            result = kymo("print", line.bytes[:at] + stand_in + line.bytes[at + 1 :], "--event", "round", status=3)
            assert result.stdout.count(b"round") == 7 and "1 block is damaged or missing" in result.stderr


@pytest.mark.parametrize("at", [2, 20, 150])
def test_a_damaged_header_or_identity_is_made_up_for(at):
    stream = bytearray(counting(6).bytes)
    stream[at] ^= 1
    assert rounds_in(bytes(stream), status=None) == list(range(6))


@pytest.mark.parametrize("skipped", [0, 400], ids=["header", "no_header"])
def test_two_boots_are_never_mixed(skipped):
    first, second = counting(5, task="old"), counting(12, task="new")
    stream = first.bytes[:-20] + BOOT_TEXT + second.bytes[skipped:]
    assert "restarted" in kymo("save", stream, "-o", "saved.kymo", status=3).stderr
    assert list(by_name(report("saved.kymo", status=3)["tasks"])) == ["old"]
    assert list(by_name(report("saved.kymo", "--dump", 2)["tasks"])) == ["new"]
    assert rounds_in(stream, "--dump", 2)[-3:] == [9, 10, 11]
    assert "there is no boot 3" in kymo("report", stream, "--dump", 3, status=1).stderr
    with record_server(stream) as (port, _):
        result = kymo("top", f"tcp://127.0.0.1:{port}")
    assert b"new" in result.stdout and b"old" not in result.stdout and "restarted" in result.stderr


def test_a_reset_shows_in_the_time_when_the_numbers_go_on():
    first, second = counting(3, round_ms=5000), counting(40, round_ms=100)
    stream = first.bytes + late(second, 20)
    assert rounds_in(stream, status=3) == [0, 1, 2]
    assert rounds_in(stream, "--dump", 2) == list(range(20, 40))


def test_a_dump_on_the_same_line_is_pointed_to():
    stream = simulate(("name_event", 512, "round"), ("record", 512, 1), FETCH, ("record", 512, 2), ("dump", 1, 99))[0]
    assert "--dump 1" in kymo("report", stream).stderr
    assert (rounds_in(stream), rounds_in(stream, "--dump", 1)) == ([1], [1, 2])


@contextlib.contextmanager
def device():
    """Gives its path, and a function that sends once a reader has made it raw."""
    target, host = pty.openpty()

    def send(data):
        eventually(lambda: not termios.tcgetattr(host)[3] & termios.ICANON)
        assert os.write(target, data) == len(data)

    try:
        yield os.ttyname(host), send
    finally:
        os.close(target)
        os.close(host)


def test_a_serial_device_is_read_raw_until_an_interrupt():
    stream = late(counting(15), 9)
    with device() as (path, send), subprocess.Popen([KYMO, "save", path, "-o", "saved.kymo"]) as saver:
        try:
            send(stream)
            eventually(lambda: [file for file in Path().glob(".kymo-*") if file.stat().st_size == len(stream)])
        finally:
            saver.send_signal(signal.SIGINT)
    assert saver.returncode == 0 and rounds_in("saved.kymo") == list(range(9, 15))


def test_top_says_what_it_waits_for():
    line = counting(12)
    cuts = [line.starts[4] - 40, line.starts[4] - 10, line.starts[5], len(line.bytes)]
    with device() as (path, send), top(path) as terminal:
        for start, end, text in zip(cuts, cuts[1:], ["waiting for a sync record", "waiting for names", "blink"]):
            send(line.bytes[start:end])
            terminal.shows(text)
