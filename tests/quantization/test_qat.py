"""Fake quantization, and training through it."""

import math
from types import SimpleNamespace

import pytest
import torch
from helpers import INTEGER_CONVNEXT, lifelike_network
from int8 import RECIPE, calibrated, recipe_with, spots
from nncf.torch.quantization.reference import torch_executor

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import preset_settings
from skinedge.data.dataset import Dataset
from skinedge.hardware import CPU
from skinedge.model.inference import predict
from skinedge.quantization.fake_quant import FakeQuantize, quantizers
from skinedge.quantization.qat import QatTrainer, fine_tune, qat_batch_size, qat_batches
from skinedge.statistics.classification import divergence

IMAGES = spots(32)


@pytest.mark.parametrize("backbone", ["convnext_atto", INTEGER_CONVNEXT])
def test_qat_mends_ranges_that_are_too_narrow(backbone):
    """It is scored on pictures that it never trains on."""
    teacher, unseen = lifelike_network(backbone, IMAGES, stage=1), IMAGES[:, :, ::-1].copy()
    student = calibrated(teacher, IMAGES)
    for each in quantizers(student).values():
        if each.scale.requires_grad:
            each.scale.data /= 2
    batch = SimpleNamespace(pixels=CPU.batch(IMAGES))
    batches = SimpleNamespace(hardware=CPU, per_epoch=40, seed=lambda _: None, draw=lambda _: batch)

    def distance():
        return divergence(*(predict(n, unseen, CPU)["probabilities"] for n in (teacher, student)))

    before = distance()
    assert list(fine_tune(student, teacher, batches, RECIPE)) == [1]
    assert distance() < before / 4


@pytest.mark.parametrize(("lowest", "highest"), [(0, 255), (-128, 127), (-9, 246)])
def test_fake_quantization_and_its_gradients_are_nncfs(lowest, highest):
    torch.manual_seed(0)
    values, gradient, scale = (3 * torch.randn(2000)).requires_grad_(), torch.randn(2000), 0.02
    ours = FakeQuantize("activation", torch.tensor([scale]), lowest, highest)
    rounded = ours(values)
    rounded.backward(gradient)
    bounds = values.detach(), torch.tensor([lowest * scale]), torch.tensor([255 * scale]), 256
    torch.testing.assert_close(rounded, torch_executor.forward(*bounds))
    for_values, _, _ = torch_executor.backward(gradient, *bounds, lowest, highest)
    torch.testing.assert_close(values.grad, for_values)
    # NNCF learns the range, so the scale's gradient is checked against PyTorch's own LSQ.
    learned = torch.tensor([scale], requires_grad=True)
    torch._fake_quantize_learnable_per_tensor_affine(
        values, learned, torch.tensor([-1.0 * lowest]), 0, 255
    ).backward(gradient)
    torch.testing.assert_close(ours.scale.grad, learned.grad, rtol=0.1, atol=0)


@pytest.mark.parametrize(
    ("rounding", "steps", "trains_weights"),
    [("compensated", 250, False), ("compensated", 2500, True), ("nearest", 250, True)],
)
def test_weights_are_trained_only_if_they_can_reach_another_integer(
    rounding, steps, trains_weights
):
    teacher = lifelike_network("test_resnet", IMAGES)
    recipe = recipe_with(calibration={"rounding": rounding})
    student = calibrated(teacher, IMAGES, recipe)
    conv = next(each for each in student.modules() if isinstance(each, torch.nn.Conv2d))
    weights, bias = conv.weight.clone(), conv.bias.clone()
    QatTrainer(student, teacher, recipe, steps).step(CPU.batch(IMAGES), progress=0.5)
    assert not torch.equal(conv.bias, bias)
    assert torch.equal(conv.weight, weights) != trains_weights


@pytest.mark.parametrize(("processes", "size"), [(1, 8), (3, 9), (16, 16)])
def test_qat_takes_small_batches_that_its_processes_can_share(
    processes, size, trained, monkeypatch
):
    run = Run(trained)
    monkeypatch.setattr("skinedge.support.distributed.size", lambda: processes)
    batches = qat_batches(Dataset.of_run(run, "train"), run, CPU)
    assert batches.per_epoch == math.ceil(len(run.cases("train")) / size)


@pytest.mark.parametrize(("preset", "size"), [("accurate", 8), ("edge", 32), ("tiny", 32)])
def test_an_integer_network_keeps_its_whole_batches(preset, size):
    assert qat_batch_size(preset_settings(preset)) == size
