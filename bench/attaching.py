"""What kymo attach costs a saturated redis and kymo itself, and how soon a hang has its answer."""

import contextlib
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from agent import redis, usage_of
from http_rate import PAIRS, interval, pinned
from spread import RUNS, Show, spread

SETTLING_SECONDS = 0.4


@contextlib.contextmanager
def attached(build: Path, pid: int) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen([build / "kymo", "attach", str(pid)], stdout=quiet, stderr=quiet) as watcher:
        try:
            time.sleep(SETTLING_SECONDS)
            yield watcher.pid
        finally:
            watcher.send_signal(signal.SIGINT)


def bench_redis(build: Path, scratch: Path, clients: int, requests: int, show: Show, other: int = 0) -> None:
    """With `other`, kymo attaches to that process, and redis is a bystander."""
    with redis([], scratch) as (port, pid):

        def seconds(is_attached: bool) -> float:
            with attached(build, other or pid) if is_attached else contextlib.nullcontext():
                time.sleep(0 if is_attached else SETTLING_SECONDS)
                start = time.perf_counter()
                command = [*pinned(0), "redis-benchmark", "-p", port, "-t", "set", "-c", str(clients), "-n", str(requests), "-q"]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                return time.perf_counter() - start

        pairs = [{each: seconds(each) for each in (pair % 2 == 0, pair % 2 != 0)} for pair in range(PAIRS)]
    ratio = interval([pair[False] / pair[True] for pair in pairs])
    name = "redis beside an attached process / alone" if other else f"redis with {clients} at once, attached / plain"
    show(name, "{:.3f} ({:.3f} to {:.3f})".format(*ratio), "aim: 0.98", ratio[0] >= 0.98)


@contextlib.contextmanager
def loops(build: Path, count: int, job: bytes) -> Iterator[int]:
    with subprocess.Popen([build / "bench/commanded_loops", "epoll", str(count)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        try:
            assert server.stdin and server.stdout
            server.stdin.write(b"." + job)
            server.stdout.readline()
            yield server.pid
        finally:
            server.kill()


def bench_own_cost(build: Path, show: Show) -> None:
    for name, job in ("idle", b""), ("saturated", b"b"):
        percents = []
        with loops(build, 8, job) as pid, attached(build, pid) as watcher:
            for _ in range(RUNS):
                before = usage_of(watcher)[0]
                time.sleep(1)
                percents.append((usage_of(watcher)[0] - before) / 1e7)
        show(f"kymo on 8 {name} loops, % of a processor", spread(percents, 1), "under 3", statistics.median(percents) < 3)
    waits = []
    with loops(build, 8, b"S") as pid:
        for _ in range(RUNS):
            start = time.perf_counter()
            assert b"doze" in subprocess.check_output([build / "kymo", "report", f"pid:{pid}"])
            waits.append(time.perf_counter() - start)
    show("report of a hung process, s", spread(waits, 2), "under 1", statistics.median(waits) < 1)


def bench_attaching(build: Path, scratch: Path, show: Show) -> None:
    print(f"kymo attach; for redis, {PAIRS} pairs of turns, 95% intervals")
    bench_redis(build, scratch, 1, 15_000, show)
    bench_redis(build, scratch, 50, 60_000, show)
    with loops(build, 1, b"") as other:
        bench_redis(build, scratch, 1, 15_000, show, other)
    bench_own_cost(build, show)
