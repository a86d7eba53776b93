"""Builds small assets, and runs morphlint on them in a temporary directory."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench.gltf import Array, Asset, Json, load, read_document

Grid = tuple[Array, Array]  # positions and triangles


def create_grid(side_count: int = 21, size: ArrayLike = 1, origin: ArrayLike = 0) -> Grid:
    """A rectangle in the XY plane that faces +Z."""
    x, y = np.meshgrid(*[np.linspace(0, 1, side_count)] * 2)
    positions = np.c_[np.c_[x.ravel(), y.ravel()] * size, np.zeros(x.size)] + origin
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    return positions, (corners + [0, 1, side_count + 1, 0, side_count + 1, side_count]).reshape(-1, 3)


def join_grids(*grids: Grid) -> Grid:
    offsets = np.cumsum([0] + [len(positions) for positions, _ in grids])
    return (np.concatenate([positions for positions, _ in grids]),
            np.concatenate([triangles + offset for (_, triangles), offset in zip(grids, offsets)]))


def create_bump(grid: Grid, x: float = 0.5, y: float = 0.5, radius: float = 0.25,
                height: float = 0.1) -> Array:
    distances = np.linalg.norm(grid[0][:, :2] - [x, y], axis=1) / radius
    return np.outer(np.cos(np.minimum(distances, 1) * np.pi) + 1, [0, 0, height / 2])


def create_asset() -> Asset:
    return Asset({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": []}], "nodes": [],
                  "meshes": []})


def add_node(asset: Asset, parent: int | None = None, **properties: Any) -> int:
    nodes = asset.doc["nodes"]
    siblings = asset.doc["scenes"][0]["nodes"] if parent is None else nodes[parent].setdefault("children", [])
    siblings.append(len(nodes))
    nodes.append(properties)
    return len(nodes) - 1


def add_mesh(asset: Asset, name: str, grid: Grid, targets: dict[str, Array] | None = None,
             **node: Any) -> Json:
    """Also adds a node for the mesh. Returns the primitive."""
    primitive: Json = {"attributes": {"POSITION": asset.add(grid[0])},
                       "indices": asset.add(grid[1].ravel(), "<u4")}
    mesh: Json = {"name": name, "primitives": [primitive]}
    if targets:
        primitive["targets"] = [{"POSITION": asset.add(deltas)} for deltas in targets.values()]
        mesh["extras"] = {"targetNames": list(targets)}
    asset.doc["meshes"].append(mesh)
    add_node(asset, name=name, mesh=len(asset.doc["meshes"]) - 1, **node)
    return primitive


def add_clip(asset: Asset, name: str, channels: dict[tuple[int, str], ArrayLike]) -> None:
    """Each channel, by node and path, has one row for 0 s and one for 1 s."""
    clip: Json = {"name": name, "channels": [], "samplers": []}
    for (node, path), keys in channels.items():
        values = np.ravel(keys) if path == "weights" else np.array(keys)
        clip["channels"].append({"sampler": len(clip["samplers"]), "target": {"node": node, "path": path}})
        clip["samplers"].append({"input": asset.add(np.array([0, 1])), "output": asset.add(values)})
    asset.doc.setdefault("animations", []).append(clip)


def add_extension(asset: Asset, owner: Json, name: str, value: Json) -> None:
    owner.setdefault("extensions", {})[name] = value
    asset.doc["extensionsUsed"] = sorted({name, *asset.doc.get("extensionsUsed", [])})


def save_with_external_buffer(asset: Asset, path: Path, uri: str) -> None:
    asset.save(path)
    document, buffer = read_document(path)
    document["buffers"][0]["uri"] = uri
    path.write_text(json.dumps(document))
    (path.parent / uri).write_bytes(buffer)


def get_deltas(asset: Asset, mesh: int, target: int) -> Array:
    return asset.values(asset.doc["meshes"][mesh]["primitives"][0]["targets"][target]["POSITION"])


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def run_morphlint(self, *arguments: str, status: int | None = 0) -> str:
        """Returns both output streams. A `status` of None accepts 0 and 1."""
        result = subprocess.run([os.environ["MORPHLINT"], *arguments], capture_output=True, text=True)
        output = result.stdout + result.stderr
        self.assertIn(result.returncode, (0, 1) if status is None else (status,), output)
        return output

    def edit_asset(self, command: str, asset: Asset, *flags: str, status: int | None = 0) -> Asset:
        asset.save(Path("input.glb"))
        self.output_text = self.run_morphlint(command, "input.glb", "-o", "output.glb", "--force", *flags,
                                              status=status)
        return load(Path("output.glb"))
