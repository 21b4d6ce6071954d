"""Reading from a record server, and kymo save."""

import os
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from rtems import Schedule, Stream, console_log
from servers import record_server
from tools import KYMO, data_of, events, kymo, needs_ipv6, report, run, simulate

STREAM = bytes(Schedule(5).stream)


def url(port, host="127.0.0.1"):
    return f"tcp://{host}:{port}"


@pytest.mark.parametrize("bound, host", [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "localhost"), pytest.param("::1", "[::1]", marks=needs_ipv6)])
def test_a_server_by_address_or_name(bound, host):
    with record_server(STREAM, host=bound) as (port, _):
        assert report(url(port, host)) == report(STREAM)


def test_a_dump_on_a_serial_port_that_is_served_over_tcp():
    with record_server(console_log(STREAM, True).encode()) as (port, _):
        assert events(url(port)) == events(STREAM)


def cut_streams():
    fetched = simulate(*[step for i in range(9) for step in (("record", 512, i), ("fetch", 8192, 9))])[0]
    version_9 = Stream(9).chunk_9(0, 0, 12).anchor(0)
    for tick in range(10):
        version_9.add(tick, "USER_0", tick)
    return {"version_10": (STREAM, 3), "version_9": (bytes(version_9), 11), "kymo": (fetched, 50)}


@pytest.mark.parametrize("ending", ["close", "reset", "duration", signal.SIGINT, signal.SIGTERM], ids=str)
@pytest.mark.parametrize("kind", ["version_10", "version_9", "kymo"])
def test_a_capture_that_ends_anywhere_is_clean(kind, ending):
    whole, missing = cut_streams()[kind]
    with record_server(whole[:-missing], ending=ending if ending in ("close", "reset") else "hold") as (port, _):
        options = ["--duration", "1s"] * (ending == "duration")
        with subprocess.Popen([KYMO, "save", url(port), "-o", "out.kymo", *options], stderr=subprocess.PIPE) as saver:
            if isinstance(ending, signal.Signals):
                while saver.poll() is None and sum(path.stat().st_size for path in Path().glob(".kymo-*")) < len(whole) - missing:
                    time.sleep(0.005)
                saver.send_signal(ending)
            assert (b"lost" in saver.stderr.read(), saver.wait()) == (ending == "reset", 0)
    assert os.listdir() == ["out.kymo"]
    saved, expected = events("out.kymo"), events(whole)
    assert len(expected) - 2 <= len(saved) < len(expected)
    assert {(event["cpu"], event["event"], event["data"]) for event in saved} <= {(e["cpu"], e["event"], e["data"]) for e in expected}


def test_progress_goes_only_to_a_terminal():
    screen, terminal = os.openpty()
    with record_server(STREAM, ending="hold") as (port, _):
        subprocess.run([KYMO, "save", url(port), "-o", "out", "--follow", "--duration=1s"], stderr=terminal, check=True)
    # The kernel hands a terminal's output on in the background, so a mark shows when all of it has come.
    os.write(terminal, b"\0")
    shown = ""
    while "\0" not in shown:
        shown += os.read(screen, 10000).decode()
    os.close(screen)
    os.close(terminal)
    assert f"Receiving: {len(STREAM):,} bytes" in shown and "Saved" in shown
    with record_server(STREAM) as (port, _):
        assert kymo("save", url(port), "-o", "out").stderr == ""


def test_a_server_that_is_absent_or_silent_leaves_no_file():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Connection refused" in kymo("save", url(unused.getsockname()[1]), "-o", "out", status=1).stderr
    for greeting, complaint in (b"", "sent nothing"), (b"SSH-2.0-x\r\n", "no record stream"):
        with record_server(greeting) as (port, _):
            assert complaint in kymo("save", url(port), "-o", "out", status=1).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("address", ["", ":80", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "[::1", "::1:80", "127.0.0.1:x"])
def test_bad_addresses(address):
    assert "tcp://HOST:PORT" in kymo("report", f"tcp://{address}", status=1).stderr


def test_save_replaces_neither_its_input_nor_other_files():
    Path("own.kymo").write_bytes(STREAM)
    Path("notes.kymo").write_text("mine")
    Path("capture.bin").write_bytes(STREAM[:800])
    assert "it is the input" in kymo("save", "own.kymo", "-o", "./own.kymo", status=1).stderr
    for victim in "notes.kymo", "capture.bin", ".":
        assert "did not write" in kymo("save", "own.kymo", "-o", victim, status=1).stderr
    kymo("save", "capture.bin", "-o", "own.kymo")
    assert Path("own.kymo").read_bytes() == STREAM[:800] and len(os.listdir()) == 3


def test_a_full_disk_keeps_what_had_arrived():
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    with record_server(STREAM + STREAM[-8:] * 50_000) as (port, _):
        assert "ends early" in kymo("save", url(port), "-o", "out", preexec_fn=limit, status=3).stderr
    assert report("out")["events"] > 10_000


@pytest.mark.parametrize("advance, dropped", [(0, 0), (5, 0), (6, 1), (14, 9), (15, 10), (40, 10)])
def test_version_9_items_that_were_overwritten_while_being_sent(advance, dropped):
    stream = Stream(9, ring=16, processors=2).chunk_9(0, -4, 6)
    for number in range(10):
        stream.add(number, "USER_0", number)
    stream.chunk_9(1, 0, 0).chunk_9(0, 6, 6 + advance)
    for _ in range(min(advance, 15)):
        stream.add(20, "USER_1")
    assert [data_of(event) for event in events(bytes(stream), "--event", "USER_0")] == list(range(dropped, 10))
    assert report(bytes(stream))["lost_events"] == dropped + max(0, advance - 15)


@pytest.mark.parametrize("command", [["save", "-o", "out"], ["report"]], ids=lambda command: command[0])
def test_a_long_capture_takes_no_more_memory_with_a_silent_and_an_unanchored_processor(command):
    header, turn = Stream(processors=3), Stream()
    turn.bytes.clear()
    for cpu in (0, 1) * 500:
        turn.chunk(cpu)
        for _ in range(60):
            turn.add(0, "USER_0")
    header.chunk(0).anchor(0)

    def peak_kib(turns):
        with record_server(bytes(header), *[bytes(turn)] * turns) as (port, _):
            result = run("/usr/bin/time", "--format=%M", KYMO, command[0], url(port), *command[1:])
        return int(result.stderr.split()[-1])

    assert peak_kib(200) < peak_kib(20) + 2048
    Path("out").unlink(missing_ok=True)


def test_a_header_cannot_claim_memory():
    stream = bytes(Stream(processors=1024, ring=2**31).chunk(1023).anchor(0))
    Path("small").write_bytes(bytes(Stream().chunk().anchor(0)))
    Path("large").write_bytes(stream)
    small, large = (int(run("/usr/bin/time", "--format=%M", KYMO, "report", name).stderr) for name in ("small", "large"))
    assert large < small + 4096
    assert "PROCESSOR_MAXIMUM is 1024" in kymo("report", bytes(Stream(processors=1025)), status=1).stderr
    assert "PER_CPU_COUNT" in kymo("report", bytes(Stream(ring=2**31 + 1)), status=1).stderr


def test_threads_names_and_calls_beyond_their_limits():
    stream = Stream(threads={0x0A000000: "n" * 5000}).chunk().anchor(0).add(0, "THREAD_BEGIN", 0x0A000000)
    for _ in range(2000):
        stream.add(0, "FUNCTION_ENTRY", 16)
    for number in range(100_010):
        stream.switch(number + 1, 0x0A000000 + number, 0x0A000001 + number)
    result = report(bytes(stream))
    assert (result["tasks"][0]["name"], result["tasks"][0]["runs"], result["tasks"][1]["name"]) == ("(other)", 11, "n" * 255)
    assert len(result["warnings"]) == 3
    assert all(word in warning for word, warning in zip(["(other)", "histograms", "too deep"], result["warnings"]))
