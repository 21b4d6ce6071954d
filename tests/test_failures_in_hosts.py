"""A program outlives a failure inside libkymo, the fiber runtime or the agent, and is told of it."""

import resource
from pathlib import Path

import pytest
from failing import sweep
from tools import BUILD, KYMO, ROOT, SANITIZE_FLAGS, report, run


def test_a_call_of_the_fiber_runtime_that_lacks_memory_can_be_made_again():
    retries = []

    def judge(result, whole):
        assert (result.returncode, result.stdout) == (0, b"sum 2415, live stacks 0\n")
        retries.append(result.stderr.count("retried"))

    sweep([BUILD / "tests/fibers/fiber_retrying"], ["allocation"], judge, takes_all=True)
    assert set(retries) == {0, 1}


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["waits", "events"])
def test_a_failure_in_the_agent_costs_only_the_recording(options):
    outcomes = []

    def meaning(result):
        found = report(result.files["x.kymo"])
        return [task["runs"] for task in found["tasks"] if task["name"] == "frugal_loop"], bool(found.get("sockets"))

    def judge(result, whole):
        assert (result.returncode, result.stdout, meaning(whole)) == (0, b"done\n", ([9], bool(options)))
        assert "no event loop" not in result.stderr
        outcomes.append(meaning(result) == meaning(whole))
        assert outcomes[-1] or ("could not share its memory" in result.stderr and "1 process was not watched" in result.stderr)

    # The failures are for the program alone, and so for the agent inside it.
    inner = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$1"', BUILD / "tests/libfailing_calls.so", BUILD / "tests/frugal_loop"]
    command = [KYMO, "run", "--stall=1h", *options, "-o", "x.kymo", "--", *inner]
    sweep(command, ["agent_call"], judge, takes_all=True, env={"LD_PRELOAD": ""})
    assert len(outcomes) > 20 and set(outcomes) == {False, True}


def test_a_command_whose_agent_has_no_room_for_its_rings_runs_and_kymo_says_why():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = run(KYMO, "run", "-o", "x.kymo", "--", BUILD / "tests/frugal_loop", preexec_fn=limit, status=None)
    assert result.stdout == b"done\n" and "a limit kept it from sharing memory" in result.stderr


DAEMON = """
#include <kymo/kymo.h>
#include <fcntl.h>
#include <unistd.h>
int main(void)
{
    return close(2) != 0 || open("second", O_CREAT | FLAGS, 0600) != 2 || kymo_start(0) != 0;
}
"""


@pytest.mark.parametrize("flags, is_log", [("O_RDWR", False), ("O_WRONLY|O_APPEND", True)])
def test_a_warning_goes_to_a_daemons_log_but_not_into_its_data(flags, is_log):
    run("cc", *SANITIZE_FLAGS, f"-DFLAGS={flags}", f"-I{ROOT}/include", "-xc", "-", f"-L{BUILD}", "-lkymo", "-o", "daemon", input=DAEMON.encode())
    run("./daemon", env={"KYMO_DIR": "no/such/folder", "LD_LIBRARY_PATH": BUILD})
    assert "private memory" in Path("second").read_text() if is_log else Path("second").read_text() == ""
