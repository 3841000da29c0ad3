"""What depth and colour show at samples of the surface that faces the camera."""

import math
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.view import color_at, measured_point
from posewire.frames.views import Pixels
from posewire.geometry.vectors import Vector, add, dot, move, norm, project, put, rotate, row, sub, times, unit
from posewire.objects.cues.appearance import chroma, hue_agreement, object_odds
from posewire.objects.cues.occlusion import OCCLUDER_M, behind_hand, depth_noise
from posewire.objects.prepare.templates import Templates, color_variety
from posewire.objects.verifier.readings import brightness, chroma_gap, contrast, linear_fit, squash, store

MESH_ERROR = 0.012  # of the diameter
DEPTH_READINGS, SURFACE_READINGS = 8, 23
CLIPPED_LEVEL = 248


class Samples(NamedTuple):
    """Those that are in sight, a row each."""

    indices: Array
    points: Array
    normals: Array
    seen: Array  # the depth reading, whose z is not positive in a hole
    outside: float  # these three are shares of all the samples
    held: float
    covered: float


@kernel
def tolerance_m(model: Templates, z: float) -> float:
    return depth_noise(z) + MESH_ERROR * model.diameter


@kernel
def in_sight(model: Templates, view: int, pose: Array, pixels: Pixels, hands: Array, count: int) -> Samples:
    indices, found = np.empty(count, np.int64), np.empty((3, count, 3))
    kept, outside, held, covered = 0, 0, 0, 0
    for index in model.visible[view, :count]:
        if index < 0:
            break
        point = move(pose, row(model.surface.points, index))
        (u, v), seen = project(pixels.projection, point), measured_point(pixels.depth, pixels.depth_lens, point)
        if not (1 <= u < pixels.size[0] - 2 and 1 <= v < pixels.size[1] - 2):
            outside += 1
        elif behind_hand(hands, point):
            held += 1
        elif 0 < seen[2] < point[2] - OCCLUDER_M - tolerance_m(model, point[2]):
            covered += 1
        else:
            indices[kept] = index
            for part, value in enumerate((point, rotate(pose, row(model.surface.normals, index)), seen)):
                put(found[part], kept, value)
            kept += 1
    total = max(1, kept + outside + held + covered)
    shares = outside / total, held / total, covered / total
    return Samples(indices[:kept], found[0, :kept], found[1, :kept], found[2, :kept], *shares)


@kernel
def read_depth(readings: Array, model: Templates, samples: Samples, z: float) -> tuple[float, float, float, float]:
    """Returns the shares that match, that the camera sees through and that lie under readings; and the shape's relief.

    Relief is what a plane cannot explain. It survives in depth that is too smooth or too biased to match.
    """
    count, tolerance = len(samples.points), tolerance_m(model, z)
    across, (expected, actual, weights) = np.ones((3, count)), np.zeros((3, count))
    offset, near = 0.0, 1e-9
    for i in range(count):
        point = row(samples.points, i)
        across[0, i], across[1, i] = point[0] - samples.points[0, 0], point[1] - samples.points[0, 1]
        expected[i], actual[i] = point[2] - z, samples.seen[i, 2] - z
        weights[i] = samples.seen[i, 2] > 0 and abs(actual[i] - expected[i]) < 4 * tolerance
        offset, near = offset + weights[i] * (actual[i] - expected[i]), near + weights[i]
    expected_plane, actual_plane = linear_fit(across, expected, weights), linear_fit(across, actual, weights)
    total, matched, pierced, buried, relief = 1e-9, 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        point, normal, seen = row(samples.points, i), row(samples.normals, i), row(samples.seen, i)
        readings[i, 0] = area = abs(dot(normal, unit(point)))
        total += area
        if seen[2] > 0:
            behind, height = (seen[2] - point[2]) / tolerance, abs(dot(normal, sub(seen, point))) / tolerance
            bulges = (expected[i] - expected_plane[i]) / tolerance, (actual[i] - actual_plane[i]) / tolerance
            gaps = squash(behind), squash(2.5 * (behind - offset / near / tolerance)), squash(2 * height)
            store(readings, 1, i, (1.0, *gaps, squash(behind * tolerance / (0.15 * model.diameter))))
            store(readings, 6, i, (weights[i] * squash(2 * bulges[0]), weights[i] * squash(2 * bulges[1])))
            relief += weights[i] * bulges[0] ** 2
            if max(height, abs(behind) / 2) <= 1:
                matched += area
            else:
                pierced, buried = pierced + area * (behind > 0), buried + area * (behind < 0)
    share = (1 - samples.outside - samples.held - samples.covered) / total
    return matched * share, pierced * share, buried * share, squash(math.sqrt(relief / near))


@kernel
def read_color(
    readings: Array, model: Templates, samples: Samples, pixels: Pixels, appearance: Array
) -> tuple[Vector, tuple[float, float, float, float]]:
    """Returns the mean colour; then how well hue, pattern and shading agree, and how much the mesh's colours vary.

    Shading is the share of the changes in brightness that some one lamp would explain.
    """
    count = len(samples.points) * (len(pixels.rgb) > 0)
    colors, facing, (lights, ones) = np.empty((2, count, 3)), np.ones((4, count)), np.ones((2, count))
    usual, usual_actual, usual_light = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 1e-9
    for i in range(count):
        u, v = project(pixels.projection, row(samples.points, i))
        before, after = color_at(pixels.rgb, u - 1, v - 1), color_at(pixels.rgb, u + 1, v + 1)
        actual = times(add(before, after), 0.5)
        expected = row(model.surface.colors, samples.indices[i]) if model.colored else (128.0, 128.0, 128.0)
        put(colors[0], i, expected)
        put(colors[1], i, actual)
        put(facing.T, i, row(samples.normals, i))
        lights[i] = brightness(actual) / brightness(expected)
        usual, usual_actual = add(usual, times(expected, 1 / count)), add(usual_actual, times(actual, 1 / count))
        usual_light += lights[i] / count
        plain = contrast(before, after), brightness(actual) / 255, 1.0 * (max(actual) > CLIPPED_LEVEL)
        store(readings, DEPTH_READINGS, i, (*plain, object_odds(appearance, actual) / 2))
    shaded, usual_chroma = linear_fit(facing, lights, ones), chroma(usual_actual)
    hue = spread = actual_spread = together = explained = unexplained = 0.0
    for i in range(count):
        expected, actual = row(colors[0], i), row(colors[1], i)
        odd, actual_odd, seen = sub(expected, usual), sub(actual, usual_actual), chroma(actual)
        shade, rest = shaded[i] / usual_light - 1, (lights[i] - shaded[i]) / usual_light
        explained, unexplained = explained + shade**2, unexplained + rest**2
        evenness = squash(6 * shade), squash(6 * rest), contrast(actual, usual_actual), chroma_gap(seen, usual_chroma)
        store(readings, DEPTH_READINGS + 4, i, evenness)
        if model.colored:
            wanted, alike = chroma(expected), dot(odd, actual_odd)
            agreement = hue_agreement(wanted, seen)
            hue, together = hue + agreement / count, together + alike / count
            spread, actual_spread = spread + dot(odd, odd) / count, actual_spread + dot(actual_odd, actual_odd) / count
            tints = agreement, chroma_gap(wanted, seen), chroma_gap(wanted, (0.0, 0.0)), chroma_gap(seen, (0.0, 0.0))
            marks = squash(lights[i] - 1), contrast(expected, usual), alike / ((norm(odd) + 8) * (norm(actual_odd) + 8))
            store(readings, DEPTH_READINGS + 8, i, tints + marks)
    pattern = together / math.sqrt((spread + 1) * (actual_spread + 75))
    shading = explained / (explained + unexplained + 0.002 * count + 1e-9)
    return usual_actual, (hue if model.colored and count else 1.0, pattern, shading, color_variety(spread / 3))
