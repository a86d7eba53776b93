"""The sidebar panel, its state and the add-on's preferences."""

import textwrap
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import AddonPreferences, Context, Panel, PropertyGroup, UILayout, UIList

from . import jobs, results
from .locate import select_finding
from .results import ICONS

PIXELS_PER_CHARACTER = 7


def _select_active_finding(_state: PropertyGroup, context: Context) -> None:
    if finding := results.get_active_finding(context):
        select_finding(context, finding)


def _draw_paragraph(layout: UILayout, context: Context, text: str) -> None:
    """A label holds one line, so the text is wrapped to the sidebar's width."""
    line_length = int(context.region.width / context.preferences.system.ui_scale / PIXELS_PER_CHARACTER) - 7
    column = layout.column(align=True)
    column.scale_y = 0.8
    for line in textwrap.wrap(text, max(line_length, 20)):
        column.label(text=line, translate=False)


class MorphlintPreferences(AddonPreferences):
    bl_idname = __package__

    # Blender takes properties from annotations. Written as such, they would be read as types by linters.
    __annotations__ = {
        "check_after_export": BoolProperty(
            name="Check After Export", description="Check each glTF export that has shape keys",
            default=True),
        "program": StringProperty(
            name="Program", description="If empty, the morphlint inside the add-on, else the one on the PATH",
            subtype="FILE_PATH"),
    }

    def draw(self, _context: Context) -> None:
        self.layout.prop(self, "check_after_export")
        self.layout.prop(self, "program")


class MorphlintRow(PropertyGroup):
    __annotations__ = {"severity": StringProperty()}


class MorphlintState(PropertyGroup):
    __annotations__ = {
        "rows": CollectionProperty(type=MorphlintRow),
        "active": IntProperty(name="Finding", default=-1, update=_select_active_finding),
        "summary": StringProperty(),
        "contract": StringProperty(
            name="Contract", description="If empty, NAME.morph.toml beside NAME.blend", subtype="FILE_PATH"),
    }


class MORPHLINT_UL_findings(UIList):
    def draw_item(self, _context: Context, layout: UILayout, _data: Any, item: MorphlintRow, _icon: int,
                  _active_data: Any, _active_property: str) -> None:
        layout.label(text=item.name, icon=ICONS[item.severity], translate=False)


class MORPHLINT_PT_findings(Panel):
    bl_label = "Shape Key Check"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "morphlint"

    def draw(self, context: Context) -> None:
        layout, state = self.layout, context.window_manager.morphlint
        if jobs.is_busy():
            _draw_paragraph(layout, context, state.summary)
            layout.operator("morphlint.cancel", icon="X")
            return
        layout.operator("morphlint.check", icon="CHECKMARK")
        layout.operator("morphlint.report", icon="URL")
        _draw_paragraph(layout, context, state.summary)
        if state.rows:
            layout.template_list("MORPHLINT_UL_findings", "", state, "rows", state, "active")
        if finding := results.get_active_finding(context):
            box = layout.box()
            box.label(text=finding.rule, icon=ICONS[finding.severity], translate=False)
            for text in (finding.message, *finding.notes, f"To fix it: {finding.help}"):
                _draw_paragraph(box, context, text)
        layout.separator()
        layout.label(text="Contract (optional):")
        layout.prop(state, "contract", text="")
        layout.operator("morphlint.lock", icon="LOCKED")


CLASSES = (MorphlintPreferences, MorphlintRow, MorphlintState, MORPHLINT_UL_findings, MORPHLINT_PT_findings)


def register_panel() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.WindowManager.morphlint = PointerProperty(type=MorphlintState)


def unregister_panel() -> None:
    del bpy.types.WindowManager.morphlint
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
