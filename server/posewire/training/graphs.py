"""Editing the weights of ONNX graphs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from posewire.compiled import Array
from posewire.inference.runtime import WEIGHTS_FILE

LARGE = 256  # values


def weights_of(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def store(graph: onnx.GraphProto, nodes: list[onnx.NodeProto], weights: dict[str, Array]) -> None:
    used = {name for node in nodes for name in node.input}
    del graph.node[:], graph.initializer[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items() if name in used)


def store_as_half(graph: onnx.GraphProto) -> None:
    """Keep as float16 every large weight that it holds exactly; the runtime folds the casts when it loads."""
    weights, casts = weights_of(graph), []
    for name, value in list(weights.items()):
        if value.dtype == np.float32 and value.size > LARGE and (value.astype(np.float16) == value).all():
            weights[f"{name}/half"] = weights.pop(name).astype(np.float16)
            casts.append(helper.make_node("Cast", [f"{name}/half"], [name], to=onnx.TensorProto.FLOAT))
    store(graph, casts + list(graph.node), weights)


def round_to_half(graph: onnx.GraphProto) -> None:
    weights = weights_of(graph)
    for name in (name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]):
        weights[name] = weights[name].astype(np.float16).astype(np.float32)
    store(graph, list(graph.node), weights)
    store_as_half(graph)


def take_weights(graph: onnx.GraphProto) -> Array:
    """Every convolution's weights and bias in one float16 row, to which the graph is left referring."""
    weights, taken, casts, references = weights_of(graph), list[Array](), [], []
    for name in (name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]):
        value = weights.pop(name).astype("<f2")
        reference = numpy_helper.from_array(value, f"{name}/half")
        onnx.external_data_helper.set_external_data(reference, WEIGHTS_FILE, sum(v.nbytes for v in taken), value.nbytes)
        reference.ClearField("raw_data")
        references.append(reference)
        casts.append(helper.make_node("Cast", [reference.name], [name], to=onnx.TensorProto.FLOAT))
        taken.append(value.ravel())
    store(graph, casts + list(graph.node), weights)
    graph.initializer.extend(references)
    return np.concatenate(taken)
