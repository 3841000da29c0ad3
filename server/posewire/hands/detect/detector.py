"""Posewire's hand detector: where in a colour or grey image to crop for the landmark networks."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.view import ColorView
from posewire.geometry.vectors import sigmoid
from posewire.hands.detect.landmarks import Crop
from posewire.inference.runtime import Runtime

INPUT_PIXELS = 256 * 192
BLOCK_PX = 32  # the input's sides are multiples of this, for which the image is stretched a little
STRIDE_PX = 8
UNIT_SIDE_PX = 64.0
MIN_SCORE = 0.2


class Candidate(NamedTuple):
    score: float
    crop: Crop


class HandDetector:
    def __init__(self, runtime: Runtime) -> None:
        self._network = runtime.network("hand_detector")

    def detect(self, view: ColorView, in_grey: bool) -> list[Candidate]:
        """Best first. In grey it goes by shape alone, which finds more gloves and is not misled by warm colours."""
        sides = view.camera.width, view.camera.height
        blocks = math.sqrt(INPUT_PIXELS / math.prod(sides)) / BLOCK_PX
        width, height = (BLOCK_PX * min(32, max(1, round(side * blocks))) for side in sides)
        planes = _halved_planes(cv2.resize(view.rgb, (2 * width, 2 * height)))
        if in_grey:
            planes[:] = planes.mean(axis=1, keepdims=True)
        maps = self._network.run(planes)[0][0]
        peaks = _peaks(maps, sides[0] / width, sides[1] / height)
        return [Candidate(score, Crop(*crop)) for score, *crop in sorted(peaks.tolist(), reverse=True)]


@kernel
def _halved_planes(rgb: Array) -> Array:
    """A batch of one image, from 0 to 1."""
    planes = np.empty((1, 3, rgb.shape[0] // 2, rgb.shape[1] // 2), np.float32)
    sums = np.empty(3 * rgb.shape[1], np.uint16)
    for y in range(planes.shape[2]):
        upper, lower = rgb[2 * y].ravel(), rgb[2 * y + 1].ravel()
        for i in range(len(sums)):
            sums[i] = np.uint16(upper[i]) + lower[i]
        for channel in range(3):
            for x in range(planes.shape[3]):
                planes[0, channel, y, x] = (sums[6 * x + channel] + sums[6 * x + channel + 3]) * np.float32(1 / 1020)
    return planes


@kernel
def _peaks(maps: Array, scale_x: float, scale_y: float) -> Array:
    """Rows of a score and a crop."""
    odds, found, count = maps[0], np.empty((maps[0].size, 5)), 0
    for y, x in np.ndindex(odds.shape):
        score = sigmoid(1.0 * odds[y, x])
        if score > MIN_SCORE and odds[y, x] == odds[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2].max():
            side = UNIT_SIDE_PX * math.exp(maps[3, y, x])
            found[count, 0], found[count, 3] = score, side * math.sqrt(scale_x * scale_y)
            found[count, 1] = ((x + 0.5) * STRIDE_PX + maps[1, y, x] * side / 2) * scale_x
            found[count, 2] = ((y + 0.5) * STRIDE_PX + maps[2, y, x] * side / 2) * scale_y
            found[count, 4] = math.atan2(maps[4, y, x] * scale_x, -maps[5, y, x] * scale_y)
            count += 1
    return found[:count]
