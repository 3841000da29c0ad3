"""Finding a trained object in colour alone: vote for its middle, look closely, match parts, align and verify."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array
from posewire.frames.view import ColorView, measured_point
from posewire.frames.views import Pixels, Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.mesh import normalised
from posewire.geometry.vectors import sigmoid
from posewire.inference.runtime import Network, Runtime
from posewire.objects.cues.alignment import GOLDEN_RAD, Alignment, settle
from posewire.objects.cues.appearance import UNKNOWN
from posewire.objects.detect.find import Find
from posewire.objects.detect.part_matching import PartField
from posewire.objects.detect.places import centred_on, likely_places, look_closely
from posewire.objects.detect.polish import STUDY
from posewire.objects.model import ObjectModel
from posewire.objects.verifier.evidence import gather
from posewire.objects.verifier.network import ACCEPT

PLACES, POSES_PER_PLACE, CANDIDATES = 4, 3, 5
ROLLS = np.arange(4) * math.pi / 2 + 0.3
SAME_PLACE = 0.35  # in diameters, across the line of sight
FINAL_LOOKS = 3
# The log odds that a pose is right, from a logistic fit to real finds, rounded.
BASE_ODDS, PER_RIGHTNESS, PER_AGREEMENT = -0.7, 1.4, 2.2
PER_HUE, USUAL_HUE = 4.0, 0.8
PER_LOG_SIZE, SMALL_PX = 5.0, 38.0  # chance does more for a small image
COPY_ODDS = -2.0  # most objects are there once
PROMISING = 0.5
MAX_CONTRADICTED = 0.25  # of the surface, by depth readings
_SPOTS = 0.2 * np.array([(x, y, 0) for x in (-1, 0, 1) for y in (-1, 0, 1)])  # in diameters, around a middle


class Candidate(NamedTuple):
    field: PartField
    alignment: Alignment

    @property
    def verdict(self) -> float:
        """Of the two networks."""
        return PER_RIGHTNESS * self.alignment.rightness + PER_AGREEMENT * self.field.agreement(self.alignment.pose)

    def odds(self, views: Views) -> float:
        model, pose = self.field.model, self.alignment.pose
        seen = gather(model.templates, pose, views.pixels, NO_CAPSULES, UNKNOWN, STUDY, 0.0).check
        if seen.pierced + seen.buried > MAX_CONTRADICTED:
            return -math.inf
        size_px = self.alignment.extent * model.diameter * views.camera.fx / math.hypot(*pose[:3, 3])
        log_size = math.log(size_px / SMALL_PX + 1e-9)
        doubts = PER_HUE * min(seen.hue - USUAL_HUE, 0) + PER_LOG_SIZE * min(log_size, 0)
        return BASE_ODDS + PER_RIGHTNESS * self.alignment.odds + PER_AGREEMENT * self.field.agreement(pose) + doubts


def find_in_color(
    runtime: Runtime, model: ObjectModel, views: Views, known: Sequence[Array], seed: int = 0
) -> list[Find]:
    """`known` are the poses of the copies that are already tracked. Another `seed` looks from other rolls.

    Beside depth, only places without readings are looked at: an object that is dark or shiny leaves a hole.
    """
    assert model.coordinates is not None
    if (view := views.lit) is None:
        return []
    taken = [pose[:3, 3] / model.diameter for pose in known]
    fields = _fields(model.coordinates.network(runtime.provider), model, view, views.pixels, taken, GOLDEN_RAD * seed)
    guesses = [(field, pose) for field in fields for pose in field.poses(POSES_PER_PLACE)]
    guesses.sort(key=lambda guess: -guess[0].agreement(guess[1]))
    candidates = [Candidate(field, settle(runtime, model, pose, view, 1, seed)) for field, pose in guesses[:CANDIDATES]]
    finds = list[Find]()
    for field, rough in sorted((c for c in candidates if c.verdict > PROMISING), key=lambda c: -c.verdict):
        if not _is_taken(rough.pose[:3, 3] / model.diameter, taken):
            final = Candidate(field, settle(runtime, model, rough.pose, view, FINAL_LOOKS, seed + 3))
            is_copy = len(known) > 0 or any(find.confidence >= ACCEPT for find in finds)
            finds.append(
                Find(
                    final.alignment.pose,
                    sigmoid(float(final.odds(views) + COPY_ODDS * is_copy)),
                    final.alignment.matches,
                )
            )
            taken.append(final.alignment.pose[:3, 3] / model.diameter)
    return finds


def _fields(
    network: Network, model: ObjectModel, view: ColorView, pixels: Pixels, taken: Sequence[Array], roll: float
) -> Iterator[PartField]:
    """Only a place that is centred, and still there, is worth looking at from every roll."""
    taken = list(taken)
    rough = [
        place for place in likely_places(network, view, PLACES + len(taken)) if not _is_taken(place.position, taken)
    ]
    for place in rough[:PLACES]:
        if _has_readings(pixels, place.position * model.diameter, model.diameter):
            continue
        centred = centred_on(network, view, place, roll)
        if centred is not None and not _is_taken(centred.position, taken):
            sightings, centred = look_closely(network, view, centred, roll + ROLLS)
            if centred is not None:
                taken.append(centred.position)
                yield PartField.of(model, sightings, centred)


def _has_readings(pixels: Pixels, middle: Array, diameter: float) -> bool:
    readings = [measured_point(pixels.depth, pixels.depth_lens, tuple(spot))[2] for spot in middle + diameter * _SPOTS]
    return sum(z > 0 for z in readings) > 0.7 * len(readings)


def _is_taken(position: Array, taken: Sequence[Array]) -> bool:
    return any(np.linalg.norm(np.cross(normalised(position), other)) < SAME_PLACE for other in taken)
