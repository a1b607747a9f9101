"""The verdict sections of the report, for models that have no run."""

from dataclasses import dataclass
from pathlib import Path

from skinedge.bench.verdicts import Benchmark
from skinedge.report.exports import Attempt, Trial
from skinedge.report.rendering import write_page


@dataclass(frozen=True)
class _Candidates:
    """What the shared sections read of a run's `Exports`."""

    attempts: list[Attempt]

    @property
    def trials(self) -> list[Trial]:
        return [each for each in self.attempts if isinstance(each, Trial)]

    @property
    def test_trials(self) -> list[Trial]:
        return [each for each in self.trials if each.kept.performance]

    @property
    def flags(self) -> bool:
        return any(each.kept.flag for each in self.trials)


def write_parity_page(path: Path, result: Benchmark) -> None:
    assert result.reference
    attempts = [
        Trial(each, "", "", each.parity) if each.parity else Attempt(each, "", "")
        for each in result.bundles
    ]
    write_page(
        path,
        "parity.html",
        leak="",
        result=result,
        exports=_Candidates(attempts),
        name=f"Parity with {result.reference.name}",
        baseline="reference",
    )
