"""A run's exports, each with its current verdicts or the reason that it has none."""

from dataclasses import dataclass
from functools import partial

from skinedge.bench.selection import current_bundle
from skinedge.bench.store import count_verdicts, current_verdicts
from skinedge.bench.timing import Performance
from skinedge.bench.verdicts import BundleVerdict, Parity
from skinedge.bundle import Bundle
from skinedge.flag import FlagRule
from skinedge.metrics.parity import Comparison
from skinedge.report.wording import Gap, or_gap, without_folders
from skinedge.run import Run
from skinedge.targets import TARGETS, Precision, Target


@dataclass(frozen=True)
class Attempt:
    """A bundle that was run on a device. If it broke down there, this is all that is known."""

    kept: BundleVerdict
    device: str  # a short name for it, or empty if all attempts were on one
    data: str  # the name of the data set, or empty for the test split

    @property
    def title(self) -> str:
        name = f"{self.kept.bundle} on {self.device}" if self.device else self.kept.bundle
        return f"{name} with {self.data}" if self.data else name


@dataclass(frozen=True)
class Trial(Attempt):
    """An attempt that ran to the end, and was judged."""

    parity: Parity

    @property
    def performance(self) -> Performance:
        """Only a table of probabilities has none, and no page asks for its speed."""
        assert self.kept.performance
        return self.kept.performance

    @property
    def deciding(self) -> list[Comparison]:
        return [each for each in self.parity.figures if each.gated or each.verdict == "FAIL"]

    @property
    def objections(self) -> list[Comparison]:
        """The figures that kept it from passing."""
        verdict = self.kept.verdict
        return [each for each in self.deciding if each.verdict == verdict != "PASS"]


@dataclass(frozen=True)
class Slot:
    precision: Precision
    bundle: Bundle | Gap
    attempts: list[Attempt]


@dataclass(frozen=True)
class Exports:
    targets: dict[Target, list[Slot]]
    devices: dict[str, str]  # each one's short name, by its description
    void: int  # how many kept verdicts are not for these models

    @classmethod
    def of(cls, run: Run, test_sha256: str) -> "Exports":
        # By the very checks that bench makes, so that the two agree on what is out of date.
        found = {
            (target, precision): or_gap(run, partial(current_bundle, run, name))
            for target in TARGETS.values()
            for precision, name in zip(target.precisions, target.bundle_names, strict=True)
            if (run.bundles / name).is_dir()
        }
        verdicts = current_verdicts(run, [b for b in found.values() if isinstance(b, Bundle)])
        devices = _short_names([verdict.hardware for verdict in verdicts])

        targets: dict[Target, list[Slot]] = {target: [] for target in TARGETS.values()}
        for (target, precision), bundle in found.items():
            attempts = [
                _attempt(run, each, devices[each.hardware], _data_name(each, test_sha256))
                for each in verdicts
                if isinstance(bundle, Bundle) and each.bundle == bundle.name
            ]
            attempts.sort(key=lambda attempt: (attempt.data, attempt.device))
            targets[target].append(Slot(precision, bundle, attempts))
        return cls(targets, devices, count_verdicts(run) - len(verdicts))

    @property
    def slots(self) -> list[Slot]:
        return [slot for slots in self.targets.values() for slot in slots]

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for slot in self.slots for attempt in slot.attempts]

    @property
    def trials(self) -> list[Trial]:
        return [each for each in self.attempts if isinstance(each, Trial)]

    @property
    def test_trials(self) -> list[Trial]:
        """Those on the test split, whose images and scores can be set side by side."""
        return [trial for trial in self.trials if not trial.data]

    @property
    def flags(self) -> dict[FlagRule, list[str]]:
        """The bundles that have each rule. Only those of format 1 can differ."""
        names: dict[FlagRule, list[str]] = {}
        for slot in self.slots:
            if isinstance(slot.bundle, Bundle) and (rule := slot.bundle.manifest.flag):
                names.setdefault(rule, []).append(slot.bundle.name)
        return names


def _attempt(run: Run, kept: BundleVerdict, device: str, data: str) -> Attempt:
    if kept.parity and kept.performance:
        return Trial(kept, device, data, kept.parity)
    reason = without_folders(run, kept.reason or "")
    return Attempt(kept.model_copy(update={"reason": reason}), device, data)


def _data_name(verdict: BundleVerdict, test_sha256: str) -> str:
    if verdict.data_sha256 == test_sha256:
        return ""
    # Two sets may have one name, and format 1 kept none.
    name = verdict.data and verdict.data.name
    return f"{name or 'another data set'} ({verdict.data_sha256[:6]})"


def _short_names(hardware: list[str]) -> dict[str, str]:
    distinct = list(dict.fromkeys(hardware))
    if len(distinct) == 1:
        return {distinct[0]: ""}
    return {each: f"device {number}" for number, each in enumerate(distinct, start=1)}
