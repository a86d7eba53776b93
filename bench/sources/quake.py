"""Vertex animation in the MD2 and MD3 formats of Quake, as flipbooks."""

from __future__ import annotations

import struct
from dataclasses import dataclass

import numpy as np

from .. import surface
from ..faults.morph_mesh import Random
from ..gltf import Array, Asset
from .model import ExportOptions, Model, export_model

MAX_FRAME_COUNT = 12
Y_UP = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # Quake is Z-up and faces +X
METERS_PER_UNIT = 0.03


@dataclass
class Animation:
    frames: Array  # frame, vertex, axis
    triangles: Array
    uv: Array
    parts: Array
    normals: Array | None = None


def read_md3(data: bytes) -> Animation | None:
    frame_count, _, surface_count, _, _, _, start = struct.unpack_from("<7i", data, 76)
    if not surface_count:  # a placeholder, for a character with no separate head
        return None
    vertex = np.dtype([("position", "<i2", 3), ("polar", "u1"), ("azimuth", "u1")])
    vertices, triangles, uv, parts = [], [], [], []
    base_vertex = 0
    for part in range(surface_count):
        vertex_count, face_count, faces_offset, _, uv_offset, vertices_offset, size = struct.unpack_from(
            "<7i", data, start + 80)
        triangles.append(np.frombuffer(data, "<i4", 3 * face_count, start + faces_offset).reshape(-1, 3)
                         + base_vertex)
        uv.append(np.frombuffer(data, "<f4", 2 * vertex_count, start + uv_offset).reshape(-1, 2))
        stored = np.frombuffer(data, vertex, vertex_count * frame_count, start + vertices_offset)
        vertices.append(stored.reshape(frame_count, vertex_count))
        parts.append(np.full(face_count, part))
        start, base_vertex = start + size, base_vertex + vertex_count
    joined = np.concatenate(vertices, axis=1)
    polar, azimuth = (joined[name] * (2 * np.pi / 255) for name in ("polar", "azimuth"))
    normals = np.stack([np.cos(azimuth) * np.sin(polar), np.sin(azimuth) * np.sin(polar), np.cos(polar)], -1)
    return Animation(joined["position"] / 64, np.concatenate(triangles), np.concatenate(uv),
                     np.concatenate(parts), normals)


def read_md2(data: bytes) -> Animation:
    width, height, frame_size, _, vertex_count, uv_count, face_count, _, frame_count = struct.unpack_from(
        "<9i", data, 8)
    uv_offset, faces_offset, frames_offset = struct.unpack_from("<3i", data, 48)
    uv = np.frombuffer(data, "<i2", 2 * uv_count, uv_offset).reshape(-1, 2) / [width, height]
    corners = np.frombuffer(data, "<u2", 6 * face_count, faces_offset).reshape(-1, 2, 3).transpose(0, 2, 1)
    pairs, triangles = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    frames = []
    for start in range(frames_offset, frames_offset + frame_count * frame_size, frame_size):
        scale, offset = np.frombuffer(data, "<f4", 6, start).reshape(2, 3).astype(float)
        packed = np.frombuffer(data, "u1", 4 * vertex_count, start + 40).reshape(-1, 4)
        frames.append(packed[pairs[:, 0], :3] * scale + offset)
    return Animation(np.array(frames), triangles.reshape(-1, 3), uv[pairs[:, 1]], np.zeros(face_count, int))


def has_valid_normals(normals: list[Array], shapes: list[Array], triangles: Array) -> bool:
    """Some exporters wrote one frame's normals into all, or wrote them in other axes."""
    errors = (surface.compute_angle_degrees(stored, surface.vertex_normals(shape, triangles))
              for stored, shape in zip(normals, shapes))
    return all(np.quantile(degrees, 0.9) < 40 for degrees in errors)


def convert_to_flipbook(data: bytes, rng: Random, normal_deltas: bool) -> Asset | None:
    """Converts a random range of frames. Returns None if the model does not deform."""
    animation = read_md2(data) if data[:4] == b"IDP2" else read_md3(data)
    if animation is None:
        return None
    frame_count = len(animation.frames)
    for _ in range(8):
        first = int(rng.integers(max(1, frame_count - MAX_FRAME_COUNT)))
        selected = list(range(first, frame_count,
                              int(rng.choice([1, 2, 5]))))[:rng.integers(5, MAX_FRAME_COUNT + 1)]
        shapes = [animation.frames[frame] @ Y_UP * METERS_PER_UNIT for frame in selected]
        if max(surface.compute_diagonal(shape - shapes[0])
               for shape in shapes) > 0.02 * surface.compute_diagonal(shapes[0]):
            break
    else:
        return None
    poses = {f"frame_{frame:03}": shape for frame, shape in zip(selected[1:], shapes[1:])}
    model = Model(shapes[0], animation.triangles[:, ::-1], animation.uv, poses, animation.parts,
                  is_flipbook=True)
    if animation.normals is not None:
        stored = [animation.normals[frame] @ Y_UP for frame in selected]
        model.normals = stored if has_valid_normals(stored, shapes, model.triangles) else None
    return export_model(model,
                        ExportOptions(normal_deltas, clip=rng.random() < 0.6, names=rng.random() < 0.7))
