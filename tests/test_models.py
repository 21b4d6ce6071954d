"""Spin checks the models in models/, and finds the fault in each broken variant."""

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
