"""kymo built from source by another project, which may want libkymo and nothing else."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from consumers import (OWN_SETTINGS, build_with_pkg_config, check_example, check_programs, files_in, make, needed_by,
                       write_project)
from tools import BUILD, ROOT, run

TOOLS = "cc as ld ar ranlib make cmake git sh env uname sort tr dirname basename sed".split()
HEADERS = "zlib liburing uv libelf gelf elfutils/libdw elfutils/libdwfl ini archive microhttpd curses ncurses pb json-c/json".split()


def cmake(*arguments, env=None):
    result = run("cmake", *arguments, env=OWN_SETTINGS | (env or {}))
    assert result.stderr == ""
    return result.stdout.decode()


def by_fetch_content():
    """From a repository of the tree as it is now, which need not be a checkout itself."""
    for folder in "abi", "cmake", "include", "packaging", "src":
        shutil.copytree(ROOT / folder, f"origin/{folder}")
    shutil.copy(ROOT / "CMakeLists.txt", "origin")
    git = "git", "-C", "origin", "-c", "user.name=kymo", "-c", "user.email=", "-c", "core.compression=0"
    for step in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Release"]:
        run(*git, *step, env={"GIT_CONFIG_GLOBAL": os.devnull})
    return f"""include(FetchContent)
        FetchContent_Declare(kymo GIT_REPOSITORY file://{Path.cwd()}/origin GIT_TAG origin/main GIT_CONFIG advice.detachedHead=0)
        FetchContent_MakeAvailable(kymo)"""


@pytest.fixture
def bare_machine():
    """An environment with a C compiler and no more: other tools and libraries are not found, and their headers fail."""
    bare = Path("bare").resolve()
    os.makedirs(bare / "bin")
    for tool in TOOLS:
        os.symlink(shutil.which(tool), bare / "bin" / tool)
    for header in HEADERS:
        os.makedirs((bare / "hidden" / header).parent, exist_ok=True)
        (bare / f"hidden/{header}.h").write_text("#error This is not installed\n")
    modes = "".join(f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n" for kind in ("INCLUDE", "LIBRARY", "PACKAGE"))
    (bare / "toolchain.cmake").write_text(f"set(CMAKE_FIND_ROOT_PATH {bare})\nset(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)\n{modes}")
    return {"PATH": bare / "bin", "CPATH": bare / "hidden", "CMAKE_TOOLCHAIN_FILE": bare / "toolchain.cmake", "CC": "cc", "CXX": "false"}


def cache_of(folder):
    text = Path(folder, "CMakeCache.txt").read_text().replace(str(Path(folder).resolve()), "")
    return dict(re.findall(r"^([\w-]+):\w+=(.*)", text, re.M))


def flags_of(folder):
    return dict(re.findall(r"^C_(DEFINES|FLAGS) = (.*)", Path(folder, "CMakeFiles/use_kymo.dir/flags.make").read_text(), re.M))


def configure_and_see_no_leak(getting_kymo, env):
    write_project("", ["kymo"])
    cmake("-S", "project", "-B", "without", env=env)
    write_project(getting_kymo, ["kymo"])
    assert not re.search("liburing|libuv|PkgConfig|CXX|ASM", cmake("-S", "project", "-B", "out", env=env))
    assert not Path("out/compile_commands.json").exists()
    assert flags_of("out") == flags_of("without") == {"DEFINES": "", "FLAGS": ""}
    # CMake itself writes these for any project that it fetches.
    cmakes_own = r"kymo_(BINARY_DIR|SOURCE_DIR|IS_TOP_LEVEL)|FETCHCONTENT_\w+|GIT_EXECUTABLE.*|CMAKE_NUMBER_OF_MAKEFILES"
    assert [name for name, _ in cache_of("out").items() ^ cache_of("without").items() if not re.fullmatch(cmakes_own, name)] == []


def test_fetch_content_gives_libkymo_alone_and_then_every_target(bare_machine):
    fetching = by_fetch_content()
    configure_and_see_no_leak(fetching, bare_machine)
    cmake("--build", "out", env=bare_machine)
    cmake("--install", "out", "--prefix", "prefix", env=bare_machine)

    built = [Path(name) for name in files_in("out/_deps/kymo-build")]
    assert {path.name.split(".so")[0] for path in built if path.name.startswith("libkymo")} == {"libkymo"}
    assert {path.parts[1] for path in built if path.suffix == ".o"} == {"kymo_objects.dir"}
    assert files_in("prefix") == {"bin/use_kymo"}
    cmake("--install", BUILD, "--prefix", "installed")
    check_programs(["kymo"], "installed/bin/kymo")

    # The dependencies arrive. One build folder serves both, so that libkymo is compiled once.
    bare_machine["CMAKE_TOOLCHAIN_FILE"].write_text("")
    others = ["kymo_static", "fiber", "fiber_static", "uv", "uv_static"]
    write_project(fetching, others)
    cmake("-S", "project", "-B", "out")
    cmake("--build", "out")
    check_programs(others, "installed/bin/kymo")


@pytest.mark.parametrize("is_bare", [True, False], ids=["bare", "with_everything"])
def test_add_subdirectory_leaks_nothing_either(bare_machine, is_bare):
    """FetchContent ends in this very call, so building is left to its test."""
    configure_and_see_no_leak(f'add_subdirectory("{ROOT}" kymo)', bare_machine if is_bare else {})


@pytest.mark.parametrize("setting", ["CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE=ON", "CMAKE_C_FLAGS_RELEASE=-flto", "CMAKE_C_FLAGS=-g"])
def test_a_project_that_optimises_at_link_time_gets_no_assembler_flag_of_kymos(setting):
    write_project(f'add_subdirectory("{ROOT}" kymo)', ["kymo_static"])
    cmake("-S", "project", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", f"-D{setting}")
    flags = Path("out/kymo/CMakeFiles/kymo_objects.dir/flags.make").read_text()
    assert ("-mbranches-within" in flags) == ("-flto" not in flags and platform.machine() == "x86_64")
    assert ("-flto" in flags) == ("RELEASE" in setting)


def test_an_optimised_project_under_sanitizers_gets_no_false_alarm_from_the_static_library():
    write_project(f'add_subdirectory("{ROOT}" kymo)', ["kymo_static"])
    flags = "-O2 -fsanitize=address,undefined -fno-sanitize-recover=all"
    cmake("-S", "project", "-B", "out", "-DCMAKE_C_COMPILER=gcc", f"-DCMAKE_C_FLAGS={flags}")
    cmake("--build", "out")
    check_programs(["kymo_static"])


def test_make_installs_libkymo_alone(bare_machine):
    prefix = Path("prefix").resolve()
    quick = "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None"
    result = make("install", "LIBRARY_ONLY=1", f"BUILD={Path.cwd()}/out", f"PREFIX={prefix}", "JOBS=1", quick, env=bare_machine)
    assert result.stderr == ""
    assert not [name for name in files_in(prefix) if re.search("^bin|^share|agent|fiber|uv", name)]
    (library,) = prefix.rglob("libkymo.so")
    assert all(name.startswith(("libc.so", "ld-linux")) for name in needed_by(library))
    check_example("kymo", build_with_pkg_config("kymo", library.parent / "pkgconfig"))


def test_the_bare_machine_does_hide_the_commands_dependencies(bare_machine):
    errors = run("cmake", "-S", ROOT, "-B", "out", env=bare_machine, status=1).stderr
    assert "liburing was not found" in errors and "Could NOT find PkgConfig" in errors
