"""One connection to a server, for each protocol. `ask` returns once the server has answered."""

import http.client
import os
import socket
import struct
import time
from pathlib import Path
from typing import Protocol

PATIENCE_SECONDS = 20
# The length of a planted stall. The handlers in programs/ have it too.
STALL_SECONDS = 0.1


class Failure(Exception):
    """A row could not be run to its end."""


class Client(Protocol):
    def ask(self, request: str) -> None:
        ...

    def close(self) -> None:
        ...


class Http:
    def __init__(self, port: int, folder: Path) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)

    def ask(self, request: str) -> None:
        self.connection.request("GET", request)
        response = self.connection.getresponse()
        response.read()
        if response.status != 200:
            raise Failure(f"{request} gave status {response.status}")

    def close(self) -> None:
        self.connection.close()


class Stream:
    def __init__(self, port: int, folder: Path) -> None:
        self.connection = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_SECONDS)
        self.folder = folder

    def exchange(self, request: bytes, ending: bytes, error: bytes) -> None:
        self.connection.sendall(request)
        reply = b""
        while not reply.endswith(ending):
            if not (more := self.connection.recv(4096)):
                raise ConnectionResetError(f"the server hung up after {reply!r}")
            reply += more
        if error in reply:
            raise Failure(f"{request!r} gave {reply!r}")

    def close(self) -> None:
        self.connection.close()


class Redis(Stream):
    def ask(self, request: str) -> None:
        self.exchange(f"{request}\r\n".encode(), b"\r\n", b"-")


class Memcached(Stream):
    """memcached has no slow command. The request `block` makes it log to a pipe that is full for a while."""

    def ask(self, request: str) -> None:
        if request != "block":
            return self.exchange(f"{request}\r\n".encode(), b"\r\n", b"ERROR")
        with open(os.open(self.folder / "log", os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as log:
            while log.write(bytes(4096)):
                pass
            self.connection.sendall(b"verbosity 2\r\n")
            time.sleep(STALL_SECONDS)
            log.read()
        self.exchange(b"", b"\r\n", b"ERROR")


class Postgres(Stream):
    READY, ERROR = b"Z\0\0\0\5I", b"SERROR\0"

    def __init__(self, port: int, folder: Path) -> None:
        super().__init__(port, folder)
        version, parameters = 3 << 16, b"user\0postgres\0\0"
        self.exchange(struct.pack("!II", 8 + len(parameters), version) + parameters, self.READY, self.ERROR)

    def ask(self, request: str) -> None:
        query = request.encode() + b"\0"
        self.exchange(struct.pack("!cI", b"Q", 4 + len(query)) + query, self.READY, self.ERROR)
