"""The rows of the table: what each compares, and its goal."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Task:
    side: str
    problem: str


@dataclass
class Result:
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    # The other figures that workers have given, such as `kernel_seconds`.
    facts: dict[str, float] = field(default_factory=dict)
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
    # It gives facts from a process of its own, so that watching does not slow the timed one.
    probe: Task | None = None


def ratio_within(limit: float) -> Goal:
    text = f"ratio <= {limit:.3g}"
    return Goal(text, lambda it: it.ratio, lambda it: it <= limit, needs_theirs=True)


def time_within(microseconds: float) -> Goal:
    return Goal(f"<= {microseconds} µs", lambda it: it.seconds * 1e6, lambda it: it <= microseconds)


MEAN_OF_KERNELS = 1.05
MOSTLY_IN_KERNELS = Goal(
    "< 10% outside kernels",
    lambda it: 1 - it.facts["kernel_seconds"] / it.seconds,
    # The two times are from two processes. Far below zero they disagree, and show nothing.
    lambda it: abs(it) < 0.1,
    "{:.0%}",
)
NO_ALLOCATION = Goal(
    "no later allocation", lambda it: it.facts["later_allocations"], lambda it: it == 0, "{:.0f}"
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


def native(group: str, goal: Goal, names: str) -> list[Row]:
    return [Row(it, group, goal, Task("sycl", it), Task("cuda", it)) for it in names.split()]


def arrays(group: str, goal: Goal, names: str, probe: str = "") -> list[Row]:
    return [
        Row(it, group, goal, Task("dpnp", it), Task("cupy", it), Task(probe, it) if probe else None)
        for it in names.split()
    ]


KERNELS = native(
    "kernels",
    ratio_within(1.25),
    "triad stencil reduction scan matrix-product transpose histogram n-body black-scholes "
    "sparse-product softmax radix-pass",
)
MEDIAN, LARGEST = Task("translator", "median"), Task("translator", "largest")
ROWS = [
    *KERNELS,
    *native("copies", ratio_within(1 / 1.5), "from-pageable to-pageable"),
    *native("copies", ratio_within(1.05), "from-pinned to-pinned"),
    *native("launches", time_within(5), "launch launch-without-event"),
    *arrays("launches", time_within(30), "small-add"),
    *arrays("element-wise", ratio_within(1), "add integers sin-exp", "traced"),
    *arrays("algorithms", MOSTLY_IN_KERNELS, "sum sum-axis-0 max cumsum mask sort", "traced"),
    *arrays("memory", NO_ALLOCATION, "temporaries", "counted"),
    *arrays("blas", GEMM_RATE, "gemm"),
    Row("translate-median", "translation", time_within(1000), MEDIAN, None),
    Row("translate-largest", "translation", LINEAR, LARGEST, MEDIAN),
]
