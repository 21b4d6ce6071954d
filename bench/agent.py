"""What kymo run costs: a wait, a start, an idle server, and redis under redis-benchmark on loopback."""

import contextlib
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from http_rate import PAIRS, interval, pinned
from spread import RUNS, Figures, figures_of, measure, spread

WAITS = "epoll_wait", "poll", "select"
REQUESTS = 20_000
TURNS = 10
STARTS = 1000
SETTLING_SECONDS = 3
IDLE_SECONDS = 10


def bench_waits(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    below = str(build / "libinstant_waits.so")
    watching: list[str | Path] = [build / "kymo", "run", "--stall=1h", "--"]
    program = build / "bench/wait_cost"
    # For the program alone, as kymo has waits of its own.
    command = [*watching, "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$WAITS_BELOW" exec "$0"', program]
    ns = measure(command, show, os.environ | {"WAITS_BELOW": below})
    for wait in WAITS:
        ns.time(f"added to {wait}", wait)
        ns.ratio(f"added to {wait} / counter read", wait, f"{wait}_counter", most=4)

    def other_calls(waits: int) -> int:
        tracer = ["strace", "-f", "-qq", "-e", "raw=all", "-o", str(scratch / "calls")]
        subprocess.run([*watching, *tracer, program, str(waits)], capture_output=True, check=True)
        lines = (scratch / "calls").read_text().splitlines()
        return sum("resumed" not in line and "futex" not in line for line in lines) - waits * len(WAITS)

    extra = (other_calls(10_100) - other_calls(100)) / (10_000 * len(WAITS))
    show("system calls added to a wait", f"{extra:.4f}", "none", extra <= 0)


def bench_starts(build: Path, show: Callable[..., None]) -> None:
    script = f"for i in $(seq {STARTS}); do (/bin/true); done"

    def ms_each(before: Sequence[str | Path]) -> float:
        start = time.perf_counter()
        subprocess.run([*before, "sh", "-c", script], capture_output=True, check=True)
        return (time.perf_counter() - start) / STARTS * 1000

    added = [ms_each([build / "kymo", "run", "--"]) - ms_each([]) for _ in range(RUNS)]
    show("added to a fork and exec, ms", spread(added, 2), "at most 0.5", statistics.median(added) <= 0.5)


def bench_classes(build: Path, show: Callable[..., None]) -> None:
    print("kymo run --events, with all classes")
    program = build / "bench/class_cost"
    ns = Figures([], show)
    for _ in range(RUNS):
        watched = figures_of([build / "kymo", "run", "--events", "--", program])
        ns.runs.append(figures_of([program]) | {f"{name}_watched": each for name, each in watched.items()})
    for name in watched:
        ns.time(f"{name}, alone", name)
        ns.time(f"{name}, watched", f"{name}_watched")


@contextlib.contextmanager
def redis(before: Sequence[str | Path], scratch: Path) -> Iterator[tuple[str, int]]:
    """Gives its port, and the pid of the first word of the command."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", str(scratch)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*before, *pinned(-1), *server], stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None and subprocess.run(["redis-cli", "-p", port, "ping"], stdout=quiet, stderr=quiet).returncode:
                time.sleep(0.01)
            yield port, process.pid
        finally:
            process.terminate()


def usage_of(pid: int) -> tuple[int, int]:
    """The processor time in nanoseconds and the turns on a processor of all its threads."""
    rows = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(row[0]) for row in rows), sum(int(row[2]) for row in rows)


def bench_idle(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    percents, wakes = [], []
    for _ in range(RUNS):
        with redis([build / "kymo", "run", "-o", scratch / "idle.kymo", "--"], scratch) as (_, watcher):
            time.sleep(SETTLING_SECONDS)
            ns_before, turns_before = usage_of(watcher)
            time.sleep(IDLE_SECONDS)
            ns, turns = usage_of(watcher)
        percents.append((ns - ns_before) / (IDLE_SECONDS * 1e9) * 100)
        wakes.append((turns - turns_before) / IDLE_SECONDS)
    show("watcher of an idle redis, % of a processor", spread(percents, 3), "under 0.1", statistics.median(percents) < 0.1)
    show("its wake-ups a second", spread(wakes, 0))


def seconds_for_requests(port: str) -> float:
    """By the clock here, since redis-benchmark's own counts in milliseconds."""
    start = time.perf_counter()
    command = [*pinned(0), "redis-benchmark", "-p", port, "-t", "set", "-n", str(REQUESTS), "-q"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def bench_redis(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    rates: dict[str, list[float]] = {"plain": [], "watched": []}
    for _ in range(PAIRS):
        # New servers for each pair, since each start has its own luck with memory.
        with redis([], scratch) as (plain, _), redis([build / "kymo", "run", "--"], scratch) as (watched, _):
            turns = [("plain", plain), ("watched", watched)]
            seconds = dict.fromkeys(rates, 0.0)
            for _ in range(TURNS):
                for name, port in turns:
                    seconds[name] += seconds_for_requests(port)
                turns.reverse()
        for name in rates:
            rates[name].append(TURNS * REQUESTS / seconds[name])
    for name in rates:
        thousands = interval([each / 1000 for each in rates[name]])
        show(f"thousand SETs a second, {name}", "{:.1f} ({:.1f} to {:.1f})".format(*thousands))
    ratio = interval([ours / theirs for ours, theirs in zip(rates["watched"], rates["plain"])])
    show("watched / plain", "{:.3f} ({:.3f} to {:.3f})".format(*ratio), "aim: 0.98", ratio[0] >= 0.98)


def bench_agent(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    print(f"kymo run; for redis, {PAIRS} pairs of servers in turns, 95% intervals")
    bench_waits(build, scratch, show)
    bench_starts(build, show)
    bench_idle(build, scratch, show)
    bench_redis(build, scratch, show)
    bench_classes(build, show)
