"""An evaluation as one HTML page that needs nothing but itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

import jinja2

from sharekit.evaluate.report import Evaluation, Lines

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 440, 10, 250
_MAX_DECADES = 4


@dataclass(frozen=True)
class _Plot:
    """A line chart in the page's coordinates."""

    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def render_page(evaluation: Evaluation) -> bytes:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("page.html.jinja").render(
        evaluation=evaluation,
        plot=_plot,
        made=f"sharekit {version('sharekit')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    return page.encode(errors="backslashreplace")


def _plot(chart: Lines) -> _Plot:
    xs = [x for line, _ in chart.series.values() for x in line]
    x_axis = _Axis(xs, _LEFT, _RIGHT, chart.logarithmic)
    y_axis = _Axis(xs if chart.logarithmic else [1], _BOTTOM, _TOP, chart.logarithmic)
    lines = {
        name: " ".join(
            f"{x_axis.place(x):.1f},{y_axis.place(y):.1f}" for x, y in zip(*line, strict=True)
        )
        for name, line in chart.series.items()
    }
    return _Plot(lines, x_axis.ticks(), y_axis.ticks())


class _Axis:
    def __init__(self, shares: Sequence[float], start: int, end: int, logarithmic: bool) -> None:
        self._start, self._length = start, end - start
        self._top = max(shares, default=1) or 1
        least = min((share for share in shares if share > 0), default=1)
        decades = min(max(math.ceil(-math.log10(least)), 1), _MAX_DECADES)
        self._decades = decades if logarithmic else 0

    def place(self, share: float) -> float:
        if not self._decades:
            return self._start + self._length * share / self._top
        return self._start + self._length * max(
            1 + math.log10(max(share, 1e-12)) / self._decades, 0
        )

    def ticks(self) -> list[tuple[float, str]]:
        shares = (
            [10.0**-decade for decade in range(self._decades + 1)]
            if self._decades
            else [self._top * fifth / 5 for fifth in range(6)]
        )
        return [(round(self.place(share), 1), f"{share * 100:.3g}%") for share in shares]
