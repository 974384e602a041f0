"""A program in OpenCL C keeps what the driver gives it."""

import os
import subprocess
import sys
from ctypes import byref, c_double, c_size_t, c_uint, c_void_p
from pathlib import Path

import dpctl
import numpy
import pytest

from opencl import Device, Failure, sizes

# Images, half's configuration, sub-groups, the atomics and the largest work-group.
QUERIES = [0x1016, 0x1033, 0x105C, 0x1063, 0x1064, 0x1004]
ADDED = {"cl_rur_translated_spirv", "cl_khr_il_program", "cl_intel_unified_shared_memory"}
DESCRIBE = f"""
import ctypes, opencl
cl, platforms = opencl.Device.__new__(opencl.Device), (ctypes.c_void_p * 1)()
opencl.LOADER.clGetPlatformIDs(1, platforms, None)
cl.platform, device = platforms[0], ctypes.c_void_p()
cl.call("clGetDeviceIDs", cl.platform, opencl.ALL_TYPES, 1, ctypes.byref(device), None)
print(cl.info("clGetPlatformInfo", cl.platform, 0x902).hex())
extensions = cl.info("clGetDeviceInfo", device, opencl.DEVICE_EXTENSIONS)[:-1].decode()
print(*extensions.split(), sep="\\n")
for query in {QUERIES}:
    try:
        print(query, cl.info("clGetDeviceInfo", device, query))
    except opencl.Failure as status:
        print(query, status)
"""


def test_the_device_differs_only_by_spirv_and_usm():
    def described(**variables):
        program, here = [sys.executable, "-c", DESCRIBE], Path(__file__).parent
        output = subprocess.check_output(program, env=os.environ | variables, cwd=here, text=True)
        return set(output.splitlines())

    assert described() ^ described(RUR_TRANSLATE_SPIRV="never") == ADDED


def test_portable_source_builds_and_takes_no_argument_of_another_size():
    cl = Device()
    source = """
    #define WIDTH(n) __attribute__((intel_reqd_sub_group_size(n)))
    kernel void set(global float *to, float value) { *to = value; }"""
    with pytest.raises(Failure, match="-51"):
        cl.call("clSetKernelArg", cl.kernel(source, "set"), 1, 8, byref(c_double(2.5)))


def test_sycl_is_told_what_holds_for_its_kernels():
    device = dpctl.select_default_device()
    assert device.has_aspect_fp16


def test_an_image_takes_ordinary_memory_and_refuses_device_memory():
    cl, pixels, back = Device(), numpy.arange(64, dtype="u1"), numpy.zeros(64, "u1")
    rgba_bytes, shape = (c_uint * 2)(0x10B5, 0x10DA), (c_size_t * 9)(0x10F1, 4, 4)
    create = ["clCreateImage", cl.context, 1 << 5, byref(rgba_bytes), byref(shape)]
    read = ["clEnqueueReadImage", c_void_p(cl.make(*create, pixels)), 1]
    read += [sizes(0, 0, 0), sizes(4, 4, 1), 0, 0]
    cl.run(*read, back)
    assert (back == pixels).all()
    memory = cl.allocate("Device", 64)
    with pytest.raises(Failure, match="-30"):
        cl.run(*read, memory)
    with pytest.raises(Failure, match="-37"):
        cl.make(*create, memory)
