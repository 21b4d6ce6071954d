"""Which waits the agent takes for a loop's own, and so what is a stall."""

import re

import pytest
from running import assert_length, in_stack, own_stalls, watch
from tools import AGENT, BUILD, ROOT, run

WAITS = ["epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select", "pselect"]
LOOPS = BUILD / "tests/loops"
SHAPES = BUILD / "tests/loop_shapes"


def check(case, wait, program=LOOPS):
    """The stalls are those that it says it planted, and errno is kept, or it would fail."""
    result = watch(program, case, wait)
    planted = [tuple(map(int, line.split())) for line in result.stdout.decode().splitlines()]
    stalls = own_stalls(result.found) if not planted else result.found["stalls"]
    assert len(stalls) == len(planted), result.stderr
    for stall, (pid, start_ns, length_ns) in zip(stalls, planted):
        assert stall["pid"] == pid and abs(stall["start_ns"] - start_ns) <= length_ns / 10
        assert_length(stall, length_ns)
    assert result.found["warnings"] == []
    result.stalls = stalls
    return result


@pytest.mark.parametrize("wait", WAITS)
def test_each_kind_of_wait_makes_a_loop(wait):
    result = check("sleeps", wait)
    (stall,) = result.stalls
    assert stall["cause"] == "blocked" and in_stack("sleep_a_while", stall)
    (executor,) = result.found["executors"]
    assert (executor["name"], executor["runs"]) == ("loops", 11)
    assert executor["idle_ns"] >= 11 * 5_000_000
    assert len(re.findall(r"^kymo: \S+ stalled for .*sleep_a_while", result.stderr, re.M)) == 1


@pytest.mark.parametrize("wait", ["poll", "ppoll"])
def test_fortified_waits_are_seen(wait):
    program = BUILD / "tests/fortified_loops"
    assert f"__{wait}_chk" in run("nm", "-D", program).stdout.decode()
    assert len(check("sleeps", wait, program).stalls) == 1


@pytest.mark.parametrize("wait", ["epoll_wait", "poll"])
@pytest.mark.parametrize(
    "case, function",
    [
        ("polls", "poll_a_while"),
        ("first_polls", "poll_a_while"),
        ("first_nests_on_another", "nest_on_another"),
        ("nests_on_another", "nest_on_another"),
        ("nests_for_long", "nest_for_long"),
        ("stalls_last", "sleep_a_while"),
        ("waits_deeply", "poll_a_while"),
    ],
)
def test_a_wait_in_a_handler_is_a_stall(case, function, wait):
    (stall,) = check(case, wait).stalls
    assert stall["cause"] == "blocked" and in_stack(function, stall)


@pytest.mark.parametrize("wait", ["epoll_wait", "poll", "select"])
@pytest.mark.parametrize("case", ["nests", "first_nests", "nests_without_blocking"])
def test_a_modal_loop_on_the_same_descriptors_is_no_stall(case, wait):
    found = watch(LOOPS, case, wait).found
    assert own_stalls(found) == [] and sum(executor["runs"] for executor in found["executors"]) > 30


@pytest.mark.parametrize(
    "case, wait",
    [
        ("computes_last", "epoll_wait"),
        ("starts_up", "epoll_wait"),
        ("starts_up", "poll"),
        ("starts_up_in_a_loop", "epoll_wait"),
        ("starts_up_in_a_loop", "select"),
        ("polls_busily_and_stalls", "epoll_wait"),
        ("has_a_thread", "poll"),
        ("grows", "poll"),
        ("starts_a_helper", "epoll_wait"),
    ],
)
def test_only_the_planted_stall_is_found(case, wait):
    assert len(check(case, wait).stalls) == 1


@pytest.mark.parametrize(
    "case, wait",
    [
        ("loads_first", "epoll_wait"),
        ("polls_busily", "poll"),
        ("probes_and_idles", "epoll_wait"),
        ("peeks_first", "epoll_wait"),
        ("opens_another", "epoll_wait"),
        ("has_a_worker", "poll"),
        ("has_a_worker", "epoll_wait"),
        ("has_a_client", "epoll_wait"),
    ],
)
def test_what_is_no_stall(case, wait):
    found = check(case, wait).found
    assert {executor["name"] for executor in found["executors"]} == {"loops"}


@pytest.mark.parametrize(
    "case, function",
    [
        ("shares_a_helper", "is_readable"),
        ("waits_in_two_places", "doze"),
        ("is_embedded", "doze"),
        ("grows_its_events", "doze"),
        ("follows_one_with_another", "doze"),
        ("hangs_at_once", "doze"),
        ("polls_and_then_idles", None),
        ("reads_from_helpers", None),
        ("closes_unseen", None),
    ],
)
def test_loops_of_other_shapes(case, function):
    stalls = own_stalls(watch(SHAPES, case, status=None).found)
    assert [in_stack(function, stall) for stall in stalls] == ([True] if function else [])


def test_the_same_poll_from_higher_up_is_no_stall():
    check("hands_over", "poll")


def test_a_death_after_a_single_poll_is_told_of_but_not_counted():
    result = watch(SHAPES, "hangs_at_once_after_poll", status=-9)
    assert result.found["stalls"] == [] and re.search(r"Not counted.* doze", result.stderr)


def test_a_last_run_that_kymo_had_no_time_to_see_is_told_of():
    result = watch("sh", "-c", f"kill -STOP $PPID; {LOOPS} computes_last; kill -CONT $PPID")
    planted_ns = int(result.stdout.split()[2])
    (told,) = re.findall(r"Not counted.*: ([\d.]+) (m?s) after a wait", result.stderr)
    assert result.found["stalls"] == [] and float(told[0]) * {"ms": 1e6, "s": 1e9}[told[1]] == pytest.approx(planted_ns, rel=0.2)


@pytest.mark.parametrize("case", ["shuts_down", "shuts_down_and_exits"])
def test_shutdown_is_told_of_but_not_counted(case):
    result = check(case, "epoll_wait")
    assert re.search(r"shutdown(.*\n?){1,4}sleep_a_while", result.stderr)


def test_a_handler_that_exits_is_counted():
    (stall,) = watch(LOOPS, "exits").found["stalls"]
    assert in_stack("stall_and_exit", stall) and not stall["still_running"]


def test_a_thread_leaves_its_executor_to_the_next():
    (executor,) = check("replaces_threads", "epoll_wait").found["executors"]
    assert (executor["name"], executor["runs"]) == ("loops 1", 5 * 23)


def test_the_agent_interposes_nothing_of_the_event_classes():
    listing = run("nm", "-D", "--defined-only", AGENT).stdout.decode()
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/run.md").read_text()))
    exported = {name for name in re.findall(r" T (\w+)", listing) if not name.startswith(("kymo_agent_", "__"))}
    documented |= {name for name in exported if name.startswith("io_uring_")}
    assert set(WAITS) <= exported <= documented and not exported & {"malloc", "read", "write", "pthread_mutex_lock", "sem_wait"}
