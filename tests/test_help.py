"""The help, its examples and the man page."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helps import COMMANDS, help_of, options_of
from rtems import console_log, dump
from running import connect, free_port
from servers import record_server
from tools import BUILD, KYMO, ROOT, eventually, kymo, run, started


def examples_of(command):
    return re.findall(r"^  (kymo .*)", help_of(command).split("Examples:")[1], re.M)


def test_help_with_a_command_is_that_commands_help():
    for command in COMMANDS:
        assert run(KYMO, "help", command).stdout.decode() == help_of(command)
    assert run(KYMO, "help").stdout == run(KYMO, "help", "help").stdout == run(KYMO, "--help").stdout
    assert '"frob"' in run(KYMO, "help", "frob", status=2).stderr
    assert '"top" follows' in run(KYMO, "help", "run", "top", status=2).stderr


def stand_in_for_servers():
    """The real ones would listen on every interface."""
    os.mkdir("bin")
    for name in "redis-server", "nginx", "python3":
        Path("bin", name).write_text(f"#!/bin/sh\nexec {sys.executable} -ISc 'import select; select.select([], [], [], 0.01)'\n")
        Path("bin", name).chmod(0o755)
    return {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}"}


def run_example(line, live, dead, env):
    stream = dump()
    with record_server(bytes(stream)) as (port, _):
        own_port = free_port()
        places = {"4242": str(live.pid), "pid:4242": live.source, "pid:4243": dead.source, "tcp://board:1234": f"tcp://127.0.0.1:{port}"}
        places |= {"board": "127.0.0.1", "1234": str(port), "127.0.0.1:9464": f"127.0.0.1:{own_port}"}
        words = shlex.split(line)[1:]
        # No example may reach a host, a port or a process that is not the test's.
        assert all(word in places for word in words if re.search(r":|\d\.\d", word))
        assert words[0] != "rtems-record-lttng" or "console.log" in words or "-H board -p 1234" in line
        command = [KYMO, *(places.get(word, word) for word in words)]

        if "--listen" in words:
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
                try:
                    with connect(own_port) as client:
                        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
                        assert b"parser" in client.makefile("rb").read()
                finally:
                    server.kill()
        elif words[0] == "attach":
            assert run(*command, "--duration", "200ms", status=None).returncode in (0, int("--fail-on-stall" in words))
        elif "--follow" in words:
            with subprocess.Popen(command) as follower:
                try:
                    eventually(lambda: os.environ["KYMO_DIR"] in Path(f"/proc/{follower.pid}/maps").read_text())
                finally:
                    live.kill()
                assert follower.wait(60) == 0
        else:
            # A busy machine can make a stall of anything.
            result = run(*command, env=env, status=None)
            failed_check = 1 if "no loop was watched" in result.stderr else 4
            assert result.returncode in (0, failed_check * ("--fail-on-stall" in words)), (line, result.stderr)
            assert result.stdout or "-o" in words or words[0] in ("run", "rtems-record-lttng"), line
    if "-o" in words:
        assert os.path.getsize(words[words.index("-o") + 1]) > 0


@pytest.mark.parametrize("command", COMMANDS)
def test_every_example_runs(command):
    env = stand_in_for_servers()
    Path("console.log").write_text(console_log(dump(), compress=True))
    for elf in "firmware.elf", "application.exe":
        shutil.copy(BUILD / "tests/watched", elf)
    with started("watched", "idle", "culprit") as dead:
        dead.kill()
    with started("watched", "counted", "culprit") as live:
        live.stdin.write(b"\n")
        live.stdin.flush()
        assert live.stdout.readline()
        live.send_signal(signal.SIGSTOP)
        kymo("save", live.source, "-o", "server.kymo")
        shutil.copy("server.kymo", "next.kymo")
        assert len(examples_of(command)) >= 2
        for line in examples_of(command):
            assert line.split()[1] == command
            run_example(line, live, dead, env)


def manual():
    result = run("man", "--warnings=w", "-l", BUILD / "kymo.1", env={"MANWIDTH": 200, "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return result.stdout.decode()


def test_the_man_page_has_all_that_the_help_has():
    page = manual()
    assert run(KYMO, "--version").stdout.decode().strip() in page and "@" not in page
    sections = re.split(r"^   kymo (\S+)\n", page.split("\nEXIT STATUS")[0], flags=re.M)
    assert sections[1::2] == COMMANDS
    for command, section in zip(COMMANDS, sections[2::2]):
        said = help_of(command).replace("Usage:", "").replace("Options:", "")
        assert section.split() == said.split() and options_of(command)


def test_the_man_page_has_every_exit_status_and_variable():
    page = manual()
    statuses = re.search(r"enum exit_status \{(.*?)\}", (ROOT / "src/cli/command.h").read_text(), re.S)[1].split(",")
    assert re.findall(r"^ {7}(\d) ", page.split("\nEXIT STATUS")[1], re.M) == [str(number) for number in range(len(statuses))]
    read = {name for path in (ROOT / "src").rglob("*.[ch]") for name in re.findall(r'(?:getenv\(|_VARIABLE |(?="\w+_PID"))"(\w+)"', path.read_text())}
    environment = re.search(r"^ENVIRONMENT\n(.*?)^\S", page, re.M | re.S)[1]
    assert set(re.findall(r"^ {7}([A-Z_]{2,})\b", environment, re.M)) == read - {"PATH", "KYMO_RUN", "DEBUGINFOD_URLS"}
