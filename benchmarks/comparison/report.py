"""The results as Markdown."""

from __future__ import annotations

import statistics
from typing import Any

from comparison.limits import LIMITS
from comparison.operations import OPERATIONS
from comparison.verdicts import Verdict, name_of, verdicts
from formats import OURS
from harness import short, table


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(texts: list[str], count: int) -> str:
    return f"{texts[0]} ({texts[1]}-{texts[2]}) [{count}]" if count > 1 else f"{texts[0]} [1]"


def _figure(measured: dict[str, Any], operation: str, name: str) -> str:
    if operation == "size":
        return (
            f"{measured['bytes'][name] / measured['payload'][name]:.3f}" if name in measured["bytes"] else ""
        )
    if not (seconds := measured["seconds"].get(operation, {}).get(name)):
        return ""
    unit = OPERATIONS[operation].unit
    middle, least, most = statistics.median(seconds), min(seconds), max(seconds)
    if unit == "rows/s":
        return _spread([short(measured["rows"][name] / one) for one in (middle, most, least)], len(seconds))
    scale = {"µs": 1e6, "ms": 1e3}[unit]
    return _spread([digits(one * scale) for one in (middle, least, most)], len(seconds))


def _figures(results: dict[str, Any]) -> str:
    names, lines, notes = results["names"], [], []
    for key, operation in OPERATIONS.items():
        for workload, measured in results["workloads"].items():
            if any(cells := [_figure(measured, key, name) for name in names]):
                lines.append([", ".join(filter(None, (operation.title, operation.unit))), workload, *cells])
    for workload, measured in results["workloads"].items():
        most = max(measured["rows"].values())
        capped = {name_of(results, name): rows for name, rows in measured["rows"].items() if rows < most}
        cap = f" ({', '.join(capped)}: the first {min(capped.values()):,})" if capped else ""
        notes.append(f"- `{workload}`: {most:,} rows{cap}\n")
    return (
        "Median (range) [timed runs]. An empty cell is an operation that the format lacks.\n\n"
        f"{table(['operation', 'workload', *names.values()], lines)}\n{''.join(notes)}"
    )


def _verdict(results: dict[str, Any], one: Verdict) -> str:
    goal = one.target.value(one.workload)
    if one.peer is None:
        text = f"{one.ratio:.3f} (at most {goal:g})"
    else:
        peer = f" {name_of(results, one.peer)}" if len(one.target.peers) > 1 else ""
        text = f"{digits(one.ratio)}x{peer} (target {goal:g}x)"
    if not one.judged:
        return f"{text}, not judged: best of the peers that ran"
    return f"**{text} MISSED**" if one.missed else text


def _targets(results: dict[str, Any]) -> str:
    found = verdicts(results)
    cells = {(one.target, one.workload): _verdict(results, one) for one in found}
    lines = [
        [OPERATIONS[target.operation].title, target.against]
        + [cells.get((target, workload), "") for workload in results["workloads"]]
        for target in dict.fromkeys(one.target for one in found)
    ]
    judged, missed = sum(one.judged for one in found), sum(one.missed for one in found)
    return (
        f"Our speed over the peer's, by medians. Targets met: {judged - missed} of {judged} judged.\n\n"
        + table(["operation", "against", *results["workloads"]], lines)
    )


def _limit_rate(measured: dict[str, Any], limit: str) -> str:
    if not (one := measured["limits"].get(limit)):
        return ""
    seconds = one["seconds"]
    rates = [one["bytes"] / 1e9 / time for time in (statistics.median(seconds), max(seconds), min(seconds))]
    return _spread([digits(rate) for rate in rates], len(seconds))


def _share(measured: dict[str, Any], limit: str, operation: str) -> str:
    ours = measured["seconds"].get(operation, {}).get(OURS)
    if not ours or limit not in measured["limits"]:
        return ""
    return f"{statistics.median(measured['limits'][limit]['seconds']) / statistics.median(ours):.0%}"


def _limits(results: dict[str, Any]) -> str:
    lines, all_measured = [], results["workloads"].values()
    for limit, (title, operations) in LIMITS.items():
        lines.append([title, "GB/s", *(_limit_rate(measured, limit) for measured in all_measured)])
        lines += [
            [
                "",
                OPERATIONS[operation].title,
                *(_share(measured, limit, operation) for measured in all_measured),
            ]
            for operation in operations
        ]
    return (
        "The machine's rate over as many bytes as the payload, and our share of it. More cores than one, or\n"
        "fewer bytes stored than the payload, can take a share beyond 100%.\n\n"
        + table(["limit", "", *results["workloads"]], [line for line in lines if any(line[2:])])
    )


def markdown(results: dict[str, Any]) -> str:
    sections = {"Figures": _figures, "Limits": _limits, "Targets": _targets}
    body = "".join(f"\n## {title}\n\n{section(results)}" for title, section in sections.items())
    return f"{results['machine']}. The run took {results['duration']:.0f} s.\n{body}"
