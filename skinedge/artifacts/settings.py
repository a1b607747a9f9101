"""Everything a user can set for a run. The values of each preset are in `presets/`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from skinedge.artifacts.classes import ClassTable, class_indices
from skinedge.pictures.resize import Framing, InputRule, JpegDecode, Resize
from skinedge.support.errors import InputError
from skinedge.support.records import Record
from skinedge.support.storage import StrPath, overlaid, packaged_toml, read_toml

PRESETS = ("accurate", "edge", "tiny", "paper")
DEFAULT_PRESET = "accurate"
ADOPTED = "adopted"  # stands for the preset of a model that was trained elsewhere

Share = Annotated[float, Field(ge=0, le=1)]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1)]
Points = Annotated[float, Field(gt=0, le=100)]
Percent = Annotated[float, Field(ge=0, le=100)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class SplitSettings(Record):
    method: Literal["lesion", "paper"] = "lesion"
    seed: Seed = 0
    test: float = Field(default=0.2, gt=0, lt=1)
    validation: float = Field(default=0.1, gt=0, lt=1)
    images_per_class: int = Field(default=3200, ge=10)  # under the paper's method

    @property
    def leaky(self) -> bool:
        return self.method == "paper"


class Normalisation(Record):
    """For red, green and blue, on a scale from 0 to 1."""

    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class ModelSettings(Record):
    backbone: str
    weights: str
    stage: int | str
    input_size: int = Field(ge=16, le=2048)
    jpeg_decode: JpegDecode = "smallest-scale-covering-input"
    framing: Framing = "whole-picture"
    resize: Resize = "whole-image-bilinear-antialiased"
    normalisation: Literal["backbone", "symmetric"] | Normalisation
    head: Literal["bilinear", "pooled", "bilinear-and-pooled", "own"] = "bilinear"
    bilinear_channels: PositiveInt
    embedding_size: PositiveInt
    dropout: ShareBelowOne
    prior_correction: NonNegativeFloat
    critical_boost: NonNegativeFloat = 0
    feature_norm: bool = False
    drop_path: ShareBelowOne = 0
    integer_only: bool = False  # a ConvNeXt gets BatchNorm and ReLU, for LayerNorm and GELU
    # These two slim the blocks of an integer-only ConvNeXt.
    mlp_ratio: float = Field(default=4, ge=0.25, le=4)
    kernel_size: Literal[3, 5, 7] = 7

    @property
    def input_rule(self) -> InputRule:
        return InputRule(self.input_size, self.jpeg_decode, self.resize, self.framing)


class LossSettings(Record):
    alpha: Share
    miner: Literal["hardest", "all"]
    margin: NonNegativeFloat
    positive_margin: NonNegativeFloat
    positive_weight: NonNegativeFloat
    gamma: NonNegativeFloat
    beta: NonNegativeFloat
    similarity_momentum: ShareBelowOne
    class_weight_floor: Share
    label_smoothing: ShareBelowOne
    consistency: NonNegativeFloat = 0
    teacher_weight: Share = 0.5
    teacher_temperature: PositiveFloat = 2
    teacher_feature_weight: NonNegativeFloat = 0
    live_teacher: bool = False  # teachers answer for each augmented view, not once for an image
    feature_map_weight: NonNegativeFloat = 0  # of repeating the live teacher's last feature maps

    @property
    def views(self) -> int:
        """How many times each picture is in its batch in stage 2."""
        return 2 if self.consistency else 1


class SamplingSettings(Record):
    batch_size: int = Field(ge=4)
    images_per_class: int = Field(ge=2)
    balance: Share
    similarity: Share


class AugmentationSettings(Record):
    flip: bool
    rotation: NonNegativeFloat
    zoom: ShareBelowOne
    shift: ShareBelowOne
    colour: ShareBelowOne
    oversampling: float = Field(default=1, ge=1, le=4)
    exposure: ShareBelowOne = 0
    white_balance: ShareBelowOne = 0
    rim: Share = 0
    blur: Share = 0
    resampling: Share = 0
    compression: Share = 0

    @property
    def imitates_cameras(self) -> bool:
        shares = self.rim, self.blur, self.resampling, self.compression
        return any([self.oversampling > 1, self.exposure, self.white_balance, *shares])


class StageSettings(Record):
    epochs: NonNegativeInt
    optimizer: Literal["adam", "sgd"]
    learning_rate: PositiveFloat
    head_rate_factor: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: Literal["constant", "cosine"]
    warm_up_steps: NonNegativeInt = 0  # the fewest, under a cosine schedule


class TrainingSettings(Record):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True
    compile: bool = False
    weight_averaging: ShareBelowOne
    frozen_stages: NonNegativeInt = 0
    frozen_depthwise: bool = False
    first_scale: float = Field(default=1, gt=0, le=1)
    gradient_clip: NonNegativeFloat = 0


class TeacherSettings(Record):
    """The teacher that a run trains for itself first, unless it is given one that will do."""

    when: Literal["never", "on-gpu", "always"] = "never"
    # Or "own", for the default preset with the student's backbone and weights.
    backbone: str = "convnext_tiny.fb_in22k_ft_in1k"
    weights: str = "pretrained"
    input_size: int | None = Field(default=None, ge=16, le=2048)  # by default, the student's
    epochs: PositiveInt = 4

    @property
    def has_own_backbone(self) -> bool:
        return self.backbone == "own"


class GuardSettings(Record):
    built_in_detectors: bool = True  # which were learned from non-commercial data


class ParitySettings(Record):
    """How far each figure may drop, in percentage points."""

    accuracy: Points = 2
    balanced_accuracy: Points = 4
    mean_specificity: Points | None = None  # by default it depends on the number of classes
    class_sensitivity: Points = 4
    flag_sensitivity: Points = 4
    flag_specificity: Points = 2
    probabilities: Points = 4  # the mean share of an image's probability that moves
    unfamiliarity: Points = 4  # the mean change in the guard's score, as a share of its limit
    critical: tuple[str, ...] | None = None  # replaces the class table's own marks

    def margins(self, classes: ClassTable) -> dict[str, float]:
        """By each figure's key. With two classes, mean specificity is balanced accuracy."""
        default = self.balanced_accuracy if len(classes) == 2 else 1
        given = self.model_dump(exclude={"critical"})
        return given | {"mean_specificity": self.mean_specificity or default}

    def critical_indices(self, classes: ClassTable) -> list[int]:
        if self.critical is not None:
            return class_indices(classes, self.critical)
        return [index for index, entry in enumerate(classes) if entry.critical]


# In percent, by a figure's key. A table holds those of each value of a column, or of each class.
Minimums = dict[str, Percent | dict[str, dict[str, Percent]]]
# A user's own are laid over these, and 0 switches one off.
DEFAULT_MINIMUMS = {
    "flag_sensitivity": 90,
    "class_flag_sensitivity": 85,
    "flag_specificity": 20,
    "cannot_assess": 10,
}


class Standards(Record):
    """What the two verdicts hold a model to."""

    parity: ParitySettings = ParitySettings()
    fitness: Minimums = Field(default_factory=dict)

    @property
    def minimums(self) -> dict[str, float]:
        """Those of the whole set, without the tables for classes and subgroups."""
        own = {key: each for key, each in self.fitness.items() if not isinstance(each, Mapping)}
        return DEFAULT_MINIMUMS | own

    def changed(self, margins: StrPath | None, classes: ClassTable) -> "Standards":
        """By a TOML file, or by "strict", which is half of each default margin."""
        changes: dict[str, Any] = {} if margins in (None, "strict") else read_toml(str(margins))
        if margins == "strict":
            changes = {key: points / 2 for key, points in ParitySettings().margins(classes).items()}
        tables = {key: changes.pop(key) for key in Standards.model_fields if key in changes}
        given = overlaid(tables, {"parity": changes} if changes else {})
        return Standards.validated(overlaid(self.model_dump(), given), margins)


class Settings(Record):
    preset: str
    variant: str = "full"
    seed: Seed = 0
    classes: ClassTable = ()
    teachers: tuple[str, ...] = ()  # their runs' folders
    teacher: TeacherSettings = TeacherSettings()
    split: SplitSettings = SplitSettings()
    model: ModelSettings
    loss: LossSettings
    sampling: SamplingSettings
    augmentation: AugmentationSettings
    stage1: StageSettings
    stage2: StageSettings
    training: TrainingSettings
    guard: GuardSettings = GuardSettings()
    parity: ParitySettings = ParitySettings()
    fitness: Minimums = Field(default_factory=dict)

    @property
    def standards(self) -> Standards:
        return Standards(parity=self.parity, fitness=self.fitness)

    @property
    def epochs(self) -> int:
        return self.stage1.epochs + self.stage2.epochs

    def changed(self, changes: Mapping[str, Any], source: object = "A setting") -> "Settings":
        return Settings.validated(overlaid(self.model_dump(), changes), source)

    def lasting(self, epochs: int) -> "Settings":
        """The same schedule over `epochs` in all, with the two stages kept in proportion."""
        first = epochs * self.stage1.epochs // max(self.epochs, 1)
        if self.stage1.epochs and epochs > 1:
            first = max(first, 1)
        return self.changed({"stage1": {"epochs": first}, "stage2": {"epochs": epochs - first}})


def preset_settings(name: str, variant: str = "full") -> Settings:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose {', '.join(PRESETS)}.")
    variants = packaged_toml("variants")
    if variant not in tuple(variants):
        raise InputError(f"There is no variant {variant!r}. Choose {', '.join(variants)}.")
    values = packaged_toml(name)
    while base := values.pop("based_on", None):
        values = overlaid(packaged_toml(base), values)
    preset = Settings.validated({"preset": name, **values}, f"The preset {name}")
    # Every variant trains for as long, so that they can be compared.
    return preset.changed({"variant": variant, **variants[variant]}).lasting(preset.epochs)
