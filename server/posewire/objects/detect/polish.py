"""From a rough pose to a judged find: refining it, measuring its size, and trying its look-alike turns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.views import Pixels, with_depth_moved
from posewire.geometry.matrices import paste
from posewire.geometry.mesh import normalised
from posewire.geometry.rigid import angle_between, retract, transform
from posewire.geometry.vectors import clamp, sigmoid
from posewire.objects.cues.appearance import UNKNOWN, blank_appearance
from posewire.objects.cues.depth import range_ratio
from posewire.objects.cues.matches import NO_MATCHES, Matches
from posewire.objects.cues.silhouette import learn_appearance
from posewire.objects.detect.find import Find
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.templates import Templates, nearest_view
from posewire.objects.refine import CAREFUL, SETTLE, SIZING, refined
from posewire.objects.verifier.evidence import Check, gather
from posewire.objects.verifier.network import Odds, Verifier, Weights, shipped_verifier, weigh

# Surface samples, outline lines and texture patches.
GLANCE, LOOK, STUDY = np.array([32, 16, 0]), np.array([64, 32, 12]), np.array([128, 64, 40])
TOLERATED_SIZE_ERROR, MAX_SIZE_ERROR = 0.06, 0.18  # beyond the first, the mesh is tracked resized
PLATEAU_RAD, PLATEAU_SCORE = 0.5, 0.5
PERTURBATIONS, PERTURBATION_DIAMETERS, PERTURBATION_RAD = 6, 0.02, 0.07
CLOSE_CALL_SCORE = 2.0
HOPELESS_ODDS, SIZED_ODDS = -5.0, -6.0
TRIED_SCALES = (0.9, 1.1)


@dataclass(frozen=True)
class Detection:
    model: ObjectModel
    pose: Array  # camera_from_centred
    scale: float  # of the real thing against its mesh
    check: Check
    odds: Odds
    appearance: Array
    verdict: float | None = None  # of a search in colour, which judges its own finds
    matches: Matches = NO_MATCHES

    def moved(self, pose: Array, appearance: Array) -> Detection:
        """The same find at another time, or turned by a symmetry. Its matches move along."""
        points, planes, shared = self.matches
        rays = normalised(transform(pose, points))[:, None]
        turned = planes - (planes * rays).sum(axis=2, keepdims=True) * rays
        return replace(self, pose=pose, appearance=appearance, matches=Matches(points, turned, shared))

    @cached_property
    def confidence(self) -> float:
        return sigmoid(self.odds.alike) if self.verdict is None else self.verdict

    @cached_property
    def shape(self) -> ObjectModel:
        return self.model.resized(self.scale) if abs(self.scale - 1) > TOLERATED_SIZE_ERROR else self.model

    @property
    def placed(self) -> tuple[ObjectModel, Array]:
        return self.shape, self.pose

    @property
    def score(self) -> float:
        """For ranking poses of one object against each other, in log odds."""
        return self.odds.exact

    @property
    def is_hopeless(self) -> bool:
        return self.odds.there < HOPELESS_ODDS


def ranked(detections: Iterable[Detection]) -> list[Detection]:
    return sorted(detections, key=lambda found: -found.score)


@dataclass(frozen=True)
class Polisher:
    """For one frame."""

    pixels: Pixels
    hands: Array
    verifier: Verifier = field(default_factory=shipped_verifier)
    priors: Mapping[ObjectModel, float] = field(default_factory=dict)  # log odds, beyond those of training

    def screen(self, model: ObjectModel, poses: Array, schedule: Array, counts: Array) -> tuple[Array, Array]:
        """Many rough poses, each refined a little; and their scores."""
        scene = self.pixels, self.hands, UNKNOWN, self.verifier.screen
        return _each_refined(model.templates, poses, 1.0, *scene, schedule, counts, NO_MATCHES)

    def polish(self, model: ObjectModel, pose: Array, scale: float = 1.0) -> Detection:
        """Refine with the colours seen at a rough pose, and judge the result."""
        appearance = blank_appearance()
        scene = self.pixels, self.hands, appearance, self.verifier.find
        pose, check, odds = _polished(model.templates, pose, scale, *scene, STUDY, NO_MATCHES)
        odds = odds._replace(alike=odds.alike + self.priors.get(model, 0.0))
        return Detection(model, pose, scale, check, odds, appearance)

    def of(self, model: ObjectModel, find: Find) -> Detection:
        templates, appearance, pose = model.templates, blank_appearance(), find.pose
        view = nearest_view(templates.directions, pose)
        learn_appearance(appearance, templates, view, pose, self.pixels, self.hands, 1.0)
        check = gather(templates, pose, self.pixels, self.hands, appearance, STUDY, 0.0).check
        odds = Odds(*[math.log((find.confidence + 1e-4) / (1.0001 - find.confidence))] * 3)
        return Detection(model, pose, 1.0, check, odds, appearance, find.confidence, find.matches)

    def thorough(self, found: Detection, seed: int = 0) -> Detection:
        found = self.perturbed(self.best_lookalike(self.resized(found, TRIED_SCALES)), seed)
        return self.resized(found) if found.scale != 1 else found  # with the right turn, texture helps to measure

    def resized(self, found: Detection, scales: Sequence[float] = ()) -> Detection:
        """Scans are often a few percent off in size. The outline then gives one range, and depth another."""
        if not (len(self.pixels.rgb) and len(self.pixels.depth)) or found.odds.there < SIZED_ODDS:
            return found
        start = ranked([found, *(self.polish(found.model, found.pose, scale) for scale in scales)])[0]
        scene = self.pixels, self.hands, start.appearance
        other = self.polish(found.model, *_measured(found.model.templates, start.pose, start.scale, *scene, NO_MATCHES))
        best = other if other.score > start.score - PLATEAU_SCORE else start
        # What was gained may be a better pose, and not a better size.
        plain = ranked([self.polish(found.model, best.pose), *[found] * (found.scale == 1)])[0]
        return best if best.score > plain.score + PLATEAU_SCORE else plain

    def perturbed(self, found: Detection, seed: int = 0) -> Detection:
        """Fine texture and thin parts have narrow basins, so a promising pose is polished again from around itself."""
        rng, model = np.random.default_rng(seed), found.model
        spread = np.repeat([PERTURBATION_DIAMETERS * model.diameter, PERTURBATION_RAD], 3)
        for attempt in range(PERTURBATIONS):
            if found.is_hopeless:
                break
            start = retract(found.pose, rng.normal(0, spread) * (attempt > 0))
            found = ranked([found, self.polish(model, start, found.scale)])[0]
        return found

    def best_lookalike(self, found: Detection) -> Detection:
        """Try the turns that depth cannot tell apart, so that a label or a handle decides."""
        model = found.model
        if not len(model.lookalikes) or found.is_hopeless:
            return found
        poses, scores = self.turned(model, found.pose, found.scale, found.appearance)
        polished = (self.polish(model, poses[index], found.scale) for index in np.argsort(-scores)[:3])
        best, *others = ranked([found, *polished])
        rival = next((other for other in others if angle_between(other.pose, best.pose) > 2 * PLATEAU_RAD), None)
        if rival is not None and rival.score > best.score - CLOSE_CALL_SCORE and best.odds.alike > HOPELESS_ODDS:
            best = ranked(self.perturbed(each) for each in (best, rival))[0]
        # Where a whole range of turns fits equally well, as with a hidden handle, its middle is the least wrong.
        turns = poses[:, :3, :3].reshape(-1, 9)
        nearness = np.exp(-((np.arccos(((turns @ turns.T - 1) / 2).clip(-1, 1)) / PLATEAU_RAD) ** 2))
        middle = poses[np.argmax(nearness @ np.minimum(1, np.exp((scores - scores.max()) / PLATEAU_SCORE + 1)))]
        if angle_between(middle, best.pose) > 2 * PLATEAU_RAD:
            return best
        other = self.polish(model, middle, found.scale)
        return other if other.score > best.score - PLATEAU_SCORE else best

    def ambiguity(self, model: ObjectModel, pose: Array, appearance: Array) -> tuple[float, float]:
        """The RMS error of the surface's points to be expected from look-alike turns which fit about as well.

        Then by how much the best of those turns scores above the pose.
        """
        if not len(model.lookalikes):
            return 0.0, 0.0
        scores = self.turned(model, pose, 1.0, appearance)[1]
        weights = np.exp(-((scores.max() - scores) ** 2))
        return math.sqrt(weights[1:] @ model.lookalike_errors_m**2 / weights.sum()), scores.max() - scores[0]

    def turned(self, model: ObjectModel, pose: Array, scale: float, appearance: Array) -> tuple[Array, Array]:
        """The pose and then its look-alike turns, each refined by one step; and their scores."""
        poses = np.concatenate([pose[None], pose @ model.lookalikes])
        scene = self.pixels, self.hands, appearance, self.verifier.find
        return _each_refined(model.templates, poses, scale, *scene, CAREFUL[:1], LOOK, NO_MATCHES)


@kernel
def shrunk(pixels: Pixels, hands: Array, scale: float) -> tuple[Pixels, Array]:
    """A thing that is `scale` times its mesh looks just like the mesh in a world that is so much smaller."""
    if scale == 1:
        return pixels, hands
    smaller = np.eye(4)
    smaller[0, 0] = smaller[1, 1] = smaller[2, 2] = 1 / scale
    return with_depth_moved(pixels, smaller), hands * (1 / scale)


@kernel
def farther(pose: Array, factor: float) -> Array:
    moved = pose.copy()
    for i in range(3):
        moved[i, 3] *= factor
    return moved


@kernel
def _polished(
    model: Templates,
    pose: Array,
    scale: float,
    pixels: Pixels,
    hands: Array,
    appearance: Array,
    weights: Weights,
    counts: Array,
    matches: Matches,
) -> tuple[Array, Check, Odds]:
    (pixels, hands), pose = shrunk(pixels, hands, scale), farther(pose, 1 / scale)
    for schedule in (SETTLE.copy(), CAREFUL.copy()):  # a constant is read-only, and would need its own compilation
        learn_appearance(appearance, model, nearest_view(model.directions, pose), pose, pixels, hands, 1.0)
        pose = refined(model, pose, pixels, hands, appearance, schedule, matches)
    evidence = gather(model, pose, pixels, hands, appearance, counts, abs(scale - 1))
    return farther(pose, scale), evidence.check, weigh(weights, evidence)


@kernel
def _measured(
    model: Templates, pose: Array, scale: float, pixels: Pixels, hands: Array, appearance: Array, matches: Matches
) -> tuple[Array, float]:
    """The pose and the scale at which the outline and depth agree on the range."""
    pose, schedule = farther(pose, 1 / scale), SIZING.copy()
    for step in range(len(schedule)):
        seen, capsules = shrunk(pixels, hands, scale)
        moved = refined(model, pose, seen, capsules, appearance, schedule[step : step + 1], matches)
        scale *= pose[2, 3] / moved[2, 3]
        seen, capsules = shrunk(pixels, hands, scale)
        ratio = range_ratio(model, nearest_view(model.directions, moved), moved, seen, capsules)
        pose, scale = moved, clamp(scale * ratio, 1 - MAX_SIZE_ERROR, 1 + MAX_SIZE_ERROR)
    return farther(pose, scale), scale


@kernel
def _each_refined(
    model: Templates,
    poses: Array,
    scale: float,
    pixels: Pixels,
    hands: Array,
    appearance: Array,
    weights: Weights,
    schedule: Array,
    counts: Array,
    matches: Matches,
) -> tuple[Array, Array]:
    (pixels, hands), results, scores = shrunk(pixels, hands, scale), np.empty_like(poses), np.empty(len(poses))
    for index in range(len(poses)):
        pose = refined(model, farther(poses[index], 1 / scale), pixels, hands, appearance, schedule, matches)
        scores[index] = weigh(weights, gather(model, pose, pixels, hands, appearance, counts, abs(scale - 1))).exact
        paste(results[index], farther(pose, scale))
    return results, scores
