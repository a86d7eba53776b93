"""The tests that every release must pass. Each release's test class inherits them."""

import functools
import json
import os
import pty
import re
import shutil
import subprocess
import time
import unittest
import zlib
from pathlib import Path

from compare import compare_with_dev_build
from releases import DEV_BUILD, OPTIMISED, ROOT, Program, create_temp_directory, install_release

COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


@functools.cache
def prepare_assets() -> Path:
    """A sound flower, a broken one, that one in each compression, and a torn seam."""
    directory = create_temp_directory()
    flower = ("flower", "--seed=3", "--resolution=1")
    DEV_BUILD.run(*flower, "-o", "sound.glb", cwd=directory).check_returncode()
    DEV_BUILD.run(*flower, "--fault=absolute-positions", "-o", "broken.glb", cwd=directory).check_returncode()
    subprocess.run(["node", ROOT / "integrations/npm/test/compress.js", "broken.glb", "."], cwd=directory,
                   check=True)
    shutil.copy(ROOT / "testdata/seam-tear.glb", directory)
    return directory


class ReleaseTest(unittest.TestCase):
    target = ""
    program: Program

    def setUp(self) -> None:
        self.program = install_release(self.target)
        self.directory = shutil.copytree(prepare_assets(), create_temp_directory() / "work")

    def run_morphlint(self, *arguments: str | Path, status: int = 0, input_bytes: bytes = b"") -> str:
        """Runs the release, asserts that it exits with `status`, and returns stdout and stderr."""
        result = self.program.run(*arguments, cwd=self.directory, input_bytes=input_bytes)
        text = (result.stdout + result.stderr).decode()
        self.assertEqual(result.returncode, status, text)
        return text

    def copy_asset(self, source: str, name: str) -> Path:
        path: Path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.directory / source, path)
        return path

    def get_checked_paths(self, *arguments: str, status: int = 0) -> list[str]:
        report = json.loads(self.run_morphlint("--format=json", *arguments, status=status))
        return [file["path"] for file in report["files"]]

    def assert_no_temporary_files(self) -> None:
        self.assertEqual(list(self.directory.rglob(".morphlint*")), [])

    def test_includes_licences_and_meets_size_limit(self) -> None:
        notices = next(self.program.directory.rglob("THIRD-PARTY.txt"))
        for library in ("Syoyo Fujita", "Arseny Kapoulkine", "Pixar", "three.js", "Apache License"):
            self.assertIn(library, notices.read_text())
        self.assertTrue(notices.with_name("LICENSE").exists())
        if OPTIMISED:
            self.assertLess(sum(path.stat().st_size for path in notices.parent.iterdir()), 15e6)

    def test_findings_match_dev_build(self) -> None:
        self.assertEqual(compare_with_dev_build(self.target, ROOT / "testdata", ["--deep"])[1], [])

    def test_reads_each_compression(self) -> None:
        for name in COMPRESSIONS:
            packed = (self.directory / f"{name}.glb").read_bytes()
            self.assertIn(name.encode(), packed)
            self.assertIn("absolute-positions",
                          self.run_morphlint(f"{name}.glb", "--fail-on=warning", status=1))
            data_offset = 28 + int.from_bytes(packed[12:16], "little")
            (self.directory / "damaged.glb").write_bytes(packed[:data_offset].ljust(len(packed), b"\xa1"))
            self.assertIn("is damaged", self.run_morphlint("damaged.glb", status=2))
        self.assertIn(b'"COLOR"', packed)  # the filter that only the KHR extension has
        self.run_morphlint("report", "KHR_meshopt_compression.glb", "-o", "page.html",
                           "--fail-on=warning", status=1)

    def test_command_outputs_match_dev_build(self) -> None:
        output = self.directory / "out.glb"
        for command in ("flower --seed 41 --resolution 2 -o out.glb", "rules", "slim sound.glb -o out.glb",
                        "fix broken.glb -o out.glb", "eval sound.glb --weights bloom=0.5 -o out.glb",
                        "lock sound.glb -o sound.toml", "explain seam-tear", "completions bash",
                        "broken.glb --reference sound.glb", "broken.glb --format junit", "--nonsense"):
            results = []
            for program in (DEV_BUILD, self.program):
                result = program.run(*command.split(), cwd=self.directory)
                written = [path for path in (output, self.directory / "sound.toml") if path.exists()]
                self.assertEqual(len(written), command.count(" -o "), result.stderr)
                checksums = [zlib.crc32(path.read_bytes()) for path in written]
                results.append((result.returncode, result.stdout, checksums))
                for path in written:
                    path.unlink()
            with self.subTest(command):
                self.assertEqual(*results)
        self.assertIn("bloom", self.run_morphlint("inspect", "sound.glb"))
        self.run_morphlint("report", "sound.glb", "-o", "page.html")
        self.assertIn("WebGLRenderer", (self.directory / "page.html").read_text())
        self.run_morphlint("flower", "--candidates", "1", "-o", "studio.html")
        self.assertIn("createGenerator()", (self.directory / "studio.html").read_text())

    def test_unicode_and_long_paths_with_parent_config(self) -> None:
        directory = "/".join(["顔 é 🙂"] + ["long-directory-name-of-forty-characters-"] * 8)
        self.copy_asset("broken.glb", "壊れた.glb")
        self.run_morphlint("fix", "壊れた.glb", "-o", f"{directory}/直した.gltf")
        self.assertIn("直した.gltf", self.get_checked_paths("顔 é 🙂")[0])
        self.copy_asset("broken.glb", f"{directory}/wip/a.glb")
        self.run_morphlint("顔 é 🙂", status=1)
        (self.directory / "morphlint.toml").write_text('version = 1\nexclude = ["顔*/**/wip"]\n')
        self.run_morphlint("顔 é 🙂")
        self.assertIn("壊れた",
                      self.run_morphlint("--files-from", "-", input_bytes="壊れた.glb\r\n".encode(), status=1))

    def test_symlinked_directory_is_searched(self) -> None:
        self.copy_asset("sound.glb", "real/a.glb")
        (self.directory / "linked").symlink_to("real")
        self.assertEqual(len(self.get_checked_paths("linked")), 1)

    def test_wildcards_that_no_shell_expanded(self) -> None:
        self.assertEqual(self.get_checked_paths("S*.glb", "--exclude", "seam*"), ["sound.glb"])
        self.assertIn("*.vrm", self.run_morphlint("*.vrm", status=2))

    def test_files_are_replaced_atomically_and_only_on_request(self) -> None:
        self.assertIn("exists already",
                      self.run_morphlint("fix", "broken.glb", "-o", "seam-tear.glb", status=2))
        self.assertEqual((self.directory / "seam-tear.glb").read_bytes(),
                         (prepare_assets() / "seam-tear.glb").read_bytes())
        self.run_morphlint("fix", "broken.glb", "-o", self.directory.joinpath("broken.glb"),
                           "--force", status=2)
        self.run_morphlint("fix", "broken.glb", "--ignore", "absolute-", "-o", "text/a.gltf")
        self.run_morphlint("fix", "broken.glb", "text", "--in-place")
        self.run_morphlint("broken.glb", "text")
        self.assert_no_temporary_files()

    def test_a_slow_reader_gets_all_of_a_long_output(self) -> None:
        paths = [self.copy_asset("seam-tear.glb", f"{number}.glb").name for number in range(40)]
        with subprocess.Popen([*self.program.command, "--format=json", *paths], cwd=self.directory,
                              stdout=subprocess.PIPE, env=self.program.environment) as process:
            assert process.stdout
            text = process.stdout.read(1)
            time.sleep(2)  # for the pipe to fill
            text += process.stdout.read()
        self.assertGreater(len(text), 1 << 16)
        self.assertEqual(json.loads(text)["summary"]["files"], len(paths))

    def test_only_a_terminal_gets_colour(self) -> None:
        self.assertNotIn("\x1b", self.run_morphlint("broken.glb", status=1))
        self.copy_asset("broken.glb", "é.glb")
        pty_master, terminal = pty.openpty()
        environment = {**self.program.environment, "TERM": "xterm", "NO_COLOR": ""}
        with subprocess.Popen([*self.program.command, "é.glb"], cwd=self.directory, env=environment,
                              stdin=terminal,
                              stdout=terminal, stderr=terminal, start_new_session=True):
            os.close(terminal)
            output = b""
            try:
                while block := os.read(pty_master, 4096):
                    output += block
            except OSError:  # Linux raises EIO once the other end is closed
                pass
        os.close(pty_master)
        text = re.sub(r"\x1b\[\?25[hl]", "", output.decode())  # Wine hides the cursor around each character
        self.assertRegex(text, r"\[[0-9;]*[39]1m")
        self.assertIn("é.glb", text)
