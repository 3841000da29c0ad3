"""The colour network's landmarks: where each joint is in the image, and how far beyond the others."""

import math
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.normal_equations import OUTLIER_SIGMAS, add_row, allow_offset, cauchy
from posewire.estimation.state import Estimate
from posewire.geometry.vectors import (
    Projection,
    Vector,
    add,
    centroid,
    dot,
    pixel_gradient,
    pixels_per_metre,
    project,
    put,
    row,
    sub,
    times,
    unit,
)
from posewire.hands.detect.landmarks import as_landmarks, span_px
from posewire.hands.model.kinematics import FIRST_SHAPE
from posewire.hands.model.skeleton import JOINTS
from posewire.hands.unknowns import FIRST_DEPTH_BIAS, SIZE_BIAS, add_gradient, posed

OUTSIDE_IMAGE = 1.5  # times the error, for a joint that the network can only guess


class LandmarkNoise(NamedTuple):
    """In hand spans, of about 9 cm. The biases are the part that lasts from frame to frame."""

    across: float
    along: float
    along_bias: float
    size: float  # these two are shares of the size
    size_bias: float


NOISE = LandmarkNoise(0.04, 0.06, 0.17, 0.04, 0.05)


class LandmarkCue(NamedTuple):
    projection: Projection
    points: Array  # as in Landmarks; no rows if colour has not seen the hand
    spans_px: Array  # for each joint, what its noise is measured in
    in_image: Array  # the others are predictions, which have none of the network's bias
    noise: LandmarkNoise
    unknown_bias: float  # the variance of depth biases that this fit cannot learn, which then counts as noise


@kernel
def landmark_cue(
    projection: Projection,
    size: tuple[int, int],
    points: Array,
    predicted: Array,
    doubts: Array,
    unknown_bias: float,
    noise: LandmarkNoise,
) -> LandmarkCue:
    """The network folds a finger that leaves the image back into it, so there the `predicted` joints stand in.

    A new hand has none. `doubts` multiply the noise.
    """
    expected = as_landmarks(projection, predicted) if len(predicted) else points
    spans, shift, framed, points = np.empty(len(points)), (0.0, 0.0, 0.0), 0, points.copy()
    for joint in range(len(points)):
        inside = 0 <= expected[joint, 0] < size[0] and 0 <= expected[joint, 1] < size[1]
        spans[joint] = 1.0 if inside else OUTSIDE_IMAGE
        if inside:
            shift, framed = add(shift, sub(row(points, joint), row(expected, joint))), framed + 1
    in_image = spans == 1
    for joint in range(len(points)):
        if framed and spans[joint] > 1:
            put(points, joint, add(row(expected, joint), times(shift, 1 / framed)))
    for joint in range(len(points)):
        spans[joint] *= doubts[joint] * span_px(points)
    return LandmarkCue(projection, points, spans, in_image, noise, unknown_bias)


@kernel
def add_landmarks(system: Array, state: Estimate, chirality: float, cue: LandmarkCue, predicted: Vector) -> float:
    """Each joint projects onto its landmark, and lies as far along the line of sight from the mean as it does.

    An error in apparent size is a shift along the line to the hand's `predicted` middle. Were it along the line to the
    fitted one, the filter would find that a nearer hand moves less, and draw it ever nearer.

    `system` is empty. Returns the robust cost.
    """
    if not len(cue.points):
        return 0.0
    marks, noise, cost = cue.points, cue.noise, 0.0
    joints, jacobian = posed(state, 0, chirality)
    per_bias = times(predicted, noise.size_bias)
    for joint in range(JOINTS):
        put(joints, joint, add(row(joints, joint), times(per_bias, state.values[SIZE_BIAS])))
    centre, mean_mark = centroid(joints), centroid(marks)[2]
    sight, px_per_m = unit(centre), pixels_per_metre(cue.projection, centre)
    along = math.sqrt(noise.along**2 + cue.unknown_bias * noise.along_bias**2)
    derivative, of_mean = np.zeros(len(system)), np.zeros(len(system))
    for joint in range(JOINTS):
        add_gradient(of_mean, jacobian, joint, times(sight, -px_per_m / JOINTS), 1.0)
    for joint in range(JOINTS):
        point, sigma = row(joints, joint), noise.across * cue.spans_px[joint]
        u, v = project(cue.projection, point)
        du, dv = u - marks[joint, 0], v - marks[joint, 1]
        weight = cauchy(math.hypot(du, dv), OUTLIER_SIGMAS * sigma)
        cost -= OUTLIER_SIGMAS**2 * math.log(weight)
        for residual, x, y in ((du, 1.0, 0.0), (dv, 0.0, 1.0)):
            gradient = pixel_gradient(cue.projection, point, x, y)
            add_gradient(derivative, jacobian, joint, gradient, 0.0)
            derivative[SIZE_BIAS] = dot(gradient, per_bias)
            add_row(system, derivative, residual, weight / sigma**2)

        bias, sigma = FIRST_DEPTH_BIAS + joint, along * cue.spans_px[joint]
        for k in range(len(derivative)):
            derivative[k] = of_mean[k]
        add_gradient(derivative, jacobian, joint, times(sight, px_per_m), 1.0)
        derivative[FIRST_SHAPE] = 0.0  # the network's depths shrink and grow too freely to measure size by
        derivative[bias] = noise.along_bias * cue.spans_px[joint] * cue.in_image[joint]
        beyond = px_per_m * dot(sight, sub(point, centre)) - marks[joint, 2] + mean_mark
        beyond += derivative[bias] * state.values[bias]
        weight = cauchy(beyond, OUTLIER_SIGMAS * sigma)
        cost += state.values[bias] ** 2 - OUTLIER_SIGMAS**2 * math.log(weight)
        add_row(system, derivative, beyond, weight / sigma**2)
        derivative[bias] = 0.0
    allow_offset(system, SIZE_BIAS, (1.0, 0.0, 0.0), noise.size / noise.size_bias)
    return cost
