"""A looping scene for the demo and the benchmarks: a gesturing hand, and three objects on a desk."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from posewire.geometry.camera import Camera
from posewire.geometry.mesh import Mesh, join
from posewire.geometry.rigid import invert, look_at, rigid
from posewire.geometry.surfaces import Solid
from posewire.synthetic import hand_scenes, shapes
from posewire.synthetic.hand_scenes import FIST, OPEN, PINCH, PosedHand, Shot, Staging

LOOP_FRAMES = 180
CAMERA_FROM_DESK = invert(look_at((0, -0.52, 0.4), (0, 0, 0.07), (0, 0, 1)))
_GESTURES = (OPEN, OPEN, PINCH, OPEN, 0.85 * FIST, OPEN)


@cache
def things() -> dict[str, Solid]:
    rng = np.random.default_rng(4)
    box = shapes.patterned(shapes.box((0.09, 0.05, 0.13), 28), rng, 45, (200, 60, 50))
    can = shapes.patterned(shapes.cylinder(0.036, 0.1, 72, 24), rng, 45, (40, 90, 190))
    parts = [
        ((0.12, 0.05, 0.03), (0, 0, -0.02)),
        ((0.035, 0.05, 0.05), (-0.0425, 0, 0.02)),
        ((0.03, 0.025, 0.02), (0.03, 0.0125, 0.005)),
    ]
    bracket: Mesh = join([shapes.box(size, 4).moved(rigid(place)) for size, place in parts])
    return {"box": Solid(box), "can": Solid(can), "bracket": Solid(bracket)}


def stage(time_s: float) -> Staging:
    """In the camera's frame; the things are in the order of `things()`."""
    phase = 2 * np.pi * time_s / (LOOP_FRAMES / 30)
    places = [
        rigid((-0.17 + 0.02 * np.sin(phase), 0.02, 0.065), (0, 0, 0.5 + 0.5 * np.sin(phase))),
        rigid((-0.03, 0.1 + 0.02 * np.cos(phase), 0.05), (0, 0, phase)),
        rigid((-0.05 + 0.03 * np.cos(phase), -0.1, 0.035), (0, 0, -0.3 + 0.4 * np.sin(2 * phase))),
    ]
    step, blend = divmod(time_s, 1)
    blend = 0.5 - 0.5 * np.cos(np.pi * blend)
    angles = (1 - blend) * _GESTURES[int(step) % 6] + blend * _GESTURES[(int(step) + 1) % 6]
    place = (0.11 + 0.02 * np.sin(phase), 0.015 * np.sin(2 * phase), 0.44 + 0.03 * np.cos(phase))
    hand = PosedHand(rigid(place, (0.1, 0.3 + 0.5 * np.sin(phase), -0.25)) @ hand_scenes.PALM_TO_CAMERA, angles)
    return Staging([hand], [(solid, CAMERA_FROM_DESK @ pose) for solid, pose in zip(things().values(), places)])


@cache
def room() -> list[tuple[Solid, np.ndarray]]:
    top = shapes.sheet(1.6, 1.0, 60)
    grain = np.sin(90 * top.vertices[:, 1:2] + 2 * np.sin(7 * top.vertices[:, :1]))
    wall = shapes.painted(shapes.sheet(2.4, 1.2), (120, 130, 145))
    placed = [
        (shapes.painted(top, (96, 104, 98) + 5 * grain), rigid((0, 0.05, 0))),
        (wall, rigid((0, 0.55, 0.5), (np.pi / 2, 0, 0))),
    ]
    return [(Solid(mesh), CAMERA_FROM_DESK @ pose) for mesh, pose in placed]


def film(count: int = LOOP_FRAMES, camera: Camera = hand_scenes.VGA) -> Iterator[Shot]:
    return hand_scenes.shoot(stage, count, camera=camera, room=room())
