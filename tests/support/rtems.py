"""Makes RTEMS record streams whose right answers are known. It shares no table with the product."""

import base64
import random
import struct
import zlib
from collections import defaultdict

# The number in version 9, and in version 10.
NUMBERS = {
    "VERSION": (1, 1),
    "FREQUENCY": (44, 4),
    "PER_CPU_COUNT": (110, 6),
    "PER_CPU_HEAD": (111, None),
    "PER_CPU_OVERFLOW": (112, 8),
    "PER_CPU_TAIL": (113, None),
    "PROCESSOR": (118, 9),
    "PROCESSOR_MAXIMUM": (119, 10),
    "THREAD_ID": (277, 11),
    "THREAD_NAME": (278, 12),
    "FATAL_CODE": (34, 47),
    "FATAL_SOURCE": (35, 48),
    "FUNCTION_ENTRY": (51, 63),
    "FUNCTION_EXIT": (52, 64),
    "INTERRUPT_ENTRY": (59, 71),
    "INTERRUPT_EXIT": (60, 72),
    "LINE": (89, 101),
    "THREAD_BEGIN": (268, 273),
    "THREAD_CREATE": (271, 276),
    "THREAD_DELETE": (272, 277),
    "THREAD_STACK_CURRENT": (296, 299),
    "THREAD_SWITCH_IN": (302, 305),
    "THREAD_SWITCH_OUT": (303, 306),
    "UPTIME_HIGH": (320, 322),
    "UPTIME_LOW": (321, 323),
}
FORMATS = {"le32": (0x11, "<II"), "le64": (0x22, "<IQ"), "be32": (0x33, ">II"), "be64": (0x44, ">IQ")}
WRAP = 1 << 22
SECOND = 10**9
IDLE, A, B, C = 0x09010001, 0x0A010001, 0x0A010002, 0x0A010003


class Stream:
    """By default a tick is a microsecond, and tick 0 is 1 s of uptime."""

    def __init__(self, version=10, form="le32", processors=1, frequency=10**6, ring=1 << 16, threads=None):
        self.version, self.frequency, self.ring = version, frequency, ring
        mark, layout = FORMATS[form]
        self.item = struct.Struct(layout)
        self.bytes = bytearray([mark] * 4) + struct.pack(layout[:2], 0x82E14EC1)
        self.add(0, "VERSION", version).add(0, "PROCESSOR_MAXIMUM", processors - 1)
        self.add(0, "PER_CPU_COUNT", ring).add(0, "FREQUENCY", frequency)
        for thread, name in ({IDLE: "IDLE", A: "A   ", B: "B", C: "C"} if threads is None else threads).items():
            self.add(0, "THREAD_ID", thread).name(0, name)

    def __bytes__(self):
        return bytes(self.bytes)

    def add(self, ticks, event, data=0):
        if isinstance(event, str):
            event = 512 + int(event[5:]) if event.startswith("USER_") else NUMBERS[event][self.version - 9]
        self.bytes += self.item.pack(ticks % WRAP << 10 | event, data)
        return self

    def name(self, ticks, name):
        name, size = name if isinstance(name, bytes) else name.encode(), self.item.size - 4
        for start in range(0, len(name), size):
            self.add(ticks, "THREAD_NAME", int.from_bytes(name[start : start + size], "little"))
        return self

    def chunk(self, processor=0, lost=0):
        self.add(0, "PROCESSOR", processor)
        return self.add(0, "PER_CPU_OVERFLOW", lost) if lost else self

    def chunk_9(self, processor, tail, head):
        return self.chunk(processor).add(0, "PER_CPU_TAIL", tail % 2**32).add(0, "PER_CPU_HEAD", head % 2**32)

    def anchor(self, ticks, true_ticks=None):
        fraction = -(-((ticks if true_ticks is None else true_ticks) << 32) // self.frequency)
        return self.add(ticks, "UPTIME_LOW", fraction % 2**32).add(ticks, "UPTIME_HIGH", 1 + (fraction >> 32))

    def switch(self, ticks, old, new):
        return self.add(ticks, "THREAD_SWITCH_OUT", old).add(ticks, "THREAD_STACK_CURRENT").add(ticks, "THREAD_SWITCH_IN", new)

    def create(self, ticks, thread, name):
        return self.add(ticks, "THREAD_CREATE", thread).name(ticks, name)

    def interrupt(self, start, end):
        return self.add(start, "INTERRUPT_ENTRY", 7).add(end, "INTERRUPT_EXIT", 7)

    def fatal(self, ticks, source, code):
        return self.add(ticks, "FATAL_SOURCE", source).add(ticks, "FATAL_CODE", code)


def at(ticks):
    """The uptime in nanoseconds of a default stream's tick."""
    return SECOND + ticks * 1000


def fast_idle(thread, skipped):
    """Ends at tick 300, in an interrupt over `thread` that began at 100, and in which uptime has jumped twice."""
    stream = Stream().chunk().anchor(0).switch(50, B, thread).add(100, "INTERRUPT_ENTRY", 7)
    return stream.anchor(200).anchor(250, 250 + skipped).anchor(300, 300 + 2 * skipped)


def console_log(stream, compress=False):
    kind = "BASE64 ZLIB" if compress else "BASE64"
    lines = base64.encodebytes(zlib.compress(bytes(stream)) if compress else bytes(stream)).decode()
    return f"booting\n\n*** BEGIN OF RECORDS {kind} ***\n{lines}*** END OF RECORDS {kind} ***\n\n*** FATAL ***\n"


def dump(form="le32", version=10, processors=1, steps=60, seed=1):
    """Like a real one: each processor whole, in chunks, with few kinds of event, ending in a fatal error."""
    chance, stream = random.Random(seed), Stream(version, form, processors)
    for cpu in range(processors):
        now, thread, items = chance.randrange(10**6), IDLE, Stream(version, form)
        start = len(items.bytes)
        for step in range(steps):
            now += chance.randrange(1, 3000)
            if step % 25 == 0:
                items.anchor(now)
            elif step % 3 == 0:
                items.switch(now, thread, thread := chance.choice([A, B, IDLE]))
            else:
                items.interrupt(now - 1, now) if step % 7 == 0 else items.add(now, f"USER_{step % 2}", chance.getrandbits(32))
        body, size = items.anchor(now).fatal(now, 10 if cpu else 4, 5).bytes[start:], items.item.size
        if version == 9:
            stream.chunk_9(cpu, 0, len(body) // size).bytes += body
        for at in range(0, len(body) if version == 10 else 0, 126 * size):
            stream.chunk(cpu).bytes += body[at : at + 126 * size]
    return stream


class Schedule:
    """A random schedule on several processors, as a stream, with all that is true of it."""

    def __init__(self, seed, version=10, form="le32", processors=3, steps=300):
        self.random = random.Random(seed)
        self.tick_ns = self.random.choice([10, 100, 1000, 10000])
        self.threads = {0x0A010000 + cpu * 16 + i: f"task-{cpu}-{i}" for cpu in range(processors) for i in (1, 2, 3)}
        self.stream = Stream(version, form, processors, SECOND // self.tick_ns, threads=self.threads)
        self.runs = defaultdict(list)
        self.interrupt_ns = [0] * processors
        self.events = []
        self.deal([self.live(cpu, steps) for cpu in range(processors)])

    def live(self, cpu, steps):
        """Gives the processor's items as (counter, event, data)."""
        own = [thread for thread in self.threads if thread >> 4 & 0xFFF == cpu]
        skew, now = self.random.randrange(WRAP), self.random.randrange(1000)
        items, current, run, anchored = [], own[0], 0, now

        def add(event, data=0):
            items.append((now + skew, event, data))
            self.events.append((SECOND + now * self.tick_ns, cpu, event, data))

        def anchor():
            fraction = -(-(now * self.tick_ns << 32) // SECOND)
            add("UPTIME_LOW", fraction % 2**32)
            add("UPTIME_HIGH", 1 + (fraction >> 32))

        add("THREAD_BEGIN", current)
        for _ in range(steps):
            gap = self.random.choice([0, 3, 500, 40000, WRAP // 3])
            now, run, choice = now + gap, run + gap, self.random.random()
            if now - anchored > 5 * WRAP:
                anchored = now
                anchor()
            elif choice < 0.4:
                self.runs[self.threads[current]].append(run * self.tick_ns)
                add("THREAD_SWITCH_OUT", current)
                add("THREAD_STACK_CURRENT")
                current, run = self.random.choice(own), 0
                add("THREAD_SWITCH_IN", current)
            elif choice < 0.6:
                depth = self.random.choice([1, 1, 2])
                for event in ["INTERRUPT_ENTRY"] * depth + ["INTERRUPT_EXIT"] * depth:
                    add(event, 7)
                    now += 5
                now, self.interrupt_ns[cpu] = now - 5, self.interrupt_ns[cpu] + (2 * depth - 1) * 5 * self.tick_ns
            else:
                add(f"USER_{self.random.randrange(512)}", self.random.getrandbits(8 * self.stream.item.size - 32))
        anchor()
        self.runs[self.threads[current]].append(run * self.tick_ns)
        return items

    def deal(self, lives):
        """Sends the processors' items in chunks of random sizes, in random turns."""
        sent = [0] * len(lives)
        while waiting := [cpu for cpu, life in enumerate(lives) if sent[cpu] < len(life)]:
            cpu = self.random.choice(waiting)
            items = lives[cpu][sent[cpu] : sent[cpu] + self.random.choice([1, 2, 7, 127])]
            if self.stream.version == 9:
                self.stream.chunk_9(cpu, sent[cpu] - 50, sent[cpu] - 50 + len(items))
            else:
                self.stream.chunk(cpu)
            for item in items:
                self.stream.add(*item)
            sent[cpu] += len(items)
        self.events.sort(key=lambda event: event[:2])
