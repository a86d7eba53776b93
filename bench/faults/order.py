"""Faults that store a target's data under the wrong index or name."""

from __future__ import annotations

import re
from typing import Callable

import numpy as np

from ..surface import dot, length, normalize
from .morph_mesh import (VISIBLE_DISPLACEMENT, Damage, FaultForm, Injector, MorphMesh, Random,
                         is_significantly_different, pick_moving_primitive)

MIN_MIRROR_PAIRS = 4  # with fewer, no majority determines which side is left
MIN_BORDER_VERTICES = 5
LEFT_SUFFIX = re.compile(r"(?:Left|left|(?<=[._ -])[Ll])$")
RIGHT_SUFFIXES = {"Left": "Right", "left": "right", "L": "R", "l": "r"}

TargetPermutation = Callable[[MorphMesh, Random], list[int]]


def find_mirror_pairs(mesh: MorphMesh) -> list[tuple[int, int]]:
    """Returns the left/right pairs that move different regions, which excludes jawLeft and jawRight."""
    index = {name: t for t, name in enumerate(mesh.target_names) if t in mesh.moving_targets}
    pairs = [(t, index.get(LEFT_SUFFIX.sub(lambda side: RIGHT_SUFFIXES[side[0]], name), t))
             for name, t in index.items()]
    return [(a, b) for a, b in pairs if a != b
            and dot(normalize(length(mesh.get_delta(a))), normalize(length(mesh.get_delta(b)))) < 0.5]


def swap_pairs(mesh: MorphMesh, *pairs: tuple[int, int]) -> list[int]:
    order = list(range(mesh.target_count))
    for a, b in pairs:
        order[a], order[b] = order[b], order[a]
    return order


def make_side_swap(count: int) -> TargetPermutation:
    def permute(mesh: MorphMesh, rng: Random) -> list[int]:
        pairs = find_mirror_pairs(mesh)
        has_enough_pairs = len(pairs) >= MIN_MIRROR_PAIRS * count
        return swap_pairs(mesh,
                          *(pairs[i] for i in rng.permutation(len(pairs))[:count if has_enough_pairs else 0]))

    return permute


def swap_random_pair(mesh: MorphMesh, rng: Random) -> list[int]:
    if len(mesh.moving_targets) < 2:
        return swap_pairs(mesh)
    a, b = rng.choice(mesh.moving_targets, 2, replace=False)
    return swap_pairs(mesh, (a, b))


def swap_adjacent_pair(mesh: MorphMesh, rng: Random) -> list[int]:
    first = int(rng.integers(max(mesh.target_count - 1, 1)))
    return swap_pairs(mesh, (first, min(first + 1, mesh.target_count - 1)))


def make_rotation(step: int) -> TargetPermutation:
    return lambda mesh, _: [(t + step) % mesh.target_count for t in range(mesh.target_count)]


def rotate_tail(mesh: MorphMesh, _: Random) -> list[int]:
    """Simulates a target that was omitted from the data but not from the names."""
    gap = mesh.target_count // 3
    return [*range(gap), *range(gap + 1, mesh.target_count), gap]


def shuffle_targets(mesh: MorphMesh, rng: Random) -> list[int]:
    return [int(t) for t in rng.permutation(mesh.target_count)]


def reverse_targets(mesh: MorphMesh, _: Random) -> list[int]:
    return list(range(mesh.target_count))[::-1]


def sort_by_name(mesh: MorphMesh, _: Random) -> list[int]:
    return (sorted(range(mesh.target_count), key=mesh.target_names.__getitem__)
            if len(mesh.target_names) == mesh.target_count else swap_pairs(mesh))


def sort_by_index_text(mesh: MorphMesh, _: Random) -> list[int]:
    """0, 1, 10, 11, 2…"""
    return sorted(range(mesh.target_count), key=str)


def find_displaced_targets(order: list[int]) -> list[int]:
    return [t for t, source in enumerate(order) if t != source]


def make_mesh_injector(permute: TargetPermutation, swaps_mirror_pairs: bool = False) -> Injector:
    """The fault needs a reference unless the permutation separates enough mirror pairs."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        order = permute(mesh, rng)
        moved = find_displaced_targets(order)
        if not any(t in mesh.moving_targets
                   and is_significantly_different(mesh.get_delta(t), mesh.get_delta(order[t]))
                   for t in moved):
            return None
        pairs = find_mirror_pairs(mesh)
        kept = {(order[a], order[b]) for a, b in pairs} & set(pairs)
        is_detectable = swaps_mirror_pairs or len(pairs) - len(kept) >= MIN_MIRROR_PAIRS
        return Damage(moved, order=order, needs_reference=not is_detectable)

    return inject


def make_primitive_injector(permute: TargetPermutation) -> Injector:
    """Permutes one primitive's targets. Requires two of them to move its border differently."""

    def inject(mesh: MorphMesh, rng: Random) -> Damage | None:
        for _ in range(8):
            if (primitive := pick_moving_primitive(mesh, rng)) is None:
                return None
            vertices = mesh.get_vertices(primitive)
            others = np.concatenate([f.ravel() for index, f in enumerate(mesh.primitive_triangles)
                                     if index != primitive])
            border = vertices[np.isin(mesh.weld_map[vertices], mesh.weld_map[others])]
            order = permute(mesh, rng)

            def moves_border(t: int) -> bool:
                threshold = max(mesh.compute_max_displacement(t) / 5, VISIBLE_DISPLACEMENT * mesh.diagonal)
                return bool(np.sum(length(mesh.get_delta(t)[border]) > threshold) >= MIN_BORDER_VERTICES)

            if any(moves_border(t) and moves_border(order[t])
                   and is_significantly_different(mesh.get_delta(t)[border], mesh.get_delta(order[t])[border])
                   for t in find_displaced_targets(order)):
                return Damage(find_displaced_targets(order), order=order, primitive=primitive)
        return None

    return inject


FORMS = [FaultForm(f"order-{name}", inject, ("target-order",)) for name, inject in {
    "sides-swapped": make_mesh_injector(make_side_swap(1), swaps_mirror_pairs=True),
    "two-sides-swapped": make_mesh_injector(make_side_swap(2), swaps_mirror_pairs=True),
    "rotated-up": make_mesh_injector(make_rotation(1)),
    "rotated-down": make_mesh_injector(make_rotation(-1)),
    "tail-rotated": make_mesh_injector(rotate_tail),
    "shuffled": make_mesh_injector(shuffle_targets),
    "reversed": make_mesh_injector(reverse_targets),
    "sorted-by-name": make_mesh_injector(sort_by_name),
    "sorted-as-text": make_mesh_injector(sort_by_index_text),
    "two-swapped": make_mesh_injector(swap_random_pair),
    "primitive-two": make_primitive_injector(swap_random_pair),
    "primitive-neighbours": make_primitive_injector(swap_adjacent_pair),
    "primitive-rotated": make_primitive_injector(make_rotation(1)),
    "primitive-shuffled": make_primitive_injector(shuffle_targets),
}.items()]
