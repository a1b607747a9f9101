"""Where each of a run's bundles stands: its valid verdicts, or why it has none."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skinedge.bench.selection import run_bundles
from skinedge.bench.timing import Performance
from skinedge.bench.verdicts import BundleVerdict, Parity, valid_verdicts
from skinedge.bundle import Bundle
from skinedge.flag import FlagRule
from skinedge.metrics.parity import Comparison
from skinedge.report.gaps import Gap, or_gap
from skinedge.run import Run
from skinedge.targets import PRECISIONS, TARGETS, Precision


@dataclass(frozen=True)
class Trial:
    """A bundle that ran on a device, and was judged."""

    bundle: Bundle
    kept: BundleVerdict
    parity: Parity
    performance: Performance
    device: str  # a short name for it, or empty if all trials were on one

    @property
    def title(self) -> str:
        return f"{self.bundle.name} on {self.device}" if self.device else self.bundle.name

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
    trials: list[Trial]


@dataclass(frozen=True)
class Standing:
    targets: dict[str, list[Slot]]
    devices: dict[str, str]  # each one's short name, by its description
    void: int  # how many kept verdicts are not for these models and this data

    @classmethod
    def of(cls, run: Run, data_sha256: str) -> "Standing":
        found = {
            (target, precision): or_gap(run, partial(_current_bundle, run, folder))
            for target in TARGETS
            for precision in PRECISIONS
            if (folder := run.bundles / f"{target}-{precision}").is_dir()
        }
        current = [bundle for bundle in found.values() if isinstance(bundle, Bundle)]
        valid = valid_verdicts(run, current, data_sha256)
        ran = sorted((v for v in valid if v.verdict != "NOT RUN"), key=lambda v: v.date)
        devices = _short_names([verdict.hardware for verdict in ran])

        targets: dict[str, list[Slot]] = {target: [] for target in TARGETS}
        for (target, precision), bundle in found.items():
            trials = [
                Trial(bundle, v, v.parity, v.performance, devices[v.hardware])
                for v in ran
                if isinstance(bundle, Bundle) and v.bundle == bundle.name
                if v.parity and v.performance
            ]
            trials.sort(key=lambda trial: trial.device)
            targets[target].append(Slot(precision, bundle, trials))
        return cls(targets, devices, len(list(run.verdicts.glob("[!.]*.json"))) - len(valid))

    @property
    def slots(self) -> list[Slot]:
        return [slot for slots in self.targets.values() for slot in slots]

    @property
    def trials(self) -> list[Trial]:
        return [trial for slot in self.slots for trial in slot.trials]

    @property
    def flags(self) -> dict[FlagRule, list[str]]:
        """The bundles that have each rule, since export can be asked for any sensitivity."""
        names: dict[FlagRule, list[str]] = {}
        for slot in self.slots:
            if isinstance(slot.bundle, Bundle) and (rule := slot.bundle.manifest.flag):
                names.setdefault(rule, []).append(slot.bundle.name)
        return names


def _current_bundle(run: Run, folder: Path) -> Bundle:
    """By the very checks that bench makes, so that the two agree on what is out of date."""
    return run_bundles(run, folder.name)[0]


def _short_names(hardware: list[str]) -> dict[str, str]:
    distinct = list(dict.fromkeys(hardware))
    if len(distinct) == 1:
        return {distinct[0]: ""}
    return {each: f"device {number}" for number, each in enumerate(distinct, start=1)}
