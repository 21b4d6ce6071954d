"""Firmware's region through a GDB server, and in images that were copied while it ran."""

import contextlib
import functools
import json
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from firmware import M3, RV64, await_uart
from tools import KYMO, data_of, eventually, kymo, report, run


@contextlib.contextmanager
def debuggable(target, image, *options, **settings):
    """Runs QEMU, and gives its GDB server's port and a function that runs a monitor's command."""
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.create_server(("127.0.0.1", 0)) as listener:
        options += ("-chardev", f"socket,id=gdb,fd={listener.fileno()},server=on,wait=off,nodelay=on", "-gdb", "chardev:gdb")
        options += ("-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control")
        ours.settimeout(60)
        with target.running(image, *options, pass_fds=[listener.fileno(), theirs.fileno()], **settings), ours.makefile("rw") as lines:

            def ask(command, **arguments):
                print(json.dumps({"execute": command, "arguments": arguments}), file=lines, flush=True)
                return next(reply for reply in map(json.loads, lines) if {"return", "error"} & reply.keys())["return"]

            ask("qmp_capabilities")
            yield listener.getsockname()[1], ask


def interrupts(source, *arguments, status=0):
    """Gives (ns, name, vector) for each event of counting.c, and the command's result."""
    result = kymo("print", source, "--json", *arguments, status=status)
    rows = map(json.loads, result.stdout.decode().splitlines())
    return [(row["ns"], row["event"], data_of(row)) for row in rows if "INTERRUPT" in row["event"].upper()], result


def is_unbroken(rows):
    vectors = [vector for _, name, vector in rows if "ENTRY" in name.upper()]
    return not vectors or vectors == list(range(vectors[0], vectors[-1] + 1))


@pytest.mark.parametrize("target", [M3, RV64], ids=str)
def test_every_command_reads_a_hung_target(target):
    with debuggable(target, "hang") as (port, ask):
        source = f"gdb://127.0.0.1:{port}", "-e", target.image("hang")
        await_uart("hung\n")
        kymo("save", *source, "-o", "saved.kymo")
        kymo("convert", *source, "-o", "page.html")
        for result in report(*source), report("saved.kymo"):
            assert [(stall["task"], stall["still_running"]) for stall in result["stalls"]] == [("stuck", True)]
        assert Path("page.html").stat().st_size > 0
        assert b"stuck" in kymo("top", *source, "--duration", "50ms").stdout
        assert eventually(lambda: ask("query-status")["running"])


def test_the_target_is_left_as_it_was_found():
    # With counted instructions, QEMU's clock jumps at a halt.
    with debuggable(M3, "counting", shift=None) as (port, ask):
        source = f"gdb://127.0.0.1:{port}"
        await_uart("wrapped\n")
        early, _ = interrupts(source, "-e", M3.image("counting"))
        assert len(early) > 1500 and is_unbroken(early)
        assert eventually(lambda: interrupts(source, "-e", M3.image("counting"))[0][-1][2] > early[-1][2])

        assert "cannot read the memory" in kymo("report", source, "-e", RV64.image("hang"), status=1).stderr
        assert eventually(lambda: ask("query-status")["running"])

        ask("stop")
        source += "" if ask("query-version")["qemu"]["major"] < 8 else "/halted"
        assert interrupts(source, "-e", M3.image("counting"))[0] == interrupts(source, "-e", M3.image("counting"))[0]
        assert not ask("query-status")["running"]


@functools.cache
def moments(shift):
    """The region of counting.c, each time that it has written about 100 more items."""
    with M3.running("counting", shift=shift):
        await_uart("wrapped\n")
    data = Path("regions.bin").read_bytes()
    size = int.from_bytes(data[16:24], "little")
    return [data[start : start + size].ljust(region_place()[1], b"\0") for start in range(0, len(data), size)]


@functools.cache
def region_place():
    lines = run(M3.tool("nm"), "-S", M3.image("counting")).stdout.decode().splitlines()
    return next((int(line.split()[0], 16), int(line.split()[1], 16)) for line in lines if line.endswith(" kymo_region"))


@pytest.mark.parametrize("shift", [4, 9], ids=["short laps", "laps longer than an item's time"])
def test_a_slow_copy_gives_only_true_events(shift):
    images = moments(shift)
    truth = set()
    for image in images[::7]:
        rows, _ = interrupts(image)
        assert len(rows) > 2000 and is_unbroken(rows)
        truth.update(rows)

    torn = kept = 0
    for start in 3, 8, 14:
        for count in 2, 3, 6, 11, 19, 33:
            for order in 1, -1:
                piece = -(-len(images[0]) // count // 4) * 4
                copy = b"".join(image[i * piece :][:piece] for i, image in enumerate(images[start : start + count][::order]))
                rows, result = interrupts(copy, status=None)
                assert set(rows) <= truth and is_unbroken(rows), (start, count, order)
                assert result.returncode == (3 if "copied while the target ran" in result.stderr else 0), result.stderr
                torn += result.returncode == 3
                kept += len(rows) > 400
    assert torn >= 12 and kept >= 18


def packet(text):
    return b"$%s#%02x" % (text, sum(text) % 256)


@contextlib.contextmanager
def mock_server(answer):
    """`answer` gives the bytes to send for a request. Gives a SOURCE with -e, and the requests."""
    requests = []

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            pending = b""
            while data := client.recv(4096):
                pending += data
                while b"#" in pending[:-2]:
                    request, pending = pending.split(b"#", 1)
                    pending = pending[2:]
                    requests.append(request.split(b"$")[-1])
                    if requests[-1] not in (b"c", b"D"):
                        client.sendall(answer(requests[-1]))

    elf = M3.image("counting")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=serve)
        thread.start()
        yield (f"gdb://127.0.0.1:{listener.getsockname()[1]}", "-e", elf), requests
        thread.join()


def board(images, replies=None):
    """Answers each read from the next image, in short run-length coded replies after console text."""
    images = list(images)

    def answer(request):
        if not request.startswith(b"m"):
            return b"+" + ({b"qSupported": packet(b"PacketSize=1000")} | (replies or {})).get(request, packet(b""))
        address, size = (int(number, 16) for number in request[1:].split(b","))
        data = (images.pop(0) if len(images) > 1 else images[0])[address - region_place()[0] :][: min(size, 1500)]
        return b"+" + packet(b"O6869") + packet(data.hex().encode().replace(b"0000", b"0* "))

    return answer


def monitor(command, text):
    return {b"qRcmd," + command.hex().encode(): packet(b"O" + text.hex().encode()) + packet(b"OK")}


NEW_QEMU = {b"qqemu.sstepbits": packet(b"ENABLE=1")} | monitor(b"info version", b"10.0.2")
OPENOCD = {b"qRcmd," + b"version".hex().encode(): packet(b"Open On-Chip Debugger 0.12.0".hex().encode())}


@pytest.mark.parametrize(
    "replies, ending, resumes, warns",
    [
        ({}, "", True, True),
        ({}, "/running", True, False),
        ({}, "/halted", False, False),
        (OPENOCD | {b"?": packet(b"S02")}, "", True, True),
        (OPENOCD | {b"?": packet(b"T05")}, "", False, False),
        (NEW_QEMU | monitor(b"info status", b"VM status: paused"), "", True, True),
        (NEW_QEMU | monitor(b"info status", b"VM status: paused (debug)"), "", False, False),
    ],
)
def test_the_earlier_state_is_inferred_or_given(replies, ending, resumes, warns):
    with mock_server(board(moments(4)[:1], replies)) as ((address, *elf), requests):
        rows, result = interrupts(address + ending, *elf)
    assert len(rows) > 1900 and is_unbroken(rows)
    assert (requests[-1] == b"c", "does not say whether" in result.stderr) == (resumes, warns)


def test_pyocd_is_left_by_detaching():
    with mock_server(board(moments(4)[:1], {b"qSupported": packet(b"QNonStop+;PacketSize=7fc")})) as (source, requests):
        assert len(interrupts(*source)[0]) > 1900
    assert requests[-1] == b"D" and b"c" not in requests


def test_a_target_that_is_not_halted_loses_what_it_overwrote():
    with mock_server(board(moments(4)[:8])) as (source, requests):
        rows, result = interrupts(*source)
    assert len(rows) > 1000 and is_unbroken(rows) and rows[-1] == interrupts(moments(4)[0])[0][-1]
    assert "ran while it was read" in result.stderr and b"c" not in requests


@pytest.mark.parametrize(
    "reply, message",
    [
        (b"+$00", "no reply in 5 s"),
        (b"HTTP/1.1 400", "does not speak GDB's remote protocol"),
        (b"-", "keep arriving damaged"),
        (b"$00#00" * 4, "keep arriving damaged"),
        (packet(b"0" + b"*~" * 200), "malformed or too long"),
        (packet(b"*~"), "malformed or too long"),
        (packet(b"E14"), "cannot read the memory at 0x"),
        (packet(b"hello"), "sent nonsense for the memory"),
        (packet(b"00" * 200), "sent nonsense for the memory"),
        (packet(b"00" * 8), "has no such region"),
    ],
    ids=range(10),
)
def test_a_bad_server_gets_an_error_and_the_target_is_resumed(reply, message):
    with mock_server(lambda request: reply if request.startswith(b"m") else packet(b"")) as (source, requests):
        assert message in kymo("report", *source, status=1).stderr
    assert requests[-1] == b"c"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_copy_resumes_the_target(number):
    with mock_server(lambda request: b"+" if request.startswith(b"m") else packet(b"")) as (source, requests):
        with subprocess.Popen(["env", "--default-signal", KYMO, "save", *source, "-o", "saved.kymo"]) as process:
            eventually(lambda: requests and requests[-1].startswith(b"m"))
            process.send_signal(number)
    assert (process.returncode, requests[-1]) == (-number, b"c")
    assert not list(Path().glob("*saved*"))


def test_the_elf_file_is_needed():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for arguments in [], ["-e", KYMO]:
            assert "needs -e" in kymo("report", f"gdb://127.0.0.1:{listener.getsockname()[1]}", *arguments, status=1).stderr
