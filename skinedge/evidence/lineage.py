"""Every lesion that shaped a model: its own, its ancestors' and its teachers'."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from skinedge.artifacts.run import CASE_FILES, PARENT, RUN_FILE, TEACHERS, Case, Run, Split
from skinedge.data.dataset import Dataset
from skinedge.data.lesions.identity import Tie, ties_to
from skinedge.data.lesions.keypoints import can_match_keypoints, with_keypoints
from skinedge.support.console import some_of, warn, warn_once
from skinedge.support.errors import InputError
from skinedge.support.storage import own_file

SHAPING: tuple[Split, ...] = ("train", "val")

_MOST_LEFT_OUT = 0.25  # of the held-out images. More means that the teacher has another split
_WARNINGS: dict[Tie, str] = {
    "file": "trained or validated the model or its teacher: {}.",
    "copy": "are near copies of images that trained or validated the model or its teacher: {}.",
    "id": "have the lesion or patient id of images that trained or validated the model: {}.",
    "number": "have a short id that a lesion or patient in training has too, and count as seen: "
    "{}. If they are another hospital's, put its name before each id, as in north-17.",
}


def seen_groups(run: Run, dataset: Dataset) -> set[str]:
    """The lesions of `dataset` that trained or validated the model. It warns of each kind."""
    ties = seen_by(run, with_keypoints(dataset), *SHAPING)
    for tie, words in _WARNINGS.items():
        if names := [dataset.cases[index].image for index in sorted(ties) if ties[index] == tie]:
            warn(f"{len(names):,} of these images {words.format(some_of(names))}")
    return {dataset.cases[index].group for index in ties}


def seen_by(run: Run, cases: Sequence[Case], *splits: Split) -> dict[int, Tie]:
    """The positions of the `cases` whose lesions are in `splits` of `run` or of its lineage."""
    ties = ties_to([case for _, seen in _shaping(run, *splits) for case in seen], cases)
    # A run has settled for its own images whether an id is shared by chance.
    settled = {c.sha256 for c in run.cases(*SHAPING, "test") if c.split not in splits}
    return {i: tie for i, tie in ties.items() if tie != "number" or cases[i].sha256 not in settled}


def unseen_by_teachers(dataset: Dataset, teachers: Sequence[str]) -> Dataset:
    """What a teacher has memorised would reach the student, and flatter its scores."""
    for teacher in map(Run, teachers):
        val, test = dataset.only("val").cases, dataset.only("test").cases
        leaked = [val[index] for index in sorted(seen_by(teacher, val, "train"))]
        leaked += (test[index] for index in sorted(seen_by(teacher, test, *SHAPING)))
        found = (
            f"The teacher {teacher.folder} was trained on the lesions of {len(leaked):,} of this "
            f"run's validation and test images: {some_of(case.image for case in leaked)}."
        )
        none_left = any(side and set(side) <= set(leaked) for side in (val, test))
        if none_left or len(leaked) > _MOST_LEFT_OUT * (len(val) + len(test)):
            raise InputError(f"{found} Train it on the same data, with the same [split] settings.")
        if groups := {case.group for case in leaked}:
            warn(f"{found} Those lesions are left out.")
            kept = [c for c in dataset.cases if c.group not in groups or c.split == "train"]
            dataset = replace(dataset, cases=kept)
    return dataset


def keep_lineage(
    folder: Path, cases: Sequence[Case], parent: Run | None, teachers: Sequence[str]
) -> None:
    """Record in a new run what shaped its parent and teachers, so that it need not find them."""
    destination = folder
    for each in (parent, *parent.ancestors) if parent else ():
        destination /= PARENT
        destination.mkdir(exist_ok=True)
        for name in (RUN_FILE, *CASE_FILES):
            if (each.folder / name).is_file():
                shutil.copyfile(each.folder / name, destination / name)
        _keep_teachers(destination, each.cases(*SHAPING), _teachers_of(each))
    _keep_teachers(folder, [case for case in cases if case.split in SHAPING], map(Run, teachers))


def shaping_runs(run: Run) -> Iterator[Run]:
    """The records of `run`, its ancestors and all their teachers."""
    for each in (run, *run.ancestors):
        yield each
        for teacher in _teachers_of(each):
            yield from shaping_runs(teacher)


def _keep_teachers(folder: Path, own: Sequence[Case], teachers: Iterator[Run]) -> None:
    """Only the images that the student lacks, which are none if they share their data."""
    files = {case.sha256 for case in own}
    shutil.rmtree(folder / TEACHERS, ignore_errors=True)  # of a start that was killed
    records = (each for teacher in teachers for each in _shaping(teacher, *SHAPING))
    for number, (run, cases) in enumerate(records, 1):
        info = run.info.replaced(parent=None, settings=run.settings.replaced(teachers=()))
        more = [case for case in cases if case.sha256 not in files]
        Run.create(folder / TEACHERS / str(number), info, more)


def _shaping(run: Run, *splits: Split) -> Iterator[tuple[Run, list[Case]]]:
    """Each run of the lineage, with its cases of `splits`. Teachers give no test cases."""
    taught = [split for split in splits if split in SHAPING]
    own, warned = {each.folder for each in (run, *run.ancestors)}, False
    for each in shaping_runs(run) if taught else (run, *run.ancestors):
        wanted = splits if each.folder in own else taught
        try:
            cases = _with_keypoints(each, *wanted)
        except InputError:
            if not warned:  # one that goes without its images would add a line for each teacher
                warn_once(
                    f"{each.folder.resolve()} has neither its images nor their keypoints. It knows "
                    "them by their ids and fingerprints, so cropped and recoloured copies of them "
                    "go unseen."
                )
            cases, warned = each.cases(*wanted), True
        yield each, cases


def _teachers_of(run: Run) -> Iterator[Run]:
    if (kept := own_file(run.folder, TEACHERS)).is_dir():
        yield from (Run(own_file(kept, each.name)) for each in sorted(kept.glob("[0-9]*")))
        return
    for folder in map(Path, run.settings.teachers):
        # A run that was made later is not the teacher, though it lies in its place.
        if Run.exists(folder) and (teacher := Run(folder)).info.created < run.info.created:
            yield teacher
        else:
            warn(f"The teacher of {run.folder} is not at {folder}, so its images go unseen.")


def _with_keypoints(run: Run, *splits: Split) -> list[Case]:
    """They come from the images if the run has none."""
    cases = run.cases(*splits)
    if not (cases and can_match_keypoints()):
        return cases
    if (stored := run.keypoints) is not None:
        return [replace(case, keypoints=stored[case.sha256]) for case in cases]
    return with_keypoints(Dataset.of_run(run, *splits))
