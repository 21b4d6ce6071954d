"""The ready-made counters against the board's own timer, and the command's answer to a wrong counter."""

from pathlib import Path

import pytest
from firmware import Target, planted
from tools import ROOT, kymo, report, run

SYSTICK, SYSTICK_M0 = Target("cortex-m3", "systick"), Target("cortex-m0", "systick")
DWT, RAW = Target("cortex-m3", "dwt"), Target("cortex-m3", "raw")
# The options of clock/kernel.c.
SET_LATE, TICKLESS, PREEMPTED, STOPPED, COUNTS_DOWN, CHANGES, TICKS_OFTEN, ENDS_BUSY, SPARSE = (1 << bit for bit in range(9))
TICK_NS = 40


def boot(target, reload, options=0, **settings):
    words = {0x20100000: reload, 0x20100004: options}
    loaders = [part for at, word in words.items() for part in ("-device", f"loader,addr={at},data={word},data-len=4")]
    # Slow instructions make long periods quick to run.
    return planted(target.boot("kernel", *loaders, shift=4 if reload < 10**6 else 10, **settings))


def check_against_the_board(rows, error_ns):
    assert rows["error"][0] > rows["task"][0] and rows["error"][1] <= error_ns
    assert rows["steps back"][0] == rows["lost flags"][0] == 0
    result = report("uart.log")
    (executor,) = result["executors"]
    # The board's figure also has the hooks themselves.
    assert executor["run_ns"] + executor["interrupt_ns"] == pytest.approx(rows["task"][1], rel=0.04)
    assert not result["warnings"]


@pytest.mark.parametrize("target", [SYSTICK, SYSTICK_M0], ids=str)
@pytest.mark.parametrize(
    "reload, options",
    [(4999, PREEMPTED), (24999, 0), (24999, SET_LATE | PREEMPTED), (167999, SET_LATE), (1679999, PREEMPTED), (0xFFFFFF, 0)],
)
def test_systick_is_right_to_the_tick_with_any_reload(target, reload, options):
    check_against_the_board(boot(target, reload, options), TICK_NS)


@pytest.mark.parametrize("target", [SYSTICK, SYSTICK_M0], ids=str)
def test_a_tickless_sleep_loses_only_the_moments_for_which_systick_is_stopped(target):
    rows = boot(target, 24999, TICKLESS | SET_LATE)
    check_against_the_board(rows, rows["task"][0] * 2000)


def test_a_new_reload_costs_at_most_a_period():
    check_against_the_board(boot(SYSTICK, 24999, CHANGES), 62500 * TICK_NS)


def test_systicks_bare_value_is_still_right_with_the_full_reload():
    check_against_the_board(boot(RAW, 0xFFFFFF, TICKS_OFTEN), TICK_NS)


@pytest.mark.parametrize(
    "target, reload, options, cause",
    [
        (RAW, 24999, SET_LATE, "KYMO_SYSTICK_HZ"),
        (RAW, 24999, ENDS_BUSY, "KYMO_SYSTICK_HZ"),
        (RAW, 24999, SET_LATE | ENDS_BUSY, "KYMO_SYSTICK_HZ"),
        (RAW, 24999, TICKS_OFTEN, "KYMO_SYSTICK_HZ 25000000"),
        (RAW, 1679999, TICKS_OFTEN | SET_LATE, "KYMO_SYSTICK_HZ 25000000"),
        (RAW, 4799999, TICKS_OFTEN, "KYMO_SYSTICK_HZ 25000000"),
        (RAW, 0xFFFFFF, TICKS_OFTEN | COUNTS_DOWN, "must count up"),
        (RAW, 24999, STOPPED, "stands still"),
        (SYSTICK, 24999, STOPPED, "stands still"),
    ],
    ids=str,
)
def test_times_that_cannot_be_true_never_have_status_0(target, reload, options, cause):
    boot(target, reload, options)
    for command, *arguments in ["report"], ["print"], ["top"], ["convert", "-o", "out.html"]:
        said = kymo(command, "uart.log", *arguments, status=3).stderr
        assert "the times cannot be true" in said and cause in said


def test_sound_firmware_may_wake_near_the_end_of_every_24_bit_lap():
    boot(SYSTICK, 1679999, SPARSE)
    result = report("uart.log")
    assert result["tasks"][0]["runs"] == 8 and not result["warnings"]


def test_the_start_fails_with_enodev_where_dwt_does_not_count():
    assert boot(DWT, 24999, status=19) == {}


def test_dwt_is_powered_and_unlocked():
    run("cc", "-Wall", "-Werror", f"-I{ROOT}/src", ROOT / "tests/firmware/clock/dwt_model.c", "-o", "model")
    assert run("./model", status=None).returncode == 0


@pytest.mark.parametrize(
    "cpu, lines, message",
    [
        ("cortex-m0", ["KYMO_DWT_HZ 1000000"], "no cycle counter"),
        ("cortex-m23", ["KYMO_DWT_HZ 1000000"], "no cycle counter"),
        ("cortex-m7", ["KYMO_DWT_HZ 1000000", "KYMO_SYSTICK_HZ 1000000"], "only one of"),
        ("cortex-m33", ["KYMO_SYSTICK_HZ 1000000", "KYMO_CORES 2"], "a shared KYMO_COUNTER"),
    ],
)
def test_a_counter_that_cannot_work_fails_the_build(cpu, lines, message):
    Path("kymo_config.h").write_text("".join(f"#define {line}\n" for line in lines))
    header = ROOT / "src/port/cortex-m/port_types.h"
    assert message in run("arm-none-eabi-gcc", f"-mcpu={cpu}", "-ffreestanding", "-I.", f"-I{ROOT}/src", f"-I{ROOT}/include", "-E", header, status=1).stderr
