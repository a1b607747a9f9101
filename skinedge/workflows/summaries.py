"""What `--json` writes for the commands whose Python functions return only paths."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ConfigDict

from skinedge.bundle import NOTICE, Bundle, Manifest, reference_bundle
from skinedge.classes import ClassTable
from skinedge.predictions import run_chance_warning
from skinedge.run import Run
from skinedge.settings import Settings
from skinedge.storage import Record
from skinedge.training.history import Epoch, best_epoch, read_history


class TrainingSummary(Record):
    model_config = ConfigDict(allow_inf_nan=True)  # a figure that validation cannot give is null

    format_version: int = 1
    notice: str = NOTICE
    run: Path
    images: dict[str, int]  # in each split
    classes: ClassTable
    settings: Settings
    checkpoint_sha256: str
    chance_warning: str | None
    kept: Epoch
    history: list[Epoch]

    @classmethod
    def of(cls, folder: Path) -> "TrainingSummary":
        run = Run(folder)
        history = read_history(run.history)
        return cls(
            run=folder,
            images={split: len(run.cases(split)) for split in ("train", "val", "test")},
            classes=run.info.classes,
            settings=run.settings,
            checkpoint_sha256=reference_bundle(run).manifest.checkpoint_sha256,
            chance_warning=run_chance_warning(run) or None,
            kept=best_epoch(history),
            history=history,
        )


class Exported(Record):
    bundle: str
    folder: Path
    size_mb: float
    model_sha256: str
    manifest: Manifest


class ExportSummary(Record):
    format_version: int = 1
    notice: str = NOTICE
    bundles: list[Exported]

    @classmethod
    def of(cls, folders: Sequence[Path]) -> "ExportSummary":
        return cls(bundles=[_exported(Bundle.open(folder)) for folder in folders])


def _exported(bundle: Bundle) -> Exported:
    return Exported(
        bundle=bundle.name,
        folder=bundle.folder,
        size_mb=bundle.size_mb,
        model_sha256=bundle.sha256,
        manifest=bundle.manifest,
    )
