"""A report as Markdown."""

from collections.abc import Sequence

from bench.measurement import Measurement, Unit
from bench.report import Report

_HEADINGS = (
    *("benchmark", "contender", "median", "min to max", "n"),
    *("to plain", "ratio", "against", "target"),
)


def as_table(report: Report) -> str:
    parts = [", ".join(f"{key}: {value}" for key, value in report.machine.items())]
    parts += [f"ABSENT: {name}: {reason}" for name, reason in report.absent.items()]
    results = [result for group in report.by_name().values() for result in group]
    parts.append(_markdown(_HEADINGS, [_row(report, result) for result in results]))
    if counted := [_requests(result) for result in results if result.requests is not None]:
        parts.append(_markdown(("benchmark", "contender", "requests", "by kind"), counted))
    parts.append(tally(results))
    return "\n\n".join(parts)


def tally(results: Sequence[Measurement]) -> str:
    verdicts = [result.met for result in results if result.limit is not None]
    unjudged = f", {verdicts.count(None)} not judged" if None in verdicts else ""
    return f"Targets: {verdicts.count(True)} met, {verdicts.count(False)} missed{unjudged}."


def target(result: Measurement) -> str:
    if result.limit is None:
        return ""
    limit = times(result.limit) if result.against else amount(result.limit, result.unit)
    verdict = {True: "met", False: "MISSED", None: "not judged"}[result.met]
    return f"{limit}: {verdict}"


def times(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"1/{1 / ratio:.3g}x" if 0.001 < ratio <= 0.2 else f"{_digits(ratio)}x"


def amount(value: float, unit: Unit) -> str:
    steps = {"seconds": {"s": 1, "ms": 1e-3}, "bytes": {"MB": 1e6, "kB": 1e3, "B": 1}}[unit]
    name = next((name for name, step in steps.items() if abs(value) >= step), [*steps][-1])
    return f"{_digits(value / steps[name])} {name}"


def _digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _row(report: Report, m: Measurement) -> tuple[str, ...]:
    reference = "" if m.reference_median is None else f", {amount(m.reference_median, m.unit)}"
    return (
        m.name,
        m.contender,
        amount(m.median, m.unit),
        f"{amount(min(m.samples), m.unit)} to {amount(max(m.samples), m.unit)}",
        str(len(m.samples)),
        times(report.ratio_to_plain(m)),
        times(m.ratio),
        f"{m.against}{reference}" if m.against else "",
        target(m),
    )


def _requests(m: Measurement) -> tuple[str, ...]:
    counts = m.requests or {}
    kinds = ", ".join(f"{kind} {count}" for kind, count in counts.items())
    return m.name, m.contender, str(sum(counts.values())), kinds


def _markdown(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    """The last column is not padded, since a few of its cells are very long."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    widths[-1] = len(headings[-1])
    rows = [headings, tuple("-" * width for width in widths), *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
