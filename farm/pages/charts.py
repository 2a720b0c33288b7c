"""Plotly figures as plain data. web/static/charts.js draws them in the page's colours."""

import html
from collections.abc import Sequence

from farm.documents import Repeat, Run
from farm.formatting import figure
from farm.words import Json

MAX_POINTS = 5000


def text(value: object) -> str:
    """Plotly reads a subset of HTML in every label."""
    return html.escape(str(value), quote=False)


def latency_bars(runs: Sequence[Run]) -> Json:
    """A bar per run, with its 95% interval where there is one."""
    typical = [run.typical_ms or 0 for run in runs]
    bounds = [run.interval_ms or (value, value) for run, value in zip(runs, typical, strict=True)]
    positions = list(range(len(runs)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": typical,
        "y": positions,
        "width": 0.55,
        "hovertext": [f"Run {run.id}: {figure(run.typical_ms)} ms, {run.verdict}" for run in runs],
        "hoverinfo": "text",
        "error_x": {
            "array": [high - value for (_, high), value in zip(bounds, typical, strict=True)],
            "arrayminus": [value - low for (low, _), value in zip(bounds, typical, strict=True)],
        },
    }
    labels = [f"{text(run.board)}<br>{text(run.bsp.label if run.bsp else '')}" for run in runs]
    layout = {
        "height": 70 + 46 * len(runs),
        "xaxis": {"title": {"text": "Latency, ms (lower is better)"}, "rangemode": "tozero"},
        "yaxis": {"tickvals": positions, "ticktext": labels, "autorange": "reversed", "showgrid": False},
    }
    return {"data": [bars], "layout": layout}


def samples_in_order(repeats: Sequence[Repeat]) -> Json | None:
    """Each repeat in turn. Long ones are thinned evenly."""
    total = sum(len(repeat.reading.samples_ms) for repeat in repeats)
    step, start, traces = total // MAX_POINTS + 1, 1, []
    for repeat in repeats:
        samples = repeat.reading.samples_ms
        trace = {"type": "scatter", "mode": "markers", "name": f"Repeat {repeat.number}", "marker": {"size": 4}}
        traces.append({**trace, "x0": start, "dx": step, "y": samples[::step]})
        start += len(samples)
    layout = {
        "height": 260,
        "xaxis": {"title": {"text": "Sample, repeat after repeat"}, "showgrid": False},
        "yaxis": {"title": {"text": "ms"}, "rangemode": "tozero"},
    }
    return {"data": traces, "layout": layout} if total else None
