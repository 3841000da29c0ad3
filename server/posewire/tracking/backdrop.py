"""A memory of the scene behind the tracked hands and objects, and of when each part of it last changed."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.views import Pixels, Views, depth_at
from posewire.geometry.capsules import near_capsules
from posewire.geometry.vectors import Projection, move, project, put, row, unproject
from posewire.objects.cues.occlusion import depth_noise
from posewire.objects.detect.cloud import MAX_RANGE_M
from posewire.objects.detect.rivalry import CLAIM_M, Placed, on_surfaces

CHANGED_LEVEL = 20  # of a thumbnail's bytes
SHADE = 0.5  # a shadow may take this share of a colour's brightness without changing it
UNSEEN, UNMEASURED, MEASURED = 0, 1, 2
SHAKEN_SHARE = 0.05
_AROUND, _BLOCK = np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8)


class Backdrop(NamedTuple):
    """A row for each cell of a thumbnail, in the camera's frame."""

    kinds: Array
    points: Array  # an unmeasured one is put at MAX_RANGE_M, where only a turn of the camera moves it much
    colors: Array
    changed_s: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, views: Views, hands: Array, tracked: Sequence[Placed]) -> Backdrop:
        """With all of it new."""
        colors = views.main.thumbnail
        rows, columns = colors.shape[:2]
        points = _cell_points(views.registered, rows, columns)
        covered = on_surfaces(tracked, points) | near_capsules(hands, points, CLAIM_M)
        bare = cv2.dilate(covered.reshape(rows, columns).view(np.uint8), _AROUND).ravel() == 0
        kinds = np.where(points[:, 2] < MAX_RANGE_M, MEASURED, UNMEASURED) * bare
        return cls(kinds, points, colors.reshape(-1, 3), np.full(len(kinds), views.time_ns * 1e-9), (rows, columns))

    def after(self, older: Backdrop, views: Views, motions: Sequence[Array]) -> Backdrop:
        """With what `older` already knew. The `motions` are guesses at now_from_older, the likeliest first.

        If that one leaves much unexplained, the best fitting is believed. Blur and small errors in it then change
        colours everywhere, so depth alone decides, if there is any.
        """
        if older.shape != self.shape:
            return self
        lens = views.pixels.projection, views.pixels.size
        merged, new = _merged(self, older, motions[0], *lens, True)
        if new > SHAKEN_SHARE * len(self.kinds):
            tries = (_merged(self, older, motion, *lens, views.depth is None) for motion in motions)
            merged = min(tries, key=lambda pair: pair[1])[0]
        return merged

    @property
    def news_s(self) -> Array:
        """When each cell last changed together with its neighbours. Lone cells flicker along every edge."""
        return cv2.morphologyEx(self.changed_s.reshape(self.shape), cv2.MORPH_OPEN, _BLOCK)


@kernel
def _cell_points(pixels: Pixels, rows: int, columns: int) -> Array:
    points = np.zeros((rows * columns, 3))
    for y, x in np.ndindex(rows, columns):
        u, v = (x + 0.5) * pixels.size[0] / columns, (y + 0.5) * pixels.size[1] / rows
        z = depth_at(pixels, u, v, 1.0)
        put(points, y * columns + x, unproject(pixels.projection, u, v, z if 0 < z < MAX_RANGE_M else MAX_RANGE_M))
    return points


@kernel
def _merged(
    now: Backdrop, older: Backdrop, now_from_older: Array, projection: Projection, size: tuple[int, int], by_color: bool
) -> tuple[Backdrop, int]:
    """And how many cells are like none of the older ones around them. That allows for a shake, and for ragged edges.

    A cell that has not changed keeps its old values, so that a slow change adds up.
    """
    (rows, columns), new = now.shape, 0
    sources, moved = np.full((rows + 2, columns + 2), -1), np.empty_like(older.points)
    for cell in range(len(moved)):
        put(moved, cell, move(now_from_older, row(older.points, cell)))
        u, v = project(projection, row(moved, cell))
        if older.kinds[cell] != UNSEEN and 0 <= u < size[0] and 0 <= v < size[1]:
            sources[int(v * rows / size[1]) + 1, int(u * columns / size[0]) + 1] = cell
    kinds, points, colors, changed_s = now.kinds.copy(), now.points.copy(), now.colors.copy(), now.changed_s.copy()
    for y, x in np.ndindex(rows, columns):
        cell, source = y * columns + x, sources[y + 1, x + 1]
        if now.kinds[cell] == UNSEEN:
            kept, changed_s[cell] = source >= 0, older.changed_s[source] if source >= 0 else -np.inf
        else:
            kept = (
                source >= 0
                and older.kinds[source] >= now.kinds[cell]
                and _alike(now, cell, older, moved, source, by_color)
            )
            match = source if kept else -1
            for near in range(0 if kept else 9):
                other = sources[y + near // 3, x + near % 3]
                match = other if other >= 0 and _alike(now, cell, older, moved, other, by_color) else match
            changed_s[cell], new = older.changed_s[match] if match >= 0 else changed_s[cell], new + (match < 0)
        if kept:
            kinds[cell] = older.kinds[source]
            for k in range(3):
                points[cell, k], colors[cell, k] = moved[source, k], older.colors[source, k]
    return Backdrop(kinds, points, colors, changed_s, now.shape), new


@leaf
def _alike(now: Backdrop, cell: int, older: Backdrop, moved: Array, source: int, by_color: bool) -> bool:
    (red, green, blue), (r, g, b), z = row(now.colors, cell), row(older.colors, source), now.points[cell, 2]
    light = min(max((red + green + blue) / (r + g + b + 1), 1 - SHADE), 1 / (1 - SHADE))
    if now.kinds[cell] != MEASURED or older.kinds[source] != MEASURED:
        if not by_color:
            return now.kinds[cell] != MEASURED
        light = min(max(light, 0.9), 1.1)  # without depth, a grey thing differs from a grey table in nothing else
    elif abs(z - moved[source, 2]) > 2 * depth_noise(z):
        return False
    return not by_color or max(abs(red - light * r), abs(green - light * g), abs(blue - light * b)) <= CHANGED_LEVEL
