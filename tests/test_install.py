"""make install and the Debian package, each used from outside the checkout."""

import gzip
import os
import re
import stat
from pathlib import Path

import pytest
from consumers import (VERSION, build_with_pkg_config, check_example, check_programs, files_in, make, needed_by,
                       write_project)
from tools import BUILD, ROOT, SANITIZE_FLAGS, report, run

TARGETS = [part + kind for part in ("kymo", "fiber", "uv") for kind in ("", "_static")]
AGENTS = [f"libkymo-agent{name}.so" for name in ("", "-heap", "-locks", "-sockets", "-threads")]


def make_from_this_build(*arguments):
    """It builds nothing, since other tests are using the build."""
    make("--old-file=all", f"BUILD={BUILD}", *arguments, umask=0o077)


@pytest.fixture
def prefix():
    folder = Path("a prefix").resolve()
    make_from_this_build("install", f"PREFIX={folder}")
    return folder


def pkg_config_folder(prefix):
    return next(prefix.rglob("kymo.pc")).parent


def common_files(lib):
    libraries = "kymo", "kymo-fiber", "kymo-uv"
    endings = "a", "so", "so." + VERSION.split(".")[0], f"so.{VERSION}"
    return {
        "bin/kymo",
        "share/kymo/alerts.yml",
        "share/bash-completion/completions/kymo",
        "share/fish/vendor_completions.d/kymo.fish",
        f"{lib}/cmake/kymo/kymo-config.cmake",
        *(f"include/kymo/{name}" for name in os.listdir(ROOT / "include/kymo")),
        *(f"{lib}/lib{name}.{ending}" for name in libraries for ending in endings),
        *(f"{lib}/pkgconfig/{name}.pc" for name in libraries),
    }


def check_tree(root):
    """Anyone can read it, and none of its text or run paths leads back to where it was made."""
    for path in root.rglob("*"):
        assert path.stat().st_mode & stat.S_IROTH, path
        text = run("readelf", "-d", path).stdout.decode() if path.suffix == ".so" or path.parent.name == "bin" else ""
        text += path.read_text() if path.suffix in (".pc", ".cmake") else ""
        assert not any(f"{place}/" in text for place in (ROOT, BUILD, Path.cwd())), path


def check_kymo_run(command, agent_folder):
    maps = run(command, "run", "-o", "run.kymo", "--events", "--", "cat", "/proc/self/maps").stdout.decode()
    # Root copies the agent out of a folder that others cannot enter, under a longer name.
    assert all(name.removesuffix(".so") in maps for name in AGENTS) and str(BUILD) not in maps
    assert sorted(os.listdir(agent_folder)) == sorted([*AGENTS, "libkymo-agent-before-libasan.so", "signal-witness"])
    assert [process["name"] for process in report("run.kymo")["processes"]] == ["cat"]


def test_destdir_stages_a_tree_that_works_once_it_is_at_its_prefix():
    final = Path("final").resolve()
    make_from_this_build("install", f"PREFIX={final}", f"DESTDIR={Path.cwd()}/stage")
    assert not final.exists()
    os.rename(f"stage{final}", final)
    assert not files_in("stage")

    lib = pkg_config_folder(final).parent
    assert common_files(lib.relative_to(final)) | {"share/man/man1/kymo.1", "share/zsh/site-functions/_kymo"} <= files_in(final)
    assert run(final / "bin/kymo", "--version").stdout.decode() == f"kymo {VERSION}\n"
    check_example("kymo", build_with_pkg_config("kymo", lib / "pkgconfig"), final / "bin/kymo")
    check_kymo_run(final / "bin/kymo", lib / "kymo")


def test_an_installed_tree_is_open_to_all_and_stands_alone():
    make_from_this_build("install", "PREFIX=/opt/kymo", f"DESTDIR={Path.cwd()}/stage")
    check_tree(Path("stage"))


def test_pkg_config_serves_cxx_in_a_prefix_with_a_space(prefix):
    program = build_with_pkg_config("kymo", pkg_config_folder(prefix), compiler=("c++", "-std=c++17", "-xc++"))
    assert f"libkymo.so.{VERSION.split('.')[0]}" in needed_by(program)
    check_example("kymo", program, prefix / "bin/kymo")


@pytest.mark.parametrize("part", ["kymo", "fiber"])
def test_pkg_config_links_statically(prefix, part):
    for shared in prefix.rglob("libkymo*.so*"):
        shared.unlink()
    # Sanitizers need a shared libc.
    wholly = [] if SANITIZE_FLAGS else ["-static"]
    program = build_with_pkg_config(part, pkg_config_folder(prefix), *wholly, asking=["--static"])
    assert SANITIZE_FLAGS or not needed_by(program)
    check_example(part, program, prefix / "bin/kymo")


def configure(prefix, *options, **more):
    flags = "-DCMAKE_C_FLAGS=" + " ".join(SANITIZE_FLAGS)
    return run("cmake", "-S", "project", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", flags, *options, **more)


def test_find_package_gives_every_target_from_a_prefix_that_was_moved(prefix):
    moved = prefix.rename("moved").resolve()
    write_project("find_package(kymo 1.0 REQUIRED)\nfind_package(kymo REQUIRED COMPONENTS fiber uv)", TARGETS)
    assert configure(moved).stderr == ""
    run("cmake", "--build", "out")
    check_programs(TARGETS, moved / "bin/kymo")


def test_find_package_needs_only_what_is_asked_for_and_says_what_it_lacks(prefix):
    nothing_else = [f"-DCMAKE_FIND_ROOT_PATH={Path.cwd()}", *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY"))]
    write_project("find_package(kymo REQUIRED OPTIONAL_COMPONENTS uv)", ["kymo"])
    assert configure(prefix, *nothing_else).stderr == ""
    run("cmake", "--build", "out")
    for asked, complaint in ("REQUIRED uv", "kymo::uv needs libuv"), ("REQUIRED fibre", "kymo::fibre needs"), ("99 REQUIRED", VERSION):
        write_project(f"find_package(kymo {asked})", [])
        assert complaint in configure(prefix, *nothing_else, status=1).stderr


def dpkg(*arguments):
    """On a root of the test's own, which has none of the packages that kymo depends on."""
    forces = "--force-not-root,depends,script-chrootless"
    path = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    run("dpkg", f"--root={Path.cwd()}/root", "--log=dpkg.log", "--path-include=*", forces, *arguments, env=path)


def test_the_debian_package_installs_works_and_goes_without_a_trace():
    make_from_this_build("package", f"PACKAGE_FOLDER={Path.cwd()}")
    (package,) = Path().glob(f"kymo_{VERSION}_*.deb")
    run("dpkg-deb", "--control", package, "control")
    fields = dict(re.findall(r"^(\S+): (.*)", Path("control/control").read_text(), re.M))
    depends = {each.split()[0] for each in fields["Depends"].split(", ")}
    assert all(any(name.startswith(stem) for name in depends) for stem in "libc6 libdw zlib libjson-c libmicrohttpd12 libarchive13 libzydis libcapstone libncursesw liburing libuv".split())
    assert not any("kymo" in name or name.endswith("-dev") for name in depends)
    assert (fields["Package"], fields["Version"]) == ("kymo", VERSION)
    run("lintian", "--fail-on", "error", package)
    assert [path.name for path in Path("control").iterdir() if "ldconfig" in path.read_text()] == ["triggers"]
    assert f"libkymo-fiber {VERSION.split('.')[0]} kymo (>= {VERSION})\n" in Path("control/shlibs").read_text()
    assert all(" root/root " in line for line in run("dpkg-deb", "--contents", package).stdout.decode().splitlines())

    os.makedirs("root/var/lib/dpkg")
    dpkg("--install", package)
    usr = Path("root/usr").resolve()
    lib = "lib/" + run("cc", "-print-multiarch").stdout.decode().strip()
    assert common_files(lib) | {"share/zsh/vendor-completions/_kymo"} <= files_in(usr)
    assert (ROOT / "LICENSE").read_text() in (usr / "share/doc/kymo/copyright").read_text()
    assert [gzip.decompress(path.read_bytes()) for path in usr.glob("share/man/man1/*")] == [(BUILD / "kymo.1").read_bytes()]
    assert "rpath" not in (usr / lib / "pkgconfig/kymo.pc").read_text()
    check_tree(usr)

    program = build_with_pkg_config("kymo", usr / lib / "pkgconfig", env={"PKG_CONFIG_SYSROOT_DIR": usr.parent})
    check_example("kymo", program, usr / "bin/kymo", env={"LD_LIBRARY_PATH": usr / lib})
    check_kymo_run(usr / "bin/kymo", next(usr.rglob(AGENTS[0])).parent)
    write_project("find_package(kymo REQUIRED)", ["fiber"])
    configure(usr)
    run("cmake", "--build", "out")
    check_programs(["fiber"], usr / "bin/kymo")

    dpkg("--purge", "kymo")
    assert not usr.exists()
