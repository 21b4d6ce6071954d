"""A full disk, a closed pipe or a failed allocation gives an error or the whole result, and nothing between.

- The command runs out of memory, also within a library: kymo: out of memory, and status 1.
- A file cannot be written: Status 1. An earlier file of that name stays as it was.
- A CTF folder cannot be rewritten: Status 1. It keeps the earlier trace, or is left with none.
- Standard output is full: Status 1. What was already written stays there.
- Standard output is a closed pipe: SIGPIPE ends the command; where that is ignored, status 1.
- kymo run cannot keep its recording: Status 1, unless the command itself failed. The latest checkpoint stays.
- The region file cannot be made: A warning, and the program records to private memory.
- The record server has no memory for its last totals: The stream ends without them, and its process's ending is
  unknown.
- metrics --listen runs out of memory: The scrape gets no answer, or counts a region as unreadable.
- A call of the fiber runtime lacks memory or a thread: It returns the error, and can be made again.
- The agent of kymo run lacks memory: The program runs on unwatched, and the report says so.

tests/test_failures_in_hosts.py covers the last two rows. These tests do not cover top's full screen or the taking of
stacks.
"""

import contextlib
import gzip
import os
import re
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from failing import KINDS, attempt, files_in, sample, sweep
from rtems import console_log, dump
from tools import BUILD, KYMO, events, kymo, program, report, run, started

OUTPUTS = BUILD / "tests/outputs"
REASON = re.compile("out of memory|Cannot allocate memory|lack of memory|No space left|temporarily unavailable")


@pytest.fixture
def inputs():
    """One needs zlib and spill files, and the other libdw."""
    Path("log.gz").write_bytes(gzip.compress(console_log(dump(processors=2), compress=True).encode()))
    Path("names.ini").write_text("[EventNames]\n512 = FIRST\n")
    program("outputs", "leave_region", "-")
    (region,) = Path(os.environ["KYMO_DIR"]).glob("*.region")
    kymo("save", region, "-o", "own.kymo")
    assert "work at outputs.c" in kymo("print", "own.kymo").stdout.decode()


def all_or_nothing(meaning=lambda result: (result.stdout, result.files), before=None):
    def judge(result, whole):
        assert whole.returncode == 0
        if result.returncode == 0:
            assert meaning(result) == meaning(whole)
        else:
            assert result.returncode == 1 and REASON.search(result.stderr)
            assert result.files == (files_in(before) if before else {})

    return judge


def contents(recording):
    """What does not change from one run of the program to the next."""
    found = report(recording)
    user_events = [event["data"] for event in events(recording, "--event", "USER_0")]
    return [(task["name"], task["runs"]) for task in found["tasks"]], [row["ended"] for row in found["processes"]], user_events


def saved_contents(result):
    assert list(result.files) == ["x.kymo"]
    if not hasattr(result, "contents"):
        result.contents = contents(result.files["x.kymo"])
    return result.contents


OF_FILES = [
    "report ../own.kymo",
    "report ../own.kymo --json",
    "report ../log.gz",
    "print ../own.kymo",
    "print ../log.gz --json -c ../names.ini",
    "convert ../log.gz -o trace",
    "convert ../own.kymo -o x.pftrace",
    "convert ../own.kymo -o x.html",
    "save ../log.gz -o x.kymo",
    "rtems-record-lttng -t ../log.gz",
]


@pytest.mark.parametrize("command", OF_FILES)
def test_a_command_on_a_file(inputs, command):
    sweep([KYMO, *command.split()], KINDS, all_or_nothing())


def test_standard_input_is_spilled(inputs):
    sweep([KYMO, "print", "-"], KINDS[1:], all_or_nothing(), input=Path("log.gz").read_bytes())


@pytest.mark.parametrize("command", ["convert x.html", "convert x.pftrace", "save x.kymo"])
def test_an_earlier_file_outlasts_a_failure(inputs, command):
    word, output = command.split()
    os.mkdir("old")
    kymo(word, "log.gz", "-o", f"old/{output}")
    sweep([KYMO, word, "../own.kymo", "-o", output], ["write"], all_or_nothing(before="old"), before="old")


def test_a_folder_that_is_half_refilled_is_no_trace(inputs):
    kymo("convert", "log.gz", "-o", "old")

    def judge(result, whole):
        if result.returncode == 0:
            assert result.files == whole.files
        else:
            assert REASON.search(result.stderr)
            assert result.files in ({}, files_in("old"))

    sweep([KYMO, "convert", "../own.kymo", "-o", "."], ["write"], judge, before="old")


@pytest.mark.parametrize("command", ["ps", "ps --json", "metrics"])
def test_a_command_on_live_programs(command):
    def shape(result):
        # A program's region file is as good a source as its pid.
        listed = re.sub(rb"/[^ \"]*\.region", b"pid:", result.stdout)
        return re.sub(rb"[\d.]+ ?(ms|us|s|e-\d+)?|\s", b"", listed), result.files

    with started("watched", "idle", "x", env={"KYMO_RING_ITEMS": 64}):
        assert b"watched" in run(KYMO, *command.split()).stdout
        sweep([KYMO, *command.split()], KINDS, all_or_nothing(shape))


def test_top_of_a_live_program():
    def names(result):
        return set(re.findall(rb"\b(?:watched|culprit|loop)\b", result.stdout)), result.files

    with started("watched", "idle", "culprit", env={"KYMO_RING_ITEMS": 64}) as process:
        command = [KYMO, "top", process.source, "--duration=1ms"]
        assert len(names(attempt(command, "allocation", 0))[0]) == 3
        sweep(command, KINDS, all_or_nothing(names))


def test_a_scrape_is_whole_or_an_error():
    # It scrapes once, if the server has started, and then ends it.
    script = """
        mkfifo errors; LD_PRELOAD=$1 "$0" metrics --listen 127.0.0.1:0 2>errors & exec 3<errors; rm errors
        read -r first <&3
        if [[ $first =~ :([0-9]+)/metrics$ ]]; then
            (exec 4<>/dev/tcp/127.0.0.1/${BASH_REMATCH[1]}; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&4; cat <&4)
            kill $!
        fi
        echo "$first" >&2; cat <&3 >&2; wait $!
    """

    def series(result):
        head, _, body = result.stdout.partition(b"\r\n\r\n")
        assert b" 200 OK" in head and b"Content-Length: %d" % len(body) in head
        return re.findall(rb"^kymo_\w+(?:{.*})?", body, re.M)

    def judge(result, whole):
        assert whole.returncode == 0 and b'task="culprit"' in whole.stdout
        assert result.returncode == 0 or (result.returncode == 1 and re.search(f"{REASON.pattern}|cannot start", result.stderr))
        is_told = result.stdout == b"" or b'kymo_regions{state="unreadable"} 1' in result.stdout
        assert is_told or series(result) == series(whole)

    with started("watched", "idle", "culprit", env={"KYMO_RING_ITEMS": 64}):
        sweep(["bash", "-c", script, KYMO, BUILD / "tests/libfailing_calls.so"], ["allocation"], judge, env={"LD_PRELOAD": ""})


def test_save_of_a_live_program():
    with started("watched", "idle", "x", env={"KYMO_RING_ITEMS": 256}) as process:
        sweep([KYMO, "save", process.source, "-o", "x.kymo"], KINDS, all_or_nothing(saved_contents))


@pytest.mark.parametrize("options", [[], ["--all-events"]], ids=["flight", "all_events"])
def test_run(options):
    def judge(result, whole):
        assert result.returncode in (0, 1) and (result.returncode == 0 or REASON.search(result.stderr))
        # The recording is saved before the report is made, and stays if that fails.
        if result.returncode == 0 or result.files:
            is_checkpoint = result.returncode != 0 and saved_contents(result)[1] == ["running"]
            assert is_checkpoint or saved_contents(result) == saved_contents(whole)

    sweep([KYMO, "run", "--stall=1h", *options, "-o", "x.kymo", "--", OUTPUTS, "leave_region", "-"], KINDS, judge)


def test_a_late_sigterm_does_not_cost_a_capture():
    def serve_once(number):
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
            listener.settimeout(60)
            source = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
            result = pool.submit(attempt, [KYMO, "save", source, "-o", "x.kymo"], "termination", number)
            with listener.accept()[0] as client:
                client.sendall(bytes(dump()))
            return result.result()

    whole = serve_once(0)
    # The last calls are ftruncate, fsync, close and rename.
    for number in range(whole.calls - 3, whole.calls + 1):
        result = serve_once(number)
        assert result.returncode == 0 and result.files == whole.files != {}


def test_kymo_save():
    sweep([OUTPUTS, "save", "x.kymo"], KINDS, all_or_nothing(saved_contents))


def test_the_crash_file():
    def judge(result, whole):
        assert whole.returncode == -signal.SIGABRT and result.returncode in (1, -signal.SIGABRT)
        if result.files:
            assert saved_contents(result) == saved_contents(whole)
        else:
            assert REASON.search(result.stderr)

    sweep([OUTPUTS, "crash", "x.kymo"], KINDS, judge)


def test_the_region_file():
    def judge(result, whole):
        assert result.returncode in (0, 1)
        if result.files:
            (region,), (whole_region,) = result.files.values(), whole.files.values()
            assert result.returncode == 0 and contents(region) == contents(whole_region)
        else:
            assert REASON.search(result.stderr)

    os.mkdir("private", 0o700)
    sweep([OUTPUTS, "leave_region", "-"], KINDS, judge, before="private", env={"KYMO_DIR": Path("work").resolve()})


def test_the_server():
    def judge(result, whole):
        # Its thread has no standard error. A stream that lacks the last totals tells of no ending.
        if result.returncode == 0 and result is not whole and contents(result.stdout)[1] == ["unknown"]:
            assert contents(result.stdout)[2] == contents(whole.stdout)[2]
        else:
            all_or_nothing(lambda result: contents(result.stdout))(result, whole)

    sweep([OUTPUTS, "serve", "-"], KINDS, judge)


TO_STANDARD_OUTPUT = [
    "report own.kymo",
    "report own.kymo --json",
    "print own.kymo",
    "print own.kymo --json",
    "convert own.kymo --to html -o -",
    "convert own.kymo --to perfetto -o -",
    "ps --json",
    "metrics",
    "rtems-record-lttng -d",
    "--help",
    "--version",
    "report --help",
]


@contextlib.contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        yield pipe


def test_standard_output_is_full_or_closed(inputs):
    for command in ([KYMO, *words.split()] for words in TO_STANDARD_OUTPUT):
        size = len(run(*command).stdout)
        # No call of stdio's own can be interposed, so a limit on the file's size cuts these.
        for room in [0, *sample(range(1, size - 1, 4096))[-2:], size - 1]:

            def limit():
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

            with open("out", "wb") as out:
                assert "File too large" in run(*command, stdout=out, preexec_fn=limit, status=1).stderr, command
        with closed_pipe() as pipe:
            # As in `kymo print | head`, and then with SIGPIPE ignored, as Python has it.
            assert run(*command, stdout=pipe, status=-signal.SIGPIPE).stderr == ""
            assert "Broken pipe" in run(*command, stdout=pipe, restore_signals=False, status=1).stderr, command


def test_run_saves_though_nobody_reads_its_report():
    with closed_pipe() as pipe:
        subprocess.run([KYMO, "run", "--stall=1ns", "-o", "x.kymo", "--", OUTPUTS, "leave_region", "-"], stderr=pipe, timeout=240)
    assert ("worker", 3) in contents("x.kymo")[0] and os.listdir() == ["x.kymo"]
