"""Takes a server through its start, idleness, load, planted stalls and stop, and notes when each was."""

import contextlib
import itertools
import re
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from clients import PATIENCE_SECONDS, Failure
from servers import Plant, Server
from watchers import Watch

PLANTS = 20
FIRST_REQUESTS = 8
# Longer than kymo takes to tell of a hang.
IDLE_SECONDS = 1.2
# Lets the loop get back to its wait.
PAUSE_SECONDS = 0.025


@dataclass(frozen=True)
class Planted:
    plant: Plant
    sent_ns: int
    answered_ns: int


@dataclass
class Timeline:
    """Times are those of CLOCK_MONOTONIC, as in kymo's report."""

    starts_ns: dict[str, int] = field(default_factory=lambda: {"start": 0})
    planted: list[Planted] = field(default_factory=list)

    def begin(self, phase: str) -> None:
        self.starts_ns[phase] = time.monotonic_ns()

    def phase_at(self, ns: int) -> str:
        return [phase for phase, start_ns in self.starts_ns.items() if start_ns <= ns][-1]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def drive(server: Server, watch: Watch, port: int, folder: Path, environment: dict[str, str]) -> Timeline:
    """Returns when the server is due to be stopped."""

    def ask_once(request: str) -> None:
        with contextlib.closing(server.client(port, folder)) as client:
            client.ask(request)

    timeline = Timeline()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with contextlib.suppress(ConnectionError):
            ask_once(server.ping)
            break
        if not watch.is_running() or time.monotonic() > deadline:
            raise Failure("it did not start")
        time.sleep(PAUSE_SECONDS)
    watch.on_start()
    for _ in range(FIRST_REQUESTS):
        ask_once(server.ping)
        time.sleep(PAUSE_SECONDS)

    timeline.begin("idle")
    time.sleep(IDLE_SECONDS)
    for request in server.harmless_requests:
        ask_once(request)
        time.sleep(PAUSE_SECONDS)

    timeline.begin("load")
    load = subprocess.run(f"exec {server.load} 2>&1", shell=True, env=environment, stdout=subprocess.PIPE, text=True, timeout=60)
    # wrk and memcaslap exit with 0 whatever happened.
    if load.returncode or re.search(r"Non-2xx|Socket errors| 0 requests in|Ops: 0 |_ERROR", load.stdout):
        raise Failure(f"the load failed:\n{load.stdout[-1000:]}")
    time.sleep(4 * PAUSE_SECONDS)

    timeline.begin("planting")
    with contextlib.closing(server.client(port, folder)) as client:
        client.ask(server.ping)
        for plant in itertools.islice(itertools.cycle(server.plants), PLANTS):
            time.sleep(PAUSE_SECONDS)
            sent_ns = time.monotonic_ns()
            client.ask(plant.request)
            timeline.planted.append(Planted(plant, sent_ns, time.monotonic_ns()))
        time.sleep(PAUSE_SECONDS)
    time.sleep(PAUSE_SECONDS)
    timeline.begin("stop")
    return timeline
