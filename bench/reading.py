"""Reading ten million items, beside RTEMS's converter where that is on PATH."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from spread import Show, spread
from viewing import bench_viewing

ITEMS = 10_000_000
ROUNDS = 7
HARD_ROUNDS = 5
LAYOUTS = {"as a server sends it": 1000, "as a dump": 0}
PEER = "rtems-record-lttng"


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def run_timed(command: list[str | Path], output: Path) -> Cost:
    """GNU time gives the peak memory: a child of Python would inherit Python's own."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    start = time.perf_counter()
    result = subprocess.run(
        ["time", "--format=%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return Cost(time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024)


def make_stream(build: Path, path: Path, items: int, chunk: int) -> None:
    with path.open("wb") as stream:
        subprocess.run([build / "bench/make_stream", str(items), str(chunk)], stdout=stream, check=True)
    report = json.loads(subprocess.check_output([build / "kymo", "report", "--json", path]))
    if report["events"] < items or report["warnings"]:
        sys.exit(f"kymo misread the stream: {report['events']} events, {report['warnings']}")


def commands_for(build: Path, stream: Path, output: Path) -> dict[str, list[str | Path]]:
    commands: dict[str, list[str | Path]] = {
        "convert": [build / "kymo", "convert", stream, "-o", output],
        "report": [build / "kymo", "report", stream],
    }
    if shutil.which(PEER):
        commands[PEER] = [PEER, "-o", output, stream]
    return commands


def bench_layout(build: Path, scratch: Path, layout: str, show: Show) -> dict[str, float]:
    """Returns each command's peak memory."""
    stream, output = scratch / "stream", scratch / "trace"
    print(f"10 million items of four processors, {layout}; medians of {ROUNDS} turns")
    make_stream(build, stream, ITEMS, LAYOUTS[layout])
    commands = commands_for(build, stream, output)
    rounds = [{name: run_timed(line, output) for name, line in commands.items()} for _ in range(ROUNDS)]
    for name in commands:
        each = statistics.median(turn[name].seconds for turn in rounds) / ITEMS * 1e9
        show(f"{name}, an item", f"{each:.1f} ns")
    peaks = {}
    for name, target in ("convert", 3), ("report", 6):
        if PEER in commands:
            ratios = [turn[PEER].seconds / turn[name].seconds for turn in rounds]
            show(f"{PEER} / {name}", spread(ratios, 2), f"at least {target}", statistics.median(ratios) >= target)
        peaks[name] = max(turn[name].mebibytes for turn in rounds)
        show(f"{name}, peak memory", f"{peaks[name]:.1f} MiB", "at most 64", peaks[name] <= 64)
    if PEER not in commands:
        print(f"  {PEER} is not on PATH, so there is no ratio to it")
    return peaks


def bench_long_stream(build: Path, scratch: Path, peaks: dict[str, float], show: Show) -> None:
    stream, output = scratch / "stream", scratch / "trace"
    print("100 million items, as a dump")
    if shutil.disk_usage(scratch).free < 4 << 30:
        print(f"  skipped: it needs 4 GiB free in {scratch.parent}; TMPDIR picks another place")
        return
    make_stream(build, stream, 10 * ITEMS, 0)
    for name in peaks:
        peak = run_timed(commands_for(build, stream, output)[name], output).mebibytes
        # Peak memory varies by some pages from run to run.
        show(f"{name}, peak memory", f"{peak:.1f} MiB", "no more", peak <= peaks[name] + 0.5)


def bench_outputs(build: Path, scratch: Path, show: Show) -> None:
    source = scratch / "stream"
    print("10 million items of four processors, to look at")
    make_stream(build, source, ITEMS, 0)
    bench_viewing(build / "kymo", source, scratch / "trace", run_timed, show)
    print("10 million events of 4,000 fibers, to look at")
    source.unlink()
    subprocess.run([build / "bench/make_recording", str(ITEMS), source], check=True)
    bench_viewing(build / "kymo", source, scratch / "trace", run_timed, show)


def forget_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bench_hardships(build: Path, scratch: Path, show: Show) -> None:
    """The build folder is taken to be on a disk, as tmpfs has no cold cache."""
    output, one = scratch / "trace", ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    hardships: dict[str, list[str]] = {"on one processor": one, "from a disk, with nothing cached": []}
    with tempfile.TemporaryDirectory(dir=build) as folder:
        stream = Path(folder, "stream")
        make_stream(build, stream, ITEMS, 0)
        commands = commands_for(build, stream, output)
        for hardship, prefix in hardships.items():
            print(f"The dump {hardship}; medians of {HARD_ROUNDS} turns")
            seconds: dict[str, list[float]] = {name: [] for name in commands}
            for _ in range(HARD_ROUNDS):
                for name, command in commands.items():
                    if not prefix:
                        forget_cache(stream)
                    seconds[name].append(run_timed([*prefix, *command], output).seconds)
            for name in "convert", "report":
                show(f"{name}, an item", f"{statistics.median(seconds[name]) / ITEMS * 1e9:.1f} ns")
                if PEER in commands:
                    show(f"{PEER} / {name}", spread([peer / own for peer, own in zip(seconds[PEER], seconds[name])], 2))


def bench_reading(build: Path, scratch: Path, show: Show) -> None:
    peaks = [bench_layout(build, scratch, layout, show) for layout in LAYOUTS]
    bench_hardships(build, scratch, show)
    bench_long_stream(build, scratch, peaks[-1], show)
    bench_outputs(build, scratch, show)
