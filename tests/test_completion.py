"""Completion, by pressing Tab in real shells."""

import os
import re
import select
import subprocess
from pathlib import Path

import pytest
from helps import COMMANDS, options_of
from tools import BUILD, ROOT, run, started

# Each binds Ctrl-T to print the line as it stands, and to clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """. /usr/share/bash-completion/bash_completion
        show() { printf '<<%s>>\\n' "$READLINE_LINE"; READLINE_LINE=; }; bind -x '"\\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        """fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath); autoload compinit; compinit -uD; bindkey -e
        show() { printf '<<%s>>\\n' "$BUFFER"; BUFFER=; zle reset-prompt }; zle -N show; bindkey '^T' show""",
    ),
}
TYPED = {
    "kymo rep": "kymo report",
    "kymo --v": "kymo --version",
    "kymo help conv": "kymo help convert",
    "kymo report --fa": "kymo report --fail-on-stall",
    "kymo print --fa": "kymo print --fa",
    "kymo report ser": "kymo report server.kymo",
    "kymo report two": "kymo report two\\ words.kymo",
    "kymo report --stall 1s ser": "kymo report --stall 1s server.kymo",
    "kymo report --stall ser": "kymo report --stall ser",
    "kymo print server.kymo ser": "kymo print server.kymo ser",
    "kymo report pid:1 -e ser": "kymo report pid:1 -e server.kymo",
    "kymo report --elf=ser": "kymo report --elf=server.kymo",
    "kymo report pi": "kymo report pid:PID",
    "kymo top pid:": "kymo top pid:PID",
    "kymo clean ": "kymo clean pid:PID",
    "kymo convert x --to pe": "kymo convert x --to perfetto",
    "kymo convert x --to=h": "kymo convert x --to=html",
    "kymo run --events=locks,so": "kymo run --events=locks,sockets",
    "kymo run --events he": "kymo run --events heap",
    "kymo run --events=heap -- only-in-t": "kymo run --events=heap -- only-in-this-test",
    "kymo run --stall 1s only-in-t": "kymo run --stall 1s only-in-this-test",
    "kymo run --events=heap -- kymo rep": "kymo run --events=heap -- kymo report",
}


@pytest.fixture
def installed():
    """The shells find the scripts by themselves, where make install puts them."""
    prefix = Path("prefix").resolve()
    run("cmake", "--install", BUILD, "--prefix", prefix)
    for name in "server.kymo", "two words.kymo", "prefix/bin/only-in-this-test":
        Path(name).touch(0o755)
    home = {"HOME": str(prefix), "XDG_CONFIG_HOME": str(prefix), "XDG_DATA_HOME": str(prefix), "INPUTRC": os.devnull}
    return home | {"PATH": f"{prefix}/bin:/usr/bin:/bin", "XDG_DATA_DIRS": f"{prefix}/share", "TERM": "dumb"}


@pytest.fixture
def expected():
    with started("watched", "idle", "culprit") as process:
        yield {typed: line.replace("PID", str(process.pid)) for typed, line in TYPED.items()}


def press(keyboard, keys):
    """Gives the line that the shell shows for them, once it is at its prompt again."""
    os.write(keyboard, keys.encode())
    screen = b""
    while not (shown := re.search(rb"<<(.*?)>>.*\[ready\]", screen, re.S)):
        assert select.select([keyboard], [], [], 60)[0], screen
        screen += os.read(keyboard, 4096)
    return shown[1].decode().rstrip()


@pytest.mark.parametrize("command, settings", SHELLS.values(), ids=SHELLS)
def test_tab_completes(installed, expected, command, settings):
    Path("prefix/settings").write_text(settings + "\nPS1='[ready]'; echo '<<set>>'\n")
    keyboard, terminal = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(["setsid", "--ctty", *command], env=os.environ | installed, **streams) as shell:
        try:
            assert press(keyboard, ". prefix/settings\n") == "set"
            assert {typed: press(keyboard, f"{typed}\t\x14") for typed in expected} == expected
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)


def test_fish_completes(installed, expected):
    script = "for line in $argv; complete --escape -C $line; echo ---; end"
    answers = run("fish", "-c", script, *expected, env=installed).stdout.decode().split("---\n")
    for (typed, line), answer in zip(expected.items(), answers):
        offered = {typed[: typed.rindex(" ") + 1] + each.split("\t")[0] for each in answer.splitlines()}
        # Fish also offers words that only contain what was typed.
        assert {each for each in offered if each.startswith(typed)} == {line} - {typed}


def test_bash_offers_every_command_and_each_ones_options(installed):
    script = f""". /usr/share/bash-completion/bash_completion; . "{ROOT}/packaging/completion.bash"
        for COMP_LINE; do
            read -ra COMP_WORDS <<<"$COMP_LINE"; [[ $COMP_LINE == *' ' ]] && COMP_WORDS+=('')
            COMP_POINT=${{#COMP_LINE}} COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _kymo kymo "${{COMP_WORDS[-1]}}"; echo "${{COMPREPLY[*]}}"
        done"""
    wanted = {"kymo ": [*COMMANDS, "help"]} | {f"kymo {command} -": [*options_of(command), "--help"] for command in COMMANDS}
    lines = run("bash", "-c", script, "bash", *wanted, env=installed).stdout.decode().splitlines()
    assert [line.split() for line in lines] == list(wanted.values())
