"""Finding the hands in a frame: by colour and by depth."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from posewire.compiled import Array, kernel
from posewire.frames.views import Views
from posewire.geometry.vectors import centroid, ramp
from posewire.hands.detect.color import KEEP_PRESENCE, ColorReader
from posewire.hands.detect.depth_networks import (
    CUBE_M,
    SHARP_DEPTH_M,
    DepthHandDetector,
    DepthJointNetwork,
    depth_crop,
)
from posewire.hands.detect.found import SAME_HAND, FoundHands
from posewire.hands.detect.landmarks import (
    MAX_VOTE,
    Crop,
    on_forearm,
    separation,
    shifted,
    span_px,
)
from posewire.hands.detect.search import ColorSearch
from posewire.hands.detect.sighting import Prediction, Sighting
from posewire.inference.runtime import Runtime

KEEP_PRESENCE_IN_DEPTH = 0.92
START_PRESENCE, START_PRESENCE_IN_DEPTH = 0.75, 0.99
LONGEST_TICK_S = 0.035  # of the searches' clock
START_SIDE_VOTE = 2.0  # a mitten read as the wrong hand puts every finger in the wrong place
AGREEMENT = 0.6  # the separation of the two networks, in hand spans, at which the depth network's weight halves
COLOR_ASTRAY = 0.18  # between the two networks' joints, in hand spans
USEFUL_WEIGHT, DEPTH_REST_S = 0.3, 0.25  # after a look of less weight, the depth network rests for a while
COLOR_RETRY_S = 0.25  # for a hand that is being followed in depth
# Between searches in depth, without colour and beside it; each with no hand in sight and with one.
DEPTH_SEARCH_S = ((0.0, 0.12), (0.4, 0.8))
EDGE_SPANS = 0.1  # an arm that the image cuts off looks like a hand, so none starts with fingers this near the edge
FINGERS = [6, 7, 8, 10, 11, 12, 14, 15, 16]


class Sighter:
    def __init__(self, runtime: Runtime, max_hands: int, background: Executor | None) -> None:
        self._color = ColorReader(runtime, background)
        self._search = ColorSearch(runtime, self._color, background)
        self._depth, self._depth_detector = DepthJointNetwork(runtime), DepthHandDetector(runtime)
        self.max_hands = max_hands
        self._last_s = self._color_tried_s = self._depth_searched_s = -math.inf
        self._search_s = 0.0  # a clock that runs slow for a slow feed, where searches would else fill every frame
        self._depth_rests_until_s = {True: -math.inf, False: -math.inf}  # by whether the hand is a right one

    def search_at_once(self) -> None:
        self._search.hurry()
        self._depth_searched_s = -math.inf

    def sight(self, views: Views, predictions: Sequence[Prediction]) -> list[Sighting]:
        now, found = views.time_ns * 1e-9, FoundHands(self.max_hands)
        self._search_s, self._last_s = self._search_s + min(now - self._last_s, LONGEST_TICK_S), now
        retry_color = now - self._color_tried_s >= COLOR_RETRY_S
        self._color_tried_s = now if retry_color else self._color_tried_s
        for hand in predictions:
            found.add(self._follow(views, hand, retry_color))
        if not views.lit:
            self._search.hurry()  # for when the lens is uncovered
        elif found.has_room:
            self._search.search(views.lit, self._search_s, predictions, found)
        sightings = found.sightings
        wait_s = DEPTH_SEARCH_S[views.lit is not None][bool(sightings)]
        if found.has_room and views.depth and self._search_s - self._depth_searched_s >= wait_s:
            self._depth_searched_s = self._search_s
            for crop in self._depth_detector.detect(views)[: self.max_hands + 1]:
                if found.wants(crop) and not _on_forearm(crop.x, crop.y, sightings):
                    found.add(self._confirm_in_depth(views, crop))
        return [
            hand
            for hand in sightings
            if hand.in_color
            or not _on_forearm(*centroid(hand.landmarks.points)[:2], [o for o in sightings if o is not hand])
        ]

    def _follow(self, views: Views, hand: Prediction, retry_color: bool) -> Sighting | None:
        found = None
        if (view := views.lit) and hand.keyframe:
            found = self._color.follow(view, hand.landmarks, hand.keyframe)
        elif view and (retry_color or not views.depth):
            found = self._color.start(view, hand.landmarks.next_crop())
        if not views.depth:
            return found
        if found is not None:
            return self._with_depth(views, found, hand) if hand.range_m < SHARP_DEPTH_M[1] else found
        crop = depth_crop(shifted(hand.landmarks.points, hand.depth_shift_px), hand.range_m, hand.side_votes)
        if hand.spread_m > CUBE_M:  # so unsure a place is no better than a detector's guess
            return self._confirm_in_depth(views, crop)
        depth = self._depth.look(views, crop)
        return Sighting.in_depth(depth) if depth.landmarks.presence >= KEEP_PRESENCE_IN_DEPTH else None

    def _with_depth(self, views: Views, found: Sighting, hand: Prediction) -> Sighting:
        now, is_right = views.time_ns * 1e-9, hand.side_votes >= 0
        if now < self._depth_rests_until_s[is_right]:
            return found
        color = shifted(found.landmarks.points, hand.depth_shift_px)
        depth = self._depth.look(views, depth_crop(color, hand.range_m, hand.side_votes))
        sureness = depth.landmarks.presence * abs(depth.landmarks.side_vote) / MAX_VOTE
        weight, doubts = _weighed(color, depth.landmarks.points, sureness, depth.range_m)
        self._depth_rests_until_s[is_right] = now + DEPTH_REST_S * (weight < USEFUL_WEIGHT)
        doubts *= found.color_doubts
        return found._replace(depth=depth, depth_weight=weight, color_doubts=doubts) if weight > 0.01 else found

    def _confirm_in_depth(self, views: Views, crop: Crop) -> Sighting | None:
        """Look twice more, each time from the last result. On a real hand the looks agree; on clutter they wander."""
        looks = [self._depth.look(views, crop)]
        while looks[-1].landmarks.presence >= KEEP_PRESENCE and len(looks) < 3:
            last, votes = looks[-1], sum(look.landmarks.side_vote for look in looks)
            looks.append(self._depth.look(views, depth_crop(last.landmarks.points, last.range_m, votes)))
        final = looks[-1].landmarks
        if (
            len(looks) < 3
            or final.separation(looks[1].landmarks) > SAME_HAND
            or final.presence < START_PRESENCE_IN_DEPTH
        ):
            return None
        pixels, margin = final.points[FINGERS, :2], EDGE_SPANS * span_px(final.points)
        if pixels.min() < margin or (pixels + margin > (views.camera.width, views.camera.height)).any():
            return None
        in_color, is_denied = self._color.examine(views.lit, final.next_crop()) if views.lit else (None, False)
        if in_color or is_denied:
            return in_color
        return Sighting.in_depth(looks[2]) if abs(final.side_vote) >= START_SIDE_VOTE else None


@kernel
def _weighed(color: Array, depth: Array, sureness: float, range_m: float) -> tuple[float, Array]:
    """The depth network's weight, and the doubts about the colour network's joints.

    The depth network's errors have heavy tails, and it is in them when it is unsure or sees another hand. The colour
    network is the more exact, except on a finger that it has misread, far from where depth has it.
    """
    weight = sureness * (1 - ramp(range_m, *SHARP_DEPTH_M)) / (1 + (separation(color, depth) / AGREEMENT) ** 4)
    doubts, span = np.empty(len(color)), span_px(color)
    for joint in range(len(color)):
        apart = math.hypot(color[joint, 0] - depth[joint, 0], color[joint, 1] - depth[joint, 1]) / span
        doubts[joint] = math.hypot(1.0, (weight * apart / COLOR_ASTRAY) ** 4)
    return weight, doubts


def _on_forearm(u: float, v: float, hands: list[Sighting]) -> bool:
    return any(on_forearm(hand.landmarks.points, float(u), float(v), 1.0) for hand in hands)
