"""Runs targets/steps.c alone and under kymo run."""

import functools
import re

from running import MS, stalls_in, watch
from tools import BUILD, ROOT, kymo, run

STEPS = BUILD / "tests/steps"
PLUGIN = BUILD / "tests/libsteps_plugin.so"
SOURCES = [ROOT / "tests/targets/steps.c", ROOT / "tests/targets/steps_alone.c"]
WAITS = ["epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select", "pselect"]


@functools.cache
def call_numbers():
    macros = run("cc", "-E", "-dM", "-", input=b"#include <sys/syscall.h>").stdout.decode()
    values = dict(re.findall(r"#define (__NR\w+) (\w+)", macros))
    # On AArch64, some are defined through a second macro.
    return {name.removeprefix("__NR_"): values.get(value, value) for name, value in values.items()}


def calls(*groups):
    """The numbers of system calls, for a step. Not every processor has each."""
    return ",".join(call_numbers()[name] for name in " ".join(groups).split() if name in call_numbers())


def without_measures(output):
    return re.sub(rb"(?m)^(stall|resident_kib|pid) \d+$", rb"\1", output)


def watch_as_alone(*command, status=0, options=(), env=None, **more):
    """As `watch`, for a command that must say the same and end the same way without kymo."""
    alone = run(*command, status=None, env={"STALL_MS": 1} | (env or {}), **more)
    assert alone.returncode == status, (alone.stdout, alone.stderr)
    result = watch(*command, status=status, options=options, env=env, **more)
    assert without_measures(result.stdout) == without_measures(alone.stdout)
    result.alone = alone
    return result


def assert_watched(result, has_stack=True):
    """The stall has the length that the program measured. Its run also has a write."""
    (planted_ns,) = map(int, re.findall(rb"stall (\d+)", result.stdout))
    stalls = stalls_in(result.found, "planted_stall") if has_stack else [row for row in result.found["stalls"] if row["cause"] == "blocked"]
    assert len(stalls) == 1 and not stalls[0]["still_running"], result.stderr
    assert -MS < stalls[0]["duration_ns"] - planted_ns < 150 * MS
    return stalls[0]


def assert_named(result, name="steps"):
    assert result.found.get("processes_unwatched", 0) >= 1, result.stderr
    assert any(name in warning and "watched" in warning for warning in result.found["warnings"]), result.stderr
    assert re.search(r"^Stalls: .*not watched", kymo("report", "run.kymo").stdout.decode(), re.M)
