"""Bounds on the targets that `transfer` and `correct` add."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scenes import (CommandTest, Grid, add_clip, add_extension, add_mesh, add_node, create_asset, create_bump,
                    create_grid, get_deltas, join_grids)

from bench.gltf import Array, Asset, target_names

SKIN = create_grid(41)
PATCH = create_grid(9, 0.2, [0.4, 0.4, 0.005])


def create_dressed_skin(part: Grid, **targets: Array) -> Asset:
    asset = create_asset()
    add_mesh(asset, "Skin", SKIN, targets)
    add_mesh(asset, "Part", part)
    return asset


def add_vrm1_expression(asset: Asset, *binds: tuple[int, int]) -> None:
    """Each of `binds` is a node and a target."""
    expression = {"morphTargetBinds": [{"node": node, "index": index, "weight": 1} for node, index in binds]}
    add_extension(asset, asset.doc, "VRMC_vrm", {"expressions": {"preset": {"happy": expression}}})


def get_vrm1_binds(asset: Asset) -> list[tuple[int, int]]:
    expression = asset.doc["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"]
    return [(bind["node"], bind["index"]) for bind in expression["morphTargetBinds"]]


class TransferTest(CommandTest):
    def run_transfer(self, asset: Asset, *flags: str) -> Asset:
        return self.edit_asset("transfer", asset, "--from", "Skin", *flags)

    def test_motion_fades_away_from_the_source_and_never_exceeds_it(self) -> None:
        cloak = create_grid(41, [1, 8], [0, -7.8, 0.01])
        output = self.run_transfer(create_dressed_skin(cloak, jaw=create_bump(SKIN, 0.5, 0.1)))
        lengths = np.linalg.norm(get_deltas(output, 1, 0), axis=1)
        self.assertGreater(lengths.max(), 0.05)
        self.assertLessEqual(lengths.max(), 0.1 + 1e-6)
        self.assertEqual(lengths[cloak[0][:, 1] < -1].max(), 0)

    def test_an_invisible_target_is_not_added(self) -> None:
        asset = create_dressed_skin(create_grid(9, 0.2, [0.4, 0.4, 0.005]), swell=create_bump(SKIN),
                                    graze=create_bump(SKIN, 0.16, 0.5, height=0.02))
        self.assertEqual(target_names(self.run_transfer(asset).doc["meshes"][1]), ["swell"])

    def test_an_eyelash_follows_its_root(self) -> None:
        positions, triangles = create_grid(5, [0.1, 0.03], [0.45, 0.5, 0.001])
        positions[:, 2] += 0.4 * (positions[:, 1] - 0.5)
        blink = -np.outer(np.interp(SKIN[0][:, 1], [0.3, 0.5, 0.55], [0, 0.04, 0]), [0, 1, 0])
        output = self.run_transfer(create_dressed_skin((positions, triangles), blink=blink), "--soft")
        deltas = get_deltas(output, 1, 0)
        np.testing.assert_allclose(deltas[:, 1], -0.04, rtol=0.1)

    def test_a_rigid_part_ignores_one_sliding_support(self) -> None:
        asset = create_dressed_skin(create_grid(9, [0.6, 0.2], [0.2, 0.4, 0.01]),
                                    brow=create_bump(SKIN, 0.3, 0.6, 0.12), grow=create_bump(SKIN, radius=3))
        self.assertEqual(target_names(self.run_transfer(asset, "--rigid").doc["meshes"][1]), ["grow"])

    def test_each_instance_follows_its_own_source(self) -> None:
        asset = create_dressed_skin(create_grid(9, 0.2, [0.4, 0.4, 0.005]), swell=create_bump(SKIN))
        skin = add_node(asset, mesh=0, translation=[5, 0, 0], weights=[0.25])
        part = add_node(asset, mesh=1, translation=[5, 0, 0])
        add_clip(asset, "Swell", {(skin, "weights"): [0, 1]})
        output = self.run_transfer(asset).doc
        self.assertEqual([channel["target"]["node"] for channel in output["animations"][0]["channels"]],
                         [skin, part])
        self.assertEqual([output["nodes"][node].get("weights") for node in (1, part)], [None, [0.25]])

    def test_vrm1_binds_are_appended_per_node(self) -> None:
        asset = create_asset()
        add_mesh(asset, "Skin", SKIN, {"swell": create_bump(SKIN)})
        add_mesh(asset, "Part", PATCH, {"own": create_bump(PATCH, height=0.01)})
        skin, part = (add_node(asset, mesh=mesh, translation=[5, 0, 0]) for mesh in (0, 1))
        binds = [(1, 0), (skin, 0), (part, 0)]
        add_vrm1_expression(asset, *binds)
        self.assertEqual(get_vrm1_binds(self.run_transfer(asset, "--mesh", "Part")), [*binds, (part, 1)])

    def test_vrm1_binds_of_another_file_are_read_per_node(self) -> None:
        source, asset = create_asset(), create_asset()
        add_mesh(source, "Skin", SKIN, {"swell": create_bump(SKIN)})
        add_vrm1_expression(source, (add_node(source, mesh=0, translation=[5, 0, 0]), 0))
        source.save(Path("skin.glb"))
        add_mesh(asset, "Part", PATCH)
        part = add_node(asset, mesh=0, translation=[5, 0, 0])
        add_vrm1_expression(asset)
        output = self.edit_asset("transfer", asset, "--from", "skin.glb")
        self.assertEqual(get_vrm1_binds(output), [(part, 0)])

    def test_an_instance_with_another_relative_transform_is_skipped(self) -> None:
        asset = create_dressed_skin(PATCH, swell=create_bump(SKIN))
        asset.doc["meshes"][0]["weights"] = [0.5]
        badge = add_node(asset, name="Badge", mesh=1, translation=[0.3, 0.3, 0])
        add_clip(asset, "Swell", {(0, "weights"): [0, 1]})
        add_vrm1_expression(asset, (0, 0))
        output = self.run_transfer(asset)
        self.assertRegex(self.output_text, "skipped 1 instance .*`Badge`")
        channels = output.doc["animations"][0]["channels"]
        self.assertEqual([channel["target"]["node"] for channel in channels], [0, 1])
        self.assertEqual(output.doc["nodes"][badge]["weights"], [0])
        self.assertEqual(get_vrm1_binds(output), [(0, 0), (1, 0)])

    def test_vrm0_with_a_skipped_instance_is_refused(self) -> None:
        asset = create_dressed_skin(PATCH, swell=create_bump(SKIN))
        add_node(asset, mesh=1, translation=[0.3, 0.3, 0])
        group = {"name": "Joy", "binds": [{"mesh": 0, "index": 0, "weight": 100}]}
        add_extension(asset, asset.doc, "VRM", {"blendShapeMaster": {"blendShapeGroups": [group]}})
        asset.save(Path("input.glb"))
        self.assertIn("VRM 0.x",
                      self.run_morphlint("transfer", "input.glb", "--from", "Skin", "--dry-run", status=2))

    def test_a_part_that_fits_the_default_pose_is_refused(self) -> None:
        for height in (0.02, -0.02):
            part = (PATCH[0] + create_bump(PATCH, height=height), PATCH[1])
            asset = create_dressed_skin(part, swell=create_bump(SKIN, height=height))
            asset.doc["meshes"][0]["weights"] = [1]
            asset.save(Path("input.glb"))
            command = ("transfer", "input.glb", "--from", "Skin", "--dry-run")
            self.assertIn("default pose", self.run_morphlint(*command, status=2))
            self.run_morphlint(*command, "--assume-neutral")

    def test_a_part_that_fits_the_neutral_shape_follows_the_default_weights(self) -> None:
        for height in (0.1, -0.02):
            asset = create_dressed_skin(PATCH, swell=create_bump(SKIN, height=height))
            asset.doc["meshes"][0]["weights"] = [1]
            self.assertEqual(self.run_transfer(asset).doc["meshes"][1]["weights"], [1])
            self.assertIn("neutral shape", self.output_text)


def create_colliding_pair(first: str, second: str) -> Asset:
    """Each target closes 70% of the gap between two sheets."""
    front, back = create_grid(21), create_grid(21, 1, [0, 0, -0.1])
    positions, triangles = np.r_[front[0], back[0]], np.r_[front[1], back[1] + len(front[0])]
    bump, zeros = create_bump(front, radius=0.4, height=0.07), 0 * front[0]
    asset = create_asset()
    add_mesh(asset, "Face", (positions, triangles), {first: np.r_[-bump, zeros], second: np.r_[zeros, bump]})
    return asset


class CorrectTest(CommandTest):
    def count_correctives(self, asset: Asset, *flags: str) -> int:
        return len(target_names(self.edit_asset("correct", asset, *flags).doc["meshes"][0])) - 2

    def test_two_visemes_get_a_corrective_only_on_request(self) -> None:
        self.assertEqual(self.count_correctives(create_colliding_pair("press", "jut")), 1)
        visemes = create_colliding_pair("Fcl_MTH_A", "Fcl_MTH_O")
        self.assertEqual(self.count_correctives(visemes), 0)
        self.assertEqual(self.count_correctives(visemes, "--pose", "Fcl_MTH_A=1,Fcl_MTH_O=1"), 1)

    def test_vrm1_binds_drive_a_corrective_per_node(self) -> None:
        asset = create_colliding_pair("press", "jut")
        second = add_node(asset, mesh=0, translation=[5, 0, 0])
        binds = [(0, 0), (second, 0), (second, 1)]
        add_vrm1_expression(asset, *binds)
        output = self.edit_asset("correct", asset, "--pose", "press=1,jut=1")
        self.assertEqual(get_vrm1_binds(output), [*binds, (second, 2)])

    def test_a_corrective_much_larger_than_the_intersection_is_refused(self) -> None:
        front, back = create_grid(15), create_grid(5, 1, [0, 0, -0.1])
        dent = np.r_[create_bump(front, 0.3, 0.35, 0.3, -0.09), 0 * back[0]]
        asset = create_asset()
        add_mesh(asset, "Face", join_grids(front, back), {"press": dent, "sink": 0.99 * dent})
        output = self.edit_asset("correct", asset, "--pose", "press=1,sink=1", status=1)
        self.assertEqual(target_names(output.doc["meshes"][0]), ["press", "sink"])
        self.assertRegex(self.output_text, r"its corrective would move \d+ mm to clear \d+ mm")

    def test_two_vrm_emotions_get_no_corrective(self) -> None:
        asset = create_colliding_pair("press", "jut")
        presets = {name: {"morphTargetBinds": [{"node": 0, "index": index, "weight": 1}]}
                   for index, name in enumerate(("happy", "angry"))}
        add_extension(asset, asset.doc, "VRMC_vrm", {"expressions": {"preset": presets}})
        self.assertEqual(self.count_correctives(asset), 0)
        self.assertIn("two VRM emotions", self.output_text)
