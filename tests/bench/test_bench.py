"""Tests scoring and fault injection, and checks morphlint's scores against regression thresholds."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import cases, gltf, repairs
from bench.cases import Case, InjectionOptions
from bench.faults import FAULTS
from bench.faults.morph_mesh import NORMAL, POSITION, Damage, MorphMesh
from bench.gltf import Json
from bench.program import Program
from bench.score import Score
from bench.sources import lookalikes, shapes
from bench.sources.large import create_large_asset
from bench.sources.model import ExportOptions, Model, export_model
from bench.sources.public import extract_assets

# Slightly looser than the current scores on these assets. Tighten them when the scores improve.
MIN_FOUND_FRACTION = 0.945
MAX_MISNAMED_FRACTION = 0.03
MAX_FALSE_WARNINGS = 1  # assets
MIN_RESTORED_FRACTION = 0.21  # without --unsafe, so only by exact repairs
MAX_HIDDEN_FRACTION = 0.003

PROGRAM = Program(os.environ["MORPHLINT"])
FORMS = {form.name: form for forms in FAULTS.values() for form in forms}


def create_mesh(model: Model, options: ExportOptions = ExportOptions()) -> MorphMesh:
    return MorphMesh(export_model(model, options), 0)


def create_face_mesh(options: ExportOptions = ExportOptions()) -> MorphMesh:
    return create_mesh(lookalikes.create_face(shapes.create_uv_sphere, np.random.default_rng(0)), options)


def create_finding(rule: str, severity: str = "error", target: int | None = 2, mesh: int = 0) -> Json:
    return {"rule": rule, "severity": severity, "mesh": mesh, "target": target, "message": rule}


class TempDirectoryTest(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save_asset(self, asset: gltf.Asset, name: str = "asset.glb") -> Path:
        asset.save(self.directory / name)
        return self.directory / name


class FileTest(TempDirectoryTest):
    def test_asset_round_trip(self) -> None:
        shared = ExportOptions(primitives=3, shared_vertices=True)
        for options in (ExportOptions(tangents=True), ExportOptions(quantized=True), shared):
            written = create_face_mesh(options)
            loaded = MorphMesh(gltf.load(self.save_asset(written.asset)), 0)
            np.testing.assert_array_equal(loaded.triangles, written.triangles)
            for t in range(written.target_count):
                for attribute in (POSITION, NORMAL):
                    np.testing.assert_array_equal(loaded.get_posed(t, attribute),
                                                  written.get_posed(t, attribute))

    def test_truncated_flipbook_is_valid(self) -> None:
        asset = export_model(lookalikes.create_flag(shapes.create_uv_sphere, np.random.default_rng(0)),
                             ExportOptions())
        cases.truncate_targets(asset, 0, 3)
        path = self.save_asset(asset)
        self.assertEqual(MorphMesh(gltf.load(path), 0).target_count, 3)
        self.assertEqual([f for f in PROGRAM.check([path])[path] if f["severity"] == "error"], [])

    def test_large_asset_is_sound_and_has_requested_size(self) -> None:
        path = self.save_asset(create_large_asset(5000, 4))
        loaded = MorphMesh(gltf.load(path), 0)
        self.assertEqual((loaded.vertex_count, len(loaded.moving_targets)), (5000, 4))
        self.assertEqual([f for f in PROGRAM.check([path])[path] if f["severity"] != "info"], [])

    def test_manifest_round_trip_skips_known_faults(self) -> None:
        self.save_asset(create_face_mesh().asset, "in/head.glb")
        (self.directory / "in/broken.glb").write_text("{")
        (self.directory / "in/KNOWN.tsv").write_text("file\trule\nhead.glb\tvertex-remap\n")
        written = [
            list(cases.generate_cases(original, self.directory / "out", InjectionOptions(forms_per_fault=1)))
            for original in cases.find_source_assets(self.directory / "in")]
        cases.write_manifest(self.directory / "out", [case for asset in written for case in asset])
        broken, head = cases.read_manifest(self.directory / "out")
        self.assertEqual([broken, head], written)
        self.assertEqual(len(broken), 1)
        self.assertIn("absolute positions", {case.fault for case in head})
        self.assertNotIn("remapped vertices", {case.fault for case in head})


class ExtractionTest(TempDirectoryTest):
    GLTF_TEXT = json.dumps({"buffers": [{"uri": "data/head%20mesh.bin"}, {"uri": "data:;base64,AAAA"}]})
    FILES = {"models/head.gltf": GLTF_TEXT.encode(), "models/data/head mesh.bin": b"\x00\r\n\xff",
             "models/body.glb": b"glTF\x02"}

    def setUp(self) -> None:
        super().setUp()
        self.clone, self.output_directory = self.directory / "clones/owner/name", self.directory / "output"
        self.clone.mkdir(parents=True)
        self.run_git("init")
        self.commit = self.commit_files(self.FILES)

    def run_git(self, *arguments: str) -> str:
        # A git hook sets GIT_DIR, which would select the enclosing repository.
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(
            ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments],
            cwd=self.clone, env=environment, stderr=subprocess.DEVNULL, text=True).strip()

    def commit_files(self, files: dict[str, bytes]) -> str:
        """Commits `files` to the clone, and returns the commit's hash."""
        for path, data in files.items():
            (self.clone / path).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / path).write_bytes(data)
        self.run_git("add", ".")
        self.run_git("commit", "-m", "Update assets")
        return self.run_git("rev-parse", "HEAD")

    def extract_rows(self, *rows: tuple[str, str, str, str]) -> list[str]:
        """Extracts `rows` of (repository, path, name, known) at `self.commit`, and returns the repositories
        that are missing.
        """
        lines = [("commit", "repository", "path", "name", "known"), *((self.commit, *row) for row in rows)]
        manifest_path = self.directory / "assets.tsv"
        manifest_path.write_text("".join("\t".join(line) + "\n" for line in lines))
        return extract_assets(self.directory / "clones", self.output_directory, manifest_path)

    def test_gltf_and_buffer_are_copied_from_listed_commit(self) -> None:
        self.commit_files(dict.fromkeys(self.FILES, b"later revision"))
        missing = self.extract_rows(("owner/name", "models/head.gltf", "face", "seam-tear stray-delta"),
                                    ("owner/name", "models/body.glb", "torso", "-"))
        self.assertEqual(missing, [])
        for output_path, path in (("face/head.gltf", "models/head.gltf"), ("torso.glb", "models/body.glb"),
                                  ("face/data/head mesh.bin", "models/data/head mesh.bin")):
            self.assertEqual((self.output_directory / "owner+name" / output_path).read_bytes(),
                             self.FILES[path], output_path)
        self.assertEqual(
            [(asset.source, asset.known) for asset in cases.find_source_assets(self.output_directory)],
            [("owner+name", ["seam-tear", "stray-delta"]), ("owner+name", [])])

    def test_missing_clone_is_reported_and_other_repositories_are_extracted(self) -> None:
        self.assertEqual(self.extract_rows(("owner/absent", "models/body.glb", "torso", "-"),
                                           ("owner/name", "models/body.glb", "torso", "-")), ["owner/absent"])
        self.assertEqual([path.name for path in self.output_directory.iterdir()], ["owner+name"])

    def test_missing_file_leaves_no_partial_directory(self) -> None:
        self.assertEqual(self.extract_rows(("owner/name", "models/body.glb", "torso", "-"),
                                           ("owner/name", "models/absent.glb", "hand", "-")), ["owner/name"])
        self.assertFalse((self.output_directory / "owner+name").exists())

    def test_extracted_repository_needs_no_clone(self) -> None:
        row = ("owner/name", "models/body.glb", "torso", "-")
        self.assertEqual(self.extract_rows(row), [])
        self.clone.rename(self.directory / "moved")
        self.assertEqual(self.extract_rows(row), [])
        self.assertTrue((self.output_directory / "owner+name/torso.glb").exists())


class QuantizationTest(TempDirectoryTest):
    def test_positions_and_deltas_are_rounded_to_one_grid(self) -> None:
        for options, bit_count in ((ExportOptions(), 10), (ExportOptions(primitives=3), 8),
                                   (ExportOptions(primitives=3, shared_vertices=True), 14)):
            source = create_face_mesh(options)
            path = self.save_asset(cases.quantize_positions(source, bit_count))
            quantized, max_value = MorphMesh(gltf.load(path), 0), 2 ** bit_count - 1
            step = np.ptp(source.base, axis=0).max() / max_value
            self.assertEqual((quantized.base.min(), quantized.base.max()), (0, max_value))
            pairs = [(quantized.base, source.base - source.base.min(0)),
                     *((quantized.get_delta(t), source.get_delta(t)) for t in range(source.target_count))]
            for actual, expected in pairs:
                np.testing.assert_array_equal(actual, actual.round())
                np.testing.assert_allclose(actual, expected / step, rtol=0, atol=0.501)
            np.testing.assert_array_equal(quantized.get_delta(0, NORMAL),
                                          source.get_delta(0, NORMAL).astype("<f4"))
            self.assertIn("KHR_mesh_quantization", quantized.asset.doc["extensionsRequired"])
            self.assertEqual([f for f in PROGRAM.check([path])[path] if f["severity"] == "error"], [])

    def test_source_asset_is_unchanged(self) -> None:
        source = create_face_mesh()
        expected = self.save_asset(source.asset).read_bytes()
        cases.quantize_positions(source, 10)
        self.assertEqual(self.save_asset(source.asset).read_bytes(), expected)


class FoldTest(unittest.TestCase):
    def test_public_assets_are_assigned_by_repository(self) -> None:
        self.assertEqual(len({cases.get_fold(Case("file", "owner+name", f"asset{index}", []))
                              for index in range(50)}), 1)
        self.assertEqual({cases.get_fold(Case("file", f"owner+name{index}", "asset", []))
                          for index in range(50)}, set(range(cases.FOLD_COUNT)))

    def test_other_assets_are_assigned_by_name(self) -> None:
        self.assertEqual({cases.get_fold(Case("file", "lookalikes", f"asset{index}", []))
                          for index in range(50)}, set(range(cases.FOLD_COUNT)))

    def test_damaged_copy_has_fold_of_original(self) -> None:
        for source in ("owner+name", "lookalikes"):
            for index in range(10):
                original = Case("sound.glb", source, f"asset{index}", [])
                damaged = replace(original, file="torn.glb", fault="torn seams", form="seam-first-copy")
                self.assertEqual(cases.get_fold(damaged), cases.get_fold(original))


class InjectionTest(TempDirectoryTest):
    def test_every_form_damages_some_asset_and_leaves_it_valid(self) -> None:
        rng, options = np.random.default_rng(1), ExportOptions(tangents=True, primitives=3)
        rig = lookalikes.create_face(shapes.create_box, rng)
        rig.poses |= {f"{n}{side}": lookalikes.apply_brush_stroke(rig.points, rng)
                      for n in "abcd" for side in ("_L", "_R")}
        meshes = [create_mesh(rig, options),
                  create_mesh(lookalikes.create_swimmer(shapes.create_vase, rng), options),
                  create_mesh(lookalikes.create_noise(shapes.create_uv_sphere, rng), options)]
        files = []
        for name, form in FORMS.items():
            attempts = ((mesh, form.inject(mesh, np.random.default_rng(seed))) for seed in range(3)
                        for mesh in meshes)
            sound, damage = next(((mesh, damage) for mesh, damage in attempts if damage), (meshes[0], None))
            assert damage, f"{name} declined every asset"
            files.append(self.save_asset(sound.apply_damage(damage), f"{name}.glb"))
            self.assertNotEqual(repairs.classify_repair(sound, files[-1]), "restored", name)
        malformed = {"crash", "unreadable", "invalid-accessor", "vertex-count", "stale-bounds", "non-finite"}
        for file, findings in PROGRAM.check(files).items():
            self.assertFalse(malformed & {f["rule"] for f in findings}, file.name)

    def test_primitive_fault_preserves_other_primitives(self) -> None:
        sound = create_face_mesh(ExportOptions(primitives=3))
        damage = FORMS["absolute-primitive-all"].inject(sound, np.random.default_rng(0))
        assert damage
        added = MorphMesh(sound.apply_damage(damage), 0).get_delta(0) - sound.get_delta(0)
        for index in range(3):
            rows = sound.get_vertices(index)
            expected = sound.base[rows] * (index == damage.primitive)
            np.testing.assert_allclose(added[rows], expected, atol=1e-6)

    def test_invisible_faults_are_not_injected(self) -> None:
        rng = np.random.default_rng(0)
        ball, sheet = shapes.create_uv_sphere(rng), shapes.create_sheet(rng)
        ball.poses = {"larger": 1.5 * ball.points}
        sheet.poses = {"slid": sheet.points + [1, 0, 0]}
        for name, model in [("absolute-one", ball), ("remap-shuffle-all", sheet), ("seam-first-copy", sheet),
                            ("normals-dropped", sheet), ("inside-out-mirrored", sheet), ("stray-far", ball)]:
            self.assertIsNone(FORMS[name].inject(create_mesh(model), rng), name)

    def test_axis_fault_needs_reference_without_normal_deltas(self) -> None:
        for normal_deltas in (True, False):
            rng = np.random.default_rng(0)
            sound = create_mesh(lookalikes.create_swimmer(shapes.create_vase, rng),
                                ExportOptions(normal_deltas))
            damage = FORMS["axes-negated"].inject(sound, rng)
            assert damage
            self.assertEqual(damage.needs_reference, not normal_deltas)


class ScoringTest(TempDirectoryTest):
    def count_found_and_misnamed(self, findings: list[Json],
                                 before: list[Json] | None = None) -> tuple[int, int]:
        case = Case("file", "source", "asset", [], form="form", rules=["vertex-remap"], also=["seam-tear"],
                    mesh=0, targets=[2])
        score = Score()
        score.add_damaged(case, Path(), findings, before or [])
        return score.total["found"], score.total["misnamed"]

    def test_detection_requires_new_finding_with_matching_rule_mesh_and_target(self) -> None:
        correct = create_finding("vertex-remap")
        self.assertEqual(self.count_found_and_misnamed([correct]), (1, 0))
        self.assertEqual(self.count_found_and_misnamed([correct], before=[correct]), (0, 0))
        for key, value in (("target", 3), ("target", None), ("mesh", 1), ("severity", "info")):
            self.assertEqual(self.count_found_and_misnamed([{**correct, key: value}]), (0, 0), key)

    def test_only_wrong_damage_rules_count_as_misnamed(self) -> None:
        self.assertEqual(self.count_found_and_misnamed([create_finding("stray-delta", "warning")]), (0, 1))
        self.assertEqual(self.count_found_and_misnamed(
            [create_finding("seam-tear"), create_finding("duplicate-target", "warning")]), (0, 0))

    def test_false_errors_and_warnings_are_counted_separately(self) -> None:
        score, case = Score(), Case("file", "source", "asset", ["seam-tear"])
        for findings in ([create_finding("seam-tear")], [create_finding("stray-delta", "warning")],
                         [create_finding("stray-delta", "warning"), create_finding("vertex-remap")]):
            score.add_sound(case, Path(), findings)
        self.assertEqual([score.total[key] for key in ("sound", "errors", "warnings")], [3, 1, 1])

    def test_empty_output_counts_as_crash(self) -> None:
        path = self.save_asset(create_face_mesh().asset)
        self.assertEqual(Program("false").check([path])[path][0]["rule"], "crash")

    def test_one_target_that_is_five_percent_off_is_not_restored(self) -> None:
        sound = create_face_mesh()
        for factor, expected in ((1.001, "restored"), (1.05, None)):
            asset = sound.apply_damage(Damage([0], {(POSITION, 0): factor * sound.get_delta(0)}))
            self.assertEqual(repairs.classify_repair(sound, self.save_asset(asset)), expected)


class ScoreRegressionTest(TempDirectoryTest):
    def test_lookalike_scores_meet_thresholds(self) -> None:
        for name, asset in lookalikes.generate_assets("fit", 1):
            self.save_asset(asset, f"lookalikes/{name}.glb")
        score, audit = Score(), repairs.RepairAudit()
        for original in cases.find_source_assets(self.directory / "lookalikes"):
            written = list(cases.generate_cases(original, self.directory / "cases",
                                                InjectionOptions(forms_per_fault=2)))
            score.add_asset(PROGRAM, self.directory / "cases", written, False)
            audit.add_asset(PROGRAM, self.directory / "cases", written, False)
        print(score.format_summary(), audit.format_summary(), sep="\n")
        failures = "\n".join(["", *score.failures, *audit.failures])
        self.assertGreater(score.total["cases"], 300)
        self.assertGreaterEqual(score.get_fraction("found"), MIN_FOUND_FRACTION, failures)
        self.assertLessEqual(score.get_fraction("misnamed"), MAX_MISNAMED_FRACTION, failures)
        self.assertEqual(score.total["errors"], 0, failures)
        self.assertLessEqual(score.total["warnings"], MAX_FALSE_WARNINGS, failures)
        self.assertGreaterEqual(audit.total["restored"],
                                MIN_RESTORED_FRACTION * audit.total["cases"], failures)
        self.assertLessEqual(audit.total["hidden"], MAX_HIDDEN_FRACTION * audit.total["cases"], failures)


if __name__ == "__main__":
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{result.testsRun - failed} passed, {failed} failed")
    sys.exit(failed > 0)
