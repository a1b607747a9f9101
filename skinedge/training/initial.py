"""The weights that a run starts from."""

import numpy as np
import torch
from torch import nn

from skinedge.artifacts.settings import Settings
from skinedge.compression.conversion import converted
from skinedge.data.dataset import Dataset
from skinedge.hardware import CPU
from skinedge.model.backbone import Trunk, timm_model
from skinedge.model.network import Network
from skinedge.pictures.images import read_image

_IMAGES_TO_CONVERT_ON = 512


def initial_network(settings: Settings, images: Dataset, teacher: Network | None = None) -> Network:
    """For training on `images`. It starts from `teacher`, which has the same backbone."""
    torch.manual_seed(settings.seed)
    model = settings.model
    converts = model.integer_only and model.weights != "none"
    network = Network(model, len(images.classes), initial_weights=not (converts or teacher))
    if converts:
        _convert_into(network, teacher, settings, images)
    elif teacher and not model.integer_only:
        _take_branches(network, teacher)
        # The teacher's trunk may go on to a later stage.
        network.trunk.load_state_dict(teacher.trunk.state_dict(), strict=False)
    if model.head == "own":  # its logits stay as they were trained
        return network
    critical = torch.zeros(len(images.classes))
    critical[settings.parity.critical_indices(images.classes)] = 1
    network.adjust_logits(torch.from_numpy(images.labels).bincount(), critical, model)
    return network


def _convert_into(
    network: Network, teacher: Network | None, settings: Settings, training: Dataset
) -> None:
    model = settings.model
    plain = model.model_copy(update={"integer_only": False})
    if teacher:
        _take_branches(network, teacher)
    trunk = teacher.trunk if teacher else Trunk(plain, initial_weights=True)
    original = timm_model(plain, pretrained=False)
    original.load_state_dict(trunk.layers.state_dict(), strict=False)  # a trunk has no head
    paths = training.paths
    chosen = np.random.default_rng(settings.seed).permutation(len(paths))[:_IMAGES_TO_CONVERT_ON]
    pixels = np.stack([read_image(paths[index], model.input_rule) for index in chosen])
    images = network.normalise(CPU.batch(pixels))
    twin = converted(original, images, model.mlp_ratio, model.kernel_size)
    network.trunk.layers.load_state_dict(twin.state_dict(), strict=False)


def _take_branches(network: Network, teacher: Network) -> None:
    if _shapes(teacher.branches) == _shapes(network.branches):
        network.branches.load_state_dict(teacher.branches.state_dict())


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in module.state_dict().items()}
