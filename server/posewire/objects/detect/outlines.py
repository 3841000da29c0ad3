"""Pose hypotheses from the outlines of proposals. They need little of depth, and so suit thin, flat and dark parts."""

import numpy as np

from posewire.compiled import Array, kernel
from posewire.geometry.matrices import paste, product
from posewire.geometry.mesh import normalised
from posewire.geometry.rigid import invert, look_at, retract
from posewire.geometry.vectors import dot, row
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.profiles import ANGLES, Profiles, profile, stacked

MAX_PROPOSALS, MIN_READINGS, MAX_READINGS = 32, 20, 1500
MAX_MISFIT = 0.25  # of the outline's mean reach
TILT_WEIGHT = 0.5
SAME_VIEW_COSINE = 0.94


def proposal_profiles(points: Array, labels: Array) -> Profiles:
    """Of the largest proposals, from their readings."""
    counts, rows = np.bincount(labels), []
    for label in np.argsort(-counts)[: min(MAX_PROPOSALS, (counts >= MIN_READINGS).sum())]:
        own = points[labels == label][:: 1 + counts[label] // MAX_READINGS]
        camera_from_sight = look_at((0, 0, 0), normalised(own).mean(axis=0), (0, -1, 0))
        own = own @ camera_from_sight[:3, :3]
        low, middle, high = np.quantile(own[:, 2], (0.1, 0.5, 0.8))
        surface = own[own[:, 2] <= high + (high - low)]  # readings at the edge may be of what lies behind
        rows.append(profile(own * (middle / own[:, 2:]), surface, camera_from_sight))
    return stacked(rows)


def outline_poses(model: ObjectModel, proposals: Profiles, each: int) -> Array:
    """For every proposal that some view fits, the `each` best poses that differ."""
    return _matched(model.profiles, model.templates.directions, proposals, each)


@kernel
def _matched(views: Profiles, directions: Array, proposals: Profiles, each: int) -> Array:
    poses, count, turns = np.empty((each * len(proposals.frames), 4, 4)), 0, len(ANGLES)
    for index in range(len(proposals.frames)):
        misfits = _misfits(views, proposals.reaches[index], proposals.tilts[index])
        for _ in range(each):
            view, turn = divmod(int(misfits.argmin()), turns)
            if not misfits[view, turn] < MAX_MISFIT:
                break
            turned = retract(np.eye(4), np.array([0.0, 0.0, 0.0, 0.0, 0.0, ANGLES[turn]]))
            profile_from_object = product(turned, invert(views.frames[view]))
            paste(poses[count], product(proposals.frames[index], profile_from_object))
            count += 1
            for other in range(len(directions)):
                if dot(row(directions, other), row(directions, view)) > SAME_VIEW_COSINE:
                    for near in range(turn - 4, turn + 5):
                        misfits[other, near % turns] = np.inf
    return poses[:count]


@kernel
def _misfits(views: Profiles, reaches: Array, tilts: Array) -> Array:
    """For each view and each turn about the line of sight, as a share of the outline's mean reach."""
    turns, size = len(reaches), reaches.mean()
    misfits, doubled = np.full((len(views.frames), turns), np.inf, np.float32), np.empty((2, 2 * turns), np.float32)
    for k in range(2 * turns):
        doubled[0, k], doubled[1, k] = reaches[k % turns], tilts[k % turns]
    for view in range(len(misfits)):
        margin = size - views.reaches[view].mean()
        if abs(margin) < 2 * MAX_MISFIT * size:
            misfits[view] = 0.0
            for k in range(turns):
                # Proposals are drawn a little wide or narrow all round, so half of that is excused.
                reach, tilt = np.float32(views.reaches[view, k] + margin / 2), views.tilts[view, k]
                for turn in range(np.uint64(turns)):
                    place = turn + np.uint64(k)
                    gap = abs(doubled[0, place] - reach) + np.float32(TILT_WEIGHT) * abs(doubled[1, place] - tilt)
                    misfits[view, turn] += gap * np.float32(1 / (turns * size))
    return misfits
