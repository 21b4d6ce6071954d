"""Drives a program that has a record server, and is its client."""

import contextlib
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from tools import started

PROCESSOR, OVERFLOW, SYNC, USER_0 = 9, 8, 511, 512


@contextlib.contextmanager
def obedient(name="serving", **options):
    with started(name, stderr=subprocess.PIPE, **options) as process:

        def ask(command, argument=""):
            process.stdin.write(f"{command} {argument}\n".encode())
            process.stdin.flush()
            return int(process.stdout.readline() or -999)

        process.ask = ask
        yield process


@contextlib.contextmanager
def serving(first=(), max_executors="", **options):
    with obedient(**options) as process:
        assert all(process.ask(*command) == 0 for command in [*first, ("start", max_executors), ("serve", 0)])
        process.port = process.ask("port")
        yield process


def complaints(process):
    process.stdin.close()
    return process.stderr.read().decode()


def connect(port, host="127.0.0.1"):
    """Returns once the server has taken it in."""
    client = socket.create_connection((host, port), timeout=60)
    assert client.recv(1, socket.MSG_PEEK)
    return client


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def read_until(client, number, stream=b""):
    """Adds to the stream so far until it has the event with this number."""
    stream, wanted, start = bytearray(stream), struct.pack("=Q", number), max(12, len(stream) - 12)
    while True:
        while (found := stream.find(wanted, start)) >= 0:
            if found % 12 == 0 and struct.unpack_from("=I", stream, found - 4)[0] % 1024 == USER_0:
                return bytes(stream)
            start = found + 1
        start = max(12, len(stream) - 12)
        stream += (part := client.recv(1 << 20))
        assert part


def tally(stream):
    """Gives the numbers of the events, and the counts of the rings' items received and lost."""
    numbers, received, lost, is_in_ring = [], 0, 0, False
    for word, data in struct.iter_unpack("=IQ", stream[8:]):
        event = word % 1024
        if event in (PROCESSOR, SYNC):
            is_in_ring = event == PROCESSOR
        elif event == OVERFLOW:
            lost += data
        else:
            received += is_in_ring
            if event == USER_0:
                numbers.append(data)
    return sorted(numbers), received, lost


def items_produced(region_folder):
    region = next(region_folder.iterdir()).read_bytes()
    offset, count, stride = struct.unpack_from("=QII", region, 32)
    rings = [struct.unpack_from("=QQ", region, offset + ring * stride) for ring in range(count)]
    return sum(head // 2 - first for head, first in rings)


def server_threads(process, name="kymo-server"):
    found = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += [task] if (task / "comm").read_text() == f"{name}\n" else []
    return found


def status_of(process, key):
    return re.search(rf"^{key}:\s*(\w+)", (server_threads(process)[0] / "status").read_text(), re.M)[1]


def descriptors(process):
    links = []
    for path in (server_threads(process)[0] / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(path))
    return links


def client_count(process):
    return sum(link.startswith("socket:") for link in descriptors(process)) - 1


def listening_at(process):
    """The address of its listener, in the kernel's notation."""
    rows = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    own = descriptors(process)
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}
