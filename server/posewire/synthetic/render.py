"""Lit RGB-D pictures of coloured meshes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posewire.compiled import Array, kernel
from posewire.geometry.camera import Camera
from posewire.geometry.mesh import Mesh
from posewire.geometry.raster import empty_buffers, rasterise
from posewire.geometry.vectors import (
    Pinhole,
    Vector,
    add,
    cross,
    dot,
    rotate,
    row,
    sub,
    times,
    unit,
    unmove,
    unproject,
)

BARE_COLOR = 170


@dataclass(frozen=True)
class Solid:
    """A mesh with what shading needs, worked out once."""

    mesh: Mesh

    @cached_property
    def normals(self) -> Array:
        return self.mesh.vertex_normals()

    @cached_property
    def colors(self) -> Array:
        colors = self.mesh.colors
        return np.full(self.mesh.vertices.shape, float(BARE_COLOR)) if colors is None else colors.astype(float, "C")


@dataclass(frozen=True)
class Light:
    towards: Vector = (-0.3, -0.6, -0.75)  # from a surface to the lamp, in the camera's frame
    ambient: float = 0.5
    diffuse: float = 0.6
    gloss: float = 0.05


@dataclass(frozen=True)
class Picture:
    rgb: Array
    depth: Array  # metres, 0 where nothing was drawn
    labels: Array  # the index of the solid at each pixel, −1 for none
    facing: Array  # the cosine between the surface normal and the line of sight


def render(camera: Camera, placed: Sequence[tuple[Solid, Array]], light: Light | None = None) -> Picture:
    """Draw each (solid, camera_from_mesh)."""
    light = light or Light()
    depth, faces = empty_buffers(camera.width, camera.height)
    picture = Picture(np.zeros((*depth.shape, 3), np.uint8), depth, faces.copy(), np.zeros_like(depth))
    lamp = (unit(light.towards), light.ambient, light.diffuse, light.gloss)
    for label, (solid, camera_from_mesh) in enumerate(placed):
        pose, mesh = np.array(camera_from_mesh, order="C"), solid.mesh
        rasterise(mesh.vertices, mesh.faces, pose, camera.pinhole, depth, faces)
        surface = (mesh.vertices, mesh.faces, solid.normals, solid.colors)
        _shade(surface, pose, camera.pinhole, lamp, faces, label, (picture.rgb, depth, picture.labels, picture.facing))
    depth[picture.labels < 0] = 0
    return picture


@kernel
def _blend(values: Array, corners: Array, weights: Vector) -> Vector:
    first_two = add(times(row(values, corners[0]), weights[0]), times(row(values, corners[1]), weights[1]))
    return add(first_two, times(row(values, corners[2]), weights[2]))


@kernel
def _shade(
    surface: tuple[Array, Array, Array, Array],
    camera_from_mesh: Array,
    pinhole: Pinhole,
    lamp: tuple[Vector, float, float, float],
    face_ids: Array,
    label: int,
    outputs: tuple[Array, Array, Array, Array],
) -> None:
    """Blinn-Phong on the pixels that `face_ids` marks, which it clears for the next solid."""
    vertices, faces, normals, colors = surface
    rgb, depth, labels, facing = outputs
    towards, ambient, diffuse, gloss = lamp
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if face_ids[y, x] < 0:
                continue
            corners = faces[face_ids[y, x]]
            face_ids[y, x], labels[y, x] = -1, label
            seen = unproject(pinhole, float(x), float(y), depth[y, x] * 1.0)
            point = unmove(camera_from_mesh, seen)
            a, b = sub(row(vertices, corners[0]), point), sub(row(vertices, corners[1]), point)
            c = sub(row(vertices, corners[2]), point)
            whole = cross(sub(b, a), sub(c, a))
            areas = (dot(cross(b, c), whole), dot(cross(c, a), whole), dot(cross(a, b), whole))
            weights = times(areas, 1.0 / max(dot(whole, whole), 1e-30))
            normal, eye = unit(rotate(camera_from_mesh, _blend(normals, corners, weights))), times(unit(seen), -1.0)
            if dot(normal, eye) < 0:
                normal = times(normal, -1.0)
            facing[y, x] = dot(normal, eye)
            lit = ambient * (0.75 + 0.25 * dot(normal, eye)) + diffuse * max(0.0, dot(normal, towards))
            shine = 255 * gloss * max(0.0, dot(normal, unit(add(towards, eye)))) ** 24
            color = _blend(colors, corners, weights)
            for channel in range(3):
                rgb[y, x, channel] = min(255.0, max(0.0, color[channel] * lit + shine))
