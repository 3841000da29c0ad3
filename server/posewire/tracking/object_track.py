"""One object through time. Its pose is camera_from_centred, in the latest camera's frame."""

import math

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.association import distance_squared
from posewire.estimation.belief import Belief
from posewire.estimation.filter import Filter, error_covariance
from posewire.estimation.motion import Motion
from posewire.estimation.normal_equations import empty_system
from posewire.estimation.state import Estimate, placed
from posewire.frames.views import Views
from posewire.geometry.matrices import product, squared_distance
from posewire.geometry.vectors import Vector, add, column, cross, dot, norm, ramp, rotate, row, sub, times, unit
from posewire.inference.runtime import Runtime
from posewire.objects.detect.polish import Detection, Polisher
from posewire.objects.detect.search import CORRECTION_SCORE, Memory
from posewire.objects.follow import MEASURED_SHARE, Fit, Follower
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.symmetry import unlikeness
from posewire.objects.refine import BIASES, SIZE_BIAS
from posewire.tracking.lifecycle import PREDICTION_S, Lifecycle
from posewire.tracking.poses import LossReason, ObjectPose, State

MOTION = Motion(
    stray=np.repeat([0.025, 0.1], 3),
    wander_s=np.full(6, 0.025),
    groups=np.zeros(6, int),
    camera_turn=0.2,
    memory_s=np.array([60.0] + [1.0] * (BIASES - 1)),
    still=1.5,
    restlessness=0.4,
    calming_s=0.2,
    gain=4.0,
    unseen=0.0,
)
# Of a new track, before its first frame: the pose, the biases, and the velocity.
START_SPREADS = np.repeat([0.1, 0.5, 1.0, 0.1, 0.5], [3, 3, BIASES, 3, 3])
# A pose is too unsure to report when its position may be off by this many diameters and by this share of its range.
UNSURE_DIAMETERS, UNSURE_SHARE = 0.3, 0.04
GRIP_SIGMAS = np.repeat([0.008, 0.15], 3)  # of the pose that a hand gives to what it hides
USUAL_SIZE_BIAS = 0.3  # as a share of what a fit allows for
ERROR_POINTS = 24
WEIGHING_S = (0.5, 4.0)  # between weighings of look-alike turns: as it turns, and at rest
NEW_VIEW_RAD = 0.15
# The cues are weighted for their worst, so real errors are a share of the covariance's, until a turn goes unseen.
SEEN_ERROR, SHARPNESS = (0.42, 0.22), (0.55, 0.9)  # that share, for a blurred outline and for a sharp one
UNSEEN_TURN_RAD = (0.06, 0.2)
ANY_TURN_S = 2.0  # in which a thing may have been turned any way round, if nothing shows that turn


class ObjectTrack:
    _blind_s: float  # for how long no frame has shown one of its turns

    def __init__(self, runtime: Runtime, life: Lifecycle, views: Views, found: Detection, hands: Array) -> None:
        self.life, self.model, self._runtime = life, found.model, runtime
        self.held_by: int | None = None
        self.carried_to: Array | None = None  # where the hand that holds it puts it
        self._tried_ns = views.time_ns
        self._start(views, found, hands)

    @property
    def placed(self) -> tuple[ObjectModel, Array]:
        return self.shape, self.pose

    @property
    def shape(self) -> ObjectModel:
        """The model, at the size that this copy was found to have."""
        return self._follower.model

    @property
    def speed(self) -> float:
        return math.hypot(*self._filter.belief.velocity[:3])

    @property
    def is_ambiguous(self) -> bool:
        """Whether it may be a look-alike turn away from its pose."""
        return self._ambiguity_m > self._error_m or self._turn_is_unseen

    @property
    def _turned_unseen_m(self) -> float:
        """A filter that meets no surprise believes that nothing moves, even where it could not see motion."""
        if self._blind_s == 0 or len(self.model.symmetries.axes) or not len(self.model.lookalikes):
            return 0.0
        return min(1.0, self._blind_s / ANY_TURN_S) * float(np.mean(self.model.lookalike_errors_m))

    def predict(self, views: Views) -> None:
        self._filter.held[SIZE_BIAS] = views.depth is None
        self._prior = self._filter.predict(views.times_ns)
        self.pose = self._prior.mean.poses[0]

    def follow(self, views: Views, hands: Array) -> None:
        """After `predict`."""
        last, time_ns = self._filter.pose, views.time_ns
        others = [last] if self.carried_to is None else [last, self.carried_to]
        was_seen = self.life.state is State.TRACKED
        fit = None if views.is_blank else self._follower.follow(self._prior, others, views, hands, was_seen)
        if fit is None:
            self._miss(views, hands)
            return
        state, elapsed_s = fit.state, (time_ns - self._filter.time_ns) * 1e-9
        if len(self.model.symmetries.axes):
            state = placed(state, self.model.symmetries.without_spin(state.poses[0], last))
        self._correct(views, fit, state)
        self._blind_s = 0.0 if fit.shows_turn else self._blind_s + elapsed_s
        self._note_estimate(time_ns)
        self._follower.learn(fit, self.pose, views.pixels, hands, elapsed_s)
        if self._is_unsure:
            self.life.missed(time_ns, LossReason.OCCLUDED)
        else:
            self.life.seen(time_ns, fit.confidence)
            self._weigh_lookalikes(views, hands)

    def look_where_it_was(self, views: Views, hands: Array) -> Detection | None:
        """A lost object is often just where it was left."""
        if (views.time_ns - self._tried_ns) * 1e-9 < self.life.unseen_s(views.time_ns) / 50:
            return None
        pose, camera = self._filter.pose, views.camera
        u, v = camera.project(pose[:3, 3])
        if not (pose[2, 3] > 0 and 0 <= u < camera.width and 0 <= v < camera.height) or views.is_blank:
            return None
        self._tried_ns = views.time_ns
        return self._follower.find_again(pose, views, hands)

    def memory(self, time_ns: int) -> Memory:
        spread_m = math.sqrt(np.trace(self._filter.error_covariance(time_ns)[:3, :3]))
        return Memory(self.pose[:3, 3], spread_m, self._follower.appearance.copy())

    def distance_squared(self, found: Detection, time_ns: int) -> float:
        """From the prediction, for the gate."""
        return distance_squared(self._filter.predict([time_ns]), column(found.pose, 3), 0.05 * self.model.diameter)

    def as_detection(self, found: Detection) -> Detection:
        """The find that this track started from, brought forward."""
        return found.moved(self.pose, self._follower.appearance)

    def resume(self, views: Views, found: Detection, hands: Array) -> None:
        """Of the poses that the frame cannot tell from the one found, take the one most like the last."""
        last, model = self.pose, self.model
        alike = min(found.pose @ model.lookalikes, key=lambda pose: unlikeness(pose, last), default=found.pose)
        comparable = found.verdict is None and self.life.state is not State.TRACKED
        if comparable and unlikeness(alike, last) < unlikeness(found.pose, last):
            polisher = Polisher(views.pixels, hands)
            rival = polisher.perturbed(polisher.polish(model, alike, found.scale))
            found = rival if rival.score > found.score - CORRECTION_SCORE else found
        pose = model.symmetries.nearest(found.pose, last)
        self._start(views, found.moved(pose, found.appearance), hands)

    def rebase(self, new_from_old: Array) -> None:
        self._filter.rebase(new_from_old)
        self.pose = new_from_old @ self.pose

    def report(self, frame_from_camera: Array) -> ObjectPose | None:
        if (status := self.life.report()) is None:
            return None
        error_m = math.hypot(self._error_m, max(self._ambiguity_m, self._turned_unseen_m))
        motion = _reported(frame_from_camera, self.pose, self.model.centred_from_mesh, self._filter.belief.velocity)
        return ObjectPose(*status, error_m, self.model.name, *motion, self.held_by)

    def _start(self, views: Views, found: Detection, hands: Array) -> None:
        self._follower, self.size_ratio = Follower(self._runtime, found), found.scale
        self._filter = Filter(MOTION, views.time_ns, found.pose, np.zeros(6 + BIASES), START_SPREADS)
        self.predict(views)
        fit = self._follower.first_fit(self._prior, found, views.pixels, hands)
        self._correct(views, fit, fit.state)
        self._note_estimate(views.time_ns)
        self.life.seen(views.time_ns, found.confidence)
        self._ambiguity_m, self._weighed_ns, self._blind_s = math.inf, -math.inf, 0.0
        self._weighed_at, self.has_better_turn = self.pose, False
        self._weigh_lookalikes(views, hands)

    def _weigh_lookalikes(self, views: Views, hands: Array) -> None:
        """Until a view settles which way round it is. That holds for as long as its turning can be followed."""
        waited_s = (views.time_ns - self._weighed_ns) * 1e-9
        if self.is_ambiguous and waited_s >= WEIGHING_S[unlikeness(self.pose, self._weighed_at) < NEW_VIEW_RAD]:
            now_m, lead = Polisher(views.pixels, hands).ambiguity(self.shape, self.pose, self._follower.appearance)
            self.has_better_turn = lead > CORRECTION_SCORE / 2
            self._ambiguity_m, self._weighed_ns, self._weighed_at = now_m, views.time_ns, self.pose

    def _correct(self, views: Views, fit: Fit, state: Estimate) -> None:
        self._filter.held[SIZE_BIAS] = not fit.matched > MEASURED_SHARE  # only depth can tell size from range
        self._filter.correct(views.times_ns, state, fit.cues)
        self._sharp = fit.sharp

    def _note_estimate(self, time_ns: int) -> None:
        if self._filter.time_ns == time_ns:
            self.pose = self._filter.pose
        model, belief, elapsed_s = self.model, self._filter.belief, self._filter.elapsed_s(time_ns)
        points, axes = model.templates.surface.points, model.symmetries.axes
        errors = _errors(belief, MOTION, elapsed_s, self.pose, model.diameter, points, axes, self._sharp)
        self._error_m, self._is_unsure, self._turn_is_unseen = errors

    def _miss(self, views: Views, hands: Array) -> None:
        expected = self._follower.check(self.pose if self.carried_to is None else self.carried_to, views.pixels, hands)
        reason = LossReason.MISMATCH
        hidden = expected.held + expected.covered
        if views.is_blank:
            reason = LossReason.NO_IMAGE
        elif max(expected.outside, hidden) > expected.pierced + expected.buried:
            reason = LossReason.OUT_OF_VIEW if expected.outside > hidden else LossReason.OCCLUDED
        carried = self.carried_to if reason is LossReason.OCCLUDED else None
        if carried is not None:
            self._filter.correct(views.times_ns, placed(self._prior.mean, carried), _grip_rows(self._prior.held))
        self._note_estimate(views.time_ns)
        patience_s = math.inf if carried is not None else -1 if self._is_unsure else PREDICTION_S
        self.life.missed(views.time_ns, reason, patience_s)


def _grip_rows(unknowns: Array) -> Array:
    cues = empty_system(len(unknowns))
    cues[:6, :6] = np.diag(GRIP_SIGMAS**-2)
    return cues


@kernel
def _errors(
    belief: Belief,
    motion: Motion,
    elapsed_s: float,
    pose: Array,
    diameter: float,
    points: Array,
    spin_axes: Array,
    sharp: float,
) -> tuple[float, bool, bool]:
    """The RMS error of the surface's points, without a spin about `spin_axes`.

    Then whether the position is too unsure to report, and whether a turn has gone unseen.
    """
    covariance = error_covariance(belief, motion, elapsed_s)
    with_size = covariance[SIZE_BIAS].copy()
    for i in range(6):
        for j in range(6):
            covariance[i, j] -= (1 - USUAL_SIZE_BIAS**2) * with_size[i] * with_size[j] / with_size[SIZE_BIAS]
    total, count, row_of = 0.0, min(ERROR_POINTS, len(points)), np.empty(6)
    for i in range(count):
        arm = rotate(pose, row(points, i))
        for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
            lever: Vector = cross(arm, axis)
            for k in range(len(spin_axes)):
                spin = unit(rotate(pose, row(spin_axes[k], 0)))
                lever = sub(lever, times(spin, dot(spin, lever)))
            for k, value in enumerate(axis + lever):
                row_of[k] = value
            total += squared_distance(covariance, row_of)
    turn = math.sqrt(max(covariance[3, 3], covariance[4, 4], covariance[5, 5])) * (len(spin_axes) == 0)
    share = SEEN_ERROR[0] + (SEEN_ERROR[1] - SEEN_ERROR[0]) * ramp(sharp, *SHARPNESS)
    share += (1 - share) * ramp(turn, *UNSEEN_TURN_RAD)
    position_m = math.sqrt(covariance[0, 0] + covariance[1, 1] + covariance[2, 2])
    bearable_m = max(UNSURE_DIAMETERS * diameter, UNSURE_SHARE * norm(column(pose, 3)))
    return share * math.sqrt(total / count), position_m > bearable_m, turn > UNSEEN_TURN_RAD[1]


@kernel
def _reported(
    frame_from_camera: Array, pose: Array, centred_from_mesh: Array, velocity: Array
) -> tuple[Array, Array, Array]:
    """The pose of the mesh's own origin, that origin's velocity, and the angular velocity."""
    turning, arm = (velocity[3], velocity[4], velocity[5]), rotate(pose, column(centred_from_mesh, 3))
    moving = add((velocity[0], velocity[1], velocity[2]), cross(turning, arm))
    return (
        product(frame_from_camera, product(pose, centred_from_mesh)),
        np.array(rotate(frame_from_camera, moving)),
        np.array(rotate(frame_from_camera, turning)),
    )
