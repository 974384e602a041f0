"""Large copies between ordinary and device memory. The layer stages them on a card, and on a CPU
with RUR_TRANSLATE_SPIRV=always."""

import os
import subprocess
import sys
import time
from ctypes import CDLL, CFUNCTYPE, byref, c_void_p

import numpy
import pytest

from new_process import printed_by
from opencl import Device

SIZE = (21 << 20) + 13
BYTES = numpy.random.default_rng(2).integers(1, 256, SIZE, dtype="u1")
COMMAND_TYPE, EXECUTION_STATUS, WRITE_BUFFER = 0x11D1, 0x11D3, 0x11F4


@pytest.fixture(scope="module")
def cl():
    return Device()


def is_staged(cl):
    memory, event = cl.allocate("Device", SIZE), c_void_p()
    cl.call("clEnqueueMemcpyINTEL", cl.queue, 1, memory, BYTES, SIZE, 0, None, byref(event))
    return int.from_bytes(cl.info("clGetEventInfo", event, COMMAND_TYPE), "little") != WRITE_BUFFER


def test_they_are_staged(cl):
    if os.environ.get("RUR_TRANSLATE_SPIRV") == "always" or cl.is_gpu():
        assert is_staged(cl)
    else:
        variables = os.environ | {"RUR_TRANSLATE_SPIRV": "always"}
        subprocess.run([sys.executable, "-m", "pytest", "-q", __file__], env=variables, check=True)


def test_each_byte_arrives_at_its_place(cl):
    memory, back = cl.allocate("Device", SIZE + 8), numpy.zeros(SIZE + 8, "u1")
    cl.run("clEnqueueMemFillINTEL", memory, back, 1, SIZE + 8)
    cl.run("clEnqueueMemcpyINTEL", 0, memory + 5, BYTES, SIZE)
    # Copies of this size are not staged.
    for at in range(0, SIZE + 8, 1 << 20):
        cl.run("clEnqueueMemcpyINTEL", 0, back[at:], memory + at, min(1 << 20, SIZE + 8 - at))
    assert (back == numpy.pad(BYTES, (5, 3))).all()
    back[:] = 0
    cl.call("clEnqueueMemcpyINTEL", cl.queue, 1, back[1:], memory + 5, SIZE, 0, None, None)
    assert (back == numpy.pad(BYTES, (1, 7))).all()


def test_a_row_of_them_keeps_its_order_behind_an_event(cl):
    """There are more than the layer stages at once."""
    gate, source = c_void_p(cl.make("clCreateUserEvent", cl.context)), 0 * BYTES
    memory, relays = cl.allocate("Device", SIZE), [0 * BYTES for _ in range(4)]
    copy = ["clEnqueueMemcpyINTEL", cl.queue, 0]
    cl.call(*copy, memory, source, SIZE, 1, byref(gate), None)
    for relay in relays:
        cl.call(*copy, relay, memory, SIZE, 0, None, None)
        memory = cl.allocate("Device", SIZE)
        cl.call(*copy, memory, relay, SIZE, 0, None, None)
    cl.call("clFlush", cl.queue)
    time.sleep(0.1)
    source[:] = BYTES
    cl.call("clSetUserEventStatus", gate, 0)
    cl.call("clFinish", cl.queue)
    assert (relays[-1] == BYTES).all()


def in_new_process(function, **variables):
    return printed_by(function, os.environ | variables | {"RUR_TRANSLATE_SPIRV": "always"})


def copy_without_threads():
    cl = Device()
    test_each_byte_arrives_at_its_place(cl)
    print(is_staged(cl))


def test_the_driver_copies_when_no_thread_starts():
    """No stack of this size can be had."""
    assert in_new_process(copy_without_threads, RUST_MIN_STACK=str(1 << 60)) == "False\n"


def exit_with_two_copies():
    """The second never gets its turn. The handler runs where one of the driver's would."""
    libc, ends = CDLL(None), [c_void_p(), c_void_p()]

    @CFUNCTYPE(None, c_void_p)
    def look(_):
        statuses = [cl.info("clGetEventInfo", end, EXECUTION_STATUS) for end in ends]
        first, second = (int.from_bytes(it, "little", signed=True) for it in statuses)
        print(first == 0, second < 0, flush=True)

    libc["__cxa_atexit"](look, None, None)
    cl = Device()
    memory, gate = cl.allocate("Device", SIZE), c_void_p(cl.make("clCreateUserEvent", cl.context))
    for end, after in zip(ends, [(0, None), (1, byref(gate))], strict=True):
        cl.call("clEnqueueMemcpyINTEL", cl.queue, 0, memory, BYTES, SIZE, *after, byref(end))
    libc.exit(0)


def test_an_exit_leaves_no_thread_of_theirs_in_the_driver():
    warning = "rur: a large copy is given up, since the program exits without waiting for it\n"
    assert in_new_process(exit_with_two_copies) == warning + "True True\n"


def exit_with_a_destructor_that_waits():
    """The handler runs where the destructor of a static object with a queue would."""
    libc, cl, back = CDLL(None), Device(), 0 * BYTES
    memory, gate = cl.allocate("Device", SIZE), c_void_p(cl.make("clCreateUserEvent", cl.context))

    @CFUNCTYPE(None, c_void_p)
    def save(_):
        cl.call("clSetUserEventStatus", gate, 0)
        cl.call("clFinish", cl.queue)
        print((back == BYTES).all(), flush=True)

    libc["__cxa_atexit"](save, None, None)
    cl.run("clEnqueueMemcpyINTEL", 0, memory, BYTES, SIZE)
    cl.call("clEnqueueMemcpyINTEL", cl.queue, 0, back, memory, SIZE, 1, byref(gate), None)
    libc.exit(0)


def test_a_static_destructor_gets_the_download_that_it_waits_for():
    assert in_new_process(exit_with_a_destructor_that_waits) == "True\n"
