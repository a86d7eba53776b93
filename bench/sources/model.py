"""Converts a surface and its poses to an asset, with options that imitate different exporters."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from .. import surface
from ..gltf import Array, Asset, Json


@dataclass
class Model:
    points: Array
    triangles: Array
    uv: Array | None = None
    poses: dict[str, Array] = field(default_factory=dict)  # the posed points of each target
    parts: Array | None = None  # the primitive of each triangle
    normals: list[Array] | None = None  # where the source has its own: at rest, then for each pose
    is_flipbook: bool = False

    def select_vertices(self, vertices: Array, triangles: Array) -> Model:
        return replace(self, points=self.points[vertices], triangles=triangles,
                       uv=None if self.uv is None else self.uv[vertices],
                       poses={name: pose[vertices] for name, pose in self.poses.items()},
                       normals=self.normals and [normals[vertices] for normals in self.normals])


@dataclass(frozen=True)
class ExportOptions:
    normal_deltas: bool = True
    tangents: bool = False
    flat: bool = False
    smooth_seams: bool = True
    primitives: int = 1  # a model with no parts of its own is cut into this many
    shared_vertices: bool = False  # the primitives differ only in their indices, as in VRM
    quantized: bool = False
    offset: tuple[float, float, float] = (0, 0, 0)
    scale: float = 1
    names: bool = True
    clip: bool = True  # for a flipbook


def compute_normals_and_tangents(model: Model, options: ExportOptions) -> dict[str, list[Array]]:
    """Returns the vectors at rest and then in each pose. Degenerate ones keep their rest value."""
    def replace_degenerate(vectors: Array, fallback: Array) -> Array:
        return np.where(surface.length(vectors)[:, None] > 0.5, vectors, fallback)

    shapes = [model.points, *(model.poses.values() if options.normal_deltas else ())]
    groups = (surface.compute_weld_map(np.hstack(shapes))
              if options.smooth_seams and not options.flat else None)
    normals = model.normals or [surface.vertex_normals(shape, model.triangles, groups) for shape in shapes]
    vectors = {"NORMAL": normals[:len(shapes)]}
    if options.tangents and model.uv is not None:
        vectors["TANGENT"] = [surface.compute_vertex_tangents(shape, model.triangles, model.uv, normal)
                              for shape, normal in zip(shapes, normals)]
    for name, (rest, *posed) in vectors.items():
        rest = replace_degenerate(rest, np.array([0.0, 1, 0] if name == "NORMAL" else [1.0, 0, 0]))
        vectors[name] = [rest, *(replace_degenerate(pose, rest) for pose in posed)]
    return vectors


def add_flipbook_clip(asset: Asset, frame_count: int) -> None:
    """One unit of weight passes from frame to frame."""
    sampler = {"input": asset.add(np.arange(frame_count) / 12),
               "output": asset.add(np.eye(frame_count).ravel())}
    channel = {"sampler": 0, "target": {"node": 0, "path": "weights"}}
    asset.doc["animations"] = [{"name": "play", "samplers": [sampler], "channels": [channel]}]


def export_model(model: Model, options: ExportOptions) -> Asset:
    if options.flat:
        model = model.select_vertices(model.triangles.ravel(), np.arange(model.triangles.size).reshape(-1, 3))
    vectors = compute_normals_and_tangents(model, options)
    shapes = [shape * options.scale + options.offset for shape in (model.points, *model.poses.values())]
    mesh: Json = {"name": "mesh", "primitives": []}
    node: Json = {"mesh": 0}
    asset = Asset({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [node],
                   "meshes": [mesh], "materials": [{}]})
    if options.names:
        mesh["extras"] = {"targetNames": list(model.poses)}
    if options.tangents:
        asset.doc.update(materials=[{"normalTexture": {"index": 0}}], textures=[{"source": 0}],
                         images=[{"uri": "absent.png"}])
    if options.quantized:  # to 14 bits, with the node undoing it
        corner, step = shapes[0].min(0), np.ptp(np.concatenate(shapes), axis=0).max() / (2 ** 14 - 1)
        shapes = [np.round((shape - corner) / step) for shape in shapes]
        vectors = {name: [np.round(v * 127) / 127 for v in series] for name, series in vectors.items()}
        node.update(translation=corner.tolist(), scale=[step] * 3)
        asset.doc["extensionsUsed"] = asset.doc["extensionsRequired"] = ["KHR_mesh_quantization"]
    vectors["POSITION"] = shapes

    def store_vertices(rows: Array) -> Json:
        attributes: Json = {}
        targets: list[Json] = [{} for _ in model.poses]
        for name, (rest, *posed) in vectors.items():
            dtype = "<i2" if options.quantized and name == "POSITION" else "<f4"
            rest_values = np.column_stack([rest, np.ones(len(rest))]) if name == "TANGENT" else rest
            attributes[name] = asset.add(rest_values[rows], dtype)
            for target, pose in zip(targets, posed):
                target[name] = asset.add((pose.astype(dtype) - rest.astype(dtype))[rows], dtype)
        if model.uv is not None:
            attributes["TEXCOORD_0"] = asset.add(model.uv[rows])
        return {"attributes": attributes, "targets": targets, "material": 0}

    parts = model.parts
    if parts is None:
        triangle_heights = model.points[model.triangles].mean(1) @ [0.2, 1, 0.1]
        parts = np.argsort(np.argsort(triangle_heights)) * options.primitives // len(triangle_heights)
    shared = store_vertices(np.arange(len(model.points))) if options.shared_vertices else None
    for part in np.unique(parts):
        corners = model.triangles[parts == part].ravel()
        rows, local_indices = np.unique(corners, return_inverse=True)
        indices = asset.add(corners if shared else local_indices, "<u4")
        mesh["primitives"].append({**(shared or store_vertices(rows)), "indices": indices})
    if model.is_flipbook and options.clip:
        add_flipbook_clip(asset, len(model.poses))
    return asset
