"""What a process holds, sampled through /proc, and whether that stays flat."""

import contextlib
import os
import stat
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

# How far the last third's median may be above the first third's. Over ten minutes, 128 KiB
# is 2 bytes a connection, 40 a stall or 160 a fork.
ALLOWANCES = {"resident KiB": 1024, "anonymous KiB": 128, "descriptors": 4, "mappings": 4, "file KiB": 256}


def unnamed_bytes(pid: int) -> int:
    """Spill files and memfds have no link. A pool is mostly holes, which do not count."""
    sizes = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            status = descriptor.stat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())


@dataclass
class Sampled:
    name: str
    pid: int
    regions: Path
    samples: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def sample(self) -> None:
        folder = Path(f"/proc/{self.pid}")
        # statm's count is only approximate, and this one walks the page tables.
        lines = (folder / "smaps_rollup").read_text().splitlines()[1:]
        memory = {words[0]: int(words[1]) for words in map(str.split, lines)}
        region_bytes = sum(file.stat().st_size for file in self.regions.glob(f"{self.pid}-*"))
        self.samples["resident KiB"].append(memory["Rss:"])
        # The kernel drops a file's pages when it likes, which could hide a leak in the figure above.
        self.samples["anonymous KiB"].append(memory["Anonymous:"] + memory["Swap:"])
        self.samples["descriptors"].append(len(os.listdir(folder / "fd")))
        self.samples["mappings"].append(len((folder / "maps").read_text().splitlines()))
        self.samples["file KiB"].append((region_bytes + unnamed_bytes(self.pid)) // 1024)

    def is_flat(self) -> bool:
        """Medians, since a sample may meet a fork or a connection half way."""
        verdicts = []
        for measure, values in self.samples.items():
            third = len(values) // 3
            first, last = statistics.median_low(values[:third]), statistics.median_low(values[-third:])
            verdicts.append(last - first <= ALLOWANCES[measure])
            verdict = "flat" if verdicts[-1] else "GROWS"
            print(f"{self.name:12} {measure:13} {first:8} {last:8} {max(values):8}  {verdict}")
        return all(verdicts)
