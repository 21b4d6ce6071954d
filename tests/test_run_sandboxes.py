"""A program in a sandbox does under kymo run what it does alone, and is watched or named."""

import os
import platform
import resource
import shutil
import signal
from pathlib import Path

import pytest
from running import THRESHOLD, in_stack, is_root, own_stalls, watch, watching
from stepping import PLUGIN, SOURCES, STEPS, WAITS, assert_named, assert_watched, calls, watch_as_alone
from tools import KYMO, eventually, run

IS_X86 = platform.machine() == "x86_64"

# What the program itself calls for each kind of step. A wait without an entry has a call of its name.
BASE = "write exit_group"
STALL = "clock_nanosleep"
POLL = "poll" if IS_X86 else "ppoll"
CALLS_OF = {
    "epoll_wait": "epoll_create1 " + ("epoll_wait" if IS_X86 else "epoll_pwait"),
    "epoll_pwait": "epoll_create1 epoll_pwait",
    "epoll_pwait2": "epoll_create1 epoll_pwait2",
    "poll": POLL,
    "select": "pselect6",
    "pselect": "pselect6",
    "fork": "clone set_robust_list wait4",
    "_Fork": "clone set_robust_list wait4 rt_sigprocmask",
    "thread": "clone clone3 mmap mprotect rt_sigaction rt_sigprocmask set_robust_list rseq futex madvise exit brk getrandom",
    "fiber": "rt_sigprocmask",
    "dlopen": "openat read newfstatat fstat mmap mprotect close brk getrandom" + " munmap" * (not IS_X86),
    "exec": "execve brk mmap access faccessat openat newfstatat fstat close read pread64 arch_prctl set_tid_address "
    "set_robust_list rseq mprotect prlimit64 munmap",
    "abort": "rt_sigprocmask gettid getpid tgkill",
}
PLACES = {"main": [], "fork": ["fork"], "_Fork": ["_Fork"], "thread": ["thread"], "dlopen": ["dlopen", PLUGIN], "exec": ["exec", STEPS]}


def needs(*steps):
    return calls(BASE, *(CALLS_OF.get(step, step) for step in map(str, steps)))


@pytest.mark.parametrize("wait", WAITS)
def test_each_wait_is_watched_under_a_filter_that_kills(wait):
    assert_watched(watch_as_alone(STEPS, f"allow={needs(wait, STALL)}", f"loop={wait}"))


@pytest.mark.parametrize("way", ["allow", "allow_as_libseccomp", "refuse_all_but"])
def test_the_filter_is_one_that_bites(way):
    status = 2 if way == "refuse_all_but" else -signal.SIGSYS
    watch_as_alone(STEPS, f"{way}={needs()}", "loop=epoll_wait", status=status)


@pytest.mark.parametrize("way", ["allow", "refuse_all_but"])
@pytest.mark.parametrize("place", ["fork", "_Fork", "thread", "dlopen", "exec"])
def test_what_starts_under_a_filter_is_watched(place, way):
    result = watch_as_alone(STEPS, f"{way}={needs(place, 'poll', STALL)}", *PLACES[place], "loop=poll")
    assert_watched(result)
    assert not result.found.get("processes_unwatched", 0)


@pytest.mark.parametrize("place", PLACES)
def test_events_are_recorded_under_a_filter(place):
    allowed = needs(place, "poll", STALL, "socketpair read futex brk getrandom" + " mmap munmap" * (place == "thread"))
    steps = [*PLACES[place], "prepare_work", "work", "wait_for_lock", "loop=poll"]
    result = watch_as_alone(STEPS, f"allow_as_libseccomp={allowed}", *steps, options=["--events"])
    pid = assert_watched(result)["pid"]

    def total(kind, field):
        return sum(row[field] for row in result.found[kind] if row["pid"] == pid)

    assert (total("sockets", "bytes_in"), total("sockets", "bytes_out"), total("locks", "waits")) == (7, 7, 1)
    assert total("heap", "frees") >= 2
    assert sum(row["created"] for row in result.found["thread_counts"]) == (place == "thread")


def test_a_musl_program_starts_with_the_calls_of_its_own_loader():
    run("musl-gcc", "-D_GNU_SOURCE", "-g", *SOURCES, "-o", "steps")
    loader = "execve arch_prctl set_tid_address brk mmap mprotect fcntl fstat read close " + ("open" if IS_X86 else "openat")
    result = watch_as_alone(STEPS, f"allow={needs(loader, 'poll', 'nanosleep')}", "exec", "./steps", "loop=poll")
    assert_watched(result, has_stack=False)


@pytest.mark.parametrize(
    "place, how, number",
    [
        ("main", "null", signal.SIGSEGV),
        ("main", "recursion", signal.SIGSEGV),
        ("fork", "null", signal.SIGSEGV),
        ("thread", "null", signal.SIGSEGV),
        ("dlopen", "null", signal.SIGSEGV),
        ("fiber", "null", signal.SIGSEGV),
        ("exec", "null", signal.SIGSEGV),
        ("main", "abort", signal.SIGABRT),
        ("thread", "abort", signal.SIGABRT),
        ("main", "raise", signal.SIGBUS),
    ],
)
def test_a_crash_under_a_filter_has_the_signal_that_it_has_alone(place, how, number):
    # Only on x86-64 can the handler leave, and have a signal sent again, with no call of its own.
    handler = "" if IS_X86 else "rt_sigreturn rt_sigprocmask getpid gettid rt_tgsigqueueinfo"
    allowed = needs(place, "abort" if number != signal.SIGSEGV else "", handler)
    steps = [f"allow_as_libseccomp={allowed}", *PLACES.get(place, [place]), f"planted_crash={how}"]
    found = watch_as_alone(STEPS, *steps, status=128 + number if place == "fork" else -number).found
    assert found["fatal"]["reason"] == number.name
    # A program that starts under a filter gets no handler.
    assert place == "exec" or in_stack("recurse" if how == "recursion" else "planted_crash", found["fatal"])


def test_a_fatal_signal_still_kills_where_it_cannot_be_sent_again():
    with open("output", "wb") as output:
        with watching(STEPS, f"refuse_all_but={needs('getpid rt_sigreturn', STALL)}", "announce", "sleep_for=60000", stdout=output) as process:
            os.kill(int(eventually(Path("output").read_text).split()[1]), signal.SIGABRT)
            assert process.wait(60) < 0
    assert process.found["fatal"]["reason"] == "SIGABRT"


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["waits", "events"])
@pytest.mark.parametrize("way", ["prctl", "syscall"])
def test_strict_mode_is_survived_and_named(way, options):
    result = watch_as_alone(STEPS, "prepare_work", f"work_in_strict_mode={way}", options=options)
    assert result.stdout == b"strict 1\n"
    assert_named(result)


def test_a_program_that_gives_up_the_cycle_counter_is_named_and_has_no_stall():
    if run(STEPS, "lose_counter", status=None).returncode != 0:
        pytest.skip("there is no right to turn off the cycle counter")
    steps = ["prepare_work", "idle_around=lose_counter", "wait_for_lock", "fork", "work", "idle_around=work"]
    result = watch_as_alone(STEPS, *steps, options=["--events"])
    assert_named(result)
    assert own_stalls(result.found) == []


@pytest.mark.parametrize("way", ["forbid", "refuse"])
@pytest.mark.parametrize(
    "names", ["memfd_create", "socket", "pidfd_open", "perf_event_open ptrace process_vm_readv", "sigaltstack", "fallocate"]
)
def test_the_command_runs_under_a_filter_around_kymo(way, names):
    # In a build with a sanitizer, kymo's own would need ptrace and sigaltstack.
    settings = {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0:use_sigaltstack=0"}
    result = run(STEPS, f"{way}={calls(names)}", "exec", KYMO, "run", *THRESHOLD, "--", STEPS, "fork", "loop=poll", env=settings)
    assert result.stdout.startswith(b"stall")
    assert "stalled for" in result.stderr or "runs unwatched" in result.stderr, result.stderr


NAMESPACES = {"mount": 0x20000, "user": 0x10000000, "pid": 0x20000000, "net": 0x40000000, "time": 0x80}


def entering(kind):
    """The steps into a namespace. A new user namespace gives the right where this user lacks it."""
    for flags in NAMESPACES[kind], NAMESPACES[kind] | NAMESPACES["user"]:
        if run(STEPS, f"leave_namespaces={flags}", status=None).returncode == 0:
            return [f"leave_namespaces={flags}"]
    pytest.skip(f"there is no right to make a {kind} namespace")


@pytest.mark.parametrize("start", [["fork"], ["fork", "exec", STEPS]], ids=["fork", "exec"])
@pytest.mark.parametrize("kind", ["mount", "user", "pid", "net"])
def test_a_child_in_another_namespace_is_watched(kind, start):
    assert_watched(watch_as_alone(STEPS, *entering(kind), *start, "loop=poll"))


@pytest.mark.parametrize("start", [["fork"], ["fork", "exec", STEPS]], ids=["fork", "exec"])
@pytest.mark.parametrize("seconds", [100_000, -2])
@pytest.mark.parametrize("tunables", ["", "glibc.pthread.rseq=0"], ids=["cycles", "clock"])
def test_a_child_in_another_time_namespace_has_its_one_stall(start, seconds, tunables):
    steps = [*entering("time"), f"shift_clock=monotonic {seconds} 0", *start, "loop=poll"]
    result = watch_as_alone(STEPS, *steps, env={"GLIBC_TUNABLES": tunables})
    stall = assert_watched(result)
    assert [other for other in own_stalls(result.found) if other != stall] == []


def test_a_child_in_an_empty_root_is_watched():
    os.mkdir("empty")
    assert_watched(watch_as_alone(STEPS, *entering("mount"), "change_root=empty", "fork", "loop=poll"))


def test_a_program_that_starts_in_another_root_is_named():
    os.mkdir("root")
    run("cc", "-D_GNU_SOURCE", "-static", *SOURCES, "-o", "root/inner")
    assert_named(watch_as_alone(STEPS, *entering("mount"), "change_root=root", "fork", "exec", "/inner", "sleep_for=1000"), "inner")


def test_a_program_that_can_reach_neither_the_socket_nor_proc_is_named():
    shutil.copy(STEPS, "inner")
    steps = [*entering("net"), *entering("pid"), "fork", "exec", shutil.which("unshare"), "--mount-proc", "./inner", "loop=poll"]
    if run(STEPS, *steps, status=None, env={"STALL_MS": 1}).returncode != 0:
        pytest.skip("there is no right to mount /proc")
    assert_named(watch(STEPS, *steps), "inner")


MIB = 1 << 20
ADDRESS_SPACE = f"{resource.RLIMIT_AS},{400 * MIB}"


@pytest.mark.parametrize(
    "steps",
    [
        [f"limit={ADDRESS_SPACE}"],
        [f"limit_by_pid={ADDRESS_SPACE}"],
        [f"limit_barely={ADDRESS_SPACE}"],
        ["fork", f"limit={ADDRESS_SPACE}"],
        [f"limit={ADDRESS_SPACE}", "exec", STEPS],
        [f"limit={ADDRESS_SPACE}", f"forbid={calls('acct')}", "exec", STEPS],
    ],
    ids=["setrlimit", "prlimit", "syscall", "in_fork", "before_start", "before_start_under_filter"],
)
def test_a_limit_on_address_space_is_left_to_the_program(steps):
    assert_watched(watch_as_alone(STEPS, *steps, f"map={370 * MIB}", "loop=poll"))


def test_mlockall_does_not_fill_the_vacant_slots():
    if run(STEPS, "lock_memory", status=None).returncode != 0:
        pytest.skip("there is no right to lock memory")
    result = watch_as_alone(STEPS, "fork", "lock_memory", "loop=poll", env={"KYMO_RING_ITEMS": 4096})
    assert_watched(result)
    assert int(result.stdout.split()[1]) < 32 << 10


def test_mlockall_succeeds_under_a_limit_that_has_no_room_for_the_rings():
    # Root has no such limit.
    steps = [f"limit={resource.RLIMIT_MEMLOCK},{6 * MIB}", *["become_nobody"] * is_root, "idle_around=lock_memory", "fork"]
    if run(STEPS, steps[0], status=None).returncode != 0:
        pytest.skip("there is no right to lock 6 MiB")
    result = watch_as_alone(STEPS, *steps)
    assert_named(result)
    assert own_stalls(result.found) == []


@pytest.mark.parametrize(
    "steps",
    [
        ["use_up_descriptors=0", "fork"],
        ["use_up_descriptors=1", "exec", STEPS],
        [f"limit={resource.RLIMIT_FSIZE},0", "fork"],
        [f"limit={resource.RLIMIT_FSIZE},0", "exec", STEPS],
    ],
    ids=["no_descriptor", "one_for_the_loader", "no_file_size_fork", "no_file_size_exec"],
)
def test_a_child_with_nothing_to_spare_is_watched(steps):
    result = watch_as_alone(STEPS, *steps, "loop=poll")
    assert_watched(result)
    assert not result.found.get("processes_unwatched", 0)


@pytest.mark.parametrize("steps", [[], ["fork"], [f"forbid={calls('acct')}", "exec", STEPS]], ids=["first", "fork", "under_filter"])
def test_a_core_file_does_not_hold_the_vacant_slots(steps):
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core" or resource.getrlimit(resource.RLIMIT_CORE)[1] != -1:
        pytest.skip("there is no right to a core file in the working folder")
    watch(STEPS, f"limit={resource.RLIMIT_CORE},{1 << 30}", *steps, "planted_crash=null", status=None, env={"KYMO_RING_ITEMS": 4096})
    (core,) = Path().glob("core*")
    # A ring has 12 bytes an item. Under a filter, 32 slots cannot be kept out.
    slot = (os.cpu_count() + 9) * 4096 * 12 + 4 * MIB
    assert core.stat().st_size < 4 * MIB + slot * (32 if len(steps) > 1 else 1)
