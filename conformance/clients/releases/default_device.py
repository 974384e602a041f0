"""Computes where ordinary programs do, and prints the names of those devices and of all as JSON."""

import json
import sys
from pathlib import Path

import dpctl

from client import add_on


def gpu_if_any() -> dpctl.SyclDevice:
    try:
        return dpctl.select_gpu_device()
    except dpctl.SyclDeviceCreationError:
        return dpctl.select_cpu_device()


def main(*modules: str) -> None:
    seen = {"all": [device.sycl_platform.name for device in dpctl.get_devices()]}
    for module in modules:
        chosen = [dpctl.SyclQueue().sycl_device, gpu_if_any()]
        for device in chosen:
            add_on(device, Path(module).read_bytes())
        seen["chosen"] = [device.sycl_platform.name for device in chosen]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
