"""What firmware sends on a line, from the simulator's streams, in any of the four byte formats."""

import struct
from itertools import accumulate, groupby

from processes import NOTE, NOTE_DATA, blocks_of, sealed
from tools import simulate

MS = 100_000
LAYOUTS = {"le32": "<II", "le64": "<IQ", "be32": ">II", "be64": ">IQ"}
FIRST_BYTES = {"le32": 0x11111111, "le64": 0x22222222, "be32": 0x33333333, "be64": 0x44444444}
ARCH, BSP, THREAD_NAME, TOOLS = 2, 3, 12, 14
FETCH = ("fetch", 512, 10**6)


def narrowed(block):
    """Strings and notes take twice as many items of 32 bits."""
    items = []
    for event, run in groupby(block, lambda item: item[0] % 1024):
        run = list(run)
        if event not in (NOTE_DATA, ARCH, BSP, THREAD_NAME, TOOLS):
            items += [(word, min(data, 2**32 - 1)) for word, data in run]
            continue
        text = b"".join(data.to_bytes(8, "little") for _, data in run)
        text = text[: items[-1][1]] if event == NOTE_DATA and items[-1][0] % 1024 == NOTE else text.rstrip(b"\0")
        items += [(run[0][0], int.from_bytes(text[i : i + 4], "little")) for i in range(0, len(text), 4)]
    return items


class Line:
    """`starts` has the offset of each block, and of the end."""

    def __init__(self, stream, form="le64"):
        layout = struct.Struct(LAYOUTS[form])
        self.blocks = [narrowed(block) if layout.size == 8 else block for block in blocks_of(stream)]
        self.prefix = struct.pack(layout.format[0] + "II", FIRST_BYTES[form], 0x82E14EC1)
        self.pieces = [sealed(block, index, layout) for index, block in enumerate(self.blocks)]
        self.starts = list(accumulate(map(len, self.pieces), initial=8))
        self.bytes = self.prefix + b"".join(self.pieces)

    def holding(self, event, data):
        """The number of the first block that has this item."""
        return next(i for i, block in enumerate(self.blocks) if any((w % 1024, d) == (event, data) for w, d in block))


def counting(rounds, round_ms=300, form="le64", task="blink"):
    """Each round is a run of 10 ms, in which USER_0 has the round's number, and then a fetch."""
    script = [("executor", 0, "main"), ("adopt", 1, task), ("name_event", 512, "round"), FETCH]
    for number in range(rounds):
        script += [("pass", 0), ("begin", 0, 1), ("record", 512, number), ("tick", 10 * MS), ("end", 0, 1), ("idle", 0)]
        script += [FETCH, ("tick", (round_ms - 10) * MS)]
    return Line(simulate(*script)[0], form)
