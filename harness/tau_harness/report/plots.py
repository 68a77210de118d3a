"""Plots as SVG or PNG files, for papers and slides. The page draws its own, which follow its width and theme."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tau_domains.errors import InputError
from tau_harness.analysis.summary import Summary
from tau_harness.display.summary_text import agent_label, percent
from tau_harness.report import saving
from tau_harness.report.figures import Figures, Group, Point, curves, words
from tau_harness.suites import SUITES
from tau_harness.suites.labels import comparability, is_own_domain
from tau_server.console import printable

# Okabe and Ito's colours, which stay apart with any colour vision. Markers and dashes repeat what they say.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS, DASHES = "osD^vPX*", ("-", "--", "-.")
GREY = "#555555"


def save_curves(summaries: Sequence[Summary], path: Path) -> None:
    """Draw the runs' pass^k and pass@k, overlaid. The path's ending chooses SVG or PNG."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("svg", "png"):
        raise InputError(f"A plot cannot be saved as {path}. Give a name that ends in .svg or .png.")
    saving.save({path: curves_image(summaries, kind)})


def curves_image(summaries: Sequence[Summary], kind: str) -> bytes:
    return _image(_curves(summaries), kind)


def run_plots(figures: Figures, kind: str) -> dict[str, bytes]:
    """Return each image by its file name."""
    summary = figures.summary
    caption = _caption([summary]) + f"\n{_label(summary)}" + (" · first trials only" if summary.stop_on_fail else "")
    drawn = {"curves": _curves([summary])}
    for name, groups in figures.breakdowns.items():
        drawn[f"by-{name.replace(' ', '-')}"] = _breakdown(name, groups, caption)
    if figures.causes:
        drawn["causes"] = _causes(figures.causes, caption)
    return {f"{name}.{kind}": _image(figure, kind) for name, figure in drawn.items()}


def _curves(summaries: Sequence[Summary]) -> Figure:
    runs = [curves(summary) for summary in summaries]
    titles = {"pass^k": "pass^k: all k trials pass", "pass@k": "pass@k: at least one of k passes"}
    names = [name for name in titles if any(name in run for run in runs)]
    figure = _figure(3 + 3.5 * len(names), 4.4 + 0.22 * len(runs), _caption(summaries))
    most = max(summary.k for summary in summaries)
    for position, name in enumerate(names, 1):
        axes = _axes(figure, titles[name], len(names), position)
        for summary, run, *style in zip(summaries, runs, cycle(COLOURS), cycle(MARKERS), cycle(DASHES), strict=False):
            if name in run:
                file = f" · {_plain(Path(summary.run).name)}" if len(runs) > 1 else ""
                _curve(axes, run[name], _label(summary) + file, *style)
        for floor in sorted({summary.floor for summary in summaries}):
            axes.axhline(floor, color=GREY, linestyle=":", label=f"doing nothing: {percent(floor)}")
        axes.set(xlim=(0.7, most + 0.3), ylim=(-0.02, 1.02), xlabel="k")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color="#e4e4e4")
    shading = "Shading: 95% interval" + ("" if all(s.complete for s in summaries) else ". Hatching: bounds")
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", frameon=False, title=shading, fontsize=9, title_fontsize=9)
    return figure


def _curve(axes: Axes, points: Sequence[Point], label: str, colour: str, marker: str, dash: str) -> None:
    ks = [point.k for point in points]
    band = [(float(p.k), p.low, p.high) for p in points]
    if len(points) == 1:  # a band needs a width
        band = [(k, points[0].low, points[0].high) for k in (0.95, 1.05)]
    xs, lows, highs = zip(*band, strict=True)
    values = [point.value for point in points if point.value is not None]
    if values:
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.13, linewidth=0)
        axes.plot(ks, values, color=colour, linestyle=dash, marker=marker, markevery=len(ks) // 16 or 1, label=label)
    else:
        axes.fill_between(xs, lows, highs, facecolor="none", edgecolor=colour, hatch="//", label=label)


def _breakdown(name: str, groups: Sequence[Group], caption: str) -> Figure:
    figure = _figure(7.5, 1.9 + 0.33 * len(groups), caption)
    axes = _axes(figure, f"Success by {name}")
    for position, (_, _, success) in enumerate(groups):
        if success.value is None:
            span = success.high - success.low
            axes.barh(position, span, 0.6, left=success.low, fill=False, edgecolor=COLOURS[0], hatch="//")
        else:
            axes.barh(position, success.value, 0.6, color=COLOURS[5])
            axes.plot([success.low, success.high], [position] * 2, color="black", marker="|", linewidth=1)
    axes.set_yticks(range(len(groups)), [f"{_plain(group.label)} ({group.tasks:,})" for group in groups])
    bounded = any(group.success.value is None for group in groups)
    axes.set(xlim=(0, 1), xlabel=f"pass^1 with its {'bounds' if bounded else '95% interval'}; tasks in brackets")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    return figure


def _causes(causes: Mapping[str, int], caption: str) -> Figure:
    figure = _figure(7.5, 1.9 + 0.33 * len(causes), caption)
    axes = _axes(figure, "Causes of failure")
    bars = axes.barh([_plain(words(kind)) for kind in causes], list(causes.values()), 0.6, color=COLOURS[1])
    axes.bar_label(bars, padding=3)
    axes.set_xlabel("episodes")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.invert_yaxis()
    return figure


def _figure(width: float, height: float, caption: str) -> Figure:
    figure = Figure(figsize=(width, height), layout=ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08))
    figure.suptitle(caption, fontsize=9, color=GREY)
    return figure


def _axes(figure: Figure, title: str, columns: int = 1, position: int = 1) -> Axes:
    axes = figure.add_subplot(1, columns, position)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return axes


def _caption(summaries: Sequence[Summary]) -> str:
    first = summaries[0]
    suite = "your own domain" if is_own_domain(first.identity) else first.suite
    caption = f"{_plain(first.domain)} ({suite}) · {first.tasks:,} tasks"
    if SUITES[first.suite].upstream:
        return f"{caption} · suite by Sierra"
    return f"{caption} · not comparable with Sierra's published scores" if comparability(first.identity) else caption


def _label(summary: Summary) -> str:
    agent = f"agent {_plain(agent_label(summary))}"
    return agent if summary.complete else f"{agent}, INCOMPLETE: bounds only"


def _plain(text: str) -> str:
    """One short line, in which matplotlib finds no formula and XML nothing that it forbids."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(printable(text).split()))
    return (line if len(line) <= 40 else f"{line[:39]}…").replace("$", r"\$")


def _image(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    metadata = {"Creator": saving.MARK, "Date": None} if kind == "svg" else {"Software": saving.MARK}
    # The salt makes the same run give the same file. An SVG keeps its text, for the viewer's fonts to draw.
    with rc_context({"svg.hashsalt": saving.MARK, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format=kind, dpi=200, metadata=metadata)
    return image.getvalue()
