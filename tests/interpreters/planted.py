"""planted.py KYMO COUNT INTERPRETER...: plants stalls in a web server under each, and scores kymo's answers.

A command in KYMO_PREFIX goes before kymo, as to refuse it perf events.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
STALL = ["--stall", "30ms"]


def marked_lines(source: Path) -> dict[str, set[int]]:
    lines = defaultdict(set)
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if mark := re.search(r"\S +(?:#|//) (\w+)$", line):
            lines[mark[1]].add(number)
    return lines


def command_for(interpreter: str) -> list[str]:
    if "node" in Path(interpreter).name:
        return ["env", "NODE_PATH=/usr/share/nodejs", interpreter, str(HERE / "server.js")]
    return [interpreter, str(HERE / "server.py")]


def judge(stall: dict[str, Any] | None, function: str, lines: set[int]) -> str:
    """A caller of the planted function is vague, and any other function is wrong."""
    own = [frame for frame in stall["frames"] if frame["own"] and frame["language"] != "native"] if stall else []
    if not own:
        return "missed"
    if own[0]["function"] == function:
        return "right" if own[0]["line"] in lines else "other line"
    return "vague" if own[0]["function"] in ("handle", "caller", "middle", "recurse") else "wrong"


def score(kymo: Sequence[str], interpreter: str, count: int) -> tuple[Counter[str], list[str]]:
    """Gives the count of each result, and a line for each that is not right."""
    command = command_for(interpreter)
    lines = marked_lines(HERE / ("server.js" if command[0] == "env" else "server.py"))
    planted = []
    with tempfile.TemporaryDirectory(prefix="kymo-") as folder:
        arguments = [*kymo, "run", *STALL, "-o", f"{folder}/x.kymo", "--", *command]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                port = int(server.stdout.readline().split()[1]) if server.stdout else 0
                for name in ["none", *(list(lines) * count)[:count]]:
                    start = time.monotonic_ns()
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/{urllib.parse.quote(name)}", timeout=60).read()
                    planted.append((name, (start + time.monotonic_ns()) // 2))
                    time.sleep(0.005)
            finally:
                server.terminate()
        stalls = json.loads(subprocess.check_output([kymo[-1], "report", f"{folder}/x.kymo", "--json", *STALL]))["stalls"]
    results: Counter[str] = Counter()
    faults = []
    for name, middle in planted[1:]:
        stall = next((each for each in stalls if 0 <= middle - each["start_ns"] <= each["duration_ns"]), None)
        results[result := judge(stall, name, lines[name])] += 1
        if result != "right":
            faults.append(f"{result}: {name}: {stall and [stall['cause'], stall['samples'], *stall['stack'][:6]]}")
    return results, faults


if __name__ == "__main__":
    has_failed = False
    for each in sys.argv[3:]:
        counts, details = score([*os.environ.get("KYMO_PREFIX", "").split(), sys.argv[1]], each, int(sys.argv[2]))
        print(f"{each}: {dict(counts)}", *details[:8], sep="\n    ", flush=True)
        has_failed |= counts["wrong"] > 0 or counts["right"] + counts["other line"] < 0.99 * sum(counts.values())
    sys.exit(has_failed)
