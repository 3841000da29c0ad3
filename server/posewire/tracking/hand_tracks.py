"""All the hands of a feed: sighting them, telling them apart, and fitting each."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np

from posewire.compiled import Array
from posewire.estimation.association import GATE, assign
from posewire.frames.views import Pixels, Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.hands.arm import arm_capsules
from posewire.hands.detect.landmarks import MAX_VOTE, SPAN_M, Landmarks
from posewire.hands.detect.sighter import START_PRESENCE, Sighter
from posewire.hands.detect.sighting import Prediction, Sighting
from posewire.hands.estimate import SURE_PRESENCE, Claim
from posewire.inference.runtime import Runtime
from posewire.tracking.hand_track import HandTrack
from posewire.tracking.lifecycle import Lifecycle
from posewire.tracking.poses import HandPose, LossReason

OTHER_SIDE_COST = 0.5 * GATE
SAME_PLACE_M = 0.08
RETURN_S = 10.0  # a hand of the same side that appears within this time takes its old id


class HandTracks:
    def __init__(
        self, runtime: Runtime, ids: Iterator[int], max_hands: int, hand_length_m: float | None, worker: Executor | None
    ) -> None:
        self.tracks: list[HandTrack] = []
        self._sighter = Sighter(runtime, max_hands, worker)
        self._ids, self._max_hands, self._given_length_m = ids, max_hands, hand_length_m
        self._learned_length_m: float | None = None
        self._expected: dict[HandTrack, Landmarks] = {}

    @property
    def alive(self) -> list[HandTrack]:
        return [track for track in self.tracks if track.life.alive]

    def configure(self, max_hands: int, hand_length_m: float | None) -> None:
        """The youngest tracks end if there are now too many."""
        if max_hands < self._max_hands:
            for track in sorted(self.alive, key=lambda track: track.life.id)[max_hands:]:
                track.life.end()
        elif max_hands > self._max_hands:
            self._sighter.search_at_once()
        if hand_length_m != self._given_length_m:
            for track in self.tracks:
                track.set_length(hand_length_m, given=hand_length_m is not None)
        self._max_hands = self._sighter.max_hands = max_hands
        self._given_length_m = hand_length_m

    def predict(self, views: Views) -> list[Prediction]:
        self.tracks = [t for t in self.tracks if t.life.alive or t.life.unseen_s(views.time_ns) < RETURN_S]
        predictions = {track: track.predict(views) for track in self.alive}
        self._expected = {track: prediction.landmarks for track, prediction in predictions.items()}
        return list(predictions.values())

    def sight(self, views: Views) -> list[Sighting]:
        predictions = self.predict(views)
        return self._sighter.sight(views, predictions) if self._max_hands else []

    def update(self, views: Views, sightings: list[Sighting], on_objects: Claim) -> None:
        costs = [[_cost(track, landmarks, each) for each in sightings] for track, landmarks in self._expected.items()]
        taken = assign(np.array(costs)) if costs and sightings else {}
        for track in list(self._expected)[1:]:  # the first is fitted beside these
            track.take_prediction()
        for index, (track, landmarks) in enumerate(self._expected.items()):
            if not (index in taken and self._fit(views, track, sightings[taken[index]], on_objects)):
                track.miss(views.time_ns, _loss_reason(views, landmarks))
        for index, sighting in enumerate(sightings):
            is_new = index not in taken.values() and sighting.landmarks.presence >= START_PRESENCE
            if is_new and len(self.alive) < self._max_hands:
                self._start(views, sighting, on_objects)

    def report(self, time_ns: int, world_from_camera: Array | None) -> list[HandPose]:
        return [pose for track in self.tracks if (pose := track.report(time_ns, world_from_camera))]

    def capsules(self, without: HandTrack | None = None) -> Array:
        """The surfaces of the hands."""
        hands = [track.hand.capsules for track in self.alive if track is not without]
        return np.concatenate(hands) if hands else NO_CAPSULES

    def with_arms(self, pixels: Pixels) -> Array:
        """The same, and those of the arms that depth shows."""
        hands = [track.hand for track in self.alive]
        arms = [arm_capsules(pixels, hand.frame_from_hand, hand.scale) for hand in hands]
        return np.concatenate([hand.capsules for hand in hands] + arms) if hands else NO_CAPSULES

    def _fit(self, views: Views, track: HandTrack, sighting: Sighting, on_objects: Claim) -> bool:
        others = self.capsules(without=track)
        sides = [other.side for other in self.alive if other is not track]
        if not track.update(views, sighting, on_objects, others, sides):
            return False
        if track.length_known:
            self._learned_length_m = track.hand.length_m
        return True

    def _start(self, views: Views, sighting: Sighting, on_objects: Claim) -> None:
        length_m, given = self._given_length_m or self._learned_length_m, self._given_length_m is not None
        track = HandTrack(Lifecycle(0, views.time_ns), sighting, length_m, given)
        if self._fit(views, track, sighting, on_objects) and not any(_duplicates(track, t) for t in self.alive):
            returning = [t for t in self.tracks if t.life.said_lost and t.hand.chirality == track.hand.chirality]
            track.life.id = returning[-1].life.id if returning else next(self._ids)
            self.tracks = [t for t in self.tracks if t.life.id != track.life.id] + [track]


def _cost(track: HandTrack, expected: Landmarks, sighting: Sighting) -> float:
    """A squared Mahalanobis distance across the line of sight, and more for a sighting of the other side."""
    distance = expected.separation(sighting.landmarks) * SPAN_M / track.spread_m
    other_side = max(0.0, -sighting.landmarks.side_vote / MAX_VOTE * math.tanh(track.side.votes / 10))
    return distance**2 + OTHER_SIDE_COST * other_side


def _loss_reason(views: Views, expected: Landmarks) -> LossReason:
    if views.is_blank:
        return LossReason.NO_IMAGE
    u, v, _ = expected.points.T
    inside = ((u >= 0) & (u < views.camera.width) & (v >= 0) & (v < views.camera.height)).all()
    return LossReason.OCCLUDED if inside else LossReason.OUT_OF_VIEW


def _duplicates(new: HandTrack, old: HandTrack) -> bool:
    """Clasped hands lie this close too, but then the network is sure of each."""
    close = math.dist(new.hand.joints.mean(axis=0), old.hand.joints.mean(axis=0)) < SAME_PLACE_M
    return close and new.sighting.landmarks.presence < SURE_PRESENCE
