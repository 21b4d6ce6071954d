"""kymo run --events, on a program with planted counts and on Debian's own servers."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from running import connect, free_port
from tools import BUILD, KYMO, by_name, data_of, events, kymo, report, run

PLANTED = BUILD / "tests/planted"
KEYS = {"locks": {"locks", "conditions"}, "heap": {"heap"}, "sockets": {"sockets"}, "threads": {"thread_counts"}}


def watch(*command, classes="", **options):
    """Gives the JSON report, with the text one under "text"."""
    result = run(KYMO, "run", "--events" + (classes and f"={classes}"), "-o", "out.kymo", "--", *command, **options)
    return report("out.kymo") | {"text": result.stderr, "stdout": result.stdout.decode()}


def only(rows):
    assert len(rows) == 1
    return rows[0]


def function_of(party):
    return party["code"].split(" at ")[0]


def heap_figures(row):
    return row["allocations"], row["allocated_bytes"], row["frees"]


def growth(before, after):
    return tuple(b - a for a, b in zip(heap_figures(before), heap_figures(after)))


@pytest.mark.parametrize("name", KEYS)
def test_only_the_class_that_is_asked_for_is_loaded_and_reported(name):
    result = watch("cat", "/proc/self/maps", classes=name)
    # Out of a folder that others cannot enter, root loads copies, whose names end in a checksum.
    maps = re.sub(r"-[0-9a-f]{8}\.so", ".so", result["stdout"])
    assert set(re.findall(r"libkymo-agent-(\w+)\.so", maps)) == {name}
    assert set().union(*KEYS.values()) & set(result) == KEYS[name]
    listing = run("nm", "-D", "--defined-only", BUILD / f"agent/libkymo-agent-{name}.so").stdout.decode()
    assert "kymo" not in listing and listing.count(" T ") >= 2


def test_lock_waits_are_counted_exactly_with_their_holders():
    result = watch(PLANTED, "contend", 5)
    locks, conditions = by_name(result["locks"]), by_name(result["conditions"])
    assert {name: (row["kind"], row["waits"]) for name, row in (locks | conditions).items()} == {
        "table_lock": ("mutex", 15), "index_lock": ("rwlock", 10), "c11_lock": ("mutex", 5),
        "work_ready": ("condition", 10), "tickets": ("semaphore", 5),
    }
    assert set(conditions) == {"work_ready", "tickets"}
    for row in (locks | conditions).values():
        assert row["wait_ns"] >= 5 * 2_000_000 and row["wait_ns"] > row["max_wait_ns"] >= 2_000_000
        assert sum(place["waits"] for place in row["places"]) == row["waits"] and not row["still_waiting"]
    places = [place for row in locks.values() for place in row["places"]]
    assert {(place["holder"]["tid"], place["holder"]["thread"]) for place in places} == {(locks["c11_lock"]["pid"], "keeper\033[31m")}
    assert {(function_of(place), function_of(place["holder"])) for place in places} == {
        ("want_table", "hold_table"), ("time_out_on_table", "hold_table"),
        ("write_index", "contend"), ("read_index", "contend"), ("want_c11", "contend"),
    }
    assert re.search(r"table_lock +mutex +15 .* keeper.* from hold_table at locks.c:\d+", result["text"])
    assert "\033" not in result["text"]
    address = locks["table_lock"]["address"]
    listed = events("out.kymo")
    assert {event["thread"] for event in listed if event["data"] == address} == {"waiter"}
    assert Counter(event["event"] for event in listed if event["data"] == address) == {
        "THREAD_QUEUE_ENQUEUE": 15, "THREAD_QUEUE_SURRENDER": 10, "THREAD_QUEUE_EXTRACT": 5,
    }


def test_a_deadlock_shows_after_kill_9_and_without_the_binary():
    shutil.copy(PLANTED, "copy")
    result = watch("./copy", "deadlock", classes="locks", status=None)
    waits = [(row["name"], wait) for row in result["locks"] for wait in row["still_waiting"]]
    assert sorted((name, function_of(wait), function_of(wait["holder"]), wait["deadlock"]) for name, wait in waits) == [
        ("index_lock", "write_index", "take_index_then_table", True),
        ("table_lock", "want_table", "hold_table", False),
        ("table_lock", "want_table", "hold_table", True),
    ]
    assert all(wait["thread"] == wait["holder"]["thread"] == "waiter" and wait["wait_ns"] >= 2_000_000 for _, wait in waits)
    assert len(re.findall(r"Deadlock: waiter \(\d+\) had waited .*\n +held by waiter \(\d+\), who took it in ", result["text"])) == 2
    os.remove("copy")
    for row in report("out.kymo")["locks"]:
        assert row["name"].startswith("copy+0x") and row["still_waiting"][0]["holder"]["code"].startswith("copy+0x")


def test_a_crowd_of_locks_is_summed_and_leaves_room_for_a_long_wait():
    locks = by_name(watch(PLANTED, "crowd", 6000, classes="locks")["locks"])
    assert len(locks) == 101 and sum(row["waits"] for row in locks.values()) == 6001
    assert locks["(other)"]["waits"] == 5901 and locks["table_lock"]["waits"] == 1


def test_calls_that_do_not_wait_keep_their_results_and_are_no_waits():
    run(PLANTED, "semantics")
    result = watch(PLANTED, "semantics")
    assert result["locks"] == result["conditions"] == [] and "Contended locks: none" in result["text"]


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_the_heap_is_counted_exactly_although_the_rings_wrap(allocator):
    # Through a shell, since a sanitized kymo cannot itself run on another allocator.
    shell = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {allocator}" MALLOC_CONF=stats_print:true exec "$@"', "sh"]
    before, result = (watch(*shell, PLANTED, "heap", rounds) for rounds in (1000, 6000))
    assert result["lost_events"] > 0
    assert growth(before["heap"][0], result["heap"][0]) == (160_000, 20_000_000, 160_000)
    assert result["heap"][0]["allocations_per_second"] > 160_000 / 240
    if allocator:
        requests = re.search(r"^total:(?: +\d+){5} +(\d+)", result["text"], re.M)[1]
        assert int(requests) >= 192_000
    last = [event for event in events("out.kymo") if event["event"] in ("HEAP_ALLOC", "LENGTH", "HEAP_FREE")]
    assert {data_of(event) for event in last if event["event"] == "LENGTH"} >= {10, 90, 200, 100, 128, 72, 150, 250}
    assert {event["data"] for event in last if event["event"] == "HEAP_ALLOC"} & {event["data"] for event in last if event["event"] == "HEAP_FREE"}


def test_a_forked_child_has_sums_of_its_own():
    before, after = (watch(PLANTED, "fork", rounds, classes="heap")["heap"] for rounds in (100, 200))
    assert [growth(*pair) for pair in zip(before, after)] == [(2400, 300_000, 2400), (1600, 200_000, 1600)]
    assert heap_figures(after[0]) == (4800, 600_000, 4800) and after[0]["pid"] != after[1]["pid"]


def test_only_sockets_count_and_a_reused_number_is_looked_at_again():
    result = watch(PLANTED, "sockets")
    row = only(result["sockets"])
    assert (row["reads"], row["bytes_in"], row["writes"], row["bytes_out"]) == (18, 1031, 18, 1031)
    assert re.search(r"planted +\d+ +18 +1,031 B +18 +1,031 B", result["text"])
    listed = [event for event in events("out.kymo") if not event["event"].startswith(("KYMO", "UPTIME"))]
    for name in "RECV_EXIT", "SEND_EXIT":
        sizes = [data_of(after) for event, after in zip(listed, listed[1:]) if event["event"] == name]
        assert sizes == [2**power for power in range(10)] + [1] * 8


def test_threads_are_counted_however_they_end():
    result = watch(PLANTED, "threads", 10, classes="threads")
    row = only(result["thread_counts"])
    assert (row["created"], row["exited"]) == (41, 40) and result["tasks"] == []
    listed = events("out.kymo")
    created, exited = ([event for event in listed if event["event"] == name] for name in ("THREAD_CREATE", "THREAD_EXIT"))
    assert len(exited) == 40 and {event["data"] for event in exited} <= {event["data"] for event in created}
    assert all(data_of(event) == event["tid"] for event in created + exited)
    assert re.search(r"THREAD_CREATE .*\n.*CALLER +spawn at cases.h", kymo("print", "out.kymo").stdout.decode())


@contextlib.contextmanager
def serving(*command, port):
    """Gives a connection, and stops the server with SIGTERM afterwards."""
    command = [KYMO, "run", "--events", "-o", "out.kymo", "--", *command]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            with connect(port) as connection:
                yield connection
            process.terminate()
            assert process.wait(60) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def converse(connection, request, reply, times=200):
    with connection.makefile("rb") as replies:
        for _ in range(times):
            connection.sendall(request)
            assert replies.read(len(reply)) == reply
    return times * len(request), times * len(reply)


def traffic(result):
    return sum(row["bytes_in"] for row in result["sockets"]), sum(row["bytes_out"] for row in result["sockets"])


def test_redis():
    port = free_port()
    with serving("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", port=port) as connection:
        sizes = converse(connection, b"SET key value\r\n", b"+OK\r\n")
    result = report("out.kymo")
    assert traffic(result) == sizes and only(result["heap"])["allocations"] > 600
    assert only(result["thread_counts"])["created"] >= 3
    assert sum(len(row["still_waiting"]) for row in result["conditions"]) >= 1


def test_memcached():
    port = free_port()
    with serving("memcached", "-u", "nobody", "-l", "127.0.0.1", "-p", port, "-U", 0, "-t", 2, port=port) as connection:
        sizes = converse(connection, b"set key 0 0 5\r\nvalue\r\n", b"STORED\r\n")
    result = report("out.kymo")
    assert traffic(result) == sizes and only(result["thread_counts"])["created"] >= 2 and result["conditions"]


def test_nginx_workers_send_a_file():
    port = free_port()
    Path("page").write_bytes(page := os.urandom(300_000))
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path("nginx.conf").write_text(
        f"{'user root;' if os.getuid() == 0 else ''} daemon off; worker_processes 2; pid pid; events {{}}"
        f"http {{ access_log off; sendfile on; {folders} server {{ listen 127.0.0.1:{port}; root .; }} }}"
    )
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with serving(nginx, "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf", port=port):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://127.0.0.1:{port}/page").read() == page
    result = report("out.kymo")
    assert len(result["sockets"]) == 3 and 300_000 < traffic(result)[1] < 302_000


ECHO_IN_NODE = """
const net = require("net"), fs = require("fs");
const server = net.createServer(peer => peer.pipe(peer)).listen(0, "127.0.0.1", () => {
  const client = net.connect(server.address().port, "127.0.0.1").end(Buffer.alloc(50000)).resume();
  client.on("close", () => server.close(() => {
    for (let i = 0; i < 4; i++) fs.writeSync(fs.openSync("/dev/null", "w"), "no socket, though its number was one's");
    console.log(client.bytesRead);
  }));
});
"""

ECHO_IN_PYTHON = """
import asyncio
async def echo(reader, writer):
    writer.write(await reader.read())
    writer.close()
async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(await asyncio.to_thread(bytes, 50000))
    writer.write_eof()
    print(len(await reader.read()))
asyncio.run(main())
"""


@pytest.mark.parametrize("command", [["node", "-e", ECHO_IN_NODE], [sys.executable, "-c", ECHO_IN_PYTHON]], ids=["node", "python"])
def test_an_interpreter_echoes_to_itself(command):
    result = watch(*command)
    # asyncio also wakes its loop through a socket, a byte at a time.
    assert result["stdout"] == "50000\n" and all(100_000 <= size < 100_020 for size in traffic(result))
    assert only(result["thread_counts"])["created"] >= 1 and only(result["heap"])["allocations"] > 100
