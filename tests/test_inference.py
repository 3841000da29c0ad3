import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from posewire.errors import InputError, PosewireError
from posewire.frames.view import View
from posewire.hands.landmarks import Landmarks, crop_pixels
from posewire.inference.batching import Batcher
from posewire.inference.manifest import MANIFEST, SHIPPED_MODELS, read_model
from posewire.inference.runtime import Network, Runtime, cuda_problem
from posewire.objects.yolo import choose_proposer
from posewire.synthetic.hand_scenes import VGA
from posewire.tracking.tracker import Tracker, TrackerSettings


@pytest.fixture(scope="module")
def crops(shots):
    marks = (Landmarks(np.column_stack([VGA.project(shot.joints[0]), np.zeros(21)]), 1, 1) for shot in shots)
    return [crop_pixels(shot.frame.color.pixels, mark.next_crop()) for shot, mark in zip(shots[:12], marks)]


def test_every_shipped_model_is_credited_and_checked(tmp_path):
    entries = json.loads((SHIPPED_MODELS / MANIFEST).read_text())["models"]
    assert {path.name for path in SHIPPED_MODELS.glob("*.onnx")} < set(entries)
    assert all(read_model(SHIPPED_MODELS, name) and entry["licence"] == "Apache-2.0" for name, entry in entries.items())
    shutil.copy(SHIPPED_MODELS / MANIFEST, tmp_path)
    (tmp_path / "palm_detector.onnx").write_bytes(b"changed")
    with pytest.raises(InputError, match="sha256"):
        Runtime(tmp_path, "cpu").network("palm_detector")


def test_a_model_folder_may_replace_some_models_but_not_none(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.onnx"):
        Runtime(tmp_path, "cpu")
    shutil.copy(SHIPPED_MODELS / "palm_detector.onnx", tmp_path / "hand_landmarks.onnx")
    runtime = Runtime(tmp_path, "cpu")
    assert runtime.network("hand_landmarks").input.shape == runtime.network("palm_detector").input.shape


def test_int8_stays_within_a_pixel_of_float(runtime, crops):
    exact = Network(read_model(SHIPPED_MODELS, "hand_landmarks.onnx"))
    drift = [
        (runtime.network("hand_landmarks").run(crop)[0] - exact.run(crop)[0]).reshape(21, 3)[:, :2] for crop in crops
    ]
    assert 0 < np.linalg.norm(drift, axis=2).mean() < 1


def test_cuda_by_name_is_cuda_or_an_error():
    if cuda_problem() is None:
        assert Runtime(provider="cuda").network("hand_landmarks").provider == "cuda"
    else:
        assert Runtime().provider == "cpu"
        with pytest.raises(PosewireError, match="--provider cpu"):
            Runtime(provider="cuda")


def test_batched_and_bound_runs_give_each_feed_its_own_answer(crops):
    alone, batched = (
        Network(read_model(SHIPPED_MODELS, "hand_landmarks.onnx"), batched=flag) for flag in (False, True)
    )
    with ThreadPoolExecutor(6) as pool:
        for crop, outputs in zip(crops, pool.map(batched.run, crops)):
            assert np.allclose(outputs[0], alone.run(crop)[0], atol=1e-3)


def test_requests_that_arrive_during_a_run_share_the_next_and_its_failure():
    sizes, release = [], threading.Event()

    def run(batch):
        sizes.append(batch.shape)
        release.wait()
        return [1 / batch] if batch.all() else 1 / 0

    batcher = Batcher(run)
    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(batcher, np.ones((1, 2)))]
        time.sleep(0.2)
        results += [pool.submit(batcher, np.full((1, 2), n)) for n in (2, 4, 5)] + [
            pool.submit(batcher, np.zeros((1, 3)))
        ]
        time.sleep(0.2)
        release.set()
    assert sorted(sizes) == [(1, 2), (1, 3), (4, 2)] and [result.result()[0][0, 0] for result in results[:4]] == [
        1,
        0.5,
        0.25,
        0.2,
    ]
    assert isinstance(results[4].exception(), ZeroDivisionError)


def detector_of_one_box(path, layout, box):
    """A YOLO export in all but its weights: it always reports `box` as class 1, in a 320×320 letterbox."""
    (left, top), (right, bottom) = np.divide(box, 2)
    centred = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    row = {
        "v8": [*centred, 0, 0.9],
        "masks": [*centred, 0, 0.9, 1],
        "v5": [*centred, 0.9, 0, 1],
        "end to end": [left, top, right, bottom, 0.9, 1],
    }[layout]
    rows = np.zeros((1, 300, len(row)), np.float32)
    rows[0, 17] = row
    outputs = [rows.mT if layout in ("v8", "masks") else rows] + [np.ones((1, 1, 80, 80), np.float32)] * (
        layout == "masks"
    )
    nodes = [
        helper.make_node("Constant", [], [f"out{i}"], value=numpy_helper.from_array(value))
        for i, value in enumerate(outputs)
    ]
    described = [helper.make_tensor_value_info(f"out{i}", 1, value.shape) for i, value in enumerate(outputs)]
    graph = helper.make_graph(nodes, "yolo", [helper.make_tensor_value_info("images", 1, (1, 3, 320, 320))], described)
    detector = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(detector, {"names": "{0: 'person', 1: 'tin'}"})
    onnx.save(detector, path)
    return str(path)


@pytest.mark.parametrize("layout", ["v8", "masks", "v5", "end to end"])
def test_a_users_yolo_detector_decides_where_and_what_to_seek(runtime, model, shots, tmp_path, layout):
    places = np.argwhere(shots[0].labels == 1)[:, ::-1]
    path = detector_of_one_box(tmp_path / "yolo.onnx", layout, [places.min(axis=0), places.max(axis=0)])
    for mapping, expected in (("tin=can", ["can"]), ("1=box", [])):
        tracker = Tracker(
            [model("box"), model("can")],
            TrackerSettings(max_hands=0),
            runtime,
            choose_proposer(runtime, path, [mapping]),
        )
        assert [found.name for found in tracker.update(shots[0].frame).objects] == expected
    with pytest.raises(InputError, match="it has person, tin"):
        choose_proposer(runtime, path, ["cup=can"])


def test_the_shipped_detector_proposes_each_object_apart(runtime, shots):
    labels = choose_proposer(runtime, None).propose(View(shots[0].frame)).labels
    truth = shots[0].labels[
        np.ix_(*(np.linspace(0, big - 1, small).astype(int) for big, small in zip((480, 640), labels.shape)))
    ]
    chosen = [np.bincount(labels[truth == thing]).argmax() for thing in range(3)]
    assert len(set(chosen) - {0}) == 3 and all(
        (labels[truth == thing] == label).mean() > 0.7 for thing, label in enumerate(chosen)
    )
