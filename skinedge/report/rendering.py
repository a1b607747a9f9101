"""From a template to an HTML file. Nothing here needs PyTorch, so that `parity` can use it."""

import base64
import io
from collections.abc import Callable
from datetime import datetime, timezone
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from skinedge.bundle import NOTICE
from skinedge.console import counted
from skinedge.errors import InputError
from skinedge.images import Pixels
from skinedge.report import wording
from skinedge.report.plots import parity
from skinedge.report.style import inline_svg
from skinedge.storage import staged


def require_page_name(path: Path, option: str) -> None:
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{path} cannot be the report. Give a file that ends in .html with {option}."
        )


def write_page(path: Path, template: str, leak: str, **context: object) -> None:
    """`leak` is the mark for every plot and table, or empty."""

    def plot(description: str, draw: Callable[..., Figure], *args: object, **named: object) -> str:
        return inline_svg(partial(draw, *args, **named), description, leak)

    facts = {
        "notice": NOTICE,
        "written": datetime.now(timezone.utc),
        "version": version("skinedge"),
    }
    page = _environment().get_template(template).render(context | facts, leak=leak, plot=plot)
    with staged(path) as draft:
        draft.write_text(page, encoding="utf-8")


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
        counted=counted,
        data_uri=_data_uri,
        decimal=wording.decimal,
        percent=wording.percent,
        with_commands=_with_commands,
    )
    environment.globals.update(parity_plots=parity)
    return environment


def _data_uri(picture: Pixels) -> str:
    """Encoded afresh, so that none of the original file's metadata comes along."""
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(str(value)) if is_text else value


def _with_commands(text: str) -> Markup:
    """Set what stands between backticks as code."""
    parts = enumerate(wording.printable(text).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)
