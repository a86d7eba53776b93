"""Damages one part of a character at a time, and counts how often `check --deep` names it."""

from __future__ import annotations

import json
import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

from .gltf import Asset, Json, Unsupported, find_assets, load, target_names
from .program import Program

RULES = ("part-mismatch", "attachment")
MIN_RELATIVE_DISPLACEMENT = 0.02  # of the part's size
TARGETS_PER_PART = 6


def compute_max_displacement(asset: Asset, mesh: Json, target: int) -> float:
    """Returns the largest displacement of `target`, as a fraction of the mesh's diagonal."""
    primitives = [p for p in mesh["primitives"] if "POSITION" in p["targets"][target]]
    displacements = [np.linalg.norm(asset.values(p["targets"][target]["POSITION"]), axis=1).max()
                     for p in primitives]
    points = np.vstack([asset.values(p["attributes"]["POSITION"]) for p in mesh["primitives"]])
    return float(max(displacements, default=0) / np.linalg.norm(np.ptp(points, axis=0)))


def make_scale_injector(factor: float) -> Callable[[Asset, Json, int, int], None]:
    def inject(asset: Asset, mesh: Json, target: int, _: int) -> None:
        for primitive in mesh["primitives"]:
            stored = primitive["targets"][target]
            stored.update({name: asset.add(factor * asset.values(index)) for name, index in stored.items()})
    return inject


def misspell_target(_: Asset, mesh: Json, target: int, __: int) -> None:
    name = mesh["extras"]["targetNames"][target]
    middle = len(name) // 2
    mesh["extras"]["targetNames"][target] = name[:middle] + name[middle + 1:]


def swap_targets(_: Asset, mesh: Json, target: int, other: int) -> None:
    for primitive in mesh["primitives"]:
        targets = primitive["targets"]
        targets[target], targets[other] = targets[other], targets[target]


def remove_target(_: Asset, mesh: Json, target: int, __: int) -> None:
    for primitive in mesh["primitives"]:
        del primitive["targets"][target]
    del mesh["extras"]["targetNames"][target]
    if "weights" in mesh:
        del mesh["weights"][target]


INJECTORS = {"misspelt": misspell_target, "emptied": make_scale_injector(0),
             "weakened": make_scale_injector(0.4), "swapped": swap_targets, "removed": remove_target}


def find_shared_targets(asset: Asset) -> Iterator[tuple[int, list[int]]]:
    """Yields each part's mesh index and the targets that move both it and the main mesh, which is the mesh
    with the most moving targets.
    """
    moving = {index: {name: target for target, name in enumerate(target_names(mesh))
                      if name and compute_max_displacement(asset, mesh, target) > 0}
              for index, mesh in asset.get_morph_meshes().items() if "targetNames" in mesh.get("extras", {})}
    main_mesh = max(moving, key=lambda index: len(moving[index]), default=0)
    for index in sorted(set(moving) - {main_mesh}):
        mesh = asset.doc["meshes"][index]
        targets = [target for name, target in moving[index].items() if name in moving[main_mesh]
                   and compute_max_displacement(asset, mesh, target) > MIN_RELATIVE_DISPLACEMENT]
        if len(targets) > 1:
            yield index, targets


def find_reported_targets(program: Program, file: Path) -> set[str]:
    run = program.run("check", "--format", "json", "--deep", "--limit", "pairs=1", file)
    return {name for diagnostic in json.loads(run.stdout)["files"][0]["diagnostics"]
            if diagnostic["rule"] in RULES and diagnostic["severity"] != "info"
            for name in diagnostic["targetNames"]}


def measure_recall(program: Program, directory: Path, seed: int, list_misses: bool) -> None:
    rng = random.Random(seed)
    case_counts: Counter[str] = Counter()
    found_counts: Counter[str] = Counter()
    for path in find_assets(directory):
        try:
            sound = load(path)
        except Unsupported:
            continue
        parts = [] if sound.doc.get("animations") else list(find_shared_targets(sound))
        before = find_reported_targets(program, path) if parts else set()
        for index, targets in parts:
            for target in rng.sample(targets, min(len(targets), TARGETS_PER_PART)):
                form, other = rng.choice(sorted(INJECTORS)), rng.choice([t for t in targets if t != target])
                asset = sound.copy()
                mesh = asset.doc["meshes"][index]
                names = target_names(mesh)
                expected = {names[target], *([names[other]] if form == "swapped" else [])}
                if expected & before:
                    continue
                INJECTORS[form](asset, mesh, target, other)
                expected |= set(target_names(mesh)) - set(names)
                with tempfile.TemporaryDirectory() as temp_directory:
                    asset.save(Path(temp_directory) / "damaged.glb")
                    hit = bool(expected
                               & find_reported_targets(program, Path(temp_directory) / "damaged.glb"))
                case_counts[form] += 1
                found_counts[form] += hit
                if list_misses and not hit:
                    print(f"missed: {path.name}, {mesh.get('name')}, {form} {sorted(expected)}")
    for form in sorted(case_counts):
        print(f"{form}: {found_counts[form]} of {case_counts[form]}")
    print(f"named {found_counts.total()} of {case_counts.total()}")
