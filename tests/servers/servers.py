"""The servers: how each is started, loaded, made to stall and stopped. Nothing here knows of kymo."""

import os
import pwd
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clients import STALL_SECONDS, Client, Http, Memcached, Postgres, Redis

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path())


@dataclass(frozen=True)
class Plant:
    request: str
    cause: str
    # A native function that the stall's stack must have.
    function: str | None = None


def routes(blocking: str | None = None, computing: str | None = None) -> tuple[Plant, ...]:
    return Plant("/block", "blocked", blocking), Plant("/compute", "computing", computing)


@dataclass(frozen=True)
class Server:
    """`command` and `load` are shell commands that run in a new folder, with PORT and PROGRAMS set."""

    command: str
    stop: signal.Signals = signal.SIGTERM
    plants: tuple[Plant, ...] = routes()
    load: str = "wrk -t1 -c16 -d2s --timeout 20s http://127.0.0.1:$PORT/"
    client: Callable[[int, Path], Client] = Http
    ping: str = "/"
    # These take long, but hold up no loop.
    harmless_requests: tuple[str, ...] = ()
    prepare: Callable[[int, Path], object] = lambda port, folder: None
    refuses_root: bool = False


def as_user(uid: int) -> list[str]:
    """What goes in front of a command to run it as that user."""
    return [] if uid == os.getuid() else ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def prepare_nginx(port: int, folder: Path) -> None:
    (folder / "listen.conf").write_text(f"listen 127.0.0.1:{port};\n")
    (folder / "nginx.conf").write_text((Path(__file__).parent / "programs/nginx.conf").read_text())


def prepare_postgres(port: int, folder: Path) -> None:
    # These two commands need a user who has a name, and the server does not.
    uid = os.getuid() or pwd.getpwnam("nobody").pw_uid
    os.chown(folder, uid, -1)
    table = b"CREATE TABLE accounts AS SELECT generate_series(1, 1000) AS id, 0 AS balance; CREATE INDEX ON accounts (id)\n"
    for command in "initdb --no-sync --no-locale -A trust -U postgres data", "postgres --single -F -D data -c log_checkpoints=off postgres":
        program, *arguments = command.split()
        subprocess.run([*as_user(uid), POSTGRES / program, *arguments], cwd=folder, input=table, stdout=subprocess.DEVNULL, check=True)


REDIS_SPIN = f"""EVAL "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end \
local finish = now() + {STALL_SECONDS} while now() < finish do end return 1" 0"""
POSTGRES_SPIN = f"DO $$ BEGIN WHILE clock_timestamp() < now() + '{STALL_SECONDS} s' LOOP END LOOP; END $$"
OWN_HANDLERS = routes("block_in_handler", "compute_in_handler")

SERVERS = {
    "redis": Server(
        "redis-server --bind 127.0.0.1 --port $PORT --save '' --enable-debug-command local",
        plants=(Plant(f"DEBUG SLEEP {STALL_SECONDS}", "blocked", "debugCommand"), Plant(REDIS_SPIN, "computing", "evalGenericCommand")),
        load="redis-benchmark -h 127.0.0.1 -p $PORT -c 16 -n 60000 -t set,get -q",
        client=Redis,
        ping="PING",
    ),
    "nginx": Server(
        "nginx -p $PWD -e stderr -c nginx.conf",
        stop=signal.SIGQUIT,
        plants=routes("Perl_call_sv", "Perl_call_sv"),
        prepare=prepare_nginx,
    ),
    "haproxy": Server("haproxy -W -f $PROGRAMS/haproxy.cfg", stop=signal.SIGUSR1, plants=routes("lua_resume", "lua_resume")),
    "memcached": Server(
        # Only root heeds -u. The program has no symbols, so the function is the C library's.
        "sh -c 'exec memcached -u nobody -l 127.0.0.1 -p $PORT -t 2 2<>log'",
        plants=(Plant("block", "blocked", "_IO_file_write"),),
        load="memcaslap -s 127.0.0.1:$PORT -T 1 -c 16 -t 2s",
        client=Memcached,
        ping="version",
        prepare=lambda port, folder: os.mkfifo(folder / "log"),
    ),
    "postgresql": Server(
        # Without fsync, as a slow disk would make real stalls.
        f"{POSTGRES}/postgres -D data -F -h 127.0.0.1 -p $PORT -k ''",
        stop=signal.SIGINT,
        plants=(
            Plant(f"COPY (SELECT WHERE false) TO PROGRAM 'sleep {STALL_SECONDS}'", "blocked", "DoCopy"),
            Plant(POSTGRES_SPIN, "computing", "plpgsql_inline_handler"),
        ),
        load=f"{POSTGRES}/pgbench -h 127.0.0.1 -p $PORT -U postgres -n -c 4 -T 2 -f $PROGRAMS/pgbench.sql postgres",
        client=Postgres,
        ping="SELECT 1",
        prepare=prepare_postgres,
        refuses_root=True,
    ),
    "gunicorn": Server("gunicorn -b 127.0.0.1:$PORT -w 2 --pythonpath $PROGRAMS python_apps:wsgi"),
    "uvicorn": Server(
        "uvicorn --host 127.0.0.1 --port $PORT --loop uvloop --http httptools --lifespan off"
        " --no-access-log --app-dir $PROGRAMS python_apps:asgi",
        stop=signal.SIGINT,
    ),
    "aiohttp": Server("/usr/bin/python3 $PROGRAMS/python_apps.py $PORT", stop=signal.SIGINT),
    "node": Server("node $PROGRAMS/node_server.js $PORT"),
    "tokio-multi-thread": Server(
        "$PROGRAMS/tokio_server $PORT multi-thread",
        stop=signal.SIGINT,
        plants=OWN_HANDLERS,
        # The second finds the pool's thread parked.
        harmless_requests=("/spawn-blocking", "/spawn-blocking"),
    ),
    "tokio-current-thread": Server("$PROGRAMS/tokio_server $PORT current-thread", stop=signal.SIGINT, plants=OWN_HANDLERS),
    "netty": Server("java -XX:-UsePerfData -jar $PROGRAMS/netty_server.jar $PORT"),
    "glib": Server("$PROGRAMS/glib_server $PORT", plants=OWN_HANDLERS, harmless_requests=("/modal",)),
    "io_uring": Server("$PROGRAMS/uring_server $PORT", plants=OWN_HANDLERS),
}
