"""PLY, OBJ, STL and glTF/GLB to a Mesh in metres."""

import io
import logging
import re
from typing import Any

import numpy as np
import trimesh

from posewire.compiled import Array
from posewire.errors import InputError
from posewire.geometry.mesh import Mesh, Texture, join
from posewire.geometry.mesh_files import METRES_PER_UNIT, SIZE_RANGE_M, Companions, MeshFiles, as_utf8, gltf_tree

log = logging.getLogger(__name__)
logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs tracebacks for files that it goes on to read

MAX_TRIANGLES = 2_000_000
MAX_TEXTURE_PIXELS = 2 * 8192**2  # over all of a mesh's textures
TEXTURE_SIDE_PX = 1024
UNPAINTED = 180  # the grey of parts without colour in a mesh that has some
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization")


def parse_mesh(files: MeshFiles) -> Mesh:
    companions = Companions(files.companions)
    try:
        mesh = _parse(files, companions)
    except InputError:
        raise
    except Exception as error:  # trimesh raises whatever its parser happens to trip over
        if companions.missing:
            raise InputError(f"companions lacks {companions.missing[0][:80]!r}; keep it beside the mesh") from error
        kind = files.suffix[1:].upper()
        raise InputError(f"data is not a valid {kind} file, or is cut short; export it again") from error
    if companions.missing and mesh.colors is None:
        log.warning("%r refers to %r, which is missing: using its shape alone", files.filename, companions.missing[0])
    return _in_metres(mesh, files.units or ("m" if files.suffix in (".gltf", ".glb") else None))


def _parse(files: MeshFiles, companions: Companions) -> Mesh:
    is_gltf = files.suffix in (".gltf", ".glb")
    if is_gltf:
        _check_gltf(gltf_tree(files.data, files.suffix))
    scene = trimesh.load_scene(io.BytesIO(_tidied(files)), files.suffix[1:], resolver=companions, process=False)
    placed = [(scene.graph[node][0], scene.geometry[scene.graph[node][1]]) for node in scene.graph.nodes_geometry]
    placed = [(matrix, part) for matrix, part in placed if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    if not placed:
        raise InputError("data holds no triangles; export a surface, not points or lines")
    triangles = sum(len(part.faces) for _, part in placed)
    if triangles > MAX_TRIANGLES or sum(len(part.vertices) for _, part in placed) > 3 * MAX_TRIANGLES:
        raise InputError(f"data holds more than {MAX_TRIANGLES:,} triangles; simplify the mesh")
    if files.suffix == ".ply" and triangles < _declared_faces(files.data):
        raise InputError("data holds fewer faces than its header declares; the file is cut short")
    images = _Images()
    parts = [_convert(part, is_gltf, images).moved(matrix) for matrix, part in placed]
    if any(part.colors is not None for part in parts):
        parts = [p if p.colors is not None else Mesh(p.vertices, p.faces, _flat(p.vertices, UNPAINTED)) for p in parts]
    return join(parts)


def _declared_faces(ply: bytes) -> int:
    declared = re.search(rb"element\s+face\s+(\d+)", ply.partition(b"end_header")[0])
    return int(declared[1]) if declared else 0


def _tidied(files: MeshFiles) -> bytes:
    """Text without the liberties that the formats allow and the parser does not."""
    if files.suffix == ".obj":
        text = as_utf8(files.data).replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\t", b" ")
        return re.sub(rb"\n +", b"\n", re.sub(rb"(?<![^ \n])#.*", b"", text))
    if files.suffix == ".gltf" or files.data.removeprefix(b"\xef\xbb\xbf")[:40].split()[:3] == _ASCII_PLY:
        return re.sub(rb"\s*\n\s*", b"\n", as_utf8(files.data))
    if files.suffix == ".stl" and len(files.data) != 84 + 50 * int.from_bytes(files.data[80:84], "little"):
        return as_utf8(files.data)
    return files.data


_ASCII_PLY = [b"ply", b"format", b"ascii"]


def _check_gltf(tree: dict[str, Any]) -> None:
    for extension in _COMPRESSIONS:
        if extension in tree.get("extensionsRequired", ()):
            raise InputError(f"data needs {extension}; export it without mesh compression")
    if sum(accessor["count"] for accessor in tree["accessors"]) > 18 * MAX_TRIANGLES:
        raise InputError(f"data declares more than {MAX_TRIANGLES:,} triangles; simplify the mesh")


class _Images:
    """Decodes each texture once, within a budget of pixels."""

    def __init__(self) -> None:
        self._decoded: dict[int, Array] = {}
        self._pixels = 0

    def decode(self, image: Any) -> Array:
        if id(image) not in self._decoded:
            self._pixels += image.width * image.height
            if self._pixels > MAX_TEXTURE_PIXELS:
                raise InputError("the textures exceed two 8192×8192 images; scale them down")
            shrink = -(-max(image.size) // TEXTURE_SIDE_PX)
            self._decoded[id(image)] = np.asarray(image.convert("RGB").reduce(shrink))
        return self._decoded[id(image)]


def _flat(vertices: Array, color: Any) -> Array:
    return np.broadcast_to(np.asarray(color, np.uint8), (len(vertices), 3))


def _convert(part: Any, is_gltf: bool, images: _Images) -> Mesh:
    vertices, faces, visual = np.asarray(part.vertices), np.asarray(part.faces), part.visual
    if not np.isfinite(vertices).all():
        raise InputError("data has a vertex that is not a finite number")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError("data has a face that refers to a missing vertex")
    if visual.kind == "face":
        corners = np.arange(faces.size).reshape(-1, 3)
        return Mesh(vertices[faces.ravel()], corners, np.repeat(visual.face_colors[:, :3], 3, axis=0))
    if visual.kind == "vertex":
        return Mesh(vertices, faces, np.asarray(visual.vertex_colors[:, :3]))
    if visual.kind != "texture":
        return Mesh(vertices, faces)
    image = getattr(visual.material, "baseColorTexture" if is_gltf else "image", None)
    factor = getattr(visual.material, "baseColorFactor", None)
    # glTF's factor is linear light, and its textures are sRGB.
    tint = 255 if factor is None else np.round(255 * (factor[:3] / 255) ** (1 / 2.2))
    # An image that was not read from a file is trimesh's placeholder.
    if image is not None and image.format and visual.uv is not None and len(visual.uv) == len(vertices):
        texture = Texture(range(len(faces)), np.nan_to_num(np.asarray(visual.uv))[faces, :2], images.decode(image))
        return Mesh(vertices, faces, _flat(vertices, tint), (texture,))
    painted = part.vertex_attributes.get("color", visual.vertex_attributes.get("color"))
    if painted is not None:
        return Mesh(vertices, faces, trimesh.visual.to_rgba(painted)[:, :3])
    if is_gltf or "kd" in getattr(visual.material, "kwargs", ()):
        return Mesh(vertices, faces, _flat(vertices, tint if is_gltf else visual.material.diffuse[:3]))
    return Mesh(vertices, faces)


def _in_metres(mesh: Mesh, units: str | None) -> Mesh:
    extents = np.ptp(mesh.vertices[mesh.faces.ravel()], axis=0)
    if units is None or not SIZE_RANGE_M[0] <= extents.max() * METRES_PER_UNIT[units] <= SIZE_RANGE_M[1]:
        sizes = "; ".join(
            f"{name}: {' × '.join(f'{side * metres:.3g}' for side in extents)} m"
            for name, metres in METRES_PER_UNIT.items()
        )
        cause = (
            "units are not fixed by this format" if units is None else f"units of {units} put it outside 1 cm to 3 m"
        )
        raise InputError(f"{cause}; give --units. Its size would be {sizes}")
    if not np.abs(mesh.face_crosses()).sum() > 1e-6 * extents.max() ** 2:
        raise InputError("data has no surface: its triangles have no area")
    return mesh.moved(np.diag([METRES_PER_UNIT[units]] * 3 + [1.0]))
