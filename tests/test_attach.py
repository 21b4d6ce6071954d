"""kymo attach, and pid:N of a process that has no region."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import MS, SLOWNESS, THRESHOLD, in_stack, is_root, own_stalls, watch
from tools import BUILD, KYMO, ROOT, eventually, kymo, report, run

COMMANDED = BUILD / "tests/commanded"
NO_PERF = [BUILD / "tests/refusing", "perf_event_open"]
KINDS = ["epoll", "poll", "select", "ring"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_root = pytest.mark.skipif(not is_root, reason="there is no right to become another user")


@pytest.fixture(scope="session")
def means():
    with subprocess.Popen(["sleep", "60"]) as process:
        result = run(KYMO, "attach", process.pid, "--duration", "10ms", "--json", status=None)
        process.kill()
    return json.loads(result.stdout)["from_outside"] if result.returncode == 0 else result.stderr


@pytest.fixture(autouse=True)
def needs_right_to_debug(means):
    if isinstance(means, str):
        pytest.skip(f"there is no right to attach: {means}")


@pytest.fixture
def breakpoints(means):
    if means["means"] != "breakpoints":
        pytest.skip(f"there is no right to set breakpoints: {means['reason']}")


def ask(process, job, waits=True):
    os.write(process.stdin.fileno(), job.encode())
    return int(process.stdout.readline()) if waits else time.sleep(0.1)


@contextlib.contextmanager
def serving(*command, first=""):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            os.write(process.stdin.fileno(), b".")
            if not process.stdout.readline() and process.wait() == 77:
                pytest.skip("there is no right to use io_uring")
            if first:
                ask(process, first, waits=False)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def attached(process, *options, before=()):
    """Gives kymo's process once it has found a loop. It gets `found` and `errors` after Ctrl-C."""
    command = [*before, KYMO, "attach", process.pid, "-o", "attached.kymo", "--json", *THRESHOLD, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            eventually(lambda: Path("attached.kymo").exists() and report("attached.kymo")["executors"])
            yield watcher
            time.sleep(0.1)
        finally:
            watcher.send_signal(signal.SIGINT)
            output, errors = watcher.communicate(timeout=120)
    assert watcher.returncode == 0, errors
    watcher.found, watcher.errors = json.loads(output), errors.decode()


def look_at(process, *options):
    """With more time than the default, for a crowded machine."""
    return report(f"pid:{process.pid}", "--duration", "1.2s", *THRESHOLD, *options)


def assert_lengths(found, planted):
    stalls = sorted(own_stalls(found) if len(found["stalls"]) > len(planted) else found["stalls"], key=lambda stall: stall["start_ns"])
    assert len(stalls) == len(planted), found["stalls"]
    for stall, ns in zip(stalls, planted):
        assert abs(stall["duration_ns"] - ns) <= found["from_outside"]["precision_ns"] + 5 * MS * SLOWNESS
    return stalls


def build(*flags, compiler="cc"):
    run(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "tests/programs/commanded.c", "-o", "commanded", *flags)
    return "./commanded"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("load", ["", "b"], ids=["idle", "saturated"])
def test_stalls_have_their_lengths_causes_and_stacks(breakpoints, kind, load):
    with serving(COMMANDED, kind) as process:
        ask(process, load or ".")
        with attached(process) as watcher:
            planted = [(ask(process, job), time.sleep(0.1))[0] for job in "scp"]
    sleep, spin, nested = assert_lengths(watcher.found, planted)
    assert (sleep["cause"], nested["waiting_for"]["kind"]) == ("blocked", "pipe")
    assert in_stack("doze", sleep) and in_stack("compute", spin)
    assert watcher.errors.count("stalled for") >= 3 and len(report("attached.kymo", *THRESHOLD)["stalls"]) == len(watcher.found["stalls"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("job, function", [("S", "doze"), ("C", "compute"), ("L", "handle")])
def test_a_process_that_hung_before_has_its_stuck_thread_named(request, kind, job, function):
    if job == "C":
        request.getfixturevalue("breakpoints")
    with serving(COMMANDED, kind, first=job) as process:
        (stall,) = look_at(process)["stalls"]
    assert stall["still_running"] and in_stack(function, stall)
    assert job != "L" or ("table_lock" in stall["waiting_for"]["name"] and in_stack("hold_table", stall["waiting_for"]))


def test_a_report_with_no_duration_has_the_hang_and_says_how_it_looked():
    with serving(COMMANDED, "epoll", 4, first="S") as process:
        text = kymo("report", f"pid:{process.pid}").stdout.decode()
    assert "Watched from outside, through /proc" in text and "began before kymo came" in text and "still running" in text and "doze" in text


@pytest.mark.parametrize("kind", [*KINDS, "nap"])
def test_an_idle_process_is_idle(request, kind):
    if kind == "nap":
        request.getfixturevalue("breakpoints")
    with serving(COMMANDED, kind) as process:
        found = look_at(process)
    (executor,) = found["executors"]
    assert not found["stalls"] and (kind == "nap" or executor["idle_ns"] > 10 * executor["run_ns"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_saturated_loop_is_busy_and_not_stalled(breakpoints, kind):
    with serving(COMMANDED, kind, first="b") as process:
        found = look_at(process)
    assert not own_stalls(found) and found["executors"][0]["run_ns"] > 100 * MS


@pytest.mark.parametrize("before, option, reason", [([], ["--no-stop"], "--no-stop"), (NO_PERF, [], "perf")], ids=["no-stop", "no perf"])
def test_proc_alone_finds_a_blocking_call_and_raises_no_alarm_for_the_rest(before, option, reason):
    with serving(COMMANDED, "epoll") as process, attached(process, *option, before=before) as watcher:
        planted = [ask(process, "s")]
        ask(process, "b")
        time.sleep(0.6)
    assert_lengths(watcher.found, planted)
    outside = watcher.found["from_outside"]
    assert outside["means"] == "proc" and reason in outside["reason"] and outside["undecided_ns"] > 300 * MS
    assert "either busy or stalled" in kymo("report", "attached.kymo", *THRESHOLD).stdout.decode()


def test_time_in_which_kymo_could_not_look_is_not_called_free_of_stalls():
    with serving(COMMANDED, "epoll") as process, attached(process) as watcher:
        watcher.send_signal(signal.SIGSTOP)
        planted_ns = ask(process, "s")
        time.sleep(0.05)
        watcher.send_signal(signal.SIGCONT)
    assert not watcher.found["stalls"] and watcher.found["from_outside"]["undecided_ns"] > planted_ns


@pytest.mark.parametrize("waits_on, is_loop", [("listener", True), ("pipe", True), ("connection", False)])
def test_a_wait_for_one_descriptor_is_a_loop_unless_that_is_a_connection(waits_on, is_loop):
    script = f"""if True:
        import os, select, socket
        listener = socket.create_server(("127.0.0.1", 0))
        connection, accepted, pipe = socket.create_connection(listener.getsockname()), listener.accept(), os.pipe()[0]
        print(flush=True)
        while True: select.select([{waits_on}], [], [], 0.05)"""
    with serving(sys.executable, "-c", script) as process:
        assert bool(look_at(process)["executors"]) == is_loop


def test_a_server_that_accepts_one_client_after_another_is_not_stalled(breakpoints):
    script = """if True:
        import select, socket, sys, time
        listener = socket.create_server(("127.0.0.1", 0))
        def serve_one(): socket.create_connection(listener.getsockname()).close(); listener.accept()[0].close()
        serve_one()
        while select.select([listener, sys.stdin], [], []) and sys.stdin.buffer.raw.read(1) == b".": print(0, flush=True)
        for _ in range(200): serve_one(); time.sleep(0.004)
        print(0, flush=True); select.select([listener, sys.stdin], [], [])"""
    with serving(sys.executable, "-c", script) as process, attached(process) as watcher:
        ask(process, "b")
    assert not own_stalls(watcher.found)


BUILDS = {"static": ["-static"], "static, stripped": ["-static", "-s"], "musl": [], "static musl": ["-static"]}


@pytest.mark.plain_build
@pytest.mark.parametrize("name", BUILDS)
def test_static_and_musl_programs_are_watched_when_saturated_and_hung(breakpoints, name):
    program = build(*BUILDS[name], compiler="musl-gcc" if "musl" in name else "cc")
    with serving(program, "epoll") as process, attached(process) as watcher:
        ask(process, "b")
        time.sleep(0.4)
        planted = [(ask(process, job), time.sleep(0.1))[0] for job in "sc"]
    assert_lengths(watcher.found, planted)
    with serving(program, "epoll", first="S") as process:
        (stall,) = look_at(process)["stalls"]
    assert stall["still_running"] and ("stripped" in name or in_stack("doze", stall))


@pytest.mark.plain_build
@pytest.mark.parametrize("start", ["{}", "{}; true"], ids=["exec", "child"])
def test_kymo_run_watches_a_static_program_from_outside(start):
    program = build("-static")
    script = "(sleep 2.5; printf s; sleep 0.6; printf q) >jobs & " + start.format(f"{program} epoll <jobs")
    os.mkfifo("jobs")
    found = watch("sh", "-c", script).found
    (stall,) = own_stalls(found)
    assert in_stack("doze", stall) and "processes_unwatched" not in found


@pytest.mark.parametrize("job", "tw", ids=["thread", "worker"])
def test_new_threads_and_workers_are_followed(job):
    with serving(COMMANDED, "epoll") as process, attached(process) as watcher:
        ask(process, job, waits=job == "w")
        time.sleep(1)
        ask(process, "s")
    assert any(in_stack("doze", stall) for stall in watcher.found["stalls"])


def test_a_child_that_only_computes_is_no_stalled_loop():
    with serving(COMMANDED, "epoll") as process:
        ask(process, "f")
        with attached(process) as watcher:
            time.sleep(0.7)
    assert not watcher.found["stalls"]


@pytest.mark.parametrize("job", "qx", ids=["exit", "exec"])
def test_it_ends_with_the_process_and_keeps_its_stalls(job):
    with serving(COMMANDED, "epoll") as process, attached(process) as watcher:
        planted = [ask(process, "s")]
        time.sleep(0.1)
        ask(process, job, waits=False)
        assert watcher.wait(60) == 0
    assert_lengths(watcher.found, planted)


def test_killing_kymo_at_any_moment_leaves_the_process_as_it_was():
    chance = random.Random(22)
    with serving(COMMANDED, "epoll", first="b") as process:
        process.stdout.readline()

        def state():
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            return [line for line in status if line.startswith(("Tracer", "Sig", "Shd", "Threads", "VmSize")) and "SigQ" not in line], os.listdir(f"/proc/{process.pid}/fd")

        before = state()
        for _ in range(15):
            with subprocess.Popen([KYMO, "attach", str(process.pid)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as watcher:
                time.sleep(chance.uniform(0, 0.15))
                watcher.kill()
            assert ask(process, ".") >= 0 and state() == before


def test_top_and_save_follow_such_a_process():
    with serving(COMMANDED, "epoll", first="S") as process:
        assert "doze" in kymo("top", f"pid:{process.pid}", "--duration", "1.5s").stdout.decode()
        kymo("save", f"pid:{process.pid}", "--follow", "--duration", "1s", "-o", "saved.kymo")
    assert in_stack("doze", report("saved.kymo")["stalls"][0])


SCRIPTS = {
    "python": ([sys.executable, "-c"], "import asyncio, sys, time\nasync def guilty(): await asyncio.sleep(0.01); print(1, flush=True); time.sleep(99)\nasyncio.run(guilty())"),
    "node": (["node", "-e"], "setTimeout(function guilty() { console.log(1); require('child_process').execFileSync('sleep', ['99']); }, 10)"),
}  # fmt: skip


@pytest.mark.parametrize("language", SCRIPTS)
def test_a_hung_script_has_its_own_function(language):
    with serving(*SCRIPTS[language][0], SCRIPTS[language][1]) as process:
        time.sleep(0.3)
        (stall,) = look_at(process)["stalls"]
    assert in_stack("guilty", stall) and stall["waiting_for"]["kind"] in ("timer", "process")


def test_a_process_with_no_loop_is_said_to_have_none():
    with serving("sh", "-c", "echo; exec sleep 60") as process:
        result = run(KYMO, "attach", process.pid, "--duration", "0.4s", "--fail-on-stall", status=1)
    assert result.stdout.startswith(b"No event loop was found")


def test_go_is_declined_with_the_reason():
    Path("marker").write_text("Go buildinf:")
    run("objcopy", "--add-section", ".go.buildinfo=marker", "/bin/cat", "server")
    with serving("sh", "-c", "echo; exec ./server") as process:
        eventually(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("server"))
        assert "Go program" in run(KYMO, "attach", process.pid, status=1).stderr


@needs_root
@pytest.mark.plain_build
def test_the_owner_may_attach_and_another_user_is_told_why_not(region_folder):
    region_folder.chmod(0o777)
    folder = Path(shutil.copy(KYMO, os.environ.get("TMPDIR", "/tmp") + f"/kymo-{os.getpid()}"))
    program = shutil.copy(COMMANDED, f"{folder}-commanded")
    try:
        with serving(program, "epoll") as process:
            (line,) = run(*AS_NOBODY, folder, "attach", process.pid, status=1).stderr.splitlines()
        assert "belongs to user 0 (root)" in line
        with serving(*AS_NOBODY, program, "epoll", first="S") as process:
            result = run(*AS_NOBODY, folder, "report", f"pid:{process.pid}", status=None)
        assert b"doze" in result.stdout or "Yama" in result.stderr
    finally:
        folder.unlink()
        os.unlink(program)


@pytest.mark.plain_build
def test_a_process_in_a_container_is_named_by_its_own_binary():
    container = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    if run(*container, "true", status=None).returncode != 0:
        pytest.skip("there is no right to make namespaces")
    Path("inside").mkdir()
    script = f"mount -t tmpfs none inside && cp {COMMANDED} inside/server && exec inside/server epoll"
    with serving(*container, "sh", "-c", script, first="S") as process:
        found = json.loads(run(KYMO, "attach", process.pid, "--duration", "1.2s", "--json").stdout)
    assert in_stack("doze", found["stalls"][0]) and not os.listdir("inside")
