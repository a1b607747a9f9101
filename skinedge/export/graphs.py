"""Small questions about an ONNX graph, and small edits to it."""

import itertools
from typing import Any

import numpy as np
import onnx_ir as ir

from skinedge.quantization.fake_quant import QuantParams
from skinedge.support.errors import WorkError


def constant(value: ir.Value | None) -> np.ndarray | None:
    tensor = ir.convenience.get_const_tensor(value) if value else None
    return None if tensor is None else tensor.numpy()


def input_size(graph: ir.Graph) -> int:
    shape = graph.inputs[0].shape
    assert shape is not None
    return shape.numpy()[1]


def is_stored(value: ir.Value | None) -> bool:
    return value is not None and value.is_initializer()


def source(node: ir.Node | None, index: int = 0) -> ir.Node | None:
    """The node that computes one of `node`'s inputs."""
    value = node.inputs[index] if node and index < len(node.inputs) else None
    return value.producer() if value else None


def only_consumer(node: ir.Node | None) -> ir.Node | None:
    consumers = node.outputs[0].consumers() if node else ()
    return consumers[0] if len(consumers) == 1 else None


def bias_of(conv: ir.Node) -> np.ndarray | None:
    return constant(conv.inputs[2]) if len(conv.inputs) > 2 else None


def integer_weights(marker: ir.Node | None) -> tuple[np.ndarray, np.ndarray]:
    """The int8 weights that a quantizer node stands for, and the scale of each output channel."""
    params, weights = QuantParams.of(marker), constant(marker.inputs[0]) if marker else None
    if params is None or weights is None:
        raise WorkError("This backbone computes its weights, so cannot be INT8. Try another.")
    scale = np.array(params.scale, np.float32)
    integers = np.round(weights / scale.reshape(-1, *[1] * (weights.ndim - 1)))
    return integers.clip(params.lowest, params.highest).astype(np.int8), scale


def store(graph: ir.Graph, array: np.ndarray) -> ir.Value:
    names = (f"quantization_{number}" for number in itertools.count(len(graph.initializers)))
    name = next(name for name in names if name not in graph.initializers)
    tensor = ir.tensor(array, name=name)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value


def replace(graph: ir.Graph, old: ir.Node, *new: ir.Node) -> None:
    """Put a chain of nodes in the place of `old`. With none, its first input passes through."""
    result = new[-1].outputs[0] if new else old.inputs[0]
    assert result is not None
    graph.insert_before(old, new)
    old.outputs[0].replace_all_uses_with(result)
    graph.remove(old, safe=True)


class Chain:
    """New nodes, each of which takes the first output of the one before."""

    def __init__(self, graph: ir.Graph, start: ir.Value) -> None:
        self.graph, self.value = graph, start
        self.nodes: list[ir.Node] = []

    def then(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> "Chain":
        """Inputs that are not yet values of the graph are stored in it."""
        others = [
            each if isinstance(each, ir.Value) else store(self.graph, np.array(each, order="C"))
            for each in inputs
        ]
        self.nodes.append(ir.node(op_type, [self.value, *others], attributes, num_outputs=outputs))
        self.value = self.nodes[-1].outputs[0]
        return self
