"""Runs the command, the test programs and the peers."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KYMO_BUILD", ROOT / "build"))
KYMO = BUILD / "kymo"
AGENT = BUILD / "agent/libkymo-agent-before-libasan.so"
SHARED = ROOT.parent / "shared"
SANITIZERS = re.search(r"KYMO_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
SANITIZE_FLAGS = [f"-fsanitize={SANITIZERS}"] if SANITIZERS else []

# A sanitizer's own status must not pass for one of the command's.
for variable in "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS":
    os.environ[variable] = "exitcode=99"
# Where undefined behaviour only traps, this gives its line.
os.environ["ASAN_OPTIONS"] += ":handle_sigill=1"
os.environ["LSAN_OPTIONS"] = f"suppressions='{ROOT}/tests/support/leaks.txt':print_suppressions=0"

WITH_RSEQ = {}
WITHOUT_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


def may_bind_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


needs_ipv6 = pytest.mark.skipif(not may_bind_ipv6(), reason="there is no right to bind ::1")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
needs_stock_converter = pytest.mark.skipif(
    not shutil.which("rtems-record-lttng"), reason="rtems-record-lttng, which Debian lacks, is not on PATH"
)
either_path = pytest.mark.parametrize("path", [WITH_RSEQ, WITHOUT_RSEQ], ids=["rseq", "no_rseq"])


def environment_with(settings):
    """None stands for this process's own, which is quicker to pass on."""
    return os.environ | {key: str(value) for key, value in settings.items()} if settings else None


def run(*command, status=0, env=None, **options):
    """Checks the exit status, unless that is None. Standard error comes back as text."""
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, env=environment_with(env), timeout=240, **options)
    result.stderr = result.stderr.decode(errors="replace")
    assert status in (None, result.returncode), result.stderr
    return result


def pretending(setting):
    """A command that runs another with a setting of programs/pretending.c."""
    return ["env", f"LD_PRELOAD={BUILD}/tests/libpretending.so", "ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0", setting]


def pretended_and_real(*wrapper):
    """A test that needs privileges runs on a pretence of them, and for real. The real case skips unless `wrapper` may run a command in a user namespace."""
    # Where user namespaces are refused, as in a chroot, `unshare --map-auto` leaves a child that waits for ever.
    probes = [["unshare", "--user"], wrapper] if wrapper else []
    is_allowed = all(run("env", *probe, "true", status=None).returncode == 0 for probe in probes)
    needs_right = pytest.mark.skipif(not is_allowed, reason="there is no right to make this test's namespaces")
    return pytest.mark.parametrize("is_real", [pytest.param(False, id="pretended"), pytest.param(True, id="real", marks=needs_right)])


def program(name, *arguments, **options):
    return run(BUILD / "tests" / name, *arguments, **options)


@contextlib.contextmanager
def started(name, *arguments, before=(), env=None, **options):
    """Runs a test program up to its first line of output, and kills it afterwards."""
    command = [*before, BUILD / "tests" / name, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment_with(env), **options) as process:
        try:
            assert process.stdout.readline()
            process.source = f"pid:{process.pid}"
            yield process
        finally:
            process.kill()


def eventually(condition, seconds=60):
    """Gives the first true value. The limit is only against a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def kymo(command, source, *arguments, **options):
    """`source` is a path, or the bytes of a file."""
    if isinstance(source, bytes):
        Path("input").write_bytes(source)
        source = "input"
    return run(KYMO, command, source, *arguments, **options)


def report(source, *arguments, **options):
    return json.loads(kymo("report", source, "--json", *arguments, **options).stdout.decode())


def events(source, *arguments, **options):
    lines = kymo("print", source, "--json", *arguments, **options).stdout.decode().splitlines()
    return [json.loads(line) for line in lines]


def data_of(event):
    return int(event["data"], 16)


def by_name(rows):
    assert len({row["name"] for row in rows}) == len(rows)
    return {row["name"]: row for row in rows}


def figures(row):
    return row["runs"], row["run_ns"], row["max_run_ns"]


def numbers(text):
    """From lines of a name and a number."""
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


def parse_babeltrace(text):
    """Gives (ns, cpu, name, fields) for each line."""
    form = re.compile(r"\[(\d+)\.(\d+)\] \(\S+\) \S+ (.*?): \{ cpu_id = (\d+) \}, \{ (.*) \}")
    lines = [form.fullmatch(line) for line in text.splitlines()]
    return [(int(line[1] + line[2]), int(line[4]), line[3], line[5]) for line in lines]


def babeltrace(folder):
    """Gives the events, and the total that it reports as discarded."""
    result = run("babeltrace2", "--clock-seconds", folder)
    discarded = sum(map(int, re.findall(r"Tracer discarded (\d+) event", result.stderr)))
    assert all("Tracer discarded" in line for line in result.stderr.splitlines())
    return parse_babeltrace(result.stdout.decode()), discarded


def ctf_of(source, *arguments, **options):
    kymo("convert", source, "-o", "trace", *arguments, **options)
    return babeltrace("trace")


def simulate(*script, ring_items=4096):
    """Gives the stream and the counts of the simulator. A step is (word, number, number, name)."""
    lines = []
    for word, *rest in script:
        name = rest.pop() if rest and isinstance(rest[-1], str) else ""
        a, b = [*rest, 0, 0][:2]
        lines.append(f"{word} {a} {b} {name}\n")
    result = program("simulator", ring_items, input="".join(lines).encode(errors="surrogateescape"))
    return result.stdout, numbers(result.stderr)
