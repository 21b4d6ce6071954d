"""The fatal dump, and the handler for fatal signals."""

import base64
import os
import re
import resource
import signal
import socket
import subprocess
import zlib
from pathlib import Path

import pytest
from tools import BUILD, ROOT, babeltrace, data_of, either_path, events, kymo, needs_stock_converter, program, report, run, simulate
from tools import SANITIZE_FLAGS

SOURCE = ROOT / "tests/targets/crashing.c"
COMPANY = ROOT / "tests/targets/crashing_in_company.c"
ZLIB = {"KYMO_CRASH_DUMP": "zlib"}


def line_of(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if mark in line)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Its own faults are on purpose, so only the library is under a sanitizer."""
    folder = tmp_path_factory.mktemp("crashing")

    def build_with(level, source=SOURCE):
        path = folder / (source.stem + level)
        if not path.exists():
            run("cc", "-D_GNU_SOURCE", "-g", level, f"-I{ROOT}/include", "-c", source, "-o", folder / "crashing.o")
            run("cc", folder / "crashing.o", *SANITIZE_FLAGS, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lkymo", "-o", path)
        return path

    return build_with


@pytest.fixture
def crash(build, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:exitcode=99")

    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run_it(*arguments, dies_of=signal.SIGSEGV, status=None, env=ZLIB, level="-O2", stderr=None, source=SOURCE, timeout=120):
        with open("log", "wb") as log:
            command = [build(level, source), *arguments]
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=log if stderr is None else stderr, env=os.environ | env, preexec_fn=no_core, timeout=timeout)
        assert result.returncode == (-dies_of if status is None else status)
        return result

    return run_it


def functions(fatal):
    return [frame.split(" at ")[0].split(".")[0] for frame in fatal["stack"]]


def payload(log):
    return base64.b64decode(b"".join(re.search(rb"BEGIN OF.*?\n(.*)\*\*\* END OF", log, re.S)[1].split()), validate=True)


SCRIPT = [("executor", 0, "loop"), ("adopt", 1, "one"), ("pass", 0)]
SCRIPT += [step for i in range(301) for step in [("wake", 0, 1), ("tick", i), ("switch", 0, 1), ("record", 512, i), ("tick", 99999)]]


@pytest.mark.parametrize("extra", range(3))
def test_a_dump_in_place_says_all_that_a_save_does(extra):
    script = SCRIPT + [("record", 513)] * extra + [("irq_entry", 1), ("tick", 5)]
    plain, packed = (simulate(*script, ("dump", is_zlib, 10**6))[0] for is_zlib in (0, 1))
    assert plain.startswith(b"\n*** BEGIN OF RECORDS BASE64 ***\n") and packed.endswith(b"\n*** END OF RECORDS BASE64 ZLIB ***\n")
    assert {len(line) for line in plain.splitlines()[2:-2]} == {76}
    assert zlib.decompress(payload(packed)) == payload(plain)
    saved = simulate(*script, ("save",))[0]
    assert report(plain) | {"processors": 1} == report(packed) | {"processors": 1} == report(saved)
    assert events(packed) == events(saved)


def test_a_bounded_dump_has_the_latest_events_and_counts_the_rest():
    text, counts = simulate(*SCRIPT, ("dump", 1, 100))
    result = report(text)
    assert (result["events"], result["lost_events"]) == (100, counts["written"] - 100)
    assert data_of(events(text, "--event", "USER_0")[-1]) == 300 and result["tasks"][0]["runs"] == 301


@pytest.mark.parametrize("damage", ["missing", "short", "changed", "cut"])
def test_damage_to_a_plain_dump_costs_one_block_and_makes_nothing_up(damage):
    lines = simulate(*SCRIPT, ("dump", 0, 10**6))[0].splitlines(keepends=True)
    whole = [data_of(event) for event in events(b"".join(lines), "--event", "USER_0")]
    line = lines[99]
    lines[99:] = {"missing": [], "short": [line[7:]], "changed": [line.swapcase()], "cut": []}[damage] + lines[100:] * (damage != "cut")
    result = kymo("print", b"".join(lines), "--event", "USER_0", status=3)
    seen = [int(row.split()[-1], 16) for row in result.stdout.decode().splitlines() if "USER_0" in row]
    assert seen == [data for data in whole if data in seen] and len(seen) >= (40 if damage == "cut" else 290)
    first, last = map(int, re.search(r"line (\d+): .* and line (\d+)", result.stderr).groups()) if damage != "cut" else (100, 100)
    assert first <= 100 <= last


def test_a_program_dumps_through_its_own_function():
    assert [data_of(event) for event in events(program("saving", "dumping", "-").stdout, "--event", "USER_0")] == [7]


@either_path
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("form", ["base64", "zlib"])
def test_a_fault_is_read_back_with_its_task_stack_and_last_events(crash, region_folder, form, level, path):
    crash("null", env={"KYMO_CRASH_DUMP": form, "KYMO_CRASH_FILE": "crash.kymo"} | path, level=level)
    for source in "log", "crash.kymo", next(region_folder.iterdir()):
        result = report(source)
        fatal = result["fatal"]
        assert (fatal["reason"], fatal["code"], fatal["task"], fatal["stack_truncated"]) == ("SIGSEGV", "0x8", "parser", False)
        assert fatal["stack"][:2] == [f"parse_header at crashing.c:{line_of('the fault')}", f"serve at crashing.c:{line_of('the call')}"]
        assert functions(fatal)[2] == "main" and result["warnings"] == []
        assert [(event["event"], event["data"]) for event in result["last_events"][-2:]] == [("USER_0", hex(29999**2)), ("USER_1", "0x2a")]
        assert result["processes"][0]["ended"] == "crashed"
        assert (result["lost_events"] != 0) == (source == "log")
    assert re.search(r"SIGSEGV at address 0x8\n.*in parser.\n +parse_header at(.*\n)+Last events.*(\n.*)+USER_1 +0x2a", kymo("report", "log").stdout.decode())
    assert b"crashed" in run(BUILD / "kymo", "ps").stdout


def test_nothing_that_a_crash_leaves_has_the_stacks_bytes(crash, region_folder):
    crash("null", env={"KYMO_CRASH_DUMP": "base64"})
    assert b"hunter2" not in payload(Path("log").read_bytes()) + next(region_folder.iterdir()).read_bytes()


KINDS = {
    "bus": "SIGBUS", "divide": "SIGFPE", "illegal": "SIGILL", "abort": "SIGABRT", "sent": "SIGSEGV", "call": "SIGSEGV",
    "kymo": "SIGSEGV", "library": "SIGSEGV", "two_threads": "SIGSEGV",
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_crash_keeps_its_status_and_is_unwound(crash, kind):
    if kind == "library":
        run("cc", "-g", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", "library.so", input=b"void store_in_library(int *p) { *p = 1; }")
    crash(kind, dies_of=signal.Signals[KINDS[kind]])
    result = report("log")
    fatal = result["fatal"]
    assert (fatal["reason"], fatal["task"], fatal["stack_truncated"], result["warnings"]) == (KINDS[kind], "parser", False, [])
    assert kind != "bus" or functions(fatal)[:3] == ["read_past_the_end", "parse_header", "serve"]
    assert {"parse_header", "serve"} <= set(functions(fatal)) and ("store_in_library" in functions(fatal)) == (kind == "library")
    assert Path("log").read_text().count("BEGIN OF") == 1


def test_a_crash_inside_malloc(crash):
    """A sanitizer has an allocator of its own, which is told to abort as glibc's does."""
    crash("malloc", dies_of=signal.SIGABRT, env=ZLIB | {"ASAN_OPTIONS": "abort_on_error=1:symbolize=0"})
    result = report("log")
    assert (result["fatal"]["reason"], result["fatal"]["task"]) == ("SIGABRT", "parser")
    assert "serve" in functions(result["fatal"])


@pytest.mark.parametrize("kind", ["overflow", "thread_overflow"])
def test_a_stack_overflow(crash, kind):
    crash(kind)
    fatal = report("log")["fatal"]
    assert (fatal["task"], fatal["stack_truncated"], functions(fatal)[:100]) == ("parser", True, ["recurse"] * 100)
    assert (fatal["tid"] == fatal["pid"]) == (kind == "overflow")
    assert b"looks like a stack overflow" in kymo("report", "log").stdout


@pytest.mark.parametrize("kind, details", [("null", b"11 8\n"), ("sent", b"11 1\n")])
def test_the_handler_before_gets_the_signal_as_it_was(crash, region_folder, kind, details):
    assert crash(kind, "previous", status=77).stdout == crash(kind, "previous", status=77, env={}, stderr=subprocess.DEVNULL).stdout == details
    assert report(next(region_folder.iterdir()))["fatal"]["reason"] == "SIGSEGV"


# How it ends without kymo, and what the program's own handlers say.
IN_COMPANY = {
    "then_abort": (-signal.SIGABRT, b""), "once": (-signal.SIGSEGV, b"handled\n"), "ignored": (-signal.SIGSEGV, b""),
    "chained": (-signal.SIGSEGV, b"above\n"), "chained_by_number": (-signal.SIGSEGV, b"above\n"), "between": (0, b"above\n" * 3),
    "small_stack": (-signal.SIGSEGV, b""), "no_descriptors": (-signal.SIGSEGV, b""), "chatter": (-signal.SIGSEGV, b""),
    "in_handler": (-signal.SIGSEGV, b""), "stranger": (-signal.SIGSEGV, b""),
}  # fmt: skip


@pytest.mark.parametrize("kind", IN_COMPANY)
def test_other_handlers_threads_and_limits_get_one_dump_and_no_other_end(crash, kind):
    status, said = IN_COMPANY[kind]
    assert crash(kind, status=status, env=ZLIB | {"KYMO_CRASH_FILE": "crash.kymo"}, source=COMPANY).stdout == said
    assert Path("log").read_text().count("BEGIN OF") == 1
    for source in "log", "crash.kymo":
        result = report(source)
        assert (result["fatal"]["reason"], result["warnings"]) == ("SIGSEGV", []) and "fault" in functions(result["fatal"])


@pytest.mark.parametrize("kind, death", [("healed", signal.SIGBUS), ("exit_meanwhile", signal.SIGSEGV), ("undeliverable", signal.SIGSEGV)])
def test_the_program_does_not_outlive_its_crash(crash, kind, death):
    crash(kind, dies_of=death, source=COMPANY)


def test_the_handler_never_waits_for_itself(crash):
    """That wait would last a minute, and an overflow on the way in would go round for ever."""
    crash("sent_meanwhile", source=COMPANY, timeout=45)
    for room in range(-1024, 1024, 128):
        crash("small_stack", source=COMPANY, env=ZLIB | {"HANDLER_ROOM": str(room)}, timeout=45)


def test_of_three_crashes_at_once_the_one_that_is_dumped_ends_the_process(crash, build):
    result = subprocess.run(["prlimit", "--core=0", build("-O2", COMPANY), "three"], env=os.environ | ZLIB, capture_output=True)
    assert result.stderr.count(b"BEGIN OF") == 1
    assert report(result.stderr)["fatal"]["reason"] == signal.Signals(-result.returncode).name


def test_a_crash_file_that_is_a_stuck_pipe_is_given_up(crash):
    os.mkfifo("pipe")
    with open("pipe", "rb+", buffering=0):
        crash("null", env={"KYMO_CRASH_FILE": "pipe"})
    assert "cannot save the crash to" in Path("log").read_text()


def test_a_fault_that_the_program_mends_is_not_its_end(crash):
    crash("mended", status=0)
    result = report("later.kymo")
    assert result["fatal"] is None and "got SIGSEGV" in result["warnings"][0]


def test_a_client_of_the_server_gets_the_crash(crash, build):
    env = os.environ | ZLIB | {"KYMO_LISTEN": "0"}
    with subprocess.Popen([build("-O2"), "served"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as process:
        with socket.create_connection(("127.0.0.1", int(process.stdout.readline()))) as client:
            stream = client.recv(8)
            process.stdin.close()
            stream += client.makefile("rb").read()
    assert process.returncode == -signal.SIGSEGV
    assert functions(report(stream)["fatal"])[:2] == ["parse_header", "serve"]


def test_a_child_dumps_its_own_recording(crash):
    crash("child", status=0)
    assert report("log")["fatal"]["task"] == "parser"


@pytest.mark.parametrize("kind, env", [("null", {}), ("stopped", ZLIB)])
def test_no_handler_is_there_unless_asked_for(crash, kind, env):
    crash(kind, env=env)
    assert Path("log").read_bytes() == b""


@pytest.mark.parametrize("kind", ["closed", "reused"])
def test_a_closed_standard_error_harms_nothing(crash, region_folder, kind):
    crash(kind)
    assert report(next(region_folder.iterdir()))["fatal"]["task"] == "parser"
    assert kind == "closed" or Path("database").read_bytes() == b""


@pytest.mark.parametrize("channel", ["pipe", "broken pipe", "socket", "terminal"])
def test_a_standard_error_that_nobody_reads_does_not_hold_death_up(crash, channel):
    ends = {"socket": lambda: [end.detach() for end in socket.socketpair()], "terminal": os.openpty}.get(channel, os.pipe)()
    if channel == "broken pipe":
        os.close(ends[0])
    crash("null", env={"KYMO_CRASH_DUMP": "base64", "KYMO_RING_ITEMS": "65536", "KYMO_CRASH_FILE": "crash.kymo"}, stderr=ends[1])
    assert os.get_blocking(ends[1]) and report("crash.kymo")["fatal"]["task"] == "parser"


def test_a_crash_file_that_cannot_be_written_is_said(crash):
    Path("notes").write_text("mine")
    crash("null", env={"KYMO_CRASH_FILE": "notes"})
    assert "cannot save the crash to" in Path("log").read_text() and Path("notes").read_text() == "mine"


def test_a_stack_with_no_binary_is_marked_as_cut(crash, build):
    run("cp", build("-O2"), "gone")
    run("./gone", "null", env=ZLIB | {"KYMO_CRASH_FILE": "crash.kymo"}, status=-signal.SIGSEGV)
    os.remove("gone")
    fatal = report("crash.kymo")["fatal"]
    assert fatal["stack_truncated"] and re.fullmatch(r"gone\+0x\w+", *fatal["stack"])
    assert functions(report("crash.kymo", "-e", build("-O2"))["fatal"])[:3] == ["parse_header", "serve", "main"]


def test_a_bad_setting_is_named():
    assert "KYMO_CRASH_DUMP" in program("lifetime", "start_and_save", "x", env={"KYMO_CRASH_DUMP": "gzip"}, status=1).stderr


@needs_stock_converter
@pytest.mark.parametrize("form", ["base64", "zlib"])
def test_the_stock_converter_reads_a_dump(crash, form):
    crash("null", env={"KYMO_CRASH_DUMP": form, "KYMO_RING_ITEMS": "65536"})
    os.mkdir("stock")
    run("rtems-record-lttng", "-t", "-o", "stock", "log")
    theirs = sorted((int(fields.split("= ")[1], 16), ns) for ns, _, name, fields in babeltrace("stock")[0] if name == "USER_0")
    ours = [(data_of(event), event["ns"]) for event in events("log", "--event", "USER_0")]
    assert [data for data, _ in theirs] == [data for data, _ in ours] == [i * i for i in range(30000)]
    assert max(abs(a[1] - b[1]) for a, b in zip(theirs, ours)) < 100_000
