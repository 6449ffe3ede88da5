"""Two kinds of chart, as SVG text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape

from reporter.wording import number

BLUE, ORANGE, GREY = "#1f6fb2", "#c8501e", "#555555"
_WIDTH = 760


def bars(title: str, rows: Sequence[tuple[str, float, str, str]], limit: float | None = None) -> str:
    """Each row is a label, a length, the text at the bar's end, and a colour. `limit` is drawn as a line."""
    left, top, pitch = 20 + 6.3 * max(len(row[0]) for row in rows), 40, 19
    scale = (_WIDTH - 80 - left) / max(limit or 0, *(row[1] for row in rows))
    bottom = top + pitch * len(rows)
    parts = []
    if limit:
        parts.append(
            _line([(left + limit * scale, top - 6), (left + limit * scale, bottom)], GREY, 'stroke-dasharray="4"')
        )
    for place, (label, length, text, colour) in enumerate(rows):
        y = top + pitch * place
        parts.append(f'<rect x="{left:.1f}" y="{y}" width="{length * scale:.1f}" height="13" fill="{colour}"/>')
        parts += [
            _text(left - 8, y + 11, label, "end"),
            _text(left + max(length, limit or 0) * scale + 5, y + 11, text),
        ]
    return _picture(title, bottom + 12, parts)


def log_lines(title: str, x_name: str, y_name: str, series: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    """Both axes are logarithmic."""
    left, right, top, bottom = 90, _WIDTH - 190, 50, 280
    xs, ys = (_decades([point[axis] for points in series.values() for point in points]) for axis in (0, 1))

    def at(x: float, y: float) -> tuple[float, float]:
        across, up = ((math.log10(value) - span[0]) / (span[-1] - span[0]) for value, span in ((x, xs), (y, ys)))
        return left + across * (right - left), bottom - up * (bottom - top)

    parts = [_text((left + right) / 2, bottom + 38, x_name, "middle"), _text(left - 8, top - 12, y_name, "end")]
    for power in ys:
        y = at(10 ** xs[0], 10**power)[1]
        parts += [_line([(left, y), (right, y)], "#dddddd"), _text(left - 8, y + 4, number(10**power), "end")]
    parts += [_text(at(10**power, 10 ** ys[0])[0], bottom + 18, number(10**power), "middle") for power in xs]
    for (name, points), colour in zip(series.items(), (BLUE, ORANGE)):
        placed = [at(*point) for point in points]
        parts.append(_line(placed, colour, 'stroke-width="2"'))
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>' for x, y in placed]
        parts.append(_text(placed[-1][0] + 10, placed[-1][1] + 4, f"{name}: {number(points[-1][1])}"))
    return _picture(title, bottom + 50, parts)


def _decades(values: Sequence[float]) -> range:
    low = math.floor(math.log10(min(values)))
    return range(low, max(low + 1, math.ceil(math.log10(max(values)))) + 1)


def _line(points: Sequence[tuple[float, float]], colour: str, style: str = "") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _picture(title: str, height: int, parts: Sequence[str]) -> str:
    """On white, so that it can be read on a dark page too."""
    size = f'width="{_WIDTH}" height="{height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {height}" role="img" '
            'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222222">',
            f"<title>{escape(title)}</title>",
            f'<rect {size} fill="#ffffff"/>',
            f'<text x="12" y="20" font-size="14" font-weight="bold">{escape(title)}</text>',
            *parts,
            "</svg>\n",
        ]
    )
