"""Each output format is valid, and escapes names that contain markup and control characters."""

import csv
import json
import os
import re
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

import jsonschema

from support import PROGRAM, ROOT, TempDirectoryTest, create_broken_triangle, create_triangle

SCHEMAS = Path(os.environ["MORPHLINT_SCHEMAS"], "package")
UNSAFE_NAME = "\"'<b>&amp;]]>{0}[x](y)%0A,\n::error::\r\x1b[31m\x9b\u202e\uffff笑顔"
UNSAFE_FILE = "a: " + UNSAFE_NAME + ".gltf"
MARKUP_NAMES = ("=1+1,\"a\";b", "@team #1 :smile: www.example.com", "+a` @team `b", "-a|b\\|c\\",
                "``<img src=x>", " =*a* ~~b~~ ![c](d) &lt;")
LATIN1_FILE = os.fsdecode(b"caf\xe9.gltf")


class FormatTest(TempDirectoryTest):
    def setUp(self):
        super().setUp()
        self.write_file(UNSAFE_FILE,
                        create_broken_triangle(mesh=UNSAFE_NAME + "\0", targets=(UNSAFE_NAME, "idle")))
        self.write_file(LATIN1_FILE, create_triangle(targets=("same", "same")))
        self.write_file("empty.glb", "")
        self.write_file("sound.gltf", create_triangle())

    def get_output(self, format_name, *flags):
        return self.run_command(PROGRAM, ".", "--format", format_name, "--verbose", *flags, status=2)

    def get_findings(self):
        files = json.loads(self.get_output("json"))["files"]
        return [finding for file in files for finding in file["diagnostics"]]

    def test_no_format_emits_control_characters(self):
        for format_name in ("text", "concise", "json", "sarif", "junit", "github", "markdown"):
            with self.subTest(format_name):
                self.assertNotRegex(self.get_output(format_name), "[\0-\t\v-\x1f\x7f-\x9f\u202e]")

    def test_json_follows_our_schema_and_keeps_names_exactly(self):
        schema = json.loads((ROOT / "docs/schemas/report.schema.json").read_text())
        jsonschema.Draft202012Validator.check_schema(schema)
        self.run_command(PROGRAM, "flower", "--fault", "seam-tear", "--resolution", "1", "-o", "flower.glb")
        report = json.loads(self.get_output("json", "--engine", "three", "--world-bounds"))
        jsonschema.validate(report, forbid_additional_properties(schema))
        self.assertEqual(report["files"][0]["path"], UNSAFE_FILE)
        self.assertEqual(report["files"][0]["diagnostics"][0]["targetName"], UNSAFE_NAME)

    def test_edit_results_follow_our_schema_and_keep_names_exactly(self):
        text = (ROOT / "docs/schemas/edit.schema.json").read_text()
        schema = json.loads(text.replace("report.schema.json#", "#"))
        schema["$defs"] |= json.loads((ROOT / "docs/schemas/report.schema.json").read_text())["$defs"]
        schema["$defs"]["diagnostic"]["properties"]["reason"] = {"type": ["string", "null"]}
        jsonschema.Draft202012Validator.check_schema(schema)
        for command in ("fix . --dry-run --unsafe", "fix . --dry-run", "slim . --dry-run", "lock ."):
            with self.subTest(command):
                output = self.run_command(PROGRAM, *command.split(), "--format", "json", status=2)
                self.assertNotRegex(output, "[\0-\t\v-\x1f\x7f-\x9f\u202e]")
                report = json.loads(output)
                jsonschema.validate(report, forbid_additional_properties(schema))
                self.assertEqual(report["files"][0]["path"], UNSAFE_FILE)

    def test_sarif_follows_its_schema(self):
        log = json.loads(self.get_output("sarif"))
        schema = json.loads((SCHEMAS / "lib/schemas/sarif-2.1.0-rtm.5.json").read_text())
        jsonschema.validate(log, schema)
        jsonschema.validate(json.loads(self.get_output("sarif", "--min-severity", "error")), schema)
        run = log["runs"][0]
        self.assertFalse(run["invocations"][0]["executionSuccessful"])
        expected = [finding["rule"] for finding in self.get_findings()]
        self.assertEqual([result["ruleId"] for result in run["results"]], expected)
        for result in run["results"]:
            self.assertEqual(run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], result["ruleId"])
            uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            self.assertRegex(uri, r"\A[\w.~%/-]+\Z")
            self.assertTrue((self.directory / os.fsdecode(urllib.parse.unquote_to_bytes(uri))).exists())
        self.assertIn("{{0}}[x]\\(y)", run["results"][0]["message"]["text"])
        self.assertEqual(run["results"][0]["properties"]["targetNames"], [UNSAFE_NAME])

    def test_sarif_fingerprints_are_distinct_and_stable_across_exports(self):
        def get_fingerprints(asset):
            self.write_file("face.gltf", asset)
            log = json.loads(self.run_command(PROGRAM, "face.gltf", "--format", "sarif", status=1))
            return {result["ruleId"]: result["partialFingerprints"]["primaryLocationLineHash"]
                    for result in log["runs"][0]["results"]}

        asset = json.loads(create_broken_triangle(targets=("smile", "frown")))
        first = get_fingerprints(json.dumps(asset))
        self.assertEqual(len(set(first.values())), 2)
        self.assertRegex(first["non-finite"], r"\A[0-9a-f]{16}:1\Z")
        asset["meshes"][0]["primitives"][0]["targets"].reverse()
        asset["meshes"][0]["extras"]["targetNames"].reverse()
        self.assertEqual(get_fingerprints(json.dumps(asset, indent=1)), first)
        self.assertNotEqual(get_fingerprints(create_broken_triangle(mesh="Hand"))["non-finite"],
                            first["non-finite"])

    def test_sarif_without_findings_has_an_empty_list(self):
        run = json.loads(self.run_command(PROGRAM, "sound.gltf", "--format", "sarif", "--ignore",
                                          "all"))["runs"][0]
        self.assertEqual((run["results"], run["invocations"]), ([], [{"executionSuccessful": True}]))

    def test_junit_follows_its_schema_and_the_threshold(self):
        for threshold, failures in (("error", ["1", "0", "0", "0"]), ("warning", ["1", "1", "0", "0"])):
            output = self.get_output("junit", "--fail-on", threshold, "--min-severity", "error")
            xml = self.write_file("results.xml", output)
            self.run_command("xmllint", "--noout", "--schema",
                             SCHEMAS / "test/resources/jenkins-junit.xsd", xml)
            suites = ElementTree.parse(xml).getroot()
            self.assertEqual([suite.get("failures") for suite in suites], failures)
            self.assertEqual([suite.get("errors") for suite in suites], ["0", "0", "1", "0"])
            self.assertTrue(all(len(suite.findall("testcase")) == int(suite.get("tests")) > 0
                                for suite in suites))
            self.assertRegex(suites.find(".//failure").get("message"), "\"'<b>&amp;]]>.*笑顔")

    def test_github_has_one_command_for_each_finding(self):
        syntax = r"::(error|warning|notice) file=([^:,]+),title=morphlint \(([a-z-]+)\)::(.+)"
        commands = [re.fullmatch(syntax, line).groups() for line in self.get_output("github").splitlines()]
        expected = [(finding["severity"].replace("info", "notice"), finding["rule"])
                    for finding in self.get_findings()]
        self.assertEqual([(level, rule) for level, _, rule, _ in commands], expected)
        self.assertTrue(commands[0][1].startswith("a%3A \"'<b>&amp;]]>{0}[x](y)%250A%2C"))
        self.assertRegex(commands[0][3], "笑顔.*%0Ahelp: ")

    def write_markup_files(self):
        """Writes a broken asset for each of `MARKUP_NAMES`, and returns their file names."""
        for name in MARKUP_NAMES:
            self.write_file(name + ".gltf", create_broken_triangle(mesh=name, targets=(name,)))
        return [name + ".gltf" for name in MARKUP_NAMES]

    def test_markdown_renders_names_as_code_in_their_own_cells(self):
        paths = self.write_markup_files()
        self.run_command(PROGRAM, "-o", "summary.MD", "--", UNSAFE_FILE, *paths, status=1)
        html = self.run_command("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink",
                                "-e", "strikethrough", "summary.MD")
        page = ElementTree.fromstring(f"<div>{html}</div>")
        self.assertEqual({element.tag for element in page.iter()},
                         set("div h2 ul li strong table thead tbody tr th td code".split()))
        for row, name in zip(page.find("table/tbody")[1:], MARKUP_NAMES, strict=True):
            self.assertEqual(row.findtext("td/code"), name + ".gltf")
            self.assertTrue(any(name in code.text for code in row[-1].iter("code")), name)
        plain_text = [element.tail for element in page.iter()]
        plain_text += [element.text for element in page.iter() if element.tag != "code"]
        self.assertNotRegex("".join(filter(None, plain_text)), "[@#]|:smile:")

    def test_csv_has_a_row_for_each_file_and_no_formula(self):
        paths = self.write_markup_files()
        self.run_command(PROGRAM, "-o", "rows.csv", "--reference", "sound.gltf", "--", *paths, UNSAFE_FILE,
                         LATIN1_FILE, "sound.gltf", status=1)
        self.assertTrue((self.directory / "rows.csv").read_bytes().startswith(b"\xef\xbb\xbf"))
        with open(self.directory / "rows.csv", encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, strict=True))
        self.assertEqual([row["file"] for row in rows[:-3]],
                         ["'" + path if path.lstrip()[0] in "=+-@" else path for path in paths])
        self.assertRegex(rows[-3]["file"], "\"'<b>.*笑顔")
        size = str((self.directory / "sound.gltf").stat().st_size)
        self.assertEqual(list(rows[-1].values())[:6], ["sound.gltf", "passed", size, size, "0.0000", "0"])
        self.assertEqual((rows[0]["result"], rows[0]["worst_error_mm"]), ("failed", ""))

    def test_concise_has_one_line_for_each_finding(self):
        self.assertEqual(len(self.get_output("concise").splitlines()), len(self.get_findings()))


def forbid_additional_properties(schema):
    """The published schema allows fields that later releases add. This copy allows only those it names."""
    if isinstance(schema, list):
        return [forbid_additional_properties(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return {key: forbid_additional_properties(value) for key, value in schema.items()} | strict
