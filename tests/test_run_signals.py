"""Under kymo run each signal arrives once, and nothing that holds kymo up holds the program up."""

import contextlib
import ctypes
import fcntl
import os
import pty
import re
import resource
import signal
import termios
import time
from signal import SIGCONT, SIGHUP, SIGINT, SIGRTMIN, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2

import pytest
from running import SLOWNESS, THRESHOLD, stalls_in
from supervising import FROM_SHELL, STEERED, SUPERVISED, Service, either_way, kymo_run, state_of
from tools import eventually, report

# Half of the time in which kymo takes signals to several processes for one.
PROMPT_SECONDS = 0.05

# Before Linux 6.15, a supervisor may take the command's status before kymo sees it.
KILLED = ["killed"] + ["dead"] * (tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15))


@contextlib.contextmanager
def catching(*before, **options):
    with Service(*before, *kymo_run(), STEERED, **options) as service:
        service.ask("catch")
        yield service


def queue(pid, number, value):
    assert ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_void_p(value)) == 0


def sent_one_by_one(service, pids, number):
    """Gives what arrived. It tries again if the machine held this sender up."""
    while True:
        start = time.monotonic()
        service.signal_each(pids, number)
        was_prompt = time.monotonic() - start < PROMPT_SECONDS
        taken = service.take_signals()
        if was_prompt:
            return taken


@either_way
@pytest.mark.parametrize("move", ["pid", "setsid", "setpgid"], ids=["stays", "setsid", "setpgid"])
def test_a_signal_arrives_once_however_it_is_sent(way, move):
    with catching(*way) as service:
        service.ask(move)
        service.send_signal(SIGHUP)
        assert service.take_signals() == [SIGHUP]
        os.killpg(service.pid, SIGINT)
        assert service.take_signals() == [SIGINT]
        main, *others = service.processes()
        assert len(others) == (3 if way is FROM_SHELL else 1)
        assert sent_one_by_one(service, [main, *others], SIGTERM) == [SIGTERM]
        assert sent_one_by_one(service, [*others, main], SIGUSR1) == [SIGUSR1]
        assert sent_one_by_one(service, [*others[:0:-1], main, others[0]], SIGRTMIN) == [SIGRTMIN]
        service.ask("signal_group", SIGUSR2)
        assert service.take_signals() == [SIGUSR2]
        service.tell("exit", 7)
        assert service.finish() == 7
    assert report("run.kymo")["processes"][0]["ended"] == "exited"


def test_a_signal_to_the_group_does_not_hide_a_later_one_to_the_pid():
    with catching(*FROM_SHELL) as service:
        os.killpg(service.pid, SIGINT)
        assert service.take_signals() + service.take_signals() == [SIGINT]
        service.send_signal(SIGINT)
        assert service.take_signals() == [SIGINT]


@either_way
def test_a_burst_of_real_time_signals_keeps_its_values_and_order(way):
    with catching(*way) as service:
        for value in range(1, 5001):
            queue(service.pid, SIGRTMIN, value)
        assert service.take_signals() == [(SIGRTMIN, value) for value in range(1, 5001)]


@either_way
@pytest.mark.parametrize("count", [1, 1500])
def test_real_time_signals_to_the_pid_and_the_group_add_up(way, count):
    with catching(*way) as service:
        for value in range(1, count + 1):
            queue(service.pid, SIGRTMIN, value)
            os.killpg(service.pid, SIGRTMIN)
            os.kill(service.pid, SIGRTMIN)
        taken = service.take_signals()
        assert taken.count(SIGRTMIN) == 2 * count
        assert [each for each in taken if each != SIGRTMIN] == [(SIGRTMIN, value) for value in range(1, count + 1)]


def test_a_burst_to_the_group_is_not_passed_on():
    with catching(*FROM_SHELL) as service:
        (command,) = service.named("steered")
        os.kill(command, SIGSTOP)
        eventually(lambda: state_of(command) == "T")
        for _ in range(5000):
            os.killpg(service.pid, SIGRTMIN)
        os.kill(command, SIGCONT)
        assert service.take_signals() == [SIGCONT] + [SIGRTMIN] * 5000


def test_a_stopped_group_goes_on_when_only_its_leader_is_told_to():
    with catching(*FROM_SHELL) as service:
        os.killpg(service.pid, SIGSTOP)
        eventually(lambda: [state_of(pid) for pid in service.processes()].count("T") == 3)
        service.send_signal(SIGCONT)
        assert service.take_signals() == [SIGCONT]
        os.killpg(service.pid, SIGINT)
        assert service.take_signals() == [SIGINT]


def test_kymos_own_limit_on_processor_time_is_not_the_programs():
    with catching(*FROM_SHELL) as service:
        resource.prlimit(service.pid, resource.RLIMIT_CPU, (0, resource.RLIM_INFINITY))
        # The kernel raises the limit as it sends the signal. New processes give kymo work.
        while resource.prlimit(service.pid, resource.RLIMIT_CPU)[0] == 0:
            service.ask("spawn", 20)
        assert signal.SIGXCPU not in service.take_signals()


@either_way
def test_a_signal_to_the_parent_reaches_whoever_started_kymo(way):
    heard = []
    before = signal.signal(SIGUSR1, lambda number, _: heard.append(number))
    try:
        with catching(*way) as service:
            service.ask("signal_parent", SIGUSR1)
            assert service.take_signals() == [] and eventually(lambda: heard) == [SIGUSR1]
    finally:
        signal.signal(SIGUSR1, before)


def test_a_command_that_leaves_a_scripts_group_gets_none_of_its_signals():
    script = ["sh", "-c", 'trap : INT; "$@"', "-"]
    with catching(*script, *FROM_SHELL) as service:
        service.ask("setsid")
        os.killpg(service.pid, SIGINT)
        os.kill(service.named("kymo")[0], SIGHUP)
        service.hear()
        assert service.signals == [SIGHUP]


def test_a_program_that_suspends_itself_gives_the_terminal_back():
    keys, terminal = pty.openpty()
    # With job control the shell goes on when its job stops, and says which signal did that.
    script = ["bash", "-mc", '"$@"; echo done $?; fg >&2', "-"]
    with Service(*script, *FROM_SHELL, *kymo_run(), STEERED, stderr=terminal, preexec_fn=lambda: take_terminal(terminal)) as service:
        assert service.ask("raise", SIGTSTP) == 128 + SIGTSTP
        assert service.hear() == 0
        service.tell("exit", 7)
        assert service.finish() == 7
    os.close(keys)
    os.close(terminal)


def take_terminal(terminal):
    signal.signal(SIGTSTP, signal.SIG_DFL)
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


@contextlib.contextmanager
def useless_stream(kind):
    reader, writer = pty.openpty() if kind == "stopped_terminal" else os.pipe()
    with open(reader, "rb") as reading, open(writer, "wb"):
        if kind == "stopped_terminal":
            termios.tcflow(writer, termios.TCOOFF)
        elif kind == "closed_pipe":
            reading.close()
        else:
            os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
            os.set_blocking(writer, kind == "full_pipe")
        yield reading, writer


@either_way
@pytest.mark.parametrize("kind", ["full_pipe", "full_pipe_that_does_not_block", "closed_pipe", "stopped_terminal"])
def test_standard_error_holds_nothing_up(way, kind):
    with useless_stream(kind) as (_, errors), Service(*way, *kymo_run(), STEERED, stderr=errors) as service:
        service.warm_up()
        service.ask("sleep", 300)
        service.ask("sleep", 300)
        service.warm_up()
        service.terminate()
        assert service.wait(60) == -SIGTERM
        eventually(lambda: os.path.exists("run.kymo") and report("run.kymo")["processes"][0]["ended"] in KILLED)
    assert len(stalls_in(report("run.kymo", *THRESHOLD), "sleep_a_while")) == 2


def test_a_full_standard_error_does_not_hold_up_a_restart():
    with useless_stream("full_pipe") as (_, errors), Service(*SUPERVISED, *kymo_run(), STEERED, stderr=errors) as service:
        service.warm_up()
        service.signal_each(service.processes(), SIGTERM)
        assert service.finish() == -SIGTERM
    assert report("run.kymo")["processes"][0]["ended"] in KILLED


def test_a_slow_reader_gets_the_whole_report_once():
    with useless_stream("full_pipe") as (reading, errors), Service(*FROM_SHELL, *kymo_run(), STEERED, stderr=errors) as service:
        service.warm_up()
        service.ask("sleep", 300)
        service.tell("exit", 7)
        assert service.wait(60) == 7
        os.read(reading.fileno(), fcntl.fcntl(errors, fcntl.F_GETPIPE_SZ))
        service.finish()
        text = reading.read1(1 << 20).decode()
    assert text.startswith("kymo: steered[") and text.count("kymo: steered[") == text.count("Stalls: ") == 1


@either_way
def test_a_stopped_watcher_holds_nothing_up(way):
    with Service(*way, *kymo_run(), STEERED) as service:
        service.warm_up()
        (watcher,) = service.named("kymo")
        os.kill(watcher, SIGSTOP)
        assert service.ask("spawn", 2000 // SLOWNESS) == 2000 // SLOWNESS and state_of(watcher) == "T"
        os.kill(watcher, SIGCONT)
        service.warm_up()
        service.tell("exit", 7)
        assert service.finish() == 7
    assert report("run.kymo")["processes"][0]["ended"] == "exited"
