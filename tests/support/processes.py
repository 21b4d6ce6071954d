"""Makes recordings of several processes from the simulator's streams, with notes as docs/format.md has them."""

import struct
import tempfile
from pathlib import Path

from tools import program

ITEM = struct.Struct("<IQ")
SYNC, SYNC_INDEX, SYNC_CHECK, NOTE, NOTE_DATA = 511, 510, 509, 508, 507
STREAM, MODULE, END, CRASH, EXIT, REMARK, LEFT_OUT = 1, 5, 11, 20, 30, 31, 32
DEAD, REPLACED = 4, 5
LAUNCHED, AGENT = 1, 2


def field(value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return field(len(value)) + value
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + field(value >> 7)


def note(*fields):
    body = b"".join(map(field, fields))
    return [(NOTE, len(body))] + [(NOTE_DATA, int.from_bytes(body[i : i + 8], "little")) for i in range(0, len(body), 8)]


def moment(ms):
    """The simulator's clock begins at 1 s."""
    return -(-((1000 + ms) << 32) // 1000)


def ended(ms, state=DEAD):
    return note(END, moment(ms), state)


def exited(code, flags=0, parent=0):
    return note(EXIT, 1, code, 0, parent, flags)


def signalled(number, flags=0, core=0):
    return note(EXIT, 2, number, core, 0, flags)


def sealed(items, index, layout=ITEM):
    items = [*items, (SYNC, 0x6F6D796B), (SYNC_INDEX, index)]
    check = 1
    for word, data in items:
        for value in word, data % 2**32, data >> 32:
            check = ((check << 13 | check >> 19) ^ value) * 0x9E3779B1 % 2**32
    return b"".join(layout.pack(*item) for item in [*items, (SYNC_CHECK, check)])


def blocks_of(stream):
    block = []
    for item in ITEM.iter_unpack(stream[8:]):
        block.append(item)
        if item[0] % 1024 == SYNC_CHECK:
            yield block[:-3]
            block = []


def as_process(stream, pid, *notes, name="worker", start_ms=0):
    """Gives a saved stream a process, and more notes at its end."""
    header, *rest = blocks_of(stream)
    identity = note(STREAM, 1, 2, 0, pid, moment(start_ms), name)
    rest[0] = identity + rest[0][1 + (rest[0][0][1] + 7) // 8 :]
    return stream[:8] + b"".join(sealed(block, index) for index, block in enumerate([header, *rest, *notes]))


def join(*streams, **options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "parts").write_bytes(b"".join(streams))
        program("joining", f"{folder}/joined", f"{folder}/parts", *map(len, streams), **options)
        return Path(folder, "joined").read_bytes()
