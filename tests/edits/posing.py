"""Poses a scene as glTF defines it, for linear clips of translation, scale and weights."""

from __future__ import annotations

import numpy as np

from bench.gltf import Array, Asset, Json

# A custom attribute that numbers the vertices of a scene, so that triangles can be paired after a split.
VERTEX_ID = "_ID"


def sample_nodes(asset: Asset, clip: int | None, time: float) -> list[Json]:
    nodes = [dict(node) for node in asset.doc["nodes"]]
    animation = asset.doc["animations"][clip] if clip is not None else {"channels": []}
    for channel in animation["channels"]:
        sampler = animation["samplers"][channel["sampler"]]
        times = asset.values(sampler["input"]).ravel()
        keys = asset.values(sampler["output"]).reshape(len(times), -1)
        target = channel["target"]
        nodes[target["node"]][target["path"]] = [np.interp(time, times, column) for column in keys.T]
    return nodes


def compute_world_matrix(nodes: list[Json], index: int) -> Array:
    node = nodes[index]
    *axis, w = node.get("rotation", [0, 0, 0, 1])
    cross = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", [1, 1, 1])
    matrix[:3, 3] = node.get("translation", [0, 0, 0])
    parents = [parent for parent, other in enumerate(nodes) if index in other.get("children", [])]
    return compute_world_matrix(nodes, parents[0]) @ matrix if parents else matrix


def pose_primitive(asset: Asset, nodes: list[Json], index: int, primitive: Json) -> list[Array]:
    """World positions, for each GPU instance."""
    node, attributes = nodes[index], primitive["attributes"]
    positions = asset.values(attributes["POSITION"])
    weights = node.get("weights", asset.doc["meshes"][node["mesh"]].get("weights", []))
    for weight, target in zip(weights, primitive.get("targets", [])):
        positions = positions + weight * asset.values(target["POSITION"])
    matrices = compute_world_matrix(nodes, index)[None]
    if "skin" in node:
        skin = asset.doc["skins"][node["skin"]]
        palette = np.array([compute_world_matrix(nodes, joint) for joint in skin["joints"]])
        joints = asset.values(attributes["JOINTS_0"]).astype(int)
        matrices = np.einsum("vj,vjab->vab", asset.values(attributes["WEIGHTS_0"]), palette[joints])
    instancing = node.get("extensions", {}).get("EXT_mesh_gpu_instancing")
    offsets = asset.values(instancing["attributes"]["TRANSLATION"]) if instancing else np.zeros((1, 3))
    return [(matrices[:, :3, :3] @ (positions + offset)[..., None])[..., 0] + matrices[:, :3, 3]
            for offset in offsets]


def pose_triangles(asset: Asset, clip: int | None = None, time: float = 0) -> tuple[Array, Array]:
    """The vertex ids and world positions of all corners, sorted by id, and then by node and instance."""
    nodes = sample_nodes(asset, clip, time)
    ids, corners = [], []
    for index, node in enumerate(nodes):
        for primitive in asset.doc["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            triangles = asset.corners(primitive).reshape(-1, 3)
            for positions in pose_primitive(asset, nodes, index, primitive):
                ids.append(asset.values(primitive["attributes"][VERTEX_ID]).ravel()[triangles])
                corners.append(positions[triangles])
    order = np.lexsort(np.concatenate(ids).T)
    return np.concatenate(ids)[order], np.concatenate(corners)[order]
