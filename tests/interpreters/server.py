"""An aiohttp server. Each path names a function that holds its loop up, and the line that does is marked."""

import asyncio
import hashlib
import json
import re
import socket
import subprocess
import time
import zlib

from aiohttp import web

LENGTH = 0.07
ROWS = [{"id": number, "tags": ["a", "b"] * 20} for number in range(2000)]
BLOB = json.dumps(ROWS).encode()


def deadline():
    return time.monotonic() + LENGTH


def take_nap():
    time.sleep(LENGTH)  # take_nap


def add_up():
    total, end = 0, deadline()
    while time.monotonic() < end:  # add_up
        for number in range(2000):  # add_up
            total += number * number  # add_up


def fibonacci(number):  # fibonacci
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)  # fibonacci


def recurse():
    end = deadline()
    while time.monotonic() < end:
        fibonacci(22)


def encode_rows():
    end = deadline()
    while time.monotonic() < end:
        json.dumps(ROWS, indent=1)  # encode_rows


def compress():
    end = deadline()
    while time.monotonic() < end:
        zlib.compress(BLOB, 9)  # compress


def hash_password():
    end = deadline()
    while time.monotonic() < end:
        hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", 20000)  # hash_password


def check_name():
    end = deadline()
    while time.monotonic() < end:
        re.match(r"([a-z]+ ?)+$", "a" * 17 + "!")  # check_name


def run_tool():
    subprocess.run(["sleep", str(LENGTH)], check=True)  # run_tool


class Database:
    def größe(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.settimeout(LENGTH)
            try:
                ours.recv(1)  # größe
            except socket.timeout:
                pass


async def render():
    await asyncio.sleep(0)
    end = deadline()
    while time.monotonic() < end:  # render
        "".join(map(str, range(20000)))  # render


WORK = {each.__name__: each for each in (take_nap, add_up, encode_rows, compress, hash_password, check_name, run_tool, render)}
WORK |= {"fibonacci": recurse, "größe": Database().größe}


async def handle(request):
    name = request.match_info["name"]
    result = WORK[name]() if name in WORK else None
    if result is not None:
        await result
    return web.Response(text="ok")


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    application = web.Application()
    application.router.add_get("/{name}", handle)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print("port", listener.getsockname()[1], flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
