"""One hand through time, in the latest camera's frame."""

import math
from collections.abc import Collection
from functools import partial

import numpy as np

from posewire.compiled import Array
from posewire.estimation.association import GATE
from posewire.estimation.filter import NO_JUMP, Filter
from posewire.estimation.state import Estimate
from posewire.frames.views import Views
from posewire.hands.detect.depth_networks import SHARP_DEPTH_M
from posewire.hands.detect.landmarks import Landmarks
from posewire.hands.detect.sighting import Prediction, Sighting
from posewire.hands.estimate import NO_POINTS, Claim, Evidence, HandEstimate, estimate_hand, palm_pose
from posewire.hands.model import gestures
from posewire.hands.model.kinematics import FIRST_SHAPE, UNKNOWNS, Articulation
from posewire.hands.model.skeleton import (
    HAND_LENGTH_M,
    JOINTS,
    SHAPE_SPREAD,
    SHAPES,
)
from posewire.hands.motion import (
    RESTART_JUMP,
    held_flags,
    in_image,
    landmark_offsets,
    new_filter,
    summarised,
    within_limits,
)
from posewire.hands.side import Side
from posewire.hands.unknowns import VALUES
from posewire.tracking.lifecycle import PREDICTION_S, Lifecycle
from posewire.tracking.poses import HandPose, LossReason, State

GIVEN_SIZE_SPREAD = 0.01
MODEL_ERROR_M = 0.0045  # no hand is quite the model's shape
DEPTH_ALONE_ERROR_M = (0.007, 0.022)  # over SHARP_DEPTH_M: without colour, nothing shows when a hand is misread
SIZE_DOUBT = 0.9  # without depth: the further error in range, as a share, for each unit of presence that is lacking
LEARNING_S = 1.0  # of good views, after which the shape is held
MAX_SHARE_S = 0.1  # of that time that one frame can count for
MOSTLY_HIDDEN = 0.6
UNSURE_SHARE = 0.5  # a hand whose joints may be off by this share of its range is given up


class HandTrack:
    hand: Articulation  # filtered, or predicted, for the latest frame; there is none before the first update
    spread_m: float  # how far it may be from its prediction, across the line of sight
    _offsets: Array  # of the last sighting's landmarks from its joints' pixels

    def __init__(self, life: Lifecycle, sighting: Sighting, length_m: float | None, given: bool) -> None:
        """Start from `length_m`, or from an average hand. A `given` length is never changed."""
        self.life, self.sighting, self.side = life, sighting, Side()
        self._filter: Filter | None = None
        self._was_measured = True  # by the last depth image
        self._has_range = False  # from any depth image
        self._pinch, self._grab = gestures.Switch(), gestures.Switch()
        self.set_length(length_m, given)

    def set_length(self, length_m: float | None, given: bool) -> None:
        self._shape = np.append(math.log((length_m or HAND_LENGTH_M) / HAND_LENGTH_M), np.zeros(SHAPES - 1))
        self._shape_spread = np.append(GIVEN_SIZE_SPREAD if given else SHAPE_SPREAD[0], SHAPE_SPREAD[1:])
        self._given, self._measured_s, self._seen_s, self._is_stale = given, 0.0, 0.0, True

    @property
    def length_known(self) -> bool:
        """Whether the length was given, or has been measured with depth."""
        return self._given or self._measured_s >= LEARNING_S

    def predict(self, views: Views) -> Prediction:
        """The last sighting, moved as the hand and the camera have moved since."""
        assert self._filter is not None
        self._prior = self._filter.predict(views.times_ns)
        last, seen = self._filter.belief.state, self.sighting.landmarks
        self._predicted, points, depth_shift, range_m, self.spread_m = in_image(
            views.camera.projection, last, self._prior, self.hand.chirality, self._offsets
        )
        return Prediction(
            Landmarks(points, *seen[1:]), self.side.votes, self.sighting.keyframe, depth_shift, range_m, self.spread_m
        )

    def take_prediction(self) -> None:
        """After `predict`: stand where the hand should be now."""
        poses, values, _ = self._prior.mean
        self.hand = Articulation(*within_limits(poses[0], values), self.hand.chirality)

    def update(
        self, views: Views, sighting: Sighting, claim: Claim, other_hands: Array, other_sides: Collection[Side]
    ) -> bool:
        """Fit the hand. A fit that is rejected changes nothing."""
        side, times_ns = self.side.voted(sighting.side_vote, other_sides), views.times_ns
        chirality = side.chirality
        goes_on = self._filter is not None and not self._is_stale and chirality == self.hand.chirality
        track = self._filter if self._filter and goes_on else self._new_filter(views, sighting, chirality)
        expects_depth = views.depth is not None and self._was_measured
        track.held, prior = self._held(views.depth is not None, expects_depth), None
        if goes_on:
            prior = self._prior
            prior.held[:VALUES] = track.held
        unknown_bias = 0.0 if expects_depth else track.belief.covariance[VALUES - 1, VALUES - 1]
        loose_prior = partial(track.predict, times_ns, RESTART_JUMP)
        evidence = Evidence.of(sighting, chirality, self._predicted if goes_on else NO_POINTS, float(unknown_bias))
        estimate = estimate_hand(
            prior, loose_prior, evidence, sighting.landmarks.carried, views.pixels, claim, other_hands
        )
        if estimate is None or not _is_plausible(estimate, views, other_hands, self._filter is None):
            return False
        if self._filter is None and views.lit and not sighting.in_color and estimate.hidden.mean() > 0.5:
            return False  # colour denies it, and depth shows too little of it to insist
        track.held = self._held(estimate.measured, expects_depth)
        self._was_measured = estimate.measured if views.depth else self._was_measured
        self._has_range |= estimate.measured
        track.correct(
            times_ns, estimate.fit.state, estimate.fit.system, RESTART_JUMP if estimate.restarted else NO_JUMP
        )
        share_s = min(self.life.unseen_s(views.time_ns), MAX_SHARE_S)
        self._seen_s, self._measured_s = self._seen_s + share_s, self._measured_s + share_s * estimate.measured
        self._filter, self._is_stale, self.side, self.sighting = track, False, side, sighting
        self._hidden, self._joint_confidences = estimate.hidden, estimate.joint_confidences
        self._place(track.belief.state, chirality, views.time_ns)
        self._offsets = landmark_offsets(views.camera.projection, sighting.landmarks.points, self.hand.joints)
        self.life.seen(views.time_ns, sighting.landmarks.presence)
        return True

    def miss(self, time_ns: int, reason: LossReason) -> None:
        self._place(self._prior.mean, self.hand.chirality, time_ns)
        is_unsure = self._fit_error_m > UNSURE_SHARE * math.hypot(*self.hand.joints[9])
        self.life.missed(time_ns, reason, -1 if is_unsure else PREDICTION_S)

    def rebase(self, new_from_old: Array) -> None:
        if self._filter is not None:
            self._filter.rebase(new_from_old)
            self.hand = self.hand.moved(new_from_old)

    def report(self, time_ns: int, world_from_camera: Array | None) -> HandPose | None:
        status = self.life.report()
        if status is None or self._filter is None:
            return None
        hand, velocities, seen = self.hand, self._velocities, self.life.state is State.TRACKED
        if world_from_camera is not None:
            hand, velocities = hand.moved(world_from_camera), velocities @ world_from_camera[:3, :3].T
        pinch, grab = gestures.strengths(self.hand)
        return HandPose(
            *status,
            self.error_m,
            hand,
            velocities,
            self._joint_confidences if seen else self._joint_confidences * self.life.confidence,
            self._hidden if seen else np.ones(JOINTS, bool),
            self.length_known,
            pinch,
            self._pinch.update(pinch, time_ns) and self.life.alive,
            grab,
            self._grab.update(grab, time_ns) and self.life.alive,
        )

    def _held(self, learns_size: bool, learns_biases: bool) -> Array:
        """Colour alone shows a hand's proportions, but neither its size nor how the landmarks' depths err."""
        learns_size = learns_size and not self.length_known
        return held_flags(not learns_size, not learns_size and self._seen_s >= LEARNING_S, not learns_biases)

    def _new_filter(self, views: Views, sighting: Sighting, chirality: float) -> Filter:
        """A hand that turns out to be of the other side keeps its shape."""
        shape, spread = self._shape, self._shape_spread
        if self._filter is not None and not self._is_stale:
            belief = self._filter.belief
            shape, spread = self.hand.shape, np.sqrt(belief.covariance.diagonal()[FIRST_SHAPE:UNKNOWNS])
        return new_filter(
            views.time_ns, palm_pose(sighting.landmarks.points, chirality, shape[0], views.pixels), shape, spread
        )

    def _place(self, state: Estimate, chirality: float, time_ns: int) -> None:
        assert self._filter is not None
        belief, elapsed_s = self._filter.belief, self._filter.elapsed_s(time_ns)
        hand, self._velocities, error_m = summarised(state, belief, self._filter.motion, elapsed_s, chirality)
        self.hand = Articulation(*hand, chirality)
        depth = None if self.sighting.in_color else self.sighting.depth
        model_m = np.interp(depth.range_m, SHARP_DEPTH_M, DEPTH_ALONE_ERROR_M) if depth else MODEL_ERROR_M
        size_doubt = 0.0 if self._has_range else SIZE_DOUBT * (1 - self.sighting.landmarks.presence)
        self._fit_error_m = math.hypot(error_m, model_m)
        self.error_m = math.hypot(self._fit_error_m, size_doubt * float(hand[0][2, 3]))


def _is_plausible(estimate: HandEstimate, views: Views, other_hands: Array, is_new: bool) -> bool:
    """A crop that has slid onto another hand gives a sighting that depth shows to be behind that one."""
    behind_another = len(other_hands) > 0 and views.depth is not None and estimate.hidden.mean() > MOSTLY_HIDDEN
    return estimate.surprise < GATE and (not behind_another or (estimate.measured and not is_new))
