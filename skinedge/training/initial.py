"""The weights that a run starts from."""

import numpy as np
import torch

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import ModelSettings, Settings
from skinedge.data.dataset import Dataset
from skinedge.model.backbone import Trunk, timm_model
from skinedge.model.checkpoints import trained_network
from skinedge.model.conversion import converted
from skinedge.model.hardware import CPU
from skinedge.model.network import Network
from skinedge.pictures.images import read_image
from skinedge.support.console import note

_IMAGES_TO_CONVERT_ON = 512


def initial_network(settings: Settings, dataset: Dataset) -> Network:
    """An integer-only trunk is converted from a teacher's of the same backbone, if there is one."""
    torch.manual_seed(settings.seed)
    model, class_count = settings.model, len(dataset.classes)
    if not model.integer_only or model.weights == "none":
        return Network(model, class_count, initial_weights=True)
    network = Network(model, class_count)
    plain = model.model_copy(update={"integer_only": False})
    trunk = _teachers_trunk(settings.teachers, plain) or Trunk(plain, initial_weights=True)
    original = timm_model(plain, pretrained=False)
    original.load_state_dict(trunk.layers.state_dict(), strict=False)  # a trunk has no head
    paths = dataset.only("train").paths
    chosen = np.random.default_rng(settings.seed).permutation(len(paths))[:_IMAGES_TO_CONVERT_ON]
    pixels = np.stack([read_image(paths[index], model.input_rule) for index in chosen])
    twin = converted(original, network.normalise(CPU.batch(pixels)))
    network.trunk.layers.load_state_dict(twin.state_dict(), strict=False)
    return network


def _teachers_trunk(teachers: tuple[str, ...], model: ModelSettings) -> Trunk | None:
    """It must be whole, and expect the same pixels. A file of weights that the user gave wins."""
    for run in map(Run, teachers if model.weights == "pretrained" else ()):
        theirs = run.settings.model
        alike = (theirs.backbone, theirs.normalisation) == (model.backbone, model.normalisation)
        if alike and theirs.stage in (-1, model.stage) and not theirs.integer_only:
            note(f"Starting from the trunk of {run.folder}")
            return trained_network(run).trunk
    return None
