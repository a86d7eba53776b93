"""Finds shape key settings that the glTF exporter silently ignores. The exported file cannot show them."""

from typing import Any, Iterator

import numpy as np
from bpy.types import Object, ShapeKey

from .finding import Finding


def get_positions(key: ShapeKey) -> np.ndarray:
    values = np.empty(len(key.data) * 3, np.float32)
    key.data.foreach_get("co", values)
    return values.reshape(-1, 3)


def get_shape_keys(obj: Object) -> list[ShapeKey]:
    """Returns the shape keys of `obj`, without the basis."""
    has_keys = obj.type == "MESH" and obj.data.shape_keys
    return obj.data.shape_keys.key_blocks[1:] if has_keys else []


def get_exported_keys(obj: Object) -> list[ShapeKey]:
    return [key for key in get_shape_keys(obj) if not key.mute and key.relative_key != key]


def get_exported_base(obj: Object) -> ShapeKey:
    """Returns the key that the exporter uses as the base: the relative key of the first exported key."""
    keys = get_exported_keys(obj)
    return keys[0].relative_key if keys else obj.data.shape_keys.reference_key


def find_export_losses(obj: Object, settings: dict[str, Any]) -> list[Finding]:
    keys = get_shape_keys(obj)
    if not keys:
        return []
    findings = list(_find_object_losses(obj, settings))
    for key in keys:
        findings += _find_key_losses(obj, key)
    return findings


def _find_object_losses(obj: Object, settings: dict[str, Any]) -> Iterator[Finding]:
    if not settings.get("export_morph", True):
        yield Finding("shape-keys-off", "error", f"the export leaves out the shape keys of `{obj.name}`",
                      "turn Shape Keys on in the glTF export settings", object_name=obj.name)


def _find_key_losses(obj: Object, key: ShapeKey) -> Iterator[Finding]:
    def create_finding(rule: str, severity: str, message: str, remedy: str, vertices: list[int]) -> Finding:
        return Finding(rule, severity, f"`{key.name}` {message}", remedy, [], obj.name, [key.name], vertices)

    if key.mute:
        yield create_finding("muted-key", "warning", "is muted, so the export leaves it out",
                             "unmute it, or delete it; the keys below it get other indices", [])
        return
    if key.relative_key == key:
        yield create_finding("relative-key", "warning", "is relative to itself, so the export leaves it out",
                             "set its Relative To back to the basis", [])
        return
    bake_remedy = "set it alone to 1, use New Shape From Mix, and keep that key in its place"
    if masked := _find_masked_vertices(obj, key):
        message = f"is limited to the vertex group `{key.vertex_group}`, which the export ignores"
        yield create_finding("vertex-group-mask", "error", message, bake_remedy, masked)
    if not (inherited := _find_moved_vertices(key.relative_key, key.id_data.reference_key)):
        return
    if key == get_exported_keys(obj)[0]:
        relative_name = key.relative_key.name
        message = f"is the first key and is relative to `{relative_name}`, which becomes the exported basis"
        finding = create_finding("relative-key", "error", message,
                                 "set its Relative To back to the basis", inherited)
        finding.notes = [
            f"the mesh rests in the shape of `{relative_name}`, and keys relative to the basis undo that"]
        yield finding
    elif _find_moved_vertices(key.relative_key, get_exported_base(obj)):
        message = f"is relative to `{key.relative_key.name}`, so the export adds that shape to it"
        yield create_finding("relative-key", "error", message, bake_remedy, inherited)


def _find_moved_vertices(key: ShapeKey, reference: ShapeKey) -> list[int]:
    """Returns the vertices at which `key` and `reference` differ by more than the rounding error."""
    if key == reference or len(key.data) == 0:
        return []
    rest = get_positions(reference)
    tolerance = 1e-5 * np.linalg.norm(np.ptp(rest, axis=0))
    return np.flatnonzero(np.linalg.norm(get_positions(key) - rest, axis=1) > tolerance).tolist()


def _find_masked_vertices(obj: Object, key: ShapeKey) -> list[int]:
    """Returns the vertices that `key` moves and whose weight in its vertex group is below 1."""
    group = obj.vertex_groups.get(key.vertex_group)
    if group is None:
        return []

    def get_weight(vertex: int) -> float:
        return next((g.weight for g in obj.data.vertices[vertex].groups if g.group == group.index), 0.0)

    return [vertex for vertex in _find_moved_vertices(key, key.relative_key) if get_weight(vertex) < 0.999]
