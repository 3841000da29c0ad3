"""What a search has already seen of a scene, apart from the hands and objects that were being tracked."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.views import Pixels, Views, depth_at
from posewire.geometry.capsules import near_capsules
from posewire.geometry.vectors import pixels_per_metre, put, row, unproject
from posewire.objects.cues.occlusion import depth_noise
from posewire.objects.detect.cloud import MAX_RANGE_M
from posewire.objects.detect.search import CLAIM_M, Placed, on_surfaces

CHANGED_LEVEL = 20  # of a thumbnail's bytes
SHADE = 0.5  # a shadow may take this share of a colour's brightness without changing it


class Backdrop(NamedTuple):
    """A thumbnail's cells. One that has never been seen bare, or has no reading, has a z of 0."""

    z: Array
    colors: Array
    areas: Array  # in square metres

    @classmethod
    def of(cls, views: Views, hands: Array, tracked: Sequence[Placed]) -> Backdrop:
        colors = views.main.thumbnail
        points, areas = _cell_points(views.registered, *colors.shape[:2])
        covered = (on_surfaces(tracked, points) | near_capsules(hands, points, CLAIM_M)) & (points[:, 2] > 0)
        near_covered = cv2.dilate(covered.reshape(areas.shape).view(np.uint8), np.ones((3, 3), np.uint8))
        return cls(points[:, 2].reshape(areas.shape) * (near_covered == 0), colors, areas)

    def over(self, older: Backdrop | None) -> Backdrop:
        """With what is covered now as it was before."""
        if older is None or older.z.shape != self.z.shape:
            return self
        bare = self.z > 0
        return self._replace(
            z=np.where(bare, self.z, older.z), colors=np.where(bare[..., None], self.colors, older.colors)
        )

    def new_area(self, older: Backdrop) -> float:
        return _new_area(self, older) if older.z.shape == self.z.shape else np.inf


@kernel
def _cell_points(pixels: Pixels, rows: int, columns: int) -> tuple[Array, Array]:
    points, areas = np.zeros((rows * columns, 3)), np.zeros((rows, columns))
    width, height = pixels.size[0] / columns, pixels.size[1] / rows
    for y, x in np.ndindex(areas.shape):
        u, v = (x + 0.5) * width, (y + 0.5) * height
        z = depth_at(pixels, u, v, 1.0)
        if 0 < z < MAX_RANGE_M:
            point = unproject(pixels.projection, u, v, z)
            put(points, y * columns + x, point)
            areas[y, x] = width * height / pixels_per_metre(pixels.projection, point) ** 2
    return points, areas


@kernel
def _new_area(now: Backdrop, older: Backdrop) -> float:
    """Of the cells that are like none of the older ones around them. That allows for a shake, and for ragged edges."""
    total, (rows, columns) = 0.0, now.z.shape
    for y, x in np.ndindex(rows, columns):
        z, (red, green, blue) = float(now.z[y, x]), row(now.colors[y], x)
        is_new = z > 0
        for near_y in range(max(0, y - 1), min(rows, y + 2)):
            for near_x in range(max(0, x - 1), min(columns, x + 2)):
                r, g, b = row(older.colors[near_y], near_x)
                light = min(max((red + green + blue) / (r + g + b + 1), 1 - SHADE), 1 / (1 - SHADE))
                change = max(abs(red - light * r), abs(green - light * g), abs(blue - light * b))
                is_new &= change > CHANGED_LEVEL or abs(z - older.z[near_y, near_x]) > 2 * depth_noise(z)
        total += now.areas[y, x] * is_new
    return total
