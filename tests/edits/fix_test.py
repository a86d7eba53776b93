"""What `fix` must leave alone."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scenes import (CommandTest, add_mesh, add_node, create_asset, create_bump, create_grid, get_deltas,
                    save_with_external_buffer)

from bench.gltf import Asset, load, target_names
from bench.surface import vertex_normals

GRID = create_grid()


def create_lifted_tile() -> Asset:
    """Sound, but each target also moves the whole mesh, as a baked offset would."""
    asset = create_asset()
    add_mesh(asset, "Tile", GRID,
             {f"key{i}": create_bump(GRID, 0.2 + 0.3 * i) + [0, 0, 0.2]
              for i in range(3)})
    return asset


def create_absolute_target() -> Asset:
    asset = create_asset()
    add_mesh(asset, "Face", GRID, {"smile": GRID[0] + create_bump(GRID), "frown": create_bump(GRID, 0.3)})
    return asset


def create_two_instances() -> Asset:
    asset = create_asset()
    add_mesh(asset, "Left", GRID, {"a": create_bump(GRID, 0.3), "b": create_bump(GRID, 0.7)}, weights=[1, 0])
    add_node(asset, name="Right", mesh=0, translation=[3, 0, 0], weights=[0, 1])
    return asset


class FixTest(CommandTest):
    def assert_keeps_file(self, asset: Asset, *flags: str) -> None:
        self.edit_asset("fix", asset, *flags, status=None)
        self.assertEqual(Path("output.glb").read_bytes(), Path("input.glb").read_bytes())

    def test_a_warning_changes_positions_only_with_unsafe(self) -> None:
        self.assert_keeps_file(create_lifted_tile())
        self.assertIn("--unsafe", self.output_text)
        np.testing.assert_allclose(
            get_deltas(self.edit_asset("fix", create_lifted_tile(), "--unsafe"), 0, 0)[0], 0, atol=1e-6)

    def test_locked_shapes_stay_even_with_unsafe(self) -> None:
        create_lifted_tile().save(Path("input.glb"))
        self.run_morphlint("lock", "input.glb")
        self.assert_keeps_file(create_lifted_tile(), "--unsafe")

    def test_a_finding_in_the_baseline_stays(self) -> None:
        Path("morphlint.toml").write_text('version = 1\nbaseline = "accepted.json"\n')
        create_absolute_target().save(Path("input.glb"))
        self.run_morphlint("check", "input.glb", "--update-baseline")
        self.assert_keeps_file(create_absolute_target())

    def test_a_finding_lowered_to_info_stays(self) -> None:
        Path("morphlint.toml").write_text('version = 1\n[severity]\nabsolute-positions = "info"\n')
        self.assert_keeps_file(create_absolute_target())

    def test_surplus_names_and_weights_stay(self) -> None:
        asset = create_asset()
        primitive = add_mesh(asset, "Face", GRID,
                             {name: create_bump(GRID, 0.3 + 0.2 * i)
                              for i, name in enumerate("xyz")})
        asset.doc["meshes"][0]["weights"] = [0.5, 0, 0]
        del primitive["targets"][0]
        self.assert_keeps_file(asset)

    def test_a_partial_repair_does_not_remove_the_evidence(self) -> None:
        asset = create_asset()
        collapse = np.where(GRID[0][:, :1] > 0.1, -GRID[0], 0)
        shapes = {"a": create_bump(GRID), "b": create_bump(GRID, 0.3), "hide": collapse}
        add_mesh(asset, "Face", GRID, {name: GRID[0] + deltas for name, deltas in shapes.items()})
        output = self.edit_asset("fix", asset, status=None)
        is_restored = np.allclose(get_deltas(output, 0, 2), collapse, atol=1e-6)
        self.run_morphlint("check", "output.glb", status=0 if is_restored else 1)

    def test_a_target_that_hides_the_mesh_is_not_repaired_with_a_damaged_one(self) -> None:
        asset = create_asset()
        add_mesh(asset, "Face", GRID, {"smile": create_bump(GRID) - GRID[0], "hide": -GRID[0]})
        output = self.edit_asset("fix", asset, status=None)
        np.testing.assert_allclose(get_deltas(output, 0, 1), -GRID[0], atol=1e-6)

    def test_added_normals_keep_the_creases_of_a_flat_shaded_mesh(self) -> None:
        positions, triangles = create_grid(9)
        positions[:, 2] = np.maximum(positions[:, 0] - 0.5, 0)
        deltas = np.outer(np.maximum(0.25 - positions[:, 0], 0), [0, 0, 1])[triangles.ravel()]
        positions, triangles = positions[triangles.ravel()], np.arange(triangles.size).reshape(-1, 3)
        asset, rest_normals = create_asset(), vertex_normals(positions, triangles)
        primitive = add_mesh(asset, "Roof", (positions, triangles), {"fold": deltas})
        primitive["attributes"]["NORMAL"] = asset.add(rest_normals)
        output = self.edit_asset("fix", asset)
        normals = output.values(output.doc["meshes"][0]["primitives"][0]["targets"][0]["NORMAL"])
        np.testing.assert_allclose(rest_normals + normals, vertex_normals(positions + deltas, triangles),
                                   atol=1e-3)

    def test_many_copies_of_a_vertex_get_one_normal(self) -> None:
        angles = np.linspace(0, 2 * np.pi, 101)
        rim = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
        positions = np.r_[np.zeros((100, 3)), rim]
        triangles = np.arange(100)[:, None] + [0, 100, 101]
        asset = create_asset()
        lift = np.outer(np.arange(201) < 100, [0, 0, 0.8])
        primitive = add_mesh(asset, "Fan", (positions, triangles), {"lift": lift})
        primitive["attributes"]["NORMAL"] = asset.add(np.tile([0, 0, 1], (201, 1)))
        output = self.edit_asset("fix", asset)
        normals = output.values(output.doc["meshes"][0]["primitives"][0]["targets"][0]["NORMAL"])
        np.testing.assert_allclose(normals[:100], 0, atol=1e-3)

    def test_in_place_leaves_the_bytes_of_an_external_buffer(self) -> None:
        save_with_external_buffer(create_absolute_target(), Path("face.gltf"), "data.bin")
        buffer = Path("data.bin").read_bytes()
        self.run_morphlint("fix", "face.gltf", "--in-place")
        self.assertEqual(Path("data.bin").read_bytes(), buffer)
        self.run_morphlint("check", "face.gltf")

    def test_the_case_of_an_attribute_is_corrected(self) -> None:
        asset = create_asset()
        primitive = add_mesh(asset, "Face", GRID, {"smile": create_bump(GRID)})
        primitive["targets"][0] = {"Position": primitive["targets"][0]["POSITION"]}
        np.testing.assert_allclose(get_deltas(self.edit_asset("fix", asset), 0, 0), create_bump(GRID),
                                   atol=1e-7)

    def test_a_restored_weight_does_not_double_a_baked_pose(self) -> None:
        reference, baked = create_asset(), create_asset()
        targets = {"tall": create_bump(GRID), "wide": create_bump(GRID, 0.3)}
        add_mesh(reference, "Body", GRID, targets)
        reference.doc["meshes"][0]["weights"] = [0.5, 0]
        reference.save(Path("reference.glb"))
        add_mesh(baked, "Body", (GRID[0] + 0.5 * targets["tall"], GRID[1]), targets)
        output = self.edit_asset("fix", baked, "--reference", "reference.glb", status=None)
        self.assertFalse(any(output.doc["meshes"][0].get("weights", [])))

    def test_weights_from_a_contract_need_unsafe(self) -> None:
        locked, baked = create_asset(), create_asset()
        targets = {"tall": create_bump(GRID), "wide": create_bump(GRID, 0.3)}
        add_mesh(locked, "Body", GRID, targets)
        locked.doc["meshes"][0]["weights"] = [1, 0]
        locked.save(Path("input.glb"))
        self.run_morphlint("lock", "input.glb")
        add_mesh(baked, "Body", (GRID[0] + targets["tall"], GRID[1]), targets)
        self.assert_keeps_file(baked)
        del locked.doc["meshes"][0]["weights"]
        self.assertEqual(self.edit_asset("fix", locked, "--unsafe").doc["meshes"][0]["weights"], [1, 0])

    def test_a_contract_does_not_overwrite_the_weights_of_another_instance(self) -> None:
        asset = create_two_instances()
        asset.save(Path("input.glb"))
        self.run_morphlint("lock", "input.glb")
        asset.doc["nodes"].reverse()
        self.assert_keeps_file(asset, "--unsafe")
        self.run_morphlint("check", "input.glb", "--fail-on", "warning")
        asset.doc["nodes"][1]["weights"] = [0.8, 0]
        self.assert_keeps_file(asset, "--unsafe")
        self.assertIn("cannot be paired", self.output_text)

    def test_a_reference_restores_only_the_instances_that_it_has(self) -> None:
        asset = create_two_instances()
        asset.save(Path("reference.glb"))
        asset.doc["nodes"][0]["weights"] = [0, 0]
        add_node(asset, name="New", mesh=0, translation=[6, 0, 0], weights=[0.5, 0.25])
        asset.doc["nodes"].reverse()
        output = self.edit_asset("fix", asset, "--reference", "reference.glb", "--fail-on", "warning")
        self.assertEqual([node["weights"] for node in output.doc["nodes"]], [[0.5, 0.25], [0, 1], [1, 0]])

    def test_instances_that_only_their_order_pairs_keep_their_weights(self) -> None:
        asset = create_two_instances()
        asset.doc["nodes"] = [{"mesh": 0, "weights": node["weights"]} for node in asset.doc["nodes"]]
        asset.save(Path("reference.glb"))
        asset.doc["nodes"].reverse()
        self.assert_keeps_file(asset, "--reference", "reference.glb")

    def test_force_leaves_the_bytes_of_an_external_buffer(self) -> None:
        Path("out").mkdir()
        save_with_external_buffer(create_absolute_target(), Path("face.gltf"), "face.bin")
        save_with_external_buffer(create_lifted_tile(), Path("out/face.gltf"), "face.bin")
        buffer = Path("out/face.bin").read_bytes()
        for _ in range(2):
            self.run_morphlint("fix", "face.gltf", "-o", "out/face.gltf", "--force")
        self.assertEqual(Path("out/face.bin").read_bytes(), buffer)
        self.assertEqual({path.name for path in Path("out").glob("*.bin")}, {"face.bin", "face-1.bin"})
        np.testing.assert_allclose(get_deltas(load(Path("out/face.gltf")), 0, 0), create_bump(GRID),
                                   atol=1e-6)

    def test_rename_needs_a_known_name(self) -> None:
        self.assertEqual(
            target_names(
                self.edit_asset("fix", create_absolute_target(), "--rename", "smile=grin").doc["meshes"][0]),
            ["grin", "frown"])
        self.assertIn(
            "did you mean `smile`",
            self.run_morphlint("fix", "input.glb", "--in-place", "--rename", "smyle=grin", status=2))
