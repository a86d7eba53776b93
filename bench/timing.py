"""Times commands, and compares the measurements with goals."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

Command = Sequence[str | Path]


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.0f} ms, {self.megabytes:.0f} MB"


def run_once(command: Command) -> Timing:
    """GNU time measures the memory, since a child of this process would inherit its peak."""
    start = time.perf_counter()
    run = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True)
    seconds = time.perf_counter() - start
    if run.returncode > 1:
        sys.exit(f"{' '.join(map(str, command))} failed: {run.stdout.decode()}{run.stderr.decode()}")
    return Timing(seconds, int(run.stderr.split()[-1]) * 1024 / 1e6, run.stdout)


def summarize_timings(timings: Sequence[Timing]) -> Timing:
    """The median time and the highest peak of memory."""
    seconds = statistics.median(timing.seconds for timing in timings)
    return Timing(seconds, max(timing.megabytes for timing in timings), timings[0].output)


def time_interleaved(*commands: Command, rounds: int) -> list[Timing]:
    """Interleaves the runs of `commands`, so that drift in machine speed affects them equally."""
    runs = [[run_once(command) for command in commands] for _ in range(rounds)]
    return [summarize_timings(timings) for timings in zip(*runs)]


@dataclass
class GoalReport:
    missed_count: int = 0

    def record(self, goal: str, measurement: str, reached: bool) -> None:
        self.missed_count += not reached
        print(f"{'ok    ' if reached else 'MISSED'} {goal}: {measurement}", flush=True)
