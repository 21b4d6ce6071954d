"""Files that released versions wrote still read as they did, and files of a newer version are refused clearly."""

import gzip
import hashlib
import json
import os
import struct

import pytest
from tools import KYMO, ROOT, by_name, ctf_of, events, kymo, report, run

RELEASED = ROOT / "tests/released"
FILES = sorted(str(path.relative_to(RELEASED).with_suffix("")) for path in RELEASED.glob("*/*.gz"))
REGION_MAGIC = b"\x89kymoRGN"


def unpacked(name):
    return gzip.decompress((RELEASED / f"{name}.gz").read_bytes())


def reading_of(source):
    """Without what depends on the binaries, which are not kept."""
    result = report(source)
    del result["warnings"]
    for fatal in [result["fatal"], *(process["fatal"] for process in result["processes"])]:
        for key in "stack", "stack_truncated":
            (fatal or {}).pop(key, None)
    listed = [[event.get(key) for key in ("ns", "cpu", "event", "data", "task", "pid")] for event in events(source)]
    return {"report": result, "events_sha256": hashlib.sha256(json.dumps(listed).encode()).hexdigest()}


def narrowed(value, model):
    """Without the keys that were added since."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: narrowed(value[key], model[key]) for key in value if key in model}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return [narrowed(*pair) for pair in zip(value, model)]
    return value


@pytest.mark.parametrize("name", FILES)
def test_a_released_file_reads_as_it_did(name):
    then = json.loads((RELEASED / f"{name}.json").read_text())
    assert narrowed(reading_of(unpacked(name)), then) == then and then["report"]["complete"]
    assert ctf_of(unpacked(name))[0]
    for output in "x.html", "x.pftrace":
        kymo("convert", unpacked(name), "-o", output)


def test_version_1_has_what_its_programs_did():
    for name in "saved.kymo", "killed.region", "crashed.region", "crash.log":
        result = report(unpacked(f"1/{name}"))
        assert (by_name(result["tasks"])["db/query"]["runs"], result["stalls"][0]["task"]) == (3, "producer"), name
        assert result["lost_events"] > 0 and result["groups"][0]["dispatches"] > 40
        assert (result["fatal"] or {}).get("reason") == ("SIGABRT" if "crash" in name else None)
    assert len(events(unpacked("1/fetched.kymo"), "--event", "query_sent")) == 3
    launched = report(unpacked("1/launched.kymo"))
    assert len(launched["processes"]) == 2 and launched["stalls"][0]["cause"] == "blocked" and launched["stalls"][0]["stack"]
    assert report(unpacked("1/cortex-m3.ram"))["stalls"][0]["task"] == "stuck"


def of_version_9(name):
    old = unpacked(f"1/{name}")
    new = old.replace(REGION_MAGIC + struct.pack("<I", 1), REGION_MAGIC + struct.pack("<I", 9)) if ".r" in name else old.replace(b"kymo 1", b"kymo 9")
    assert new != old
    return new


@pytest.mark.parametrize("name", ["saved.kymo", "fetched.kymo", "launched.kymo", "killed.region", "cortex-m3.ram"])
def test_a_file_of_a_newer_version_is_refused_clearly(name):
    for command in ["report"], ["print"], ["top"], ["convert", "-o", "x.html"], ["save", "-o", "x.kymo"]:
        result = kymo(command[0], of_version_9(name), *command[1:], status=1)
        assert "version 9" in result.stderr and "a newer kymo" in result.stderr and not result.stdout, command
    assert os.listdir() == ["input"]


def test_a_newer_region_is_named_by_ps(region_folder):
    path = region_folder / "4242-1.region"
    path.write_bytes(of_version_9("killed.region"))
    path.chmod(0o600)
    assert "a newer kymo" in run(KYMO, "ps").stderr
