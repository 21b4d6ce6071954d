"""What events and runs cost: in a loop, with cold caches, and on two processors at once."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from spread import Show, measure


@contextlib.contextmanager
def lttng_session(scratch: Path) -> Iterator[dict[str, str]]:
    """Gives the environment of a snapshot session, with a daemon of its own if none is running."""
    environment = os.environ | {"LTTNG_HOME": str(scratch)}
    name = f"kymo-bench-{os.getpid()}"

    def lttng(*arguments: str) -> bool:
        command = ["lttng", "--no-sessiond", *arguments]
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    daemon = None
    if not lttng("list"):
        daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env=environment)
        for _ in range(100):
            if lttng("list"):
                break
            time.sleep(0.1)
    try:
        lttng("create", name, "--snapshot", f"--output={scratch / 'lttng'}")
        lttng("enable-event", "--session", name, "--userspace", "kymo_bench:word")
        lttng("start", name)
        yield environment
    finally:
        lttng("destroy", name)
        if daemon is not None:
            daemon.terminate()
            daemon.wait()


def bench_events(build: Path, show: Show, environment: dict[str, str]) -> None:
    print("An event")
    ns = measure([build / "bench/event_cost"], show, environment)
    ns.time("a bare counter read", "counter")
    ns.time("kymo_record", "event")
    ns.ratio("kymo_record / counter read", "event", "counter", most=1.3)
    if "tracepoint" in ns:
        ns.time("an LTTng-UST tracepoint, snapshot session", "tracepoint")
        ns.ratio("tracepoint / kymo_record", "tracepoint", "event", least=7)
    else:
        print("  LTTng could not start a session, so there is no ratio to it")
    ns.time("kymo_record before kymo_start", "not_started", under=1)
    ns.time("kymo_record with its class off", "class_off", under=1)


def bench_without_rseq(build: Path, show: Show) -> None:
    ns = measure([build / "bench/event_cost"], show, os.environ | {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    ns.ratio("kymo_record without rseq / counter read", "event", "counter")


def bench_runs(build: Path, show: Show) -> None:
    print("A run, with its events recorded")
    ns = measure([build / "bench/run_cost"], show)
    for name, tasks in ("few", "10 tasks"), ("many", "10,000 tasks"):
        ns.time(f"begin and end, {tasks}", name)
        ns.ratio(f"begin and end / counter read, {tasks}", name, "counter", most=3.5)
    ns.ratio("10,000 tasks / 10 tasks", "many", "few", most=1.2)
    ns.ratio("kymo_on_switch / counter read", "switch", "counter")


def bench_cold(build: Path, show: Show, environment: dict[str, str]) -> None:
    print("One call, after a large working set has flushed the caches")
    ns = measure([build / "bench/cold_cost"], show, environment)
    ns.time("a call that only reads the counter", "counter")
    for name, what in ("event", "kymo_record"), ("run", "begin and end"):
        ns.time(what, name)
        ns.ratio(f"{what} / counter read", name, "counter")
    if "tracepoint" in ns:
        ns.time("an LTTng-UST tracepoint", "tracepoint")
        ns.ratio("tracepoint / kymo_record", "tracepoint", "event")


def bench_two_threads(build: Path, show: Show, environment: dict[str, str]) -> None:
    print("Two threads on two processors at once; the time of a call in each")
    if len(os.sched_getaffinity(0)) < 2:
        print("  skipped: it needs two processors")
        return
    ns = measure([build / "bench/parallel_cost"], show, environment)
    cases = {"counter": "a counter read", "event": "kymo_record", "run": "begin and end", "tracepoint": "a tracepoint"}
    for name, what in cases.items():
        if f"{name}_two" in ns:
            ns.time(what, f"{name}_two")
            ns.ratio(f"{what}, two threads / one", f"{name}_two", f"{name}_one")
    if "tracepoint_two" in ns:
        ns.ratio("tracepoint / kymo_record", "tracepoint_two", "event_two")


def bench_recording(build: Path, scratch: Path, show: Show) -> None:
    with lttng_session(scratch) as environment:
        bench_events(build, show, environment)
        bench_cold(build, show, environment)
        bench_two_threads(build, show, environment)
    print("Without restartable sequences")
    bench_without_rseq(build, show)
    bench_runs(build, show)
