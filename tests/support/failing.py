"""Runs a program again and again, each time with another of its calls failing."""

import os
import random
import resource
import shutil
import struct
from pathlib import Path

from tools import BUILD, run

# As in programs/failing_calls.c.
KINDS = ["allocation", "write", "short_write", "full_disk"]

# KYMO_FAILURES=all fails every call in turn.
SAMPLE = os.environ.get("KYMO_FAILURES", "5")


def sample(numbers):
    """Always with the last few, which make a result whole."""
    if SAMPLE == "all" or len(numbers) <= int(SAMPLE):
        return numbers
    return sorted(random.Random(1).sample(numbers[:-3], int(SAMPLE) - 3)) + list(numbers[-3:])


def files_in(folder):
    """Hidden ones too. A folder has None."""
    return {str(path.relative_to(folder)): None if path.is_dir() else path.read_bytes() for path in Path(folder).rglob("*")}


def attempt(command, kind, number, before=None, env=None, **options):
    """Works in "work", which starts as a copy of `before`. Adds the count of calls, and the files left."""
    shutil.rmtree("work", ignore_errors=True)
    shutil.copytree(before, "work") if before else os.mkdir("work")
    Path("plan").write_bytes(struct.pack("3I", [*KINDS, "termination", "agent_call"].index(kind), number, 0))
    settings = {
        "LD_PRELOAD": BUILD / "tests/libfailing_calls.so",
        "FAIL_PLAN": Path("plan").resolve(),
        "TMPDIR": Path("work").resolve(),
        # The command frees nothing when it runs out of memory.
        "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0:detect_leaks=0",
    }
    no_core = lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    result = run(*command, status=None, env=settings | (env or {}), cwd="work", preexec_fn=no_core, **options)
    result.calls = struct.unpack("3I", Path("plan").read_bytes())[2]
    result.files = files_in("work")
    return result


def sweep(command, kinds, judge, takes_all=False, **options):
    """`judge` gets each result and that of a run with no failure, and asserts."""
    faults, tries = [], 0
    for kind in kinds:
        whole = attempt(command, kind, 0, **options)
        judge(whole, whole)
        numbers = range(1, whole.calls + 1)
        for number in numbers if takes_all else sample(numbers):
            result = attempt(command, kind, number, **options)
            tries += 1
            try:
                judge(result, whole)
                assert kind != "short_write" or result.returncode == whole.returncode
            except AssertionError as error:
                told = f"status {result.returncode}, {result.stderr[-200:]!r}, {list(result.files)}"
                faults.append(f"{kind} {number} of {whole.calls}: {told}: {str(error)[:200]}")
    print(f"{tries} failures tried")
    assert tries != 0 and not faults, f"{len(faults)} of {tries}:\n" + "\n".join(faults[:: len(faults) // 12 + 1])
