"""The ABI check passes what is harmless and fails a break.

It runs on libraries with the real headers and maps and empty functions, which build in an instant.
"""

import re
import shutil
from pathlib import Path

import pytest
from consumers import VERSION
from exports import HEADERS, INTERPOSED, declarations_in, headers_of, versions_in
from tools import ROOT, run


def check(*edits, options=(), debug="-g", status=0):
    """An edit is a header's or a map's name, a text in it, and what takes its place."""
    folder = Path("include/kymo")
    shutil.copytree(HEADERS, folder, dirs_exist_ok=True)
    for library in INTERPOSED:
        Path(f"{library}.map").write_text((ROOT / f"abi/{library}.map").read_text().replace("@kymo_version@", "9.9.9"))
    for name, old, new in edits:
        path = folder / name if name.endswith(".h") else Path(name)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    for library, interposed in INTERPOSED.items():
        headers = headers_of(library, folder)
        declared = declarations_in(headers)
        private = [name for name, node in versions_in(Path(f"{library}.map").read_text()).items() if "PRIVATE" in node]
        lines = [f"#include <kymo/{path.name}>" for path in headers] + [f"#undef {name}" for name in declared]
        lines += [text + (" {}" if "(" in text else ";") for text in declared.values()]
        lines += [f"void {name}(void) {{}}" for name in [*interposed, *private]]
        Path("empty.c").write_text("\n".join(lines))
        linking = f"-Wl,--version-script={library}.map,-soname=lib{library}.so.{VERSION.split('.')[0]}"
        run("cc", debug, "-w", "-shared", "-fPIC", "-Iinclude", "empty.c", linking, "-o", f"lib{library}.so")
    result = run(ROOT / "scripts/python", ROOT / "abi/check.py", ".", "--headers", folder, *options, status=status)
    return result.stdout.decode() + result.stderr


NEW_CALL = [
    ("kymo.h", "#endif", "KYMO_API int kymo_new_call(int number);\n#define KYMO_NEW_CONSTANT 7\n#endif"),
    ("kymo.map", "/* src/core", "KYMO_1.99 {\nglobal:\n    kymo_new_call;\n} KYMO_1.0;\n/* src/core"),
]
GROWTH = [
    ("kymo.h", "*crash_file;", "*crash_file; size_t more;"),
    ("figures.h", "uint64_t passes;", "uint64_t passes; uint64_t more;"),
    ("snapshot.h", "uint64_t idle_waits;", "uint64_t idle_waits; uint64_t more;"),
    ("snapshot.h", "KYMO_FATAL_FORK_CHILD_USE", "KYMO_FATAL_FORK_CHILD_USE, KYMO_FATAL_NEW"),
]
# An edit, what the check must say of it, and whether abidiff is to see it too.
BREAKS = {
    "parameter": ([("fiber.h", "kymo_sleep(uint64_t", "kymo_sleep(uint32_t")], "kymo_sleep was", True),
    "removed_call": ([("server.h", "KYMO_API int kymo_server_port(void);", "")], "kymo_server_port is gone", True),
    "unexported_call": ([("kymo-uv.map", "kymo_uv_leave;", "")], "kymo_uv_leave", True),
    "growth_without_a_size": ([("fiber_sync.h", "private_[6];", "private_[6]; long more;")], "sizeof(struct kymo_mutex) was", True),
    "member_moved_as_its_struct_grows": (
        [GROWTH[0], ("kymo.h", "max_nodes;", "max_tasks ;"), ("kymo.h", "max_tasks;", "max_nodes;")],
        "offsetof(struct kymo_config, max_nodes) was 24, and is 32",
        False,
    ),
    "constant": ([("record.h", "KYMO_CLASS_LOCKS 0x020u", "KYMO_CLASS_LOCKS 0x400u")], "KYMO_CLASS_LOCKS was 32", False),
    "enumerator_of_no_function": ([("snapshot.h", "KYMO_TASK_READY,", "KYMO_TASK_NEW, KYMO_TASK_READY,")], "KYMO_TASK_READY was 0", False),
    "sum_in_a_macro": ([("events.h", "(512u + ", "(256u + ")], "KYMO_USER(0) was 512", False),
}


def test_additions_and_growth_at_the_end_pass():
    assert check(*NEW_CALL, *GROWTH) == ""


@pytest.mark.parametrize("edits, complaint, is_for_abidiff", BREAKS.values(), ids=BREAKS)
def test_a_break_fails(edits, complaint, is_for_abidiff):
    said = check(*edits, status=1)
    assert complaint in said and (not is_for_abidiff or "abidiff of" in said), said


def test_renewing_takes_in_additions_and_never_a_break():
    shutil.copytree(ROOT / "abi/baseline", "baseline")
    renew = ["--baseline", "baseline", "--renew"]
    check(*NEW_CALL, options=renew)
    assert "kymo_new_call is gone" in check(options=renew, status=1)
    assert "kymo_new_call@@KYMO_1.99" in Path("baseline/libkymo.abi").read_text()


def test_libraries_without_types_do_not_pass():
    assert "lacks debug information" in check(debug="-g1", status=1)


def test_the_baseline_has_no_path_and_no_private_type():
    public = {name for path in HEADERS.iterdir() for name in re.findall(r"\w+", path.read_text())}
    for path in (ROOT / "abi/baseline").iterdir():
        text = path.read_text()
        assert "path=" not in text and "PRIVATE" not in text
        assert set(re.findall(r'(?:class|union)-decl name="(\w+)" size', text)) <= public
