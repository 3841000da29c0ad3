"""From one sighting of a hand, and a prior, to its pose in metres."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.association import distance_squared
from posewire.estimation.state import Estimate, Prior, best_step, placed, stepped, with_prior
from posewire.frames.views import Pixels
from posewire.geometry.capsules import near_capsules
from posewire.geometry.matrices import applied, inverse
from posewire.geometry.rigid import looking_at
from posewire.geometry.vectors import column, norm, pixels_per_metre, project, row, unit, unproject
from posewire.hands.cues.joints import JointCue
from posewire.hands.cues.landmarks import NOISE, LandmarkNoise, landmark_cue
from posewire.hands.cues.surface import Samples, is_seen_through, nearer_to, readings_on_hand, sample_hand
from posewire.hands.detect.depth_networks import JOINT_NOISE_M, joint_noise_m
from posewire.hands.detect.landmarks import span_px
from posewire.hands.detect.sighting import NO_DOUBTS, Sighting
from posewire.hands.fit import Cues, Fit, fit_hand
from posewire.hands.model.kinematics import FIRST_ANGLE, FIRST_SHAPE, Articulation, capsules_of
from posewire.hands.model.prior import pose_prior
from posewire.hands.model.skeleton import (
    ANGLES,
    HAND_LENGTH_M,
    HAND_LENGTH_RANGE_M,
    HINGE_AXES,
    JOINTS,
    MIDDLE_M,
    PALM,
    SHAPES,
    UPPER_RAD,
)
from posewire.hands.unknowns import posed
from posewire.hands.visibility import hidden_joints

RESTART_COST = 70.0
SURE_PRESENCE = 0.93  # below this, the landmarks' noise grows in proportion
MISREAD = 0.3  # the chance of the other side at which a bad fit is the network's fault
MISREAD_DOUBT = 8.0  # what its noise is then multiplied by
PLACED_M = 0.02  # a hand that may be farther than this from its place in a depth image cannot be refuted by it
ON_ANOTHER_HAND = 0.3  # of the joints
MISFIT_SPANS = 0.12  # a joint this far from its landmark has half the confidence
NO_POINTS = np.zeros((0, 3))
_STARTS = [np.where(HINGE_AXES == 0, UPPER_RAD * curl, 0.0) for curl in (0.15, 0.65)]

Claim = Callable[[Array, Array], None]  # sets the flags of the points that belong to something else


class Evidence(NamedTuple):
    """A sighting as compiled code reads it, with what else the cues are made from."""

    chirality: float
    marks: Array
    presence: float
    in_color: bool
    color_doubts: Array
    other_side: float  # the probability that the network took it for a hand of the other side
    depth_joints: Array  # no rows if the depth network has not seen the hand
    depth_range_m: float
    depth_weight: float
    predicted: Array  # joints; no rows for a new hand
    unknown_bias: float  # as in LandmarkCue
    noise: LandmarkNoise
    usual: tuple[Array, Array]  # the pose prior

    @classmethod
    def of(cls, sighting: Sighting, chirality: float, predicted: Array, unknown_bias: float) -> Evidence:
        marks, depth = sighting.landmarks, sighting.depth
        joints, range_m = (depth.joints, depth.range_m) if depth else (NO_POINTS, 1.0)
        other_side = 0.5 + chirality * (0.5 - marks.right_handedness)
        in_color = marks.points, float(marks.presence), sighting.in_color, sighting.color_doubts, other_side
        weight = sighting.depth_weight if depth else 1.0
        return cls(chirality, *in_color, joints, range_m, weight, predicted, unknown_bias, NOISE, pose_prior())


class HandEstimate(NamedTuple):
    fit: Fit
    restarted: bool  # it rests on the loose prior
    measured: bool  # depth has shown its range
    hidden: Array
    joint_confidences: Array
    surprise: float  # the squared Mahalanobis distance of the middle from its prediction


def estimate_hand(
    prior: Prior | None,
    loose_prior: Callable[[], Prior],
    evidence: Evidence,
    is_carried: bool,
    pixels: Pixels,
    claim: Claim,
    other_hands: Array,
) -> HandEstimate | None:
    """Start from `prior`; if there is none, or that ends badly, also from an open and a closed hand.

    Those start under `loose_prior`, which leaves the turn and the fingers free. None means that no hand of a possible
    size explains the sighting.
    """
    if len(evidence.depth_joints) and len(other_hands) and _lies_on(other_hands, evidence.depth_joints):
        if not evidence.in_color:
            return None
        # The depth network has looked at the hand in front.
        evidence = evidence._replace(depth_joints=NO_POINTS, color_doubts=NO_DOUBTS)
    best, restarted = prior and _fit_networks(prior, prior.mean, evidence, pixels, other_hands, 3), False
    if prior and best and best[0].cost >= RESTART_COST and evidence.other_side > MISREAD:
        # Its fingers are probably in the wrong order, and a fresh start would believe that.
        evidence = evidence._replace(color_doubts=MISREAD_DOUBT * evidence.color_doubts)
        best = _fit_networks(prior, prior.mean, evidence, pixels, other_hands, 3)
    if best is None or not best[0].cost < (math.inf if is_carried else RESTART_COST):
        loose = loose_prior()
        pose = palm_pose(evidence.marks, evidence.chirality, loose.mean.values[FIRST_SHAPE], pixels)
        for start in _fresh_starts(loose.mean, pose):
            fresh = _fit_networks(loose, start, evidence, pixels, other_hands, 7)
            if best is None or fresh[0].cost < best[0].cost:
                prior, best, restarted = loose, fresh, True
    if prior is None or best is None or best[0].cost == math.inf:
        return None
    fit, samples, claimed = best
    if len(claimed):
        claim(samples.points, claimed)
    fit, on_surface, judged = _fit_all(prior, fit, evidence, pixels, samples, claimed, other_hands)
    measured = on_surface or (len(evidence.depth_joints) > 0 and evidence.depth_weight > 0.5)
    return None if fit.cost == math.inf else HandEstimate(fit, restarted, measured, *judged)


def palm_pose(marks: Array, chirality: float, log_size: float, pixels: Pixels) -> Array:
    """Align the model's palm with the landmarks' by Kabsch's method, and place it by its apparent size."""
    model = Articulation(np.eye(4), _STARTS[0], np.append(log_size, np.zeros(SHAPES - 1)), chirality).joints[PALM]
    seen = marks[PALM]
    model_centre, (u, v, _) = model.mean(axis=0), seen.mean(axis=0)
    model, seen = model - model_centre, seen - seen.mean(axis=0)
    left, _, right = np.linalg.svd(seen.T @ model)
    ray = unproject(pixels.projection, u, v, 1.0)
    pose = looking_at((0.0, 0.0, 0.0), ray, (0.0, -1.0, 0.0))
    pose[:3, :3] = pose[:3, :3] @ left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    z = pixels_per_metre(pixels.projection, ray) * np.linalg.norm(model) / max(float(np.linalg.norm(seen)), 1e-6)
    pose[:3, 3] = np.multiply(ray, z) - pose[:3, :3] @ (model_centre - np.multiply(MIDDLE_M, math.exp(log_size)))
    return pose


def _lies_on(capsules: Array, joints: Array) -> bool:
    return bool(near_capsules(capsules, joints, 0.005).mean() > ON_ANOTHER_HAND)


@kernel
def _cues(seen: Evidence, pixels: Pixels) -> Cues:
    marks = seen.marks if seen.in_color else seen.marks[:0]
    doubts = seen.color_doubts.copy()
    for joint in range(JOINTS):
        doubts[joint] *= max(1.0, SURE_PRESENCE / seen.presence)
    landmarks = landmark_cue(
        pixels.projection, pixels.size, marks, seen.predicted, doubts, seen.unknown_bias, seen.noise
    )
    # Beside colour, most of the disagreement is about where a joint lies, and that does not shrink at close range.
    noise_m = JOINT_NOISE_M[1] if seen.in_color else joint_noise_m(seen.depth_range_m)
    joints = JointCue(seen.depth_joints, noise_m / seen.depth_weight**0.5, seen.in_color)
    return Cues(seen.chirality, landmarks, joints, *seen.usual)


def _fresh_starts(mean: Estimate, pose: Array) -> list[Estimate]:
    starts = [placed(mean, pose) for _ in _STARTS]
    for start, angles in zip(starts, _STARTS):
        for first in start.starts + FIRST_ANGLE:
            start.values[first : first + ANGLES] = angles
    return starts


@kernel
def _fit_networks(
    prior: Prior, start: Estimate, seen: Evidence, pixels: Pixels, other_hands: Array, steps: int
) -> tuple[Fit, Samples, Array]:
    """The fit to the networks alone, the depth readings at it, and which of those belong to another hand."""
    fit = fit_hand(prior, start, _cues(seen, pixels), pixels, np.zeros((0, 3)), steps)
    samples = sample_hand(pixels, fit.state, seen.chirality)
    return fit, samples, nearer_to(other_hands, samples)


@kernel
def _fit_all(
    prior: Prior, fit: Fit, seen: Evidence, pixels: Pixels, samples: Samples, claimed: Array, other_hands: Array
) -> tuple[Fit, bool, tuple[Array, Array, float]]:
    """The fit with depth's surface, whether there was any, and the last fields of a HandEstimate."""
    on_surface = False
    if len(pixels.depth):
        fit, on_surface = _fit_surface(prior, fit, _cues(seen, pixels), pixels, samples, claimed)
    if not HAND_LENGTH_RANGE_M[0] < HAND_LENGTH_M * math.exp(fit.state.values[FIRST_SHAPE]) < HAND_LENGTH_RANGE_M[1]:
        fit = Fit(fit.state, fit.system, math.inf)
    hidden, confidences = _judged(fit.state, seen, pixels, other_hands)
    return fit, on_surface, (hidden, confidences, distance_squared(prior, column(fit.state.poses[0], 3), 0.0))


@kernel
def _fit_surface(
    prior: Prior, fit: Fit, cues: Cues, pixels: Pixels, samples: Samples, claimed: Array
) -> tuple[Fit, bool]:
    """Move the hand to the range at which most readings agree with it, as its covariance allows, and fit them too."""
    state, first = fit.state, fit.state.starts[-1]
    pull, middle = with_prior(prior, state, fit.system), column(state.poses[-1], 3)
    covariance = inverse(pull, len(pull))
    along = np.zeros(first + 3)
    along[first], along[first + 1], along[first + 2] = unit(middle)
    with_range = applied(covariance, along)
    spread = math.sqrt(applied(with_range.reshape(1, -1), along)[0]) / norm(middle)
    cloud, ratio = readings_on_hand(samples, claimed, spread, len(cues.landmarks.points) > 0)
    if not len(cloud):
        is_placed = min(covariance[first, first], covariance[first + 1, first + 1]) < PLACED_M**2
        return Fit(state, fit.system, math.inf if is_placed and is_seen_through(samples, spread) else fit.cost), False
    # All that is correlated with range moves with it: the size, if that is not known yet, or else the size's bias.
    for i in range(len(pull)):
        pull[i, len(pull)] = along[i] if i < len(along) else 0.0
    with_range = best_step(pull, prior.held, np.zeros(len(pull)))
    scale = math.log(ratio) * norm(middle) / applied(with_range.reshape(1, -1), along)[0]
    for i in range(len(with_range)):
        with_range[i] *= scale
    return fit_hand(prior, stepped(state, with_range), cues, pixels, cloud, 3), True


@kernel
def _judged(state: Estimate, seen: Evidence, pixels: Pixels, other_hands: Array) -> tuple[Array, Array]:
    """Which joints are hidden, and the confidence of each, by how well it meets its landmark."""
    marks, chirality = seen.marks, seen.chirality
    joints, scale = posed(state, 0, chirality)[0], math.exp(state.values[FIRST_SHAPE])
    in_depth = posed(state, -1, chirality)[0] if len(state.starts) > 1 else joints
    hidden = hidden_joints(pixels, joints, in_depth, scale, np.concatenate((capsules_of(joints, scale), other_hands)))
    agreement, reach = np.empty(JOINTS), MISFIT_SPANS * span_px(marks)
    for joint in range(JOINTS):
        u, v = project(pixels.projection, row(joints, joint))
        misfit = math.hypot(u - marks[joint, 0], v - marks[joint, 1]) / reach
        agreement[joint] = seen.presence * (0.5 if hidden[joint] else 1.0) / (1 + misfit**2)
    return hidden, agreement
