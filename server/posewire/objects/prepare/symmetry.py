"""The ways in which an object maps onto itself: found from its shape and colours, or declared."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.errors import InputError
from posewire.estimation.normal_equations import add_prior, add_rigid_row, cauchy, solve
from posewire.geometry.mesh import normalised
from posewire.geometry.rigid import (
    angle_between,
    from_quaternion,
    invert,
    is_rigid,
    retract,
    rigid,
    step_between,
    transform,
)
from posewire.geometry.vectors import clamp, column, dot, move, row, sub, unit, unrotate
from posewire.objects.prepare.proximity import Proximity, nearest_sample, surface_distances

STARTS = 700
DISTINCT_RAD = np.radians(7)
# In diameters: the 75th percentile distance of a turn that depth could confuse, and the 99th of a true symmetry.
LOOKALIKE_DISTANCE, SYMMETRY_DISTANCE = 0.02, 0.016
SYMMETRY_COLOR_LEVELS = 42  # the 97th percentile of colour difference
SPIN_STEPS = 40
MAX_LOOKALIKES = 96
MAX_DECLARED = 256
CONTINUOUS_TURNS = 14  # this many about one axis means every angle
BALL_TURNS = 200


@dataclass(frozen=True)
class Symmetries:
    """Transforms that leave the object unchanged, and axes (direction, then a point) that it may spin about."""

    turns: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))
    axes: Array = field(default_factory=lambda: np.zeros((0, 2, 3)))

    def __post_init__(self) -> None:
        if len(self.turns) + len(self.axes) > MAX_DECLARED:
            raise InputError(f"symmetries has more than {MAX_DECLARED} entries; declare an axis instead")
        if not all(is_rigid(turn, 0.01) for turn in self.turns):
            raise InputError("symmetries holds a transform that is not rigid")
        if not (np.isfinite(self.axes).all() and self.axes[:, 0].any(axis=1).all()):
            raise InputError("symmetries holds an axis that is zero or not finite")

    def __bool__(self) -> bool:
        return len(self.turns) + len(self.axes) > 0

    @cached_property
    def all_turns(self) -> Array:
        """With the identity, and with each spin in steps of two degrees."""
        spins = [spin_about(axis, angle) for axis in self.axes for angle in np.radians(np.arange(0, 360, 2))]
        return np.array([spin @ turn for spin in spins or [np.eye(4)] for turn in [np.eye(4), *self.turns]])

    def about(self, origin: Array) -> Symmetries:
        """The same symmetries in a frame whose origin lies at `origin`."""
        return Symmetries(rigid(-origin) @ self.turns @ rigid(origin), self.axes - np.array([0 * origin, origin]))

    def without_spin(self, pose: Array, reference: Array) -> Array:
        """Undo the rotation about the axes since `reference`, which no camera can observe."""
        if len(self.axes) > 1:  # a ball
            return np.column_stack([reference[:, :3], pose[:, 3]])
        for spin_axis in self.axes:
            axis, relative = normalised(spin_axis[0]), reference[:3, :3].T @ pose[:3, :3]
            skew = relative[(1, 2, 0), (2, 0, 1)] - relative[(2, 0, 1), (1, 2, 0)]
            pose = pose @ spin_about(spin_axis, np.arctan2(axis @ skew, np.trace(relative) - axis @ relative @ axis))
        return pose

    def nearest(self, pose: Array, reference: Array) -> Array:
        """Of the poses that look the same as `pose`, the one most like `reference`; both are in the camera's frame."""
        # Turning a camera changes an object's orientation in its frame, but not the side that it sees.
        swing = np.cross(normalised(reference[:3, 3]), normalised(pose[:3, 3]))
        reference = rigid(rotation_vector=swing) @ reference
        alike = [pose @ turn for turn in [np.eye(4), *self.turns]]
        if len(self.axes) == 1:
            alike = [self._facing(candidate, reference) for candidate in alike]
        return min(
            (self.without_spin(a, reference) if len(self.axes) > 1 else a for a in alike),
            key=lambda a: unlikeness(a, reference),
        )

    def _facing(self, pose: Array, reference: Array) -> Array:
        spins = [spin_about(self.axes[0], angle) for angle in np.linspace(0, 2 * np.pi, 180, endpoint=False)]
        return min((pose @ spin for spin in spins), key=lambda candidate: unlikeness(candidate, reference))


def spin_about(axis: Array, angle: float) -> Array:
    """`axis` is a direction and a point."""
    spin = rigid(rotation_vector=normalised(axis[0]) * angle)
    spin[:3, 3] = axis[1] - spin[:3, :3] @ axis[1]
    return spin


@leaf
def unlikeness(a: Array, b: Array) -> float:
    """Radians between two poses in the camera's frame, counting a change of the side seen most."""
    sides = dot(unit(unrotate(a, column(a, 3))), unit(unrotate(b, column(b, 3))))
    return math.acos(clamp(sides, -1.0, 1.0)) + 0.2 * angle_between(a, b)


def find_symmetries(proximity: Proximity, colors: Array, diameter: float) -> tuple[Array, Symmetries, Array]:
    """Align the surface with itself from many starts.

    Returns the turns that only look alike, the true symmetries, and the axis of a roughly round shape.
    """
    rng, points = np.random.default_rng(0), proximity.points.astype(float)
    centroid, found = points.mean(axis=0), [np.eye(4)]
    for quaternion in rng.normal(size=(STARTS, 4)):
        turn = _align(proximity, rigid(centroid) @ from_quaternion((0, 0, 0), quaternion) @ rigid(-centroid), 96, 20)
        if (
            np.sort(np.abs(surface_distances(proximity, invert(turn), points[:300])))[225]
            < LOOKALIKE_DISTANCE * diameter
        ):
            turn = _align(proximity, turn, 800, 3)
            if (np.einsum("nij,ij->n", np.array(found)[:, :3, :3], turn[:3, :3]) < 1 + 2 * np.cos(DISTINCT_RAD)).all():
                found.append(turn)
    from scipy.spatial import KDTree  # slow to import, and cached models do not need it

    if len(spin := _axes(np.array(found)[1:], centroid)) == 1:  # a round shape: replace chance angles by even ones
        flips = [turn for turn in found if spin[0, 0] @ turn[:3, :3] @ spin[0, 0] < -0.9][:1]
        angles = np.linspace(0, 2 * np.pi, SPIN_STEPS, endpoint=False)
        spins = [spin_about(spin[0], angle) for angle in angles]
        found = [_align(proximity, flip @ turn, 300, 2) for flip in [np.eye(4), *flips] for turn in spins]
    tree, others = KDTree(points), np.reshape(found[1:], (-1, 4, 4))
    # A small turn changes little, so its powers must pass too.
    powers = (
        (_align(proximity, np.linalg.matrix_power(turn, n), 300, 2 * (n > 1)) for n in (1, 3, 7)) for turn in others
    )
    true = np.array(
        [all(_is_symmetry(tree, proximity.normals, colors, diameter, t) for t in ts) for ts in powers], bool
    )
    turns, axes = others[true], _axes(others[true], centroid)
    if len(axes):  # besides the spin, only one end-over-end turn can remain
        turns = turns[np.einsum("i,nij,j->n", axes[0, 0], turns[:, :3, :3], axes[0, 0]) < 0][:1]
    return others[~true][:MAX_LOOKALIKES], Symmetries(turns, axes), spin[0] if len(spin) == 1 else np.zeros((2, 3))


def _is_symmetry(tree: Any, normals: Array, colors: Array, diameter: float, turn: Array) -> bool:
    points = transform(turn, tree.data[:1000])
    gaps, partners = tree.query(points, 4)
    heights = np.abs(np.einsum("nkc,nkc->nk", points[:, None] - tree.data[partners], normals[partners]))
    if np.quantile(np.maximum(heights, gaps - 0.03 * diameter).min(axis=1), 0.99) > SYMMETRY_DISTANCE * diameter:
        return False
    differences = np.abs(colors[partners] - colors[: len(points), None]).max(axis=2).min(axis=1)
    return bool(np.quantile(differences, 0.97) < SYMMETRY_COLOR_LEVELS)


def _axes(turns: Array, centroid: Array) -> Array:
    if len(turns) > BALL_TURNS:
        return np.array([(direction, centroid) for direction in np.eye(3)])
    if len(turns) < CONTINUOUS_TURNS:
        return np.zeros((0, 2, 3))
    directions = normalised(np.array([step_between(np.eye(4), turn)[3:] for turn in turns]))
    parallel = np.abs(directions @ directions.T) > np.cos(DISTINCT_RAD)
    group = parallel[parallel.sum(axis=1).argmax()]
    if group.sum() < CONTINUOUS_TURNS:
        return np.zeros((0, 2, 3))
    # The axis is what these turns leave in place: (I − R)·x = 0 for its direction, and t for a point on it.
    fixed = (np.eye(3) - turns[group, :3, :3]).reshape(-1, 3)
    point = np.linalg.lstsq(fixed, turns[group, :3, 3].ravel(), rcond=0.2)[0]
    return np.array([(np.linalg.svd(fixed, full_matrices=False)[2][2], point)])


@kernel
def _align(proximity: Proximity, turn: Array, count: int, steps: int) -> Array:
    """Point-to-plane ICP of the surface against itself."""
    for _ in range(steps):
        system = np.zeros((6, 7))
        for i in range(min(count, len(proximity.points))):
            point = move(turn, row(proximity.points, i))
            partner = nearest_sample(proximity.nearest, proximity.half_side, point)
            normal = row(proximity.normals, partner)
            height = dot(normal, sub(point, row(proximity.points, partner)))
            add_rigid_row(
                system, sub(point, column(turn, 3)), normal, height, cauchy(height, 0.08 * proximity.half_side)
            )
        for i in range(6):
            add_prior(system, i, 0.0, 0.004 * count * (1.0 if i < 3 else 0.3 * proximity.half_side**2))
        turn = retract(turn, solve(system))
    return turn
