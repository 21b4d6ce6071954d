"""The build options that leave a part of the library out."""

import re
from pathlib import Path

import pytest
from tools import ROOT, by_name, events, report, run

LEFT_OUT = {
    "accounting_alone": {"EVENTS", "NESTING", "HOOK_SYMBOLS", "TRACER_NAMES", "SELF"},
    "names_only": {"EVENTS", "ACCOUNTING"},
    "events_only": {"ACCOUNTING", "TRACER_NAMES"},
    "no_nesting": {"NESTING"},
    "no_events": {"EVENTS"},
}


def symbols(*arguments):
    return set(re.findall(r"\b(kymo_\w+)", run("nm", *arguments).stdout.decode()))


@pytest.mark.parametrize("build", LEFT_OUT)
def test_a_part_that_is_off_is_gone_and_the_rest_works(build):
    def has(part):
        return not {part, "ACCOUNTING" if part in ("NESTING", "HOOK_SYMBOLS") else part} & LEFT_OUT[build]

    options = [f"-DKYMO_WITH_{part}=OFF" for part in LEFT_OUT[build]]
    options += ["-DKYMO_COMMAND=OFF", "-DKYMO_WERROR=ON", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_RULE_MESSAGES=OFF"]
    run("cmake", "-S", ROOT, "-B", "build", *options)
    run("cmake", "--build", "build")
    run("cmake", "--install", "build", "--prefix", "prefix")
    search = {"PKG_CONFIG_PATH": next(Path("prefix").rglob("kymo.pc")).parent}
    flags = run("pkg-config", "--cflags", "--libs", "kymo", env=search).stdout.decode().split()
    run("cc", "-O2", "-Wall", "-Wextra", "-Werror", ROOT / "tests/targets/parts.c", *flags, "-o", "parts")

    called = symbols("-u", "parts")
    assert ("kymo_record_on_" in called) == has("EVENTS")
    assert ("kymo_on_run_begin" in called) == ("kymo_on_wake" in called) == has("ACCOUNTING")
    assert ("kymo_on_interrupt_entry" in called) == (has("EVENTS") or has("NESTING"))
    assert ("kymo_hook_run_begin" in symbols("-D", "build/libkymo.so")) == has("HOOK_SYMBOLS")

    assert (run("./parts").stdout == b"task 7 is parser\n") == has("TRACER_NAMES")
    assert any(event["event"] == "USER_1" for event in events("parts.kymo")) == has("EVENTS")
    result = report("parts.kymo")
    parser, (loop,) = by_name(result["tasks"])["parser"], result["executors"]
    assert parser["runs"] == parser["wakes"] == loop["passes"] == has("ACCOUNTING")
    assert (loop["interrupt_ns"] >= 59_000_000) == has("NESTING")
    if has("ACCOUNTING") and not has("NESTING"):
        assert parser["run_ns"] >= 59_000_000
