"""Wall time and peak memory of whole processes, on Linux."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

BIG = Path(__file__).parents[1] / "models" / "big"
PUBLISHED = Path(__file__).with_name("published")
ONNXSCAN = str(Path(sys.executable).with_name("onnxscan"))

# A child inherits the peak memory of the process that starts it, so a small one does the starting.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode, so the first round writes it.


def once(command: list[object]) -> Timing:
    seconds, kib = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]).split()
    return Timing(float(seconds), int(kib) / 1024)


def side_by_side(*commands: list[object], repeats: int = 7) -> list[Timing]:
    """The median time and the highest memory of each command. They take turns, after one round to warm the cache."""
    rounds = [[once(command) for command in commands] for _ in range(repeats + 1)][1:]
    return [
        Timing(statistics.median(run.seconds for run in runs), max(run.mib for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
