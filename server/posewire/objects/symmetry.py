"""The ways in which an object maps onto itself: found from its shape and colours, or declared."""

from dataclasses import dataclass, field

import numpy as np

from posewire.compiled import Array, kernel
from posewire.errors import InputError
from posewire.geometry.least_squares import add_prior, add_rigid_row, cauchy, solve
from posewire.geometry.mesh import normalised
from posewire.geometry.rigid import angle_between, from_quaternion, invert, is_rigid, nudge, rigid, step_between, transform
from posewire.geometry.vectors import column, dot, move, row, sub
from posewire.objects.proximity import Proximity, nearest_sample, nearest_samples, surface_distances

STARTS = 700
DISTINCT_RAD = np.radians(7)
# In diameters: the 75th percentile distance of a turn that depth could confuse, and the 99th percentile of a true symmetry.
LOOKALIKE_DISTANCE, SYMMETRY_DISTANCE = 0.02, 0.018
SYMMETRY_COLOR_LEVELS = 45  # the 95th percentile of colour difference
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

    def about(self, origin: Array) -> "Symmetries":
        """The same symmetries in a frame whose origin lies at `origin`."""
        return Symmetries(rigid(-origin) @ self.turns @ rigid(origin), self.axes - np.array([0 * origin, origin]))

    def without_spin(self, pose: Array, reference: Array) -> Array:
        """Undo the rotation about the axes since `reference`, which no camera can observe."""
        if len(self.axes) > 1:  # a ball
            return np.column_stack([reference[:, :3], pose[:, 3]])
        for direction, point in self.axes:
            axis, relative = direction / np.linalg.norm(direction), reference[:3, :3].T @ pose[:3, :3]
            skew = relative[(1, 2, 0), (2, 0, 1)] - relative[(2, 0, 1), (1, 2, 0)]
            spin = rigid(rotation_vector=axis * np.arctan2(axis @ skew, np.trace(relative) - axis @ relative @ axis))
            spin[:3, 3] = point - spin[:3, :3] @ point
            pose = pose @ spin
        return pose

    def nearest(self, pose: Array, reference: Array) -> Array:
        """Of the poses that look the same as `pose`, the one turned least from `reference`."""
        alike = (self.without_spin(pose @ turn, reference) for turn in [np.eye(4), *self.turns])
        return min(alike, key=lambda candidate: angle_between(candidate, reference))


def find_symmetries(proximity: Proximity, colors: Array, diameter: float) -> tuple[Array, Symmetries]:
    """Align the surface with itself from many starts. Returns the turns that only look alike, and the true ones."""
    rng, points = np.random.default_rng(0), proximity.points.astype(float)
    centroid, found = points.mean(axis=0), [np.eye(4)]
    for quaternion in rng.normal(size=(STARTS, 4)):
        turn = _align(proximity, rigid(centroid) @ from_quaternion((0, 0, 0), quaternion) @ rigid(-centroid), 96, 20)
        if np.sort(np.abs(surface_distances(proximity, invert(turn), points[:300])))[225] < LOOKALIKE_DISTANCE * diameter:
            turn = _align(proximity, turn, 800, 3)
            if (np.einsum("nij,ij->n", np.array(found)[:, :3, :3], turn[:3, :3]) < 1 + 2 * np.cos(DISTINCT_RAD)).all():
                found.append(turn)
    true = np.array([_is_symmetry(proximity, colors, diameter, turn) for turn in found])
    turns = np.array(found)[true][1:]
    axes = _axes(turns, centroid)
    if len(axes):  # besides the spin, only one end-over-end turn can remain
        turns = turns[np.einsum("i,nij,j->n", axes[0, 0], turns[:, :3, :3], axes[0, 0]) < 0][:1]
    return np.array(found)[~true][:MAX_LOOKALIKES], Symmetries(turns, axes)


def _is_symmetry(proximity: Proximity, colors: Array, diameter: float, turn: Array) -> bool:
    points = proximity.points[:1500].astype(float)
    if np.quantile(np.abs(surface_distances(proximity, invert(turn), points)), 0.99) > SYMMETRY_DISTANCE * diameter:
        return False
    partners = nearest_samples(proximity, transform(turn, points))
    return bool(np.quantile(np.abs(colors[partners] - colors[: len(points)]).max(axis=1), 0.95) < SYMMETRY_COLOR_LEVELS)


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
            add_rigid_row(system, sub(point, column(turn, 3)), normal, height, cauchy(height, 0.08 * proximity.half_side))
        for i in range(6):
            add_prior(system, i, 0.0, 0.004 * count * (1.0 if i < 3 else 0.3 * proximity.half_side**2))
        turn = nudge(turn, solve(system))
    return turn
