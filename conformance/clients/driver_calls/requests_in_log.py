"""Turns ze-soft's log of calls into the set of things that an adapter has asked of the driver.

A request is a line such as `zeEventCreate: signal=HOST`. It holds a flag, a scope, a field of a
descriptor, an engine or a kind of event. Sizes, handles and the number and order of calls are left
out, and so are the calls that have nothing else.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

SPEC = Path(__file__).parents[3] / "adapters/level-zero/sys/spec/facts.jsonl"
ITEMS = {item["name"]: item for item in map(json.loads, SPEC.read_text().splitlines())}

# Queries, waits and releases, and the values that a program gives to its kernels.
UNCOMPARED_CALLS = re.compile(
    r"^zes|Get|Query(?!KernelTimestamps)|Suggest|CanAccess|IsImmediate|Synchronize|Destroy"
    r"|Free$|HostReset|ListReset|FenceReset|SetArgumentValue|SetGroupSize"
)
# Pointers, sizes and places.
UNCOMPARED_FIELDS = re.compile(r"stype|p[A-Z].*|ptr|count|.*[sS]izes?|fd|width|height|depth")
ENGINES = {"0": "the compute engine", "1": "a copy engine"}
ALLOCATORS = {
    "zeMemAllocDevice": "device",
    "zeMemAllocHost": "host",
    "zeMemAllocShared": "shared",
    "zeVirtualMemReserve": "device",
    "zeModuleGetGlobalPointer": "device",
}


def short(type_name: str) -> str:
    return type_name.removeprefix("ze_").removesuffix("_t")


def named(value: str, type_name: str) -> str:
    """Flags and the members of enums, by the ends of their names."""
    item = ITEMS.get(type_name, {})
    if item.get("kind") != "flags":
        return value.removeprefix(type_name.removesuffix("t").upper())
    left, names = int(value), []
    for name, bit in item["members"]:
        if left & bit:
            left &= ~bit
            names.append(name.rpartition("_FLAG_")[2])
    return "|".join(names + [hex(left)] * bool(left)) or "0"


def descriptor(chain: str) -> Iterator[str]:
    for link in chain.split(" -> "):
        name, _, body = link.partition(" ")
        types = dict(ITEMS.get(name, {}).get("fields", []))
        for field, value in re.findall(r"(\w+): (\w+)", body.partition('"')[0]):
            is_place = (name, field) == ("ze_event_desc_t", "index")
            if not is_place and not UNCOMPARED_FIELDS.fullmatch(field):
                yield f"{short(name)}.{field}={named(value, types.get(field, ''))}"
        for options in re.findall(r'"(.*?)"', body):
            yield from (f"option {option}" for option in options.split())
    first, *rest = (short(link.partition(" ")[0]) for link in chain.split(" -> "))
    yield f"{first}.pNext={' and '.join(rest) or 'null'}"


def handles(text: str) -> list[str]:
    return re.findall(r"0x[0-9a-f]+", text)


class Process:
    """Knows the objects that the calls so far have made."""

    def __init__(self) -> None:
        self.objects: dict[str, str] = {}
        self.memory: dict[int, tuple[int, str]] = {}

    def note(self, function: str, arguments: dict[str, str]) -> None:
        text = " ".join(arguments.values())
        if function in ALLOCATORS and (address := int(handles(arguments["pptr"])[0], 16)):
            self.memory[address] = (int(arguments.get("size", 1)), ALLOCATORS[function])
        elif function in ("zeMemFree", "zeMemFreeExt", "zeVirtualMemFree"):
            self.memory.pop(int(arguments["ptr"], 16), None)
        elif function in ("zeCommandListCreate", "zeCommandListCreateImmediate"):
            (group,) = re.findall(r"[oO]rdinal: (\d+)", text)
            self.objects[handles(arguments["phCommandList"])[0]] = ENGINES[group]
        elif function == "zeEventPoolCreate":
            kind = "a counter-based" if "counter_based" in text else "an ordinary"
            self.objects[handles(arguments["phEventPool"])[0]] = kind
        elif function == "zeEventCreate":
            self.objects[handles(arguments["phEvent"])[0]] = self.kind_of(arguments["hEventPool"])
        elif function == "zeEventCounterBasedCreate":
            self.objects[handles(arguments["phEvent"])[0]] = "a counter-based"

    def kind_of(self, handle: str) -> str:
        return self.objects.get(handles(handle)[0], "an unknown")

    def memory_at(self, pointer: str) -> str:
        address = int(pointer, 16)
        kinds = (kind for start, (size, kind) in self.memory.items() if 0 <= address - start < size)
        return next(kinds, "ordinary")

    def command(self, arguments: dict[str, str]) -> Iterator[str]:
        engine = self.kind_of(arguments.get("hCommandList") or arguments["hCommandListImmediate"])
        if "srcptr" in arguments and "dstptr" in arguments:
            source, target = (self.memory_at(arguments[side]) for side in ("srcptr", "dstptr"))
            yield f"{source} to {target} memory on {engine}"
        else:
            yield f"on {engine}"
        signal = arguments.get("hSignalEvent") or arguments.get("hEvent")
        if signal and handles(signal) != ["0x0"]:
            yield f"with {self.kind_of(signal)} event"

    def requests(self, function: str, arguments: dict[str, str]) -> Iterator[str]:
        types = dict(ITEMS.get(function, {}).get("parameters", []))
        for name, value in arguments.items():
            if (
                name.endswith("desc") or name.endswith("Desc") or name == "pNext"
            ) and value != "0x0":
                yield from descriptor(value)
            elif ITEMS.get(types.get(name, ""), {}).get("kind") in ("flags", "enum"):
                yield f"{name}={named(value, types[name])}"
        if "Append" in function:
            yield from self.command(arguments)


def requests_in(log: str) -> dict[str, set[str]]:
    """What each function was asked for, in the successful calls of one process."""
    process, found = Process(), dict[str, set[str]]()
    for line in log.splitlines():
        function, result, *pairs = line.split("\t")
        if result == "ZE_RESULT_SUCCESS":
            arguments = {name: value for name, _, value in (it.partition("=") for it in pairs)}
            process.note(function, arguments)
            if not UNCOMPARED_CALLS.search(function):
                found.setdefault(function, set()).update(process.requests(function, arguments))
    return found


def only_in(ours: dict[str, set[str]], theirs: dict[str, set[str]]) -> set[str]:
    """A function that the other side never calls is one difference, whatever it was asked for."""
    return {function for function in ours if function not in theirs} | {
        f"{function}: {request}"
        for function in ours.keys() & theirs.keys()
        for request in ours[function] - theirs[function]
    }
