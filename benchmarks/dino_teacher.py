"""Distillation for learning_trials.py: the trunk also learns to predict DINOv2's features."""

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn

from skinedge.console import track
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.training.learner import Learner

SIZE = 140
LOSS_WEIGHT = 2
TIMM_NAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention.query": "attn.qkv",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


class Teacher:
    lesions: Tensor  # of the batch that the learner takes next

    def __init__(self, training: Dataset, learner: Learner) -> None:
        features, groups = _features(training), torch.from_numpy(training.groups)
        features = (features - features.mean(0)) / features.std(0)
        self._targets = torch.stack([features[groups == each].mean(0) for each in groups.unique()])
        trunk = learner.network.trunk
        self._head = nn.Sequential(
            nn.BatchNorm1d(trunk.channels),
            nn.Linear(trunk.channels, 512),
            nn.GELU(),
            nn.Linear(512, features.shape[1]),
        )
        learner.optimizer.add_param_group({"params": self._head.parameters(), "peak_lr": 3e-3})
        trunk.register_forward_hook(lambda _, __, feature_map: self._add_gradient(feature_map))

    def _add_gradient(self, feature_map: Tensor) -> None:
        copy = feature_map.detach().requires_grad_()
        guess = self._head(copy.mean((2, 3)))
        (LOSS_WEIGHT * nn.functional.mse_loss(guess, self._targets[self.lesions])).backward()
        feature_map.register_hook(lambda gradient: gradient + copy.grad)


@torch.no_grad()
def _features(dataset: Dataset) -> Tensor:
    """Each image's class token and mean patch token."""
    model, pixels, found = _dinov2(), cached_pixels(dataset, SIZE), []
    mean, std = (255 * torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    starts = range(0, len(pixels), 8)
    for start in track(starts, "DINOv2", len(starts)):
        images = (torch.tensor(pixels[start : start + 8]) - mean) / std
        tokens = model.forward_features(images.permute(0, 3, 1, 2))
        found.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1))
    return torch.cat(found)


def _dinov2() -> nn.Module:
    stored, renamed = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors")), {}
    for name, tensor in stored.items():
        if ".query." in name:
            parts = [name.replace("query", part) for part in ("query", "key", "value")]
            tensor = torch.cat([stored[part] for part in parts])
        elif any(word in name for word in (".key.", ".value.", "mask_token")):
            continue
        for theirs, timms in TIMM_NAMES.items():
            name = name.replace(theirs, timms)
        renamed[name] = tensor
    model = timm.create_model("vit_small_patch14_dinov2", img_size=SIZE)
    model.load_state_dict(checkpoint_filter_fn(renamed, model))
    return model.eval()
