"""Spin checks the models in models/, and finds the fault in each broken variant.

make test has Spin search every interleaving of the models in models/. A search that meets a limit of depth or memory,
or leaves a statement unreached, fails the test.

- ring.pml: commits, aborts, batches and wraps; a live reader, or one that takes a copy: No torn or overwritten item is
  accepted, order holds, and received plus lost is what was written. No slot is distrusted, or one fewer than a batch;
  the reader checks before it copies; a commit ignores the head.
- committed.pml: an executor's state and a node's totals, with the fast paths' partial stores: A reader gets a state
  that was current, in one try if the writer is dead or interrupted. The version is stored early or not checked again;
  the other copy is not brought up to date.
- gauges.pml: a fiber group's two versioned copies: A reader gets a state that was current at some moment of its read,
  in three reads if the writer has stopped. There is one copy, or no odd version; ready and waiting are loaded apart;
  the first copy is kept though the second was changing.

The models are small: a ring of 4 slots with batches of 2 takes 5 to 8 items, and a snapshot sees 4 changes. They leave
out weak memory ordering, so they check the order of the steps and not the fences. They also leave out marks and times,
agreement between rings, versions that wrap, and firmware's 64-bit stores in two halves. Nothing but their comments ties
them to the code, so change both together.
"""

import re
import shutil

import pytest
from tools import ROOT, run

SOUND = ["ring", "ring FREEZES ITEMS=5", "committed", "committed TOTALS", "gauges"]

# Each with a part of the assertion that must fail.
BROKEN = {
    "ring UNTRUSTED=0": "copy",
    "ring UNTRUSTED=1": "copy",
    "ring FREEZES UNTRUSTED=1": "frozen",
    "ring CHECKS_FIRST": "copy",
    "ring IGNORES_HEAD": "copy",
    "committed TOTALS PUBLISHES_EARLY": "is_torn",
    "committed TRUSTS_COPY": "is_torn",
    "committed TOTALS FORGETS_OTHER_COPY": "is_torn",
    "gauges ONE_COPY CHANGES=1": "is_stopped",
    "gauges SKIPS_ODD_VERSION CHANGES=2": "waiting",
    "gauges LOADS_HALVES CHANGES=1": "waiting",
    "gauges KEEPS_FIRST CHANGES=3": "at_start",
}


def search(variant, *limits):
    model, *settings = variant.split()
    shutil.copy(ROOT / "models" / f"{model}.pml", "model.pml")
    run("spin", "-a", *(f"-D{setting}" for setting in settings), "model.pml")
    # Partial-order reduction is not sound with `provided`, by which the writers stop.
    run("cc", "-w", "-DSAFETY", "-DNOREDUCE", "-DMEMLIM=1024", "-o", "pan", "pan.c")
    # A writer that has died is at no proper end.
    return run("./pan", "-E", "-w20", "-m100000", *limits, status=None).stdout.decode()


def is_proof(output):
    """pan also says "errors: 0" when it gave up. Code that it never reached has not been checked."""
    unreached = re.findall(r"\((\d+) of \d+ states\)", output)
    gave_up = re.search("Search not completed|depth too small|MEMLIM|out of memory", output)
    return "errors: 0" in output and not gave_up and unreached == ["0", "0"]


@pytest.mark.parametrize("variant", SOUND)
def test_the_protocol_holds(variant):
    output = search(variant)
    assert is_proof(output), output


@pytest.mark.parametrize("variant", BROKEN)
def test_a_broken_protocol_fails(variant):
    output = search(variant)
    assert re.search(f"assertion violated .*{BROKEN[variant]}", output), output


def test_a_search_that_is_cut_short_is_no_proof():
    shallow = search("gauges", "-m40")
    run("cc", "-w", "-DSAFETY", "-DNOREDUCE", "-DMEMLIM=4", "-o", "pan", "pan.c")
    cramped = run("./pan", "-E", "-w16", status=None).stdout.decode()
    for output in shallow, cramped:
        assert "errors: 0" in output and not is_proof(output), output


def test_the_model_distrusts_no_more_than_the_code():
    def constant(path, name):
        return int(re.search(rf"#define {name} (\d+)", (ROOT / path).read_text())[1])

    in_code = constant("src/format/region.h", "KYMO_UNTRUSTED_ITEMS") - constant("include/kymo/record.h", "KYMO_BATCH_MAX")
    assert constant("models/ring.pml", "UNTRUSTED") - constant("models/ring.pml", "BATCH") <= in_code
