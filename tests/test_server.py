"""The record server, with real clients on loopback."""

import contextlib
import errno
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from served import (
    client_count,
    complaints,
    connect,
    descriptors,
    items_produced,
    listening_at,
    obedient,
    read_all,
    read_until,
    server_threads,
    serving,
    status_of,
    tally,
)
from tools import (
    BUILD,
    KYMO,
    ROOT,
    SANITIZE_FLAGS,
    babeltrace,
    data_of,
    either_path,
    events,
    eventually,
    kymo,
    needs_ipv6,
    needs_stock_converter,
    report,
    run,
)

CLIENTS_MAX = 16
# More than the kernel's buffers hold.
FLOOD = 1_000_000


@either_path
@pytest.mark.parametrize("ending", ["exit", "stop", "stop handler", "stop server"])
def test_each_client_gets_names_events_and_totals(path, ending):
    with serving(env=path) as process:
        process.ask("run", "loop")
        process.ask("record", 100)
        clients = [connect(process.port) for _ in range(3)]
        clients[1].sendall(b"GET / HTTP/1.0\r\n\r\n")
        clients[2].shutdown(socket.SHUT_WR)
        process.ask("record", 900)
        process.ask(*ending.split())
        streams = list(map(read_all, clients))
        if ending != "exit":
            assert not server_threads(process) and process.ask("port") == 0
            assert process.ask("save", "saved") == (0 if ending == "stop server" else -errno.ENODATA)
            process.ask("start")
            assert process.ask("serve", process.port) == 0
    for stream in streams:
        assert tally(stream)[0] == list(range(1000))
        result = report(stream)
        assert (result["warnings"], result["lost_events"]) == ([], 0)
        assert [(task["name"], task["runs"]) for task in result["tasks"]] == [("parser", 1)]
        assert result["processes"][0]["ended"] == ("running" if ending == "stop server" else "exited")
    assert {event["thread"] for event in events(streams[0], "--event", "USER_0")} == {"worker"}


def test_the_command_saves_what_the_environment_serves():
    with obedient(env={"KYMO_LISTEN": ":0"}) as process:
        assert process.ask("start") == 0
        port = process.ask("port")
        with subprocess.Popen([KYMO, "save", f"tcp://localhost:{port}", "-o", "saved"]) as client:
            eventually(lambda: client_count(process) == 1)
            process.ask("record", 500)
            assert complaints(process) == f"kymo: listening on port {port}\n"
        assert client.returncode == 0
    assert [data_of(event) for event in events("saved", "--event", "USER_0")] == list(range(500))


@pytest.mark.parametrize("address", ["0", ":0", "localhost:0", "127.0.0.1:0"])
def test_it_binds_loopback(address):
    with obedient() as process:
        assert process.ask("serve", address) == -errno.ENODATA
        assert (process.ask("start"), process.ask("serve", address)) == (0, 0)
        assert listening_at(process) == {"0100007F"}
        assert process.ask("serve", address) == -errno.EALREADY
        connect(process.ask("port")).close()


@needs_ipv6
def test_it_binds_ipv6():
    with obedient() as process:
        assert (process.ask("start"), process.ask("serve", "[::1]:0")) == (0, 0)
        connect(process.ask("port"), "::1").close()


def test_the_default_is_port_1234_of_loopback():
    with obedient() as process:
        process.ask("start")
        if process.ask("serve", "NULL") == -errno.EADDRINUSE:
            assert "127.0.0.1:1234" in complaints(process)
        else:
            assert (process.ask("port"), listening_at(process)) == (1234, {"0100007F"})


def test_bad_addresses_are_refused():
    bad = ["", ":", "localhost", "127.0.0.1", "65536", "-1", "+1", " 1", "1x", "9" * 30, "::1:0", "[::1]", "[]:0"]
    bad += ["[:0", "[127.0.0.1]:0", "127.1:0", "board:0", "tcp://127.0.0.1:0", "1" * 200 + ":0"]
    with obedient() as process:
        process.ask("start")
        assert {process.ask("serve", address) for address in bad} == {-errno.EINVAL}
        assert complaints(process).count("it must be PORT") == len(bad)


@pytest.mark.parametrize("error", [errno.EINVAL, errno.EADDRINUSE])
def test_a_failure_to_listen_leaves_nothing_started(error, region_folder):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = "nonsense" if error == errno.EINVAL else f"127.0.0.1:{holder.getsockname()[1]}"
        with obedient(env={"KYMO_LISTEN": address}) as process:
            assert process.ask("start") == -error
            assert process.ask("save", "saved") == -errno.ENODATA
            assert not server_threads(process) and not list(region_folder.iterdir())
            holder.close()
            assert process.ask("start") == (-error if error == errno.EINVAL else 0)
            message = complaints(process)
    assert f'KYMO_LISTEN is "{address}"' in message and ("already in use" in message) == (error != errno.EINVAL)


@either_path
def test_received_and_lost_add_up_and_a_stuck_client_holds_nobody_up(path, region_folder):
    with serving(env=path | {"KYMO_RING_ITEMS": 1 << 17}) as process, ThreadPoolExecutor() as pool:
        stuck, slow, quick = (connect(process.port) for _ in range(3))
        # In steps that fit a ring, so that the quick one loses nothing and the others' buffers fill.
        stream = b""
        for _ in range(20):
            last = process.ask("record", 40_000) - 1
            stream = read_until(quick, last, stream)
        late = read_until(slow, last)
        endings = [pool.submit(read_all, client) for client in (quick, slow)]
        process.ask("stop", "server")
        produced = items_produced(region_folder)
        stream, late = stream + endings[0].result(), late + endings[1].result()
        assert tally(stream) == (list(range(last + 1)), produced, 0)
        numbers, received, lost = tally(late)
        assert received + lost == produced and lost > 0 and len(set(numbers)) == len(numbers)
        assert report(late)["lost_events"] == lost
        stuck.close()


def test_received_and_lost_add_up_when_the_writer_outruns_the_server(region_folder):
    with serving(env={"KYMO_RING_ITEMS": 256}) as process, ThreadPoolExecutor() as pool:
        reading = pool.submit(read_all, connect(process.port))
        process.ask("record", 3 * FLOOD)
        process.ask("stop", "server")
        _, received, lost = tally(reading.result())
        assert received + lost == items_produced(region_folder) and lost > 0


def test_clients_that_go_are_let_go_and_then_the_thread_sleeps():
    with serving() as process:
        polite, rude = connect(process.port), connect(process.port)
        process.ask("record", 2)
        read_until(polite, 1)
        polite.close()
        rude.close()
        eventually(lambda: client_count(process) == 0 and status_of(process, "State") == "S")
        connect(process.port).close()
        process.ask("record", FLOOD)
        eventually(lambda: client_count(process) == 0 and status_of(process, "State") == "S")
        # A wait with no time limit, which is ppoll's third argument.
        eventually(lambda: (server_threads(process)[0] / "syscall").read_text().split()[3:4] == ["0x0"])
        blocked = int(status_of(process, "SigBlk"), 16)
        assert all(blocked >> number - 1 & 1 for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
        assert process.ask("setuid") == 0


def test_a_crowd_neither_locks_out_nor_pushes_out():
    with serving() as process, contextlib.ExitStack() as stack:
        own = os.listdir(f"/proc/{process.pid}/fd")
        first = connect(process.port)
        for _ in range(100):
            stack.enter_context(connect(process.port))
        last = connect(process.port)
        assert client_count(process) == CLIENTS_MAX and os.listdir(f"/proc/{process.pid}/fd") == own
        process.ask("record", 10)
        process.ask("exit")
        assert tally(read_all(first))[0] == tally(read_all(last))[0] == list(range(10))


def test_a_stuck_client_gives_up_its_place_however_old():
    with serving(env={"KYMO_RING_ITEMS": 1 << 20}) as process, contextlib.ExitStack() as stack:
        process.ask("record", FLOOD)
        stuck = stack.enter_context(connect(process.port))

        def is_replaced():
            stack.enter_context(connect(process.port))
            return stuck.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == errno.ECONNRESET

        eventually(is_replaced, 15)
        process.ask("exit")
        assert process.wait(60) == 0


def test_a_client_waits_while_there_is_no_descriptor_for_it():
    with serving() as process:
        assert process.ask("limit", len(descriptors(process)) + 1) == 0
        first = connect(process.port)
        with socket.create_connection(("127.0.0.1", process.port), timeout=60) as second:
            process.ask("record", 2)
            read_until(first, 1)
            first.close()
            read_until(second, 1)


@pytest.mark.parametrize("first", [[], [("forbid", "close_range")]], ids=["close_range", "unshare"])
def test_the_program_and_the_server_share_no_descriptor(first):
    Path("file").write_text("the program's")
    with serving([*first, ("reuse", "file")]) as process:
        before = connect(process.port)
        assert all(re.match(r"socket:|anon_inode:", link) for link in descriptors(process))
        process.ask("reuse", "file")
        after = connect(process.port)
        process.ask("record", 10)
        process.ask("stop")
        assert tally(read_all(before))[0] == tally(read_all(after))[0] == list(range(10))
        assert process.ask("untouched") == 40 and Path("file").read_text() == "the program's"


def test_it_refuses_to_serve_from_the_programs_descriptors():
    with obedient() as process:
        assert process.ask("forbid", "close_range") == process.ask("forbid", "unshare") == process.ask("start") == 0
        assert (process.ask("serve", 0), process.ask("port")) == (-errno.EPERM, 0)
        assert "neither close_range nor unshare" in complaints(process)


def test_a_child_has_no_server_and_may_start_its_own():
    with serving() as process:
        of_parent = connect(process.port)
        assert process.ask("fork") == process.ask("stop", "server") == process.ask("serve", 0) == 0
        of_child = connect(process.ask("port"))
        process.ask("record", 7)
        assert process.ask("exit") == 0
        assert process.ask("port") == process.port
        process.ask("record", 3)
        process.ask("exit")
        child, parent = read_all(of_child), read_all(of_parent)
    assert (tally(child)[0], tally(parent)[0]) == (list(range(7)), list(range(3)))
    assert report(child)["processes"][0]["pid"] != report(parent)["processes"][0]["pid"] == process.pid


def test_a_daemon_takes_over_its_parents_port():
    with serving() as process:
        assert process.ask("daemon", process.port) == 0
        client = connect(process.port)
        process.ask("record", 5)
        process.ask("exit")
        assert tally(read_all(client))[0] == list(range(5))


def test_the_process_ends_with_the_programs_last_thread():
    with serving() as process:
        process.ask("hand_over")
        eventually(lambda: server_threads(process, "kymo-exit"))
        client = connect(process.port)
        process.ask("record", 5)
        process.stdin.close()
        assert process.wait(60) == 0 and process.stdout.read() == b"42\n"
        assert tally(read_all(client))[0] == list(range(5))


@pytest.mark.parametrize("server_is_first", [True, False])
def test_its_work_is_billed_to_a_hidden_node(server_is_first):
    with serving(max_executors=2) as process:
        early = [connect(process.port)] if server_is_first else []
        for name in "one", "two", "three":
            process.ask("run", name)
        client = connect(process.port)
        process.ask("record", 2)
        stream = read_until(client, 1)
        process.ask("save", "saved")
        process.ask("exit")
        stream += read_all(client)
        list(map(read_all, early))
    for source in "saved", stream:
        result = report(source)
        assert result["processes"][0]["kymo_run_ns"] > 0
        assert sorted(row["name"] for row in result["executors"]) == ["(other)", "one", "two"]
        assert [task["name"] for task in result["tasks"]] == ["parser"]
        assert b"(kymo)" not in kymo("report", source).stdout
        assert "kymo-server" not in {event.get("thread") for event in events(source)}


def test_nothing_is_billed_with_the_option_off():
    # Only the files that the option changes are built again. test_parts.py builds the whole so.
    changed = re.compile("KYMO_WITH_SELF|KYMO_PORT_OWN_EXECUTORS|kymo_reserved_executors")
    sources = [path for path in (ROOT / "src").rglob("*.c") if changed.search(path.read_text())]
    machine = ROOT / "src/port/linux" / ("x86_64" if os.uname().machine == "x86_64" else "generic")
    includes = [f"-I{ROOT / folder}" for folder in ("include", "src", "src/port/linux", machine)]
    flags = ["-D_GNU_SOURCE", "-DKYMO_WITH_SELF=0", "-Wall", "-Wextra", "-Werror", "-pthread", *includes]
    parts = [*sources, ROOT / "tests/programs/serving.c", BUILD / "libkymo.a"]
    # Shared, since GCC's null checks misfire on thread-local variables that the linker has relaxed.
    run("cc", *flags, *SANITIZE_FLAGS, "-shared", "-fPIC", *parts, "-o", "unbilled.so")
    run("cc", *SANITIZE_FLAGS, Path("unbilled.so").resolve(), "-o", "unbilled")
    with obedient(name=Path("unbilled").resolve(), env={"KYMO_LISTEN": 0}) as process:
        process.ask("start")
        client = connect(process.ask("port"))
        process.ask("run", "loop")
        process.ask("exit")
        result = report(read_all(client))
    assert result["processes"][0]["kymo_run_ns"] == 0 and [task["runs"] for task in result["tasks"]] == [1]


@needs_stock_converter
@either_path
def test_the_stock_converter_reads_the_stream(path):
    # It takes at most 32 rings, and a live stream has one for each processor that may be used.
    processors = ",".join(map(str, sorted(os.sched_getaffinity(0))[:4]))
    os.mkdir("trace")
    with serving(before=["taskset", "-c", processors], env=path) as process:
        process.ask("record", 1000)
        command = ["rtems-record-lttng", "-o", "trace", "-H", "127.0.0.1", "-p", str(process.port)]
        with subprocess.Popen(command) as converter:
            eventually(lambda: client_count(process) == 1)
            for _ in range(5):
                process.ask("record", 1000)
                # A reader from outside takes some milliseconds, so the times wrap in between.
                report(process.source)
            process.ask("save", "saved")
            process.ask("exit")
        assert converter.returncode == 0
    theirs = [(int(fields[7:], 16), ns) for ns, _, name, fields in babeltrace("trace")[0] if "USER" in name]
    ours = {data_of(event): event["ns"] for event in events("saved", "--event", "USER_0")}
    assert sorted(number for number, _ in theirs) == list(range(6000))
    assert dict(theirs) == pytest.approx(ours, abs=10_000)
