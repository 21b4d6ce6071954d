import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, with none of kymo's settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KYMO_RING_ITEMS", raising=False)
