"""Maps a diagnostic of the exported file to objects, shape keys and vertices of the scene."""

from typing import Any, Optional

import bmesh
import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix, Vector
from mathutils.kdtree import KDTree

from .export_losses import get_exported_base, get_positions, get_shape_keys
from .finding import Finding


class Locator:
    """Matches vertices by rest position, since the exporter splits and renumbers them."""

    def __init__(self, objects: list[Object], y_up: bool) -> None:
        self._by_mesh = {obj.data.name: obj for obj in objects if obj.type == "MESH"}
        self._y_up = y_up
        self._trees: dict[str, tuple[KDTree, float]] = {}

    def create_finding(self, diagnostic: dict[str, Any]) -> Finding:
        obj = self._by_mesh.get(diagnostic["meshName"]) or self._find_key_owner(diagnostic["targetNames"])
        return Finding(
            diagnostic["rule"], diagnostic["severity"], diagnostic["message"], diagnostic["help"],
            diagnostic["notes"], obj.name if obj else "", diagnostic["targetNames"],
            self._find_vertices(obj, diagnostic["points"]) if obj else [])

    def _find_key_owner(self, key_names: list[str]) -> Optional[Object]:
        """gltfpack drops the names of meshes."""
        return next((obj for obj in self._by_mesh.values()
                     if any(key.name in key_names for key in get_shape_keys(obj))), None)

    def _find_vertices(self, obj: Object, points: list[list[float]]) -> list[int]:
        if not points or not obj.data.shape_keys:
            return []
        positions = [Vector((x, -z, y) if self._y_up else (x, y, z)) for x, y, z in points]
        tree, tolerance = self._get_tree(obj)
        # A skinned mesh is exported in world or armature space, depending on the exporter's version.
        to_local = [Matrix(), obj.matrix_world.inverted_safe()]
        if armature := obj.find_armature():
            to_local.append(to_local[1] @ armature.matrix_world)
        best = min(to_local,
                   key=lambda matrix: sum(tree.find(matrix @ position)[2] for position in positions))
        vertices: set[int] = set()
        for position in positions:
            nearest = tree.find(best @ position)[0]
            vertices.update(index for _, index, _ in tree.find_range(nearest, tolerance))
        return sorted(vertices)

    def _get_tree(self, obj: Object) -> tuple[KDTree, float]:
        if obj.name not in self._trees:
            rest = get_positions(get_exported_base(obj))
            tree = KDTree(len(rest))
            for index, position in enumerate(rest):
                tree.insert(position, index)
            tree.balance()
            self._trees[obj.name] = tree, 1e-6 * float(np.linalg.norm(np.ptp(rest, axis=0)))
        return self._trees[obj.name]


def select_finding(context: Context, finding: Finding) -> None:
    """Makes the finding's object and shape key active, and selects its vertices in Edit Mode."""
    obj = context.view_layer.objects.get(finding.object_name)
    if obj is None or not obj.visible_get():
        return
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    obj.select_set(True)
    context.view_layer.objects.active = obj
    keys = obj.data.shape_keys
    if keys and finding.key_names and finding.key_names[0] in keys.key_blocks:
        obj.active_shape_key_index = keys.key_blocks.find(finding.key_names[0])
    if finding.vertices and obj.data.library is None:
        _edit_vertices(context, obj, finding.vertices)


def _edit_vertices(context: Context, obj: Object, vertices: list[int]) -> None:
    # Edit Mode includes every selected mesh, and the selection must be kept for the next check.
    others = [other for other in context.selected_objects if other != obj]
    for other in others:
        other.select_set(False)
    bpy.ops.object.mode_set(mode="EDIT")
    for other in others:
        other.select_set(True)
    # Setting `tool_settings.mesh_select_mode` instead can crash Blender 4.3 when it later closes the file.
    bpy.ops.mesh.select_mode(type="VERT")
    bpy.ops.mesh.select_all(action="DESELECT")
    mesh, selected_indices = bmesh.from_edit_mesh(obj.data), set(vertices)
    for index, vertex in enumerate(mesh.verts):
        if index in selected_indices:
            vertex.select = True
    mesh.select_flush_mode()
    bmesh.update_edit_mesh(obj.data)
