"""Tests of the add-on, run inside Blender: addon_test.py -- ZIP PROGRAM SUMMARY_FILE [TEST…]

With PROGRAM empty, the add-on uses the one in the zip.
"""

import importlib
import json
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable
from unittest import mock

import bpy
import numpy as np
from bpy.types import Object, ShapeKey

ZIP, PROGRAM, SUMMARY, *TEST_NAMES = sys.argv[sys.argv.index("--") + 1:]
AS_EXTENSION = bpy.app.version >= (4, 2)
MODULE = "bl_ext.user_default.morphlint" if AS_EXTENSION else "morphlint"

if AS_EXTENSION:
    bpy.ops.extensions.package_install_files(filepath=ZIP, repo="user_default", enable_on_install=True)
else:
    bpy.ops.preferences.addon_install(filepath=ZIP)
    bpy.ops.preferences.addon_enable(module=MODULE)
# The exporter of Blender 3.4 uses this alias, which numpy 1.24 removed.
vars(np).setdefault("bool", bool)

addon = importlib.import_module(MODULE)
jobs, program, results, export_losses = addon.jobs, addon.program, addon.results, addon.export_losses
Finding = addon.finding.Finding

BUMPS = {
    "blinkLeft": (0.5, -0.8, 0.3),
    "blinkRight": (-0.5, -0.8, 0.3),
    "jawOpen": (0, -0.6, -0.8),
    '口 "あ", a=b': (0, -1, -0.2),
}


def edit_key(key: ShapeKey, change: Callable[[np.ndarray], np.ndarray]) -> None:
    key.data.foreach_set("co", change(export_losses.get_positions(key)).astype(np.float32).ravel())


def compute_bump(points: np.ndarray, center: tuple[float, ...]) -> np.ndarray:
    falloff = np.clip(1 - np.linalg.norm(points - center, axis=1, keepdims=True) / 0.45, 0, 1)
    return falloff**2 * (3 - 2 * falloff) * [0, -0.05, -0.08]


def build_head() -> Object:
    """A skinned ball with four shape keys, away from the origin. Its rig is not selected."""
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    bpy.ops.mesh.primitive_uv_sphere_add(segments=40, ring_count=20)
    head = bpy.context.object
    head.name, head.data.name = "Head", "HeadMesh"
    bpy.ops.object.shade_smooth()
    head.vertex_groups.new(name="Bone").add(range(len(head.data.vertices)), 1, "REPLACE")
    head.modifiers.new("Armature", "ARMATURE").object = head.parent = rig
    rig.location, rig.scale = (0.3, 0, 1.6), (0.12, 0.12, 0.12)
    head.shape_key_add(name="Basis")
    for name, center in BUMPS.items():
        edit_key(head.shape_key_add(name=name, from_mix=False),
                 lambda points: points + compute_bump(points, center))
    bpy.context.view_layer.update()
    return head


def capture_scene_state(head: Object) -> list[Any]:
    scene = bpy.context.scene
    keys = [(k.name, k.value, k.mute, export_losses.get_positions(k).tolist())
            for k in head.data.shape_keys.key_blocks]
    counts = [len(getattr(bpy.data, kind)) for kind in ("objects", "meshes", "actions", "scenes")]
    return [keys, counts, scene.frame_current, list(scene.keys()), head.mode, bpy.context.selected_objects,
            bpy.data.filepath, tuple(head.parent.pose.bones[0].location)]


class AddonTest(unittest.TestCase):
    def setUp(self) -> None:
        bpy.ops.wm.read_homefile(use_empty=True)
        self.preferences = bpy.context.preferences.addons[MODULE].preferences
        self.preferences.program, self.preferences.check_after_export = PROGRAM, True
        self.head = build_head()
        self.keys = self.head.data.shape_keys.key_blocks
        self.state = bpy.context.window_manager.morphlint
        self.state.contract = ""
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def run_check(self) -> dict[str, Finding]:
        self.assertEqual(bpy.ops.morphlint.check(), {"FINISHED"})
        return self.get_faults()

    def run_export(self, name: str = "head.glb", **settings: Any) -> dict[str, Finding]:
        bpy.ops.export_scene.gltf(filepath=str(self.directory / name), **settings)
        bpy.ops.morphlint.wait()
        return self.get_faults()

    def get_faults(self) -> dict[str, Finding]:
        """The errors and warnings, by rule."""
        return {f.rule: f for f in results.get_findings(bpy.context) if f.severity != "info"}

    def select_finding(self, finding: Finding) -> set[int]:
        """Clicks its row, and returns the vertices then selected."""
        self.state.active = results.get_findings(bpy.context).index(finding)
        self.head.update_from_editmode()
        return {vertex.index for vertex in self.head.data.vertices if vertex.select}

    def export_and_inspect(self, **settings: Any) -> tuple[int, list[float]]:
        """Exports the head, and returns its number of targets and the far corner of its base."""
        self.run_export(**settings)
        glb = (self.directory / "head.glb").read_bytes()
        document = json.loads(glb[20:20 + struct.unpack_from("<I", glb, 12)[0]])
        primitive = document["meshes"][0]["primitives"][0]
        positions = document["accessors"][primitive["attributes"]["POSITION"]]
        return len(primitive.get("targets", [])), positions["max"]

    def shuffle_cap(self) -> set[int]:
        """Gives `jawOpen` a `vertex-remap` on one side, and returns the vertices there."""
        cap = np.flatnonzero(export_losses.get_positions(self.keys["Basis"])[:, 0] > 0.3)
        order = np.arange(len(self.head.data.vertices))
        order[cap] = np.random.default_rng(1).permutation(cap)
        edit_key(self.keys["jawOpen"], lambda points: points[order])
        return set(cap)

    def test_sound_head_passes_and_scene_is_unchanged(self) -> None:
        jaw = self.keys["jawOpen"]
        jaw.slider_min = -1
        for frame, jaw.value in ((1, 0), (3, -1)):
            jaw.keyframe_insert("value", frame=frame)
        bpy.context.scene.frame_end = 3
        bpy.context.scene.frame_set(2)
        bpy.ops.object.mode_set(mode="EDIT")
        # An export in this Blender would lose the unkeyed value and the pose, and leave Edit Mode.
        jaw.value = 0.7
        self.head.parent.pose.bones[0].location.x = 0.5
        before = capture_scene_state(self.head)
        self.assertEqual(self.run_check(), {})
        self.assertEqual(self.state.summary, "No errors or warnings")
        self.assertEqual(capture_scene_state(self.head), before)

    def test_apply_modifiers(self) -> None:
        bpy.context.scene["glTF2ExportSettings"] = {"export_apply": True, "export_format": "GLTF_SEPARATE"}
        self.assertEqual(self.export_and_inspect(export_apply=True)[0], len(BUMPS))
        self.assertEqual(self.get_faults(), {})
        self.head.modifiers.new("Triangles", "TRIANGULATE")
        self.assertEqual(self.run_export(export_apply=False), {})
        bpy.ops.object.mode_set(mode="EDIT")
        self.assertEqual(self.run_check()["apply-modifiers"].notes, ["it would apply Triangles"])
        self.assertEqual(self.export_and_inspect(export_apply=True)[0], 0)
        self.assertEqual(list(self.get_faults()), ["apply-modifiers"])

    def test_deform_modifier_is_lost_and_keys_are_kept(self) -> None:
        self.head.modifiers.new("Collision", "COLLISION")
        plain = self.export_and_inspect(export_apply=True)
        self.assertEqual(self.get_faults(), {})
        self.head.modifiers.new("Taper", "SIMPLE_DEFORM").deform_method = "TAPER"
        self.assertEqual(self.export_and_inspect(export_apply=True), plain)
        self.assertEqual([(f.rule, f.severity) for f in self.get_faults().values()],
                         [("lost-modifier", "warning")])

    def test_relative_key_of_first_key_becomes_the_base(self) -> None:
        _, corner = self.export_and_inspect()
        large = self.head.shape_key_add(name="large", from_mix=False)
        edit_key(large, lambda points: points * 1.5)
        self.keys["blinkLeft"].mute = True
        self.keys["blinkRight"].relative_key = self.keys["jawOpen"].relative_key = large
        self.assertGreater(self.export_and_inspect()[1][0], corner[0] + 0.05)
        findings = [f for f in results.get_findings(bpy.context) if f.rule == "relative-key"]
        self.assertEqual([f.key_names for f in findings], [["blinkRight"]])
        self.assertIn("`large`, which becomes the exported basis", findings[0].message)

    def test_muted_key(self) -> None:
        self.keys["blinkRight"].mute = True
        self.select_finding(self.run_check()["muted-key"])
        self.assertEqual(self.head.active_shape_key.name, "blinkRight")

    def test_vertex_group_mask(self) -> None:
        rest = export_losses.get_positions(self.keys["Basis"])
        self.head.vertex_groups.new(name="Left").add(np.flatnonzero(rest[:, 0] > 0).tolist(), 1, "REPLACE")
        self.keys["blinkLeft"].vertex_group = "Left"
        self.assertEqual(export_losses.find_export_losses(self.head, {}), [],
                         "the group covers the whole shape")
        edit_key(self.keys["blinkLeft"], lambda points: points + compute_bump(rest, BUMPS["blinkRight"]))
        selected = self.select_finding(self.run_check()["vertex-group-mask"])
        self.assertEqual((self.head.active_shape_key.name, self.head.mode), ("blinkLeft", "EDIT"))
        self.assertGreater(len(selected), 10)
        self.assertLess(rest[list(selected), 0].max(), 0)

    def test_relative_to(self) -> None:
        self.keys["blinkRight"].relative_key = self.keys["jawOpen"]
        finding = self.run_check()["relative-key"]
        self.assertEqual((finding.key_names, finding.severity), (["blinkRight"], "error"))
        self.assertIn("`jawOpen`", finding.message)
        self.keys["blinkRight"].relative_key = self.head.shape_key_add(name="still", from_mix=False)
        self.assertEqual(export_losses.find_export_losses(self.head, {}), [])

    def test_selecting_a_finding_selects_its_vertices(self) -> None:
        cap = self.shuffle_cap()
        selected = self.select_finding(self.run_check()["vertex-remap"])
        self.assertEqual(self.head.active_shape_key.name, "jawOpen")
        self.assertGreater(len(selected & cap), max(10, 0.7 * len(selected)))

    def test_export_is_checked_unless_disabled(self) -> None:
        self.shuffle_cap()
        self.keys["blinkLeft"].mute = True
        self.preferences.check_after_export = False
        self.assertEqual(self.run_export(), {})
        self.preferences.check_after_export = True
        findings = self.run_export("頭.gltf", export_format="GLTF_SEPARATE")
        self.assertEqual(list(findings), ["vertex-remap", "muted-key"])
        self.assertEqual(self.state.summary, "頭.gltf: 1 error, 1 warning")
        self.assertGreater(len(self.select_finding(findings["vertex-remap"])), 10)

    def test_export_without_shape_keys_is_not_checked(self) -> None:
        bpy.ops.mesh.primitive_cube_add()
        self.run_export(use_selection=True)
        self.assertEqual(self.state.summary, "")

    def test_morphlint_toml_is_read(self) -> None:
        self.shuffle_cap()
        config = self.directory / "morphlint.toml"
        config.write_text('version = 1\nseverity = { vertex-remap = "warning" }')
        (self.directory / "art").mkdir()
        bpy.ops.wm.save_as_mainfile(filepath=str(self.directory / "art/head.blend"))
        self.assertEqual(self.run_check()["vertex-remap"].severity, "warning")
        self.assertEqual(self.run_export()["vertex-remap"].severity, "warning")
        config.write_text('version = 1\nexclude = ["head.glb"]')
        self.run_export()
        self.assertEqual(self.state.summary, "head.glb: Excluded by morphlint.toml")
        config.write_text("version = 1\nignroe = []")
        self.run_export()
        self.assertIn("ignroe", self.state.summary)

    def test_invoke_does_not_block(self) -> None:
        self.shuffle_cap()
        button = type("Button", (),
                      {"create_job": addon.selection.check_selection, "progress_text": "Checking…"})()
        addon.operators.JobOperator.invoke(button, bpy.context, None)
        self.assertEqual((jobs.is_busy(), self.state.summary), (True, "Checking…"))
        self.assertTrue(bpy.app.timers.is_registered(jobs.poll))
        # No timer runs in a headless Blender. The artist works on meanwhile.
        bpy.data.objects.remove(self.head)
        while (delay := jobs.poll()) is not None:
            time.sleep(delay)
        self.assertEqual(list(self.get_faults()), ["vertex-remap"])

    def test_cancel_or_file_load_kills_the_process(self) -> None:
        def run_sleep() -> Any:
            yield ["sleep", "600"]

        for stop_jobs in (bpy.ops.morphlint.cancel, lambda: bpy.ops.wm.read_homefile(use_empty=True)):
            jobs.submit(run_sleep())
            jobs.poll()
            process = jobs._process.popen
            stop_jobs()
            self.assertIsNotNone(process.poll())
            self.assertFalse(jobs.is_busy())

    def test_the_report_opens_on_the_last_check_or_else_the_selection(self) -> None:
        self.shuffle_cap()
        for name in ("selection.glb", "exported.glb"):
            with mock.patch("webbrowser.open") as browser:
                self.assertEqual(bpy.ops.morphlint.report(), {"FINISHED"})
            page = Path(browser.call_args.args[0].removeprefix("file://")).read_text("utf-8")
            self.assertTrue(name in page and '"vertex-remap"' in page)
            self.assertIn("vertex-remap", self.get_faults())
            self.run_export("exported.glb")

    @unittest.skipUnless(AS_EXTENSION, "Blender 4.2 brought collection exporters")
    def test_collection_exporters(self) -> None:
        cast = bpy.data.collections.new("Cast")
        bpy.context.scene.collection.children.link(cast)
        for obj in (self.head, self.head.parent):
            cast.objects.link(obj)
        with bpy.context.temp_override(collection=cast):
            bpy.ops.collection.exporter_add(name="IO_FH_gltf2")
            settings = cast.exporters[0].export_properties
            settings.filepath, settings.export_apply = str(self.directory / "cast.glb"), True
            self.head.modifiers.new("Triangles", "TRIANGULATE")
            self.assertEqual(list(self.run_check()), ["apply-modifiers"])
            bpy.ops.collection.export_all()
        bpy.ops.morphlint.wait()
        self.assertEqual(self.state.summary, "cast.glb: 1 error")

    @unittest.skipUnless(AS_EXTENSION and shutil.which("gltfpack"), "the exporter cannot run gltfpack")
    def test_the_packed_file_is_checked_too(self) -> None:
        exporter = bpy.context.preferences.addons["io_scene_gltf2"].preferences
        exporter.gltfpack_path_ui = shutil.which("gltfpack")
        packing = {"export_use_gltfpack": True, "export_gltfpack_tc": False}
        self.assertEqual(self.run_export(**packing), {})
        self.assertEqual(self.state.summary, "head.glb: No errors or warnings")

        # A mock gltfpack that outputs a weaker `jawOpen`.
        strong = export_losses.get_positions(self.keys["jawOpen"])
        edit_key(self.keys["jawOpen"],
                 lambda points: (points + export_losses.get_positions(self.keys["Basis"])) / 2)
        self.run_export("weak.glb")
        edit_key(self.keys["jawOpen"], lambda _: strong)
        packer = self.directory / "packer"
        packer.write_text(f'#!/bin/sh\nfor last; do :; done\ncp {self.directory}/weak.glb "$last"')
        packer.chmod(0o755)
        exporter.gltfpack_path_ui = str(packer)
        bpy.context.scene["glTF2ExportSettings"] = packing
        findings = list(self.run_check().values())
        self.assertTrue(findings and all(f.message.startswith("after gltfpack") for f in findings), findings)
        self.assertEqual(findings[0].object_name, "Head")
        exporter.gltfpack_path_ui = shutil.which("false")
        self.run_export(**packing)
        self.assertIn("gltfpack wrote no file", self.state.summary)

    @unittest.skipIf(PROGRAM, "this zip holds no program")
    def test_bundled_program_runs_without_executable_bit(self) -> None:
        self.assertIsNone(shutil.which("morphlint"))
        Path(program._find_program()).chmod(0o644)
        self.run_export()
        self.assertEqual(self.state.summary, "head.glb: No errors or warnings")

    def test_each_platform_finds_its_program(self) -> None:
        names = [program.get_bundled_path(*item) for item in (
            ("linux", "x86_64"), ("linux", "aarch64"), ("win32", "AMD64"), ("darwin", "arm64"),
            ("darwin", "x86_64"))]
        self.assertEqual(names, ["linux-x64/morphlint", "linux-arm64/morphlint", "windows-x64/morphlint.exe",
                                 "macos-arm64/morphlint", "macos-x64/morphlint"])

    def test_the_manifest_has_the_version_of_the_program(self) -> None:
        version = subprocess.check_output([program._find_program(), "--version"], text=True).split()[-1]
        manifest = Path(addon.__file__).with_name("blender_manifest.toml").read_text()
        self.assertIn(f'\nversion = "{version}"', manifest)

    def test_lock_records_slider_ranges_and_later_checks_use_the_contract(self) -> None:
        bpy.ops.wm.save_as_mainfile(filepath=str(self.directory / "頭 head.blend"))
        self.keys[-1].slider_min, self.keys[-1].slider_max = -0.5, 2
        self.assertEqual(bpy.ops.morphlint.lock(), {"FINISHED"})
        rows = (self.directory / "頭 head.morph.toml").read_text("utf-8").splitlines()
        self.assertIn("range = [-0.5, 2]", next(row for row in rows if "あ" in row))
        edit_key(self.keys["jawOpen"],
                 lambda points: (points + export_losses.get_positions(self.keys["Basis"])) / 2)
        self.assertIn("half strength", self.run_check()["target-changed"].message)

    def test_lock_fails_on_export_losses(self) -> None:
        self.state.contract = str(self.directory / "head.morph.toml")
        self.keys["blinkRight"].relative_key = self.keys["jawOpen"]
        self.assertRaisesRegex(RuntimeError, "Not locked", bpy.ops.morphlint.lock)
        self.assertEqual(list(self.directory.iterdir()), [])

    def test_missing_program_is_reported_with_export_losses(self) -> None:
        self.preferences.program = str(self.directory / "absent")
        self.keys["jawOpen"].mute = True
        self.assertRaisesRegex(RuntimeError, "add-on's preferences", bpy.ops.morphlint.check)
        self.assertEqual([finding.rule for finding in results.get_findings(bpy.context)], ["muted-key"])

    def test_a_failed_export_is_explained(self) -> None:
        bpy.context.scene["glTF2ExportSettings"] = {"export_materials": "UNHEARD_OF"}
        self.assertRaisesRegex(RuntimeError, "exporter failed.*UNHEARD_OF", bpy.ops.morphlint.check)

    def test_addon_can_be_disabled_and_enabled(self) -> None:
        bpy.ops.preferences.addon_disable(module=MODULE)
        self.assertFalse(hasattr(bpy.context.window_manager, "morphlint"))
        bpy.ops.preferences.addon_enable(module=MODULE)
        self.assertTrue(bpy.ops.morphlint.check.poll())
        self.head.select_set(False)
        self.assertFalse(bpy.ops.morphlint.check.poll())


def main() -> None:
    names = TEST_NAMES or unittest.defaultTestLoader.getTestCaseNames(AddonTest)
    outcome = unittest.TextTestRunner().run(unittest.TestSuite(map(AddonTest, names)))
    failed = len(outcome.failures) + len(outcome.errors)
    passed = outcome.testsRun - failed - len(outcome.skipped)
    Path(SUMMARY).write_text(f"{passed} passed, {failed} failed\n")
    sys.exit(failed > 0)


main()
