"""Faults that give the copies of a seam vertex different deltas."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..gltf import Array
from ..surface import length
from .morph_mesh import (POSITION, VISIBLE_DISPLACEMENT, Damage, FaultForm, Injector, MorphMesh, Random,
                         TargetSelector, pick_moving_primitive, select_all, select_one)

MIN_TORN_VERTICES = 5
DeltaScales = Callable[[MorphMesh, Random], Array]  # returns the factor on each vertex's delta


def keep_first_copy(mesh: MorphMesh, _: Random) -> Array:
    return np.asarray(mesh.weld_map == np.arange(mesh.vertex_count), float)


def keep_last_copy(mesh: MorphMesh, _: Random) -> Array:
    """A map from source vertex to exported vertex, which each copy overwrites."""
    last = np.zeros(mesh.vertex_count, int)
    np.maximum.at(last, mesh.weld_map, np.arange(mesh.vertex_count))
    return np.asarray(last[mesh.weld_map] == np.arange(mesh.vertex_count), float)


def keep_random_copies(mesh: MorphMesh, rng: Random) -> Array:
    return np.maximum(keep_first_copy(mesh, rng), rng.random(mesh.vertex_count) < 0.5)


def double_copies(mesh: MorphMesh, rng: Random) -> Array:
    return 2 - keep_first_copy(mesh, rng)


def zero_primitive_border(mesh: MorphMesh, rng: Random) -> Array:
    scales = np.ones(mesh.vertex_count)
    if (primitive := pick_moving_primitive(mesh, rng)) is not None:
        vertices = mesh.get_vertices(primitive)
        scales[vertices[np.isin(mesh.weld_map[vertices],
                                mesh.weld_map[np.setdiff1d(mesh.used_vertices, vertices)])]] = 0
    return scales


def zero_primitive(mesh: MorphMesh, rng: Random) -> Array:
    scales = np.ones(mesh.vertex_count)
    if (primitive := pick_moving_primitive(mesh, rng)) is not None:
        scales[mesh.get_vertices(primitive)] = 0
    return scales


def make_injector(compute_scales: DeltaScales, select_targets: TargetSelector = select_all) -> Injector:
    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        scales = compute_scales(mesh, rng)[:, None]

        def is_fault_visible(t: int) -> bool:
            """Whether enough seam gaps grow by a quarter of the target's largest displacement."""
            sound, torn = mesh.get_delta(t), mesh.get_delta(t) * scales
            gap_increase = length(torn - torn[mesh.weld_map]) - length(sound - sound[mesh.weld_map])
            threshold = max(mesh.compute_max_displacement(t) / 4, VISIBLE_DISPLACEMENT * mesh.diagonal)
            return bool(np.sum(gap_increase > threshold) >= MIN_TORN_VERTICES)

        if not (targets := select_targets([t for t in mesh.moving_targets if is_fault_visible(t)], rng)):
            return None
        targets = mesh.moving_targets if select_targets is select_all else targets
        return Damage(targets, {(POSITION, t): mesh.get_delta(t) * scales for t in targets})

    return inject


FORMS = [FaultForm(f"seam-{name}", inject, ("seam-tear", "vertex-remap")) for name, inject in {
    "first-copy": make_injector(keep_first_copy),
    "first-copy-one": make_injector(keep_first_copy, select_one),
    "last-copy": make_injector(keep_last_copy),
    "some-copies": make_injector(keep_random_copies),
    "copies-doubled": make_injector(double_copies),
    "primitive-left-behind": make_injector(zero_primitive, select_one),
    "primitive-border": make_injector(zero_primitive_border),
}.items()]
