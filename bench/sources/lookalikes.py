"""Seeded sound assets that resemble faults. Each generator builds a model from a base shape."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterator

import numpy as np

from ..cases import create_rng
from ..faults.morph_mesh import Random
from ..gltf import Array, Asset
from ..surface import compute_weld_map, create_rotation, length, normalize, vertex_normals
from . import shapes
from .model import ExportOptions, Model, export_model
from .shapes import TAU, ShapeGenerator, create_patch, join_models, sample_wave_field

ModelGenerator = Callable[[ShapeGenerator, Random], Model]


def compute_falloff(points: Array, center: Array, radius: float) -> Array:
    return (1 - (length(points - center) / radius) ** 2).clip(0)[:, None] ** 2


def apply_brush_stroke(points: Array, rng: Random, radius: float = 0.6) -> Array:
    """Returns `points` after one random stroke of a soft grab brush."""
    displacement = normalize(rng.normal(size=3)) * radius * rng.uniform(0.2, 0.45)
    return points + compute_falloff(points, points[rng.integers(len(points))], radius) * displacement


def set_poses(model: Model, poses: list[Array], rng: Random, stroke_count: int = 0) -> Model:
    """Sets the model's targets to `poses` plus `stroke_count` brush strokes, in random order."""
    poses = poses + [apply_brush_stroke(model.points, rng, rng.uniform(0.4, 0.9))
                     for _ in range(stroke_count)]
    model.poses = {f"Key {n}": poses[index] for n, index in enumerate(rng.permutation(len(poses)), 1)}
    return model


def set_frames(model: Model, rng: Random, compute_frame: Callable[[float], Array]) -> Model:
    count = int(rng.integers(5, 14))
    model.poses = {f"frame_{index:03}": compute_frame((index + 1) / count) for index in range(count)}
    model.is_flipbook = True
    return model


def compute_smooth_normals(model: Model) -> Array:
    return vertex_normals(model.points, model.triangles, compute_weld_map(model.points))


def create_sculpt(create_shape: ShapeGenerator, rng: Random) -> Model:
    return set_poses(create_shape(rng), [], rng, int(rng.integers(3, 9)))


def create_face(create_shape: ShapeGenerator, rng: Random) -> Model:
    """Mirror pairs, directional names, names with two sides, and an empty target, in a random orientation."""
    model = create_shape(rng)
    points, facing = model.points, np.array([[1, 1, 1], [-1, 1, -1], [-1, 1, 1]])[rng.integers(3)]

    def displace(position: tuple[float, float], displacement: tuple[float, float, float], side: int,
                 radius: float) -> Array:
        brush_position = np.array([side * position[0], position[1], 0.8]) * facing
        center = points[np.argmin(length(points - brush_position))]
        return points + compute_falloff(points, center,
                                        radius) * np.array(displacement) * [side, 1, 1] * facing

    for side, side_name, letter, other in ((1, "Left", "L", "R"), (-1, "Right", "R", "L")):
        model.poses |= {
            f"browDown{side_name}": displace((0.4, 0.5), (0, -0.1, 0.03), side, 0.35),
            f"eyeBlink{side_name}": displace((0.4, 0.25), (0, -0.09, 0.06), side, 0.3),
            f"cheekSquint{side_name}": displace((0.5, 0), (0, 0.08, 0.08), side, 0.35),
            f"mouthSmile{side_name}": displace((0.35, -0.35), (0.1, 0.1, -0.03), side, 0.35),
            f"mouthFrown{side_name}": displace((0.35, -0.45), (0.02, -0.1, 0.04), side, 0.35),
            f"jaw{side_name}": displace((0, -0.7), (0.15, 0, 0), side, 0.6),
            f"Eye_{letter}_Look_{other}": displace((0.4, 0.25), (-0.06, 0, 0), side, 0.3),
        }
    model.poses |= {"jawOpen": displace((0, -0.7), (0, -0.25, -0.05), 1, 0.7), "tongueOut": points}
    return model


def create_scalings(create_shape: ShapeGenerator, rng: Random) -> Model:
    """Scales on one to three axes, except uniformly by 2 or 3, which equals an empty absolute target."""
    model, poses = create_shape(rng), []
    for axes in rng.integers(1, 4, rng.integers(1, 4)):
        factors = np.ones(3)
        factors[rng.permutation(3)[:axes]] = rng.choice([0.25, 0.5, 1.5, 2.5, 4] + [2, 3] * int(axes < 3))
        poses.append(model.points * factors)
    return set_poses(model, poses, rng, int(rng.integers(0, 3)))


def create_flattened(create_shape: ShapeGenerator, rng: Random) -> Model:
    model = create_shape(rng)
    factors = np.roll([1, 1, rng.choice([0.001, 0.05])], rng.integers(3))
    return set_poses(model, [model.points * factors], rng, int(rng.integers(0, 3)))


def create_inflation(create_shape: ShapeGenerator, rng: Random) -> Model:
    model = create_shape(rng)
    inflated = (model.points * rng.uniform(1.3, 1.8) + compute_smooth_normals(model) * 0.1
                + 0.05 * sample_wave_field(model.points, rng))
    return set_poses(model, [inflated, model.points + 0.08 * compute_smooth_normals(model)], rng,
                     int(rng.integers(0, 3)))


def create_near_sphere(_: ShapeGenerator, rng: Random) -> Model:
    """The base positions, the normals and the inflation deltas are all nearly parallel."""
    model = (shapes.create_uv_sphere, shapes.create_cube_sphere)[rng.integers(2)](rng)
    points = model.points
    poses = [points * (1 + rng.uniform(0.1, 0.6) + 0.15 * sample_wave_field(points, rng)[:, :1])
             for _ in range(2)]
    return set_poses(model, [*poses, points @ create_rotation(rng.normal(size=3), 0.5)], rng, 1)


def create_growth(create_shape: ShapeGenerator, rng: Random) -> Model:
    """The base is scaled to nearly zero, and the targets restore its size."""
    model = create_shape(rng)
    grown = [model.points, apply_brush_stroke(model.points, rng)]
    model.points = model.points * rng.choice([0.001, 0.02, 0.1])
    return set_poses(model, grown[:rng.integers(1, 3)], rng)


def create_hidden_part(create_shape: ShapeGenerator, rng: Random) -> Model:
    """One target collapses a part, or everything, to a point or to the origin."""
    body, part = create_shape(rng), create_shape(rng)
    part.points = part.points * 0.4 + [0, 1.5, 0]
    model = join_models([body, part])
    hidden = model.points.copy()
    hidden[rng.choice([0, len(body.points), len(body.points)]):] = [0, rng.choice([0, 1.5]), 0]
    return set_poses(model, [hidden], rng, 3)


def create_tiles(_: ShapeGenerator, rng: Random) -> Model:
    """Tiles that touch at rest and separate rigidly."""
    side, cells = int(rng.integers(3, 7)), int(rng.integers(1, 4))
    pieces = [create_patch(cells, cells, lambda u, v: ((u + x) * 2 / side - 1, (v + y) * 2 / side - 1, 0 * u))
              for x in range(side) for y in range(side)]
    spread = [p.points + 0.4 * p.points.mean(0) for p in pieces]
    lifted = [p.points + [0, 0, rng.uniform(0, 0.4)] for p in pieces]
    poses = [np.concatenate(spread), np.concatenate(lifted)]
    return set_poses(join_models(pieces), poses[:rng.integers(1, 3)], rng)


def create_lips(_: ShapeGenerator, rng: Random) -> Model:
    """Two rows of vertices that coincide at rest and separate intentionally."""
    columns = int(rng.integers(12, 24))
    lower, upper = (create_patch(columns, 6, lambda u, v: (2 * u - 1, v + y, 0.4 * np.sin(np.pi * u)))
                    for y in (-1, 0))
    model = join_models([lower, upper])
    is_lower = (np.arange(len(model.points)) < len(lower.points))[:, None]
    opening = compute_falloff(model.points, np.array([0, 0, 0.4]),
                              0.7) * np.where(is_lower, -0.25, 0.06) * [0, 1, 0]
    model = set_poses(model, [], rng, 3)
    model.poses |= {"aa": model.points + opening, "oh": model.points + 0.6 * opening}
    return model


def create_cartoon_eyes(_: ShapeGenerator, rng: Random) -> Model:
    """Flat discs of a few long triangles, which blink to a line, arch, or come out from behind."""
    eyes = [shapes.create_disc(int(rng.integers(8, 28)), int(rng.integers(1, 3))) for _ in range(4)]
    centers = np.concatenate([np.tile([(-0.5, 0.5)[n % 2], 0, 0.01 * (n // 2)], (len(eye.points), 1))
                              for n, eye in enumerate(eyes)])
    for index, eye in enumerate(eyes):
        eye.points = eye.points * (0.3, 0.12)[index // 2]
    model = join_models(eyes)
    local_points, model.points = model.points, model.points + centers
    arch = local_points * [1, 0.15, 1] + np.outer(0.15 - 2 * local_points[:, 0] ** 2, [0, 1, 0])
    blink = np.where(centers[:, :1] > 0, local_points * [1, 0.03, 1], local_points)
    poses = [local_points * [1.1, 0.03, 1], blink, arch, local_points * 1.4, local_points + [0, 0, -0.3]]
    return set_poses(model, [pose + centers for pose in poses], rng)


def create_fan(_: ShapeGenerator, rng: Random) -> Model:
    model = shapes.create_disc(int(rng.integers(60, 160)), 1)
    hub = (length(model.points) == 0)[:, None]
    pleats = np.cos(np.arctan2(model.points[:, 0], model.points[:, 1]) * rng.integers(4, 15))[:, None] * ~hub
    return set_poses(model, [model.points + hub * [0, 0, 0.8], model.points + pleats * [0, 0, 0.1]], rng, 1)


def create_hair_cards(_: ShapeGenerator, rng: Random) -> Model:
    """Many narrow strips, each with its own random bend."""
    cards = [create_patch(1, int(rng.integers(2, 7)),
                          lambda u, v: (0.08 * u, 0.6 - 1.2 * v, 0.4 + 0.3 * v ** 0.5))
             for _ in range(rng.integers(25, 70))]
    for card in cards:
        card.points = card.points * rng.uniform(0.8, 1.2) @ create_rotation(np.eye(3)[1], rng.uniform(0, TAU))

    def apply_wind(wind: Array, jitter: float) -> Array:
        return np.concatenate([c.points + (c.points[0, 1] - c.points[:, 1:2]) ** 2
                               * (wind + jitter * rng.normal(size=3)) for c in cards])

    return set_poses(join_models(cards),
                     [apply_wind(0.12 * rng.normal(size=3), jitter) for jitter in (0, 0.03, 0.08)], rng, 1)


def create_thin_sheet(_: ShapeGenerator, rng: Random) -> Model:
    """Two nearly coincident layers, bent by far more than their distance."""
    front = shapes.create_sheet(rng)
    back = replace(front, points=front.points - [0, 0, 0.004], triangles=front.triangles[:, ::-1])
    model = join_models([front, back])
    x, y, z = model.points.T

    def curl(radius: float) -> Array:
        distance = radius - z
        return np.column_stack([distance * np.sin(x / radius), y, radius - distance * np.cos(x / radius)])

    return set_poses(model, [curl(rng.uniform(0.4, 1)), curl(-rng.uniform(0.7, 2))], rng, 2)


def create_noise(create_shape: ShapeGenerator, rng: Random) -> Model:
    """Each welded vertex moves along its normal by an independent random distance."""
    model = create_shape(rng)
    heights = [rng.normal(size=(len(model.points), 1))[compute_weld_map(model.points)]
               * rng.uniform(0.01, 0.05) for _ in range(rng.integers(1, 4))]
    return set_poses(model, [model.points + compute_smooth_normals(model) * h for h in heights], rng,
                     int(rng.integers(2)))


def create_fang(create_shape: ShapeGenerator, rng: Random) -> Model:
    """One welded vertex has a large displacement, and the other targets are small or empty."""
    model = create_shape(rng)
    weld_map = compute_weld_map(model.points)
    tip = (weld_map == weld_map[rng.choice(model.triangles.ravel())])[:, None]
    poses = [model.points + tip * compute_smooth_normals(model) * 0.5,
             apply_brush_stroke(model.points, rng, 0.25)]
    return set_poses(model, poses + [model.points] * int(rng.integers(0, 9)), rng)


def create_one_target(create_shape: ShapeGenerator, rng: Random) -> Model:
    model = create_shape(rng)
    return set_poses(model,
                     [apply_brush_stroke(model.points, rng, 0.35), model.points][:rng.integers(1, 3)], rng)


def create_coarse(_: ShapeGenerator, rng: Random) -> Model:
    model = create_patch(int(rng.integers(4, 7)), 4,
                         lambda u, v: (np.sin(TAU * u), 2 * v - 1, np.cos(TAU * u)))
    return set_poses(model,
                     [model.points + 0.2 * sample_wave_field(model.points, rng) for _ in range(3)], rng)


def create_rigid(create_shape: ShapeGenerator, rng: Random) -> Model:
    """Translations and rotations, as of a door or an eyeball."""
    model = create_shape(rng)
    translations = [model.points + rng.normal(size=3) * rng.choice([0.2, 3])
                    for _ in range(rng.integers(1, 4))]
    rotations = [model.points @ create_rotation(rng.normal(size=3), rng.uniform(0.3, 1.5))
                 for _ in range(rng.integers(3))]
    return set_poses(model, translations + rotations, rng)


def create_swimmer(create_shape: ShapeGenerator, rng: Random) -> Model:
    model = create_shape(rng)
    points, speed, angle = model.points, rng.choice([0, 2]), rng.uniform(0, 2.5)

    def compute_frame(time: float) -> Array:
        bent = points + np.outer(np.sin(2 * points[:, 1] + TAU * time), [0.25, 0, 0])
        return bent @ create_rotation(np.array([0.2, 1, 0]), angle * time) + [0, 0, speed * time]

    return set_frames(model, rng, compute_frame)


def create_flag(_: ShapeGenerator, rng: Random) -> Model:
    """A flat mesh that ripples, and may travel many times its size."""
    model = shapes.create_sheet(rng)
    (x, y), travel, ripples = model.points.T[:2], rng.choice([0, 12]), rng.uniform(3, 7)
    return set_frames(model, rng, lambda t: np.column_stack(
        [x + travel * t, y - 0.05 * (x + 1) ** 2, 0.12 * (x + 1) * np.sin(ripples * x + y - TAU * t)]))


def create_distant_bake(create_shape: ShapeGenerator, rng: Random) -> Model:
    """Every frame lies far from a base that the clip never shows."""
    model = create_swimmer(create_shape, rng)
    offset = normalize(rng.normal(size=3)) * rng.uniform(3, 30)
    model.poses = {name: pose + offset for name, pose in model.poses.items()}
    return model


# Each kind's generator and fixed export options; the other options are random. The key seeds the generator.
GENERATORS: dict[str, tuple[ModelGenerator, dict[str, object]]] = {
    "face": (create_face, {}),
    "scalings": (create_scalings, {}),
    "flattened": (create_flattened, {}),
    "swelling": (create_inflation, {}),
    "near-sphere": (create_near_sphere, {}),
    "growth": (create_growth, {}),
    "hidden-part": (create_hidden_part, {}),
    "tiles": (create_tiles, {}),
    "lips": (create_lips, {}),
    "cartoon-eyes": (create_cartoon_eyes, {}),
    "fan": (create_fan, {}),
    "hair-cards": (create_hair_cards, {}),
    "thin-sheet": (create_thin_sheet, {}),
    "fang": (create_fang, {}),
    "one-target": (create_one_target, {}),
    "coarse": (create_coarse, {}),
    "rigid": (create_rigid, {}),
    "swimmer": (create_swimmer, {}),
    "flag": (create_flag, {}),
    "noise": (create_noise, {"normal_deltas": True}),
    "distant-bake": (create_distant_bake, {"clip": True}),
    "flat-shaded": (create_sculpt, {"flat": True}),
    "far-from-origin": (create_sculpt, {"offset": (300, 20, -800), "scale": 1}),
    "quantised": (create_sculpt, {"quantized": True}),
    "primitives": (create_face, {"primitives": 3}),
    "tangents": (create_sculpt, {"tangents": True, "normal_deltas": True}),
}
SHAPES: dict[str, list[ShapeGenerator]] = {
    "fit": [shapes.add_distortion(shapes.create_uv_sphere), shapes.create_vase, shapes.create_box],
    "held-out": [shapes.add_distortion(shapes.create_cube_sphere), shapes.create_capsule,
                 shapes.add_distortion(shapes.create_torus)],
}


def pick_export_options(rng: Random) -> ExportOptions:
    def sample_bool(probability: float) -> bool:
        return bool(rng.random() < probability)

    scale = float(rng.choice([0.1, 1, 1, 50]))
    return ExportOptions(normal_deltas=sample_bool(0.65), tangents=sample_bool(0.15),
                         flat=sample_bool(0.08), smooth_seams=sample_bool(0.7), primitives=2
                         if sample_bool(0.25) else 1, shared_vertices=sample_bool(0.3), scale=scale,
                         offset=(0, float(rng.choice([0, 1, 10])) * scale, 0), names=sample_bool(0.85),
                         clip=sample_bool(0.7))


def generate_assets(split: str, count_per_kind: int) -> Iterator[tuple[str, Asset]]:
    for name, (create_model, overrides) in GENERATORS.items():
        for index in range(count_per_kind):
            rng = create_rng(index, split, name)
            create_shape = (shapes.create_uv_sphere if create_model is create_face
                            else SHAPES[split][rng.integers(len(SHAPES[split]))])
            yield f"{name}-{index}", export_model(create_model(create_shape, rng), ExportOptions(
                **{**vars(pick_export_options(rng)), **overrides}))
