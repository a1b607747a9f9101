"""The weights that a run starts from."""

import numpy as np
import torch

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import Settings
from skinedge.data.dataset import Dataset
from skinedge.model.backbone import Trunk, timm_model
from skinedge.model.checkpoints import trained_network
from skinedge.model.conversion import converted
from skinedge.model.hardware import CPU
from skinedge.model.network import Network
from skinedge.pictures.images import read_image
from skinedge.support.console import note

_IMAGES_TO_CONVERT_ON = 512


def initial_network(settings: Settings, dataset: Dataset, trunk: Trunk | None = None) -> Network:
    """An integer-only trunk is converted from `trunk`, a teacher's, or the pretrained one."""
    torch.manual_seed(settings.seed)
    model, class_count = settings.model, len(dataset.classes)
    if not model.integer_only or model.weights == "none":
        return Network(model, class_count, initial_weights=True)
    network = Network(model, class_count)
    plain = model.model_copy(update={"integer_only": False})
    if trunk is None and (teacher := teacher_to_convert(settings)):
        note(f"Starting from the trunk of {teacher.folder}")
        trunk = trained_network(teacher).trunk
    trunk = trunk or Trunk(plain, initial_weights=True)
    original = timm_model(plain, pretrained=False)
    original.load_state_dict(trunk.layers.state_dict(), strict=False)  # a trunk has no head
    paths = dataset.only("train").paths
    chosen = np.random.default_rng(settings.seed).permutation(len(paths))[:_IMAGES_TO_CONVERT_ON]
    pixels = np.stack([read_image(paths[index], model.input_rule) for index in chosen])
    twin = converted(original, network.normalise(CPU.batch(pixels)))
    network.trunk.layers.load_state_dict(twin.state_dict(), strict=False)
    return network


def teacher_to_convert(settings: Settings) -> Run | None:
    """One whose trunk is whole, and expects the same pixels. Weights that the user named win."""
    model = settings.model
    for run in map(Run, settings.teachers):
        theirs = run.settings.model
        alike = (theirs.backbone, theirs.normalisation) == (model.backbone, model.normalisation)
        whole = theirs.stage in (-1, model.stage) and not theirs.integer_only
        if alike and whole and model.weights in ("pretrained", theirs.weights):
            return run
    return None
