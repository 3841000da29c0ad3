"""A frame's depth as sparse oriented points, for voting."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.view import color_at
from posewire.frames.views import Pixels
from posewire.geometry.mesh import voxel_groups
from posewire.geometry.vectors import Vector, dot, pixels_per_metre, project, put, row, unit, unproject
from posewire.objects.cues.occlusion import depth_noise
from posewire.objects.detect.outlines import proposal_profiles
from posewire.objects.prepare.profiles import Profiles
from posewire.objects.prepare.templates import Surface

GRID_READINGS = 320 * 240
PLANE_SAMPLES = 1500
MAX_PLANES = 4
MAX_RANGE_M = 3.0
NORMAL_RADIUS = 0.7  # of the spacing
MIN_NORMAL_RADIUS_M = 0.005


@dataclass(frozen=True)
class Plane:
    equation: Array  # normal and offset
    area: float


@dataclass(frozen=True)
class Cloud:
    surface: Surface
    labels: Array
    plane_areas: Array  # of the large plane that each point lies on, or 0


class SceneClouds:
    """The readings inside proposals that `wanted` keeps, thinned to whatever spacing each object needs."""

    def __init__(
        self, pixels: Pixels, planes: Callable[[], list[Plane]], labels: Array, wanted: Callable[[Array], Array]
    ) -> None:
        points, labels = _readings(pixels, labels)
        keep = wanted(points)
        self._pixels, self.points, self.labels = pixels, points[keep], labels[keep]
        self._clouds: dict[int, Cloud] = {}
        self._profiles: dict[tuple[int, ...], Profiles] = {}
        self._planes = planes

    def profiles(self, without: tuple[int, ...] = ()) -> Profiles:
        """Of the proposals, apart from those with the given labels."""
        if without not in self._profiles:
            kept = ~np.isin(self.labels, without)
            self._profiles[without] = proposal_profiles(self.points[kept], self.labels[kept])
        return self._profiles[without]

    def at(self, spacing_m: float) -> Cloud:
        level = round(2 * math.log2(spacing_m))
        if level not in self._clouds:
            groups, count = voxel_groups(self.points, 2 ** (level / 2))
            chosen = np.zeros(count, np.int64)
            shuffled = np.random.default_rng(0).permutation(len(groups))
            chosen[groups[shuffled]] = shuffled
            radius_m = max(MIN_NORMAL_RADIUS_M, NORMAL_RADIUS * 2 ** (level / 2))
            points, normals, colors = _orient(self._pixels, self.points[chosen], radius_m)
            solid = normals.any(axis=1)
            surface, areas = Surface(points[solid], normals[solid], colors[solid]), np.zeros(solid.sum())
            for plane in self._planes()[::-1]:
                areas[_on_plane(surface.points, surface.normals, plane.equation)] = plane.area
            self._clouds[level] = Cloud(surface, self.labels[chosen][solid], areas)
        return self._clouds[level]


def large_planes(pixels: Pixels) -> list[Plane]:
    """Tables and walls, largest first."""
    everything = _readings(pixels, np.ones((1, 1), np.int32))[0]
    share = min(1.0, PLANE_SAMPLES / max(1, len(everything)))
    chosen = np.random.default_rng(0).choice(len(everything), int(share * len(everything)), replace=False)
    points, normals, _ = _orient(pixels, everything[chosen], 0.02)
    facing = np.abs((points * normals).sum(axis=1)) / points[:, 2]
    areas = (points[:, 2] * _stride(pixels.depth) / pixels.depth_lens.projection[0]) ** 2 / share / facing.clip(0.3)
    planes = []
    for _ in range(MAX_PLANES):
        guesses = np.column_stack([normals, -(points * normals).sum(axis=1)])[normals.any(axis=1)][:60]
        on = _on_best_plane(points, normals, guesses.astype(float))
        if on.sum() < PLANE_SAMPLES / 30:
            break
        centre = points[on].mean(axis=0)
        normal = np.linalg.svd(points[on] - centre, full_matrices=False)[2][2]
        plane = np.append(normal, -normal @ centre)
        on |= _on_plane(points, normals, plane)
        planes.append(Plane(plane, float(areas[on].sum())))
        points, normals, areas = points[~on], normals[~on], areas[~on]
    return planes


@kernel
def _on_best_plane(points: Array, normals: Array, planes: Array) -> Array:
    best, most = np.zeros(len(points), np.bool_), 0
    for index in range(len(planes)):
        on = _on_plane(points, normals, planes[index])
        if on.sum() > most:
            best, most = on, on.sum()
    return best


@kernel
def _on_plane(points: Array, normals: Array, plane: Array) -> Array:
    on, normal = np.empty(len(points), np.bool_), (plane[0] * 1.0, plane[1] * 1.0, plane[2] * 1.0)
    for i in range(len(points)):
        height = dot(normal, row(points, i)) + plane[3]
        on[i] = abs(height) < depth_noise(points[i, 2] * 1.0) and abs(dot(normal, row(normals, i))) > 0.75
    return on


@leaf
def _stride(depth: Array) -> int:
    return max(1, round(math.sqrt(depth.size / GRID_READINGS)))


@kernel
def _readings(pixels: Pixels, labels: Array) -> tuple[Array, Array]:
    depth = pixels.depth
    stride = _stride(depth)
    most = (depth.shape[0] // stride + 1) * (depth.shape[1] // stride + 1)
    points, owners, count = np.empty((most, 3)), np.empty(most, np.int32), 0
    for y in range(0, depth.shape[0], stride):
        for x in range(0, depth.shape[1], stride):
            point = unproject(pixels.depth_lens.projection, float(x), float(y), depth[y, x] * 1.0)
            u, v = project(pixels.projection, point)
            if point[2] < MAX_RANGE_M and 0 <= u < pixels.size[0] - 0.5 and 0 <= v < pixels.size[1] - 0.5:
                label = labels[int(v * labels.shape[0] / pixels.size[1]), int(u * labels.shape[1] / pixels.size[0])]
                if label > 0:
                    put(points, count, point)
                    owners[count] = label
                    count += 1
    return points[:count], owners[:count]


@kernel
def _orient(pixels: Pixels, centres: Array, radius_m: float) -> tuple[Array, Array, Array]:
    """Smoothed points, normals towards the camera (zero where there is no surface), and colours."""
    points, normals = np.zeros((len(centres), 3), np.float32), np.zeros((len(centres), 3), np.float32)
    colors = np.zeros((len(centres), 3), np.float32)
    for i in range(len(centres)):
        point, normal = _fit_plane(pixels, row(centres, i), radius_m)
        put(points, i, point)
        put(normals, i, normal)
        u, v = project(pixels.projection, point)
        for corner in range(4):
            color = color_at(pixels.rgb, u + 2 * (corner % 2) - 1, v + 2 * (corner // 2) - 1)
            for channel in range(3):
                colors[i, channel] += max(color[channel], 0.0) / 4
    return points, normals, colors


@leaf
def _fit_plane(pixels: Pixels, centre: Vector, radius_m: float) -> tuple[Vector, Vector]:
    """Least squares z = a·x + b·y + c over a 5 × 5 grid of readings, leaving out those across a depth edge."""
    depth, projection = pixels.depth, pixels.depth_lens.projection
    (u, v), step = project(projection, centre), max(1.0, radius_m * pixels_per_metre(projection, centre) / 2)
    n = sx = sy = sz = sxx = sxy = syy = sxz = syz = 0.0
    for row_step in range(-2, 3):
        for column_step in range(-2, 3):
            px, py = round(u + column_step * step), round(v + row_step * step)
            if (
                0 <= px < depth.shape[1]
                and 0 <= py < depth.shape[0]
                and abs(depth[py, px] - centre[2]) < 2.5 * radius_m
            ):
                x, y, z = unproject(projection, float(px), float(py), depth[py, px] * 1.0)
                n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                sxx, sxy, syy, sxz, syz = sxx + x * x, sxy + x * y, syy + y * y, sxz + x * z, syz + y * z
    if n < 10:
        return centre, (0.0, 0.0, 0.0)
    xx, xy, yy, xz, yz = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n, sxz - sx * sz / n, syz - sy * sz / n
    return (sx / n, sy / n, sz / n), unit((xz * yy - yz * xy, yz * xx - xz * xy, xy * xy - xx * yy))
