"""One coarse-to-fine solver for a pose, fed by all the evidence that the frame has."""

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.view import Pixels
from posewire.geometry.least_squares import add_prior, solve
from posewire.geometry.rigid import nudge
from posewire.objects.evidence import add_depth, add_silhouette, add_texture, depth_noise
from posewire.objects.templates import Templates, nearest_view

# A schedule has a row a step: the silhouette's cell size in diameters, then how many depth points, contour
# lines and texture edges to use, and how far depth is trusted to mark the silhouette.
ROUGH = np.array([(0.04, 40, 24, 0, 1), (0.03, 40, 24, 0, 1), (0.02, 48, 24, 0, 1), (0.012, 64, 24, 0, 1.0)])
FOLLOW = np.array(
    [(0.04, 48, 32, 0, 0.5), (0.022, 48, 32, 0, 0.5), (0.012, 80, 48, 32, 0), (0.007, 120, 64, 48, 0), (0.005, 200, 96, 64, 0)]
)
CAREFUL = np.concatenate([FOLLOW[1:4], FOLLOW[2:], FOLLOW[3:]])
WIDE = np.concatenate([[(0.09, 48, 48, 0, 0.7), (0.07, 48, 48, 0, 0.7), (0.05, 48, 48, 0, 0.7)], FOLLOW])

DEPTH_REACH_CELLS = 5.0
# Damping, as the standard deviation of one step: in silhouette cells, and in radians.
STEP_CELLS, STEP_RAD = 1.5, 0.06


@kernel
def refine(model: Templates, pose: Array, pixels: Pixels, hands: Array, appearance: Array, schedule: Array) -> Array:
    """camera_from_object after one damped Gauss-Newton step for each row of `schedule`."""
    for stage in range(len(schedule)):
        cell_m, system = schedule[stage, 0] * model.diameter, np.zeros((6, 7))
        points, lines, edges = int(schedule[stage, 1]), int(schedule[stage, 2]), int(schedule[stage, 3])
        view = nearest_view(model.directions, pose)
        if len(pixels.depth):
            reach = DEPTH_REACH_CELLS * cell_m + depth_noise(pose[2, 3])
            add_depth(system, model, view, pose, pixels, hands, points, reach)
            # Far from the answer many pairs are wrong, so depth counts for no more than the silhouette does.
            coarseness = 1 + (2 * cell_m / depth_noise(pose[2, 3])) ** 2
            for i in range(6):
                for j in range(7):
                    system[i, j] /= coarseness
        depth_trust = schedule[stage, 4] if len(pixels.rgb) else 1.0
        add_silhouette(system, model, view, pose, pixels, hands, appearance, lines, cell_m, depth_trust)
        if edges and len(pixels.rgb):
            add_texture(system, model, view, pose, pixels, hands, edges)
        for i in range(6):
            add_prior(system, i, 0.0, (STEP_CELLS * cell_m if i < 3 else STEP_RAD) ** -2)
        pose = nudge(pose, solve(system))
    return pose
