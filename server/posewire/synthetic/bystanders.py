"""Things that a network takes for hands unless it has seen them: people's heads and shoulders, and robots."""

import numpy as np
from numpy.typing import ArrayLike

from posewire.geometry.mesh import Mesh, join
from posewire.geometry.rigid import look_at, rigid
from posewire.synthetic import shapes


def random_body(rng: np.random.Generator) -> Mesh:
    """With the head at the origin, y down, and the face towards −z."""

    def lump(size: ArrayLike, place: ArrayLike, lumpiness: float = 0.05) -> Mesh:
        return shapes.blob(rng, np.multiply(size, rng.normal(1, 0.08, 3)), lumpiness, 14).moved(rigid(place))

    parts = [
        lump((0.15, 0.22, 0.19), (0, 0, 0)),
        lump(np.multiply((0.16, 0.17, 0.2), rng.uniform(0.9, 1.25)), (0, -0.04, 0.02), 0.2),  # hair
        lump((0.035, 0.06, 0.06), (0, 0.015, -0.09)),
        lump((0.07, 0.06, 0.06), (0, 0.085, -0.055)),
        _limb((0, 0.05, 0.02), (0, 0.22, 0.03), 0.052),
        lump((0.42, 0.2, 0.2), (0, 0.25, 0.03), 0.12),
        lump((0.36, 0.75, 0.24), (0, 0.52, 0.02), 0.12),
    ]
    for side in (-1, 1):
        elbow = rng.normal((side * 0.25, 0.48, -0.05), 0.07)
        parts += [lump((0.03, 0.06, 0.035), (side * 0.078, 0.01, 0.01)), _limb((side * 0.18, 0.22, 0.03), elbow, 0.047)]
    return join(parts)


def random_robot(rng: np.random.Generator) -> Mesh:
    """An arm with a gripper at the origin, whose two or three jaws point towards −z."""
    gap, reach, girth = rng.uniform((0.005, 0.04, 0.02), (0.05, 0.11, 0.05))
    parts = [shapes.box((2 * gap + rng.uniform(0.02, 0.1), *rng.uniform(0.03, 0.08, 2)), 2).moved(rigid((0, 0, 0.04)))]
    for angle in np.linspace(0, 2 * np.pi, rng.choice([2, 2, 3]), endpoint=False):
        out = np.array([np.cos(angle), np.sin(angle), 0])
        knuckle, width = out * gap * rng.uniform(1, 1.4) + (0, 0, 0.02 - reach / 2), rng.uniform(0.006, 0.014)
        parts += [
            _limb(out * gap + (0, 0, 0.03), knuckle, width),
            _limb(knuckle, out * gap + (0, 0, 0.02 - reach), width),
        ]
    start = np.array([0, 0, 0.05])
    for link in range(4):
        end = start + np.add(rng.normal(0, 0.05 * link, 3), (0, 0, rng.uniform(0.05, 0.16)))
        knob = shapes.cylinder(girth * rng.uniform(0.4, 1.3), girth * rng.uniform(1, 3), 12, 1)
        parts += [_limb(start, end, girth * rng.uniform(0.7, 1.2)), knob.moved(rigid(end, rng.normal(0, 1.5, 3)))]
        start = end
    tones = rng.uniform(10, 250, (2, 1)) + rng.normal(0, 8, (2, 3))
    return join([shapes.painted(part, tones[rng.integers(2)]) for part in parts])


def _limb(start: ArrayLike, end: ArrayLike, radius: float) -> Mesh:
    length = float(np.linalg.norm(np.subtract(end, start)))
    return shapes.cylinder(radius, length, 12, 1).moved(look_at(np.add(start, end) / 2, end, (0.6, 0.1, 0.8)))
