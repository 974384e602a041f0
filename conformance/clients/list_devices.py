"""Prints the devices that a program sees, as JSON: `list_devices.py dpctl|get|selected`.

`get` and `selected` use UR's C API, in the library that `rur run` has preloaded. A sub-device is
its root's name, with a dot for each level.
"""

import ctypes
import json
import sys
from ctypes import byref, c_size_t, c_uint32, c_void_p

ALL_TYPES = 2
NAME, PARENT_DEVICE = 66, 75


class CallError(Exception):
    """A UR call failed; the argument is its code."""


def call(function: str, *arguments: object) -> None:
    code = getattr(ctypes.CDLL("libur_loader.so.0"), function)(*arguments)
    if code != 0:
        raise CallError(code)


def handles(function: str, *arguments: object) -> list[c_void_p]:
    count = c_uint32()
    call(function, *arguments, 0, None, byref(count))
    found = (c_void_p * count.value)()
    if count.value:
        call(function, *arguments, count, found, None)
    return [c_void_p(handle) for handle in found]


def describe(device: c_void_p) -> str:
    name, parent = ctypes.create_string_buffer(256), c_void_p()
    call("urDeviceGetInfo", device, PARENT_DEVICE, c_size_t(8), byref(parent), None)
    if parent.value:
        return describe(parent) + "."
    call("urDeviceGetInfo", device, NAME, c_size_t(256), name, None)
    return name.value.decode()


def through_ur(function: str) -> list[str]:
    call("urLoaderInit", 0, None)
    platforms = [p for a in handles("urAdapterGet") for p in handles("urPlatformGet", a)]
    return [describe(d) for p in platforms for d in handles(function, p, ALL_TYPES)]


def through_dpctl() -> list[str]:
    import dpctl

    return [f"{device.name}/{device.max_compute_units}" for device in dpctl.get_devices()]


def main(way: str) -> None:
    functions = {"get": "urDeviceGet", "selected": "urDeviceGetSelected"}
    seen: dict[str, object] = {}
    try:
        seen["devices"] = through_ur(functions[way]) if way in functions else through_dpctl()
    except CallError as error:
        seen["code"] = error.args[0]
    with open("/proc/self/maps") as maps:
        mapped = maps.read()
    drivers = {"opencl": "librur_test_opencl", "level_zero": "libze_soft"}
    seen["opened"] = [backend for backend, library in drivers.items() if library in mapped]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
