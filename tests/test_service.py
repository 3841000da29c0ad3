"""A real server in its own process, through the real clients."""

import asyncio
import json
import signal
import subprocess
import time

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from malformed import FRAME_FAULTS, MESH_FAULTS, small_frame
from posewire.service.feeds import Mailbox
from posewire.synthetic import desk
from posewire.wire.poses import PLAIN
from posewire_client import AsyncClient, Client
from posewire_client.v1 import poses_pb2, service_pb2
from support import (
    Relay,
    eventually,
    first,
    http_get,
    joint_error_mm,
    pose_error_mm,
    program,
    raw_track,
    refused,
    stamped,
    streaming,
)
from test_decoding import h264_messages

Code = grpc.StatusCode


def test_frames_come_back_as_true_poses_to_the_publisher_and_an_early_subscriber(server, shots, messages):
    with server.client() as client:
        subscription = client.subscribe("truth", openxr=True, mesh=True)
        eventually(lambda: [feed for feed in client.list_feeds() if feed.name == "truth" and not feed.has_publisher])
        with client.publish("truth", every_frame=True) as publisher:
            results = [publisher.track(message) for message in messages[:10]]
        # A slow machine may also be told of a stall, while a frame waits for its search.
        heard = [first(subscription, lambda poses: poses.hands[0].loss_reason in (None, "reset")) for _ in range(11)]
    for shot, poses, copy in zip(shots, results, heard):
        assert (poses.sequence, poses.capture_time_ns, poses.in_world) == (
            shot.frame.sequence,
            shot.frame.main.time_ns,
            False,
        )
        assert (
            joint_error_mm(poses.hands[0].joints, shot.joints[0]) < 10
            and (copy.hands[0].joints == poses.hands[0].joints).all()
        )
        found = {thing.name: thing.matrix for thing in poses.objects}
        assert all(
            pose_error_mm(s.mesh, found[name], pose) < 3 for name, (s, pose) in zip(desk.things(), shot.staging.things)
        )
        assert (len(poses.hands[0].openxr[0]), len(copy.hands[0].openxr[0])) == (0, 26) and len(
            copy.hands[0].mesh[1]
        ) > 100
    assert {(track.state, track.loss_reason) for track in heard[-1].hands + heard[-1].objects} == {("lost", "reset")}


def test_a_live_feed_reports_latency_predicts_and_chooses_its_objects(server, messages):
    def skewed():
        return time.time_ns() + 3600 * 10**9

    with (
        server.client() as client,
        server.client(clock=skewed) as other,
        streaming(client, "live", messages, objects=["can", "absent"]),
    ):
        poses = first(
            other.subscribe("live"),
            lambda poses: poses.objects and np.linalg.norm(poses.objects[0].angular_velocity) > 0.5,
        )
    assert [thing.name for thing in poses.objects] == ["can"] and "absent" in poses.message.notices[0]
    assert 0 < poses.latency_s < 0.5
    (now,), (later,) = poses.objects, poses.at(skewed() + 10**9).objects
    assert np.allclose(later.position, now.position + 0.1 * now.velocity, atol=1e-6)
    assert np.allclose(
        (later.matrix @ np.linalg.inv(now.matrix))[(2, 0, 1), (1, 2, 0)], 0.1 * now.angular_velocity, atol=0.01
    )


def test_the_asyncio_client(server, messages):
    async def run():
        async with AsyncClient(server.address) as client, client.subscribe("aio") as subscription:
            while not [feed for feed in await client.list_feeds() if feed.name == "aio"]:
                await asyncio.sleep(0.02)
            sent = await client.publish("aio").track(stamped(messages[0], 7))
            async for heard in subscription:
                return sent.sequence, heard.sequence, heard.hands[0].joints.shape, len(await client.list_objects())

    assert asyncio.run(run()) == (7, 7, (21, 3), 3)


def test_the_newest_frame_wins_and_every_frame_drops_none(server, messages):
    dropped = server.metric("posewire_frames_dropped_total")
    sequences = [poses.sequence for poses in raw_track(server, "burst", messages)]
    assert sequences[-1] == 29 and sequences == sorted(sequences) and len(sequences) < 30
    assert server.metric("posewire_frames_dropped_total") - dropped == 30 - len(sequences)
    assert [poses.sequence for poses in raw_track(server, "burst", messages, every_frame=True)] == list(range(30))


def test_h264_stays_correct_when_frames_are_skipped(server, shots):
    results = raw_track(server, "video", list(h264_messages(shots)), no_objects=True)
    assert (
        len(results) < 30 and joint_error_mm(np.reshape(results[-1].hands[0].joints, (21, 3)), shots[-1].joints[0]) < 10
    )


def test_bad_input_is_refused_by_name_while_another_feed_carries_on(server, messages):
    with server.client() as client, streaming(client, "healthy", messages) as healthy:
        first(healthy, lambda poses: poses.hands)
        for number, (field, spoil) in enumerate(FRAME_FAULTS):
            spoil(frame := small_frame())
            with refused(Code.INVALID_ARGUMENT, field):
                client.publish(f"bad{number}").track(frame)
        for filename, data, cause in MESH_FAULTS:
            with refused(Code.INVALID_ARGUMENT, cause):
                client.add_object("bad", filename, data, units="m")
        with pytest.raises(grpc.RpcError, match=r"color\.capture\.time_ns"):
            raw_track(server, "backwards", [small_frame(5), small_frame(4)])
        with pytest.raises(grpc.RpcError, match="requests a second"):
            raw_track(server, "flood", [service_pb2.TrackRequest()] * 50_000)
        with refused(Code.INVALID_ARGUMENT, "options.max_hands"):
            client.publish("many", max_hands=99).track(small_frame())
        while healthy.receive(0):
            pass
        assert first(healthy, lambda _: True).hands[0].id == 1


def test_a_feed_cannot_be_hijacked_but_its_owner_takes_it_back(server):
    with server.client() as client:
        owner = client.publish("mine", key="secret")
        owner.track(small_frame(1))
        with refused(Code.ALREADY_EXISTS):
            client.publish("mine").track(small_frame(2))
        assert client.publish("mine", key="secret").track(small_frame(3)).capture_time_ns == 3
        with refused(Code.ABORTED):
            first(owner, lambda _: False)


def test_a_skipped_result_hands_on_its_events_and_losses():
    lost = poses_pb2.Poses(
        sequence=1, hands=[{"id": 4, "state": "TRACK_STATE_LOST"}], events=[{"kind": "EVENT_KIND_RELEASE"}]
    )
    mailbox = Mailbox(PLAIN, True)
    mailbox.put(lost.SerializeToString(), True)
    for sequence in (2, 3):
        mailbox.put(poses_pb2.Poses(sequence=sequence).SerializeToString(), False)
    result = poses_pb2.Poses.FromString(asyncio.run(mailbox.__anext__()))
    assert (result.sequence, list(result.hands), list(result.events)) == (3, list(lost.hands), list(lost.events))


def test_health_metrics_and_reflection(server, messages):
    with grpc.insecure_channel(server.address) as channel:
        assert (
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
            == health_pb2.HealthCheckResponse.SERVING
        )
    assert [http_get(server.url + path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    before = [server.metric(f"posewire_track_{name}_total") for name in ("losses", "reinitialisations")]
    blank = [small_frame(messages[0].color.capture.time_ns + step * 10**8) for step in (1, 2, 3)]
    raw_track(server, "passing-name", [messages[0], *blank, *messages[12:15]], every_frame=True, no_objects=True)
    assert [server.metric(f"posewire_track_{name}_total") - 1 for name in ("losses", "reinitialisations")] == before
    eventually(lambda: "passing-name" not in http_get(server.url + "/metrics")[1])
    assert (
        'posewire_provider_info{provider="cpu"} 1' in http_get(server.url + "/metrics")[1]
        or server.metric("posewire_provider_info") == 1
    )
    listing = subprocess.check_output(
        [program("grpcurl"), "-plaintext", server.address, "posewire.v1.Posewire/ListObjects"]
    )
    assert [entry["name"] for entry in json.loads(listing)["objects"]] == ["box", "bracket", "can"]


def test_the_library_and_every_client_survive_kill_9(start_server, meshes, messages):
    server, name = start_server(), "../<b>my box</b>"
    with server.client() as client, streaming(client, "desk", messages) as publisher:
        subscription = client.subscribe("desk")
        assert client.add_object(name, "Box.PLY", (meshes / "box.ply").read_bytes(), units="m").colored
        assert first(publisher, lambda poses: poses.objects).objects[0].name == name
        server.kill()
        (server.library / "damaged.object.zip").write_bytes(b"PK")
        server, restarted_ns = start_server(like=server), time.time_ns()
        for stream in (publisher, subscription):
            first(stream, lambda poses: poses.received_ns > restarted_ns and poses.objects)
        client.remove_object(name)
        assert (
            first(subscription, lambda poses: poses.objects and poses.objects[0].state == "lost").objects[0].loss_reason
            == "reset"
        )
        with refused(Code.NOT_FOUND):
            client.remove_object(name)
    assert [path.name for path in server.library.parent.rglob("*.zip")] == ["damaged.object.zip"]


def test_limits_worker_processes_and_draining(start_server, meshes, messages):
    server = start_server(
        "--workers",
        2,
        "--max-feeds",
        2,
        "--max-subscribers",
        1,
        "--max-objects",
        1,
        "--objects",
        meshes / "box.ply",
        "--units",
        "m",
    )
    with server.client() as client, streaming(client, "a", messages) as a, streaming(client, "b", messages) as b:
        subscription = client.subscribe("a")
        for stream in (a, b, subscription):
            first(stream, lambda poses: poses.hands and poses.objects)
        with refused(Code.RESOURCE_EXHAUSTED, "max-feeds"):
            client.publish("c").track(small_frame())
        with refused(Code.RESOURCE_EXHAUSTED, "max-subscribers"):
            client.subscribe("b").receive(10)
        with refused(Code.RESOURCE_EXHAUSTED, "max-objects"):
            client.add_object("can", "can.ply", (meshes / "can.ply").read_bytes(), units="m")
        children = psutil.Process(server.process.pid).children()
        max(children, key=lambda child: child.memory_info().rss).kill()
        killed_ns = time.time_ns()
        for stream in (a, b):
            first(stream, lambda poses: poses.capture_time_ns > killed_ns + 10**8 and poses.hands and poses.objects)
        assert any("worker process died" in line for line in server.log)
        children = psutil.Process(server.process.pid).children()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(10) == 0
    eventually(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
    assert not [line for line in server.log if "Traceback" in line]


def test_a_slow_link_builds_no_backlog_and_a_dead_peer_is_reaped(server, messages):
    relay = Relay(server.port, 15 * messages[0].ByteSize())
    with (
        Client(relay.address) as client,
        server.client() as direct,
        streaming(client, "slow", messages, objects=[]) as publisher,
    ):
        ages = [publisher.receive(10).latency_s for _ in range(45)]
        print(f"pose age: median {1000 * np.median(ages[-30:]):.0f} ms, at most {1000 * max(ages[-30:]):.0f} ms")
        assert publisher.dropped > 20 and np.median(ages[-15:]) < 0.25
        relay.up = False
        relay.die_silently()
        eventually(lambda: "slow" not in [feed.name for feed in direct.list_feeds()], 20)
