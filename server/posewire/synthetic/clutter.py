"""Random table-top scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posewire.compiled import Array
from posewire.geometry.camera import Camera
from posewire.geometry.raster import empty_buffers, rasterise
from posewire.geometry.rigid import from_quaternion, invert, look_at, rigid, transform
from posewire.geometry.surfaces import Solid
from posewire.synthetic import shapes
from posewire.synthetic.render import Light

HEIGHT_MAP = Camera(96, 96, 2000.0, 2000.0, 47.5, 47.5)  # from far above: about a centimetre a pixel
HEIGHT_MAP_RANGE_M = 20.0


@dataclass(frozen=True)
class Scene:
    """Solids with their camera_from_mesh: the things first, in the order given, and then the room."""

    placed: list[tuple[Solid, Array]]
    light: Light
    camera_from_world: Array


def random_thing(rng: np.random.Generator, size_m: float | None = None) -> Solid:
    shape = shapes.random_shape(rng, size_m or float(np.exp(rng.uniform(np.log(0.06), np.log(0.26)))))
    return Solid(shapes.patterned(shape, rng, int(rng.choice([0, 0, 3, 15, 40]))))


def random_backdrop(rng: np.random.Generator) -> Solid:
    """A unit square, plain or patterned."""
    return Solid(shapes.patterned(shapes.sheet(1, 1, 32), rng, int(rng.choice([0, 0, 6, 30, 90]))))


def random_light(rng: np.random.Generator) -> Light:
    towards = (rng.normal(0, 0.6), rng.normal(-0.5, 0.5), -rng.uniform(0.2, 1))
    return Light(towards, rng.uniform(0.35, 0.8), rng.uniform(0.2, 0.7), rng.uniform(0, 0.25))


def random_rotation(rng: np.random.Generator) -> Array:
    return from_quaternion((0, 0, 0), rng.normal(size=4))


def stretched(backdrop: Solid, width: float, height: float) -> Solid:
    return Solid(backdrop.mesh.moved(np.diag([width, height, 1, 1.0])))


def table_scene(
    rng: np.random.Generator,
    things: Sequence[Solid],
    backdrops: Sequence[Solid],
    distance_m: float,
    flat_share: float = 0.0,
) -> Scene:
    """Things standing, lying and stacked on a table, with a floor and perhaps a wall. The world's z is up.

    At least `flat_share` of them lie on their broadest side.
    """
    spread = 0.03 + np.sqrt(len(things)) * rng.uniform(0.035, 0.075)
    poses = _pile(rng, things, spread, flat_share)
    table, floor, wall = (backdrops[i] for i in rng.integers(len(backdrops), size=3))
    width, length = 2 * spread + rng.uniform(0.1, 1.2, 2)
    room = [
        (stretched(table, width, length), np.eye(4)),
        (stretched(floor, 7, 7), rigid((0, 0, -rng.uniform(0.1, 0.8)))),
    ]
    if rng.random() < 0.5:  # the table's front, or the side of a box that serves as one
        room.append((stretched(table, width, 0.4), rigid((0, -length / 2, -0.2), (np.pi / 2, 0, 0))))
    if rng.random() < 0.6:
        room.append((stretched(wall, 4, 3), rigid((0, length / 2 + rng.uniform(0, 0.5), 0.5), (np.pi / 2, 0, 0))))
    elevation, azimuth = rng.uniform(0.25, 1.5), rng.normal(-np.pi / 2, 0.5)
    eye = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    target = np.append(rng.normal(0, 0.04, 2), 0.04)
    roll = rigid(rotation_vector=(0, 0, rng.normal(0, rng.choice([0.1, 0.8]))))
    camera_from_world = roll @ invert(look_at(target + eye * distance_m, target, (0, 0, 1)))
    placed = [(solid, camera_from_world @ pose) for solid, pose in [*zip(things, poses), *room]]
    return Scene(placed, random_light(rng), camera_from_world)


def _pile(rng: np.random.Generator, things: Sequence[Solid], spread: float, flat_share: float) -> list[Array]:
    """Lower each thing from above onto what is already there, preferring free table."""
    above_from_world = rigid((0, 0, HEIGHT_MAP_RANGE_M), (np.pi, 0, 0))
    ranges, faces = empty_buffers(HEIGHT_MAP.width, HEIGHT_MAP.height)
    ranges[:] = HEIGHT_MAP_RANGE_M
    poses = []
    for thing in things:
        resting = rigid(rotation_vector=np.eye(3)[rng.integers(2)] * rng.choice([0, 0, 1, -1, 2]) * np.pi / 2)
        pose = random_rotation(rng) if rng.random() < 0.2 else rigid((0, 0, 0), (0, 0, rng.uniform(0, 6.3))) @ resting
        if flat_share and rng.random() < flat_share:
            sides = np.array([(0, 1, 0), (1, 0, 0), (0, 0, 0)]) * np.pi / 2  # each brings an axis upright
            lying = rigid(rotation_vector=sides[np.ptp(thing.mesh.vertices, axis=0).argmin()])
            pose = (
                rigid((0, 0, 0), (0, 0, rng.uniform(0, 6.3)))
                @ rigid((0, 0, 0), (int(rng.integers(2)) * np.pi, 0, 0))
                @ lying
            )
        points = transform(pose, thing.mesh.vertices[:: 1 + len(thing.mesh.vertices) // 400])
        spots = np.pad(rng.uniform(-spread, spread, (rng.choice([1, 6, 6]), 2)), ((0, 0), (0, 1)))
        cells = HEIGHT_MAP.project(transform(above_from_world, points + spots[:, None])).round().astype(int)
        cells = cells.clip(0, HEIGHT_MAP.width - 1)
        lifts = (HEIGHT_MAP_RANGE_M - ranges[cells[..., 1], cells[..., 0]] - points[:, 2]).max(axis=1)
        pose[:3, 3] = (*spots[lifts.argmin(), :2], lifts.min())
        rasterise(thing.mesh.vertices, thing.mesh.faces, above_from_world @ pose, HEIGHT_MAP.projection, ranges, faces)
        poses.append(pose)
    return poses
