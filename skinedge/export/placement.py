"""Adding and removing quantizer nodes, so that a runtime finds them where it expects them."""

import numpy as np
import onnx_ir as ir

from skinedge.export.graphs import (
    bias_of,
    constant,
    integer_weights,
    only_consumer,
    replace,
    source,
    store,
)
from skinedge.quantization.fake_quant import DOMAIN, OP_TYPE, QuantParams

# These only pick or move values, so their output has their input's quantization parameters.
_ONLY_MOVE_VALUES = ("MaxPool", "Pad", "Concat", "Slice", "Split", "Reshape", "Transpose", "Gather")


def drop_spare_quantizers(graph: ir.Graph, *, keep_needed: bool) -> None:
    for node in list(graph):
        params = QuantParams.of(node)
        if params and params.role == "spare" and not (keep_needed and _needed(node)):
            replace(graph, node)


def carry_quantizers(graph: ir.Graph) -> None:
    """Repeat a quantizer after pooling and the like, which lets them run on integers."""
    for node in [node for node in graph if node.op_type in _ONLY_MOVE_VALUES]:
        data_inputs = len(node.inputs) if node.op_type == "Concat" else 1
        params, *others = {QuantParams.of(source(node, index)) for index in range(data_inputs)}
        filled = node.op_type == "Pad" and len(node.inputs) > 2 and constant(node.inputs[2])
        if params is None or params.role == "weight" or others or filled:
            continue
        for output in node.outputs:
            uses = [use for use in output.uses() if QuantParams.of(use.node) is None]
            marker = ir.node(OP_TYPE, [output], params.attributes(), domain=DOMAIN)
            node.append(marker)
            for consumer, index in uses:
                consumer.replace_input_with(index, marker.outputs[0])


def drop_quantizers_before_residual_adds(graph: ir.Graph) -> None:
    """A convolution fuses with an add when the skip input is quantized and its output is not."""
    for add in [node for node in graph if node.op_type == "Add"]:
        markers = [source(add, index) for index in (0, 1)]
        if not all(map(QuantParams.of, markers)):
            continue
        for marker in markers:
            conv = source(marker)
            if marker and conv and conv.op_type == "Conv" and only_consumer(only_consumer(conv)):
                replace(graph, marker)
                break


def centre_rectified_ranges(graph: ir.Graph) -> None:
    """Give a ReLU's output all of int8, of which a symmetric range would leave half unused.

    The convolution before it subtracts 128 steps in its bias, and those after it add them back.
    The quantizer then saturates just where the ReLU did, which is no longer needed.
    """
    for relu in [node for node in graph if node.op_type == "Relu"]:
        writer, marker = source(relu), only_consumer(relu)
        params = QuantParams.of(marker)
        if not (writer and marker and params) or (params.lowest, params.highest) != (0, 255):
            continue
        readers = marker.outputs[0].consumers()
        if not (only_consumer(writer) and _has_bias(writer) and all(map(_undoes_offset, readers))):
            continue
        offset = 128 * params.scale[0]
        _add_to_bias(graph, writer, -offset)
        for reader in readers:
            integers, scale = integer_weights(source(reader, 1))
            _add_to_bias(graph, reader, offset * scale * integers.reshape(len(scale), -1).sum(1))
        for name, end in (("lowest", -128), ("highest", 127)):
            marker.attributes[name] = ir.AttrInt64(name, end)
        replace(graph, relu)


def _has_bias(node: ir.Node) -> bool:
    return node.op_type == "Conv" and bias_of(node) is not None


def _undoes_offset(node: ir.Node) -> bool:
    """Zeros at a padded border would lack the offset."""
    is_integer = _has_bias(node) and QuantParams.of(source(node, 1)) is not None
    return is_integer and not any(node.attributes.get_ints("pads", ()))


def _add_to_bias(graph: ir.Graph, conv: ir.Node, change: float | np.ndarray) -> None:
    bias = bias_of(conv)
    assert bias is not None
    conv.replace_input_with(2, store(graph, (bias + change).astype(bias.dtype)))


def _needed(spare: ir.Node) -> bool:
    """Whether an integer convolution before `spare` has no learned quantizer to write into."""
    before, after = source(spare), only_consumer(spare)
    if before is None or before.op_type != "Conv" or not QuantParams.of(source(before, 1)):
        return False
    params = QuantParams.of(only_consumer(after))
    if after is None or params is None or params.lowest != 0:
        return QuantParams.of(after) is None
    # An activation that clips no more than the quantizer does is folded away.
    if after.op_type == "Clip":
        low, high = map(constant, after.inputs[1:])
        return not (low == 0 and high is not None and params.highest * params.scale[0] <= high)
    return after.op_type != "Relu"
