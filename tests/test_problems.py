"""The hooks of a preemptive kernel on Linux."""

import pytest
from tools import kymo, program, report


@pytest.mark.parametrize("scene", ["open", "ends"])
@pytest.mark.parametrize("ring_items", [256, 65536], ids=["wrapped", "whole"])
def test_an_inversion_and_its_starved_holder_are_named(scene, ring_items):
    program("scheduled", scene, env={"KYMO_RING_ITEMS": ring_items})
    result = report("x.kymo")
    problems = {row["kind"]: row for row in result["problems"]}
    assert [(row["task"], row["object"]) for row in (problems["inversion"], problems["starved"])] == [("high", "bus"), ("low", None)]
    for row in problems.values():
        assert row["still_open"] == (scene == "open") and row["duration_ns"] >= 10**8
        assert {each["task"] for each in row["blamed"][:2]} == {"middle", "interrupt 23"}
        assert sum(each["ns"] for each in row["blamed"]) == pytest.approx(row["duration_ns"], rel=0.02)
    assert [(row["name"], row["count"]) for row in result["interrupts"]] == [("interrupt 23", 1000)]
    assert b"for bus, held by the less urgent low" in kymo("report", "x.kymo").stdout
