"""What `slim` and `eval -o` must keep."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scenes import (CommandTest, add_clip, add_extension, add_mesh, add_node, create_asset, create_bump,
                    create_grid, get_deltas, join_grids)

from bench.gltf import Array, Asset, target_names

GRID = create_grid()


def create_face(**more_targets: Array) -> Asset:
    asset = create_asset()
    add_mesh(asset, "Face", GRID, {**more_targets, "smile": create_bump(GRID)})
    return asset


def add_pointer_clip(asset: Asset, keys_by_pointer: dict[str, ArrayLike],
                     interpolation: str = "LINEAR") -> None:
    """Each channel has one key at 0 s and one at 1 s."""
    add_clip(asset, "Pointers", {(0, pointer): keys for pointer, keys in keys_by_pointer.items()})
    clip = asset.doc["animations"][-1]
    for channel, sampler, pointer in zip(clip["channels"], clip["samplers"], keys_by_pointer):
        channel["target"] = {"path": "pointer"}
        sampler["interpolation"] = interpolation
        add_extension(asset, channel["target"], "KHR_animation_pointer", {"pointer": pointer})


class SlimTest(CommandTest):
    def get_slimmed_names(self, asset: Asset, *flags: str) -> list[str]:
        return target_names(self.edit_asset("slim", asset, *flags).doc["meshes"][0])

    def test_an_empty_target_stays_if_a_clip_or_a_name_set_uses_it(self) -> None:
        asset = create_face(unused=0 * GRID[0], played=0 * GRID[0], tongueOut=0 * GRID[0])
        add_clip(asset, "Talk", {(0, "weights"): [[0, 0, 0, 0], [0, 1, 0, 1]]})
        self.assertEqual(self.get_slimmed_names(asset), ["played", "tongueOut", "smile"])

    def test_an_empty_target_stays_if_an_expression_binds_it(self) -> None:
        asset = create_face(bound=0 * GRID[0])
        binds = {"morphTargetBinds": [{"node": 0, "index": 0, "weight": 1}]}
        add_extension(asset, asset.doc, "VRMC_vrm", {"expressions": {"custom": {"wink": binds}}})
        self.assertEqual(self.get_slimmed_names(asset), ["bound", "smile"])

    def test_a_small_target_of_a_large_mesh_stays(self) -> None:
        asset, level = create_asset(), join_grids(GRID, create_grid(5, 900, [2, 2, -1]))
        add_mesh(asset, "Level", level, {
            "gate": create_bump(level, height=2),
            "switch": create_bump(level, height=0.01)
        })
        np.testing.assert_allclose(get_deltas(self.edit_asset("slim", asset), 0, 1),
                                   create_bump(level, height=0.01), atol=1e-3)

    def test_a_short_delta_stays_however_far_apart_the_moving_vertices_are(self) -> None:
        level = join_grids(create_grid(5), create_grid(5, 1, [200, 0, 0]), create_grid(21, 300, [0, 0, -1]))
        for moving_rows in (slice(0, 50), slice(50, None)):
            asset, deltas = create_asset(), 0 * level[0]
            deltas[moving_rows, 2] = 0.01
            add_mesh(asset, "Level", level, {"lift": deltas, "door": create_bump(level, 150, 150, 75, 5)})
            np.testing.assert_allclose(get_deltas(self.edit_asset("slim", asset, "--no-split"), 0, 0), deltas)

    def test_rounding_noise_is_trimmed_by_default(self) -> None:
        self.assertEqual(self.get_slimmed_names(create_face(noise=0 * GRID[0] + 1e-7)), ["smile"])

    def test_a_step_that_causes_a_warning_is_skipped(self) -> None:
        asset, shared = create_asset(), create_bump(GRID) * (create_bump(GRID) > 0.03)
        deltas = shared + create_bump(GRID, 0.1, 0.1, radius=0.15, height=0.02)
        add_mesh(asset, "Face", GRID, {"grin": deltas, "smile": shared})
        output = self.edit_asset("slim", asset, "--tolerance", "25mm")
        np.testing.assert_allclose(get_deltas(output, 0, 0), deltas, atol=1e-7)
        self.assertIn("skipped the steps that would cause `duplicate-target`", self.output_text)
        self.run_morphlint("check", "output.glb", "--fail-on", "warning")

    def test_vrm0_primitives_keep_sharing_their_vertices(self) -> None:
        asset, grid = create_asset(), create_grid(91)
        first, second = np.array_split(grid[1], 2)
        targets = {f"key{index}": create_bump(grid, 0.2 + 0.1 * index, radius=0.15) for index in range(3)}
        primitive = add_mesh(asset, "Face", (grid[0], first), targets)
        indices = asset.add(second.ravel(), "<u4")
        asset.doc["meshes"][0]["primitives"].append({**primitive, "indices": indices})
        self.assertEqual(len(self.edit_asset("slim", asset).doc["meshes"]), 2)
        add_extension(asset, asset.doc, "VRM", {"specVersion": "0.0"})
        [mesh] = self.edit_asset("slim", asset).doc["meshes"]
        self.assertEqual(*(primitive["attributes"] for primitive in mesh["primitives"]))

    def test_the_tolerance_holds_at_the_largest_animated_scale(self) -> None:
        asset = create_face(ripple=create_bump(GRID, 0.3, height=5e-5))
        self.assertEqual(self.get_slimmed_names(asset, "--tolerance", "0.1mm"), ["smile"])
        add_clip(asset, "Grow", {(0, "scale"): [[1, 1, 1], [200, 200, 200]]})
        self.assertEqual(self.get_slimmed_names(asset, "--tolerance", "0.1mm"), ["ripple", "smile"])
        self.assertEqual(self.get_slimmed_names(asset), ["ripple", "smile"])

    def test_an_unknown_extension_stops_renumbering(self) -> None:
        asset = create_face(unused=0 * GRID[0])
        add_extension(asset, asset.doc, "ACME_behaviour", {"target": 1})
        self.assertEqual(self.get_slimmed_names(asset), ["unused", "smile"])
        self.assertIn("ACME_behaviour", self.output_text)
        self.assertIn("ACME_behaviour",
                      self.run_morphlint("slim", "input.glb", "--dry-run", "--drop", "unused", status=2))


class EvalTest(CommandTest):
    def test_lights_cameras_and_visibility_keep_their_nodes(self) -> None:
        asset = create_face()
        asset.doc["nodes"][0].update(translation=[1, 2, 3], camera=0)
        asset.doc["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}]
        group = add_node(asset, scale=[2, 2, 2])
        lamp = add_node(asset, group, translation=[0, 1, 0])
        add_extension(asset, asset.doc["nodes"][group], "KHR_node_visibility", {"visible": False})
        add_extension(asset, asset.doc["nodes"][lamp], "KHR_lights_punctual", {"light": 0})
        add_extension(asset, asset.doc, "KHR_lights_punctual", {"lights": [{"type": "point"}]})
        output = self.edit_asset("eval", asset, "--weights", "smile=1")
        self.assertEqual(output.doc["nodes"], asset.doc["nodes"])
        primitive = output.doc["meshes"][0]["primitives"][0]
        self.assertNotIn("targets", primitive)
        np.testing.assert_allclose(output.values(primitive["attributes"]["POSITION"]),
                                   GRID[0] + create_bump(GRID), atol=1e-6)

    def test_colour_and_uv_deltas_are_baked_for_each_instance(self) -> None:
        asset, ones = create_face(), np.ones((len(GRID[0]), 4))
        primitive = asset.doc["meshes"][0]["primitives"][0]
        primitive["attributes"].update(COLOR_0=asset.add(51 * ones, "u1", normalized=True),
                                       TEXCOORD_0=asset.add(GRID[0][:, :2]))
        primitive["targets"][0].update(COLOR_0=asset.add(ones[:, :3]), TEXCOORD_0=asset.add(ones[:, :2]))
        asset.doc["nodes"][0]["weights"] = [0.5]
        add_node(asset, mesh=0, weights=[1])
        output = self.edit_asset("eval", asset)
        for mesh, weight, colour in zip(output.doc["meshes"], (0.5, 1), (0.7, 1), strict=True):
            attributes = mesh["primitives"][0]["attributes"]
            np.testing.assert_allclose(output.values(attributes["COLOR_0"]),
                                       ones * [colour, colour, colour, 0.2], atol=1e-6)
            np.testing.assert_allclose(output.values(attributes["TEXCOORD_0"]), GRID[0][:, :2] + weight,
                                       atol=1e-6)

    def test_pointer_channels_are_sampled(self) -> None:
        asset = create_face()
        add_node(asset, camera=0)
        asset.doc["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}]
        asset.doc["materials"] = [{}]
        add_extension(asset, asset.doc, "KHR_lights_punctual", {"lights": [{"type": "point"}]})
        add_pointer_clip(asset, {
            "/cameras/0/perspective/yfov": [1, 2],
            "/materials/0/emissiveFactor": np.array([[0, 0, 0], [1, 0.5, 0]]),
            "/extensions/KHR_lights_punctual/lights/0/intensity": [2, 4],
            "/materials/7/alphaCutoff": [0, 1],
        })
        document = self.edit_asset("eval", asset, "--time", "0.5").doc
        self.assertEqual(document["cameras"][0]["perspective"]["yfov"], 1.5)
        self.assertEqual(document["materials"], [{"emissiveFactor": [0.5, 0.25, 0]}])
        self.assertEqual(document["extensions"]["KHR_lights_punctual"]["lights"][0]["intensity"], 3)
        self.assertIn("/materials/7/alphaCutoff", self.output_text)

    def test_animated_visibility_is_sampled(self) -> None:
        asset = create_face()
        add_extension(asset, asset.doc["nodes"][0], "KHR_node_visibility", {})
        add_pointer_clip(asset, {"/nodes/0/extensions/KHR_node_visibility/visible": [1, 0]}, "STEP")
        for time, is_visible in (("0.5", True), ("1", False)):
            node = self.edit_asset("eval", asset, "--time", time).doc["nodes"][0]
            self.assertIs(node["extensions"]["KHR_node_visibility"]["visible"], is_visible)

    def test_a_volume_keeps_the_scale_of_its_node(self) -> None:
        asset = create_face()
        asset.doc["nodes"][0]["scale"] = [0.01, 0.01, 0.01]
        asset.doc["materials"] = [{}]
        asset.doc["meshes"][0]["primitives"][0]["material"] = 0
        add_extension(asset, asset.doc["materials"][0], "KHR_materials_volume", {"thicknessFactor": 1})
        self.assertEqual(self.edit_asset("eval", asset).doc["nodes"], asset.doc["nodes"])

    def test_an_empty_node_keeps_a_singular_or_sheared_transform(self) -> None:
        for scale in ([0, 0, 0], [3, 1, 1]):
            asset = create_face()
            add_node(asset, add_node(asset, scale=scale, translation=[1, 2, 3]), rotation=[0, 0, 0.6, 0.8])
            self.assertEqual(self.edit_asset("eval", asset).doc["nodes"], asset.doc["nodes"])

    def test_vrm_materials_stay_and_binds_go(self) -> None:
        asset = create_face()
        materials = [{"name": "Skin", "shader": "VRM/MToon"}]
        groups = [{"name": "Joy", "presetName": "joy", "binds": [{"mesh": 0, "index": 0, "weight": 100}]}]
        add_extension(asset, asset.doc, "VRM", {
            "materialProperties": materials,
            "blendShapeMaster": {
                "blendShapeGroups": groups
            }
        })
        vrm = self.edit_asset("eval", asset).doc["extensions"]["VRM"]
        self.assertEqual(vrm["materialProperties"], materials)
        self.assertFalse(vrm["blendShapeMaster"]["blendShapeGroups"][0].get("binds"))
