"""Poses for the verifier to learn from: the search's candidates, and tracks that hold, slip or lose their object."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from posewire.compiled import Array
from posewire.frames.views import Pixels, Views
from posewire.geometry.capsules import near_capsules
from posewire.geometry.mesh import normalised
from posewire.geometry.rigid import retract, transform
from posewire.geometry.vectors import project_all
from posewire.objects.cues.appearance import UNKNOWN, blank_appearance, chroma
from posewire.objects.cues.matches import NO_MATCHES
from posewire.objects.cues.silhouette import learn_appearance
from posewire.objects.detect.cloud import SceneClouds, large_planes
from posewire.objects.detect.depth_search import Effort, detect
from posewire.objects.detect.polish import GLANCE, LOOK, STUDY, TRIED_SCALES, Detection, Polisher, farther, shrunk
from posewire.objects.detect.proposals import Proposer
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.proximity import nearest_samples
from posewire.objects.prepare.templates import color_variety, nearest_view
from posewire.objects.refine import FOLLOW, ROUGH, WIDE, refined
from posewire.objects.verifier.evidence import gather
from posewire.objects.verifier.network import Verifier
from posewire.objects.verifier.readings import chroma_gap
from posewire.synthetic.shapes import random_color
from posewire.training.pose_labels import Truth, rightness
from posewire.training.workplaces import Shot

EFFORT = Effort(80, 8, 2)
SLACKS = {"screen": 2.5, "find": 1.0, "follow": 1.5}
SEEDED_WEIGHT = 0.3  # of a pose that starts at the truth, and so is luckier than a search's
MISCOLORED_SHARE = 0.15
Truths = Mapping[ObjectModel, Sequence[Truth]]


@dataclass(frozen=True)
class Recorder(Polisher):
    """Keeps some of the poses that it is asked about, with their evidence and labels."""

    truths: Truths = field(default_factory=dict)
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    examples: dict[str, list[Any]] = field(default_factory=dict)
    weight: float = 1.0

    def screen(self, model: ObjectModel, poses: Array, schedule: Array, counts: Array) -> tuple[Array, Array]:
        poses, scores = super().screen(model, poses, schedule, counts)
        for index in self._some(scores):
            self.keep("screen", model, poses[index], 1.0, UNKNOWN, counts)
        return poses, scores

    def polish(self, model: ObjectModel, pose: Array, scale: float = 1.0) -> Detection:
        found = super().polish(model, pose, scale)
        if self.rng.random() < (0.25 if found.is_hopeless else 0.6):
            self.keep("find", model, found.pose, scale, found.appearance, STUDY)
        if len(self.pixels.rgb) and found.odds.there > -1 and self.rng.random() < MISCOLORED_SHARE:
            self.keep("find", _miscolored(self.rng, found, self.pixels), found.pose, scale, found.appearance, STUDY)
        return found

    def turned(self, model: ObjectModel, pose: Array, scale: float, appearance: Array) -> tuple[Array, Array]:
        poses, scores = super().turned(model, pose, scale, appearance)
        for index in self._some(scores)[::2]:
            self.keep("find", model, poses[index], scale, appearance, LOOK)
        return poses, scores

    def keep(self, kind: str, model: ObjectModel, pose: Array, scale: float, appearance: Array, counts: Array) -> None:
        scene = shrunk(self.pixels, self.hands, scale)
        evidence = gather(model.templates, farther(pose, 1 / scale), *scene, appearance, counts, abs(scale - 1))
        labels = [(0.0, 0.0, 0.0)]
        for truth in self.truths.get(model, ()):
            # Colour alone cannot tell size from range.
            factor = 1.0 if len(self.pixels.depth) else np.clip(truth.pose[2, 3] / pose[2, 3], 0.85, 1.18)
            labels.append(rightness(model, truth, farther(pose, factor), scale * factor, SLACKS[kind]))
        readings = evidence.surface.astype(np.float16), evidence.outline.astype(np.float16)
        row = np.array([*evidence.check, *np.max(labels, axis=0), self.weight], np.float32)
        self.examples.setdefault(kind, []).append((*readings, row))

    def _some(self, scores: Array) -> Array:
        """The best few, and as many others."""
        order = np.argsort(-scores)
        return np.append(order[:2], self.rng.permutation(order[2:])[:2])


def truths_of(shot: Shot, models: Sequence[ObjectModel]) -> Truths:
    truths, projection = defaultdict(list), shot.frame.main.camera.projection
    for label, (model, pose, scale, genuine) in enumerate(zip(models, shot.poses, shot.scales, shot.genuine)):
        pose = pose.copy()
        pose[:3, 3] += scale * pose[:3, :3] @ model.centre
        samples = model.templates.visible[nearest_view(model.templates.directions, pose), :100]
        points = transform(pose, scale * model.templates.surface.points[samples[samples >= 0]].astype(float))
        x, y = (project_all(projection, points) + 1.5).clip(0, np.add(shot.labels.shape[::-1], 1)).astype(int).T
        visible = (np.pad(shot.labels + 1, 1)[y, x] == label + 1).sum() / max(1, len(x))
        truths[model].append(Truth(pose, scale, visible, genuine))
    return truths


def examples_from(
    views: Views,
    hands: Array,
    truths: Truths,
    absent: Sequence[ObjectModel],
    verifier: Verifier,
    proposer: Proposer,
    rng: np.random.Generator,
) -> dict[str, list[Any]]:
    examples: dict[str, list[Any]] = {}
    pixels = views.registered
    search, seeded = (Recorder(pixels, hands, verifier, {}, truths, rng, examples, w) for w in (1.0, SEEDED_WEIGHT))
    labels = proposer.propose(views).labels
    planes = large_planes(pixels)
    clouds = SceneClouds(pixels, lambda: planes, labels, lambda points: ~near_capsules(hands, points, 0.006))
    for model in [*list(truths)[:2], *absent]:
        detect(model, clouds, search, int(rng.integers(1 << 30)), effort=EFFORT)
    for model, copies in truths.items():
        for truth in copies[:2]:
            if truth.visible > 0.5:
                starts = np.array([_shaken(rng, model, truth.pose, rng.uniform(0.03, 0.15)) for _ in range(3)])
                seeded.screen(model, starts[:2], ROUGH[:1], GLANCE)
                seeded.polish(model, _shaken(rng, model, truth.pose, 0.02), truth.scale if rng.random() < 0.5 else 1.0)
                seeded.resized(
                    seeded.polish(model, seeded.screen(model, starts[2:], ROUGH[1:], LOOK)[0][0]), TRIED_SCALES
                )
            if truth.visible > 0.02 and truth.genuine:
                _follow(search, model, truth, [other.pose for each in truths.values() for other in each])
    return examples


def _miscolored(rng: np.random.Generator, found: Detection, pixels: Pixels) -> ObjectModel:
    """Another object of the same shape, whose colours are plainly not those in the image there."""
    templates = found.model.templates
    surface, patches = templates.surface, templates.patches
    places = project_all(pixels.projection, transform(found.pose, surface.points[:100].astype(float)))
    x, y = places.clip(0, np.subtract(pixels.size, 1)).astype(int).T
    seen, paints = np.median(pixels.rgb[y, x], axis=0), [random_color(rng).clip(0, 255) for _ in range(4)]
    paint = max(paints, key=lambda paint: chroma_gap(chroma(tuple(paint)), chroma(tuple(seen))))
    colors, visible = np.broadcast_to(paint, surface.colors.shape), np.full_like(templates.visible_patches, -1)
    if len(patches.values) and rng.random() < 0.7:  # the same inks in another print
        mirrored = nearest_samples(found.model.proximity, surface.points[:, ::-1] * -1.0)
        colors, visible = surface.colors[mirrored], templates.visible_patches
        patches = patches._replace(values=rng.permutation(patches.values[:, ::-1]).copy())
    surface, variety = surface._replace(colors=np.array(colors, np.float32, order="C")), colors.var(axis=0).mean()
    templates = templates._replace(surface=surface, patches=patches, visible_patches=visible)
    return replace(found.model, templates=templates._replace(colored=True, variety=color_variety(float(variety))))


def _shaken(rng: np.random.Generator, model: ObjectModel, pose: Array, amount: float) -> Array:
    return retract(pose, rng.normal(0, np.repeat([0.6 * model.diameter, 2.0], 3) * amount))


def _follow(search: Recorder, model: ObjectModel, truth: Truth, places: Sequence[Array]) -> None:
    """From near the truth, from too far away, and from where the object is not, as if it had been taken or swapped."""
    rng, templates, appearance, pixels = search.rng, model.templates, blank_appearance(), search.pixels
    learned_at = _shaken(rng, model, truth.pose, 0.02)
    view = nearest_view(templates.directions, learned_at)
    learn_appearance(appearance, templates, view, learned_at, *shrunk(pixels, search.hands, 1.0), 1.0)
    if len(pixels.rgb) and rng.random() < 0.3:
        pixels = pixels._replace(depth=np.zeros((0, 0), np.float32))
    elsewhere, swapped = truth.pose.copy(), truth.pose.copy()
    elsewhere[:3, 3] += normalised(rng.normal(0, (1, 0.4, 0.3))) * model.diameter * rng.uniform(0.6, 2)
    swapped[:3, 3] = places[int(rng.integers(len(places)))][:3, 3]
    starts = [_shaken(rng, model, truth.pose, amount) for amount in (0.01, 0.03, 0.06, 0.12, 0.3)]
    follower = replace(search, pixels=pixels)
    scale = truth.scale if abs(truth.scale - 1) > 0.05 else 1.0
    for start in (*starts, elsewhere, swapped, farther(truth.pose, 1 - rng.uniform(1, 2) * model.diameter)):
        scene = shrunk(pixels, search.hands, scale)
        schedule = WIDE if rng.random() < 0.3 else FOLLOW
        pose = refined(templates, farther(start, 1 / scale), *scene, appearance, schedule, NO_MATCHES)
        follower.keep("follow", model, farther(pose, scale), scale, appearance, LOOK)
    if len(pixels.rgb) and rng.random() < 0.15:
        _recolored(follower, model, truth, appearance, pixels)


def _recolored(follower: Recorder, model: ObjectModel, truth: Truth, appearance: Array, pixels: Pixels) -> None:
    """Another thing of the same shape has taken its place."""
    u, v = np.clip(project_all(pixels.projection, truth.pose[None, :3, 3].copy())[0], 0, np.subtract(pixels.size, 1))
    if model.templates.colored and np.ptp(pixels.rgb[int(v), int(u)]) > 70:
        other = pixels._replace(rgb=np.ascontiguousarray(pixels.rgb[..., [1, 2, 0]]))
        shifted = appearance.reshape(2, 16, 16, 16).copy()
        shifted[1] = shifted[1].transpose(1, 2, 0).copy()
        swapped = replace(follower, pixels=other, truths={})
        swapped.keep("follow", model, truth.pose, 1.0, shifted.reshape(2, -1), LOOK)
