"""The one solver for an object's pose: coarse to fine, from a prior and all the cues that the frame has."""

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.normal_equations import add_chained, add_system, allow_offset, empty_system, without_faint
from posewire.estimation.state import Estimate, Prior, advance, no_prior
from posewire.frames.views import NO_PIXELS, Pixels, with_depth_moved
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.matrices import applied, product
from posewire.geometry.rigid import invert, retract
from posewire.geometry.vectors import clamp, column, norm, unit
from posewire.objects.cues.appearance import UNKNOWN
from posewire.objects.cues.depth import depth_rows
from posewire.objects.cues.matches import Matches, match_rows
from posewire.objects.cues.occlusion import depth_noise
from posewire.objects.cues.silhouette import add_silhouette
from posewire.objects.cues.texture import add_texture
from posewire.objects.prepare.templates import Templates, nearest_view


def _schedule(*steps: tuple[float, ...], range_slack: float = 0.0) -> Array:
    """A row a step: the silhouette's cell size in diameters, then how many depth points, contour lines and texture
    patches to use, and how much depth counts in marking the silhouette. Last is how far depth's range may be off.
    """
    return np.array([(*step, range_slack) for step in steps])


ROUGH = _schedule((0.04, 40, 24, 0, 1), (0.03, 40, 24, 0, 1), (0.02, 48, 24, 0, 1), (0.012, 64, 24, 0, 1))
FOLLOW = _schedule(
    (0.04, 40, 40, 0, 0.5),
    (0.028, 40, 40, 0, 0.3),
    (0.018, 48, 48, 0, 0),
    (0.012, 64, 48, 0, 0),
    (0.007, 100, 64, 14, 0),
    (0.005, 160, 96, 18, 0),
)
FINE = FOLLOW[4:]
SETTLE = _schedule((0.022, 48, 32, 0, 0.5), (0.012, 80, 48, 12, 0.2))
CAREFUL = _schedule((0.012, 80, 48, 16, 0), (0.007, 120, 64, 20, 0), (0.005, 160, 96, 24, 0))
SIZING = _schedule(*[(cell, 64, 64, 12, 0) for cell in (0.025, 0.02, 0.015, 0.012, 0.012)], range_slack=0.1)
WIDE = np.concatenate([_schedule(*[(cell, 48, 48, 0, 0.7) for cell in (0.09, 0.07, 0.05)]), FOLLOW])
MATCHES_ALONE = _schedule(*[(0.4, 0, 0, 0, 0)] * 5)

DEPTH_REACH_CELLS = 5.0
STEP_CELLS, STEP_RAD = 2.5, 0.1  # damping, as the standard deviation of one step
FAINT = np.repeat([1.0, 0.15], 3) ** -2  # a cue that fixes a turn less well than this, in radians, says nothing of it
CHANCE_TEXTURE = 0.08  # the share of patches that are found by luck

# A track's parameters are the biases of its colour cues, each of unit variance. The first is of all of them, and is an
# error in apparent size, as from a mesh or a focal length that is a little off. The other six are the silhouette's own.
SIZE_BIAS, OUTLINE_BIAS, BIASES = 6, 7, 7
SIZE_SIGMA = 0.025
OUTLINE_SIGMA_DIAMETERS, OUTLINE_SIZE_SIGMA, OUTLINE_SIGMA_RAD = 0.002, 0.015, 0.005
SIZE_NOISE = 0.035  # what silhouette and texture err by in size from frame to frame, as when something hides a part


@kernel
def refine(
    model: Templates,
    prior: Prior,
    state: Estimate,
    pixels: Pixels,
    hands: Array,
    appearance: Array,
    schedule: Array,
    matches: Matches,
) -> tuple[Estimate, Array]:
    """One damped Gauss-Newton step for each row of `schedule`. Also returns the cues' system at the result."""
    size = len(state.values)
    cues, damping = empty_system(size), np.zeros(size)
    for stage in range(len(schedule)):
        cues, cell_m = empty_system(size), schedule[stage, 0] * model.diameter
        points, lines, patches = int(schedule[stage, 1]), int(schedule[stage, 2]), int(schedule[stage, 3])
        is_last = stage == len(schedule) - 1 and size > 6
        view = nearest_view(model.directions, state.poses[0]) if lines else 0
        if points and len(pixels.depth):
            noise = depth_noise(state.poses[0, 2, 3])
            rows = depth_rows(model, view, state.poses[-1], pixels, hands, points, DEPTH_REACH_CELLS * cell_m + noise)
            if schedule[stage, 5]:
                middle = column(state.poses[-1], 3)
                allow_offset(rows, 0, unit(middle), schedule[stage, 5] * norm(middle))
            # Far from the answer many pairs are wrong, so depth counts for no more than the silhouette does.
            weight = 1 / (1 + (5 * max(0.0, cell_m - 0.005 * model.diameter) / noise) ** 2)
            add_system(cues, without_faint(rows, FAINT) if is_last else rows, state.starts[-1], weight)
        seen = at_color_time(pixels, state)
        if lines:
            chain, pose = _as_seen(prior, state, model.diameter, True)
            rows, depth_share = empty_system(6), schedule[stage, 4] if len(pixels.rgb) else 1.0
            add_silhouette(rows, model, view, pose, seen, hands, appearance, lines, cell_m, depth_share)
            _allow_size_noise(rows, pose, size)
            add_chained(cues, without_faint(rows, FAINT) if is_last else rows, chain, 1.0)
        if (patches and len(pixels.rgb)) or len(matches.points):
            chain, pose = _as_seen(prior, state, model.diameter, False)
            rows = empty_system(6)
            found = add_texture(rows, model, view, pose, seen, hands, patches)[0]
            _allow_size_noise(rows, pose, size)
            add_chained(
                cues,
                without_faint(rows, FAINT) if is_last else rows,
                chain,
                clamp(found / CHANCE_TEXTURE - 1, 0.0, 1.0),
            )
            if len(matches.points):
                add_chained(cues, match_rows(matches, pose, stage > 0), chain, 1.0)
        for start in state.starts:
            for i in range(6):
                damping[start + i] = (STEP_CELLS * cell_m if i < 3 else STEP_RAD) ** -2 / len(state.starts)
        state = advance(prior, state, cues, damping, np.inf)
    return state, cues


@kernel
def refined(
    model: Templates, pose: Array, pixels: Pixels, hands: Array, appearance: Array, schedule: Array, matches: Matches
) -> Array:
    """From this frame alone."""
    prior = no_prior(pose)
    return refine(model, prior, prior.mean, pixels, hands, appearance, schedule, matches)[0].poses[0]


def matched(model: Templates, pose: Array, matches: Matches) -> Array:
    """The pose that the matches give by themselves."""
    return refined(model, np.array(pose, order="C"), NO_PIXELS, NO_CAPSULES, UNKNOWN, MATCHES_ALONE, matches)


@kernel
def at_color_time(pixels: Pixels, state: Estimate) -> Pixels:
    """For the cues and checks that read colour and depth side by side."""
    if len(state.poses) == 1:
        return pixels
    return with_depth_moved(pixels, product(state.poses[0], invert(state.poses[-1])))


@kernel
def _allow_size_noise(rows: Array, pose: Array, unknowns: int) -> None:
    """Only for a track, which has other frames to go by."""
    if unknowns > 6:
        allow_offset(rows, 0, unit(column(pose, 3)), SIZE_NOISE * norm(column(pose, 3)))


@kernel
def _as_seen(prior: Prior, state: Estimate, diameter: float, by_outline: bool) -> tuple[Array, Array]:
    """The pose with a colour cue's biases, after its derivatives by the unknowns.

    A bias in size acts along the line to the predicted position. Along that to the fitted one, it would feed on noise.
    """
    chain, pose = np.zeros((6, len(state.values))), state.poses[0]
    for i in range(6):
        chain[i, i] = 1.0
    if len(state.values) == 6:
        return chain, pose
    for i in range(3):
        chain[i, SIZE_BIAS] = SIZE_SIGMA * prior.mean.poses[0, i, 3]
        if by_outline:
            chain[i, OUTLINE_BIAS + 2] = OUTLINE_SIZE_SIGMA * prior.mean.poses[0, i, 3]
            chain[3 + i, OUTLINE_BIAS + 3 + i] = OUTLINE_SIGMA_RAD
    if by_outline:
        chain[0, OUTLINE_BIAS] = chain[1, OUTLINE_BIAS + 1] = OUTLINE_SIGMA_DIAMETERS * diameter
    return chain, retract(pose, applied(chain, state.values))
