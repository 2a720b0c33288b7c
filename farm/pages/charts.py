"""Plotly figures as plain data. web/static/charts.js draws them, and turns names such as "$muted" into colours."""

import html
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farm.analysis.measured import may_be_ranked
from farm.common.formatting import figure, percent, settings_summary
from farm.common.words import Json
from farm.results.answer_documents import CaseHistory, Tuning
from farm.results.documents import Repeat, Run

MAX_POINTS = 5000
BINS = 40
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")


@dataclass(frozen=True)
class Metric:
    title: str
    of: Callable[[Run], float | None]
    has_interval: bool = False


METRICS = {
    "typical": Metric("Typical latency, ms", lambda run: run.typical_ms, has_interval=True),
    "p90": Metric("p90 latency, ms", lambda run: run.latency_ms.p90),
    "p99": Metric("p99 latency, ms", lambda run: run.latency_ms.p99),
    "first": Metric("First inference, ms", lambda run: run.first_ms),
    "throughput": Metric("Throughput, items/s", lambda run: run.throughput_per_s),
    "memory": Metric("Peak memory, MiB", lambda run: run.peak_memory_mb),
}


def text(value: object) -> str:
    """Plotly reads a subset of HTML in every label."""
    return html.escape(str(value), quote=False)


def bars(runs: Sequence[Run], metric: Metric) -> Json | None:
    values = [metric.of(run) for run in runs]
    trace: Json = {"type": "bar", "orientation": "h", "x": values, "y": list(range(len(runs))), "width": 0.55}
    trace |= {
        "hovertext": [f"Run {run.id}: {figure(value)}" for run, value in zip(runs, values, strict=True)],
        "hoverinfo": "text",
    }
    if metric.has_interval:
        trace["error_x"] = _error_bars(runs)
    return {"data": [trace], "layout": _by_place(runs, metric.title, rangemode="tozero")} if any(values) else None


def distributions(runs: Sequence[Run], samples: Mapping[int | None, list[float]]) -> Json | None:
    """Boxes of the middle half, with whiskers to the 1st and 99th percentiles."""
    boxes = []
    for position, run in enumerate(runs):
        if samples[run.id]:
            marks = np.percentile(samples[run.id], [1, 25, 50, 75, 99]).tolist()
            fields = dict(
                zip(("lowerfence", "q1", "median", "q3", "upperfence"), ([mark] for mark in marks), strict=True)
            )
            boxes.append(
                {
                    "type": "box",
                    "orientation": "h",
                    "y": [position],
                    "name": "",
                    "marker": {"color": "$series-1"},
                    "width": 0.5,
                    **fields,
                }
            )
    return {"data": boxes, "layout": _by_place(runs, "Samples, ms (p1, quartiles, p99)")} if boxes else None


def histogram(repeats: Sequence[Repeat]) -> Json | None:
    if not (samples := [ms for repeat in repeats for ms in repeat.reading.samples_ms]):
        return None
    counts, edges = np.histogram(samples, BINS)
    trace = {"type": "bar", "x": ((edges[1:] + edges[:-1]) / 2).tolist(), "y": counts.tolist(), "hoverinfo": "x+y"}
    return {"data": [trace], "layout": {"height": 260, "bargap": 0.05, "xaxis": _axis("ms"), "yaxis": _axis("Samples")}}


def samples_in_order(repeats: Sequence[Repeat]) -> Json | None:
    """Each repeat in turn, thinned evenly if long. Its sensor readings are spread evenly beneath it."""
    total = sum(len(repeat.reading.samples_ms) for repeat in repeats)
    step, start, traces = total // MAX_POINTS + 1, 1, []
    sensors: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for repeat in repeats:
        samples, readings = repeat.reading.samples_ms, repeat.conditions.samples
        marker = {"size": 4, "color": f"$series-{2 - repeat.number % 2}"}
        traces.append(
            {
                "mode": "markers",
                "name": f"Repeat {repeat.number}",
                "marker": marker,
                "x0": start,
                "dx": step,
                "y": samples[::step],
            }
        )
        for at, reading in zip(np.linspace(start, start + len(samples) - 1, len(readings)), readings, strict=True):
            for title, value in (("°C", reading.temperature_c), ("MHz", reading.clock_mhz)):
                if value is not None:
                    sensors[title].append((float(at), value))
        start += len(samples)
    layout = {
        "height": 260 + 60 * len(sensors),
        "xaxis": _axis("Sample, repeat after repeat", showgrid=False, anchor="free"),
    }
    layout["yaxis"] = _axis("ms", rangemode="tozero", domain=[0.22 * len(sensors), 1])
    for row, (title, points) in enumerate(sensors.items()):
        layout[f"yaxis{row + 2}"] = _axis(title, domain=[0.22 * row, 0.22 * row + 0.15], nticks=3)
        x, y = zip(*points, strict=True)
        traces.append(
            {"mode": "lines", "name": title, "x": x, "y": y, "yaxis": f"y{row + 2}", "line": {"color": "$muted"}}
        )
    return {"data": traces, "layout": layout} if total else None


def trend(
    history: CaseHistory, commits: Mapping[int, str | None], baselines: Mapping[int, str], by_commit: bool
) -> Json | None:
    runs = list(filter(may_be_ranked, history.runs))
    names = {run.id: text(f"{(commits.get(run.job or 0) or 'job')[:8]} #{run.job}") for run in runs}
    places = {run.id: names[run.id] if by_commit else str(run.finished_at) for run in runs}
    boards = {board: [run for run in runs if run.board == board] for board in dict.fromkeys(run.board for run in runs)}
    traces = [
        {
            "mode": "lines+markers",
            "name": text(board),
            "marker": {"symbol": symbol, "size": 7},
            "x": [places[run.id] for run in own],
            "y": [run.typical_ms for run in own],
            "error_y": _error_bars(own) | {"thickness": 1, "width": 2},
        }
        for (board, own), symbol in zip(boards.items(), itertools.cycle(SYMBOLS))
    ]
    notes = defaultdict(list)
    for before, after in (pair for own in boards.values() for pair in itertools.pairwise(own)):
        if after.bsp and before.bsp != after.bsp:
            notes[after.id].append(f"BSP {text(after.bsp.label)}")
    for point in history.change_points:
        notes[point.run].append(f"<b>{percent(point.change)}</b>")
    for run_id, name in baselines.items():
        notes[run_id].append(f"baseline {text(name)}")
    marks = [
        {"x": places[run.id], "y": run.typical_ms, "text": "<br>".join(notes[run.id])} for run in runs if notes[run.id]
    ]
    order = (
        {"type": "category", "categoryarray": list(dict.fromkeys(names.values()))} if by_commit else {"type": "date"}
    )
    layout = {
        "height": 360,
        "showlegend": True,
        "annotations": marks,
        "yaxis": _axis("Typical latency, ms", rangemode="tozero"),
    }
    return (
        {"data": traces, "layout": layout | {"xaxis": _axis("Commit and job" if by_commit else "Time, UTC", **order)}}
        if runs
        else None
    )


def heat_map(search: Tuning) -> Json | None:
    """For each number of threads and instances, the best throughput over the other settings."""
    best: dict[tuple[int, int], float] = {}
    for run in filter(may_be_ranked, search.tried):
        key = (run.backend.threads or 0, run.backend.instances)
        best[key] = max(best.get(key, 0), run.throughput_per_s or 0)
    threads, instances = (sorted({key[axis] for key in best}) for axis in (0, 1))
    grid = [[best.get((across, down)) for across in threads] for down in instances]
    trace = {
        "type": "heatmap",
        "x": [str(count or "default") for count in threads],
        "y": list(map(str, instances)),
        "z": grid,
    }
    trace |= {"text": [[figure(value) if value else "" for value in row] for row in grid]}
    styling = {
        "texttemplate": "%{text}",
        "colorscale": [[0, "$heat-low"], [1, "$heat-high"]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "none",
    }
    axes = {
        "xaxis": _axis("Threads", type="category", showgrid=False),
        "yaxis": _axis("Instances", type="category", showgrid=False),
    }
    return {"data": [trace | styling], "layout": {"height": 300, **axes}} if any(best.values()) else None


def throughput_against_p99(search: Tuning) -> Json | None:
    runs = [run for run in search.tried if may_be_ranked(run) and run.latency_ms.p99 and run.throughput_per_s]
    is_best = [search.best is not None and run.id == search.best.id for run in runs]
    trace = {
        "mode": "markers",
        "x": [run.latency_ms.p99 for run in runs],
        "y": [run.throughput_per_s for run in runs],
        "hovertext": [settings_summary(run.backend) for run in runs],
        "marker": {
            "symbol": ["star" if best else "circle" for best in is_best],
            "size": [16 if best else 8 for best in is_best],
        },
    }
    axes = {"xaxis": _axis("p99, ms", rangemode="tozero"), "yaxis": _axis("Items/s", rangemode="tozero")}
    return {"data": [trace], "layout": {"height": 300, **axes}} if runs else None


def _axis(title: str, **options: object) -> Json:
    return {"title": {"text": title}, **options}


def _by_place(runs: Sequence[Run], title: str, **options: object) -> Json:
    labels = [f"{text(run.board)}<br>{text(run.bsp.label if run.bsp else '')}" for run in runs]
    places = {
        "tickvals": list(range(len(runs))),
        "ticktext": labels,
        "range": [len(runs) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
    }
    return {"height": 70 + 44 * len(runs), "xaxis": _axis(title, **options), "yaxis": places}


def _error_bars(runs: Sequence[Run]) -> Json:
    spans = [(run.typical_ms or 0, run.interval_ms) for run in runs]
    return {
        "array": [bounds[1] - value if bounds else None for value, bounds in spans],
        "arrayminus": [value - bounds[0] if bounds else None for value, bounds in spans],
    }
