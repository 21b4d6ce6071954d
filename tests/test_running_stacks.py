"""The stacks of running threads where perf events give none, which kymo infers from copies."""

import re
import socket
import subprocess

import pytest
from processes import as_process, note
from test_stalls import WITHOUT_PERF, functions
from tools import BUILD, KYMO, eventually, kymo, report, run, simulate, started

WATCHER_NOTE = 25

# For each handler, its frames. The optional ones are live for only a part of the time, or are left by a tail call.
EXPECTED = {
    "on_calls": "( (?!finished)\\S+)* on_calls",
    "on_local": " on_local",
    "on_global": " on_global",
    "on_callee": " wait_for_flag on_callee",
    "on_short_calls": "( bump)? on_short_calls",
    "on_outer_variable": " on_outer_variable",
    "on_large_frame": " fill_large_frame grow_frame on_large_frame",
    "on_tail_call": "( mix)? mix_until_due( pass_on)? on_tail_call",
    "on_kernel": " \\w*getrandom on_kernel",
}


def busy(*handlers, level=2, place="main", before=WITHOUT_PERF):
    """Gives the stalls in order, and what kymo printed. A crowded machine may add shorter ones."""
    command = [BUILD / f"tests/stalling_busy_O{level}", place, 250, *handlers]
    printed = run(*before, KYMO, "run", "-o", "run.kymo", "--", *command).stderr
    stalls = sorted(report("run.kymo")["stalls"][: len(handlers)], key=lambda row: row["start_ns"])
    assert len(stalls) == len(handlers)
    return stalls, printed


@pytest.mark.parametrize("level, place", [(2, "main"), (0, "thread")])
def test_the_handler_is_named_and_what_it_called_earlier_is_not(level, place):
    for row, frames in zip(busy(*EXPECTED, level=level, place=place)[0], EXPECTED.values()):
        assert re.match(f"{frames} serve ", functions(row)) and row["stack_uncertain"] and not row["stack_truncated"], row


def test_the_child_of_a_thread_is_not_given_the_first_threads_stack():
    (row,), _ = busy("on_global", place="child")
    assert functions(row).startswith(" on_global serve serve_in_child ")


def test_what_leaves_no_trace_is_not_made_up():
    (unnamed, elsewhere), printed = busy("on_nothing", "on_other_stack")
    assert functions(unnamed).startswith(" serve ") and elsewhere["stack"] == []
    assert "could not be inferred" in printed


def test_no_call_is_cut_short_and_ptrace_is_never_called():
    """The handler checks the result of each call."""
    (row,), _ = busy("on_kernel", before=[*WITHOUT_PERF, BUILD / "tests/refusing", "kill:ptrace", "env", "ASAN_OPTIONS=detect_leaks=0"])
    assert " on_kernel serve " in functions(row)


def test_a_first_thread_needs_neither_call_that_a_filter_kills_for():
    (row,), _ = busy("on_local", before=[BUILD / "tests/refusing", "kill:perf_event_open,get_robust_list"])
    assert " on_local serve " in functions(row)


def test_computing_in_the_kernel_has_a_stack_without_the_right_to_sample_there():
    unprivileged = ["setpriv", "--bounding-set=-perfmon,-sys_admin"]
    is_privileged = run(*unprivileged, "true", status=None).returncode == 0
    (row,), _ = busy("on_kernel", before=unprivileged * is_privileged)
    assert " on_kernel serve " in functions(row)


def test_each_output_says_that_it_is_uncertain():
    (row,), printed = busy("on_local")
    assert row["stack"][0] == "on_local" and re.fullmatch(r"serve at stalling_busy.c:\d+", row["stack"][1])
    assert report("run.kymo")["stall_groups"][0]["stack_uncertain"]
    assert re.search(r"stalled for .*, probably at on_local < serve", printed)
    assert re.search(r", probably at\n      on_local\n", kymo("report", "run.kymo").stdout.decode())
    assert b"probably at on_local" in kymo("top", "run.kymo").stdout


@pytest.mark.parametrize("obstacle", [4, 8])
def test_a_recording_from_when_ptrace_was_used_says_why_it_has_no_stack(obstacle):
    stream = simulate(("executor", 0, "loop"), ("begin", 0, 1), ("tick", 10**7), ("end", 0, 1), ("save",))[0]
    text = kymo("report", as_process(stream, 10, note(WATCHER_NOTE, 50 * 10**6, obstacle))).stdout
    assert b"Stacks are missing, as perf events were refused." in text


def test_a_fiber_is_found_on_its_own_stack():
    with started("stalling_fiber", "compute") as process:
        command = [*WITHOUT_PERF, KYMO, "save", process.source, "--follow", "--duration", "300ms", "-o", "saved"]
        run(*command)
    (row,) = report("saved")["stalls"]
    assert " compute_in_fiber " in functions(row) and row["stack_uncertain"] and not row["stack_truncated"]


def test_redis_names_its_command():
    def connect():
        client = socket.socket(socket.AF_UNIX)
        return client if client.connect_ex("redis.sock") == 0 else client.close()

    server = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "", "--enable-debug-command", "yes"]
    with subprocess.Popen([*WITHOUT_PERF, KYMO, "run", "-o", "run.kymo", "--stall", "10ms", "--", *server]) as process:
        try:
            with eventually(connect) as client:
                for request in *[b"PING"] * 20, b"DEBUG POPULATE 400000", *[b"KEYS *1*2*3*x"] * 3:
                    client.sendall(request + b"\r\n")
                    assert client.recv(100)
        finally:
            process.terminate()
    stalls = report("run.kymo", "--stall", "10ms")["stalls"]
    assert any(" keysCommand call processCommand " in functions(row) and row["stack_uncertain"] for row in stalls)
