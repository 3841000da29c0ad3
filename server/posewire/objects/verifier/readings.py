"""How measurements are scaled and stored for the verifier, which reads a row for each sample."""

import math

import numpy as np

from posewire.compiled import Array, kernel, leaf
from posewire.estimation.normal_equations import solve
from posewire.geometry.vectors import Vector, norm, sub

BLACK_LEVEL = 20.0  # added to a brightness, so that noise in the dark is no contrast


@kernel
def squash(value: float) -> float:
    """From −1 to 1, and half way at 1. No outlier can then outweigh the other samples."""
    return value / (1.0 + abs(value))


@kernel
def brightness(color: Vector) -> float:
    return (color[0] + color[1] + color[2]) / 3 + BLACK_LEVEL


@kernel
def contrast(a: Vector, b: Vector) -> float:
    """From 0 to 1, and little changed by exposure."""
    return squash(norm(sub(a, b)) / (0.15 * (brightness(a) + brightness(b))))


@kernel
def chroma_gap(a: tuple[float, float], b: tuple[float, float]) -> float:
    return squash(math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / 0.1)


@leaf
def store(readings: Array, first: int, sample: int, values: tuple[float, ...]) -> None:
    for k, value in enumerate(values):
        readings[sample, first + k] = value


@kernel
def linear_fit(terms: Array, values: Array, weights: Array) -> Array:
    """The least-squares prediction of `values` from the rows of `terms`."""
    size = len(terms)
    system, fitted = np.zeros((size, size + 1)), np.zeros(len(values))
    for i in range(size):
        for j in range(i, size + 1):
            other, total = terms[j] if j < size else values, 1e-4 * (i == j)
            for k in range(len(values)):
                total += weights[k] * terms[i, k] * other[k]
            system[i, j] = total
    for i, factor in enumerate(solve(system)):
        for k in range(len(values)):
            fitted[k] += factor * terms[i, k]
    return fitted
