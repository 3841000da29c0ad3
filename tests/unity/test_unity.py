"""The Unity package's C# core, compiled as Unity would and run against the real server."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import message_factory
from scipy.spatial.transform import Rotation

from posewire.frames.messages import read_frame, write_frame
from posewire.geometry.camera import pixel_rays
from posewire.geometry.rigid import from_quaternion, invert, rigid, transform
from posewire.synthetic import desk
from posewire.synthetic.hand_scenes import BACK_TO_CAMERA, OPEN, PosedHand, Staging, shoot
from posewire_client import Poses
from posewire_client.v1 import frame_pb2, poses_pb2, service_pb2
from support import first, joint_error_mm, program, running, streaming

DOTNET = {
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0",
}
UNITY_CAMERA = [0.3, 1.6, -2.0, *Rotation.from_euler("yxz", (50, 25, 10), degrees=True).as_quat().tolist()]
Y_UP = np.diag([1.0, -1, 1, 1])  # a Unity camera's axes from an OpenCV camera's


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    dotnet, out = program("dotnet"), tmp_path_factory.mktemp("dotnet")
    build = [
        dotnet,
        "build",
        Path(__file__).with_name("Checks"),
        "-c",
        "Release",
        "--artifacts-path",
        out,
        "-p:NuGetAudit=false",
        "--disable-build-servers",
    ]
    built = subprocess.run(build, env=os.environ | DOTNET, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout
    return [dotnet, out / "bin/Checks/release/Checks.dll"]


@pytest.fixture(scope="module")
def csharp(command):
    def run(*arguments, **variables):
        output = subprocess.check_output(list(map(str, [*command, *arguments])), env=os.environ | variables, timeout=90)
        return [json.loads(line) for line in output.splitlines()]

    return run


@pytest.fixture(scope="module")
def left_hand_and_bracket(tmp_path_factory):
    hand = PosedHand(rigid((-0.12, 0, 0.45)) @ BACK_TO_CAMERA, OPEN, -1.0)
    bracket = desk.things()["bracket"], desk.CAMERA_FROM_DESK @ rigid((0.1, -0.05, 0.035), (0, 0, 0.7))
    (shot,), folder = (
        shoot(lambda _: Staging([hand], [bracket]), 1, room=desk.room()),
        tmp_path_factory.mktemp("frames"),
    )
    (folder / "0").write_bytes(write_frame(shot.frame).SerializeToString())
    return shot, folder


def fill(message, rng):
    values = {
        "INT64": -(2**40),
        "UINT64": 2**63,
        "UINT32": 2**31 + 5,
        "FLOAT": 1.5,
        "DOUBLE": 0.1,
        "BOOL": True,
        "STRING": "Tür ✋",
        "BYTES": b"\0\xff",
    }
    for field in message.DESCRIPTOR.fields:
        target = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            target["key"] = b"value"
        elif field.message_type:
            for part in [target.add(), target.add()] if field.is_repeated else [target]:
                fill(part, rng)
        else:
            kind = next(name for name in [*values, "ENUM"] if getattr(field, f"TYPE_{name}") == field.type)
            value = int(rng.integers(1, len(field.enum_type.values))) if field.enum_type else values[kind]
            target.extend([value] * 3) if field.is_repeated else setattr(message, field.name, value)
    return message


def test_every_field_of_every_message_survives_csharp(csharp, tmp_path):
    rng = np.random.default_rng(0)
    for name, described in [
        item for file in (poses_pb2, service_pb2) for item in file.DESCRIPTOR.message_types_by_name.items()
    ]:
        kind = message_factory.GetMessageClass(described)
        (tmp_path / name).write_bytes(
            fill(sent := kind(), rng).SerializeToString() + b"\xf8\x07\x01"
        )  # and an unknown field
        assert kind.FromString(base64.b64decode(csharp("echo", name, tmp_path / name)[0])) == sent


@pytest.mark.parametrize("in_world", [False, True])
def test_an_asymmetric_object_and_a_left_hand_land_in_unitys_frame(csharp, server, left_hand_and_bracket, in_world):
    shot, folder = left_hand_and_bracket
    result = csharp("publish", server.address, f"unity-{in_world}", folder, 45, *[json.dumps(UNITY_CAMERA)] * in_world)[
        -1
    ]
    unity_from_camera = (from_quaternion(UNITY_CAMERA[:3], UNITY_CAMERA[3:]) if in_world else np.eye(4)) @ Y_UP
    (hand,), (pose,), (solid, camera_from_mesh) = result["Hands"], result["Objects"], shot.staging.things[0]
    imported = solid.mesh.vertices * (-1, 1, 1)
    assert (
        joint_error_mm(
            transform(from_quaternion(pose[:3], pose[3:]), imported),
            transform(unity_from_camera @ camera_from_mesh, solid.mesh.vertices),
        )
        < 2
    )
    assert (
        hand["Side"] == "Left"
        and joint_error_mm(np.array(hand["Joints"]), transform(unity_from_camera, shot.joints[0])) < 9
    )
    joints = np.array(hand["OpenXr"])
    _, up, forward = Rotation.from_quat(joints[12, 3:]).as_matrix().T
    assert np.allclose(
        joints[13, :3] - joints[12, :3], forward * np.linalg.norm(joints[13, :3] - joints[12, :3]), atol=1e-5
    )
    assert up @ unity_from_camera[:3, 2] < -0.9  # the back of the hand faces the camera
    assert 0 < result["Latency"] < 0.5


def test_both_streams_come_back_after_a_restart(command, start_server, left_hand_and_bracket):
    server = start_server()
    publish, subscribe = (
        ("publish", server.address, "again", left_hand_and_bracket[1], 10**6),
        ("subscribe", server.address, "again", 10**6),
    )
    with (
        running(*command, *publish, stdout=subprocess.DEVNULL),
        running(*command, *subscribe, stdout=subprocess.PIPE) as subscriber,
    ):
        assert json.loads(subscriber.stdout.readline())["Hands"]
        server.kill()
        server = start_server(like=server)
        with server.client() as client:
            sequence = first(client.subscribe("again"), lambda _: True).sequence
        assert next(result for line in subscriber.stdout if (result := json.loads(line))["Sequence"] >= sequence)[
            "Hands"
        ]
        print(f"back {time.monotonic() - server.ready_at:.2f} s after ready")


def test_tls_and_tokens(csharp, locked_server, credentials, left_hand_and_bracket):
    def publish(token):
        return csharp(
            "publish",
            f"https://{locked_server.address}",
            "locked",
            left_hand_and_bracket[1],
            2,
            CHECK_TOKEN=token,
            CHECK_CA=str(credentials / "cert.pem"),
        )[-1]

    assert publish("wrong")["Code"] == 16 and "token" in publish("")["Message"]
    assert publish((credentials / "viewer.token").read_text())["Code"] == 7
    assert publish((credentials / "headset.token").read_text())["Hands"]


@pytest.fixture(scope="module")
def result_file(server, messages, tmp_path_factory):
    with server.client() as client, streaming(client, "sample", messages, openxr=True, objects=["can"]) as publisher:
        poses = first(
            publisher, lambda poses: poses.objects and np.linalg.norm(poses.objects[0].angular_velocity) > 0.5
        )
    poses.message.capture_time_ns = 2**62
    (path := tmp_path_factory.mktemp("result") / "poses").write_bytes(poses.message.SerializeToString())
    return path


def test_prediction_matches_the_python_client(csharp, result_file):
    (result,), expected = (
        csharp("predict", result_file, 0.05),
        Poses(poses_pb2.Poses.FromString(result_file.read_bytes()), 0, 0, 0.05),
    )
    assert np.allclose(result["Hands"][0]["Joints"], transform(Y_UP, expected.hands[0].joints), atol=1e-6)
    assert np.allclose(
        np.array(result["Hands"][0]["OpenXr"])[[1, 2, 5, 7, 10, 25], :3],
        np.array(result["Hands"][0]["Joints"])[[0, 1, 4, 5, 8, 20]],
        atol=1e-6,
    )
    pose = result["Objects"][0]
    assert np.allclose(
        from_quaternion(pose[:3], pose[3:]), Y_UP @ expected.objects[0].matrix @ np.diag([-1, 1, 1, 1]), atol=1e-5
    )


def test_the_steady_state_allocates_nothing(csharp, result_file, left_hand_and_bracket):
    assert csharp("allocations", result_file, "", left_hand_and_bracket[1])[0]["Allocated"] == 0


def test_a_projective_depth_buffer_becomes_the_right_points(csharp):
    near, far, (width, height) = 0.1, 50.0, (12, 8)
    projection = np.array(
        [
            [1.1, 0, 0.2, 0],
            [0, 0.9, -0.1, 0],
            [0, 0, (far + near) / (far - near), -2 * far * near / (far - near)],
            [0, 0, 1, 0],
        ]
    )
    clip_from_world = projection @ invert(from_quaternion(UNITY_CAMERA[:3], UNITY_CAMERA[3:]))
    values = np.random.default_rng(0).uniform(0.7, 0.95, (height, width))
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    points = (2 * np.dstack([x, y, values, np.ones_like(x)]) - 1) @ np.linalg.inv(clip_from_world).T
    (answer,) = csharp(
        "depth", json.dumps(clip_from_world.ravel().tolist()), json.dumps(values.ravel().tolist()), width
    )
    depth = read_frame(frame_pb2.Frame(depth=frame_pb2.DepthImage.FromString(base64.b64decode(answer)))).depth
    seen = np.dstack([pixel_rays(depth.camera), np.ones_like(x)]) * depth.pixels[..., None] / 1000
    assert np.allclose(
        transform(depth.world_from_camera, seen) * (1, 1, -1), (points[..., :3] / points[..., 3:])[::-1], atol=0.002
    )
