"""An interrupt at every instruction of the hooks, on real processors' code. See firmware/sweep.h."""

import re
import struct
from pathlib import Path

import pytest
from firmware import M0_16, M3_WIDE, RV32_16, RV64, planted
from tools import by_name, kymo, report, run

MASKS = re.compile(r"cpsid\s+i|csrr?ci?\s+.*mstatus")
RESTORES = re.compile(r"msr\s+PRIMASK|cpsie\s+i|csr[sw]i?\s+mstatus")
SETTINGS = {"shift": 10, "cores": 1}


def setting(target, index, value):
    """Fills a word of firmware/spare.h."""
    return ["-device", f"loader,addr={target.ram[1] + 4 * index},data={value},data-len=4"] if value else []


def disassemble(target):
    """Gives the function and the instruction at each address."""
    code, function = {}, None
    for line in run(target.tool("objdump"), "-d", "--no-show-raw-insn", target.image("sweep")).stdout.decode().splitlines():
        if match := re.fullmatch(r"\w+ <(.*)>:", line):
            function = match[1]
        elif match := re.match(r" *([0-9a-f]+):\t(.*)", line):
            code[int(match[1], 16)] = function, match[2]
    return code


def interruptible_paths(target, code):
    """For each step, the addresses that QEMU traces in it while interrupts are on."""
    target.boot("sweep", *setting(target, 0, 1), "-singlestep", "-d", "exec,nochain", "-D", "trace", **SETTINGS)
    paths, path, depth, last = [], None, 0, None
    for digits in re.findall(rb"^Trace .*?/(\w+)/", Path("trace").read_bytes(), re.M):
        if digits == last:
            continue
        last = digits
        function, instruction = code.get(address := int(digits, 16), ("", ""))
        if function == "step_begins":
            path, length = set(), 0
        elif function == "step_ends" and path is not None:
            assert depth == 0
            paths.append((length, path))
            path = None
        elif path is not None:
            length += 1
            # libgcc's arithmetic touches no memory of kymo's, and its path depends on the time.
            if depth == 0 and not function.startswith("__"):
                path.add(address)
            depth += bool(MASKS.match(instruction)) - bool(RESTORES.match(instruction))
    Path("trace").unlink()
    # Each step runs twice, since once the ring may be due for a mark.
    return [min(pair, key=lambda each: each[0])[1] for pair in zip(paths[::2], paths[1::2], strict=True)]


def check_tasks(result, truth):
    tasks = by_name(result["tasks"])
    assert {name: (tasks[name]["runs"], tasks[name]["run_ns"]) for name in tasks} == {
        name: (truth[name][0], pytest.approx(truth[name][1], abs=2)) for name in ("outer", "middle", "inner")
    }
    assert result["complete"]


def check_totals(result, truth):
    check_tasks(result, truth)
    outer = by_name(result["executors"])["outer"]
    assert outer["interrupt_ns"] == pytest.approx(sum(truth[name][1] for name in ("served", "middle", "inner")), abs=2)
    assert outer["idle_ns"] + outer["overhead_ns"] == pytest.approx(truth["rested"][1], abs=2)


def check_events(target, truth):
    """Gives the interrupted addresses of each step."""
    listing = kymo("print", "stream.kymo", "--json", "--event", "USER_*").stdout.decode()
    rows = re.findall(r'"ns": ?(\d+),.*?"event": ?"USER_(\d)", ?"data": ?"(\w+)"', listing)
    rows = [(int(ns), int(number), int(data, 16)) for ns, number, data in rows]
    assert [data for _, number, data in rows if number == 3] == list(range(truth["numbers"][0]))
    assert all(before == (row[0], 3, row[2]) for before, row in zip(rows, rows[1:]) if row[1] == 4)

    tick_ns = 40 if target.is_arm else 100
    in_handler = [(ns, data) for ns, number, data in rows if number == 2]
    assert len(in_handler) == truth["inner"][0]
    assert all(round(ns / tick_ns) % 2**32 == ticks for ns, ticks in in_handler)

    steps = []
    for _, number, data in rows:
        if number == 0:
            steps.append(set())
        elif number == 1:
            steps[-1].add(data)
    return [step for step in steps if step]


def check_sweep(target, truth):
    check_totals(report("uart.log"), truth)
    streamed = report("stream.kymo")
    assert streamed["lost_events"] == 0
    check_tasks(streamed, truth)
    return dict(zip((name for name in truth if name.startswith("step: ")), check_events(target, truth), strict=True))


@pytest.mark.parametrize("target", [M3_WIDE, M0_16, RV32_16, RV64], ids=str)
def test_an_interrupt_at_any_instruction_tears_nothing_and_is_billed_once(target):
    code = disassemble(target)
    missing = interruptible_paths(target, code)
    assert len(missing) >= 22 and all(any(code[address][0].startswith("kymo_") for address in path) for path in missing)
    again = 0
    for more_passes in 0, 0, 1, 2, 4:
        truth = planted(target.boot("sweep", *setting(target, 1, again), *setting(target, 2, more_passes), **SETTINGS))
        landed = check_sweep(target, truth)
        assert again or truth["step: record with a new mark"][0] > 1.5 * truth["step: record"][0]
        missing = [path - addresses for path, addresses in zip(missing, landed.values(), strict=True)]
        again = sum(1 << number for number, path in enumerate(missing) if path)
        print({step: (len(path), {code[address][0] for address in path}) for step, path in zip(landed, missing) if path})
        if not again:
            return
    pytest.fail("no interrupt landed at the addresses that are printed last")


def test_the_sweep_fails_without_masking():
    image = bytearray(M3_WIDE.image("sweep").read_bytes())
    (segments,) = struct.unpack_from("<I", image, 28)
    offset, start = struct.unpack_from("<II", image, segments + 4)
    masks = [address for address, (_, instruction) in disassemble(M3_WIDE).items() if MASKS.match(instruction)]
    for address in masks:
        struct.pack_into("<H", image, offset + address - start, 0xBF00)
    Path("unmasked.elf").write_bytes(image)

    def sweep_records(image):
        return planted(M3_WIDE.boot(image, *setting(M3_WIDE, 1, 0b111), **SETTINGS))

    check_sweep(M3_WIDE, sweep_records("sweep"))
    truth = sweep_records(Path("unmasked.elf"))
    with pytest.raises(AssertionError):
        check_sweep(M3_WIDE, truth)
