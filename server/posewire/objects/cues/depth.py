"""The depth surface: the object's visible points lie on the readings."""

from posewire.compiled import Array, kernel
from posewire.estimation.normal_equations import add_rigid_row, allow_offset, cauchy, empty_system, tukey
from posewire.frames.view import measured_point
from posewire.frames.views import Pixels
from posewire.geometry.vectors import column, dot, move, norm, rotate, row, sub, unit
from posewire.objects.cues.occlusion import behind_hand, depth_noise
from posewire.objects.prepare.templates import Templates, without_spin

BEST_DEPTH_M = 0.001
INDEPENDENT_READINGS = 100  # neighbouring readings err together, so more than this add nothing
RANGE_BIAS_M = 0.0007


@kernel
def depth_rows(
    model: Templates, view: int, pose: Array, pixels: Pixels, hands: Array, count: int, reach: float
) -> Array:
    """Point to plane: n·(p − q), for each visible point p and the reading q on its pixel, if within `reach`.

    The rows are weighted by how well they fit, so good depth counts for more than smeared depth.
    """
    points, normals, depth, lens = model.surface.points, model.surface.normals, pixels.depth, pixels.depth_lens
    axis, axis_point = rotate(pose, row(model.spin, 0)), move(pose, row(model.spin, 1))
    system, origin, total, squares = empty_system(6), column(pose, 3), 1e-9, 0.0
    for index in model.visible[view, :count]:
        if index < 0:
            break
        point = move(pose, row(points, index))
        seen = measured_point(depth, lens, point)
        if seen[2] > 0 and abs(seen[2] - point[2]) < 2 * reach and not behind_hand(hands, point):
            normal = rotate(pose, row(normals, index))
            residual, facing = dot(normal, sub(point, seen)), abs(dot(normal, unit(sub(point, lens.origin))))
            weight = tukey(residual, reach) * facing * cauchy(residual, 0.3 * reach)
            total, squares = total + weight, squares + weight * residual**2
            add_rigid_row(system, sub(point, origin), without_spin(normal, point, axis, axis_point), residual, weight)
    scale = (INDEPENDENT_READINGS / count) / (squares / total + BEST_DEPTH_M**2)
    for i in range(6):
        for j in range(7):
            system[i, j] *= scale
    allow_offset(system, 0, unit(sub(origin, lens.origin)), RANGE_BIAS_M)
    return system


@kernel
def range_ratio(model: Templates, view: int, pose: Array, pixels: Pixels, hands: Array) -> float:
    """How much farther the readings are than the object, by least squares along the line of sight."""
    middle = column(pose, 3)
    system = depth_rows(model, view, pose, pixels, hands, INDEPENDENT_READINGS, 4 * depth_noise(middle[2]))
    sight, pull, information = unit(middle), 0.0, 1.0
    for i in range(3):
        pull, information = pull + sight[i] * system[i, 6], information + sight[i] * dot(row(system, i), sight)
    return 1 + pull / information / norm(middle)
