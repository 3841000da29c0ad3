"""Pinch, grab and pointing, all from the fitted hand and so independent of the viewpoint."""

import math

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.geometry.vectors import norm, ramp, row, sub, unit
from posewire.hands.model.kinematics import Articulation
from posewire.hands.model.skeleton import HINGE_AXES, HINGE_JOINTS

PINCH_GAP_M = (0.08, 0.027)  # between the tip joints of an average hand, at strength 0 and 1
GRAB_CURL_RAD = (math.radians(55), math.radians(190))  # a finger's summed bends, at strength 0 and 1
FIST_CURL_RAD = (math.radians(135), math.radians(165))  # likewise; a pinching finger bends by about 120°
PRESS_ABOVE, RELEASE_BELOW = 0.75, 0.55
DEBOUNCE_S = 0.03


def strengths(hand: Articulation) -> tuple[float, float]:
    """Of the pinch and of the grab."""
    return _strengths(hand.joints, hand.angles, hand.scale)


@leaf
def _strengths(joints: Array, angles: Array, scale: float) -> tuple[float, float]:
    """The thumb also lies near the index tip in a fist, where every finger is rolled up; that is no pinch."""
    gap, index, others = norm(sub(row(joints, 4), row(joints, 8))) / scale, 0.0, 0.0
    for angle, joint, axis in zip(angles, HINGE_JOINTS, HINGE_AXES):
        index += angle * (axis == 0 and 5 <= joint <= 8)
        others += angle * (axis == 0 and joint > 8) / 3
    fist = ramp(min(index, others), *FIST_CURL_RAD)
    return ramp(gap, *PINCH_GAP_M) * (1 - fist), ramp((index + 3 * others) / 4, *GRAB_CURL_RAD)


def pointing_ray(hand: Articulation) -> tuple[Array, Array]:
    """From the index knuckle, along the line from the wrist; it stays put while the fingers pinch."""
    return hand.joints[5], _pointing(hand.joints)


@kernel
def _pointing(joints: Array) -> Array:
    return np.array(unit(sub(row(joints, 5), row(joints, 0))))


class Switch:
    """A strength as an on or off state that does not flicker."""

    def __init__(self, press_above: float = PRESS_ABOVE, release_below: float = RELEASE_BELOW) -> None:
        self.on = False
        self._levels = press_above, release_below
        self._differs_since_ns: int | None = None

    def update(self, strength: float, time_ns: int) -> bool:
        if (strength > self._levels[self.on]) == self.on:
            self._differs_since_ns = None
        elif self._differs_since_ns is None:
            self._differs_since_ns = time_ns
        elif (time_ns - self._differs_since_ns) * 1e-9 >= DEBOUNCE_S:
            self.on, self._differs_since_ns = not self.on, None
        return self.on
