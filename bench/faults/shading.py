"""Normals and tangents that do not follow the surface."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..gltf import Array
from ..surface import compute_angle_degrees, length, normalize, vertex_normals
from .morph_mesh import (MIN_VISIBLE_VERTICES, NORMAL, TANGENT, VISIBLE_ANGLE, Damage, FaultForm, Injector,
                         MorphMesh, Random, TargetSelector, pick_moving_primitive, restrict_to_primitive,
                         select_all, select_one, select_some)
from .space import ROTATION_X_90, SHADING_RULES

MIN_ERROR_DEGREES = 25.0  # two smoothing methods seldom differ by more
DeltaModifier = Callable[[MorphMesh, int, str, Random], Array]


def make_scale(factor: float) -> DeltaModifier:
    return lambda mesh, t, attribute, _: factor * mesh.get_delta(t, attribute)


def make_transform(matrix: Array) -> DeltaModifier:
    return lambda mesh, t, attribute, _: mesh.get_delta(t, attribute) @ matrix


def normalize_deltas(mesh: MorphMesh, t: int, attribute: str, _: Random) -> Array:
    """Simulates a writer that normalizes every NORMAL or TANGENT accessor, including deltas."""
    return normalize(mesh.get_delta(t, attribute))


def copy_next_target(mesh: MorphMesh, t: int, attribute: str, _: Random) -> Array:
    targets = mesh.find_rotating_targets(attribute)
    return mesh.get_delta(targets[(targets.index(t) + 1) % len(targets)], attribute)


def copy_position_deltas(mesh: MorphMesh, t: int, _: str, __: Random) -> Array:
    return mesh.get_delta(t)


def shuffle_deltas(mesh: MorphMesh, t: int, attribute: str, rng: Random) -> Array:
    return rng.permutation(mesh.get_delta(t, attribute))


def add_static_noise(mesh: MorphMesh, t: int, attribute: str, rng: Random) -> Array:
    is_static = (length(mesh.get_delta(t)) == 0)[:, None]
    noisy = normalize(mesh.get_posed(t, attribute)
                      + 0.4 * rng.normal(size=(mesh.vertex_count, 3))) - mesh.get_rest(attribute)
    return np.where(is_static, noisy, mesh.get_delta(t, attribute))


def make_injector(attribute: str, modify: DeltaModifier,
                  select_targets: TargetSelector = select_all, degrees: float = MIN_ERROR_DEGREES,
                  in_one_primitive: bool = False, dropped: bool = False) -> Injector:
    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        primitive = pick_moving_primitive(mesh, rng) if in_one_primitive else None
        if in_one_primitive and (primitive is None
                                 or (dropped and len(mesh.vertex_blocks) < len(mesh.primitives))):
            return None
        deltas = {t: restrict_to_primitive(mesh, primitive,
                                           modify(mesh, t, attribute, rng), mesh.get_delta(t, attribute))
                  for t in select_targets(mesh.find_rotating_targets(attribute), rng)}
        if not any(mesh.is_shading_different(t, attribute, delta, degrees) for t, delta in deltas.items()):
            return None
        targets = list(range(mesh.target_count)) if dropped and select_targets is select_all else list(deltas)
        return Damage(targets, {(attribute, t): None if dropped else deltas[t] for t in targets},
                      primitive=primitive)

    return inject


def make_rest_normal_injector(weight: float, select_targets: TargetSelector = select_one,
                              deltas: str = "kept") -> Injector:
    """Simulates an export with targets at `weight`. `deltas` is "kept", "rebased" or "dropped"."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        if not (active_targets := select_targets(mesh.find_rotating_targets(NORMAL), rng)):
            return None
        rest = normalize(mesh.get_rest(NORMAL)
                         + weight * sum(mesh.get_delta(t, NORMAL) for t in active_targets))
        geometric_normals = vertex_normals(mesh.base, mesh.triangles)
        worse = (compute_angle_degrees(rest, geometric_normals)
                 > compute_angle_degrees(mesh.get_rest(NORMAL), geometric_normals) + VISIBLE_ANGLE)
        if worse.sum() < MIN_VISIBLE_VERTICES or mesh.areas[worse].sum() < 0.01 * mesh.areas.sum():
            return None
        if length(rest[mesh.used_vertices]).min() < 0.5:
            return None
        damage = Damage(list(range(mesh.target_count)), rest_normals=rest)
        for t in damage.targets if deltas != "kept" else ():
            damage.deltas[NORMAL, t] = mesh.get_posed(t, NORMAL) - rest if deltas == "rebased" else None
        return damage

    return inject


def require_shading(attribute: str, inject: Injector) -> Injector:
    """Skips a mesh whose materials ignore `attribute`, since no fault in it would be visible."""
    return lambda mesh, rng: inject(mesh, rng) if mesh.is_shaded_by(attribute) else None


def create_missing_forms(attribute: str) -> list[FaultForm]:
    attribute_name = attribute.lower()

    def make_zero_injector(select_targets: TargetSelector, in_one_primitive: bool = False,
                           dropped: bool = False) -> Injector:
        return make_injector(attribute, make_scale(0), select_targets, VISIBLE_ANGLE,
                             in_one_primitive, dropped)

    return [FaultForm(f"{attribute_name}s-{name}", inject, (f"missing-{attribute_name}-deltas",))
            for name, inject in {
                "dropped": make_zero_injector(select_all, dropped=True),
                "dropped-one": make_zero_injector(select_one, dropped=True),
                "dropped-primitive": make_zero_injector(select_all, in_one_primitive=True, dropped=True),
                "zeroed": make_zero_injector(select_all),
                "zeroed-one": make_zero_injector(select_one),
                "zeroed-some": make_zero_injector(select_some),
                "zeroed-primitive": make_zero_injector(select_all, in_one_primitive=True),
            }.items()]


def create_wrong_forms(attribute: str) -> list[FaultForm]:
    attribute_name = attribute.lower()
    rule = (f"wrong-{attribute_name}-deltas",)
    wrong_or_missing = (*rule, f"missing-{attribute_name}-deltas")
    forms = [
        ("negated", make_injector(attribute, make_scale(-1)), rule),
        ("negated-one", make_injector(attribute, make_scale(-1), select_one), rule),
        ("negated-primitive", make_injector(attribute, make_scale(-1), in_one_primitive=True), rule),
        ("x100", make_injector(attribute, make_scale(100)), rule),
        ("x0.01", make_injector(attribute, make_scale(0.01)), wrong_or_missing),
        ("normalised", make_injector(attribute, normalize_deltas), rule),
        ("z-up", make_injector(attribute, make_transform(ROTATION_X_90)), rule),
        ("x-mirrored", make_injector(attribute, make_transform(np.diag([-1.0, 1, 1]))), rule),
        ("of-another", make_injector(attribute, copy_next_target, select_one), rule),
        ("off-by-one-target", make_injector(attribute, copy_next_target), (*rule, "target-order")),
        ("are-positions", make_injector(attribute, copy_position_deltas), wrong_or_missing),
        ("shuffled", make_injector(attribute, shuffle_deltas), (*rule, "vertex-remap")),
        ("noise-where-still", make_injector(attribute, add_static_noise, select_one), rule),
    ]
    return [FaultForm(f"{attribute_name}s-{name}", require_shading(attribute, inject), rules, SHADING_RULES)
            for name, inject, rules in forms]


REST_FORMS = [FaultForm(f"rest-normals-{name}", require_shading(NORMAL, inject),
                        ("wrong-rest-normals",), also)
              for name, inject, also in [
                  ("of-pose", make_rest_normal_injector(1), SHADING_RULES),
                  ("of-pose-rebased", make_rest_normal_injector(1, deltas="rebased"), SHADING_RULES[1:]),
                  ("of-pose-no-deltas", make_rest_normal_injector(1, deltas="dropped"), SHADING_RULES[1:]),
                  ("of-part-pose", make_rest_normal_injector(0.6, deltas="rebased"), SHADING_RULES[1:]),
                  ("of-mix", make_rest_normal_injector(0.7, select_some, "rebased"), SHADING_RULES[1:]),
              ]]
MISSING_NORMAL_FORMS, MISSING_TANGENT_FORMS = create_missing_forms(NORMAL), create_missing_forms(TANGENT)
WRONG_NORMAL_FORMS, WRONG_TANGENT_FORMS = create_wrong_forms(NORMAL), create_wrong_forms(TANGENT)
