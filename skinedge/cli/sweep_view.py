"""What sweep takes and prints."""

import json
from collections.abc import Sequence

import numpy as np

from skinedge.cli.tables import percent, show_table
from skinedge.errors import InputError
from skinedge.report.sweep import Arm, Sweep


def parsed_values(options: Sequence[str]) -> dict[str, list[object]]:
    values: dict[str, list[object]] = {}
    for option in options:
        key, _, listed = (part.strip() for part in option.partition("="))
        texts = [text.strip() for text in listed.split(",") if text.strip()]
        if not key or not texts:
            raise InputError(f"Cannot vary {option!r}. Write it as in alpha=0.3,0.55,0.8.")
        values.setdefault(key, []).extend(map(_parsed, texts))
    return values


def show_sweep(sweep: Sweep) -> None:
    seeds = len(sweep.arms[0].runs)
    over = f"mean and standard deviation of {seeds} seeds" if seeds > 1 else "one seed"
    print(f"On the {sweep.split} split, in percent: {over}")
    figures = [name.replace("_", " ").replace("auc", "AUC") for name in sweep.arms[0].scores]
    rows = [[arm.label, *map(_spread, arm.scores.values()), _gain(arm)] for arm in sweep.arms]
    show_table([sweep.varied, *figures, "balanced accuracy over\nthe first (95% interval)"], rows)
    for arm in sweep.arms:
        if arm.leak:
            print(f"{arm.name}: {arm.leak}")
    print(f"{sweep.table}\n{sweep.plot}")


def _parsed(text: str) -> object:
    """A number or a truth value where it reads as one, and otherwise a name."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return text if value is None else value


def _spread(values: list[float]) -> str:
    mean = percent(float(np.mean(values)))
    return mean if len(values) == 1 else f"{mean} ± {percent(float(np.std(values, ddof=1)))}"


def _gain(arm: Arm) -> str:
    if arm.gain is None:
        return "-"
    return f"{100 * arm.gain.value:+.1f} ({100 * arm.gain.low:+.1f} to {100 * arm.gain.high:+.1f})"
