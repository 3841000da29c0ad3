"""Posewire's tracking network: from optical flow and the filter's prediction, where a hand's landmarks are now."""

import math
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.view import ColorView
from posewire.geometry.vectors import Projection, put, row, sigmoid
from posewire.hands.detect.flow import PATCH_PX, flow_features
from posewire.hands.detect.landmarks import Crop, Cutout, Landmarks, from_crop, in_crop, span_px
from posewire.hands.model.skeleton import JOINTS
from posewire.inference.runtime import Runtime

ALIASING = 2.0  # a crop with more of the image's pixels than this for each of its own is cut larger, and halved


class Patch(NamedTuple):
    """A small grey crop. Places run from −1 to 1 across it, and heights are in halves of its side too."""

    grey: Array
    projection: Projection
    rays: Array  # of its places
    side: float  # in the image's pixels

    @classmethod
    def of(cls, view: ColorView, crop: Crop) -> Patch:
        rgb, projection, rays, side = Cutout.of(view, crop, PATCH_PX * (1 + (crop.side > ALIASING * PATCH_PX)))
        grey, rays = _shrunk(rgb, rays)
        return cls(grey, projection, rays, side)

    def places(self, points: Array) -> Array:
        return _places(self.projection, self.rays, self.side, points)


class Reading(NamedTuple):
    points: Array  # as in Landmarks
    errors: Array  # expected for each landmark, in hand spans
    mean_error: float
    presence: float


class TrackingNetwork:
    def __init__(self, runtime: Runtime) -> None:
        self._network = runtime.network("hand_tracker")

    def follow(self, before: Array, marked: Array, view: ColorView, expected: Landmarks) -> Reading:
        """`before` is the grey of an earlier patch, and `marked` holds the landmarks' places in it."""
        patch = Patch.of(view, expected.next_crop())
        output = self._network.run(flow_features(before, marked, patch.grey, patch.places(expected.points)))[0]
        return Reading(*_read(output[0], patch.projection, patch.rays, patch.side))


@kernel
def _shrunk(rgb: Array, rays: Array) -> tuple[Array, Array]:
    """The grey patch, and the rays of its places."""
    grey, unit_rays, side = np.empty((PATCH_PX, PATCH_PX), np.uint8), np.empty((3, 3)), len(rgb)
    step = side // PATCH_PX
    for y in range(PATCH_PX):
        upper, lower = rgb[step * y], rgb[step * y + step - 1]
        for x in range(PATCH_PX):
            total, left, right = 8, step * x, step * x + step - 1
            for channel, weight in enumerate((1, 2, 1)):
                total += weight * (0 + upper[left, channel] + upper[right, channel])
                total += weight * (0 + lower[left, channel] + lower[right, channel])
            grey[y, x] = total >> 4
    for i in range(3):
        across, down, corner = row(rays, i)
        put(unit_rays, i, (across * side / 2, down * side / 2, corner + (across + down) * (side - 1) / 2))
    return grey, unit_rays


@kernel
def _places(projection: Projection, rays: Array, side: float, points: Array) -> Array:
    places, across = np.empty((JOINTS, 3), np.float32), in_crop(projection, rays, points)
    for joint in range(JOINTS):
        put(places, joint, (1.0 * across[joint, 0], 1.0 * across[joint, 1], points[joint, 2] * 2 / side))
    return places


@kernel
def _read(output: Array, projection: Projection, rays: Array, side: float) -> tuple[Array, Array, float, float]:
    places = output[: 3 * JOINTS].reshape(JOINTS, 3)
    points, errors = from_crop(projection, rays, places, places, side / 2), np.empty(JOINTS)
    for joint in range(JOINTS):
        errors[joint] = math.exp(output[3 * JOINTS + joint]) * side / 2 / span_px(points)
    return points, errors, errors.mean(), sigmoid(1.0 * output[-1])
