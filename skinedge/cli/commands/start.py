"""The commands that go the whole way from images to a report."""

from typing import Any

import skinedge
from skinedge.cli import options
from skinedge.cli.command import command
from skinedge.cli.options import PATH, option


@command(
    options.DATA_ARGUMENT,
    option("--out", "RUN", "The run. Default: under ./runs, named after the data.", PATH),
    options.PRESET,
    options.CONFIG,
    options.EPOCHS,
    options.SEED,
    options.TARGET,
    options.REFUSE,
    option("--max-size", "MB", "Recommend no larger bundle.", float),
    option("--max-latency", "MS", "Recommend no slower bundle.", float),
    options.TENSORBOARD,
    *options.RESULT_FILES,
    *options.LABELS,
)
def run(**given: Any) -> object:
    """Go from your images to bundles, verdicts and a report.

    It checks, trains, quantizes, exports, benches and reports. Run again, it skips what is
    finished and current. It exits with 1 if parity, fitness or the budget fails, and 3 if a
    verdict is not proven.
    """
    return skinedge.run_pipeline(**given)


@command(options.NEW_RUN)
def demo(**given: Any) -> object:
    """Run the whole journey on generated images, with no download."""
    return skinedge.demo(**given)
