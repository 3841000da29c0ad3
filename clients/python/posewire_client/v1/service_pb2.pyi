from posewire_client.v1 import frame_pb2 as _frame_pb2
from posewire_client.v1 import poses_pb2 as _poses_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Units(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNITS_UNSPECIFIED: _ClassVar[Units]
    UNITS_M: _ClassVar[Units]
    UNITS_CM: _ClassVar[Units]
    UNITS_MM: _ClassVar[Units]
    UNITS_IN: _ClassVar[Units]
UNITS_UNSPECIFIED: Units
UNITS_M: Units
UNITS_CM: Units
UNITS_MM: Units
UNITS_IN: Units

class ObjectCount(_message.Message):
    __slots__ = ("name", "count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    count: int
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class FeedOptions(_message.Message):
    __slots__ = ("feed", "objects", "no_objects", "max_hands", "hand_length_m", "every_frame", "stills", "detail", "publisher_key", "heartbeats", "highest_id", "copies", "workspace")
    FEED_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    NO_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    MAX_HANDS_FIELD_NUMBER: _ClassVar[int]
    HAND_LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    EVERY_FRAME_FIELD_NUMBER: _ClassVar[int]
    STILLS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    PUBLISHER_KEY_FIELD_NUMBER: _ClassVar[int]
    HEARTBEATS_FIELD_NUMBER: _ClassVar[int]
    HIGHEST_ID_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    feed: str
    objects: _containers.RepeatedScalarFieldContainer[str]
    no_objects: bool
    max_hands: int
    hand_length_m: float
    every_frame: bool
    stills: bool
    detail: _poses_pb2.Detail
    publisher_key: str
    heartbeats: bool
    highest_id: int
    copies: _containers.RepeatedCompositeFieldContainer[ObjectCount]
    workspace: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, feed: _Optional[str] = ..., objects: _Optional[_Iterable[str]] = ..., no_objects: _Optional[bool] = ..., max_hands: _Optional[int] = ..., hand_length_m: _Optional[float] = ..., every_frame: _Optional[bool] = ..., stills: _Optional[bool] = ..., detail: _Optional[_Union[_poses_pb2.Detail, _Mapping]] = ..., publisher_key: _Optional[str] = ..., heartbeats: _Optional[bool] = ..., highest_id: _Optional[int] = ..., copies: _Optional[_Iterable[_Union[ObjectCount, _Mapping]]] = ..., workspace: _Optional[_Iterable[float]] = ...) -> None: ...

class TrackRequest(_message.Message):
    __slots__ = ("options", "frame", "clock_offset_ns", "frames_unsent")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    CLOCK_OFFSET_NS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_UNSENT_FIELD_NUMBER: _ClassVar[int]
    options: FeedOptions
    frame: _frame_pb2.Frame
    clock_offset_ns: int
    frames_unsent: int
    def __init__(self, options: _Optional[_Union[FeedOptions, _Mapping]] = ..., frame: _Optional[_Union[_frame_pb2.Frame, _Mapping]] = ..., clock_offset_ns: _Optional[int] = ..., frames_unsent: _Optional[int] = ...) -> None: ...

class SubscribeRequest(_message.Message):
    __slots__ = ("feed", "detail", "highest_id")
    FEED_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    HIGHEST_ID_FIELD_NUMBER: _ClassVar[int]
    feed: str
    detail: _poses_pb2.Detail
    highest_id: int
    def __init__(self, feed: _Optional[str] = ..., detail: _Optional[_Union[_poses_pb2.Detail, _Mapping]] = ..., highest_id: _Optional[int] = ...) -> None: ...

class ListFeedsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FeedInfo(_message.Message):
    __slots__ = ("name", "has_publisher", "subscribers", "frames_received", "frames_dropped", "frames_unsent", "stalled", "notices", "results_per_second")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HAS_PUBLISHER_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIBERS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_RECEIVED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_DROPPED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_UNSENT_FIELD_NUMBER: _ClassVar[int]
    STALLED_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    RESULTS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    name: str
    has_publisher: bool
    subscribers: int
    frames_received: int
    frames_dropped: int
    frames_unsent: int
    stalled: bool
    notices: _containers.RepeatedScalarFieldContainer[str]
    results_per_second: float
    def __init__(self, name: _Optional[str] = ..., has_publisher: _Optional[bool] = ..., subscribers: _Optional[int] = ..., frames_received: _Optional[int] = ..., frames_dropped: _Optional[int] = ..., frames_unsent: _Optional[int] = ..., stalled: _Optional[bool] = ..., notices: _Optional[_Iterable[str]] = ..., results_per_second: _Optional[float] = ...) -> None: ...

class ListFeedsResponse(_message.Message):
    __slots__ = ("feeds",)
    FEEDS_FIELD_NUMBER: _ClassVar[int]
    feeds: _containers.RepeatedCompositeFieldContainer[FeedInfo]
    def __init__(self, feeds: _Optional[_Iterable[_Union[FeedInfo, _Mapping]]] = ...) -> None: ...

class SymmetryAxis(_message.Message):
    __slots__ = ("direction", "point")
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    direction: _containers.RepeatedScalarFieldContainer[float]
    point: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, direction: _Optional[_Iterable[float]] = ..., point: _Optional[_Iterable[float]] = ...) -> None: ...

class AddObjectRequest(_message.Message):
    __slots__ = ("name", "filename", "data", "companions", "units", "symmetry_turns", "symmetry_axes", "printed_width_m", "trained")
    class CompanionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    FILENAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    COMPANIONS_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    SYMMETRY_TURNS_FIELD_NUMBER: _ClassVar[int]
    SYMMETRY_AXES_FIELD_NUMBER: _ClassVar[int]
    PRINTED_WIDTH_M_FIELD_NUMBER: _ClassVar[int]
    TRAINED_FIELD_NUMBER: _ClassVar[int]
    name: str
    filename: str
    data: bytes
    companions: _containers.ScalarMap[str, bytes]
    units: Units
    symmetry_turns: _containers.RepeatedCompositeFieldContainer[_frame_pb2.Pose]
    symmetry_axes: _containers.RepeatedCompositeFieldContainer[SymmetryAxis]
    printed_width_m: float
    trained: bytes
    def __init__(self, name: _Optional[str] = ..., filename: _Optional[str] = ..., data: _Optional[bytes] = ..., companions: _Optional[_Mapping[str, bytes]] = ..., units: _Optional[_Union[Units, str]] = ..., symmetry_turns: _Optional[_Iterable[_Union[_frame_pb2.Pose, _Mapping]]] = ..., symmetry_axes: _Optional[_Iterable[_Union[SymmetryAxis, _Mapping]]] = ..., printed_width_m: _Optional[float] = ..., trained: _Optional[bytes] = ...) -> None: ...

class ObjectInfo(_message.Message):
    __slots__ = ("name", "size_m", "centre_m", "triangles", "colored", "symmetric", "found_in_color")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_M_FIELD_NUMBER: _ClassVar[int]
    CENTRE_M_FIELD_NUMBER: _ClassVar[int]
    TRIANGLES_FIELD_NUMBER: _ClassVar[int]
    COLORED_FIELD_NUMBER: _ClassVar[int]
    SYMMETRIC_FIELD_NUMBER: _ClassVar[int]
    FOUND_IN_COLOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    size_m: _containers.RepeatedScalarFieldContainer[float]
    centre_m: _containers.RepeatedScalarFieldContainer[float]
    triangles: int
    colored: bool
    symmetric: bool
    found_in_color: bool
    def __init__(self, name: _Optional[str] = ..., size_m: _Optional[_Iterable[float]] = ..., centre_m: _Optional[_Iterable[float]] = ..., triangles: _Optional[int] = ..., colored: _Optional[bool] = ..., symmetric: _Optional[bool] = ..., found_in_color: _Optional[bool] = ...) -> None: ...

class ListObjectsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListObjectsResponse(_message.Message):
    __slots__ = ("objects",)
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    objects: _containers.RepeatedCompositeFieldContainer[ObjectInfo]
    def __init__(self, objects: _Optional[_Iterable[_Union[ObjectInfo, _Mapping]]] = ...) -> None: ...

class RemoveObjectRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RemoveObjectResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetTimeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetTimeResponse(_message.Message):
    __slots__ = ("server_time_ns",)
    SERVER_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    server_time_ns: int
    def __init__(self, server_time_ns: _Optional[int] = ...) -> None: ...
