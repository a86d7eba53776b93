"""Unpacks Debian packages into a cache. Nothing in them is installed or run."""

from __future__ import annotations

import subprocess
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Iterator


def unpack_package(name: str, cache: Path) -> Path:
    directory = cache / "debian" / name
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as temp_directory:
            run = subprocess.run(["apt-get", "download", name], cwd=temp_directory,
                                 capture_output=True, text=True)
            if run.returncode:
                raise SystemExit(f"cannot download {name}; try `apt-get update` first\n{run.stderr}")
            (archive,) = Path(temp_directory).iterdir()
            subprocess.run(["dpkg-deb", "-x", archive, name], cwd=temp_directory, check=True)
            Path(temp_directory, name).rename(directory)
    return directory


def read_matching_files(directory: Path, *patterns: str) -> Iterator[tuple[Path, bytes]]:
    """Yields the path and content of each file that matches `patterns`, including those in .pk3 archives."""

    def matches_pattern(name: str) -> bool:
        return any(fnmatch(name.lower(), pattern) for pattern in patterns)

    for path in sorted(path for path in directory.rglob("*") if path.is_file() and not path.is_symlink()):
        if path.suffix == ".pk3":
            with zipfile.ZipFile(path) as archive:
                yield from ((Path(n), archive.read(n))
                            for n in sorted(archive.namelist()) if matches_pattern(n))
        elif matches_pattern(str(path.relative_to(directory))):
            yield path, path.read_bytes()
