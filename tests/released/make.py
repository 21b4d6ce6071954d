"""make.py FOLDER: keeps what this build writes, and what it reads there, for every later version to open.

Run it once for each new version of a format, after `make test-programs`. A folder that is released never changes.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / part) for part in (".", "support")]

from firmware import M3, await_uart  # noqa: E402
from test_firmware_memory import ask_monitor  # noqa: E402
from test_released import reading_of  # noqa: E402
from tools import BUILD, KYMO, run  # noqa: E402


def make_linux_files():
    # A copy, so that the files name no folder of the build.
    sample = shutil.copy(BUILD / "tests/released_sample", "sample")
    os.environ["KYMO_DIR"] = "regions"
    run(f"./{sample}", "save")
    Path("fetched.kymo").write_bytes(run(f"./{sample}", "fetch").stdout)
    for ending, name in ("kill", "killed"), ("crash", "crashed"):
        log = run(f"./{sample}", ending, env={"KYMO_CRASH_DUMP": "zlib"}, status=None).stderr
        shutil.move(next(Path("regions").glob("*.region")), f"{name}.region")
    Path("crash.log").write_text(log)
    agents = shutil.copytree(BUILD / "agent", "agent")
    run(f"./{shutil.copy(KYMO, 'kymo')}", "run", "--events=all", "-o", "launched.kymo", "--", f"./{sample}", "loop")
    shutil.rmtree(agents)
    os.remove(sample)
    return ["saved.kymo", "fetched.kymo", "launched.kymo", "killed.region", "crashed.region", "crash.log"]


def make_firmware_files():
    start, end = M3.ram
    with M3.running("hang", "-qmp", "unix:monitor,server=on,wait=off"):
        await_uart("hung\n")
        ask_monitor(("pmemsave", {"val": start, "size": end - start, "filename": "cortex-m3.ram"}))
    M3.boot("timing")
    os.rename("uart.log", "cortex-m3.log")
    return ["cortex-m3.ram", "cortex-m3.log"]


folder = Path(sys.argv[1]).resolve()
folder.mkdir()
with tempfile.TemporaryDirectory(prefix="kymo-") as scratch:
    os.chdir(scratch)
    for name in make_linux_files() + make_firmware_files():
        (folder / f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes(), mtime=0))
        (folder / f"{name}.json").write_text(json.dumps(reading_of(name), separators=(",", ":")) + "\n")
