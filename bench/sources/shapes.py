"""Base surfaces of about unit radius. Periodic ones have a UV seam."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..faults.morph_mesh import Random
from ..gltf import Array
from ..surface import normalize
from .model import Model

ShapeGenerator = Callable[[Random], Model]
TAU = 2 * np.pi


def create_patch(columns: int, rows: int,
                 evaluate: Callable[[Array, Array], tuple[Array, Array, Array]]) -> Model:
    """Tessellates the parametric surface `evaluate(u, v)`, without degenerate triangles."""
    u, v = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1)))
    points = np.column_stack(evaluate(u, v)).round(9) + 0.0  # so that the two sides of a seam coincide
    a = (np.arange(rows)[:, None] * (columns + 1) + np.arange(columns)).ravel()
    triangles = (a[:, None] + [0, 1, columns + 2, 0, columns + 2, columns + 1]).reshape(-1, 3)
    corners = points[triangles]
    has_area = np.any(corners != np.roll(corners, 1, axis=1), axis=2).all(1)
    return Model(points, triangles[has_area], np.column_stack([u, v]))


def join_models(models: list[Model]) -> Model:
    starts = np.cumsum([0, *(len(model.points) for model in models)])
    return Model(np.concatenate([model.points for model in models]),
                 np.concatenate([model.triangles + start for model, start in zip(models, starts)]),
                 np.concatenate([model.uv for model in models if model.uv is not None]))


def create_lathe(rng: Random, radius: Callable[[Array], Array], height: Callable[[Array], Array]) -> Model:
    return create_patch(int(rng.integers(12, 32)), int(rng.integers(10, 24)),
                        lambda u, v: (radius(v) * np.sin(TAU * u), height(v), radius(v) * np.cos(TAU * u)))


def sample_wave_field(points: Array, rng: Random, frequency: float = 2) -> Array:
    """A smooth random vector field of about unit size."""
    return np.asarray(np.sin(points @ rng.normal(size=(3, 4)) * frequency + rng.uniform(0, TAU, 4))
                      @ rng.normal(size=(4, 3)) / 2)


def create_uv_sphere(rng: Random) -> Model:
    return create_lathe(rng, lambda v: np.sin(np.pi * v), lambda v: -np.cos(np.pi * v))


def create_vase(rng: Random) -> Model:
    frequency = rng.uniform(4, 9)
    return create_lathe(rng, lambda v: 0.5 + 0.2 * np.sin(frequency * v), lambda v: 2 * v - 1)


def create_capsule(rng: Random) -> Model:
    return create_lathe(rng, lambda v: 0.4 * np.sin(np.pi * v).round(9) ** 0.4, lambda v: -np.cos(np.pi * v))


def create_torus(rng: Random) -> Model:
    return create_lathe(rng, lambda v: 0.7 + 0.3 * np.cos(TAU * v), lambda v: 0.3 * np.sin(TAU * v))


def create_box(rng: Random) -> Model:
    cells = int(rng.integers(4, 10))
    sides = [create_patch(cells, cells, lambda u, v: (2 * u - 1, 2 * v - 1, np.ones_like(u)))
             for _ in range(6)]
    for index, side in enumerate(sides):
        side.points = np.roll(side.points * ([1, 1, 1] if index < 3 else [-1, 1, -1]), index, axis=1) * 0.7
    return join_models(sides)


def create_cube_sphere(rng: Random) -> Model:
    """A box projected onto a sphere: six UV charts and no poles."""
    model = create_box(rng)
    model.points = normalize(model.points).round(9)
    return model


def add_distortion(create_shape: ShapeGenerator) -> ShapeGenerator:
    def create_distorted(rng: Random) -> Model:
        model = create_shape(rng)
        model.points = (model.points
                        + 0.12 * sample_wave_field(model.points, rng, 1.5)) * rng.uniform(0.6, 1.1, 3)
        return model

    return create_distorted


def create_sheet(rng: Random) -> Model:
    width = rng.uniform(0.3, 1)
    return create_patch(int(rng.integers(10, 28)), int(rng.integers(10, 20)),
                        lambda u, v: (2 * u - 1, width * (2 * v - 1), 0 * u))


def create_disc(segments: int, rings: int) -> Model:
    return create_patch(segments, rings, lambda u, v: (v * np.sin(TAU * u), v * np.cos(TAU * u), 0 * u))
