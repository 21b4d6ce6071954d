"""How much room regions take, which dead ones are kept, and kymo clean."""

import contextlib
import fcntl
import os
import struct
import subprocess
from pathlib import Path

import pytest
from tools import BUILD, KYMO, eventually, pretended_and_real, pretending, program, report, run, started

KEPT = 8
SMALL = {"KYMO_RING_ITEMS": 64}
DOCKER_SHM = 64 << 20
NO_FOLDER = {"KYMO_DIR": "missing/folder"}
# It takes a size, a folder and a command.
IN_TMPFS = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=$0,mode=700 none "$1" && shift && exec "$@"']


def pids(folder):
    return sorted(int(file.name.split("-")[0]) for file in folder.glob("*.region"))


def running(name="service", env=SMALL, **options):
    return started("watched", "idle", "x", before=["bash", "-c", 'exec -a "$0" "$@"', name], env=env, **options)


def die(*arguments, **options):
    with running(*arguments, **options) as process:
        return process.pid


def start_and_exit(env=SMALL):
    assert run(BUILD / "tests/watched", "idle", "x", stdin=subprocess.DEVNULL, env=env).stderr == ""


def file_of(folder, pid):
    (file,) = folder.glob(f"{pid}-*.region")
    return file


def patch(file, offset, data):
    with open(file, "r+b") as opened:
        opened.seek(offset)
        opened.write(data)


def identity_offset(file, pid):
    return file.read_bytes()[:4096].index(struct.pack("=Q", pid), 32)


def test_a_crash_loop_keeps_its_newest_and_the_death_of_another_program(region_folder):
    other = die("other")
    loop = [die() for _ in range(KEPT + 4)]
    assert len(pids(region_folder)) == KEPT + 1
    start_and_exit()
    assert pids(region_folder) == sorted([other, *loop[1 - KEPT :]])
    assert report(f"pid:{other}")["executors"][0]["runs"] == 10


def test_a_crash_outlasts_other_deaths_of_the_same_program(region_folder):
    crashed = die()
    file = file_of(region_folder, crashed)
    # The last section but one, each with 16 bytes, comes before the identity.
    offset, _, stride = struct.unpack_from("=QII", file.read_bytes(), identity_offset(file, crashed) - 32)
    assert stride != 0
    patch(file, offset, struct.pack("=I", 11))
    for _ in range(KEPT + 2):
        die()
    assert crashed in pids(region_folder)


def test_a_program_that_idled_for_long_counts_from_its_death(region_folder):
    with running() as old:
        others = [die() for _ in range(KEPT + 1)]
    start_and_exit()
    assert old.pid in pids(region_folder) and others[1] not in pids(region_folder)


def test_an_earlier_boot_is_oldest(region_folder):
    dead = [die(f"program {i}") for i in range(KEPT + 1)]
    file = file_of(region_folder, dead[-1])
    patch(file, identity_offset(file, dead[-1]) + 24, bytes(16))
    start_and_exit()
    assert pids(region_folder) == sorted(dead[:-1])


def test_sizes_are_limited_but_the_newest_is_kept_however_large(region_folder):
    dead = [die() for _ in range(4)]
    for pid, mebibytes in zip(dead, [1, 70, 70, 200]):
        file = file_of(region_folder, pid)
        before = file.stat()
        os.truncate(file, max(mebibytes << 20, before.st_size))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    start_and_exit()
    assert pids(region_folder) == sorted([dead[0], dead[2], dead[3]])


on_small_disks = pretended_and_real(*IN_TMPFS, "1m", "/dev/shm")


def small_disk(size, is_real):
    """Gives the words that run a command with its regions in a file system of that size."""
    os.mkdir("small", 0o700)
    # The real one is mounted over it.
    words = ["env", "KYMO_DIR=small", *([*IN_TMPFS, str(size), "small"] if is_real else pretending(f"PRETEND_DISK={size}"))]
    # Tests fill the file system, so it must be the small one.
    blocks, block = map(int, run(*words, "stat", "-f", "-c", "%b %S", "small").stdout.split())
    assert size <= blocks * block < size + block
    return words


def sizes_seen_by(process):
    folder = Path(f"/proc/{process.pid}/root{os.getcwd()}/small")
    return {int(file.name.split("-")[0]): file.stat().st_size for file in folder.glob("*.region")}


@on_small_disks
def test_a_small_file_system_gives_up_old_regions_for_a_new_one_but_never_the_newest(is_real):
    size = file_of(Path(os.environ["KYMO_DIR"]), die()).stat().st_size
    script = """
        start() { "$0" executing x </dev/null >/dev/null; ls small | grep -c region; }
        fill() { head -c $(($1 * SIZE)) /dev/zero >>small/filler; }
        start; start; start; start
        KYMO_RING_ITEMS=1048576 start
        fill 4; start
        fill 1; start; start
        fill 1; start
    """
    # A quarter of this holds three. The fillers leave room for two, then for one, and then for none.
    result = run(*small_disk(size * 13, is_real), "sh", "-c", script, BUILD / "tests/watched", env=SMALL | {"SIZE": size})
    assert list(map(int, result.stdout.split())) == [1, 2, 3, 3, 3, 2, 2, 2, 2]
    assert ["kymo clean" in line for line in result.stderr.splitlines()] == [False, True, True, False]


@on_small_disks
def test_any_number_of_workers_keep_to_a_quarter_and_all_can_be_read(is_real):
    with started("workers", "12", "stay", before=small_disk(DOCKER_SHM, is_real), stderr=subprocess.PIPE) as server:
        workers = list(map(int, server.stdout.readline().split()))
        sizes = sizes_seen_by(server)
        assert len(workers) == 12 and len(sizes) >= 2 and sum(sizes.values()) <= DOCKER_SHM // 4
        for worker in workers:
            assert [row["runs"] for row in report(f"pid:{worker}")["executors"]] == [1]
        server.stdin.close()
        warnings = server.stderr.read().decode().splitlines()
    assert len(warnings) == 13 - len(sizes)
    assert all("only while the process lives" in line and "kymo clean" not in line for line in warnings)


@on_small_disks
def test_a_file_system_that_is_half_full_gets_no_region(is_real):
    fill = ["sh", "-c", f'head -c {DOCKER_SHM // 2} /dev/zero >small/filler && exec "$@"', "sh"]
    with started("watched", "spinning", "culprit", before=[*small_disk(DOCKER_SHM, is_real), *fill]) as process:
        assert sizes_seen_by(process) == {}
        assert eventually(lambda: report(process.source)["stalls"])[0]["task"] == "culprit"


def test_kymo_run_has_the_workers_that_got_no_file():
    result = run(KYMO, "run", "-o", "saved", "--", BUILD / "tests/workers", "3", "stay", stdin=subprocess.DEVNULL, env=NO_FOLDER)
    assert result.stderr.count("private memory") == 4
    assert [row["runs"] for row in report("saved")["executors"] if row["name"] == "worker"] == [1] * 3


def test_a_descriptor_that_the_program_reused_is_left_alone():
    program("workers", "1", "reuse", stdin=subprocess.DEVNULL, env=NO_FOLDER)


def test_a_child_of_a_bare_fork_does_not_keep_its_parents_region_alive(region_folder):
    with started("workers", "1", "bare") as server:
        (child,) = map(int, server.stdout.readline().split())
        server.kill()
        server.wait()
        assert "Removed 1 dead region" in run(KYMO, "clean").stdout.decode()
        assert Path(f"/proc/{child}/maps").read_text().count(".region") == 1


def make_leftovers(folder):
    """Gives the names that must stay."""
    pid = die()
    region = file_of(folder, pid)
    data = region.read_bytes()
    ending = identity_offset(region, pid) + 144
    region.unlink()
    useless = {"1-1.region": bytes(8192), "2-1.region": b"", "3-1.region": data[:ending] + b"\3" + data[ending + 1 :]}
    others = {"4-1.region": b"", "5-1.region": b"notes" * 999, "6-1.region": b"notes", "7.region": data, "8-1.region.kept": data}
    for name, content in (useless | others).items():
        (folder / name).write_bytes(content)
    os.utime(folder / "2-1.region", (0, 0))
    assert report(folder / "3-1.region")["processes"][0]["ended"] == "exited"
    os.mkdir(folder / "9-1.region")
    os.mkfifo(folder / "10-1.region")
    os.symlink(folder / "1-1.region", folder / "11-1.region")
    return set(os.listdir(folder)) - set(useless)


@pytest.mark.parametrize("cleaner", [start_and_exit, lambda: run(KYMO, "clean")], ids=["start", "clean"])
def test_closed_and_half_made_files_go_and_nothing_else(region_folder, cleaner):
    with running(), open(region_folder / "12-1.region", "wb") as being_made:
        fcntl.flock(being_made, fcntl.LOCK_EX)
        being_made.truncate(8192)
        staying = make_leftovers(region_folder)
        cleaner()
        assert set(os.listdir(region_folder)) == staying


def test_a_reader_does_not_keep_a_region_or_hold_up_a_start(region_folder):
    oldest = die()
    with open(file_of(region_folder, oldest)) as reader:
        fcntl.flock(reader, fcntl.LOCK_SH)
        for _ in range(KEPT + 1):
            die()
    assert oldest not in pids(region_folder)


def test_many_dead_and_many_starting_at_once(region_folder):
    newest = die("other")
    for number in range(1, 200):
        copy = region_folder / f"{number}-1.region"
        copy.write_bytes(file_of(region_folder, newest).read_bytes()[:4096].replace(b"other", b"older"))
    command = [BUILD / "tests/watched", "idle", "x"]
    with contextlib.ExitStack() as stack:
        live = [stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)) for _ in range(8)]
        for process in live:
            assert process.stdout.readline()
        left = pids(region_folder)
    assert {newest, *(process.pid for process in live)} <= set(left) and len(left) == len(live) + KEPT


def test_clean_removes_the_dead_and_says_which(region_folder):
    first, second, third = die("\x1b[2Jfirst"), die(), die()
    with running() as live:
        plan = run(KYMO, "clean", "--dry-run").stdout.decode()
        assert "Would remove 3 dead regions" in plan and "first" in plan and "\x1b" not in plan
        assert len(pids(region_folder)) == 4
        assert "Removed 2 dead regions" in run(KYMO, "clean", f"pid:{first}", third).stdout.decode()
        assert f"process {live.pid} has no dead region" in run(KYMO, "clean", live.source, status=1).stderr
        assert "takes process ids" in run(KYMO, "clean", second, "all", status=2).stderr
        assert str(file_of(region_folder, second)) in run(KYMO, "clean").stdout.decode()
        assert "Removed 0 dead regions" in run(KYMO, "clean").stdout.decode()
        assert pids(region_folder) == [live.pid]
