"""Prints a runtime's answer to each device query, for its first Level Zero device and its tiles.

Usage: python device_queries.py LIBUR_LOADER. The last line of the output is a JSON object.
"""

import ctypes
import json
import struct
import sys
import tomllib
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_void_p
from pathlib import Path

SPEC = Path(__file__).parents[2] / "ur-api/spec/objects/device.toml"
RELEASE = "2026.1"
DEVICE_TYPE_ALL = 2
PLATFORM_INFO_BACKEND = 6
BACKEND_LEVEL_ZERO = 1
PARTITION_BY_AFFINITY_DOMAIN = 0x1088
STRUCTURE_TYPE_PARTITION_PROPERTIES = 26
AFFINITY_DOMAIN_NUMA = 1


def queries() -> list[tuple[str, int, str]]:
    enums = tomllib.loads(SPEC.read_text())["enums"]
    values = next(enum["values"] for enum in enums if enum["name"] == "ur_device_info_t")
    return [
        (value["name"].removeprefix("UR_DEVICE_INFO_"), value["value"], value["answer"])
        for value in values
        if RELEASE in value.get("releases", [RELEASE])
    ]


def listed(function: Callable[..., int], *arguments: object) -> list[c_void_p]:
    count = c_uint32()
    assert function(*arguments, 0, None, byref(count)) == 0
    handles = (c_void_p * count.value)()
    assert not handles or function(*arguments, count, handles, None) == 0
    return [c_void_p(handle) for handle in handles]


def shown(answer: bytes, kind: str) -> object:
    if kind == "char[]":
        return answer.partition(b"\0")[0].decode()
    item = kind.partition("[")[0]
    code = {"uint8_t": "B", "ur_bool_t": "B", "size_t": "Q", "uint64_t": "Q"}.get(item, "I")
    if item.endswith("_handle_t"):
        return ["a handle" if it else "null" for (it,) in struct.iter_unpack("Q", answer)]
    return [number for (number,) in struct.iter_unpack(code, answer)]


def answers(ur: ctypes.CDLL, device: c_void_p) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, query, kind in queries():
        size, room = c_size_t(), ctypes.create_string_buffer(4096)
        failed = ur.urDeviceGetInfo(device, query, c_size_t(0), None, byref(size))
        if not failed and size.value:
            failed = ur.urDeviceGetInfo(device, query, size, room, None)
        found[name] = f"error {failed}" if failed else shown(room.raw[: size.value], kind)
    return found


def is_level_zero(ur: ctypes.CDLL, platform: c_void_p) -> bool:
    backend = c_uint32()
    ur.urPlatformGetInfo(platform, PLATFORM_INFO_BACKEND, c_size_t(4), byref(backend), None)
    return backend.value == BACKEND_LEVEL_ZERO


def main(library: str) -> None:
    ur = ctypes.CDLL(library)
    assert ur.urLoaderInit(0, None) == 0
    platforms = [it for one in listed(ur.urAdapterGet) for it in listed(ur.urPlatformGet, one)]
    platform = next(it for it in platforms if is_level_zero(ur, it))
    card = listed(ur.urDeviceGet, platform, DEVICE_TYPE_ALL)[0]
    way = (c_uint32 * 2)(PARTITION_BY_AFFINITY_DOMAIN, AFFINITY_DOMAIN_NUMA)
    how = (c_size_t * 4)(STRUCTURE_TYPE_PARTITION_PROPERTIES, 0, ctypes.addressof(way), 1)
    tiles = listed(ur.urDevicePartition, card, how)
    print(json.dumps({"card": answers(ur, card), "tiles": [answers(ur, it) for it in tiles]}))


if __name__ == "__main__":
    main(sys.argv[1])
