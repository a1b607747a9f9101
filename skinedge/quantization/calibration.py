"""Placing NNCF's quantizers in the trunk and giving them their first ranges."""

import copy
import io
import logging
import sys
from collections.abc import Collection
from contextlib import redirect_stdout
from types import SimpleNamespace

import nncf
import numpy as np
import torch
from nncf.quantization.advanced_parameters import QuantizationParameters
from nncf.quantization.range_estimator import RangeEstimatorParametersSet
from nncf.torch.quantization import extensions, reference
from nncf.torch.quantization.layers import BaseQuantizer
from torch import Tensor, nn

from skinedge.console import is_silent, some_of
from skinedge.errors import InputError
from skinedge.images import Pixels
from skinedge.metrics.scores import Indices
from skinedge.model.folding import fold
from skinedge.model.hardware import CPU
from skinedge.model.network import Network
from skinedge.quantization.hooks import run_with_hooks
from skinedge.quantization.pixels import fold_normalisation
from skinedge.quantization.recipe import Recipe
from skinedge.quantization.rounding import round_with_compensation
from skinedge.quantization.sensitivity import convolutions

SMALLEST_STEP = 1e-12
_RANGE_ESTIMATORS = {
    "min-max": RangeEstimatorParametersSet.MINMAX,
    "mean-min-max": RangeEstimatorParametersSet.MEAN_MINMAX,
    "mean-quantile": RangeEstimatorParametersSet.MEAN_QUANTILE,
}


def calibration_set(labels: Indices, count: int, seed: int) -> Indices:
    """Take images from each class in turn, so that the rare ones shape the ranges too."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    turn = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        members = labels[shuffled] == label
        turn[members] = np.arange(members.sum())
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])


def calibrated(network: Network, images: Pixels, recipe: Recipe) -> Network:
    """A copy of `network` whose trunk simulates INT8. The branches stay in FP32."""
    _use_pytorch_kernels()
    nncf.set_log_level(logging.ERROR)
    network = copy.deepcopy(network).eval()
    fold(network.trunk.layers)
    signed_pixels = fold_normalisation(network)
    before = signed_pixels or nn.Identity()
    compensate = recipe.calibration.rounding == "compensated"
    layers = convolutions(network)
    if unknown := [name for name in recipe.float_layers if name not in layers]:
        raise InputError(
            f"float_layers names {some_of(unknown)}. Choose from {some_of(layers, limit=20)}."
        )
    samples = nncf.Dataset(images, lambda image: before(network.normalise(CPU.batch(image[None]))))
    ignored = _scope_of(recipe.float_layers, network.trunk, samples)
    parameters = nncf.AdvancedQuantizationParameters(
        overflow_fix=nncf.OverflowFix.ENABLE
        if recipe.weight_bits == 7
        else nncf.OverflowFix.DISABLE,
        disable_bias_correction=compensate,  # which corrects the biases itself
        activations_range_estimator_params=_RANGE_ESTIMATORS[recipe.calibration.range],
        # NNCF would give depthwise inputs a range per channel, which only OpenVINO can run.
        activations_quantization_params=QuantizationParameters(per_channel=False),
    )
    with redirect_stdout(io.StringIO() if is_silent() else sys.stderr):  # its progress bars
        trunk = nncf.quantize(
            network.trunk,
            samples,
            subset_size=len(images),
            preset=nncf.QuantizationPreset.PERFORMANCE,
            ignored_scope=ignored,
            advanced_parameters=parameters,
        )
    if signed_pixels:
        _fix_input_grid(trunk)
    network.add_module("trunk", nn.Sequential(before, trunk))
    if compensate:
        round_with_compensation(network, _weight_steps(network, images[0]), images)
    return network


def quantizers(module: nn.Module) -> dict[str, BaseQuantizer]:
    named = module.named_modules(remove_duplicate=False)
    return {name: each for name, each in named if isinstance(each, BaseQuantizer)}


@torch.no_grad()
def steps_of(quantizer: BaseQuantizer) -> Tensor:
    low, high = (end.flatten().double() for end in quantizer.get_input_low_input_high())
    steps: Tensor = (high - low) / (quantizer.levels - 1)
    return steps.clamp(min=SMALLEST_STEP)


def _weight_steps(network: Network, image: Pixels) -> dict[nn.Conv2d, Tensor]:
    """NNCF does not record whose weights a quantizer rounds, so watch what each is handed."""
    owners = {each.weight: each for each in network.modules() if isinstance(each, nn.Conv2d)}
    steps = {}

    def record(quantizer: BaseQuantizer, handed: Tensor, _: Tensor) -> None:
        if handed in owners:
            steps[owners[handed]] = steps_of(quantizer).float()

    run_with_hooks(network, image[None], quantizers(network).values(), record)
    return steps


def _scope_of(
    layers: Collection[str], trunk: nn.Module, samples: nncf.Dataset
) -> nncf.IgnoredScope:
    """NNCF numbers the convolutions of a traced model, so find each by its weights."""
    graph = nncf.build_graph(trunk, example_input=next(iter(samples.get_inference_data())))
    weights = (graph.get_node_by_name(f"layers.{name}.weight") for name in layers)
    return nncf.IgnoredScope([n.node_name for each in weights for n in graph.get_next_nodes(each)])


def _fix_input_grid(trunk: nn.Module) -> None:
    for name, quantizer in quantizers(trunk).items():
        if "hooks.images_" in name:
            quantizer.signed = True
            quantizer.scale.data.fill_(quantizer.level_high)
            quantizer.disable_gradients()


def _use_pytorch_kernels() -> None:
    """NNCF compiles its kernels on first use, which takes a minute and, on a GPU, needs nvcc.

    Its reference kernels do the same arithmetic in plain PyTorch.
    """
    kernels = SimpleNamespace(
        Quantize_forward=reference.torch_executor.forward,
        Quantize_backward=reference.torch_executor.backward,
    )
    extensions.QuantizedFunctionsCPU._loaded_namespace = kernels
    if torch.cuda.is_available():
        extensions.QuantizedFunctionsCUDA._loaded_namespace = kernels
