"""A hand in the filter: how it moves, what it starts from, and its joints' errors and velocities."""

import math
from functools import cache

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.belief import Belief
from posewire.estimation.filter import Filter, error_covariance
from posewire.estimation.motion import Motion
from posewire.estimation.state import Estimate, Prior
from posewire.geometry.matrices import applied, product, transposed
from posewire.geometry.vectors import Projection, centroid, clamp, norm, project_all
from posewire.hands.detect.landmarks import shifted
from posewire.hands.model.kinematics import FIRST_ANGLE, FIRST_SHAPE, UNKNOWNS
from posewire.hands.model.prior import pose_prior
from posewire.hands.model.skeleton import (
    ANGLES,
    HINGE_JOINTS,
    JOINTS,
    LOWER_RAD,
    SHAPES,
    UPPER_RAD,
)
from posewire.hands.unknowns import FIRST_DEPTH_BIAS, VALUES, posed, posed_at, wrist_pose

_PARTS = [3, 3, ANGLES]  # position, turn and hinges
MOTION = Motion(
    stray=np.repeat([0.08, 0.8, 0.7], _PARTS),
    wander_s=np.repeat([0.02, 0.1, 0.15], _PARTS),
    groups=np.append(np.repeat([0, 1], 3), (HINGE_JOINTS + 7) // 4),
    camera_turn=0.2,
    memory_s=np.repeat([math.inf, 0.12, 0.7], [SHAPES, 1, JOINTS]),
    still=1.0,
    restlessness=0.4,
    calming_s=0.1,
    gain=0.5,
    unseen=0.005,
)
RESTART_JUMP = np.repeat([0.03, 3.0, 3.0], _PARTS)  # for a hand that may have been read quite wrongly
START_SPREAD = 1.0  # of a new hand's coordinates, in metres and radians
START_SPEEDS = np.repeat([0.3, 2.0, 2.0], _PARTS)
ADULT_SIZE_SPREAD = 0.03  # a fit allows for children too, but about half of all adults are within this
LEAD = 0.6  # of the predicted motion, that a crop follows: hands often stop short, and an overshoot loses them


def new_filter(time_ns: int, pose: Array, shape: Array, shape_spread: Array) -> Filter:
    biases = np.ones(VALUES - UNKNOWNS)
    values = np.concatenate([np.zeros(6), pose_prior()[0], shape, 0 * biases])
    spreads = np.concatenate([np.full(FIRST_SHAPE, START_SPREAD), shape_spread, biases, START_SPEEDS])
    return Filter(MOTION, time_ns, pose, values, spreads)


@cache
def held_flags(size: bool, proportions: bool, biases: bool) -> Array:
    flags = np.zeros(VALUES, bool)
    flags[FIRST_SHAPE], flags[FIRST_SHAPE + 1 : UNKNOWNS], flags[FIRST_DEPTH_BIAS:] = size, proportions, biases
    return flags


@kernel
def within_limits(pose: Array, values: Array) -> tuple[Array, Array, Array]:
    """The first fields of an Articulation."""
    limited = values[:UNKNOWNS].copy()
    for i in range(ANGLES):
        limited[FIRST_ANGLE + i] = clamp(limited[FIRST_ANGLE + i], LOWER_RAD[i], UPPER_RAD[i])
    return wrist_pose(pose, limited[FIRST_SHAPE]), limited[FIRST_ANGLE:FIRST_SHAPE], limited[FIRST_SHAPE:]


@kernel
def in_image(
    projection: Projection, last: Estimate, prior: Prior, chirality: float, offsets: Array
) -> tuple[Array, Array, Array, float, float]:
    """The predicted joints, and the landmarks to look for: these have `offsets` from the joints' pixels.

    Then their shift by the depth image's time, the hand's range then, and its spread across the line of sight.
    """
    now, then = posed(prior.mean, 0, chirality)[0], posed(prior.mean, -1, chirality)[0]
    pixels, shift = project_all(projection, now), project_all(projection, then)
    seen = project_all(projection, posed(last, 0, chirality)[0])
    for joint in range(JOINTS):
        for axis in range(2):
            shift[joint, axis] -= pixels[joint, axis]
            pixels[joint, axis] = seen[joint, axis] + LEAD * (pixels[joint, axis] - seen[joint, axis])
    spread_m = math.sqrt(min(prior.position_covariance[0, 0], prior.position_covariance[1, 1]))
    return now, shifted(offsets, pixels), shift, norm(centroid(then)), spread_m


@kernel
def landmark_offsets(projection: Projection, marks: Array, joints: Array) -> Array:
    return shifted(marks, np.negative(project_all(projection, joints)))


@kernel
def summarised(
    state: Estimate, belief: Belief, motion: Motion, elapsed_s: float, chirality: float
) -> tuple[tuple[Array, Array, Array], Array, float]:
    """The first fields of the Articulation at `state`, its joints' velocities, and their RMS error.

    That is √(trace(J·P·Jᵀ) / joints), `elapsed_s` after the belief.
    """
    hand, covariance = within_limits(state.poses[0], state.values), error_covariance(belief, motion, elapsed_s)
    jacobian, total = posed_at(state.poses[0], hand[1], hand[2], chirality)[1], 0.0
    with_size, size_variance = covariance[FIRST_SHAPE, :UNKNOWNS], covariance[FIRST_SHAPE, FIRST_SHAPE]
    unlikely = max(0.0, size_variance - ADULT_SIZE_SPREAD**2) / size_variance**2
    rows = jacobian.reshape(3 * JOINTS, UNKNOWNS)
    moments = product(transposed(rows), rows)
    for i, j in np.ndindex(moments.shape):
        total += moments[i, j] * (covariance[i, j] - unlikely * with_size[i] * with_size[j])
    return hand, applied(rows, belief.velocity).reshape(JOINTS, 3), math.sqrt(total / JOINTS)
