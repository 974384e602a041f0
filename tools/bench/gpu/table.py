"""Prints the table a row at a time, so that a run that is cut short still has figures."""

import statistics

from rows import KERNELS, MEAN_OF_KERNELS, Result, Row


def line(name: str, ours: str, theirs: str, against: str, ratio: str, goal: str) -> str:
    return f"| {name:20} | {ours:>14} | {theirs:>14} | {against:7} | {ratio:>6} | {goal:36} |"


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
    needed = [row.ours, row.probe, row.theirs if goal.needs_theirs else None]
    if any(task and task.side in result.failures for task in needed):
        return f"{goal.text}: FAILED"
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


def of_kernels(results: dict[str, Result]) -> str:
    kernels = [results[row.name] for row in KERNELS if row.name in results]
    ratios = [it.ratio for it in kernels if not it.failures]
    mean = statistics.geometric_mean(ratios) if ratios else None
    if mean is None or len(ratios) < len(KERNELS):
        outcome = f"only {len(ratios)} of {len(KERNELS)}"
    else:
        outcome = "met" if mean <= MEAN_OF_KERNELS else "MISSED"
    goal = f"ratio <= {MEAN_OF_KERNELS}: {outcome}"
    return line("geometric mean", "", "", "cuda", f"{mean:.3f}" if mean else "", goal)


def failures(results: dict[str, Result]) -> list[str]:
    """A line for each reason, with the rows that it stopped."""
    names: dict[str, list[str]] = {}
    for name, result in results.items():
        for side, reason in result.failures.items():
            names.setdefault(f"{side}: {reason}", []).append(name)
    return [f"{reason} ({', '.join(rows)})" for reason, rows in names.items()]
