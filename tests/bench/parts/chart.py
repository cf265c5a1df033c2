"""The picture on the performance page, drawn from saved results."""

import json
from typing import Any

from bench.settings import BenchError, Settings, say
from support.runner import CHECKOUT

SVG = CHECKOUT / "docs/performance.svg"

_BLUE, _ORANGE, _GREY = "#1f6feb", "#d9730d", "#9aa3ad"
_STYLE = {
    # Text stays text, and ids stay the same from run to run: a small file with small diffs.
    "svg.fonttype": "none",
    "svg.hashsalt": "lalian",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def run(settings: Settings) -> None:
    """draws docs/performance.svg from the saved results of merge and year at these sizes"""
    import matplotlib
    from matplotlib.figure import Figure

    merges = _saved(settings, "merge", settings.rows)
    days = _saved(settings, "year", settings.year_rows)["days"]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 5.4), layout="constrained")
        upper, lower = figure.subfigures(2, 1)
        upper.suptitle(f"Seconds to merge a delta of 1% into {settings.rows:,} rows", fontweight="bold")
        _draw_merges(upper, merges)
        lower.suptitle(f"{len(days)} days of tail deltas, from {settings.year_rows:,} rows", fontweight="bold")
        _draw_year(lower, days)
        settings.svg.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(settings.svg, metadata={"Date": None, "Creator": None})
    say(f"drew {settings.svg}")


def _saved(settings: Settings, part: str, rows: int) -> Any:
    file = settings.results(part, rows)
    if not file.exists():
        raise BenchError(f"{file} is missing: run the part `{part}` at this size first")
    return json.loads(file.read_text())["results"]


def _draw_merges(figure: Any, merges: dict[str, Any]) -> None:
    names = list(dict.fromkeys(name for costs in merges.values() for name in costs))
    # Spark would flatten every other bar, so its own may be cut off at the edge.
    edge = 1.2 * max(cost["seconds"] for costs in merges.values() for name, cost in costs.items() if name != "Spark")
    panels = figure.subplots(1, len(merges), sharey=True, squeeze=False)[0]
    for axes, (shape, costs) in zip(panels, merges.items(), strict=True):
        for row, name in enumerate(names):
            if name not in costs:
                axes.text(0, row, " not run", va="center", color=_GREY)
                continue
            seconds = costs[name]["seconds"]
            axes.barh(row, min(seconds, edge), color=_BLUE if name.startswith("lalian") else _GREY)
            if seconds > edge:
                axes.text(edge, row, f"{seconds:.1f} → ", va="center", ha="right")
            else:
                axes.text(seconds, row, f" {seconds:.2f}", va="center")
        axes.set(title=shape, xlim=(0, edge), xticks=[], ylim=(len(names) - 0.4, -0.6))
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)


def _draw_year(figure: Any, days: list[dict[str, float]]) -> None:
    numbers = [day["number"] for day in days]
    seconds, per_row, files = figure.subplots(1, 3)
    seconds.plot(numbers, [day["seconds"] for day in days], color=_BLUE, linewidth=0.8)
    per_row.plot(numbers, [day["seconds"] / day["open_rows"] * 1e9 for day in days], color=_BLUE, linewidth=0.8)
    files.plot(numbers, [day["files"] for day in days], color=_BLUE, linewidth=0.8, label="all")
    files.plot(numbers, [day["undersized_files"] for day in days], color=_ORANGE, linewidth=0.8, label="undersized")
    files.legend(loc="lower right")
    for axes, title in ((seconds, "seconds a day"), (per_row, "nanoseconds an open row"), (files, "files")):
        axes.set(title=title, xlabel="day", xlim=(0, numbers[-1]), ylim=(0, None))
