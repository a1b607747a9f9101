"""The train command."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skinedge.artifacts.run import Folders, Run, new_run_folder
from skinedge.artifacts.settings import ADOPTED, Settings
from skinedge.artifacts.tensor_files import load_checkpoint, save_checkpoint
from skinedge.data.dataset import Dataset
from skinedge.data.options import Labels
from skinedge.evidence.lineage import unseen_by_teachers
from skinedge.evidence.reference import run_chance_warning, scorable, stored_outputs
from skinedge.export.reference import write_reference
from skinedge.hardware import Hardware
from skinedge.model.network import Network
from skinedge.statistics.significance import too_few_to_judge
from skinedge.support import distributed
from skinedge.support.console import note, warn
from skinedge.support.errors import InputError
from skinedge.support.storage import StrPath
from skinedge.training.batches import Batches
from skinedge.training.history import Epoch, best_epoch, write_history
from skinedge.training.initial import initial_network
from skinedge.training.leaky_split import leaky_dataset
from skinedge.training.review import write_review
from skinedge.training.time_left import finishing, followed_by, training
from skinedge.training.trainer import Trainer
from skinedge.workflows.quantize import why_not_quantizable
from skinedge.workflows.request import Request, require_same, teacher_settings
from skinedge.workflows.start import (
    BALANCED_IMAGES,
    DataSource,
    claimed,
    create_run,
    describe,
    locations,
    require_same_data,
    require_same_labels,
    require_unused,
)
from skinedge.workflows.teachers import (
    finish_teacher,
    split_for_teachers,
    starting_network,
    teacher_for,
    teaching_temperature,
    wants_own_teacher,
)

_TEACHER_SUFFIX = "-teacher"


def train(
    data: Folders,
    *,
    out: StrPath | None = None,
    preset: str | None = None,
    teachers: Sequence[StrPath] = (),
    variant: str | None = None,
    config: StrPath | None = None,
    backbone: str | None = None,
    weights: StrPath | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    split: str | None = None,
    labels: Labels = None,
    refuse: Folders | None = None,
    compile: bool = False,
    resume: bool = False,
    tensorboard: bool = False,
) -> Path:
    """Train BCNN-CTN on the images in one or more `data` folders, and return the run's folder.

    Settings come from the preset and its variant, then the `config` file, then the other arguments.
    `teachers` are trained runs, on the same split, whose predictions the new one learns from.
    `refuse` has examples of pictures that the model must not assess.
    `tensorboard` also logs each epoch to the run's folder of that name.
    """
    options = {
        "preset": preset,
        "variant": variant,
        "seed": seed,
        "teachers": [str(Run(each).folder.resolve()) for each in teachers] or None,
        "split.method": split,
        "model.backbone": backbone,
        "model.weights": weights and str(weights),
        "training.compile": compile or None,
    }
    request = Request.of(config, epochs).setting(options)
    source = DataSource(data, labels, refuse)
    with distributed.joined():
        if resume and (student := _student_to_come(out, request)):
            out = student
        elif resume:
            run = Run.find(out)
            return train_run(source, run.folder, request.for_resuming(run), True, tensorboard)
        settings = request.for_new_run()
        folder = Path(out) if out is not None else new_run_folder(settings.preset)
        return train_new_run(source, folder, settings, tensorboard)


def _student_to_come(out: StrPath | None, request: Request) -> Path | None:
    """The folder of a run that was stopped while its own teacher trained, and is not there yet."""
    if out is None and (newest := Run.newest()):
        out = str(newest.folder).removesuffix(_TEACHER_SUFFIX)
    if out is None or Run.exists(Path(out)) or not Run.exists(_teacher_beside(Path(out))):
        return None
    return Path(out) if wants_own_teacher(request.for_new_run()) else None


def _teacher_beside(folder: Path) -> Path:
    return folder.resolve().with_name(folder.resolve().name + _TEACHER_SUFFIX)


def train_new_run(source: DataSource, folder: Path, settings: Settings, tensorboard: bool) -> Path:
    """With its own teacher, which is a run beside it, where the settings ask for one."""
    if reason := distributed.by_leader(lambda: why_not_quantizable(settings.model)):
        warn(reason)
    if wants_own_teacher(settings):
        # Find out now, and not after the teacher's hours.
        distributed.by_leader(lambda: require_unused(folder, source.folders))
        settings = with_own_teacher(source, _teacher_beside(folder), settings)
    return train_run(source, folder, settings, tensorboard=tensorboard)


def with_own_teacher(source: DataSource, folder: Path, settings: Settings) -> Settings:
    """`settings` with the teacher that they ask for, which is trained or continued in `folder`."""
    wanted = teacher_settings(settings)
    note(f"Training a teacher first: {wanted.model.backbone}")
    if distributed.by_leader(lambda: Run.exists(folder)):
        distributed.by_leader(lambda: require_same_data(source, Run(folder)))
    with followed_by(training(settings)):
        teacher = finished_run(source, folder, wanted, only_teaches=True)
    note("Training the student")
    return settings.changed({"teachers": [*settings.teachers, str(teacher.folder.resolve())]})


def finished_run(
    source: DataSource, folder: Path, settings: Settings, *, only_teaches: bool = False
) -> Run:
    """The run with these settings in `folder`, which is started or continued if it must be."""
    started = distributed.by_leader(lambda: Run.exists(folder))
    if started:
        run = Run(folder)
        require_same(run, settings)
        if run.reference.is_dir() or (only_teaches and teaching_temperature(run)):
            note(f"{folder} is finished")
            return run
    return Run(train_run(source, folder, settings, resume=started, only_teaches=only_teaches))


def train_run(
    source: DataSource,
    folder: Path,
    settings: Settings,
    resume: bool = False,
    tensorboard: bool = False,
    only_teaches: bool = False,
) -> Path:
    """Under torchrun, the leading process opens the run and writes to it. The others only train."""
    if tensorboard:  # first, so that a missing library leaves no run behind
        from skinedge.training.tensorboard import tensorboard_log
    with ExitStack() as held:
        if distributed.is_leader():
            opened = (_resumed if resume else _started)(source, folder, settings)
            run, trainer = held.enter_context(opened)
        folder = distributed.by_leader(lambda: run.folder)
        if not distributed.is_leader():
            run, trainer = _followed(source, folder)
        take_up(run, trainer)
        log = None
        if tensorboard and distributed.is_leader():
            log = held.enter_context(tensorboard_log(run, trainer.history))
        fit(run, trainer, log, only_teaches=only_teaches)
        distributed.by_leader(lambda: (finish_teacher if only_teaches else finish)(run, trainer))
    return folder


@contextmanager
def _started(source: DataSource, folder: Path, settings: Settings) -> Iterator[tuple[Run, Trainer]]:
    """The run is created last, so that bad data or missing weights leave nothing behind."""
    require_unused(folder, source.folders)
    dataset = source.read(settings.classes)
    with claimed(folder, source.folders):
        if settings.split.leaky:
            dataset = leaky_dataset(dataset, folder / BALANCED_IMAGES, settings)
        else:
            dataset = split_for_teachers(dataset, settings)
        dataset = unseen_by_teachers(dataset, settings.teachers)
        describe(dataset, settings)
        trainer = new_trainer(dataset, settings, from_start=True)
        source.examples.teach(folder, dataset, settings)
        yield create_run(folder, dataset, settings, source), trainer


@contextmanager
def _resumed(source: DataSource, folder: Path, settings: Settings) -> Iterator[tuple[Run, Trainer]]:
    run = Run(folder)
    if parent := run.info.parent:
        raise InputError(
            f"{folder} was adapted from another run. Continue it with "
            f"`skinedge adapt {parent.folder} DATA --out {folder} --resume`."
        )
    if len(source.folders) > len(run.recorded_folders) and not run.leaky:
        raise InputError(f"{folder} was started on fewer data folders. Give another --out.")
    with run.locked():
        source.examples.require_those_of(run)
        require_same_labels(run, source.folders, source.labels)
        dataset = Dataset.of_run(run, "train", "val", "test", moved_to=source.folders)
        trainer = new_trainer(dataset, settings, from_start=not run.last_checkpoint.is_file())
        run.update(settings=settings, **locations(folder, dataset))
        yield run, trainer


def _followed(source: DataSource, folder: Path) -> tuple[Run, Trainer]:
    """Join the run that the leader has opened. The weights will come from there."""
    if not Run.exists(folder):
        raise InputError(f"This machine cannot see {folder}. Put --out on a shared file system.")
    run = Run(folder)
    dataset = Dataset.of_run(run, "train", "val", moved_to=source.folders)
    return run, new_trainer(dataset, run.settings, from_start=False)


def new_trainer(dataset: Dataset, settings: Settings, *, from_start: bool) -> Trainer:
    hardware, images = Hardware.choose(settings.training), dataset.only("train")
    start = starting_network(settings, dataset.classes)
    if from_start:
        network = initial_network(settings, images, start)
    else:
        network = Network(settings.model, len(dataset.classes))
    teacher = teacher_for(settings, start, images, hardware)
    batches = Batches(images, settings, hardware)
    return Trainer(network, batches, dataset.only("val"), settings, teacher)


def take_up(run: Run, trainer: Trainer) -> None:
    """Go on from the run's last checkpoint, if it has one."""
    note(f"The run is {run.folder}")
    if run.last_checkpoint.is_file():
        trainer.restore(*load_checkpoint(run.last_checkpoint))
        note(f"Resuming after epoch {len(trainer.history)}")
    if leak := run.leak:
        warn(str(leak))


def fit(
    run: Run,
    trainer: Trainer,
    log: Callable[[Epoch], None] | None = None,
    *,
    only_teaches: bool = False,
) -> None:
    """Train the epochs that are left, and save each. A run of no epochs keeps its first weights."""
    if len(trainer.history) >= max(trainer.settings.epochs, 1):
        return
    # It would be of an older checkpoint.
    distributed.by_leader(lambda: shutil.rmtree(run.reference, ignore_errors=True))
    epochs = trainer.fit(test_images=len(run.cases("test")))
    with followed_by() if only_teaches else followed_by(finishing):
        for epoch in epochs if trainer.settings.epochs else [trainer.validate_untrained()]:
            if distributed.is_leader():
                _save(run, trainer)
            if log:
                log(epoch)


def _save(run: Run, trainer: Trainer) -> None:
    if best_epoch(trainer.history) is (last := trainer.history[-1]):
        save_checkpoint(run.best_checkpoint, trainer.learner.kept_state(), {"epoch": last.epoch})
    write_history(run.history, trainer.history)
    # Last of all: an epoch counts as done only when this is in place.
    save_checkpoint(run.last_checkpoint, *trainer.state())


def finish(run: Run, trainer: Trainer) -> None:
    """Make the kept checkpoint into the run's FP32 model, and review the labels with it."""
    if not run.reference.is_dir():
        run.label_review.unlink(missing_ok=True)
        write_reference(run)
    if not run.label_review.is_file():
        write_review(run, trainer.learner.margins)
    best = best_epoch(trainer.history)
    kept = f"epoch {best.epoch}, which has the lowest {best.source} loss"
    note(
        f"Kept {kept if best.epoch else 'the weights as they were'}: "
        f"balanced accuracy {best.balanced_accuracy:.1%}"
    )
    found = scorable(trainer.validation, stored_outputs(run, "val")["probabilities"])
    if too_few := too_few_to_judge(*found, "validation"):
        warn(f"{too_few} Add data, or raise split.validation.")
    if useless := run_chance_warning(run):
        cure = "the labels, or train for longer or at a lower learning_rate"
        if run.settings.preset == ADOPTED and not run.info.parent:
            cure = "the order of --classes, and --size, --mean and --std"
        warn(f"{useless} Check {cure}.")
