"""The example file server."""

import contextlib
import os
import random
import resource
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.tools import BUILD, by_name, eventually, report, run

SERVER = BUILD / "examples/file_server"
LARGE = random.Random(1).randbytes(1_000_003) * 12


@pytest.fixture(autouse=True)
def site(own_folder):
    Path("site/inner").mkdir(parents=True)
    for name in "site/index.html", "site/inner/a b.txt", "site/.hidden", "secret":
        Path(name).write_text(name)


@contextlib.contextmanager
def serving(*options):
    with subprocess.Popen([SERVER, *options, "site"], stdout=subprocess.PIPE, text=True) as server:
        try:
            host, port = server.stdout.readline().removeprefix("http://").rstrip("/\n").split(":")
            assert host == "127.0.0.1"
            server.address = host, int(port)
            yield server
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()


class Client:
    def __init__(self, server, sent=b""):
        self.socket = socket.create_connection(server.address, timeout=60)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(sent)

    def head(self):
        status = int(self.stream.readline().split()[1])
        lines = iter(lambda: self.stream.readline().decode().strip(), "")
        return status, dict(line.split(": ") for line in lines)

    def reply(self):
        status, headers = self.head()
        return status, self.stream.read(int(headers["Content-Length"]))

    def close(self):
        self.stream.close()
        self.socket.close()


def get(path, method="GET", more=""):
    return f"{method} {path} HTTP/1.1\r\nHost: test\r\n{more}\r\n".encode()


def descriptors(server):
    return len(os.listdir(f"/proc/{server.pid}/fd"))


def test_pipelined_requests_on_several_groups_and_their_report():
    with open("site/large", "wb", buffering=0) as large:
        large.write(LARGE)
        # Out of the page cache, so that its reads must wait.
        os.fsync(large.fileno())
        os.posix_fadvise(large.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    Path("site/empty").touch()
    requests = get("/", "HEAD") + get("/large") + get("/none") + get("/empty") + get("/inner/a%20b.txt?x=/..") * 300
    with serving("-g", "2", "-o", "served.kymo") as server:
        for client in [Client(server, requests + get("/", more="connection: Close\r\n")) for _ in range(2)]:
            headers = {"Content-Type": "text/html", "Content-Length": "15", "Connection": "keep-alive"}
            assert client.head() == (200, headers)
            assert [client.reply() for _ in range(3)] == [(200, LARGE), (404, b""), (200, b"")]
            assert {client.reply() for _ in range(300)} == {(200, b"site/inner/a b.txt")}
            assert client.reply() == (200, b"site/index.html")
            assert client.stream.read() == b""
            client.close()
    recorded = report("served.kymo")
    assert by_name(recorded["tasks"])["connection"]["runs"] >= 2
    assert by_name(recorded["tasks"])["acceptor"]["runs"] >= 1
    assert {"group 0", "group 1"} <= set(by_name(recorded["executors"]))


def test_only_plain_files_beneath_the_folder_are_served():
    secret = Path("secret").resolve()
    for link, target in {"up": "../secret", "absolute": secret, "parent": "..", "near": "index.html"}.items():
        Path("site", link).symlink_to(target)
    os.mkfifo("site/fifo")
    with serving() as server:
        client = Client(server)
        outside = "../secret", "%2e%2e%2fsecret", "inner/../../secret", secret, "up", "absolute", "parent/secret"
        for path in *outside, ".hidden", "fifo", "inner":
            client.socket.sendall(get(f"/{path}"))
            assert client.reply() == (404, b""), path
        client.socket.sendall(get("/near"))
        assert client.reply() == (200, b"site/index.html")


def test_bad_requests_are_refused_and_end_their_connection():
    statuses = {
        b"\r\n\r\n": 400,
        b"GET /\r\n\r\n": 400,
        b"GET / HTTP/9\r\n\r\n": 400,
        b"GET /none HTTP/1.0\r\n\r\n": 404,
        get("index.html"): 400,
        get("/%"): 400,
        get("/%00"): 400,
        get("/\0"): 400,
        get("/", more="no colon\r\n"): 400,
        get("/", more="Content-Length : 5\r\n"): 400,
        get("/", more="Content-Length: 05\r\n"): 413,
        get("/", more="Transfer-Encoding: chunked\r\n"): 413,
        get("/" + "a/" * 2000): 414,
        get("/", more=f"Long: {'a' * 50_000}\r\n"): 431,
        get("/", "POST"): 501,
    }
    with serving() as server:
        for request, status in statuses.items():
            client = Client(server, request + get("/"))
            assert (client.reply(), client.stream.read()) == ((status, b""), b""), request[:50]
            client.close()


def test_slow_clients_are_dropped():
    Path("site/large").write_bytes(LARGE)
    with serving("-t", "300") as server:
        before = descriptors(server)
        silent, deaf, dripping = Client(server), Client(server, get("/large")), Client(server, b"GET /")
        with contextlib.suppress(ConnectionError):
            eventually(lambda: dripping.socket.sendall(b"a") or select.select([dripping.socket], [], [], 0)[0])
        assert silent.stream.read() == b""
        # The group's io_uring stays.
        eventually(lambda: descriptors(server) <= before + 1)
        assert len(deaf.stream.read()) < len(LARGE)


def test_it_recovers_from_running_out_of_descriptors():
    with serving("-t", "60000") as server:
        first = Client(server, get("/") + get("/none"))
        assert [first.reply()[0], first.reply()[0]] == [200, 404]
        limit = descriptors(server) + 4
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (limit, limit))
        crowd = [Client(server) for _ in range(8)]
        eventually(lambda: descriptors(server) == limit)
        first.socket.sendall(get("/"))
        assert first.reply() == (503, b"")
        last = crowd.pop()
        for client in first, *crowd:
            client.close()
        last.socket.sendall(get("/.hidden"))
        assert last.reply() == (404, b"")
        eventually(lambda: descriptors(server) == limit - 4)
        last.socket.sendall(get("/"))
        assert last.reply() == (200, b"site/index.html")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_shutdown_ends_idle_connections_and_finishes_replies(ending):
    Path("site/large").write_bytes(LARGE)
    with serving("-t", "60000") as server:
        idle, busy = Client(server), Client(server, get("/large"))
        assert busy.head()[0] == 200
        server.send_signal(ending)
        assert idle.stream.read() == b""
        assert busy.stream.read() == LARGE
        busy.close()
        assert server.wait(60) == 0


def test_bad_arguments():
    assert "usage" in run(SERVER, status=2).stderr
    assert "-p takes a number" in run(SERVER, "-p", "65536", "site", status=2).stderr
    assert "IPv4" in run(SERVER, "-a", "nowhere", "site", status=2).stderr
    assert "Not a directory" in run(SERVER, "secret", status=1).stderr
    with serving() as server:
        assert "cannot listen" in run(SERVER, "-p", server.address[1], "site", status=1).stderr
