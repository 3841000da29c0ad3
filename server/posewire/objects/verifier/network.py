"""The network that weighs evidence. It reads each sample by itself, and then their means beside the Check.

It runs inside the search's and the tracker's kernels, where a call into ONNX Runtime would cost more than the work.
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.inference.manifest import SHIPPED_MODELS, read_model
from posewire.objects.verifier.evidence import Evidence

FILE = "object_verifier.npz"
MIN_IN_SIGHT, NO_ODDS = 0.04, -20.0
ACCEPT = 0.5  # the confidence that a pose needs to be reported


class Weights(NamedTuple):
    """Each layer has a row for each input, and then one of biases."""

    surface_1: Array
    surface_2: Array
    outline_1: Array
    outline_2: Array
    head_1: Array
    head_2: Array
    head_3: Array


class Verifier(NamedTuple):
    """One network for each kind of pose, since the chance that a pose is right depends on how it was come by."""

    screen: Weights  # voted for and roughly refined; these give the odds that it is near enough to polish
    find: Weights  # the best of hundreds
    follow: Weights  # refined from the last frame's


class Odds(NamedTuple):
    """Natural logarithms."""

    exact: float  # up to the symmetries; it rises as the error falls, and so serves for ranking
    alike: float  # the surface is within a tenth of the diameter, or the pose looks the same from here as one that is
    there: float  # the object is in this place, whichever way round


@cache
def shipped_verifier() -> Verifier:
    arrays = np.load(io.BytesIO(read_model(SHIPPED_MODELS, FILE)))
    return Verifier(*(Weights(*(arrays[f"{kind}.{name}"] for name in Weights._fields)) for kind in Verifier._fields))


@kernel
def weigh(weights: Weights, evidence: Evidence) -> Odds:
    check = evidence.check
    if (1 - check.outside - check.held - check.covered if check.with_color else check.matched) < MIN_IN_SIGHT:
        return Odds(NO_ODDS, NO_ODDS, NO_ODDS)
    surface = _layer(weights.surface_2, _layer(weights.surface_1, evidence.surface, 0.0), 0.0)
    outline = _layer(weights.outline_2, _layer(weights.outline_1, evidence.outline, 0.0), 0.0)
    summary, first = np.zeros((1, len(weights.head_1) - 1), np.float32), 0
    for samples in (surface, outline):
        for i in range(len(samples)):
            for k in range(samples.shape[1]):
                summary[0, first + k] += samples[i, k] * np.float32(1 / len(samples))
        first += samples.shape[1]
    for k, value in enumerate(check):
        summary[0, first + k] = value
    odds = _layer(weights.head_3, _layer(weights.head_2, _layer(weights.head_1, summary, 0.0), 0.0), -np.inf)
    alike = odds[0, 1] if check.with_color else odds[0, 2]  # to depth, a print does not tell turns apart
    return Odds(odds[0, 0] * 1.0, alike * 1.0, odds[0, 2] * 1.0)


@kernel
def _layer(weights: Array, inputs: Array, floor: float) -> Array:
    outputs, biases = np.dot(inputs, weights[:-1]), weights[-1]
    for i in range(len(outputs)):
        for j in range(len(biases)):
            outputs[i, j] = max(outputs[i, j] + biases[j], np.float32(floor))
    return outputs
