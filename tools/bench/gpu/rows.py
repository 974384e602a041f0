"""The rows of the table: what each compares, and its goal."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Task:
    side: str
    problem: str


@dataclass
class Result:
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    # By side, the times of runs that were each waited for.
    alone: dict[str, list[float]] = field(default_factory=dict)
    # The other figures that workers have given, such as `kernel_seconds`.
    facts: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return statistics.median(self.ours)

    @property
    def ratio(self) -> float:
        return self.seconds / statistics.median(self.theirs)


@dataclass(frozen=True)
class Goal:
    text: str
    figure: Callable[[Result], float]
    is_met: Callable[[float], bool]
    # How to print the figure, if no other column has it.
    form: str = ""
    needs_theirs: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    goal: Goal
    ours: Task
    theirs: Task | None
    # Each gives facts from a process of its own, so that watching does not slow the timed one.
    probes: tuple[Task, ...] = ()

    @property
    def tasks(self) -> list[Task]:
        return [self.ours, *([self.theirs] if self.theirs else []), *self.probes]


def ratio_within(limit: float) -> Goal:
    text = f"ratio <= {limit:.3g}"
    return Goal(text, lambda it: it.ratio, lambda it: it <= limit, needs_theirs=True)


def time_within(microseconds: float) -> Goal:
    return Goal(f"<= {microseconds} µs", lambda it: it.seconds * 1e6, lambda it: it <= microseconds)


# For some groups, the limit of the geometric mean of their ratios.
MEANS = {"kernels": 1.05, "checks": 3, "sanitizer": None}
NO_GOAL = Goal("", lambda it: it.ratio, lambda _: True, needs_theirs=True)
MOSTLY_IN_KERNELS = Goal(
    "< 10% outside kernels",
    lambda it: 1 - it.facts["kernel_seconds"] / it.seconds,
    # The two times are from two processes. Far below zero they disagree, and show nothing.
    lambda it: abs(it) < 0.1,
    "{:.0%}",
)
NO_ALLOCATION = Goal(
    "no later allocation",
    lambda it: sum(it.facts["later_allocations"]),
    lambda it: it == 0,
    "{:.0f}",
)
GEMM_RATE = Goal(
    ">= 4.8 TFLOP/s",
    lambda it: it.facts["operations"] / it.seconds / 1e12,
    lambda it: it >= 4.8,
    "{:.2f}",
)
LINEAR = Goal(
    "per byte <= 2x median's",
    lambda it: it.ratio / it.facts["times_median_size"],
    lambda it: it <= 2,
    "{:.2f}x",
    needs_theirs=True,
)


def rows(group: str, goal: Goal, names: str, sides: str, prefix: str = "") -> list[Row]:
    """`sides` are ours, theirs and the probes'."""
    return [
        Row(prefix + name, group, goal, ours, theirs, tuple(probes))
        for name in names.split()
        for ours, theirs, *probes in [[Task(side, name) for side in sides.split()]]
    ]


KERNELS = (
    "triad stencil reduction scan matrix-product transpose histogram n-body black-scholes "
    "sparse-product softmax radix-pass"
)
NATIVE, ARRAYS = "sycl cuda", "dpnp cupy traced dpnp-metered"
MEDIAN, LARGEST = Task("translator", "median"), Task("translator", "largest")
ROWS = [
    *rows("kernels", ratio_within(1.25), KERNELS, NATIVE),
    *rows("copies", ratio_within(1 / 1.5), "from-pageable to-pageable", NATIVE),
    *rows("copies", ratio_within(1.05), "from-pinned to-pinned", NATIVE),
    *rows("launches", time_within(5), "launch launch-without-event", f"{NATIVE} sycl-metered"),
    *rows("launches", time_within(30), "small-add", ARRAYS),
    *rows("element-wise", ratio_within(1), "add integers sin-exp", ARRAYS),
    *rows("algorithms", MOSTLY_IN_KERNELS, "sum sum-axis-0 max cumsum mask sort", ARRAYS),
    *rows("memory", NO_ALLOCATION, "temporaries", "dpnp cupy counted"),
    *rows("blas", GEMM_RATE, "gemm", "dpnp cupy"),
    *rows("checks", NO_GOAL, KERNELS, "checked sycl", prefix="checked-"),
    *rows("sanitizer", NO_GOAL, KERNELS, "sanitized cuda", prefix="sanitized-"),
    Row("translate-median", "translation", time_within(1000), MEDIAN, None),
    Row("translate-largest", "translation", LINEAR, LARGEST, MEDIAN),
]
