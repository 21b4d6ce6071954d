"""Builds the firmware images, and runs them under QEMU."""

import contextlib
import fcntl
import functools
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools import BUILD, ROOT, eventually, run

# No image depends on how the host was built, so a build inside another shares that one's.
IMAGES = (BUILD.parent if (BUILD.parent / "CMakeCache.txt").exists() else BUILD) / "firmware-tests"


@dataclass(frozen=True)
class Target:
    processor: str
    # "example" for the example's kymo_config.h, the bits of the tests' own, a counter of clock/kymo_config.h,
    # "totals" or "lean" for the tests' kernel, or "zephyr".
    counter: str = "example"

    def __str__(self):
        return f"{self.processor}-{self.counter}"

    @property
    def is_arm(self):
        return self.processor.startswith("cortex")

    @property
    def cores(self):
        return 1 if self.is_arm else 2

    @property
    def ram(self):
        """The first address and the one past the last, as in link.ld."""
        start = 0x20000000 if self.is_arm else 0x80040000
        return start, start + 0x40000

    def tool(self, name):
        return ("arm-none-eabi-" if self.is_arm else "riscv64-unknown-elf-") + name

    @functools.cache
    def build(self):
        """One worker builds, and the others wait for it."""
        folder = IMAGES / str(self)
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "Makefile").exists():
                run("cmake", "-S", ROOT / "tests/firmware", "-B", folder, f"-DPROCESSOR={self.processor}", f"-DCOUNTER={self.counter}")
            run("cmake", "--build", folder)
        return folder

    def image(self, name):
        return self.build() / f"{name}.elf"

    def qemu(self, image, *options, shift=4, cores=None, serial="file:uart.log"):
        """`image` is a name or a path. An instruction takes 2^shift ns; for None, time is real."""
        if self.is_arm:
            command = ["qemu-system-arm", "-M", "mps2-an385"]
        else:
            command = [f"qemu-system-riscv{self.processor[2:]}", "-M", "virt", "-bios", "none", "-smp", cores or self.cores]
        command += ["-nic", "none", "-display", "none", "-monitor", "none", "-serial", serial]
        command += ["-semihosting-config", "enable=on,target=native"]
        command += ["-icount", f"shift={shift},sleep=off"] if shift is not None else []
        return list(map(str, [*command, "-kernel", image if isinstance(image, Path) else self.image(image), *options]))

    def boot(self, image, *options, status=0, **settings):
        """Runs an image to its end. Gives what it printed, which stays in uart.log."""
        run(*self.qemu(image, *options, **settings), status=status)
        return uart()

    @contextlib.contextmanager
    def running(self, image, *options, pass_fds=(), **settings):
        with subprocess.Popen(self.qemu(image, *options, **settings), pass_fds=pass_fds) as process:
            try:
                yield process
            finally:
                process.kill()


M3, RV32, RV64 = Target("cortex-m3"), Target("rv32"), Target("rv64")
M3_WIDE, M0_16, RV32_16 = Target("cortex-m3", "64"), Target("cortex-m0", "16"), Target("rv32", "16")


def uart():
    return Path("uart.log").read_text(errors="replace") if Path("uart.log").exists() else ""


def await_uart(text):
    eventually(lambda: text in uart())


def planted(text):
    """From the rows that rows.h prints: a count and nanoseconds for each name."""
    return {name: (int(count), int(ns)) for name, count, ns in re.findall(r"^(.+) (\d+) (\d+)$", text, re.M)}
