"""make_seeds.py FOLDER: writes a starting corpus for each fuzz target."""

import gzip
import lzma
import random
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from lines import LAYOUTS, counting
from log_forms import FORMS, MAILS, UNRELIABLE_FORMS
from processes import AGENT, LAUNCHED, LEFT_OUT, REMARK, as_process, ended, exited, join, note, signalled
from rtems import A, B, FORMATS, IDLE, WRAP, Schedule, Stream, console_log
from tools import simulate

streams = [bytes(Schedule(1, version, form, 2, 12).stream) for version in (9, 10) for form in FORMATS]
awkward = Stream().chunk().anchor(0).create(1, A, "new").switch(5, IDLE, A).add(6, "FUNCTION_ENTRY", 8).add(3, "USER_0")
awkward.anchor(9).switch(20, A, IDLE).anchor(90, 99999).add(91, "THREAD_DELETE", A).anchor(99, 3 * WRAP)
streams.append(bytes(awkward.chunk(lost=4).switch(7, B, A).fatal(9, 4, 1)))
script = [("executor", 0, "loop"), ("adopt", 1, "one"), ("name_event", 512, "tick"), ("begin", 0, 1), ("call", 16)]
script += [("tick", 10**7), ("on", 1, 1), ("switch", 0, 2), ("disable", 4), *[("record", 512)] * 50, ("tick", 10**7)]
streams += [simulate(*script, ending, ring_items=64)[0] for ending in [("save",), ("fetch", 8192, 9)]]

logs = [console_log(stream, compress).encode() for stream in streams[4:] for compress in (False, True)]
logs += [form(console_log(streams[4], number % 2)) for number, form in enumerate((FORMS | MAILS | UNRELIABLE_FORMS).values())]
logs += [gzip.compress(streams[0]), lzma.compress(logs[0]), logs[0][:500] + logs[0][503:], logs[0][:520] + logs[0][597:]]

names = "; a comment\r\n[EventNames]\r\n512 = tick\r\n  USER_1: 'caf\xe9'\r\n0x202=x ; y\r\n"
small = simulate(*script[:9], ("save",), ring_items=64)[0]
launched = as_process(small, 1, ended(30), signalled(9, LAUNCHED | AGENT), note(REMARK, "hm"), note(LEFT_OUT, 2, 1))
joined = join(launched, as_process(small, 2, exited(1, parent=1)))
# Where the contents are damaged, no check of theirs keeps a changed block out.
streams += [launched, joined, joined[:140] + b"?" + joined[141:]]

lines = [counting(5, form=form).bytes for form in LAYOUTS]
streams += [line[700:] for line in lines] + [lines[0][:-9] + b"boot\n" + lines[0][300:]]
streams += [simulate(("firmware",), *script[:5], ("irq_entry", 1), ("fatal", 16, 32), ("save",), ring_items=64)[0]]

settings = [names.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")] + [b"[::1]:1234", b"board:80/"]
settings += [b"--stall\n1.5ms\n--since=-2s\n--dump=2\n-l0x10\n-Hhost\n-o\nx\nsource" + b" " * pad for pad in range(5)]

for target, seeds in {"stream": streams, "log": logs, "settings": settings, "deflate": streams}.items():
    Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(sys.argv[1], target, f"seed-{number}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())

from images import EM_AARCH64, make_core, small_regions

regions = small_regions()
images = [b"\0noise" + region for region in regions] + [regions.live[:-500], regions.crashed[:-2000]]
cores = [make_core(regions.live, 11), make_core(regions.crashed, 6, EM_AARCH64), make_core(regions.live)[:-500]]
cores += [make_core(memory, 11, path="/gone/7-1.region") for memory in (b"stack" * 20, regions.saved)]



def tangled_memory(seed):
    """Words that point at each other, as Python's objects or V8's do, among sizes and the names of types."""
    chance = random.Random(seed)
    version = seed % 8
    hubs = [chance.randrange(64, 480) * 8 + (version >= 6) for _ in range(6)]
    kinds = [word << 32 for word in (0, 1, 8, *range(128, 142))] if version >= 6 else [0, 0, 7, 0x64, 16, 24, 32]
    words = [chance.choice(hubs if chance.random() < 0.6 else kinds) for _ in range(600)]
    return struct.pack("<2IQ8s8s8s600Q", version, 7, 1024, b"code", b"str", b"_asyncio", *words)


memories = [tangled_memory(seed) for seed in range(400)]

for target, seeds in {"region": regions, "image": images, "core": cores, "interpreter": memories}.items():
    Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(sys.argv[1], target, f"seed-{number}").write_bytes(seed)
