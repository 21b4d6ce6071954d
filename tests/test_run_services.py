"""kymo run under a supervisor and as a container's first process, also with Debian's own servers."""

import ctypes
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from running import MS, THRESHOLD, connect, free_port, in_stack, is_root, own_stalls, stalls_in
from supervising import FROM_SHELL, STEERED, SUPERVISED, Service, adopt_orphans, either_way, kymo_run, naming_its_pid, read_proc
from tools import ROOT, eventually, report, run

PID_VARIABLES = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"]
AS_PARENT = ["--fail-on-stall"]
UNSHARE = ["unshare"] if is_root else ["unshare", "--map-root-user"]


def needs_namespaces(*options):
    is_allowed = run(*UNSHARE, *options, "true", status=None).returncode == 0
    return pytest.mark.skipif(not is_allowed, reason=f"there is no right to unshare {' '.join(options)}")


def errors():
    return Path("errors").read_text()


@pytest.mark.parametrize("variable", [*PID_VARIABLES, "NOTIFY_SOCKET"])
def test_under_a_supervisor_the_command_has_kymos_pid(variable):
    with Service(*naming_its_pid(variable), *kymo_run(), STEERED) as service:
        assert service.ask("pid") == service.pid


def test_a_variable_that_names_another_process_is_no_supervisor():
    with Service(*FROM_SHELL, *[f"{name}={os.getpid()}" for name in PID_VARIABLES], *kymo_run(), STEERED) as service:
        assert service.ask("pid") != service.pid and not any(map(service.ask, PID_VARIABLES))


@pytest.mark.parametrize("options", [[], AS_PARENT], ids=["in_place", "as_parent"])
def test_socket_activation(options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        passing = ["sh", "-c", 'exec "$@" 3>&2 2>errors', "-", *naming_its_pid(*PID_VARIABLES)]
        service = Service(*passing, *kymo_run(*options), STEERED, stderr=listener)
    with service, socket.create_connection(address, 60) as client:
        assert all(map(service.ask, PID_VARIABLES))
        assert service.ask("greet") == 0 and client.recv(9) == b"hello"

        def is_listening():
            return f"0100007F:{address[1]:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

        eventually(lambda: not is_listening())


@either_way
@pytest.mark.parametrize("prepare", [None, adopt_orphans], ids=["plain", "subreaper"])
def test_wait_finds_only_the_commands_own_children(way, prepare):
    with Service(*way, *kymo_run(), STEERED, preexec_fn=prepare) as service:
        assert service.ask("reap") == 0 and service.ask("spawn", 3) == 3


def test_the_command_starts_with_no_signal_pending():
    def block_all():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    with Service("env", "NOTIFY_SOCKET=none", *kymo_run(), STEERED, preexec_fn=block_all) as service:
        service.ask("catch")
        assert service.take_signals() == []


@either_way
def test_input_and_output_close_when_the_command_closes_them(way):
    with Service(*way, *kymo_run(), STEERED) as service:
        service.tell("close")
        assert service.stdout.read() == b""
        with pytest.raises(BrokenPipeError):
            eventually(lambda: service.tell("pid"))
        assert service.poll() is None


def test_a_restart_keeps_the_run_before():
    pids = []
    for _ in range(3):
        with Service(*SUPERVISED, *kymo_run(), STEERED) as service:
            pids.append(service.ask("pid"))
            service.tell("crash")
            assert service.finish() == -signal.SIGSEGV
    assert sorted(os.listdir()) == ["errors", "run.kymo", "run.previous.kymo"]
    for pid, found in zip(pids[1:], map(report, ["run.previous.kymo", "run.kymo"])):
        assert found["processes"][0]["pid"] == pid and in_stack("write_to_nowhere", found["fatal"])


def container(*options):
    return [*UNSHARE, "--pid", "--fork", *options]


def has_planted_stall(found, first):
    """Stacks need a /proc that has the container's own pids."""
    if "--mount-proc" in first:
        return len(stalls_in(found, "sleep_a_while")) == 1
    return any(stall["duration_ns"] >= 300 * MS for stall in found["stalls"])


in_containers = pytest.mark.parametrize(
    "first",
    [
        pytest.param(container(*options), marks=needs_namespaces("--pid", "--fork", *options), id=name)
        for name, options in [("own_proc", ["--mount-proc"]), ("hosts_proc", [])]
    ],
)


@in_containers
@pytest.mark.parametrize("options", [[], AS_PARENT], ids=["in_place", "as_parent"])
@pytest.mark.parametrize("end", ["exit", "_exit", "crash"])
def test_a_container_ends_with_its_status_and_all_evidence(first, options, end):
    with Service(*first, *kymo_run(*options), STEERED) as service:
        assert (service.ask("pid") == 1) == (not options)
        orphan = service.ask("orphan")
        assert service.ask("reap") == (0 if options else 1)
        eventually(lambda: not service.ask("exists", orphan))
        service.warm_up()
        service.ask("sleep", 300)
        service.tell(end, 7)
        # Pid 1 cannot send itself a fatal signal.
        assert service.finish() == (7 if end != "crash" else 128 + signal.SIGSEGV if options else -signal.SIGSEGV)
    found = report("run.kymo", *THRESHOLD)
    assert found["processes"][0]["ended"] == ("crashed" if end == "crash" else "exited")
    assert has_planted_stall(found, first) and "Stalls: " in errors()
    assert end != "crash" or in_stack("write_to_nowhere", found["fatal"])


@in_containers
def test_a_containers_first_process_gets_only_the_signals_that_it_catches(first):
    with Service(*first, *kymo_run(), "sh", "-c", f"exec {STEERED}") as service:
        service.warm_up()
        (command,) = service.named("steered")
        for number in signal.SIGTERM, signal.SIGQUIT, signal.SIGABRT, signal.SIGSEGV:
            os.kill(command, number)
            service.warm_up()
        service.ask("sleep", 300)
        service.ask("catch")
        os.kill(command, signal.SIGTERM)
        service.hear()
        service.tell("exit", 7)
        assert service.finish() == 7 and service.signals == [signal.SIGTERM]
    found = report("run.kymo", *THRESHOLD)
    assert [row["ended"] for row in found["processes"]] == ["exec", "exited"]
    assert has_planted_stall(found, first) and not found["fatal"]


@in_containers
def test_kymo_as_pid_1_passes_on_signals_from_outside_and_inside(first):
    with Service(*first, *kymo_run(*AS_PARENT), STEERED) as service:
        service.warm_up()
        service.ask("catch")
        service.ask("signal_parent", signal.SIGHUP)
        os.kill(service.named("kymo")[0], signal.SIGTERM)
        while signal.SIGTERM not in service.signals:
            service.hear()
        service.ask("sleep", 300)
        service.tell("exit", 0)
        assert service.finish() == 4 and service.signals == [signal.SIGHUP, signal.SIGTERM]


def allow_only(calls):
    """Gives a function that makes any other call fatal, as SystemCallFilter= does."""
    kill_process, allow = 0x80000000, 0x7FFF0000
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(kill_process))
    for call in calls:
        library.seccomp_rule_add(rules, allow, library.seccomp_syscall_resolve_name(call.encode()), 0)

    def load():
        assert library.seccomp_load(rules) == 0

    return load


_, UNPRIVILEGED_CALLS, OTHER_CALLS = map(str.split, (ROOT / "tests/support/system-service.txt").read_text().split("\n\n"))


@pytest.mark.parametrize("calls", [UNPRIVILEGED_CALLS + OTHER_CALLS, UNPRIVILEGED_CALLS], ids=["whole", "as_for_redis"])
@either_way
def test_the_calls_of_system_service_are_enough(way, calls, monkeypatch):
    # The search for leaks uses ptrace.
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=99:detect_leaks=0")
    with Service(*way, *kymo_run(), STEERED, preexec_fn=allow_only(calls)) as service:
        assert "Seccomp:\t2" in read_proc(service.pid, "status")
        service.warm_up()
        service.ask("sleep", 300)
        service.ask("compute", 300)
        # The last file then replaces a checkpoint.
        eventually(lambda: os.path.exists("run.kymo"))
        assert service.ask("spawn", 1) == 1
        service.tell("crash")
        assert service.finish() == -signal.SIGSEGV
    found = report("run.kymo", *THRESHOLD)
    assert len(stalls_in(found, "sleep_a_while")) == len(stalls_in(found, "compute_a_while")) == 1
    assert in_stack("write_to_nowhere", found["fatal"]) and "Stalls: " in errors()


def test_a_narrower_filter_leaves_the_server_unwatched():
    calls = set(UNPRIVILEGED_CALLS) - {"memfd_create"}
    with Service(*SUPERVISED, *kymo_run(), STEERED, preexec_fn=allow_only(calls)) as service:
        assert service.ask("pid") == service.pid and "runs unwatched" in errors()


def redis_at(port):
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "3600 1", "--logfile", "log"]


@either_way
@pytest.mark.parametrize("receiver", ["pid", "group", "all"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_redis_saves_its_data(way, receiver, number):
    port = free_port()
    # The save lasts long enough for a second signal to find it.
    with Service(*way, *kymo_run(), *redis_at(port), "--rdb-key-save-delay", 200_000) as service:
        connect(port).close()
        run("redis-cli", "-p", port, "set", "key", "precious")
        service.signal_each({"pid": [service.pid], "group": [-service.pid], "all": service.processes()}[receiver], number)
        assert service.finish() == 0
    assert b"precious" in Path("dump.rdb").read_bytes() and Path("log").read_text().count("scheduling shutdown") == 1
    assert report("run.kymo")["processes"][0]["ended"] == "exited"


def test_redis_says_that_it_is_ready_from_the_pid_that_was_started():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.bind("")
        manager.settimeout(60)
        address = "NOTIFY_SOCKET=@" + manager.getsockname()[1:].decode()
        with Service("env", address, *kymo_run(), *redis_at(free_port()), "--supervised", "systemd") as service:
            message = b""
            while b"READY=1" not in message:
                message, [(*_, sender)], *_ = manager.recvmsg(4096, 4096)
                assert struct.unpack("iII", sender)[0] == service.pid
            service.terminate()
            assert service.finish() == 0


NGINX = """
daemon off;
worker_processes 2;
pid {folder}/pid;
error_log {folder}/log notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; return 200 $pid; }}
}}
"""


@either_way
def test_nginx_reloads_reopens_and_quits(way):
    port = free_port()

    def serving_worker():
        with connect(port) as client:
            client.sendall(b"GET /\r\n")
            return int(client.makefile().read())

    def workers():
        return {pid for pid in service.named("nginx") if "worker process" in read_proc(pid, "cmdline")}

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "conf").write_text(NGINX.format(folder=folder, port=port))
        log = Path(folder, "log")
        with Service(*way, *kymo_run(), "/usr/sbin/nginx", "-e", log, "-c", f"{folder}/conf") as service:
            old = eventually(lambda: len(pids := workers()) == 2 and pids)
            assert serving_worker() in old
            service.send_signal(signal.SIGHUP)
            new = eventually(lambda: len(pids := workers()) == 2 and not pids & old and pids)
            log.rename(f"{folder}/rotated")
            service.send_signal(signal.SIGUSR1)
            eventually(log.exists)
            assert serving_worker() in new
            service.send_signal(signal.SIGQUIT)
            assert service.finish() == 0
        text = Path(folder, "rotated").read_text() + log.read_text()
    assert [text.count(f"({name}) received") for name in ("SIGHUP", "SIGUSR1", "SIGQUIT")] == [1, 1, 1]
    found = report("run.kymo", *THRESHOLD)
    master, *others = found["processes"]
    assert {row["pid"] for row in others} == old | new and {row["ended"] for row in found["processes"]} == {"exited"}
    assert own_stalls(found) == [] and found["warnings"] == []


SSHD = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/client.pub
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
AuthenticationMethods publickey
SetEnv HOME={folder}
"""

# For root, sshd wants an empty /run/sshd to confine its child in.
WITH_OWN_RUN = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"', "-"]
LACKS_FOLDER = is_root and not os.path.isdir("/run/sshd")


@either_way
@pytest.mark.parametrize("before", [pytest.param(WITH_OWN_RUN, marks=needs_namespaces("--mount")) if LACKS_FOLDER else []], ids=[""])
def test_sshd_takes_a_login_in_its_sandbox(way, before):
    port = free_port()
    for key in "host", "client":
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("conf").write_text(SSHD.format(folder=os.getcwd(), port=port))
    Path("known").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    ssh = ["ssh", "-F", "none", "-i", "client", "-p", port, "-oUserKnownHostsFile=known", "-oIdentityAgent=none", "-oBatchMode=yes"]
    with Service(*before, *way, *kymo_run(), "/usr/sbin/sshd", "-D", "-e", "-f", os.path.abspath("conf")) as service:
        with connect(port) as client:
            client.sendall(b"SSH-2.0-slow\r\n")
            eventually(lambda: any("Seccomp:\t2" in read_proc(pid, "status") for pid in service.named("sshd")))
            time.sleep(0.3)
        assert run(*ssh, "127.0.0.1", "sleep 0.3; echo in; exit 7", stdin=subprocess.DEVNULL, status=7).stdout == b"in\n"
        eventually(lambda: len(service.named("sshd")) == 1)
        service.terminate()
        assert service.finish() == 0
    found = report("run.kymo", *THRESHOLD)
    assert own_stalls(found) == [] and found["executors"], errors()
    assert {row["ended"] for row in found["processes"]} <= {"exited", "exec"}, errors()
