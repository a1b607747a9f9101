"""Knowledge distillation: trained runs whose outputs a new run learns to repeat.

A large teacher's forward pass costs more than the student's whole step. So it answers once for each
unaltered training image, and that answer is the target for every augmented view of the image.
The teacher that a student is converted from is small, and can be asked about each view instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import Settings
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.data.overlap import overlap, seen_cases
from skinedge.model.checkpoints import load_checkpoint, save_checkpoint, trained_network
from skinedge.model.hardware import Hardware
from skinedge.model.network import Network, Outputs
from skinedge.statistics.classification import Floats
from skinedge.support.console import some_of, track, warn
from skinedge.support.errors import InputError
from skinedge.support.storage import cache_folder, sha256_of, sha256_of_lines
from skinedge.training.augmentation import resized
from skinedge.training.batches import Batch, Batches
from skinedge.training.initial import teacher_to_convert

_BATCH_SIZE = 32
_MOST_LEFT_OUT = 0.25  # of the held-out images. More means that the teacher has another split

Answers = dict[str, Tensor]  # a network's logits, embedding and features for each image


def wants_own_teacher(settings: Settings) -> bool:
    if settings.teacher.when == "never":
        return False
    if settings.teacher.has_own_backbone:
        # Random weights are not converted, and the leaky split's images are each run's own.
        if settings.model.weights == "none" or settings.split.leaky or teacher_to_convert(settings):
            return False
    elif settings.teachers:
        return False
    if settings.teacher.when == "always":
        return True
    # Whoever names other weights may be offline, or may want to learn from their data alone.
    is_plain = settings.model.weights == "pretrained" and not settings.split.leaky
    return is_plain and Hardware.choose(settings.training).device.type == "cuda"


@dataclass(frozen=True)
class LiveTeacher:
    """It sees the student's very views, so the student learns its function and not its memory."""

    network: Network
    hardware: Hardware
    class_order: Sequence[int]
    share: float = 1  # of the teachers' mean

    @classmethod
    def of(cls, run: Run, dataset: Dataset, hardware: Hardware, share: float) -> "LiveTeacher":
        network = hardware.place(trained_network(run)).eval()
        return cls(network, hardware, _class_order(run, dataset), share)

    def draw(self, batches: Batches, similarity: Floats, size: int, views: int) -> Batch:
        """The views are made at the teacher's size, where it knows most, and then reduced."""
        own_size = self.network.input_size
        batch = batches.draw(similarity, max(size, own_size), views)
        logits = _answer(self.network, resized(batch.pixels, own_size), self.hardware)[0]
        return batch._replace(
            pixels=resized(batch.pixels.clamp(0, 255), size),
            live_logits=self.share * logits[:, self.class_order],
        )


def teacher_targets(
    folders: Sequence[str],
    dataset: Dataset,
    embedding_size: int,
    hardware: Hardware,
    live: Run | None = None,
) -> Outputs:
    """For each training image, the teachers' mean logits and their features as an embedding.

    The mean lacks the part of the `live` teacher, which comes with each batch.
    """
    runs = [Run(folder) for folder in folders]
    orders = [_class_order(run, dataset) for run in runs]
    answers = [_stored_answers(run, dataset.only("train"), hardware) for run in runs]
    for each, order in zip(answers, orders, strict=True):
        each["logits"] = each["logits"][:, order]
    if live:
        answers[[run.folder for run in runs].index(live.folder)]["logits"].zero_()
    return targets_from(answers, embedding_size)


def targets_from(answers: Sequence[Answers], embedding_size: int) -> Outputs:
    logits = torch.stack([each["logits"] for each in answers]).mean(0)
    features = torch.cat([each["features"] for each in answers], dim=1)
    return Outputs(logits, principal_directions(features, embedding_size))


def anchor_targets(anchor: Network, dataset: Dataset, hardware: Hardware) -> Outputs:
    """What a network answered for each training image before it was adapted."""
    answers = answers_of(anchor, dataset.only("train"), hardware)
    return Outputs(answers["logits"], answers["embedding"])


def principal_directions(features: Tensor, size: int) -> Tensor:
    """Each row's first `size` principal components, at unit length, as an embedding has them."""
    # Standardised, or a few huge channels would be all that is kept.
    standard = ((features - features.mean(0)) / features.std(0).clamp(min=1e-6)).double()
    axes = torch.linalg.eigh(standard.T @ standard).eigenvectors.flip(1)[:, :size]
    # An axis may come with either sign, and a resumed run must get the same one.
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    components = functional.pad(standard @ axes, (0, size - axes.shape[1]))
    return functional.normalize(components).float()


def _stored_answers(teacher: Run, images: Dataset, hardware: Hardware) -> Answers:
    """Kept in the cache, for a resumed run and for the next student."""
    network = trained_network(teacher)
    hashes = [sha256_of(teacher.best_checkpoint), *(case.sha256 for case in images.cases)]
    path = cache_folder() / f"{sha256_of_lines(hashes)[:32]}.safetensors"
    if not path.is_file():
        save_checkpoint(path, {"answers": answers_of(network, images, hardware)}, {})
    return dict(load_checkpoint(path)[0]["answers"])


def answers_of(network: Network, images: Dataset, hardware: Hardware) -> Answers:
    """Without the logit adjustment, since the student adds its own."""
    pixels, network = cached_pixels(images, network.input_rule), hardware.place(network).eval()
    starts, rows = range(0, len(pixels), _BATCH_SIZE), []
    for start in track(starts, "Asking the teacher", len(starts)):
        batch = hardware.batch(pixels[start : start + _BATCH_SIZE])
        rows.append(_answer(network, batch, hardware))
    columns = (torch.cat(column).cpu() for column in zip(*rows, strict=True))
    return dict(zip(("logits", "embedding", "features"), columns, strict=True))


@torch.no_grad()
def _answer(network: Network, pixels: Tensor, hardware: Hardware) -> tuple[Tensor, Tensor, Tensor]:
    with hardware.autocast():
        features = network.trunk(network.normalise(pixels))
    logits, embedding, _ = network.branches(features.float())
    return logits, embedding, features.float().mean((2, 3))


def _class_order(teacher: Run, dataset: Dataset) -> list[int]:
    theirs = [entry.code for entry in teacher.info.classes]
    if lacking := [entry.code for entry in dataset.classes if entry.code not in theirs]:
        raise InputError(
            f"The teacher {teacher.folder} does not know {some_of(lacking)}. "
            "Train it on the same data as this run."
        )
    return [theirs.index(entry.code) for entry in dataset.classes]


def unseen_by_teachers(dataset: Dataset, folders: Sequence[str]) -> Dataset:
    """What a teacher has memorised would reach the student, and flatter its scores."""
    for teacher in map(Run, folders):
        held_out = [case for case in dataset.cases if case.split != "train"]
        leaked = overlap(seen_cases(teacher, "train"), held_out).certain
        names = some_of(held_out[index].image for index in sorted(leaked))
        found = (
            f"The teacher {teacher.folder} was trained on the lesions of {len(leaked):,} of this "
            f"run's validation and test images: {names}."
        )
        if len(leaked) > _MOST_LEFT_OUT * len(held_out):
            raise InputError(f"{found} Train it on the same data, with the same [split] settings.")
        if groups := {held_out[index].group for index in leaked}:
            warn(f"{found} Those lesions are left out.")
            kept = [
                case for case in dataset.cases if case.group not in groups or case.split == "train"
            ]
            dataset = replace(dataset, cases=kept)
    return dataset
