"""One mesh of a sound asset as flat arrays, and the types and helpers of fault injection."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Callable, Iterable

import numpy as np

from .. import surface
from ..gltf import TRIANGLES, Array, Asset, Json, Unsupported, target_names
from ..surface import compute_angle_degrees, length

POSITION, NORMAL, TANGENT = ATTRIBUTES = ("POSITION", "NORMAL", "TANGENT")
Random = np.random.Generator

VISIBLE_DISPLACEMENT = 0.005  # of the diagonal: five pixels when the mesh fills a screen
VISIBLE_ANGLE = 15.0  # degrees: shifts a highlight visibly
MIN_VISIBLE_VERTICES = 10  # a fault on fewer vertices is not noticeable
MAX_LOCAL_FRACTION = 0.9  # a local target moves less than this fraction of the vertices


@dataclass
class Damage:
    targets: list[int]
    deltas: dict[tuple[str, int], Array | None] = field(default_factory=dict)  # None drops the attribute
    rest_normals: Array | None = None
    order: list[int] | None = None  # the source index of each target's data
    primitive: int | None = None
    needs_reference: bool = False  # the damaged file could be intentional


class MorphMesh:
    """The concatenated vertices of a mesh. Primitives that share accessors share one vertex block."""

    def __init__(self, asset: Asset, index: int) -> None:
        self.asset, self.index = asset, index
        self.primitives: list[Json] = asset.doc["meshes"][index]["primitives"]
        self.target_names = target_names(asset.doc["meshes"][index])
        self.target_count = len(self.primitives[0].get("targets", []))
        if any(len(p.get("targets", [])) != self.target_count or p.get("mode", TRIANGLES) != TRIANGLES
               for p in self.primitives):
            raise Unsupported("its primitives differ in targets, or are not triangles")
        self.vertex_blocks: list[tuple[slice, list[int]]] = []  # vertex range, and the primitives that use it
        block_indices: dict[str, int] = {}
        self.primitive_triangles: list[Array] = []
        self.vertex_count = 0
        for primitive_index, primitive in enumerate(self.primitives):
            key = repr(([primitive["attributes"].get(name) for name in ATTRIBUTES], primitive["targets"]))
            if block_indices.setdefault(key, len(self.vertex_blocks)) == len(self.vertex_blocks):
                self.vertex_blocks.append(
                    (slice(self.vertex_count, self.vertex_count + asset.vertex_count(primitive)), []))
                self.vertex_count += asset.vertex_count(primitive)
            rows, primitive_indices = self.vertex_blocks[block_indices[key]]
            primitive_indices.append(primitive_index)
            self.primitive_triangles.append(asset.corners(primitive).reshape(-1, 3) + rows.start)
        self.triangles = np.concatenate(self.primitive_triangles)
        self.used_vertices = np.unique(self.triangles)
        self._attribute_cache: dict[tuple[str, int | None], Array] = {}
        self._rotating_targets: dict[str, list[int]] = {}
        self._posed_areas: dict[int, Array] = {}
        self.base = self.get_rest(POSITION)
        self.diagonal = surface.compute_diagonal(self.base[self.used_vertices])

    def _read_attribute(self, attribute: str, target: int | None) -> Array:
        if (attribute, target) not in self._attribute_cache:
            values = self._attribute_cache[attribute, target] = np.zeros((self.vertex_count, 3))
            for rows, primitive_indices in self.vertex_blocks:
                primitive = self.primitives[primitive_indices[0]]
                owner = primitive["attributes"] if target is None else primitive["targets"][target]
                if attribute in owner:
                    values[rows] = self.asset.values(owner[attribute])[:, :3]
        return self._attribute_cache[attribute, target]

    def get_rest(self, attribute: str) -> Array:
        return self._read_attribute(attribute, None)

    def get_delta(self, target: int, attribute: str = POSITION) -> Array:
        return self._read_attribute(attribute, target)

    def get_posed(self, target: int, attribute: str = POSITION) -> Array:
        return self.get_rest(attribute) + self.get_delta(target, attribute)

    def has_attribute(self, attribute: str) -> bool:
        return all(attribute in p["attributes"] for p in self.primitives)

    def is_shaded_by(self, attribute: str) -> bool:
        """Whether a material uses `attribute`: it is lit, and for tangents also has a normal map."""
        materials = [self.asset.doc["materials"][p["material"]] if "material" in p else {}
                     for p in self.primitives]
        return any("KHR_materials_unlit" not in material.get("extensions", {})
                   and (attribute == NORMAL or "normalTexture" in material) for material in materials)

    def has_delta(self, attribute: str, target: int) -> bool:
        return any(attribute in p["targets"][target] for p in self.primitives)

    def get_vertices(self, primitive: int | None) -> Array:
        """Returns the indices of the vertices that `primitive` uses, or that any uses if it is None."""
        return self.used_vertices if primitive is None else np.unique(self.primitive_triangles[primitive])

    def compute_max_displacement(self, target: int, primitive: int | None = None) -> float:
        return float(length(self.get_delta(target)[self.get_vertices(primitive)]).max(initial=0))

    @cached_property
    def moving_targets(self) -> list[int]:
        return [t for t in range(self.target_count)
                if self.compute_max_displacement(t) > VISIBLE_DISPLACEMENT * self.diagonal]

    @cached_property
    def local_targets(self) -> list[int]:
        """The moving targets that displace less than MAX_LOCAL_FRACTION of the vertices."""
        return [t for t in self.moving_targets
                if np.mean(length(self.get_delta(t)[self.used_vertices]) > 0) < MAX_LOCAL_FRACTION]

    @cached_property
    def weld_map(self) -> Array:
        """For each used vertex, the index of the first used vertex at the same position."""
        first = np.arange(self.vertex_count)
        local_map = surface.compute_weld_map(self.base[self.used_vertices])
        first[self.used_vertices] = self.used_vertices[local_map]
        return first

    @cached_property
    def edges(self) -> Array:
        """Endpoint indices, of shape (2, edge count). Includes an edge from each seam duplicate to its
        original.
        """
        copies = np.flatnonzero(self.weld_map != np.arange(self.vertex_count))
        triangle_edges = np.stack([self.triangles.ravel(), np.roll(self.triangles, 1, axis=1).ravel()])
        return np.concatenate([triangle_edges, np.stack([copies, self.weld_map[copies]])], axis=1)

    @cached_property
    def areas(self) -> Array:
        return surface.compute_vertex_areas(self.base, self.triangles)

    def get_visible_mask(self, target: int) -> Array:
        """Returns a mask of the vertices that keep over 5% of their area when `target` has weight 1."""
        if target not in self._posed_areas:
            self._posed_areas[target] = surface.compute_vertex_areas(self.get_posed(target), self.triangles)
        return (self.areas > 0) & (self._posed_areas[target] > 0.05 * self.areas)

    def is_shading_different(self, target: int, attribute: str, delta: Array, degrees: float) -> bool:
        """Whether `delta` deviates from the stored delta by over `degrees` on enough visible vertices."""
        exceeds_angle = compute_angle_degrees(self.get_posed(target, attribute),
                                              self.get_rest(attribute) + delta) > degrees
        return bool(np.sum(exceeds_angle & self.get_visible_mask(target)) >= MIN_VISIBLE_VERTICES)

    def find_rotating_targets(self, attribute: str) -> list[int]:
        """Returns the moving targets whose deltas rotate `attribute` by more than VISIBLE_ANGLE."""
        if attribute not in self._rotating_targets:
            candidates = [t for t in self.moving_targets
                          if self.has_attribute(attribute) and self.has_delta(attribute, t)]
            self._rotating_targets[attribute] = [
                t
                for t in candidates if self.is_shading_different(t, attribute, 0 * self.base, VISIBLE_ANGLE)]
        return self._rotating_targets[attribute]

    def apply_damage(self, damage: Damage) -> Asset:
        """Returns a copy of the asset with `damage` applied."""
        asset = self.asset.copy()
        primitives = asset.doc["meshes"][self.index]["primitives"]
        for rows, primitive_indices in self.vertex_blocks:
            for (attribute, target), values in damage.deltas.items():
                owners = [primitives[primitive_index]["targets"][target]
                          for primitive_index in primitive_indices]
                if values is None:
                    if damage.primitive is None or damage.primitive in primitive_indices:
                        remove_attribute(asset, owners, attribute, rows.stop - rows.start)
                elif not np.array_equal(values[rows], self.get_delta(target, attribute)[rows]):
                    replace_attribute(asset, owners, attribute, values[rows])
            if damage.rest_normals is not None:
                owners = [primitives[primitive_index]["attributes"] for primitive_index in primitive_indices]
                replace_attribute(asset, owners, NORMAL, damage.rest_normals[rows])
        for index, primitive in enumerate(primitives):
            if damage.order and damage.primitive in (None, index):
                primitive["targets"] = [primitive["targets"][t] for t in damage.order]
        return asset


def replace_attribute(asset: Asset, owners: list[Json], attribute: str, values: Array) -> None:
    name = asset.accessors[owners[0][attribute]].name if attribute in owners[0] else None
    index = asset.add(values, name=name)
    for owner in owners:
        owner[attribute] = index


def remove_attribute(asset: Asset, owners: list[Json], attribute: str, count: int) -> None:
    for owner in owners:
        owner.pop(attribute, None)
    if not owners[0]:  # a target must have some attribute
        replace_attribute(asset, owners, POSITION, np.zeros((count, 3)))


Injector = Callable[[MorphMesh, Random], Damage | None]
TargetSelector = Callable[[list[int], Random], list[int]]


@dataclass(frozen=True)
class FaultForm:
    """One variant of a fault. `inject` returns None if the fault would not be visible on the mesh."""

    name: str
    inject: Injector
    rules: tuple[str, ...]  # any of these rules is a correct detection
    also: tuple[str, ...] = ()  # rules that also apply: counted neither as found nor as misnamed


def select_one(targets: list[int], rng: Random) -> list[int]:
    return [int(rng.choice(targets))] if targets else []


def select_some(targets: list[int], rng: Random) -> list[int]:
    """Selects a third of `targets`, and at least two. Selects none if there are fewer than three."""
    if len(targets) < 3:
        return []
    return sorted(int(t) for t in rng.choice(targets, max(2, len(targets) // 3), replace=False))


def select_all(targets: list[int], _: Random) -> list[int]:
    return targets


def sample_targets(targets: Iterable[int], max_count: int = 4) -> list[int]:
    """Returns up to `max_count` evenly spaced targets, for a test that is too slow to run on all."""
    items = list(targets)
    return items[::max(1, -(-len(items) // max_count))]


def pick_moving_primitive(mesh: MorphMesh, rng: Random, min_vertex_count: int = 20) -> int | None:
    """Returns a random primitive that a target moves visibly, or None. Requires several primitives."""
    for index in map(int, rng.permutation(len(mesh.primitives))) if len(mesh.primitives) > 1 else ():
        if (min_vertex_count <= len(mesh.get_vertices(index)) < len(mesh.used_vertices)
                and find_moving_targets(mesh, index)):
            return index
    return None


def find_moving_targets(mesh: MorphMesh, primitive: int | None) -> list[int]:
    if primitive is None:
        return mesh.moving_targets
    rows = mesh.get_vertices(primitive)
    return [t for t in mesh.moving_targets
            if length(mesh.get_delta(t)[rows]).max() > VISIBLE_DISPLACEMENT * mesh.diagonal]


def restrict_to_primitive(mesh: MorphMesh, primitive: int | None, damaged: Array, sound: Array) -> Array:
    """Returns `damaged` on the vertices of `primitive`, and `sound` elsewhere."""
    if primitive is None:
        return damaged
    mixed, rows = sound.copy(), mesh.get_vertices(primitive)
    mixed[rows] = damaged[rows]
    return mixed


def is_significantly_different(sound: Array, damaged: Array) -> bool:
    """Whether the norm of the difference exceeds half the norm of `sound`."""
    return surface.sum_squares(damaged - sound) > 0.25 * surface.sum_squares(sound)
