"""A Linux recording has its host and the time of day, so that a stall can be matched with a log."""

import re
import socket
import time
from datetime import datetime

import pytest
from processes import as_process, note
from running import watch
from test_profiles import PHASES
from test_stalls import stall, watching
from tools import kymo, report, simulate, started

CLOCK = 40
SECOND = 10**9
TICKS = 10**8


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def test_a_run_has_the_host_and_times_in_each_output():
    before = time.time()
    result = watch(PHASES, "query", env={"TZ": "XXX-5:30"})
    found, began = result.found, seconds(result.found["stalls"][0]["time"])
    assert found["host"] == socket.gethostname() and before - 0.001 <= seconds(found["start_time"]) < began < time.time() - 0.4
    assert found["start_time"].endswith("Z")
    live = re.search(r"; began (\S+\+05:30)$", result.stderr, re.M)[1]
    assert seconds(live) == pytest.approx(began, abs=0.002)
    assert re.search(rf"^Began at \S+\+05:30 on {re.escape(found['host'])}$", result.stderr, re.M)
    assert re.search(rf"^  phases .* {live[11:19]}\.\d+  ", result.stderr, re.M)


def test_a_program_with_libkymo_has_them_too():
    before = time.time()
    with started("stalling") as process, watching(process):
        stall(process, "doze")
        live = report(process.source)
    for found in live, report("saved"):
        assert found["host"] == socket.gethostname() and before < seconds(found["stalls"][0]["time"]) < time.time() - 0.3


def dated(*clocks):
    """Stalls begin after 1, 62 and 123 s of uptime. Each clock is an uptime in seconds and its date."""
    script = [("executor", 0, "loop")]
    for _ in range(3):
        script += [("begin", 0, 1), ("tick", TICKS), ("end", 0, 1), ("idle", 0), *[("tick", TICKS), ("record", 512, 0)] * 60]
    stream = simulate(*script, ("save",))[0]
    return as_process(stream, 10, *(note(CLOCK, uptime * SECOND, int(seconds(date)) * SECOND) for uptime, date in clocks))


def times(source, *options, **more):
    return sorted(row["time"][11:19] for row in report(source, *options, **more)["stalls"])


@pytest.mark.parametrize(
    "zone, options, expected",
    [
        ("UTC", [], ["23:58:30", "23:59:31", "00:00:32"]),
        ("UTC", ["--since", "23:59"], ["23:59:31", "00:00:32"]),
        ("UTC", ["--since", "23:59", "--until", "00:00:10"], ["23:59:31"]),
        ("UTC", ["--since", "0:00"], ["00:00:32"]),
        ("XXX-2", ["--until", "01:59"], ["23:58:30"]),
        ("XXX-2", ["--since", "2026-03-02T23:59:00Z"], ["23:59:31", "00:00:32"]),
        ("UTC", ["--until", "2026-03-03T01:59:00.5+02:00"], ["23:58:30"]),
    ],
)
def test_a_range_takes_a_time_of_day_or_a_date(zone, options, expected):
    assert times(dated((1, "2026-03-02T23:58:30Z")), *options, env={"TZ": zone}) == sorted(expected)


def test_a_range_that_cannot_apply_says_why():
    assert "does not have the time of day" in kymo("report", dated(), "--since", "11:48", status=1).stderr
    assert "nothing is in that range" in report(dated((1, "2026-03-02T09:00:00Z")), "--since", "2026-03-04T00:00:00Z")["warnings"][0]
    for text in "25:00", "11:60", "2026-02-30T00:00:00Z":
        assert text in kymo("report", dated(), "--since", text, status=2).stderr


def test_each_stall_has_the_time_that_the_clock_showed_then():
    stepped = (1, "2026-03-02T09:00:00Z"), (30, "2026-03-02T09:00:29Z"), (31, "2026-03-02T11:00:00Z")
    assert times(dated(*stepped)) == ["09:00:00", "11:00:31", "11:01:32"] and not report(dated(*stepped))["warnings"]
    assert "clock" in report(dated(stepped[0], (180, "2026-03-02T11:00:00Z")))["warnings"][0]
