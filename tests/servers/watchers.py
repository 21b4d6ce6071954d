"""The ways for kymo to watch a server. Each starts it, yields, stops it, and fills in what kymo saw."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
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
    live_lines: list[str] = field(default_factory=list)


Watcher = Callable[[Path, Launch], contextlib.AbstractContextManager[Watch]]


@contextlib.contextmanager
def kymo_run(kymo: Path, launch: Launch) -> Iterator[Watch]:
    log, recording = launch.folder / "output", launch.folder / "server.kymo"
    words = [*as_user(launch.kymo_uid), str(kymo), "run", "-o", str(recording), "--"]
    if launch.server_uid != launch.kymo_uid:
        words += as_user(launch.server_uid)
    command = f"exec {shlex.join(words)} {launch.command} </dev/null >>output 2>&1"
    with subprocess.Popen(command, shell=True, cwd=launch.folder, env=launch.environment, start_new_session=True) as process:
        try:
            watch = Watch(lambda: process.poll() is None)
            yield watch
            if not watch.is_running():
                raise Failure(f"it ended early, with status {process.returncode}")
            process.send_signal(launch.stop)
            if process.wait(PATIENCE_SECONDS) not in (0, -launch.stop, 128 + launch.stop):
                raise Failure(f"it ended with status {process.returncode}")
        finally:
            # The pid names our own process group only until it is reaped.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    watch.report = json.loads(subprocess.check_output([kymo, "report", "--json", recording]))
    watch.live_lines = [line for line in log.read_text(errors="replace").splitlines() if "kymo: " in line and " stalled for " in line]
