"""The core's flash and instructions on a Cortex-M3, with -Os. Every figure is an exact count."""

import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HERE = ROOT / "bench/firmware"
SOURCES = [path for folder in ("core", "format", "port/firmware") for path in sorted((ROOT / "src" / folder).glob("*.c"))]
FLAGS = ["-std=c11", "-Os", "-ffreestanding", "-ffunction-sections", "-fdata-sections", "-nostdlib", "-pipe"]
FLAGS += ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wmissing-prototypes", "-Werror"]
FLAGS += [f"-I{ROOT}/include", f"-I{ROOT}/src", "-idirafter", str(HERE)]
FREERTOS = [f"-I{ROOT}/src/adapters/freertos", f"-I{HERE}/freertos"]
RING_BYTES = 512 * 8
M3 = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", f"-I{ROOT}/src/port/cortex-m"]
WITHOUT_ACCOUNTING = "-DKYMO_WITH_ACCOUNTING=0"
LEVELS = ["RECORDER", "ACCOUNTING", "FIGURES", "FETCH", "EVERYTHING"]


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, check=False, capture_output=True, text=True, timeout=300)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")
    return result.stdout


def compile_core(compiler: list[str], target: Path, *options: str) -> Path:
    """All of kymo's sources as one object, with only the compiler's own headers to be found."""
    headers = output_of(*compiler, "-print-file-name=include").strip()
    output_of(*compiler, *FLAGS, "-nostdinc", "-isystem", headers, *options, "-r", "-Wl,--unique", *SOURCES, "-o", target)
    return target


def link(core: Path, program: str, *options: str) -> Path:
    parts = [core.with_name(f"bench_{name}.o") for name in ("board", program)]
    for name, part in zip(("board", program), parts):
        output_of(*M3, *FLAGS, "-fno-ipa-icf", *options, "-c", HERE / f"{name}.c", "-o", part)
    image = core.with_name(f"{program}.elf")
    output_of(*M3, *FLAGS, "-T", HERE / "image.ld", "-Wl,--gc-sections", *parts, core, "-lgcc", "-o", image)
    return image


def sizes_of(image: Path) -> tuple[int, int]:
    """Bytes of flash and of RAM."""
    listing = output_of("arm-none-eabi-size", "-A", image)
    sizes = defaultdict(int, {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listing, re.M)})
    return sizes[".text"] + sizes[".ARM.exidx"] + sizes[".data"], sizes[".data"] + sizes[".bss"]


def footprint(core: Path, level: str, *options: str) -> tuple[int, int]:
    return sizes_of(link(core, "footprint", f"-DLEVEL={level}", *options))


def trace(image: Path) -> list[tuple[int, str]]:
    """The address and function of each instruction that the image executes."""
    log = image.with_suffix(".log")
    board = ["-M", "mps2-an385", "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "none"]
    has_new_option = "one-insn-per-tb" in output_of("qemu-system-arm", "-help")
    stepping = ["-accel", "tcg,one-insn-per-tb=on"] if has_new_option else ["-singlestep"]
    output_of("qemu-system-arm", *board, "-semihosting", *stepping, "-d", "exec,nochain", "-D", log, "-kernel", image)
    lines = re.findall(r"^Trace .*?\[\w+/(\w+)/.*\] ?(\w*)", log.read_text(), re.M)
    log.unlink()
    return [(int(address, 16), function) for address, function in lines]


def count_cases(steps: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    """For each case_ function, the instructions of each call, from its first until it has returned."""
    counts: dict[str, list[int]] = defaultdict(list)
    case = caller = ""
    for _, function in steps:
        if case and function == caller:
            case = ""
        if case:
            counts[case][-1] += 1
        elif function.startswith("case_"):
            case = function.removeprefix("case_")
            counts[case].append(1)
        else:
            caller = function
    return counts


def count_masked(image: Path, steps: Iterable[tuple[int, str]]) -> dict[str, int]:
    """The longest stretch from a cpsid to the msr that ends it, by the function that it ends in."""
    code = output_of("arm-none-eabi-objdump", "-d", "--no-show-raw-insn", image)
    changes = {int(address, 16): 1 if name == "cpsid" else -1 for address, name in re.findall(r"(\w+):\t(cpsid|msr)\t", code)}
    longest: dict[str, int] = defaultdict(int)
    depth = length = 0
    owner = ""
    for address, function in steps:
        if depth == 0 and not function.startswith("kymo_port_"):
            owner, length = function, 0
        length += depth > 0
        depth += changes.get(address, 0)
        longest[owner] = max(longest[owner], length)
    return {function: length for function, length in longest.items() if length}


def instructions(core: Path) -> dict[str, int]:
    image = link(core, "cost")
    steps = trace(image)
    calls = count_cases(steps)
    for kind in "run", "woken", "inner":
        calls[f"{kind}_pair"] = [begin + end for begin, end in zip(calls.pop(f"{kind}_begin"), calls.pop(f"{kind}_end"))]
    figures = {name: statistics.median_high(counts) for name, counts in calls.items()}
    figures |= {f"{name}_mean": round(statistics.mean(calls[name])) for name in ("event", "run_pair")}
    return figures | {f"masked_{function}": length for function, length in count_masked(image, steps).items()}


def under_freertos(folder: Path, *options: str) -> dict[str, int]:
    """The mean instructions of each macro, and the bytes of flash and of RAM besides the ring."""
    core = compile_core(M3, folder / "freertos.o", *FREERTOS, *options, str(ROOT / "src/adapters/freertos/freertos.c"))
    image = link(core, "kernel_cost", *FREERTOS, *options)
    flash, ram = sizes_of(image)
    calls = count_cases(trace(image))
    # The first rounds start the recording, and set each task's longest run and wait.
    return {name: round(statistics.mean(counts[len(counts) // 2 :])) for name, counts in calls.items()} | {"flash": flash, "ram": ram - RING_BYTES}


def bench_firmware(show: Callable[[str, str, str, bool | None], None]) -> None:
    print("Cortex-M3")
    with tempfile.TemporaryDirectory(prefix="kymo-firmware-") as folder:
        core = compile_core(M3, Path(folder, "core.o"))
        small = compile_core(M3, Path(folder, "small.o"), WITHOUT_ACCOUNTING)
        plain = compile_core(M3, Path(folder, "plain.o"), "-DKYMO_MAX_HOLDUPS=0")
        least = compile_core(M3, Path(folder, "least.o"), "-DKYMO_MAX_HOLDUPS=0", "-DKYMO_WITH_NESTING=0")
        rows = [(name, count, "instructions") for name, count in sorted(instructions(core).items())]
        rows.append(("run_pair_without_holdups", instructions(plain)["run_pair"], "instructions"))
        sets = {level.lower(): footprint(core, level) for level in LEVELS[1:]}
        sets["recorder"] = footprint(small, "RECORDER", WITHOUT_ACCOUNTING)
        sets["everything_without_accounting"] = footprint(small, "EVERYTHING", WITHOUT_ACCOUNTING)
        sets["accounting_without_holdups"] = footprint(plain, "ACCOUNTING")
        sets["accounting_without_holdups_or_nesting"] = footprint(least, "ACCOUNTING", "-DKYMO_WITH_NESTING=0")
        sets["lean"] = footprint(compile_core(M3, Path(folder, "lean.o"), "-DKYMO_LEAN=1"), "ACCOUNTING")
        for name, (flash, ram) in sets.items():
            rows += [(f"flash_{name}", flash, "bytes"), (f"ram_{name}", ram, "bytes")]
        for build, options in ("lean", ["-DKYMO_TASK_TOTALS=0"]), ("totals", list[str]()), ("totals_systick", ["-DUSES_SYSTICK"]):
            for name, figure in under_freertos(Path(folder), *options).items():
                rows.append((f"freertos_{build}_{name}", figure, "bytes" if name in ("flash", "ram") else "instructions"))
    targets = {"event": 35, "event_mean": 35, "run_pair": 200, "flash_recorder": 3072, "flash_everything": 8192}
    targets |= {"freertos_lean_switch": 100, "freertos_lean_flash": 5120, "freertos_lean_ram": 1024, "freertos_lean_event": 35}
    targets |= {"freertos_totals_switch": 250, "freertos_totals_flash": 10240}
    for name, figure, unit in rows:
        target = f"at most {targets[name]}" if name in targets else ""
        show(name, f"{figure} {unit}", target, figure <= targets[name] if name in targets else None)


if __name__ == "__main__":
    bench_firmware(lambda name, figure, target, _: print(f"  {name:44} {figure:20} {target}"))
