"""Other cameras' layouts, and a moving head."""

from dataclasses import replace

import numpy as np
import pytest

from posewire.geometry.camera import Camera, Lens
from posewire.geometry.rigid import invert, rigid, transform
from posewire.synthetic import desk, headsets
from posewire.synthetic.hand_scenes import VGA, shoot
from posewire.tracking.poses import LossReason, State
from posewire.tracking.tracker import Tracker
from posewire.wire.frames import read_frame
from support import joint_error_mm, pose_error_mm

BOX = desk.things()["box"].mesh


def through(lens, distortion):
    return lambda frame: headsets.with_color_camera(frame, Camera(640, 480, 600, 600, 319.5, 239.5, lens, distortion))


FORMS = {name: lambda frame, encode=encode: read_frame(encode(frame)) for name, encode in headsets.HEADSETS.items()}
FORMS |= {
    "brown": through(Lens.BROWN_CONRADY, (0.15, -0.05, 0.002, 0.001, 0)),
    "fisheye": through(Lens.FISHEYE, (0.4, 0, 0, 0)),
}
FORMS |= {"slow depth": lambda frame: frame.without(depth=frame.sequence % 6 > 0)}


@pytest.mark.parametrize("form", FORMS)
def test_each_device_gives_nearly_the_clean_poses(runtime, model, shots, form):
    clean, other = (Tracker([model("box")], runtime=runtime) for _ in range(2))
    pairs = [(clean.update(shot.frame), other.update(FORMS[form](shot.frame))) for shot in shots][8:]
    limit_mm = 8 if form == "slow depth" else 5
    assert np.mean([joint_error_mm(a.hands[0].joints, b.hands[0].joints) for a, b in pairs]) < limit_mm
    assert (
        np.mean([pose_error_mm(BOX, a.objects[0].frame_from_object, b.objects[0].frame_from_object) for a, b in pairs])
        < 3
    )


def turning_head(yaw, count, camera=VGA, first=0):
    def stage(t):
        return replace(desk.stage(0), world_from_camera=rigid((0, 0, -0.1), (0, yaw(t), 0)) @ rigid((0, 0, 0.1)))

    return list(shoot(stage, count, camera=camera, room=desk.room(), first=first))


def test_still_things_do_not_swim_while_the_head_turns(runtime, model):
    tracker = Tracker([model("can")], runtime=runtime)
    results = [
        tracker.update(shot.frame) for shot in turning_head(lambda t: 0.075 * (1 - np.cos(28 * max(0, t - 1.2))), 70)
    ][36:]
    for points in (
        [poses.hands[0].joints for poses in results],
        [poses.objects[0].position[None] for poses in results],
    ):
        assert results[0].in_world and 1000 * np.sqrt(np.var(points, axis=0).sum(axis=1).mean()) < 3


def test_a_thumb_that_leaves_the_image_stays_where_it_was(runtime):
    tracker = Tracker(runtime=runtime)
    shots = turning_head(lambda t: -0.1 * (1 - np.cos(10 * max(0, t - 1.2))), 54)
    tips = np.array([tracker.update(shot.frame).hands[0].joints[4] for shot in shots][35:])
    assert np.linalg.norm(tips - tips[0], axis=1).max() < 0.02


def test_an_object_out_of_view_is_found_where_it_was_left(runtime, model):
    tracker, shots = (
        Tracker([model("box")], runtime=runtime),
        turning_head(lambda t: 0.9 * np.sin(np.pi * min(t, 1.5) / 1.5), 46),
    )
    seen = [
        found for shot in shots for found in tracker.update(shot.frame.without(depth=shot.frame.sequence > 25)).objects
    ]
    assert [found.loss_reason for found in seen if found.state is State.LOST] == [LossReason.OUT_OF_VIEW]
    assert seen[-1].state is State.TRACKED and seen[-1].id == seen[0].id
    assert pose_error_mm(BOX, seen[-1].frame_from_object, shots[0].staging.things[0][1]) < 8


def test_tracks_survive_recentring_a_pause_and_a_new_resolution(runtime, model):
    tracker, new_from_old = Tracker([model("box")], runtime=runtime), rigid((1, 2, 3), (0, 1, 0))

    def recentred(frame):
        color, depth = (
            replace(image, world_from_camera=new_from_old @ image.world_from_camera)
            for image in (frame.color, frame.depth)
        )
        return replace(frame, images=(color, depth), world_epoch=1)

    shots = turning_head(lambda _: 0, 9)
    later = turning_head(lambda _: 0.1, 3, VGA.rectified(960, 720), first=300)
    frames = [shot.frame for shot in shots[:6]] + [recentred(shot.frame) for shot in shots[6:] + later]
    for poses in [tracker.update(frame) for frame in frames][6:]:
        (hand,), (box,) = poses.hands, poses.objects
        assert (hand.id, box.id, hand.state, box.state) == (1, 2, State.TRACKED, State.TRACKED)
        assert joint_error_mm(transform(invert(new_from_old), hand.joints), shots[0].joints[0]) < 9
        assert pose_error_mm(BOX, box.frame_from_object, new_from_old @ shots[0].staging.things[0][1]) < 2
