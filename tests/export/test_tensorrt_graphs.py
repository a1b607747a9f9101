from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx_ir as ir
import pytest
import torch
from helpers import INTEGER_CONVNEXT, lifelike_network, needs_no_gpu
from int8 import calibrated, recipe_with, spelled_for, spots

from skinedge import WorkError
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import preset_settings
from skinedge.export import tensorrt
from skinedge.export.graphs import constant, source, store
from skinedge.export.quantized_graph import quantized_graph
from skinedge.export.tensorrt_rules import broken_rules
from skinedge.export.tracing import float_graph
from skinedge.model.checkpoints import trained_network
from skinedge.model.network import Network
from skinedge.ood.detector import BUILT_IN, load_detector
from skinedge.ood.guard import Guard, PictureStatistics
from skinedge.quantization.fake_quant import QuantParams
from skinedge.runtimes.onnx import OnnxRunner
from skinedge.runtimes.tensorrt.library import installed_tensorrt
from skinedge.support.errors import UnavailableError


@pytest.fixture
def model(demo_run):
    return ir.load(demo_run / "export/tensorrt-int8/model.onnx")


def nodes(model, op_type):
    return [node for node in model.graph if node.op_type == op_type]


def test_residual_adds_take_a_bare_convolution_and_a_quantized_skip(model):
    feeding = [[source(add, 0), source(add, 1)] for add in nodes(model, "Add")]
    # The guard has one too, after a square root.
    residual = [sorted(n.op_type for n in pair) for pair in feeding if all(pair)]
    assert [each for each in residual if "Sqrt" not in each] == [["Conv", "DequantizeLinear"]] * 3


def test_convolutions_have_quantized_inputs_and_float_biases(model):
    for conv in nodes(model, "Conv"):
        assert source(conv, 0).op_type == source(conv, 1).op_type == "DequantizeLinear"
        assert constant(conv.inputs[2]).dtype == np.float32


def test_ranges_are_the_ones_that_fine_tuning_learned(model, demo_run):
    found = filter(None, map(QuantParams.of, ir.load(demo_run / "quantized/graph.onnx").graph))
    learned = np.array(
        [params.highest * params.scale[0] for params in found if params.role == "activation"]
    )
    for quantize in nodes(model, "QuantizeLinear"):
        assert np.isclose(learned, 127 * constant(quantize.inputs[1])).any()


def test_rectified_values_keep_all_eight_bits_where_no_border_is_padded(tmp_path):
    """ONNX Runtime's unsigned grid is the oracle, since it is the one that QAT trained on."""
    images = spots(32)
    graph = quantized_graph(calibrated(lifelike_network(INTEGER_CONVNEXT, images), images), images)
    unsigned, found = replace(tensorrt.DIALECT, activations="unsigned"), []
    for dialect in (unsigned, tensorrt.DIALECT):
        model = spelled_for(SimpleNamespace(DIALECT=dialect), graph)
        ir.save(model, tmp_path / "model.onnx")
        runner = OnnxRunner(tmp_path / "model.onnx", 1, as_written=True)
        found.append((len(nodes(model, "Relu")), [runner(each)["embedding"] for each in images]))
    (before, expected), (after, embeddings) = found
    assert before > after == 0
    # A sum in another order may round the odd value to the next integer.
    assert np.median(np.abs(np.subtract(embeddings, expected))) < 1e-6


def uint8_activation(model):
    nodes(model, "QuantizeLinear")[1].replace_input_with(
        2, store(model.graph, np.array(0, np.uint8))
    )


def shifted_activation(model):
    nodes(model, "QuantizeLinear")[1].replace_input_with(
        2, store(model.graph, np.array(3, np.int8))
    )


def scales_on_axis_1(model):
    source(nodes(model, "Conv")[1], 1).attributes["axis"] = ir.AttrInt64("axis", 1)


def half_precision_head(model):
    nodes(model, "Sqrt")[0].outputs[0].dtype = ir.DataType.FLOAT16


@pytest.mark.parametrize(
    ("harm", "rule"),
    [
        (uint8_activation, "must be int8"),
        (shifted_activation, "zero points must be 0"),
        (scales_on_axis_1, "axis 0"),
        (half_precision_head, "FP32"),
    ],
)
def test_graph_that_breaks_a_rule_is_not_written(model, harm, rule, tmp_path):
    assert not list(broken_rules(model.graph))
    harm(model)
    with pytest.raises(WorkError, match=rule):
        tensorrt.write(model, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def library():
    try:
        return installed_tensorrt()
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("preset", "precision"), [("accurate", "fp16"), ("accurate", "int8"), ("edge", "int8")]
)
def test_nvidias_own_builder_makes_an_engine_of_a_shipped_network(
    library, preset, precision, demo_run, tmp_path, capfd
):
    network = Network(preset_settings(preset).model, 8).eval()
    guard = trained_network(Run(demo_run)).guard.tensors
    guard["side"] = torch.tensor([PictureStatistics(network.input_size).side])
    for kind, path in BUILT_IN.items():
        guard |= {f"{kind}_{number}": each for number, each in enumerate(load_detector(path))}
    network.guard, images = Guard(network.input_size, guard), spots(network.input_size)[:1]
    if precision == "int8":
        simulated = calibrated(network, images, recipe_with(calibration={"rounding": "nearest"}))
        model = spelled_for(tensorrt, quantized_graph(simulated, images))
    else:
        model = float_graph(network, torch.float16)
    tensorrt.write(model, tmp_path)
    engine = library.build(tmp_path / "model.onnx")
    assert len(engine) > 0.5 * (tmp_path / "model.onnx").stat().st_size
    assert "uint8" not in capfd.readouterr().err.lower()
    # TensorRT 10.13 miscompiles two products of one activation.
    factors = [each.inputs[0] for each in nodes(model, "MatMul") + nodes(model, "Gemm")]
    assert max(Counter(each for each in factors if each.const_value is None).values()) == 1
    for conv in nodes(model, "Conv"):
        assert source(conv, 1) is None or source(conv).op_type == "DequantizeLinear"


def test_nvidias_own_builder_makes_an_fp32_engine(library, demo_run):
    assert len(library.build(model := demo_run / "export/tensorrt-fp32/model.onnx")) > (
        0.5 * model.stat().st_size
    )


def test_channels_last_changes_no_output(tmp_path):
    images = spots(64)
    model, found = float_graph(lifelike_network("convnext_atto", images, stage=2)), []
    for write in (lambda *_: ir.save(model, tmp_path / "model.onnx"), tensorrt.write):
        write(model, tmp_path)
        outputs = OnnxRunner(tmp_path / "model.onnx", 1, as_written=True)(images[0])
        found.append((len(nodes(model, "Conv")), outputs["embedding"]))
    (before, expected), (after, embedding) = found
    assert before - after == 16  # of the eight blocks whose maps are 8 x 8 or smaller
    np.testing.assert_allclose(embedding, expected, atol=1e-5)


def test_real_parser_errors_come_through_in_words(library, demo_run):
    with pytest.raises(WorkError, match=r"could not read .*QuantizeLinear|DequantizeLinear"):
        library.build(demo_run / "export/onnx-int8/model.onnx")


@needs_no_gpu
def test_export_without_a_gpu_says_that_it_built_no_engine(demo):
    lines = [line for line in demo[1].stderr.splitlines() if line.startswith("tensorrt-")]
    assert [line for line in lines if "No engine was built" in line][2].startswith("tensorrt-int8")
