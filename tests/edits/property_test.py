"""No writing command changes a pose of a random sound scene, beyond what it reports."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np
from posing import VERTEX_ID, pose_triangles
from scenes import (CommandTest, add_clip, add_extension, add_mesh, add_node, create_asset, create_bump,
                    create_grid, save_with_external_buffer)

from bench.gltf import Asset, load, target_names

SEED_COUNT = int(os.environ.get("SEEDS", 12))
FIRST_PART_ID = 10_000
FLOAT_ERROR = 1e-5


def create_scene(random: np.random.Generator) -> Asset:
    """Instances of a body with targets, each with a part that rests on it."""
    asset, body, part = create_asset(), create_grid(50), create_grid(8, 0.2, [0.15, 0.15, 0.004])
    targets = {name: create_bump(body, random.uniform(0.2, 0.3), random.uniform(0.2, 0.3), 0.15,
                                 random.uniform(0.01, 0.04)) for name in "abcd"}
    targets["d"][::7, 2] += 2e-6  # noise for `slim` to trim
    targets["empty"] = 0 * targets["a"]
    targets = {name: targets[name] for name in random.permutation(list(targets))}
    primitives = [add_mesh(asset, "Body", body, targets), add_mesh(asset, "Part", part)]
    for primitive, first_id in zip(primitives, (0, FIRST_PART_ID)):
        primitive["attributes"][VERTEX_ID] = asset.add(first_id + np.arange(asset.vertex_count(primitive)))
    asset.doc.update(nodes=[], scenes=[{"nodes": []}])

    def draw_weights() -> list[float]:
        return [0 if name == "empty" else round(random.uniform(0, 1), 2) for name in targets]

    kind = random.choice(["plain", "skinned", "instanced"])
    roots, bodies = [], []
    for instance in range(random.integers(1, 4)):
        angle = random.uniform(-0.3, 0.3)
        roots.append(add_node(asset, translation=[6 * instance, 0, 0], scale=[random.uniform(0.5, 2)] * 3,
                              rotation=[0, np.sin(angle), 0, np.cos(angle)]))
        if kind == "skinned":
            asset.doc.setdefault("skins", []).append({"joints": [roots[-1], add_node(asset, roots[-1])]})
            nodes = [add_node(asset, mesh=mesh, skin=instance) for mesh in (0, 1)]
        else:
            nodes = [add_node(asset, roots[-1], mesh=mesh) for mesh in (0, 1)]
        for node in nodes if kind == "instanced" else []:
            offsets = {"TRANSLATION": asset.add(np.array([[0, 0, 0], [0, 3, 0]]))}
            add_extension(asset, asset.doc["nodes"][node], "EXT_mesh_gpu_instancing", {"attributes": offsets})
        bodies.append(nodes[0])
        if random.random() < 0.5:
            asset.doc["nodes"][nodes[0]]["weights"] = draw_weights()
    for primitive in primitives if kind == "skinned" else []:
        heights = asset.values(primitive["attributes"]["POSITION"])[:, 1]
        joint_weights = np.c_[1 - heights, heights, 0 * heights, 0 * heights]
        primitive["attributes"].update(JOINTS_0=asset.add(np.tile([0, 1, 0, 0], (len(heights), 1)), "u1"),
                                       WEIGHTS_0=asset.add(joint_weights))
    for clip in range(random.integers(1, 4)):
        root = int(random.choice(roots))
        add_clip(asset, f"clip{clip}", {
            (int(random.choice(bodies)), "weights"): [draw_weights(), draw_weights()],
            (root, "scale"): [[1, 1, 1], random.uniform(0.5, 5, 3).tolist()],
            (root + 1, "translation"): random.uniform(-0.1, 0.1, (2, 3))})
    if random.random() < 0.3:
        add_extension(asset, asset.doc, "ACME_behaviour", {"weight": f"/nodes/{bodies[0]}/weights/4"})
    return asset


class PropertyTest(CommandTest):

    def assert_same_poses(self, source: Asset, path: str, tolerance: float = 0,
                          max_id: float = np.inf) -> None:
        output = load(Path(path))
        names = [clip["name"] for clip in source.doc["animations"]]
        self.assertEqual([clip["name"] for clip in output.doc["animations"]], names)
        for clip, time in [(None, 0.0), *((clip, time) for clip in range(len(names)) for time in (0.4, 1))]:
            expected_ids, expected = pose_triangles(source, clip, time)
            ids, actual = pose_triangles(output, clip, time)
            np.testing.assert_array_equal(ids, expected_ids)
            distances = np.linalg.norm(actual - expected, axis=2)[ids < max_id]
            self.assertLessEqual(distances.max(), tolerance + FLOAT_ERROR, f"{path}, clip {clip} at {time} s")
        if "ACME_behaviour" in source.doc.get("extensionsUsed", []):
            self.assertEqual(output.doc["extensions"], source.doc["extensions"])
            self.assertEqual(target_names(output.doc["meshes"][0])[:5], target_names(source.doc["meshes"][0]))

    def check_scene(self, seed: int) -> None:
        asset = create_scene(np.random.default_rng(seed))
        path, sibling = f"{seed}/scene.gltf", f"{seed}/lod/sibling.gltf"
        save_with_external_buffer(asset, Path(path), "shared.bin")
        save_with_external_buffer(asset, Path(sibling), "../shared.bin")
        source = load(Path(path))

        def run_edit(command: str, *flags: str) -> str:
            return self.run_morphlint(command, path, "-o", f"{seed}/{command}.glb", *flags)

        run_edit("fix", "--unsafe")
        self.assert_same_poses(source, f"{seed}/fix.glb")

        reported = re.search(r"moves no pose by more than ([\d.]+) mm", run_edit("slim"))
        self.assert_same_poses(source, f"{seed}/slim.glb", float(reported[1]) * 1.05e-3 if reported else 0)

        self.assertIn("to `Part`", run_edit("transfer", "--from", "Body"))
        self.assert_same_poses(source, f"{seed}/transfer.glb", max_id=FIRST_PART_ID)
        before, after = [each.values(each.doc["meshes"][1]["primitives"][0]["attributes"]["POSITION"])
                         for each in (source, load(Path(f"{seed}/transfer.glb")))]
        np.testing.assert_array_equal(after, before)

        run_edit("correct", "--pose", "a=1,b=1")
        self.assert_same_poses(source, f"{seed}/correct.glb")

        run_edit("eval", "--animation", "clip0", "--time", "0.7")
        np.testing.assert_allclose(pose_triangles(load(Path(f"{seed}/eval.glb")))[1],
                                   pose_triangles(source, 0, 0.7)[1], atol=FLOAT_ERROR)

        self.run_morphlint("fix", path, "--in-place", "--drop-empty", "--sparse", "--write-bounds")
        self.assert_same_poses(source, path)
        self.assert_same_poses(source, sibling)

    def test_random_scenes(self) -> None:
        for seed in range(SEED_COUNT):
            with self.subTest(seed=seed):
                self.check_scene(seed)
