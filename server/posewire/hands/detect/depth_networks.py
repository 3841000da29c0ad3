"""Hands from depth alone: Posewire's own detector, and its joint network on a metric crop."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.features import DEPTH_CHANNELS, depth_features, network_camera, resample_depth
from posewire.frames.view import measured_point
from posewire.frames.views import Pixels, Views
from posewire.geometry.camera import Camera, square_camera
from posewire.geometry.matrices import paste
from posewire.geometry.rigid import looking_at
from posewire.geometry.vectors import (
    Projection,
    centroid,
    clamp,
    column,
    dot,
    move,
    norm,
    pixels_per_metre,
    put,
    ramp,
    row,
    sigmoid,
    sub,
    times,
    unit,
    unproject,
)
from posewire.hands.detect.landmarks import Crop, Landmarks, as_landmarks, crop_around
from posewire.hands.model.skeleton import JOINTS
from posewire.inference.runtime import Runtime

CROP_PX = 64
CUBE_M = 0.26
DETECTOR_PIXELS = 160 * 128
DETECTOR_STRIDE_PX = 4
MIN_DETECTOR_SCORE = 0.35
OFFSET_UNIT_M = 0.05
SHARP_DEPTH_M = (0.5, 0.7)  # depth cameras show fingers up to the first range, and only a mitten past the second
JOINT_NOISE_M = (0.007, 0.011)  # at those ranges
VOTE_WEIGHT = 0.1  # of earlier frames' votes, which repeat each other
SURE_SIDE = 2.0  # log odds past which the mirror is not tried


class DepthJoints(NamedTuple):
    joints: Array  # in the main camera's frame, at the depth image's time
    landmarks: Landmarks  # the same, as the main image would show them
    range_m: float  # to their mean


@leaf
def joint_noise_m(range_m: float) -> float:
    return JOINT_NOISE_M[0] + ramp(range_m, *SHARP_DEPTH_M) * (JOINT_NOISE_M[1] - JOINT_NOISE_M[0])


def crop_camera(range_m: float, side_px: int = CROP_PX, side_m: float = CUBE_M) -> Camera:
    """A camera whose image spans `side_m` at `range_m`."""
    return square_camera(side_px, side_px * range_m / side_m)


@kernel
def crop_features(depth: Array, range_m: float) -> Array:
    """The usual depth channels inside the cube, then each pixel's z, x and y within it.

    z takes the place of a pixel's size, which is the same in every crop.
    """
    inside, features = depth.copy(), np.empty((DEPTH_CHANNELS + 2, CROP_PX, CROP_PX), np.float32)
    for y, x in np.ndindex(depth.shape):
        offset = (float(depth[y, x]) - range_m) / (CUBE_M / 2)
        inside[y, x] *= abs(offset) < 1
        features[-3, y, x] = 2 * clamp(offset, -1.2, 1.2) * (depth[y, x] > 0)
        features[-2, y, x], features[-1, y, x] = 2 * x / (CROP_PX - 1) - 1, 2 * y / (CROP_PX - 1) - 1
    usual = depth_features(inside, CROP_PX * range_m / CUBE_M)
    for channel in range(DEPTH_CHANNELS - 1):
        paste(features[channel], usual[channel])
    return features


def depth_crop(points: Array, range_m: float, side_votes: float) -> Crop:
    """Around a hand's landmarks."""
    return Crop(*_around(points), range_m, side_votes)


@leaf
def _around(points: Array) -> tuple[float, float, float, float]:
    (x, y, _), (up_x, up_y, _) = centroid(points), sub(row(points, 9), row(points, 0))
    return x, y, crop_around(points)[2], math.atan2(up_x, -up_y)


def nearest_readings(depth: Array) -> Array:
    """Per detector cell, the nearest depth around it, from which the network measures the hand's middle."""
    nearest = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), np.ones((5, 5), np.uint8))
    return nearest[DETECTOR_STRIDE_PX // 2 :: DETECTOR_STRIDE_PX, DETECTOR_STRIDE_PX // 2 :: DETECTOR_STRIDE_PX]


class DepthHandDetector:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def detect(self, views: Views) -> list[Crop]:
        """Crops, best first."""
        camera = network_camera(views.camera, DETECTOR_PIXELS)
        depth = resample_depth(views.registered, camera)
        middle, mask, up_x, up_y, behind = self._runtime.network("depth_hand_detector").run(
            depth_features(depth, float(camera.fx))[None]
        )[0][0]
        nearest, crops = nearest_readings(depth), []
        peaks = (middle == cv2.dilate(middle, None)) & (
            middle > math.log(MIN_DETECTOR_SCORE / (1 - MIN_DETECTOR_SCORE))
        )
        peaks &= (cv2.dilate(mask, None) > 0) & (nearest > CUBE_M / 2) & (nearest < 3)
        for y, x in sorted(np.argwhere(peaks), key=lambda cell: -middle[cell[0], cell[1]]):
            z = float(nearest[y, x] + OFFSET_UNIT_M * behind[y, x].clip(0, 3))
            point = np.array(
                unproject(camera.projection, (x + 0.5) * DETECTOR_STRIDE_PX, (y + 0.5) * DETECTOR_STRIDE_PX, z)
            )
            u, v = views.camera.project(point)
            angle = math.atan2(up_x[y, x], -up_y[y, x])
            crops.append(
                Crop(
                    u,
                    v,
                    CUBE_M * pixels_per_metre(views.camera.projection, tuple(point)),
                    angle,
                    float(np.linalg.norm(point)),
                )
            )
        return crops


class DepthJointNetwork:
    """It knows right hands, and says whether it sees one; a left hand is looked at in a mirror."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def look(self, views: Views, crop: Crop) -> DepthJoints:
        """If the side is in doubt, the other is tried too, on its own crop: a crop favours the pose that it fits."""
        chirality, prior = math.copysign(1, crop.side_votes), VOTE_WEIGHT * abs(crop.side_votes)
        odds, seen = self._look_as(views.pixels, crop, chirality)
        if odds + prior > SURE_SIDE or seen.landmarks.presence < 0.5:
            return seen
        other = self._look_as(views.pixels, crop, -chirality)[1]
        other_odds, other = self._look_as(
            views.pixels, depth_crop(other.landmarks.points, other.range_m, 0), -chirality
        )
        odds = (odds - other_odds) / 2
        best = seen if odds + abs(crop.side_votes) > 0 else other  # the track keeps its side until it is outvoted
        return best._replace(landmarks=best.landmarks._replace(right_handedness=sigmoid(chirality * odds)))

    def _look_as(self, pixels: Pixels, crop: Crop, chirality: float) -> tuple[float, DepthJoints]:
        """Also returns the log odds that the hand is of that side."""
        place = float(crop.x), float(crop.y), float(crop.range_m), float(crop.angle)
        main_from_middle, features = _cut(pixels, *place, chirality)
        output = self._runtime.network("depth_hand_joints").run(features)[0]
        joints, points, range_m, odds, probabilities = _read(output, main_from_middle, chirality, pixels.projection)
        return odds, DepthJoints(joints, Landmarks(points, *probabilities), range_m)


@kernel
def _read(
    output: Array, main_from_middle: Array, chirality: float, projection: Projection
) -> tuple[Array, Array, float, float, tuple[float, float]]:
    """The joints, the same as landmarks, their range, the log odds of that side, and the landmarks' probabilities."""
    joints, in_cube = np.empty((JOINTS, 3)), output[0, : 3 * JOINTS].reshape(JOINTS, 3)
    for joint in range(JOINTS):
        x, y, z = times(row(in_cube, joint), CUBE_M / 2)
        put(joints, joint, move(main_from_middle, (chirality * x, y, z)))
    presence, odds = sigmoid(1.0 * output[0, -2]), 1.0 * output[0, -1]
    return joints, as_landmarks(projection, joints), norm(centroid(joints)), odds, (presence, sigmoid(chirality * odds))


@kernel
def _cut(pixels: Pixels, u: float, v: float, range_m: float, angle: float, chirality: float) -> tuple[Array, Array]:
    """The cube's pose, and the network's input for it.

    That is depth as `crop_camera` would see it from the depth camera, turned to face the hand. So the image's edges
    look like its middle.
    """
    lens, middle = pixels.depth_lens, times(unit(unproject(pixels.projection, u, v, 1.0)), range_m)
    cube = looking_at(lens.origin, middle, (math.sin(angle), -math.cos(angle), 0.0))
    range_m, forward = clamp(norm(sub(middle, lens.origin)), CUBE_M / 2, 3.0), column(cube, 2)
    cube[0, 3], cube[1, 3], cube[2, 3] = move(cube, (0.0, 0.0, range_m))
    crop, step, half = np.zeros((CROP_PX, CROP_PX), np.float32), CUBE_M / CROP_PX, (CROP_PX - 1) / 2
    for y, x in np.ndindex(crop.shape):
        seen = measured_point(pixels.depth, lens, move(cube, (chirality * (x - half) * step, (y - half) * step, 0.0)))
        if seen[2] > 0:
            crop[y, x] = dot(forward, sub(seen, lens.origin))
    return cube, crop_features(crop, range_m).reshape(1, -1, CROP_PX, CROP_PX)
