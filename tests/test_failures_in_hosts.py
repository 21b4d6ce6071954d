"""A program outlives a failure inside the fiber runtime or the agent, and is told of it."""

import resource

import pytest
from failing import KINDS, sweep
from tools import BUILD, KYMO, report, run


def test_a_call_of_the_fiber_runtime_that_lacks_memory_can_be_made_again():
    retries = []

    def judge(result, whole):
        assert (result.returncode, result.stdout) == (0, b"sum 2415, live stacks 0\n")
        retries.append(result.stderr.count("retried"))

    sweep([BUILD / "tests/fibers/fiber_retrying"], ["allocation"], judge, takes_all=True)
    assert set(retries) == {0, 1}


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["waits", "events"])
def test_a_failure_in_the_agent_costs_only_the_recording(options):
    def meaning(result):
        found = report(result.files["x.kymo"])
        return [task["runs"] for task in found["tasks"] if task["name"] == "frugal_loop"], bool(found.get("sockets"))

    def judge(result, whole):
        assert (result.returncode, result.stdout, meaning(whole)) == (0, b"done\n", ([9], bool(options)))
        assert "no event loop" not in result.stderr
        assert meaning(result) == meaning(whole) or "could not share its memory" in result.stderr

    # The failures are for the program alone, and so for the agent inside it.
    inner = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$1"', BUILD / "tests/libfailing_calls.so", BUILD / "tests/frugal_loop"]
    command = [KYMO, "run", "--stall=1h", *options, "-o", "x.kymo", "--", *inner]
    sweep(command, KINDS[:2], judge, takes_all=True, env={"LD_PRELOAD": ""})


def test_a_command_whose_agent_has_no_room_for_its_rings_runs_and_kymo_says_why():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = run(KYMO, "run", "-o", "x.kymo", "--", BUILD / "tests/frugal_loop", preexec_fn=limit, status=None)
    assert result.stdout == b"done\n" and "a limit kept it from sharing memory" in result.stderr
