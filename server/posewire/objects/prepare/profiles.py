"""A patch of surface summed up by its convex outline and its tilt, for comparing a proposal with every view."""

from typing import NamedTuple

import numpy as np

from posewire.compiled import Array
from posewire.geometry.rigid import look_at, rigid
from posewire.objects.prepare.templates import Templates

SAMPLES = 100
ANGLES = np.arange(32) * 2 * np.pi / 32
_DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])


class Profiles(NamedTuple):
    """A row each. A profile's own frame has its origin in the middle of the patch, and z along the line of sight."""

    reaches: Array  # of the outline from that origin, at each of ANGLES
    tilts: Array  # how much farther the surface is at each angle, on the plane that fits it
    frames: Array  # given_from_profile


def profile(outline: Array, surface: Array, given_from_sight: Array) -> tuple[Array, Array, Array]:
    """Of points in a frame whose z is the line of sight."""
    reaches = (outline[:, :2] @ _DIRECTIONS).max(axis=0)
    middle = 2 * _DIRECTIONS @ reaches / len(ANGLES)  # Steiner's point, which turns and moves with the outline
    offsets = surface - surface.mean(axis=0)
    tilt = offsets[:, 2] @ offsets[:, :2] / np.sqrt(len(offsets) * np.square(offsets[:, :2]).sum() + 1e-12)
    frame = given_from_sight @ rigid((*middle, surface[:, 2].mean()))
    return reaches - middle @ _DIRECTIONS, tilt @ _DIRECTIONS, frame


def stacked(rows: list[tuple[Array, Array, Array]]) -> Profiles:
    reaches, tilts = (np.array([row[part] for row in rows], np.float32).reshape(-1, len(ANGLES)) for part in (0, 1))
    return Profiles(reaches, tilts, np.reshape([row[2] for row in rows], (-1, 4, 4)).astype(float))


def view_profiles(model: Templates) -> Profiles:
    rows = []
    for direction, outline, visible in zip(model.directions, model.contour_points, model.visible):
        object_from_sight = look_at((0, 0, 0), -direction, (0.31, 0.17, 0.93))
        surface = model.surface.points[visible[: np.clip((visible >= 0).sum(), 1, SAMPLES)]]
        outline, surface = (points @ object_from_sight[:3, :3] for points in (outline, surface))
        rows.append(profile(outline, surface, object_from_sight))
    return stacked(rows)
