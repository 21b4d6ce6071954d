"""The ways for kymo to watch a server. Each starts it, yields, stops it, and fills in what kymo saw."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clients import PATIENCE_SECONDS, Failure
from servers import as_user


@dataclass(frozen=True)
class Launch:
    command: str
    stop: signal.Signals
    folder: Path
    environment: dict[str, str]
    kymo_uid: int
    server_uid: int


@dataclass
class Watch:
    """The report and the live lines are there once the server has stopped."""

    is_running: Callable[[], bool]
    report: Any = None
    # It is called once the server answers.
    on_start: Callable[[], None] = lambda: None
    live_lines: list[str] = field(default_factory=list)


Watcher = Callable[[Path, Launch], contextlib.AbstractContextManager[Watch]]


@contextlib.contextmanager
def started(words: list[str], launch: Launch) -> Iterator[tuple[Watch, int]]:
    """Starts the server after these words, and gives the pid of the first."""
    command = f"exec {shlex.join(words)} {launch.command} </dev/null >>output 2>&1"
    with subprocess.Popen(command, shell=True, cwd=launch.folder, env=launch.environment, start_new_session=True) as process:
        try:
            watch = Watch(lambda: process.poll() is None)
            yield watch, process.pid
            if not watch.is_running():
                raise Failure(f"it ended early, with status {process.returncode}")
            process.send_signal(launch.stop)
            if process.wait(PATIENCE_SECONDS) not in (0, -launch.stop, 128 + launch.stop):
                raise Failure(f"it ended with status {process.returncode}")
        finally:
            # The pid names our own process group only until it is reaped.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def read_results(kymo: Path, launch: Launch, watch: Watch) -> None:
    log = launch.folder / "output"
    watch.report = json.loads(subprocess.check_output([kymo, "report", "--json", launch.folder / "server.kymo"]))
    watch.live_lines = [line for line in log.read_text(errors="replace").splitlines() if "kymo: " in line and " stalled for " in line]


@contextlib.contextmanager
def kymo_run(kymo: Path, launch: Launch) -> Iterator[Watch]:
    words = [*as_user(launch.kymo_uid), str(kymo), "run", "-o", "server.kymo", "--"]
    with started(words + (as_user(launch.server_uid) if launch.server_uid != launch.kymo_uid else []), launch) as (watch, _):
        yield watch
    read_results(kymo, launch, watch)


@contextlib.contextmanager
def kymo_attach(kymo: Path, launch: Launch) -> Iterator[Watch]:
    """It attaches once the server answers, and ends with it."""
    watchers: list[subprocess.Popen[bytes]] = []

    def attach() -> None:
        command = [*as_user(launch.kymo_uid), str(kymo), "attach", str(pid), "-o", "server.kymo"]
        with open(launch.folder / "output", "ab") as log:
            watchers.append(subprocess.Popen(command, cwd=launch.folder, env=launch.environment, stdout=log, stderr=log))
        time.sleep(0.3)

    with started(as_user(launch.server_uid), launch) as (watch, pid):
        watch.on_start = attach
        yield watch
    if watchers[0].wait(PATIENCE_SECONDS):
        raise Failure("kymo attach failed")
    read_results(kymo, launch, watch)
