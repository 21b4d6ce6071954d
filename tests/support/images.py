"""Small regions, and core files around them."""

import struct
from collections import namedtuple

from tools import program

Regions = namedtuple("Regions", "half_made saved crashed live")
NT_PRSTATUS, NT_PRPSINFO, NT_SIGINFO, NT_FILE = 1, 3, 0x53494749, 0x46494C45
EM_X86_64, EM_AARCH64 = 62, 183


def small_regions(output=None):
    """From what the program `imaged` writes."""
    output = output or program("imaged").stdout
    size = len(output) // 4
    return Regions(*(output[at : at + size] for at in range(0, len(output), size)))


def make_core(memory, signal=0, machine=EM_X86_64, path="/lib/libc.so"):
    """Process 7, with thread 9 at fault. Its memory is at 0x1000, and its nth register is 0x1000 + n."""
    notes = {
        NT_PRSTATUS: struct.pack("<12xH18xI76x34Q8x", signal, 9, *range(0x1000, 0x1022)),
        NT_PRPSINFO: struct.pack("<24xI108x", 7),
        NT_SIGINFO: struct.pack("<I4xi4xQ104x", signal, 1, 8),
        NT_FILE: struct.pack("<5Q", 1, 4096, 0x100000, 0x200000, 0) + path.encode() + b"\0",
    }
    packed = b"".join(
        struct.pack("<3I8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4) for kind, body in notes.items()
    )
    start = 64 + 2 * 56
    header = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 4, machine, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    segments = struct.pack("<2I6Q", 4, 0, start, 0, 0, len(packed), 0, 4)
    segments += struct.pack("<2I6Q", 1, 6, start + len(packed), 0x1000, 0, len(memory), len(memory), 1)
    return header + segments + packed + memory
