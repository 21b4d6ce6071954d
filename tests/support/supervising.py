"""Starts programs as a shell or a supervisor does, and gives orders to targets/steered.c."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from running import THRESHOLD
from tools import BUILD, KYMO, eventually

STEERED = BUILD / "tests/steered"
PR_SET_CHILD_SUBREAPER = 36

# These words go in front of kymo. The tests themselves may run in a service.
FROM_SHELL = ["env", "-u", "NOTIFY_SOCKET"]


def naming_its_pid(*variables):
    return [*FROM_SHELL, "sh", "-c", f'export {" ".join(name + "=$$" for name in variables)}; exec "$@"', "-"]


SUPERVISED = naming_its_pid("SYSTEMD_EXEC_PID")
either_way = pytest.mark.parametrize("way", [FROM_SHELL, SUPERVISED], ids=["from_shell", "supervised"])


def kymo_run(*options):
    return [KYMO, "run", "-o", "run.kymo", *THRESHOLD, *options, "--"]


def adopt_orphans(adopts=True):
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_long, (adopts, 0, 0, 0))) == 0


def read_proc(pid, name):
    """Empty once the process has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def state_of(pid):
    return read_proc(pid, "stat").rpartition(") ")[2][:1]


def children_of(pid):
    return [int(child) for child in read_proc(pid, f"task/{pid}/children").split()]


class Service(subprocess.Popen):
    """Leads a session. This process adopts its orphans, and so knows all of its processes, as by a cgroup."""

    def __init__(self, *line, **options):
        self.strangers = set(children_of(os.getpid()))
        self.signals = []
        adopt_orphans()
        with open("errors", "wb") as errors:
            defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "start_new_session": True}
            super().__init__(list(map(str, line)), bufsize=0, **defaults | options)

    def __exit__(self, *error):
        def kill_all():
            self.signal_each(pids := self.processes(), signal.SIGKILL)
            return not pids

        eventually(kill_all)
        super().__exit__(*error)
        adopt_orphans(False)
        for pid in set(children_of(os.getpid())) - self.strangers:
            os.waitpid(pid, 0)

    def processes(self):
        """The main one comes first."""
        pids = sorted(set(children_of(os.getpid())) - self.strangers, key=lambda pid: pid != self.pid)
        for pid in pids:
            pids += children_of(pid)
        return [pid for pid in pids if state_of(pid) not in ("", "Z")]

    def named(self, name):
        return [pid for pid in self.processes() if read_proc(pid, "comm") == name + "\n"]

    def signal_each(self, pids, number):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def finish(self):
        """Gives the exit status, once no process is left."""
        status = self.wait(60)
        eventually(lambda: not self.processes())
        return status

    def tell(self, word, number=0):
        self.stdin.write(f"{word} {number}\n".encode())

    def hear(self):
        """Gives an order's result. A signal goes to `signals`, with its value if it has one."""
        assert select.select([self.stdout], [], [], 60)[0], self.signals
        word, *numbers = self.stdout.readline().split()
        if word == b"done":
            return int(numbers[0])
        number, value = map(int, numbers)
        self.signals.append((number, value) if value else number)
        return None

    def ask(self, word, number=0):
        self.tell(word, number)
        while (result := self.hear()) is None:
            continue
        return result

    def warm_up(self):
        """Takes the turns that make a loop of it."""
        for _ in range(5):
            self.ask("sleep", 1)

    def take_signals(self):
        """Gives all since the last call. kymo keeps their order, so none can follow one more to the main pid."""
        self.send_signal(signal.SIGRTMAX)
        while signal.SIGRTMAX not in self.signals:
            self.hear()
        taken, self.signals = self.signals[:-1], []
        return taken
