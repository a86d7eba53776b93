"""Runs morphlint on batches of files."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .gltf import Json

BATCH_TIMEOUT_SECONDS = 600
CRASH_DIAGNOSTICS = [{"rule": "crash", "severity": "error",
                      "message": "morphlint crashed, hung or wrote no JSON"}]


@dataclass(frozen=True)
class Program:
    path: str
    jobs: int = 1
    weights_path: Path | None = None  # for morphlint_folds

    def run(self, command: str, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
        command_line = [self.path, command, "--isolated", "--no-contract", "--jobs", str(self.jobs)]
        return subprocess.run([*command_line, *map(str, arguments)], capture_output=True,
                              timeout=BATCH_TIMEOUT_SECONDS,
                              env={**os.environ, "MORPHLINT_WEIGHTS": str(self.weights_path or "")})

    def check(self, files: list[Path], reference: Path | None = None) -> dict[Path, list[Json]]:
        """The diagnostics of each file. A batch that crashes is run again file by file."""
        if not files:
            return {}
        try:
            run = self.run("check", "--format", "json", *get_reference_flags(reference), *files)
            diagnostics = {Path(f["path"]).resolve(): f["diagnostics"]
                           for f in json.loads(run.stdout)["files"]}
            return {file: diagnostics[file.resolve()] for file in files}
        except (subprocess.TimeoutExpired, ValueError, LookupError):
            if len(files) == 1:
                return {files[0]: CRASH_DIAGNOSTICS}
            return {file: self.check([file], reference)[file] for file in files}


def get_reference_flags(reference: Path | None) -> list[str | Path]:
    return ["--reference", reference] if reference else []
