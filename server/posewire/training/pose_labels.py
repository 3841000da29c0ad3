"""How right a pose is, as the verifier's three outputs mean it."""

from typing import NamedTuple

import numpy as np

from posewire.compiled import Array
from posewire.geometry.rigid import transform
from posewire.geometry.vectors import ramp
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.proximity import nearest_samples, surface_distances
from posewire.objects.prepare.templates import nearest_view

POINTS = 64
SAME_COLOR_LEVELS = 30.0


class Truth(NamedTuple):
    pose: Array  # camera_from_centred
    scale: float
    visible: float  # the share of the side that faces the camera
    genuine: bool = True


def rightness(model: ObjectModel, truth: Truth, pose: Array, scale: float, slack: float) -> tuple[float, float, float]:
    """Each from 0 to 1, in the order of `Odds`. `slack` multiplies every limit."""
    unit, surface = slack * model.diameter, model.templates.surface
    apart = np.linalg.norm(pose[:3, 3] - truth.pose[:3, 3]) / unit
    if apart > 0.3 or not truth.genuine:
        return 0.0, 0.0, 0.0
    points = np.column_stack([surface.points[:POINTS], np.ones(POINTS)]).T
    placed, true = pose * (scale, scale, scale, 1), truth.pose * (truth.scale, truth.scale, truth.scale, 1)
    error = np.linalg.norm((true @ model.symmetries.all_turns - placed) @ points, axis=1).mean(axis=1).min() / unit
    error = apart if len(model.symmetries.axes) > 1 else error
    right, gaps, tint = ramp(error, 0.12, 0.08), np.zeros(2), 0.0
    for one, other, rigid in ((placed, true, pose), (true, placed, truth.pose)):
        visible = model.templates.visible[nearest_view(model.templates.directions, rigid), :POINTS]
        chosen = np.append(np.arange(POINTS), visible[visible >= 0])
        moved = transform(np.linalg.solve(other, one), surface.points[chosen].astype(float))
        distances = np.abs(surface_distances(model.proximity, np.eye(4), moved)) / unit
        gaps = np.maximum(gaps, (distances[:POINTS].mean(), np.quantile(np.append(distances[POINTS:], 0), 0.95)))
        tint = max(tint, _color_gap(model, chosen[POINTS:], moved[POINTS:]))
    there = max(right, ramp(gaps[0], 0.04, 0.025) * ramp(apart, 0.2, 0.12))
    alike = max(right, there * ramp(gaps[1], 0.06, 0.04) * (tint < SAME_COLOR_LEVELS))
    shown = ramp(truth.visible, 0.04, 0.12)
    return shown * float(np.exp(-((error / 0.08) ** 2))), shown * alike, shown * there


def _color_gap(model: ObjectModel, samples: Array, moved: Array) -> float:
    if not (model.templates.colored and len(samples)):
        return 0.0
    surface = model.templates.surface
    partners = model.proximity.points[nearest_samples(model.proximity, moved)]
    # The proximity grid holds only the outer samples, so each is looked up again among all of them.
    nearest = (np.square(surface.points).sum(axis=1) - 2 * partners @ surface.points.T).argmin(axis=1)
    return float(np.linalg.norm(surface.colors[samples] - surface.colors[nearest], axis=1).mean())
