"""Results as NumPy arrays. `.message` has every field of the protocol."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict
from numpy.typing import NDArray

from posewire_client.v1 import poses_pb2

Array = NDArray[Any]
MAX_PREDICTION_S = 0.1


def json_line(message: poses_pb2.Poses) -> str:
    """The protobuf JSON form, with the .proto field names."""
    fields = MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
    return json.dumps(fields, separators=(",", ":"))


def _word(enum: Any, value: int, prefix: str) -> str:
    """A newer server may know values that this client does not."""
    return enum.Name(value).removeprefix(prefix).lower() if value in enum.DESCRIPTOR.values_by_number else "unknown"


def _rows(values: Any, width: int, dtype: Any = np.float32) -> Array:
    return np.array(values, dtype).reshape(-1, width)


class _Track:
    def __init__(self, message: Any, ahead_s: float) -> None:
        self.message, self._ahead_s = message, ahead_s
        self.id: int = message.id
        self.confidence: float = message.confidence
        self.error_m: float | None = message.error_m if message.HasField("error_m") else None
        self.state = _word(poses_pb2.TrackState, message.state, "TRACK_STATE_")  # tracked, predicted or lost
        self.loss_reason = (
            _word(poses_pb2.LossReason, message.loss_reason, "LOSS_REASON_") if message.loss_reason else None
        )


class Hand(_Track):
    def __init__(self, message: poses_pb2.Hand, ahead_s: float = 0.0) -> None:
        super().__init__(message, ahead_s)
        self.side = _word(poses_pb2.Side, message.side, "SIDE_")
        self.velocities = _rows(message.velocities, 3)
        self.joints = _rows(message.joints, 3) + ahead_s * self.velocities
        self.length_m: float | None = message.length_m if message.length_known else None
        self.length_known: bool = message.length_known
        self.pinch_strength, self.pinching = message.pinch_strength, message.pinching
        self.grab_strength, self.grabbing = message.grab_strength, message.grabbing

    @property
    def joint_confidences(self) -> Array:
        return np.array(self.message.joint_confidences, np.float32)

    @property
    def inferred(self) -> Array:
        return np.array(self.message.inferred, bool)

    @property
    def ray_origin(self) -> Array:
        return np.array(self.message.ray_origin)

    @property
    def ray_direction(self) -> Array:
        return np.array(self.message.ray_direction)

    @property
    def ray(self) -> tuple[Array, Array]:
        return self.ray_origin, self.ray_direction

    @property
    def openxr(self) -> tuple[Array, Array, Array]:
        """26 positions, rotations and radii at capture time; empty unless asked for."""
        joints = self.message.openxr
        return _rows(joints.positions, 3), _rows(joints.rotations, 4), np.array(joints.radii, np.float32)

    @property
    def mesh(self) -> tuple[Array, Array]:
        """Vertices and triangles at capture time; empty unless asked for."""
        return _rows(self.message.mesh.vertices, 3), _rows(self.message.mesh.triangles, 3, np.int32)


class TrackedObject(_Track):
    def __init__(self, message: poses_pb2.TrackedObject, ahead_s: float = 0.0) -> None:
        super().__init__(message, ahead_s)
        self.name: str = message.name
        self.held_by: int | None = message.held_by if message.HasField("held_by") else None
        self.velocity, self.angular_velocity = np.array(message.velocity), np.array(message.angular_velocity)
        self.position = np.array(message.position) + ahead_s * self.velocity

    @cached_property
    def rotation(self) -> Array:
        """x y z w."""
        half_turn, (*axis, w) = self.angular_velocity * self._ahead_s / 2, self.message.rotation
        angle = np.linalg.norm(half_turn)
        turn, cosine = half_turn * np.sinc(angle / np.pi), np.cos(angle)
        return np.append(cosine * np.array(axis) + w * turn + np.cross(turn, axis), cosine * w - turn @ axis)

    @property
    def matrix(self) -> Array:
        """The 4×4 transform from the mesh's frame."""
        x, y, z, w = self.rotation
        skew, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
        matrix[:3, :3] += 2 * w * skew + 2 * skew @ skew
        matrix[:3, 3] = self.position
        return matrix

    frame_from_object = matrix  # its name in the library


@dataclass(frozen=True)
class Event:
    kind: str  # touch, grasp or release
    hand_id: int
    object_id: int


@dataclass(frozen=True)
class Poses:
    message: poses_pb2.Poses
    received_ns: int  # on this client's clock
    clock_offset_ns: int
    ahead_s: float = 0.0

    @property
    def sequence(self) -> int:
        return self.message.sequence

    @property
    def capture_time_ns(self) -> int:
        """On the publisher's clock."""
        return self.message.capture_time_ns

    @property
    def server_capture_time_ns(self) -> int | None:
        """None if the publisher did not say how its clock runs."""
        return self.message.server_capture_time_ns if self.message.HasField("server_capture_time_ns") else None

    @property
    def processing_ms(self) -> float:
        return self.message.processing_ms

    @property
    def notices(self) -> list[str]:
        return list(self.message.notices)

    @property
    def searches(self) -> list[poses_pb2.SearchStatus]:
        """How the search for each object last went; empty unless asked for."""
        return list(self.message.searches)

    @property
    def world_epoch(self) -> int:
        return self.message.world_epoch

    @property
    def valid_for_ms(self) -> int:
        return self.message.valid_for_ms

    @property
    def reference_frame(self) -> str:
        """camera or world."""
        return _word(poses_pb2.ReferenceFrame, self.message.reference_frame, "REFERENCE_FRAME_")

    @property
    def in_world(self) -> bool:
        return self.message.reference_frame == poses_pb2.REFERENCE_FRAME_WORLD

    @cached_property
    def hands(self) -> list[Hand]:
        return [Hand(hand, self.ahead_s) for hand in self.message.hands]

    @cached_property
    def objects(self) -> list[TrackedObject]:
        return [TrackedObject(thing, self.ahead_s) for thing in self.message.objects]

    @property
    def events(self) -> list[Event]:
        return [
            Event(_word(poses_pb2.EventKind, e.kind, "EVENT_KIND_"), e.hand_id, e.object_id)
            for e in self.message.events
        ]

    @property
    def latency_s(self) -> float | None:
        """From capture to arrival here; None if the publisher did not say how its clock runs."""
        if (captured_ns := self.server_capture_time_ns) is None:
            return None
        return (self.received_ns + self.clock_offset_ns - captured_ns) * 1e-9

    def at(self, time_ns: int) -> Poses:
        """Joints and object poses predicted for a time on this client's clock, at most 0.1 s past capture."""
        ahead_s = (self.latency_s or 0.0) + (time_ns - self.received_ns) * 1e-9
        return Poses(self.message, self.received_ns, self.clock_offset_ns, min(max(ahead_s, 0.0), MAX_PREDICTION_S))
