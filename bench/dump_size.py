"""The crash dump's own zlib encoder beside zlib's, on the first megabyte of several streams."""

import random
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

from reading import make_stream
from spread import RUNS, Show, spread

SIZE = 1 << 20


def scattered_events() -> bytes:
    """They cycle through 1,000 random pointers, which repeat too far apart for the encoder's window."""
    chance = random.Random(1)
    pointers = [chance.getrandbits(47) for _ in range(1000)]
    return b"".join(struct.pack("<IQ", (i * 5 << 10 | 512) % 2**32, pointers[i % 1000]) for i in range(SIZE // 12))


def bench_compression(build: Path, scratch: Path, show: Show) -> None:
    print("The dump's compression; size / the smaller of zlib's at levels 6 and 9")
    path = scratch / "stream"
    make_stream(build, path, 200_000, 0)
    streams = {"RTEMS's kind of stream": path.read_bytes()[:SIZE], "scattered pointers": scattered_events()}
    if (build / "bench/make_recording").exists():
        path.unlink()
        subprocess.run([build / "bench/make_recording", "200000", path], check=True)
        streams["a recording of fibers"] = path.read_bytes()[:SIZE]
    for name, stream in streams.items():
        rates = []
        for _ in range(RUNS):
            start = time.perf_counter()
            packed = subprocess.check_output([build / "bench/deflate_cost"], input=stream)
            rates.append(len(stream) / (time.perf_counter() - start) / 1e6)
        if zlib.decompress(packed) != stream:
            sys.exit(f"zlib reads something else from {name}")
        ratio = len(packed) / min(len(zlib.compress(stream, level)) for level in (6, 9))
        show(f"{name}, size", f"{ratio:.2f}", "at most 1.35", ratio <= 1.35)
        show(f"{name}, MB a second", spread(rates, 0))
