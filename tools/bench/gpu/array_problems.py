"""The problems that dpnp and CuPy share. NumPy runs the same expression for the reference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy

Array = Any


def uniform(length: int, dtype: str = "float32") -> Array:
    return numpy.random.default_rng(1).random(length, numpy.dtype(dtype)) - 0.5


def doubles(length: int) -> Array:
    return uniform(length, "float64")


def integers(length: int) -> Array:
    return numpy.random.default_rng(2).integers(-(1 << 28), 1 << 28, length, "int32")


def odd_numbers(length: int) -> Array:
    """Their sums are exact in any order, so one lost element shows."""
    return (numpy.random.default_rng(3).integers(0, 8, length, "int8") * 2 - 7).astype("float32")


def square(length: int) -> Array:
    side = math.isqrt(length)
    return odd_numbers(side * side).reshape(side, side)


def with_peak(length: int) -> Array:
    numbers = uniform(length)
    numbers[length * 5 // 7] = 1
    return numbers


def relax(library: Any, x: Array) -> Array:
    """One turn of an iteration. It ends by reading a number, as a test for convergence does."""
    step = (x * x + 1) / (library.abs(x) + 2) - x
    return numpy.array(float(library.max(step)))


@dataclass(frozen=True)
class Problem:
    make_input: Callable[[int], Array]
    # It takes the library and the inputs.
    compute: Callable[..., Array]
    second_input: Callable[[int], Array] | None = None
    length: int = 1 << 26
    tolerance: float = 0
    # Where NumPy is slow, it computes only this part of the result from the input.
    sample: tuple[slice, Callable[[Array], Array]] | None = None
    count_operations: Callable[[Array], int] | None = None

    def inputs(self, longest: int) -> list[Array]:
        length = min(self.length, longest)
        return [make(length) for make in (self.make_input, self.second_input) if make]

    def fault(self, inputs: list[Array], found: Array) -> str | None:
        """Says what is wrong with a result, if anything."""
        if self.sample:
            part, reference = self.sample
            found, expected = found[part], reference(*inputs)
        else:
            expected = numpy.asarray(self.compute(numpy, *inputs))
        if (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return f"it is {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}"
        is_right = abs(found - expected) <= self.tolerance if self.tolerance else found == expected
        if is_right.all():
            return None
        first = is_right.argmin()
        return (
            f"element {first} of those compared is {found.flat[first]}, not {expected.flat[first]}"
        )


def sin_exp(library: Any, x: Array) -> Array:
    return library.sin(x) * library.exp(x)


SOME = slice(None, None, 13)
PROBLEMS = {
    "small-add": Problem(integers, lambda _, a: a + a, length=256),
    "add": Problem(uniform, lambda _, a, b: a + b, second_input=odd_numbers),
    "integers": Problem(integers, lambda _, a: (a * 3 + a) ^ (a >> 2)),
    "sin-exp": Problem(
        doubles, sin_exp, tolerance=1e-14, sample=(SOME, lambda x: sin_exp(numpy, x[SOME]))
    ),
    "sum": Problem(odd_numbers, lambda library, a: library.sum(a)),
    "sum-axis-0": Problem(square, lambda library, a: library.sum(a, axis=0)),
    "max": Problem(with_peak, lambda library, a: library.max(a)),
    "cumsum": Problem(odd_numbers, lambda library, a: library.cumsum(a)),
    "mask": Problem(uniform, lambda _, a: a[a > 0]),
    "sort": Problem(uniform, lambda library, a: library.sort(a)),
    "temporaries": Problem(doubles, relax, tolerance=1e-14),
    "gemm": Problem(
        square,
        lambda _, a: a @ a,
        length=2048 * 2048,
        sample=(SOME, lambda a: a[SOME] @ a),
        count_operations=lambda a: 2 * len(a) ** 3,
    ),
}
