"""From what a user asked for to the settings of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import DEFAULT_PRESET, ModelSettings, Settings, preset_settings
from skinedge.compression.conversion import CONVERTIBLE, is_convertible
from skinedge.evidence.fitness import require_known_figures
from skinedge.model.backbone import family_of, has_fixed_size
from skinedge.support.console import note, some_of
from skinedge.support.errors import InputError
from skinedge.support.storage import StrPath, overlaid, packaged_toml, read_toml
from skinedge.workflows.teachers import can_start_from, wants_own_teacher

_EAGER = {"training": {"compile": False}}
_UNPRUNED = {key: ModelSettings.model_fields[key].default for key in ("mlp_ratio", "kernel_size")}
_OF_CONVERTING = {"integer_only", *_UNPRUNED}


@dataclass(frozen=True)
class Request:
    changes: Mapping[str, Any]  # to the preset
    epochs: int | None
    source: object  # for messages

    @classmethod
    def of(cls, config: StrPath | None, epochs: int | None) -> "Request":
        return cls(read_toml(config) if config is not None else {}, epochs, config or "An option")

    def setting(self, values: Mapping[str, object]) -> "Request":
        """With `values` on top, by dotted keys such as loss.alpha. None changes nothing."""
        changes = self.changes
        for key, value in values.items():
            if value is not None:
                *tables, name = key.split(".")
                change: dict[str, Any] = {name: value}
                for table in reversed(tables):
                    change = {table: change}
                changes = overlaid(changes, change)
        return replace(self, changes=changes)

    def for_new_run(self) -> Settings:
        variant = self.changes.get("variant", "full")
        settings = self._settings(variant, announce=True)
        if variant != "full" and settings == self._settings("full"):
            raise InputError(
                f"The variant {variant} changes nothing, since the {settings.preset} preset with "
                "these settings is already so. Choose another variant, or `--preset paper`."
            )
        if settings.model.integer_only and not is_convertible(settings.model.backbone):
            raise InputError(
                f"model.integer_only converts only {some_of(CONVERTIBLE)}. Leave it out for "
                f"{settings.model.backbone}. A network of BatchNorm and ReLU runs in integers as "
                "it is."
            )
        if not settings.model.integer_only and _asks_for_pruning(self.changes):
            raise InputError(
                "model.mlp_ratio and model.kernel_size need model.integer_only = true."
            )
        if settings.model.head == "own":
            raise InputError("Only `skinedge adopt` keeps a model's own head. Choose another.")
        require_known_figures(settings.fitness)
        if settings.epochs < 1:
            raise InputError("There is nothing to train. Give at least one epoch.")
        if _has_live_teacher(settings):
            live = overlaid(packaged_toml("live-teacher"), self.changes)
            return replace(self, changes=live)._settings(variant)
        return settings

    def _settings(self, variant: str, *, announce: bool = False) -> Settings:
        """The preset under `variant`, then what suits the backbone, then the user's changes."""
        preset = preset_settings(self.changes.get("preset") or DEFAULT_PRESET, variant)
        backbone = preset.changed(self.changes, self.source).model.backbone
        suited, why = _suited_to(backbone, preset)
        if why and announce:
            note(why)
        settings = suited.changed(self.changes, self.source)
        if has_fixed_size(backbone):
            settings = settings.changed({"training": {"first_scale": 1}})
        return settings if self.epochs is None else settings.lasting(max(self.epochs, 0))

    def for_resuming(self, run: Run) -> Settings:
        """The run's own settings, which the request may repeat but hardly change."""
        # Compiling is asked for each time, since it may be what stopped the run.
        settings = run.settings.changed(_EAGER).changed(self.changes, self.source)
        if settings.teachers == run.settings.teachers[:-1] and wants_own_teacher(settings):
            settings = settings.changed({"teachers": run.settings.teachers})
        first, second = run.settings.stage1.epochs, run.settings.stage2.epochs
        if self.epochs is None:
            return require_same(run, settings)
        if self.epochs < run.settings.epochs:
            raise InputError(f"The run is set to {run.settings.epochs} epochs. Give that or more.")
        as_long = settings.changed({"stage1": {"epochs": first}, "stage2": {"epochs": second}})
        return require_same(run, as_long).changed({"stage2": {"epochs": self.epochs - first}})


def teacher_settings(student: Settings) -> Settings:
    """Those of the teacher that `student` trains for itself, which shares its split and classes."""
    teacher = student.teacher
    shared = student.model_dump(include={"classes", "split", "sampling", "parity", "guard"})
    training = student.training.model_dump(include={"device", "mixed_precision", "compile"})
    recipe: dict[str, Any]
    if teacher.has_own_backbone:
        recipe = {"teacher": {"when": "never"}}
        model = student.model.model_dump(include={"backbone", "weights", "normalisation"})
    else:
        recipe = packaged_toml("teacher")
        model = teacher.model_dump(include={"backbone", "weights"})
    model["input_size"] = teacher.input_size or student.model.input_size
    model["framing"] = student.model.framing
    changes = overlaid(recipe, {**shared, "model": model, "training": training})
    return Request(changes, teacher.epochs, "The teacher").for_new_run()


def _has_live_teacher(settings: Settings) -> bool:
    if not settings.loss.live_teacher:
        return False
    teachers = [Run(folder).settings for folder in settings.teachers]
    if wants_own_teacher(settings):
        teachers.append(teacher_settings(settings))
    if not settings.model.integer_only:
        return bool(teachers)
    return any(can_start_from(each.model, settings.model) for each in teachers)


def _asks_for_pruning(changes: Mapping[str, Any]) -> bool:
    model = changes.get("model", {})
    return any(model.get(key, whole) != whole for key, whole in _UNPRUNED.items())


def _suited_to(backbone: str, preset: Settings) -> tuple[Settings, str]:
    """The preset with the defaults that another backbone than its own needs, and words for that."""
    if backbone.partition(".")[0] == preset.model.backbone.partition(".")[0]:
        return preset, ""
    family = family_of(backbone)
    if preset.model.integer_only and not is_convertible(backbone):
        # With nothing to convert, it must learn as the default does.
        tables = dict.fromkeys(("teacher", "loss", "stage1", "stage2", "training"), True)
        default = preset_settings(DEFAULT_PRESET, preset.variant)
        preset = preset.changed(default.model_dump(include={**tables, "model": _OF_CONVERTING}))
    # The paper's schedule is gentle enough for any backbone, and is there to be compared.
    if preset.preset != "paper" and family != family_of(preset.model.backbone):
        why = f"{backbone} is a {family} network, so it gets that family's defaults"
        return preset.changed(packaged_toml("families")[family]), why
    if isinstance(preset.model.stage, str):
        why = "The preset taps a layer of its own backbone, so by default this one ends at its last"
        return preset.changed({"model": {"stage": -1}}), why
    return preset, ""


def require_same(run: Run, settings: Settings) -> Settings:
    """A run may go on with other hardware, and with no other change."""
    free = {"training": {"device", "mixed_precision", "compile"}}
    stored, wanted = run.settings.model_dump(exclude=free), settings.model_dump(exclude=free)
    if changed := [key for key in stored if wanted[key] != stored[key]]:
        raise InputError(
            f"{run.folder} was started with other settings ({some_of(changed)}). "
            "Repeat its own to continue it, or give another --out."
        )
    return settings
