"""Checks each file that the glTF exporter writes, as `morphlint check FILE` would."""

from pathlib import Path
from typing import Any, Optional

import bpy
from bpy.types import Object

from . import jobs, results
from .checking import CheckResult, ExportedFile, check_export
from .export_losses import find_export_losses, get_shape_keys
from .finding import CheckError

# Maps each export setting that the add-on reads to its key in the exporter's hooks.
INTERNAL_SETTING_NAMES = {"export_apply": "gltf_apply",
                          "export_morph": "gltf_morph", "export_skins": "gltf_skins",
                          "export_yup": "gltf_yup", "export_use_gltfpack": "gltf_use_gltfpack"}

_pending_exports: dict[Path, ExportedFile] = {}


class glTF2ExportUserExtension:
    """The exporter makes one for each export, and calls its hooks before it writes the file."""

    def __init__(self) -> None:
        self._objects: list[str] = []

    def gather_node_hook(self, _node: Any, obj: Optional[Object], _settings: dict[str, Any]) -> None:
        if isinstance(obj, Object) and get_shape_keys(obj) and obj.name not in self._objects:
            self._objects.append(obj.name)

    def gather_gltf_extensions_hook(self, _gltf: Any, export_settings: dict[str, Any]) -> None:
        if self._objects and bpy.context.preferences.addons[__package__].preferences.check_after_export:
            settings = {name: export_settings[internal_name]
                        for name, internal_name in INTERNAL_SETTING_NAMES.items()
                        if internal_name in export_settings}
            path = Path(export_settings["gltf_filepath"]).absolute()
            _pending_exports[path] = ExportedFile(path, self._objects, settings)
            jobs.submit(_check_pending())


def clear_pending() -> None:
    _pending_exports.clear()


def _check_pending() -> jobs.Job[None]:
    """Export All Collections writes several files at once, and their findings share the list."""
    exports = [export for export in _pending_exports.values() if export.path.exists()]
    clear_pending()
    if not exports:
        return
    names = ", ".join(export.path.name for export in exports)
    results.set_summary(f"Checking {names}…")
    result, failures = CheckResult(), []
    for export in exports:
        result.findings += [finding for obj in export.get_objects()
                            for finding in find_export_losses(obj, export.settings)]
        try:
            yield from check_export(export, result)
        except CheckError as error:
            failures.append(str(error))
    results.publish(result, f"{names}: {' '.join(failures) or result.format_summary()}")
    if failures or any(finding.severity != "info" for finding in result.findings):
        results.show_popup()
