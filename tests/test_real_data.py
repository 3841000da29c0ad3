"""Floors a little under the figures in docs/performance.md, scored by the independent scorer."""

import json
import subprocess
import sys

import numpy as np
import pytest

from posewire import Tracker, TrackerSettings, open_input
from support import SHARED, read_lines, run_cli


def score(*arguments):
    return json.loads(subprocess.check_output([sys.executable, SHARED / "tools/score.py", *arguments]))


def test_hands(data, tmp_path):
    scores = []
    for scene in sorted((data / "hands-rgbd/test").iterdir()):
        run_cli("track", scene, "--out", tmp_path / "out")
        scores.append(score("hands", scene, tmp_path / "out"))
    assert json.loads(run_cli("eval", "hands", scene, tmp_path / "out").stdout)["error_mm"] == pytest.approx(
        scores[-1]["error_mm"], abs=0.02
    )
    mean = {key: np.mean([entry[key] for entry in scores]) for key in scores[0]}
    assert mean["error_mm"] < 17.5 and mean["found_pct"] > 96 and mean["side_pct"] > 99 and mean["extra_hands"] == 0


@pytest.mark.parametrize(
    "scene", ["ycbv/test/000001", "ycbv/test/000049", "ycbv/test/000101", "visp/test/000001", "lmo/test/000006"]
)
def test_objects(data, tmp_path, scene):
    folder, models = data / scene, data / scene.split("/")[0] / "models"
    numbers = {
        label["obj_id"] for labels in json.loads((folder / "scene_gt.json").read_text()).values() for label in labels
    }
    options = [f"--objects={models}/obj_{number:06d}.ply" for number in numbers]
    is_still = len(list(folder.glob("rgb/*"))) == 1  # no later frame could confirm a doubtful find
    run_cli("track", folder, "--out", tmp_path / "out", *options, *["--stills"] * is_still)
    theirs, ours = (
        score("objects", folder, tmp_path / "out", models),
        json.loads(run_cli("eval", "objects", folder, tmp_path / "out").stdout),
    )
    # How soon ViSP's dragon, and a bowl that lies under a box, are found depends on the search's draws.
    recall_pct, auc_add = (85, 83) if "visp" in scene else (75, 70) if scene.endswith("49") else (95, 93)
    assert theirs["recall_pct"] >= recall_pct and theirs["ghosts"] == 0 and theirs["auc_add"] > auc_add
    assert ours["auc_add"] == pytest.approx(theirs["auc_add"], abs=0.2)
    assert not any(row["hands"] for row in read_lines(tmp_path / "out"))


@pytest.mark.parametrize(("name", "stills", "most"), [("mustard", False, 0), ("hands-depth", True, 1)])
def test_depth_takes_no_robot_and_no_head_for_a_hand(data, runtime, name, stills, most):
    tracker = Tracker(settings=TrackerSettings(stills=stills), runtime=runtime)
    frames = open_input(str(data / name / "test/000001"))
    assert max(len(tracker.update(frame.without(color=True)).hands) for frame in frames) == most


def test_a_loose_fist_grabs_and_does_not_pinch(data, runtime):
    tracker, frames = Tracker(runtime=runtime), open_input(str(data / "hands-close/test/000001"))
    hands = [tracker.update(frame).hands[0] for frame in frames]
    assert hands[4].grabbing and not any(hand.pinching for hand in hands)


def test_a_hand_that_depth_shows_edge_on_keeps_its_side(data, runtime):
    tracker, frames = Tracker(runtime=runtime), open_input(str(data / "hands-rgbd/test/000003"))
    assert {hand.side for frame in frames for hand in tracker.update(frame.without(color=True)).hands} == {"right"}


@pytest.mark.parametrize(("view", "folder"), [(1, "models"), (2, "plain-models")])
def test_a_block_and_a_bridge_are_found_and_not_taken_for_each_other(data, tmp_path, view, folder):
    scene, models = data / f"hands-rgbd/test/00000{view}", data / "hands-rgbd" / folder
    run_cli("track", scene, "--objects", models, "--out", tmp_path / "out")
    scores = score("points", scene, tmp_path / "out", models)
    assert scores["ghosts"] <= 2 and scores["found"] > 100  # a pose may coast for a frame or two as the hand takes it
