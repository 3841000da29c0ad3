"""Samples of a mesh's surface and of the distinctive patches in its texture."""

import numpy as np
from scipy.spatial import KDTree

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, normalised, voxel_groups
from posewire.objects.templates import PATCH_TAPS, Patches, Surface

SHAPE_SAMPLES = 40_000
SURFACE_SAMPLES = 4_000
TEXTURE_SAMPLES = 100_000
MAX_PATCHES = 500
PATCH_CANDIDATES = 3_500
TAP_DIAMETERS, MIN_TAP_M = 0.011, 0.0016  # the least is about a pixel at arm's length
MIN_CORNER_LEVELS = 5.0  # RMS gradient a tap, in a patch's weaker direction
MIN_CONTRAST_LEVELS = 18.0
NEIGHBOURS = 20
NEUTRAL_LEVELS = 12  # a single grey throughout is an exporter's default, not the object's colour


def sample_mesh(mesh: Mesh, diameter: float) -> tuple[Surface, Patches, bool]:
    """The samples, and whether their colours mean anything."""
    points, normals, colors = mesh.sample(SHAPE_SAMPLES if mesh.colors is None else TEXTURE_SAMPLES)
    colored = colors is not None and float(np.ptp(colors)) > NEUTRAL_LEVELS
    colors = np.zeros_like(points) if colors is None else colors
    tree = KDTree(points, compact_nodes=False, balanced_tree=False)
    near = tree.query(points[:SURFACE_SAMPLES], NEIGHBOURS)[1]
    # Scanned faces are noisy, and flipped ones must not cancel their neighbours.
    agreement = np.einsum("nkc,nc->nk", normals[near], normals[: len(near)])
    smooth = normalised(np.einsum("nkc,nk->nc", normals[near], np.sign(agreement) * (np.abs(agreement) > 0.8)))
    surface = Surface(*_single(points[:SURFACE_SAMPLES], smooth, colors[near].mean(axis=1)))
    tap_m = max(MIN_TAP_M, TAP_DIAMETERS * diameter)
    return surface, _patches(tree, colors, smooth[: PATCH_CANDIDATES * colored], tap_m), colored


def _single(*arrays: Array) -> list[Array]:
    return [np.array(array, np.float32, order="C") for array in arrays]


def _patches(tree: KDTree, colors: Array, normals: Array, tap_m: float) -> Patches:
    """Only patches with structure in two directions: a plain edge matches any other."""
    centres, steps = tree.data[: len(normals)], np.arange(PATCH_TAPS) - PATCH_TAPS // 2
    across = normalised(np.cross(normals, (0.31, 0.17, 0.93))) * tap_m
    down = np.cross(normals, across)
    grid = centres[:, None, None] + across[:, None, None] * steps[:, None] + down[:, None, None] * steps[:, None, None]
    gaps, taps = tree.query(grid, 3)
    rgb = colors[taps].mean(axis=3).reshape(-1, PATCH_TAPS**2, 3)
    rgb -= rgb.mean(axis=1, keepdims=True)
    tints = np.linalg.eigh(rgb.mT @ rgb)[1][..., 2]
    values = (rgb @ tints[..., None]).reshape(-1, PATCH_TAPS, PATCH_TAPS)
    slopes = np.stack(np.gradient(values, axis=(1, 2)), axis=-1)[:, 1:-1, 1:-1].reshape(-1, (PATCH_TAPS - 2) ** 2, 2)
    corner = np.sqrt(np.linalg.eigvalsh(slopes.mT @ slopes / slopes.shape[1])[:, 0].clip(0) / 3)
    strength = np.linalg.norm(values, axis=(1, 2))
    flat = gaps[..., 0].max(axis=(1, 2)) < 1.3 * tap_m  # taps that leave the surface have gone round a corner
    usable = np.flatnonzero(
        flat & (corner > MIN_CORNER_LEVELS) & (strength > MIN_CONTRAST_LEVELS * PATCH_TAPS * 3**0.5)
    )
    usable = usable[np.argsort(-corner[usable])]
    if len(usable):  # the best of each cell, so that they cover the whole label
        usable = usable[np.sort(np.unique(voxel_groups(centres[usable], 4 * tap_m)[0], return_index=True)[1])]
    chosen = np.sort(usable[:MAX_PATCHES])
    parts = (part[chosen] for part in (centres, normals, across, down, tints))
    return Patches(*_single(*parts, values[chosen] / strength[chosen, None, None]))
