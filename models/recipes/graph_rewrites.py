"""Rewrites that make Google's hand networks faster without changing what they compute."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper

from posewire.training.graphs import store, weights_of

DEAD_WEIGHT = 1e-7  # too small to change a float32 result
BLOCK_CHANNELS = 16  # the width of the runtime's blocked layout


def remove_dead_channels(graph: onnx.GraphProto) -> int:
    """Drop expansion channels whose value does not depend on the image, and return how many there were.

    In an expand, depthwise, project block, a channel whose depthwise filter is zero is its clipped bias everywhere,
    which folds into the bias of whatever reads it.
    """
    weights, removed = weights_of(graph), 0
    producer = {node.output[0]: node for node in graph.node}
    for depthwise in graph.node:
        group = next((attribute for attribute in depthwise.attribute if attribute.name == "group"), None)
        if group is None or group.i == 1:
            continue
        filters, bias = (weights[name] for name in depthwise.input[1:])
        dead = np.abs(filters).max(axis=(1, 2, 3)) < DEAD_WEIGHT
        dead[np.flatnonzero(dead)[: dead.sum() % BLOCK_CHANNELS]] = False
        for reader in _weighted_readers(graph, depthwise):
            axis = 1 if reader.op_type == "Conv" else 0
            matrix = weights[reader.input[1]]
            folded = np.tensordot(matrix.compress(dead, axis), bias[dead].clip(0, 6), (axis, 0))
            weights[reader.input[2]] = weights[reader.input[2]] + folded.ravel()
            weights[reader.input[1]] = matrix.compress(~dead, axis)
        expand = producer[producer[depthwise.input[0]].input[0]]
        for name in [*expand.input[1:], *depthwise.input[1:]]:
            weights[name] = weights[name][~dead]
        group.i = int((~dead).sum())
        removed += int(dead.sum())
    store(graph, list(graph.node), weights)
    return removed


def _weighted_readers(graph: onnx.GraphProto, source: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The next layers with weights, past clipping and pooling."""
    for node in graph.node:
        if node.input[0] == source.output[0]:
            yield from [node] if node.op_type in ("Conv", "Gemm") else _weighted_readers(graph, node)


def replace_prelu(graph: onnx.GraphProto) -> None:
    """PRelu(x) = a·x + (1 − a)·Relu(x), with depthwise 1×1 convolutions, which keep the blocked layout."""
    weights, nodes = weights_of(graph), []
    for node in graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        source, out = node.input[0], node.output[0]
        slope = weights[node.input[1]].reshape(-1, 1, 1, 1)
        weights[f"{out}/a"], weights[f"{out}/b"] = slope, 1 - slope
        scale = {"group": len(slope), "kernel_shape": [1, 1]}
        nodes += [
            helper.make_node("Relu", [source], [f"{out}/relu"]),
            helper.make_node("Conv", [source, f"{out}/a"], [f"{out}/linear"], **scale),  # type: ignore[arg-type]
            helper.make_node("Conv", [f"{out}/relu", f"{out}/b"], [f"{out}/rest"], **scale),  # type: ignore[arg-type]
            helper.make_node("Add", [f"{out}/linear", f"{out}/rest"], [out]),
        ]
    store(graph, nodes, weights)


def free_batch(graph: onnx.GraphProto) -> None:
    for value in [*graph.input, *graph.output]:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    del graph.value_info[:]


def free_image_size(graph: onnx.GraphProto) -> None:
    """Let the palm detector take any sides that are multiples of 32, so that padding need not be searched."""
    weights = weights_of(graph) | {"twice": np.array([1, 1, 2, 2], np.float32)}
    for node in graph.node:
        if node.op_type == "Resize":
            node.input[1:] = ["", "twice"]
        elif node.op_type == "Reshape":
            weights[node.input[1]] = np.array([0, -1, weights[node.input[1]][-1]], np.int64)
    _, height, width, _ = graph.input[0].type.tensor_type.shape.dim
    height.dim_param, width.dim_param = "height", "width"
    for output in graph.output:
        output.type.tensor_type.shape.dim[1].dim_param = "anchors"
    store(graph, list(graph.node), weights)


def shorten_names(graph: onnx.GraphProto, inputs: list[str], outputs: list[str]) -> None:
    """Name everything by its position, so that the converter's long and varying names do not matter."""
    names = {"": ""} | {value.name: name for value, name in zip([*graph.input, *graph.output], inputs + outputs)}
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
        for tensors in (node.input, node.output):
            tensors[:] = [names.setdefault(name, f"t{len(names)}") for name in tensors]
    for value in [*graph.input, *graph.output]:
        value.name = names[value.name]
    weights = weights_of(graph)
    store(graph, list(graph.node), {new: weights[old] for old, new in names.items() if old in weights})
    graph.name, graph.doc_string = "posewire", ""
