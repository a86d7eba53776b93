"""Finds and runs the morphlint program."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import Any, Optional

import bpy

from .finding import CheckError
from .jobs import Command, Job, ProcessResult

Ranges = dict[str, tuple[float, float]]
Diagnostic = dict[str, Any]


def run_check(arguments: Command) -> Job[Optional[list[Diagnostic]]]:
    """The diagnostics of one file, as the JSON report has them. None if the configuration excludes it."""
    result = yield from _run_program(["check", "--format=json", *arguments])
    try:
        files = json.loads(result.stdout)["files"]
    except (ValueError, LookupError):
        raise CheckError(result.stderr.strip()
                         or f"{_find_program()} gave no report. Is it morphlint?") from None
    return files[0]["diagnostics"] if files else None


def run_lock(asset: Path, contract: Path, ranges: Ranges) -> Job[None]:
    flags = [f"--range={name}={low:.6g}:{high:.6g}" for name, (low, high) in ranges.items()]
    result = yield from _run_program(["lock", asset, f"--output={contract}", *flags])
    if result.status != 0:
        raise CheckError(result.stderr.strip().replace(str(asset), "the selection"))


def run_report(arguments: Command, page: Path) -> Job[None]:
    page.unlink(missing_ok=True)
    result = yield from _run_program(["report", f"--output={page}", *arguments])
    if not page.exists():
        raise CheckError(result.stderr.strip())


def _run_program(arguments: Command) -> Job[ProcessResult]:
    program = _find_program()
    try:
        return (yield [program, *arguments])
    except OSError as error:
        remedy = "Set its path in the add-on's preferences"
        raise CheckError(f"Could not run {program}: {error.strerror}. {remedy}") from None


def _find_program() -> str:
    """Returns the path in the preferences, else the bundled program, else `morphlint` on the PATH."""
    if configured_path := bpy.context.preferences.addons[__package__].preferences.program:
        return str(bpy.path.abspath(configured_path))
    bundled = Path(__file__).parent / "bin" / get_bundled_path(sys.platform, platform.machine())
    return str(_ensure_executable(bundled)) if bundled.exists() else "morphlint"


def get_bundled_path(system: str, machine: str) -> str:
    if system == "win32":
        return "windows-x64/morphlint.exe"  # Windows on Arm runs it too
    architecture = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    return f"{'macos' if system == 'darwin' else system}-{architecture}/morphlint"


def _ensure_executable(program: Path) -> Path:
    """Blender unzips without the executable bit, and a studio may install into a read-only directory."""
    if not os.access(program, os.X_OK):
        try:
            program.chmod(0o755)
        except OSError:
            program = Path(shutil.copy(program, bpy.app.tempdir))
            program.chmod(0o755)
    return program
