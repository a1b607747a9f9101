"""Keeping a LayerNorm trunk's feature maps with their channels last, for TensorRT.

LayerNorm reads them so, and a 1x1 convolution is then a plain matrix product. With a transpose
between the two, TensorRT needs a second kernel for the norm.
"""

import math

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from skinedge.export.graphs import Chain, constant, only_consumer, replace, source, store
from skinedge.export.matrix_products import CHANNELS_FIRST, CHANNELS_LAST, patch_multiplied_by

_FEW_POSITIONS = 64
_ELEMENTWISE = ("Add", "Mul", "Div", "Erf", "Cast", "DequantizeLinear")


def use_channels_last(model: ir.Model) -> None:
    """Each transpose to channels first moves down the graph, until a layer needs that layout."""
    graph = model.graph
    if not any(node.op_type == "LayerNormalization" for node in graph):
        return
    for node in list(graph):
        if not any(_transposes(each, CHANNELS_FIRST) for each in node.predecessors()):
            continue
        if _can_go_channels_last(node):
            inputs = [_channels_last(graph, each, node) for each in node.inputs if each]
            moved = ir.node(node.op_type, inputs, node.attributes)
            back = Chain(graph, moved.outputs[0]).then("Transpose", perm=CHANNELS_FIRST)
            replace(graph, node, moved, *back.nodes)
        elif _gains_as_a_product(node):
            _write_as_product(graph, node)
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)


def _can_go_channels_last(node: ir.Node) -> bool:
    if node.op_type == "QuantizeLinear":  # nothing may come between the pair and a convolution
        return _gains_as_a_product(only_consumer(only_consumer(node)))
    maps = (each for each in node.inputs if each and each.shape and constant(each) is None)
    return node.op_type in _ELEMENTWISE and all(len(each.shape or ()) == 4 for each in maps)


def _gains_as_a_product(conv: ir.Node | None) -> bool:
    """A float convolution fuses with its residual add, but not on a very small feature map."""
    if conv is None or conv.op_type != "Conv":
        return False
    shape, is_quantized = conv.outputs[0].shape, source(conv, 1) is not None
    is_small = shape is not None and math.prod(shape.numpy()[2:]) <= _FEW_POSITIONS
    return patch_multiplied_by(conv) == (1, 1) and (is_quantized or is_small)


def _write_as_product(graph: ir.Graph, conv: ir.Node) -> None:
    features, weights, *bias = filter(None, conv.inputs)
    holder, index = (restore, 0) if (restore := weights.producer()) else (conv, 1)
    kernel = np.asarray(constant(holder.inputs[index]))
    holder.replace_input_with(index, stored := store(graph, kernel[..., 0, 0]))
    matrix = Chain(graph, weights if restore else stored).then("Transpose", perm=[1, 0])
    chain = Chain(graph, _channels_last(graph, features, conv)).then("MatMul", matrix.value)
    if bias:
        chain.then("Add", *bias)
    replace(graph, conv, *matrix.nodes, *chain.then("Transpose", perm=CHANNELS_FIRST).nodes)


def _channels_last(graph: ir.Graph, value: ir.Value, user: ir.Node) -> ir.Value:
    if (array := constant(value)) is not None:
        if array.ndim == 0:
            return value
        return store(graph, np.array(array, ndmin=4).transpose(CHANNELS_LAST).copy())
    if (maker := value.producer()) and _transposes(maker, CHANNELS_FIRST) and maker.inputs[0]:
        return maker.inputs[0]
    user.prepend(transpose := ir.node("Transpose", [value], {"perm": CHANNELS_LAST}))
    return transpose.outputs[0]


def _transposes(node: ir.Node, order: list[int]) -> bool:
    return node.op_type == "Transpose" and list(node.attributes.get_ints("perm", ())) == order
