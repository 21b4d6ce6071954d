"""Python's and Node's own frames, and what a stall waits for. make interpreters runs these with each version."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from interpreters import planted
from running import INFERS_STACKS, MS, SLOWNESS, THRESHOLD, in_stack, own_stalls, watch, watching
from tools import BUILD, KYMO, eventually, kymo, report, run


def each(variable, *default):
    return pytest.mark.parametrize("interpreter", os.environ.get(variable, "").split() or default)


each_python = each("KYMO_PYTHONS", sys.executable)
each_node = each("KYMO_NODES", "node")
with_and_without_perf = pytest.mark.parametrize("before", [[], [BUILD / "tests/refusing", "perf_event_open"]], ids=["perf", "no perf"])

LOOP = """
async def main():
    await asyncio.sleep(0.02)
    await asyncio.get_running_loop().create_task(job(), name=NAME)
    await asyncio.sleep(0.02)
asyncio.run(main())
"""


def python_app(body, name="nightly-report"):
    imports = f"import asyncio, os, socket, subprocess, sys, threading, time, zlib; NAME = {name!r}"
    Path("app.py").write_text(imports + textwrap.dedent(body) + LOOP)
    return "app.py"


def node_app(body):
    Path("app.js").write_text(textwrap.dedent(body) + "setTimeout(() => setTimeout(() => { job(); setTimeout(() => {}, 20); }, 50), 50);\n")
    return "app.js"


def marked(app, mark="here"):
    return next(number for number, line in enumerate(Path(app).read_text().splitlines(), 1) if line.endswith(mark))


def stalls_of(*command, before=(), **more):
    result = run(*before, KYMO, "run", "-o", "run.kymo", *THRESHOLD, "--", *command, **more)
    return [stall for stall in report("run.kymo", *THRESHOLD)["stalls"] if own_frames(stall)], result.stderr


def own_frames(stall):
    return [(frame["function"], Path(frame["file"]).name, frame["line"]) for frame in stall["frames"] if frame["own"] and frame["language"] != "native"]


SLEEPING = """
def build_report():
    time.sleep(0.3)  # here
async def job():
    build_report()
"""


@each_python
@with_and_without_perf
def test_a_sleep_in_a_coroutine_has_its_task_function_and_line(interpreter, before):
    app = python_app(SLEEPING)
    (stall,), errors = stalls_of(interpreter, app, before=before)
    assert own_frames(stall)[:2] == [("build_report", app, marked(app)), ("job", app, marked(app) + 2)]
    assert (stall["task"], stall["waiting_for"]["kind"]) == ("nightly-report", "timer")
    assert re.search(r"stalled for .* in nightly-report: blocked in \w+, at build_report", errors)
    assert any(frame.startswith("_run at ") for frame in stall["stack"]) and "_run " not in errors and "_PyEval" not in errors


@each_python
def test_a_task_with_a_default_name_has_its_coroutines(interpreter):
    (stall,), _ = stalls_of(interpreter, python_app(SLEEPING, None))
    assert stall["task"] == "job"


@each_python
def test_no_stall_in_a_loops_first_turns_is_taken_for_start_up(interpreter):
    app = python_app("\nasync def job():\n    for _ in range(6): time.sleep(0.25); await asyncio.sleep(0.01)\n")
    assert len(stalls_of(interpreter, app)[0]) == 6


def test_uvloop_has_named_tasks_too():
    (stall,), _ = stalls_of(sys.executable, python_app("\nimport uvloop; uvloop.install()" + SLEEPING))
    assert (stall["task"], own_frames(stall)[0][0]) == ("nightly-report", "build_report")


@each_python
def test_a_c_function_shows_under_its_python_caller(interpreter):
    run("cc", "-shared", "-xc", "-", "-o", "extension.so", input=b"#include <unistd.h>\nvoid crunch(void) { usleep(300000); }")
    app = python_app("""
        import ctypes
        def call_out():
            ctypes.CDLL("./extension.so").crunch()
        async def job():
            call_out()
        """)
    (stall,), _ = stalls_of(interpreter, app)
    names = [frame["function"] for frame in stall["frames"]]
    assert names.index("usleep") < names.index("crunch") < names.index("call_out") < names.index("job")


WAITS = {
    "socket": ("server = socket.create_server(('127.0.0.1', 0)); print('127.0.0.1:%d' % server.getsockname()[1])\n"
               "client = socket.create_connection(server.getsockname()); later(lambda: server.accept()[0].send(b'x'))", "client.recv(1)"),
    "file": ("import fcntl; held = open('lock', 'w'); fcntl.flock(held, fcntl.LOCK_EX); later(held.close); print(os.path.abspath('lock'))",
             "fcntl.flock(open('lock'), fcntl.LOCK_EX)"),
    "pipe": ("out, into = os.pipe(); later(lambda: os.write(into, b'x')); print('pipe')", "os.read(out, 1)"),
    "process": ("print('sleep')", "subprocess.run(['sleep', '0.4'])"),
    "thread": ("worker = threading.Thread(target=other); worker.start(); print()", "worker.join()"),
}  # fmt: skip


@each_python
@pytest.mark.parametrize("kind", WAITS)
def test_a_stall_says_what_it_waits_for(interpreter, kind):
    setup, wait = WAITS[kind]
    helpers = "\ndef later(action): threading.Timer(0.5, action).start()\ndef other(): time.sleep(0.5)\n"
    app = python_app(f"{helpers}async def job():\n{textwrap.indent(setup, '    ')}\n    {wait}  # here\n")
    result = watch(interpreter, app)
    (stall,) = own_stalls(result.found)
    assert own_frames(stall)[0] == ("job", app, marked(app))
    assert stall["waiting_for"]["kind"] == kind and result.stdout.decode().strip() in stall["waiting_for"]["name"]
    assert kind != "thread" or own_frames(stall["waiting_for"])[0][0] == "other"


@each_python
@with_and_without_perf
def test_the_holder_of_the_gil_is_named_with_its_line(interpreter, before):
    app = python_app("""
        import ctypes
        def hog():
            time.sleep(0.01)
            ctypes.PyDLL(None).usleep(600000)  # here
        async def job():
            threading.Thread(target=hog).start()
            time.sleep(0.1)
        """)
    (stall,), _ = stalls_of(interpreter, app, before=before)
    assert stall["waiting_for"]["kind"] == "gil" and own_frames(stall["waiting_for"])[0] == ("hog", app, marked(app))


def compile_loop(source):
    loop = """
        int main(void) {
            int loop = epoll_create1(0); struct epoll_event event;
            for (int turn = 0; turn < 20; turn++) { epoll_wait(loop, &event, 1, 2); if (turn == 15) handle(); }
        }"""
    headers = "".join(f"#include <{name}.h>\n" for name in ("pthread", "stdio", "string", "sys/epoll", "sys/mman", "unistd"))
    run("cc", "-g", "-pthread", "-xc", "-", "-o", "program", input=(headers + source + loop).encode())
    return "./program"


@pytest.mark.parametrize("kind, wait", [("lock", "pthread_mutex_lock(&table_lock)"), ("thread", "pthread_join(thread, 0)")])
def test_a_native_stall_has_the_stack_of_the_thread_that_it_waits_for(kind, wait):
    program = compile_loop(f"""
        pthread_mutex_t table_lock; _Atomic int is_held;
        void *rebuild(void *unused) {{ pthread_mutex_lock(&table_lock); is_held = 1; usleep(500000); pthread_mutex_unlock(&table_lock); return 0; }}
        void handle(void) {{ pthread_t thread; pthread_create(&thread, 0, rebuild, 0); while (!is_held) usleep(100); {wait}; }}""")
    (stall,) = own_stalls(watch(program).found)
    assert stall["waiting_for"]["kind"] == kind and any(frame.startswith("rebuild") for frame in stall["waiting_for"]["stack"])
    assert kind != "lock" or "table_lock" in stall["waiting_for"]["name"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the generated code is x86-64's")
def test_a_perf_map_names_generated_code():
    program = compile_loop(r"""
        void nap(int length) { usleep(length); }
        void handle(void) {
            /* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
            char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
            memcpy(code, "\x55\x48\x89\xe5\xff\xd6\x5d\xc3", 8);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            FILE *map = fopen(path, "w");
            fprintf(map, "nonsense\n%lx 8 Orders::total(int, int)\n", (long)code);
            fclose(map);
            ((void (*)(int, void *))code)(500000, nap);
            unlink(path);
        }""")
    (stall,) = own_stalls(watch(program).found)
    names = [frame["function"] for frame in stall["frames"]]
    assert names[names.index("Orders::total(int, int)") + 1] == "handle"


TWO_BUGS = """
def fetch_price(): subprocess.run(["sleep", "0.3"])
def send_mail(): subprocess.run(["sleep", "0.3"])
async def job():
    for bug in fetch_price, send_mail, fetch_price:
        bug()
        await asyncio.sleep(0.01)
"""


def test_two_bugs_in_one_library_call_are_two_groups_and_are_allowed_apart():
    groups = watch(sys.executable, python_app(TWO_BUGS)).found["stall_groups"]
    assert {own_frames(group)[0][0]: group["count"] for group in groups if own_frames(group)} == {"fetch_price": 2, "send_mail": 1}
    errors = kymo("report", "run.kymo", *THRESHOLD, "--fail-on-stall", "--allow", "fetch_price", status=4).stderr
    assert "send_mail" in errors and "fetch_price" not in errors
    kymo("report", "run.kymo", *THRESHOLD, "--fail-on-stall", "--allow", "fetch_price", "--allow", "send_mail")


def test_under_pytest_a_stall_names_its_test():
    Path("test_shop.py").write_text(textwrap.dedent("""
        import asyncio, time
        async def pay(seconds):
            await asyncio.sleep(0.02)
            time.sleep(seconds)
            await asyncio.sleep(0.02)
        def test_quick(): asyncio.run(pay(0))
        def test_checkout(): asyncio.run(pay(0.3))
        """))
    stalls, errors = stalls_of(sys.executable, "-m", "pytest", "-q", "test_shop.py")
    assert [stall["test"] for stall in stalls if own_frames(stall)[0][0] == "pay"] == ["test_shop.py::test_checkout"]
    assert "during test_shop.py::test_checkout" in errors


@each_python
def test_no_value_of_the_program_is_recorded(interpreter):
    stalls_of(interpreter, python_app("\nasync def job():\n    password = 'hunter' * 99\n    time.sleep(0.3)\n", "public" * 9))
    stored = Path("run.kymo").read_bytes()
    # Text is stored in pieces of eight bytes, so a word that is repeated would be whole somewhere.
    assert b"public" in stored and b"hunter" not in stored


@each_python
def test_calls_that_return_or_yield_while_they_are_read_leave_no_partial_stack(interpreter):
    app = python_app("""
        def branch(depth):
            return depth and branch(depth - 1) + branch(depth - 1)
        def leaves(depth):
            yield from range(3) if depth == 0 else (leaf for _ in range(3) for leaf in leaves(depth - 1))
        async def job():
            for work in 4 * [lambda: branch(10), lambda: sum(leaves(5))]:
                await asyncio.sleep(0.01)
                end = time.monotonic() + 0.25
                while time.monotonic() < end:
                    work()
        """)
    stalls, _ = stalls_of(interpreter, app)
    stacks = [row["stack"] for stall in stalls for row in stall["profile"] if in_stack("branch", row) or in_stack("leaves", row)]
    assert stacks and all(any(frame.startswith("job") for frame in stack) for stack in stacks)


@pytest.mark.plain_build
def test_many_deep_stalls_leave_the_watcher_small():
    """Each stall keeps its samples, so their frames must be shared."""
    app = python_app("""
        def descend(depth):
            return sum(map(descend, [depth - 1])) if depth else time.sleep(0.004) or 0
        async def job():
            for turn in range(800):
                await asyncio.sleep(0.001)
                descend(30)
                if turn in (99, 799):
                    print(open(f"/proc/{os.getppid()}/status").read().split("RssAnon:")[1].split()[0])
        """)
    early, late = map(int, run(KYMO, "run", "--stall", "2ms", "--", sys.executable, app).stdout.split())
    assert late - early < 12 << 10


@each_node
@with_and_without_perf
@pytest.mark.parametrize("work", [
    "for (let i = 0; i < 1e5; i++) seed = (seed * 31 + i) % 1000003;",
    "/^(a+)+$/.test('a'.repeat(21) + '!');",
    "require('child_process').execFileSync('sleep', ['0.5']);",
], ids=["inlined loop", "regular expression", "child"])  # fmt: skip
def test_node_names_function_script_and_line_and_leaves_no_file(interpreter, before, work):
    app = node_app(f"""
        let seed = 1;
        function guilty() {{ {work} }} // here
        function job() {{
            for (const end = Date.now() + {500 * SLOWNESS}; Date.now() < end;) guilty();
        }}
        """)
    stalls, errors = stalls_of(interpreter, app, before=before)
    if before and not INFERS_STACKS and "sleep" not in work:
        assert not stalls and "could not be inferred" in errors
        return
    (stall,) = stalls
    assert own_frames(stall)[0] == ("guilty", app, marked(app)) and own_frames(stall)[1][0] == "job"
    assert sorted(os.listdir()) == [app, "run.kymo"]


@each_node
@pytest.mark.parametrize("tier", ["--no-sparkplug --no-opt", "--no-opt", "--opt"])
def test_every_compiler_of_node_gives_inlined_calls_and_their_lines(interpreter, tier):
    """With --no-opt, Node 24 stays in Maglev's code, which has no table of lines."""
    app = node_app("""
        let seed = 1;
        function guilty(naps) {
            seed++;
            Atomics.wait(cell, 0, 0, naps ? 400 : 0); // here
        }
        function middle(naps) {
            seed++;
            guilty(naps);
        }
        function turn(naps) {
            seed++;
            middle(naps);
        }
        const cell = new Int32Array(new SharedArrayBuffer(4));
        function job(round = 0) {
            for (let i = 0; i < 500; i++) turn(i == 0 && round == 0);
            if (round < 100) setTimeout(job, 1, round + 1); else turn(true);
        }
        """)
    stalls, _ = stalls_of(interpreter, *tier.split(), app)
    assert [own_frames(stall)[:3] for stall in stalls if stall["cause"] == "blocked"] == 2 * [
        [("guilty", app, marked(app)), ("middle", app, marked(app) + 4), ("turn", app, marked(app) + 8)]
    ]


@each_node
@pytest.mark.parametrize("tier", ["--no-opt", "--opt"])
def test_without_perf_an_inlined_loop_is_named_unless_there_are_several(interpreter, tier):
    app = node_app("""
        let seed = 1;
        function mix(seed) {
            for (let i = 0; i < 200000; i++) seed = (seed * 31 + i) % 1000003; // here
            return seed;
        }
        function glance(seed) {
            for (let i = 0; i < seed % 3; i++) seed += i;
            return seed;
        }
        const middle = seed => mix(seed) + 1;
        const calls = [() => seed = middle(seed), () => seed = glance(seed) + mix(seed) + glance(seed + 1)];
        function job(round = 0) {
            for (const end = Date.now() + (round < 2 ? 900 : 400); Date.now() < end;) calls[round % 2]();
            setTimeout(round < 3 ? job : () => {}, 20, round + 1);
        }
        """)
    stalls, _ = stalls_of(interpreter, tier, app, before=[BUILD / "tests/refusing", "perf_event_open"])
    if not INFERS_STACKS:
        assert not stalls
        return
    alone = sorted(stalls, key=lambda stall: stall["start_ns"])[-2]
    assert own_frames(alone)[0] == ("mix", app, marked(app)) and own_frames(alone)[1][0] == "middle"
    assert sum(row["ns"] for stall in stalls for row in stall["profile"] if in_stack("glance", row)) < 250 * MS


@each_node
def test_without_perf_an_inlined_loop_is_not_blamed_for_a_call_that_makes_no_frame(interpreter):
    app = node_app("""
        let seed = 1;
        const one = 'a'.repeat(2e7) + 'y', two = 'a'.repeat(2e7) + 'z';
        function glance(seed) {
            for (let i = 0; i < seed % 3; i++) seed += i;
            return seed % 1000;
        }
        function compare(text, other) { seed = glance(seed) + (text < other ? 1 : 2); }
        %NeverOptimizeFunction(job);
        function job() {
            %PrepareFunctionForOptimization(glance), %PrepareFunctionForOptimization(compare);
            for (let i = 0; i < 20; i++) compare(one, two);
            %OptimizeFunctionOnNextCall(compare);
            for (const end = Date.now() + 900; Date.now() < end;) compare(one, two);
        }
        """)
    stalls, _ = stalls_of(interpreter, "--allow-natives-syntax", app, before=[BUILD / "tests/refusing", "perf_event_open"])
    assert [own_frames(stall)[0][0] for stall in stalls] == ["compare"] * INFERS_STACKS


@pytest.mark.plain_build
@pytest.mark.parametrize("interpreter", [sys.executable, "node"])
def test_no_planted_stall_in_a_web_framework_gets_a_wrong_function(interpreter):
    results, faults = planted.score([str(KYMO)], interpreter, 20)
    # A crowded machine can leave a stall of 70 ms with no sample.
    assert results["wrong"] == 0 and results["right"] + results["other line"] >= 12, faults


@pytest.mark.plain_build
def test_nodes_wait_for_its_compiler_as_it_ends_is_no_stall():
    """fetch has WebAssembly compiled in the background. The loop has a few more turns after that wait."""
    Path("app.js").write_text("""
        const server = require('http').createServer((request, response) => response.writeHead(204, {connection: 'close'}).end());
        server.listen(0, '127.0.0.1', () => fetch(`http://127.0.0.1:${server.address().port}/`).then(() => server.close()));""")
    for _ in range(5):
        run(KYMO, "run", "-o", "run.kymo", "--", "node", "app.js")
        assert not [stall for stall in report("run.kymo")["stalls"] if stall["cause"] == "blocked" and "DrainTasks" in str(stall["stack"])]


def with_version(minor):
    """A copy of this Python that claims another version."""
    code = Path(sys.executable).read_bytes()
    table = run("nm", "-D", sys.executable).stdout.decode()
    address = int(re.search(r"(\w+) \w Py_Version", table)[1], 16)
    loads = re.findall(r"LOAD +(\w+) (\w+)", run("readelf", "-lW", sys.executable).stdout.decode())
    offset = [address - int(start, 16) + int(at, 16) for at, start in loads if int(start, 16) <= address][-1]
    Path("python3").write_bytes(code[: offset + 2] + bytes([minor]) + code[offset + 3 :])
    os.chmod("python3", 0o755)
    return "./python3"


@each("KYMO_UNKNOWN", None)
def test_an_unknown_version_gets_native_frames_and_one_line(interpreter):
    is_node = interpreter is not None and interpreter.endswith("node")
    app = node_app("function job() { require('child_process').execFileSync('sleep', ['0.3']); }\n") if is_node else python_app(SLEEPING)
    stall = max(watch(interpreter or with_version(99), app).found["stalls"], key=lambda stall: stall["blocked_ns"])
    assert stall["frames"] and {frame["language"] for frame in stall["frames"]} <= {"native", "generated"}
    assert kymo("report", "run.kymo", *THRESHOLD).stdout.decode().count("does not know") == 1


if py_spy := os.environ.get("KYMO_PY_SPY", "").strip():

    @each_python
    def test_frames_agree_with_py_spy(interpreter):
        app = python_app("\nimport json\nasync def job():\n    json.loads('{}', object_hook=lambda _: (print(os.getpid(), flush=True), input()))\n")
        with watching(interpreter, app, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            pid = int(process.stdout.readline())
            (stall,) = eventually(lambda: [each for each in report(f"pid:{pid}", *THRESHOLD)["stalls"] if each["frames"]])
            (thread,) = json.loads(run(py_spy, "dump", "--json", "--pid", pid).stdout)
        ours = [(frame["function"], frame["file"], frame["line"]) for frame in stall["frames"] if frame["language"] == "python"]
        assert ours == [(frame["name"], frame["filename"], frame["line"]) for frame in thread["frames"]]
