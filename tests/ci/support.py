"""Shared test helpers. Run as a script, it runs the tests of this directory."""

import base64
import json
import math
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIRECTORY = Path(os.environ["MORPHLINT_BUILD_DIRECTORY"])
PROGRAM = BUILD_DIRECTORY / "morphlint"


def create_triangle(mesh="Face", targets=("smile",), displacement=0.1):
    """Returns the .gltf text of one triangle. Its first target moves one vertex; the others are empty."""
    data = struct.pack("<18f", 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, displacement, 0, 0, 0, 0, 0, 0)
    accessor = {"componentType": 5126, "count": 3, "type": "VEC3", "min": [0, 0, 0]}
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    deltas = [{"POSITION": 1}] + [{"POSITION": 2}] * len(targets[1:])
    primitive = {"attributes": {"POSITION": 0}, "targets": deltas}
    return json.dumps({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"name": mesh, "primitives": [primitive], "extras": {"targetNames": targets}}],
        "buffers": [{"byteLength": len(data), "uri": uri}],
        "bufferViews": [{"buffer": 0, "byteLength": len(data), "byteStride": 12}],
        "accessors": [
            {**accessor, "bufferView": 0, "max": [1, 1, 0]},
            {**accessor, "bufferView": 0, "byteOffset": 36, "max": [0, 0, 0.1]},
            {**accessor, "max": [0, 0, 0]},
        ],
    })


def create_broken_triangle(**names):
    """Has a `non-finite` error."""
    return create_triangle(displacement=math.nan, **names)


def create_environment(directory, **variables):
    """Returns the environment with `variables` added and `directory` prepended to PATH."""
    return {**os.environ, "PATH": f"{directory}{os.pathsep}{os.environ['PATH']}", **variables}


class TempDirectoryTest(unittest.TestCase):
    """Runs each test in a new temporary directory."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_file(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run_command(self, *command, status=0, **options):
        """Runs `command`, asserts that it exits with `status`, and returns its standard output."""
        result = subprocess.run(command, capture_output=True, timeout=120,
                                **{"cwd": self.directory, **options})
        self.assertEqual(result.returncode, status, (result.stdout + result.stderr).decode(errors="replace"))
        return result.stdout.decode()


if __name__ == "__main__":
    pattern = sys.argv[1] if sys.argv[1:] else "*_test.py"
    found = unittest.defaultTestLoader.discover(str(Path(__file__).parent), pattern)
    result = unittest.TextTestRunner().run(found)
    failed = len({getattr(case, "test_case", case).id() for case, _ in result.failures + result.errors})
    print(f"{result.testsRun - failed} passed, {failed} failed")
    sys.exit(failed > 0)
