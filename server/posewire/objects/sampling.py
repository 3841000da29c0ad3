"""Samples of a mesh's surface and of the edges in its texture."""

import numpy as np
from scipy.spatial import KDTree

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, normalised, voxel_groups
from posewire.objects.templates import Edges, Surface

DENSE_SAMPLES = 60_000
SURFACE_SAMPLES = 4_000
MAX_EDGES = 1200
EDGE_CELL_STEPS = 2.5
EDGE_CANDIDATES = 8_000
EDGE_STEP = 0.012  # of the diameter
MIN_EDGE_STEP_M = 0.0018  # about a pixel at arm's length
MIN_EDGE_CONTRAST = 20.0  # RMS over a profile, in byte levels
NEIGHBOURS = 16
NEUTRAL_LEVELS = 12  # a single grey throughout is an exporter's default, not the object's colour


def sample_mesh(mesh: Mesh, diameter: float) -> tuple[Surface, Edges, bool]:
    """The samples, and whether their colours mean anything."""
    points, normals, colors = mesh.sample(DENSE_SAMPLES)
    colored = colors is not None and float(np.ptp(colors)) > NEUTRAL_LEVELS
    colors = np.zeros_like(points) if colors is None else colors
    tree = KDTree(points, compact_nodes=False, balanced_tree=False)
    near = tree.query(points[: EDGE_CANDIDATES if colored else SURFACE_SAMPLES], NEIGHBOURS)[1]
    # Scanned faces are noisy, and flipped ones must not cancel their neighbours.
    agreement = np.einsum("nkc,nc->nk", normals[near], normals[: len(near)])
    smooth = normalised(np.einsum("nkc,nk->nc", normals[near], np.sign(agreement) * (np.abs(agreement) > 0.8)))
    first = slice(SURFACE_SAMPLES)
    surface = Surface(*_single(points[first], smooth[first], colors[near[first]].mean(axis=1)))
    if not colored:
        return surface, Edges(*_single(*np.zeros((3, 0, 3)), np.zeros((0, 5, 3)))), False
    return surface, _edges(tree, colors, near, smooth, max(MIN_EDGE_STEP_M, EDGE_STEP * diameter)), True


def _single(*arrays: Array) -> list[Array]:
    return [np.array(array, np.float32, order="C") for array in arrays]


def _edges(tree: KDTree, colors: Array, near: Array, normals: Array, step_m: float) -> Edges:
    centres = tree.data[: len(near)]
    offsets = tree.data[near] - tree.data[near].mean(axis=1, keepdims=True)
    offsets -= normals[:, None] * np.einsum("nkc,nc->nk", offsets, normals)[..., None]
    gradients = colors[near].mT @ offsets  # per channel
    strongest = np.linalg.norm(gradients, axis=2).argmax(axis=1)
    steps = normalised(gradients[np.arange(len(near)), strongest]) * step_m
    # Three parallel profiles are averaged, so that lines and borders survive while speckle does not.
    lines = centres[:, None] + np.cross(normals, steps)[:, None] * np.arange(-1, 2)[:, None]
    gaps, taps = tree.query(lines[:, None] + steps[:, None, None] * np.arange(-2, 3)[:, None, None], 2)
    profiles, gaps = colors[taps].mean(axis=(2, 3)), gaps[:, :, 1]
    contrast = np.sqrt(profiles.var(axis=1).mean(axis=1))
    rise = np.linalg.norm(profiles[:, 3] - profiles[:, 1], axis=1)
    # Taps that leave the surface have gone round a corner.
    usable = np.flatnonzero((contrast > MIN_EDGE_CONTRAST) & (gaps[..., 0].max(axis=1) < 1.2 * step_m))
    # The best of each small cell first: a few strong borders can be matched anywhere, but a whole label cannot.
    usable = usable[np.argsort(-rise[usable])]
    cells = voxel_groups(centres, EDGE_CELL_STEPS * step_m)[0][usable]
    chosen = np.sort(usable[np.sort(np.unique(cells, return_index=True)[1])[:MAX_EDGES]])
    return Edges(*_single(centres[chosen], normals[chosen], steps[chosen], profiles[chosen]))
