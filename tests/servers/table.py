"""Runs real servers under kymo, and prints a table of false stalls and of planted stalls that were found.

Fails unless each row has a loop, nothing false, and every planted stall. docs/servers.md has the method.

Root runs each row as root, and under a uid that no account has. PostgreSQL refuses root, so in its first row only kymo
is root. memcached has no slow command, so all of its stalls block on a full log pipe. While idle, tokio also sleeps in
spawn_blocking, and GLib waits in a modal loop.
"""

import argparse
import grp
import http.client
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clients import Failure
from phases import PLANTS, drive, free_port
from scoring import Score, score
from servers import SERVERS, Server
from watchers import Launch, Watcher, kymo_attach, kymo_run

COLUMNS = ["Server", "User", "Way", "Loops", "False stalls", "False live lines", "Real, descheduled", "Real, computing"]
COLUMNS += ["Planted and found", "Worst length", "Functions", "Result"]
WAYS = {"run": kymo_run, "attach": kymo_attach}


def ordinary_uid() -> int:
    """The caller's own, or for root one that no account has."""
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    return os.getuid() or min(set(range(61000, 65000)) - taken)


def prepare_launch(server: Server, uid: int, folder: Path) -> Launch:
    port, server_uid = free_port(), ordinary_uid() if server.refuses_root else uid
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder), "TMPDIR": str(folder)}
    environment |= {"KYMO_DIR": str(folder / "regions"), "PORT": str(port), "PROGRAMS": str(folder.parent / "programs")}
    server.prepare(port, folder)
    for path in folder, *folder.rglob("*"):
        os.chown(path, server_uid, -1)
    return Launch(server.command, server.stop, folder, environment, uid, server_uid)


def run_row(server: Server, uid: int, watcher: Watcher, kymo: Path, folder: Path) -> Score:
    launch = prepare_launch(server, uid, folder)
    with watcher(kymo, launch) as watch:
        timeline = drive(server, watch, int(launch.environment["PORT"]), folder, launch.environment)
    return score(watch, timeline)


def try_row(name: str, user: str, way: str, kymo: Path, scratch: Path) -> list[object]:
    """Prints the row's details, and returns its cells."""
    print(f"{name}, {user}, {way}: ", end="", flush=True)
    start, server, folder = time.monotonic(), SERVERS[name], scratch / f"{name}-{user}-{way}"
    folder.mkdir()
    try:
        result = run_row(server, 0 if user == "root" else ordinary_uid(), WAYS[way], kymo, folder)
    except (Failure, OSError, subprocess.SubprocessError, http.client.HTTPException) as error:
        log = folder / "output"
        print(f"did not run: {error}", log.read_text(errors="replace")[-2000:] if log.exists() else "", sep="\n")
        return [name, user, way, *[""] * (len(COLUMNS) - 4), "did not run"]
    verdict = "FAILED" if result.problems else "ok"
    print(f"{verdict} in {time.monotonic() - start:.1f} s", *result.problems, *result.notes, sep="\n    ")
    counts = result.loops, result.false_stalls, result.false_lines, result.descheduled, result.computing
    functions = ", ".join(dict.fromkeys(f"`{plant.function}`" for plant in server.plants if plant.function))
    return [name, user, way, *counts, f"{result.found} of {PLANTS}", f"{result.error_ns / 1e6:.1f} ms", functions or "Not native", verdict]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kymo", type=Path, help="an installed command that every user can run")
    parser.add_argument("build", type=Path, help="the build folder; the programs go to its servers/")
    parser.add_argument("rows", nargs="*", metavar="row", help=f"of {', '.join(SERVERS)}; all by default")
    parser.add_argument("--user", choices=["root", "ordinary"], help="both by default")
    parser.add_argument("--way", choices=list(WAYS), help="both by default")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(SERVERS):
        parser.error(f"no such row: {', '.join(unknown)}")
    if os.getuid() and options.user == "root":
        parser.error("only root can run the servers as root")
    users = [options.user] if options.user else ["ordinary"] if os.getuid() else ["root", "ordinary"]

    # Exiting ends the server. A handler also keeps the servers from inheriting a signal as ignored.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit(1))
    os.umask(0o022)
    built = options.build.resolve() / "servers"
    subprocess.run(["make", "-s", "-C", Path(__file__).parent / "programs", f"OUT={built}"], check=True)
    with tempfile.TemporaryDirectory(prefix="kymo-servers-") as scratch:
        # The ordinary user may have no way into the build folder.
        shutil.copytree(built / "programs", f"{scratch}/programs")
        subprocess.run(["chmod", "-R", "a+rX", scratch], check=True)
        names = dict.fromkeys(options.rows or SERVERS)
        ways = [options.way] if options.way else list(WAYS)
        rows = [try_row(name, user, way, options.kymo.resolve(), Path(scratch)) for name in names for user in users for way in ways]

    print(f"\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
    if os.getuid():
        print("\nThe servers ran only as an ordinary user. Run this as root to have both.")
    return 0 if all(row[-1] == "ok" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
