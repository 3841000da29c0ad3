"""Random hands, with arms, sleeves and held things, for the hand networks to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, join
from posewire.geometry.rigid import invert, rigid, transform
from posewire.geometry.surfaces import Solid
from posewire.hands.model.kinematics import Articulation
from posewire.hands.model.skeleton import ANGLES, HINGE_AXES, LOWER_RAD, OFFSETS_M, SHAPE_SPREAD, SHAPES, UPPER_RAD
from posewire.hands.model.surface import TRIANGLES, surface_vertices
from posewire.synthetic import clutter
from posewire.synthetic.grasps import random_grasp
from posewire.synthetic.hand_rig import HandRig, load_rig
from posewire.synthetic.hand_scenes import FIST, GRIP, OPEN, PINCH, REACH, random_angles
from posewire.training.trainer import Task

PEOPLE = 24
SPREAD = 1.6  # times the variety of real people, to cover what the rigs do not


class HandTask(Task):
    def __init__(self, rigs: Sequence[Path] = ()) -> None:
        self.rigs = [load_rig(), *map(load_rig, rigs)]


@dataclass(frozen=True)
class Arm:
    """Centred on the mean of its joints, in the hand's axes."""

    solid: Solid
    joints: Array
    held: tuple[Solid, Array] | None

    def placed(self, camera_from_middle: Array) -> list[tuple[Solid, Array]]:
        held = [(self.held[0], camera_from_middle @ self.held[1])] if self.held else []
        return [(self.solid, camera_from_middle), *held]


class Arms:
    def __init__(self, rng: np.random.Generator, rigs: Sequence[HandRig], spread: float = SPREAD) -> None:
        self._rng = rng
        average = [_average_length(rig) for rig in rigs]
        self.people = [average[i % len(rigs)].varied(rng, rng.uniform(0.86, 1.2), spread) for i in range(PEOPLE)]
        self.things = [clutter.random_thing(rng) for _ in range(60)]
        self._small_things = [clutter.random_thing(rng, rng.uniform(0.04, 0.14)) for _ in range(60)]

    def gesture(self, person: HandRig, chirality: float = 1.0) -> tuple[Array, tuple[Solid, Array] | None]:
        """Angles, and perhaps something held with its hand_from_mesh."""
        rng, kind = self._rng, self._rng.random()
        if kind > 0.6:
            return random_angles(rng), None
        mirror = np.diag([chirality, 1, 1, 1.0])
        if kind < 0.2:
            angles, thing, hand_from_thing = random_grasp(rng)
            size = np.linalg.norm(person.joints[9]) / np.linalg.norm(OFFSETS_M[9])
            return angles, (Solid(thing.moved(mirror @ hand_from_thing).scaled(size)), np.eye(4))
        angles = rng.dirichlet([0.7, 0.4, 0.5, 0.6, 0.4]) @ np.array([GRIP, PINCH, OPEN, REACH, FIST])
        angles += rng.normal(0, 0.15, ANGLES)
        angles[5:][HINGE_AXES[5:] > 0] *= rng.uniform(0, 1.3)  # fingers at work mostly lie together
        angles = angles.clip(LOWER_RAD, UPPER_RAD)
        if kind > 0.38:
            return angles, None
        joints = Articulation(np.eye(4), angles, np.zeros(SHAPES), chirality).joints
        between_tips = (2 * joints[4] + joints[8] + joints[12]) / 4 + rng.normal((0, -0.01, -0.005), 0.012)
        return angles, (self._small_things[rng.integers(60)], rigid(between_tips) @ clutter.random_rotation(rng))

    def random(self, chirality: float) -> Arm:
        rng = self._rng
        person, sleeve = self.people[rng.integers(PEOPLE)], (0, 0, 0) if rng.random() < 0.4 else None
        angles, held = self.gesture(person, chirality)
        mesh, joints = person.pose(angles, chirality, wrist_bend=rng.normal(0, (0.25, 0.42)), sleeve=sleeve)
        if rng.random() < 0.2:  # the tracker's own capsules are one more kind of hand
            model = Articulation(np.eye(4), angles, rng.normal(0, 0.6 * SHAPE_SPREAD), chirality)
            forearm = Mesh(mesh.vertices, mesh.faces[len(person.mesh.faces) :])
            mesh, joints = join([Mesh(surface_vertices(model), TRIANGLES), forearm]), model.joints
        middle_from_hand = invert(rigid(joints.mean(axis=0)))
        held = held and (held[0], middle_from_hand @ held[1])
        return Arm(Solid(mesh.moved(middle_from_hand)), transform(middle_from_hand, joints), held)


def _average_length(rig: HandRig) -> HandRig:
    scale = 0.182 / np.linalg.norm(np.diff(rig.joints[[0, 9, 10, 11, 12]], axis=0), axis=1).sum()
    return replace(rig, mesh=replace(rig.mesh, vertices=rig.mesh.vertices * scale), joints=rig.joints * scale)


def over_surface(rng: np.random.Generator, arm: Arm) -> Array:
    """surface_from_middle for a hand at work just above a surface whose normal is z, mostly palm down."""
    palm_down = rigid(rotation_vector=(np.pi / 2, 0, 0)) @ rigid(rotation_vector=(-abs(rng.normal(0, 0.3)), 0, 0))
    pose = (
        rigid(rotation_vector=(0, 0, rng.uniform(0, 6.3)))
        @ palm_down
        @ rigid((0, 0, 0), (0, 0, rng.normal(0, rng.choice([0.25, 0.8]))))
    )
    pose[2, 3] = 0.003 + rng.exponential(rng.choice([0.004, 0.015, 0.06])) - transform(pose, arm.joints)[:, 2].min()
    return pose
