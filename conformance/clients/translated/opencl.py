"""OpenCL's calls as native code makes them, on the first device whose kernels rur translates."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import dpctl

# rur has then opened a loader, and this finds the same one.
dpctl.get_devices()
LOADER = ctypes.CDLL("libOpenCL.so.1")
ALL_TYPES, DEVICE_EXTENSIONS, COPY_HOST_PTR = 0xFFFFFFFF, 0x1030, 1 << 5
DEVICE_TYPE, GPU = 0x1000, 1 << 2


class Failure(Exception):
    """Its argument is OpenCL's status."""


def passed(arguments: tuple[Any, ...]) -> list[Any]:
    """Numbers travel as 64 bits, which serves narrower parameters too, and arrays by address."""

    def one(it: Any) -> Any:
        if hasattr(it, "ctypes"):
            return c_void_p(it.ctypes.data)
        return c_uint64(it) if isinstance(it, int) else it

    return [one(it) for it in arguments]


def sizes(*values: int) -> Any:
    return (c_size_t * len(values))(*values)


class Device:
    def __init__(self) -> None:
        platforms, count = (c_void_p * 16)(), c_int()
        LOADER.clGetPlatformIDs(16, platforms, byref(count))
        for self.platform in platforms[: count.value]:
            device = c_void_p()
            self.call("clGetDeviceIDs", self.platform, ALL_TYPES, 1, byref(device), None)
            self.id = device.value
            if b"cl_rur_translated_spirv" in self.info(
                "clGetDeviceInfo", self.id, DEVICE_EXTENSIONS
            ):
                break
        else:
            raise LookupError("rur translates for no device")
        self.context = self.make("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.new_queue()

    def function(self, name: str, returns: Any) -> Any:
        find = LOADER.clGetExtensionFunctionAddressForPlatform
        find.restype = c_void_p
        own = name.endswith("INTEL")
        address = find(c_void_p(self.platform), name.encode()) if own else LOADER[name]
        return ctypes.cast(address, ctypes.CFUNCTYPE(returns))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.function(name, c_int)(*passed(arguments)):
            raise Failure(status)

    def make(self, name: str, *arguments: Any) -> int:
        status = c_int()
        made: int = self.function(name, c_void_p)(*passed(arguments), byref(status))
        if status.value:
            raise Failure(status.value)
        return made

    def info(self, name: str, *arguments: Any) -> bytes:
        size = c_size_t()
        self.call(name, *arguments, 0, None, byref(size))
        answer = ctypes.create_string_buffer(size.value)
        self.call(name, *arguments, size, answer, None)
        return answer.raw

    def is_gpu(self) -> bool:
        return bool(self.info("clGetDeviceInfo", self.id, DEVICE_TYPE)[0] & GPU)

    def new_queue(self) -> int:
        return self.make("clCreateCommandQueueWithProperties", self.context, self.id, None)

    def run(self, name: str, *arguments: Any) -> None:
        """Enqueues a command, and waits for it."""
        self.call(name, self.queue, *arguments, 0, None, None)
        self.call("clFinish", self.queue)

    def allocate(self, kind: str, size: int, alignment: int = 0) -> int:
        place = [self.context] if kind == "Host" else [self.context, self.id]
        return self.make(f"cl{kind}MemAllocINTEL", *place, None, size, alignment)

    def buffer(self, contents: Any, size: int) -> int:
        return self.make("clCreateBuffer", self.context, COPY_HOST_PTR, size, contents)

    def kernel(self, source: str, name: str) -> int:
        text = byref(c_char_p(source.encode()))
        program = self.make("clCreateProgramWithSource", self.context, 1, text, None)
        self.call("clBuildProgram", program, 0, None, None, None, None)
        return self.make("clCreateKernel", program, name.encode())
