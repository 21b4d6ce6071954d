"""alerts.py KYMO BUILD [SECONDS]: runs all the servers at once, healthy, and fails if Prometheus has a shipped alert even pending.

Each gets a new connection and a request several times a second, and is then stopped with its usual signal.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clients import PATIENCE_SECONDS
from phases import free_port
from servers import SERVERS, Server
from table import prepare_launch
from watchers import kymo_run

RULES = Path(__file__).resolve().parents[2] / "examples/alerts.yml"


@contextlib.contextmanager
def running(*command: str | Path, **more: Any) -> Iterator[None]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **more) as process:
        try:
            yield
        finally:
            process.terminate()


def ping(server: Server, port: int, folder: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with contextlib.closing(server.client(port, folder)) as client:
                return client.ask(server.ping)
        except ConnectionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def main(kymo: Path, build: Path, seconds: float, scratch: Path) -> int:
    def query(expression: str) -> Any:
        url = f"http://127.0.0.1:{prometheus}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        return [row["metric"] for row in json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url))["data"]["result"]]

    scratch.chmod(0o755)
    shutil.copytree(build / "servers/programs", scratch / "programs")
    regions = scratch / "regions"
    regions.mkdir()
    regions.chmod(0o1777)
    exporter, prometheus = free_port(), free_port()
    targets = [{"job_name": "kymo", "static_configs": [{"targets": [f"127.0.0.1:{exporter}"]}]}]
    config = {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "rule_files": [str(RULES)], "scrape_configs": targets}
    (scratch / "config.yml").write_text(json.dumps(config))
    with (
        running(kymo, "metrics", "--listen", str(exporter), env=os.environ | {"KYMO_DIR": str(regions)}),
        running("prometheus", "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{prometheus}", cwd=scratch),
    ):
        with contextlib.ExitStack() as stack:
            started = []
            for name, server in SERVERS.items():
                (scratch / name).mkdir()
                launch = prepare_launch(server, os.getuid(), scratch / name)
                launch.environment["KYMO_DIR"] = str(regions)
                stack.enter_context(kymo_run(kymo, launch))
                started.append((server, int(launch.environment["PORT"]), launch.folder))
                ping(*started[-1])
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                for each in started:
                    ping(*each)
                time.sleep(0.2)
        time.sleep(6)
        processes = query("count by (process) (count_over_time(kymo_executor_runs_total[1h]))")
        alerts = query("count_over_time(ALERTS[1h])")
    print(f"Prometheus saw the loops of: {', '.join(sorted(each['process'] for each in processes))}", f"Alerts: {len(alerts)}", *alerts, sep="\n")
    return bool(alerts) or not processes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="kymo-alerts-") as folder:
        sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else 330, Path(folder)))
