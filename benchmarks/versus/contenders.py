"""Each deployed model behind one interface, and its answers on the test split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rival_runtimes

from skinedge.bundle import Bundle
from skinedge.images import read_image
from skinedge.parallel import mapped
from skinedge.runtimes.runner import open_runner


@dataclass(frozen=True)
class Contender:
    files: list[Path]
    read: Callable[[Path], np.ndarray]
    answer: Callable[[np.ndarray], np.ndarray]
    command: list[str | Path]  # Python's arguments for one image, whose path goes last

    @classmethod
    def ours(cls, folder: Path) -> "Contender":
        bundle = Bundle.open(folder)
        runner = open_runner(bundle, threads=1)
        read = partial(read_image, size=bundle.manifest.input_rule)
        command = ["-m", "skinedge", "predict", folder]
        return cls(bundle.model_files, read, lambda x: runner(x)["probabilities"], command)

    @classmethod
    def rival(cls, path: Path, size: int) -> "Contender":
        return cls(
            [path, path.with_suffix(".bin")] if path.suffix == ".xml" else [path],
            lambda image: rival_runtimes.normalised(rival_runtimes.decoded(image, size)),
            rival_runtimes.load(path),
            [rival_runtimes.__file__, path, str(size)],
        )

    @property
    def size_mb(self) -> float:
        return sum(path.stat().st_size for path in self.files) / 1e6

    def from_file(self, image: Path) -> np.ndarray:
        return self.answer(self.read(image))

    def top_classes(self, images: list[Path], kept_in: Path) -> np.ndarray:
        """Kept, so that the test split is scored once for each model."""
        if not kept_in.exists():
            answers = mapped(self.from_file, images, kept_in.stem, threads=1)
            kept_in.parent.mkdir(exist_ok=True)
            np.save(kept_in, [each.argmax() for each in answers])
        return np.load(kept_in)
