"""The report command, and the environment in which its templates are rendered."""

from collections.abc import Callable
from datetime import datetime, timezone
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from skinedge.bundle import NOTICE
from skinedge.console import warn
from skinedge.errors import InputError
from skinedge.report import wording
from skinedge.report.explainer import Originals
from skinedge.report.findings import Findings
from skinedge.report.gallery import Gallery
from skinedge.report.maps import data_uri
from skinedge.report.plots import parity, scores, training
from skinedge.report.style import inline_svg
from skinedge.report.wording import Gap, leak_mark, run_name
from skinedge.run import Run
from skinedge.storage import StrPath, staged


def write_report(
    run: StrPath | None = None,
    *,
    images: bool = True,
    out: StrPath | None = None,
    data: StrPath | None = None,
) -> Path:
    """Write one HTML file on whatever stages of the run are done, and return its path.

    `images=False` leaves out patients' pictures, and all that is drawn from them.
    """
    given = Run.find(run)
    path = Path(out) if out is not None else given.report
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} cannot be the report. Give a file that ends in .html with --out.")
    opened = Run(given.folder.resolve())
    originals = Originals(opened, data)
    findings = Findings.of(opened)
    gallery = Gallery.of(opened, findings, originals) if images else Gallery()
    if images and isinstance(gallery.examples, Gap):
        warn(f"The report has no explanations. {gallery.examples.reason}")
    page = _render(
        leak_mark(opened),
        **vars(findings),
        gallery=gallery,
        name=run_name(opened),
        run=opened.info,
        notice=NOTICE,
        written=datetime.now(timezone.utc),
        version=version("skinedge"),
    )
    with staged(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return path


def _render(leak: str, **context: object) -> str:
    """`leak` is the mark for every plot and table, or empty."""

    def plot(description: str, draw: Callable[..., Figure], *args: object, **named: object) -> str:
        return inline_svg(partial(draw, *args, **named), description, leak)

    return _environment().get_template("report.html").render(context, leak=leak, plot=plot)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("skinedge.report"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=wording.counted,
        data_uri=data_uri,
        decimal=wording.decimal,
        percent=wording.percent,
        with_commands=_with_commands,
    )
    environment.globals.update(parity_plots=parity, score_plots=scores, training_plots=training)
    return environment


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(str(value)) if is_text else value


def _with_commands(text: str) -> Markup:
    """Set what stands between backticks as code."""
    parts = enumerate(wording.printable(text).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)
