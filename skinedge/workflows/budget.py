"""Which preset would meet a budget, going by the presets' known sizes and speeds."""

from typing import NamedTuple

from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import Settings, preset_settings


class _Cost(NamedTuple):
    """Of a preset's INT8 bundle for ONNX Runtime, from docs/results.md."""

    size_mb: float
    time: float  # as a fraction of the default's


# The most accurate comes first.
PRESET_COSTS = {"accurate": _Cost(4.49, 1), "edge": _Cost(2.9, 0.15), "tiny": _Cost(1.96, 0.1)}
_WHAT_SETS_SPEED = {"backbone", "stage", "input_size", "integer_only", "mlp_ratio", "kernel_size"}


def preset_advice(run: Run, latency_ms: float | None = None) -> str:
    """`latency_ms` is that of the run's fastest bundle on this machine, if one was timed."""
    budget, own = run.info.budget, _preset_of(run)
    # Another network's time says nothing of the presets'.
    default_ms = latency_ms / PRESET_COSTS[own].time if own and latency_ms else 0
    meeting = [
        name
        for name, cost in PRESET_COSTS.items()
        if name != own and not budget.excess(cost.size_mb, cost.time * default_ms)
    ]
    if not meeting:
        return "No preset meets the budget here. Raise it, or lower model.input_size in --config."
    if budget.max_latency and not default_ms:
        return (
            f"Try `--preset {meeting[-1]}` with another --out. It takes about "
            f"{PRESET_COSTS[meeting[-1]].size_mb:.1f} MB, and has not been timed here."
        )
    cost = PRESET_COSTS[meeting[0]]
    time = f" and {cost.time * default_ms:.1f} ms here" if default_ms else ""
    return (
        f"`--preset {meeting[0]}` with another --out should meet the budget. In INT8 it takes "
        f"about {cost.size_mb:.1f} MB{time}."
    )


def _preset_of(run: Run) -> str | None:
    def shape(settings: Settings) -> dict[str, object]:
        return settings.model.model_dump(include=_WHAT_SETS_SPEED)

    return next((n for n in PRESET_COSTS if shape(preset_settings(n)) == shape(run.settings)), None)
