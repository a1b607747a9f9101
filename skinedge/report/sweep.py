"""The table and the plot of a sweep, from the predictions that its runs have stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from skinedge.metrics import scores
from skinedge.metrics.difference import balanced_accuracy_gain
from skinedge.metrics.figures import Estimate, Figures
from skinedge.metrics.pairs import pair_scores
from skinedge.predictions import HeldOut, recorded_split, stored_predictions
from skinedge.report.style import ACCENT, INK, WARNING, plot_style
from skinedge.run import Leak, Run
from skinedge.storage import as_text, staged, write_csv

_PANELS = {
    "balanced_accuracy": "Balanced accuracy %",
    "accuracy": "Accuracy %",
    "pair_accuracy": "Pair accuracy %",
}


@dataclass(frozen=True)
class Arm:
    """One value of each varied setting, trained with several seeds."""

    name: str
    runs: list[Path]
    scores: dict[str, list[float]]  # by figure, then by seed
    gain: Estimate | None  # in balanced accuracy over the first arm, if they share a split
    leak: Leak | None

    @property
    def label(self) -> str:
        return f"{self.name} (LEAKY)" if self.leak else self.name


@dataclass(frozen=True)
class Sweep:
    varied: str
    split: HeldOut
    arms: list[Arm]
    table: Path
    plot: Path


def scored_arms(runs: Mapping[str, Sequence[Run]], split: HeldOut) -> list[Arm]:
    first = next(iter(runs.values()))
    arms = []
    for name, seeds in runs.items():
        by_seed = [_scores(run, split) for run in seeds]
        arms.append(
            Arm(
                name=name,
                runs=[run.folder for run in seeds],
                scores={figure: [each[figure] for each in by_seed] for figure in by_seed[0]},
                gain=None if seeds is first else _gain(first, seeds, split),
                leak=seeds[0].leak,
            )
        )
    return arms


def write_table(sweep: Sweep) -> None:
    rows = (
        [as_text(arm.name), seed, sweep.split, int(bool(arm.leak)), *figures]
        for arm in sweep.arms
        for seed, figures in enumerate(zip(*arm.scores.values(), strict=True))
    )
    write_csv(
        sweep.table, [sweep.varied, "seed", "scored_on", "leaky", *sweep.arms[0].scores], rows
    )


def _scores(run: Run, split: HeldOut) -> dict[str, float]:
    data, outputs = recorded_split(run, split), stored_predictions(run, split)
    probabilities, embeddings = outputs["probabilities"], outputs["embedding"]
    labels, groups, predicted = data.labels, data.groups, probabilities.argmax(axis=1)
    figures = Figures(labels, groups, len(data.classes))
    pairs = pair_scores(embeddings, labels, groups)
    return {
        "balanced_accuracy": figures.mean_sensitivity.value(predicted),
        "accuracy": figures.accuracy.value(predicted),
        "mean_specificity": figures.mean_specificity.value(predicted),
        "mean_auc": scores.mean_auc(labels, probabilities),
        "pair_accuracy": pairs.accuracy,
        "pair_auc": pairs.auc,
    }


def _gain(baseline: Sequence[Run], candidate: Sequence[Run], split: HeldOut) -> Estimate | None:
    data, *others = (recorded_split(run, split) for run in (*baseline, *candidate))
    if any(other.sha256 != data.sha256 for other in others):
        return None
    before, after = (
        np.array([stored_predictions(run, split)["probabilities"].argmax(1) for run in runs])
        for runs in (baseline, candidate)
    )
    return balanced_accuracy_gain(data.labels, data.groups, before, after)


def write_plot(sweep: Sweep) -> None:
    with plot_style(), staged(sweep.plot) as draft:
        figure = Figure(figsize=(9, 1.2 + 0.35 * len(sweep.arms)), layout="constrained")
        panels = figure.subplots(1, len(_PANELS), sharey=True)
        for axes, (name, title) in zip(panels, _PANELS.items(), strict=True):
            for row, arm in enumerate(sweep.arms):
                values, colour = 100 * np.array(arm.scores[name]), WARNING if arm.leak else ACCENT
                axes.plot(values, [row] * len(values), "o", color=colour, alpha=0.6)
                axes.plot(values.mean(), row, "|", color=INK, markersize=14)
            axes.set_xlabel(title)
            axes.grid(axis="x")
        panels[0].set_yticks(range(len(sweep.arms)), [arm.label for arm in sweep.arms])
        panels[0].set(ylabel=sweep.varied, ylim=(len(sweep.arms) - 0.5, -0.5))
        figure.suptitle(f"On the {sweep.split} split: each seed, and their mean")
        figure.savefig(draft, dpi=150)
