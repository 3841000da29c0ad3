"""Optical flow from a hand's earlier crop to its present one, in the form that the tracking network reads."""

import math

import cv2
import numpy as np

from posewire.compiled import Array, kernel
from posewire.hands.model.skeleton import JOINTS

PATCH_PX = 80
WINDOW_PX, PYRAMID_LEVELS = 11, 2
TEXTURE_REACH_PX = 3
# For each landmark: x, y and z before; x and y as expected, and by the flow; then how far the flow can be trusted.
FEATURE_PARTS = (3, 2, 2, 5)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)


def flow_features(before: Array, marked: Array, after: Array, expected: Array) -> Array:
    """A batch of one. The patches are grey, and places run from −1 to 1 across each."""
    start, guess = _in_pixels(marked, expected)
    ends, found, residuals = cv2.calcOpticalFlowPyrLK(
        before, after, start, guess, None, None, (WINDOW_PX,) * 2, PYRAMID_LEVELS, _STOP, cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    return _features(before, marked, expected, start, ends, found, residuals)


@kernel
def _in_pixels(marked: Array, expected: Array) -> tuple[Array, Array]:
    start, guess = np.empty((JOINTS, 2), np.float32), np.empty((JOINTS, 2), np.float32)
    for index in np.ndindex(start.shape):
        for pixels, places in ((start, marked), (guess, expected)):
            pixels[index] = (places[index] + 1) * PATCH_PX / 2 - 0.5
    return start, guess


@kernel
def _features(
    before: Array, marked: Array, expected: Array, start: Array, ends: Array, found: Array, residuals: Array
) -> Array:
    """Flow is sure only across an edge, so each landmark also gets the structure tensor of its window."""
    features = np.zeros((1, JOINTS, sum(FEATURE_PARTS)), np.float32)
    for joint in range(JOINTS):
        own, is_found = features[0, joint], found[joint, 0] > 0
        for axis in range(2):
            own[axis], own[3 + axis] = marked[joint, axis], expected[joint, axis]
            own[5 + axis] = (ends[joint, axis] + 0.5) * 2 / PATCH_PX - 1 if is_found else expected[joint, axis]
        xx, xy, yy = _structure(before, round(start[joint, 0]), round(start[joint, 1]))
        contrast = xx + yy + 1
        own[2], own[7], own[8] = marked[joint, 2], is_found, math.log(contrast) / 3 - 1
        own[9], own[10] = (xx - yy) / contrast, 2 * xy / contrast
        own[11] = math.log(0.05 + residuals[joint, 0] / math.sqrt(contrast)) if is_found else 0.0
    return features


@kernel
def _structure(patch: Array, u: int, v: int) -> tuple[float, float, float]:
    xx, xy, yy, reach = 0.0, 0.0, 0.0, TEXTURE_REACH_PX
    for y in range(max(1, v - reach), min(PATCH_PX - 1, v + reach + 1)):
        for x in range(max(1, u - reach), min(PATCH_PX - 1, u + reach + 1)):
            dx, dy = (1.0 * patch[y, x + 1] - patch[y, x - 1]) / 2, (1.0 * patch[y + 1, x] - patch[y - 1, x]) / 2
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    count = (2 * reach + 1) ** 2
    return xx / count, xy / count, yy / count
