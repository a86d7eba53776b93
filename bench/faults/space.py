"""Faults that offset, scale or rotate the deltas, or that invert the mesh."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..gltf import Array
from ..surface import (compute_angle_degrees, compute_face_normals, compute_signed_volume, create_rotation,
                       length, normalize, vertex_normals)
from .morph_mesh import (MIN_VISIBLE_VERTICES, NORMAL, POSITION, TANGENT, VISIBLE_ANGLE, Damage, FaultForm,
                         Injector, MorphMesh, Random, TargetSelector, is_significantly_different,
                         pick_moving_primitive, restrict_to_primitive, sample_targets, select_all, select_one,
                         select_some)

OffsetGenerator = Callable[[MorphMesh, Random], Array]
SHADING_RULES = ("wrong-normal-deltas", "wrong-tangent-deltas")
ROTATION_X_90 = create_rotation(np.array([1.0, 0, 0]), np.pi / 2).round()


def make_random_offset(diagonal_fraction: float) -> OffsetGenerator:
    return lambda mesh, rng: normalize(rng.normal(size=3)) * diagonal_fraction * mesh.diagonal


def compute_origin_offset(mesh: MorphMesh, _: Random) -> Array:
    return np.array([0, max(np.ptp(mesh.base[mesh.used_vertices, 1]), 0.1 * mesh.diagonal) / 2, 0])


def compute_basis_edit_offset(mesh: MorphMesh, rng: Random) -> Array:
    """Simulates a basis that was sculpted after the targets, so that each target undoes the edit."""
    distances = length(mesh.base - mesh.base[rng.choice(mesh.used_vertices)])
    falloff = 1 - (distances / (0.25 * mesh.diagonal)) ** 2
    return falloff.clip(0)[:, None] ** 2 * make_random_offset(0.06)(mesh, rng)


def is_flipbook(mesh: MorphMesh) -> bool:
    """Whether the animated weights always sum to 1, so that the base is never displayed."""
    doc = mesh.asset.doc
    outputs = [clip["samplers"][channel["sampler"]]["output"]
               for clip in doc.get("animations", []) for channel in clip["channels"]
               if "node" in channel["target"]
               and doc["nodes"][channel["target"]["node"]].get("mesh") == mesh.index]
    totals = [mesh.asset.values(output).reshape(-1, mesh.target_count).sum(1) for output in outputs]
    return bool(totals) and all(abs(total - 1).max() < 0.02 for total in totals)


def make_offset_injector(generate_offset: OffsetGenerator, in_one_primitive: bool = False) -> Injector:
    """Adds one offset to all targets. Requires three local targets, since whole poses may have any offset."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        primitive = pick_moving_primitive(mesh, rng) if in_one_primitive else None
        if (len(mesh.local_targets) < max(3, len(mesh.moving_targets) / 2)
                or (in_one_primitive and primitive is None)):
            return None
        if is_flipbook(mesh):
            return None
        offset = restrict_to_primitive(mesh, primitive, generate_offset(mesh, rng) + 0 * mesh.base,
                                       0 * mesh.base)
        if np.sum(length(offset[mesh.used_vertices]) > 0.01 * mesh.diagonal) < MIN_VISIBLE_VERTICES:
            return None
        targets = list(range(mesh.target_count))
        return Damage(targets, {(POSITION, t): mesh.get_delta(t) + offset for t in targets},
                      primitive=primitive)

    return inject


def make_unit_injector(factor: float, select_targets: TargetSelector = select_all) -> Injector:
    """The fault needs a reference unless the median extent of the deltas grows from under one diagonal to
    over two, or the stored normals contradict the scaled deltas.
    """

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        if not (targets := select_targets(mesh.moving_targets, rng)):
            return None
        relative_extent = np.median([length(np.ptp(mesh.get_delta(t)[mesh.used_vertices], axis=0))
                                     for t in targets]) / mesh.diagonal
        sampled_targets = sample_targets(t for t in targets if t in mesh.find_rotating_targets(NORMAL))
        mismatch_count = sum(has_normal_mismatch(mesh, t, factor * mesh.get_delta(t))
                             for t in sampled_targets)
        is_detectable = ((relative_extent < 1 and factor * relative_extent > 2)
                         or (select_targets is select_all and 2 * mismatch_count > len(sampled_targets)))
        targets = list(range(mesh.target_count)) if select_targets is select_all else targets
        return Damage(targets, {(POSITION, t): factor * mesh.get_delta(t) for t in targets},
                      needs_reference=not is_detectable)

    return inject


def has_normal_mismatch(mesh: MorphMesh, target: int, delta: Array) -> bool:
    """Whether the stored normals match the sound pose visibly better than the pose from `delta`."""
    stored = mesh.get_posed(target, NORMAL)
    is_rotated = (mesh.get_visible_mask(target)
                  & (compute_angle_degrees(stored, mesh.get_rest(NORMAL)) > VISIBLE_ANGLE))
    sound, damaged = (compute_angle_degrees(stored, vertex_normals(mesh.base + d, mesh.triangles))[is_rotated]
                      for d in (mesh.get_delta(target), delta))
    return bool(np.sum(damaged > sound + VISIBLE_ANGLE) >= max(MIN_VISIBLE_VERTICES, is_rotated.sum() / 3))


def make_axis_injector(matrix: Array, with_vectors: bool = False) -> Injector:
    def inject(mesh: MorphMesh, _: Random) -> Damage | None:
        changed = [t for t in mesh.moving_targets
                   if is_significantly_different(mesh.get_delta(t), mesh.get_delta(t) @ matrix)]
        if (2 * len(changed) <= len(mesh.moving_targets)
                or (with_vectors and not mesh.find_rotating_targets(NORMAL))):
            return None
        sampled_targets = ([] if with_vectors
                           else sample_targets(t for t in changed if t in mesh.find_rotating_targets(NORMAL)))
        is_detectable = 2 * sum(has_normal_mismatch(mesh, t, mesh.get_delta(t) @ matrix)
                                for t in sampled_targets) > len(sampled_targets)
        damage = Damage(list(range(mesh.target_count)), needs_reference=not is_detectable)
        for attribute in (POSITION, NORMAL, TANGENT) if with_vectors else (POSITION,):
            damage.deltas.update({(attribute, t): mesh.get_delta(t, attribute) @ matrix
                                  for t in damage.targets if mesh.has_delta(attribute, t)})
        return damage

    return inject


def make_strength_injector(factor: float, select_targets: TargetSelector) -> Injector:
    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        if len(mesh.moving_targets) < 3:
            return None
        targets = select_targets(mesh.moving_targets, rng)
        return Damage(targets, {(POSITION, t): factor * mesh.get_delta(t) for t in targets},
                      needs_reference=True)

    return inject


def make_inversion_injector(scales: tuple[float, float, float], with_normals: bool = False) -> Injector:
    """Applies a negative scale to one target. Skips open and flat meshes, which would only bend."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        rest_volume = compute_signed_volume(mesh.base, mesh.triangles)
        face_normals = compute_face_normals(mesh.base, mesh.triangles)
        # The ratio is 1/2 for a hemisphere, and 0 for a closed mesh.
        is_open = length(face_normals.sum(0)) > length(face_normals).sum() / 4
        if not mesh.moving_targets or is_open or abs(rest_volume) < 0.002 * mesh.diagonal ** 3:
            return None
        (t,), center = select_one(mesh.moving_targets, rng), mesh.base[mesh.used_vertices].mean(0)
        posed = (mesh.get_posed(t) - center) * scales + center
        if (compute_signed_volume(posed, mesh.triangles) / rest_volume > -0.2
                or (with_normals and not mesh.has_delta(NORMAL, t))):
            return None
        damage = Damage([t], {(POSITION, t): posed - mesh.base})
        if with_normals:
            damage.deltas[NORMAL, t] = vertex_normals(posed, mesh.triangles) - mesh.get_rest(NORMAL)
        return damage

    return inject


STRAY_FORMS = [
    FaultForm("stray-slight", make_offset_injector(make_random_offset(0.02)), ("stray-delta",)),
    FaultForm("stray-offset", make_offset_injector(make_random_offset(0.15)), ("stray-delta",)),
    FaultForm("stray-far", make_offset_injector(make_random_offset(3)), ("stray-delta",)),
    FaultForm("stray-origin-moved", make_offset_injector(compute_origin_offset), ("stray-delta",)),
    FaultForm("stray-basis-edited",
              make_offset_injector(compute_basis_edit_offset), ("stray-delta",), SHADING_RULES),
    FaultForm("stray-primitive", make_offset_injector(make_random_offset(0.1), in_one_primitive=True),
              ("stray-delta",), ("seam-tear",)),
]
UNIT_FORMS = [
    *(FaultForm(f"units-x{factor:g}", make_unit_injector(factor), ("delta-space",), SHADING_RULES)
      for factor in (10, 39.37, 100, 1000, 0.1, 0.0254, 0.01)),
    FaultForm("units-x100-one", make_unit_injector(100, select_one), ("delta-space", "target-changed"),
              SHADING_RULES),
]
AXIS_FORMS = [FaultForm(f"axes-{name}", inject, ("delta-space",), SHADING_RULES) for name, inject in {
    "z-up": make_axis_injector(ROTATION_X_90),
    "z-up-twice": make_axis_injector(ROTATION_X_90.T),
    "y-z-swapped": make_axis_injector(np.eye(3)[[0, 2, 1]]),
    "x-mirrored": make_axis_injector(np.diag([-1.0, 1, 1])),
    "z-mirrored": make_axis_injector(np.diag([1.0, 1, -1])),
    "facing-back": make_axis_injector(np.diag([-1.0, 1, -1])),
    "negated": make_axis_injector(-np.eye(3)),
    "z-up-with-normals": make_axis_injector(ROTATION_X_90, with_vectors=True),
}.items()]
STRENGTH_FORMS = [FaultForm(f"strength-{name}", inject, ("target-changed",), SHADING_RULES)
                  for name, inject in {
                      "half": make_strength_injector(0.5, select_one),
                      "four-fifths": make_strength_injector(0.8, select_one),
                      "half-again": make_strength_injector(1.5, select_some),
                  }.items()]
INSIDE_OUT_FORMS = [
    FaultForm(f"inside-out-{name}", inject, ("flipped-triangles",), ("target-changed", *SHADING_RULES))
    for name, inject in {
        "mirrored": make_inversion_injector((-1, 1, 1)),
        "mirrored-with-normals": make_inversion_injector((-1, 1, 1), with_normals=True),
        "pushed-through": make_inversion_injector((1, 1, -0.6)),
        "upside-down": make_inversion_injector((1, -1, 1)),
    }.items()]
