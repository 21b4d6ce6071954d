"""A run that was open at a kill is reported as open, with a lower bound for its length."""

import json
import re

from processes import as_process, ended, exited, join
from test_stalls import begin, watching
from tools import KYMO, eventually, kymo, report, run, simulate, started


def current_run(source):
    return report(source)["executors"][0]["current"]


def killed_in_a_run():
    """Gives the source of a program that nothing watched."""
    with started("stalling") as process:
        begin(process, "doze", 600_000)
        assert eventually(lambda: current_run(process.source))["at_least"] is False
    return process.source


def test_no_output_denies_the_stall():
    source = killed_in_a_run()
    # A crowded machine could stretch even what was seen of the run past the usual threshold.
    text = kymo("report", source, "--stall", "10s").stdout.decode()
    assert re.search(r"^Stalls: none over 10.000 s, but 1 run was not seen to end$", text, re.MULTILINE)
    assert "A run of doze was open" in text and "doze, for at least" in text
    assert (current_run(source)["task"], current_run(source)["at_least"]) == ("doze", True)
    assert re.search(r"dead .* (0 or more|1) +doze, for at least", run(KYMO, "ps").stdout.decode())
    assert json.loads(run(KYMO, "ps", "--json").stdout)[0]["current"]["at_least"]
    kymo("save", source, "-o", "saved")
    for each in source, "saved":
        assert b"A run of doze was not seen to end, after at least" in kymo("top", each, "--stall", "10s").stdout


def test_a_program_that_was_killed_while_idle_leaves_no_doubt():
    with started("stalling") as process:
        pass
    assert b"Stalls: none over 50.000 ms\n" in kymo("report", process.source).stdout


def test_a_hang_that_was_watched_is_a_stall_with_a_lower_bound():
    with started("stalling") as process, watching(process) as follower:
        begin(process, "doze", 600_000)
        eventually(lambda: any(row["duration_ns"] > 400e6 for row in report(process.source)["stalls"]))
        process.kill()
        follower.wait(60)
    text = kymo("report", "saved").stdout.decode()
    assert re.search(r"Stalls: 1 over 50.000 ms\n.*\n +doze .* or longer", text) and "A run of doze" not in text
    assert current_run("saved")["at_least"]


def test_each_process_of_a_recording_is_judged_by_its_own_end():
    stream = simulate(("executor", 0, "loop"), ("adopt", 1, "export"), ("begin", 0, 1), ("tick", 1000), ("save",))[0]
    recording = join(as_process(stream, 10, ended(1), exited(0)), *(as_process(stream, pid, ended(1)) for pid in (11, 12)))
    text = kymo("report", recording).stdout.decode()
    assert "Stalls: none over 50.000 ms, but 2 runs were not seen to end\n" in text
    assert re.findall(r"A run of export in worker\[(\d+)\] was open", text) == ["11", "12"]
    assert {row["pid"]: row["current"]["at_least"] for row in report(recording)["executors"]} == {10: False, 11: True, 12: True}
