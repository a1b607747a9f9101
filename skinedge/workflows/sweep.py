"""The sweep command."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from skinedge import distributed
from skinedge.console import note
from skinedge.data.options import Labels
from skinedge.errors import InputError
from skinedge.predictions import HeldOut
from skinedge.report.sweep import Sweep, scored_arms, write_plot, write_table
from skinedge.run import Case, Folders, Run
from skinedge.settings import Settings
from skinedge.storage import StrPath, sha256_of_lines
from skinedge.training.request import Request
from skinedge.training.start import DataSource
from skinedge.workflows.train import finished_run, with_own_teacher

_SHORT_KEYS = {"alpha": "loss.alpha", "backbone": "model.backbone", "split": "split.method"}


def sweep(
    data: Folders,
    values: Mapping[str, Sequence[object]],
    *,
    out: StrPath,
    seeds: int = 3,
    preset: str | None = None,
    config: StrPath | None = None,
    epochs: int | None = None,
    test: bool = False,
    labels: Labels = None,
) -> Sweep:
    """Train every combination of `values`, which maps keys such as "loss.alpha" to lists.

    Runs that `out` already holds are kept or continued. Scores are from validation, unless `test`.
    """
    if seeds < 1 or not values or not all(values.values()):
        raise InputError(
            "There is nothing to sweep. Give a setting, its values and a seed or more."
        )
    if "seed" in values:
        raise InputError("Every value is trained with several seeds. Say how many with --seeds.")
    out, request = Path(out), Request.of(config, epochs).setting({"preset": preset})
    request = _with_preset_of(out, request)
    base, arms = request.for_new_run(), _arms(request, values)
    runs: dict[str, list[Run]] = {name: [] for name in arms}
    source = DataSource(data, labels)
    with distributed.joined():
        distributed.by_leader(lambda: _require_same_data(source, out))
        # Seeds go last, so that a sweep that is cut short has tried every value.
        for number, (seed, name) in enumerate(itertools.product(range(seeds), arms), start=1):
            note(f"\n== Run {number} of {seeds * len(arms)}: {name}, seed {seed}")
            folder = _arm_folder(out, arms[name], base, name) / f"seed-{seed}"
            settings = arms[name].changed({"seed": seed})
            settings = with_own_teacher(source, out / "teacher", settings)
            runs[name].append(finished_run(source, folder, settings))
        return distributed.by_leader(
            lambda: _summary(runs, list(values), out, "test" if test else "val")
        )


def _arms(request: Request, values: Mapping[str, Sequence[object]]) -> dict[str, Settings]:
    """All are checked now, so that a slip in the last does not come out after hours."""
    keys = [_SHORT_KEYS.get(key, key) for key in values]
    return {
        ", ".join(map(str, chosen)): request.setting(
            dict(zip(keys, chosen, strict=True))
        ).for_new_run()
        for chosen in itertools.product(*values.values())
    }


def _with_preset_of(out: Path, request: Request) -> Request:
    """A sweep that was begun under another default preset goes on under that one."""
    presets = {run.settings.preset for run in _runs_in(out)}
    if "preset" in request.changes or len(presets) != 1:
        return request
    return request.setting({"preset": presets.pop()})


def _arm_folder(out: Path, settings: Settings, base: Settings, name: str) -> Path:
    """Sweeps into one folder share the runs that change nothing."""
    if settings == base:
        return out / "base"
    # By settings and not by name, since the digest changes when a release adds a setting.
    for run in _runs_in(out):
        if run.settings == settings.changed({"seed": 0}):
            return run.folder.parent
    return out / f"{_file_name(name)}-{sha256_of_lines([settings.model_dump_json()])[:6]}"


def _runs_in(out: Path) -> list[Run]:
    return [Run(folder) for folder in sorted(out.glob("*/seed-*")) if Run.exists(folder)]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:80]


def _require_same_data(source: DataSource, out: Path) -> None:
    """Runs on other data would pass for finished, and their scores for this data's."""
    for run in _runs_in(out):
        theirs = _identities(run.cases("train", "val", "test"), run.leaky)
        ours = _identities(source.cases_for(run), run.leaky)
        if not (theirs <= ours if run.leaky else theirs == ours):
            raise InputError(
                f"{run.folder} was trained on other images or labels. "
                "Give its data to continue that sweep, or give another --out."
            )


def _identities(cases: Sequence[Case], leaky: bool) -> set[tuple[str, str, str]]:
    """A leaky run holds altered copies of some images, which keep only their fingerprints."""
    return {(c.fingerprint if leaky else c.sha256, c.label, c.group) for c in cases}


def _summary(runs: Mapping[str, list[Run]], keys: list[str], out: Path, split: HeldOut) -> Sweep:
    stem = _file_name(f"{'-'.join(keys)}-{split}")
    arms = scored_arms(runs, split)
    result = Sweep(", ".join(keys), split, arms, out / f"{stem}.csv", out / f"{stem}.png")
    write_table(result)
    write_plot(result)
    return result
