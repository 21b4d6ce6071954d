"""Compares what kymo saw with what was done to the server."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from clients import STALL_SECONDS
from phases import Planted, Timeline
from watchers import Watch

Stall = dict[str, Any]
MS = 1_000_000


@dataclass
class Score:
    loops: int = 0
    found: int = 0
    false_stalls: int = 0
    false_lines: int = 0
    descheduled: int = 0
    computing: int = 0
    error_ns: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def end_ns(stall: Stall) -> int:
    return int(stall["start_ns"] + stall["duration_ns"])


def own_ns(stall: Stall) -> int:
    """Its length without the time that the machine took."""
    return int(stall["duration_ns"] - (stall["descheduled_ns"] or 0))


def describe(stall: Stall, timeline: Timeline) -> str:
    phases = " to ".join(dict.fromkeys(map(timeline.phase_at, (stall["start_ns"], end_ns(stall)))))
    parts = ", ".join(f"{(stall[f'{part}_ns'] or 0) // MS} {part}" for part in ("computing", "blocked", "descheduled"))
    cause = " in ".join(filter(None, (stall["cause"], stall["call"])))
    stack = " < ".join(frame[:60] for frame in (stall["stack"] or ["no stack"])[:8])
    return f"{stall['duration_ns'] // MS} ms ({parts}) in {stall['task']}[{stall['pid']}] during {phases}: {cause}, at {stack}"


def coincides(stall: Stall, planted: Planted) -> bool:
    """It covers the planted time, and little besides what the client waited."""
    overlap_ns = min(end_ns(stall), planted.answered_ns) - max(stall["start_ns"], planted.sent_ns)
    return bool(overlap_ns >= 0.8 * STALL_SECONDS * 1e9 and own_ns(stall) <= planted.answered_ns - planted.sent_ns + 20 * MS)


def is_explained(stall: Stall, planted: Planted) -> bool:
    cause, function = planted.plant.cause, planted.plant.function
    # A busy machine can take most of a stall's time. The rest must still have the planted cause.
    is_crowded_out = stall["cause"] == "descheduled" and stall[f"{cause}_ns"] > 0.8 * own_ns(stall)
    has_function = not function or any(re.search(rf"\b{function}\b", frame) for frame in stall["stack"] or [])
    return (stall["cause"] == cause or is_crowded_out) and has_function


def is_one_off_work(stall: Stall, timeline: Timeline, threshold_ns: int) -> bool:
    """Loading code or tidying up. Anywhere else, a long run of computing is many short turns that kymo took for one."""
    is_at_an_end = timeline.phase_at(end_ns(stall)) == "start" or timeline.phase_at(stall["start_ns"]) == "stop"
    return is_at_an_end and stall["cause"] in ("computing", "descheduled") and stall["blocked_ns"] < min(threshold_ns, stall["computing_ns"])


def tells_of(line: str, stall: Stall) -> bool:
    began = re.search(r"; began (\S+)", line)
    if not began or f"[{stall['pid']}]" not in line:
        return False
    return abs((datetime.fromisoformat(began[1]) - datetime.fromisoformat(stall["time"])).total_seconds()) < 0.005


def score(watch: Watch, timeline: Timeline) -> Score:
    report = watch.report
    result = Score(loops=sum(executor["runs"] > 0 for executor in report["executors"]))
    if not result.loops:
        result.problems.append("No loop was found")
    others, true = list(report["stalls"]), []

    for number, planted in enumerate(timeline.planted, 1):
        name = f"plant {number}, {' in '.join(filter(None, (planted.plant.cause, planted.plant.function)))}"
        candidates = [stall for stall in others if coincides(stall, planted)]
        if not candidates:
            result.problems.append(f"Missed {name}: the answer took {(planted.answered_ns - planted.sent_ns) // MS} ms")
            continue
        stall = max(candidates, key=lambda each: (is_explained(each, planted), own_ns(each)))
        others.remove(stall)
        true.append(stall)
        if not is_explained(stall, planted):
            result.problems.append(f"Wrong cause or function for {name}: {describe(stall, timeline)}")
            continue
        # The true length is between what was planted and what the client waited.
        error_ns = max(int(STALL_SECONDS * 1e9) - stall["duration_ns"], stall["duration_ns"] - (planted.answered_ns - planted.sent_ns))
        result.error_ns = max(result.error_ns, error_ns)
        if error_ns > 5 * MS and not stall["descheduled_ns"] > error_ns:
            result.problems.append(f"Length off by {error_ns / MS:.1f} ms for {name}: {describe(stall, timeline)}")
            continue
        result.found += 1
        if stall["cause"] == "descheduled":
            result.notes.append(f"Mostly descheduled, {name}: {describe(stall, timeline)}")

    for stall in others:
        if own_ns(stall) < report["stall_threshold_ns"]:
            result.descheduled += 1
        elif is_one_off_work(stall, timeline, report["stall_threshold_ns"]):
            result.computing += 1
            result.notes.append(f"Real: {describe(stall, timeline)}")
        else:
            result.false_stalls += 1
            result.problems.append(f"False stall: {describe(stall, timeline)}")
            continue
        true.append(stall)
    if unlisted := report["stall_count"] - len(report["stalls"]):
        result.false_stalls += unlisted
        result.problems.append(f"{unlisted} more stalls are counted but not listed")

    for line in watch.live_lines:
        if not any(tells_of(line, stall) for stall in true):
            result.false_lines += 1
            result.problems.append(f"False live line: {line}")
    return result
