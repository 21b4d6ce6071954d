"""kymo metrics, against real programs, real clients and Prometheus itself."""

import contextlib
import fcntl
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import urllib.parse
from pathlib import Path

import pytest
from tools import BUILD, KYMO, ROOT, SANITIZERS, eventually, needs_ipv6, report, run, started


class Scrape:
    def __init__(self, text):
        self.text = text
        self.series = {}
        for line in text.decode().split("\n")[:-1]:
            if not line.startswith("#"):
                name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups("")
                pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
                key = name, frozenset((label, json.loads(quoted)) for label, quoted in pairs)
                assert key not in self.series
                self.series[key] = float(value)

    def rows(self, name, **wanted):
        for (found, labels), value in self.series.items():
            if found == f"kymo_{name}" and labels >= set(wanted.items()):
                yield dict(labels), value

    def by(self, label, name, **wanted):
        return {labels[label]: value for labels, value in self.rows(name, **wanted)}

    def one(self, name, **wanted):
        ((_, value),) = self.rows(name, **wanted)
        return value

    def assert_follows(self, earlier):
        for key, value in earlier.series.items():
            if key[0].endswith(("_total", "_bucket", "_sum", "_count")):
                assert self.series[key] >= value, key


def printed():
    return Scrape(run(KYMO, "metrics").stdout)


def tell(process, *steps):
    """A step is a word, and perhaps a number and a name."""
    for word, number, name in ((*step, *(0, b"")[len(step) - 1 :]) for step in steps):
        process.stdin.write(f"{word} {number} {name.hex()}\n".encode())
        process.stdin.flush()
        assert process.stdout.readline()


def run_of(task, ms=0):
    return ("begin", task), ("sleep_ms", ms), ("end", task)


def request(address, path="/metrics", method="GET"):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


@contextlib.contextmanager
def serving(address="0", ending=signal.SIGTERM):
    with subprocess.Popen([KYMO, "metrics", "--listen", address], stderr=subprocess.PIPE, text=True) as server:
        try:
            server.address = re.fullmatch(r"kymo: serving http://(.*)/metrics\n", server.stderr.readline())[1]
            server.scrape = lambda: Scrape(request(server.address)[2])
            yield server
            server.send_signal(ending)
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@contextlib.contextmanager
def live_copy(region):
    """The lock makes it pass for a live region, and the test may then do to it what it likes."""
    path = region.with_name("1-1" + region.suffix)
    shutil.copy(region, path)
    with path.open("r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def test_the_figures_are_those_of_the_report():
    with started("measured") as process:
        tell(process, ("executor", 0, b"loop"), ("adopt", 1, b"hog"), ("adopt", 2, b"victim"))
        tell(process, ("pass",), ("wake", 2), *run_of(1, 60), *run_of(2), *run_of(3, 2), *run_of(1), ("idle",))
        scrape, expected = printed(), report(process.source)
    run("promtool", "check", "metrics", input=scrape.text)
    assert len(expected["tasks"]) == 3
    for task in expected["tasks"]:
        for name, value in {
            "runs_total": task["runs"],
            "run_length_seconds_count": task["runs"],
            "run_seconds_total": task["run_ns"] / 1e9,
            "run_length_seconds_sum": task["run_ns"] / 1e9,
            "longest_run_seconds": task["max_run_ns"] / 1e9,
        }.items():
            assert scrape.one(f"task_{name}", task=task["name"], pid=str(process.pid), process="measured") == value
    modes = scrape.by("mode", "executor_seconds_total", executor="loop")
    for mode in "run", "overhead", "interrupt":
        assert modes[mode] == expected["executors"][0][f"{mode}_ns"] / 1e9
    assert 0 < modes["idle"] < expected["executors"][0]["idle_ns"] / 1e9
    assert scrape.one("executor_unnamed_seconds_total") == scrape.one("task_run_seconds_total", task="(unnamed)") > 0
    assert (scrape.one("executor_runs_total"), scrape.one("executor_passes_total")) == (4, 1)
    assert scrape.one("executor_stalls_total") == expected["stall_count"] >= 1
    assert scrape.one("process_long_passes_total") == scrape.one("process_long_wake_delays_total") == 1
    delay = scrape.one("task_longest_wake_delay_seconds", task="victim")
    assert delay == scrape.one("task_wake_delay_seconds_sum", task="victim") > 0.055
    buckets = scrape.by("le", "task_wake_delay_seconds_bucket", task="victim")
    assert len(buckets) == 9 and buckets == {bound: delay < float(bound) for bound in buckets}
    assert {round(float(bound) * 1e9) for bound in buckets if bound != "+Inf"} < {n << i for n in (2, 3) for i in range(4, 35)}
    assert not scrape.by("task", "executor_open_run_seconds") and "(kymo)" not in scrape.by("task", "task_runs_total")
    documented = set(re.findall(r"^\| `(kymo_\w+)`", (ROOT / "docs/prometheus.md").read_text().split("## Fibers")[0], re.M))
    assert documented == set(re.findall(r"# TYPE (\w+)", scrape.text.decode()))


def test_an_open_run_that_is_adopted_is_no_counter_reset():
    with started("measured") as process:
        tell(process, ("executor", 0, b"loop"), ("begin", 1), ("sleep_ms", 60))
        before = printed()
        tell(process, ("adopt_current", 0, b"late"))
        during = printed()
        tell(process, ("end", 1))
        after = printed()
    assert 0.055 < before.one("executor_open_run_seconds", task="(unnamed)") < during.one("executor_open_run_seconds", task="late")
    during.assert_follows(before)
    after.assert_follows(during)
    assert after.by("task", "task_runs_total") == {"(unnamed)": 0, "(other)": 0, "late": 1}


def test_a_server_holds_counters_that_a_copy_shows_lower(region_folder):
    with started("measured") as process, serving() as server:
        (region,) = region_folder.iterdir()
        tell(process, ("executor", 0, b"loop"), *run_of(1))
        older = region.read_bytes()
        tell(process, *run_of(1, 1))
        with live_copy(region) as copy:
            before = server.scrape()
            copy.write(b"damaged!")
            assert server.scrape().one("regions", state="unreadable") == 1
            os.pwrite(copy.fileno(), older, 0)
            assert printed().one("executor_runs_total", region="1-1") == 1
            server.scrape().assert_follows(before)


def test_any_names_give_valid_series_and_no_duplicates():
    names = [b"a\xff", b"a\xfe", b"(other)", b'q"\\\n}', b"\x1b[2J", b"\\x1b[2J", b"pad", b"pad "]
    with started("measured") as process:
        for task, name in enumerate(names):
            tell(process, ("executor", 0, name), ("adopt", task, name), *run_of(task), ("begin", task))
        scrape = printed()
    run("promtool", "check", "metrics", input=scrape.text)
    expected = {"a\ufffd": 2, "(other)": 1, 'q"\\\n}': 1, "\\x1b[2J": 2, "pad": 2}
    assert scrape.by("executor", "executor_runs_total") == expected
    assert scrape.by("task", "task_runs_total") == expected | {"(unnamed)": 0}


def test_names_past_the_bounds_are_summed_but_a_hang_is_named():
    with started("measured") as process:
        for task in range(1030):
            tell(process, *[("executor", 0, b"e%d" % task)] * (task < 70), ("adopt", task, b"t%d" % task), *run_of(task))
        tell(process, ("begin", 500), ("sleep_ms", 60))
        scrape = printed()
    assert scrape.by("task", "task_runs_total") == {f"t{i}": 1 for i in range(99)} | {"(unnamed)": 0, "(other)": 931}
    assert scrape.by("executor", "executor_runs_total") == {f"e{i}": 1 for i in range(64)} | {"(other)": 966}
    assert scrape.one("executor_open_run_seconds", executor="(other)", task="t500") > 0.055
    assert scrape.one("process_shortfalls_total", kind="nodes") >= 6


def test_processes_past_the_bound_are_counted_and_displace_none(region_folder):
    """Each link is one more live region with the same pid, as in another pid namespace."""
    with started("watched", "idle", "hog"), serving() as server:
        (region,) = region_folder.iterdir()
        links = [region.with_name(f"1-{i}{region.suffix}") for i in range(66)]
        for link in links[1:]:
            os.link(region, link)
        first = server.scrape()
        os.link(region, links[0])
        second = server.scrape()
        links[1].unlink()
        third = server.scrape()
    assert [scrape.one("omitted_processes") for scrape in (first, second, third)] == [2, 3, 2]
    assert first.one("regions", state="running") == 66
    second.assert_follows(first)
    assert set(third.by("region", "process_stopped")) == {f"1-{i}" for i in range(65) if i != 1}


def test_stopped_dead_and_broken_regions(region_folder):
    with started("watched", "idle", "hog"):
        (dead,) = region_folder.iterdir()
    broken = [dead.with_name(f"{i}-1{dead.suffix}") for i in range(5)]
    broken[0].touch()
    broken[1].write_bytes(b"x" * 100000)
    broken[2].write_bytes(dead.read_bytes()[:100000])
    broken[3].symlink_to("nowhere")
    os.mkfifo(broken[4])
    with started("watched", "idle", "hog") as process:
        assert printed().one("process_stopped") == 0
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: printed().one("process_stopped", pid=str(process.pid)))
        result = run(KYMO, "metrics")
    states = Scrape(result.stdout).by("state", "regions")
    assert {state: count for state, count in states.items() if count} == {"stopped": 1, "dead": 1, "unreadable": 5}
    assert str(broken[0]) in result.stderr


def test_a_region_that_is_cut_while_it_is_read_breaks_no_scrape(region_folder):
    def cut_and_mend():
        while not done.is_set():
            copy.truncate(0)
            os.pwrite(copy.fileno(), content, 0)
            done.wait(0.0005)

    done = threading.Event()
    with started("watched", "idle", "hog", env={"KYMO_RING_ITEMS": 64}) as process, serving() as server:
        (region,) = region_folder.iterdir()
        content = region.read_bytes()
        with live_copy(region) as copy:
            cutter = threading.Thread(target=cut_and_mend)
            cutter.start()
            try:
                for _ in range(100):
                    assert server.scrape().one("executor_runs_total", pid=str(process.pid), region=region.stem) == 10
            finally:
                done.set()
                cutter.join()


def test_memory_and_descriptors_stay_flat(region_folder):
    def use_after(scrapes):
        for number in range(scrapes):
            link = region.with_name(f"1-{number}{region.suffix}")
            os.link(region, link)
            assert request(server.address)[0] == 200
            link.unlink()
        eventually(lambda: len(os.listdir(f"/proc/{server.pid}/fd")) == descriptors)
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])

    with started("watched", "idle", "hog", env={"KYMO_RING_ITEMS": 64}), serving() as server:
        (region,) = region_folder.iterdir()
        descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))
        early_kib, late_kib = use_after(20), use_after(300)
    # A sanitizer holds on to what is freed, and reports leaks itself.
    assert SANITIZERS or late_kib - early_kib < 256


@pytest.mark.parametrize(
    "address, host, ending",
    [
        (":0", "127.0.0.1", signal.SIGINT),
        ("localhost:0", "127.0.0.1", signal.SIGTERM),
        pytest.param("[::1]:0", "[::1]", signal.SIGINT, marks=needs_ipv6),
    ],
)
def test_addresses_and_statuses(address, host, ending):
    with serving(address, ending) as server:
        assert server.address.startswith(f"{host}:")
        status, headers, body = request(server.address, "/metrics?x=1")
        assert (status, body) == (200, printed().text) and "version=0.0.4" in headers["Content-Type"]
        assert request(server.address, method="HEAD")[0] == 200
        assert request(server.address, "/")[0] == request(server.address, "/metrics/x")[0] == 404
        status, headers, _ = request(server.address, method="POST")
        assert (status, headers["Allow"]) == (405, "GET, HEAD")
        error = run(KYMO, "metrics", "--listen", server.address, status=1).stderr
        assert f"cannot listen on {server.address}: Address already in use" in error


def test_a_bad_address_is_a_usage_error():
    for address in "", ":", "65536", "-1", "9x", "127.0.0.1", "127.0.0.1:", "::1:0", "[::1", "[::1]", "[]:0", "[:0", "0:0", "x:0":
        assert f'not "{address}"' in run(KYMO, "metrics", "--listen", address, status=2).stderr


@pytest.mark.parametrize("is_library", [False, True], ids=["no_library", "without_its_calls"])
def test_only_serving_needs_the_http_library(is_library):
    Path("libmicrohttpd.so.12").write_text("")
    if is_library:
        run("cc", "-shared", "-xc", "/dev/null", "-o", "libmicrohttpd.so.12")
    spoilt = {"LD_LIBRARY_PATH": Path.cwd()}
    assert run(KYMO, "metrics", env=spoilt).stdout == run(KYMO, "metrics").stdout
    said = run(KYMO, "metrics", "--listen", "127.0.0.1:0", env=spoilt, status=1).stderr
    assert re.fullmatch(r"kymo: .*serving needs libmicrohttpd: .*libmicrohttpd.so.12: .*\n", said)


def test_stuck_clients_block_no_other_and_no_shutdown():
    with contextlib.ExitStack() as clients, serving() as server:
        host, port = server.address.split(":")
        for number in range(200):
            client = clients.enter_context(socket.create_connection((host, int(port))))
            client.sendall([b"", b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"][number % 3])
        assert request(server.address)[0] == 200


def test_prometheus_finds_the_hog_and_alerts_on_a_hang():
    def query(expression):
        status, _, body = request(address, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return [row["metric"]["task"] for row in json.loads(body)["data"]["result"]] if status == 200 else []

    with started("watched", "busy", "hog"), started("measured") as hung, serving() as server, open("log", "w") as log:
        tell(hung, ("executor", 0, b"loop"), ("adopt", 1, b"stuck"), ("begin", 1))
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(ROOT / "examples/alerts.yml")],
            "scrape_configs": [{"job_name": "kymo", "static_configs": [{"targets": [server.address]}]}],
        }
        Path("config.yml").write_text(json.dumps(config))
        command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
        with subprocess.Popen(command, stderr=log) as prometheus:
            try:
                address = eventually(lambda: re.search(r'"Listening on" address=(\S+)\n', Path("log").read_text()))[1]
                eventually(lambda: query("topk(1, rate(kymo_task_run_seconds_total[1m]) > 0)") == ["hog"])
                assert eventually(lambda: query('ALERTS{alertname="KymoTaskHung"}')) == ["stuck"]
            finally:
                prometheus.kill()


def test_the_installed_rules_fire_on_trouble_and_not_on_health():
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    rules = Path("prefix/share/kymo/alerts.yml").resolve()
    run("promtool", "check", "rules", rules)
    # For each alert: a series, its values in health and in trouble, and a series that is the same in both.
    cases = {
        "KymoTaskHung": ("executor_open_run_seconds", "1x20", "0+60x20"),
        "KymoStalls": ("executor_stalls_total", "99x20", "0+2x20"),
        "KymoTasksStarved": ("process_long_wake_delays_total", "99x20", "0+2x20"),
        "KymoExecutorSaturated": ('executor_seconds_total{mode="idle"}', "0+30x20", "0+1x20", 'executor_seconds_total{mode="run"}', "0+30x20"),
        "KymoProcessStopped": ("process_stopped", "0x20", "1x20"),
        "KymoProcessDied": ('regions{state="dead"}', "3x20", "3x15 4x4"),
        "KymoFiguresIncomplete": ("process_shortfalls_total", "7x20", "0+1x20"),
        "KymoProcessesUnwatched": ("omitted_processes", "0x20", "1x20", 'regions{state="unreadable"}', "0x20"),
    }
    assert set(cases) == set(re.findall(r"alert: (\w+)", rules.read_text()))
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    tests = []
    for alert, (name, healthy, troubled, *same) in cases.items():
        for values, expected in (healthy, []), (troubled, [{"labels": f'{{alertname="{alert}"}}', "value": 1}]):
            series = [{"series": f"kymo_{pair[0]}", "values": pair[1]} for pair in ((name, values), same) if pair]
            check = {"expr": firing, "eval_time": "20m", "exp_samples": expected}
            tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [check]})
    for group, count in (127, 1), (128, 0), (199, 0), (255, 0):
        series = [{"series": f'kymo_executor_seconds_total{{mode="run", executor="group {group}"}}', "values": "0+60x20"}]
        expected = [{"labels": '{alertname="KymoExecutorSaturated"}', "value": 1}] * count
        tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [{"expr": firing, "eval_time": "20m", "exp_samples": expected}]})
    Path("tests.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": tests}))
    run("promtool", "test", "rules", "tests.yml")
    assert set(re.findall(r"kymo_\w+", rules.read_text())) <= set(re.findall(r"# TYPE (\w+)", printed().text.decode()))
