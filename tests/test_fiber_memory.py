"""What parked fibers take, and that it comes back."""

import mmap

from tools import SANITIZERS, program

FIBERS = 5000


def test_a_parked_fiber_takes_little_over_a_page_and_gives_it_back():
    # Small rings, since the pages that events fill would count too.
    lines = program("fiber_memory", FIBERS, env={"KYMO_RING_ITEMS": 1024}).stdout.decode().splitlines()
    figures = {name: float(value) for name, value in map(str.split, lines)}
    assert (figures["parked"], figures["arenas_left"]) == (FIBERS, 0)
    # A sanitizer keeps memory of its own for each stack.
    if not SANITIZERS:
        page = mmap.PAGESIZE / 1024
        assert page <= figures["kib_taken"] / FIBERS <= page * 1.25
        assert figures["kib_left"] < figures["kib_taken"] / 20
