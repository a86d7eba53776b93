"""Faults that store absolute values instead of deltas."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..gltf import Array
from ..surface import create_rotation, normalize, subtract_centroid, sum_squares
from .morph_mesh import (NORMAL, POSITION, Damage, FaultForm, Injector, MorphMesh, Random, TargetSelector,
                         find_moving_targets, pick_moving_primitive, restrict_to_primitive, select_all,
                         select_one, select_some)

# An encoder maps a sound delta to the stored one.
EncoderFactory = Callable[[MorphMesh, Random], Callable[[Array], Array]]


def is_fault_visible(mesh: MorphMesh, target: int) -> bool:
    """False if the delta is a uniform scale, which remains one when the base is added, or if it is larger
    than the base.
    """
    base = subtract_centroid(mesh.base[mesh.used_vertices])
    delta = subtract_centroid(mesh.get_delta(target)[mesh.used_vertices])
    scale = (base * delta).sum() / max((base * base).sum(), 1e-30)
    residual = sum_squares(delta - scale * base)
    return (sum_squares(delta) < sum_squares(base)
            and residual > max(0.01 * sum_squares(delta), 1e-12 * sum_squares(base)))


def make_base_encoder(factor: float) -> EncoderFactory:
    """The encoder adds `factor` times the base positions."""
    return lambda mesh, _: lambda delta: delta + factor * mesh.base


def create_offset_encoder(mesh: MorphMesh, rng: Random) -> Callable[[Array], Array]:
    """Simulates a quantizer that recentered the base after the absolute targets were written."""
    offset = rng.normal(size=3) * mesh.diagonal
    return lambda delta: delta + mesh.base + offset


def make_world_space_encoder(degrees: float, scale: float) -> EncoderFactory:
    """Simulates targets that were read with the node's transform applied."""

    def create_encoder(mesh: MorphMesh, rng: Random) -> Callable[[Array], Array]:
        matrix = scale * create_rotation(np.array([1.0, 0, 0]), np.radians(degrees))
        translation = np.array([0, rng.uniform(1, 5), 0]) * mesh.diagonal * scale
        return lambda delta: (mesh.base + delta) @ matrix + translation

    return create_encoder


def make_position_injector(select_targets: TargetSelector,
                           create_encoder: EncoderFactory = make_base_encoder(1), with_normals: bool = False,
                           in_one_primitive: bool = False) -> Injector:
    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        primitive = pick_moving_primitive(mesh, rng) if in_one_primitive else None
        if ((in_one_primitive and primitive is None)
                or (with_normals and not mesh.find_rotating_targets(NORMAL))):
            return None
        targets = select_targets([t for t in find_moving_targets(mesh, primitive)
                                  if is_fault_visible(mesh, t)], rng)
        if not targets:
            return None
        damage = Damage(list(range(mesh.target_count))
                        if select_targets is select_all else targets, primitive=primitive)
        encode = create_encoder(mesh, rng)
        for t in damage.targets:
            damage.deltas[POSITION, t] = restrict_to_primitive(mesh, primitive, encode(mesh.get_delta(t)),
                                                               mesh.get_delta(t))
            if with_normals and mesh.has_delta(NORMAL, t):
                damage.deltas[NORMAL, t] = mesh.get_posed(t, NORMAL)
        return damage

    return inject


def make_normal_injector(select_targets: TargetSelector, factor: float = 1, renormalize: bool = False,
                         include_static: bool = False, in_one_primitive: bool = False) -> Injector:
    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        primitive = pick_moving_primitive(mesh, rng) if in_one_primitive else None
        targets = select_targets(mesh.find_rotating_targets(NORMAL), rng)
        if not targets or (in_one_primitive and primitive is None):
            return None
        damage = Damage(list(range(mesh.target_count)) if include_static else targets, primitive=primitive)
        for t in damage.targets:
            stored = mesh.get_delta(t, NORMAL) + factor * mesh.get_rest(NORMAL)
            stored = normalize(stored) if renormalize else stored
            damage.deltas[NORMAL, t] = restrict_to_primitive(mesh, primitive, stored,
                                                             mesh.get_delta(t, NORMAL))
        return damage

    return inject


ABSOLUTE_RULES, WORLD_SPACE_RULES = ("absolute-positions",), ("absolute-positions", "delta-space")
POSITION_FORMS = [
    FaultForm("absolute-one", make_position_injector(select_one), ABSOLUTE_RULES),
    FaultForm("absolute-some", make_position_injector(select_some), ABSOLUTE_RULES),
    FaultForm("absolute-all", make_position_injector(select_all), ABSOLUTE_RULES),
    FaultForm("absolute-one-with-normals", make_position_injector(select_one, with_normals=True),
              ABSOLUTE_RULES, ("absolute-normals",)),
    FaultForm("absolute-all-with-normals", make_position_injector(select_all, with_normals=True),
              ABSOLUTE_RULES, ("absolute-normals",)),
    FaultForm("absolute-twice-one", make_position_injector(select_one, make_base_encoder(2)), ABSOLUTE_RULES),
    FaultForm("absolute-twice-all", make_position_injector(select_all, make_base_encoder(2)), ABSOLUTE_RULES),
    FaultForm("absolute-subtracted-one",
              make_position_injector(select_one, make_base_encoder(-1)), ABSOLUTE_RULES),
    FaultForm("absolute-subtracted-all",
              make_position_injector(select_all, make_base_encoder(-1)), ABSOLUTE_RULES),
    FaultForm("absolute-recentred-one",
              make_position_injector(select_one, create_offset_encoder), ABSOLUTE_RULES),
    FaultForm("absolute-recentred-all",
              make_position_injector(select_all, create_offset_encoder), ABSOLUTE_RULES, ("stray-delta",)),
    FaultForm("absolute-primitive-one",
              make_position_injector(select_one, in_one_primitive=True), ABSOLUTE_RULES),
    FaultForm("absolute-primitive-all",
              make_position_injector(select_all, in_one_primitive=True), ABSOLUTE_RULES),
    FaultForm("absolute-world-turned", make_position_injector(select_all, make_world_space_encoder(90, 1)),
              WORLD_SPACE_RULES, ("stray-delta",)),
    FaultForm("absolute-world-scaled", make_position_injector(select_all, make_world_space_encoder(0, 100)),
              WORLD_SPACE_RULES, ("stray-delta",)),
]
NORMAL_FORMS = [FaultForm(f"absolute-normals-{name}", inject, ("absolute-normals",)) for name, inject in {
    "one": make_normal_injector(select_one),
    "some": make_normal_injector(select_some),
    "all": make_normal_injector(select_all, include_static=True),
    "renormalised": make_normal_injector(select_all, renormalize=True),
    "twice": make_normal_injector(select_all, 2),
    "subtracted": make_normal_injector(select_all, -1),
    "primitive": make_normal_injector(select_all, in_one_primitive=True),
}.items()]
