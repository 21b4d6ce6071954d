"""kymo top: on a terminal that tmux provides, and as one plain frame."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from rtems import IDLE, WRAP, A, B, C, Stream, console_log, dump
from servers import record_server
from tools import KYMO, SANITIZERS, eventually, kymo, run, started


class Terminal:
    """A shell in tmux that runs kymo top, and notes the terminal's modes before and after."""

    def __init__(self, folder):
        self.socket = f"{folder}/tmux"

    def tmux(self, *arguments, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments, **options).stdout.decode()

    def start(self, arguments, locale):
        top = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", "env", f"LC_ALL={locale}", str(KYMO), "top", *arguments])
        script = f"trap : INT; stty -g >before; {top}; status=$?; stty -g >after; echo status $status; exec cat"
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.text(), re.M), 30)
        except AssertionError:
            pytest.fail(f"{pattern} is not in:\n{self.text()}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def pid(self):
        return int(Path("pid").read_text())

    def is_restored(self, status=0):
        self.shows(f"status {status}$")
        modes = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        return modes == "0 1 0\n" and Path("before").read_text() == Path("after").read_text()


@contextlib.contextmanager
def top(*arguments, locale="C.UTF-8"):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(folder)
        terminal.start(arguments, locale)
        try:
            yield terminal
        finally:
            # LeakSanitizer can spin for ever in a process whose terminal goes while it exits.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(terminal.tmux("display", "-p", "#{pane_pid}")), signal.SIGKILL)
            terminal.tmux("kill-server", status=None)


@contextlib.contextmanager
def served(orders="", name="culprit", **options):
    with started("served", name, bufsize=0, **options) as process:
        process.address = f"tcp://127.0.0.1:{int(process.stdout.readline())}"
        process.tell = lambda text: process.stdin.write(text.encode())
        process.tell(orders)
        yield process


@contextlib.contextmanager
def top_of_own_server(*arguments):
    """Gives the terminal, and the connection for the test to send on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        with top(f"tcp://127.0.0.1:{listener.getsockname()[1]}", *arguments) as terminal, listener.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield terminal, client


def send_new(client, stream):
    client.sendall(stream.bytes)
    stream.bytes.clear()


def frame(source, *arguments, **options):
    return kymo("top", source, *arguments, **options).stdout.decode()


def frame_over_tcp(parts, *arguments, **options):
    with record_server(*parts) as (port, _):
        return frame(f"tcp://127.0.0.1:{port}", "--duration", "60s", *arguments, **options)


def figures_in(text):
    """Without the title, and without how long ago, which a connection counts on."""
    return [re.sub(r" +\S+ \w+ ago$", "", line) for line in text.splitlines()[1:]]


def trickle(stream, pieces):
    """Pauses make it likely, though no test needs it, that each piece is decoded by itself."""
    data = bytes(stream)
    cuts = [0, 3, 21, *(len(data) * i // pieces | 1 for i in range(1, pieces)), len(data)]
    for start, end in zip(cuts, cuts[1:]):
        yield data[start:end]
        time.sleep(0.06)


def frame_of_trickle(stream, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        command = [KYMO, "top", f"tcp://127.0.0.1:{listener.getsockname()[1]}", "--duration", "60s", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            with listener.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for piece in trickle(stream, 8):
                    client.sendall(piece)
            text = process.communicate(timeout=60)[0].decode()
    assert process.returncode == 0
    return text


either_source = pytest.mark.parametrize("kind", ["source", "address"], ids=["pid", "tcp"])


def test_a_file_gives_one_plain_frame_of_its_whole_life():
    stream = Stream().chunk().anchor(0).add(0, "THREAD_BEGIN", IDLE).switch(400_000, IDLE, A).interrupt(500_000, 600_000)
    text = frame(bytes(stream.switch(800_000, A, B).anchor(1_000_000)))
    assert "\x1b" not in text and re.match(r"recorded +input +all 1.00 s\n", text)
    bar = re.search(r"^cpu0 +\[(#+!+\.+)\] +50% +0% +10% +0% +40% B +200 ms$", text, re.M)[1]
    assert abs(bar.count("#") - len(bar) / 2) <= 1
    assert re.search(r"^A +30.0% +1 +300 ms +300 ms +300 ms +-\nB +20.0%", text, re.M)
    assert re.search(r"2 stalls over 50.0 ms.*\nstall +B +cpu0 +200 ms +not yet\nstall +A +cpu0 +300 ms +\d+ ms ago", text)
    assert "1 stall over 250 ms" in frame(bytes(stream), "--stall", "250ms")
    assert "fatal source application" in frame(console_log(dump()).encode())


@either_source
def test_a_hang_is_one_stall_that_grows_and_then_ends(kind):
    with served("h") as process, top(getattr(process, kind)) as terminal:
        terminal.shows(r"^main loop +\[#.* culprit +[1-9]\.\d\d s$")
        terminal.shows(r"^\d stalls? over.*\nstall +culprit +main loop .* not yet$")
        process.tell("xl")
        terminal.shows(r"^stall +culprit +main loop +[\d.]+ s +.* ago$")
        terminal.shows(r"^latecomer +[\d.]+% +1 ")
        assert len(re.findall(r"^stall +culprit", terminal.text(), re.M)) == 1


@either_source
def test_the_window_forgets_and_the_longest_run_stays(kind):
    with served() as process, top(getattr(process, kind)) as terminal:
        terminal.shows("^steady")
        process.tell("up")
        terminal.shows(r"^main loop +\[#*\?+.*\n(.*\n)*\(unnamed\) +[1-9][\d.]+% +1 ")
        terminal.shows(r"^long pass +steady +main loop")
        terminal.shows(r"last [56].\d\d s\n.*\nmain loop +\[\.+\] +0% .* 100% -\n(.*\n)*\(unnamed\) +0.0% +0 +- +- +[\d.]+ m?s +-$")


@either_source
def test_storms_and_shortfalls_are_said(kind):
    with served() as process, top(getattr(process, kind)) as terminal:
        terminal.shows("^steady")
        process.tell("wwwe")
        terminal.shows(r"^Wake storm\? \d+ runs a pass on main loop, most of them by culprit$")
        terminal.shows("^Warning: 1 time kymo_on_run_begin and kymo_on_run_end did not pair")
        terminal.press("Tab", "Tab", "Tab")
        terminal.shows(r"the\swrong\snode")


def test_a_pass_that_never_ends_is_a_storm_and_a_crash_has_its_signal():
    with started("accounting", "endless_pass", "crash.txt") as process, top(process.source) as terminal:
        terminal.shows(r"^Wake storm\? [\d,]+ runs a pass on loop")
        process.send_signal(signal.SIGABRT)
        terminal.shows(r"^crashed, SIGABRT +accounting")


def test_a_process_that_is_stopped_and_killed_keeps_its_figures():
    with served("h") as process, top(process.source) as terminal:
        terminal.shows(rf"^running +served, pid {process.pid}.*\n.*\nmain loop .* culprit")
        process.send_signal(signal.SIGSTOP)
        terminal.shows(r"^stopped .*\n.*\nmain loop .* culprit +[\d.]+ s$")
        process.kill()
        terminal.shows(r"^dead .*\n.*\nmain loop .* culprit +[\d.]+ s$")


@pytest.mark.parametrize("kind, state", [("source", "exited"), ("address", "disconnected")])
def test_an_exit_is_said(kind, state):
    with served() as process, top(getattr(process, kind)) as terminal:
        terminal.shows("^steady")
        process.stdin.close()
        terminal.shows(f"^{state} (.*\n)*steady")


def test_watching_a_region_file_does_not_wake_its_program(region_folder):
    with started("watched", "idle", "culprit") as process:
        status = Path(f"/proc/{process.pid}/status")
        eventually(lambda: "State:\tS" in status.read_text())
        before = re.findall(r"ctxt_switches.*", status.read_text())
        text = frame(next(path for path in region_folder.rglob("*") if path.is_file()), "--duration", "100ms")
        assert re.match(r"running +watched.* last .*\n.*\nmain loop +\[\.+\]", text)
        assert re.findall(r"ctxt_switches.*", status.read_text()) == before


def test_keys_sort_pause_scroll_and_help():
    with served("pwm") as process, top(process.source) as terminal:
        terminal.shows(r"^\(1 to \d+ of 41; Tab")
        terminal.press("S")
        terminal.shows(r"^\*task .*\nculprit .*\njob 00 ")
        terminal.press("Down")
        terminal.shows(r"^\*task .*\njob 00 ")
        terminal.press("End")
        terminal.shows(r"^steady .*\n\(\d+ to 42 of 42")
        terminal.press("s", "s", "s", "s", "s")
        terminal.shows(r"\*longest")
        terminal.press("Tab", "End")
        terminal.shows(r"^worker 39 .*\n\(\d+ to 41 of 41")
        terminal.press("h")
        terminal.shows(r"^p, space +pause")
        terminal.press("Escape")
        terminal.shows(r"\*longest")
        terminal.press("p")
        terminal.shows("^PAUSED, running")
        before = terminal.text()
        process.tell("h")
        eventually(lambda: re.search(r" culprit +[\d.]+ s$", frame(process.source, "--duration", "1ms"), re.M))
        assert terminal.text() == before
        terminal.press("p")
        terminal.shows(r"^main loop .* culprit +[\d.]+ s$")


def test_any_size_of_terminal_will_do():
    with served("mh") as process, top(process.source) as terminal:
        terminal.shows("not yet")
        terminal.resize(40, 10)
        terminal.shows(r"^executor +#run now +for\nmain loop +\d+% culprit")
        terminal.resize(1, 1)
        for *size, start in (2, 30, "r~"), (200, 2, "running  served"), (7, 5, "running"):
            terminal.resize(*size)
            terminal.press(*["Tab"] * 4, "h", "h")
            terminal.shows(rf"\A{start}")
        terminal.resize(132, 50)
        terminal.shows(r"^main loop +\[.{30,}\].*\n(.*\n){40,}q quit")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM])
def test_the_terminal_is_restored(ending):
    with served() as process, top(process.source) as terminal:
        terminal.shows("^steady")
        terminal.press(ending) if isinstance(ending, str) else os.kill(terminal.pid(), ending)
        assert terminal.is_restored()


def test_the_terminal_is_restored_after_an_error():
    with top_of_own_server() as (terminal, client):
        terminal.shows("^connected")
        client.sendall(b"220 mail server ready\r\n")
        terminal.shows("^waiting for a sync record")
        client.shutdown(socket.SHUT_WR)
        assert terminal.is_restored(1) and "not a record stream" in terminal.text()


@pytest.mark.parametrize(
    "name, locale, shown",
    [
        ("\x1b[2J\n%s%n\u202e", "C.UTF-8", r"\x1b[2J\x0a%s%n\xe2"),
        ("解析器e\u0301", "C.UTF-8", "解析器e\u0301 "),
        ("解" * 20, "C.UTF-8", "解" * 12 + "~"),
        ("é", "C", r"\xc3\xa9 "),
    ],
    ids=["hostile", "wide", "cut", "ascii"],
)
def test_names_stay_text_and_in_their_column(name, locale, shown):
    with served(name=name) as process, top(process.source, locale=locale) as terminal:
        row = terminal.shows(f"^{re.escape(shown)}.*?%(?= )")[0]
        cells = len(row) + sum(map(row.count, "解析器")) - row.count("\u0301")
        assert cells == len(terminal.shows(r"^steady.*?%")[0])


@pytest.mark.parametrize("version, form", [(9, "be32"), (10, "le64")])
def test_a_stream_in_pieces_gives_the_figures_of_the_whole(version, form):
    stream = Stream(version, form, 2)
    lives = [Stream(version, form), Stream(version, form)]
    for turn in range(40):
        for cpu, (life, thread) in enumerate(zip(lives, (A, B))):
            start = turn * 100_000 + cpu
            life.bytes.clear()
            if turn % 7 == 3:
                life.anchor(start)
            if turn == 20 and cpu == 0:
                life.create(start, C + 1, "a late arrival").switch(start, IDLE, C + 1).switch(start + 3, C + 1, IDLE)
            life.switch(start + 10, IDLE + cpu, thread).interrupt(start + 100, start + 9000)
            life.switch(start + 20_000 + 1100 * turn + cpu * 50, thread, IDLE + cpu)
            if turn == 39:
                life.anchor(4_100_000)
            count = len(life.bytes) // life.item.size
            life.sent = getattr(life, "sent", 0) + count
            (stream.chunk_9(cpu, life.sent - count, life.sent) if version == 9 else stream.chunk(cpu)).bytes += life.bytes
    whole = frame(bytes(stream))
    assert "a late arrival" in whole and figures_in(frame_of_trickle(stream)) == figures_in(whole)


def test_a_fetched_stream_is_picked_up_again_after_damage():
    with served("wpw") as process, socket.create_connection(("127.0.0.1", int(process.address.split(":")[2]))) as server:
        data = bytearray()
        process.tell("l")
        server.settimeout(60)
        # Until both storms and the run after them have come.
        while not re.search(r"^latecomer +\S+ +1 ", frame(bytes(data), status=None), re.M):
            data += server.recv(1 << 20)
    assert re.search(r"^culprit +\S+ +1,001 ", frame_of_trickle(data), re.M)
    data[len(data) // 4] ^= 1
    text = frame_over_tcp([data], status=3)
    assert "damaged bytes are left out" in text and re.search(r"^steady +\S+ +10[01] ", text, re.M)


def test_a_hung_thread_and_a_silent_processor_go_on_running():
    stream = Stream(processors=2)
    with top_of_own_server() as (terminal, client):
        stream.chunk(0).anchor(0).switch(0, IDLE, A).anchor(10).chunk(1).anchor(0).switch(0, IDLE + 1, B).anchor(10)
        for second in 1, 2, 9:
            stream.chunk(0)
            for half in range(2 if second < 9 else 14, 0, -1):
                stream.anchor(second * 1_000_000 - (half - 1) * 500_000)
            send_new(client, stream)
            terminal.shows(rf"^cpu0 +\[#+\] +100% .* A +{second}.00 s\ncpu1 +\[#+\] +100% .* B +{second}.00 s$")
        send_new(client, stream.chunk(0).switch(9_500_000, A, IDLE).anchor(10_000_000))
        terminal.shows(r"^2 stalls.*\nstall +B +cpu1 +10.0 s +not yet\nstall +A +cpu0 +9.50 s +500 ms ago$")


def test_a_thread_that_ran_before_the_connection_gets_its_time():
    stream = Stream()
    with top_of_own_server() as (terminal, client):
        send_new(client, stream.chunk().anchor(0).anchor(1_000_000))
        terminal.shows(r"^cpu0 +\[ +\] .*\(not known\)")
        send_new(client, stream.switch(1_500_000, A, IDLE).chunk(lost=77).anchor(2_000_000))
        terminal.shows(r"^stall +A +cpu0 +1.50 s")
        terminal.shows("^Warning: 77 events lost")
        assert "switched out" not in terminal.text()


def test_a_silence_longer_than_a_wrap_is_mended_across_a_pause():
    stream = Stream()
    with top_of_own_server() as (terminal, client):
        send_new(client, stream.chunk().anchor(0).anchor(10).switch(20, IDLE, A).add(100_020, "USER_0"))
        terminal.shows(r"^cpu0 .* A +100 ms$")
        send_new(client, stream.switch(WRAP + 200_020, A, IDLE).anchor(WRAP + 200_030))
        terminal.shows(r"^stall +A +cpu0 +4.39 s")


def test_memory_stays_flat_on_a_long_connection():
    def held(pid):
        files = sum(os.stat(path).st_blocks * 512 for path in Path(f"/proc/{pid}/fd").iterdir())
        return files, int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024

    stream, lap = Stream(), Stream()
    lap.bytes.clear()
    for at in range(0, WRAP, 512):
        lap.chunk().switch(at + 1, IDLE, A).switch(at + 129, A, IDLE)
    with top_of_own_server() as (terminal, client):
        sizes = []
        for laps, name in (range(20), "first"), (range(20, 120), "second"):
            for number in laps:
                stream.chunk().anchor(number * WRAP).bytes += lap.bytes
                send_new(client, stream)
            end = laps.stop * WRAP - 100
            send_new(client, stream.add(end, "THREAD_ID", A).name(end, name))
            terminal.shows(f"^{name} +25.0%")
            sizes.append(held(terminal.pid()))
        assert sizes[1][0] < 4 << 20 and (SANITIZERS or sizes[1][1] < sizes[0][1] + (16 << 20))


@pytest.mark.parametrize(
    "parts, message",
    [([], "sent nothing"), ([bytes(Stream())[:20]], "header ends without"), ([bytes(Stream(processors=5000))], "PROCESSOR_MAXIMUM")],
)
def test_a_bad_server_is_an_error(parts, message):
    with record_server(*parts) as (port, _):
        result = kymo("top", f"tcp://127.0.0.1:{port}", status=1)
    assert message in result.stderr and result.stdout == b""
