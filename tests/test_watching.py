"""The region as a file, and reading a process from outside."""

import json
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from tools import KYMO, by_name, ctf_of, data_of, either_path, events, eventually, kymo, program, report, run, started


def processes():
    return json.loads(run(KYMO, "ps", "--json").stdout)


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1][0]


def first_stall(process):
    return eventually(lambda: report(process.source)["stalls"])[0]


@either_path
@pytest.mark.parametrize("stop", [False, True], ids=["spinning", "stopped"])
def test_a_hung_process_names_its_task(path, stop):
    with started("watched", "spinning", "regex", env=path) as process:
        if stop:
            process.send_signal(signal.SIGSTOP)
            eventually(lambda: state_of(process) == "T")
        stall = first_stall(process)
        assert (stall["task"], stall["executor"], stall["still_running"], stall["pid"]) == ("regex", "main loop", True, process.pid)
        result = report(process.source)
        assert result["executors"][0]["current"]["running_ns"] > stall["duration_ns"]
        assert result["stalls"][0]["start_ns"] == pytest.approx(stall["start_ns"], abs=5_000_000)
        (row,) = processes()
        assert result["processes"][0]["ended"] == row["state"] == ("stopped" if stop else "running")
        assert (row["source"], row["name"], row["current"]["task"]) == (process.source, "watched", "regex")


def test_every_command_reads_a_process_and_none_wakes_it():
    def wake_ups():
        return re.findall(r"ctxt_switches:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())

    with started("watched", "idle", "\x1b[2J") as process:
        eventually(lambda: state_of(process) == "S")
        before = wake_ups()
        assert by_name(report(process.source)["tasks"])["parser"]["runs"] == 10
        assert len(events(process.source, "--event", "KYMO_RUN_END")) == 10
        assert sum('next_comm = "parser"' in fields for *_, fields in ctf_of(process.source)[0]) == 10
        for options in [], ["--duration", "50ms"]:
            kymo("save", process.source, "-o", "saved.kymo", *options)
            assert by_name(report("saved.kymo")["tasks"])["parser"]["runs"] == 10
        assert b"\x1b" not in run(KYMO, "ps").stdout + kymo("report", process.source).stdout
        assert wake_ups() == before


def test_following_a_process_takes_every_event_and_its_totals():
    with started("watched", "counting", "x") as process:
        with subprocess.Popen([KYMO, "save", process.source, "--follow", "-o", "all.kymo"]) as follower:
            eventually(lambda: any(path.stat().st_size for path in Path().glob(".kymo-*")))
            process.stdin.close()
            assert follower.wait(60) == 0
    result = report("all.kymo")
    assert [data_of(event) for event in events("all.kymo", "--event", "USER_0")] == list(range(20000))
    assert (result["processes"][0]["ended"], result["executors"][0]["passes"], result["warnings"]) == ("exited", 10, [])


def test_the_file_is_private_reserved_and_gone_after_a_clean_end(region_folder):
    folder = region_folder / "new"
    with started("watched", "stopping", "x", env={"KYMO_DIR": folder}, umask=0o277) as process:
        (file,) = folder.iterdir()
        assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
        assert file.stat().st_blocks * 512 >= file.stat().st_size and file.stat().st_size <= 16 << 20
        assert report(process.source)["executors"][0]["runs"] == report(file)["executors"][0]["runs"] == 10
        os.write(process.stdin.fileno(), b"\n")
        process.stdout.readline()
        assert list(folder.iterdir()) == []
        assert b"Watched from outside" in kymo("report", process.source).stdout
    program("watched", "idle", "x", stdin=subprocess.DEVNULL, env={"KYMO_DIR": folder})
    assert list(folder.iterdir()) == []


def test_the_default_folder_is_the_users_own(monkeypatch):
    monkeypatch.delenv("KYMO_DIR")
    with started("watched", "idle", "x") as process:
        (row,) = [row for row in processes() if row["source"] == process.source]
        process.stdin.close()
        process.wait(60)
    assert Path(row["path"]).parent == Path(f"/dev/shm/kymo-{os.geteuid()}")


def test_a_folder_that_others_can_enter_gets_a_private_one_inside(region_folder):
    region_folder.chmod(0o755)
    with started("watched", "idle", "x"):
        inner = Path(processes()[0]["path"]).parent
    assert inner.parent == region_folder and inner.stat().st_mode & 0o777 == 0o700


def someone_elses_folder():
    if os.geteuid() != 0:
        return "/usr"
    os.mkdir("theirs", 0o700)
    os.chown("theirs", 12345, -1)
    return "theirs"


@pytest.mark.parametrize("problem", ["link", "link/", "another user", "not a folder", "No such file", "too long"])
def test_a_bad_folder_is_refused_and_recording_goes_on(problem):
    os.mkdir("real", 0o700)
    os.symlink("real", "link")
    Path("file").touch()
    folders = {"another user": someone_elses_folder(), "not a folder": "file", "No such file": "a/b", "too long": "x" * 5000}
    result = program("lifetime", "start_and_save", "out.kymo", env={"KYMO_DIR": folders.get(problem, problem)})
    assert problem.rstrip("/") in result.stderr and "private memory" in result.stderr
    assert report("out.kymo")["complete"] and os.listdir("real") == []


def test_space_that_cannot_be_reserved_is_a_warning(region_folder):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = program("lifetime", "start_and_save", "out.kymo", preexec_fn=limit_files)
    assert "too large" in result.stderr and report("out.kymo")["complete"] and os.listdir(region_folder) == []


def dead_region(region_folder):
    with started("watched", "idle", "x") as process:
        pass
    (file,) = region_folder.iterdir()
    return process.pid, file


def forge(file, pid, field=None):
    """Renames a region for another pid, and spoils one other field of its identity."""
    data = bytearray(file.read_bytes())
    at = data.index(struct.pack("<Q", int(file.name.split("-")[0])), 32)
    data[at : at + 8] = struct.pack("<Q", pid)
    if field is not None:
        data[at + {"start time": 8, "pid namespace": 16, "boot": 24}[field]] ^= 1
    file.unlink()
    forged = file.with_name(f"{pid}-1.region")
    forged.write_bytes(data)
    return forged


def test_a_reused_pid_is_not_the_old_process(region_folder):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        # The kernel counts a process's start in hundredths of a second.
        time.sleep(0.1)
        file = forge(dead_region(region_folder)[1], other.pid)
        assert [(row["name"], row["ended"]) for row in report(f"pid:{other.pid}")["processes"]] == [("cat", "running")]
        assert [(row["state"], row["source"]) for row in processes()] == [("dead", str(file))]
        assert report(file)["processes"][0]["ended"] == "dead"


@pytest.mark.parametrize("field", ["boot", "pid namespace"])
def test_a_region_from_elsewhere_is_not_taken_for_a_process_here(region_folder, field):
    pid, file = dead_region(region_folder)
    assert report(f"pid:{pid}")["executors"][0]["runs"] == 10
    forge(file, pid, field)
    assert f"another {field}" in kymo("report", f"pid:{pid}", status=1).stderr


def test_a_copy_of_a_live_region_is_not_live(region_folder):
    with started("watched", "spinning", "x"):
        shutil.copy(next(region_folder.iterdir()), "copy")
        result = report("copy")
    assert (result["processes"][0]["ended"], result["stalls"]) == ("unknown", [])


def test_exec_ends_a_recording():
    with started("watched", "executing", "x") as process:
        assert report(process.source)["processes"][0]["ended"] == "exec"


def test_bad_sources_get_a_reason(region_folder):
    for source in "pid:", "pid:-1", "pid:1x", "pid:99999999999":
        assert "not a process id" in kymo("report", source, status=1).stderr
    assert "no such process" in kymo("report", "pid:2147483647", status=1).stderr
    data = dead_region(region_folder)[1].read_bytes()
    assert "cut short" in kymo("report", data[:100000], status=1).stderr
    assert "version 9" in kymo("report", data[:8] + b"\t" + data[9:], status=1).stderr
    (region_folder / "1-1.region").write_bytes(bytes(4096))
    result = run(KYMO, "ps")
    assert "1-1.region: it is not a region" in result.stderr and b"dead" in result.stdout
