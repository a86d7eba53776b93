"""No command passes without the check that was asked for, and all follow the configuration."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from scenes import CommandTest, add_mesh, create_asset, create_bump, create_grid

from bench.gltf import Asset

GRID = create_grid()


def create_face(name: str = "smile", x: float = 0.5) -> Asset:
    asset = create_asset()
    add_mesh(asset, "Face", GRID, {name: create_bump(GRID, x)})
    return asset


class UsageTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        create_face().save(Path("face.glb"))

    def test_a_flag_without_effect_is_a_usage_error(self) -> None:
        Path("empty.toml").write_text("version = 1\n")
        Path("budget.toml").write_text("version = 1\n[budget]\ntargets = 9\n")
        for flags, advice in {
            "--select self-intersection": "--deep",
            "--extend-select engine-": "--engine",
            "--select target-changed,stale-bounds": "--reference",
            "--select budget": "contract",
            "--select seam-tear --ignore seam-tear": "selected and ignored",
            "--tolerance 1mm": "--reference",
            "--world-bounds": "--format json",
            "--with face.glb": "another part",
            "--select budget --contract empty.toml": "a contract with a budget",
            "--select target-changed --contract empty.toml": "lists meshes",
            "--require arkit --select seam-tear": "`--require` has no effect",
            "--engine three --ignore engine-,budget": "`--engine` has no effect",
            "--deep --select seam-tear": "`--deep` has no effect",
            "--reference face.glb --select stale-bounds": "`--reference` has no effect",
            "--reference face.glb --tolerance 1mm --select weight-": "`--tolerance` has no effect",
        }.items():
            with self.subTest(flags):
                self.assertIn(advice, self.run_morphlint("check", "face.glb", *flags.split(), status=2))
        for flags in ("--select all", "--select target-", "--select attachment --deep",
                      "--select part-mismatch --deep", "--select budget --contract budget.toml",
                      "--reference face.glb --select seam-tear",
                      "--engine three --select seam-tear --format json"):
            self.run_morphlint("check", "face.glb", *flags.split())

    def test_an_assignment_without_effect_is_a_usage_error(self) -> None:
        for command, message in {
            "fix --dry-run --rename smile=x,smile=y": "twice",
            "fix --dry-run --rename smile=x --rename smile=y": "twice",
            "fix --dry-run --rename smile=smile": "changes nothing",
            "eval --weights smile=1,smile=0": "twice",
            "eval --weights smile=1,0=0": "twice",
        }.items():
            with self.subTest(command):
                self.assertIn(message, self.run_morphlint(*command.split(), "face.glb", status=2))

    def test_a_path_as_its_own_reference_is_reported(self) -> None:
        self.assertIn("its own reference", self.run_morphlint("check", "face.glb", "--reference", "face.glb"))
        self.assertIn("is checked", self.run_morphlint("check", ".", "--reference", ".", status=2))

    def test_a_configuration_must_select_a_rule_that_runs(self) -> None:
        Path("morphlint.toml").write_text('version = 1\nselect = ["attachment"]\n')
        self.run_morphlint("check", "face.glb", status=2)
        self.run_morphlint("check", "face.glb", "--deep")

    def test_a_reference_without_a_counterpart_is_an_error(self) -> None:
        prop = create_asset()
        add_mesh(prop, "Prop", GRID)
        prop.save(Path("source/prop.glb"))
        for path in ("source/a.glb", "source/cast/b.glb", "export/a.glb"):
            create_face().save(Path(path))
        output = self.run_morphlint("check", "export", "--reference", "source", "--format", "concise",
                                    status=1)
        self.assertRegex(output, r"\Aexport/cast/b.glb: error\[target-missing\][^\n]*\n\Z")
        self.run_morphlint("check", "export", "--reference", "source", "--exclude", "cast")
        self.run_morphlint("check", "export/a.glb", "--reference", "source")
        Path("morphlint.toml").write_text('version = 1\nbaseline = "accepted.json"\n'
                                          '[[override]]\npaths = ["export"]\nreference = "source"\n')
        self.assertIn("accepts 1 finding", self.run_morphlint("check", "export", "--update-baseline"))
        self.run_morphlint("check", "export")

    def test_an_empty_or_absent_output_directory_lacks_its_counterparts(self) -> None:
        create_face().save(Path("source/a.glb"))
        for pattern in ("export", "ex*", "export/*.glb"):
            Path("morphlint.toml").write_text(
                f'version = 1\n[[override]]\npaths = ["{pattern}"]\nreference = "source"\n')
            self.assertIn("export/a.glb", self.run_morphlint("check", ".", status=1))
            Path("export").mkdir(exist_ok=True)
        create_face().save(Path("export/a.glb"))
        self.run_morphlint("check", ".")

    def test_each_extension_of_a_reference_needs_a_counterpart(self) -> None:
        for path in ("source/a.glb", "source/a.vrm", "source/b.vrm", "export/a.glb", "export/b.glb"):
            create_face().save(Path(path))
        for command in ("check", "fix --dry-run", "fix --in-place", "fix -o fixed"):
            with self.subTest(command):
                output = self.run_morphlint(*command.split(), "export", "--reference", "source", status=1)
                self.assertIn("export/a.vrm", output)
                self.assertNotIn("b.vrm", output)
        self.run_morphlint("fix", "export", "--reference", "source", "--dry-run", "--exclude", "a.vrm")

    def test_an_output_must_meet_its_configured_contract(self) -> None:
        create_face("frown", 0.3).save(Path("other.glb"))
        self.run_morphlint("lock", "face.glb", "-o", "cast.toml")
        Path("morphlint.toml").write_text(
            'version = 1\n[[override]]\npaths = ["out"]\ncontract = "cast.toml"\n')
        for command in ("fix other.glb", "slim other.glb", "eval face.glb", "correct other.glb"):
            with self.subTest(command):
                self.assertIn("cast.toml",
                              self.run_morphlint(*command.split(), "-o", "out/a.glb", "--force", status=2))
        self.assertFalse(Path("out/a.glb").exists())
        self.run_morphlint("slim", "face.glb", "-o", "out/a.glb")
        self.run_morphlint("slim", "other.glb", "-o", "out/b.glb", "--isolated")

    def test_an_unreadable_reference_without_a_counterpart_is_an_error(self) -> None:
        for path in ("source/a.glb", "export/a.glb"):
            create_face().save(Path(path))
        Path("source/b.glb").write_bytes(Path("face.glb").read_bytes()[:40])
        output = self.run_morphlint("check", "export", "--reference", "source", status=1)
        self.assertIn("export/b.glb", output)

    def test_the_tolerance_holds_for_quantised_data(self) -> None:
        grid = create_grid(48)
        for path, step in (("face.glb", 1e-9), ("coarse.glb", 0.005)):
            positions, deltas = (np.round(values / step) * step for values in (grid[0], create_bump(grid)))
            asset = create_asset()
            add_mesh(asset, "Face", (positions, grid[1]), {"smile": deltas})
            asset.save(Path(path))
        for tolerance, status in (("0.5mm", 1), ("8mm", 0)):
            self.run_morphlint("check", "coarse.glb", "--reference", "face.glb", "--tolerance", tolerance,
                               status=status)

    def test_skin_weights_are_validated_whatever_the_flags(self) -> None:
        asset = create_face()
        prop = add_mesh(asset, "Prop", GRID, skin=0)
        asset.doc["skins"] = [{"joints": [0]}]
        prop["attributes"].update(JOINTS_0=asset.add(np.zeros((len(GRID[0]), 4)), "u1"),
                                  WEIGHTS_0=asset.add(np.full((len(GRID[0]), 4), np.nan)))
        asset.doc["meshes"][0]["primitives"][0]["attributes"].update(prop["attributes"])
        asset.save(Path("skin.glb"))
        command = ["check", "skin.glb", "--format", "concise"]
        self.assertEqual(self.run_morphlint(*command, status=None),
                         self.run_morphlint(*command, "--deep", status=None))

    def test_a_primitive_without_targets_fails_only_in_filament(self) -> None:
        asset = create_face()
        primitives = asset.doc["meshes"][0]["primitives"]
        primitives.append({
            "attributes": {
                "POSITION": asset.add(GRID[0] - 2)
            },
            "indices": primitives[0]["indices"]
        })
        asset.save(Path("mixed.glb"))
        self.run_morphlint("check", "mixed.glb", "--fail-on", "warning")
        self.run_morphlint("check", "mixed.glb", "--engine", "filament", status=1)
        self.run_morphlint("slim", "mixed.glb", "--dry-run")

    def test_a_target_without_positions_fails_in_unity_and_unless_last_in_bevy(self) -> None:
        asset = create_asset()
        primitive = add_mesh(asset, "Face", GRID, {"a": create_bump(GRID), "b": create_bump(GRID, 0.3)})
        primitive["attributes"]["TEXCOORD_0"] = asset.add(GRID[0][:, :2])
        primitive["targets"][0] = {"TEXCOORD_0": primitive["attributes"]["TEXCOORD_0"]}
        for bevy_status in (1, 0):
            asset.save(Path("uv.glb"))
            command = ("check", "uv.glb", "--select", "engine-limit", "--engine")
            output = self.run_morphlint(*command, "bevy", status=bevy_status)
            self.assertEqual("later targets shift" in output, bevy_status == 1)
            self.assertIn("fails without them", self.run_morphlint(*command, "unity", status=1))
            primitive["targets"].reverse()

    def test_every_command_reads_the_configuration(self) -> None:
        Path("morphlint.toml").write_text("version = 1\nengnie = 1\n")
        for command in ("inspect", "eval", "lock", "correct --dry-run", "transfer --dry-run --from Face"):
            with self.subTest(command):
                self.assertIn("engnie", self.run_morphlint(*command.split(), "face.glb", status=2))

    def test_lock_follows_exclude_and_contract(self) -> None:
        create_face().save(Path("draft/face.glb"))
        Path("morphlint.toml").write_text('version = 1\nexclude = ["draft"]\ncontract = "cast.morph.toml"\n')
        self.run_morphlint("lock", ".")
        self.assertEqual(list(Path().rglob("*.morph.toml")), [Path("cast.morph.toml")])

    def test_text_page_and_json_have_the_same_totals(self) -> None:
        asset = create_asset()
        for index in range(3):
            add_mesh(asset, f"Part{index}", GRID, {"smile": GRID[0] + create_bump(GRID)},
                     translation=[2 * index, 0, 0])
        asset.save(Path("parts.glb"))
        summary = json.loads(self.run_morphlint("check", "parts.glb", "--format", "json",
                                                status=1))["summary"]
        self.assertEqual(summary["errors"], 3)
        self.assertIn("3 errors", self.run_morphlint("check", "parts.glb", status=1))
        self.assertIn("3 errors", self.run_morphlint("report", "parts.glb", "-o", "page.html", status=1))

    def test_an_output_has_neither_the_name_of_a_contract_nor_a_stale_one(self) -> None:
        self.run_morphlint("fix", "face.glb", "-o", "face.morph.toml", status=2)
        self.run_morphlint("check", "face.glb", "--baseline", "face.morph.toml", "--update-baseline",
                           status=2)
        self.assertFalse(Path("face.morph.toml").exists())
        create_face("frown", 0.3).save(Path("old.glb"))
        self.run_morphlint("lock", "old.glb")
        for command in ("fix face.glb", "slim face.glb", "eval face.glb", "flower"):
            self.assertIn("old.morph.toml",
                          self.run_morphlint(*command.split(), "-o", "old.glb", "--force", status=2))
        self.run_morphlint("correct", "face.glb", "-o", "old.glb", "--force")
        self.assertFalse(Path("old.morph.toml").exists())

    def test_a_name_forms_no_log_command(self) -> None:
        name = "##[error]x ##vso[task.complete]"
        asset = create_asset()
        add_mesh(asset, name, GRID, {name: GRID[0] + create_bump(GRID)})
        asset.save(Path("names.glb"))
        for command in ("check", "check --format github", "check --format junit", "inspect", "fix --dry-run"):
            self.assertNotRegex(self.run_morphlint(*command.split(), "names.glb", status=None), r"##\w*\[")
        self.assertNotRegex(self.run_morphlint("eval", "names.glb", "--animation", name, status=2),
                            r"##\w*\[")
        report = json.loads(self.run_morphlint("check", "names.glb", "--format", "json", status=1))
        self.assertEqual(report["files"][0]["meshes"][0]["targets"], [name])
