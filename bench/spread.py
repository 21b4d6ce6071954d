"""Figures from several runs of a program, each shown as their median with the least and the most."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

RUNS = 5

Show = Callable[..., None]


def spread(values: Sequence[float], digits: int) -> str:
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


@dataclass
class Figures:
    """Nanoseconds by name, for each run. A ratio is always of two from the same run."""

    runs: list[dict[str, float]]
    show: Show

    def __contains__(self, name: str) -> bool:
        return name in self.runs[0]

    def time(self, what: str, name: str, under: float | None = None) -> None:
        values = [run[name] for run in self.runs]
        middle = statistics.median(values)
        target = () if under is None else (f"under {under}", middle < under)
        self.show(f"{what}, ns", spread(values, 2 if middle < 10 else 1 if middle < 100 else 0), *target)

    def ratio(self, what: str, top: str, bottom: str, most: float | None = None, least: float | None = None) -> None:
        values = [run[top] / run[bottom] for run in self.runs]
        target: tuple[str, bool] | tuple[()] = ()
        if most is not None:
            target = f"at most {most}", statistics.median(values) <= most
        elif least is not None:
            target = f"at least {least}", statistics.median(values) >= least
        self.show(what, spread(values, 2), *target)


def figures_of(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> dict[str, float]:
    """Of a program that prints "name nanoseconds" lines. kymo run's report is not wanted."""
    result = subprocess.run(command, env=environment, text=True, capture_output=True)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return {name: float(ns) for name, ns in map(str.split, result.stdout.splitlines())}


def measure(command: Sequence[str | Path], show: Show, environment: dict[str, str] | None = None) -> Figures:
    """Several runs, as a neighbour on the same core can slow a whole one."""
    return Figures([figures_of(command, environment) for _ in range(RUNS)], show)
