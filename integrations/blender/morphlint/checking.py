"""Checks one exported file, and what gltfpack made of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from . import program
from .finding import CheckError, Finding
from .jobs import Command, Job
from .locate import Locator
from .modifiers import find_modifier_losses


@dataclass
class ExportedFile:
    path: Path
    object_names: list[str]
    settings: dict[str, Any]
    flags: Command = field(default_factory=list)

    def get_objects(self) -> list[Object]:
        """Returns the exported objects that still exist."""
        return [obj for name in self.object_names if (obj := bpy.data.objects.get(name))]


@dataclass
class CheckResult:
    findings: list[Finding] = field(default_factory=list)
    arguments: Command = field(default_factory=list)  # the checked files and flags, reused for the report
    excluded: bool = False

    def format_summary(self) -> str:
        severities = [finding.severity for finding in self.findings]
        counts = {severity: severities.count(severity) for severity in ("error", "warning")}
        phrases = [f"{count} {word}{'s' if count > 1 else ''}" for word, count in counts.items() if count]
        fallback = "Excluded by morphlint.toml" if self.excluded else "No errors or warnings"
        return ", ".join(phrases) or fallback


def check_export(export: ExportedFile, result: CheckResult) -> Job[None]:
    """Appends to `result` incrementally, so that a CheckError keeps the earlier findings."""
    result.findings += find_modifier_losses(export.get_objects(), export.settings, export.path)
    diagnostics = yield from program.run_check([export.path, *export.flags])
    if diagnostics is None:
        result.excluded = True
        return
    result.arguments += [export.path, *export.flags]
    result.findings += map(_create_locator(export).create_finding, diagnostics)
    if export.settings.get("export_use_gltfpack"):
        yield from _check_packed(export, diagnostics, result)


def _create_locator(export: ExportedFile) -> Locator:
    return Locator(export.get_objects(), export.settings.get("export_yup", True))


def _check_packed(export: ExportedFile, unpacked_diagnostics: list[program.Diagnostic],
                  result: CheckResult) -> Job[None]:
    """Compares gltfpack's output with the unpacked file, and adds the findings that are new."""
    packed = export.path.parent / "gltfpacked" / export.path.name
    if not packed.exists() or packed.stat().st_mtime < export.path.stat().st_mtime:
        raise CheckError("gltfpack wrote no file. Look at its path in the glTF add-on's preferences")
    diagnostics = yield from program.run_check([packed, f"--reference={export.path}", *export.flags])
    result.arguments.append(packed)
    seen = {(diagnostic["rule"], *sorted(diagnostic["targetNames"])) for diagnostic in unpacked_diagnostics}
    locator = _create_locator(export)
    for diagnostic in diagnostics or []:
        if (diagnostic["rule"], *sorted(diagnostic["targetNames"])) not in seen:
            # gltfpack quantizes positions, so they cannot be matched to the scene's vertices.
            message = f"after gltfpack, {diagnostic['message']}"
            result.findings.append(locator.create_finding({**diagnostic, "message": message, "points": []}))
