"""kymo in the place of rtems-record-lttng, and its INI file."""

import os
import re
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
from rtems import A, IDLE, Schedule, Stream, console_log, dump
from servers import record_server
from tools import KYMO, ROOT, SHARED, babeltrace, ctf_of, events, kymo, needs_shared, needs_stock_converter, run

STREAM = bytes(Schedule(7, processors=2).stream)
DIGITS = {compress: "\n".join(console_log(STREAM, compress).splitlines()[3:-3]).encode() for compress in (False, True)}


def converter(*arguments, **options):
    return run(KYMO, "rtems-record-lttng", *arguments, **options)


def trace_in(folder):
    """babeltrace2 takes every file in a folder for a stream, so the trace is moved out."""
    os.mkdir(".moved")
    for path in [Path(folder, "metadata"), *Path(folder).glob("stream_*")]:
        path.rename(Path(".moved", path.name))
    return babeltrace(".moved")[0]


@pytest.mark.parametrize(
    "flags, content",
    [
        ([], STREAM),
        (["-z"], zlib.compress(STREAM)),
        (["-b"], DIGITS[False]),
        (["-bz"], DIGITS[True]),
        (["--base64", "--zlib"], DIGITS[True]),
        (["-t"], (console_log(STREAM, True) + console_log(Schedule(8).stream)).encode()),
        (["--log"], console_log(STREAM).encode()),
    ],
    ids=range(7),
)
def test_each_kind_of_input_into_the_folder_that_holds_it(flags, content):
    Path("dump").write_bytes(content)
    converter(*flags, "dump")
    converter(*flags, "dump")
    assert sorted(os.listdir()) == ["dump", "metadata", "stream_0", "stream_1"]
    assert trace_in(".") == ctf_of(STREAM)[0]


def test_through_a_link_with_a_limit_and_a_silent_processor():
    os.symlink(KYMO, "rtems-record-lttng")
    stream = Stream(processors=3).chunk(1).anchor(0).add(1, "USER_0")
    limit = len(bytes(stream)) + 5
    Path("input").write_bytes(bytes(stream.add(2, "USER_1")))
    run("./rtems-record-lttng", "input", "-l", hex(limit), "-o", "trace")
    assert sorted(os.listdir("trace")) == ["metadata", "stream_0", "stream_1", "stream_2"]
    assert [event[2] for event in babeltrace("trace")[0]] == ["UPTIME_LOW", "UPTIME_HIGH", "USER_0"]


def test_ctrl_c_ends_a_capture_and_converts_it():
    with record_server(STREAM, ending="hold") as (port, _):
        screen, terminal = os.openpty()
        with subprocess.Popen([KYMO, "rtems-record-lttng", "--host=localhost", "-p", hex(port)], stderr=terminal) as process:
            shown = b""
            while f"{len(STREAM):,} bytes".encode() not in shown:
                shown += os.read(screen, 1000)
            process.send_signal(signal.SIGINT)
        os.close(screen)
        os.close(terminal)
    assert process.returncode == 0 and trace_in(".") == ctf_of(STREAM)[0]


def test_it_fails_loudly():
    Path("junk").write_text("no dump here\n")
    Path("dump").write_bytes(STREAM)
    assert "no dump" in converter("-t", "junk", status=1).stderr
    assert "cannot be used" in converter("-t", "-b", "dump", status=2).stderr
    assert "--port" in converter("-p", "70000", "dump", status=2).stderr
    assert "missing.elf" in converter("-e", "missing.elf", "dump", status=1).stderr
    Path("stream_7").write_text("mine")
    assert "stream_7" in converter("dump", status=1).stderr
    assert sorted(os.listdir()) == ["dump", "junk", "stream_7"]


@needs_stock_converter
def test_it_writes_what_the_original_does_and_replaces_that():
    Path("dump").write_bytes(bytes(dump("be64", processors=3, steps=200)))
    Path("names.ini").write_text("[EventNames]\n" + "".join(f"{512 + n} = mine_{n}\n" for n in range(0, 512, 2)))
    os.mkdir("trace")
    run("rtems-record-lttng", "-c", "names.ini", "-o", "trace", "dump")
    theirs, files = [event for event in babeltrace("trace")[0] if event[2] != "TIME_ADJUSTMENT"], sorted(os.listdir("trace"))
    converter("-c", "names.ini", "-o", "trace", "dump")
    ours = babeltrace("trace")[0]
    theirs, ours = (sorted(trace, key=lambda event: event[1]) for trace in (theirs, ours))
    assert [event[1:] for event in ours] == [event[1:] for event in theirs] and sorted(os.listdir("trace")) == files
    assert [event[0] for event in ours] == pytest.approx([event[0] for event in theirs], abs=1000)
    assert converter("-d").stdout == run("rtems-record-lttng", "-d").stdout


def build_application():
    run("cc", "-g", "-nostdlib", "-static", "-Wl,-e,reset", ROOT / "tests/targets/firmware.c", "-o", "application.exe")


@needs_shared
def test_the_commands_of_the_rtems_manual():
    manual = (SHARED / "spec/rtems-event-recording.txt").read_text()
    from_server, from_dump = re.findall(r"^rtems-record-lttng -e .*", manual, re.M)
    os.mkdir("bin")
    os.symlink(KYMO, "bin/rtems-record-lttng")
    shell = {"env": {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}}
    build_application()
    Path("dump.txt").write_text(re.search(r"^\*\*\* BEGIN.*\n([^*]*)", manual, re.M)[1])
    run("sh", "-c", from_dump, **shell)
    trace = trace_in(".")
    assert len(trace) == 331 and trace[1][3].startswith('prev_comm = "UI1 ", prev_tid = 167837697')
    os.rename(".moved", ".first")
    # On the default port, at a loopback address of its own.
    host = f"127.84.{os.getpid() >> 8 & 255}.{os.getpid() & 127 | 1}"
    with record_server(bytes(Schedule(1, steps=4000).stream), ending="hold", host=host, port=1234):
        on_loopback, count = re.subn(r"-H \S+", f"-H {host}", from_server)
        assert count == 1
        run("sh", "-c", on_loopback, **shell)
    assert len(trace_in(".")) > 5000


CLEAN = "[EventNames]\n512 = café tick\n513 = say \"hi\"\n71 = ignored_for_a_kernel_event\n"
NAMED = bytes(Stream().chunk().anchor(0).switch(0, IDLE, A).add(1, "USER_0").add(2, "USER_1").add(3, "USER_2"))


def names_with(content, source=NAMED):
    Path("names.ini").write_bytes(content)
    return [event["event"] for event in events(source, "-c", "names.ini")][-3:]


@pytest.mark.parametrize(
    "content",
    [
        *[CLEAN.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")],
        CLEAN.replace("café tick", "café\xa0tick").encode(),
        b"; caf\xe9\n" + CLEAN.encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.rstrip().encode() + b"\n\x1a",
        CLEAN.replace("\n", "  \n\n\t  ").replace(" = ", "=").encode(),
        CLEAN.replace("[EventNames]", "; " + "x" * 999 + "\n# more\n [ event NAMES ] ; here").replace(" = ", "\xa0:\t").encode(),
        CLEAN.replace("512", "0X200").replace("513", "user_1").replace("café tick", '"café tick" ; why').encode(),
        CLEAN.replace("café tick", "café tick  # why").encode(),
    ],
    ids=range(12),
)
def test_an_ini_file_reads_the_same_however_it_was_saved_or_typed(content):
    assert names_with(content) == ["café tick", 'say "hi"', "USER_2"]


@pytest.mark.parametrize("encoding, cause", [("cp1252", "line 2: the name of event 512 is not UTF-8"), ("utf-16-be", "without a byte-order mark")])
def test_an_ini_file_whose_encoding_is_not_marked_is_refused_with_the_cause(encoding, cause):
    Path("names.ini").write_bytes(CLEAN.encode(encoding))
    assert cause in kymo("print", NAMED, "-c", "names.ini", status=1).stderr


def test_names_reach_every_command():
    Path("names.ini").write_text(CLEAN)
    assert [event[2] for event in ctf_of(NAMED, "--config", "names.ini")[0]][-3:] == ["café tick", 'say "hi"', "USER_2"]
    assert len(events(NAMED, "-c", "names.ini", "--event", "caf*")) == 1
    assert b"Tasks" in kymo("report", NAMED, "-c", "names.ini").stdout


def test_the_defaults_of_version_10_do_not_rename_version_9():
    defaults = converter("--defaults").stdout
    assert defaults.splitlines()[:2] == [b"[EventNames]", b"0 = EMPTY"] and defaults.count(b"\n") == 1025
    old = bytes(Stream(9).chunk().anchor(0).add(1, "USER_0"))
    assert names_with(defaults.replace(b"= USER_0\n", b"= mine\n"), old) == ["UPTIME_LOW", "UPTIME_HIGH", "mine"]


@pytest.mark.parametrize(
    "content, complaint",
    [
        ("512 = x\n", "line 1 is not under"),
        ("[Events]\n512 = x\n", "line 2 is not under"),
        ("\n[EventNames\n512 = x\n", "line 2 is neither"),
        ("[EventNames]\n\n512 x\n", "line 3 is neither"),
        *[(f"[EventNames]\n{key} = x\n", f'line 2: "{key}" is not an event') for key in ("1024", "-1", "0512", "USER_512", "5x")],
        ("[EventNames]\n512 =\n", "line 2: event 512 has no name"),
        ("[EventNames]\n512 = " + "x" * 300, "line 2 is longer"),
    ],
    ids=range(11),
)
def test_a_bad_ini_file_is_named_with_its_line(content, complaint):
    Path("names.ini").write_text(content)
    assert f"kymo: names.ini: {complaint}" in kymo("print", NAMED, "-c", "names.ini", status=1).stderr
