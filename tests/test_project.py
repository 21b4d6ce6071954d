"""The demo, the folders, and getting the packages that the build needs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from tools import BUILD, ROOT, by_name, ctf_of, report, run


def test_the_demo_names_its_slow_handler():
    with subprocess.Popen([BUILD / "kymo", "run", "-o", "demo.kymo", "--", BUILD / "examples/server", "saved.kymo"], stdout=subprocess.PIPE) as server:
        try:
            run(BUILD / "examples/load", stdin=server.stdout)
            assert server.wait(60) == 0
        finally:
            server.kill()
    result = report("demo.kymo")
    assert [stall["task"] for stall in result["stalls"]].count("export_report") == 4
    assert any("serve_export at server.c" in frame for stall in result["stalls"] for frame in stall["stack"])
    assert by_name(result["tasks"])["status"]["runs"] == by_name(report("saved.kymo")["tasks"])["status"]["runs"] == 39996
    assert sum('next_comm = "export_report"' in fields for *_, fields in ctf_of("demo.kymo")[0]) >= 1


def test_each_folder_uses_only_those_before_it():
    allowed = {"format": set(), "core": {"format"}, "port": {"format", "core", "port/firmware"}, "fiber": {"format", "core"}}
    allowed["port"].add("idle")
    allowed |= {"idle": {"format"}, "agent": {"format", "idle", "port/agent", "agent/events"}, "adapters": {"adapters/uv", "core"}}
    stages = ["format", *(f"host/{name}" for name in "util model proc region input decode symbols profile sampler export top run".split()), "cli"]
    allowed |= {stage: set(stages[:index]) for index, stage in enumerate(stages) if index}
    allowed["host/sampler"].add("idle")
    for folder, others in allowed.items():
        texts = [path.read_text() for path in (ROOT / "src" / folder).rglob("*.[ch]")]
        used = {re.sub("(host/(export|sampler|symbols))/.*", r"\1", name) for text in texts for name in re.findall(r'#include "([\w/]+)/\w+\.\w+"', text)}
        assert texts and used <= others | {folder}, folder


def test_the_report_and_top_read_only_the_model():
    for folder in "host/export/report", "host/top":
        assert {name.split("/")[1] for name in included_by(folder, "host/")} <= {"util", "model", "export", "top"}


def included_by(folder, prefix):
    texts = [path.read_text() for path in (ROOT / "src" / folder).rglob("*.[ch]")]
    return {name for text in texts for name in re.findall(rf'#include "({prefix}[^"]*)"', text)}


def test_the_agent_and_the_fibers_reach_the_recorder_through_one_header_each():
    assert included_by("agent", "(?:core|port)") == {"port/agent/agent.h"}
    assert included_by("fiber", "(?:core|port)") == {"core/runtime.h"}


def test_the_agent_sees_nothing_of_the_core_even_through_that_header():
    sources = (ROOT / "src/agent").rglob("*.c")
    needed = run("cc", "-D_GNU_SOURCE", "-MM", f"-I{ROOT}/include", f"-I{ROOT}/src", *sources).stdout.decode()
    assert "src/port/agent/agent.h" in needed and "src/core/" not in needed


def need_packages(*tools, group="product", **options):
    """Runs the script where there is no compiler, and where apt-get only notes its arguments."""
    os.mkdir("bin")
    for tool in "sort", "tr", "env", "dirname":
        os.symlink(shutil.which(tool), f"bin/{tool}")
    scripts = {"id": "echo 1000", "sudo": 'echo sudo >>log; exec "$@"', "apt-get": 'echo "$@" >>log', "unshare": "exit 0"}
    for tool in ("id", *tools):
        Path("bin", tool).write_text(f"#!/bin/sh\n{scripts[tool]}\n")
        Path("bin", tool).chmod(0o755)
    return run(ROOT / "scripts/need-packages", group, env={"PATH": Path("bin").resolve()}, **options)


def test_missing_packages_are_installed_with_sudo():
    need_packages("sudo", "apt-get", stdin=subprocess.DEVNULL)
    log = Path("log").read_text().split()
    assert {"sudo", "install", "gcc", "libdw-dev"} <= set(log) and "babeltrace2" not in log


def test_missing_packages_are_listed_where_there_is_no_apt():
    assert "libdw-dev" in need_packages(stdin=subprocess.DEVNULL, status=1).stderr


@pytest.mark.parametrize("has_namespaces", [False, True])
def test_chromiums_setuid_helper_is_installed_only_for_want_of_user_namespaces(has_namespaces):
    need_packages("sudo", "apt-get", *["unshare"] * has_namespaces, group="test", stdin=subprocess.DEVNULL)
    log = Path("log").read_text().split()
    assert "chromium" in log and ("chromium-sandbox" in log) == (not has_namespaces)


@pytest.mark.parametrize("answer", ["n", "y"])
def test_a_terminal_is_asked_first(answer):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    result = need_packages("sudo", "apt-get", stdin=terminal, status=int(answer == "n"))
    os.close(keyboard)
    os.close(terminal)
    assert b"[Y/n]" in result.stdout and os.path.exists("log") == (answer == "y")
