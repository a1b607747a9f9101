"""A ConvNeXt keeps what it knew when BatchNorm and ReLU replace LayerNorm and GELU."""

import copy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import skinedge
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import preset_settings
from skinedge.compression.conversion import _best_relus, _fit_convolution, converted, swap_layers
from skinedge.data.dataset import Dataset
from skinedge.hardware import CPU
from skinedge.model.network import Network
from skinedge.pictures.images import read_image
from skinedge.quantization.prepare import stays_in_integers
from skinedge.training.distillation import Teacher
from skinedge.training.initial import initial_network
from skinedge.training.trainer import Trainer
from skinedge.workflows.request import Request, teacher_settings
from skinedge.workflows.teachers import starting_network, teacher_network, wants_own_teacher


def awake_convnext(**options):
    """Its blocks start switched off, and its units near zero, where GELU is almost straight."""
    torch.manual_seed(0)
    network = timm.create_model("convnext_atto", ls_init_value=0.5, **options).eval()
    for name, parameter in network.named_parameters():
        if name.endswith("fc1.bias"):
            nn.init.uniform_(parameter, -2, 0)
        elif parameter.ndim == 4:
            nn.init.kaiming_normal_(parameter)
    return network


def unexplained(found, wanted):
    return ((found - wanted).square().mean() / wanted.var((0, 2, 3)).mean()).item()


@pytest.mark.parametrize("preset", ["edge", "tiny"])
def test_fast_presets_need_no_floats(preset):
    assert stays_in_integers(Network(preset_settings(preset).model, 2).eval())


@torch.no_grad()
@pytest.mark.parametrize(("shape", "most_error"), [((4, 7), 0.2), ((2, 5), 0.3)])
def test_converted_network_gives_the_originals_features_for_other_pictures(
    small_images, shape, most_error
):
    pixels = np.stack([read_image(path, 64) for path in sorted(small_images.iterdir())])
    images = CPU.batch(pixels) / 64 - 2
    original = awake_convnext(depths=(1, 1, 2, 1), dims=(16, 16, 24, 32))
    swapped = copy.deepcopy(original)
    swap_layers(swapped, *shape)
    twin, wanted = converted(original, images[::2], *shape), original.forward_features(images[1::2])
    assert not any(isinstance(each, nn.LayerNorm | nn.GELU) for each in twin.modules())
    assert [p.shape for p in twin.parameters()] == [p.shape for p in swapped.parameters()]
    error = unexplained(twin.forward_features(images[1::2]), wanted)
    assert (
        error
        < most_error
        < 0.5
        < unexplained(swapped.eval().forward_features(images[1::2]), wanted)
    )


@torch.no_grad()
@pytest.mark.parametrize("stride", [1, 2])
def test_regression_recovers_a_known_convolution(stride):
    torch.manual_seed(0)
    known, fitted = (nn.Conv2d(3, 5, stride, stride) for _ in range(2))
    inputs = torch.randn(70, 3, 16, 16) + 2
    _fit_convolution(fitted, nn.Identity(), inputs, known(inputs))
    torch.testing.assert_close(fitted.state_dict(), known.state_dict(), atol=0.01, rtol=0)


def test_knee_and_slope_of_a_known_relu_are_found():
    inputs = torch.randn(8, 2, 16, 16, generator=torch.Generator().manual_seed(0)) - 1
    knees, slopes = torch.tensor([-1.5, 0.25]), torch.tensor([-0.2, 2.0])
    wanted = (inputs - knees.view(2, 1, 1)).relu() * slopes.view(2, 1, 1) + 3
    torch.testing.assert_close(_best_relus(inputs, wanted), (knees, slopes), atol=0.01, rtol=0)


def test_other_backbones_are_not_converted_in_silence():
    request = Request.of(None, None).setting({"preset": "edge", "model.backbone": "test_resnet"})
    assert not request.for_new_run().model.integer_only
    with pytest.raises(skinedge.InputError, match="converts only convnext_atto"):
        request.setting({"model.integer_only": True}).for_new_run()
    with pytest.raises(skinedge.InputError, match=r"need model\.integer_only"):
        request.setting({"model.mlp_ratio": 2}).for_new_run()


@pytest.mark.parametrize("preset", ["edge", "tiny"])
def test_fast_presets_are_taught_by_the_default(preset):
    student = Request.of(None, None).setting({"preset": preset}).for_new_run()
    assert wants_own_teacher(student)
    untaught_and_smaller = {"teacher": {"when": "never"}, "model": {"input_size": 160}}
    assert teacher_settings(student) == preset_settings("accurate").changed(untaught_and_smaller)


@pytest.mark.parametrize(
    "change",
    [{"model.weights": "none"}, {"split.method": "paper"}, {"model.backbone": "resnet10t"}],
)
def test_no_teacher_is_trained_where_none_could_be_converted(change):
    request = Request.of(None, None).setting({"preset": "edge", "training.device": "cpu", **change})
    assert not wants_own_teacher(request.for_new_run())


@pytest.mark.slow
def test_student_starts_from_its_own_teacher_after_an_interruption(
    cli, small_data, trained, monkeypatch, checkpoints_only
):
    save_file(awake_convnext().state_dict(), "atto.safetensors")
    Path("small.toml").write_text("model.input_size = 32\nteacher = {input_size = 32, epochs = 1}")
    train = "train", small_data, "--preset", "edge", "--config", "small.toml", "--epochs", 1
    train += "--weights", "atto.safetensors", "--teacher", trained
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_epoch", mock.Mock(side_effect=KeyboardInterrupt))
        assert cli(*train).code == 130
    with mock.patch.object(Teacher, "teach", autospec=True, side_effect=Teacher.teach) as ask:
        assert cli(*train, "--resume").code == 0
    asked = (call.args[0] for call in ask.call_args_list)
    assert {each.live_share for each in asked if each.live} == {0.5}
    student, teacher = map(Run, sorted(Path("runs").resolve().iterdir()))
    assert student.settings.teachers == (str(trained), str(teacher.folder))
    assert not wants_own_teacher(student.settings)
    assert cli(*train, "--resume").code == 0

    images, name = Dataset.of_run(student, "train"), "stages.1.blocks.0.conv_dw.bias"
    original = teacher_network(teacher, images.classes)

    def started_from(weights, preset="edge"):
        """The network, and a bias from before pruning refitted it."""
        changes = {
            "preset": preset,
            "teachers": student.settings.teachers,
            "model.weights": weights,
        }
        settings = Request.of("small.toml", 1).setting(changes).for_new_run()
        calls = []

        def convert(start, *more):
            calls.append((start, converted(start, *more)))
            return calls[0][1]

        monkeypatch.setattr("skinedge.training.initial.converted", convert)
        network = initial_network(settings, images, starting_network(settings, images.classes))
        ((start, twin),) = calls
        assert torch.equal(network.trunk.layers.get_parameter(name), twin.get_parameter(name))
        return network, start.get_parameter(name)

    for weights, preset in (("atto.safetensors", "edge"), ("pretrained", "tiny")):
        network, start = started_from(weights, preset)
        assert torch.equal(start, original.trunk.layers.get_parameter(name))
        heads = (each.branches.classify.weight for each in (network, original))
        assert torch.equal(*heads) == (preset == "edge")
    other = load_file("atto.safetensors") | {name: start.detach() + 1}
    save_file(other, "other.safetensors")
    assert torch.equal(started_from("other.safetensors")[1], other[name])
