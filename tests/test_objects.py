"""Rendered objects through the Tracker."""

import time
from dataclasses import replace

import numpy as np
import pytest

from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import angle_between, invert, rigid
from posewire.geometry.surfaces import Solid
from posewire.objects.cache import load_mesh
from posewire.objects.prepare.mesh import prepare_object
from posewire.synthetic import desk, hand_scenes, shapes
from posewire.synthetic.desk import CAMERA_FROM_DESK
from posewire.synthetic.export import ply_bytes
from posewire.synthetic.hand_scenes import GRIP, OPEN, PosedHand, Staging, shoot
from posewire.tracking.poses import EventKind, LossReason, State
from posewire.tracking.search_schedule import SearchWorker
from posewire.tracking.tracker import Tracker, TrackerSettings
from support import pose_error_mm

BOX, CAN, BRACKET = desk.things().values()


def on_desk(x=0.0, y=0.0, turn=0.5, z=0.065):
    return CAMERA_FROM_DESK @ rigid((x, y, z), (0, 0, turn))


def film(things, count):
    return list(shoot(lambda t: Staging((), things(t)), count, room=desk.room()))


def track(runtime, models, shots, change=lambda frame: frame, **options):
    tracker = Tracker(models, TrackerSettings(max_hands=0), runtime, **options)
    return [tracker.update(change(shot.frame)).objects for shot in shots]


def error_mm(found, shot, index=0):
    solid, truth = shot.staging.things[index]
    return pose_error_mm(solid.mesh, found.frame_from_object, truth)


def test_three_objects_are_found_and_followed_beside_a_hand(runtime, model):
    names = list(desk.things())
    tracker = Tracker([model(name) for name in names], runtime=runtime)
    for shot in desk.film(120):
        objects = tracker.update(shot.frame).objects
        assert sorted(found.name for found in objects) == sorted(names)
        assert all(error_mm(found, shot, names.index(found.name)) < 4 and found.id <= 4 for found in objects)


def test_no_object_is_found_on_a_forearm(runtime, model):
    tracker = Tracker([model("bracket")], TrackerSettings(stills=True), runtime)
    for shot in shoot(lambda t: Staging(desk.stage(2 + 5 * t).hands), 12, room=desk.room()):
        poses = tracker.update(shot.frame)
        assert poses.hands and not poses.objects


def test_offline_results_repeat_whatever_the_threads(runtime, model, shots):
    models = [model(name) for name in desk.things()]
    runs = [Tracker(models, TrackerSettings(search_threads=n), runtime) for n in (1, 2)]
    for shot in shots[:6]:
        one, two = ([found.frame_from_object for found in tracker.update(shot.frame).objects] for tracker in runs)
        assert np.array_equal(one, two)


def test_a_look_alike_box_is_rejected(runtime, model):
    impostor = Solid(shapes.patterned(BOX.mesh, np.random.default_rng(99), 45, (200, 60, 50)))
    assert track(runtime, [model("box")], film(lambda _: [(impostor, on_desk())], 3)) == [[], [], []]


def test_a_mesh_of_the_right_colour_beats_its_bare_twin_and_one_of_the_wrong_colour_does_not(runtime, tmp_path):
    yellow = shapes.painted(BRACKET.mesh, (230, 190, 40))
    for name, mesh in (("bare", replace(yellow, colors=None)), ("yellow", yellow)):
        (tmp_path / f"{name}.ply").write_bytes(ply_bytes(mesh))
    models = [load_mesh(tmp_path / f"{name}.ply", "m") for name in ("bare", "yellow")]
    for color, name in (((235, 180, 60), "yellow"), ((40, 80, 200), "bare")):
        shots = film(lambda _, color=color: [(Solid(shapes.painted(yellow, color)), on_desk(z=0.035))], 1)
        assert [found.name for found in track(runtime, models, shots)[0]] == [name]


@pytest.mark.parametrize(
    ("instead", "reason"),
    [
        ([], LossReason.MISMATCH),
        ([(Solid(shapes.painted(BOX.mesh, (30, 200, 220))), on_desk())], LossReason.MISMATCH),
        ([(BOX, on_desk()), (Solid(shapes.sheet(0.3, 0.3)), rigid((0, 0, 0.4)))], LossReason.OCCLUDED),
    ],
    ids=["removed", "swapped", "covered"],
)
def test_loss_is_said_once_with_its_reason_and_the_id_returns(runtime, model, instead, reason):
    shots = film(
        lambda t: [(BOX, on_desk())] if t < 0.15 else instead if t < 0.6 else [(BOX, on_desk(0.12, 0.05, 2.0))], 30
    )
    results = track(runtime, [model("box")], shots)
    assert [found.state for objects in results[4:18] for found in objects] == [State.TRACKED] + [
        State.PREDICTED
    ] * 4 + [State.LOST]
    assert results[9][0].loss_reason is reason
    assert results[-1][0].id == results[0][0].id and error_mm(results[-1][0], shots[-1]) < 3


def test_copies_keep_their_own_ids(runtime, model):
    shots = film(
        lambda t: [(BOX, on_desk(0.14 * np.cos(2 * t + k * 2.1), 0.11 * np.sin(2 * t + k * 2.1), k)) for k in range(3)],
        30,
    )
    pairs = {
        (found.id, min(range(3), key=lambda k: error_mm(found, shot, k)))
        for shot, objects in zip(shots, track(runtime, [model("box")], shots))
        for found in objects
    }
    assert len(pairs) == len(dict(pairs)) == 3


def test_tracking_goes_on_without_depth_or_without_colour(runtime, model):
    shots = film(lambda t: [(BOX, on_desk(0.08 * t, 0, 0.5 + 0.6 * t))], 30)
    for missing, limit_mm in (("depth", 8), ("color", 3)):
        results = track(
            runtime,
            [model("box")],
            shots,
            lambda frame, missing=missing: frame.without(**{missing: frame.sequence > 3}),
        )
        assert results[-1][0].state is State.TRACKED and error_mm(results[-1][0], shots[-1]) < limit_mm


def test_symmetry_comes_from_shape_and_texture(model):
    brick, tube = (
        prepare_object("", mesh).symmetries for mesh in (shapes.box((0.1, 0.07, 0.04)), shapes.cylinder(0.03, 0.1, 64))
    )
    assert (len(brick.turns), len(brick.axes), len(tube.turns), len(tube.axes)) == (3, 0, 1, 1)
    assert abs(tube.axes[0, 0, 2]) > 0.999
    assert not any(model(name).symmetries for name in desk.things())


@pytest.mark.parametrize(
    "mesh", [shapes.box((0.08, 0.08, 0.08)), shapes.cylinder(0.04, 0.08, 64)], ids=["cube", "cylinder"]
)
def test_a_symmetric_object_never_flips_or_spins(runtime, mesh):
    shots = film(lambda t: [] if 0.3 < t < 0.7 else [(Solid(mesh), on_desk(0.1 * (t > 0.5), z=0.04))], 36)
    poses = [
        found.frame_from_object for objects in track(runtime, [prepare_object("it", mesh)], shots) for found in objects
    ]
    assert len(poses) > 20 and max(angle_between(pose, poses[0]) for pose in poses) < 0.25


def test_a_rough_export_is_tracked_about_its_own_origin(runtime):
    rng, offset = np.random.default_rng(0), rigid((40, -7, 3))
    fine = shapes.join(
        [
            shapes.box(np.ptp(part, axis=0), 45).moved(rigid((part.max(axis=0) + part.min(axis=0)) / 2))
            for part in np.split(BRACKET.mesh.vertices, 3)
        ]
    )
    faces = np.where(rng.random((len(fine.faces), 1)) < 0.5, fine.faces, fine.faces[:, ::-1])[
        rng.random(len(fine.faces)) > 0.02
    ]
    export, shots = Mesh(fine.vertices, faces).moved(offset), film(lambda _: [(BRACKET, on_desk(z=0.035))], 2)
    (found,) = track(runtime, [prepare_object("it", export)], shots)[-1]
    assert pose_error_mm(export, found.frame_from_object, on_desk(z=0.035) @ invert(offset)) < 2


def test_a_background_search_is_tracked_forward_and_does_not_stall_frames(runtime, model):
    shots, worker = (
        film(lambda t: [(BOX, on_desk(0.06 * np.sin(4 * t), 0, 0.5 + 0.3 * np.sin(4 * t)))], 48),
        SearchWorker(),
    )
    absent = [replace(model("can"), name=str(number)) for number in range(40)]
    tracker, results = Tracker([model("box"), *absent], TrackerSettings(max_hands=0), runtime, worker=worker), []
    for shot in shots:
        results.append(tracker.update(shot.frame))
        time.sleep(1 / 30)
    worker.close()
    assert not results[0].objects and [found.name for found in results[-1].objects] == ["box"]
    assert all(error_mm(found, shot) < 4 for shot, poses in zip(shots, results) for found in poses.objects)


def test_a_grasp_is_reported_and_a_hidden_object_follows_its_hand(runtime):
    can = Solid(shapes.patterned(shapes.cylinder(0.026, 0.13, 48, 24), np.random.default_rng(3), 40))
    grip = hand_scenes.in_grip()
    start = rigid((0, 0, 0.5), (0, 0.9, 0)) @ hand_scenes.BACK_TO_CAMERA

    def stage(t):
        apart, carried = (
            np.interp(t, (0.2, 0.8, 2.2, 2.7), (1, 0, 0, 1)),
            rigid((np.interp(t, (1.2, 2.0), (0, 0.06)), 0, 0)) @ start,
        )
        hand = PosedHand(carried @ rigid((0, 0.06 * apart, 0.03 * apart)), GRIP + apart * (OPEN - GRIP))
        return Staging([hand], [(can, carried @ grip)])

    tracker, shots = Tracker([prepare_object("can", can.mesh)], runtime=runtime), list(shoot(stage, 87))

    def hide_the_can(shot):
        """A dark glove of readings in front of the can alone."""
        color, depth, covered = shot.frame.color, shot.frame.depth, shot.labels == 0
        dark, near = np.where(covered[..., None], 30, color.pixels), np.where(covered, 300, depth.pixels)
        return replace(shot.frame, images=(replace(color, pixels=dark), replace(depth, pixels=near)))

    results = [tracker.update(hide_the_can(shot) if 40 <= shot.frame.sequence < 58 else shot.frame) for shot in shots]
    assert [event.kind for poses in results for event in poses.events] == [
        EventKind.TOUCH,
        EventKind.GRASP,
        EventKind.RELEASE,
    ]
    (hidden,), (hand,) = results[57].objects, results[57].hands
    assert hidden.state is State.PREDICTED and hidden.held_by == hand.id and error_mm(hidden, shots[57]) < 20
    assert results[-1].objects[0].held_by is None and results[-1].objects[0].state is State.TRACKED
