"""What a Perfetto trace and a page of 10 million events cost, and how soon the page can be used."""

import importlib
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from spread import spread

TURNS = 5

# From the start of navigation, to the first frame after a click on the worst stall.
USABLE_MS = """
const done = arguments[0];
document.querySelector('#stalls tbody button').click();
requestAnimationFrame(() => setTimeout(() => done(performance.now())));
"""


class Cost(Protocol):
    seconds: float
    mebibytes: float


def usable_seconds(page: Path) -> list[float]:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
    with importlib.import_module("browser").chromium() as browser:
        times = []
        for _ in range(TURNS):
            browser.driver.get("about:blank")
            browser.open(page)
            times.append(browser.driver.execute_async_script(USABLE_MS) / 1000)
        return times


def bench_viewing(
    kymo: Path,
    source: Path,
    output: Path,
    run_timed: Callable[[list[str | Path], Path], Cost],
    show: Callable[..., None],
) -> None:
    for name in "x.pftrace", "x.html":
        costs = [run_timed([kymo, "convert", source, "--stall=50us", "-o", output / name], output) for _ in range(TURNS)]
        size = (output / name).stat().st_size / 2**20
        show(f"{name}: time, s", spread([cost.seconds for cost in costs], 1))
        show(f"{name}: size", f"{size:.1f} MiB")
        peak = max(cost.mebibytes for cost in costs)
        show(f"{name}: peak memory", f"{peak:.1f} MiB", "at most 128", peak <= 128)
    times = usable_seconds(output / "x.html")
    show("the page has loaded and jumped to a stall, s", spread(times, 2), "at most 1", statistics.median(times) <= 1)
