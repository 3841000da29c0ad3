from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TrackState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRACK_STATE_UNSPECIFIED: _ClassVar[TrackState]
    TRACK_STATE_TRACKED: _ClassVar[TrackState]
    TRACK_STATE_PREDICTED: _ClassVar[TrackState]
    TRACK_STATE_LOST: _ClassVar[TrackState]

class LossReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LOSS_REASON_UNSPECIFIED: _ClassVar[LossReason]
    LOSS_REASON_OUT_OF_VIEW: _ClassVar[LossReason]
    LOSS_REASON_OCCLUDED: _ClassVar[LossReason]
    LOSS_REASON_MISMATCH: _ClassVar[LossReason]
    LOSS_REASON_NO_IMAGE: _ClassVar[LossReason]
    LOSS_REASON_RESET: _ClassVar[LossReason]

class Side(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SIDE_UNSPECIFIED: _ClassVar[Side]
    SIDE_LEFT: _ClassVar[Side]
    SIDE_RIGHT: _ClassVar[Side]

class ReferenceFrame(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFERENCE_FRAME_UNSPECIFIED: _ClassVar[ReferenceFrame]
    REFERENCE_FRAME_CAMERA: _ClassVar[ReferenceFrame]
    REFERENCE_FRAME_WORLD: _ClassVar[ReferenceFrame]

class EventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EVENT_KIND_UNSPECIFIED: _ClassVar[EventKind]
    EVENT_KIND_TOUCH: _ClassVar[EventKind]
    EVENT_KIND_GRASP: _ClassVar[EventKind]
    EVENT_KIND_RELEASE: _ClassVar[EventKind]
TRACK_STATE_UNSPECIFIED: TrackState
TRACK_STATE_TRACKED: TrackState
TRACK_STATE_PREDICTED: TrackState
TRACK_STATE_LOST: TrackState
LOSS_REASON_UNSPECIFIED: LossReason
LOSS_REASON_OUT_OF_VIEW: LossReason
LOSS_REASON_OCCLUDED: LossReason
LOSS_REASON_MISMATCH: LossReason
LOSS_REASON_NO_IMAGE: LossReason
LOSS_REASON_RESET: LossReason
SIDE_UNSPECIFIED: Side
SIDE_LEFT: Side
SIDE_RIGHT: Side
REFERENCE_FRAME_UNSPECIFIED: ReferenceFrame
REFERENCE_FRAME_CAMERA: ReferenceFrame
REFERENCE_FRAME_WORLD: ReferenceFrame
EVENT_KIND_UNSPECIFIED: EventKind
EVENT_KIND_TOUCH: EventKind
EVENT_KIND_GRASP: EventKind
EVENT_KIND_RELEASE: EventKind

class OpenXrJoints(_message.Message):
    __slots__ = ("positions", "rotations", "radii")
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    ROTATIONS_FIELD_NUMBER: _ClassVar[int]
    RADII_FIELD_NUMBER: _ClassVar[int]
    positions: _containers.RepeatedScalarFieldContainer[float]
    rotations: _containers.RepeatedScalarFieldContainer[float]
    radii: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, positions: _Optional[_Iterable[float]] = ..., rotations: _Optional[_Iterable[float]] = ..., radii: _Optional[_Iterable[float]] = ...) -> None: ...

class HandMesh(_message.Message):
    __slots__ = ("vertices", "triangles")
    VERTICES_FIELD_NUMBER: _ClassVar[int]
    TRIANGLES_FIELD_NUMBER: _ClassVar[int]
    vertices: _containers.RepeatedScalarFieldContainer[float]
    triangles: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, vertices: _Optional[_Iterable[float]] = ..., triangles: _Optional[_Iterable[int]] = ...) -> None: ...

class Hand(_message.Message):
    __slots__ = ("id", "state", "confidence", "loss_reason", "side", "joints", "velocities", "joint_confidences", "inferred", "length_m", "length_known", "pinch_strength", "pinching", "grab_strength", "grabbing", "ray_origin", "ray_direction", "openxr", "mesh", "error_m")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    LOSS_REASON_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    JOINTS_FIELD_NUMBER: _ClassVar[int]
    VELOCITIES_FIELD_NUMBER: _ClassVar[int]
    JOINT_CONFIDENCES_FIELD_NUMBER: _ClassVar[int]
    INFERRED_FIELD_NUMBER: _ClassVar[int]
    LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    LENGTH_KNOWN_FIELD_NUMBER: _ClassVar[int]
    PINCH_STRENGTH_FIELD_NUMBER: _ClassVar[int]
    PINCHING_FIELD_NUMBER: _ClassVar[int]
    GRAB_STRENGTH_FIELD_NUMBER: _ClassVar[int]
    GRABBING_FIELD_NUMBER: _ClassVar[int]
    RAY_ORIGIN_FIELD_NUMBER: _ClassVar[int]
    RAY_DIRECTION_FIELD_NUMBER: _ClassVar[int]
    OPENXR_FIELD_NUMBER: _ClassVar[int]
    MESH_FIELD_NUMBER: _ClassVar[int]
    ERROR_M_FIELD_NUMBER: _ClassVar[int]
    id: int
    state: TrackState
    confidence: float
    loss_reason: LossReason
    side: Side
    joints: _containers.RepeatedScalarFieldContainer[float]
    velocities: _containers.RepeatedScalarFieldContainer[float]
    joint_confidences: _containers.RepeatedScalarFieldContainer[float]
    inferred: _containers.RepeatedScalarFieldContainer[bool]
    length_m: float
    length_known: bool
    pinch_strength: float
    pinching: bool
    grab_strength: float
    grabbing: bool
    ray_origin: _containers.RepeatedScalarFieldContainer[float]
    ray_direction: _containers.RepeatedScalarFieldContainer[float]
    openxr: OpenXrJoints
    mesh: HandMesh
    error_m: float
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[TrackState, str]] = ..., confidence: _Optional[float] = ..., loss_reason: _Optional[_Union[LossReason, str]] = ..., side: _Optional[_Union[Side, str]] = ..., joints: _Optional[_Iterable[float]] = ..., velocities: _Optional[_Iterable[float]] = ..., joint_confidences: _Optional[_Iterable[float]] = ..., inferred: _Optional[_Iterable[bool]] = ..., length_m: _Optional[float] = ..., length_known: _Optional[bool] = ..., pinch_strength: _Optional[float] = ..., pinching: _Optional[bool] = ..., grab_strength: _Optional[float] = ..., grabbing: _Optional[bool] = ..., ray_origin: _Optional[_Iterable[float]] = ..., ray_direction: _Optional[_Iterable[float]] = ..., openxr: _Optional[_Union[OpenXrJoints, _Mapping]] = ..., mesh: _Optional[_Union[HandMesh, _Mapping]] = ..., error_m: _Optional[float] = ...) -> None: ...

class TrackedObject(_message.Message):
    __slots__ = ("id", "state", "confidence", "loss_reason", "name", "position", "rotation", "velocity", "angular_velocity", "held_by", "error_m")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    LOSS_REASON_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    VELOCITY_FIELD_NUMBER: _ClassVar[int]
    ANGULAR_VELOCITY_FIELD_NUMBER: _ClassVar[int]
    HELD_BY_FIELD_NUMBER: _ClassVar[int]
    ERROR_M_FIELD_NUMBER: _ClassVar[int]
    id: int
    state: TrackState
    confidence: float
    loss_reason: LossReason
    name: str
    position: _containers.RepeatedScalarFieldContainer[float]
    rotation: _containers.RepeatedScalarFieldContainer[float]
    velocity: _containers.RepeatedScalarFieldContainer[float]
    angular_velocity: _containers.RepeatedScalarFieldContainer[float]
    held_by: int
    error_m: float
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[TrackState, str]] = ..., confidence: _Optional[float] = ..., loss_reason: _Optional[_Union[LossReason, str]] = ..., name: _Optional[str] = ..., position: _Optional[_Iterable[float]] = ..., rotation: _Optional[_Iterable[float]] = ..., velocity: _Optional[_Iterable[float]] = ..., angular_velocity: _Optional[_Iterable[float]] = ..., held_by: _Optional[int] = ..., error_m: _Optional[float] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("kind", "hand_id", "object_id")
    KIND_FIELD_NUMBER: _ClassVar[int]
    HAND_ID_FIELD_NUMBER: _ClassVar[int]
    OBJECT_ID_FIELD_NUMBER: _ClassVar[int]
    kind: EventKind
    hand_id: int
    object_id: int
    def __init__(self, kind: _Optional[_Union[EventKind, str]] = ..., hand_id: _Optional[int] = ..., object_id: _Optional[int] = ...) -> None: ...

class SearchStatus(_message.Message):
    __slots__ = ("name", "sought_ns", "found", "reason", "probability", "position", "rotation", "size_ratio")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SOUGHT_NS_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SIZE_RATIO_FIELD_NUMBER: _ClassVar[int]
    name: str
    sought_ns: int
    found: bool
    reason: str
    probability: float
    position: _containers.RepeatedScalarFieldContainer[float]
    rotation: _containers.RepeatedScalarFieldContainer[float]
    size_ratio: float
    def __init__(self, name: _Optional[str] = ..., sought_ns: _Optional[int] = ..., found: _Optional[bool] = ..., reason: _Optional[str] = ..., probability: _Optional[float] = ..., position: _Optional[_Iterable[float]] = ..., rotation: _Optional[_Iterable[float]] = ..., size_ratio: _Optional[float] = ...) -> None: ...

class Poses(_message.Message):
    __slots__ = ("sequence", "capture_time_ns", "reference_frame", "hands", "objects", "events", "processing_ms", "notices", "server_capture_time_ns", "world_epoch", "valid_for_ms", "searches")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FRAME_FIELD_NUMBER: _ClassVar[int]
    HANDS_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    PROCESSING_MS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    SERVER_CAPTURE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    WORLD_EPOCH_FIELD_NUMBER: _ClassVar[int]
    VALID_FOR_MS_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    capture_time_ns: int
    reference_frame: ReferenceFrame
    hands: _containers.RepeatedCompositeFieldContainer[Hand]
    objects: _containers.RepeatedCompositeFieldContainer[TrackedObject]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    processing_ms: float
    notices: _containers.RepeatedScalarFieldContainer[str]
    server_capture_time_ns: int
    world_epoch: int
    valid_for_ms: int
    searches: _containers.RepeatedCompositeFieldContainer[SearchStatus]
    def __init__(self, sequence: _Optional[int] = ..., capture_time_ns: _Optional[int] = ..., reference_frame: _Optional[_Union[ReferenceFrame, str]] = ..., hands: _Optional[_Iterable[_Union[Hand, _Mapping]]] = ..., objects: _Optional[_Iterable[_Union[TrackedObject, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., processing_ms: _Optional[float] = ..., notices: _Optional[_Iterable[str]] = ..., server_capture_time_ns: _Optional[int] = ..., world_epoch: _Optional[int] = ..., valid_for_ms: _Optional[int] = ..., searches: _Optional[_Iterable[_Union[SearchStatus, _Mapping]]] = ...) -> None: ...

class Detail(_message.Message):
    __slots__ = ("openxr_joints", "hand_mesh", "searches")
    OPENXR_JOINTS_FIELD_NUMBER: _ClassVar[int]
    HAND_MESH_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    openxr_joints: bool
    hand_mesh: bool
    searches: bool
    def __init__(self, openxr_joints: _Optional[bool] = ..., hand_mesh: _Optional[bool] = ..., searches: _Optional[bool] = ...) -> None: ...
