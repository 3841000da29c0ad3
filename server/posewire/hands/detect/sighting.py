"""What passes between the networks and the tracks: a hand as it is expected, and as it is seen."""

import math
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array
from posewire.hands.detect.depth_networks import DepthJoints
from posewire.hands.detect.landmarks import Landmarks
from posewire.hands.detect.tracking_network import Patch
from posewire.hands.model.skeleton import JOINTS

NO_DOUBTS = np.ones(JOINTS)


class Review(NamedTuple):
    """A look by the referee that runs beside the frame path."""

    followed: Landmarks  # what the tracking network gave for that frame
    patch: Patch
    time_s: float
    verdict: Future[Landmarks]


class Keyframe(NamedTuple):
    """How a hand looked when the referee last read it, and what has happened since."""

    grey: Array
    marked: Array  # the landmarks' places in that patch
    variance: float  # of that reading, in hand spans²
    followed_s: float
    drift: float = 0.0  # the variance of the landmarks, summed over time
    refused_s: float = -math.inf  # when the referee last saw no hand
    review: Review | None = None


class Sighting(NamedTuple):
    landmarks: Landmarks  # from colour if that shows the hand, and else from depth
    keyframe: Keyframe | None = None  # if they are from colour
    color_doubts: Array = NO_DOUBTS  # what the colour landmarks' usual noise is multiplied by
    depth: DepthJoints | None = None
    depth_weight: float = 0.0  # the depth network's precision, as a share of its usual

    @classmethod
    def in_depth(cls, depth: DepthJoints) -> Sighting:
        return cls(depth.landmarks, depth=depth, depth_weight=1.0)

    @property
    def in_color(self) -> bool:
        return self.keyframe is not None

    @property
    def side_vote(self) -> float:
        voter = self.depth if self.depth is not None and self.depth_weight > 0.5 else self
        return 0.0 if self.landmarks.carried else voter.landmarks.side_vote


class Prediction(NamedTuple):
    """A tracked hand, where it should be now."""

    landmarks: Landmarks
    side_votes: float
    keyframe: Keyframe | None
    depth_shift_px: Array  # to where it should be at the depth image's time
    range_m: float  # at that time
    spread_m: float  # how far off it may be, across the line of sight
