"""Debian's own programs under kymo run, on loopback."""

import http.client
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from running import MS, RUNNABLE, assert_length, connect, free_port, in_stack, own_stalls, stalls_in, watch, watching
from tools import eventually, run

PYTHON = "/usr/bin/python3"


def redis_at(port):
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--enable-debug-command", "yes"]


def ask_redis(port, *words):
    return run("redis-cli", "-p", port, *words).stdout.decode().strip()


def test_redis():
    port = free_port()
    with watching(*redis_at(port), stdout=subprocess.DEVNULL) as process:
        connect(port).close()
        ask_redis(port, "debug", "sleep", "0.3")
        ask_redis(port, "set", "key", "value")
        assert "started" in ask_redis(port, "bgsave")
        eventually(lambda: "rdb_bgsave_in_progress:0" in ask_redis(port, "info", "persistence"))
        assert "rdb_last_bgsave_status:ok" in ask_redis(port, "info", "persistence")
        idle_from_ns = time.monotonic_ns()
        time.sleep(2)
        idle_until_ns = time.monotonic_ns()
        ask_redis(port, "debug", "populate", "2000000")
        # Many stars, so that no machine is through within the threshold.
        assert ask_redis(port, "keys", "*?*?*?*?*nothing") == ""
        figures = ask_redis(port, "slowlog", "get", "9")
        ask_redis(port, "shutdown", "nosave")
        assert process.wait(60) == 0
    found = process.found
    keys_ns, sleep_ns = (int(re.search(rf"(\d+)\n{words}", figures)[1]) * 1000 for words in ("keys", "debug\nsleep"))
    (keys,) = stalls_in(found, "keysCommand")
    (sleep,) = [stall for stall in stalls_in(found, "debugCommand") if stall["cause"] == "blocked"]
    assert keys["cause"] in RUNNABLE and sleep_ns >= 300 * MS
    assert_length(keys, keys_ns)
    assert_length(sleep, sleep_ns)
    assert not [stall for stall in own_stalls(found) if idle_from_ns < stall["start_ns"] < idle_until_ns - 100 * MS]
    assert [row["ended"] for row in found["processes"]] == ["exited", "exited"] and os.path.exists("dump.rdb")
    assert found["warnings"] == [] and re.search(r"^kymo: .*keysCommand", Path("errors").read_text(), re.M)


NGINX = """
daemon off;
worker_processes 2;
pid {folder}/pid;
error_log {folder}/log;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 200 $pid; }}
        location /slow {{ auth_basic closed; auth_basic_user_file {folder}/users; }}
    }}
}}
"""


def test_nginx_with_two_workers():
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "conf").write_text(NGINX.format(folder=folder, port=port))
        # A password file on a slow disk.
        os.mkfifo(f"{folder}/users")
        os.chmod(f"{folder}/users", 0o644)
        with watching("/usr/sbin/nginx", "-e", f"{folder}/log", "-c", f"{folder}/conf") as process:
            connect(port).close()
            client = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            client.request("GET", "/")
            worker = int(client.getresponse().read())
            start_ns = time.monotonic_ns()
            client.request("GET", "/slow", headers={"Authorization": "Basic YTpi"})
            time.sleep(0.5)
            open(f"{folder}/users", "w").close()
            client.getresponse().read()
            planted_ns = time.monotonic_ns() - start_ns
    assert process.returncode == 0
    (stall,) = own_stalls(process.found)
    assert (stall["pid"], stall["cause"]) == (worker, "blocked") and in_stack("ngx_process_events_and_timers", stall)
    assert_length(stall, planted_ns)
    assert [(row["name"], row["ended"]) for row in process.found["processes"]] == [("nginx", "exited")] * 3


def test_memcached():
    port = free_port()
    # It logs each command from the thread that serves it, so a log that nobody reads holds that up.
    reader, writer = os.pipe()
    command = f"exec memcached -u nobody -l 127.0.0.1 -p {port} -t 2 -vv 2>&{writer}"
    with open(reader, "rb", 0) as log, watching("bash", "-c", command, pass_fds=[writer]) as process:
        client = connect(port)
        # Each connection goes to the next worker. One that never had work might get no executor.
        for each in (client, connect(port)):
            each.sendall(b"set key 0 0 2\r\nhi\r\n")
            assert each.recv(99) == b"STORED\r\n"
        with open(f"/proc/self/fd/{writer}", "wb", 0) as filler:
            os.set_blocking(filler.fileno(), False)
            while filler.write(b"x" * 4096) or filler.write(b"x"):
                continue
        start_ns = time.monotonic_ns()
        client.sendall(b"get key\r\n")
        time.sleep(0.5)
        log.read(1 << 20)
        assert b"hi" in client.recv(99)
        planted_ns = time.monotonic_ns() - start_ns
    os.close(writer)
    (stall,) = own_stalls(process.found)
    assert stall["cause"] == "blocked" and any(re.match(r"memcached\+0x", frame) for frame in stall["stack"])
    assert_length(stall, planted_ns)
    assert process.returncode == 0 and len(process.found["executors"]) == 3


# The first use of the clock and the printing are slow, so they stay out of the run that is timed.
BUSY = """
let took = process.hrtime.bigint();
function busy() {
    const start = process.hrtime.bigint(), end = Date.now() + 400;
    while (Date.now() < end);
    took = process.hrtime.bigint() - start;
}
process.on('exit', () => require('fs').writeSync(1, String(took)));
"""


@pytest.mark.parametrize("more", ["", "setTimeout(() => {}, 1200);"], ids=["as_its_last_act", "on_its_way"])
def test_node(more):
    result = watch("node", "-e", f"{BUSY} setTimeout(busy, 300); {more}")
    (stall,) = result.found["stalls"]
    assert stall["cause"] in RUNNABLE and in_stack("uv_run", stall)
    assert_length(stall, int(result.stdout))


ASYNCIO = """
import asyncio, socket, time

listener = socket.create_server(("127.0.0.1", 0))

def read_in_vain():
    with socket.create_connection(listener.getsockname(), timeout=0.3) as connection:
        try:
            connection.recv(1)
        except TimeoutError:
            pass

def timed(call, *arguments):
    start = time.monotonic_ns()
    call(*arguments)
    print(time.monotonic_ns() - start)

async def blocks():
    timed(read_in_vain)
    await asyncio.sleep(0.05)
    timed(time.sleep, 0.4)

async def does_not_block():
    for _ in range(2):
        await asyncio.to_thread(read_in_vain)
        await asyncio.sleep(0.25)

asyncio.run(blocks())
time.sleep(0.3)
asyncio.run(does_not_block())
time.sleep(0.3)
"""


def test_python_asyncio():
    result = watch(PYTHON, "-c", ASYNCIO, options=["--fail-on-stall"], status=4)
    reading, sleeping = sorted(own_stalls(result.found), key=lambda stall: stall["start_ns"])
    assert (reading["cause"], reading["call"]) == ("blocked", "poll") or reading["call"] == "ppoll"
    assert (sleeping["cause"], sleeping["call"]) == ("blocked", "clock_nanosleep")
    for stall, planted_ns in zip((reading, sleeping), result.stdout.split()):
        assert_length(stall, int(planted_ns))
        assert in_stack("_PyEval_EvalFrameDefault", stall)
