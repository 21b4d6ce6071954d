"""Fails if the libraries or the headers break what abi/baseline/ has. Additions pass."""

import argparse
import sys
import tempfile
from pathlib import Path

from headers import describe_headers, header_breaks
from libraries import describe_library, library_breaks

HERE = Path(__file__).resolve().parent
GROWING = HERE / "growing.abignore"
LIBRARIES = "libkymo", "libkymo-fiber", "libkymo-uv"


def check(build: Path, headers: Path, baseline: Path, renews: bool, scratch: Path) -> list[str]:
    found = {f"{name}.abi": describe_library(build / f"{name}.so", headers) for name in LIBRARIES}
    found["headers.txt"] = describe_headers(headers, scratch)

    breaks = []
    for name, description in found.items():
        if not (baseline / name).exists():
            breaks += [] if renews else [f"{baseline / name} is missing"]
        elif name.endswith(".abi"):
            breaks += library_breaks(baseline / name, description, GROWING, scratch)
        else:
            breaks += header_breaks(baseline / name, description, GROWING)

    if renews and not breaks:
        baseline.mkdir(exist_ok=True)
        for name, description in found.items():
            (baseline / name).write_text(description)
    return breaks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the three libraries, built with -g")
    parser.add_argument("--headers", type=Path, default=HERE.parent / "include/kymo")
    parser.add_argument("--baseline", type=Path, default=HERE / "baseline")
    parser.add_argument("--renew", action="store_true", help="take additions into the baseline, unless there is a break")
    options = parser.parse_args()
    for name in LIBRARIES:
        if not (options.build / f"{name}.so").exists():
            parser.error(f"{options.build} has no {name}.so")

    with tempfile.TemporaryDirectory() as scratch:
        breaks = check(options.build, options.headers, options.baseline, options.renew, Path(scratch))
    if breaks:
        print(*breaks, sep="\n")
        print(f"This breaks the ABI. Only for a new major version, remove {options.baseline} and renew it.")
    return 1 if breaks else 0


if __name__ == "__main__":
    sys.exit(main())
