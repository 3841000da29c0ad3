"""Rebuild the palm and landmark networks from the weights in Google's mediapipe wheel.

    pip install tensorflow-cpu tf2onnx==1.17.0
    pip download --no-deps mediapipe==0.10.21
    python models/recipes/hand_networks.py mediapipe-0.10.21-*.whl

The int8 ranges are read from hand_landmarks_ranges.json; pass --calibrate VIDEO to measure them again.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import graph_rewrites as rewrites
import numpy as np
import onnx
import typer
from onnxruntime import quantization

from posewire.compiled import Array
from posewire.frames.view import ColorView
from posewire.hands.detect.landmarks import CROP_PX, LandmarkNetwork, crop_pixels
from posewire.hands.detect.palms import PalmDetector
from posewire.inference.manifest import record_model
from posewire.inference.runtime import Network, Runtime
from posewire.sources.video import read_video
from posewire.synthetic.hand_scenes import random_hand_stills
from posewire.training.graphs import store_as_half

PALM = ("palm_detection/palm_detection_full", "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54")
LANDMARKS = ("hand_landmark/hand_landmark_full", "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3")
RANGES = Path(__file__).with_name("hand_landmarks_ranges.json")
FLOAT_CONVOLUTIONS = 5  # the first layers carry the sub-pixel detail that int8 would lose


def convert(wheel: Path, source: tuple[str, str], python: str) -> onnx.ModelProto:
    weights = zipfile.ZipFile(wheel).read(f"mediapipe/modules/{source[0]}.tflite")
    if hashlib.sha256(weights).hexdigest() != source[1]:
        raise SystemExit(f"{source[0]} is not the expected file; use a mediapipe wheel from 0.10.5 to 0.10.21")
    with tempfile.TemporaryDirectory() as folder:
        tflite, converted = Path(folder, "model.tflite"), Path(folder, "model.onnx")
        tflite.write_bytes(weights)
        command = [
            python,
            "-m",
            "tf2onnx.convert",
            "--tflite",
            str(tflite),
            "--opset",
            "17",
            "--output",
            str(converted),
        ]
        subprocess.run(command, check=True, capture_output=True)
        return onnx.load(converted)


def save(model: onnx.ModelProto, path: Path, source: tuple[str, str]) -> None:
    compact = onnx.ModelProto.FromString(model.SerializeToString())
    store_as_half(compact.graph)
    onnx.checker.check_model(compact)
    onnx.save(compact, path)
    credit = f"Google, mediapipe 0.10.21: {source[0]}.tflite, sha256 {source[1]}"
    record_model(path, credit, "Apache-2.0", "models/recipes/hand_networks.py")


def calibration_crops(videos: list[Path], folder: Path) -> Iterator[Array]:
    """Hands from the videos and from the renderer, at several exposures."""
    runtime, rng = Runtime(folder, "cpu"), np.random.default_rng(0)
    palms, landmarks = PalmDetector(runtime), LandmarkNetwork(runtime)
    frames = [frame for video in videos for frame in read_video(video) if frame.sequence % 6 == 0]
    for view in (ColorView(frame.main) for frame in frames + [still.frame for still in random_hand_stills(80, seed=0)]):
        for crop in palms.detect(view):
            found = landmarks.look(view, crop)
            yield (crop_pixels(view, found.next_crop()) * np.float32(rng.uniform(0.5, 1.8))).clip(0, 1)


def measure_ranges(model: onnx.ModelProto, crops: Iterator[Array]) -> dict[str, list[float]]:
    probed = onnx.ModelProto.FromString(model.SerializeToString())
    names = [node.output[0] for node in probed.graph.node if node.op_type in ("Conv", "Clip", "Add")]
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    network = Network(probed.SerializeToString())
    extremes = np.array([[(values.min(), values.max()) for values in network.run(crop)] for crop in crops], float)
    lows, highs = np.quantile(extremes[..., 0], 0.1, axis=0), np.quantile(extremes[..., 1], 0.9, axis=0)
    return {name: [round(low, 4), round(high, 4)] for name, low, high in zip(names, lows, highs)}


class _OneBlankImage(quantization.CalibrationDataReader):
    """The quantiser insists on data, although every range that it would measure is given."""

    def __init__(self) -> None:
        self._inputs = iter([{"image": np.zeros((1, CROP_PX, CROP_PX, 3), np.float32)}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantise(model: onnx.ModelProto, ranges: dict[str, list[float]]) -> onnx.ModelProto:
    nodes = list(model.graph.node)
    first = [index for index, node in enumerate(nodes) if node.op_type == "Conv"][FLOAT_CONVOLUTIONS]
    clipped = {node.input[0]: node.output[0] for node in nodes if node.op_type == "Clip"}
    overrides = {
        name: [dict(zip(("rmin", "rmax"), map(np.float32, ranges[clipped.get(name, name)])))]
        for name in [nodes[first].input[0], *(node.output[0] for node in nodes[first:])]
        if name in ranges
    }
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            onnx.ModelProto.FromString(model.SerializeToString()),
            Path(folder, "int8.onnx"),
            _OneBlankImage(),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in nodes[first:] if node.op_type in ("Conv", "Clip", "Add")],
            extra_options={"TensorQuantOverrides": overrides},
        )
        return onnx.load(Path(folder, "int8.onnx"))


def main(
    wheel: Path,
    out: Path = Path(__file__).parents[1],
    calibrate: Annotated[list[Path] | None, typer.Option(help="A video of hands; may be repeated.")] = None,
    tf2onnx_python: Annotated[str, typer.Option(help="The interpreter that has tf2onnx.")] = sys.executable,
) -> None:
    palm = convert(wheel, PALM, tf2onnx_python)
    rewrites.shorten_names(palm.graph, ["image"], ["boxes", "logits"])
    rewrites.replace_prelu(palm.graph)
    rewrites.free_image_size(palm.graph)
    rewrites.free_batch(palm.graph)
    save(palm, out / "palm_detector.onnx", PALM)

    landmarks = convert(wheel, LANDMARKS, tf2onnx_python)
    rewrites.shorten_names(landmarks.graph, ["image"], ["landmarks", "presence", "right_handedness", "world"])
    print(f"Removed {rewrites.remove_dead_channels(landmarks.graph)} dead channels")
    rewrites.free_batch(landmarks.graph)
    save(landmarks, out / "hand_landmarks.onnx", LANDMARKS)
    if calibrate:
        (out / "hand_landmarks.int8.onnx").unlink(missing_ok=True)
        RANGES.write_text(json.dumps(measure_ranges(landmarks, calibration_crops(calibrate, out))) + "\n")
    save(quantise(landmarks, json.loads(RANGES.read_text())), out / "hand_landmarks.int8.onnx", LANDMARKS)


if __name__ == "__main__":
    typer.run(main)
