"""Searching one frame for several objects."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.frames.views import Views
from posewire.geometry.capsules import near_capsules
from posewire.geometry.vectors import clamp
from posewire.inference.runtime import Runtime
from posewire.objects.cues.appearance import UNKNOWN
from posewire.objects.detect.cloud import Plane, SceneClouds, large_planes
from posewire.objects.detect.color_search import find_in_color
from posewire.objects.detect.depth_search import ONE_PLACE, WHAT_IS_NEW, WHOLE_FRAME, Effort, detect, promise
from posewire.objects.detect.find import Find
from posewire.objects.detect.flat_search import FlatSearch
from posewire.objects.detect.polish import Detection, Polisher
from posewire.objects.detect.proposals import EVERYTHING, NoProposer, Proposals, Proposer
from posewire.objects.detect.rivalry import CLAIM_M, Placed, collide, compete, on_surfaces
from posewire.objects.model import ObjectModel
from posewire.objects.verifier.network import ACCEPT

BEYOND_RIVALRY = 0.98  # a confidence at which only a twin could explain a find better
RIVAL_SIZE, TWIN_SIZE = 1.4, 1.08  # the ratios of size within which one object can pass for another
CORRECTION_SCORE = 3.0  # how much better a look-alike turn must be to replace a tracked pose
RECOVERY_REACH = (1.0, 1.5)  # the least and the most, in diameters from the last pose
NEW_SHARE, NEW_CELLS = 0.25, 12  # a proposal is new if either this share of it is, or this many cells
USUAL_LIBRARY, PRIOR_ODDS = 5, (-2.5, 1.0)  # the size that the verifier's own odds suit, and the most that they move
LEAST_PROMISE = -4.0
USUAL_DIAMETERS_M, UNIT_SLIPS = (0.04, 0.45), (10.0, 0.1)


@dataclass(frozen=True)
class Memory:
    """Where a lost object was, in the camera's frame, and what it looked like."""

    position: Array
    spread_m: float  # of that position
    appearance: Array


@dataclass(frozen=True)
class Findings:
    searched: Sequence[ObjectModel]
    found: Sequence[Detection]  # new objects, and better poses for tracked ones
    candidates: Sequence[Detection]  # all that were judged
    unit_slips: Mapping[ObjectModel, float]  # by what factor a mesh is too small, if it was found only so enlarged


def usual_priors(models: Sequence[ObjectModel]) -> dict[ObjectModel, float]:
    """Only a few objects are in view, however many are looked for, so each of a large library is less likely."""
    return dict.fromkeys(models, clamp(math.log(USUAL_LIBRARY / max(len(models), 1)), *PRIOR_ODDS))


def _anywhere(points: Array) -> Array:
    return np.ones(len(points), bool)


@dataclass(frozen=True)
class Search:
    views: Views
    hands: Array
    sought: Sequence[ObjectModel]  # the most urgent first
    rivals: Sequence[ObjectModel] = ()  # which may explain a find better
    tracked: Sequence[Placed] = ()
    memories: Mapping[ObjectModel, Memory] = field(default_factory=dict)
    proposer: Proposer = field(default_factory=NoProposer)
    seed: int = 0
    threads: int = 1
    runtime: Runtime | None = None  # which trained objects need
    doubted: Sequence[Placed] = ()  # tracked, but perhaps a look-alike turn away
    new_cells: Array | None = None  # of the image, at any resolution, if only proposals there are to be searched
    within: Callable[[Array], Array] = _anywhere  # which of some points lie where objects may be
    most: int | None = None  # of those sought, if there is no time for all
    least_confidence: float = ACCEPT
    priors: Mapping[ObjectModel, float] = field(default_factory=dict)

    def run(self) -> Findings:
        sought, flat_search = self._shortlist(), FlatSearch(self.views)
        finds = [(model, find) for model in sought if model.flat for find in flat_search.find(model)]
        meshes = [model for model in sought if not model.flat and self.views.depth]
        candidates = self._in_depth(meshes)
        found = self._winners(candidates)
        trained = [model for model in sought if model.coordinates]
        each = self._for_each(trained, self._in_color)
        finds += [(model, find) for model, its_finds in zip(trained, each) for find in its_finds]
        in_color = [self._polisher.of(model, find) for model, find in finds]
        found += [each for each in in_color if each.confidence >= ACCEPT]
        found = compete([each for each in found if self.within(each.pose[None, :3, 3])[0]], self.tracked)
        slips = {model: slip for model in meshes if (slip := self._unit_slip(model, found))}
        return Findings(sought, [*self._corrections(), *found], candidates + in_color, slips)

    def _shortlist(self) -> Sequence[ObjectModel]:
        """The most urgent, and beside it those that look most like some proposal."""
        if self.most is None or len(self.sought) <= self.most or not self.views.depth:
            return self.sought[: self.most]
        first, *others = self.sought
        promises = [0.0 if model.flat else promise(model, self._open_clouds, self._polisher) for model in others]
        return [first, *(others[i] for i in np.argsort(np.negative(promises), kind="stable")[: self.most - 1])]

    def _for_each[Result](self, models: Sequence[ObjectModel], search: Callable[[ObjectModel], Result]) -> list[Result]:
        with ThreadPoolExecutor(self.threads) as pool:
            return list((pool.map if self.threads > 1 else map)(search, models))

    def _in_color(self, model: ObjectModel) -> list[Find]:
        assert self.runtime is not None
        known = [pose for other, pose in self.tracked if other.original is model]
        return find_in_color(self.runtime, model, self.views, known, self.seed)

    def _in_depth(self, sought: Sequence[ObjectModel]) -> list[Detection]:
        found = [each for model in sought if model in self.memories for each in self._recover(model)]
        recovered = {each.model for each in found if each.confidence >= ACCEPT}
        if remaining := [model for model in sought if model not in recovered]:
            clouds, effort = self._open_clouds, WHOLE_FRAME if self.new_cells is None else WHAT_IS_NEW
            remaining = [model for model in remaining if not self._is_unlikely_copy(model)]
            each = self._for_each(remaining, lambda model: self._detect(model, clouds, effort))
            new = [detection for detections in each for detection in detections]
            found += new + [each for winner in self._winners(new) for each in self._rivals_of(winner, new, sought)]
        return found

    def _is_unlikely_copy(self, model: ObjectModel) -> bool:
        """Whether nothing new resembles an object that is tracked already. A hand would spoil that test."""
        is_copy = any(shape.original is model for shape, _ in self.tracked) and model not in self.memories
        if self.new_cells is None or len(self.hands) or not is_copy or self._proposals is EVERYTHING:
            return False
        return promise(model, self._open_clouds, self._polisher) < LEAST_PROMISE

    def _winners(self, candidates: Sequence[Detection]) -> list[Detection]:
        return compete([each for each in candidates if each.confidence >= self.least_confidence], self.tracked)

    def _rivals_of(
        self, winner: Detection, known: Sequence[Detection], sought: Sequence[ObjectModel]
    ) -> list[Detection]:
        """Other objects in its place, where the search has not already tried them."""

        def is_rival(model: ObjectModel) -> bool:
            if np.abs(np.log(np.sort(model.size) / np.sort(winner.model.size))[1:]).max() < math.log(TWIN_SIZE):
                tried = (each for each in known if each.model is model and each.confidence >= ACCEPT)
                return not any(collide(each.placed, winner.placed) for each in tried)
            is_open = model not in sought and winner.confidence < BEYOND_RIVALRY
            return is_open and 1 / RIVAL_SIZE < model.diameter / winner.model.diameter < RIVAL_SIZE

        if not (rivals := [model for model in self.rivals if model is not winner.model and is_rival(model)]):
            return []
        labels = (self._proposals if self._proposals.names else EVERYTHING).labels
        clouds = self._clouds(labels, lambda points: on_surfaces([winner.placed], points))
        if self.most is not None and len(rivals) > self.most:
            rivals = sorted(rivals, key=lambda model: -promise(model, clouds, self._polisher))[: self.most]
        return [each for model in rivals for each in self._detect(model, clouds, ONE_PLACE)]

    def _unit_slip(self, model: ObjectModel, found: Sequence[Detection]) -> float | None:
        """A mesh of an unusual size that is not found may have been given the wrong unit."""
        (low, high), is_there = USUAL_DIAMETERS_M, [*(each.placed for each in found), *self.tracked]
        if low < model.diameter < high or any(other.original is model for other, _ in is_there):
            return None
        for factor in UNIT_SLIPS:
            if low < factor * model.diameter < high:
                others = self._detect(model.resized(factor), self._open_clouds, WHOLE_FRAME)
                if any(each.confidence >= ACCEPT for each in others):
                    return factor
        return None

    @cached_property
    def _polisher(self) -> Polisher:
        return Polisher(self.views.registered, self.hands, priors=self.priors)

    @cached_property
    def _proposals(self) -> Proposals:
        return self.proposer.propose(self.views)

    @cached_property
    def _open_clouds(self) -> SceneClouds:
        labels = self._proposals.labels
        if self.new_cells is not None:
            if labels.size < self.new_cells.size:  # the whole frame is one proposal
                labels = cv2.dilate(self.new_cells.view(np.uint8), np.ones((5, 5), np.uint8)).astype(np.int32)
            new = cv2.resize(self.new_cells.view(np.uint8), labels.shape[::-1], interpolation=cv2.INTER_NEAREST)
            least = np.minimum(NEW_SHARE * np.bincount(labels.ravel()), NEW_CELLS * labels.size / self.new_cells.size)
            labels = labels * (np.bincount(labels.ravel(), new.ravel()) > least)[labels]
        return self._clouds(labels, self._unclaimed)

    @cached_property
    def _planes(self) -> list[Plane]:
        return large_planes(self.views.registered)

    def _clouds(self, labels: Array, wanted: Callable[[Array], Array]) -> SceneClouds:
        return SceneClouds(self.views.registered, lambda: self._planes, labels, wanted)

    def _detect(self, model: ObjectModel, clouds: SceneClouds, effort: Effort) -> list[Detection]:
        appearance = self.memories[model].appearance if model in self.memories else UNKNOWN
        return detect(model, clouds, self._polisher, self.seed, self._proposals.names, appearance, effort)

    def _recover(self, model: ObjectModel) -> list[Detection]:
        memory = self.memories[model]
        reach = np.clip(0.5 + 3 * memory.spread_m / model.diameter, *RECOVERY_REACH)

        def nearby(points: Array) -> Array:
            near = np.linalg.norm(points - memory.position, axis=1) < reach * model.diameter
            near[near] = self._unclaimed(points[near])
            return near

        clouds = self._clouds(EVERYTHING.labels, nearby)
        return detect(model, clouds, self._polisher, self.seed, {}, memory.appearance, ONE_PLACE)

    def _unclaimed(self, points: Array) -> Array:
        return self.within(points) & ~on_surfaces(self.tracked, points) & ~near_capsules(self.hands, points, CLAIM_M)

    def _corrections(self) -> list[Detection]:
        better, polisher = [], self._polisher
        for shape, pose in self.doubted if self.views.depth else ():
            current = polisher.polish(shape.original, pose, shape.scale)
            best = polisher.best_lookalike(current)
            if best.score > current.score + CORRECTION_SCORE:  # the tracked pose deserves as many tries
                retried = polisher.perturbed(current, self.seed)
                best = best if best.score > retried.score + CORRECTION_SCORE else retried
            if best.score > current.score + CORRECTION_SCORE and best.confidence >= ACCEPT:
                better.append(best)
        return better
