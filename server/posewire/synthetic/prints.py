"""Procedural images: print for packages, and stand-ins for the tables and rooms behind things."""

import string

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, picture_mesh
from posewire.synthetic.sensor import blotches
from posewire.synthetic.shapes import random_color


def random_print(rng: np.random.Generator, side: int = 192) -> Array:
    """A square RGB image, anywhere from plain to crowded."""
    palette = np.clip([random_color(rng) for _ in range(rng.choice([2, 3, 6, 40]))], 0, 255)
    palette += (palette.mean(axis=1, keepdims=True) - palette) * rng.choice([0, 0.5, 0.8])
    if rng.random() < 0.5:
        palette = np.vstack([palette, [(240, 240, 240), (15, 15, 15)]])
    image = np.full((side, side, 3), palette[0], np.uint8)
    if rng.random() < 0.2:  # a weave, keys or tiles
        cell = np.asarray(palette[rng.integers(len(palette), size=rng.integers(1, 5, 2))], np.uint8)
        tiles = np.tile(cell, (*rng.integers(2, 14, 2), 1))
        image = cv2.resize(tiles, (side, side), interpolation=cv2.INTER_NEAREST)
    upright = rng.random() < 0.5
    for size in np.sort(side * 0.02 / rng.uniform(0.03, 1, rng.choice([0, 6, 25, 100, 300])) ** 1.1)[::-1]:
        _mark(image, rng, size, palette[rng.integers(len(palette))].tolist(), upright)
    mottle = sum(blotches(rng, (side, side), grain) * rng.exponential(0.035) for grain in (1.5, 4, 12, 50))
    return (cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1)) * np.exp(mottle)[..., None]).clip(0, 255).astype("u1")


def _mark(image: Array, rng: np.random.Generator, size: float, color: list[float], upright: bool) -> None:
    centre, angle = rng.uniform(0, len(image), 2), 0 if upright else rng.uniform(0, 180)
    outline = (centre.tolist(), (size * rng.uniform(0.5, 2.5, 2)).tolist(), angle)
    scattered = (centre + rng.normal(0, size, (rng.integers(3, 6), 2))).astype(np.int32)
    match rng.integers(6):
        case 0:
            cv2.ellipse(image, outline, color, int(rng.choice([-1, -1, 2])))
        case 1:
            cv2.fillPoly(image, [cv2.boxPoints(outline).astype(np.int32)], color)
        case 2:
            cv2.fillPoly(image, [scattered], color)
        case 3:
            cv2.polylines(image, [scattered], False, color, int(rng.integers(1, 4)))
        case _:
            word = "".join(rng.choice(list(string.ascii_letters), rng.integers(2, 10)))
            corner = (centre - (size, 0)).astype(int).tolist()
            cv2.putText(image, word, corner, int(rng.integers(5)), min(size / 22 + 0.2, 2), color, 1 + int(size > 12))


def poster(seed: int, width: int = 600, height: int = 420) -> Array:
    """A crowded page."""
    rng, image = np.random.default_rng(seed), np.full((width, width, 3), 235, np.uint8)
    for size in np.sort(rng.uniform(5, 40, 400))[::-1]:
        _mark(image, rng, size, random_color(rng).clip(0, 255).tolist(), True)
    return image[:height].copy()


def printed_marker(dictionary: int, number: int, width_m: float) -> Mesh:
    """On paper that shows for one cell all round."""
    markers = cv2.aruco.getPredefinedDictionary(dictionary)
    cells = markers.markerSize + 2
    grey = np.pad(markers.generateImageMarker(number, 12 * cells), 12, constant_values=255) // 10 * 8 + 25
    return picture_mesh(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), width_m * (cells + 2) / cells)
