"""Exports the selection with the artist's glTF settings.

The exporter changes the mode, the frame and poses, and repairs meshes. So it runs on a copy of the scene,
in a second Blender.
"""

import json
import os
from pathlib import Path
from typing import Any, Optional

import bpy
from bpy.types import Context, Object

from .finding import CheckError
from .jobs import Job


def _find_collection_exporter(obj: Object) -> Any:
    """Returns the glTF exporter settings of the smallest collection that has both `obj` and an exporter."""
    for collection in sorted(bpy.data.collections, key=lambda collection: len(collection.all_objects)):
        for exporter in getattr(collection, "exporters", []):  # from Blender 4.2 on
            properties = exporter.export_properties
            is_gltf = properties and properties.bl_rna.identifier == "EXPORT_SCENE_OT_gltf"
            if is_gltf and obj.name in collection.all_objects:
                return properties
    return None


def get_export_settings(context: Context, obj: Object) -> dict[str, Any]:
    """Returns the collection exporter's settings, else those saved in the scene, else the last export's."""
    exporter, saved_settings = _find_collection_exporter(obj), context.scene.get("glTF2ExportSettings")
    if saved_settings and exporter is None:
        settings = saved_settings.to_dict()
    else:
        source = exporter or context.window_manager.operator_properties_last("export_scene.gltf")
        settings = {name: getattr(source, name, None) for name in source.keys()} if source else {}
    return {name: value for name, value in settings.items() if isinstance(value, (bool, int, float, str))}


def get_destination_path(obj: Object) -> Optional[Path]:
    """Returns the output path of the collection exporter of `obj`, else the path of the .blend file."""
    exporter = _find_collection_exporter(obj)
    path = (exporter and exporter.filepath) or bpy.data.filepath
    return Path(os.path.abspath(bpy.path.abspath(path))) if path else None


def export_objects(context: Context, objects: list[Object], directory: Path) -> Job[Path]:
    """Returns the .glb that it wrote in `directory`, with the settings of the first object.

    Armatures go with the meshes that they deform.
    """
    scene_copy = directory / "scene.blend"
    job_file = directory / "job.json"
    error_file = directory / "failure.txt"
    asset = directory / f"{(get_destination_path(objects[0]) or Path('selection')).stem}.glb"
    exporter = context.preferences.addons.get("io_scene_gltf2")
    armatures = [armature for obj in objects if (armature := obj.find_armature())]
    job_file.write_text(json.dumps({
        "scene": context.scene.name,
        "view_layer": context.view_layer.name,
        "objects": [obj.name for obj in objects + armatures],
        "settings": get_export_settings(context, objects[0]),
        "gltfpack": getattr(exporter and exporter.preferences, "gltfpack_path_ui", ""),
        "asset": str(asset),
        "failure": str(error_file),
    }))
    bpy.data.libraries.write(str(scene_copy), {context.scene, *bpy.data.actions}, path_remap="ABSOLUTE")
    # The copy may run its drivers only if this file was trusted to.
    trusted = context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail
    worker = Path(__file__).with_name("export_worker.py")
    run = yield [bpy.app.binary_path, "--background", "--enable-autoexec" if trusted else "-Y",
                 scene_copy, "--python", worker, "--", job_file]
    scene_copy.unlink()
    if error_file.exists():
        raise CheckError(f"The glTF exporter failed with your settings: {error_file.read_text('utf-8')}")
    if not asset.exists():
        raise CheckError(f"The glTF export wrote nothing, and Blender ended with status {run.status}")
    return asset
