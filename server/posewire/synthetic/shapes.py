"""Procedural meshes and paint."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, grid_faces, join
from posewire.geometry.rigid import rigid


def sheet(width: float, height: float, cells: int = 24) -> Mesh:
    """A rectangle in the xy plane, facing +z."""
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, cells + 1) * width, np.linspace(-0.5, 0.5, cells + 1) * height)
    return Mesh(np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3), grid_faces(cells + 1, cells + 1))


def box(size: ArrayLike, cells: int = 16) -> Mesh:
    quarter = np.pi / 2
    turns = [(0, 0, 0), (2 * quarter, 0, 0), (quarter, 0, 0), (-quarter, 0, 0), (0, quarter, 0), (0, -quarter, 0)]
    side = sheet(1, 1, cells).moved(rigid((0, 0, 0.5)))
    cube = join([side.moved(rigid(rotation_vector=turn)) for turn in turns])
    return Mesh(cube.vertices * size, cube.faces)


def lathe(profile: ArrayLike, sides: int = 32, cells: int = 6) -> Mesh:
    """The surface swept about z by a path of (radius, z), with a crease at each of its corners."""
    path, angles = np.asarray(profile, float), np.linspace(0, 2 * np.pi, sides, endpoint=False)
    bands = []
    for start, end in pairwise(path):
        radius, z = np.linspace(start, end, cells + 1).T[..., None]
        vertices = np.stack([radius * np.cos(angles), radius * np.sin(angles), z + 0 * angles], axis=-1)
        bands.append(Mesh(vertices.reshape(-1, 3), grid_faces(cells + 1, sides, closed=True)))
    return join(bands)


def cylinder(radius: float, height: float, sides: int = 32, cells: int = 6) -> Mesh:
    return lathe([(0, -height / 2), (radius, -height / 2), (radius, height / 2), (0, height / 2)], sides, cells)


def blob(rng: np.random.Generator, size: ArrayLike, lumpiness: float = 0.2, cells: int = 24) -> Mesh:
    """An ellipsoid with smooth random lumps."""
    polar, azimuth = np.meshgrid(np.linspace(np.pi, 0, cells), np.arange(cells) * 2 * np.pi / cells, indexing="ij")
    ball = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)
    lumps = np.sin(ball @ rng.normal(0, 2.2, (3, 5)) + rng.uniform(0, 6.3, 5)).mean(axis=-1, keepdims=True)
    return Mesh((ball * (1 + 2 * lumpiness * lumps) * size / 2).reshape(-1, 3), grid_faces(cells, cells, closed=True))


def random_shape(rng: np.random.Generator, size_m: float, compound: bool = True) -> Mesh:
    """A household-sized solid: box, can, bottle, bowl, lump, or several of them fused."""
    extents = size_m * rng.permutation([1.0, rng.uniform(0.35, 1), rng.uniform(0.15, 0.8)])
    radius, height = size_m * rng.uniform(0.15, 0.45), size_m * rng.uniform(0.3, 1)
    match rng.integers(8 if compound else 6):
        case 0 | 1:
            return box(extents, 10)
        case 2:
            return cylinder(radius, height, 24)
        case 3:
            waist = zip(radius * rng.uniform(0.3, 1, 4), np.linspace(-0.5, 0.5, 4) * size_m)
            bottle = lathe([(0, -size_m / 2), *waist, (0, size_m / 2)], 24, 3)
            return Mesh(bottle.vertices * (1, rng.uniform(0.55, 1), 1), bottle.faces)
        case 4:
            foot, rim, wall = radius * rng.uniform(0.5, 1), radius * 1.1, 0.04 * size_m
            low, high = -height / 3, height / 3
            inside = [(rim - wall, high), (foot - wall, low + wall), (0, low + wall)]
            return lathe([(0, low), (foot, low), (rim, high), *inside], 24, 3)
        case 5:
            return blob(rng, extents, rng.uniform(0, 0.35))
    parts = [random_shape(rng, size_m * rng.uniform(0.45, 0.85), False) for _ in range(rng.integers(2, 5))]
    turns = rng.integers(0, 2, (len(parts), 3)) * np.eye(3)[rng.integers(0, 3, len(parts))] * np.pi / 2
    return join([part.moved(rigid(rng.normal(0, 0.12 * size_m, 3), turn)) for part, turn in zip(parts, turns)])


def random_color(rng: np.random.Generator) -> Array:
    color = rng.uniform(10, 250, 3)
    return color.mean() * rng.uniform(0.4, 1.5) + (color - color.mean()) * rng.choice([0.1, 0.6, 1.3])


def painted(mesh: Mesh, color: ArrayLike) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces, np.broadcast_to(np.clip(color, 0, 255), mesh.vertices.shape).astype("u1"))


def patterned(mesh: Mesh, rng: np.random.Generator, patches: int = 12, base: ArrayLike | None = None) -> Mesh:
    """Blocks of colour, like print on a package."""
    low, extents = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0) + 1e-9
    place = ((mesh.vertices - low) / extents).T.astype(np.float32, order="C")
    colors = np.tile(random_color(rng) if base is None else np.asarray(base, float), (len(mesh.vertices), 1))
    for _ in range(patches):
        centre, reach = rng.uniform(-0.1, 1.1, (3, 1)), rng.uniform(0.05, 0.45, (3, 1))
        centre[extents < 1e-6] = 0
        colors[(np.abs(place - centre) < reach).all(axis=0)] = random_color(rng)
    return painted(mesh, colors)
