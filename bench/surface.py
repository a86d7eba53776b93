"""Geometry on arrays of points and triangles."""

from __future__ import annotations

import numpy as np

from .gltf import Array

EPSILON = 1e-30


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def normalize(vectors: Array) -> Array:
    return vectors / np.maximum(length(vectors), EPSILON)[..., None]


def compute_angle_degrees(a: Array, b: Array) -> Array:
    return np.degrees(np.arccos(np.clip(dot(normalize(a), normalize(b)), -1, 1)))


def sum_squares(vectors: Array) -> float:
    return float(np.vdot(vectors, vectors))


def compute_diagonal(points: Array) -> float:
    return float(length(np.ptp(points, axis=0)))


def subtract_centroid(points: Array) -> Array:
    return points - points.mean(0)


def create_rotation(axis: Array, radians: float) -> Array:
    """Returns the axis-angle rotation matrix for row vectors."""
    cross = np.cross(normalize(axis), np.eye(3))
    return np.eye(3) + np.sin(radians) * cross + (1 - np.cos(radians)) * cross @ cross


def compute_weld_map(points: Array) -> Array:
    """Returns, for each vertex, the index of the first vertex at the same position."""
    _, first, inverse = np.unique(points + 0.0, axis=0, return_index=True, return_inverse=True)
    return first[inverse.ravel()]


def compute_face_normals(points: Array, triangles: Array) -> Array:
    """Returns unnormalized normals, whose length is twice the triangle's area."""
    a, b, c = points[triangles.T]
    return np.cross(b - a, c - a)


def accumulate_at_vertices(face_values: Array, triangles: Array, count: int) -> Array:
    corners = triangles.ravel()
    return np.stack([np.bincount(corners, np.repeat(column, 3), count) for column in face_values.T], axis=1)


def vertex_normals(points: Array, triangles: Array, groups: Array | None = None) -> Array:
    """Returns area-weighted normals, shared within each of `groups`, and zero where the area is zero."""
    groups = np.arange(len(points)) if groups is None else groups
    return normalize(accumulate_at_vertices(compute_face_normals(points, triangles), groups[triangles],
                                            len(points))[groups])


def compute_angle_weighted_normals(points: Array, triangles: Array, groups: Array | None = None) -> Array:
    """Weights each triangle by its corner angle, as Blender does."""
    groups = np.arange(len(points)) if groups is None else groups
    corners = points[triangles]
    faces = normalize(compute_face_normals(points, triangles))
    summed = np.zeros_like(points)
    angles = compute_angle_degrees(np.roll(corners, 1, axis=1) - corners,
                                   np.roll(corners, -1, axis=1) - corners)
    np.add.at(summed, groups[triangles], angles[:, :, None] * faces[:, None])
    return normalize(summed[groups])


def compute_vertex_areas(points: Array, triangles: Array) -> Array:
    return accumulate_at_vertices(length(compute_face_normals(points, triangles))[:, None] / 6, triangles,
                                  len(points))[:, 0]


def compute_vertex_tangents(points: Array, triangles: Array, uv: Array, normals: Array) -> Array:
    """Returns the direction of increasing u, orthogonalized against `normals`."""
    (a, b, c), (uv_a, uv_b, uv_c) = points[triangles.T], uv[triangles.T]
    (du1, dv1), (du2, dv2) = (uv_b - uv_a).T, (uv_c - uv_a).T
    face_tangents = ((b - a) * dv2[:, None]
                     - (c - a) * dv1[:, None]) * np.sign(du1 * dv2 - du2 * dv1)[:, None]
    summed = accumulate_at_vertices(face_tangents, triangles, len(points))
    return normalize(summed - normals * dot(summed, normals)[:, None])


def compute_signed_volume(points: Array, triangles: Array) -> float:
    """Measured from the centroid, so that it is also defined for an open mesh."""
    return float(dot(subtract_centroid(points)[triangles[:, 0]],
                     compute_face_normals(points, triangles)).sum() / 6)
