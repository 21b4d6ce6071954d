#!/usr/bin/env python3
"""Runs the benchmarks of a build folder. Each ratio compares two things measured in this run."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from agent import bench_agent
from attaching import bench_attaching
from dump_size import bench_compression
from fibers import bench_fibers
from firmware_cost import bench_firmware
from http_rate import bench_http
from script_stacks import bench_interpreters
from reading import bench_reading
from recording import bench_recording
from serving import bench_server


def show(what: str, value: str, target: str = "", is_met: bool | None = None) -> None:
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"  {what:<46}{value:>26}  {target:<14}{verdict}".rstrip(), flush=True)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    has_room = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 << 30
    place = os.environ.get("TMPDIR") or ("/dev/shm" if has_room else None)
    with tempfile.TemporaryDirectory(prefix="kymo-bench-", dir=place) as folder:
        scratch = Path(folder)
        print(f"Files are in {scratch.parent}")
        bench_recording(build, scratch, show)
        bench_firmware(show)
        bench_fibers(build, show)
        bench_server(build, scratch, show)
        bench_http(build, scratch, show)
        bench_agent(build, scratch, show)
        bench_attaching(build, scratch, show)
        bench_interpreters(build, scratch, show)
        bench_compression(build, scratch, show)
        bench_reading(build, scratch, show)


if __name__ == "__main__":
    main()
