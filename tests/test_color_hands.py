"""The small colour networks, and when they call on the referee."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from posewire.frames.frame import Image
from posewire.frames.view import ColorView
from posewire.frames.views import Views
from posewire.geometry.rigid import rigid
from posewire.hands.detect.detector import Candidate, HandDetector
from posewire.hands.detect.flow import PATCH_PX
from posewire.hands.detect.found import FoundHands
from posewire.hands.detect.landmarks import Crop, LandmarkNetwork, Landmarks, as_landmarks, separation
from posewire.hands.detect.palms import PalmDetector
from posewire.hands.detect.sighting import Sighting
from posewire.hands.detect.tracking_network import Patch, TrackingNetwork
from posewire.synthetic import desk
from posewire.synthetic import hand_scenes as scenes
from posewire.synthetic.hand_scenes import BACK_TO_CAMERA, OPEN, VGA, PosedHand, Staging, shoot
from posewire.tracking.poses import State
from posewire.tracking.tracker import Tracker
from support import joint_error_mm


@pytest.fixture(scope="module")
def wandering():
    return list(shoot(scenes.wandering_hand(11), 45))


@pytest.fixture
def referee_threads(monkeypatch):
    """The thread of each look by Google's landmark network."""
    threads, read = [], LandmarkNetwork.read

    def noted(network, cutout):
        threads.append(threading.current_thread())
        return read(network, cutout)

    monkeypatch.setattr(LandmarkNetwork, "read", noted)
    return threads


def true_landmarks(shot):
    return Landmarks(as_landmarks(VGA.projection, shot.joints[0]), 1.0, 0.5)


def in_grey(frame):
    grey = cv2.cvtColor(frame.color.pixels, cv2.COLOR_RGB2GRAY)
    return frame.with_image(replace(frame.color, pixels=np.dstack([grey] * 3)))


@pytest.mark.parametrize("side_px", [90.0, 300.0])
def test_a_patchs_places_are_where_the_image_shows_them(side_px):
    spot, rgb = np.array([[331.0, 222.0, 0.0]] * 21), np.zeros((VGA.height, VGA.width, 3), np.uint8)
    rgb[:] = 250 * np.exp(-((np.indices(rgb.shape[:2]).T - spot[0, 1::-1]) ** 2).sum(axis=2).T / 100)[..., None]
    hand = np.random.default_rng(0).uniform(-0.25, 0.25, (21, 3)) * side_px + (320, 230, 0)
    patch = Patch.around(ColorView(Image(rgb, VGA, 0)), hand)
    rows, columns = (np.indices(patch.grey.shape) + 0.5) * 2 / PATCH_PX - 1
    centre = [np.average(each, weights=patch.grey) for each in (columns, rows)]
    assert np.allclose(patch.places(spot)[0, :2], centre, atol=0.003)


def test_the_tracking_network_finds_landmarks_again_and_says_when_they_are_gone(runtime, wandering):
    network, empty = TrackingNetwork(runtime), next(shoot(lambda _: Staging(), 1))
    for before, after in zip(wandering[::8], wandering[2::8]):
        known, truth = true_landmarks(before), true_landmarks(after)
        patch = Patch.around(ColorView(before.frame.color), known.points)
        still, moved, gone = (
            network.follow(patch.grey, patch.own_places, ColorView(shot.frame.color), known.points)
            for shot in (before, after, empty)
        )
        assert separation(still.points, known.points) < 0.002
        assert separation(moved.points, truth.points) < min(0.06, 0.6 * known.separation(truth))
        assert moved.presence > 0.8 and still.mean_error < moved.mean_error < gone.mean_error / 3


def test_a_part_of_a_found_hand_is_no_candidate_for_another(wandering):
    found, hand = FoundHands(2), true_landmarks(wandering[0])
    found.add(Sighting(hand))
    x, y, side, angle = hand.next_crop()[:4]
    assert not found.is_clear_of(Crop(x + 0.2 * side, y, side / 2, angle + 2))
    assert found.is_clear_of(Crop(x + 0.5 * side, y, side, angle))


def test_clear_colour_that_shows_no_hand_overrules_depth_but_dim_colour_does_not(runtime, wandering):
    clear = next(shoot(lambda t: replace(desk.stage(t), hands=[]), 1, room=desk.room())).frame.color
    for divisor, count in ((1, 0), (6, 1)):
        frame = wandering[0].frame.with_image(replace(clear, pixels=clear.pixels // divisor))
        assert Views(frame).lit and len(Tracker(runtime=runtime).update(frame).hands) == count


@pytest.mark.parametrize(("skin", "change"), [((200, 150, 120), in_grey), ((70, 130, 220), lambda frame: frame)])
def test_a_grey_or_gloved_hand_is_found_soon_after_it_enters(runtime, skin, change):
    def stage(t):
        return Staging([PosedHand(rigid((0.1 - 0.2 * t, 0, 0.5)) @ BACK_TO_CAMERA, OPEN, skin=skin)] * (t > 0.35))

    tracker, shots = Tracker(runtime=runtime), list(shoot(stage, 24))
    results = [tracker.update(change(shot.frame.without(depth=True))).hands for shot in shots]
    assert not any(results[:11])
    assert [[(hand.side, hand.state) for hand in hands] for hands in results[14:]] == [[("right", State.TRACKED)]] * 10


def test_the_referee_mostly_rests_while_a_moving_camera_shows_no_hand(runtime, referee_threads):
    def stage(t):
        return replace(desk.stage(t), hands=[], world_from_camera=rigid((0.08 * np.sin(3 * t), 0, 0)))

    tracker = Tracker(runtime=runtime)
    first, *shots = shoot(stage, 30, room=desk.room())
    assert not tracker.update(first.frame).hands
    referee_threads.clear()
    assert not any(tracker.update(shot.frame).hands for shot in shots)
    assert len(referee_threads) <= 12


def test_live_the_referee_looks_beside_the_frame_path(runtime, wandering, referee_threads):
    errors = []
    with ThreadPoolExecutor(1) as worker:
        for tracker in (Tracker(runtime=runtime), Tracker(runtime=runtime, hand_worker=worker)):
            referee_threads.clear()
            joints = []
            for shot in wandering:
                color = replace(shot.frame.color, pixels=shot.frame.color.pixels.copy())
                joints += [hand.joints for hand in tracker.update(shot.frame.with_image(color)).hands]
                color.pixels[:] = 0  # the caller may reuse its buffer
                worker.submit(int).result()
            errors.append(joint_error_mm(np.array(joints), np.array([shot.joints[0] for shot in wandering])))
            assert 0 < len(referee_threads) < 0.7 * len(wandering)
    assert referee_threads.count(threading.current_thread()) < len(referee_threads) / 2
    assert errors[1] < errors[0] + 1.5


def test_live_a_hand_that_enters_is_sought_beside_the_frame_path(runtime, wandering, referee_threads):
    empty = list(shoot(lambda _: Staging(), 10, room=desk.room()))
    with ThreadPoolExecutor(1) as worker:
        tracker, counts = Tracker(runtime=runtime, hand_worker=worker), []
        for shot in empty + wandering[10:16]:
            color = replace(shot.frame.color, pixels=shot.frame.color.pixels.copy())
            counts.append(len(tracker.update(shot.frame.without(depth=True).with_image(color)).hands))
            color.pixels[:] = 0
            worker.submit(int).result()
            if len(counts) == 1:
                referee_threads.clear()
            elif not any(counts):
                assert threading.current_thread() not in referee_threads
    assert counts[:10] == [0] * 10 and counts[13:] == [1] * 3


def test_a_first_picture_finds_a_hand_that_the_detector_takes_to_lie_another_way(runtime, wandering, monkeypatch):
    crop = true_landmarks(wandering[0]).next_crop()
    monkeypatch.setattr(PalmDetector, "detect", lambda *_: [])
    monkeypatch.setattr(HandDetector, "detect", lambda *_: [Candidate(0.3, crop._replace(angle=crop.angle + 2.2))])
    assert len(Tracker(runtime=runtime).update(wandering[0].frame.without(depth=True)).hands) == 1


@pytest.mark.parametrize("fault", [None, MemoryError()])
def test_a_review_that_hangs_or_fails_is_made_up_for_in_line(runtime, wandering, referee_threads, fault):
    class Broken:
        def submit(self, *_):
            future = Future()
            if fault:
                future.set_exception(fault)
            return future

    tracker = Tracker(runtime=runtime, hand_worker=Broken())
    hands = [tracker.update(shot.frame).hands[0] for shot in wandering]
    assert len(referee_threads) > 2 and joint_error_mm(hands[-1].joints, wandering[-1].joints[0]) < 15
