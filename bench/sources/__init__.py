"""The sound assets, by source. Rules may be fitted on `fit`; `held-out` is only ever scored."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from ..cases import create_rng
from ..gltf import Asset, find_assets, load
from . import lookalikes, packages, quake, stylised

SOURCES_DIRECTORY = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "morphlint-bench"
FIT, HELD_OUT = "fit", "held-out"
# Takes the cache directory, yields named assets.
AssetGenerator = Callable[[Path], Iterator[tuple[str, Asset]]]


@dataclass(frozen=True)
class Source:
    split: str
    name: str
    generate: AssetGenerator

    def write(self, root: Path, cache: Path) -> int:
        directory, count = root / self.split / self.name, 0
        shutil.rmtree(directory, ignore_errors=True)
        for count, (name, asset) in enumerate(self.generate(cache), 1):
            asset.save(directory / f"{name}.glb")
        return count


def make_game_generator(package_names: list[str], patterns: list[str]) -> AssetGenerator:
    """Converts each animated model twice, from different frames: with and without normal deltas."""

    def generate(cache: Path) -> Iterator[tuple[str, Asset]]:
        models = {
            f"{path.parent.name}-{path.stem}".lower(): data for name in package_names
            for path, data in packages.read_matching_files(packages.unpack_package(name, cache), *patterns)}
        for model, data in models.items():
            for name in (f"{model}-normals", f"{model}-plain"):
                if asset := quake.convert_to_flipbook(data, create_rng(0, name), name.endswith("normals")):
                    yield name, asset

    return generate


def make_openarena_generator(*characters: str) -> AssetGenerator:
    return make_game_generator(["openarena-data", "openarena-088-data", "openarena-081-players"],
                               [f"*/{name}/{part}.md3" for name in characters
                                for part in ("head", "upper", "lower")])


def make_blender_generator(*scenes: str) -> AssetGenerator:
    def generate(_: Path) -> Iterator[tuple[str, Asset]]:
        subprocess.run([SOURCES_DIRECTORY.parents[1] / "scripts" / "setup", "blender"], check=True)
        with tempfile.TemporaryDirectory() as temp_directory:
            subprocess.run(["blender", "--background", "--factory-startup", "--threads", "1",
                            "--python-exit-code", "1", "--python",
                            str(SOURCES_DIRECTORY / "bake_in_blender.py"), "--", temp_directory, *scenes],
                           check=True, stdout=subprocess.DEVNULL)
            yield from ((path.stem, load(path)) for path in find_assets(Path(temp_directory)))

    return generate


SOURCES = [
    Source(FIT, "lookalikes", lambda _: lookalikes.generate_assets(FIT, 4)),
    Source(FIT, "stylised", lambda _: stylised.generate_assets()),
    Source(FIT, "openarena",
           make_openarena_generator("assassin", "gargoyle", "liz", "merman", "neko", "sergei", "smarine")),
    Source(FIT, "assimp", make_game_generator(["assimp-testmodels"], ["*.md2"])),
    Source(FIT, "blender-physics", make_blender_generator("drape", "flag", "balloon", "jelly", "ripples")),
    Source(FIT, "blender-sculpts", make_blender_generator("twisted", "cast", "rock")),
    Source(HELD_OUT, "lookalikes", lambda _: lookalikes.generate_assets(HELD_OUT, 3)),
    Source(HELD_OUT, "openarena", make_openarena_generator("beret", "kyonshi", "major", "penguin", "sarge",
                                                           "skelebot", "sorceress", "tony")),
    Source(HELD_OUT, "ufoai", make_game_generator(["ufoai-data"], [f"*/{model}.md2" for model in (
        "alientank/alientank", "bloodspider/bloodspider", "hovernet/body01", "ortnok/body01",
        "shevaar/body01", "taman/body01", "female/body01", "male/scientist01", "male/sheik01",
        "palm_a/palm1", "femalelight/body", "malepower/body")])),
    Source(HELD_OUT,
           "blender-physics", make_blender_generator("hammock", "skirt", "tyre", "soft-ball", "sea")),
    Source(HELD_OUT, "blender-sculpts", make_blender_generator("terrain", "ring", "melted-monkey",
                                                               "monkey-coarse", "monkey", "monkey-fine")),
]
