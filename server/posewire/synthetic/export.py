"""Procedural meshes as files, so that they can be added like any other."""

import numpy as np

from posewire.geometry.mesh import Mesh


def ply_bytes(mesh: Mesh) -> bytes:
    colored = mesh.colors is not None
    vertices = np.empty(len(mesh.vertices), [("xyz", "<f4", 3)] + [("rgb", "u1", 3)] * colored)
    faces = np.empty(len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3)])
    vertices["xyz"], faces["count"], faces["corners"] = mesh.vertices, 3, mesh.faces
    if colored:
        vertices["rgb"] = mesh.colors
    properties = [f"float {axis}" for axis in "xyz"] + [f"uchar {name}" for name in ("red", "green", "blue")] * colored
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {entry}" for entry in properties]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n"]
    return "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()
