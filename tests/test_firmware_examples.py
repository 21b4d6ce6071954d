"""The two firmware examples, as their users run them."""

import contextlib
import os
import random
import re
import socket
from pathlib import Path

import pytest
from firmware import M3, RV32, RV64
from tools import ROOT, babeltrace, by_name, data_of, events, eventually, kymo, needs_stock_converter, report, run

TASKS = (ROOT / "examples/firmware/cortex-m/tasks.c").read_text().splitlines()
POWER_ON = "power on: there is no earlier recording\n"


def place(function, code):
    return f"{function} at tasks.c:{next(number for number, text in enumerate(TASKS, 1) if code in text)}"


def two_boots(*options):
    return M3.boot("example", *options, shift=6)


def boot_report(number):
    return report("uart.log", "--dump", number, "-e", M3.image("example"))


def test_a_timer_interrupt_names_the_stalled_task_while_it_runs():
    log = two_boots()
    stalled = re.findall(r"stalled: (\w+) has run for 5[01] ms", log)
    # The radio task never ends, so it cannot have been named afterwards.
    assert stalled == ["compress", "compress", "radio", "compress", "compress"]


def test_the_recording_outlasts_a_watchdog_reset():
    assert two_boots().count(POWER_ON) == 1
    result = boot_report(1)
    assert [(stall["task"], stall["still_running"]) for stall in result["stalls"]] == [("radio", True), *[("compress", False)] * 2]
    assert by_name(result["executors"])["background"]["current"]["task"] == "radio"
    assert by_name(result["tasks"])["motor"]["runs"] > 110 and result["fatal"] is None


def test_a_hardfault_gives_the_function_and_line():
    assert two_boots().endswith("*** END OF RECORDS BASE64 ZLIB ***\n")
    fatal = boot_report(2)["fatal"]
    assert (fatal["task"], fatal["code"]) == ("radio", "0x3")
    assert fatal["stack"] == [place("start_radio", "REGISTER(UNMAPPED_ADDRESS)"), place("send_packet", "start_radio();")]


def test_random_bytes_at_power_on_are_no_recording():
    start, end = M3.ram
    Path("noise").write_bytes(random.Random(8).randbytes(end - start))
    # QEMU would load them again at the reset.
    log = two_boots("-device", f"loader,file=noise,addr={start},force-raw=on", "-watchdog-action", "poweroff")
    assert log.startswith(POWER_ON) and "BEGIN OF RECORDS" not in log and "stalled: radio" in log


@needs_stock_converter
def test_the_stock_converter_reads_the_dump():
    log = two_boots()
    Path("last.log").write_text(log[log.rindex("*** BEGIN") :])
    os.mkdir("stock")
    run("rtems-record-lttng", "-t", "-o", "stock", "last.log")
    theirs = [(ns, int(re.search(r"0x\w+", fields)[0], 16)) for ns, _, name, fields in babeltrace("stock")[0] if name == "LINE"]
    ours = [(pytest.approx(event["ns"], abs=1000), data_of(event)) for event in events("last.log", "--event", "LINE")]
    assert theirs == ours and len(ours) > 3


@contextlib.contextmanager
def streaming(target, wait):
    """Gives the address of QEMU's serial port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = f"socket,id=uart,fd={listener.fileno()},server=on,wait={wait},nodelay=on"
        with target.running("example", "-chardev", port, serial="chardev:uart", shift=None, pass_fds=[listener.fileno()]):
            yield listener.getsockname()


def source_at(address):
    return "tcp://{}:{}".format(*address)


def has_both_harts(path):
    result = report(path)
    names = {task["name"] for task in result["tasks"] if task["runs"]}
    stalls = {(stall["task"], stall["executor"]) for stall in result["stalls"]}
    assert result["processors"] == 2
    return names >= {"sensor", "uplink", "filter", "planner"} and ("planner", "hart1") in stalls


def test_save_reads_the_stream_from_its_start():
    def saved(seconds):
        with streaming(RV64, wait="on") as address:
            result = kymo("save", source_at(address), "-o", f"{seconds}.kymo", "--duration", f"{seconds}s", status=None)
        return result.returncode == 0 and has_both_harts(f"{seconds}.kymo")

    assert any(map(saved, (2, 6, 18)))


@pytest.mark.parametrize("target", [RV32, RV64], ids=str)
def test_save_and_top_join_a_running_stream(target):
    with streaming(target, wait="off") as address:
        with socket.create_connection(address, timeout=60) as earlier:
            assert len(earlier.makefile("rb").read(3001)) == 3001

        def saved():
            result = kymo("save", source_at(address), "-o", "late.kymo", "--duration", "2s", status=None)
            return result.returncode == 0 and has_both_harts("late.kymo")

        def shown():
            frame = kymo("top", source_at(address), "--duration", "2s", status=None).stdout.decode()
            return all(re.search(rf"^{name} ", frame, re.M) for name in ("hart0", "hart1", "sensor", "filter"))

        eventually(saved)
        eventually(shown)
