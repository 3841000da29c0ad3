"""One image as the trackers want it: through an ideal lens, in metres, and with its own pose and time."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.frame import DepthImage, Image
from posewire.frames.registration import in_metres
from posewire.geometry.camera import Camera
from posewire.geometry.lens_tables import LensTables
from posewire.geometry.vectors import (
    Projection,
    Vector,
    add,
    dot,
    move,
    project,
    put,
    rotate,
    row,
    sub,
    times,
    unit,
    unproject,
)

THUMBNAIL_WIDTH_PX = 64
LEVELS_PER_METRE = 150.0  # of a depth image's thumbnail
MAX_HALVINGS = 6
BLANK_LEVELS = 2.5  # the standard deviation of a thumbnail that shows only noise


class DepthLens(NamedTuple):
    """A depth camera, with its axes and origin in the frame that points are given in."""

    projection: Projection
    apart: bool = False  # or else that frame is its own
    x: Vector = (1.0, 0.0, 0.0)
    y: Vector = (0.0, 1.0, 0.0)
    z: Vector = (0.0, 0.0, 1.0)
    origin: Vector = (0.0, 0.0, 0.0)


class View:
    """Work is done on first use, so an image that no tracker asks for costs nothing."""

    def __init__(self, image: Image, lenses: LensTables | None = None) -> None:
        self._lenses, self._image = lenses or LensTables(), image
        self.time_ns, self.camera = image.time_ns, self._lenses.ideal_camera(image.camera)

    def _rectified(self, pixels: Array, interpolation: int) -> Array:
        if self._image.camera.is_pinhole:
            return pixels if pixels.flags.carray else pixels.copy()  # kernels are compiled for one kind of array
        return cv2.remap(pixels, *self._lenses.rectifying_maps(self._image.camera), interpolation)


class ColorView(View):
    @cached_property
    def rgb(self) -> Array:
        return self._rectified(self._image.pixels, cv2.INTER_LINEAR)

    @property
    def thumbnail(self) -> Array:
        """A tiny copy, for noticing change."""
        return self._summary[0]

    @property
    def is_blank(self) -> bool:
        return self._summary[1] < BLANK_LEVELS

    def copied(self) -> ColorView:
        """For keeping past the frame, since a caller may reuse its buffer."""
        return ColorView(replace(self._image, pixels=self._image.pixels.copy()), self._lenses)

    def reduced(self, scale: float) -> tuple[Array, Camera]:
        """The image and its camera, halved until they can be resampled to `scale` without aliasing."""
        times = min(MAX_HALVINGS, max(0, math.floor(0.45 - math.log2(scale))))
        for done in range(times):
            if done + 1 not in self._halvings:
                size = [max(8, side // 2) for side in self._halvings[done][0].shape[1::-1]]
                halved = cv2.resize(self._halvings[done][0], size, interpolation=cv2.INTER_AREA)
                self._halvings[done + 1] = halved, self.camera.rectified(*size)
        return self._halvings[times]

    def cut(self, ray_from_pixel: Array, size: tuple[int, int], border: int, scale: float = 1.0) -> Array:
        """The image through a virtual pinhole, whose pixel (x, y) looks along `ray_from_pixel` · (x, y, 1).

        `scale` is about how many of its pixels stand for one of the image's, and `border` is one of OpenCV's modes.
        """
        rgb, camera = self.reduced(scale) if scale < 1 else (self.rgb, self.camera)
        if camera.stereographic:
            places = _places(camera.projection, ray_from_pixel, *size)
            return cv2.remap(rgb, places, None, cv2.INTER_LINEAR, borderMode=border)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            rgb, _homography(camera.projection, ray_from_pixel), size, flags=flags, borderMode=border
        )

    @cached_property
    def _summary(self) -> tuple[Array, float]:
        return _shrunk(self.rgb, 1.0)

    @cached_property
    def _halvings(self) -> dict[int, tuple[Array, Camera]]:
        return {0: (self.rgb, self.camera)}


class DepthView(View):
    def __init__(self, image: DepthImage, lenses: LensTables | None = None, main_from_depth: Array | None = None):
        super().__init__(image, lenses)
        self.image, self.main_from_depth = image, main_from_depth

    @cached_property
    def raw_metres(self) -> Array:
        return in_metres(self.image, self._lenses)

    @cached_property
    def metres(self) -> Array:
        """z as float32, with 0 for no reading."""
        return self._rectified(self.raw_metres, cv2.INTER_NEAREST)

    @cached_property
    def lens(self) -> DepthLens:
        lens = DepthLens(self.camera.projection)
        return lens if self.main_from_depth is None else moved_lens(lens, self.main_from_depth)

    @cached_property
    def thumbnail(self) -> Array:
        return _shrunk(self.metres.reshape(*self.metres.shape, 1), LEVELS_PER_METRE)[0]

    @cached_property
    def is_blank(self) -> bool:
        return not self.metres[::8, ::8].any()


@kernel
def _shrunk(pixels: Array, gain: float) -> tuple[Array, float]:
    """An RGB thumbnail, each cell the mean of 16 pixels; and the largest standard deviation of its channels."""
    height, width, channels = pixels.shape
    small = np.empty((max(8, min(256, THUMBNAIL_WIDTH_PX * height // width)), THUMBNAIL_WIDTH_PX, 3), np.uint8)
    rows, columns = _taps(len(small), height), _taps(THUMBNAIL_WIDTH_PX, width)
    sums, squares, step = np.zeros(3), np.zeros(3), np.uint64(min(1, channels - 1))
    for y in range(len(small)):
        for x in range(THUMBNAIL_WIDTH_PX):
            red = green = blue = 0.0
            for down in range(4):
                for across in range(4):
                    v, u = rows[4 * y + down], columns[4 * x + across]
                    red, green, blue = (
                        red + pixels[v, u, 0],
                        green + pixels[v, u, step],
                        blue + pixels[v, u, step + step],
                    )
            for channel, total in enumerate((red, green, blue)):
                level = min(255.0, gain * total / 16 + 0.5)
                small[y, x, channel] = level
                sums[channel], squares[channel] = sums[channel] + level, squares[channel] + level**2
    cells, variance = small.size / 3, 0.0
    for channel in range(3):
        variance = max(variance, squares[channel] / cells - (sums[channel] / cells) ** 2)
    return small, math.sqrt(variance)


@kernel
def _taps(cells: int, side: int) -> Array:
    """Two pairs of neighbouring pixels in each cell."""
    taps = np.empty(4 * cells, np.uint64)
    for tap in range(len(taps)):
        taps[tap] = min(side - 1, max(0, int((tap // 2 + 0.5) * side / (2 * cells) - 0.5) + tap % 2))
    return taps


@kernel
def _homography(pinhole: Projection, ray_from_pixel: Array) -> Array:
    matrix = ray_from_pixel.copy()
    for axis in range(2):
        put(matrix, axis, add(times(row(matrix, axis), pinhole[axis]), times(row(matrix, 2), pinhole[2 + axis])))
    return matrix


@kernel
def _places(projection: Projection, ray_from_pixel: Array, width: int, height: int) -> Array:
    places = np.empty((height, width, 2), np.float32)
    for y in range(height):
        for x in range(width):
            u, v = project(projection, unit(rotate(ray_from_pixel, (float(x), float(y), 1.0))))
            places[y, x, 0], places[y, x, 1] = max(u, -1.0e4), max(v, -1.0e4)
    return places


@leaf
def moved_lens(lens: DepthLens, new_from_old: Array) -> DepthLens:
    axes = rotate(new_from_old, lens.x), rotate(new_from_old, lens.y), rotate(new_from_old, lens.z)
    return DepthLens(lens.projection, True, axes[0], axes[1], axes[2], move(new_from_old, lens.origin))


@leaf
def measured_point(depth: Array, lens: DepthLens, near: Vector) -> Vector:
    """The reading on the pixel that the point `near` falls on. Its z is 0 in a hole and −1 outside the image."""
    if lens.apart:
        offset = sub(near, lens.origin)
        near = dot(lens.x, offset), dot(lens.y, offset), dot(lens.z, offset)
    u, v = project(lens.projection, near)
    if not (-0.5 < u < depth.shape[1] - 0.5 and -0.5 < v < depth.shape[0] - 0.5):
        return 0.0, 0.0, -1.0
    x, y = int(u + 0.5), int(v + 0.5)
    seen = unproject(lens.projection, float(x), float(y), depth[y, x] * 1.0)
    if lens.apart and seen[2] > 0:
        return add(add(lens.origin, times(lens.x, seen[0])), add(times(lens.y, seen[1]), times(lens.z, seen[2])))
    return seen


@leaf
def color_at(rgb: Array, u: float, v: float) -> Vector:
    """The nearest pixel's colour, or negative values outside the image."""
    if not (-0.5 < u < rgb.shape[1] - 0.5 and -0.5 < v < rgb.shape[0] - 0.5):
        return -1.0, -1.0, -1.0
    x, y = int(u + 0.5), int(v + 0.5)
    return rgb[y, x, 0] * 1.0, rgb[y, x, 1] * 1.0, rgb[y, x, 2] * 1.0
