"""Each score over the runs that led up to one, as a chart."""

import math
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather  # type: ignore[import-untyped]
from markupsafe import Markup

from goldspan.schemas.runs import Run
from goldspan.store import Store, runs
from goldspan.web.pages import wording

RUNS = 20
_WIDTH, _LABELS = 560, 5


def earlier(store: Store, run: Run) -> list[Run]:
    """The latest complete runs of this run's dataset, oldest first and ending with this one."""
    before = (runs.load(store, run_id) for run_id in runs.run_ids(store) if run_id < run.run_id)
    alike = (other for other in before if other.dataset.name == run.dataset.name and other.status == "complete")
    return [run, *islice(alike, RUNS - 1)][::-1]


def comparable(one: Run, other: Run, name: str) -> bool:
    """Whether two runs measured a score on the same golds, and with the same scorer."""
    ours, theirs = ((run.dataset.version, run.spec.run.limit, run.scorer(name)) for run in (one, other))
    return ours == theirs


def chart(history: list[Run], name: str) -> Markup:
    """The means of one score, with their intervals. The stylesheet colours it, so that it follows the theme."""
    # As tall as the table of scores beside it.
    height = min(max(34 * len(history[-1].summary.scores), 220), 420)
    history = [run for run in history if name in run.summary.scores]
    estimates = [run.summary.scores[name] for run in history]
    low = min(math.floor(min(estimate.low for estimate in estimates) * 10), 9)
    high = max(math.ceil(max(estimate.high for estimate in estimates) * 10), low + 1)
    last = len(history) - 1

    plot = leather.Chart()
    plot.set_x_scale(_Exact(-0.5 - last / 30, last + 0.5 + last / 30))
    plot.set_y_scale(_Exact(low / 10, high / 10))
    plot.add_x_axis(list(range(last, -1, -(last // _LABELS + 1))), lambda place, *_: _label(history[place]))
    tenths = range(high, low - 1, -1 if high - low <= 5 else -2)
    plot.add_y_axis([tenth / 10 for tenth in tenths], lambda value, *_: f"{value:.1f}")
    plot.add_series(leather.Series(list(enumerate(estimate.mean for estimate in estimates))), _Means(history, name))

    label = f"{name} over {wording.count(len(history), 'run')}: {', '.join(wording.score(e.mean) for e in estimates)}"
    svg = Element("svg", {"class": "chart", "viewBox": f"16 12 {_WIDTH - 32} {height - 32}", "role": "img"})
    svg.set("aria-label", label)
    svg.append(plot.to_svg_group(_WIDTH, height))
    return Markup(tostring(svg, encoding="unicode"))


def _label(run: Run) -> str:
    return f"{run.started_at:%m-%d %H:%M}" if run.name == run.run_id else wording.clip(run.name, 12)


class _Exact(leather.Scale):  # type: ignore[misc]
    """leather's linear scale widens its range to round numbers, which would take a score's axis past 1."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self._low) / (self._high - self._low), 1)


class _Means(leather.Line):  # type: ignore[misc]
    """A line with a dot and an interval for each run."""

    def __init__(self, history: list[Run], name: str) -> None:
        super().__init__()
        self._history, self._name = history, name

    def to_svg(self, width: float, height: float, x_scale: _Exact, y_scale: _Exact, *rest: Any) -> Element:
        group: Element = super().to_svg(width, height, x_scale, y_scale, *rest)
        for place, run in enumerate(self._history):
            estimate = run.summary.scores[self._name]
            values = estimate.mean, estimate.low, estimate.high
            x = str(x_scale.project(place, 0, width))
            mean, low, high = (str(y_scale.project(value, height, 0)) for value in values)
            alike = comparable(run, self._history[-1], self._name)
            point = SubElement(group, "g", {"class": "point" if alike else "point other"})
            SubElement(point, "title").text = "{}: {:.3f} ({:.3f} to {:.3f})".format(run.name, *values)
            SubElement(point, "line", {"class": "interval"}, x1=x, x2=x, y1=low, y2=high)
            SubElement(point, "circle", cx=x, cy=mean, r="4")
        return group
