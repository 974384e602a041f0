"""Prints the backend of each of dpctl's devices, as JSON. Given SPIR-V, it runs `add` on each."""

import json
import sys
from pathlib import Path

import dpctl
import dpctl.memory
import dpctl.program

ITEMS = 16


def add_on(device: dpctl.SyclDevice, spirv: bytes) -> None:
    queue = dpctl.SyclQueue(dpctl.SyclContext(device), device)
    kernel = dpctl.program.create_program_from_spirv(queue, spirv).get_sycl_kernel("add")
    numbers = dpctl.memory.MemoryUSMShared(4 * ITEMS, queue=queue)
    numbers.memset(1)
    queue.submit(kernel, [numbers, numbers, numbers], [ITEMS])
    if list(numbers.copy_to_host()) != [2] * (4 * ITEMS):
        raise SystemExit(f"wrong sums on {device.filter_string}")


def main(*modules: str) -> None:
    devices = dpctl.get_devices()
    for device in devices:
        for module in modules:
            add_on(device, Path(module).read_bytes())
    print(json.dumps(sorted(device.backend.name for device in devices)))


if __name__ == "__main__":
    main(*sys.argv[1:])
