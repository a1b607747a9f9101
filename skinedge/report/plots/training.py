"""The curves of training."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from skinedge.report.findings import History
from skinedge.report.style import MUTED, RULE, SERIES, new_plot


def curves(
    history: History, titles: Mapping[str, str], kept_epoch: int | None, *, in_percent: bool
) -> Figure:
    """`titles` names the columns to draw."""
    figure, axes = new_plot(height=2.8)
    epochs, scale = history["epoch"], 100 if in_percent else 1
    for (column, title), colour in zip(titles.items(), SERIES, strict=False):
        values = [scale * value for value in history[column]]
        axes.plot(epochs, values, color=colour, marker="o", markersize=3, label=title)
    if first_stage := history["stage"].count(1):
        axes.axvspan(0.5, first_stage + 0.5, color=RULE, alpha=0.5, lw=0, zorder=0)
    if kept_epoch is not None:
        axes.axvline(kept_epoch, color=MUTED, lw=0.8, ls="--", zorder=1)
    axes.set(xlim=(0.5, max(epochs) + 0.5), xlabel="Epoch", ylabel="%" if in_percent else "")
    if in_percent:  # or a hundredth of a point would fill the plot
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, high - 5), min(high + 0.2, 102))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=len(titles), columnspacing=1, handlelength=1.4)
    return figure
