"""The schema must accept what the program writes and reads, and reject what it rejects."""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "docs/schemas/contract.schema.json").read_text())
MESH = "version = 1\n[[mesh]]\nname = 'a'\n"
INVALID_CONTRACTS = [
    "",
    "version = 2",
    "version = 1\nrequires = []",
    "version = 1\nrequire = ['facs']",
    "version = 1\nbudget = { targets = -1 }",
    "version = 1\nexclusive = [{ targets = [0] }]",
    "version = 1\ncorrective = [{ target = 0, drivers = [1], activation = 'sum' }]",
    "version = 1\npose = [{ name = 'a' }]",
    MESH + "targets = []",
    MESH + "targets = [{ range = [1] }]",
    MESH + "targets = [{ shape = 'x' }]",
    MESH + "topology = '12'\ntargets = [{}]",
]


def is_valid(text: str) -> bool:
    return jsonschema.Draft7Validator(SCHEMA).is_valid(tomllib.loads(text))


class SchemaTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.contract = Path(directory.name, "a.morph.toml")
        self.run_morphlint("flower", "--resolution", "1", "-o", "a.glb")

    def run_morphlint(self, *arguments: str) -> str:
        command = [os.environ["MORPHLINT"], *arguments]
        run = subprocess.run(command, cwd=self.contract.parent, capture_output=True, text=True)
        return run.stdout + run.stderr

    def test_schema_accepts_written_stored_and_documented_contracts(self) -> None:
        jsonschema.Draft7Validator.check_schema(SCHEMA)
        self.run_morphlint("lock", "a.glb")
        written = self.contract.read_text()
        self.assertTrue(is_valid(written))
        with_examples = re.sub(r"^# (\[\[|[a-z-]+ = )", r"\1", written, flags=re.M)
        self.assertIn("corrective", tomllib.loads(with_examples))
        self.assertTrue(is_valid(with_examples))
        self.assertTrue(is_valid((ROOT / "tests/contract/version1.morph.toml").read_text()))

        documented = (ROOT / "docs/contracts.md").read_text().split("```toml\n")[1].split("```")[0]
        self.assertTrue(is_valid(documented))
        self.contract.write_text(documented)
        self.assertNotIn("unreadable", self.run_morphlint("check", "a.glb"))

    def test_schema_and_program_reject_invalid_contracts(self) -> None:
        for text in INVALID_CONTRACTS:
            self.assertFalse(is_valid(text), text)
            self.contract.write_text(text)
            self.assertRegex(self.run_morphlint("check", "a.glb"), r"a\.morph\.toml:\d", text)

    def test_schema_and_program_list_the_same_name_sets(self) -> None:
        self.contract.write_text("version = 1\nrequire = ['something else']")
        choices = re.findall(r"`([\w:]+)`",
                             self.run_morphlint("check", "a.glb").partition("the choices are")[2])
        self.assertEqual(choices, SCHEMA["properties"]["require"]["items"]["enum"])


if __name__ == "__main__":
    outcome = unittest.main(exit=False).result
    failed = len(outcome.failures) + len(outcome.errors)
    print(f"{outcome.testsRun - failed} passed, {failed} failed")
    sys.exit(failed > 0)
