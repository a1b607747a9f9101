"""Work on a device other than the default, where a tensor left on the CPU is an error."""

import numpy as np
import pytest
import torch
from helpers import lifelike_network

from skinedge.artifacts.quantized import read_recipe
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import preset_settings
from skinedge.compression.folding import fold
from skinedge.data.dataset import Dataset, classes_of_strata
from skinedge.hardware import Hardware
from skinedge.model.checkpoints import trained_network
from skinedge.model.losses import Targets
from skinedge.model.network import Network
from skinedge.quantization.prepare import prepare
from skinedge.quantization.ptq.calibration import calibrate
from skinedge.quantization.qat import QatTrainer
from skinedge.training.batches import Batches
from skinedge.training.distillation import Teacher
from skinedge.training.learner import Learner

META = Hardware(torch.device("meta"))
IMAGES = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8)


class OneDevice(torch.overrides.TorchFunctionMode):
    """CUDA's rule, which the meta device does not hold every operation to."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        leaves = torch.utils._pytree.tree_leaves((args, kwargs))
        devices = {each.device for each in leaves if torch.is_tensor(each) and each.ndim}
        moves = ("copy_", "to", "__getitem__", "_has_compatible_shallow_copy_type", "__set__")
        assert len(devices) < 2 or func.__name__ in moves, func
        return func(*args, **(kwargs or {}))


@pytest.fixture(autouse=True)
def meta_in_place_of_a_gpu(monkeypatch):
    """It has no autocast and no fused optimizers of its own."""
    autocast = torch.autocast
    monkeypatch.setattr(
        torch, "autocast", lambda _, *given, **named: autocast("cpu", *given, **named)
    )
    for optimizer in (torch.optim.AdamW, torch.optim.Adam):
        monkeypatch.setattr(optimizer, "step", lambda *_: None)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_nfnet", "test_efficientnet"])
def test_folding(backbone):
    network = META.place(lifelike_network(backbone, IMAGES))
    with OneDevice():
        fold(network.trunk.layers)
        assert network(META.batch(IMAGES)).logits.shape == (4, 4)


@pytest.mark.parametrize("coarse", [False, True])
def test_a_taught_step_of_the_default_recipe(trained, coarse):
    changes = {"model": {"backbone": "test_convnext", "input_size": 32}}
    settings, data = (
        preset_settings("accurate").changed(changes),
        Dataset.of_run(Run(trained), "train"),
    )
    stored = Targets(*(torch.zeros(len(data), size, device=META.device) for size in (4, 128)))
    possible = torch.from_numpy(classes_of_strata(data.classes)) if coarse else None
    learner = Learner(Network(settings.model, 4), settings, META, len(data), possible)
    teacher = Teacher(META, stored, [META.place(Network(settings.model, 4)).eval()], 0.5)
    batches = Batches(data, settings, META)
    learner.begin_epoch()
    with OneDevice():
        for joint in (False, True):
            batch = teacher.teach(batches.draw(np.eye(4), 32, views=1 + joint), 32)
            assert learner.step(batch, 0, joint=joint).is_meta
    assert learner.network.branches.classify.weight.grad.is_meta


def test_fine_tuning_and_the_guard(trained, monkeypatch):
    teacher, recipe = trained_network(Run(trained)), read_recipe(None, None)
    images = np.ascontiguousarray(IMAGES[:, :32, :32])
    student = META.place(calibrate(prepare(teacher, images), images, recipe))
    groups = [{"params": list(student.parameters()), "peak_lr": 1}]
    monkeypatch.setattr("skinedge.quantization.qat._parameter_groups", lambda *_: groups)
    trainer = QatTrainer(student, META.place(teacher), recipe, steps=1)
    with OneDevice():
        assert trainer.step(META.batch(images), 0.5).is_meta  # so it read no value on the host
        assert student(META.batch(images)).unfamiliarity.is_meta
