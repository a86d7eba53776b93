"""What Apply Modifiers does to a mesh with shape keys: it keeps the modifiers or the keys, never both."""

import json
from pathlib import Path
from typing import Any, Iterator

from bpy.types import Object

from .export_losses import get_exported_keys
from .finding import Finding

# The modifiers that move vertices and add none.
DEFORMERS = {
    "ARMATURE", "CAST", "CLOTH", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM",
    "LAPLACIANSMOOTH", "LATTICE", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH",
    "SOFT_BODY", "SURFACE_DEFORM", "WARP", "WAVE",
}


def find_modifier_losses(objects: list[Object], settings: dict[str, Any], asset: Path) -> Iterator[Finding]:
    """Reads `asset` to see whether the keys or the modifiers were lost; geometry nodes can cause either."""
    if not settings.get("export_apply", False) or not settings.get("export_morph", True):
        return
    skins = settings.get("export_skins", True)
    has_targets = _read_target_presence(asset)
    for obj in filter(get_exported_keys, objects):
        applied = [m for m in obj.modifiers if m.show_viewport and not (skins and m.type == "ARMATURE")]
        if applied and not has_targets.get(obj.name, True):
            yield Finding("apply-modifiers", "error", f"Apply Modifiers drops the shape keys of `{obj.name}`",
                          "turn Apply Modifiers off, or remove or hide the modifiers",
                          [f"it would apply {', '.join(m.name for m in applied)}"], obj.name)
        elif lost := ", ".join(f"`{m.name}`" for m in applied if m.type in DEFORMERS):
            yield Finding("lost-modifier", "warning", f"the export leaves {lost} out of `{obj.name}`",
                          "bake the deformation into every key, or hide the modifier to see what is exported",
                          ["even with Apply Modifiers, the shape keys are exported as they are"], obj.name)


def _read_target_presence(asset: Path) -> dict[str, bool]:
    """Returns whether the mesh of each node has morph targets, by node name."""
    with asset.open("rb") as file:
        header = file.read(20)
        is_binary = header.startswith(b"glTF")
        text = file.read(int.from_bytes(header[12:16], "little")) if is_binary else header + file.read()
    document = json.loads(text)
    return {node.get("name"): "targets" in document["meshes"][node["mesh"]]["primitives"][0]
            for node in document.get("nodes", []) if "mesh" in node}
