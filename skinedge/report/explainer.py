"""One run's account of its answer for an image."""

from dataclasses import dataclass
from pathlib import Path

from skinedge.images import Pixels, read_image
from skinedge.model.checkpoints import trained_network
from skinedge.model.hardware import CPU
from skinedge.model.inference import predict
from skinedge.report.maps import class_maps
from skinedge.report.neighbours import Neighbour, TrainingIndex
from skinedge.report.originals import Originals
from skinedge.report.pictures import map_pictures
from skinedge.run import Run

_PICTURE_SIZE = 320
_NEIGHBOUR_SIZE = 192


@dataclass(frozen=True)
class Explanation:
    probabilities: dict[str, float]  # by code, in the model's class order
    explained: str  # the code of the class that the maps are for
    image: Pixels
    maps: dict[str, Pixels]  # by title
    grad_cam_is_blank: bool  # no region counts towards the class
    neighbours: list[tuple[Neighbour, Pixels]]

    @property
    def answer(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)


class Explainer:
    def __init__(self, run: Run, originals: Originals, neighbours: int) -> None:
        run.require_trained()
        self._codes = [entry.code for entry in run.info.classes]
        self._network, self._originals = trained_network(run), originals
        self._count = neighbours
        self._index = TrainingIndex(run, self._network, originals.moved_to) if neighbours else None

    def explain(self, path: Path, class_index: int | None = None) -> Explanation:
        """For the class at `class_index`, or else for the likeliest."""
        pixels = read_image(path, self._network.input_size)
        outputs = predict(self._network, pixels[None], CPU)
        probabilities, embedding = outputs["probabilities"][0], outputs["embedding"][0]
        explained = int(probabilities.argmax()) if class_index is None else class_index
        maps, image = class_maps(self._network, pixels, explained), read_image(path, _PICTURE_SIZE)
        nearest = self._index.nearest(embedding, self._count) if self._index else []
        return Explanation(
            probabilities=dict(zip(self._codes, probabilities.tolist(), strict=True)),
            explained=self._codes[explained],
            image=image,
            maps=map_pictures(maps, image),
            grad_cam_is_blank=not maps.grad_cam.any(),
            neighbours=[(n, self._originals.read(n.case, _NEIGHBOUR_SIZE)) for n in nearest],
        )
