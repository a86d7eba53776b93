"""Seeded low-polygon and cartoon work, whose sound targets are as rough as many faults."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterator

import numpy as np

from ..cases import create_rng
from ..faults.morph_mesh import Random
from ..gltf import Array, Asset
from ..surface import compute_weld_map, create_rotation, length, normalize
from . import shapes
from .lookalikes import (GENERATORS, SHAPES, apply_brush_stroke, compute_falloff, compute_smooth_normals,
                         pick_export_options, set_poses)
from .model import Model, export_model
from .shapes import TAU, create_patch, join_models

# A part at the origin, facing +Z, and its poses.
PartGenerator = Callable[[Random], tuple[Model, list[Array]]]


def create_polygon(count: int, rng: Random) -> Model:
    """A filled polygon with no inner vertex, cut into a zigzag or into a fan from one corner."""
    angles, rim = np.arange(count) * TAU / count, np.arange(count)
    points = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    triangles = np.column_stack([0 * rim[2:], rim[1:-1], rim[2:]])
    if rng.random() < 0.7:
        path = np.where(rim % 2, (rim + 1) // 2, -rim // 2) % count
        triangles = np.sort(np.column_stack([path[:-2], path[1:-1], path[2:]]))
    return Model(points, triangles, points[:, :2])


def create_flat_eye(rng: Random) -> tuple[Model, list[Array]]:
    """An outline filled with a fan or a strip. It closes to a line, arches, or is pushed behind the face."""
    steps = int(rng.integers(4, 17))
    eye = (shapes.create_disc(2 * steps, 1), create_polygon(2 * steps, rng), create_polygon(2 * steps, rng),
           create_patch(steps, 1, lambda u, v: (2 * u - 1, (2 * v - 1) * (np.sin(np.pi * u) + 0.05), 0 * u)))[
               rng.integers(4)]
    x, y, z = eye.points.T
    arches = [rng.uniform(0.1, 0.3) * y + rng.uniform(-1, 1) * (1 - x ** 2) for _ in range(3)]
    closed = [*arches, y * rng.uniform(0, 0.2), np.minimum(y, 0.1 * y)]
    return eye, [*(np.column_stack([x, lid, z]) for lid in closed), eye.points - [0, 0, 2]]


def create_star(rng: Random) -> tuple[Model, list[Array]]:
    tip_count = int(rng.integers(4, 17))
    fan = shapes.create_disc(2 * tip_count, 1)
    is_tip = np.cos(tip_count * np.arctan2(fan.points[:, :1], fan.points[:, 1:2])) > 0
    return fan, [fan.points * np.where(is_tip, rng.uniform(1.3, 3), inner) for inner in (1, 0.6)]


def create_hidden_prop(rng: Random) -> tuple[Model, list[Array]]:
    """A prop, such as a teardrop, that rests inside the head at nearly zero scale."""
    shape = (shapes.add_distortion(shapes.create_uv_sphere)(rng)
             if rng.random() < 0.5 else shapes.create_disc(12, 2))
    grown, shape.points = shape.points, shape.points * rng.choice([0.001, 0.01, 0.1]) - [0, 0, 1]
    return shape, [grown * rng.uniform(1, 4), apply_brush_stroke(grown, rng) * 2 + [0, rng.uniform(0, 6), 0]]


def create_slit(rng: Random) -> tuple[Model, list[Array]]:
    """Two strips that share an edge, and of which one or both move away from it."""
    columns, rows = int(rng.integers(3, 14)), int(rng.integers(1, 4))
    lower, upper = (create_patch(columns, rows, lambda u, v: (2 * u - 1, v + y, 0 * u)) for y in (-1, 0))
    mouth = join_models([lower, upper])
    x, y, _ = mouth.points.T
    is_lower = np.arange(len(x)) < len(lower.points)
    opening = (1 - x ** 2) * (1 - abs(y)) * rng.uniform(0.1, 0.6)
    return mouth, [mouth.points + np.outer(opening * np.where(is_lower, *lips), [0, 1, rng.choice([0, 0.3])])
                   for lips in ((-1, 1), (-1, 0), (0, 1), (-1, 0.3))]


def create_card(rng: Random) -> tuple[Model, list[Array]]:
    """A quad strip, such as a brow, with one translation and two rotations."""
    quad = create_patch(int(rng.integers(1, 6)), 1, lambda u, v: (2 * u - 1, 0.4 * v, 0 * u))
    return quad, [quad.points + rng.normal(size=3), quad.points @ create_rotation(np.eye(3)[2], rng.normal()),
                  quad.points @ create_rotation(np.eye(3)[0], rng.uniform(1.5, np.pi))]


def create_toon(rng: Random) -> Model:
    """Cartoon facial parts, with or without a head mesh."""
    kinds: list[PartGenerator] = [create_flat_eye, create_flat_eye, create_star, create_hidden_prop,
                                  create_slit, create_card]
    head = shapes.create_uv_sphere(rng)
    parts: list[tuple[Model, list[Array]]] = [(head, [])] if rng.random() < 0.6 else []
    for kind in rng.choice(len(kinds), rng.integers(1, 4)):
        piece, poses = kinds[kind](rng)
        size, position = rng.uniform(0.08, 0.25), np.array([rng.uniform(0.3, 0.5), rng.uniform(-0.5, 0.5), 1])
        for offset in (position, position * [-1, 1, 1])[:rng.integers(1, 3)]:
            parts.append((replace(piece, points=piece.points * size + offset),
                          [p * size + offset for p in poses]))
    model = join_models([part for part, _ in parts])
    if len(parts) > 1 and rng.random() < 0.5:
        model.parts = np.repeat(np.arange(len(parts)), [len(part.triangles) for part, _ in parts])
    poses = [np.concatenate([pose if other is part else other.points for other, _ in parts])
             for part, part_poses in parts for pose in part_poses]
    return set_poses(model, [poses[n] for n in rng.permutation(len(poses))[:rng.integers(1, 9)]], rng)


def create_talking_head(rng: Random) -> Model:
    """The lips of a closed mouth coincide, and part as the jaw drops. So may the lids of a closed eye."""
    columns, rows = 2 * int(rng.integers(8, 26)), int(rng.integers(12, 32))
    head = create_patch(columns, rows, lambda u, v: (np.sin(np.pi * v) * np.sin(TAU * u), -np.cos(np.pi * v),
                                                     np.sin(np.pi * v) * np.cos(TAU * u)))
    half = int(rng.integers(2, columns // 6 + 1))
    slit_row = int(rows * rng.uniform(0.3, 0.55)) * (columns + 1) + columns // 2 + np.arange(-half, half + 1)
    count, center = len(head.points), head.points[slit_row[half]]
    lower = np.arange(count)
    lower[slit_row[1:-1]] = count + np.arange(2 * half - 1)
    is_below = head.triangles.min(1, keepdims=True) < slit_row[0] - 1
    model = head.select_vertices(np.concatenate([np.arange(count), slit_row[1:-1]]),
                                 np.where(is_below, lower[head.triangles], head.triangles))
    points = model.points
    side = np.where(np.arange(len(points)) >= count, -1, np.sign((points[:, 1] - center[1]).round(6) + 1e-9))
    opening = (1 - (points[:, 0] / points[slit_row[0], 0]) ** 2).clip(0)
    poses = []
    for _ in range(rng.integers(1, 7)):
        jaw = np.maximum(((center[1] - points[:, 1]) * 4).clip(0, 1), opening * (side < 0))
        lift = rng.choice([0, 0.3]) * opening * (side > 0)
        falloff = compute_falloff(points, center, rng.uniform(0.5, 1.3))
        poses.append(points
                     + falloff * np.outer(lift - jaw, [0, rng.uniform(0.05, 0.3), rng.uniform(0, 0.1)]))
    return set_poses(model, poses, rng, int(rng.integers(0, 6)))


def create_solid(rng: Random) -> Model:
    return SHAPES["fit"][rng.integers(len(SHAPES["fit"]))](rng)


def create_low_polygon(rng: Random) -> Model:
    """Each target displaces a few neighboring vertices in independent random directions."""
    model = create_patch(int(rng.integers(5, 12)), int(rng.integers(4, 9)),
                         lambda u, v: (np.sin(np.pi * v) * np.sin(TAU * u), -np.cos(np.pi * v),
                                       np.sin(np.pi * v) * np.cos(TAU * u)))
    points, weld_map, poses = model.points, compute_weld_map(model.points), []
    for _ in range(rng.integers(1, 7)):
        near = length(points - points[rng.integers(len(points))]) < rng.uniform(0.3, 1.2)
        displacements = (rng.normal(size=3) + rng.uniform(0.2, 1) * rng.normal(size=points.shape))[weld_map]
        poses.append(points + near[:, None] * displacements * rng.uniform(0.03, 0.12))
    return set_poses(model, poses, rng)


def create_spikes(rng: Random) -> Model:
    model = create_solid(rng)
    weld_map = compute_weld_map(model.points)
    heights = rng.random((len(weld_map), 1)) if rng.random() < 0.5 else rng.random((len(weld_map), 1)) < 0.2
    pose = model.points + compute_smooth_normals(model) * (
        heights[weld_map] - rng.choice([0, 0.5])) * rng.uniform(0.03, 0.4)
    return set_poses(model, [pose], rng, int(rng.integers(0, 4)))


def create_fangs(rng: Random) -> Model:
    """A few isolated vertices have large displacements, as for teeth, ears or horns."""
    model = create_solid(rng)
    weld_map, poses = compute_weld_map(model.points), []
    for _ in range(rng.integers(1, 4)):
        tips = np.isin(weld_map, rng.choice(weld_map, rng.choice([1, 2, 2, 4, 6, 8])))[:, None]
        poses.append(model.points + tips * normalize(rng.normal(size=3)) * rng.uniform(0.1, 0.5))
    return set_poses(model, poses, rng, int(rng.integers(0, 4)))


def create_doubled(rng: Random) -> Model:
    """A nonuniform inflation to about twice the size. Only its normals distinguish it from an absolute
    target.
    """
    model = create_solid(rng)
    ripples = rng.uniform(0.1, 0.4) * shapes.sample_wave_field(model.points, rng, 3)[:, :1]
    return set_poses(model, [model.points * (rng.uniform(1.8, 2.3) + ripples)], rng, int(rng.integers(0, 3)))


def create_shards(rng: Random) -> Model:
    """Triangles or touching blocks that translate, rotate or scale independently."""
    model = create_solid(rng)
    model = model.select_vertices(model.triangles.ravel(), np.arange(model.triangles.size).reshape(-1, 3))
    size = 3
    if rng.random() < 0.5:
        corners = np.array([[n % 2, n // 2 % 2, n // 4] for n in range(8)], float)
        faces = np.array([[0, 2, 1], [1, 2, 3], [4, 5, 6], [5, 7, 6], [0, 1, 4], [1, 5, 4],
                          [2, 6, 3], [3, 6, 7], [0, 4, 2], [2, 4, 6], [1, 3, 5], [3, 7, 5]])
        side, size = int(rng.integers(3, 7)), 8
        model = join_models([Model((corners + [n % side, n // side, 0]) / side, faces, corners[:, :2])
                             for n in range(side * side)])
    pieces = model.points.reshape(-1, size, 3)
    centers = pieces.mean(1, keepdims=True)
    rotations = np.array([create_rotation(rng.normal(size=3), rng.uniform(0, 1.5)) for _ in pieces])
    poses = [pieces + centers * rng.uniform(0.2, 1.5), (pieces - centers) * rng.uniform(0.2, 0.8) + centers,
             (pieces - centers) @ rotations + centers * rng.uniform(1, 2)]
    if size == 8:
        poses.append(pieces * (1 + rng.uniform(0, 4, (len(pieces), 1, 1)) * [0, 0, 1]))
    selected = rng.permutation(poses)[:rng.integers(1, 3)]
    return set_poses(model, [pose.reshape(-1, 3) for pose in selected], rng)


def create_resized(rng: Random) -> Model:
    """Scaled wholly or partly about its centroid or its lowest vertex, by a factor from 0 to 10."""
    model = create_solid(rng)
    model.points = model.points + rng.choice([0, 0, 3, 20]) * normalize(rng.normal(size=3))
    if rng.random() < 0.3:
        model.points = model.points - model.points[np.argmin(model.points[:, 1])]
    points, poses = model.points, []
    for _ in range(rng.integers(1, 3)):
        pivot = (points.mean(0), points.mean(0), points[np.argmin(points[:, 1])])[rng.integers(3)]
        pivot = pivot * (length(pivot) > 0.5)  # the origin, where that is inside
        selected = points[:, :1] < np.quantile(points[:, 0], rng.choice([0.3, 0.8, 1, 1])) + 1e-9
        factor = rng.choice([0, 0.01, 0.5, 2, 2, 3, 10] if selected.all() else [0, 0, 0.01, 0.5, 1.5])
        pivot = pivot * (factor > 0 or rng.random() < 0.5)  # a part is often hidden at the origin
        axes = np.ones(3) if rng.random() < 0.75 else np.eye(3)[rng.integers(3)]
        poses.append(np.where(selected, points + (points - pivot) * (factor - 1) * axes, points))
    return set_poses(model, poses, rng, int(rng.integers(0, 4)))


def create_shape_morph(rng: Random) -> Model:
    """One solid becomes another, or twists, tumbles or drapes."""
    model = create_solid(rng)
    points = model.points
    twist = np.array([p @ create_rotation(np.eye(3)[1], p[1]) for p in points * [1, rng.uniform(1, 3), 1]])
    poses = [points / abs(points).max(1, keepdims=True) * rng.uniform(0.5, 1.6),
             normalize(points) * rng.uniform(0.5, 1.8), twist,
             apply_brush_stroke(points, rng) @ create_rotation(rng.normal(size=3), rng.uniform(2, np.pi)),
             points * [1.4, 0.2, 1.4] + 0.1 * shapes.sample_wave_field(points, rng, 4) - [0, 0.8, 0]]
    return set_poses(model, list(rng.permutation(poses)[:rng.integers(1, 4)]), rng)


def create_large_displacement(rng: Random) -> Model:
    """A nose or a tongue grows as long as the body, or a part is hidden by a large translation."""
    body, part = create_solid(rng), create_solid(rng)
    part.points = part.points * rng.uniform(0.1, 0.5) + [0, 1.3, 0]
    model = join_models([body, part])
    points, is_part = model.points, np.arange(len(model.points))[:, None] >= len(body.points)
    tip = rng.integers(len(body.points))
    displacement = compute_falloff(points, points[tip], rng.uniform(0.3, 0.9)) * compute_smooth_normals(
        model)[tip] * rng.uniform(1, 3.5)
    offset = normalize(rng.normal(size=3)) * rng.choice([3, 10, 300])
    poses = [points + ~is_part * displacement, points + is_part * offset,
             np.where(is_part, offset + 0.01 * points, points),
             points + is_part * (points[:, 1:2] - part.points[:, 1].min()) * [0, rng.uniform(2, 6), 0]]
    return set_poses(model, list(rng.permutation(poses)[:rng.integers(1, 3)]), rng, int(rng.integers(0, 5)))


def create_folded_sheet(rng: Random) -> Model:
    """It rises into rough terrain, wraps into a globe, folds over like a page, or pleats like a curtain."""
    model = shapes.create_sheet(rng)
    (x, y, z), angle, pleats = model.points.T, rng.uniform(2, 3.1), rng.uniform(8, 30)
    around, up = np.pi * x, np.pi / 2 * y / y.max()
    hills = 0.2 * shapes.sample_wave_field(model.points, rng, 5)[:, 0]
    terrain = [x, y, hills + rng.uniform(0, 0.1) * rng.random(len(x))]
    poses = [terrain, np.array([np.cos(up) * np.sin(around), np.sin(up), np.cos(up) * np.cos(around)]) / 2,
             [np.where(x > 0, x * np.cos(angle), x), y, np.maximum(x, 0) * np.sin(angle)],
             [0.3 * (x + 1) - 1, y, z + 0.08 * np.sin(pleats * x)]]
    selected = rng.permutation(len(poses))[:rng.integers(1, 4)]
    return set_poses(model, [np.column_stack(list(poses[index])) for index in selected], rng)


def reorder_vertices(model: Model, rng: Random) -> Model:
    """Sorts the vertices by first use, in 30% of calls over shuffled triangles, as in an edited mesh."""
    corners = model.triangles[rng.permutation(len(model.triangles)) if rng.random() < 0.3 else slice(None)]
    order = corners.ravel()[np.sort(np.unique(corners, return_index=True)[1])]
    remap = np.zeros(len(model.points), int)
    remap[order] = np.arange(len(order))
    return model.select_vertices(order, remap[model.triangles])


# The name, generator and asset count of each kind. The name seeds the generator.
STYLISED_KINDS = [
    ("toon", create_toon, 100),
    ("low_polygon", create_low_polygon, 20),
    ("spikes", create_spikes, 10),
    ("shards", create_shards, 16),
    ("resized", create_resized, 60),
    ("other_shape", create_shape_morph, 20),
    ("far_reaching", create_large_displacement, 30),
    ("talking_head", create_talking_head, 30),
    ("fangs", create_fangs, 15),
    ("doubled", create_doubled, 15),
    ("folded_sheet", create_folded_sheet, 20),
]


def generate_assets() -> Iterator[tuple[str, Asset]]:
    for name, create_model, count in STYLISED_KINDS:
        for index in range(count):
            rng = create_rng(index, name)
            model = create_model(rng)
            options = replace(pick_export_options(rng), quantized=bool(rng.random() < 0.15))
            options = replace(options, normal_deltas=True) if create_model is create_doubled else options
            options = (replace(options, offset=(0, 0, 0))
                       if create_model in (create_resized, create_doubled) else options)
            model = reorder_vertices(model, rng) if rng.random() < 0.6 else model
            yield f"{name.replace('_', '-')}-{index}", export_model(model, options)
    for name, (create_lookalike, overrides) in GENERATORS.items():
        rng = create_rng(0, "reordered", name)
        model = reorder_vertices(create_lookalike(shapes.add_distortion(shapes.create_uv_sphere), rng), rng)
        if name not in ("face", "primitives"):
            yield f"reordered-{name}", export_model(model, replace(pick_export_options(rng), **overrides))
