"""Builds the manual's examples as other projects would, and checks what they record."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tools import KYMO, ROOT, SANITIZE_FLAGS, run

# For each library: the page with its example, and the recording and the task that this makes.
EXAMPLES = {
    "kymo": ("README.md", "app.kymo", "parser"),
    "fiber": ("docs/fibers.md", "fibers.kymo", "counter"),
    "uv": ("docs/libuv.md", "app.kymo", "backup"),
}
VERSION = ".".join(re.findall(r"#define KYMO_VERSION_\w+ (\d+)", (ROOT / "include/kymo/version.h").read_text()))


def write_example(part, path):
    Path(path).write_text(re.search(r"```c\n(.*?)```", (ROOT / EXAMPLES[part][0]).read_text(), re.S)[1])


def check_example(part, program, command=KYMO, env=None):
    _, recording, task = EXAMPLES[part]
    run(program, env=env)
    page = run(command, "report", recording).stdout.decode()
    assert re.search(rf"^  {task} ", page, re.M), page
    if part == "kymo":
        assert re.search(r"Stalls: 1 over.*\n.*\n  parser ", page)
    os.remove(recording)


def build_with_pkg_config(part, folder, *more, compiler=("cc", "-std=c11"), asking=(), env=None):
    write_example(part, "example.c")
    name = "kymo" if part == "kymo" else f"kymo-{part}"
    flags = run("pkg-config", *asking, "--cflags", "--libs", name, env={"PKG_CONFIG_PATH": folder, **(env or {})})
    strict = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    run(*compiler, *strict, "example.c", *shlex.split(flags.stdout.decode()), *more, *SANITIZE_FLAGS, "-o", "example")
    return "./example"


def write_project(getting_kymo, targets, folder="project"):
    """Each of `targets`, such as fiber_static, gets a program named use_fiber_static."""
    os.makedirs(folder, exist_ok=True)
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(app C)", getting_kymo]
    for target in targets:
        write_example(target.removesuffix("_static"), f"{folder}/{target}.c")
        lines += [f"add_executable(use_{target} {target}.c)", f"install(TARGETS use_{target})"]
        lines += [f"target_link_libraries(use_{target} PRIVATE kymo::{target})"] * bool(getting_kymo)
    Path(folder, "CMakeLists.txt").write_text("\n".join(lines) + "\n")


def check_programs(targets, command=KYMO):
    for target in targets:
        assert any("kymo" in name for name in needed_by(f"out/use_{target}")) != target.endswith("_static")
        check_example(target.removesuffix("_static"), f"out/use_{target}", command)


def needed_by(path):
    return set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path).stdout.decode()))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}


# The make that runs the tests hands its variables down, and a user's may steer CMake.
OWN_SETTINGS = dict.fromkeys(["MAKEFLAGS", "CMAKE_FLAGS", "CMAKE_BUILD_TYPE", "DESTDIR", "LIBRARY_ONLY", "CFLAGS"], "")


def make(*arguments, env=None, **options):
    return run("make", "-C", ROOT, *arguments, env=OWN_SETTINGS | (env or {}), stdin=subprocess.DEVNULL, **options)
