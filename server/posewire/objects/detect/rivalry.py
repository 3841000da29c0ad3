"""Objects compete for a frame's pixels: each reading belongs to one of them at most."""

from collections.abc import Sequence

import numpy as np

from posewire.compiled import Array, kernel
from posewire.geometry.rigid import invert, transform
from posewire.objects.detect.polish import Detection
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.proximity import Proximity, nearest_samples, surface_distances
from posewire.objects.prepare.templates import nearest_view

CLAIM_M = 0.006  # readings this near a known surface belong to it
MAX_SHARED = 0.3  # of one object's visible surface, with another's
COLOR_ODDS = 3.0  # few things have any one colour

Placed = tuple[ObjectModel, Array]  # with its camera_from_centred


def on_surfaces(placed: Sequence[Placed], points: Array) -> Array:
    on = np.zeros(len(points), bool)
    for model, pose in placed:
        claim(model.proximity, pose, points, on)
    return on


@kernel
def claim(proximity: Proximity, pose: Array, points: Array, claimed: Array) -> None:
    """Set the flags of the points that lie on the object."""
    for i, distance in enumerate(surface_distances(proximity, pose, points)):
        claimed[i] |= distance < CLAIM_M


def collide(one: Placed, other: Placed) -> bool:
    """Whether the two explain the same pixels, or one lies inside the other. A print may lie on anything."""
    if (one[0].flat or other[0].flat) and one[0].original is not other[0].original:
        return False
    if np.linalg.norm(one[1][:3, 3] - other[1][:3, 3]) > (one[0].diameter + other[0].diameter) / 2:
        return False
    for (model, pose), (rival, rival_pose) in ((one, other), (other, one)):
        visible = model.templates.visible[nearest_view(model.templates.directions, pose), :100]
        surface, rival_from_own = model.templates.surface, invert(rival_pose) @ pose
        points = transform(rival_from_own, surface.points[visible[visible >= 0]])
        distances = surface_distances(rival.proximity, np.eye(4), points)
        # One that merely touches the rival, or lies under it, is near a side of it that the camera cannot see.
        to_camera = invert(rival_pose)[:3, 3] - points
        shared = (rival.proximity.normals[nearest_samples(rival.proximity, points)] * to_camera).sum(axis=1) > 0
        if (distances < np.where(shared, CLAIM_M, -2 * CLAIM_M)).sum() > MAX_SHARED * len(points):
            return True
    return False


def claim_odds(found: Detection) -> float:
    """The verifier tells an object from chance, and is as sure of a bare shape as of its twin whose colours match."""
    return found.odds.alike + COLOR_ODDS * found.check.colored * found.check.hue


def compete(found: Sequence[Detection], tracked: Sequence[Placed]) -> list[Detection]:
    winners, taken = [], list(tracked)
    for detection in sorted(found, key=claim_odds, reverse=True):
        if not any(collide(detection.placed, other) for other in taken):
            winners.append(detection)
            taken.append(detection.placed)
    return winners
