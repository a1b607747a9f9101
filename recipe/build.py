"""Train the models that come with skinedge, and pack them. Run it again to continue.

Usage: python recipe/build.py ISIC2019 MILK10K WORK
"""

import skinedge  # noqa: I001  # first, since it turns off the other libraries' telemetry

import argparse
import shutil
from pathlib import Path

from skinedge.artifacts import pretrained
from skinedge.artifacts.bundle import reference_bundle
from skinedge.artifacts.run import RUN_FILE, TEACHERS, Origin, Run
from skinedge.export.origins import origins_of
from skinedge.model.checkpoints import trained_network
from skinedge.support.storage import overlaid, packaged_toml, read_toml, staged
from skinedge.workflows.request import Request
from skinedge.workflows.start import DataSource
from skinedge.workflows.train import finished_run

HERE = Path(__file__).parent
BUNDLE = "export/onnx-int8"
LARGE_TEACHERS = ("convnext-tiny", "dinov2")
# All else holds pictures, keypoints, patients' columns or the optimizer's state.
PUBLIC = (
    *(RUN_FILE, "split.csv", "files.csv", "history.csv", "card.json", "report.*"),
    *("checkpoints/best.safetensors", "reference/*", "quantized/*", f"{BUNDLE}/*"),
    *("verdicts/onnx-int8@*", "evaluations/*"),
    *(f"{TEACHERS}/*/{name}" for name in (RUN_FILE, "split.csv", "files.csv")),
)


def trained(source: DataSource, folder: Path, *teachers: Run) -> Run:
    """By the settings that are named as its `folder` is."""
    changes = read_toml(HERE / f"{folder.name}.toml")
    if only_teaches := folder.name in LARGE_TEACHERS:
        changes = overlaid(packaged_toml("teacher"), changes)
    changes["teachers"] = [str(each.folder.resolve()) for each in teachers]
    settings = Request(changes, None, folder.name).for_new_run()
    return finished_run(source, folder, settings, only_teaches=only_teaches)


def publish(run: Run) -> None:
    """Give it the data's credit and terms, and then an INT8 bundle that has been judged."""
    run.update(published=Origin.validated(read_toml(HERE / "terms.toml"), "terms.toml"))
    reference_bundle(run).update(origins=origins_of(run, trained_network(run).guard))
    if not run.quantized.is_dir():
        skinedge.quantize(run.folder)
    skinedge.export_bundles(run.folder, target="onnx", precision="int8")
    if not run.verdicts.is_dir():
        skinedge.benchmark(run.folder, target="onnx-int8")


def pack(run: Run, destination: Path) -> None:
    skinedge.evaluate(run.folder)
    skinedge.write_report(run.folder, images=False, card=HERE / "card.toml")
    with staged(destination) as draft:
        for file in (file for pattern in PUBLIC for file in run.folder.glob(pattern)):
            copy = draft / file.relative_to(run.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        for folder in (draft, *draft.glob(f"{TEACHERS}/*")):
            forget_places(Run(folder))


def forget_places(run: Run) -> None:
    first, *more = (folder.name for folder in run.recorded_folders)
    settings = run.settings.replaced(teachers=tuple(Path(t).name for t in run.settings.teachers))
    run.update(data=first, more_data=tuple(more), targets=(), settings=settings)


def main(data: list[Path], work: Path) -> None:
    source = DataSource(data)
    default, *large = (trained(source, work / name) for name in ("default", *LARGE_TEACHERS))
    accurate = trained(source, work / "accurate", default, *large)
    edge = trained(source, work / "edge", default)
    for run in (accurate, edge):
        publish(run)
    pack(Run(accurate.folder), pretrained.INSTALLED / pretrained.RUN)
    with staged(pretrained.INSTALLED / pretrained.EDGE) as draft:
        shutil.copytree(edge.folder / BUNDLE, draft)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs=2)
    parser.add_argument("work", type=Path)
    main(**vars(parser.parse_args()))
