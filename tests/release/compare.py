"""Compares the findings and exit statuses of build/morphlint and of each release that runs here."""

import argparse
import json
import shlex
import sys
from pathlib import Path

from releases import DEV_BUILD, RUNNABLE, Program, find_archive, install_release

# Vertex lists are not compared: vertices with equal scores may come in any order.
FIELDS = ("rule", "severity", "mesh", "primitive", "targets", "pointer", "fixable", "message", "notes",
          "help")


def collect_findings(program: Program, directory: Path, flags: list[str]) -> tuple[int, dict[str, list[str]]]:
    """The exit status, and each file's findings as lines."""
    result = program.run("check", ".", "--format", "json", *flags, cwd=directory)
    if not result.stdout.endswith(b"}\n"):
        raise RuntimeError(f"{program.command} ended with {result.returncode}: {result.stderr!r}")
    return result.returncode, {
        file["path"].replace("\\", "/"): [
            " | ".join(str(finding[name]) for name in FIELDS).replace("\\\\", "/").replace("\\", "/")
            for finding in file["diagnostics"]]
        for file in json.loads(result.stdout)["files"]}


def compare_with_dev_build(target: str, directory: Path, flags: list[str]) -> tuple[str, list[str]]:
    """Returns a summary of the comparison, and one line for each difference."""
    status, expected = collect_findings(DEV_BUILD, directory, flags)
    actual_status, actual = collect_findings(install_release(target), directory, flags)
    lines = [] if status == actual_status else [f"exit status {actual_status}, not {status}"]
    lines += [f"{path}: checked by only one" for path in expected.keys() ^ actual.keys()]
    for path in sorted(expected.keys() & actual.keys()):
        lines += [f"{path}: lacks {line}" for line in expected[path] if line not in actual[path]]
        lines += [f"{path}: adds {line}" for line in actual[path] if line not in expected[path]]
    unreadable_count = sum(line.startswith("unreadable") for findings in actual.values() for line in findings)
    count = sum(map(len, expected.values()))
    summary = f"{len(expected)} files, {unreadable_count} unreadable, {count} findings, exit status {status}"
    return summary, lines


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/compare-releases", description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIRECTORY")
    parser.add_argument("--only", action="append", choices=RUNNABLE, help="this release; may be repeated")
    parser.add_argument("--flags", default="", help="for `check`, such as --flags=--deep")
    options = parser.parse_args()
    targets = options.only or [target for target in RUNNABLE if find_archive(target)]
    if not targets:
        parser.error("dist/ holds no release that runs here; run scripts/dist")
    failed = 0
    for target in targets:
        for directory in options.directories:
            summary, lines = compare_with_dev_build(target, directory, shlex.split(options.flags))
            print(f"{target} on {directory}: {'DIFFERS' if lines else 'same'} ({summary})", *lines,
                  sep="\n  ", flush=True)
            failed += bool(lines)
    print(f"{len(targets) * len(options.directories) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
