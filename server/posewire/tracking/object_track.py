"""One object through time."""

import math

import numpy as np

from posewire.compiled import Array
from posewire.frames.view import DEPTH_FRESH_S, Pixels
from posewire.geometry.rigid import nudge, step_between, transform
from posewire.geometry.vectors import Vector
from posewire.objects.detect import Detection, jostle, polish
from posewire.objects.evidence import learn_appearance
from posewire.objects.model import ObjectModel
from posewire.objects.refine import FOLLOW, WIDE, line_of_sight, refine
from posewire.objects.search import CORRECTION_MERIT
from posewire.objects.symmetry import unlikeness
from posewire.objects.templates import nearest_view
from posewire.objects.verify import ACCEPT, Check, check, detection_confidence, merit, tracking_confidence
from posewire.tracking.filters import MotionFilter
from posewire.tracking.lifecycle import PREDICTION_S, Lifecycle, Moment
from posewire.tracking.poses import LossReason, ObjectPose, State
from posewire.tracking.range_memory import RangeMemory

CHECKED_POINTS, CHECKED_PATCHES = 150, 12
PERSISTENCE = 0.7  # of a turn that the frame cannot confirm, so that one dies out
SURE = 0.85
MEASURED_SHARE = 0.05  # of the surface, which must match depth readings for its range to count as measured
MAX_STRAY = 0.2  # in diameters
APPEARANCE_TIME_S = 0.25
POSITION_NOISE_M = 0.0004  # what a refined pose wanders by at rest; rotation does the same at the object's rim
STILL_M_PER_S = 0.03
MAX_COAST = 0.3  # in diameters: a fast object is given up sooner than PREDICTION_S
_NOTHING, _GROUPS = np.zeros(0), np.zeros(6, int)


class ObjectTrack:
    def __init__(self, life: Lifecycle, moment: Moment, found: Detection) -> None:
        self.life, self.model, self.appearance = life, found.model, found.appearance
        self.pose = moment.frame_from_camera @ found.pose  # frame_from_centred, filtered or predicted
        self.filter = MotionFilter(moment.time_ns, self.pose, _NOTHING, _GROUPS)
        self.held_by: int | None = None
        self.carried_to: Array | None = None  # where the hand that holds it puts it
        self._noise = POSITION_NOISE_M * np.repeat([1, 2.5 / self.model.diameter], 3)
        self._tried_ns, self._usual_familiarity = moment.time_ns, found.check.familiar
        self._remember_range(moment)
        life.seen(moment.time_ns, found.confidence)

    def placed(self, moment: Moment) -> tuple[ObjectModel, Array]:
        return self.model, moment.camera_from_frame @ self.pose

    def follow(self, moment: Moment, hands: Array) -> None:
        """Refine from the prediction. If that is not convincing, try harder, from the last pose as well."""
        predicted = self.filter.predict(moment.time_ns)[0]
        if self.carried_to is not None and self.life.state is State.PREDICTED:
            predicted = self.carried_to
        pixels = self._pixels(moment)
        anchor = line_of_sight(
            moment.camera_from_frame @ nudge(self.filter.pose, PERSISTENCE * step_between(self.filter.pose, predicted))
        )
        pose, result = self._refine(moment.camera_from_frame @ predicted, pixels, hands, FOLLOW, anchor)
        confidence = tracking_confidence(result)
        if confidence < SURE or result.familiar < self._usual_familiarity / 2:
            expected = check(
                self.model.templates,
                moment.camera_from_frame @ predicted,
                pixels,
                hands,
                self.appearance,
                CHECKED_POINTS,
                CHECKED_PATCHES,
            )
            starts = [predicted, self.filter.pose, *([] if self.carried_to is None else [self.carried_to])]
            tries = [self._refine(moment.camera_from_frame @ start, pixels, hands, WIDE, anchor) for start in starts]
            # A wide search can settle on something else, so a pose that has strayed must look as good as a new find.
            reach = MAX_STRAY * self.model.diameter
            tries = [
                t
                for t in tries
                if math.dist(t[0][:3, 3], pose[:3, 3]) < reach or detection_confidence(t[1]) > ACCEPT / 2
            ]
            pose, result = max(
                [(pose, result), *tries],
                key=lambda tried: merit(tried[1]) + tracking_confidence(tried[1]) + tried[1].familiar,
            )
            confidence = tracking_confidence(result)
            if confidence < ACCEPT or moment.view.is_blank:
                self._miss(moment, predicted, expected)
                return
        rate = 1 - math.exp(-self.life.unseen_s(moment.time_ns) / APPEARANCE_TIME_S)
        # A slipped outline teaches wrongly.
        trust = min(1.0, max(0.1, result.familiar / max(self._usual_familiarity, 0.1))) ** 2
        position = transform(moment.frame_from_camera, pose[:3, 3])
        if result.matched > MEASURED_SHARE:
            self._range.measured(moment, position)
        else:
            shift, held = self._range.correction(moment, position)
            pose[:3, 3] += moment.camera_from_frame[:3, :3] @ shift
            trust *= 1 - held  # what depth taught is better, since it could tell occluders apart
        self._usual_familiarity += rate / 2 * (result.familiar - self._usual_familiarity)
        view = nearest_view(self.model.templates.directions, pose)
        learn_appearance(self.appearance, self.model.templates, view, pose, pixels, hands, rate * confidence * trust)
        steady = self.model.symmetries.without_spin(moment.frame_from_camera @ pose, self.filter.pose)
        self.filter.update(moment.time_ns, steady, _NOTHING, self._noise)
        self.pose = self.filter.pose
        self.life.seen(moment.time_ns, confidence)

    def look_where_it_was(self, moment: Moment, hands: Array) -> Detection | None:
        """A lost object is often just where it was left. The test for it is as strict as for a new one."""
        pose = moment.camera_from_frame @ self.filter.pose
        u, v = moment.view.camera.project(pose[:3, 3])
        in_view = 0 <= u < moment.view.camera.width and 0 <= v < moment.view.camera.height
        if (
            not in_view
            or moment.view.is_blank
            or (moment.time_ns - self._tried_ns) * 1e-9 < self.life.unseen_s(moment.time_ns) / 50
        ):
            return None
        self._tried_ns, pixels = moment.time_ns, self._pixels(moment)
        pose, result = self._refine(pose, pixels, hands, WIDE, line_of_sight(pose))
        found = polish(self.model, pose, pixels, hands) if tracking_confidence(result) >= ACCEPT else None
        return found if found and found.confidence >= ACCEPT else None

    def resume(self, moment: Moment, found: Detection, hands: Array) -> None:
        """Of the poses that the frame cannot tell from the one found, take the one most like the last."""
        last, model = moment.camera_from_frame @ self.pose, self.model
        alike = min(found.pose @ model.lookalikes, key=lambda pose: unlikeness(pose, last), default=found.pose)
        if unlikeness(alike, last) < unlikeness(found.pose, last) and self.life.state is not State.TRACKED:
            rival = jostle(polish(model, alike, self._pixels(moment), hands), self._pixels(moment), hands)
            found = rival if rival.merit > found.merit - CORRECTION_MERIT else found
        self.pose, self.appearance = (
            moment.frame_from_camera @ model.symmetries.nearest(found.pose, last),
            found.appearance,
        )
        self.filter.restart(moment.time_ns, self.pose, _NOTHING)
        self._remember_range(moment)
        self.life.seen(moment.time_ns, found.confidence)

    def rebase(self, new_from_old: Array) -> None:
        self.filter.rebase(new_from_old)
        self.pose, self._range = new_from_old @ self.pose, RangeMemory()

    def report(self) -> ObjectPose | None:
        if (status := self.life.report()) is None:
            return None
        pose, rates = self.pose @ self.model.centred_from_mesh, self.filter.velocity
        velocity = self.filter.velocity_at(pose[:3, 3] - self.pose[:3, 3])
        return ObjectPose(*status, self.model.name, pose, velocity, rates[3:].copy(), self.held_by)

    def _remember_range(self, moment: Moment) -> None:
        self._range = RangeMemory()
        if moment.view.frame.depth is not None:
            self._range.measured(moment, self.pose[:3, 3])

    def _pixels(self, moment: Moment) -> Pixels:
        """Old depth still holds for a still object, if the camera's motion since is known."""
        view, depth = moment.view, moment.view.frame.depth
        anchored = depth is not None and depth.world_from_camera is not None and not depth.aligned
        still = anchored and math.hypot(*self.filter.velocity[:3]) < STILL_M_PER_S
        return view.pixels if still or view.depth_age_s < DEPTH_FRESH_S else view.color_pixels

    def _refine(
        self, start: Array, pixels: Pixels, hands: Array, schedule: Array, anchor: Vector
    ) -> tuple[Array, Check]:
        pose = refine(self.model.templates, start, pixels, hands, self.appearance, schedule, anchor)
        return pose, check(self.model.templates, pose, pixels, hands, self.appearance, CHECKED_POINTS, CHECKED_PATCHES)

    def _miss(self, moment: Moment, predicted: Array, expected: Check) -> None:
        reason = LossReason.MISMATCH
        if moment.view.is_blank:
            reason = LossReason.NO_IMAGE
        elif max(expected.outside, expected.hidden) > expected.pierced + expected.buried:
            reason = LossReason.OUT_OF_VIEW if expected.outside > expected.hidden else LossReason.OCCLUDED
        speed = math.hypot(*self.filter.velocity[:3])
        patience_s = min(PREDICTION_S, max(0.04, MAX_COAST * self.model.diameter / max(speed, 1e-9)))
        if self.carried_to is not None and reason is LossReason.OCCLUDED:
            self.filter.update(moment.time_ns, self.carried_to, _NOTHING, self._noise)
            predicted, patience_s = self.carried_to, math.inf
        self.pose = predicted
        self.life.missed(moment.time_ns, reason, patience_s)
