"""The real SDK, fed by its software device."""

import itertools
import os
import time
from functools import partial

import numpy as np
import pytest

from posewire.errors import PosewireError
from posewire.frames.view import View
from posewire.geometry.camera import Camera, pixel_rays
from posewire.geometry.rigid import invert, rigid, transform
from posewire.sources.inputs import open_input
from posewire.sources.realsense import read_recording
from posewire.sources.supervision import supervise
from posewire.synthetic import desk
from posewire.synthetic.hand_scenes import VGA, Staging, shoot
from posewire.tracking.tracker import Tracker
from support import joint_error_mm

rs = pytest.importorskip("pyrealsense2")

DEPTH_CAMERA, DEPTH_UNIT_M = Camera(424, 240, 250, 250, 210, 121), 0.00025
COLOR_FROM_DEPTH = rigid((0.03, 0.002, 0), (0.02, -0.03, 0.01))
COEFFICIENTS = [-0.005, 0.006, 0.0005, -0.0005, -0.002]


def add_stream(sensor, number, kind, encoding, pixel_bytes, camera, coefficients):
    lens, stream = rs.intrinsics(), rs.video_stream()
    lens.width, lens.height, (lens.fx, lens.fy, lens.ppx, lens.ppy) = camera.width, camera.height, camera.pinhole
    lens.model, lens.coeffs = rs.distortion.inverse_brown_conrady, coefficients
    stream.type, stream.index, stream.uid, stream.fps, stream.fmt, stream.bpp = (
        kind,
        0,
        number,
        30,
        encoding,
        pixel_bytes,
    )
    stream.width, stream.height, stream.intrinsics = camera.width, camera.height, lens
    return sensor.add_video_stream(stream)


@pytest.fixture(scope="module")
def recording(tmp_path_factory, shots):
    path, device = tmp_path_factory.mktemp("realsense") / "desk.db3", rs.software_device()
    depth_sensor, color_sensor = device.add_sensor("Depth"), device.add_sensor("Color")
    depth_profile = add_stream(depth_sensor, 0, rs.stream.depth, rs.format.z16, 2, DEPTH_CAMERA, [0] * 5)
    color_profile = add_stream(color_sensor, 1, rs.stream.color, rs.format.bgr8, 3, VGA, COEFFICIENTS)
    depth_sensor.add_read_only_option(rs.option.depth_units, DEPTH_UNIT_M)
    extrinsics = rs.extrinsics()
    extrinsics.rotation, extrinsics.translation = (
        COLOR_FROM_DEPTH[:3, :3].T.ravel().tolist(),
        COLOR_FROM_DEPTH[:3, 3].tolist(),
    )
    depth_profile.register_extrinsics_to(color_profile, extrinsics)
    recorder, streams = rs.recorder(str(path), device), [(depth_sensor, depth_profile), (color_sensor, color_profile)]
    for sensor, profile in streams:
        sensor.open(profile)
        sensor.start(lambda _: None)
        sensor.set_metadata(rs.frame_metadata_value.actual_fps, 30000)
    depths = shoot(
        lambda t: Staging(desk.stage(t).hands, desk.stage(t).things, COLOR_FROM_DEPTH),
        12,
        camera=DEPTH_CAMERA,
        room=desk.room(),
    )
    for number, (depth, color) in enumerate(zip(depths, shots)):
        for (sensor, profile), pixels in zip(
            streams, (depth.frame.depth.pixels * 4, color.frame.color.pixels[..., ::-1].copy())
        ):
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp, frame.depth_units = (
                pixels,
                pixels.strides[0],
                pixels.strides[1],
                DEPTH_UNIT_M,
            )
            frame.timestamp, frame.frame_number, frame.domain = (
                1000 + number * 1000 / 30,
                number,
                rs.timestamp_domain.hardware_clock,
            )
            frame.profile = profile.as_video_stream_profile()
            sensor.on_video_frame(frame)
        time.sleep(0.03)
    for sensor, _ in streams:
        sensor.stop()
        sensor.close()
    del recorder
    return path


def test_the_devices_own_scale_lens_and_extrinsics_give_true_poses(recording, runtime, shots):
    frames, tracker = (
        [frame for frame in open_input(str(recording)) if frame.color and frame.depth],
        Tracker(runtime=runtime),
    )
    last = frames[-1]
    assert len(frames) >= 10 and last.depth.metres_per_unit == pytest.approx(DEPTH_UNIT_M)
    assert np.allclose(transform(invert(last.main_from_depth()) @ COLOR_FROM_DEPTH, np.eye(3)), np.eye(3), atol=1e-5)
    lens = rs.intrinsics()
    (lens.fx, lens.fy, lens.ppx, lens.ppy), lens.model, lens.coeffs = (
        VGA.pinhole,
        rs.distortion.inverse_brown_conrady,
        COEFFICIENTS,
    )
    assert np.allclose(
        pixel_rays(last.color.camera)[13, 27], rs.rs2_deproject_pixel_to_point(lens, [27, 13], 1)[:2], atol=1e-4
    )
    shot = shots[round((last.main.time_ns * 1e-9 - 1) * 30)]
    assert (last.color.pixels == shot.frame.color.pixels).all()
    assert joint_error_mm([tracker.update(frame) for frame in frames][-1].hands[0].joints, shot.joints[0]) < 10


def test_a_real_d435_bag(data):
    (frame, *_) = (
        f for f in open_input(str(data / "realsense-bag/single_depth_color_640x480.bag")) if f.color and f.depth
    )
    depth = View(frame).pixels.depth
    assert frame.color.pixels.shape == (480, 640, 3) and 0.01 < np.linalg.norm(frame.main_from_depth()[:3, 3]) < 0.02
    assert (depth > 0).mean() > 0.5 and 0.2 < np.median(depth[depth > 0]) < 5


def unreliable_camera(recording, log):
    """Hangs as the SDK does after a USB fault, is then absent, then crashes, and then works."""
    with log.open("a") as file:
        file.write(".")
    attempt = log.stat().st_size
    if attempt == 2:
        raise PosewireError("no camera")
    yield from itertools.islice(read_recording(recording), 3)
    time.sleep(600) if attempt == 1 else os._exit(1)


def test_capture_survives_unplugging(recording, tmp_path):
    frames = supervise(partial(unreliable_camera, recording, tmp_path / "log"), stall_s=1)
    assert [frame.sequence for frame in itertools.islice(frames, 8)] == list(range(8))
    assert (tmp_path / "log").stat().st_size == 4


def test_no_camera_at_the_start_is_an_error():
    with pytest.raises(PosewireError, match="RealSense"):
        next(iter(open_input("realsense:no-such-serial")))
