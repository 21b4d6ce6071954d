"""What reading Python and Node costs: a sample beside austin's and py-spy's, and two web servers under wrk."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from http_rate import PAIRS, Server, interval, load, pinned
from spread import RUNS, Figures, Show, figures_of

SERVERS = Path(__file__).resolve().parents[1] / "tests/interpreters"
DEPTH = 20
BLOCKED = f"""
import time
def descend(depth): descend(depth - 1) if depth else (print(flush=True), time.sleep(600))
descend({DEPTH - 2})
"""
LOAD_SECONDS = 1.5
# Node takes this long to compile its hot code, and until then it really stalls.
WARMING_LOADS = 2


def processor_ns(command: Sequence[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9


def peer_sample_ns(peer: str, pid: int, output: Path) -> float:
    """The difference of a fast and a slow rate leaves out its start."""
    rows = []
    for rate in 100, 5000:
        if peer == "austin":
            ns = processor_ns([peer, f"--interval={10**6 // rate}", "--exposure=1", f"--output={output}", f"--pid={pid}"])
        else:
            ns = processor_ns([peer, "record", "--nonblocking", "--idle", f"--rate={rate}", "--duration=1", "--format=raw", f"--output={output}", f"--pid={pid}"])
        text = output.read_text(errors="replace")
        counts = [1] * text.count(":<module>:") if peer == "austin" else re.findall(r"descend.* (\d+)\n", text)
        rows.append((ns, sum(map(int, counts))))
    return (rows[1][0] - rows[0][0]) / (rows[1][1] - rows[0][1])


def bench_samples(build: Path, scratch: Path, show: Show) -> None:
    peers = {peer: most for peer, most in {"austin": 1.0, "py-spy": 0.2}.items() if shutil.which(peer)}
    with subprocess.Popen([sys.executable, "-c", BLOCKED], stdout=subprocess.PIPE) as python:
        try:
            assert python.stdout and python.stdout.readline()
            ns = Figures([], show)
            for _ in range(RUNS):
                theirs = {peer: peer_sample_ns(peer, python.pid, scratch / "samples") for peer in peers}
                ns.runs.append(figures_of([build / "bench/python_sample", str(python.pid)]) | theirs)
        finally:
            python.kill()
    ns.time(f"{DEPTH} Python frames", "python")
    ns.time("with the native frames", "whole")
    for peer, most in peers.items():
        ns.time(f"{peer}'s sample", peer)
        ns.ratio(f"Python frames / {peer}", "python", peer, most=most)
        ns.ratio(f"with the native frames / {peer}", "whole", peer, most=most)


@contextlib.contextmanager
def serving(command: Sequence[str | Path]) -> Iterator[Server]:
    environment = os.environ | {"NODE_PATH": "/usr/share/nodejs"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            assert process.stdout
            yield Server(process.pid, f"http://127.0.0.1:{int(process.stdout.readline().split()[1])}/")
        finally:
            process.send_signal(signal.SIGTERM)


def tree_cpu_ns(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return Server(pid, "").cpu_ns() + sum(tree_cpu_ns(int(child)) for child in children)


def rates_at_once(servers: Sequence[Server]) -> list[float]:
    """Requests for each nanosecond of processor time, the watcher's included. Loading all at once cancels the machine's drift."""

    def rate(server: Server) -> float:
        before = tree_cpu_ns(server.pid)
        return load(Server(server.pid, server.url + "none"), LOAD_SECONDS) / (tree_cpu_ns(server.pid) - before)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(rate, servers))


def bench_web_server(build: Path, name: str, command: Sequence[str | Path], stalling: str, show: Show) -> None:
    ratios, peaks = [], []
    for _ in range(PAIRS):
        pinned_command = [*pinned(-1), *command]
        with serving(pinned_command) as plain, serving([build / "kymo", "run", "--", *pinned_command]) as watched:
            # Both get the stall, since it changes what a JIT compiles.
            for server in plain, watched:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.url + stalling).read()
            for _ in range(WARMING_LOADS + 1):
                plain_rate, watched_rate = rates_at_once([plain, watched])
            ratios.append(watched_rate / plain_rate)
            peaks.append(int(Path(f"/proc/{watched.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)
    ratio = interval(ratios)
    show(f"{name}, watched / plain", "{:.3f} ({:.3f} to {:.3f})".format(*ratio), "aim: 0.98", ratio[0] >= 0.98)
    show("its watcher's peak after a stall, MiB", f"{max(peaks):.1f}", "under 64", max(peaks) < 64)


def bench_interpreters(build: Path, scratch: Path, show: Show) -> None:
    print(f"Python and Node; {PAIRS} pairs of servers that share a processor, 95% intervals")
    bench_samples(build, scratch, show)
    bench_web_server(build, "aiohttp", [sys.executable, SERVERS / "server.py"], "add_up", show)
    bench_web_server(build, "Express", ["node", SERVERS / "server.js"], "mix", show)
