"""Reads glTF into arrays and writes it back as one GLB."""

from __future__ import annotations

import base64
import json
import struct
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

SUFFIXES = (".glb", ".gltf", ".vrm")
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
COMPONENT_CODES = {np.dtype(name): code for code, name in COMPONENTS.items()}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TYPES = {width: name for name, width in WIDTHS.items()}
COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
TRIANGLES = 4


class Unsupported(Exception):
    """The file may be valid, but this reader cannot edit it."""


@dataclass(frozen=True, eq=False)
class Accessor:
    stored: Array  # one row for each element, in the file's component type
    normalized: bool = False
    name: str | None = None
    dense: bool = False  # never store it sparsely

    @property
    def values(self) -> Array:
        floats = self.stored.astype(np.float64)
        return np.maximum(floats / np.iinfo(self.stored.dtype).max, -1) if self.normalized else floats

    @cached_property
    def description(self) -> Json:
        count, width = self.stored.shape
        entry: Json = {"componentType": COMPONENT_CODES[self.stored.dtype], "count": count,
                       "type": TYPES[width]}
        if width in (1, 3) and count:
            columns = np.ascontiguousarray(self.stored.T)
            entry.update(min=columns.min(1).tolist(), max=columns.max(1).tolist())
        if self.normalized:
            entry["normalized"] = True
        if self.name:
            entry["name"] = self.name
        return entry

    @cached_property
    def sparse(self) -> tuple[bytes, bytes] | None:
        """The indices and values of the nonzero rows, or None if dense storage is to be used."""
        if self.dense or self.stored.shape[1] != 3:
            return None
        rows = np.flatnonzero((self.stored != 0) @ np.ones(3, bool))
        if 2 * len(rows) > len(self.stored):
            return None
        return rows.astype("<u4").tobytes(), self.stored[rows].tobytes()


@dataclass
class BinaryChunk:
    """The binary chunk of a GLB that is being written."""

    data: bytearray = field(default_factory=bytearray)
    views: list[Json] = field(default_factory=list)

    def add_view(self, content: bytes, **properties: int) -> int:
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(content),
                           **properties})
        self.data += content
        self.data += bytes(-len(content) % 4)
        return len(self.views) - 1

    def store_accessor(self, accessor: Accessor) -> Json:
        entry, rows = dict(accessor.description), accessor.stored
        if accessor.sparse:
            indices, values = accessor.sparse
            if indices:
                entry["sparse"] = {"count": len(indices) // 4,
                                   "values": {"bufferView": self.add_view(values)},
                                   "indices": {"bufferView": self.add_view(indices), "componentType": 5125}}
        elif rows.shape[1] > 1 and (padding := -rows[0].nbytes % 4):
            # Vertex attributes are aligned to 4 bytes.
            padded = np.pad(rows, ((0, 0), (0, padding // rows.itemsize)))
            entry["bufferView"] = self.add_view(padded.tobytes(), byteStride=padded[0].nbytes)
        else:
            entry["bufferView"] = self.add_view(rows.tobytes())
        return entry


@dataclass
class Asset:
    """A glTF document whose accessors are arrays. Its images are not read."""

    doc: Json
    accessors: list[Accessor] = field(default_factory=list)

    def copy(self) -> Asset:
        return Asset(json.loads(json.dumps(self.doc)), list(self.accessors))

    def add(self, values: Array, dtype: str = "<f4", normalized: bool = False,
            name: str | None = None) -> int:
        self.accessors.append(Accessor(values.reshape(len(values), -1).astype(dtype), normalized, name))
        return len(self.accessors) - 1

    def values(self, index: int) -> Array:
        return self.accessors[index].values

    def vertex_count(self, primitive: Json) -> int:
        return len(self.accessors[primitive["attributes"]["POSITION"]].stored)

    def corners(self, primitive: Json) -> Array:
        """Returns the index buffer of `primitive`, or sequential indices if it has none."""
        if "indices" in primitive:
            return self.accessors[primitive["indices"]].stored.ravel().astype(np.int64)
        return np.arange(self.vertex_count(primitive))

    def get_morph_meshes(self) -> dict[int, Json]:
        meshes = enumerate(self.doc.get("meshes", []))
        return {index: mesh for index, mesh in meshes if any(p.get("targets") for p in mesh["primitives"])}

    def save(self, path: Path) -> None:
        """Writes only the accessors that are in use."""
        doc, binary = json.loads(json.dumps(self.doc)), BinaryChunk()
        index_remap: dict[int, int] = {}
        for owner, key in iterate_accessor_references(doc):
            owner[key] = index_remap.setdefault(owner[key], len(index_remap))
        doc["accessors"] = [binary.store_accessor(self.accessors[index]) for index in index_remap]
        doc.update(bufferViews=binary.views, buffers=[{"byteLength": len(binary.data)}])
        text = json.dumps(doc, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(struct.pack("<4sII", b"glTF", 2, 28 + len(text) + len(binary.data)))
            file.write(struct.pack("<I4s", len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", len(binary.data), b"BIN\0"))
            file.write(binary.data)


def iterate_accessor_references(doc: Json) -> Iterator[tuple[Json, str]]:
    """Yields each (object, key) pair that holds an accessor index."""
    for mesh in doc.get("meshes", []):
        for primitive in mesh["primitives"]:
            if "indices" in primitive:
                yield primitive, "indices"
            for attributes in (primitive["attributes"], *primitive.get("targets", [])):
                yield from ((attributes, key) for key, index in attributes.items() if isinstance(index, int))
    for skin in doc.get("skins", []):
        if "inverseBindMatrices" in skin:
            yield skin, "inverseBindMatrices"
    for clip in doc.get("animations", []):
        yield from ((sampler, key) for sampler in clip["samplers"] for key in ("input", "output"))
    for node in doc.get("nodes", []):
        instances = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        yield from ((instances, key) for key in instances)


def target_names(mesh: Json) -> list[str]:
    for owner in (mesh, *mesh["primitives"]):
        if isinstance(extras := owner.get("extras"), dict) and isinstance(extras.get("targetNames"), list):
            return [str(name) for name in extras["targetNames"]]
    return []


def find_assets(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(p for p in path.rglob("*") if p.suffix.lower() in SUFFIXES)


def read_document(path: Path) -> tuple[Json, bytes]:
    """The JSON, and the binary chunk of a GLB."""
    data = path.read_bytes()
    if data[:4] != b"glTF":
        return json.loads(data), b""
    end = 20 + int.from_bytes(data[12:16], "little")
    return json.loads(data[20:end]), data[end + 8:]


def load(path: Path) -> Asset:
    try:
        return decode(path)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Unsupported(f"not readable: {error}") from error


def decode(path: Path) -> Asset:
    doc, chunk = read_document(path)
    if COMPRESSIONS & set(doc.get("extensionsUsed", [])):
        raise Unsupported("compressed")

    def read_buffer(uri: str | None) -> bytes:
        if uri is None:
            return chunk
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return (path.parent / unquote(uri)).read_bytes()

    buffers = [read_buffer(buffer.get("uri")) for buffer in doc.pop("buffers", [])]
    views = doc.pop("bufferViews", [])

    def read_elements(entry: Json, code: int, count: int, width: int) -> Array:
        dtype = np.dtype(COMPONENTS[code])
        if "bufferView" not in entry:
            return np.zeros((count, width), dtype)
        view = views[entry["bufferView"]]
        start = view.get("byteOffset", 0) + entry.get("byteOffset", 0)
        strides = (view.get("byteStride") or width * dtype.itemsize, dtype.itemsize)
        return np.ndarray((count, width), dtype, buffers[view["buffer"]], start, strides).copy()

    def read_accessor(entry: Json) -> Accessor:
        code, width = entry["componentType"], WIDTHS[entry["type"]]
        stored = read_elements(entry, code, entry["count"], width)
        if sparse := entry.get("sparse"):
            indices = read_elements(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)
            stored[indices.ravel()] = read_elements(sparse["values"], code, sparse["count"], width)
        return Accessor(stored, entry.get("normalized", False), entry.get("name"))

    if "images" in doc:  # keep the entries: a normal map affects the severity of tangent faults
        doc["images"] = [{"uri": "absent.png"} for _ in doc["images"]]
    return Asset(doc, [read_accessor(entry) for entry in doc.pop("accessors", [])])
