"""Checks shape keys with morphlint before and after they are exported to glTF."""

import bpy

from . import after_export, jobs, results
from .after_export import glTF2ExportUserExtension  # noqa: F401 (the exporter looks for it here)
from .operators import OPERATORS
from .panel import register_panel, unregister_panel

# For Blender before 4.2, which reads no blender_manifest.toml.
bl_info = {
    "name": "morphlint",
    "description": "Check shape keys before and after they are exported to glTF",
    "version": (0, 1, 0),
    "blender": (3, 4, 0),
    "location": "3D Viewport > Sidebar > morphlint",
    "category": "Import-Export",
}


@bpy.app.handlers.persistent
def _reset_on_load(*_arguments: object) -> None:
    jobs.cancel()
    after_export.clear_pending()
    results.clear()


def register() -> None:
    for operator in OPERATORS:
        bpy.utils.register_class(operator)
    register_panel()
    bpy.app.handlers.load_pre.append(_reset_on_load)


def unregister() -> None:
    bpy.app.handlers.load_pre.remove(_reset_on_load)
    jobs.cancel()
    unregister_panel()
    for operator in OPERATORS:
        bpy.utils.unregister_class(operator)
