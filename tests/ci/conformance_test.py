"""The files of `conformance` match their schemas."""

import json

import jsonschema

from support import PROGRAM, ROOT, TempDirectoryTest


class ConformanceSchemaTest(TempDirectoryTest):
    def assert_matches_schema(self, text: str, name: str) -> None:
        schema = json.loads((ROOT / f"docs/schemas/conformance-{name}.schema.json").read_text())
        jsonschema.validate(json.loads(text), schema)

    def test_cases_and_report_match_their_schemas(self) -> None:
        self.run_command(PROGRAM, "conformance", "init", ".")
        self.assert_matches_schema((self.directory / "cases.json").read_text(), "cases")
        self.write_file("results/weighted-sum.obj", "v 1 0 0\nv 0 2 0\nv -1.5 -0.5 0\n")
        report = self.run_command(PROGRAM, "conformance", "check", ".", "--format", "json", status=1)
        self.assertIn('"example"', report)
        self.assert_matches_schema(report, "report")
