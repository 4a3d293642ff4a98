"""Rewriting an ONNX graph to multiply in 8-bit integers.

ONNX Runtime's own dynamic quantiser takes one scale for a whole batch, so a score would depend on
its batch mates, and one extreme token would coarsen all the rest. Here each token has its scale.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_CONSTANTS = {
    "int8.last": np.array([-1]),
    "int8.tiny": np.float32(1e-12),
    "int8.top": np.float32(127),
    "int8.one": np.float32(1),
    "int8.middle": np.uint8(128),
}


def _to_integers(name: str) -> list[onnx.NodeProto]:
    node = helper.make_node
    return [
        node("Abs", [name], [f"{name}.size"]),
        node("ReduceMax", [f"{name}.size", "int8.last"], [f"{name}.most"]),
        node("Add", [f"{name}.most", "int8.tiny"], [f"{name}.scale"]),
        node("Div", ["int8.top", f"{name}.scale"], [f"{name}.factor"]),
        node("Mul", [name, f"{name}.factor"], [f"{name}.scaled"]),
        node("QuantizeLinear", [f"{name}.scaled", "int8.one", "int8.middle"], [f"{name}.bytes"]),
    ]


def _product(tokens: str, weights: str, out: str) -> list[onnx.NodeProto]:
    node = helper.make_node
    return [
        node(
            "MatMulIntegerToFloat",
            [f"{tokens}.bytes", f"{weights}.bytes", "int8.one", f"{weights}.scale", "int8.middle"],
            [f"{out}.sums"],
            domain="com.microsoft",
        ),
        node("Mul", [f"{out}.sums", f"{tokens}.scale"], [out]),
    ]


def quantise(model: onnx.ModelProto) -> None:
    """Changes every product of tokens and a stored matrix, in place."""
    graph = model.graph
    matrices = {
        each.name: each
        for each in graph.initializer
        if len(each.dims) == 2 and each.data_type == TensorProto.FLOAT
    }
    arrays, nodes, converted = dict(_CONSTANTS), [], set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        tokens, name = node.input
        if tokens not in converted:
            converted.add(tokens)
            nodes += _to_integers(tokens)
        nodes += _product(tokens, name, node.output[0])
        weights = numpy_helper.to_array(matrices[name])
        step = np.abs(weights).max(axis=0) / 127 + np.float32(1e-12)
        arrays[f"{name}.bytes"] = np.round(weights / step).astype(np.int8)
        arrays[f"{name}.scale"] = step / 127
    used = {name for node in nodes for name in node.input}
    stored = [each for each in graph.initializer if each.name in used]
    stored += [numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, stored))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
