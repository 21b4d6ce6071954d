"""Loops in the shapes that real runtimes have give no false stall, and hide no true one."""

import re
import sys
from pathlib import Path

import pytest
from running import in_stack, own_stalls, watch
from tools import BUILD, run

RUNTIMES = BUILD / "tests/runtimes"
CASES = """two_depths turns_on_a_condition turns_on_a_futex one_keeps_the_epoll first_task last_task nested_hang naps naps_in_select
    turns_on_a_mutex backs_off modal signalled drains accepts syscall ring work_after hands_over jobs_that_poll idle_callback""".split()
CULPRITS = {"turns_on_a_futex": "wait_for_reply", "hands_over": "wait_for_reply", "nested_hang": "hang_in_a_wait"}


def watch_case(*arguments):
    result = watch(RUNTIMES, *arguments, status=None)
    if result.returncode == 77:
        pytest.skip("there is no right to use io_uring")
    assert result.returncode == 0, result.stderr
    return result


def alarms(result):
    return re.findall(r"^kymo: .* stalled for .*: (?!descheduled).*", result.stderr, re.M)


@pytest.mark.parametrize("case", CASES)
def test_a_healthy_one_has_a_loop_and_no_stall(case):
    result = watch_case(case)
    assert own_stalls(result.found) == [] and alarms(result) == [], result.stderr
    assert any(executor["runs"] for executor in result.found["executors"])


@pytest.mark.parametrize("case", CASES)
def test_its_one_stall_is_found(case):
    result = watch_case(case, "stalls")
    assert [(stall["cause"], in_stack(CULPRITS.get(case, "doze"), stall)) for stall in own_stalls(result.found)] == [("blocked", True)], result.stderr


@pytest.mark.parametrize("case", ["signalled", "drains", "turns_on_a_mutex"])
def test_what_is_in_doubt_is_told_of(case):
    assert "Not counted as a stall" in watch_case(case).stderr


def test_a_coroutine_that_sleeps_before_the_loop_ever_blocked_is_no_nap():
    script = "import asyncio, time\nasync def main():\n  for _ in range(2):\n    time.sleep(0.3)\n    await asyncio.sleep(0)\nasyncio.run(main())"
    assert [stall["cause"] for stall in own_stalls(watch(sys.executable, "-c", script).found)] == ["blocked"] * 2


@pytest.mark.parametrize("poll", ["select.select([0], [], [], 0)[0]", "selector.select(0)"])
def test_a_python_loop_may_nap(poll):
    script = f"import os, select, selectors, time\nos.dup2(os.pipe()[0], 0)\nselector = selectors.DefaultSelector()\nfor _ in range(4):\n  {poll} or time.sleep(0.3)"
    assert own_stalls(watch(sys.executable, "-c", script).found) == []


def test_pythons_other_threads_are_no_workers_of_its_loop():
    script = """
import asyncio, concurrent.futures, threading, time
loop = asyncio.new_event_loop()
threads = [threading.Thread(target=job) for job in (lambda: loop.run_until_complete(main()), lambda: time.sleep(0.5))]
async def main():
    for _ in range(2):
        await loop.run_in_executor(None, time.sleep, 0.3)
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""
    found = watch(sys.executable, "-c", script).found
    assert own_stalls(found) == [] and len(found["executors"]) == 1


@pytest.mark.parametrize(
    "command",
    [["make", "-j2"], ["bash", "-c", "seq 3 | while read -t 5 line; do sleep 0.3; done"]],
    ids=["make", "bash"],
)
def test_what_waits_for_its_children_has_no_loop(command):
    Path("Makefile").write_text("all: 1 2 3 4 5\n\tsleep 0.3\n1 2 3 4 5:\n\tsleep 0.3\n")
    assert watch(*command).found["stalls"] == []


def test_a_supervisor_that_selects_its_own_pipe_has_a_loop():
    script = "import os, select, signal\nsignal.signal(signal.SIGCHLD, print)\npipe, _ = os.pipe()\nfor _ in range(20): select.select([pipe], [], [], 0.01)"
    assert watch(sys.executable, "-c", script).found["executors"][0]["runs"] > 10


def test_the_last_callback_of_node_counts():
    script = "setTimeout(() => setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400), 20), 20)"
    assert [stall["call"] for stall in watch("node", "-e", script).found["stalls"] if stall["cause"] == "blocked"] == ["futex"]


def test_work_after_a_python_loop_is_no_stall_although_its_close_comes_later():
    script = "import asyncio, time\nloop = asyncio.new_event_loop()\nloop.run_until_complete(asyncio.sleep(0.01))\ntime.sleep(0.3)\nloop.close()"
    assert own_stalls(watch(sys.executable, "-c", script).found) == []


def test_a_plugin_with_liburing_can_be_unloaded_and_loaded_again():
    Path("plugin.c").write_text("#include <liburing.h>\nvoid use(void) { struct io_uring ring; if (!io_uring_queue_init(1, &ring, 0)) io_uring_queue_exit(&ring); }")
    run("cc", "-shared", "-fPIC", "plugin.c", "-luring", "-o", "plugin.so")
    script = """
import _ctypes, ctypes, mmap
kept = []
for _ in range(3):
    plugin = ctypes.CDLL("./plugin.so")
    plugin.use()
    _ctypes.dlclose(plugin._handle)
    kept += [mmap.mmap(-1, 4096) for _ in range(64)]
"""
    assert watch(sys.executable, "-c", script, status=None).returncode == 0
