"""soak.py BUILD [SECONDS]: the example file server, and redis under kymo run, under a light load on loopback.

Fails unless what they and kymo hold is flat after the warm-up, and the reports count what was sent.

- examples/http, recorded: wrk, with 32 connections that pause 32 ms before a request. Every fourth request ends its
  connection. Just one fiber a connection, and at least one run a request.
- redis under kymo run --stall 10ms: Each 0.1 s, 40 writes and a sleep of 15 ms. Each 0.4 s, a BGSAVE. Just one process
  a fork, and at least one run a command and one stall a sleep.

kymo run grows until it holds 1,000 stalls and 256 processes, so the warm-up lasts until both are passed, about two
minutes. Samples follow every 2 s. The soak fails if the median of their last third exceeds that of the first by 128 KiB
of anonymous memory, 1 MiB of resident memory, 4 descriptors, 4 mappings, or 256 KiB of region, spill and memory files.
"""

import contextlib
import json
import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soak_samples import Sampled

CONNECTIONS = 32
STALL = "10ms"
SLEEP_SECONDS = 0.015
ROUND_SECONDS = 0.1
WRITES_A_ROUND = 40
KEYS = 1000
ROUNDS_A_SAMPLE = 20
# kymo run grows until it has the worst 1,000 stalls and 256 processes, so the warm-up passes both.
WARM_STALLS = 1100
WARM_FORKS = 280
LEAST_SAMPLES = 15


@dataclass
class Redis:
    """Waits for each reply, so that each command is at least one run."""

    connection: socket.socket
    commands: int = 0
    sleeps: int = 0
    forks: int = 0

    def ask(self, command: str) -> str:
        self.connection.sendall(f"{command}\r\n".encode())
        self.commands += 1
        with self.connection.makefile() as replies:
            reply = replies.readline().strip()
        if not reply.startswith(("+", "-ERR Background save already")):
            sys.exit(f"redis answered {command} with {reply!r}")
        return reply

    def play_round(self) -> None:
        for _ in range(WRITES_A_ROUND):
            self.ask(f"SET key{self.commands % KEYS} {self.commands:064}")
        self.ask(f"DEBUG SLEEP {SLEEP_SECONDS}")
        self.sleeps += 1
        if self.sleeps % 4 == 0:
            self.forks += self.ask("BGSAVE").startswith("+")


@contextlib.contextmanager
def running(*command: object, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def connect(port: int) -> socket.socket:
    for _ in range(3000):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=60)
        time.sleep(0.01)
    sys.exit("redis did not start")


def report(build: Path, recording: Path, *options: str) -> Any:
    return json.loads(subprocess.check_output([build / "kymo", "report", "--json", *options, recording]))


def check_count(what: str, counted: int, least: int, most: int | None) -> bool:
    is_right = least <= counted and (most is None or counted <= most)
    sent = f"at least {least}" if most is None else str(least) if least == most else f"{least} to {most}"
    print(f"{what:36} {counted:8}  expected {sent}{'' if is_right else '  WRONG'}")
    return is_right


def check_server(found: Any, wrk_output: str) -> list[bool]:
    counts = re.search(r"(\d+) requests in.*?(\d+) connections closed", wrk_output, re.DOTALL)
    if not counts or "Non-2xx" in wrk_output or "Socket errors" in wrk_output:
        sys.exit(f"wrk met errors:\n{wrk_output}")
    # wrk tries the address once, and replaces each connection that closes.
    requests, connections = int(counts[1]), 1 + CONNECTIONS + int(counts[2])
    (runs,) = [task["runs"] for task in found["tasks"] if task["name"] == "connection"]
    # Each fiber takes a stack from a new arena or shares an old one. The acceptor is one of them.
    fibers = found["stack_pool"]["arena_mappings"] + found["stack_pool"]["shared_stacks"] - 1
    return [
        check_count("server: fibers, one a connection", fibers, connections, connections),
        # A fiber also runs to begin and to see its connection end.
        check_count("server: runs, one a request", runs, requests, requests + 2 * connections + CONNECTIONS),
    ]


def check_redis(found: Any, redis: Redis) -> list[bool]:
    processes = len(found["processes"]) + found.get("processes_left_out", 0)
    return [
        check_count("redis: processes, one a fork", processes - 1, redis.forks, redis.forks),
        # Its timers run too, and a busy machine adds stalls.
        check_count("redis: runs, one a command", sum(task["runs"] for task in found["tasks"]), redis.commands, None),
        check_count("redis: stalls, one a sleep", found["stall_count"], redis.sleeps, None),
    ]


def drive(redis: Redis, sampled: list[Sampled], wrk: "subprocess.Popen[str]") -> None:
    start = time.monotonic()
    while wrk.poll() is None:
        next_round = time.monotonic() + ROUND_SECONDS
        redis.play_round()
        if redis.sleeps % ROUNDS_A_SAMPLE == 0 and redis.sleeps >= WARM_STALLS and redis.forks >= WARM_FORKS:
            if not sampled[0].samples:
                print(f"Warm after {time.monotonic() - start:.0f} s", flush=True)
            for each in sampled:
                each.sample()
        time.sleep(max(0, next_round - time.monotonic()))


def soak(build: Path, scratch: Path, seconds: int) -> bool:
    regions = scratch / "regions"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("KYMO_")}
    environment["KYMO_DIR"] = str(regions)
    (scratch / "index.html").write_bytes(bytes(range(256)) * 4)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    file_server = [build / "examples/file_server", "-o", scratch / "server.kymo", scratch]
    watched_redis = [build / "kymo", "run", "--stall", STALL, "-o", scratch / "redis.kymo", "--", "redis-server"]
    watched_redis += ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", scratch]
    watched_redis += ["--enable-debug-command", "local"]
    load = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s", "-s", Path(__file__).with_suffix(".lua")]
    with (
        open(build / "soak.log", "w") as log,
        running(*file_server, env=environment, stdout=subprocess.PIPE) as server,
        running(*watched_redis, env=environment, stdout=subprocess.DEVNULL, stderr=log) as kymo,
        connect(port) as connection,
    ):
        assert server.stdout
        redis = Redis(connection)
        redis_pid = int(Path(f"/proc/{kymo.pid}/task/{kymo.pid}/children").read_text().split()[0])
        pids = {"file_server": server.pid, "kymo run": kymo.pid, "redis-server": redis_pid}
        sampled = [Sampled(name, pid, regions) for name, pid in pids.items()]
        with running(*load, server.stdout.readline().strip(), stdout=subprocess.PIPE) as wrk:
            drive(redis, sampled, wrk)
            wrk_output = wrk.communicate()[0]
    if server.returncode != 0 or kymo.returncode != 0:
        sys.exit(f"The server ended with {server.returncode}, and kymo run with {kymo.returncode}: see {log.name}")
    verdicts = check_server(report(build, scratch / "server.kymo"), wrk_output)
    verdicts += check_redis(report(build, scratch / "redis.kymo", "--stall", STALL), redis)
    if len(sampled[0].samples["descriptors"]) < LEAST_SAMPLES:
        sys.exit(f"{seconds} s leave too little after the warm-up")
    print(f"{'Median of a third':26} {'first':>8} {'last':>8} {'peak':>8}")
    return all(verdicts + [each.is_flat() for each in sampled])


def main() -> int:
    build, seconds = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 600
    with tempfile.TemporaryDirectory(prefix="kymo-soak-", dir="/dev/shm") as scratch:
        has_passed = soak(build, Path(scratch), seconds)
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    print(f"All of it took {sum(each.ru_utime + each.ru_stime for each in used) / seconds:.0%} of a processor")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
