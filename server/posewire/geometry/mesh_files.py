"""A mesh file and its companions, held in memory, so that parsing never touches the file system."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from posewire.errors import InputError

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".gltf", ".glb")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
MARKER_SUFFIX = ".marker"  # no file at all: the name says which marker
COMPANION_SUFFIXES = (".mtl", ".bin", ".tga", *PICTURE_SUFFIXES)
SIZE_RANGE_M = (0.01, 3.0)
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MAX_MESH_BYTES = 128 << 20
MAX_COMPANIONS = 256


@dataclass(frozen=True)
class MeshFiles:
    filename: str
    data: bytes
    companions: Mapping[str, bytes]  # materials, textures and buffers, by the name that the mesh uses
    units: str | None = None
    printed_width_m: float | None = None  # of a flat target, whose file is a picture and not a mesh

    def __post_init__(self) -> None:
        if self.suffix in (*PICTURE_SUFFIXES, MARKER_SUFFIX):
            if not SIZE_RANGE_M[0] <= (self.printed_width_m or 0) <= SIZE_RANGE_M[1]:
                raise InputError("printed_width_m must be from 1 cm to 3 m for a picture or a marker")
        elif self.printed_width_m is not None:
            raise InputError(f"a printed width is for a marker, or a file that ends in {', '.join(PICTURE_SUFFIXES)}")
        elif self.suffix not in MESH_SUFFIXES:
            raise InputError(f"filename {self.filename[:80]!r} must end in one of {', '.join(MESH_SUFFIXES)}")
        if self.units is not None and self.units not in METRES_PER_UNIT:
            raise InputError(f"units must be one of {', '.join(METRES_PER_UNIT)}")
        check_mesh_bytes(len(self.data) + sum(map(len, self.companions.values())))
        if len(self.companions) > MAX_COMPANIONS:
            raise InputError(f"companions has more than {MAX_COMPANIONS} files; merge the textures into an atlas")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.filename).suffix.lower()

    def digest(self) -> str:
        """Of all that decides what the files mean."""
        marker = self.filename.lower() * (self.suffix == MARKER_SUFFIX)
        about = repr((self.content_digest(), self.suffix, self.units, self.printed_width_m, marker))
        return hashlib.sha256(about.encode()).hexdigest()

    def content_digest(self) -> str:
        """Trained networks are stored under this, so it must never change."""
        parts = [self.data]
        for name, data in sorted(self.companions.items()):
            parts += [name.encode(), data]
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def check_mesh_bytes(size: int) -> None:
    if size > MAX_MESH_BYTES:
        raise InputError(f"the mesh's files exceed {MAX_MESH_BYTES >> 20} MiB; simplify it or export it as GLB")


def _path_parts(reference: str) -> list[str]:
    return unquote(reference).strip().strip('"').replace("\\", "/").lower().split("/")


def best_match(reference: str, names: list[str]) -> str | None:
    """The name that shares the most trailing path parts with `reference`.

    Exporters write other letter cases, backslashes, their own absolute paths, and options before a file name.
    """
    wanted = _path_parts(reference)[::-1]

    def shared_parts(name: str) -> tuple[float, int]:
        parts = _path_parts(name)[::-1]
        shared = next((i for i, (a, b) in enumerate(zip(parts, wanted)) if a != b), min(len(parts), len(wanted)))
        return shared or 0.5 * wanted[0].endswith(" " + parts[0]), -len(parts)

    best = max(names, key=shared_parts, default=None)
    return best if best is not None and shared_parts(best)[0] else None


class Companions(Mapping[str, bytes]):
    """What the parsers resolve references through. It knows the given files and nothing else."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self.missing: list[str] = []

    def __getitem__(self, reference: str) -> bytes:
        name = best_match(reference, list(self._files))
        if name is None:
            self.missing.append(reference)
            raise KeyError(reference)
        data = self._files[name]
        return as_utf8(data) if name.lower().endswith(".mtl") else data

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def as_utf8(data: bytes) -> bytes:
    return data.decode("utf-8-sig", errors="replace").encode()


def read_mesh_files(path: Path, units: str | None = None) -> MeshFiles:
    """The mesh at `path`, with the files in or below its folder whose names it mentions."""
    if not path.is_file():
        raise InputError(f"there is no mesh at {path}")
    check_mesh_bytes(path.stat().st_size)
    data, companions = path.read_bytes(), {}
    nearby = [
        other
        for pattern in ("*", "*/*")
        for other in sorted(path.parent.glob(pattern))
        if other.suffix.lower() in COMPANION_SUFFIXES and other.is_file()
    ]
    mentions = _mentions(data, path.suffix.lower())
    for other in sorted(nearby, key=lambda other: other.suffix.lower() != ".mtl"):
        if other.name.lower() in mentions:
            check_mesh_bytes(other.stat().st_size)
            companions[other.relative_to(path.parent).as_posix()] = contents = other.read_bytes()
            if other.suffix.lower() == ".mtl":
                mentions += _mentions(contents, ".mtl")
    return MeshFiles(path.name, data, companions, units)


def _mentions(data: bytes, suffix: str) -> str:
    """The part of a file that can name others, in lower case."""
    if suffix == ".obj":
        data = b"\n".join(part[:1000].partition(b"\n")[0] for part in data.split(b"mtllib")[1:])
    elif suffix == ".ply":
        data = data.partition(b"end_header")[0]
    elif suffix == ".stl":
        data = b""
    elif suffix in (".gltf", ".glb"):
        tree = gltf_tree(data, suffix)
        data = " ".join(str(item.get("uri")) for kind in ("buffers", "images") for item in tree[kind]).encode()
    return unquote(data.decode(errors="replace")).lower()


def gltf_tree(data: bytes, suffix: str) -> dict[str, Any]:
    """The JSON of a glTF or GLB file, with the lists that Posewire reads present and made of objects."""
    try:
        tree = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")] if suffix == ".glb" else data)
        return tree | {kind: [dict(item) for item in tree.get(kind, [])] for kind in ("buffers", "images", "accessors")}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError("data is not a glTF 2.0 file, or is cut short; export it again") from error
