"""The displayed findings. They are stored in the window manager, so they are never saved with the scene."""

from typing import Optional

import bpy
from bpy.types import Context, Menu

from .checking import CheckResult
from .finding import Finding
from .jobs import Command

ICONS = {"error": "CANCEL", "warning": "ERROR", "info": "INFO"}
MAX_POPUP_FINDINGS = 5

_current_result = CheckResult()


def publish(result: CheckResult, summary: str) -> None:
    global _current_result
    _current_result = result
    result.findings.sort(key=lambda finding: list(ICONS).index(finding.severity))
    state = bpy.context.window_manager.morphlint
    state.active = -1
    state.rows.clear()
    for finding in result.findings:
        row = state.rows.add()
        row.name, row.severity = finding.message, finding.severity
    set_summary(summary)


def set_summary(summary: str) -> None:
    manager = bpy.context.window_manager
    manager.morphlint.summary = summary
    for area in (area for window in manager.windows for area in window.screen.areas):
        area.tag_redraw()


def show_popup() -> None:
    """Prints the errors and warnings, and shows them in a popup unless Blender is headless."""
    manager = bpy.context.window_manager
    title = f"morphlint: {manager.morphlint.summary}"
    faults = [finding for finding in _current_result.findings if finding.severity != "info"]
    print(title,
          *(f"  {finding.severity}[{finding.rule}]: {finding.message}" for finding in faults), sep="\n")

    def draw(menu: Menu, _context: Context) -> None:
        for finding in faults[:MAX_POPUP_FINDINGS]:
            menu.layout.label(text=finding.message, icon=ICONS[finding.severity], translate=False)
        menu.layout.label(text="See the morphlint tab in the 3D viewport's sidebar")
        menu.layout.operator_context = "INVOKE_DEFAULT"
        menu.layout.operator("morphlint.report", icon="URL")

    if not bpy.app.background:
        with bpy.context.temp_override(window=manager.windows[0]):
            manager.popup_menu(draw, title=title)


def get_findings(context: Context) -> list[Finding]:
    """Returns the findings that have a row. Opening another file clears the rows."""
    return _current_result.findings[: len(context.window_manager.morphlint.rows)]


def get_active_finding(context: Context) -> Optional[Finding]:
    findings, index = get_findings(context), context.window_manager.morphlint.active
    return findings[index] if 0 <= index < len(findings) else None


def get_last_arguments() -> Command:
    """Empty before the first check."""
    return _current_result.arguments


def clear() -> None:
    publish(CheckResult(), "")
