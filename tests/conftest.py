import tempfile
from pathlib import Path

import pytest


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
