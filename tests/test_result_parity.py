"""A program that reads the client's results reads the library's unchanged."""

from dataclasses import replace

import numpy as np
import pytest

import posewire_client as client
from posewire.tracking.poses import Event, EventKind, LossReason, State
from posewire.tracking.tracker import Tracker
from posewire.wire.poses import Detail, write_poses
from posewire_client.v1 import poses_pb2 as pb

OF_THE_LINK = {"message", "received_ns", "clock_offset_ns"}
BLANKS = {
    "poses": client.Poses(pb.Poses(), 0, 0),
    "hands": client.Hand(pb.Hand()),
    "objects": client.TrackedObject(pb.TrackedObject()),
    "events": client.Event("touch", 1, 2),
}
NAMES = [
    (part, name)
    for part, blank in BLANKS.items()
    for name in dir(blank)
    if not name.startswith("_") and name not in {*OF_THE_LINK, *BLANKS, "at", "searches"}
]


NAMES += [("searches", name) for name in pb.SearchStatus.DESCRIPTOR.fields_by_name]


@pytest.fixture(scope="module")
def pairs(runtime, model, shots):
    """Results of the library, each beside the same result as a client has it. They take every value of each enum."""
    tracker = Tracker([model("box")], runtime=runtime)
    *_, tracked = (tracker.update(shot.frame) for shot in shots[:3])
    (hand,), (box,) = tracked.hands, tracked.objects
    statuses = [{"state": state} for state in State] + [{"loss_reason": reason} for reason in LossReason]
    moving = replace(box, velocity=np.array([0.3, -0.2, 0.1]), angular_velocity=np.array([1.0, 2, -1]), held_by=hand.id)
    varied = replace(
        tracked,
        in_world=True,
        hands=[replace(hand, length_known=bool(i % 2), **status) for i, status in enumerate(statuses)],
        objects=[replace(moving, **status) for status in statuses],
        events=[Event(kind, hand.id, box.id) for kind in EventKind],
        notices=["Look out"],
    )
    now = tracked.capture_time_ns
    plain = [(ours, client.Poses(write_poses(ours, Detail(True, True, True)), now, 0)) for ours in (tracked, varied)]
    return plain + [
        tuple(poses.at(now + 20_000_000).at(now + ahead_ms * 1_000_000) for poses in plain[1])
        for ahead_ms in (-10, 50, 500)
    ]


def assert_same(ours, theirs):
    if isinstance(theirs, tuple):
        assert isinstance(ours, tuple)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
        assert np.allclose(ours, theirs, atol=1e-5)
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, rel=1e-5)
    else:
        assert (ours, str(ours)) == (theirs, str(theirs))


@pytest.mark.parametrize(("part", "name"), NAMES)
def test_the_library_has_what_the_client_has(pairs, part, name):
    for pair in pairs:
        for both in [pair] if part == "poses" else zip(*(getattr(poses, part) for poses in pair), strict=True):
            ours, theirs = (getattr(each, name) for each in both)
            if part == "searches" and name in ("position", "rotation"):
                ours, theirs = np.array(ours), np.array(theirs)
            # A quaternion and its negative are one rotation.
            assert_same(ours * np.sign(ours @ theirs) if name == "rotation" else ours, theirs)
