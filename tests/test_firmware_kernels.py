"""Preemptive kernels and embassy: each planted bug is named with its culprit."""

import functools
import shutil
from pathlib import Path

import pytest
from firmware import M3, RV32, RV64, Target, await_uart, planted, uart
from perfetto import trace_of
from test_firmware_gdb import debuggable
from tools import ROOT, by_name, kymo, needs_shared, report, run

MS = 10**6
TOTALS, LEAN = Target("cortex-m3", "totals"), Target("cortex-m3", "lean")
SCENES = "healthy", "never runs", "short runs", "deadlock", "inversion", "interrupt storm", "fault"
SOURCE = (ROOT / "tests/firmware/rtos/scenes.c").read_text().splitlines()
either_build = pytest.mark.parametrize("target", [TOTALS, LEAN], ids=str)


@functools.cache
def played(target, scene):
    """Gives the UART's log, and the reports of its dump and of gdb://."""
    number = f"loader,addr=0x21000000,data={SCENES.index(scene)},data-len=4"
    elf = "-e", target.image("scenes")
    Path("uart.log").unlink(missing_ok=True)
    with debuggable(target, "scenes", "-device", number, shift=5) as (port, _):
        await_uart("done\n")
        return uart().encode(), report("uart.log", *elf), report(f"gdb://127.0.0.1:{port}", *elf)


def worst(result, kind, task):
    problem = next(each for each in result["problems"] if (each["kind"], each["task"]) == (kind, task))
    shares = [each["ns"] for each in problem["blamed"]]
    assert shares == sorted(shares, reverse=True)
    assert kind == "deadlock" or sum(shares) == pytest.approx(problem["duration_ns"], rel=0.01)
    return problem


@either_build
def test_a_healthy_system_has_no_problems(target):
    for result in played(target, "healthy")[1:]:
        assert (result["problems"], result["stalls"], result["warnings"]) == ([], [], [])
        assert result["lost_events"] > 0
        states = {row["task"]: (row["state"], row["object"]) for row in result["task_states"]}
        assert states["radio"] == ("blocked", "a notification") and states["logger"] == ("blocked", "lines") and "once" not in states
        assert result["kernel_heap"] == {"bytes": 7 * 2560, "peak_bytes": 7 * 2560 + 1000, "failures": 1}
        rates = {row["name"]: row["per_second"] for row in result["interrupts"]}
        assert rates["interrupt 15"] == pytest.approx(1000, rel=0.02) and rates["uart"] == pytest.approx(300, rel=0.04)


def test_totals_agree_with_the_kernels_own_and_stacks_are_measured():
    log, result, _ = played(TOTALS, "healthy")
    tasks, own = by_name(result["tasks"]), planted(log.decode())
    # The kernel bills interrupts to the task that they interrupt.
    for name in "control", "logger", "decoder":
        assert 0.9 * own[name][1] < tasks[name]["run_ns"] <= own[name][1]
    assert tasks["control"]["wakes"] == 40
    used = {name: tasks[name]["stack_bytes"] - tasks[name]["stack_unused_bytes"] for name in ("radio", "decoder")}
    assert tasks["radio"]["stack_bytes"] == 2560 and 64 <= min(used.values()) and 160 + 32 <= used["radio"] < 1000


@either_build
@pytest.mark.parametrize("scene, culprits", [("never runs", {"radio"}), ("short runs", {"radio", "decoder"})])
def test_starvation_is_named(target, scene, culprits):
    for result in played(target, scene)[1:]:
        problem = worst(result, "starved", "logger")
        assert problem["still_open"] and problem["duration_ns"] == pytest.approx(300 * MS, abs=10 * MS)
        assert {each["task"] for each in problem["blamed"][: len(culprits)]} == culprits
        assert {each["kind"] for each in result["problems"]} == {"starved"}


@either_build
def test_a_deadlock_is_named(target):
    for result in played(target, "deadlock")[1:]:
        for task, lock, holder in ("control", "flash", "logger"), ("logger", "spi_bus", "control"):
            problem = worst(result, "deadlock", task)
            assert (problem["object"], problem["blamed"][0]["task"], problem["still_open"]) == (lock, holder, True)
        assert len(result["problems"]) == 2


@either_build
def test_an_inversion_is_named(target):
    for result in played(target, "inversion")[1:]:
        problem = worst(result, "inversion", "control")
        assert (problem["object"], problem["blamed"][0]["task"], problem["still_open"]) == ("spi_bus", "logger", False)
        assert problem["duration_ns"] == pytest.approx(66 * MS, abs=3 * MS)


@either_build
def test_a_deadline_that_an_interrupt_cost_is_named(target):
    for result in played(target, "interrupt storm")[1:]:
        problem = worst(result, "missed_deadline", "control")
        assert problem["blamed"][0]["task"] == "uart" == result["interrupts"][0]["name"]
        assert problem["duration_ns"] > problem["deadline_ns"] == 3 * MS


def test_a_fault_has_its_tasks_backtrace_through_gdb():
    _, dumped, read = played(TOTALS, "fault")
    lines = [next(i + 1 for i, line in enumerate(SOURCE) if mark in line) for mark in ("The fault.", "Its caller.", "caller's caller.")]
    assert dumped["fatal"]["task"] == read["fatal"]["task"] == "radio"
    assert [(frame["function"], frame["line"]) for frame in read["fatal"]["frames"]] == list(zip(["parse_header", "parse_packet", "run_radio"], lines))


@pytest.mark.parametrize("target", [M3, RV32, RV64], ids=str)
def test_a_fault_on_the_main_stack_has_its_backtrace_in_an_image(target):
    start, end = target.ram
    with debuggable(target, "fault") as (_, ask):
        await_uart("done\n")
        ask("pmemsave", val=start, size=end - start, filename="ram.bin")
        ask("dump-guest-memory", paging=False, protocol="file:ram.core", begin=start, length=end - start)
    kymo("save", "ram.bin", "-e", target.image("fault"), "-o", "saved.kymo")
    for source in "ram.bin", "ram.core", "saved.kymo":
        frames = report(source, "-e", target.image("fault"))["fatal"]["frames"]
        assert [frame["function"] for frame in frames[:4]] == ["innermost", "middle", "outer", "main"], source


@needs_shared
def test_perfetto_has_a_lane_for_each_task():
    states = trace_of(played(TOTALS, "deadlock")[0]).of("state")
    assert {each.name for each in states if each.track == "task decoder"} == {"running", "ready", "blocked on a notification"}
    assert [each.name for each in states if each.track == "task control"][-1] == "blocked on flash"


def test_zephyrs_hooks_in_zephyrs_order():
    Target("cortex-m3", "zephyr").boot("calls")
    result = report("uart.log")
    assert {row["name"]: row["run_ns"] // MS for row in result["tasks"] if row["runs"] and not row["idle"]} == {"main": 2, "logger": 3, "radio": 200}
    assert [(row["task"], row["blamed"][0]["task"]) for row in result["problems"]] == [("logger", "radio")]
    assert {"task": "main", "object": "requests"}.items() <= next(row for row in result["task_states"] if row["task"] == "main").items()
    assert [stall["task"] for stall in result["stalls"]] == ["radio"] and result["warnings"] == []


def test_the_crate_takes_embassys_calls_on_four_executors():
    shutil.copytree(ROOT / "tests/firmware/embassy", "app")
    Path("app/Cargo.toml").write_text(Path("app/Cargo.toml").read_text().replace("../../..", str(ROOT)))
    debian = "--config", "source.crates-io.replace-with='debian'", "--config", "source.debian.directory='/usr/share/cargo/registry'"
    log = run("cargo", "run", "--offline", "--quiet", *debian, cwd="app", env={"KYMO_PORT": ROOT / "tests/hosted_firmware"}).stdout
    result = report(log)
    assert [row["name"] for row in result["executors"]] == ["thread mode", "executor 0x2", "executor 0x3", "executor 0x4"]
    assert {row["name"]: (row["runs"], row["run_ns"] // MS) for row in result["tasks"]} == {"blink": (8, 8), "slow": (1, 200), "(unnamed)": (1, 1)}
    assert [stall["task"] for stall in result["stalls"]] == ["slow"] and result["warnings"] == []
    assert by_name(result["tasks"])["blink"]["max_wake_delay_ns"] == 2 * MS and result["interrupts"][0]["total_ns"] == 5 * MS
