"""Runs in a second Blender, on a copy of the scene, and does the export that a job file describes."""

import json
import sys
from pathlib import Path
from typing import Any

import addon_utils
import bpy
import numpy as np

SELECTION_ONLY = {
    "export_format": "GLB",
    "use_selection": True,
    "use_active_scene": True,
    "use_visible": False,
    "use_renderable": False,
    "use_active_collection": False,
    "collection": "",
    "at_collection_center": False,
}


def run_export(job: dict[str, Any]) -> None:
    # The exporter of Blender 3.4 uses this alias, which numpy 1.24 removed.
    vars(np).setdefault("bool", bool)
    addon_utils.enable("io_scene_gltf2", default_set=True)
    if job["gltfpack"]:
        bpy.context.preferences.addons["io_scene_gltf2"].preferences.gltfpack_path_ui = job["gltfpack"]
    window = bpy.context.window_manager.windows[0]
    window.scene = bpy.data.scenes[job["scene"]]
    window.view_layer = window.scene.view_layers[job["view_layer"]]
    for obj in window.view_layer.objects:
        if is_exported := obj.name in job["objects"]:
            obj.hide_select = obj.hide_viewport = False
            obj.hide_set(False)
        obj.select_set(is_exported)

    supported_settings = bpy.ops.export_scene.gltf.get_rna_type().properties.keys()
    settings = {**job["settings"], **SELECTION_ONLY, "filepath": job["asset"]}
    bpy.ops.export_scene.gltf(**{name: value
                                 for name, value in settings.items() if name in supported_settings})


def main() -> None:
    job = json.loads(Path(sys.argv[-1]).read_text())
    try:
        run_export(job)
    except Exception as error:
        # An operator's error holds the traceback, followed by a "Location:" line.
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Location:")]
        Path(job["failure"]).write_text(lines[-1] if lines else repr(error), "utf-8")


if __name__ == "__main__":
    main()
