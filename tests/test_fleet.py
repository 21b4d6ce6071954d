"""From one stall to many: --log, pprof and folded stacks, several recordings, diff, and metrics of stalls."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rtems import IDLE, A, B, C, Stream
from running import MS, THRESHOLD, command_of, is_root, watch, watching
from tools import BUILD, KYMO, eventually, kymo, report, run

COMMANDED = BUILD / "tests/commanded"

APP = """import asyncio, sys, time
{}
def fetch_price(): time.sleep(float(sys.argv[1]))
def send_mail(): time.sleep(float(sys.argv[2]))
def resize(): time.sleep(float(sys.argv[3]))
def log_in(): time.sleep(float(sys.argv[4]))
def search(): time.sleep(float(sys.argv[5]))
async def main():
    for job in fetch_price, send_mail, resize, log_in, search:
        await asyncio.sleep(0.01)
        job()
    await asyncio.sleep(0.01)
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """In the second, every line has moved."""
    paths = []
    for padding, lengths in ("", (0.25, 0.25, 0.7, 0.3, 0)), ("\n" * 7, (0, 0.7, 0.25, 0.3, 0.25)):
        folder = tmp_path_factory.mktemp("release")
        (folder / "app.py").write_text(APP.format(padding))
        run(KYMO, "run", "-o", "app.kymo", *THRESHOLD, "--", sys.executable, "app.py", *lengths, cwd=folder)
        paths.append(folder / "app.kymo")
    return paths


def function_of(group):
    return next((frame["function"] for frame in group["frames"] if frame["own"] and frame["language"] == "python"), None)


def test_diff_matches_by_function_and_sorts_the_groups(releases):
    changes = json.loads(run(KYMO, "diff", *releases, "--json", *THRESHOLD).stdout)
    found = {kind: [function_of(group) for group in changes[kind] if function_of(group)] for kind in ("new", "gone", "worse", "better", "unchanged")}
    assert found == {"new": ["search"], "gone": ["fetch_price"], "worse": ["send_mail"], "better": ["resize"], "unchanged": ["log_in"]}


def test_diff_fails_only_for_what_is_new_or_worse_and_not_allowed(releases):
    failing = run(KYMO, "diff", *releases, "--fail-on-stall", *THRESHOLD, status=4)
    assert re.search(rb"New: from 0 ns .*\n.*\n +search at app.py:14\n", failing.stdout) and "2 groups" in failing.stderr
    run(KYMO, "diff", *releases, "--fail-on-stall", "--allow", "search", *THRESHOLD, status=4)
    run(KYMO, "diff", *releases, "--fail-on-stall", "--allow", "search", "--allow", "send_mail", *THRESHOLD)
    run(KYMO, "diff", releases[0], releases[0], "--fail-on-stall", *THRESHOLD)
    assert "missing" in run(KYMO, "diff", releases[0], "missing", status=1).stderr
    run(KYMO, "diff", releases[0], status=2)


def schedule(name, seconds, every, task=A):
    """A stall of 60 ms in each `every` seconds."""
    stream = Stream(threads={IDLE: "IDLE", A: "alpha", B: "beta", C: "gamma"}).chunk()
    for second in range(seconds):
        stream.anchor(second * 10**6)
        if second % every == 0:
            stream.switch(second * 10**6 + 10, IDLE, task).switch(second * 10**6 + 60_010, task, IDLE)
    Path(name).write_bytes(bytes(stream.add(seconds * 10**6 - 1, "USER_0")))
    return name


@pytest.mark.parametrize("seconds, every, kind", [(40, 2, "unchanged"), (4, 2, "unchanged"), (4, 1, "worse"), (40, 4, "better")])
def test_diff_goes_by_rate(seconds, every, kind):
    changes = json.loads(run(KYMO, "diff", schedule("old", 10, 2), schedule("new", seconds, every), "--json").stdout)
    assert [group["task"] for group in changes[kind]] == ["alpha"]


def test_several_recordings_are_summed_across_builds(releases):
    result = report(*releases, *THRESHOLD)
    groups = {function_of(group): group for group in result["stall_groups"]}
    assert {name: groups[name]["count"] for name in ("send_mail", "search")} == {"send_mail": 2, "search": 1}
    assert [(each["source"], each["host"]) for each in groups["send_mail"]["seen_in"]] == [(str(path), os.uname().nodename) for path in releases[::-1]]
    assert sum(group["total_ns"] for group in result["stall_groups"]) == sum(stall["duration_ns"] for path in releases for stall in report(path, *THRESHOLD)["stalls"])
    assert b"Seen in 2 of 2 recordings, on 1 host" in kymo("report", *releases).stdout


def test_a_damaged_recording_costs_only_itself():
    Path("junk").write_text("nothing\n")
    sources = [schedule("a", 4, 1), "junk", "missing", schedule("b", 3, 1, B)]
    result = report(*sources, status=3)
    assert [(group["task"], group["count"]) for group in result["stall_groups"]] == [("alpha", 4), ("beta", 3)]
    assert [each["complete"] for each in result["recordings"]] == [True, False, False, True] and not result["complete"]
    kymo("report", "junk", "missing", status=1)
    assert "beta" in kymo("report", "a", "b", "--fail-on-stall", "--allow", "alpha", status=4).stderr
    kymo("report", "a", "b", "--fail-on-stall", "--allow", "alpha", "--allow", "beta")


def pprof(*arguments):
    return run("go", "tool", "pprof", "-unit=ns", *arguments, "app.pprof", env={"HOME": os.getcwd(), "GOFLAGS": ""}).stdout.decode()


def test_pprof_reads_the_time_the_lines_and_the_labels(releases):
    for _ in "first", "again":
        kymo("convert", releases[0], "-o", "app.pprof", *THRESHOLD)
    stalls = {function_of(stall): stall["duration_ns"] for stall in report(releases[0], *THRESHOLD)["stalls"]}
    top = pprof("-top", "-lines")
    assert f"Total samples = {sum(stalls.values())}ns" in top
    assert int(re.search(r"(\d+)ns +\S+% +resize \S*app.py:5", top)[1]) == pytest.approx(stalls["resize"], rel=0.2)
    tags = pprof("-tags")
    assert all(re.search(rf"{key}: Total.*\n(.*\n)?.*: {re.escape(value)}\n", tags) for key, value in {"cause": "blocked", "task": "main", "host": os.uname().nodename}.items())


def test_folded_stacks_add_up_and_keep_their_shape_with_any_name(releases):
    lines = kymo("convert", releases[0], "--to", "folded", "-o", "-", *THRESHOLD).stdout.decode().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == sum(stall["duration_ns"] for stall in report(releases[0], *THRESHOLD)["stalls"])
    assert any(re.fullmatch(r"task main;<module>;.*;main;resize \d+", line) for line in lines)
    stream = Stream(threads={IDLE: "IDLE", A: "a;b\nc"}).chunk().anchor(0).switch(10, IDLE, A).switch(60_010, A, IDLE)
    for _ in "first", "again":
        kymo("convert", bytes(stream), "-o", "x.folded")
    assert Path("x.folded").read_text() == "task a:b\\x0ac 60000000\n"


@pytest.mark.parametrize("name", ["x.svg", "x.json", "x.HTM"])
def test_a_suffix_that_kymo_does_not_write_is_a_usage_error(name):
    assert name[1:] in kymo("convert", schedule("a", 1, 1), "-o", name, status=2).stderr and not Path(name).exists()
    kymo("convert", "a", "-o", name, "--to", "ctf")
    kymo("convert", "a", "-o", "trace-1.2")


def lines_of(path):
    text = Path(path).read_text() if Path(path).exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def give(process, jobs):
    os.write(process.stdin.fileno(), jobs.encode())


def test_the_log_has_each_stall_as_the_report_does_and_a_hang_while_it_lasts():
    with watching(COMMANDED, "epoll", options=["--log", "stalls.log"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        give(process, "..s..S")
        eventually(lambda: any(line["still_running"] for line in lines_of("stalls.log")))
        pid = command_of(process)
    line = lines_of("stalls.log")[0]
    (stall,) = [each for each in process.found["stalls"] if not each["still_running"]]
    assert line.keys() == stall.keys() | {"host", "process", "dropped"}
    assert all(line[key] == stall[key] for key in ("task", "executor", "cause", "stack", "waiting_for"))
    assert (line["host"], line["pid"], line["process"], line["dropped"]) == (os.uname().nodename, pid, "commanded", 0)


@pytest.mark.parametrize("way", ["create", "copytruncate"])
def test_the_log_follows_logrotate(way):
    Path("rotation").write_text(f"{os.getcwd()}/stalls.log {{\n rotate 1\n {way}\n}}\n")
    with watching(COMMANDED, "epoll", options=["--log", "stalls.log"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        give(process, "..s.")
        eventually(lambda: lines_of("stalls.log"))
        run("/usr/sbin/logrotate", "--force", "--state", "state", "rotation")
        give(process, "p.")
        eventually(lambda: lines_of("stalls.log"))
    assert [[line["waiting_for"]["kind"] for line in lines_of(name)] for name in ("stalls.log.1", "stalls.log")] == [["timer"], ["pipe"]]


STORM = "import asyncio, time\nasync def main():\n    for _ in range(400): await asyncio.sleep(0.001); time.sleep(0.004)\nasyncio.run(main())"


def test_the_log_is_bounded_in_rate_and_counts_what_it_drops():
    start = time.monotonic()
    result = run(KYMO, "run", "--stall", "2ms", "--log", "-", "-o", "run.kymo", "--", sys.executable, "-c", STORM)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    count = report("run.kymo", "--stall", "2ms")["stall_count"]
    assert len(lines) <= 101 + 10 * (time.monotonic() - start) and count >= 390
    assert len(lines) + sum(line["dropped"] for line in lines) == pytest.approx(count, abs=5)


def test_a_log_that_cannot_be_written_is_said_and_holds_nothing_up():
    assert "cannot write the log" in run(KYMO, "run", "--log", "no/folder", "--", "touch", "ran", status=1).stderr and not Path("ran").exists()
    assert "No space left" in watch(COMMANDED, "epoll", options=["--log", "/dev/full"], input=b"..s..q").stderr


def series(text, name):
    return {labels: float(value) for labels, value in re.findall(rf'^{name}{{.*region="[^"]*",(.*)}} (\S+)$', text, re.M)}


def test_metrics_have_stall_time_by_cause_and_function():
    with watching(COMMANDED, "epoll", options=["--stall", "50ms"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        give(process, "..s.s.")

        def scrape():
            text = run(KYMO, "metrics").stdout.decode()
            return series(text, "kymo_function_stall_seconds_total").get('function="doze"', 0) >= 0.6 and text

        text = eventually(scrape)
    run("promtool", "check", "metrics", input=text.encode())
    causes = series(text, "kymo_stall_seconds_total")
    assert len(causes) == 4 and causes['cause="blocked"'] >= 0.6 and causes['cause="computing"'] == 0


@pytest.mark.skipif(not is_root, reason="there is no right to become another user")
@pytest.mark.plain_build
def test_roots_metrics_cover_other_users(region_folder):
    region_folder.chmod(0o1777)
    prefix = Path(f"/tmp/kymo-test-{os.getpid()}")
    try:
        run("sh", "-c", f"umask 022; cmake --install {BUILD} --prefix {prefix} && cp {COMMANDED} {prefix}/bin")
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        with subprocess.Popen([*user, prefix / "bin/kymo", "run", "--", prefix / "bin/commanded", "epoll"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
            eventually(lambda: b'uid="65534",cause="blocked"' in run(KYMO, "metrics").stdout)
    finally:
        shutil.rmtree(prefix)
