"""A region in the RAM of a target that hangs, or that holds garbage."""

import json
import socket
from collections import Counter

import pytest
from firmware import M3, RV32, RV64, await_uart
from tools import by_name, report, run


def ask_monitor(*commands):
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect("monitor")
        lines = monitor.makefile("rw")
        for command, arguments in [("qmp_capabilities", {}), *commands]:
            print(json.dumps({"execute": command, "arguments": arguments}), file=lines, flush=True)
            assert "return" in next(reply for reply in map(json.loads, lines) if {"return", "error"} & reply.keys())


@pytest.mark.parametrize("target", [M3, RV32, RV64], ids=str)
def test_a_ram_image_names_the_hung_task(target):
    start, end = target.ram
    sockets = ["-qmp", "unix:monitor,server=on,wait=off", "-gdb", "unix:debugger,server=on,wait=off"]
    with target.running("hang", *sockets, *([] if target.is_arm else ["-m", "4M"])):
        await_uart("hung\n")
        ask_monitor(
            ("pmemsave", {"val": start, "size": end - start, "filename": "monitor.bin"}),
            ("dump-guest-memory", {"paging": False, "protocol": "file:guest.core"}),
        )
        orders = ["target remote debugger", f"dump binary memory gdb.bin {start} {end}"]
        run("gdb-multiarch", "-nx", "-batch", target.image("hang"), *(f"-ex={order}" for order in orders))

    for source in "monitor.bin", "guest.core", "gdb.bin":
        result = report(source, "-e", target.image("hang"))
        (stall,) = result["stalls"]
        assert (stall["task"], stall["executor"], stall["still_running"]) == ("stuck", "loop", True), source
        assert stall["duration_ns"] == pytest.approx(100e6, rel=0.02)
        assert by_name(result["executors"])["loop"]["current"]["task"] == "stuck"
        assert by_name(result["tasks"])["healthy"]["runs"] == 1


@pytest.mark.parametrize("target", [M3, RV64], ids=str)
def test_garbage_in_the_region_never_faults(target):
    outcomes = Counter(target.boot("garbage", cores=1).splitlines())
    assert outcomes["random refused"] == 20
    assert all(outcomes[f"{kind} {outcome}"] for kind in ("headed", "flawed") for outcome in ("refused", "dumped"))
    for number, name in (1, "before"), (2, "after"):
        assert [(task["name"], task["runs"]) for task in report("uart.log", "--dump", number)["tasks"]] == [(name, 5)]
