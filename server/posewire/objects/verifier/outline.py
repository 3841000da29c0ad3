"""What depth and colour show along short lines across the object's outline."""

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.frames.view import color_at
from posewire.frames.views import Pixels, depth_at
from posewire.geometry.vectors import Vector, clamp, dot, norm, pixels_per_metre, ramp, sub
from posewire.objects.cues.appearance import chroma, object_odds
from posewire.objects.cues.occlusion import depth_noise
from posewire.objects.cues.silhouette import contour_hidden, contour_line
from posewire.objects.prepare.templates import Templates
from posewire.objects.verifier.readings import brightness, chroma_gap, contrast, squash, store

DEPTH_READINGS, OUTLINE_READINGS = 11, 27
COLOR_NOISE_LEVELS = 12.0
Line = tuple[float, float, float, float]  # a pixel on the outline, and one step outwards from it


@kernel
def read_outline(
    model: Templates,
    view: int,
    pose: Array,
    pixels: Pixels,
    hands: Array,
    appearance: Array,
    count: int,
    usual_color: Vector,
) -> tuple[Array, tuple[float, float, float]]:
    """The readings of the lines in sight; then `outline_seen`, `sharp` and `familiar`, as in a Check."""
    lines, seen, sharp, familiar = min(count, model.contour_points.shape[1]), 0, 0.0, 0.0
    readings = np.zeros((lines, OUTLINE_READINGS), np.float32)
    for index in range(lines):
        point, u, v, out = contour_line(model, view, index, pose, pixels)
        gap = 1.5 + min(0.003, 0.02 * model.diameter) * pixels_per_metre(pixels.projection, point)
        framed = 3 * gap <= u < pixels.size[0] - 3 * gap - 1 and 3 * gap <= v < pixels.size[1] - 3 * gap - 1
        if not framed or dot(out, out) == 0 or contour_hidden(pixels, hands, point, u, v, out, 0.0):
            continue
        line = u, v, gap * out[0], gap * out[1]
        if len(pixels.depth):
            _read_depth(readings, seen, pixels, line, point[2], model.diameter)
        # Without colour these are typical scores, so that its lack is not held against the pose.
        edge = _read_color(readings, seen, pixels.rgb, line, appearance, usual_color) if len(pixels.rgb) else (0.8, 0.5)
        seen, sharp, familiar = seen + 1, sharp + edge[0], familiar + edge[1]
    return readings[:seen], (seen / max(lines, 1), sharp / max(seen, 1), familiar / max(seen, 1))


@kernel
def _along(line: Line, steps: float) -> tuple[float, float]:
    return line[0] + steps * line[2], line[1] + steps * line[3]


@kernel
def _rise(near: float, far: float, scale: float) -> float:
    return squash((far - near) / scale) if min(near, far) > 0 else 0.0


@leaf
def _read_depth(readings: Array, sample: int, pixels: Pixels, line: Line, z: float, diameter: float) -> None:
    """An object ends where the surface steps back or folds inwards, and cameras leave holes along such edges."""
    deep, inner = depth_at(pixels, *_along(line, -3.0), z), depth_at(pixels, *_along(line, -1.0), z)
    outer, far = depth_at(pixels, *_along(line, 1.0), z), depth_at(pixels, *_along(line, 3.0), z)
    beyond, noise = depth_at(pixels, *_along(line, 6.0), z), depth_noise(z)
    store(readings, 0, sample, (1.0 * (inner > 0), 1.0 * (outer > 0), 1.0 * (far > 0)))
    heights = _rise(z, inner, noise), _rise(z, outer, noise), _rise(z, far, 2 * noise), _rise(z, beyond, diameter / 6)
    slopes = _rise(deep, inner, noise), _rise(inner, outer, noise), _rise(outer, far, noise), _rise(far, beyond, noise)
    store(readings, 3, sample, heights + slopes)


@leaf
def _read_color(
    readings: Array, sample: int, rgb: Array, line: Line, appearance: Array, usual: Vector
) -> tuple[float, float]:
    """Returns how plainly colour changes at the outline itself, and how far from the object's to the surroundings'."""
    deep, inner = color_at(rgb, *_along(line, -3.0)), color_at(rgb, *_along(line, -1.2))
    just_in, just_out = color_at(rgb, *_along(line, -0.45)), color_at(rgb, *_along(line, 0.45))
    outer, far = color_at(rgb, *_along(line, 1.2)), color_at(rgb, *_along(line, 3.0))
    sideways = line[0], line[1], line[3], -line[2]
    lengthwise = contrast(color_at(rgb, *_along(sideways, -0.45)), color_at(rgb, *_along(sideways, 0.45)))
    inside = contrast(deep, inner), contrast(inner, just_in), contrast(just_in, just_out)
    outside = contrast(just_out, outer), contrast(outer, far), lengthwise
    lighter = squash(4 * (brightness(inner) - brightness(outer)) / (brightness(inner) + brightness(outer)))
    across = contrast(inner, outer), chroma_gap(chroma(inner), chroma(outer)), lighter
    goes_on = contrast(inner, usual), contrast(outer, usual), chroma_gap(chroma(far), chroma(usual))
    odds_in, odds_out = object_odds(appearance, inner) / 2, object_odds(appearance, outer) / 2
    odds = object_odds(appearance, deep) / 2, odds_in, odds_out, object_odds(appearance, far) / 2
    store(readings, DEPTH_READINGS, sample, inside + outside + across + goes_on + odds)
    step, next_step = norm(sub(just_in, just_out)), norm(sub(just_out, outer))
    return ramp(step / (step + next_step + COLOR_NOISE_LEVELS), 0.3, 0.6), clamp(odds_in - odds_out, -1.0, 1.0)
