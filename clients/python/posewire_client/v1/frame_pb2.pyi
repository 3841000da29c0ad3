from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LensModel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LENS_MODEL_UNSPECIFIED: _ClassVar[LensModel]
    LENS_MODEL_PINHOLE: _ClassVar[LensModel]
    LENS_MODEL_BROWN_CONRADY: _ClassVar[LensModel]
    LENS_MODEL_FISHEYE: _ClassVar[LensModel]
    LENS_MODEL_RAY_TABLE: _ClassVar[LensModel]

class ColorEncoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLOR_ENCODING_UNSPECIFIED: _ClassVar[ColorEncoding]
    COLOR_ENCODING_JPEG: _ClassVar[ColorEncoding]
    COLOR_ENCODING_RGB: _ClassVar[ColorEncoding]
    COLOR_ENCODING_RGBA: _ClassVar[ColorEncoding]
    COLOR_ENCODING_BGR: _ClassVar[ColorEncoding]
    COLOR_ENCODING_BGRA: _ClassVar[ColorEncoding]
    COLOR_ENCODING_GREY: _ClassVar[ColorEncoding]
    COLOR_ENCODING_NV12: _ClassVar[ColorEncoding]
    COLOR_ENCODING_NV21: _ClassVar[ColorEncoding]
    COLOR_ENCODING_I420: _ClassVar[ColorEncoding]
    COLOR_ENCODING_H264: _ClassVar[ColorEncoding]

class DepthEncoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DEPTH_ENCODING_UNSPECIFIED: _ClassVar[DepthEncoding]
    DEPTH_ENCODING_UINT16: _ClassVar[DepthEncoding]
    DEPTH_ENCODING_FLOAT32: _ClassVar[DepthEncoding]

class Compression(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COMPRESSION_UNSPECIFIED: _ClassVar[Compression]
    COMPRESSION_ZSTD: _ClassVar[Compression]
    COMPRESSION_DEFLATE: _ClassVar[Compression]
    COMPRESSION_PNG: _ClassVar[Compression]
LENS_MODEL_UNSPECIFIED: LensModel
LENS_MODEL_PINHOLE: LensModel
LENS_MODEL_BROWN_CONRADY: LensModel
LENS_MODEL_FISHEYE: LensModel
LENS_MODEL_RAY_TABLE: LensModel
COLOR_ENCODING_UNSPECIFIED: ColorEncoding
COLOR_ENCODING_JPEG: ColorEncoding
COLOR_ENCODING_RGB: ColorEncoding
COLOR_ENCODING_RGBA: ColorEncoding
COLOR_ENCODING_BGR: ColorEncoding
COLOR_ENCODING_BGRA: ColorEncoding
COLOR_ENCODING_GREY: ColorEncoding
COLOR_ENCODING_NV12: ColorEncoding
COLOR_ENCODING_NV21: ColorEncoding
COLOR_ENCODING_I420: ColorEncoding
COLOR_ENCODING_H264: ColorEncoding
DEPTH_ENCODING_UNSPECIFIED: DepthEncoding
DEPTH_ENCODING_UINT16: DepthEncoding
DEPTH_ENCODING_FLOAT32: DepthEncoding
COMPRESSION_UNSPECIFIED: Compression
COMPRESSION_ZSTD: Compression
COMPRESSION_DEFLATE: Compression
COMPRESSION_PNG: Compression

class Pose(_message.Message):
    __slots__ = ("position", "rotation")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    position: _containers.RepeatedScalarFieldContainer[float]
    rotation: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, position: _Optional[_Iterable[float]] = ..., rotation: _Optional[_Iterable[float]] = ...) -> None: ...

class Calibration(_message.Message):
    __slots__ = ("lens_model", "fx", "fy", "cx", "cy", "distortion", "ray_table", "ray_table_columns")
    LENS_MODEL_FIELD_NUMBER: _ClassVar[int]
    FX_FIELD_NUMBER: _ClassVar[int]
    FY_FIELD_NUMBER: _ClassVar[int]
    CX_FIELD_NUMBER: _ClassVar[int]
    CY_FIELD_NUMBER: _ClassVar[int]
    DISTORTION_FIELD_NUMBER: _ClassVar[int]
    RAY_TABLE_FIELD_NUMBER: _ClassVar[int]
    RAY_TABLE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    lens_model: LensModel
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: _containers.RepeatedScalarFieldContainer[float]
    ray_table: _containers.RepeatedScalarFieldContainer[float]
    ray_table_columns: int
    def __init__(self, lens_model: _Optional[_Union[LensModel, str]] = ..., fx: _Optional[float] = ..., fy: _Optional[float] = ..., cx: _Optional[float] = ..., cy: _Optional[float] = ..., distortion: _Optional[_Iterable[float]] = ..., ray_table: _Optional[_Iterable[float]] = ..., ray_table_columns: _Optional[int] = ...) -> None: ...

class Capture(_message.Message):
    __slots__ = ("time_ns", "width", "height", "calibration", "rig_from_camera", "world_from_camera", "row_stride_bytes", "bottom_up", "mirrored")
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    RIG_FROM_CAMERA_FIELD_NUMBER: _ClassVar[int]
    WORLD_FROM_CAMERA_FIELD_NUMBER: _ClassVar[int]
    ROW_STRIDE_BYTES_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_UP_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    time_ns: int
    width: int
    height: int
    calibration: Calibration
    rig_from_camera: Pose
    world_from_camera: Pose
    row_stride_bytes: int
    bottom_up: bool
    mirrored: bool
    def __init__(self, time_ns: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., calibration: _Optional[_Union[Calibration, _Mapping]] = ..., rig_from_camera: _Optional[_Union[Pose, _Mapping]] = ..., world_from_camera: _Optional[_Union[Pose, _Mapping]] = ..., row_stride_bytes: _Optional[int] = ..., bottom_up: _Optional[bool] = ..., mirrored: _Optional[bool] = ...) -> None: ...

class ColorImage(_message.Message):
    __slots__ = ("capture", "encoding", "full_range", "data")
    CAPTURE_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FULL_RANGE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    capture: Capture
    encoding: ColorEncoding
    full_range: bool
    data: bytes
    def __init__(self, capture: _Optional[_Union[Capture, _Mapping]] = ..., encoding: _Optional[_Union[ColorEncoding, str]] = ..., full_range: _Optional[bool] = ..., data: _Optional[bytes] = ...) -> None: ...

class DepthImage(_message.Message):
    __slots__ = ("capture", "encoding", "compression", "metres_per_unit", "aligned_to_color", "radial", "hands_removed", "data", "confidence", "min_confidence")
    CAPTURE_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    METRES_PER_UNIT_FIELD_NUMBER: _ClassVar[int]
    ALIGNED_TO_COLOR_FIELD_NUMBER: _ClassVar[int]
    RADIAL_FIELD_NUMBER: _ClassVar[int]
    HANDS_REMOVED_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MIN_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    capture: Capture
    encoding: DepthEncoding
    compression: Compression
    metres_per_unit: float
    aligned_to_color: bool
    radial: bool
    hands_removed: bool
    data: bytes
    confidence: bytes
    min_confidence: int
    def __init__(self, capture: _Optional[_Union[Capture, _Mapping]] = ..., encoding: _Optional[_Union[DepthEncoding, str]] = ..., compression: _Optional[_Union[Compression, str]] = ..., metres_per_unit: _Optional[float] = ..., aligned_to_color: _Optional[bool] = ..., radial: _Optional[bool] = ..., hands_removed: _Optional[bool] = ..., data: _Optional[bytes] = ..., confidence: _Optional[bytes] = ..., min_confidence: _Optional[int] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("sequence", "color", "depth", "world_epoch")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    COLOR_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    WORLD_EPOCH_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    color: ColorImage
    depth: DepthImage
    world_epoch: int
    def __init__(self, sequence: _Optional[int] = ..., color: _Optional[_Union[ColorImage, _Mapping]] = ..., depth: _Optional[_Union[DepthImage, _Mapping]] = ..., world_epoch: _Optional[int] = ...) -> None: ...
