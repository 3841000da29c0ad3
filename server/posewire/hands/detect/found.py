"""The hands that have been found in one frame, each of them once."""

import math

from posewire.hands.detect.landmarks import MAX_VOTE, Crop, Landmarks
from posewire.hands.detect.sighting import Sighting

SAME_HAND = 0.25  # the separation of two sightings, in hand spans
OWN_PLACE = 0.7  # a sighting this near to a prediction is likely to be that hand
ON_HAND = 0.25  # from the middle of its crop, as a share of the side


class FoundHands:
    def __init__(self, most: int) -> None:
        self.sightings, self.most = list[Sighting](), most

    def copy(self) -> FoundHands:
        other = FoundHands(self.most)
        other.sightings += self.sightings
        return other

    @property
    def has_room(self) -> bool:
        return len(self.sightings) < self.most

    def wants(self, crop: Crop) -> bool:
        """Whether a detector's crop may hold a further hand."""
        return self.has_room and not any(_covers(seen.landmarks, crop) for seen in self.sightings)

    def is_clear_of(self, crop: Crop) -> bool:
        """Whether the crop's middle is on no hand that has been found. A part of a hand can pass for a whole one."""
        crops = (seen.landmarks.next_crop() for seen in self.sightings)
        return all(math.dist(own[:2], crop[:2]) > ON_HAND * own.side for own in crops)

    def lacks(self, expected: Landmarks) -> bool:
        return self.has_room and all(expected.separation(seen.landmarks) > OWN_PLACE for seen in self.sightings)

    def add(self, new: Sighting | None) -> bool:
        """Whether it is a further hand. Two crops can slide onto one; hands of different sides may lie closer."""
        if new is None:
            return False
        for index, old in enumerate(self.sightings):
            votes = old.landmarks.side_vote * new.landmarks.side_vote
            opposite = votes < -((MAX_VOTE / 2) ** 2) and old.in_color and new.in_color
            if new.landmarks.separation(old.landmarks) < SAME_HAND * (0.7 if opposite else 1.6):
                self.sightings[index] = max(old, new, key=lambda hand: (hand.in_color, hand.landmarks.presence))
                return False
        self.sightings.append(new)
        return True


def _covers(hand: Landmarks, crop: Crop) -> bool:
    own = hand.next_crop()
    return math.hypot(own.x - crop.x, own.y - crop.y) < 0.2 * crop.side and (
        crop.range_m > 0 or math.cos(own.angle - crop.angle) > 0.7
    )
