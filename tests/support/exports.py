"""What the headers declare and the version maps name."""

import re

from tools import ROOT

HEADERS = ROOT / "include/kymo"
# The program defines it.
NOT_IN_A_LIBRARY = {"kymo_tracer_name_task"}
# These stand in for libc's, and so have no version of kymo's.
INTERPOSED = {
    "kymo": {"__cyg_profile_func_enter", "__cyg_profile_func_exit"},
    "kymo-fiber": set(),
    "kymo-uv": {"epoll_wait", "epoll_pwait"},
}


def headers_of(library, folder=HEADERS):
    of_fibers = {*folder.glob("fiber*.h"), folder / "snapshot.h"}
    others = {*folder.glob("*.h")} - of_fibers - {folder / "uv.h", folder / "firmware.h"}
    return sorted({"kymo": others, "kymo-fiber": of_fibers, "kymo-uv": {folder / "uv.h"}}[library])


def declarations_in(headers):
    """Gives each name's declaration, without KYMO_API and the semicolon."""
    found = [each for path in headers for each in re.findall(r"^KYMO_API ([^(\[]*?(\w+)[(\[][^;]*);", path.read_text(), re.M)]
    return {name: text for text, name in found if name not in NOT_IN_A_LIBRARY}


def versions_in(map_text):
    nodes = re.findall(r"^(KYMO_\S+) \{\nglobal:(.*?)^(?:local:|\})", map_text, re.M | re.S)
    return {name: node for node, body in nodes for name in re.findall(r"(\w+);", body)}
