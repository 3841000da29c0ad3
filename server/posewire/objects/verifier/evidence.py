"""Comparing the object's view at a pose with the frame."""

import math
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.views import Pixels
from posewire.geometry.vectors import column, norm, pixels_per_metre
from posewire.objects.cues.texture import add_texture
from posewire.objects.prepare.templates import Templates, nearest_view
from posewire.objects.verifier.outline import read_outline
from posewire.objects.verifier.readings import squash
from posewire.objects.verifier.surface import SURFACE_READINGS, in_sight, read_color, read_depth, tolerance_m


class Check(NamedTuple):
    """Mostly shares. The first six are of the surface that faces the camera, and the rest of it is holes in depth."""

    outside: float  # beyond the image
    held: float  # behind a hand
    covered: float  # behind anything else
    matched: float
    pierced: float  # the camera sees through it
    buried: float  # readings lie just in front, nearer than an occluder would be
    relief: float
    hue: float  # agreement with the mesh's colours; 1 if it has none
    pattern: float  # correlation with them, from −1 to 1
    shading: float
    variety: float  # how much the mesh's colours in view vary
    outline_seen: float
    sharp: float  # of that, where colour has an edge exactly
    familiar: float  # of that, where learned colours change from the object's to the surroundings'
    texture: float  # of the patches in sight, those that were found
    patches: float  # towards 1 as more are in sight
    intricacy: float  # of this view
    whole_variety: float  # as variety, over the whole mesh
    colored: float  # 1 if both the mesh and the frame have colours
    with_depth: float
    with_color: float
    log_pixels: float  # along a diameter
    log_tolerances: float  # of depth, along a diameter
    size_error: float  # that the pose needs to fit, as a share


class Evidence(NamedTuple):
    check: Check
    surface: Array  # samples × readings
    outline: Array  # lines × readings


@kernel
def gather(
    model: Templates, pose: Array, pixels: Pixels, hands: Array, appearance: Array, counts: Array, size_error: float
) -> Evidence:
    """`counts` are how many surface samples, outline lines and texture patches to read."""
    view, middle = nearest_view(model.directions, pose), column(pose, 3)
    samples = in_sight(model, view, pose, pixels, hands, counts[0])
    surface = np.zeros((len(samples.points), SURFACE_READINGS), np.float32)
    by_depth = read_depth(surface, model, samples, middle[2])
    usual_color, by_color = read_color(surface, model, samples, pixels, appearance)
    outline, by_outline = read_outline(model, view, pose, pixels, hands, appearance, counts[1], usual_color)
    texture, patches = add_texture(np.zeros((6, 7)), model, view, pose, pixels, hands, counts[2])
    with_depth, with_color = 1.0 * (len(pixels.depth) > 0), 1.0 * (len(pixels.rgb) > 0)
    about = model.intricacy[view], model.variety, model.colored * with_color, with_depth, with_color
    sizes = (
        math.log(1 + model.diameter * abs(pixels_per_metre(pixels.projection, (0.0, 0.0, norm(middle) + 1e-6)))),
        math.log(model.diameter / tolerance_m(model, middle[2])),
        size_error,
    )
    shares = samples.outside, samples.held, samples.covered
    check = Check(*(shares + by_depth + by_color + by_outline + (texture, squash(patches / 6)) + about + sizes))
    return Evidence(check, surface, outline)
