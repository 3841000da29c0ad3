"""Searching colour for further hands: often with our small detector, and seldom with Google's."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, Future

import numpy as np

from posewire.frames.view import ColorView
from posewire.geometry.vectors import centroid
from posewire.hands.detect.color import ColorReader
from posewire.hands.detect.detector import MIN_SCORE, Candidate, HandDetector
from posewire.hands.detect.found import FoundHands
from posewire.hands.detect.landmarks import SPAN_M, Crop, Landmarks, span_px
from posewire.hands.detect.palms import PalmDetector
from posewire.hands.detect.sighting import Prediction
from posewire.inference.runtime import Runtime

INTERVAL_S, PALM_INTERVAL_S = 0.09, 0.7
AFTER_LOSS_S = 0.5  # for this long, Google's detector runs at a shorter interval
PALM_AFTER_LOSS_S = 0.15
# A false alarm raises the score that a candidate needs, which holds their rate and so their cost about constant.
ALARM_SCORE, ALARM_MEMORY_S = 0.04, 0.5
REJECTED_S = 1.0  # a candidate waits this long for each of its rejections
REMEMBERED_S = 10.0
# Our detector is wrong more often than Google's, so the referee must be surer; most of all of a blob of a few pixels.
SURE_PRESENCE, SURE_SIDES_PX = (1.0, 0.85), (40.0, 96.0)
TURNS = (0.0, math.pi / 2, -math.pi / 2)  # our detector places a hand better than it tells which way is up
FIRST_CANDIDATES = 4
BETTER_SCORE = 0.12  # a rejected candidate is tried again as soon as it scores this much more
REACH_SPANS = (1.0, 3.0)  # the least and the most, of the region around a missing hand
SPAN_PX = 18.0  # what that region is scaled to


class ColorSearch:
    def __init__(self, runtime: Runtime, reader: ColorReader, background: Executor | None) -> None:
        self._detector, self._palms, self._reader = HandDetector(runtime), PalmDetector(runtime), reader
        self._detected_s = self._palms_s = self._loss_s = -math.inf
        self._in_grey, self._is_first, self._background = False, True, background
        self._alarms: list[tuple[float, Candidate]] = []
        self._running: Future[list[Crop]] | None = None

    def search(self, view: ColorView, now: float, predictions: Sequence[Prediction], found: FoundHands) -> None:
        """Live, only a hand that has just been lost is sought on the frame path."""
        for hand in predictions if len(found.sightings) < len(predictions) else ():
            if found.lacks(hand.landmarks):
                self._loss_s = now
                self._confirm(view, self._palms_near(view, hand), found)
        after_loss = now - self._loss_s < AFTER_LOSS_S
        background = None if after_loss or self._is_first else self._background
        if running := self._running:
            if not running.done():
                return
            self._running = None
            if running.exception():  # search again in line, where a fault that lasts reaches the caller
                background, self._detected_s = None, -math.inf
            else:
                self._confirm(view, running.result(), found)
        with_palms = now - self._palms_s >= (PALM_AFTER_LOSS_S if after_loss else PALM_INTERVAL_S)
        with_own = now - self._detected_s >= INTERVAL_S
        if found.has_room and (with_palms or with_own):
            self._palms_s = now if with_palms else self._palms_s
            self._detected_s = now if with_own else self._detected_s
            if background:
                self._running = background.submit(self._sweep, view.copied(), now, found.copy(), with_palms, with_own)
            else:
                self._sweep(view, now, found, with_palms, with_own)

    def hurry(self) -> None:
        self._detected_s = self._palms_s = -math.inf
        self._alarms = []

    def _sweep(self, view: ColorView, now: float, found: FoundHands, with_palms: bool, with_own: bool) -> list[Crop]:
        """Search the whole image. Returns where the new hands are."""
        known = len(found.sightings)
        if with_palms:
            self._confirm(view, self._palms.detect(view), found)
        if self._is_first:
            self._search_thoroughly(view, now, found)
        elif with_own and found.has_room:
            self._try_candidates(view, now, found)
        return [hand.landmarks.next_crop() for hand in found.sightings[known:]]

    def _confirm(self, view: ColorView, crops: list[Crop], found: FoundHands) -> None:
        for crop in crops[: found.most + 1]:
            if found.wants(crop):
                found.add(self._reader.start(view, crop))

    def _search_thoroughly(self, view: ColorView, now: float, found: FoundHands) -> None:
        """A first picture may be the only one, so it gets what a video gets over several seconds."""
        self._is_first = False
        for in_grey in (True, False):
            for candidate in self._detector.detect(view, in_grey)[:FIRST_CANDIDATES] if found.has_room else ():
                self._try(view, now, candidate, TURNS, found)

    def _try_candidates(self, view: ColorView, now: float, found: FoundHands) -> None:
        """One that the referee has rejected is tried again later, turned another way."""
        self._alarms = [(time_s, alarm) for time_s, alarm in self._alarms if now - time_s < REMEMBERED_S]
        self._in_grey = not self._in_grey
        for candidate in self._detector.detect(view, self._in_grey):
            recent = sum(math.exp((time_s - now) / ALARM_MEMORY_S) for time_s, _ in self._alarms)
            if candidate.score < MIN_SCORE + ALARM_SCORE * recent:
                return
            tried_s = [time_s for time_s, alarm in self._alarms if _repeats(candidate, alarm)]
            if all(now - time_s >= len(tried_s) * REJECTED_S for time_s in tried_s):
                self._try(view, now, candidate, [TURNS[len(tried_s) % len(TURNS)]], found)

    def _try(
        self, view: ColorView, now: float, candidate: Candidate, turns: Sequence[float], found: FoundHands
    ) -> None:
        if found.has_room and found.is_clear_of(crop := candidate.crop):
            hands = (self._reader.start(view, crop._replace(angle=crop.angle + turn)) for turn in turns)
            if not any(hand and _is_sure(hand.landmarks, found) and found.add(hand) for hand in hands):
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
