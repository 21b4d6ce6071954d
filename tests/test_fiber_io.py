"""The fibers' input and output. The cases are in programs/fiber_io."""

import ctypes
import os

import pytest

from support.tools import program

IO_URING_SETUP = 425


def has_io_uring():
    ring = ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))
    if ring >= 0:
        os.close(ring)
    return ring >= 0


@pytest.mark.parametrize("caller", ["fiber", "thread"])
@pytest.mark.parametrize(
    "case",
    [
        "readiness",
        "wait_figures",
        "close_wakes",
        "number_used_again",
        "accept_and_connect",
        "unix_backlog",
        "large_and_partial",
        "one_edge",
        "datagrams",
        "two_readers",
        "migration",
        "read_write_sync",
    ],
)
def test_in_a_fiber_and_in_a_plain_thread(case, caller):
    program("fiber_io", case, caller)


@pytest.mark.parametrize("case", ["poll_figures", "close_during_a_yield", "no_starving", "cancel_races_completion"])
def test_within_a_group(case):
    program("fiber_io", case, "fiber")


def test_deadlines_where_epoll_pwait2_is_forbidden():
    program("fiber_io", "readiness", "fiber", "epoll_pwait2")


def test_the_ring_queues_and_cancels_and_workers_only_stand_in():
    workers = int(program("fiber_io", "full_queue", "fiber").stdout)
    assert (workers == 0) == has_io_uring()
    program("fiber_io", "cancel_on_worker" if workers else "cancel_in_ring", "fiber")


@pytest.mark.parametrize("forbidden", ["io_uring_setup", "io_uring_enter"])
def test_workers_where_io_uring_is_forbidden(forbidden):
    assert 0 < int(program("fiber_io", "full_queue", "fiber", forbidden).stdout) <= 64
    for case in "read_write_sync", "cancel_races_completion", "cancel_on_worker":
        program("fiber_io", case, "fiber", forbidden)
