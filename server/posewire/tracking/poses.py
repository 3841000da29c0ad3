"""What the tracker reports for one frame. Lengths are metres, and quaternions x y z w.

The names and values are those of the client's results, so that one program can read either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

import numpy as np

from posewire.compiled import Array
from posewire.geometry.rigid import quaternion_of, retract
from posewire.hands.model.gestures import pointing_ray
from posewire.hands.model.kinematics import Articulation
from posewire.hands.model.openxr import openxr_joints
from posewire.hands.model.surface import TRIANGLES, surface_vertices

MAX_PREDICTION_S = 0.1


class State(StrEnum):
    TRACKED = auto()
    PREDICTED = auto()
    LOST = auto()


class LossReason(StrEnum):
    OUT_OF_VIEW = auto()
    OCCLUDED = auto()
    MISMATCH = auto()  # the place is in plain view, and holds something else or nothing
    NO_IMAGE = auto()
    RESET = auto()  # removed from the feed


class EventKind(StrEnum):
    TOUCH = auto()
    GRASP = auto()
    RELEASE = auto()


@dataclass(frozen=True)
class Status:
    id: int
    state: State
    confidence: float
    loss_reason: LossReason | None
    error_m: float  # the expected RMS error of the joints, or of the object's surface points


@dataclass(frozen=True)
class HandPose(Status):
    articulation: Articulation
    velocities: Array
    joint_confidences: Array
    inferred: Array
    length_known: bool
    pinch_strength: float
    pinching: bool
    grab_strength: float
    grabbing: bool
    ahead_s: float = field(default=0.0, kw_only=True)  # how far past capture `joints` is predicted

    @property
    def side(self) -> str:
        return "right" if self.articulation.chirality > 0 else "left"

    @property
    def joints(self) -> Array:
        return self.articulation.joints + self.ahead_s * self.velocities

    @property
    def length_m(self) -> float | None:
        """None until it has been given, or measured with depth."""
        return self.articulation.length_m if self.length_known else None

    @property
    def ray(self) -> tuple[Array, Array]:
        return pointing_ray(self.articulation)

    @property
    def ray_origin(self) -> Array:
        return self.ray[0]

    @property
    def ray_direction(self) -> Array:
        return self.ray[1]

    @property
    def openxr(self) -> tuple[Array, Array, Array]:
        """26 positions, rotations and radii at capture time."""
        return openxr_joints(self.articulation)

    @property
    def mesh(self) -> tuple[Array, Array]:
        """Vertices and triangles at capture time."""
        return surface_vertices(self.articulation), TRIANGLES.astype(np.int32)


@dataclass(frozen=True)
class ObjectPose(Status):
    name: str
    frame_from_object: Array  # for the mesh's own origin and axes
    velocity: Array  # of that origin
    angular_velocity: Array
    held_by: int | None = None

    @property
    def position(self) -> Array:
        return self.frame_from_object[:3, 3]

    @property
    def rotation(self) -> Array:
        return np.array(quaternion_of(self.frame_from_object))

    @property
    def matrix(self) -> Array:
        return self.frame_from_object

    def _advanced(self, seconds: float) -> ObjectPose:
        step = seconds * np.concatenate([self.velocity, self.angular_velocity])
        return replace(self, frame_from_object=retract(self.frame_from_object, step))


@dataclass(frozen=True)
class Event:
    kind: EventKind
    hand_id: int
    object_id: int


@dataclass(frozen=True)
class SearchStatus:
    """How the search for one object last went."""

    name: str
    sought_ns: int | None  # on the frames' clock
    found: bool
    reason: str  # the main one against its best candidate; for a found object, any fault of its mesh
    probability: float = 0.0  # of that candidate
    frame_from_object: Array | None = None
    size_ratio: float = 1.0  # of the real thing to its mesh

    @property
    def position(self) -> Sequence[float]:
        return () if self.frame_from_object is None else self.frame_from_object[:3, 3].tolist()

    @property
    def rotation(self) -> Sequence[float]:
        return () if self.frame_from_object is None else quaternion_of(self.frame_from_object)


@dataclass(frozen=True)
class Poses:
    sequence: int
    capture_time_ns: int
    in_world: bool
    world_epoch: int
    hands: list[HandPose]
    objects: list[ObjectPose]
    events: list[Event]
    processing_ms: float
    stage_ms: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # why something that was asked for cannot be tracked
    searches: Sequence[SearchStatus] = field(default=(), kw_only=True)
    ahead_s: float = field(default=0.0, kw_only=True)  # how far past capture `at` has predicted

    # There is no server and no link, so these are as a client has them when they do not apply.
    server_capture_time_ns = None
    latency_s = None
    valid_for_ms = 0

    @property
    def reference_frame(self) -> str:
        return "world" if self.in_world else "camera"

    def at(self, time_ns: int) -> Poses:
        """Joints and object poses predicted for a time on the frames' clock, at most 0.1 s past capture."""
        ahead_s = min(max((time_ns - self.capture_time_ns) * 1e-9, 0.0), MAX_PREDICTION_S)
        hands = [replace(hand, ahead_s=ahead_s) for hand in self.hands]
        objects = [thing._advanced(ahead_s - self.ahead_s) for thing in self.objects]
        return replace(self, hands=hands, objects=objects, ahead_s=ahead_s)
