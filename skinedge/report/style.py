"""The look that all plots share, and a plot as SVG that can stand inside a page."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, RULE, ACCENT = "#1b2430", "#5a6675", "#dde2e8", "#1f5fa8"
VERDICT_COLOURS = {"PASS": "#17724a", "INCONCLUSIVE": "#9a6200", "FAIL": "#b3261e"}
WARNING = VERDICT_COLOURS["FAIL"]
# From Okabe and Ito's and Paul Tol's palettes, which colour-blind readers can tell apart.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#777777")

_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # a class may have "$" in its name
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "skinedge",  # the same run gives the same file
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 9,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.5,
}

# Narrow enough to be read on a phone. On a desk, several stand in a row.
_WIDTH = 4.2


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw and save inside this. It sets aside the user's own settings, and restores them."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def new_plot(height: float = 3.1) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def inline_svg(draw: Callable[[], Figure], description: str, mark: str) -> Markup:
    """`mark` is drawn into the plot, so that it stays with a copy pasted into a slide."""
    with plot_style():
        figure, text = draw(), io.StringIO()
        if mark:
            figure.suptitle(mark, color=WARNING, size=7)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=no_metadata, transparent=True)
    found = re.search(r'<svg[^>]* viewBox="([^"]+)"[^>]*>(.*)</svg>', text.getvalue(), re.DOTALL)
    assert found is not None
    # Every plot numbers its groups from 1, and nothing refers to them.
    body = re.sub(r'<g id="[^"]*"', "<g", found[2])
    frame = Markup('<svg viewBox="{}" role="img" aria-label="{}">{}</svg>')
    return frame.format(found[1], description, Markup(body))  # Matplotlib has escaped its text
