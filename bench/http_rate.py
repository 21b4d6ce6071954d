"""The example file server beside a bare epoll server with the same HTTP code, under wrk on loopback."""

import contextlib
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

CONNECTIONS = 64
PAGE = bytes(range(256)) * 4
# Of agent.py's servers.
PAIRS = 20
ROUNDS = 45
# Short, since the machine's speed drifts from one turn to the next.
TURN_SECONDS = 0.25
# Student's t for 95%, by the number of values.
T_95 = {PAIRS: 2.093, ROUNDS: 2.015}


@dataclass
class Server:
    pid: int
    url: str

    def cpu_ns(self) -> int:
        """Of all its threads, the kernel's io_uring workers too. This is clock_getcpuclockid's number."""
        return time.clock_gettime_ns(~self.pid << 3 | 2)


def pinned(place: int) -> list[str]:
    """The servers get the last processor and wrk the first."""
    return ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[place])]


@contextlib.contextmanager
def serving(program: Path, site: Path, tracer: Sequence[str] = ()) -> Iterator[Server]:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("KYMO_")}
    with (
        tempfile.TemporaryDirectory(prefix="kymo-bench-", dir="/dev/shm") as regions,
        subprocess.Popen(
            [*pinned(-1), *tracer, program, site],
            stdout=subprocess.PIPE,
            env=environment | {"KYMO_DIR": regions},
            text=True,
        ) as process,
    ):
        assert process.stdout
        url = process.stdout.readline().strip()
        if not url:
            sys.exit(f"{program.name} did not start")
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()) if tracer else process.pid
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                if reply.read() != PAGE:
                    sys.exit(f"{program.name} sent the wrong page")
            yield Server(pid, url)
        finally:
            os.kill(pid, signal.SIGTERM)


def load(server: Server, seconds: float) -> int:
    """Returns the requests that were answered. wrk takes only whole seconds, but ends early on SIGINT."""
    command = [*pinned(0), "wrk", "-t1", f"-c{CONNECTIONS}", "-d60s", "--timeout=60s", server.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        # It installs its handler after it starts its thread.
        while wrk.poll() is None and len(os.listdir(f"/proc/{wrk.pid}/task")) < 2:
            time.sleep(0.005)
        time.sleep(seconds)
        wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
    answered = re.search(r"(\d+) requests in", output)
    if not answered or "Non-2xx" in output or "Socket errors" in output:
        sys.exit(f"wrk met errors:\n{output}")
    return int(answered[1])


def rate(server: Server) -> float:
    """Requests for a second of the server's processor time, making and ending the connections included."""
    before = server.cpu_ns()
    requests = load(server, TURN_SECONDS)
    return requests / (server.cpu_ns() - before) * 1e9


def calls_a_request(program: Path, site: Path, log: Path) -> float:
    """Of all threads, over the middle half of a run, when the connections are made. A request opens one file."""
    with serving(program, site, ["strace", "-f", "-qq", "-e", "raw=all", "-o", str(log)]) as server:
        load(server, 2)
    calls = re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.MULTILINE)
    opens = [place for place, name in enumerate(calls) if name == "openat2"]
    first, last = len(opens) // 4, len(opens) * 3 // 4
    return (opens[last] - opens[first]) / (last - first)


def interval(values: list[float]) -> tuple[float, float, float]:
    """The geometric mean, and its 95% confidence interval."""
    logs = [math.log(value) for value in values]
    mean, margin = statistics.fmean(logs), T_95[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
    return math.exp(mean), math.exp(mean - margin), math.exp(mean + margin)


def bench_http(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    print(f"A file of 1 KiB to wrk's {CONNECTIONS} connections; {ROUNDS} rounds of turns, 95% intervals")
    programs = {"fibers": build / "examples/file_server", "epoll": build / "bench/epoll_file_server"}
    rates: dict[str, list[float]] = {name: [] for name in programs}
    # On the build's file system, as a site would be, and not in memory.
    with tempfile.TemporaryDirectory(prefix="site-", dir=build) as folder:
        site = Path(folder)
        (site / "index.html").write_bytes(PAGE)
        log = scratch / "calls"
        calls = {name: round(calls_a_request(path, site, log), 2) for name, path in programs.items()}
        with contextlib.ExitStack() as stack:
            turns = [(name, stack.enter_context(serving(path, site))) for name, path in programs.items()]
            for _ in range(ROUNDS):
                for name, server in turns:
                    rates[name].append(rate(server))
                turns.append(turns.pop(0))
    show("system calls a request, epoll", f"{calls['epoll']:.2f}")
    show("system calls a request, fibers", f"{calls['fibers']:.2f}", "no more", calls["fibers"] <= calls["epoll"])
    for name in "epoll", "fibers":
        thousands = interval([each / 1000 for each in rates[name]])
        show(f"thousand requests a CPU second, {name}", "{:.1f} ({:.1f} to {:.1f})".format(*thousands))
    ratio = interval([ours / theirs for ours, theirs in zip(rates["fibers"], rates["epoll"])])
    show("fibers / epoll", "{:.3f} ({:.3f} to {:.3f})".format(*ratio), "aim: 0.95", ratio[0] >= 0.95)
