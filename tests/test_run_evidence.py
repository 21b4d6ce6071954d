"""What kymo run knows is there while the server runs, and after both are killed."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from processes import as_process, ended, exited
from running import MS, RUNNABLE, THRESHOLD, children_of, command_of, in_stack, is_root, own_stalls, stalls_in, watch, watching
from test_stalls import begin
from tools import BUILD, KYMO, eventually, kymo, report, run, simulate, started

OBEDIENT = BUILD / "tests/obedient"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

needs_root = pytest.mark.skipif(not is_root, reason="only root can be several users")


def ask(process, letters):
    for letter in letters:
        process.stdin.write(letter.encode())
        assert letter == "h" or process.stdout.read(1) == letter.encode()


@contextlib.contextmanager
def serving(*arguments, **more):
    with watching(OBEDIENT, *arguments, **PIPES, **more) as process:
        ask(process, "...")
        process.source = f"pid:{command_of(process)}"
        yield process


def saved():
    return report("run.kymo", *THRESHOLD) if os.path.exists("run.kymo") else {"stalls": [], "executors": []}


def kill_both(process):
    """kymo first, so that it sees no end."""
    pid = command_of(process)
    process.kill()
    process.wait()
    os.kill(pid, signal.SIGKILL)


def test_a_stall_and_a_hang_outlast_a_kill_of_both():
    with serving() as process:
        ask(process, "s.h")
        eventually(lambda: stalls_in(saved(), "hang_for_good"))
        first_ns = stalls_in(saved(), "hang_for_good")[0]["duration_ns"]
        eventually(lambda: stalls_in(saved(), "hang_for_good")[0]["duration_ns"] > first_ns)
        kill_both(process)
    (ended,), (hang,) = stalls_in(process.found, "sleep_a_while"), stalls_in(process.found, "hang_for_good")
    assert (ended["cause"], ended["still_running"], hang["cause"], hang["still_running"]) == ("blocked", False, "blocked", True)
    assert process.found["warnings"] == [] and process.found["stall_count"] == len(process.found["stalls"])


def test_a_checkpoint_has_processes_that_have_ended_and_those_that_live():
    script = f"echo .s. | {OBEDIENT} >/dev/null; {BUILD}/tests/family crashes; {OBEDIENT}"
    with watching("sh", "-c", script, **PIPES) as process:
        ask(process, "...s.")
        eventually(lambda: len(stalls_in(saved(), "sleep_a_while")) == 2)
        kill_both(process)
        process.stdin.close()
    states = sorted((row["name"], row["ended"]) for row in process.found["processes"] if row["name"] != "sh")
    assert states == [("family", "crashed"), ("obedient", "exited"), ("obedient", "running")]
    assert in_stack("write_to_nowhere", process.found["fatal"])


def test_a_server_that_does_not_stall_causes_no_writes():
    def written():
        return re.search(r"^wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text(), re.M)[1], os.stat("run.kymo").st_mtime_ns

    with serving(options=["--stall", "1h"]) as process:
        eventually(lambda: saved()["executors"] and sorted(os.listdir()) == ["errors", "run.kymo"])
        before = written()
        for _ in range(25):
            ask(process, ".")
            time.sleep(0.1)
        assert written() == before


def test_a_checkpoint_that_failed_is_told_of_once_and_made_later():
    os.mkdir("folder")
    with open("errors", "wb") as errors, subprocess.Popen([KYMO, "run", *THRESHOLD, "-o", "folder/x.kymo", OBEDIENT], stderr=errors, **PIPES) as process:
        ask(process, "...")
        eventually(lambda: os.path.exists("folder/x.kymo"))
        os.rename("folder", "moved")
        ask(process, "s.")
        eventually(lambda: "it will try again" in Path("errors").read_text())
        os.mkdir("folder")
        eventually(lambda: os.path.exists("folder/x.kymo") and stalls_in(report("folder/x.kymo"), "sleep_a_while"))
        process.stdin.close()
    assert process.returncode == 0 and Path("errors").read_text().count("it will try again") == 1


@pytest.mark.parametrize("is_fork", [False, True], ids=["first", "fork"])
def test_other_commands_have_the_earlier_stalls_with_their_stacks(is_fork):
    with serving() as process:
        ask(process, "f..." * is_fork + "s.")
        pid = children_of(command_of(process))[0] if is_fork else command_of(process)
        source = f"pid:{pid}"
        (stall,) = stalls_in(report(source), "sleep_a_while")
        assert (stall["cause"], stall["pid"]) == ("blocked", pid)
        assert re.search(rb"blocked in clock_nanosleep.*sleep_a_while", kymo("top", source, "--duration", "10ms").stdout)
        kymo("convert", source, "-o", "trace.pftrace")
        assert b"sleep_a_while" in Path("trace.pftrace").read_bytes()
        (row,) = [row for row in json.loads(run(KYMO, "ps", "--json").stdout) if row["pid"] == pid]
        assert row["source"] == source and stalls_in(report(row["path"]), "sleep_a_while")
        assert re.search(rf'pid="{pid}",region="{pid}-\d+"', run(KYMO, "metrics").stdout.decode())
        process.stdin.close()
        process.wait(60)


def test_a_follower_with_a_lower_threshold_adds_its_own_stalls_and_counts_none_twice():
    with serving() as process:
        ask(process, "s.")
        with subprocess.Popen([KYMO, "save", process.source, "--follow", "--stall", "60ms", "-o", "followed.kymo"]) as follower:
            eventually(lambda: any(name.startswith(".kymo-") and os.path.getsize(name) for name in os.listdir() if os.path.exists(name)))
            ask(process, "b.b.b.s.h")
            eventually(lambda: stalls_in(saved(), "hang_for_good"))
            os.kill(command_of(process), signal.SIGKILL)
            assert follower.wait(60) == 0
    found = report("followed.kymo", "--stall", "60ms")
    assert [len(stalls_in(found, name)) for name in ("sleep_a_while", "hang_for_good")] == [2, 1] and stalls_in(found, "sleep_briefly")
    assert found["stall_count"] == len(found["stalls"])


def test_a_program_that_records_itself_has_its_earlier_stalls_too():
    with watching(BUILD / "tests/stalling", **PIPES) as process:
        assert process.stdout.readline()
        begin(process, "doze", 300)
        (stall,) = eventually(lambda: own_stalls(report(f"pid:{command_of(process)}", *THRESHOLD)))
        assert (stall["task"], stall["cause"]) == ("doze", "blocked") and stall["stack"]
        assert len(json.loads(run(KYMO, "ps", "--json").stdout)) == 1


@pytest.mark.parametrize("task, causes", [("doze", {"blocked"}), ("spin", RUNNABLE)], ids=["doze", "spin"])
def test_a_process_that_is_hung_now_gives_its_stack_with_no_option(task, causes):
    with started("stalling") as process:
        begin(process, task, 600_000)
        (stall,) = eventually(lambda: report(process.source)["stalls"])
        assert stall["still_running"] and stall["cause"] in causes and in_stack(task, stall)


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@pytest.fixture
def public():
    """A copy of the command and the program that any user can run."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(BUILD / "agent", f"{folder}/agent")
        yield [shutil.copy(path, folder) for path in (KYMO, OBEDIENT)]


@needs_root
@pytest.mark.parametrize("is_contained", [False, True], ids=["host", "container"])
def test_root_and_no_other_user_can_read_a_users_run(public, is_contained):
    command, program = public
    container = ["unshare", "--pid", "--fork", "--mount-proc", "--net", "--kill-child"] * is_contained
    if run("env", *container, "true", status=None).returncode != 0:
        pytest.skip("there is no right to make namespaces")
    with subprocess.Popen([*container, *as_user(4242), command, "run", "--", program], cwd="/", stderr=subprocess.DEVNULL, **PIPES) as process:
        ask(process, "...s.")
        source = f"pid:{command_of(process)}"
        found = report(source)
        assert stalls_in(found, "sleep_a_while"), found["stalls"]
        assert b"running" in kymo("top", source, "--duration", "10ms").stdout
        assert b"sleep_a_while" in run(*as_user(4242), command, "report", source, cwd="/").stdout
        assert "belongs to" in run(*as_user(4243), command, "report", source, cwd="/", status=1).stderr
        process.stdin.close()


@pytest.fixture
def static():
    Path("static.c").write_text("#include <unistd.h>\nint main(int count, char **words) { return count > 1 ? sleep(100) : usleep(1500000); }")
    run("cc", "-static", "static.c", "-o", "static")
    return Path("static").resolve()


def test_a_child_without_the_agent_is_named_and_the_headline_says_so(static):
    result = watch("sh", "-c", f"{static}; {static}; echo ... | {OBEDIENT}")
    assert re.search(r"^Stalls: none over 200.000 ms, but 2 processes were not watched$", result.stderr, re.M)
    assert result.found["processes_unwatched"] == 2
    assert re.match(r"static \(pid \d+\) was not watched: the agent could not enter it", result.found["warnings"][0])


def test_such_a_child_counts_once_though_it_calls_exec():
    Path("again.c").write_text('#include <unistd.h>\nint main(int n, char **w) { usleep(900000); return n > 1 && execl(*w, *w, NULL); }')
    run("cc", "-static", "again.c", "-o", "again")
    assert watch("sh", "-c", "./again first; true").found["processes_unwatched"] == 1


def test_a_checkpoint_counts_such_a_child_while_it_runs(static):
    with serving(static, "stays") as process:
        ask(process, "r")
        eventually(lambda: saved().get("processes_unwatched") == 1)
        os.kill(children_of(command_of(process))[0], signal.SIGKILL)


def test_children_that_have_the_agent_are_never_said_to_lack_it():
    found = watch("sh", "-c", "for i in $(seq 150); do (sleep 0.001 | cat); x=$(true); done; python3 -c 'import os; os.system(\"true\")'").found
    assert "processes_unwatched" not in found and not any("not watched" in each for each in found["warnings"])


@pytest.mark.parametrize("setting", ["KYMO_RING_ITEMS=lots", "KYMO_RING_ITEMS=3", "KYMO_CRASH_DUMP=gzip", "KYMO_LISTEN=nowhere"])
def test_a_bad_setting_is_an_error_before_anything_runs(setting):
    name, value = setting.split("=")
    assert f'{name} is "{value}"' in run(KYMO, "run", "touch", "ran", env={name: value}, status=2).stderr
    assert os.listdir() == []


def test_a_bad_setting_that_only_a_child_has_is_told_of():
    found = watch("env", "KYMO_RING_ITEMS=lots", BUILD / "tests/loops", "sleeps").found
    assert "bad KYMO_RING_ITEMS" in found["warnings"][0] and own_stalls(found)[0]["duration_ns"] > 200 * MS


def test_no_warning_advises_a_setting_that_the_agent_lacks():
    stream = simulate(*[("adopt", task, f"task {task}") for task in range(1, 3000)], ("save",))[0]
    for flags, advises in (0, True), (2, False):
        warnings = report(as_process(stream, 10, ended(1), exited(0, flags=flags)))["warnings"]
        assert warnings and any("max_nodes" in each for each in warnings) == advises


@needs_root
def test_root_can_read_a_process_whose_region_file_was_deleted(region_folder):
    with started("watched", "spinning", "regex") as process:
        for path in region_folder.rglob("*.region"):
            path.unlink()
        assert eventually(lambda: report(process.source)["stalls"])[0]["task"] == "regex"
