"""Children, daemons and changes of user."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from running import is_root
from tools import BUILD, KYMO, by_name, data_of, either_path, events, pretended_and_real, pretending, program, report, run, started

NOBODY = 65534
CHILD = 100
AS_FIRST = ["unshare", "-Urpf", "--kill-child"]
AS_ROOT = ["unshare", "--map-root-user", "--map-auto"]


def recorded(source):
    """Gives the data of its events, and the runs of its tasks."""
    tasks = by_name(report(source)["tasks"])
    runs = {name: task["runs"] for name, task in tasks.items() if task["runs"] and name != "(unnamed)"}
    return [data_of(event) for event in events(source) if event["event"] == "USER_0"], runs


def rows():
    return json.loads(run(KYMO, "ps", "--json").stdout)


def children_of(*arguments, parent=([1, 2], {"parent": 2}), **options):
    """Checks that the parent's region is as if it had no child, and gives what children left."""
    with started("forking", *arguments, **options) as process:
        listed = rows()
        (own,) = [row for row in listed if row["pid"] == process.pid]
        assert (own["state"], recorded(process.source)) == ("running", parent)
        assert b"only the child's" not in Path(own["path"]).read_bytes()
        return [recorded(row["source"]) for row in listed if row is not own]


@either_path
@pytest.mark.parametrize("call", ["fork", "_Fork"])
@pytest.mark.parametrize("steps", ["name record", "record exec"])
def test_a_child_records_into_its_own_file(path, call, steps):
    assert children_of(call, steps, env=path) == [([CHILD], {"child": 1})]


@pytest.mark.parametrize("call", ["fork", "_Fork"])
@pytest.mark.parametrize("steps", ["exec", "name exec", "exit", "stop", "record exit", "name record stop"])
def test_a_child_that_only_execs_or_ends_well_leaves_nothing(call, steps):
    assert children_of(call, steps) == []


@pytest.mark.parametrize("steps", ["exec", "stop", "exit"])
def test_a_child_of_vfork_leaves_the_recording_that_it_shares_alone(steps):
    assert children_of("vfork", steps) == []


def test_spawned_programs_make_no_region():
    assert children_of("spawn", "true") == []


def test_a_run_that_is_open_at_the_fork_is_the_parents():
    assert children_of("inside_a_run", "record", parent=([1, 2], {"parent": 3})) == [([CHILD], {"child": 1})]
    assert all(report(row["source"])["warnings"] == [] for row in rows())


def test_a_fork_handler_that_comes_before_kymos_may_record():
    assert children_of("earlier_handler", "record") == [([CHILD, CHILD], {"child": 2})]


@either_path
def test_forks_while_threads_record_and_hold_the_lock(path):
    with started("forking", "among_threads", "name record", env=path | {"KYMO_RING_ITEMS": 1024}) as process:
        (child,) = [row["source"] for row in rows() if row["pid"] != process.pid]
        assert recorded(process.source)[1] == {"parent": 2}
        assert recorded(child) == ([CHILD], {"child": 1}) and events(child, "--event", "USER_1") == []


@either_path
def test_forks_while_another_thread_stops_and_starts(path, region_folder):
    with started("forking", "among_threads", "restart name record exit", env=path | {"KYMO_RING_ITEMS": 1024}) as process:
        assert [row["source"] for row in rows()] == [process.source]
        assert recorded(process.source) == ([2], {"parent": 1}) and report(process.source)["complete"]
        process.stdin.close()
        assert process.wait(60) == 0
    assert os.listdir(region_folder) == []


def test_a_daemon_records_after_closing_and_reusing_every_descriptor(region_folder):
    os.symlink(region_folder.parent, "parent")
    command = [BUILD / "tests/forking", "daemon", "log"]
    relative = os.environ | {"KYMO_DIR": f"parent/{region_folder.name}"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=relative) as starter:
        pid = int(starter.stdout.readline())
        assert starter.wait(60) == 0
        assert {row["pid"]: row["state"] for row in rows()} == {starter.pid: "dead", pid: "running"}
        assert recorded(f"pid:{pid}") == ([CHILD, CHILD + 1], {"child": 2})
        starter.stdin.close()
        assert starter.stdout.readline() == b"intact\n"
    assert [recorded(row["source"]) for row in rows()] == [([1], {"parent": 1})]


@pretended_and_real(*AS_FIRST)
def test_a_child_with_its_parents_pid_leaves_its_parents_file(region_folder, is_real):
    with started("forking", "same_pid", "stop", before=AS_FIRST if is_real else pretending("PRETEND_FIRST_PID=1")):
        assert [recorded(file) for file in region_folder.iterdir()] == [([1, 2], {"parent": 2})]


def as_root(test):
    """The test gets a command to run its program with. Any other user is root in a namespace with that user's subordinate ids."""

    @pretended_and_real(*[] if is_root else AS_ROOT)
    def with_root(request, region_folder, is_real):
        if is_root or not is_real:
            test(region_folder, [] if is_real else pretending("PRETEND_ROOT=1"))
            return
        case = f"{request.path}::{request.node.name}"
        result = run(*AS_ROOT, sys.executable, "-m", "pytest", "--basetemp=inner", case, status=None)
        assert result.returncode == 0 and b"1 passed" in result.stdout, result.stdout.decode()

    return with_root


@as_root
def test_a_child_that_changes_user_has_its_own_folder_in_one_for_all(region_folder, pretence):
    region_folder.chmod(0o1777)
    if pretence:
        # children_of asks kymo ps, which looks in its real user's folder.
        with started("forking", "fork", "setuid record", before=pretence):
            assert [recorded(file) for file in (region_folder / "kymo-0").iterdir()] == [([1, 2], {"parent": 2})]
    else:
        assert children_of("fork", "setuid record") == []
    (file,) = (region_folder / f"kymo-{NOBODY}").iterdir()
    assert (file.stat().st_uid, recorded(file)) == (os.geteuid() if pretence else NOBODY, ([CHILD], {"child": 1}))


@as_root
def test_a_child_that_changes_user_is_kept_out_of_a_private_folder(region_folder, pretence):
    result = run(*pretence, BUILD / "tests/forking", "fork", "setuid record", stdin=subprocess.DEVNULL)
    assert "private memory" in result.stderr and os.listdir(region_folder) == []


@as_root
def test_a_program_that_changed_user_leaves_a_closed_file_for_the_next_start(region_folder, pretence):
    run(*pretence, BUILD / "tests/forking", "dropping_root", "setuid record stop")
    assert [row["state"] for row in rows()] == ["exited"]
    program("forking", "fork", "exit", stdin=subprocess.DEVNULL)
    assert os.listdir(region_folder) == []
