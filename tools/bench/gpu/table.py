"""Prints the table a row at a time, so that a run that is cut short still has figures."""

import statistics

from rows import MEANS, ROWS, Result, Row


def line(name: str, ours: str, theirs: str, against: str, ratio: str, goal: str) -> str:
    return f"| {name:24} | {ours:>14} | {theirs:>14} | {against:7} | {ratio:>6} | {goal:36} |"


def head() -> str:
    titles = line("Row", "rur", "Other", "Against", "Ratio", "Goal")
    return f"{titles}\n{''.join('|' if it == '|' else '-' for it in titles)}"


def duration(samples: list[float]) -> str:
    """The median, and half the width of the middle half."""
    if not samples:
        return ""
    low, median, high = statistics.quantiles(samples, method="inclusive")
    scale, unit = (1e6, "µs") if median < 1e-3 else (1e3, "ms")
    return f"{median * scale:.4g} {unit} ±{(high - low) / 2 / median:.0%}"


def verdict(row: Row, result: Result) -> str:
    goal = row.goal
    needed = [row.ours, *row.probes, row.theirs if goal.needs_theirs else None]
    if any(task and task.side in result.failures for task in needed):
        return f"{goal.text}: FAILED"
    if not goal.text:
        return ""
    figure = goal.figure(result)
    shown = f" ({goal.form.format(figure)})" if goal.form else ""
    return f"{goal.text}: {'met' if goal.is_met(figure) else 'MISSED'}{shown}"


def of_row(row: Row, result: Result) -> str:
    against = "" if not row.theirs else row.theirs.side
    if row.theirs and against == row.ours.side:
        against = row.theirs.problem
    ratio = f"{result.ratio:.3f}" if result.ours and result.theirs else ""
    times = duration(result.ours), duration(result.theirs)
    return line(row.name, *times, against, ratio, verdict(row, result))


def of_group(group: str, results: dict[str, Result]) -> str:
    names, limit = [row.name for row in ROWS if row.group == group], MEANS[group]
    ratios = [results[it].ratio for it in names if it in results and not results[it].failures]
    mean = statistics.geometric_mean(ratios) if ratios else None
    if mean is None or len(ratios) < len(names):
        goal = f"only {len(ratios)} of {len(names)}"
    else:
        goal = f"ratio <= {limit}: {'met' if mean <= limit else 'MISSED'}" if limit else ""
    return line("geometric mean", "", "", "", f"{mean:.3f}" if mean else "", goal)


def profile(rows: list[Row], results: dict[str, Result]) -> list[str]:
    """For the rows that have it: whose time one run is, and how long it takes alone."""

    def cells(name: str, figures: list[str]) -> str:
        return f"| {name:24} | {' | '.join(f'{it:>10}' for it in figures)} |"

    lines = []
    for row in rows:
        result = results[row.name]
        if turns := result.facts.get("host_seconds"):
            host = [statistics.median(part) for part in zip(*turns, strict=True)]
            alone = [result.alone.get(task.side) for task in row.tasks[:2]]
            medians = [statistics.median(it) if it else None for it in alone]
            seconds = [result.facts.get("kernel_seconds"), *host, *medians]
            lines.append(
                cells(row.name, ["" if it is None else f"{it * 1e6:.1f}" for it in seconds])
            )
    titles = ["Kernels", "Above UR", "rur", "Driver", "Its waits", "Alone", "CuPy alone"]
    return ["", cells("µs for one run", titles), *lines, ""] if lines else []


def failures(results: dict[str, Result]) -> list[str]:
    """A line for each reason, with the rows that it stopped."""
    names: dict[str, list[str]] = {}
    for name, result in results.items():
        for side, reason in result.failures.items():
            names.setdefault(f"{side}: {reason}", []).append(name)
    return [f"{reason} ({', '.join(rows)})" for reason, rows in names.items()]
