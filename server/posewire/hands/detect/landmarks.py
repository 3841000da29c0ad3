"""Google's landmark network: 21 points from an upright square crop around a hand."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.view import ColorView
from posewire.geometry.camera import Camera
from posewire.geometry.vectors import (
    Projection,
    centroid,
    column,
    cross,
    dot,
    norm,
    pixels_per_metre,
    project,
    project_all,
    put,
    rotate,
    row,
    sub,
    times,
    unit,
    unproject,
)
from posewire.inference.runtime import Runtime

CROP_PX = 224
CROP_JOINTS = (0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18)
CROP_SCALE, CROP_SHIFT = 2.0, 0.1
SPAN_M = 0.09  # about what `span_px` measures
FOREARM_SPANS, FOREARM_WIDTH = 6.0, (0.75, 0.3)  # its length; its half-width at the wrist, and how that grows
MAX_VOTE = 3.0
DEPTH_SCALE = 0.4  # the network's z comes shrunk by this, against its x and y


class Crop(NamedTuple):
    """A square in the image, turned so that the fingers point up."""

    x: float
    y: float
    side: float
    angle: float  # of the crop's x axis, clockwise in the image
    # Only the depth network needs these: how far the hand's middle is, and the log odds so far of a right hand.
    range_m: float = 0.0
    side_votes: float = 0.0

    def rays(self, camera: Camera, side_px: int) -> Array:
        """The matrix that takes the crop's pixels to rays. It is that of a pinhole that faces the crop's middle."""
        return crop_rays(camera.projection, float(self.x), float(self.y), self.side / side_px, self.angle, side_px / 2)


class Cutout(NamedTuple):
    """A crop's pixels, with what it takes to place a network's result in the image."""

    rgb: Array
    projection: Projection
    rays: Array
    side: float  # in the image's pixels

    @classmethod
    def of(cls, view: ColorView, crop: Crop, side_px: int) -> Cutout:
        rays = crop.rays(view.camera, side_px)
        return cls(cut_crop(view, rays, side_px), view.camera.projection, rays, float(crop.side))


class Landmarks(NamedTuple):
    points: Array  # 21 × (u, v, distance beyond the wrist), all in the image's pixels
    presence: float
    right_handedness: float
    carried: bool = False  # followed from an earlier reading, so it says nothing new about the side

    @property
    def side_vote(self) -> float:
        """Log odds of a right hand, capped because successive frames repeat the same mistake."""
        odds = (self.right_handedness + 1e-6) / (1 + 1e-6 - self.right_handedness)
        return min(MAX_VOTE, max(-MAX_VOTE, math.log(odds)))

    def next_crop(self) -> Crop:
        return Crop(*crop_around(self.points))

    def separation(self, other: Landmarks) -> float:
        """The mean distance between like joints, in hand spans."""
        return separation(self.points, other.points)


@leaf
def span_px(points: Array) -> float:
    """The longest way from the wrist to a knuckle, in depth too: a size that does not depend on the pose."""
    longest = 1.0
    for knuckle in (5, 9, 13):
        x, y, z = (
            points[knuckle, 0] - points[0, 0],
            points[knuckle, 1] - points[0, 1],
            points[knuckle, 2] - points[0, 2],
        )
        longest = max(longest, math.sqrt(x * x + y * y + z * z))
    return max(longest, 1.5 * math.hypot(points[5, 0] - points[17, 0], points[5, 1] - points[17, 1]))


@kernel
def shifted(points: Array, pixels: Array) -> Array:
    moved = points.copy()
    for joint in range(len(points)):
        moved[joint, 0], moved[joint, 1] = points[joint, 0] + pixels[joint, 0], points[joint, 1] + pixels[joint, 1]
    return moved


@leaf
def on_forearm(points: Array, u: float, v: float, from_spans: float) -> bool:
    """Whether the pixel lies in the wedge behind the hand's wrist, where its arm may be."""
    span, (x, y, _) = span_px(points), unit((points[0, 0] - points[9, 0], points[0, 1] - points[9, 1], 0.0))
    du, dv = (u - points[0, 0]) / span, (v - points[0, 1]) / span
    along = x * du + y * dv
    return from_spans < along < FOREARM_SPANS and abs(x * dv - y * du) < FOREARM_WIDTH[0] + FOREARM_WIDTH[1] * along


@leaf
def separation(a: Array, b: Array) -> float:
    total = 0.0
    for joint in range(len(a)):
        total += math.hypot(a[joint, 0] - b[joint, 0], a[joint, 1] - b[joint, 1])
    return total / len(a) / max(span_px(a), span_px(b))


@leaf
def crop_around(points: Array) -> tuple[float, float, float, float]:
    up_x = (points[5, 0] + points[13, 0]) / 4 + points[9, 0] / 2 - points[0, 0]
    up_y = (points[5, 1] + points[13, 1]) / 4 + points[9, 1] / 2 - points[0, 1]
    angle = math.atan2(up_x, -up_y)
    cosine, sine = math.cos(angle), math.sin(angle)
    left = top = math.inf
    right = bottom = -math.inf
    for joint in CROP_JOINTS:
        x, y = cosine * points[joint, 0] + sine * points[joint, 1], cosine * points[joint, 1] - sine * points[joint, 0]
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    x, y = (left + right) / 2, (top + bottom) / 2 - CROP_SHIFT * (bottom - top)
    return cosine * x - sine * y, sine * x + cosine * y, CROP_SCALE * max(right - left, bottom - top, 4.0), angle


@kernel
def crop_rays(projection: Projection, x: float, y: float, scale: float, angle: float, middle_px: float) -> Array:
    """`scale` is the image's pixels for each of the crop's."""
    cosine, sine, forward = math.cos(angle), math.sin(angle), unit(unproject(projection, x, y, 1.0))
    across = sub(unit(unproject(projection, x + cosine, y + sine, 1.0)), forward)
    down = sub(unit(unproject(projection, x - sine, y + cosine, 1.0)), forward)
    step = scale * math.sqrt(norm(cross(across, down)))
    right = times(unit(cross(down, forward)), step)
    down, matrix = cross(forward, right), np.empty((3, 3))
    for i in range(3):
        put(matrix, i, (right[i], down[i], forward[i] - middle_px * (right[i] + down[i])))
    return matrix


@kernel
def from_crop(projection: Projection, rays: Array, points: Array, heights: Array, scale: float) -> Array:
    """Landmarks in the image, from their pixels in a crop and the last column of `heights` times `scale`."""
    marks = np.empty((len(points), 3))
    for i in range(len(points)):
        u, v = project(projection, rotate(rays, (points[i, 0] * 1.0, points[i, 1] * 1.0, 1.0)))
        put(marks, i, (u, v, heights[i, 2] * scale))
    return marks


@kernel
def in_crop(projection: Projection, rays: Array, points: Array) -> Array:
    """The inverse of `from_crop`, by Cramer's rule."""
    right, down, corner = column(rays, 0), column(rays, 1), column(rays, 2)
    pixels = np.empty((len(points), 2), np.float32)
    for i in range(len(points)):
        ray = unproject(projection, points[i, 0], points[i, 1], 1.0)
        scale = 1 / dot(ray, cross(right, down))
        pixels[i, 0], pixels[i, 1] = scale * dot(ray, cross(down, corner)), scale * dot(ray, cross(corner, right))
    return pixels


@kernel
def as_landmarks(projection: Projection, joints: Array) -> Array:
    """The points that a faultless network would give."""
    middle, pixels, points = centroid(joints), project_all(projection, joints), np.empty((len(joints), 3))
    along = times(unit(middle), pixels_per_metre(projection, middle))
    for joint in range(len(joints)):
        put(points, joint, (pixels[joint, 0], pixels[joint, 1], dot(sub(row(joints, joint), row(joints, 0)), along)))
    return points


def cut_crop(view: ColorView, rays: Array, side_px: int) -> Array:
    return view.cut(rays, (side_px, side_px), cv2.BORDER_REPLICATE)


def crop_pixels(view: ColorView, crop: Crop) -> Array:
    return as_input(Cutout.of(view, crop, CROP_PX).rgb)


@kernel
def as_input(rgb: Array) -> Array:
    """A batch of one image, from 0 to 1."""
    levels, image = rgb.ravel(), np.empty(rgb.size, np.float32)
    for i in range(len(image)):
        image[i] = np.float32(levels[i]) * np.float32(1 / 255)
    return image.reshape(1, rgb.shape[0], rgb.shape[1], 3)


class LandmarkNetwork:
    def __init__(self, runtime: Runtime) -> None:
        self._network = runtime.network("hand_landmarks")

    def look(self, view: ColorView, crop: Crop) -> Landmarks:
        return self.read(Cutout.of(view, crop, CROP_PX))

    def read(self, cutout: Cutout) -> Landmarks:
        raw, presence, right_handedness = self._network.run(as_input(cutout.rgb))[:3]
        raw = raw.reshape(21, 3)
        points = from_crop(cutout.projection, cutout.rays, raw, raw, cutout.side / CROP_PX / DEPTH_SCALE)
        return Landmarks(points, presence.item(), right_handedness.item())
