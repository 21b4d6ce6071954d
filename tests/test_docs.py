"""The manual's examples, command lines, links and names."""

import os
import re
import shlex
import socket
from pathlib import Path

import pytest
from tools import BUILD, KYMO, ROOT, SANITIZE_FLAGS, SHARED, needs_shared, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)
NAME = re.compile(r"\b(?:kymo|KYMO)_\w*[a-zA-Z0-9]\b")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include"]
HEADERS = "".join(re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S) for path in (ROOT / "include/kymo").iterdir())


def read(name):
    return (ROOT / "docs" / name).read_text()


def c_examples(are_programs):
    """Each with the two blocks after it, which for a program are its commands and what they print."""
    for page in PAGES:
        blocks = FENCE.findall(page.read_text())
        for index, (language, code) in enumerate(blocks):
            if language == "c" and ("int main(" in code) == are_programs:
                yield pytest.param(code, blocks[index + 1 : index + 3], id=f"{page.stem}-{index}")


@pytest.mark.parametrize("code, _", list(c_examples(are_programs=False)))
def test_a_fragment_compiles(code, _):
    if re.search(r"#define KYMO_\w+_HZ", code):
        Path("kymo_config.h").write_text(code)
        folders = ["-I.", f"-I{ROOT}/src", f"-I{ROOT}/src/port/cortex-m", f"-I{ROOT}/include"]
        run("arm-none-eabi-gcc", "-mcpu=cortex-m3", "-ffreestanding", "-Werror", *folders, "-c", ROOT / "src/port/firmware/clock.c")
    else:
        # ISO C wants a declaration, even among macros.
        Path("fragment.c").write_text(code + "int main(void);\n")
        run("cc", *STRICT, f"-I{ROOT}/src/adapters/freertos", "-c", "fragment.c")


def words_of(text):
    """For each line, without its figures and their units."""
    return [words for line in text.splitlines() if (words := re.findall(r"[a-zA-Z]\w{2,}", line))]


@pytest.mark.parametrize("code, blocks", list(c_examples(are_programs=True)))
def test_a_program_gives_the_answer_that_is_shown(code, blocks):
    (_, commands), *rest = blocks
    Path("app.c").write_text(code)
    # One example crashes on purpose, and that is for kymo to see.
    sanitize = [*SANITIZE_FLAGS, "-fno-sanitize=null"] if SANITIZE_FLAGS else []
    for package, libraries in {"kymo": "", "kymo-fiber": "-lkymo-fiber", "kymo-uv": "-lkymo-uv -luv"}.items():
        Path(f"{package}.pc").write_text(
            f"Name: {package}\nDescription: In the build folder\nVersion: 1\nCflags: {' '.join(STRICT + sanitize)}\n"
            f"Libs: -L{BUILD} -Wl,-rpath,{BUILD} {libraries} -lkymo\n"
        )
    surroundings = {"PKG_CONFIG_PATH": Path.cwd(), "PATH": f"{BUILD}:{os.environ['PATH']}"}
    printed = ""
    for line in commands.splitlines():
        result = run("sh", "-c", line, env=surroundings, status=None)
        assert (result.returncode != 0) == ("KYMO_CRASH_DUMP" in line), result.stderr
        printed += result.stdout.decode()
    shown = rest[0][1] if rest and rest[0][0] == "" else "Stalls: 1 over 50.000 ms"
    # In order, with any other lines between them.
    remaining = iter(words_of(printed))
    assert all(line in remaining for line in words_of(shown)), printed


def command_lines(page):
    text = page.read_text()
    lines = re.findall(r"^    (\S.*)", FENCE.sub("", text), re.M)
    for language, code in FENCE.findall(text):
        lines += code.replace("\\\n", "").splitlines() if language == "sh" else re.findall(r"^\$ (.*)", code, re.M)
    for line in lines:
        for found in re.finditer(r"(?:^|[|&;] *)(?:\w+=\S+ +)*(?:build/)?kymo ([^|&;>#]*)", line):
            yield shlex.split(found[1].split(" -- ")[0] + (" -- true" if " -- " in found[1] else ""))


@pytest.mark.parametrize("page", [page for page in PAGES if any(command_lines(page))], ids=lambda page: page.stem)
def test_the_command_accepts_each_command_line(page):
    """Sources that are not there give status 1, and only after the arguments have passed."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for arguments in command_lines(page):
            arguments = [re.sub(r"^pid:\d+$|^pid:\$.*", "pid:4194304", re.sub(r"^tcp://.*", "absent", each)) for each in arguments]
            if "--listen" in arguments:
                arguments[arguments.index("--listen") + 1] = address
            # Without a file it would connect.
            arguments += ["--help"] * (arguments[0] == "rtems-record-lttng")
            result = run(KYMO, *arguments, status=None, input=b"")
            assert result.returncode in (0, 1), (arguments, result.stderr)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves_and_the_readme_leads_to_every_page():
    broken, reached = [], {ROOT / "README.md"}
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+://)([^)\s]+)\)", FENCE.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
            if page.name == "README.md":
                reached.add(target)
    assert not broken and set(PAGES) <= reached


def sources():
    return "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))


def test_the_pages_that_the_sources_mention_exist():
    headers = "".join(path.read_text() for path in (ROOT / "include/kymo").iterdir())
    assert {ROOT / path for path in re.findall(r"docs/[\w-]+\.md", headers + sources())} <= set(PAGES)


def test_the_reference_has_exactly_the_public_names():
    guards = set(re.findall(r"#ifndef (\w+_H)\n", HEADERS))
    system_events = set(re.findall(r"(KYMO_EVENT_\w+) =", HEADERS))
    variables = set(re.findall(r'(?:getenv\(|_VARIABLE )"(KYMO_\w+)"', sources()))
    public = set(NAME.findall(HEADERS)) - guards - system_events | variables
    documented = set(NAME.findall(read("api.md"))) - system_events - {"kymo_configh"}
    assert documented == public


def test_the_reference_has_every_field():
    bodies = re.findall(r"^struct kymo_\w*[a-z] \{(.*?)^\};", HEADERS, re.S | re.M)
    fields = {field for body in bodies for field in re.findall(r"(\w+)(?:\[\w+\]|\)\(.*\))?;", body)}
    assert len(fields) > 80 and fields <= set(re.findall(r"`(\w+)`", read("api.md")))


def test_no_page_names_a_call_that_is_not_there():
    known = set(NAME.findall(HEADERS + sources() + (ROOT / "cmake/firmware.cmake").read_text())) | {"kymo_configh"}
    for name in "run", "loop", "libuv", "fibers", "firmware", "crashes", "live", "limits", "counterparts":
        assert set(NAME.findall(read(f"{name}.md"))) <= known, name


@needs_shared
def test_every_name_of_the_three_descriptions_has_its_row():
    descriptions = "".join(path.read_text() for path in (SHARED / "spec").iterdir())
    # Sample output, and names that belong to the examples' C or to the page around the text.
    descriptions = re.sub(r"^\[07:.*", "", descriptions, flags=re.M)
    incidental = {"this_fn", "call_site", "__attribute__", "__no_instrument_function__", "Unsigned_64", "Integer_32", "Task_Id", "Execution_Groups"}
    names = set(re.findall(r"\w*_\w+", descriptions)) - incidental
    assert len(names) > 80 and names <= set(re.findall(r"\w+", read("counterparts.md")))
