"""All the hands of a feed: sighting them, telling them apart, and fitting each."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from posewire.compiled import Array, kernel
from posewire.geometry.capsules import nearest_capsule
from posewire.geometry.vectors import row
from posewire.hands.estimate import estimate_hand
from posewire.hands.flow import Keyframe
from posewire.hands.landmarks import Crop, LandmarkNetwork, Landmarks
from posewire.hands.palms import PalmDetector
from posewire.hands.search import PalmSearch
from posewire.hands.size import HandSize
from posewire.inference.runtime import Runtime
from posewire.tracking.hand_track import MAX_VOTE, HandTrack, side_vote
from posewire.tracking.lifecycle import DEPTH_FRESH_S, Lifecycle, Moment
from posewire.tracking.poses import HandPose, LossReason

KEEP_PRESENCE, START_PRESENCE = 0.5, 0.75
# Separations of landmarks, in hand spans.
SAME_HAND = 0.25
MAX_JUMP = 2.5
OTHER_SIDE_PENALTY = 1.5
RETURN_S = 10.0  # a hand of the same side that appears within this time takes its old id
NO_CAPSULES = np.zeros((0, 7))

OnObjects = Callable[[Array], Array]  # camera points -> which of them lie on a tracked object


class HandTracks:
    def __init__(self, runtime: Runtime, ids: Iterator[int], max_hands: int, hand_length_m: float | None) -> None:
        self.tracks: list[HandTrack] = []
        self._network, self._search = LandmarkNetwork(runtime), PalmSearch(PalmDetector(runtime))
        self._ids, self._max_hands, self._given_length_m = ids, max_hands, hand_length_m
        self._learned_length_m: float | None = None

    @property
    def alive(self) -> list[HandTrack]:
        return [track for track in self.tracks if track.life.alive]

    def update(self, moment: Moment, on_objects: OnObjects) -> None:
        self.tracks = [t for t in self.tracks if t.life.alive or t.life.unseen_s(moment.time_ns) < RETURN_S]
        for track in self.alive:
            track.predict(moment)
        expected = {track: track.expected_landmarks(moment) for track in self.alive}
        sightings = self._sight(moment, expected) if moment.view.frame.color else []
        pairs, strangers = _match(expected, sightings)
        for track, landmarks in expected.items():
            if not (track in pairs and self._fit(moment, track, pairs[track], on_objects)):
                self._miss(moment, track, landmarks)
        for landmarks in strangers:
            if landmarks.presence >= START_PRESENCE and len(self.alive) < self._max_hands:
                self._start(moment, landmarks, on_objects)

    def report(self, time_ns: int) -> list[HandPose]:
        return [pose for track in self.tracks if (pose := track.report(time_ns))]

    def capsules(self, moment: Moment, without: HandTrack | None = None) -> Array:
        """The surfaces of the hands, in the camera's frame."""
        hands = [track.in_camera(moment) for track in self.alive if track is not without]
        return np.concatenate([NO_CAPSULES, *(hand.capsules for hand in hands if hand)])

    def _sight(self, moment: Moment, expected: dict[HandTrack, Landmarks]) -> list[Landmarks]:
        view, sightings = moment.view, list[Landmarks]()
        for track, landmarks in expected.items():
            crop = landmarks.next_crop()
            carried = track.keyframe and track.keyframe.carry(view, crop)
            _add_distinct(sightings, carried or self._look(moment, crop))
        if len(sightings) < self._max_hands:
            if len(sightings) < len(expected):
                self._search.note_loss(view)
            for crop in self._search.crops(view, list(sightings))[: self._max_hands + 1]:
                if len(sightings) < self._max_hands and not any(_covers(seen, crop) for seen in sightings):
                    first = self._look(moment, crop)  # a palm's crop is rough, so look again from the result
                    _add_distinct(sightings, first and self._look(moment, first.next_crop()))
        return sightings

    def _look(self, moment: Moment, crop: Crop) -> Landmarks | None:
        camera = moment.view.camera
        if not (-crop.side / 4 < crop.x < camera.width + crop.side / 4 and crop.side < 4 * max(camera.width, camera.height)):
            return None
        if not -crop.side / 4 < crop.y < camera.height + crop.side / 4:
            return None
        landmarks = self._network.look(moment.view, crop)
        return landmarks if landmarks.presence >= KEEP_PRESENCE else None

    def _fit(self, moment: Moment, track: HandTrack, landmarks: Landmarks, on_objects: OnObjects) -> bool:
        view, depth = moment.view, moment.view.frame.depth
        usable_depth = depth is not None and not depth.hands_removed and view.depth_age_s < DEPTH_FRESH_S
        others = self.capsules(moment, without=track)
        track.vote(landmarks)
        estimate = estimate_hand(
            view.pixels if usable_depth else view.color_pixels,
            landmarks,
            track.chirality,
            track.size,
            track.in_camera(moment),
            track.life.unseen_s(moment.time_ns),
            partial(_claimed, others, on_objects),
            others,
        )
        if estimate is None:
            return False
        track.accept(moment, landmarks, estimate)
        if not landmarks.carried:
            track.keyframe = Keyframe(view, landmarks)
        if track.size.known:
            self._learned_length_m = estimate.articulation.length_m
        return True

    def _miss(self, moment: Moment, track: HandTrack, expected: Landmarks) -> None:
        camera, (u, v, _) = moment.view.camera, expected.points.T
        inside = ((u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)).all()
        reason = LossReason.OCCLUDED if inside else LossReason.OUT_OF_VIEW
        track.life.missed(moment.time_ns, reason if moment.view.frame.color else LossReason.NO_IMAGE)
        track.keyframe = None

    def _start(self, moment: Moment, landmarks: Landmarks, on_objects: OnObjects) -> None:
        size = HandSize(self._given_length_m or self._learned_length_m, given=self._given_length_m is not None)
        track = HandTrack(Lifecycle(0, moment.time_ns), landmarks, size)
        if self._fit(moment, track, landmarks, on_objects):
            returning = [t for t in self.tracks if t.life.said_lost and t.chirality == track.chirality]
            track.life.id = returning[-1].life.id if returning else next(self._ids)
            self.tracks = [t for t in self.tracks if t.life.id != track.life.id] + [track]


def _covers(hand: Landmarks, crop: Crop) -> bool:
    """Whether the detector has only found this hand again."""
    own = hand.next_crop()
    return math.hypot(own.x - crop.x, own.y - crop.y) < 0.2 * crop.side and math.cos(own.angle - crop.angle) > 0.7


def _add_distinct(sightings: list[Landmarks], new: Landmarks | None) -> None:
    """Two crops can slide onto one hand. Hands of plainly different sides may lie closer before they count as one."""
    if new is None:
        return
    for index, old in enumerate(sightings):
        opposite = side_vote(old) * side_vote(new) < -((MAX_VOTE / 2) ** 2)
        if new.separation(old) < SAME_HAND * (0.7 if opposite else 1.6):
            sightings[index] = max(old, new, key=lambda hand: hand.presence)
            return
    sightings.append(new)


def _match(
    expected: dict[HandTrack, Landmarks], sightings: list[Landmarks]
) -> tuple[dict[HandTrack, Landmarks], list[Landmarks]]:
    """Pair tracks with sightings by place and side, cheapest first. Also returns the sightings left over."""
    costs = []
    for track, landmarks in expected.items():
        for index, sighting in enumerate(sightings):
            disagreement = max(0.0, -side_vote(sighting) / MAX_VOTE * math.tanh(track.side_votes / 10))
            costs.append((landmarks.separation(sighting) + OTHER_SIDE_PENALTY * disagreement, index, track))
    pairs, taken = dict[HandTrack, Landmarks](), set()
    for cost, index, track in sorted(costs, key=lambda entry: entry[0]):
        if cost < MAX_JUMP and track not in pairs and index not in taken:
            pairs[track] = sightings[index]
            taken.add(index)
    return pairs, [sighting for index, sighting in enumerate(sightings) if index not in taken]


def _claimed(other_hands: Array, on_objects: OnObjects, points: Array, own: Array) -> Array:
    return on_objects(points) | _nearer_to(other_hands, own, points)


@kernel
def _nearer_to(others: Array, own: Array, points: Array) -> Array:
    nearer = np.zeros(len(points), np.bool_)
    for i in range(len(points) if len(others) else 0):
        distance = nearest_capsule(others, row(points, i))[2]
        nearer[i] = distance < 0.008 and distance < nearest_capsule(own, row(points, i))[2]
    return nearer
