"""Searching colour for further hands: often with our small detector, and seldom with Google's."""

import math
from collections.abc import Sequence

import numpy as np

from posewire.frames.view import ColorView
from posewire.geometry.vectors import centroid
from posewire.hands.detect.color import ColorReader
from posewire.hands.detect.detector import Candidate, HandDetector
from posewire.hands.detect.found import FoundHands
from posewire.hands.detect.landmarks import SPAN_M, Crop, Landmarks, span_px
from posewire.hands.detect.palms import PalmDetector
from posewire.hands.detect.sighting import Prediction
from posewire.inference.runtime import Runtime

INTERVAL_S, PALM_INTERVAL_S = 0.09, 0.7
AFTER_LOSS_S = 0.5  # for this long our detector runs in every frame, and Google's at a shorter interval
PALM_AFTER_LOSS_S = 0.15
# A false alarm raises the score that a candidate needs, which holds their rate and so their cost about constant.
MIN_SCORE, ALARM_SCORE, ALARM_MEMORY_S = 0.2, 0.04, 0.5
REJECTED_S = 1.0
# Our detector is wrong more often than Google's, so the referee must be surer; most of all of a blob of a few pixels.
SURE_PRESENCE, SURE_SIDES_PX = (0.98, 0.85), (48.0, 96.0)
BETTER_SCORE = 0.12  # a rejected candidate is tried again as soon as it scores this much more
REACH_SPANS = (1.0, 3.0)  # the least and the most, of the region around a missing hand
SPAN_PX = 18.0  # what that region is scaled to


class ColorSearch:
    def __init__(self, runtime: Runtime, reader: ColorReader) -> None:
        self._detector, self._palms, self._reader = HandDetector(runtime), PalmDetector(runtime), reader
        self._detected_s = self._palms_s = self._loss_s = -math.inf
        self._in_grey = False
        self._alarms: list[tuple[float, Candidate]] = []

    def search(self, view: ColorView, now: float, predictions: Sequence[Prediction], found: FoundHands) -> None:
        for hand in predictions if len(found.sightings) < len(predictions) else ():
            if found.lacks(hand.landmarks):
                self._loss_s = now
                self._confirm(view, self._palms_near(view, hand), found)
        after_loss = now - self._loss_s < AFTER_LOSS_S
        if found.has_room and now - self._palms_s >= (PALM_AFTER_LOSS_S if after_loss else PALM_INTERVAL_S):
            self._palms_s = now
            self._confirm(view, self._palms.detect(view), found)
        if found.has_room and (after_loss or now - self._detected_s >= INTERVAL_S):
            for _ in range(2 if self._detected_s == -math.inf else 1):  # a first picture may be the only one
                self._in_grey = not self._in_grey
                self._try_candidates(view, now, found)
            self._detected_s = now

    def _confirm(self, view: ColorView, crops: list[Crop], found: FoundHands) -> None:
        for crop in crops[: found.most + 1]:
            if found.wants(crop):
                found.add(self._reader.start(view, crop))

    def _try_candidates(self, view: ColorView, now: float, found: FoundHands) -> None:
        self._alarms = [(time_s, alarm) for time_s, alarm in self._alarms if now - time_s < REJECTED_S]
        for candidate in self._detector.detect(view, self._in_grey):
            recent = sum(math.exp((time_s - now) / ALARM_MEMORY_S) for time_s, _ in self._alarms)
            if candidate.score < MIN_SCORE + ALARM_SCORE * recent:
                return
            is_new = not any(_repeats(candidate, alarm) for _, alarm in self._alarms)
            if is_new and found.has_room and found.is_clear_of(candidate.crop):
                hand = self._reader.start(view, candidate.crop)
                if not (hand and _is_sure(hand.landmarks, found) and found.add(hand)):
                    self._alarms.append((now, candidate))

    def _palms_near(self, view: ColorView, hand: Prediction) -> list[Crop]:
        """In the region where a hand that has just been lost may be, magnified so that its palm is easy to see."""
        (x, y, _), span, camera = centroid(hand.landmarks.points), span_px(hand.landmarks.points), view.camera
        reach = span * min(REACH_SPANS[0] + 2 * hand.spread_m / SPAN_M, REACH_SPANS[1])
        left, top = max(0, round(x - reach)), max(0, round(y - reach))
        right, bottom = min(camera.width, round(x + reach)), min(camera.height, round(y + reach))
        if min(right - left, bottom - top) < span:
            return []
        return self._palms.detect(view, (left, top, right, bottom), SPAN_PX / span)


def _is_sure(hand: Landmarks, found: FoundHands) -> bool:
    crop = hand.next_crop()
    return found.is_clear_of(crop) and bool(hand.presence >= np.interp(crop.side, SURE_SIDES_PX, SURE_PRESENCE))


def _repeats(new: Candidate, old: Candidate) -> bool:
    return math.dist(new.crop[:2], old.crop[:2]) < 0.2 * old.crop.side and new.score < old.score + BETTER_SCORE
