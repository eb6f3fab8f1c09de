"""A report as an SVG chart: ratios on a logarithmic axis, with the targets marked."""

import math
import textwrap
from collections.abc import Iterator
from html import escape

from bench.contenders import FUSE_OVERLAYFS, OVERLAYFS, SHADOW_GIT, VIEWS, fast_twin
from bench.measurement import Measurement
from bench.report import Report
from bench.table import amount, tally, target, times

_WIDTH, _MARGIN, _LINE = 1060, 20, 15
_NAMES, _AXIS_LEFT, _AXIS_RIGHT, _MEDIANS, _RATIOS, _VERDICTS = 330, 345, 795, 865, 930, 945
_DECADES = 2
"""To either side of 1. What lies further out is drawn as an arrow at the edge."""
_INK, _FAINT, _MET, _MISSED = "#1f2328", "#656d76", "#1a7f37", "#cf222e"
_MODES = {"through": "#0072b2", "private": "#d55e00"}
_PEERS = {OVERLAYFS: "#8c959f", FUSE_OVERLAYFS: "#8250df", SHADOW_GIT: "#9a6700"}
_KEY = (
    "Left is faster. Dot: the median, as a multiple of the reference; hollow for strict "
    "durability. Line: min to max. Green band: within the target."
)


def as_svg(report: Report) -> str:
    notes = [_KEY, ", ".join(f"{key}: {value}" for key, value in report.machine.items())]
    notes += [f"Absent: {name}: {reason}" for name, reason in report.absent.items()]
    parts = [_text(_MARGIN, 30, f"cowfs benchmarks. {tally(report.results)}", size=17, bold=True)]
    y = 36
    for line in (line for note in notes for line in textwrap.wrap(note, 160)):
        y += _LINE + 1
        parts.append(_text(_MARGIN, y, line, _FAINT))
    y += _LINE
    for number, (title, against, rows) in enumerate(_panels(report)):
        if number % 6 == 0:
            parts += _axis(y + _LINE)
            y += _LINE + 6
        parts += _panel(y, title, against, rows)
        y += _height(rows)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + _MARGIN}" '
            f'width="{_WIDTH}" height="{y + _MARGIN}" font-family="Helvetica, Arial, sans-serif">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>",
        ]
    )


def _panels(report: Report) -> Iterator[tuple[str, str, list[Measurement]]]:
    """A workload's rows, by what they are compared with. The reference itself is the axis's 1."""
    for name, group in report.by_name().items():
        references = dict.fromkeys(m.against for m in group if m.against)
        for against in references:
            rows = [m for m in group if m.against == against]
            median = rows[0].reference_median
            if median is None:
                yield name, f"against {against}, which was not run", rows
            elif any(m.contender == against for m in group):
                yield name, f"against {against}: {amount(median, rows[0].unit)}", rows
            else:
                yield name, f"against {against}", rows
        if rows := [m for m in group if not m.against and m.contender not in references]:
            limited = any(m.limit for m in rows)
            yield name, "against the target" if limited else "", rows


def _height(rows: list[Measurement]) -> int:
    return (len(rows) + 1) * _LINE + 12


def _axis(y: int) -> Iterator[str]:
    for power in range(-_DECADES, _DECADES + 1):
        yield _text(_x(10.0**power), y, times(10.0**power), _FAINT, anchor="middle")
    yield _text(_MEDIANS, y, "median", _FAINT, anchor="end")
    yield _text(_RATIOS, y, "ratio", _FAINT, anchor="end")
    yield _text(_VERDICTS, y, "target", _FAINT)


def _panel(top: int, title: str, against: str, rows: list[Measurement]) -> Iterator[str]:
    bottom = top + _height(rows)
    yield _line(_MARGIN, top, _WIDTH - _MARGIN, top, "#d0d7de")
    yield _text(_MARGIN, top + _LINE + 1, title, bold=True)
    yield _text(_MARGIN, top + 2 * _LINE + 1, against, _FAINT, size=11)
    if any(map(_yardstick, rows)):
        for power in range(-_DECADES, _DECADES + 1):
            x = _x(10.0**power)
            yield _line(x, top + _LINE + 4, x, bottom - 3, "#e1e4e8" if power else _FAINT)
    for number, row in enumerate(rows):
        yield from _row(top + (number + 2) * _LINE - 3, row)


def _row(y: int, m: Measurement) -> Iterator[str]:
    flavour, baseline = VIEWS.get(m.contender), y + 4
    colour = _MODES[flavour.mode] if flavour else _PEERS.get(m.contender, _INK)
    yield _text(_NAMES, baseline, m.contender, colour, anchor="end")
    yield _text(_MEDIANS, baseline, amount(m.median, m.unit), anchor="end")
    yield _text(_RATIOS, baseline, times(m.ratio), anchor="end")
    if m.limit is not None:
        verdict = {True: _MET, False: _MISSED, None: _FAINT}[m.met]
        yield _text(_VERDICTS, baseline, target(m), verdict, bold=m.met is False)
    if not (yardstick := _yardstick(m)):
        return
    if m.limit is not None:
        width = _x(m.limit if m.against else 1) - _AXIS_LEFT
        yield (
            f'<rect x="{_AXIS_LEFT}" y="{y - _LINE / 2}" width="{width:.1f}" height="{_LINE}" '
            f'fill="{_MET}" opacity="0.16"/>'
        )
    yield _line(_x(min(m.samples) / yardstick), y, _x(max(m.samples) / yardstick), y, colour, 2)
    x = _x(m.median / yardstick)
    paint = f'stroke="{colour}" stroke-width="1.5" '
    paint += f'fill="{"#fff" if fast_twin(m.contender) else colour}"'
    if x in (_AXIS_LEFT, _AXIS_RIGHT):
        back = 8 if x == _AXIS_LEFT else -8
        yield f'<path d="M{x} {y}l{back} -4v8z" {paint}/>'
    else:
        yield f'<circle cx="{x:.1f}" cy="{y}" r="3.8" {paint}/>'


def _yardstick(m: Measurement) -> float | None:
    return m.reference_median if m.against else m.limit


def _x(ratio: float) -> float:
    decades = min(_DECADES, math.log10(max(ratio, 10.0**-_DECADES)))
    return _AXIS_LEFT + (decades / _DECADES + 1) / 2 * (_AXIS_RIGHT - _AXIS_LEFT)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="{colour}" stroke-width="{width}"/>'


def _text(
    x: float,
    y: float,
    text: str,
    colour: str = _INK,
    *,
    size: int = 12,
    bold: bool = False,
    anchor: str = "start",
) -> str:
    style = f'font-size="{size}" fill="{colour}" text-anchor="{anchor}"'
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y}" {style}{weight}>{escape(text)}</text>'
