"""Reading one hand in colour. Our tracking network follows it; Google's starts it and is the referee."""

import math
from concurrent.futures import Executor

import numpy as np

from posewire.frames.view import ColorView
from posewire.hands.detect.landmarks import CROP_PX, Crop, Cutout, LandmarkNetwork, Landmarks
from posewire.hands.detect.sighting import Keyframe, Review, Sighting
from posewire.hands.detect.tracking_network import Patch, TrackingNetwork
from posewire.inference.runtime import Runtime

KEEP_PRESENCE, SECOND_LOOK_PRESENCE, NO_PRESENCE = 0.5, 0.15, 0.05  # of the referee
FOLLOW_PRESENCE = 0.8  # of the tracking network; below this the referee is asked at once
GONE_PRESENCE = 0.1  # and below this it is not asked at all, since the hand has left the crop
CLEAR_LEVELS = 12.0  # the standard deviation of a crop in which the referee would see a hand
MAX_DRIFT = 0.0005  # in spans² × seconds, at which the referee looks again
EARLY, OVERDUE = 0.7, 2.0  # times that: live, the referee is started at the first, and waited for at the second
UNCONFIRMED = 2.0  # likewise, for giving up a hand that the referee does not see
# What the referee's last reading may be off by, in spans: at best, for each unit of presence that it lacked, and as a
# share of its last correction.
READING_ERROR, UNSURE_ERROR, SURPRISE_SHARE = 0.075, 0.8, 0.5
USUAL_ERROR_SPANS = 0.1  # a followed landmark that may be farther off than this counts for less
REFUSAL_S = 0.05  # for which the referee is not asked again


class ColorReader:
    def __init__(self, runtime: Runtime, background: Executor | None) -> None:
        self._own, self._referee, self._background = TrackingNetwork(runtime), LandmarkNetwork(runtime), background

    def start(self, view: ColorView, rough: Crop) -> Sighting | None:
        return self.examine(view, rough)[0]

    def examine(self, view: ColorView, rough: Crop) -> tuple[Sighting | None, bool]:
        """The hand, from a second look at the referee's first result; and whether the crop clearly shows none."""
        if not _in_view(view, rough):
            return None, False
        cutout = Cutout.of(view, rough, CROP_PX)
        if (first := self._referee.read(cutout)).presence < SECOND_LOOK_PRESENCE:
            return None, first.presence < NO_PRESENCE and bool(cutout.rgb[::8, ::8].std() > CLEAR_LEVELS)
        return self._judged(view, first.next_crop(), first), False

    def follow(self, view: ColorView, expected: Landmarks, keyframe: Keyframe) -> Sighting | None:
        now = view.time_ns * 1e-9
        expected, keyframe = _with_verdict(expected._replace(carried=True), keyframe, now)
        if not _in_view(view, expected.next_crop()):
            return None
        reading = self._own.follow(keyframe.grey, keyframe.marked, view, expected.points)
        is_there = reading.presence >= FOLLOW_PRESENCE
        followed = expected._replace(points=reading.points) if is_there else expected
        drift = keyframe.drift + (keyframe.variance + reading.mean_error**2) * (now - keyframe.followed_s)
        keyframe, may_ask = keyframe._replace(followed_s=now, drift=drift), now - keyframe.refused_s > REFUSAL_S
        if not is_there or drift > MAX_DRIFT * (OVERDUE if self._background else 1):
            if may_ask and reading.presence > GONE_PRESENCE:
                if judged := self._judged(view, followed.next_crop(), followed):
                    return judged
                keyframe = keyframe._replace(refused_s=now)
            if not is_there or drift > UNCONFIRMED * MAX_DRIFT:
                return None
        elif self._background and drift > EARLY * MAX_DRIFT and may_ask and not keyframe.review:
            crop = followed.next_crop()  # it is cut now, since the caller may reuse the image
            verdict = self._background.submit(self._referee.read, Cutout.of(view, crop, CROP_PX))
            keyframe = keyframe._replace(review=Review(followed, Patch.around(view, followed.points), now, verdict))
        return Sighting(followed, keyframe, np.maximum(reading.errors / USUAL_ERROR_SPANS, 1.0))

    def _judged(self, view: ColorView, crop: Crop, followed: Landmarks) -> Sighting | None:
        if (judged := self._referee.look(view, crop)).presence < KEEP_PRESENCE:
            return None
        return Sighting(judged, _keyframe(Patch.around(view, judged.points), judged, followed, view.time_ns * 1e-9))


def _keyframe(patch: Patch, judged: Landmarks, followed: Landmarks, time_s: float) -> Keyframe:
    errors = READING_ERROR, UNSURE_ERROR * (1 - judged.presence), SURPRISE_SHARE * judged.separation(followed)
    return Keyframe(patch.grey, patch.places(judged.points), math.hypot(*errors) ** 2, time_s)


def _with_verdict(expected: Landmarks, keyframe: Keyframe, now: float) -> tuple[Landmarks, Keyframe]:
    """If a review has ended, its landmarks are moved as the hand has moved since."""
    review = keyframe.review
    if review is None or not review.verdict.done():
        return expected, keyframe
    if review.verdict.exception():  # look again in line, where a fault that lasts reaches the caller
        return expected, keyframe._replace(review=None, drift=math.inf)
    if (judged := review.verdict.result()).presence < KEEP_PRESENCE:
        return expected, keyframe._replace(review=None, refused_s=now)
    moved = judged._replace(points=expected.points + judged.points - review.followed.points)
    return moved, _keyframe(review.patch, judged, review.followed, review.time_s)


def _in_view(view: ColorView, crop: Crop) -> bool:
    width, height, margin = view.camera.width, view.camera.height, crop.side / 4
    return -margin < crop.x < width + margin and -margin < crop.y < height + margin and margin < width + height
