"""Finding one object in a frame: vote, refine, verify."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.geometry.rigid import angle_between
from posewire.geometry.vectors import column, norm, row, sub
from posewire.objects.cues.appearance import UNKNOWN, object_odds
from posewire.objects.detect.cloud import Cloud, SceneClouds
from posewire.objects.detect.outlines import MIN_READINGS, outline_poses
from posewire.objects.detect.point_pairs import color_likeness, vote
from posewire.objects.detect.polish import GLANCE, LOOK, Detection, Polisher, ranked
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.templates import Surface
from posewire.objects.refine import ROUGH

MAX_PARTNERS = 160
MAX_CLOUD_POINTS = 8000
OUTLINE_POSES = 12  # for each proposal
FLAT_SHARE = 0.08
SCREENED_SHARE = 0.2  # of the voted poses, which get more than one step
UNPROMISING = -7.0  # the log odds of a screened pose
SAME_PLACE, SAME_TURN_RAD = 0.12, 0.35  # in diameters, and radians


@dataclass(frozen=True)
class Effort:
    references: int  # scene points that vote
    finalists: int  # poses that are polished
    places: int  # how many of those also get their size measured and their look-alike turns tried


WHOLE_FRAME, WHAT_IS_NEW, ONE_PLACE = Effort(160, 20, 6), Effort(40, 6, 2), Effort(40, 6, 1)


def promise(model: ObjectModel, clouds: SceneClouds, polisher: Polisher) -> float:
    """How much the object looks like any proposal, in size, shape and colour, for a fiftieth of a search's cost."""
    poses = outline_poses(model, clouds.profiles(), 2)
    return float(polisher.screen(model, poses, ROUGH[2:3], GLANCE)[1].max(initial=UNPROMISING))


def detect(
    model: ObjectModel,
    clouds: SceneClouds,
    polisher: Polisher,
    seed: int = 0,
    names: Mapping[int, str] | None = None,
    appearance: Array = UNKNOWN,
    effort: Effort = WHOLE_FRAME,
) -> list[Detection]:
    """Candidates, best first. `appearance` is what an earlier track of the object learned."""
    if len(clouds.points) < MIN_READINGS:
        return []
    cloud, rng = clouds.at(model.pairs.spacing * 0.8), np.random.default_rng(seed)
    others = tuple(label for label, name in (names or {}).items() if name != model.name)
    poses = _hypotheses(model, cloud, len(polisher.pixels.rgb) > 0, rng, others, appearance, effort.references)
    outlined = outline_poses(model, clouds.profiles(others), OUTLINE_POSES)
    poses, scores = polisher.screen(model, np.concatenate([poses, outlined]), ROUGH[:1], GLANCE)
    chosen = np.argsort(-scores)[: 1 + int(SCREENED_SHARE * len(poses))]
    poses, scores = polisher.screen(model, poses[chosen], ROUGH[1:], LOOK)
    # Rough steps go by depth, and so draw a thin or small thing away from an outline that was right.
    as_outlined = polisher.screen(model, outlined, ROUGH[:0], GLANCE)
    poses, scores = (np.concatenate(pair) for pair in zip((poses, scores), as_outlined))
    finalists = [polisher.polish(model, pose) for pose in _distinct(poses, scores, model.diameter, effort.finalists)]
    found, tried = ranked(finalists), list[Array]()
    for index, each in enumerate(found):
        if len(tried) < effort.places and all(_distance(each.pose, o) > SAME_PLACE * model.diameter for o in tried):
            tried.append(each.pose)
            found[index] = polisher.thorough(each, seed)
    return ranked(found)


def _hypotheses(
    model: ObjectModel,
    cloud: Cloud,
    with_color: bool,
    rng: np.random.Generator,
    others: tuple[int, ...],
    appearance: Array,
    references: int,
) -> Array:
    allowed = ~np.isin(cloud.labels, others)
    # No object has a flat face this large. Tops of several copies can add up to one, so a little of it is kept.
    flat = cloud.plane_areas > model.diameter**2
    keep = rng.permutation(np.flatnonzero(allowed & (~flat | (rng.random(len(flat)) < FLAT_SHARE))))[:MAX_CLOUD_POINTS]
    scene, labels = Surface(*(values[keep] for values in cloud.surface)), cloud.labels[keep]
    if model.templates.colored and with_color:
        likeness = color_likeness(model.pairs.surface.colors, scene.colors)
    else:
        likeness = np.ones((len(labels), len(model.pairs.surface.points)), np.float32)
    # A proposal with far more surface than the object can show is probably something else, or several things.
    size = np.bincount(labels)[labels] / (0.6 * len(model.pairs.surface.points))
    promise = np.minimum(1, 6 * size) / np.maximum(1, size) * (0.01 + np.minimum(1, 3 * likeness.mean(axis=1)) ** 2)
    promise *= np.exp(_familiarity(appearance, scene.colors))
    chosen = np.argsort(rng.exponential(size=len(labels)) / promise)[: min(references, len(labels) // 2)]
    found = [
        vote(
            model.pairs,
            scene,
            reference,
            _partners(scene.points, labels, reference, model.diameter, turn % 3 > 0),
            likeness,
        )
        for turn, reference in enumerate(chosen)
    ]
    return np.concatenate([np.zeros((0, 4, 4)), *found])


@kernel
def _familiarity(appearance: Array, colors: Array) -> Array:
    odds = np.empty(len(colors))
    for i in range(len(colors)):
        odds[i] = object_odds(appearance, row(colors, i))
    return odds


@kernel
def _partners(points: Array, labels: Array, reference: int, diameter: float, same_label: bool) -> Array:
    """Points near enough to be on the same object. Some references look past their proposal, in case it is a part."""
    partners, count, reach = np.empty(MAX_PARTNERS, np.int64), 0, diameter * (0.9 if same_label else 0.55)
    for i in range(len(points)):
        if (labels[i] == labels[reference] or not same_label) and norm(
            sub(row(points, i), row(points, reference))
        ) < reach:
            partners[count] = i
            count += 1
            if count == MAX_PARTNERS:
                break
    return partners[:count]


def _distinct(poses: Array, scores: Array, diameter: float, count: int) -> list[Array]:
    """The best poses that differ, with no more than a few in any one place."""
    kept = list[Array]()
    for index in np.argsort(-scores)[: 10 * count]:
        near = [other for other in kept if _distance(other, poses[index]) < 2 * SAME_PLACE * diameter]
        same = (
            _distance(other, poses[index]) < SAME_PLACE * diameter
            and angle_between(other, poses[index]) < SAME_TURN_RAD
            for other in near
        )
        if scores[index] > UNPROMISING and len(kept) < count and len(near) < 3 and not any(same):
            kept.append(poses[index])
    return kept


@leaf
def _distance(a: Array, b: Array) -> float:
    return norm(sub(column(a, 3), column(b, 3)))
