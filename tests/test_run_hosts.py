"""The agent of kymo run suits any program: whatever its C library, sanitizer or way to start a child."""

import errno
import re
import signal
from pathlib import Path

import pytest
from running import MS, SLOWNESS, in_stack, watch
from stepping import SOURCES, STEPS, WAITS, assert_named, assert_watched, watch_as_alone
from tools import AGENT, run

COMPILERS = {
    "musl": ["musl-gcc"],
    "asan": ["gcc", "-fsanitize=address"],
    "static_asan": ["gcc", "-fsanitize=address", "-static-libasan"],
    "clang_asan": ["clang", "-fsanitize=address"],
    "tsan": ["gcc", "-fsanitize=thread"],
}
ASANS = ["asan", "static_asan", "clang_asan"]
WORK = ["prepare_work", "work", "wait_for_lock"]
with_and_without_events = pytest.mark.parametrize("options", [[], ["--events"]], ids=["waits", "events"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives the path of the program as one of COMPILERS builds it."""
    folder = tmp_path_factory.mktemp("hosts")

    def build(kind):
        if not (folder / kind).exists():
            run(*COMPILERS[kind], "-D_GNU_SOURCE", "-g", *SOURCES, "-o", folder / kind)
        return folder / kind

    return build


@with_and_without_events
@pytest.mark.parametrize("kind", COMPILERS)
def test_a_program_is_watched_in_a_thread_of_its_fork(built, kind, options):
    result = watch_as_alone(built(kind), "fork", "thread", *WORK, "loop=epoll_wait", options=options)
    # musl has no call frame information, so a stack ends in it.
    pid = assert_watched(result, has_stack=kind != "musl")["pid"]
    assert "Sanitizer" not in result.stderr and "ld.so" not in result.stderr
    if options:
        assert [(row["bytes_in"], row["bytes_out"]) for row in result.found["sockets"] if row["pid"] == pid] == [(7, 7)]
        assert [row["created"] for row in result.found["thread_counts"] if row["pid"] == pid] == [1]


@pytest.mark.parametrize("kind", ["musl", "asan"])
def test_a_child_of_another_kind_is_watched_and_so_is_its_child(built, kind):
    assert_watched(watch_as_alone(STEPS, "spawn", built(kind), "loop=poll"), has_stack=kind != "musl")
    assert_watched(watch_as_alone(built(kind), "vfork", STEPS, "loop=poll"))


@pytest.mark.parametrize("how, number", [("null", signal.SIGSEGV), ("abort", signal.SIGABRT)])
def test_a_crash_with_musl_has_its_signal(built, how, number):
    found = watch_as_alone(built("musl"), "thread", f"planted_crash={how}", status=-number).found
    assert found["fatal"]["reason"] == number.name and (how == "abort" or in_stack("planted_crash", found["fatal"]))


@pytest.mark.parametrize("before, options", [([], []), ([STEPS, "spawn"], ["--events"])], ids=["command", "child_with_events"])
@pytest.mark.parametrize("how", ["overflow", "null"])
@pytest.mark.parametrize("kind", ASANS)
def test_address_sanitizer_reports_as_it_does_alone(built, kind, how, before, options):
    # Without symbols it is quick. The frames are then offsets, which must be the same.
    settings = {"ASAN_OPTIONS": "exitcode=99:symbolize=0"}
    result = watch_as_alone(*before, built(kind), f"planted_crash={how}", status=99, options=options, env=settings)
    (summary,) = re.findall(r"SUMMARY: AddressSanitizer: (?:heap-buffer-overflow|SEGV).*", result.alone.stderr)
    assert summary in result.stderr

    def first_own_frames(text):
        return [re.search(rf"/{kind}\+0x\w+", stack)[0] for stack in re.findall(r"(?:    #.*\n)+", text)]

    assert first_own_frames(result.stderr) == first_own_frames(result.alone.stderr)


@with_and_without_events
def test_a_preloaded_allocator_is_still_used(options):
    settings = {"MALLOC_CONF": "stats_print:true,stats_print_opts:gmdablxe"}
    line = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', "libjemalloc.so.2"]
    result = watch_as_alone(*line, STEPS, "fork", "thread", *WORK, "loop=poll", options=options, env=settings)
    assert_watched(result)
    assert "jemalloc statistics" in result.stderr


# glibc 2.17 and musl 1.2 have all of these. Look there before adding one.
OLD_FUNCTIONS = """
    __errno_location __stack_chk_fail bcmp clock_gettime dl_iterate_phdr fileno_unlocked getauxval geteuid getpid getppid getuid kill memchr memcmp
    memcpy memmove memset mprotect open program_invocation_short_name pthread_self pthread_setcancelstate raise secure_getenv sigaltstack strchr
    strcmp strcspn strlen strncmp strncpy strnlen strrchr strspn syscall
"""


@pytest.mark.parametrize("name", ["before-libasan", "locks", "heap", "sockets", "threads"])
def test_the_agent_asks_only_for_what_any_c_library_has(name):
    library = AGENT.with_name(f"libkymo-agent-{name}.so")
    dynamic = run("readelf", "-d", library).stdout.decode()
    assert "VERNEED" not in dynamic and "RELR" not in dynamic
    assert set(re.findall(r"Shared library: \[(.*)\]", dynamic)) == {"libc.so.6"}
    needed = re.findall(r" U (\S+)", run("nm", "-D", library).stdout.decode())
    assert {symbol for symbol in needed if not symbol.startswith("kymo_agent_")} <= set(OLD_FUNCTIONS.split())


def test_a_function_that_only_a_later_library_has_is_found_there():
    """As with libpthread before glibc 2.34. musl lacks this one."""
    Path("later.c").write_text("int epoll_pwait2(void) { return 42; }\nint call(void) { return epoll_pwait2(); }")
    Path("main.c").write_text('#include <dlfcn.h>\nint main(void) { return ((int (*)(void))dlsym(dlopen("./later.so", 2), "call"))(); }')
    run("musl-gcc", "-shared", "-fPIC", "later.c", "-o", "later.so")
    run("musl-gcc", "main.c", "-o", "main")
    watch_as_alone("./main", status=42)


SETTING_A_HANDLER = """
#include <signal.h>
#include <unistd.h>
typedef void (*handler)(int);
handler sysv_signal(int, handler), bsd_signal(int, handler), ssignal(int, handler), sigset(int, handler);
static void on_signal(int number) { write(1, "caught\\n", 7); }
void planted_crash(void) { *(volatile int *)0 = 1; }
int main(void)
{
    if (SET(SIGSEGV, on_signal) != SIG_DFL || raise(SIGSEGV) != 0)
        return 1;
    if (SET(SIGSEGV, SIG_DFL) == on_signal)
        write(1, "kept\\n", 5);
    if (SET(SIGSEGV, SIG_DFL) != SIG_DFL)
        return 2;
    planted_crash();
}
"""


@pytest.mark.parametrize("function", ["signal", "sysv_signal", "bsd_signal", "ssignal", "sigset"])
def test_each_way_to_set_a_handler_finds_the_default(function):
    # In strict ISO C, signal is System V's.
    run("cc", "-std=c11", "-g", f"-DSET={function}", "-xc", "-", "-o", "setter", input=SETTING_A_HANDLER.encode())
    result = watch_as_alone("./setter", status=-signal.SIGSEGV)
    assert result.stdout == b"caught\n" + b"kept\n" * (function not in ("signal", "sysv_signal"))
    assert in_stack("planted_crash", result.found["fatal"])


@pytest.mark.parametrize("place", [[], ["thread"], ["fiber"]], ids=["main", "thread", "fiber"])
@pytest.mark.parametrize("wait", WAITS)
def test_a_bad_pointer_to_a_wait_gives_what_it_gives_alone(wait, place):
    lines = watch_as_alone(STEPS, *place, f"pass_bad_pointers={wait}").stdout.decode().splitlines()
    assert lines[0::3] == [f"list {errno.EFAULT}"] * 5


@pytest.mark.parametrize("steps", [["vfork", STEPS], ["spawn", STEPS], ["daemon"]], ids=lambda steps: steps[0])
def test_each_kind_of_child_is_watched(steps):
    result = watch_as_alone(STEPS, *steps, "loop=poll")
    assert assert_watched(result)["pid"] != result.found["processes"][0]["pid"]
    assert not result.found.get("processes_unwatched", 0)


@pytest.mark.parametrize("way, status", [("vfork", 127), ("spawn", 2)])
def test_a_child_that_cannot_exec_does_not_end_its_parents_recording(way, status):
    (process,) = watch_as_alone(STEPS, way, "./missing", status=status).found["processes"]
    assert (process["ended"], process["exit_code"]) == ("exited", status)


def test_the_last_fork_that_has_a_slot_is_watched():
    assert_watched(watch(STEPS, "crowd=510", "sleep_for=1000", "loop=poll", env={"STALL_MS": 1500 * SLOWNESS}))


def test_a_fork_past_the_last_slot_is_counted():
    assert_named(watch(STEPS, "crowd=520", "sleep_for=300", "loop=poll"), "1 fork waited")


def test_a_fork_after_thousands_of_short_lived_ones_is_watched():
    # kymo may still be busy with the others, and so miss the stack.
    result = watch(STEPS, "churn=3000", "sleep_for=1500", "fork", "announce", "loop=poll")
    pid, planted_ns = map(int, result.stdout.split()[1::2])
    assert any(stall["pid"] == pid and stall["duration_ns"] > planted_ns - MS for stall in result.found["stalls"])
