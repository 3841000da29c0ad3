"""Searching one frame for several objects, which compete for its pixels."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.views import Views
from posewire.geometry.capsules import near_capsules
from posewire.geometry.rigid import invert, transform
from posewire.inference.runtime import Runtime
from posewire.objects.cues.appearance import UNKNOWN
from posewire.objects.detect.cloud import Plane, SceneClouds, large_planes
from posewire.objects.detect.color_search import find_in_color
from posewire.objects.detect.depth_search import (
    ONE_PLACE,
    SCORE_NOISE,
    WHOLE_FRAME,
    Detection,
    Effort,
    best_lookalike,
    detect,
    perturb,
    polish,
)
from posewire.objects.detect.find import Find
from posewire.objects.detect.flat_search import FlatSearch
from posewire.objects.detect.proposals import EVERYTHING, NoProposer, Proposals, Proposer
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.proximity import Proximity, nearest_samples, surface_distances
from posewire.objects.prepare.templates import nearest_view
from posewire.objects.verify import ACCEPT

CLAIM_M = 0.006  # readings this near a known surface belong to it
BEYOND_RIVALRY = 0.98  # a confidence that needs no comparison with objects that were not sought
RIVAL_SIZE = 1.4  # the ratio of diameters within which one object can pass for another
ACCEPT_COPY = 0.75
MAX_SHARED = 0.3  # of one object's visible surface, with another's
CORRECTION_SCORE = 0.6  # how much better a look-alike turn must be to replace a tracked pose
RECOVERY_REACH = (1.0, 1.5)  # the least and the most, in diameters from the last pose

Placed = tuple[ObjectModel, Array]  # with its camera_from_centred


@dataclass(frozen=True)
class Memory:
    """Where a lost object was, in the camera's frame, and what it looked like."""

    position: Array
    spread_m: float  # of that position
    appearance: Array


@dataclass(frozen=True)
class Search:
    views: Views
    hands: Array
    sought: Sequence[ObjectModel]
    rivals: Sequence[ObjectModel] = ()  # not sought now, but they may explain a find better
    tracked: Sequence[Placed] = ()
    memories: Mapping[ObjectModel, Memory] = field(default_factory=dict)
    proposer: Proposer = field(default_factory=NoProposer)
    seed: int = 0
    threads: int = 1
    runtime: Runtime | None = None  # which trained objects need

    def run(self) -> list[Detection]:
        """New objects, and better poses for tracked ones that turn out to be a look-alike turn away."""
        flat_search = FlatSearch(self.views)
        finds = [(model, find) for model in self.sought if model.flat for find in flat_search.find(model)]
        meshes = [model for model in self.sought if not model.flat]
        found = self._in_depth(meshes) if self.views.depth else []
        trained = [model for model in meshes if model.coordinates]
        each = self._for_each(trained, self._in_color)
        finds += [(model, find) for model, its_finds in zip(trained, each) for find in its_finds]
        pixels = self.views.registered
        found += [Detection.of(model, find, pixels, self.hands) for model, find in finds if find.confidence >= ACCEPT]
        return self._corrections() + [each for each in compete(found, self.tracked) if not _is_toss_up(each, found)]

    def _for_each[Result](self, models: Sequence[ObjectModel], search: Callable[[ObjectModel], Result]) -> list[Result]:
        with ThreadPoolExecutor(self.threads) as pool:
            return list((pool.map if self.threads > 1 else map)(search, models))

    def _in_color(self, model: ObjectModel) -> list[Find]:
        assert self.runtime is not None
        known = [pose for other, pose in self.tracked if other is model]
        return find_in_color(self.runtime, model, self.views, known, self.seed)

    def _in_depth(self, sought: Sequence[ObjectModel]) -> list[Detection]:
        recovered = {model: self._recover(model, self.memories[model]) for model in sought if model in self.memories}
        found = [detection for detections in recovered.values() for detection in detections]
        if remaining := [model for model in sought if not recovered.get(model)]:
            proposals = self.proposer.propose(self.views)
            clouds = self._clouds(proposals.labels, self._unclaimed)
            each = self._for_each(remaining, lambda model: self._detect(model, clouds, proposals, WHOLE_FRAME))
            new = [detection for detections in each for detection in detections]
            placed = [(d.model, d.pose) for d in compete(new, self.tracked) if d.confidence < BEYOND_RIVALRY]
            rivals = [
                r for r in self.rivals if any(1 / RIVAL_SIZE < r.diameter / m.diameter < RIVAL_SIZE for m, _ in placed)
            ]
            if rivals:
                clouds = self._clouds(proposals.labels, lambda points: on_surfaces(placed, points))
                new += [d for model in rivals for d in self._detect(model, clouds, proposals, ONE_PLACE)]
            found += new
        return found

    @cached_property
    def _planes(self) -> list[Plane]:
        return large_planes(self.views.registered)

    def _clouds(self, labels: Array, wanted: Callable[[Array], Array]) -> SceneClouds:
        return SceneClouds(self.views.registered, self._planes, labels, wanted)

    def _detect(self, model: ObjectModel, clouds: SceneClouds, proposals: Proposals, effort: Effort) -> list[Detection]:
        appearance = self.memories[model].appearance if model in self.memories else UNKNOWN
        candidates = detect(
            model, clouds, self.views.registered, self.hands, self.seed, proposals.names, appearance, effort
        )
        return [found for found in candidates if found.confidence >= ACCEPT]

    def _recover(self, model: ObjectModel, memory: Memory) -> list[Detection]:
        reach = np.clip(0.5 + 3 * memory.spread_m / model.diameter, *RECOVERY_REACH)

        def nearby(points: Array) -> Array:
            near = np.linalg.norm(points - memory.position, axis=1) < reach * model.diameter
            near[near] = self._unclaimed(points[near])
            return near

        clouds = self._clouds(EVERYTHING.labels, nearby)
        return self._detect(model, clouds, EVERYTHING, ONE_PLACE)

    def _unclaimed(self, points: Array) -> Array:
        return ~on_surfaces(self.tracked, points) & ~near_capsules(self.hands, points, CLAIM_M)

    def _corrections(self) -> list[Detection]:
        better = []
        for model, pose in self.tracked:
            if model in self.sought and len(model.lookalikes) and self.views.depth is not None:
                current = polish(model, pose, self.views.registered, self.hands)
                best = best_lookalike(current, self.views.registered, self.hands)
                if best.score > current.score + CORRECTION_SCORE:  # the tracked pose deserves as many tries
                    retried = perturb(current, self.views.registered, self.hands, self.seed)
                    best = best if best.score > retried.score + CORRECTION_SCORE else retried
                if best.score > current.score + CORRECTION_SCORE and best.confidence >= ACCEPT:
                    better.append(best)
        return better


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
    if (one[0].flat or other[0].flat) and one[0] is not other[0]:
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


def compete(found: Sequence[Detection], tracked: Sequence[Placed]) -> list[Detection]:
    """Most objects are there once, so a further copy must be surer than the first."""
    winners, taken = [], list(tracked)
    for detection in sorted(found, key=lambda detection: -detection.score - detection.confidence):
        needed = ACCEPT_COPY if any(model is detection.model for model, _ in taken) else ACCEPT
        if detection.confidence >= needed and not any(
            collide((detection.model, detection.pose), other) for other in taken
        ):
            winners.append(detection)
            taken.append((detection.model, detection.pose))
    return winners


def _is_toss_up(winner: Detection, found: Sequence[Detection]) -> bool:
    """Whether a doubtful find fits no better than another object in its place. A later frame can tell."""
    return winner.confidence < ACCEPT_COPY and any(
        other.model is not winner.model
        and other.score > winner.score - 2 * SCORE_NOISE
        and collide((winner.model, winner.pose), (other.model, other.pose))
        for other in found
    )
