"""--fail-on-stall, with --allow and --allow-from."""

import re
import shlex
import zlib
from pathlib import Path

import pytest
from processes import AGENT, EXIT, LAUNCHED, LEFT_OUT, as_process, note
from running import MS, THRESHOLD
from test_processes import loop
from tools import BUILD, KYMO, kymo, report, run, simulate

WATCHER, STACK, STALL, STALL_SUM, FRAME, SAMPLE, DROPPED_STALLS = 25, 27, 28, 29, 41, 42, 43
COMPUTING, BLOCKED, DESCHEDULED = 1, 2, 3
TASK = 3
SLEEP = ("nanosleep", "", 0, "/lib/libc.so.6")
MAIN = ("main", "/src/app.c", 90)
PARSE = [SLEEP, ("parse", "/src/app.c", 38), MAIN]
RENDER = [SLEEP, ("render", "/src/view.c", 7), MAIN]


class Recording:
    """A loop with sampled stalls. A frame is a function, a file, a line, and perhaps a module and an offset."""

    def __init__(self, task="web"):
        self.task, self.lengths, self.notes = task, [], [note(WATCHER, 50 * MS, 0)]
        self.frames = self.stacks = 0

    def stack(self, frames):
        for function, file, line, *rest in frames:
            module, offset = [*rest, 0][:2] if rest else ("/bin/app", 0)
            self.notes.append(note(FRAME, self.frames, zlib.crc32(function.encode()), int("libc" in module), 0, line, offset, function, file, module, ""))
            self.frames += 1
        self.notes.append(note(STACK, self.stacks, 0, 0, len(frames), *range(self.frames - len(frames), self.frames)))
        self.stacks += 1
        return self.stacks

    def stall(self, *parts, state=BLOCKED, descheduled=0):
        """A part is a length in ms and a stack, or None for time that no sample stands for."""
        own = sum(ms for ms, _ in parts)
        length = own + descheduled
        start = (1000 + sum(self.lengths) + len(self.lengths)) * MS
        self.lengths.append(length)
        samples = [(ms * MS * (length if state == COMPUTING else own) // own, self.stack(frames)) for ms, frames in parts if frames]
        split = own * MS * (state == COMPUTING), own * MS * (state == BLOCKED), descheduled * MS
        call = "read" * (state == BLOCKED)
        self.notes.append(note(STALL, 0, TASK, start, length * MS, 0, 20, state, samples[0][1], call, *split))
        self.notes += [note(SAMPLE, length * MS, ns, state, stack, call) for ns, stack in samples]
        return self

    def dropped(self, count, frames, own, off_trunk=0):
        stack = self.stack(frames)
        self.notes.append(note(STALL_SUM, TASK, count + len(self.lengths), 0, 60 * MS, BLOCKED, stack, "read"))
        self.notes.append(note(DROPPED_STALLS, TASK, count, 120 * MS, own * MS, off_trunk * MS, BLOCKED, stack, "read"))
        return self

    def __bytes__(self):
        return as_process(loop(self.task, *self.lengths), 7, *self.notes)


def check(recording, *options, status):
    return kymo("report", bytes(recording), "--fail-on-stall", *options, status=status).stderr


def allowing(*patterns):
    return [word for pattern in patterns for word in ("--allow", pattern)]


def offered(summary):
    """The options of a summary, as they would be pasted."""
    return "".join(re.findall(r"^    To allow [\w ]+:(.*)$", summary, re.M))


def assert_pasting_passes(source, summary, *options):
    line = shlex.join(map(str, [KYMO, "report", source, "--fail-on-stall", *options])) + offered(summary)
    result = run("sh", "-c", line)
    assert "the check passed" in result.stderr and "no stall matched" not in result.stderr


def test_a_healthy_loop_passes_in_silence():
    assert check(loop("web", 1, 2), status=0) == ""


@pytest.mark.parametrize("script", [[("record", 512, 1)], [("executor", 0, "never used")]])
def test_a_recording_without_a_loop_fails(script):
    stream = simulate(*script, ("save",))[0]
    assert "no loop was watched" in check(stream, status=1)
    assert kymo("report", stream).stdout.startswith(b"input: ")


def test_a_command_without_a_loop_fails_unless_it_has_failed_itself():
    result = run(KYMO, "run", "--fail-on-stall", "-o", "run.kymo", "--", "true", status=1)
    assert result.stderr.splitlines()[-1] == "kymo: the check failed: no loop was watched, so no stall could be found"
    for text in result.stderr.lstrip(), kymo("report", "run.kymo", "--fail-on-stall", status=1).stdout.decode():
        assert re.match(r"No event loop was found: .*epoll.*hooks", text)
    assert "no event loop was found" in report("run.kymo")["warnings"][0]
    run(KYMO, "run", "--fail-on-stall", "--", "sh", "-c", "exit 7", status=7)
    run(KYMO, "run", "--", "true")


def test_the_first_line_points_to_processes_that_were_not_watched():
    stream = as_process(simulate(("save",))[0], 7, note(EXIT, 1, 0, 0, 0, LAUNCHED | AGENT), note(38, 1))
    assert re.match(rb"No event loop was found, but .* could not be watched", kymo("report", stream).stdout)


def test_time_that_the_machine_took_does_not_count():
    assert "1 stall was the machine's" in check(Recording().stall((50, PARSE), state=COMPUTING, descheduled=400), status=0)
    check(Recording().stall((51, PARSE), state=COMPUTING, descheduled=400), status=4)
    assert "To allow every stall of the task: --allow 'web'" in check(loop("web", 51), status=4)


def test_the_summary_comes_last_and_has_the_programs_own_frames():
    recording = Recording().stall((300, PARSE)).stall((90, RENDER)).stall((200, PARSE)).stall((10, PARSE), descheduled=70)
    recording.stall((80, [("known", "", 0)])).notes.append(note(31, "a warning"))
    assert check(recording, *allowing("known", "gone"), status=4) == (
        "kymo: input: warning: a warning\n"
        'kymo: no stall matched the pattern "gone"\n'
        "kymo: the check failed: 3 stalls over 50.000 ms\n"
        "  2 stalls in web, the longest 300.000 ms: blocked in read\n"
        "        parse at app.c:38\n"
        "        main at app.c:90\n"
        "    To allow them: --allow 'parse'\n"
        "  1 stall in web, 90.000 ms: blocked in read\n"
        "        render at view.c:7\n"
        "        main at app.c:90\n"
        "    To allow it: --allow 'render'\n"
        "  1 stall was allowed.\n"
        "  1 stall was the machine's: over the threshold only with time descheduled.\n"
    )


METHOD = "db::Pool<std::string>::open(std::size_t) const"


@pytest.mark.parametrize(
    "pattern, status",
    [(each, 0) for each in ("web", "w?[a-c]", METHOD, "db::Pool<std::string>::open", "db::Pool<>::open", "open", "db::*", "nanosleep")]
    + [(each, 0) for each in ("db::Pool<>::open(std::size_t) const at pool.cc:38", "pool.cc", "pool.cc:38", "*.cc")]
    + [(each, 4) for each in ("we", "pen", "Open", "db", "string*", "size_t*", "pool.cc:3", "*secret*")],
)
def test_a_pattern_matches_the_whole_of_a_name(pattern, status):
    summary = check(Recording().stall((300, [SLEEP, (METHOD, "/secret/pool.cc", 38), MAIN])), "--allow", pattern, status=status)
    assert ("no stall matched" in summary) == (status == 4)


def test_allowing_one_function_does_not_excuse_another():
    both = Recording().stall((400, PARSE), (60, RENDER))
    assert offered(check(both, status=4)) == " --allow 'parse' --allow 'render'"
    summary = check(both, "--allow", "parse", status=4)
    assert offered(summary) == " --allow 'render'" and "parse" not in summary
    check(both, *allowing("parse", "render"), status=0)
    check(both, "--allow", "main", status=0)
    check(Recording().stall((400, PARSE), (50, RENDER)), "--allow", "parse", status=0)
    assert offered(check(Recording().stall((400, PARSE), (60, None)), "--allow", "parse", status=4)) == " --allow 'web'"
    assert offered(check(Recording().stall((200, PARSE), (190, RENDER)), status=4)) == " --allow 'parse' --allow 'render'"


@pytest.mark.parametrize("other_ms, status", [(40, 0), (60, 4)])
def test_the_machines_time_is_shared_among_the_functions(other_ms, status):
    check(Recording().stall((160, PARSE), (other_ms, RENDER), state=COMPUTING, descheduled=600), "--allow", "parse", status=status)


@pytest.mark.parametrize(
    "frame, pattern",
    [
        (("Grid::operator[](int)", "a.cc", 1), r"Grid::operator\[]"),
        (("operator*(Big const&, Big const&)", "a.cc", 1), r"operator\*"),
        (("(anonymous namespace)::run<int, char*>(int)::{lambda()#1}::operator()() const", "a.cc", 1), None),
        (("<app::Job as core::future::Future>::poll::{closure#0}", "main.rs", 1), None),
        (("it's $(touch ran) `x` \\ ?", "", 0), None),
        (("red\x1b[31m\nline\u202e", "", 0), None),
        (("", "", 0, "/bin/a[1]", 0x1234), r"a\[1]+0x1234"),
        (("", "only.c", 5), "only.c:5"),
    ],
    ids=range(8),
)
def test_the_offered_pattern_can_be_pasted(frame, pattern):
    inlined = ("sleep_for<long>", "/usr/include/c++/12/bits/this_thread_sleep.h", 80)
    summary = check(Recording().stall((300, [SLEEP, ("std::thread::sleep", "", 0), inlined, frame, MAIN])), status=4)
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]|sleep", summary) and len(summary.splitlines()) == 5
    assert pattern is None or shlex.split(offered(summary)) == ["--allow", pattern]
    assert_pasting_passes("input", summary)
    check(Recording().stall((300, [SLEEP, ("operator+", "", 0), MAIN])), *shlex.split(offered(summary)), status=4)


def test_stripped_code_that_computes_is_allowed_by_its_call():
    parts = [(100, [("", "", 0, "/bin/app", 0x100 + i), ("", "", 0, "/bin/app", 0x900)]) for i in range(3)]
    assert offered(check(Recording().stall(*parts, state=COMPUTING), status=4)) == " --allow 'app+0x900'"


def test_a_summary_of_many_groups_is_short_and_still_has_every_pattern():
    recording = Recording("it's *\x1b")
    for i in range(30):
        recording.stall((60 + i, [(f"slow_{i}", "", 0)]))
    summary = check(recording.stall((99, [SLEEP])), status=4)
    assert len(summary.splitlines()) < 30 and "\x1b" not in summary
    assert_pasting_passes("input", summary)


LINES = "# Known stalls\n\n  parse \t\nGrüße::{lambda()#1}   # why\nrender at view.c:7"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_patterns_reads_however_it_was_saved(encoding, ending):
    Path("allowed").write_bytes(LINES.replace("\n", ending).encode(encoding))
    recording = Recording().stall((60, PARSE)).stall((60, RENDER)).stall((60, [("Grüße::{lambda()#1}", "", 0)]))
    assert check(recording, "--allow-from", "allowed", status=0) == "kymo: the check passed\n  3 stalls were allowed.\n"


@pytest.mark.parametrize(
    "options, message",
    [
        (["--fail-on-stall", "--allow", ""], "not empty"),
        (["--fail-on-stall", "--allow-from", "absent"], "absent: cannot open: No such file"),
        (["--fail-on-stall", "--allow-from", "."], "folder"),
        (["--fail-on-stall", "--allow-from", "latin"], "line 2 is not UTF-8"),
        (["--allow", "parse"], "need --fail-on-stall"),
        (["--allow-from", "/dev/null"], "need --fail-on-stall"),
    ],
)
def test_mistakes_are_told_before_the_command_runs(options, message):
    Path("latin").write_bytes(b"# caf\xe9\ncaf\xe9\n")
    assert message in run(KYMO, "run", *options, "--", "touch", "ran", status=2).stderr
    assert not Path("ran").exists()


def test_patterns_from_a_pipe_leave_the_commands_signals_alone():
    command = "grep", "SigBlk", "/proc/self/status"
    result = run(KYMO, "run", "--fail-on-stall", "--allow-from", "/dev/stdin", "--", *command, input=b"parse\n", status=1)
    assert result.stdout == run(*command).stdout


def test_stalls_that_the_sampler_dropped_are_judged_by_their_worst():
    def recording(**worst):
        return Recording().stall((200, PARSE)).dropped(5, RENDER, **worst)

    assert "5 stalls were the machine's" in check(recording(own=50), "--allow", "parse", status=0)
    assert offered(check(recording(own=51), "--allow", "parse", status=4)) == " --allow 'render'"
    assert "6 stalls were allowed" in check(recording(own=120, off_trunk=50), *allowing("parse", "view.c"), status=0)
    check(recording(own=120, off_trunk=51), *allowing("parse", "render"), status=4)
    check(recording(own=120), *allowing("parse", "view.c:7"), status=4)


@pytest.mark.parametrize("threshold", ["50ms", "40ms"])
@pytest.mark.parametrize("ring_items", [256, 65536])
def test_stalls_that_are_not_kept_need_every_suspect_allowed(ring_items, threshold):
    script = [("executor", 0, "loop"), ("adopt", 1, "often"), ("adopt", 2, "seldom")]
    for task, ms in [(2, 60), (2, 60)] + [(1, 70)] * 1100:
        script += [("begin", 0, task), ("tick", ms * 100_000), ("idle", 0)]
    stream = simulate(*script, ("save",), ring_items=ring_items)[0]
    summary = check(stream, "--stall", threshold, "--allow", "often", status=4)
    assert "had no room" in summary and "seldom" in offered(summary)
    assert_pasting_passes("input", summary, "--stall", threshold, "--allow", "often")


@pytest.mark.parametrize("count", [0, 3])
def test_stalls_of_processes_that_were_left_out_cannot_be_allowed(count):
    stream = as_process(loop("web", 1), 7, note(LEFT_OUT, 40, count, 80 * MS))
    summary = check(stream, "--allow", "*", status=4)
    assert "had no room" in summary and not offered(summary)
    check(stream, "--stall", "80ms", status=0)


@pytest.mark.parametrize("is_stripped", [False, True])
def test_run_and_report_agree_and_the_offered_pattern_holds_for_the_next_run(is_stripped):
    run(*(["strip", "-o", "phases"] if is_stripped else ["cp", "-t", "."]), BUILD / "tests/phases")
    start = [KYMO, "run", *THRESHOLD, "--fail-on-stall"]
    summary = run(*start, "-o", "run.kymo", "--", "./phases", "query", status=4).stderr
    assert summary.endswith(kymo("report", "run.kymo", *THRESHOLD, "--fail-on-stall", status=4).stderr)
    assert re.fullmatch(r" --allow 'phases\+0x\w+'" if is_stripped else r" --allow '\w+'", offered(summary))
    assert "1 stall was allowed" in run(*start, *shlex.split(offered(summary)), "--", "./phases", "query").stderr
    run(*start, "--", "sh", "-c", "./phases query; exit 9", status=9)


def test_a_run_with_more_stalls_than_are_kept():
    options = "--stall", "1ms", "--fail-on-stall"
    summary = run(KYMO, "run", "-o", "run.kymo", *options, "--", BUILD / "tests/phases", *["short_sleep"] * 1100, status=4).stderr
    count = report("run.kymo", "--stall", "1ms")["stall_count"]
    totals = re.findall(r"(?:failed: |^  )([\d,]+) stalls? (?:over|was|were)", summary[summary.index("the check failed") :], re.M)
    assert sum(int(total.replace(",", "")) for total in totals) >= count > 1000
    pasted = kymo("report", "run.kymo", *options, *shlex.split(offered(summary)))
    assert "the check passed" in pasted.stderr
