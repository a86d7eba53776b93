"""Faults that assign deltas to the wrong vertices."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..gltf import Array
from ..surface import length, sum_squares
from .morph_mesh import (ATTRIBUTES, POSITION, Damage, FaultForm, Injector, MorphMesh, Random, TargetSelector,
                         find_moving_targets, is_significantly_different, pick_moving_primitive, select_all,
                         select_one, select_some)

MIN_VERTEX_COUNT = 100  # a coarser mesh is rough whatever its order
# The fault must at least double the edge strain, which excludes targets that are noise.
MIN_STRAIN_RATIO = 2.0

VertexMapping = Callable[[MorphMesh, Array, Random], Array]  # returns the source index of each vertex's data


def shuffle_all(_: MorphMesh, rows: Array, rng: Random) -> Array:
    return rng.permutation(rows)


def sort_by_morton_code(mesh: MorphMesh, rows: Array, _: Random) -> Array:
    cells = ((mesh.base[rows] - mesh.base[rows].min(0))
             * (255 / max(np.ptp(mesh.base[rows], axis=0).max(), 1e-30)))
    bits = np.unpackbits(cells.astype(np.uint8)[:, None, :], axis=1).reshape(len(rows), 24)
    return rows[np.argsort(bits @ (1 << np.arange(24))[::-1], kind="stable")]


def sort_by_coordinates(mesh: MorphMesh, rows: Array, rng: Random) -> Array:
    """Simulates a sort-based weld."""
    return rows[np.lexsort(mesh.base[rows].T[rng.permutation(3)])]


def sort_by_occurrence(corners: Array, rows: Array) -> Array:
    items = np.concatenate([corners[np.isin(corners, rows)], rows])
    return items[np.sort(np.unique(items, return_index=True)[1])]


def sort_by_first_use(mesh: MorphMesh, rows: Array, _: Random) -> Array:
    """Simulates a vertex fetch optimizer."""
    return sort_by_occurrence(mesh.triangles.ravel(), rows)


def sort_for_vertex_cache(mesh: MorphMesh, rows: Array, rng: Random) -> Array:
    """Sorts by first use, after sorting the triangles by distance from a random vertex."""
    distances = length(mesh.base[mesh.triangles[:, 0]] - mesh.base[rng.choice(rows)])
    return sort_by_occurrence(mesh.triangles[np.argsort(distances, kind="stable")].ravel(), rows)


def make_shift(min_shift: int, max_shift: int, tail_only: bool = False) -> VertexMapping:
    """Vertices were added to or removed from the base alone."""

    def map_vertices(_: MorphMesh, rows: Array, rng: Random) -> Array:
        start = int(len(rows) * rng.uniform(0.2, 0.6)) if tail_only else 0
        return np.concatenate([rows[:start], np.roll(rows[start:], rng.integers(min_shift, max_shift + 1))])

    return map_vertices


def accumulate_shift(_: MorphMesh, rows: Array, rng: Random) -> Array:
    """Simulates split vertices inserted throughout the base, so that the index offset grows."""
    return rows[np.cumsum(rng.random(len(rows)) > 0.05).clip(1) - 1]


def list_unsplit_vertices(mesh: MorphMesh, rows: Array, _: Random) -> Array:
    """The deltas are listed by source vertex, and the base was split at its seams."""
    firsts = rows[np.sort(np.unique(mesh.weld_map[rows], return_index=True)[1])]
    return np.resize(firsts, len(rows))


def reverse_vertices(_: MorphMesh, rows: Array, __: Random) -> Array:
    return rows[::-1]


def swap_blocks(_: MorphMesh, rows: Array, rng: Random) -> Array:
    """Parts were joined in another order."""
    first, second, third = np.split(rows, np.sort(rng.integers(len(rows) // 8, len(rows) + 1, 2)))
    return np.concatenate([second, first, third])


def shuffle_range(_: MorphMesh, rows: Array, rng: Random) -> Array:
    start, order = int(len(rows) * rng.uniform(0, 0.7)), rows.copy()
    rng.shuffle(order[start:start + len(rows) * 3 // 10])
    return order


def shuffle_windows(_: MorphMesh, rows: Array, rng: Random) -> Array:
    """Shuffles within windows of 32 vertices, about one meshlet."""
    return rows[np.argsort(np.arange(len(rows)) // 32 + rng.random(len(rows)))]


def compute_strain(mesh: MorphMesh, delta: Array) -> float:
    """Returns the sum of the squared differences of `delta` across edges."""
    return sum_squares(delta.take(mesh.edges[0], axis=0) - delta.take(mesh.edges[1], axis=0))


def make_injector(map_vertices: VertexMapping, select_targets: TargetSelector = select_all,
                  points: bool = False, positions_only: bool = False,
                  in_one_primitive: bool = False) -> Injector:
    """With `points`, the posed points were in the other order when the base was subtracted from them."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        primitive = pick_moving_primitive(mesh, rng, MIN_VERTEX_COUNT) if in_one_primitive else None
        if (len(np.unique(mesh.weld_map[mesh.used_vertices])) < MIN_VERTEX_COUNT
                or (in_one_primitive and primitive is None)):
            return None
        source = np.arange(mesh.vertex_count)
        groups = ([mesh.get_vertices(primitive)]
                  if in_one_primitive else [source[rows].copy() for rows, _ in mesh.vertex_blocks])
        for rows in groups:
            source[rows] = map_vertices(mesh, rows, rng)
        damage = Damage(select_targets(find_moving_targets(mesh, primitive), rng), primitive=primitive)

        def remap_delta(t: int, attribute: str = POSITION) -> Array:
            if points:
                return mesh.get_posed(t, attribute)[source] - mesh.get_rest(attribute)
            return mesh.get_delta(t, attribute).take(source, axis=0)

        def is_fault_visible(t: int) -> bool:
            rows, delta = mesh.get_vertices(primitive), remap_delta(t)
            changed = is_significantly_different(mesh.get_delta(t)[rows], delta[rows])
            return (changed and compute_strain(mesh, delta)
                    > MIN_STRAIN_RATIO * compute_strain(mesh, mesh.get_delta(t)))

        if not any(map(is_fault_visible, damage.targets)):
            return None
        for t in damage.targets:
            for attribute in (POSITION,) if positions_only else ATTRIBUTES:
                if mesh.has_delta(attribute, t):
                    damage.deltas[attribute, t] = remap_delta(t, attribute)
        return damage

    return inject


FORMS = [FaultForm(f"remap-{name}", inject, ("vertex-remap",)) for name, inject in {
    "shuffle-one": make_injector(shuffle_all, select_one),
    "shuffle-some": make_injector(shuffle_all, select_some),
    "shuffle-all": make_injector(shuffle_all),
    "shuffle-positions": make_injector(shuffle_all, positions_only=True),
    "shuffle-points": make_injector(shuffle_all, select_one, points=True),
    "shuffle-primitive": make_injector(shuffle_all, in_one_primitive=True),
    "shuffle-part": make_injector(shuffle_range),
    "shuffle-windows": make_injector(shuffle_windows),
    "morton": make_injector(sort_by_morton_code),
    "morton-points": make_injector(sort_by_morton_code, points=True),
    "sorted": make_injector(sort_by_coordinates),
    "sorted-one": make_injector(sort_by_coordinates, select_one, positions_only=True),
    "first-use": make_injector(sort_by_first_use),
    "cache-order": make_injector(sort_for_vertex_cache),
    "cache-order-points": make_injector(sort_for_vertex_cache, points=True, positions_only=True),
    "shift-down": make_injector(make_shift(1, 7)),
    "shift-up": make_injector(make_shift(-7, -1)),
    "shift-one": make_injector(make_shift(1, 4), select_one),
    "shift-far": make_injector(make_shift(8, 64)),
    "shift-positions": make_injector(make_shift(-3, -1), positions_only=True),
    "shift-tail": make_injector(make_shift(1, 4, tail_only=True)),
    "shift-points": make_injector(make_shift(1, 3), points=True),
    "shift-primitive": make_injector(make_shift(1, 7), in_one_primitive=True),
    "drift": make_injector(accumulate_shift),
    "unsplit": make_injector(list_unsplit_vertices),
    "reversed": make_injector(reverse_vertices),
    "blocks-swapped": make_injector(swap_blocks),
}.items()]
