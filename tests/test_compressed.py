"""Logs, recordings and cores in gzip, zstd, xz and lz4."""

import os
import subprocess
from pathlib import Path

import pytest
from images import make_core, small_regions
from rtems import console_log, dump
from tools import KYMO, kymo, report, run

# Small blocks for lz4, whose default of 4 MiB is more than these files hold.
TOOLS = {"gzip": [], "zstd": [], "xz": [], "lz4": ["-B4"]}
each_tool = pytest.mark.parametrize("tool", TOOLS)
STREAM = bytes(dump())
LONG_STREAM = bytes(dump(steps=40000))


def packed(tool, data):
    return run(tool, "-1", "-c", *TOOLS[tool], input=data).stdout


def saved(source, **options):
    warnings = kymo("save", source, "-o", "out.kymo", **options).stderr
    return Path("out.kymo").read_bytes(), warnings


@each_tool
def test_each_kind_of_input_reads_as_it_does_plain_and_no_program_is_needed(tool):
    for plain in STREAM, console_log(STREAM, True).encode("utf-16"), make_core(small_regions().live, 11):
        assert report(packed(tool, plain), env={"PATH": "/nowhere"}) == report(plain)
    assert report("-", input=packed(tool, STREAM)) == report(STREAM)


@each_tool
def test_concatenated_files_are_read_as_one(tool):
    assert saved(packed(tool, STREAM[:99]) + packed(tool, STREAM[99:])) == (STREAM, "")


@each_tool
def test_a_cut_file_gives_its_start(tool):
    whole = packed(tool, LONG_STREAM)
    stream, warnings = saved(whole[: len(whole) * 3 // 4], status=3)
    assert "the compressed file is cut short" in warnings
    assert LONG_STREAM.startswith(stream) and len(stream) > len(LONG_STREAM) // 2
    assert "cut short within its first block" in kymo("report", whole[:11], status=1).stderr


@each_tool
def test_a_changed_byte_is_announced(tool):
    damaged = bytearray(packed(tool, LONG_STREAM))
    damaged[len(damaged) * 3 // 4] ^= 1
    stream, warnings = saved(bytes(damaged), status=3)
    assert "the compressed file is damaged" in warnings and stream[:200000] == LONG_STREAM[:200000]


@pytest.mark.parametrize("is_packed", [False, True], ids=["pipe", "zstd"])
def test_the_zeros_of_a_core_take_no_room_in_tmpdir(is_packed):
    core = make_core(bytes(32 << 20) + small_regions().live) + bytes(1 << 20)
    Path("core").write_bytes(packed("zstd", core) if is_packed else core)
    # The preloaded library stops the command when it begins to search the whole spill file.
    source = b"#include <signal.h>\nint elf_version(void) { return raise(SIGSTOP); }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "stop.so", input=source)
    settings = {"LD_PRELOAD": "./stop.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    with subprocess.Popen([KYMO, "report", "-"], stdin=subprocess.PIPE, env=os.environ | settings) as process:
        try:
            process.stdin.write(Path("core").read_bytes())
            process.stdin.close()
            os.waitpid(process.pid, os.WUNTRACED)
            (spill,) = [file for file in map(Path.stat, Path(f"/proc/{process.pid}/fd").iterdir()) if file.st_size == len(core)]
        finally:
            process.kill()
    assert spill.st_blocks * 512 < 1 << 20
    assert report("core")["tasks"] == report(small_regions().live)["tasks"]


def test_only_those_formats_need_libarchive():
    Path("libarchive.so.13").write_text("")
    broken = {"LD_LIBRARY_PATH": Path.cwd()}
    assert report(packed("gzip", STREAM), env=broken) == report(STREAM, env=broken)
    assert "needs libarchive" in kymo("report", packed("xz", STREAM), env=broken, status=1).stderr


def test_a_libarchive_that_would_run_a_program_is_not_used():
    names = "new support_filter_zstd support_filter_xz support_filter_lz4 support_format_raw support_format_empty next_header data_block free"
    # -20 is ARCHIVE_WARN, by which it says that it has no code of its own for a format.
    source = "".join(f"long archive_read_{name}(void) {{ return -20; }}\n" for name in names.split())
    source += "void archive_read_open(void) { __builtin_trap(); }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libarchive.so.13", input=source.encode())
    assert "cannot read zstd" in kymo("report", packed("zstd", STREAM), env={"LD_LIBRARY_PATH": Path.cwd()}, status=1).stderr
