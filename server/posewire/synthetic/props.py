"""Procedural things that look bought: printed packages, moulded toys and assembled tools."""

import numpy as np

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, Texture, grid_faces, join, normalised
from posewire.geometry.rigid import rigid
from posewire.synthetic import shapes
from posewire.synthetic.clutter import random_rotation


def random_prop(rng: np.random.Generator, prints: list[Array]) -> Mesh:
    """Centred, with a diameter of 1."""
    kind, main = rng.integers(5), shapes.random_color(rng)
    if kind == 0:
        return random_package(rng, prints)
    parts = (_toy if kind < 3 else _assembly)(rng)
    odd_share = rng.choice([0, 0, 0.25, 0.6])
    painted = [
        printed(part, [prints[rng.integers(len(prints))]], rng)
        if rng.random() < odd_share / 3
        else _worn(part, shapes.random_color(rng) if rng.random() < odd_share else main, rng)
        for part in parts
    ]
    return _unit(join(painted))


def random_package(rng: np.random.Generator, prints: list[Array]) -> Mesh:
    body = shapes.random_shape(rng, 1.0, compound=False)
    return _unit(printed(body, [prints[rng.integers(len(prints))] for _ in range(6)], rng))


def random_part(rng: np.random.Generator) -> Mesh:
    """Like a prop, but plainer: a flat part, a thin tool, a dish or a simple solid."""
    parts = [_plates, _plates, _tool, _dish, _solid, _solid][rng.integers(6)](rng)
    main, odd_share = shapes.random_color(rng) * rng.choice([0.25, 1, 1, 1]), rng.choice([0, 0, 0.3])
    colors = [shapes.random_color(rng) if rng.random() < odd_share else main for _ in parts]
    paint = _worn if rng.random() < 0.5 else lambda part, color, _: shapes.painted(part, color)
    return _unit(join([paint(part, color, rng) for part, color in zip(parts, colors)]))


def _unit(mesh: Mesh) -> Mesh:
    mesh = mesh.moved(rigid(-mesh.middle()))
    return mesh.scaled(1 / mesh.diameter())


def _plates(rng: np.random.Generator) -> list[Mesh]:
    """Bars, discs and rings on a common base, as milled or printed parts are."""
    parts, thickness = list[Mesh](), rng.uniform(0.04, 0.35)
    for _ in range(rng.integers(2, 7)):
        height, radius = thickness * rng.choice([1, 1, rng.uniform(0.3, 1.6)]), rng.uniform(0.08, 0.3)
        bore, low, high = radius * rng.choice([0, rng.uniform(0.3, 0.8)]), -height / 2, height / 2
        ring = shapes.lathe([(bore, low), (radius, low), (radius, high), (bore, high), (bore, low)], 20, 1)
        part = ring if rng.random() < 0.25 else shapes.box((rng.uniform(0.3, 1), rng.uniform(0.1, 0.5), height), 2)
        x, y, _ = 0.85 * rng.choice(parts[rng.integers(len(parts))].vertices) if parts else (0, 0, 0)
        parts.append(part.moved(rigid((x, y, high), (0, 0, float(rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]))))))
    return parts


def _tool(rng: np.random.Generator) -> list[Mesh]:
    """One or two handles, straight or bent, each with a head or a ring."""
    parts, girth = [], rng.uniform(0.04, 0.2)
    for turn in (0, rng.uniform(0.1, 0.5))[: rng.choice([1, 1, 2])]:
        shaft = shapes.blob(rng, (1, girth, girth * rng.uniform(0.4, 1)), 0.1, 16)
        bend = np.outer(shaft.vertices[:, 0] ** 2, (0, float(rng.choice([0, rng.uniform(0.2, 1)])), 0))
        head = (
            _loop(rng.uniform(0.07, 0.15), 0.025) if rng.random() < 0.4 else shapes.box(rng.uniform(0.04, 0.25, 3), 1)
        )
        pieces = Mesh(shaft.vertices + bend, shaft.faces), head.moved(rigid((0.5, bend[:, 1].max(), 0)))
        parts += [piece.moved(rigid(rotation_vector=(0, 0, turn))) for piece in pieces]
    return parts


def _dish(rng: np.random.Generator) -> list[Mesh]:
    """Anything from a plate to a mug."""
    height, wall, foot = np.exp(rng.uniform(np.log(0.07), np.log(1.3))), rng.uniform(0.015, 0.04), rng.uniform(0.2, 0.5)
    outer = [(0, 0), (foot, 0), (0.5 - (0.5 - foot) * rng.uniform(0.2, 0.5), height / 2), (0.5, height)]
    inner = [(max(0, radius - wall), min(height, z + wall)) for radius, z in outer[::-1]]
    handle = _loop(0.3 * height, 0.05).moved(rigid((0.45 + 0.2 * height, 0, height / 2), (np.pi / 2, 0, 0)))
    return [shapes.lathe(outer + inner, 32, 2)] + [handle] * int(height > 0.6 and rng.random() < 0.7)


def _solid(rng: np.random.Generator) -> list[Mesh]:
    return [shapes.blob(rng, np.ones(3), 0) if rng.random() < 0.12 else shapes.random_shape(rng, 1.0, compound=False)]


def printed(mesh: Mesh, prints: list[Array], rng: np.random.Generator) -> Mesh:
    """Each of the six sides that faces can turn to takes a print, projected straight on."""
    crosses = mesh.face_crosses()
    axes = np.abs(crosses).argmax(axis=1)
    sides = (2 * axes + (crosses[np.arange(len(axes)), axes] > 0)) % len(prints)
    order = np.argsort(sides)
    place = (mesh.vertices - mesh.vertices.min(axis=0)) / np.ptp(mesh.vertices, axis=0).max() * rng.uniform(0.5, 1)
    uvs = np.take_along_axis(place[mesh.faces], (axes[:, None, None] + (1, 2)) % 3, axis=2)[order]
    ends = np.searchsorted(sides[order], np.arange(len(prints) + 1))
    textures = (Texture(range(a, b), uvs[a:b], image) for a, b, image in zip(ends, ends[1:], prints))
    return Mesh(mesh.vertices, mesh.faces[order], np.full(mesh.vertices.shape, 255, np.uint8), tuple(textures))


def _worn(mesh: Mesh, color: Array, rng: np.random.Generator) -> Mesh:
    waves = np.sin(mesh.vertices @ rng.normal(0, 12, (3, 6)) + rng.uniform(0, 6.3, 6)).mean(axis=1, keepdims=True)
    return shapes.painted(mesh, color * (1 + rng.uniform(0, 0.2) * waves))


def _toy(rng: np.random.Generator) -> list[Mesh]:
    """A body with a head, limbs and ears, each grown from an earlier part and often mirrored."""
    parts = [shapes.blob(rng, rng.uniform(0.4, 1, 3), rng.uniform(0, 0.3), 20)]
    for _ in range(rng.integers(1, 6)):
        parent = parts[rng.integers(min(2, len(parts)))].vertices
        size = rng.uniform(0.15, 0.6) * np.array([1, *rng.uniform(0.3, 1, 2)])
        pose = rigid(parent[rng.integers(len(parent))]) @ random_rotation(rng)
        parts.append(shapes.blob(rng, size, rng.uniform(0, 0.2), 12).moved(pose))
        if rng.random() < 0.5:
            parts.append(parts[-1].moved(np.diag([-1, 1, 1, 1.0])))
    return parts


def _assembly(rng: np.random.Generator) -> list[Mesh]:
    """A main shape with handles, spouts, knobs and plates, mostly square to it."""
    spindly = rng.random() < 0.35  # a clamp, a stand or a lamp
    parts = [shapes.random_shape(rng, 0.4 if spindly else 1.0, compound=False)]
    for _ in range(rng.integers(5, 13) if spindly else rng.choice([0, 1, 2, 4, 7])):
        size, parent = rng.uniform(0.15, 0.7), parts[rng.integers(len(parts) if spindly else 1)].vertices
        match rng.choice([0, 1, 1, 2, 3]):
            case 0:
                part = _loop(size / 2, rng.uniform(0.02, 0.06))
            case 1:
                part = shapes.cylinder(size * rng.uniform(0.05, 0.3), 1.3 * size, 12, 1)
            case 2:
                part = shapes.box(size * rng.uniform(0.08, 1, 3), 1)
            case _:
                part = shapes.blob(rng, size * rng.uniform(0.3, 1, 3), 0.1, 12)
        square = rigid(rotation_vector=np.eye(3)[rng.integers(3)] * np.pi / 2)
        turn = random_rotation(rng) if rng.random() < 0.3 else square
        parts.append(part.moved(rigid(0.9 * parent[rng.integers(len(parent))]) @ turn))
    return parts


def _loop(radius: float, thickness: float) -> Mesh:
    along, around = np.meshgrid(np.linspace(0, 2 * np.pi, 21), np.arange(8) * np.pi / 4, indexing="ij")
    outwards = normalised(np.stack([np.cos(along), np.sin(along), 0 * along], axis=-1))
    tube = outwards * np.cos(around)[..., None] + np.sin(around)[..., None] * (0, 0, 1)
    return Mesh((radius * outwards + thickness * tube).reshape(-1, 3), grid_faces(21, 8, closed=True))
