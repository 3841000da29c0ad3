import csv
import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader

from posewire.errors import InputError
from posewire.geometry.mesh import Mesh
from posewire.sources.recording import read_mcap
from posewire.synthetic import desk
from posewire.synthetic.export import ply_bytes
from support import (
    cli_error,
    eventually,
    first,
    free_port,
    joint_error_mm,
    read_lines,
    run_cli,
    running,
    write_bop_scene,
)


@pytest.fixture(scope="module")
def scene(tmp_path_factory, shots):
    """A BOP data set with labels."""
    root = tmp_path_factory.mktemp("set")
    folder, things = write_bop_scene(root / "test/000007", shots[:12]), list(desk.things().values())
    (root / "models").mkdir()
    (root / "models/models_info.json").write_text('{"1": {}, "2": {}}')
    for number, solid in enumerate(things[:2], 1):
        (root / f"models/obj_{number:06d}.ply").write_bytes(
            ply_bytes(Mesh(1000 * solid.mesh.vertices, solid.mesh.faces, solid.mesh.colors))
        )
    hands = {s.frame.sequence: [{"side": "right", "joints": s.joints[0].tolist()}] for s in shots[:12]}
    objects = {
        s.frame.sequence: [
            {"obj_id": number, "cam_R_m2c": pose[:3, :3].ravel().tolist(), "cam_t_m2c": (1000 * pose[:3, 3]).tolist()}
            for number, (_, pose) in enumerate(s.staging.things[:2], 1)
        ]
        for s in shots[:12]
    }
    (folder / "scene_hands.json").write_text(json.dumps(hands))
    (folder / "scene_gt.json").write_text(json.dumps(objects))
    return folder


def without_times(path):
    return [row | {"processing_ms": 0} for row in read_lines(path)]


def test_track_draws_and_eval_scores_with_misses_counted(scene, tmp_path):
    out = tmp_path / "out.jsonl"
    run_cli(
        "track",
        scene,
        "--out",
        out,
        "--objects",
        scene.parents[1] / "models",
        "--overlay",
        tmp_path / "out.mp4",
        "--threads",
        1,
    )
    rows = read_lines(out)
    assert [row["sequence"] for row in rows] == list(range(12)) and rows[0]["hands"][0]["side"] == "SIDE_RIGHT"
    assert cv2.VideoCapture(str(tmp_path / "out.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 12
    out.write_text("\r\n".join(map(json.dumps, rows[:9])))
    hands = json.loads(run_cli("eval", "hands", scene, out, "--plot", tmp_path / "hands.png").stdout)
    assert (hands["found_pct"], hands["joints_within_pct"]["50mm"], hands["frames_within_pct"]["50mm"]) == (
        75,
        75,
        75,
    ) and hands["error_mm"] < 9
    objects = json.loads(
        run_cli("eval", "objects", scene, out, "--plot", tmp_path / "objects.png", "--csv", tmp_path / "bop.csv").stdout
    )
    assert (objects["recall_pct"], objects["ghosts"]) == (75, 0) and 73 < objects["auc_add"] < 75
    lines = list(csv.DictReader((tmp_path / "bop.csv").read_text().splitlines()))
    assert len(lines) == 18 and lines[0]["scene_id"] == "7" and 400 < float(lines[0]["t"].split()[2]) < 900
    assert all(cv2.imread(str(tmp_path / name)).std() > 10 for name in ("hands.png", "objects.png"))


def test_track_through_a_server_gives_the_same_poses(scene, server, meshes, tmp_path):
    run_cli("track", scene, "--out", tmp_path / "here", "--objects", meshes, "--units", "m")
    run_cli("track", scene, "--out", tmp_path / "there", "--server", server.address)
    assert without_times(tmp_path / "here") == without_times(tmp_path / "there")
    assert len(read_lines(tmp_path / "there")[-1]["objects"]) == 3


def test_publish_reaches_subscribe(scene, server):
    command = [sys.executable, "-m", "posewire", "subscribe", "--server", server.address, "--feed", "cli", "--count", 3]
    with running(*command, stdout=subprocess.PIPE) as subscriber, server.client() as client:
        eventually(lambda: "cli" in [feed.name for feed in client.list_feeds()])
        run_cli("publish", scene, "--server", server.address, "--feed", "cli", "--fps", 20)
        assert [len(json.loads(line)["hands"][0]["joints"]) for line in subscriber.stdout] == [63] * 3


def test_a_mirrored_video_with_intrinsics_gives_the_true_hand(shots, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "Clip.AVI"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for shot in shots[:6]:
        video.write(np.ascontiguousarray(shot.frame.color.pixels[:, ::-1, ::-1]))
    video.release()
    (hand,) = json.loads(
        run_cli(
            "track", tmp_path / "Clip.AVI", "--out", "-", "--mirrored", "--intrinsics", "600,600,319.5,239.5"
        ).stdout.splitlines()[-1]
    )["hands"]
    assert hand["side"] == "SIDE_RIGHT" and joint_error_mm(np.reshape(hand["joints"], (21, 3)), shots[5].joints[0]) < 40


def test_a_recording_replays_to_the_same_poses_and_opens_when_cut_short(scene, meshes, tmp_path):
    recording, objects = tmp_path / "take.mcap", ("--objects", meshes / "box.ply", "--units", "m")
    run_cli("record", scene, "--out", recording, *objects)
    assert "already exists" in cli_error("record", scene, "--out", recording)
    for name in "ab":
        run_cli("track", recording, "--out", tmp_path / name, *objects)
    assert without_times(tmp_path / "a") == without_times(tmp_path / "b") and read_lines(tmp_path / "a")[-1]["objects"]
    with recording.open("rb") as file:
        names = {schema.name for schema, _, _ in make_reader(file).iter_messages()}
    assert names == {"posewire.v1.Frame", "posewire.v1.Poses", "foxglove.CompressedImage"}
    whole, counts = recording.read_bytes(), []
    for size in sorted(np.random.default_rng(0).integers(len(whole) // 6, len(whole), 25)):
        recording.write_bytes(whole[:size] + bytes(size % 2 * 4096))
        counts.append(len(list(read_mcap(recording))))
        assert abs(counts[-1] - 12 * size / len(whole)) < 1.2
    recording.write_bytes(whole.replace(b"format_version\x01\0\0\x001", b"format_version\x01\0\0\x009"))
    with pytest.raises(InputError, match="upgrade"):
        next(read_mcap(recording))


def test_objects_add_list_remove_and_a_server_with_its_own_source(scene, start_server, meshes, tmp_path):
    (tmp_path / "posewire.toml").write_text(
        f"source = {json.dumps(str(scene))}\nfeed = 'file'\nmax-feeds = 3\nmax_objects = 1\n"
    )
    server = start_server("--config", tmp_path / "posewire.toml", env=os.environ | {"POSEWIRE_FEED": "desk"})
    remote = ("--server", server.address)
    assert "mm: 9e-05 × " in cli_error("objects", "add", meshes / "box.ply", *remote)
    run_cli("objects", "add", meshes / "box.ply", "--units", "m", "--symmetry", "z:2", *remote)
    assert run_cli("objects", "list", *remote).stdout.split("\t")[::4] == ["box", "symmetric\n"]
    with server.client() as client:
        assert first(client.subscribe("desk"), lambda poses: poses.objects).objects[0].name == "box"
    assert server.metric("posewire_feed_limit") == 3 and "round trip" in run_cli("doctor", *remote).stdout
    run_cli("objects", "remove", "box", *remote)
    assert run_cli("objects", "list", *remote).stdout == ""


def test_errors_are_one_line_with_a_cause_and_a_remedy(scene, server, meshes, tmp_path):
    out = ("--out", tmp_path / "out")
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "posewire.toml").write_text("prot = 1")
    assert "give a BOP scene" in cli_error("track", tmp_path / "absent", *out)
    assert "not a video" in cli_error("track", tmp_path / "notes.mp4", *out)
    assert "--units" in cli_error("track", scene, "--objects", meshes, *out)
    assert "--models" in cli_error("track", scene, "--models", tmp_path, *out)
    assert "check the path" in cli_error("track", scene, "--out", tmp_path / "no/such/folder")
    assert "posewire serve" in cli_error("objects", "list", "--server", f"127.0.0.1:{free_port()}")
    assert "--port" in cli_error("serve", "--port", server.port, "--http-port", 0)
    assert "unknown key 'prot'" in cli_error("serve", "--config", tmp_path / "posewire.toml")
    assert "POSEWIRE_PROT" in cli_error("serve", env=os.environ | {"POSEWIRE_PROT": "1"})
    assert run_cli("track", code=2).stderr.count("\n") == 1


def test_doctor_notices_two_onnx_runtimes(tmp_path):
    (tmp_path / "onnxruntime-1.0.dist-info").mkdir()
    (tmp_path / "onnxruntime-1.0.dist-info/METADATA").write_text("Name: onnxruntime\nVersion: 1.0\n")
    assert "overwrite each other" in run_cli("doctor", code=1, env=os.environ | {"PYTHONPATH": str(tmp_path)}).stdout
