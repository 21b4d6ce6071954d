"""Reads a trace with Perfetto's own trace processor."""

import fcntl
import json
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from tools import SHARED, kymo, run

INSTALLED = Path.home() / ".cache/perfetto-sql/lib"
needs_perfetto = pytest.mark.skipif(
    not SHARED.is_dir() or not (INSTALLED.is_dir() or shutil.which("micromamba")),
    reason="../shared is absent, or micromamba, which Debian lacks and which installs Perfetto",
)
# Optimising the whole WebAssembly module would take longer than any query here.
NODE = "node --liftoff --no-wasm-tier-up --no-wasm-dynamic-tiering --wasm-lazy-compilation --wasm-lazy-validation".split()
QUERIES = [
    """select json_array('slice', s.id, parent_id, t.name, category, s.name, ts, dur, (select pid from process_track
       join process using (upid) where process_track.id = t.id), json((select json_group_object(substr(key, 7),
       coalesce(int_value, string_value)) from args where arg_set_id = s.arg_set_id and key glob 'debug.*')))
       from (select id, parent_id, track_id, category, name, ts, dur, depth, arg_set_id from slice) s
       join (select id, name from track) t on t.id = track_id order by ts, depth, s.id""",
    "select json_array('flow', slice_out, slice_in) from flow",
    "select json_array('counter', name, ts, value) from counter join track on track.id = track_id order by ts",
    "select json_array('error', name, value) from stats where value != 0 and (severity != 'info' or name glob 'flow_*')",
]


@dataclass
class Slice:
    parent: "Slice"
    track: str
    category: str
    name: str
    start: int
    length: int
    pid: int
    args: dict

    @property
    def own(self):
        return self.args.get("run_ns", self.length)


@dataclass
class Trace:
    slices: list = field(default_factory=list)
    flows: list = field(default_factory=list)
    counters: dict = field(default_factory=lambda: defaultdict(list))

    def of(self, *categories):
        return [each for each in self.slices if each.category in categories]


def query(path, *queries):
    # The tool installs itself at its first use, which two at once would spoil.
    with open(Path(tempfile.gettempdir(), f"kymo-perfetto-{Path.home().name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not INSTALLED.is_dir():
            run(SHARED / "tools/perfetto-sql", path, "select 1")
    return run(*NODE, SHARED / "tools/perfetto-sql", path, *queries).stdout.decode().split("\n")[:-1]


def trace_of(source, *arguments, **options):
    """Fails on any error statistic, and on a slice that never ends."""
    kymo("convert", source, "-o", "x.pftrace", *arguments, **options)
    trace, by_id = Trace(), {None: None}
    for kind, *row in map(json.loads, query("x.pftrace", *QUERIES)):
        assert kind != "error", row
        if kind == "slice":
            by_id[row[0]] = Slice(by_id[row[1]], *row[2:])
            trace.slices.append(by_id[row[0]])
        elif kind == "flow":
            trace.flows.append((by_id[row[0]], by_id[row[1]]))
        else:
            trace.counters[row[0]].append((row[1], row[2]))
    assert all(each.length >= 0 for each in trace.slices)
    return trace
