"""Generates a sound asset of any size for timing."""

from __future__ import annotations

import numpy as np

from ..gltf import Accessor, Asset
from ..surface import length, vertex_normals
from .lookalikes import compute_falloff
from .shapes import TAU, create_patch

BUMP_RADIUS = 0.45  # about a twentieth of the surface, as in a face rig


def create_large_asset(vertex_count: int, target_count: int, dense: bool = True) -> Asset:
    """A torus whose targets are bumps with true normal deltas. Most files store those densely."""
    rows = max(3, round((vertex_count / 2) ** 0.5))
    model = create_patch(max(3, vertex_count // rows - 1), rows - 1, lambda u, v: (
        (1 + 0.4 * np.cos(TAU * v)) * np.sin(TAU * u), 0.4 * np.sin(TAU * v),
        (1 + 0.4 * np.cos(TAU * v)) * np.cos(TAU * u)))
    points, triangles, rng = model.points, model.triangles, np.random.default_rng(0)
    normals = vertex_normals(points, triangles)
    asset = Asset({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}],
                   "nodes": [{"mesh": 0}]})
    targets = []
    for center in rng.integers(len(points), size=target_count):
        delta = 0.1 * normals[center] * compute_falloff(points, points[center], BUMP_RADIUS)
        is_moved = length(delta) > 0
        affected_triangles = triangles[is_moved[triangles].any(1)]
        normal_delta = (vertex_normals(points + delta, affected_triangles) - normals) * is_moved[:, None]
        targets.append({"POSITION": len(asset.accessors), "NORMAL": len(asset.accessors) + 1})
        asset.accessors += [Accessor(values.astype("<f4"), dense=dense) for values in (delta, normal_delta)]
    primitive = {"attributes": {"POSITION": asset.add(points), "NORMAL": asset.add(normals)},
                 "indices": asset.add(triangles.ravel(), "<u4"), "targets": targets}
    names = [f"bump{index}" for index in range(target_count)]
    asset.doc["meshes"] = [{"primitives": [primitive], "extras": {"targetNames": names}}]
    return asset
