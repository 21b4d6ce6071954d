"""The fiber runtime, while it accounts and records, beside peers that do neither."""

import math
import statistics
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

Show = Callable[..., None]
Measure = Callable[[Path], dict[str, float]]

SIDES = {
    "kymo": "kymo, guarded",
    "boost": "Boost.Fiber",
    "guarded_boost": "Boost.Fiber, guarded",
    "state_threads": "State Threads",
}
CASES = {"yield": ("yield", 0.7), "handoff": ("channel handoff", 0.5), "spawn": ("spawn and join", 0.6)}
BURSTS = 7
MILLION = 1_000_000


def output_of(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def bench_switches(build: Path, linking: str, measure: Measure, show: Show) -> None:
    print(f"Fibers, with kymo and Boost as {linking} libraries")
    ns = measure(build / f"bench/fiber_cost_{linking}")
    show("a bare counter read", f"{ns['counter']:.1f} ns")
    for case, (what, most) in CASES.items():
        for side, name in SIDES.items():
            if f"{side}_{case}" in ns:
                show(f"{what}, {name}", f"{ns[f'{side}_{case}']:,.1f} ns")
        ratio = ns[f"kymo_{case}"] / ns[f"boost_{case}"]
        show(f"{what}, kymo / Boost.Fiber", f"{ratio:.2f}", f"at most {most}", ratio <= most)


def bench_burst(build: Path, show: Show) -> None:
    print(f"10,000 fibers spawned at once in a new process, and joined; medians of {BURSTS} turns")
    program = build / "bench/fiber_cost_static"
    turns = [{side: float(output_of(program, side)[0]) for side in SIDES} for _ in range(BURSTS)]
    for side, name in SIDES.items():
        show(f"a fiber, {name}", f"{statistics.median(turn[side] for turn in turns) / 1000:.1f} us")
    ratio = statistics.median(turn["kymo"] / turn["guarded_boost"] for turn in turns)
    show("kymo / Boost.Fiber, both guarded", f"{ratio:.2f}", "under 1", ratio < 1)


def slowing(alone: Sequence[int], watched: Sequence[int]) -> tuple[float, str]:
    """The median in percent, and the same as text with its 95% interval."""
    percents = sorted((slow / fast - 1) * 100 for fast, slow in zip(alone, watched))
    middle = statistics.median(percents)
    # A median lies between these ranks whatever the noise is like.
    rank = int(len(percents) / 2 - 0.98 * math.sqrt(len(percents)))
    return middle, f"{middle:.1f}% ({percents[rank]:.1f} to {percents[~rank]:.1f})"


def bench_drag(build: Path, show: Show) -> None:
    print("Snapshots at 1 kHz, from another processor, of a group that yields flat out")
    pairs = [[*map(int, line.split())] for line in output_of(build / "bench/snapshot_drag")]
    wall_alone, processor_alone, wall_watched, processor_watched, snapshots, longest = zip(*pairs)
    show("snapshots a second", f"{sum(snapshots) / sum(wall_watched) * 1e9:,.0f}")
    percent, text = slowing(wall_alone, wall_watched)
    show("more wall time (95% interval)", text, "at most 2%", percent <= 2)
    show("more processor time", slowing(processor_alone, processor_watched)[1])
    show("a round's longest snapshot, median", f"{statistics.median(longest) / 1000:.1f} us")


def bench_million(build: Path, show: Show) -> None:
    print("A million parked fibers, on guarded stacks of the default size")
    available = next(line for line in Path("/proc/meminfo").read_text().splitlines() if "MemAvailable" in line)
    if int(available.split()[1]) < 6 << 20:
        print("  skipped: it needs 6 GiB of free memory")
        return
    lines = output_of(build / "bench/parked_fibers", str(MILLION))
    figures = {name: float(value) for name, value in map(str.split, lines)}
    parked, taken, left = figures["parked"], figures["kib_taken"], figures["kib_left"]
    if parked < MILLION:
        print(f"  only {parked:,.0f} fit: guards that take no mappings need Linux 6.13")
    show("resident memory and page tables, each", f"{taken / parked:.2f} KiB", "at most 5", taken / parked <= 5)
    # What stays is mostly the region's rings, which the fibers' events have filled.
    show("still held after their end", f"{left / 1024:.1f} MiB", "under 1%", left < taken / 100)
    few, many = figures["snapshot_of_few"], figures["snapshot_of_many"]
    show("a group snapshot, 10 fibers", f"{few:.1f} ns")
    show(f"{parked:,.0f} fibers / 10 fibers", f"{many / few:.2f}", "at most 1.1", many / few <= 1.1)


def bench_fibers(build: Path, measure: Measure, show: Show) -> None:
    if not (build / "bench/parked_fibers").exists():
        print("Fibers: skipped, since libkymo-fiber was not built")
        return
    for linking in "shared", "static":
        bench_switches(build, linking, measure, show)
    bench_burst(build, show)
    bench_drag(build, show)
    bench_million(build, show)
