"""Counts primes with SYCL kernels, and checks the count and that rur ran them.

Usage: rur run -- python demo.py FOLDER_OF_RURS_LIBRARIES
"""

import math
import sys
from pathlib import Path

import dpnp

from served_by_rur import objections

LIMIT = 1_000_000
PRIMES_BELOW_LIMIT = 78_498


def main(rur_folder: Path) -> None:
    # Integers, because on a CPU dpnp hands floating-point work to oneMKL and launches no kernel.
    numbers = dpnp.arange(2, LIMIT, dtype=dpnp.int32)
    device = numbers.sycl_device
    print(f"Counting the primes below {LIMIT:,} with dpnp on {device.name.strip()}", flush=True)

    is_prime = dpnp.ones_like(numbers, dtype=dpnp.bool)
    for divisor in range(2, math.isqrt(LIMIT) + 1):
        if is_prime[divisor - 2]:
            is_prime &= (numbers % divisor != 0) | (numbers == divisor)
    count = int(is_prime.sum())
    if count != PRIMES_BELOW_LIMIT:
        sys.exit(f"Wrong result: counted {count:,}, and there are {PRIMES_BELOW_LIMIT:,}")
    print(f"Counted {count:,}, which is right", flush=True)

    if reasons := objections(rur_folder):
        sys.exit("\n".join(f"Not served by rur: {reason}" for reason in reasons))
    print(f"Served by rur: the only UR libraries in this process are those in {rur_folder}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
