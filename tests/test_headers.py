"""The public headers compile anywhere, and the libraries export them and nothing else."""

import re
from pathlib import Path

import pytest
from consumers import VERSION
from exports import HEADERS, INTERPOSED, declarations_in, headers_of, versions_in
from tools import AGENT, BUILD, ROOT, run

USES = ROOT / "tests/targets/macros.c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{HEADERS.parent}"]
COMPILERS = {
    "gcc": ["gcc", "-std=c11"],
    "clang": ["clang", "-std=c11"],
    "g++": ["g++", "-std=c++17", "-xc++"],
    "clang++": ["clang++", "-std=c++17", "-xc++"],
}


@pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)
def test_each_header_compiles_alone_and_its_macros_do(compiler):
    for header in HEADERS.iterdir():
        Path(f"{header.stem}.c").write_text(f"#include <kymo/{header.name}>\n" * 2)
    run(*compiler, *STRICT, "-fsyntax-only", *Path().glob("*.c"))
    for parts in [], ["-DKYMO_WITH_EVENTS=0", "-DKYMO_WITH_ACCOUNTING=0"]:
        run(*compiler, *STRICT, *parts, "-O2", "-c", USES)
        # C++ must ask for the same names.
        assert b" kymo_dump\n" in (wanted := run("nm", "-u", "macros.o").stdout) and not re.search(rb"_Z\w*kymo", wanted)


def test_no_macro_is_left_out_of_that():
    macros = {name for path in HEADERS.iterdir() for name in re.findall(r"^#define (\w*[^\W_])\(", path.read_text(), re.M)}
    assert len(macros) > 10 and macros <= set(re.findall(r"(\w+)\(", USES.read_text()))


def defined_in(path, *options):
    """Gives each name's version. A node's own name and a sanitizer's marks are not among them."""
    listing = run("nm", *options, "--extern-only", "--defined-only", path).stdout.decode()
    found = re.findall(r"^\w+ [^A] ([^@\s]+)@*(\S*)$", listing, re.M)
    return {name: version for name, version in found if not name.startswith("__odr_asan")}


@pytest.mark.parametrize("library", INTERPOSED)
def test_headers_map_and_library_agree(library):
    mapped = versions_in((ROOT / f"abi/{library}.map").read_text().replace("@kymo_version@", VERSION))
    private = declarations_in([ROOT / "src/core/runtime.h"] if library == "kymo" else [])
    assert {name for name, node in mapped.items() if re.fullmatch(r"KYMO_\d+\.\d+", node)} == set(declarations_in(headers_of(library)))
    assert {name for name, node in mapped.items() if node == f"KYMO_PRIVATE_{VERSION}"} == set(private)
    assert defined_in(BUILD / f"lib{library}.so", "-D") == mapped | dict.fromkeys(INTERPOSED[library], "")
    assert f"soname: [lib{library}.so.{VERSION.split('.')[0]}]" in run("readelf", "-d", BUILD / f"lib{library}.so").stdout.decode()


def test_the_fiber_library_is_tied_to_its_release_of_libkymo():
    assert f"Name: KYMO_PRIVATE_{VERSION} " in run("readelf", "-V", BUILD / "libkymo-fiber.so").stdout.decode()


def test_the_archives_take_only_prefixed_names_and_share_none():
    taken = set()
    for library, interposed in INTERPOSED.items():
        names = set(defined_in(BUILD / f"lib{library}.a"))
        assert {name for name in names if not name.startswith("kymo_")} == interposed
        assert names > interposed and not names & taken
        taken |= names


def test_the_agents_export_only_what_they_interpose():
    of_libc = set(defined_in(run("cc", "-print-file-name=libc.so.6").stdout.decode().strip(), "-D"))
    of_libc |= {name for name in defined_in(AGENT, "-D") if re.match("(__)?io_uring_", name)}
    own = {path.name: set(defined_in(path, "-D")) - of_libc for path in {path.resolve() for path in BUILD.glob("agent/*.so")}}
    # These are how the libraries of --events reach the recorder.
    support = set(re.findall(r"\b(kymo_agent_\w+)\(", (ROOT / "src/agent/support.h").read_text()))
    assert own.pop(AGENT.resolve().name) == support != set()
    assert own and not any(own.values()), own
