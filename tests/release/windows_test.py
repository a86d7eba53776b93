"""The Windows program, under Wine."""

import contextlib
import functools
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import common
from releases import DEV_BUILD, ROOT, create_temp_directory, get_cache_directory

SHARE_NOTHING, SHARE_READING, SHARE_ALL = 0, 1, 7


@functools.cache
def build_lock_program() -> Path:
    program = create_temp_directory() / "hold.exe"
    caches = {f"ZIG_{kind}_CACHE_DIR": str(get_cache_directory() / "zig-cache")
              for kind in ("GLOBAL", "LOCAL")}
    subprocess.run([ROOT / "build-dist/windows-x64/zig-cc", "-O2", "-s", ROOT / "tests/release/hold.c", "-o",
                    program],
                   env={**os.environ, **caches}, check=True)
    return program


class WindowsTest(common.ReleaseTest):
    target = "windows-x64"

    def to_windows_path(self, name: str) -> str:
        return "Z:" + str(self.directory / name).replace("/", "\\")

    @contextlib.contextmanager
    def lock_file(self, name: str, share_mode: int) -> Iterator[None]:
        with subprocess.Popen(["wine", str(build_lock_program()), name, str(share_mode)], cwd=self.directory,
                              text=True, env=self.program.environment, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as process:
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "held\n")
            yield

    def test_drive_letters_and_backslashes(self) -> None:
        self.run_morphlint("fix", self.to_windows_path("broken.glb"), "-o", "my art\\a.gltf")
        path = self.to_windows_path("my art/a.gltf")
        for argument in (path, self.to_windows_path("my art") + "\\", self.to_windows_path("my*/*.GLTF")):
            self.assertEqual(self.get_checked_paths(argument), [path])
        self.assertEqual(self.get_checked_paths("\\\\?\\" + path), ["\\\\?\\" + path])
        # What Windows PowerShell passes for '.\my art\', which is how Tab completes it.
        self.assertEqual(self.get_checked_paths('.\\my art"'), [".\\my art\\a.gltf"])
        self.assertEqual(len(self.get_checked_paths("my art\\a.gltf",
                                                    self.to_windows_path("MY ART").replace("Z:", "z:"))), 1)

    def test_overwrite_check_is_case_insensitive(self) -> None:
        self.assertIn("--in-place",
                      self.run_morphlint("fix", "broken.glb", "-o", "BROKEN.GLB", "--force", status=2))

    def test_portable_outputs_use_forward_slashes(self) -> None:
        self.copy_asset("broken.glb", "cast/my hero.glb")
        self.run_morphlint("cast", "--baseline", "accepted.json", "--update-baseline")
        self.assertEqual(DEV_BUILD.run("cast", "--baseline", "accepted.json", cwd=self.directory).returncode,
                         0)
        self.run_morphlint(self.to_windows_path("cast"), "--baseline", "accepted.json")
        self.assertIn("file=cast/my hero.glb", self.run_morphlint("cast", "--format=github", status=1))
        for argument, start in (("cast", ""), (self.to_windows_path("cast"), f"file:///Z:{self.directory}/")):
            result = json.loads(self.run_morphlint(argument, "--format=sarif",
                                                   status=1))["runs"][0]["results"][0]
            self.assertEqual(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                             start + "cast/my%20hero.glb")

    def test_a_file_that_another_program_locks(self) -> None:
        with self.lock_file("broken.glb", SHARE_NOTHING):
            text = self.run_morphlint("broken.glb", "seam-tear.glb", status=2)
        self.assertIn("another program holds it open", text)
        self.assertIn("[seam-tear]", text)

    def test_a_file_that_another_program_reads(self) -> None:
        before = (self.directory / "broken.glb").read_bytes()
        with self.lock_file("broken.glb", SHARE_READING):
            self.run_morphlint("broken.glb", status=1)
            self.assertIn("another program holds it open",
                          self.run_morphlint("fix", "broken.glb", "--in-place", status=2))
        self.assertTrue((self.directory / "broken.glb").read_bytes() == before)
        with self.lock_file("broken.glb", SHARE_ALL):
            self.run_morphlint("fix", "broken.glb", "--in-place")
        self.run_morphlint("broken.glb")
        self.assert_no_temporary_files()
