"""The record server over loopback, with `kymo save` as its client and default settings."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RATE = 5_000_000
SECONDS = 10


@dataclass
class Transfer:
    events_made: int
    elapsed_ns: int
    server_cpu_ns: int
    items_made: int
    events_received: int
    sum_of_numbers: int
    items_received: int
    items_lost: int


def items_in_region(path: Path) -> int:
    """From the rings' heads, so that the count owes nothing to the server. See region.h."""
    region = path.read_bytes()
    offset, count, stride = struct.unpack_from("=QII", region, 32)
    rings = [struct.unpack_from("=QQ", region, offset + ring * stride) for ring in range(count)]
    return sum(head // 2 - first for head, first in rings)


def wait_for_connection(client: subprocess.Popen[bytes], port: int) -> None:
    while f" 0100007F:{port:04X} 01 " not in Path("/proc/net/tcp").read_text():
        if client.poll() is not None:
            sys.exit("kymo save could not connect")
        time.sleep(0.01)


def transfer(build: Path, scratch: Path, rate: int, seconds: int) -> Transfer:
    program, saved = build / "bench/serve_events", scratch / "served.kymo"
    with tempfile.TemporaryDirectory(prefix="kymo-bench-", dir="/dev/shm") as regions:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("KYMO_")}
        with subprocess.Popen(
            [program, str(rate), str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"KYMO_DIR": regions},
            bufsize=0,
        ) as server:
            assert server.stdin and server.stdout
            port = int(server.stdout.readline())
            client = subprocess.Popen([build / "kymo", "save", f"tcp://127.0.0.1:{port}", "-o", saved])
            wait_for_connection(client, port)
            server.stdin.write(b"\n")
            made = [*map(int, server.stdout.readline().split()), items_in_region(next(Path(regions).iterdir()))]
    if client.wait() != 0:
        sys.exit("kymo save failed")
    received = map(int, subprocess.check_output([program, saved]).split())
    saved.unlink()
    return Transfer(*made, *received)


def bench_server(build: Path, scratch: Path, show: Callable[..., None]) -> None:
    print(f"The record server, to kymo save over loopback, for {SECONDS} s")
    if shutil.disk_usage(scratch).free < 2 << 30:
        print(f"  skipped: it needs 2 GiB free in {scratch.parent}; TMPDIR picks another place")
        return
    paced = transfer(build, scratch, RATE, SECONDS)
    millions = round(paced.events_received / paced.elapsed_ns * 1e3, 2)
    is_whole = (paced.events_received, paced.sum_of_numbers) == (
        paced.events_made,
        paced.events_made * (paced.events_made - 1) // 2,
    )
    show("events received a second", f"{millions:.2f} million", "at least 5", millions >= 5)
    show("items lost", f"{paced.items_lost:,}", "none", is_whole and paced.items_lost == 0)
    show("the server's processor time, an item", f"{paced.server_cpu_ns / paced.items_received:.1f} ns")

    print("The same, as fast as one thread records, for 1 s")
    flood = transfer(build, scratch, 0, 1)
    show("items produced", f"{flood.items_made:,}")
    show("items received", f"{flood.items_received:,}")
    show("items lost", f"{flood.items_lost:,}")
    missing = flood.items_made - flood.items_received - flood.items_lost
    show("produced, less received and lost", f"{missing:,}", "0", missing == 0)
