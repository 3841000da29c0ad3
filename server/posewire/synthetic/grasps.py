"""A right hand closed round a can, a bottle, a box or a handle."""

import numpy as np

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import invert, rigid, transform
from posewire.hands.model.kinematics import Articulation
from posewire.hands.model.skeleton import (
    ANGLES,
    HINGE_AXES,
    HINGE_JOINTS,
    JOINTS,
    LOWER_RAD,
    RADII_M,
    SHAPES,
    UPPER_RAD,
)
from posewire.synthetic import shapes
from posewire.synthetic.hand_scenes import REACH

PALM_DEPTH_M = 0.018  # from the bones to the skin
CLOSING_STEPS = 14
_JOINTS = np.arange(JOINTS)
_MOVES = (HINGE_JOINTS[:, None] < _JOINTS) & ((HINGE_JOINTS[:, None] + 3) // 4 * 4 >= _JOINTS)  # hinges × joints


def random_grasp(rng: np.random.Generator) -> tuple[Array, Mesh, Array]:
    """The angles, the thing and its hand_from_thing. Each hinge bends until a joint that it moves touches."""
    radii = rng.uniform(0.006, 0.042) * np.array([1, rng.choice([1, rng.uniform(0.5, 1.4)])])
    length = rng.uniform(0.08, 0.3)
    is_box = rng.random() < 0.3
    neck = float(rng.choice([1, rng.uniform(0.25, 0.5)]))
    unit = shapes.lathe([(0, -0.5), (1, -0.5), (1, 0.2), (neck, 0.35), (neck, 0.5), (0, 0.5)], 20, 3)
    unit = shapes.box((2, 2, 1), 8) if is_box else unit
    thing = shapes.patterned(Mesh(unit.vertices * (*radii, length), unit.faces), rng, int(rng.choice([0, 3, 20])))
    place = (rng.normal(0, 0.02), -PALM_DEPTH_M - radii[1], rng.normal(-0.085, 0.01))
    hand_from_thing = rigid(place, (0, rng.normal(-np.pi / 2 - 0.25, 0.25), 0))
    angles = REACH * np.where(np.arange(ANGLES) < 5, 1, rng.uniform(0, 0.7))
    rates = (HINGE_AXES == 0) * (np.arange(ANGLES) > 2) * rng.uniform(0.06, 0.13, ANGLES)
    for _ in range(CLOSING_STEPS):
        joints = transform(invert(hand_from_thing), Articulation(np.eye(4), angles, np.zeros(SHAPES), 1.0).joints)
        touching = np.linalg.norm(joints[:, :2] / (radii + RADII_M[:, None]), 6 if is_box else 2, axis=1) < 1.05
        angles = angles + rates * ~(_MOVES & touching).any(axis=1)
    return (angles + rng.normal(0, 0.05, ANGLES)).clip(LOWER_RAD, UPPER_RAD), thing, hand_from_thing
