"""Times each command on a job, and on ten times the vertices, targets, nodes, keys, meshes or files."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .gltf import Asset
from .sources.large import create_large_asset
from .timing import Command, GoalReport, time_interleaved

ROUNDS = 3
MAX_TIME_RATIO = 12


@dataclass(frozen=True)
class AssetSize:
    vertices: int = 5_000
    targets: int = 10
    nodes: int = 1
    keys: int = 100
    meshes: int = 1


BASE_SIZES = {"vertices": AssetSize(vertices=20_000), "targets": AssetSize(vertices=2_000, targets=500),
              "nodes": AssetSize(nodes=100), "keys": AssetSize(keys=2_000),
              "meshes": AssetSize(vertices=500, meshes=50)}


def create_animated_asset(size: AssetSize) -> Asset:
    """Creates a grid of differently rotated nodes, and one clip that animates all their weights."""
    asset, rng = create_large_asset(size.vertices, size.targets, dense=False), np.random.default_rng(0)
    count = size.nodes * size.meshes
    nodes = [{"mesh": node % size.meshes, "translation": [4.0 * int(digit) for digit in f"{node:03}"],
              "rotation": [0, np.sin(node), 0, np.cos(node)]} for node in range(count)]
    sampler = {"input": asset.add(np.arange(size.keys) / 30),
               "output": asset.add(rng.random(size.keys * size.targets) * min(1, 10 / size.targets))}
    channels = [{"sampler": 0, "target": {"node": node, "path": "weights"}} for node in range(count)]
    asset.doc.update(meshes=asset.doc["meshes"] * size.meshes, nodes=nodes,
                     scenes=[{"nodes": list(range(count))}],
                     animations=[{"name": "play", "samplers": [sampler], "channels": channels}])
    return asset


def create_variants(asset: Asset) -> dict[str, Asset]:
    """Returns `asset` and modified copies of it, as inputs for the comparing and editing commands."""
    shuffled, without_normals, without_targets = asset.copy(), asset.copy(), asset.copy()
    for mesh in shuffled.doc["meshes"]:
        del mesh["extras"]
        np.random.default_rng(0).shuffle(mesh["primitives"][0]["targets"])
    for mesh in without_normals.doc["meshes"]:
        mesh["primitives"][0]["targets"] = [{"POSITION": target["POSITION"]}
                                            for target in mesh["primitives"][0]["targets"]]
    without_targets.doc.update(meshes=without_targets.doc["meshes"][:1],
                               nodes=without_targets.doc["nodes"][:1], scenes=[{"nodes": [0]}])
    primitive = without_targets.doc["meshes"][0]["primitives"][0]
    del without_targets.doc["animations"], without_targets.doc["meshes"][0]["extras"], primitive["targets"]
    points, normals = (without_targets.values(primitive["attributes"][name])
                       for name in ("POSITION", "NORMAL"))
    primitive["attributes"]["POSITION"] = without_targets.add(points + 0.02 * normals)
    return {"sound": asset, "shuffled": shuffled, "flat": without_normals, "bare": without_targets}


def prepare_commands(program: str, size: AssetSize, directory: Path) -> dict[str, Command]:
    for name, asset in create_variants(create_animated_asset(size)).items():
        asset.save(directory / f"{name}.glb")
    sound = directory / "sound.glb"
    shuffled = directory / "shuffled.glb"
    contract = directory / "contract.toml"
    subprocess.run([program, "lock", sound, "-o", contract], check=True, capture_output=True)
    output: Command = ["-o", directory / "out.glb", "--force"]
    commands: dict[str, Command] = {
        "check": ["check", sound],
        "--reference": ["check", shuffled, "--reference", sound],
        "--contract": ["check", shuffled, "--contract", contract],
        "inspect": ["inspect", sound],
        "lock": ["lock", sound, "-o", contract, "--force"],
        "eval": ["eval", sound, "--animation", "play", "--time", "1", *output],
        "fix": ["fix", directory / "flat.glb", "--include-info", *output],
        "slim": ["slim", sound, *output],
        "transfer": ["transfer", directory / "bare.glb", "--from", sound, *output],
        "report": ["report", sound, "-o", directory / "out.html", "--force"],
    }
    return {name: [program, *arguments] for name, arguments in commands.items()}


def create_link_directory(source: Path, count: int) -> Path:
    """Creates a directory with `count` hard links to `source`."""
    directory = source.with_name(f"files-{count}")
    directory.mkdir()
    for index in range(count):
        (directory / f"{index}.glb").hardlink_to(source)
    return directory


def check_time_ratio(goals: GoalReport, label: str, small: Command, large: Command) -> None:
    before, after = time_interleaved(small, large, rounds=ROUNDS)
    ratio = after.seconds / before.seconds
    goals.record(f"{label} × 10, time × {MAX_TIME_RATIO} at most", f"{ratio:.1f} ({before}; {after})",
                 ratio <= MAX_TIME_RATIO)


def measure_scaling(program: str, temp_directory: Path, goals: GoalReport) -> None:
    for dimension, size in BASE_SIZES.items():
        small = prepare_commands(program, size, temp_directory / f"few-{dimension}")
        tenfold = replace(size, **{dimension: 10 * getattr(size, dimension)})
        large = prepare_commands(program, tenfold, temp_directory / f"many-{dimension}")
        for name in small:
            check_time_ratio(goals, f"{name}, {dimension}", small[name], large[name])
    source = temp_directory / "one.glb"
    create_large_asset(2_000, 10).save(source)
    few, many = (create_link_directory(source, count) for count in (300, 3_000))
    check_time_ratio(goals, "check, files", [program, few], [program, many])
