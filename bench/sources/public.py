"""Extracts the public assets that public_assets.tsv lists from git clones of their repositories."""

from __future__ import annotations

import csv
import json
import posixpath
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

MANIFEST_PATH = Path(__file__).with_name("public_assets.tsv")


@dataclass(frozen=True)
class PublicAsset:
    repository: str  # OWNER/NAME
    commit: str
    path: str
    name: str
    known: str  # the rules that the asset violates as published, separated by spaces; "-" for none

    def get_output_path(self) -> PurePosixPath:
        """A .gltf file gets a directory of its own, for its buffers."""
        path = PurePosixPath(self.path)
        return PurePosixPath(self.name, path.name) if path.suffix == ".gltf" else PurePosixPath(
            self.name + path.suffix)


def read_assets_by_repository(manifest_path: Path) -> dict[str, list[PublicAsset]]:
    assets = defaultdict(list)
    with manifest_path.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            assets[row["repository"]].append(PublicAsset(**row))
    return assets


def copy_blob(clone: Path, commit: str, path: str, output_path: Path) -> bytes:
    data = subprocess.run(["git", "-C", clone, "cat-file", "blob", f"{commit}:{path}"], capture_output=True,
                          check=True).stdout
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(data)
    return data


def extract_repository(clone: Path, assets: list[PublicAsset], directory: Path) -> None:
    known_rows = ["file\trule\n"]
    for asset in assets:
        output_path = directory / asset.get_output_path()
        data = copy_blob(clone, asset.commit, asset.path, output_path)
        for buffer in json.loads(data).get("buffers", []) if output_path.suffix == ".gltf" else []:
            if not (uri := unquote(buffer["uri"])).startswith("data:"):
                buffer_path = posixpath.normpath(posixpath.join(posixpath.dirname(asset.path), uri))
                copy_blob(clone, asset.commit, buffer_path, output_path.parent / uri)
        known_rows += [f"{asset.get_output_path()}\t{rule}\n" for rule in asset.known.split() if rule != "-"]
    (directory / "KNOWN.tsv").write_text("".join(known_rows), encoding="utf-8")


def extract_assets(clones_directory: Path, output_directory: Path,
                   manifest_path: Path = MANIFEST_PATH) -> list[str]:
    """Writes one directory for each repository, and returns the repositories whose clone is missing or lacks
    a file. A complete directory is kept, so the clones need not all exist at once.
    """
    missing = []
    for repository, assets in read_assets_by_repository(manifest_path).items():
        directory = output_directory / repository.replace("/", "+")
        if (directory / "KNOWN.tsv").exists():
            continue
        try:
            extract_repository(clones_directory / repository, assets, directory)
        except subprocess.CalledProcessError:
            shutil.rmtree(directory, ignore_errors=True)
            missing.append(repository)
    return missing
