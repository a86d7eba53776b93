"""Writes damaged copies of sound assets, and the manifest that lists them."""

from __future__ import annotations

import csv
import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Iterator

import numpy as np

from . import gltf
from .faults import FAULTS
from .faults.morph_mesh import MorphMesh, Random
from .gltf import Accessor, Asset, Json, Unsupported

MANIFEST = "manifest.jsonl"
MIN_VERTEX_COUNT = 20  # with fewer, any delta could be intentional
MAX_VERTEX_TARGETS = 400_000  # per mesh; further targets are removed to limit the run time
MIN_KEPT_TARGETS = 16
FOLD_COUNT = 5
LARGE_ASSET_BYTES = 1_500_000  # a larger asset gets fewer forms of each fault, in proportion


@dataclass
class Case:
    """One line of the manifest. Paths are absolute, or relative to the manifest."""

    file: str
    source: str
    asset: str
    known: list[str]  # the rules that the unmodified asset violates
    sound: str | None = None  # the file before the damage
    reference: str | None = None  # `sound` with permuted vertices
    fault: str | None = None  # None: the asset as it was published
    form: str | None = None
    rules: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    needs_reference: bool = False
    mesh: int | None = None
    primitive: int | None = None
    targets: list[int] = field(default_factory=list)

    @property
    def is_public(self) -> bool:
        """Whether `source` is a repository, which `extract` names OWNER+NAME."""
        return "+" in self.source


def get_fold(case: Case) -> int:
    """Assets of one repository resemble each other, so they share a fold."""
    return zlib.crc32((case.source if case.is_public else case.asset).encode()) % FOLD_COUNT


@dataclass(frozen=True)
class InjectionOptions:
    seed: int = 0
    forms_per_fault: int = 3  # 0 for all
    only: str = ""  # substring filter on fault and form names
    reference: bool = False  # also generate the cases that are detectable only with a reference


@dataclass(frozen=True)
class SourceAsset:
    path: Path
    source: str
    name: str
    known: list[str]


def read_known_faults(tsv_path: Path) -> dict[Path, list[str]]:
    known: dict[Path, list[str]] = {}
    with tsv_path.open(encoding="utf-8-sig", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            known.setdefault((tsv_path.parent / row["file"]).resolve(), []).append(row["rule"])
    return known


def find_source_assets(directory: Path) -> list[SourceAsset]:
    """Lists the assets under `directory`. If it contains only subdirectories, each is one source; otherwise
    it is one source itself.
    """
    directory = directory.resolve()
    if directory.is_dir() and all(child.is_dir() for child in directory.iterdir()):
        return [source_asset for child in sorted(directory.iterdir())
                for source_asset in find_source_assets(child)]
    root = directory if directory.is_dir() else directory.parent
    known = read_known_faults(root / "KNOWN.tsv") if (root / "KNOWN.tsv").exists() else {}
    return [SourceAsset(path, root.name, "-".join(path.relative_to(root).with_suffix("").parts),
                        known.get(path.resolve(), [])) for path in gltf.find_assets(directory)]


def count_vertices(asset: Asset, mesh: Json) -> int:
    return sum({p["attributes"]["POSITION"]: asset.vertex_count(p) for p in mesh["primitives"]}.values())


def count_targets(mesh: Json) -> int:
    return max(len(primitive.get("targets", [])) for primitive in mesh["primitives"])


def truncate_targets(asset: Asset, index: int, kept_count: int) -> None:
    mesh = asset.doc["meshes"][index]
    count = count_targets(mesh)
    nodes = {node_index: node for node_index, node in enumerate(asset.doc.get("nodes", []))
             if node.get("mesh") == index}
    for owner in (mesh, *mesh["primitives"], *nodes.values()):
        for container, key in ((owner, "targets"), (owner, "weights"), (owner.get("extras"), "targetNames")):
            if isinstance(container, dict) and key in container:
                container[key] = container[key][:kept_count]
    for clip in asset.doc.get("animations", []):
        for channel in clip["channels"]:
            if channel["target"].get("node") in nodes:
                sampler = clip["samplers"][channel["sampler"]]
                weights = asset.values(sampler["output"]).reshape(-1, count)[:, :kept_count]
                sampler["output"] = asset.add(weights.ravel())


def reduce_asset(asset: Asset) -> None:
    """Removes non-weight animation channels, and truncates meshes to MAX_VERTEX_TARGETS."""
    for clip in asset.doc.get("animations", []):
        clip["channels"] = [c for c in clip["channels"] if c["target"]["path"] == "weights"]
        clip["samplers"] = [dict(clip["samplers"][c["sampler"]]) for c in clip["channels"]]
        for sampler_index, channel in enumerate(clip["channels"]):
            channel["sampler"] = sampler_index
    if clips := [clip for clip in asset.doc.pop("animations", []) if clip["channels"]]:
        asset.doc["animations"] = clips
    for index, mesh in asset.get_morph_meshes().items():
        kept_count = max(MIN_KEPT_TARGETS, MAX_VERTEX_TARGETS // count_vertices(asset, mesh))
        if kept_count < count_targets(mesh):
            truncate_targets(asset, index, kept_count)


def permute_vertices(mesh: MorphMesh, rng: Random) -> Asset:
    """Returns a copy of the asset with the vertices of `mesh` randomly permuted, as by an optimizer."""
    asset = mesh.asset.copy()
    primitives = asset.doc["meshes"][mesh.index]["primitives"]
    for rows, primitive_indices in mesh.vertex_blocks:
        order = rng.permutation(rows.stop - rows.start)
        copies: dict[int, int] = {}
        for primitive in (primitives[primitive_index] for primitive_index in primitive_indices):
            primitive["indices"] = asset.add(np.argsort(order)[asset.corners(primitive)], "<u4")
            for owner in (primitive["attributes"], *primitive["targets"]):
                for name, index in owner.items():
                    if index not in copies:
                        old, copies[index] = asset.accessors[index], len(asset.accessors)
                        asset.accessors.append(Accessor(old.stored[order], old.normalized, old.name))
                    owner[name] = copies[index]
    return asset


def load_largest_mesh(path: Path) -> MorphMesh:
    """Loads the mesh with the most deltas. Raises Unsupported if no fault can be injected."""
    asset = gltf.load(path)
    try:
        reduce_asset(asset)
        sizes = {index: count_vertices(asset, mesh) * count_targets(mesh)
                 for index, mesh in asset.get_morph_meshes().items()
                 if count_vertices(asset, mesh) >= MIN_VERTEX_COUNT}
        if not sizes:
            raise Unsupported("no morphed mesh is large enough")
        mesh = MorphMesh(asset, max(sizes, key=sizes.__getitem__))
        if not mesh.moving_targets:
            raise Unsupported("no target moves visibly")
    except (ValueError, LookupError) as error:
        raise Unsupported(f"malformed: {error}") from error
    return mesh


def quantize_positions(mesh: MorphMesh, bit_count: int) -> Asset:
    """Returns a copy of the asset with the positions and deltas of `mesh` as integers, as by gltfpack."""
    asset, step = mesh.asset.copy(), np.ptp(mesh.base, axis=0).max() / (2 ** bit_count - 1)
    primitives = asset.doc["meshes"][mesh.index]["primitives"]
    for rows, primitive_indices in mesh.vertex_blocks:
        base = asset.add(((mesh.base[rows] - mesh.base.min(0)) / step).round(), "<u2")
        deltas = [asset.add((mesh.get_delta(t)[rows] / step).round().clip(-32767, 32767), "<i2")
                  for t in range(mesh.target_count)]
        for primitive in (primitives[index] for index in primitive_indices):
            for owner, accessor in zip((primitive["attributes"], *primitive["targets"]), (base, *deltas)):
                owner["POSITION"] = accessor
    for key in ("extensionsUsed", "extensionsRequired"):
        asset.doc[key] = sorted({*asset.doc.get(key, []), "KHR_mesh_quantization"})
    return asset


def generate_quantized_case(source_asset: SourceAsset, directory: Path, bit_count: int) -> Iterator[Case]:
    """Yields a coarsely quantised copy of the asset, which is as sound as the original."""
    try:
        mesh = load_largest_mesh(source_asset.path)
    except Unsupported:
        return
    file = str(Path(source_asset.source, f"{source_asset.name}-{bit_count}-bits.glb"))
    quantize_positions(mesh, bit_count).save(directory / file)
    yield Case(file, source_asset.source, source_asset.name, source_asset.known)


def create_rng(seed: int, *keys: str) -> Random:
    """Returns a generator that depends only on `seed` and `keys`, not on the rest of the run."""
    return np.random.default_rng([seed, zlib.crc32(" ".join(keys).encode())])


def generate_cases(source_asset: SourceAsset, directory: Path, options: InjectionOptions) -> Iterator[Case]:
    """Yields the unmodified asset, then its damaged copies, which it writes to `directory`."""
    original_case = Case(str(source_asset.path), source_asset.source, source_asset.name, source_asset.known)
    try:
        mesh = load_largest_mesh(source_asset.path)
    except Unsupported:
        yield original_case
        return
    case_directory = Path(source_asset.source, source_asset.name)
    original_case.sound, original_case.mesh = str(case_directory / "sound.glb"), mesh.index
    mesh.asset.save(directory / original_case.sound)
    if options.reference:
        original_case.reference = str(case_directory / "reference.glb")
        reference = permute_vertices(mesh, create_rng(options.seed, source_asset.name))
        reference.save(directory / original_case.reference)
    yield original_case

    form_fraction = min(1, LARGE_ASSET_BYTES / (directory / original_case.sound).stat().st_size)
    for fault, forms in FAULTS.items():
        form_count = (max(1, round(options.forms_per_fault * form_fraction))
                      if options.forms_per_fault else len(forms))
        reference_form_count = max(1, form_count // 2) if options.forms_per_fault else form_count
        remaining_forms = {False: form_count, True: reference_form_count}  # keyed by `needs_reference`
        for index in create_rng(options.seed, source_asset.name, fault).permutation(len(forms)):
            form = forms[index]
            if not remaining_forms[False]:
                break
            if options.only not in f"{fault} {form.name}" or set(form.rules) & set(source_asset.known):
                continue
            damage = form.inject(mesh, create_rng(options.seed, source_asset.name, form.name))
            if (not damage or not remaining_forms[damage.needs_reference]
                    or damage.needs_reference > options.reference):
                continue
            remaining_forms[damage.needs_reference] -= 1
            file = str(case_directory / f"{form.name}.glb")
            mesh.apply_damage(damage).save(directory / file)
            yield Case(file, source_asset.source, source_asset.name, source_asset.known, original_case.sound,
                       original_case.reference, fault, form.name, list(form.rules), list(form.also),
                       damage.needs_reference, mesh.index, damage.primitive, damage.targets)


def write_manifest(directory: Path, cases: list[Case]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MANIFEST).write_text("".join(json.dumps(asdict(case)) + "\n" for case in cases))


def read_manifest(directory: Path) -> list[list[Case]]:
    """Returns the cases grouped by asset, each group starting with the unmodified file."""
    assets: list[list[Case]] = []
    for line in (directory / MANIFEST).read_text().splitlines():
        case = Case(**json.loads(line))
        if case.fault is None:
            assets.append([])
        assets[-1].append(case)
    return assets
