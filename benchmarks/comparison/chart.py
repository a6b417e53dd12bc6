"""The results as one SVG: our speed over that of the fastest peer, whichever it is, in each cell."""

from __future__ import annotations

import math
import statistics
from typing import Any
from xml.sax.saxutils import escape

from comparison.operations import OPERATIONS
from comparison.verdicts import name_of
from formats import OURS, REFERENCE

# Mid-tones, which show on white and on black alike, so that the picture needs no background.
TEXT, WIN, LOSS = "#768390", "#2f81d6", "#d9661f"
LEFT, TOP, COLUMN, LINE = 165, 74, 180, 24
AXIS, PER_DOUBLING, LONGEST = 84, 20, 80


def _against_fastest(measured: dict[str, Any], operation: str) -> tuple[float, str] | None:
    cell = {name: statistics.median(one) for name, one in measured["seconds"].get(operation, {}).items()}
    peers = [name for name in cell if name != OURS and name not in REFERENCE]
    if OURS not in cell or not peers:
        return None
    fastest = min(peers, key=cell.__getitem__)
    return cell[fastest] / cell[OURS], fastest


def _text(x: float, y: float, content: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{content}</text>'


def _bar(axis: float, y: float, ratio: float, peer: str) -> str:
    """Its label is on the other side of the axis, where there is always room."""
    length = max(1, min(abs(math.log2(ratio)) * PER_DOUBLING, LONGEST))
    wins = ratio >= 1
    colour, start = (WIN, axis) if wins else (LOSS, axis - length)
    figure = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 1.1 else f"{ratio:.2f}"
    label = f'<tspan font-weight="bold" font-size="12" fill="{colour}">{figure}x</tspan>&#160;{escape(peer)}'
    bar = f'<rect x="{start:.1f}" y="{y - 11}" width="{length:.1f}" height="14" fill="{colour}"/>'
    return bar + _text(axis + (-5 if wins else 5), y, label, "end" if wins else "start", ' font-size="10"')


def svg(results: dict[str, Any]) -> str:
    workloads = results["workloads"]
    shown = [key for key in OPERATIONS if any(_against_fastest(one, key) for one in workloads.values())]
    width, height = LEFT + COLUMN * max(len(workloads), 3), TOP + LINE * len(shown)
    title = "PageRecord's speed over the fastest other format's"
    parts = [
        f"<title>{title}</title>",
        _text(0, 15, title, more=' font-size="15" font-weight="bold"'),
        _text(0, 33, "Right of a line is faster, and left of it slower. Log scale; bars end at 16x."),
    ]
    for line, key in enumerate(shown):
        parts.append(_text(0, TOP + 6 + LINE * line, escape(OPERATIONS[key].title.replace("`", ""))))
    for column, (workload, measured) in enumerate(workloads.items()):
        axis = LEFT + COLUMN * column + AXIS
        parts.append(_text(axis, TOP - 17, workload, "middle", ' font-weight="bold"'))
        for line, key in enumerate(shown):
            if found := _against_fastest(measured, key):
                parts.append(
                    _bar(axis, TOP + 6 + LINE * line, found[0], name_of(results, found[1]).split()[0])
                )
        parts.append(f'<path d="M{axis} {TOP - 10}V{height - 8}" stroke="{TEXT}"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" fill="{TEXT}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
