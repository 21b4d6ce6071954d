"""The core's zlib encoder keeps to its size and its memory."""

import re
import zlib
from pathlib import Path

import pytest
from rtems import FORMATS, Schedule
from tools import BUILD, ROOT, SANITIZE_FLAGS, SHARED, kymo, needs_shared, program, run, started

CAPTURES = sorted(path for path in SHARED.glob("rtems/captures/*") if path.suffix in (".log", ".bin"))


def assert_near_zlib(stream):
    packed = program("deflate_filter", input=stream).stdout
    assert len(stream) > 500 and zlib.decompress(packed) == stream
    assert len(packed) <= 1.35 * min(len(zlib.compress(stream, level)) for level in (6, 9))


def assert_saved_near_zlib(source):
    kymo("save", source, "-o", "raw")
    assert_near_zlib(Path("raw").read_bytes()[:500_000])


@needs_shared
@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_a_capture(capture):
    assert_saved_near_zlib(capture)


@pytest.mark.parametrize("form", FORMATS)
def test_a_schedule(form):
    assert_near_zlib(bytes(Schedule(1, 10, form, 2, 1000).stream))


@pytest.mark.parametrize("kind", ["counter", "constant", "tasks", "calls"])
def test_a_workload(kind):
    flags = [f"-I{ROOT}/include", *SANITIZE_FLAGS, *["-finstrument-functions"] * (kind == "calls")]
    run("cc", *flags, ROOT / "tests/targets/workloads.c", f"-L{BUILD}", "-lkymo", f"-Wl,-rpath,{BUILD}")
    run("./a.out", kind, "saved")
    assert_saved_near_zlib("saved")


def test_a_storm():
    program("storm", 5000, "saved", "fetched")
    assert_saved_near_zlib("saved")


def test_a_program_that_has_hardly_begun():
    with started("watched", "idle", "culprit") as process:
        assert_saved_near_zlib(process.source)


@pytest.mark.parametrize("compiler", ["cc -O2", "arm-none-eabi-gcc -Os -mcpu=cortex-m0", "arm-none-eabi-gcc -O2 -mcpu=cortex-m3"])
def test_the_deepest_call_fits_the_stack_allowed(compiler):
    sources = [ROOT / "src/core" / name for name in ("deflate.c", "deflate_blocks.c", "huffman.c")]
    run(*compiler.split(), "-ffreestanding", "-fcallgraph-info=su", f"-I{ROOT}/src", "-c", *sources)
    graph = "".join(path.read_text() for path in Path().glob("*.ci"))
    frames = dict(re.findall(r'title: "(.*?)".*\\n(\d+) bytes', graph))
    calls = re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', graph)

    def depth(function):
        return int(frames.get(function, 0)) + max((depth(callee) for caller, callee in calls if caller == function), default=0)

    allowed = int(re.search(r"STACK_MAX (\d+)", (ROOT / "src/core/deflate.h").read_text())[1])
    assert int(frames["kymo_deflate_add"]) < max(map(depth, frames)) <= allowed
