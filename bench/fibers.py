"""The fiber runtime, while it accounts and records, beside peers that do neither."""

import math
import os
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from spread import Figures, Show, measure, spread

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


def bench_switches(build: Path, linking: str, show: Show) -> None:
    print(f"Fibers, with kymo and Boost as {linking} libraries")
    ns = measure([build / f"bench/fiber_cost_{linking}"], show)
    ns.time("a bare counter read", "counter")
    for case, (what, most) in CASES.items():
        for side, name in (SIDES | {"stopped": "kymo, not recording"}).items():
            if f"{side}_{case}" in ns:
                ns.time(f"{what}, {name}", f"{side}_{case}")
        ns.ratio(f"{what}, kymo / Boost.Fiber", f"kymo_{case}", f"boost_{case}", most=most)


def show_beside_boost(ns: Figures, what: str, case: str) -> None:
    for side in "kymo", "boost":
        ns.time(f"{what}, {SIDES[side]}", f"{side}_{case}")
    ns.ratio(f"{what}, kymo / Boost.Fiber", f"kymo_{case}", f"boost_{case}")


def bench_crowd(build: Path, show: Show) -> None:
    print("10,000 fibers that yield in turn, so that only the last cache holds their stacks, or none")
    ns = measure([build / "bench/fiber_crowd"], show)
    show_beside_boost(ns, "yield", "yield")
    show_beside_boost(ns, "after a flush", "cold")


def bench_two_groups(build: Path, show: Show) -> None:
    print("Two groups on two processors at once; the time of a step in each")
    if len(os.sched_getaffinity(0)) < 2:
        print("  skipped: it needs two processors")
        return
    ns = measure([build / "bench/fiber_parallel"], show)
    for case in "yield", "spawn":
        what = CASES[case][0]
        show_beside_boost(ns, what, f"{case}_two")
        for side in "kymo", "boost":
            ns.ratio(f"{what}, two / one, {SIDES[side]}", f"{side}_{case}_two", f"{side}_{case}_one")
    show_beside_boost(ns, "handoff between them", "crossing")


def bench_burst(build: Path, show: Show) -> None:
    print(f"10,000 fibers spawned at once in a new process, and joined; {BURSTS} turns")
    program = build / "bench/fiber_cost_static"
    turns = [{side: float(output_of(program, side)[0]) for side in SIDES} for _ in range(BURSTS)]
    for side, name in SIDES.items():
        show(f"a fiber, {name}, us", spread([turn[side] / 1000 for turn in turns], 1))
    ratios = [turn["kymo"] / turn["guarded_boost"] for turn in turns]
    show("kymo / Boost.Fiber, both guarded", spread(ratios, 2), "under 1", statistics.median(ratios) < 1)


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


def bench_fibers(build: Path, show: Show) -> None:
    if not (build / "bench/parked_fibers").exists():
        print("Fibers: skipped, since libkymo-fiber was not built")
        return
    for linking in "shared", "static":
        bench_switches(build, linking, show)
    bench_crowd(build, show)
    bench_two_groups(build, show)
    bench_burst(build, show)
    bench_drag(build, show)
    bench_million(build, show)
