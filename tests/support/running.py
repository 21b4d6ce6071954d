"""Runs programs under kymo run."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from tools import KYMO, eventually, report, run

# How many times slower than usual the machine is, as under an emulator.
SLOWNESS = int(os.environ.get("KYMO_SLOWNESS", "1"))
INFERS_STACKS = os.uname().machine == "x86_64"

MS = 1_000_000

# Above what two busy cores make of an innocent run, and below every planted stall.
THRESHOLD = ["--stall", "200ms"]

# The causes that a spinning thread can have. On a loaded machine it may get under half of a processor.
RUNNABLE = {"computing", "descheduled"}


def watch(*command, options=(), **more):
    """Gives the result, with the report of its recording in `found`."""
    result = run(KYMO, "run", "-o", "run.kymo", *THRESHOLD, *options, "--", *command, **more)
    result.found = report("run.kymo", *THRESHOLD)
    return result


@contextlib.contextmanager
def watching(*command, options=(), **more):
    """Gives kymo's process, whose standard error is in the file `errors`. It gets `found` after SIGTERM."""
    line = [KYMO, "run", "-o", "run.kymo", *THRESHOLD, *options, "--", *map(str, command)]
    with open("errors", "wb") as errors, subprocess.Popen(line, stderr=errors, **more) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(120)
    process.found = report("run.kymo", *THRESHOLD)


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def command_of(process):
    """The pid of what kymo runs, which is its first child."""
    return eventually(lambda: children_of(process.pid))[0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=120)

    return eventually(attempt)


def in_stack(function, stall):
    return any(frame.startswith(function) for frame in stall["stack"])


def stalls_in(found, function):
    return [stall for stall in found["stalls"] if in_stack(function, stall)]


def assert_length(stall, planted_ns):
    assert abs(stall["duration_ns"] - planted_ns) <= planted_ns / 10, stall


def was_starved(stall):
    """The machine's doing, and no mistake of kymo's."""
    return stall["cause"] == "descheduled"


def own_stalls(found):
    return [stall for stall in found["stalls"] if not was_starved(stall)]


is_root = os.geteuid() == 0
