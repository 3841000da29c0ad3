"""Seeded bad input, for the tests and for benchmarks/endurance.py."""

import math
import operator

import numpy as np
import simplejpeg

from posewire.synthetic import shapes
from posewire.synthetic.export import ply_bytes
from posewire_client import Frame, color_image, depth_image
from posewire_client.v1 import frame_pb2 as pb

LENS = (60.0, 60.0, 31.5, 23.5)
CUBE = ply_bytes(shapes.box((0.1, 0.08, 0.05), 1))


def small_frame(time_ns=1):
    rng = np.random.default_rng(0)
    jpeg = simplejpeg.encode_jpeg(rng.integers(0, 255, (48, 64, 3), np.uint8))
    depth = depth_image(rng.integers(500, 520, (48, 64), np.uint16), LENS, time_ns, 0.001, True)
    return Frame(color=color_image(jpeg, LENS, time_ns, (64, 48)), depth=depth)


def _set(path, value):
    owner, _, name = path.rpartition(".")

    def spoil(frame):
        target = operator.attrgetter(owner)(frame)
        if isinstance(value, list):
            getattr(target, name).extend(value)
        elif value is None:
            target.ClearField(name)
        else:
            setattr(target, name, value(getattr(target, name)) if callable(value) else value)

    return spoil


def _fault(path, value, field=None):
    return field or path, _set(path, value)


FRAME_FAULTS = [
    _fault("color.data", lambda data: data[: len(data) // 2]),
    _fault("color.data", b""),
    _fault("color.encoding", pb.COLOR_ENCODING_RGB, "color.data"),
    _fault("color.encoding", pb.COLOR_ENCODING_I420, "color.data"),
    _fault("color.encoding", 0),
    _fault("color.encoding", 99),
    _fault("color.capture.width", 60_000),
    _fault("color.capture.width", 32, "color.data"),
    _fault("color.capture.height", 0, "color.capture.width and height"),
    _fault("color.capture.time_ns", None),
    _fault("color.capture.calibration.fx", 0),
    _fault("color.capture.calibration.fy", math.nan),
    _fault("color.capture.calibration.cx", math.inf),
    _fault("color.capture.calibration.distortion", [0.1]),
    _fault("color.capture.calibration.lens_model", pb.LENS_MODEL_RAY_TABLE, "calibration.ray_table"),
    _fault("color.capture.world_from_camera.position", [0, 0, 0], "world_from_camera.rotation"),
    _fault("depth.capture.rig_from_camera.position", [0, math.nan, 0]),
    _fault("depth.capture.row_stride_bytes", 3),
    _fault("depth.data", lambda data: data[:-1]),
    _fault("depth.data", lambda data: data + b"00"),
    _fault("depth.compression", pb.COMPRESSION_ZSTD, "depth.data"),
    _fault("depth.compression", pb.COMPRESSION_PNG, "depth.data"),
    _fault("depth.metres_per_unit", 0),
    _fault("depth.metres_per_unit", 1),
    _fault("depth.confidence", b"123"),
    _fault("depth.aligned_to_color", False, "depth has no pose"),
]

_GLTF = b'{"asset":{"version":"2.0"},"accessors":[{"count":4000000000,"type":"VEC3","componentType":5126}]}'
MESH_FAULTS = [
    ("a.ply", b"", "data"),
    ("a.ply", CUBE[:-40], "data"),
    ("a.ply", CUBE.replace(b"vertex 24", b"vertex 4000000000"), "data"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "data"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "finite"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0.5 0 0\nf 1 2 3\n", "no area"),
    ("a.obj", b"v 0 0 0\nv 900 0 0\nv 0 900 0\nf 1 2 3\n", "units"),
    ("a.stl", bytes(80) + b"\xff\xff\xff\x7f" + bytes(50), "data"),
    ("a.glb", b"glTF" + bytes(30), "glTF"),
    ("a.gltf", _GLTF, "triangles"),
    ("a.gltf", b'{"extensionsRequired":["KHR_draco_mesh_compression"]}', "draco"),
    ("a.fbx", CUBE, "filename"),
]


def scrambled(data, rng, changes=3):
    data = bytearray(data)
    for at in rng.integers(len(data), size=changes):
        data[at] = rng.integers(256)
    return bytes(data)


def mutated(frame, rng):
    """One field gets an odd value, which may or may not be legal."""
    image = frame.color if rng.random() < 0.5 else frame.depth
    odd = float(rng.choice([0, -1, 1e-30, 1e-3, 3.1, 50, 3000, 1e30, math.nan, math.inf]))
    match rng.integers(7):
        case 0:
            image.data = scrambled(image.data, rng)
        case 1:
            setattr(image.capture.calibration, rng.choice(["fx", "fy", "cx", "cy"]), odd)
        case 2:
            image.capture.calibration.lens_model = model = int(rng.choice([2, 3]))
            image.capture.calibration.distortion.extend([odd, *rng.normal(0, 2, 6 - model)])
        case 3:
            image.capture.calibration.lens_model, image.capture.calibration.ray_table_columns = 4, 2
            image.capture.calibration.ray_table.extend(
                np.array([-1, -1, 1, -1, -1, 1, 1, 1]) * rng.uniform(0, 1, 8) + np.eye(8)[2] * min(odd, 1e9)
            )
        case 4:
            frame.depth.encoding, frame.depth.metres_per_unit = pb.DEPTH_ENCODING_FLOAT32, odd
            frame.depth.data = rng.bytes(4 * 64 * 48)
        case 5:
            frame.depth.aligned_to_color = False
            for each in (frame.color, frame.depth):
                each.capture.world_from_camera.position.extend([odd, 0, 0])
                each.capture.world_from_camera.rotation.extend(np.eye(4)[rng.integers(4)])
        case _:
            setattr(
                image.capture,
                rng.choice(["width", "height", "row_stride_bytes"]),
                int(rng.choice([0, 7, 8, 63, 4096, 2**32 - 1])),
            )
    return frame
