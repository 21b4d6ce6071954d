#!/usr/bin/env python3
"""Runs the benchmarks of a build folder. Each ratio compares two things measured in this run."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agent import bench_agent
from fibers import bench_fibers
from firmware_cost import bench_firmware
from http_rate import bench_http
from reading import bench_reading
from serving import bench_server


def show(what: str, value: str, target: str = "", is_met: bool | None = None) -> None:
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"  {what:<46}{value:>22}  {target:<14}{verdict}".rstrip(), flush=True)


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


def measure(program: Path, environment: dict[str, str] | None = None) -> dict[str, float]:
    """The best of several runs, since a neighbour on the same core can slow a whole one."""
    outputs = [subprocess.check_output([program], env=environment, text=True) for _ in range(4)]
    runs = [dict(map(str.split, output.splitlines())) for output in outputs]
    return {name: min(float(run[name]) for run in runs) for name in runs[0]}


def bench_events(build: Path, scratch: Path) -> None:
    print("An event")
    with lttng_session(scratch) as environment:
        ns = measure(build / "bench/event_cost", environment)
    show("a bare counter read", f"{ns['counter']:.2f} ns")
    show("kymo_record", f"{ns['event']:.2f} ns")
    ratio = ns["event"] / ns["counter"]
    show("kymo_record / counter read", f"{ratio:.2f}", "at most 1.3", ratio <= 1.3)
    if "tracepoint" in ns:
        ratio = ns["tracepoint"] / ns["event"]
        show("an LTTng-UST tracepoint, snapshot session", f"{ns['tracepoint']:.2f} ns")
        show("tracepoint / kymo_record", f"{ratio:.2f}", "at least 7", ratio >= 7)
    else:
        print("  LTTng could not start a session, so there is no ratio to it")
    for what, key in ("before kymo_start", "not_started"), ("with its class off", "class_off"):
        show(f"kymo_record {what}", f"{ns[key]:.2f} ns", "under 1 ns", ns[key] < 1)
    ns = measure(build / "bench/event_cost", os.environ | {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    show("kymo_record without rseq / counter read", f"{ns['event'] / ns['counter']:.2f}")


def bench_runs(build: Path) -> None:
    print("A run, with its events recorded")
    ns = measure(build / "bench/run_cost")
    show("begin and end, 10 tasks", f"{ns['few']:.2f} ns")
    ratio = ns["few"] / ns["counter"]
    show("begin and end / counter read, 10 tasks", f"{ratio:.2f}", "at most 3.5", ratio <= 3.5)
    show("begin and end / counter read, 10,000 tasks", f"{ns['many'] / ns['counter']:.2f}")
    ratio = ns["many"] / ns["few"]
    show("10,000 tasks / 10 tasks", f"{ratio:.2f}", "at most 1.2", ratio <= 1.2)
    show("kymo_on_switch / counter read", f"{ns['switch'] / ns['counter']:.2f}")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    has_room = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 << 30
    place = os.environ.get("TMPDIR") or ("/dev/shm" if has_room else None)
    with tempfile.TemporaryDirectory(prefix="kymo-bench-", dir=place) as folder:
        scratch = Path(folder)
        print(f"Files are in {scratch.parent}")
        bench_events(build, scratch)
        bench_runs(build)
        bench_firmware(show)
        bench_fibers(build, measure, show)
        bench_server(build, scratch, show)
        bench_http(build, scratch, show)
        bench_agent(build, scratch, show)
        bench_reading(build, scratch, show)


if __name__ == "__main__":
    main()
