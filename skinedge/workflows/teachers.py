"""Which trained runs teach a new one, and in which way."""

from dataclasses import replace

from skinedge.artifacts.classes import ClassTable, known_labels
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import (
    ADOPTED,
    DEFAULT_PRESET,
    ModelSettings,
    Settings,
    preset_settings,
)
from skinedge.artifacts.tensor_files import load_checkpoint, save_checkpoint
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.data.split import split_cases
from skinedge.evidence.reference import scorable
from skinedge.hardware import Hardware
from skinedge.model.backbone import has_fixed_size
from skinedge.model.checkpoints import best_network, trained_network
from skinedge.model.inference import predict
from skinedge.model.network import Network
from skinedge.statistics.calibration import fit_temperature
from skinedge.statistics.significance import chance_warning
from skinedge.support.console import note, some_of, warn
from skinedge.support.errors import InputError
from skinedge.support.storage import cache_folder, packaged_toml, sha256_of, sha256_of_lines
from skinedge.training.adaptation import split_for
from skinedge.training.distillation import Answers, Teacher, answers_of
from skinedge.training.trainer import Trainer


def wants_own_teacher(settings: Settings) -> bool:
    """Whether the run must first train the teacher that its [teacher] table describes."""
    if settings.teacher.when == "never":
        return False
    if settings.teacher.has_own_backbone:
        # Random weights are not converted, and the leaky split's images are each run's own.
        if settings.model.weights == "none" or settings.split.leaky or _starting_run(settings):
            return False
    elif settings.teachers:
        return False
    if settings.teacher.when == "always":
        return True
    # Whoever names other weights may be offline, or may want to learn from their data alone.
    is_plain = settings.model.weights == "pretrained" and not settings.split.leaky
    return is_plain and Hardware.choose(settings.training).device.type == "cuda"


def can_start_from(teacher: ModelSettings, student: ModelSettings) -> bool:
    """Its trunk must be whole, and expect the same pixels. Weights that the user named win."""
    alike = (teacher.backbone, teacher.normalisation) == (student.backbone, student.normalisation)
    whole = teacher.stage in (-1, student.stage) and not teacher.integer_only
    if not (alike and whole and student.weights in ("pretrained", teacher.weights)):
        return False
    return teacher.input_size == student.input_size or not has_fixed_size(student.backbone)


def without_teachers(settings: Settings) -> Settings:
    """To train a model further once its teachers are gone, with what they changed undone."""
    if settings.loss.live_teacher:
        keys = {table: set(values) for table, values in packaged_toml("live-teacher").items()}
        settings = settings.changed(preset_settings(DEFAULT_PRESET).model_dump(include=keys))
    loss = {"live_teacher": False, "teacher_feature_weight": 0}
    return settings.changed({"teachers": (), "teacher": {"when": "never"}, "loss": loss})


def split_for_teachers(dataset: Dataset, settings: Settings) -> Dataset:
    """The student follows an adopted or a published teacher, which cannot take another split."""
    teachers = list(map(Run, settings.teachers))
    adopted = (run for run in teachers if run.settings.preset == ADOPTED)
    sides = {c.sha256: c.split for run in adopted for c in run.cases("train", "val", "test")}
    cases = [replace(case, split=sides.get(case.sha256, case.split)) for case in dataset.cases]
    if published := next((run for run in teachers if run.info.published), None):
        return split_for(published, replace(dataset, cases=cases), settings.split)
    return replace(dataset, cases=split_cases(cases, settings.split))


def starting_network(settings: Settings, classes: ClassTable) -> Network | None:
    """The teacher that an integer-only network, or one with live teachers, starts from."""
    converts = settings.model.integer_only
    if not (converts or settings.loss.live_teacher) or not (run := _starting_run(settings)):
        return None
    note(f"The network {'is converted' if converts else 'starts'} from {run.folder}")
    return teacher_network(run, classes)


def teacher_for(
    settings: Settings, start: Network | None, images: Dataset, hardware: Hardware
) -> Teacher | None:
    """All of a run's teachers as one. `start` is the one that it starts from."""
    if not settings.teachers:
        return None
    folders = [Run(each).folder for each in settings.teachers]
    live = []
    if settings.loss.live_teacher:
        if start and (run := _starting_run(settings)):
            folders.remove(run.folder)
            live.append(start)
        if not settings.model.integer_only:  # whose step is far quicker than a large teacher
            live += [teacher_network(Run(each), images.classes) for each in folders]
            folders = []
    stored = [_stored_answers(Run(each), images, hardware) for each in folders]
    return Teacher.of(stored, live, settings.model.embedding_size, hardware)


def finish_teacher(run: Run, trainer: Trainer) -> None:
    """A run that only teaches is never deployed. It needs no guard or graph, only a temperature."""
    hardware, validation = Hardware(trainer.hardware.device), trainer.validation
    pixels = cached_pixels(validation, run.settings.model.input_rule)
    probabilities = predict(hardware.place(best_network(run)), pixels, hardware)["probabilities"]
    if useless := chance_warning(*scorable(validation, probabilities), "validation"):
        warn(f"{useless} It will be a poor teacher.")
    sections, facts = load_checkpoint(run.best_checkpoint)
    temperature = fit_temperature(validation.possible_classes, probabilities)
    save_checkpoint(run.best_checkpoint, sections, facts | {"temperature": temperature})


def teaching_temperature(run: Run) -> float | None:
    """The one that `finish_teacher` found, if it has been there."""
    facts = load_checkpoint(run.best_checkpoint)[1] if run.best_checkpoint.is_file() else {}
    return facts.get("temperature")


def _calibrated_network(teacher: Run) -> Network:
    if (temperature := teaching_temperature(teacher)) is None:
        return trained_network(teacher)
    network = best_network(teacher)
    network.fold_temperature(temperature)
    return network


def _starting_run(settings: Settings) -> Run | None:
    runs = map(Run, settings.teachers)
    return next((run for run in runs if can_start_from(run.settings.model, settings.model)), None)


def teacher_network(teacher: Run, classes: ClassTable) -> Network:
    """With the student's `classes` for outputs."""
    order, network = _class_order(teacher, classes), _calibrated_network(teacher)
    classify = network.branches.classify
    classify.weight.data, classify.bias.data = classify.weight[order], classify.bias[order]
    network.logit_offset = network.logit_offset[order]
    return network


def _class_order(teacher: Run, classes: ClassTable) -> list[int]:
    theirs = known_labels(teacher.info.classes, [entry.code for entry in classes])
    if lacking := [entry.code for entry in classes if entry.code not in theirs]:
        raise InputError(
            f"The teacher {teacher.folder} does not know {some_of(lacking)}. "
            "Train it on the same data as this run."
        )
    return [theirs[entry.code] for entry in classes]


def _stored_answers(teacher: Run, images: Dataset, hardware: Hardware) -> Answers:
    """Kept in the cache, for a resumed run and for the next student."""
    order, network = _class_order(teacher, images.classes), _calibrated_network(teacher)
    hashes = [sha256_of(teacher.best_checkpoint), *(case.sha256 for case in images.cases)]
    path = cache_folder() / f"{sha256_of_lines([str(hardware.dtype), *hashes])[:32]}.safetensors"
    if not path.is_file():
        save_checkpoint(path, {"answers": answers_of(network, images, hardware)}, {})
    answers = dict(load_checkpoint(path)[0]["answers"])
    return answers | {"logits": answers["logits"][:, order]}
