"""kymo run leaves the program as it is, and covers every process."""

import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from running import MS, THRESHOLD, command_of, in_stack, is_root, own_stalls, watch, watching
from tools import BUILD, KYMO, ROOT, ctf_of, events, eventually, kymo, report, run

LOOPS = BUILD / "tests/loops"
FAMILY = BUILD / "tests/family"


def under_kymo(*command, options=(), **more):
    return run(KYMO, "run", *options, "--", *command, **more)


@pytest.mark.parametrize("code", [0, 3, 4, 255])
def test_streams_and_the_exit_status_pass_through(code):
    result = watch("sh", "-c", f"cat; echo oops >&2; exit {code}", input=b"in\0put", status=code)
    assert result.stdout == b"in\0put" and result.stderr.startswith("oops\n")
    assert "no event loop was found" in result.stderr and "no event loop was found" in result.found["warnings"][0]
    assert "Stalls: none over 200.000 ms, but no event loop was found\n" in result.stderr
    shell, cat = result.found["processes"]
    assert (shell["name"], shell["ended"], shell["exit_code"]) == ("sh", "exited", code)
    assert (cat["name"], cat["ended"], cat["parent_pid"]) == ("cat", "exited", shell["pid"])


@pytest.mark.parametrize("traps", ["", "trap '' HUP SEGV CHLD XFSZ;"])
def test_the_program_finds_its_process_as_it_would_without(traps):
    script = f"{traps} ulimit -Sn 99; exec 7</dev/null 0<&-; exec \"$@\" {FAMILY} describes"
    settings = {"DEBUGINFOD_URLS": "file:///nowhere", "KYMO_LISTEN": "127.0.0.1:0", "ASAN_OPTIONS": "handle_segv=0"}
    plain = run("bash", "-c", script, "-", env=settings).stdout
    assert b"threads 1" in plain and b"DEBUGINFOD_URLS" in plain
    assert run("bash", "-c", script, "-", KYMO, "run", "-o", "x.kymo", "--", env=settings).stdout == plain


def test_a_closed_output_is_closed_for_its_reader():
    with watching("sh", "-c", "exec >&-; exec sleep 100", stdout=subprocess.PIPE) as process:
        assert process.stdout.read() == b"" and process.poll() is None
    assert process.returncode == -signal.SIGTERM


def test_options_after_the_command_are_its_own():
    assert run(KYMO, "run", "echo", "-o", "--help").stdout == b"-o --help\n"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "needs a command"),
        (["--events=disks", "true"], 2, "disks"),
        (["--events", "disks", "--", "true"], 2, "disks"),
        (["--all-events", "true"], 2, "needs -o"),
        (["-o", "nowhere/x.kymo", "touch", "ran"], 1, "cannot write"),
        (["-o", "notes", "touch", "ran"], 1, "will not replace"),
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "./notes"], 126, "Permission denied"),
    ],
)
def test_mistakes_are_told_before_anything_runs(arguments, status, message):
    Path("notes").write_text("mine")
    assert message in run(KYMO, "run", *arguments, status=status).stderr
    assert os.listdir() == ["notes"]


@pytest.mark.parametrize("case, status", [("calm", 0), ("sleeps", 4), ("no_such_case", 2)])
def test_fail_on_stall(case, status):
    under_kymo(LOOPS, case, options=["--fail-on-stall", *THRESHOLD], status=status)


def test_signals_reach_the_program_once_each():
    with watching(FAMILY, "counts_signals", stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN + 1:
            process.send_signal(number)
            assert int(process.stdout.readline()) == number
        process.terminate()
        assert process.stdout.read() == b""
    assert process.returncode == -signal.SIGTERM
    assert (process.found["fatal"]["reason"], process.found["processes"][0]["ended"]) == ("SIGTERM", "killed")


def test_impatient_signals_do_not_cost_the_recording():
    with watching(FAMILY, "counts_signals", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        while process.poll() is None:
            process.terminate()
    assert process.found["fatal"]["reason"] == "SIGTERM"


def test_the_terminal_is_the_programs():
    pid, terminal = pty.fork()
    if pid == 0:
        # A script's background job has it ignored, and the program would inherit that.
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], os.environ | {"PS1": "> ", "HISTFILE": ""})
    seen = b""

    def expect(keys, pattern):
        nonlocal seen
        os.write(terminal, keys)
        while not (found := re.search(pattern, seen, re.S)):
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)
        seen = seen[found.end() :]
        return found[0]

    try:
        expect(f"{shlex.quote(str(KYMO))} run {FAMILY} counts_signals\n".encode(), rb"ready")
        expect(b"\x03", rb"2\r\n")
        assert b"2\r\n" not in expect(b"\x1a", rb".*Stopped")
        expect(b"fg\n", rb"\n18\r\n")
        expect(b"\x1c", rb"Ending: .*SIGQUIT")
        expect(b"echo status $?\n", rb"status 131")
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)


def test_the_program_outlives_kymo():
    with subprocess.Popen([KYMO, "run", FAMILY, "carries_on"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.kill()
        process.wait()
        assert process.communicate(b"go")[0] == b"forked\nexecuted\n"


@pytest.mark.parametrize("case", ["crashes", "crashes_in_its_own_handler"])
def test_a_crash_has_its_stack(case):
    found = watch(FAMILY, case, status=-signal.SIGSEGV).found
    assert (found["fatal"]["reason"], found["fatal"]["task"]) == ("SIGSEGV", "family")
    assert in_stack("write_to_nowhere", found["fatal"]) and found["processes"][0]["ended"] == "crashed"


def test_a_hang_is_told_of_while_it_lasts_and_after_a_kill():
    with watching(FAMILY, "hangs") as process:
        eventually(lambda: "hang_for_good" in Path("errors").read_text())
        pid = command_of(process)
        assert report(f"pid:{pid}")["stalls"][0]["still_running"]
        assert re.search(rf"{pid} +family +running", run(KYMO, "ps").stdout.decode())
        assert f'pid="{pid}"' in run(KYMO, "metrics").stdout.decode()
        os.kill(pid, signal.SIGKILL)
        assert process.wait(60) == -signal.SIGKILL
    (stall,) = process.found["stalls"]
    assert stall["still_running"] and stall["duration_ns"] >= 1000 * MS and in_stack("hang_for_good", stall)
    assert (process.found["fatal"]["reason"], process.found["fatal"]["task"]) == ("SIGKILL", "family")


def test_workers_are_covered_whatever_user_they_become():
    result = watch(FAMILY, "has_workers", LOOPS)
    master, *others = result.found["processes"]
    planted = {int(line.split()[0]) for line in result.stdout.decode().splitlines()}
    assert len(planted) == 2 and {stall["pid"] for stall in result.found["stalls"]} == planted
    assert all(stall["cause"] == "blocked" and in_stack("sleep_a_while", stall) for stall in result.found["stalls"])
    assert sorted((row["name"], row["ended"]) for row in others) == [
        ("family", "crashed"),
        ("family", "exited"),
        ("loops", "exited"),
    ]
    assert {row["parent_pid"] for row in others} == {master["pid"]}
    assert "ld.so" not in result.stderr and planted <= {event["pid"] for event in events("run.kymo")}
    assert sum('next_comm = "loops"' in fields for *_, fields in ctf_of("run.kymo")[0]) >= 11
    if not is_root:
        pytest.skip("the workers were covered, but only root's can change user")


def test_a_silent_childs_death_is_dated():
    script = "sleep 100 & sleep 0.35; kill -9 $!; wait"
    (killed,) = [row for row in watch("sh", "-c", script).found["processes"] if row["ended"] != "exited"]
    assert killed["end_ns"] - killed["start_ns"] > 300 * MS


def test_exec_starts_a_new_process():
    first, second = watch("sh", "-c", f"exec {LOOPS} calm").found["processes"]
    assert first["pid"] == second["pid"]
    assert [(row["name"], row["ended"]) for row in (first, second)] == [("sh", "exec"), ("loops", "exited")]


def test_an_exec_that_loses_the_agent_is_told_of():
    assert "called exec, and what followed was not watched" in watch("env", "-i", "sleep", "0.5").stderr


def test_a_child_under_a_limit_on_file_size_is_watched():
    assert len(own_stalls(watch("sh", "-c", f"ulimit -f 1; {LOOPS} sleeps; true").found)) == 1


def test_a_daemon_is_told_of():
    assert "1 process outlived the command" in watch(FAMILY, "leaves_a_daemon").stderr


def test_a_library_that_was_preloaded_still_is():
    script = f"grep -c libz.so /proc/$$/maps; exec {LOOPS} sleeps"
    # A sanitizer's runtime would refuse to come second in kymo itself.
    settings = {"LD_PRELOAD": "libz.so.1", "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}
    result = watch("sh", "-c", script, env=settings)
    assert int(result.stdout.split()[0]) > 0 and len(result.found["stalls"]) == 1


def test_a_program_that_records_itself_is_reported_by_its_own_names():
    with watching(BUILD / "examples/server", "own.kymo", options=["--stall=50ms"], stdout=subprocess.PIPE) as process:
        run(BUILD / "examples/load", stdin=process.stdout)
        assert process.wait(60) == 0
    found = report("run.kymo")
    assert len(found["processes"]) == 1
    assert [stall["task"] for stall in found["stalls"]].count("export_report") == 4


def test_a_static_program_runs_with_a_message():
    Path("static.c").write_text("int main(int count, char **words) { return count - 1; }")
    run("cc", "-static", "static.c", "-o", "static")
    Path("script").write_text("#! ./static one\n")
    Path("script").chmod(0o755)
    assert "./static is statically linked" in under_kymo("./static").stderr
    assert "./static is statically linked" in under_kymo("./script", status=2).stderr
    under_kymo("./static", options=["--fail-on-stall"], status=1)


def test_a_set_uid_program_runs_with_a_message():
    # Debian's is root's, and for root itself that changes nothing.
    program = shutil.which("mount")
    if is_root:
        program = shutil.copy(program, "./mount")
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
    result = under_kymo(program, "--version")
    assert b"mount from" in result.stdout and "mount is set-uid" in result.stderr


def test_an_installed_kymo_finds_its_agent_wherever_it_is_moved():
    run("cmake", "--install", BUILD, "--prefix", "first")
    os.rename("first", "my: $LIB")
    os.symlink("my: $LIB/bin/kymo", "link")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        result = run("./link", "run", "--events", "--fail-on-stall", LOOPS, "sleeps", status=4, env={"TMPDIR": folder})
        assert len(list(Path(folder).glob("*/*.so"))) == 6 and "ld.so" not in result.stderr
    shutil.rmtree(next(Path("my: $LIB").glob("lib*/**/kymo")))
    assert "the agent is missing" in run("./link", "run", "true", status=1).stderr


def test_the_events_before_a_stall_outlast_the_rings():
    found = watch(LOOPS, "polls_busily_and_stalls", env={"KYMO_RING_ITEMS": 4096}).found
    start_ns = min(stall["start_ns"] for stall in found["stalls"])
    listed = events("run.kymo")
    before = [event for event in listed if event["ns"] <= start_ns + MS]
    assert sum(event["event"] == "KYMO_RUN_BEGIN" for event in before) >= 100
    assert before[-1]["event"] == "KYMO_RUN_BEGIN" and abs(before[-1]["ns"] - start_ns) < MS
    assert found["executors"][0]["runs"] == 299_999 and found["events"] + found["lost_events"] > 5 * 299_999
    assert os.path.getsize("run.kymo") < 200_000


def test_all_events_are_kept_on_request():
    found = watch(LOOPS, "replaces_threads", options=["--all-events"], env={"KYMO_RING_ITEMS": 256}).found
    ends = [event for event in events("run.kymo") if event["event"] == "KYMO_RUN_END"]
    assert found["events"] > 512 and len(ends) <= 5 * 23 <= len(ends) + found["lost_events"]


def test_the_recording_is_bounded_however_many_processes_there_are():
    script = f"{LOOPS} sleeps; for i in $(seq 300); do /bin/true; done"
    result = watch("sh", "-c", script)
    assert len(result.found["processes"]) == 256 and len(own_stalls(result.found)) == 1
    assert re.search(r"\b47 .*process", result.stderr) and result.stderr.count("\n") < 80


def test_stalls_print_at_a_limited_rate():
    result = under_kymo(FAMILY, "stalls_often", options=["--stall", "2ms"])
    live = result.stderr.split("\n\n")[0]
    held_back = sum(map(int, re.findall(r"^kymo: and (\d+) more stall", live, re.M)))
    shown = len(re.findall(r"^kymo: (?!and )", live, re.M))
    assert shown < 50 and shown + held_back == int(re.search(r"Stalls: (\d+)", result.stderr)[1]) >= 100
