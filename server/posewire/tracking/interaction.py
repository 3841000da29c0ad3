"""Which hand touches or holds which object."""

import math
from dataclasses import dataclass, field

import numpy as np

from posewire.compiled import Array, kernel
from posewire.geometry.matrices import product
from posewire.geometry.rigid import invert
from posewire.geometry.vectors import dot, put, row, unmove
from posewire.hands.model.gestures import Switch
from posewire.hands.model.skeleton import RADII_M
from posewire.objects.prepare.proximity import Proximity, nearest_sample, surface_distances
from posewire.tracking.hand_track import HandTrack
from posewire.tracking.object_track import ObjectTrack
from posewire.tracking.poses import Event, EventKind, State

# Gaps between skin and surface at which contact starts and ends. They allow for the error of a hidden finger.
TOUCH_GAPS_M = (0.006, 0.016)
GRASP_GAPS_M = (0.014, 0.028)
OPPOSED = -0.2  # the cosine between the surface normals under two contacts that can squeeze
FINGERS = np.array([7, 8, 11, 12, 15, 16, 19, 20])
OPPOSERS = np.array([3, 4, 9])  # the thumb, and the palm


@dataclass
class _Contact:
    touch: Switch = field(default_factory=lambda: Switch(-TOUCH_GAPS_M[0], -TOUCH_GAPS_M[1]))
    grasp: Switch = field(default_factory=lambda: Switch(-GRASP_GAPS_M[0], -GRASP_GAPS_M[1]))
    hand_from_object: Array | None = None


class Interactions:
    def __init__(self) -> None:
        self._contacts: dict[tuple[HandTrack, ObjectTrack], _Contact] = {}

    def carry(self) -> None:
        """Tell each held object where its hand has taken it."""
        for (hand, thing), contact in self._contacts.items():
            if thing.held_by == hand.life.id and contact.hand_from_object is not None:
                thing.carried_to = product(hand.hand.frame_from_hand, contact.hand_from_object)

    def update(self, hands: list[HandTrack], things: list[ObjectTrack], time_ns: int) -> list[Event]:
        events = []
        near = [(hand, thing) for hand in hands for thing in things if _within_reach(hand, thing)]
        for pair in [pair for pair in self._contacts if pair not in near]:
            if self._contacts.pop(pair).grasp.on:
                events.append(self._release(*pair))
        for hand, thing in near:
            contact = self._contacts.setdefault((hand, thing), _Contact())
            touched, held = contact.touch.on, contact.grasp.on
            touch_gap, grasp_gap = _gaps(hand.hand.joints, hand.hand.scale, thing.shape.proximity, thing.pose)
            contact.grasp.update(-grasp_gap if touched else -math.inf, time_ns)
            if contact.touch.update(0.0 if contact.grasp.on else -touch_gap, time_ns) and not touched:
                events.append(Event(EventKind.TOUCH, hand.life.id, thing.life.id))
            if contact.grasp.on and not held:
                events.append(Event(EventKind.GRASP, hand.life.id, thing.life.id))
            elif held and not contact.grasp.on:
                events.append(self._release(hand, thing))
            if contact.grasp.on and thing.held_by is None:
                thing.held_by = hand.life.id
            if thing.life.state is State.TRACKED:
                contact.hand_from_object = product(invert(hand.hand.frame_from_hand), thing.pose)
        return events

    @staticmethod
    def _release(hand: HandTrack, thing: ObjectTrack) -> Event:
        if thing.held_by == hand.life.id:
            thing.held_by = thing.carried_to = None
        return Event(EventKind.RELEASE, hand.life.id, thing.life.id)


def _within_reach(hand: HandTrack, thing: ObjectTrack) -> bool:
    return math.dist(hand.hand.joints[9].tolist(), thing.pose[:3, 3].tolist()) < thing.model.diameter / 2 + 0.15


@kernel
def _gaps(joints: Array, scale: float, proximity: Proximity, pose: Array) -> tuple[float, float]:
    """The smallest gap to the surface, and that of the best pair of contacts on opposite sides."""
    gaps, normals, pair_gap = surface_distances(proximity, pose, joints), np.empty((len(joints), 3)), math.inf
    for joint in range(len(joints)):
        gaps[joint] -= RADII_M[joint] * scale
        sample = nearest_sample(proximity.nearest, proximity.half_side, unmove(pose, row(joints, joint)))
        put(normals, joint, row(proximity.normals, sample))
    for one in OPPOSERS:
        for other in FINGERS:
            if dot(row(normals, one), row(normals, other)) < OPPOSED:
                pair_gap = min(pair_gap, max(float(gaps[one]), float(gaps[other])))
    return gaps.min(), pair_gap
