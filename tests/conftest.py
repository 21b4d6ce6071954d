import gc
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from tools import SANITIZERS

# Tests make lists of a million events, which the default would search for cycles again and again.
gc.set_threshold(200_000)


def pytest_addoption(parser):
    parser.addoption("--most-cases", type=int, help="run only this many, evenly spread, of each test's cases")
    parser.addoption("--leave-out", type=Path, help="a file with the starts of the names of tests that are not to run")


def without_those_listed(items, listing):
    starts = tuple(line for line in listing.read_text().splitlines() if line and not line.startswith("#"))
    return {item for item in items if not item.nodeid.startswith(starts)}


def few_cases_of_each(items, most):
    cases = defaultdict(list)
    for item in items:
        # Where each case is another program, and not just other data, all are kept.
        is_program = item.module.__name__.startswith(("test_fiber", "test_crashes", "test_units"))
        cases[item if is_program else item.function].append(item)
    return {each[i * len(each) // min(most, len(each))] for each in cases.values() for i in range(min(most, len(each)))}


def pytest_collection_modifyitems(config, items):
    kept = {item for item in items if not (SANITIZERS and item.get_closest_marker("plain_build"))}
    if listing := config.getoption("--leave-out"):
        kept &= without_those_listed(items, listing)
    if most := config.getoption("--most-cases"):
        kept &= few_cases_of_each(items, most)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_terminal_summary(terminalreporter):
    if SANITIZERS:
        terminalreporter.write_line("Tests marked plain_build were left out, since this build has sanitizers.")


@pytest.fixture
def region_folder():
    """In memory, as the default one is."""
    with tempfile.TemporaryDirectory(prefix="kymo-test-", dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, region_folder, monkeypatch):
    """Each test works in an empty folder, with its own regions and none of the user's settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KYMO_DIR", str(region_folder))
    for setting in "RING_ITEMS", "CRASH_DUMP", "CRASH_FILE", "LISTEN":
        monkeypatch.delenv(f"KYMO_{setting}", raising=False)
