"""Times `morphlint check` beside the first release, the Khronos validator and a bare pass over the bytes."""

from __future__ import annotations

import json
import subprocess
import tempfile
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from . import scaling
from .gltf import find_assets
from .sources.large import create_large_asset
from .timing import Command, GoalReport, Timing, time_interleaved

PEERS = Path(__file__).resolve().parent / "peers"
SECTIONS = ("check", "deep", "scaling")
ROUNDS, SLOW_ROUNDS, FAST_ROUNDS = 9, 3, 31


def parse_defects(timing: Timing) -> set[tuple[str, str]]:
    """Returns the rule and the targets of each collision finding in the output of `check --deep`."""
    findings = [finding for file in json.loads(timing.output)["files"] for finding in file["diagnostics"]]
    return {(finding["rule"], str(finding["targets"])) for finding in findings
            if finding["rule"] in ("self-intersection", "flipped-triangles", "attachment")}


@dataclass
class Benchmark:
    program: str
    released: str
    temp_directory: Path
    goals: GoalReport

    def generate_asset(self, vertices: int, targets: int) -> Path:
        path = self.temp_directory / f"{vertices}x{targets}.glb"
        create_large_asset(vertices, targets).save(path)
        subprocess.run(["sync", path], check=True)  # so that the write-back is not timed
        return path

    def check_speedup(self, name: str, factor: float, *arguments: str | Path, rounds: int) -> list[Timing]:
        current, released = time_interleaved([self.program, *arguments], [self.released, *arguments],
                                             rounds=rounds)
        ratio = released.seconds / current.seconds
        self.goals.record(f"{name}, {factor} times as fast as the release",
                          f"{ratio:.2f} (morphlint {current}; the release {released})", ratio >= factor)
        return [current, released]

    def print_peer_timings(self, current: Timing, files: list[Path]) -> None:
        khronos, read_only = time_interleaved(["node", PEERS / "khronos.js", *files],
                                              [self.temp_directory / "bare_pass", *files], rounds=SLOW_ROUNDS)
        ratio = khronos.seconds / current.seconds
        print(f"       Khronos {khronos}, {ratio:.1f} times as long; bare pass {read_only}", flush=True)

    def measure_check(self, large: Path, corpus: Path) -> None:
        current, _ = self.check_speedup(large.name, 2, "check", large, rounds=ROUNDS)
        self.print_peer_timings(current, [large])
        self.goals.record("under 200 MB", f"{current.megabytes:.0f} MB", current.megabytes < 200)
        assets = find_assets(corpus)
        current, _ = self.check_speedup(f"the folder of {len(assets)} files", 1.7, "check", corpus,
                                        rounds=ROUNDS)
        self.print_peer_timings(current, assets)
        self.check_speedup("start-up", 2, "--version", rounds=FAST_ROUNDS)
        commands: list[Command] = [[self.program, large, "--format", "json", "--jobs", jobs] for jobs in "12"]
        one_thread, two_threads = time_interleaved(*commands, rounds=FAST_ROUNDS)
        speedup = one_thread.seconds / two_threads.seconds
        measurement = f"{speedup:.2f} times as fast ({one_thread}; {two_threads})"
        self.goals.record("the same output on one core and two", measurement,
                          one_thread.output == two_threads.output)

    def measure_deep(self, face: Path, rig: Path) -> None:
        current, released = self.check_speedup(f"--deep on {face.name}", 5, "check", "--deep", "--format",
                                               "json", face, rounds=SLOW_ROUNDS)
        self.print_peer_timings(current, [face])
        found, expected = parse_defects(current), parse_defects(released)
        measurement = f"{len(found & expected)} of {len(expected)}, and {len(found - expected)} more"
        self.goals.record("the same defects", measurement, found == expected)
        (rig_timing,) = time_interleaved([self.program, "check", "--deep", rig], rounds=SLOW_ROUNDS)
        ratio = rig_timing.seconds / released.seconds
        self.goals.record(f"--deep on {rig.name}, at most 3 times the release's on {face.name}",
                          f"{ratio:.2f} ({rig_timing})", ratio <= 3)


def measure_speed(args: Namespace) -> int:
    """Prints each goal with its measurement, and returns the number of missed goals."""
    setup, goals = PEERS.parents[1] / "scripts" / "setup", GoalReport()
    subprocess.run([setup, "g++", "time"], check=True)
    subprocess.run([setup, "--npm", PEERS, "--omit=dev"], check=True)
    released = args.released or subprocess.check_output([PEERS / "build-release"], text=True).strip()
    with tempfile.TemporaryDirectory() as temp_directory:
        benchmark = Benchmark(args.program, released, Path(temp_directory), goals)
        subprocess.run(["g++", "-std=c++23", "-O3", "-march=native", PEERS / "bare_pass.cpp",
                        "-o", benchmark.temp_directory / "bare_pass"], check=True)
        if "check" in args.only:
            benchmark.measure_check(args.large or benchmark.generate_asset(200_000, 100), args.directory)
        if "deep" in args.only:
            benchmark.measure_deep(args.face or benchmark.generate_asset(25_000, 53),
                                   args.rig or benchmark.generate_asset(25_000, 700))
        if "scaling" in args.only:
            scaling.measure_scaling(args.program, benchmark.temp_directory, goals)
    return goals.missed_count
