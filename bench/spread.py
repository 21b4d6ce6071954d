"""Figures from several runs of a program, each shown as their median with the least and the most."""

import statistics
import subprocess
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


def measure(command: Sequence[str | Path], show: Show, environment: dict[str, str] | None = None) -> Figures:
    """Of a program that prints "name nanoseconds" lines. A neighbour on the same core can slow a whole run."""
    outputs = [subprocess.check_output(command, env=environment, text=True) for _ in range(RUNS)]
    return Figures([{name: float(ns) for name, ns in map(str.split, text.splitlines())} for text in outputs], show)
