"""The times in a firmware's report are those that it planted."""

import pytest
from firmware import M0_16, M3, M3_WIDE, RV32, RV32_16, RV64, planted
from tools import by_name, data_of, events, report


def near(ns):
    return pytest.approx(ns, rel=0.02)


@pytest.mark.parametrize(
    "target, wrap_ns",
    [(M3, 40 << 24), (M3_WIDE, 320 << 32), (M0_16, 320 << 16), (RV32_16, 800 << 16), (RV32, 100 << 32), (RV64, 100 << 32)],
    ids=str,
)
def test_times_leave_out_preemption_and_outlast_wraps(target, wrap_ns):
    truth = planted(target.boot("timing", shift=2))
    result = report("uart.log")
    tasks, executors = by_name(result["tasks"]), by_name(result["executors"])
    sleeps = [event for event in events("uart.log") if event["event"] == "USER_0"]
    assert result["processors"] == target.cores and result["complete"]

    for core in range(target.cores):
        for name in (f"{task}{core}" for task in ("brief", "lengthy", "waiting", "urgent")):
            assert (tasks[name]["runs"], tasks[name]["run_ns"]) == (truth[name][0], near(truth[name][1])), name
        idle_ns, preempted_ns = truth[f"idle{core}"][1], truth[f"preempted{core}"][1]
        assert idle_ns > wrap_ns and truth[f"waiting{core}"][1] > wrap_ns
        assert preempted_ns > truth[f"lengthy{core}"][1] / 3
        assert executors[f"thread{core}"]["interrupt_ns"] == near(preempted_ns)
        assert executors[f"thread{core}"]["idle_ns"] == near(idle_ns + truth[f"done{core}"][1])
        asleep, awake = (event for event in sleeps if event["cpu"] == core)
        assert (data_of(asleep), data_of(awake), awake["ns"] - asleep["ns"]) == (0, 1, near(idle_ns))

    if target.cores == 1:
        assert tasks["brief0"]["run_ns"] == near(22 * 2_000_000)
        assert tasks["lengthy0"]["max_run_ns"] == near(25_000_000)
