"""Installs the release files in dist/ outside the checkout, and runs them as their users would."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OPTIMISED = not os.environ.get("MORPHLINT_UNOPTIMISED")
RUNNABLE = ("npm", "windows-x64", "linux-x64", "linux-arm64")


@dataclass
class Program:
    command: list[str]
    directory: Path  # the installation directory
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def run(self, *arguments: str | Path, cwd: Path,
            input_bytes: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([*self.command, *arguments], cwd=cwd, env=self.environment, input=input_bytes,
                              capture_output=True, timeout=1800)


DEV_BUILD = Program([str(ROOT / "build/morphlint")], ROOT / "build")


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "morphlint"


def find_archive(target: str) -> Path | None:
    pattern = "morphlint-*.tgz" if target == "npm" else f"morphlint-*-{target}.*"
    archives = sorted((ROOT / "dist").glob(pattern), key=os.path.getmtime)
    return archives[-1] if archives else None


def create_temp_directory() -> Path:
    directory = Path(tempfile.mkdtemp(prefix="morphlint-"))
    atexit.register(shutil.rmtree, directory)
    return directory


def start_wine() -> dict[str, str]:
    prefix = get_cache_directory() / "wine"
    environment = {**os.environ, "WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8",
                   "WINEDLLOVERRIDES": "mscoree,mshtml=", "DISPLAY": ""}
    prefix.mkdir(parents=True, exist_ok=True)
    # Start Wine separately, or its services would keep the first command's pipes open. They exit when idle.
    for command in (["wineserver", "-p60"], ["wine", "wineboot"]):
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return environment


@functools.cache
def install_release(target: str) -> Program:
    archive = find_archive(target)
    if archive is None:
        raise SystemExit(f"dist/ lacks {target}; run: scripts/dist {target}")
    directory = create_temp_directory()
    if target == "npm":
        (directory / "package.json").write_text("{}")
        subprocess.run(["npm", "install", "--silent", "--offline", "--save-dev", archive], cwd=directory,
                       check=True)
        return Program([str(directory / "node_modules/.bin/morphlint")], directory)
    shutil.unpack_archive(archive, directory)
    if target == "windows-x64":
        return Program(["wine", str(directory / "morphlint.exe")], directory, start_wine())
    emulator = ["qemu-aarch64"] if target == "linux-arm64" else []
    return Program([*emulator, str(directory / "morphlint")], directory)
