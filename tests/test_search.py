"""What is searched for and where, and what a user is told of it, in rendered scenes."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from posewire import Hints, InputError, Tracker, TrackerSettings
from posewire.frames.views import Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.mesh import join
from posewire.geometry.rigid import rigid
from posewire.geometry.surfaces import Solid
from posewire.objects.detect.polish import Polisher
from posewire.objects.detect.search import Search
from posewire.objects.prepare.mesh import prepare_object
from posewire.synthetic import desk, hand_scenes, shapes
from posewire.synthetic.hand_scenes import GRIP, PosedHand, Staging, shoot
from posewire.tracking.doubts import Doubts
from posewire.tracking.poses import State
from support import cli_error, read_lines, run_cli
from test_objects import BOX, BRACKET, error_mm, film, on_desk

OBJECTS_ALONE = TrackerSettings(max_hands=0)


class AtOnce:
    def submit(self, _account, job):
        (future := Future()).set_result(job())
        return future


@pytest.fixture
def searches(monkeypatch):
    """Each search that is run, with its findings."""
    done, run = [], Search.run
    monkeypatch.setattr(Search, "run", lambda search: done.append((search, run(search))) or done[-1][1])
    return done


def played(tracker, shots, interval_s=0.1):
    def at(frame, step):
        return replace(frame, images=tuple(replace(i, time_ns=round(step * interval_s * 1e9)) for i in frame.images))

    return [tracker.update(at(shot.frame, step)) for step, shot in enumerate(shots)]


def two_boxes(count, frames=4):
    return film(lambda _: [(BOX, on_desk(0.2 * k - 0.1)) for k in range(count)], frames)


def test_a_still_scene_is_not_searched_and_a_copy_that_is_put_there_is_soon_found(runtime, model, searches):
    results = played(Tracker([model("box")], OBJECTS_ALONE, runtime), two_boxes(1) * 25 + two_boxes(2) * 2)
    assert not [search for search, _ in searches if 2e9 < search.views.time_ns < 10e9]
    counts = [len(poses.objects) for poses in results]
    assert set(counts[:100]) == {1} and counts[105:] == [2, 2, 2]


def test_a_moving_camera_searches_only_what_comes_into_view(runtime, model, searches):
    def panning(time_s):
        return Staging((), [(BOX, rigid((-0.15 * time_s, 0, 0)) @ on_desk(0.1))])

    room = desk.room()
    shots = [
        next(shoot(lambda _, t=t: panning(t), 1, room=[(s, rigid((-0.15 * t, 0, 0)) @ p) for s, p in room]))
        for t in np.arange(12) / 10
    ]
    played(Tracker([model("box")], OBJECTS_ALONE, runtime), shots)
    shares = [search.new_cells.mean() for search, _ in searches if search.new_cells is not None]
    assert len(searches) - len(shares) <= 2 and max(shares, default=0) < 0.2


def test_live_a_missing_object_is_not_sought_together_with_further_copies(runtime, model, searches):
    played(Tracker([model("box"), model("can")], OBJECTS_ALONE, runtime, worker=AtOnce()), two_boxes(1, 5), 0.3)
    assert [len(search.sought) for search, _ in searches] == [2, 1, 1, 1, 1]


def test_live_the_meshes_that_resemble_a_proposal_are_sought_first(runtime, model, searches):
    absent = [replace(model("can"), name=str(number)) for number in range(40)]
    tracker = Tracker([*absent, model("box"), model("bracket")], OBJECTS_ALONE, runtime, worker=AtOnce())
    results = played(tracker, film(lambda _: [(BOX, on_desk(-0.1)), (BRACKET, on_desk(0.1, z=0.035))], 2))
    assert len(searches[0][1].searched) == 4
    assert sorted(found.name for found in results[1].objects) == ["box", "bracket"]


def test_a_thin_part_that_depth_hardly_shows_is_found_by_its_outline(runtime):
    bars = [
        shapes.box(size, 4).moved(rigid(place))
        for size, place in (((0.16, 0.025, 0.005), (0, 0, 0)), ((0.025, 0.07, 0.005), (0.06, 0.04, 0)))
    ]
    part = Solid(shapes.painted(join(bars), (20, 40, 150)))
    (shot,) = film(lambda _: [(part, on_desk(z=0.0025))], 1)
    (found,) = Tracker([prepare_object("part", part.mesh)], OBJECTS_ALONE, runtime).update(shot.frame).objects
    assert error_mm(found, shot) < 4


def test_two_identical_pegs_that_cross_keep_their_ids(runtime):
    peg = Solid(shapes.painted(shapes.cylinder(0.022, 0.11, 48, 12), (225, 190, 40)))

    def stage(time_s):
        hand = rigid((0.24 * time_s - 0.12, -0.02, 0.42), (0, 0.9, 0)) @ hand_scenes.BACK_TO_CAMERA
        return Staging([PosedHand(hand, GRIP)], [(peg, hand @ hand_scenes.in_grip()), (peg, on_desk(z=0.055))])

    tracker, pairs = Tracker([prepare_object("peg", peg.mesh)], runtime=runtime), []
    for shot in shoot(stage, 36, room=desk.room()):
        places = np.array([pose[:3, 3] for _, pose in shot.staging.things])
        seen = [found for found in tracker.update(shot.frame).objects if found.state is State.TRACKED]
        pairs.append({(found.id, np.linalg.norm(places - found.position, axis=1).argmin()) for found in seen})
    assert len(pairs[-1]) == 2 and set.union(*pairs) == pairs[-1]


@pytest.mark.parametrize("ratio", [0.88, 1.12])
def test_a_mesh_of_the_wrong_size_is_measured_and_tracked(runtime, model, ratio):
    shots = film(lambda t: [(Solid(BOX.mesh.scaled(ratio)), on_desk(0.1 * t, z=0.065 * ratio))], 8)
    poses = played(Tracker([model("box")], OBJECTS_ALONE, runtime), shots, 1 / 30)[-1]
    (found,), (status,) = poses.objects, poses.searches
    assert (
        found.state is State.TRACKED and np.linalg.norm(found.position - shots[-1].staging.things[0][1][:3, 3]) < 0.005
    )
    assert status.found and status.size_ratio == pytest.approx(ratio, abs=0.02)
    assert ("larger" if ratio > 1 else "smaller") in status.reason


@pytest.mark.parametrize(("factor", "words"), [(0.1, "10 times as large as"), (10, "10 times as small as")])
def test_a_mesh_in_the_wrong_unit_gets_a_notice(runtime, factor, words):
    tracker = Tracker([prepare_object("bracket", BRACKET.mesh.scaled(factor))], OBJECTS_ALONE, runtime)
    poses = tracker.update(film(lambda _: [(BRACKET, on_desk(z=0.035))], 1)[0].frame)
    assert not poses.objects and poses.notices == [f"'bracket' is {words} its mesh; load the mesh with other --units"]


def test_the_status_says_why_an_object_is_not_found(runtime, model):
    (shot,) = film(lambda _: [(Solid(shapes.painted(BOX.mesh, (30, 60, 220))), on_desk())], 1)
    (status,) = Tracker([model("box")], OBJECTS_ALONE, runtime).update(shot.frame).searches
    assert (status.name, status.found, status.sought_ns) == ("box", False, shot.frame.main.time_ns)
    assert status.reason in ("the colour differs", "the print differs") and status.probability < 0.1
    far = replace(shot.frame.depth, pixels=np.full_like(shot.frame.depth.pixels, 4000))
    (status,) = Tracker([model("box")], OBJECTS_ALONE, runtime).update(shot.frame.with_image(far)).searches
    assert "out of range" in status.reason and not status.position


def test_no_more_copies_are_sought_than_were_announced(runtime, model, searches):
    settings = replace(OBJECTS_ALONE, hints=Hints(copies={"box": 1}))
    results = played(Tracker([model("box")], settings, runtime), two_boxes(2) * 5)
    assert {len(poses.objects) for poses in results} == {1} and sum(len(s.sought) for s, _ in searches) == 1


def test_objects_are_sought_only_in_the_workspace(runtime, model):
    settings = replace(OBJECTS_ALONE, hints=Hints(workspace=(0, 1, 2, 1, -1, 0)))
    (shot,) = two_boxes(2, 1)
    (found,) = Tracker([model("box")], settings, runtime).update(shot.frame).objects
    assert error_mm(found, shot, 1) < 3


@pytest.mark.parametrize(
    "hints", [{"copies": {"box": 0}}, {"workspace": (0, 0, 0, 1, 1)}, {"workspace": (0, 0, 0, 1, 0, np.nan)}]
)
def test_hints_that_cannot_hold_are_refused(hints):
    with pytest.raises(InputError, match=next(iter(hints))):
        Hints(**hints)


def test_a_doubtful_find_waits_for_later_frames(model):
    there, gone = (Polisher(Views(shots[0].frame).pixels, NO_CAPSULES) for shots in (two_boxes(1, 1), two_boxes(0, 1)))
    found = there.polish(model("box"), on_desk(-0.1))
    doubtful = replace(found, odds=found.odds._replace(alike=0.5))
    for later, confirmed in ((there, 1), (gone, 0)):
        doubts = Doubts()
        assert doubts.screened([found, doubtful]) == [found]
        assert len(doubts.confirmed(later, 0)) == confirmed and not doubts


def test_of_two_objects_that_fit_one_place_the_one_that_is_found_elsewhere_gives_way(model):
    box, twin = model("box"), replace(model("box"), name="twin")
    polisher, doubts = Polisher(Views(two_boxes(1, 1)[0].frame).pixels, NO_CAPSULES), Doubts()
    first, second = (polisher.polish(each, on_desk(-0.1)) for each in (box, twin))
    assert doubts.screened([first], [first, second]) == [] == doubts.confirmed(polisher, 0)
    later = [doubts.confirmed(replace(polisher, priors={box: -2.0}), seed) for seed in range(8)]
    assert [found.model for finds in later for found in finds] == [twin]


def test_the_command_line_takes_hints_and_gives_statuses_through_a_server(start_server, meshes, tmp_path):
    from posewire.sources.recording import Recorder
    from posewire.wire.frames import write_frame
    from posewire_client.v1.poses_pb2 import Poses

    with Recorder(take := tmp_path / "take.mcap") as recorder:
        for shot in two_boxes(2, 2):
            recorder.write(write_frame(shot.frame), shot.frame, Poses())
    server = start_server("--objects", meshes, "--units", "m")
    options = "track", take, "--out", tmp_path / "out", "--no-hands", "--searches", "--workspace", "0,-1,0,1,1,2"
    for where in (("--server", server.address), ("--objects", meshes, "--units", "m")):
        run_cli(*options, *where, "--copies", "box=1")
        last = read_lines(tmp_path / "out")[-1]
        assert [(found["name"], found["position"][0] > 0) for found in last["objects"]] == [("box", True)]
        assert {status["name"]: status["found"] for status in last["searches"]} == {
            n: n == "box" for n in desk.things()
        }
    assert "mug=2" in cli_error(*options, "--copies", "box")
    assert "'cup'" in cli_error(*options, "--copies", "cup=1")
