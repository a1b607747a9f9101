"""The commands, one module for each group.

Each calls one public function, whose parameters have the same names as its options.
"""

import click

from skinedge.cli.commands import judging, more, start, steps, using
from skinedge.cli.help import Group

app = Group(
    {
        "Start here": [start.run, start.demo],
        "The steps that run takes": [
            steps.train,
            steps.quantize,
            steps.export,
            steps.bench,
            steps.report,
            steps.data,
        ],
        "Use a model": [using.predict, using.watch, using.explain],
        "Evaluate and adapt": [judging.evaluate, judging.adapt, judging.compare, judging.parity],
        "More": [more.sweep, more.doctor],
    },
    help="Train a dermoscopy classifier, shrink it for an edge device, and check that it still "
    "finds what the trained model finds. A research tool, not a medical device.",
    context_settings={"max_content_width": 100},
)
click.version_option(package_name="skinedge", message="skinedge %(version)s")(app)
