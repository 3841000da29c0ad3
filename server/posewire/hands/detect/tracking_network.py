"""Posewire's tracking network: from optical flow and the filter's prediction, where a hand's landmarks are now."""

import math
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.view import ColorView
from posewire.geometry.vectors import Projection, clamp, project, put, rotate, sigmoid
from posewire.hands.detect.flow import PATCH_PX, flow_features
from posewire.hands.detect.landmarks import crop_around, crop_rays, from_crop, in_crop, span_px
from posewire.hands.model.skeleton import JOINTS
from posewire.inference.runtime import Runtime


class Patch(NamedTuple):
    """A small grey crop. Places run from −1 to 1 across it, and heights are in halves of its side too."""

    grey: Array
    projection: Projection
    rays: Array  # of its places
    side: float  # in the image's pixels
    own_places: Array  # of the landmarks that it was cut around

    @classmethod
    def around(cls, view: ColorView, points: Array) -> Patch:
        return cls(*_cut(view.rgb, view.camera.projection, points))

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

    def follow(self, before: Array, marked: Array, view: ColorView, expected: Array) -> Reading:
        """`before` is the grey of an earlier patch, and `marked` holds the landmarks' places in it."""
        patch = Patch.around(view, expected)
        output = self._network.run(flow_features(before, marked, patch.grey, patch.own_places))[0]
        return Reading(*_read(output[0], patch.projection, patch.rays, patch.side))


@kernel
def _cut(rgb: Array, projection: Projection, points: Array) -> tuple[Array, Projection, Array, float, Array]:
    """The fields of a Patch. Sampling its grey straight from the image is several times quicker than a warp."""
    x, y, side, angle = crop_around(points)
    rays, grey = crop_rays(projection, x, y, side / 2, angle, 0.0), np.empty((PATCH_PX, PATCH_PX), np.uint8)
    apart = max(1.0, round(side / PATCH_PX / 2))  # so that a large hand is not aliased
    us, vs = np.empty(PATCH_PX), np.empty(PATCH_PX)
    for line in range(PATCH_PX):
        for i in range(PATCH_PX):
            place = (2 * i + 1) / PATCH_PX - 1, (2 * line + 1) / PATCH_PX - 1, 1.0
            us[i], vs[i] = project(projection, rotate(rays, place))
        _sample_line(grey[line], rgb, us, vs, apart)
    return grey, projection, rays, side, _places(projection, rays, side, points)


@leaf
def _sample_line(line: Array, rgb: Array, us: Array, vs: Array, apart: float) -> None:
    """Between four pixels, so far `apart`. The image's edge is repeated beyond it."""
    last_u, last_v = rgb.shape[1] - 1.0, rgb.shape[0] - 1.0
    for i in range(len(line)):
        u, v = clamp(us[i] - (apart - 1) / 2, 0.0, last_u), clamp(vs[i] - (apart - 1) / 2, 0.0, last_v)
        left, top = np.uint64(u), np.uint64(v)
        right, bottom = np.uint64(min(u + apart, last_u)), np.uint64(min(v + apart, last_v))
        across, down = (u - left + (apart - 1) / 2) / apart, (v - top + (apart - 1) / 2) / apart
        upper = (1 - across) * _level(rgb, top, left) + across * _level(rgb, top, right)
        lower = (1 - across) * _level(rgb, bottom, left) + across * _level(rgb, bottom, right)
        line[i] = ((1 - down) * upper + down * lower) / 4 + 0.5


@leaf
def _level(rgb: Array, y: np.uint64, x: np.uint64) -> int:
    """Four times the grey."""
    return int(rgb[y, x, 0]) + 2 * int(rgb[y, x, 1]) + int(rgb[y, x, 2])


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
