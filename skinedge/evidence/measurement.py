"""What any device returns, raw outputs and timings, and the speed figures drawn from them."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import AllowInfNan, Field, PositiveFloat

from skinedge.artifacts.outputs import Outputs
from skinedge.runtimes.runner import RuntimeInfo
from skinedge.support.records import Record

ROUNDS = 5
# A quiet machine's rounds agree to within a few percent. Below the floor, it is the timer's jitter.
_STEADY_RATIO, _STEADY_FLOOR_MS = 1.2, 0.1

Rows = list[list[Annotated[float, AllowInfNan()] | None]]  # JSON writes NaN as null


class Latency(Record):
    p50: float
    p95: float
    p99: float


class Performance(Record):
    threads: int
    model_ms: Latency
    round_ms: tuple[float, ...] = ()  # the model's median in each round
    file_to_answer_ms: Latency
    images_per_second: float
    load_ms: float
    peak_memory_mb: float | None
    size_mb: float

    @property
    def doubt(self) -> str | None:
        """Why these timings should not be trusted, if there is a reason."""
        model, whole = self.model_ms.p50, self.file_to_answer_ms.p50
        fastest, slowest = min(self.round_ms, default=model), max(self.round_ms, default=model)
        if _far_above(slowest, fastest):
            return f"its rounds disagree, from {fastest:.2f} to {slowest:.2f} ms"
        if _far_above(model, whole):
            return f"the model took {model:.2f} ms alone, but {whole:.2f} ms from file to answer"
        return None


class Timings(Record):
    threads: int
    load_ms: float
    model_ms: list[PositiveFloat] = Field(min_length=1)  # in the order of the calls
    file_to_answer_ms: list[PositiveFloat] = Field(min_length=1)
    peak_memory_mb: float | None

    def performance(self, size_mb: float) -> Performance:
        rounds = np.array_split(self.model_ms, min(ROUNDS, len(self.model_ms)))
        return Performance(
            threads=self.threads,
            model_ms=_latency(self.model_ms),
            round_ms=tuple(float(np.median(each)) for each in rounds),
            file_to_answer_ms=_latency(self.file_to_answer_ms),
            images_per_second=1000 / float(np.mean(self.file_to_answer_ms)),
            load_ms=self.load_ms,
            peak_memory_mb=self.peak_memory_mb,
            size_mb=size_mb,
        )


class Measurement(Record):
    """One model, run on every image of a set. Only the outputs are needed for a verdict."""

    runtime: RuntimeInfo | None = None
    timings: Timings | None = None
    outputs: dict[str, Rows] = Field(repr=False)

    def arrays(self, names: Iterable[str]) -> Outputs:
        return {name: np.array(self.outputs[name], np.float32) for name in names}


def as_rows(outputs: Outputs) -> dict[str, Rows]:
    """In the fewest digits that give each float32 back, which halves the JSON."""
    return {k: v.astype(np.float32).astype(str).astype(float).tolist() for k, v in outputs.items()}


def _latency(milliseconds: list[float]) -> Latency:
    p50, p95, p99 = np.percentile(milliseconds, [50, 95, 99]).tolist()
    return Latency(p50=p50, p95=p95, p99=p99)


def _far_above(slower: float, faster: float) -> bool:
    return slower > max(_STEADY_RATIO * faster, faster + _STEADY_FLOOR_MS)
