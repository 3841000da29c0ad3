"""From PyTorch to ONNX, with a check that the two agree."""

import io
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from posewire.compiled import Array
from posewire.errors import PosewireError
from posewire.inference.runtime import Network
from posewire.training.graphs import round_to_half
from posewire.training.trainer import Task

TOLERANCE = 0.01  # of the largest output; the weights are rounded to 11 bits


def export(task: Task, network: torch.nn.Module) -> bytes:
    model = traced(task, network)
    round_to_half(model.graph)
    check_export(task, network, Network(model.SerializeToString()))
    return model.SerializeToString()


def quantise(task: Task, network: torch.nn.Module) -> bytes:
    """With int8 for all but the first and the last convolution, ranged on fresh samples."""
    model = traced(task, network)
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Relu", "Add", "Resize")]
    last = max(index for index, node in enumerate(layers) if node.op_type == "Conv")
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            path := Path(folder, "int8.onnx"),
            _Calibration(task),
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate a processor that lacks VNNI
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in layers[2:last]],
            extra_options={"CalibMovingAverage": True},
        )
        return path.read_bytes()


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, task: Task) -> None:
        images = task.images()
        self._batches = ({"image": np.concatenate(list(islice(images, 8)))} for _ in range(16))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def traced(task: Task, network: torch.nn.Module) -> onnx.ModelProto:
    image, free = torch.from_numpy(next(task.images())), {"image": {axis: f"axis_{axis}" for axis in task.free_axes}}
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but needs no more packages
        file = io.BytesIO()
        torch.onnx.export(
            network, (image,), file, input_names=["image"], dynamic_axes=free, opset_version=17, dynamo=False
        )
    return onnx.load_from_string(file.getvalue())


def check_export(task: Task, network: torch.nn.Module, exported: Network) -> None:
    image = next(task.images())
    with torch.no_grad():
        expected = network(torch.from_numpy(image)).numpy()
    difference = np.abs(exported.run(image)[0] - expected).max()
    if not difference < TOLERANCE * np.abs(expected).max():
        raise PosewireError(f"the exported network differs from PyTorch's by {difference:g}; try another PyTorch")
