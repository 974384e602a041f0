"""The layer's USM, as native code sees it. A kernel checks device memory, since a copy to the host
could repeat the mistake of the command before it."""

import ctypes
import threading
from ctypes import byref, c_uint64, c_void_p

import numpy
import pytest

from opencl import Device, Failure, passed, sizes

KINDS = ["Device", "Host", "Shared"]
INVALID_VALUE, INVALID_HOST_PTR, COPY_OVERLAP = -30, -37, -8
SIZE = 4096
BYTES = numpy.random.default_rng(1).integers(1, 256, SIZE, dtype="u1")
SOURCE = """
kernel void move(ulong to, ulong from) {
    ((global uchar *)to)[get_global_id(0)] = ((global uchar *)from)[get_global_id(0)];
}
kernel void first(global uchar *from, global uchar *to) { *to = from ? *from : 0; }
"""


@pytest.fixture(scope="module")
def cl():
    return Device()


def at(address, size=SIZE):
    return numpy.frombuffer((ctypes.c_char * size).from_address(address), "u1")


def mover(cl, to, source):
    """No argument of this kernel is a pointer, so the driver cannot know what it touches."""
    kernel = cl.kernel(SOURCE, "move")
    for index, address in enumerate((to, source)):
        cl.call("clSetKernelArg", kernel, index, 8, byref(c_uint64(address)))
    return kernel


def seen_by_kernel(cl, address):
    host = cl.allocate("Host", SIZE)
    cl.run("clEnqueueNDRangeKernel", mover(cl, host, address), 1, None, sizes(SIZE), None)
    return at(host)


def written_by_kernel(cl, contents=BYTES, kind="Device"):
    host, memory = cl.allocate("Host", SIZE), cl.allocate(kind, SIZE)
    at(host)[:] = contents
    cl.run("clEnqueueNDRangeKernel", mover(cl, memory, host), 1, None, sizes(SIZE), None)
    return memory


def contents_of(cl, buffer):
    contents = numpy.zeros(SIZE, "u1")
    cl.run("clEnqueueReadBuffer", buffer, 1, 0, SIZE, contents)
    return contents


@pytest.mark.parametrize("kind", KINDS)
def test_copies_and_kernels_see_each_others_writes(cl, kind):
    memory, back = cl.allocate(kind, SIZE), numpy.zeros(SIZE, "u1")
    cl.run("clEnqueueMemcpyINTEL", 0, memory, BYTES, SIZE)
    assert (seen_by_kernel(cl, memory) == BYTES).all()
    cl.run("clEnqueueMemcpyINTEL", 0, back, written_by_kernel(cl, kind=kind), SIZE)
    assert (back == BYTES).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [1, 2, 16, 128])
def test_a_fill_changes_only_its_range(cl, kind, length):
    memory, expected = written_by_kernel(cl, 0, kind), numpy.zeros(SIZE, "u1")
    cl.run("clEnqueueMemFillINTEL", memory + 3 * length, BYTES, length, 5 * length)
    expected[3 * length : 8 * length] = numpy.tile(BYTES[:length], 5)
    assert (seen_by_kernel(cl, memory) == expected).all()


@pytest.mark.parametrize(("offset", "size"), [(0, SIZE), (3, 1001)])
def test_a_buffer_is_read_into_device_memory(cl, offset, size):
    memory, expected = written_by_kernel(cl, 0), numpy.zeros(SIZE, "u1")
    cl.run("clEnqueueReadBuffer", cl.buffer(BYTES, SIZE), 0, 2 * offset, size, memory + offset)
    expected[offset : offset + size] = BYTES[2 * offset : 2 * offset + size]
    assert (seen_by_kernel(cl, memory) == expected).all()


def test_a_buffer_is_written_and_made_from_device_memory(cl):
    memory, buffer = written_by_kernel(cl), cl.buffer(0 * BYTES, SIZE)
    cl.run("clEnqueueWriteBuffer", buffer, 1, 0, SIZE, memory)
    assert (contents_of(cl, buffer) == BYTES).all()
    assert (contents_of(cl, cl.buffer(memory, SIZE)) == BYTES).all()


def test_boxes_move_between_a_buffer_and_device_memory(cl):
    box = [sizes(1, 2, 3), sizes(4, 1, 0), sizes(5, 6, 2), 16, 256, 32, 512]
    in_buffer, in_memory = numpy.s_[3:5, 2:8, 1:6], numpy.s_[0:2, 1:7, 4:9]
    memory, expected = written_by_kernel(cl, 0), numpy.zeros((8, 16, 32), "u1")
    cl.run("clEnqueueReadBufferRect", cl.buffer(BYTES, SIZE), 0, *box, memory)
    expected[in_memory] = BYTES.reshape(16, 16, 16)[in_buffer]
    assert (seen_by_kernel(cl, memory) == expected.ravel()).all()

    buffer, expected = cl.buffer(0 * BYTES, SIZE), numpy.zeros((16, 16, 16), "u1")
    cl.run("clEnqueueWriteBufferRect", buffer, 0, *box, written_by_kernel(cl))
    expected[in_buffer] = BYTES.reshape(8, 16, 32)[in_memory]
    assert (contents_of(cl, buffer) == expected.ravel()).all()


def test_svms_commands_take_device_memory(cl):
    memory, back, expected = written_by_kernel(cl, 0), numpy.zeros(SIZE, "u1"), BYTES.copy()
    cl.run("clEnqueueSVMMemcpy", 0, memory, BYTES, SIZE)
    cl.run("clEnqueueSVMMemFill", memory + 1, BYTES, 1, 2)
    cl.run("clEnqueueSVMMemcpy", 0, back, memory, SIZE)
    expected[1:3] = BYTES[0]
    assert (seen_by_kernel(cl, memory) == expected).all() and (back == expected).all()


def test_copies_reach_the_applications_own_svm(cl):
    read_write, memory = 1, written_by_kernel(cl, 0)
    svm = cl.function("clSVMAlloc", c_void_p)(*passed((cl.context, read_write, SIZE, 0)))
    cl.run("clEnqueueSVMMemFill", svm, BYTES, 1, SIZE)
    cl.run("clEnqueueMemcpyINTEL", 0, svm, written_by_kernel(cl), SIZE)
    assert (seen_by_kernel(cl, svm) == BYTES).all()
    nines = written_by_kernel(cl, 9)
    cl.run("clEnqueueNDRangeKernel", mover(cl, svm, nines), 1, None, sizes(5), None)
    cl.run("clEnqueueMemcpyINTEL", 0, memory, svm + 1, SIZE - 1)
    assert (seen_by_kernel(cl, memory) == [9, 9, 9, 9, *BYTES[5:], 0]).all()
    with pytest.raises(Failure, match=str(INVALID_VALUE)):
        cl.run("clEnqueueMemcpyINTEL", 0, memory, svm + 1, SIZE)


def test_a_copy_within_one_allocation_keeps_to_its_range(cl):
    memory, expected = written_by_kernel(cl), BYTES.copy()
    cl.run("clEnqueueMemcpyINTEL", 0, memory + 101, memory + 3, 98)
    expected[101:199] = BYTES[3:101]
    assert (seen_by_kernel(cl, memory) == expected).all()


def test_bad_ranges_are_refused(cl):
    memory, buffer = cl.allocate("Device", SIZE), cl.buffer(BYTES, SIZE)
    for status, command in [
        (INVALID_VALUE, ("clEnqueueReadBuffer", buffer, 1, 0, SIZE, memory + 1)),
        (INVALID_VALUE, ("clEnqueueWriteBuffer", buffer, 1, 1, SIZE, memory)),
        (INVALID_VALUE, ("clEnqueueMemcpyINTEL", 1, memory + 1, BYTES, SIZE)),
        (INVALID_VALUE, ("clEnqueueMemFillINTEL", memory, BYTES, 1, SIZE + 1)),
        (COPY_OVERLAP, ("clEnqueueMemcpyINTEL", 1, memory + 1, memory, 2)),
    ]:
        with pytest.raises(Failure, match=str(status)):
            cl.run(*command)
    with pytest.raises(Failure, match=str(INVALID_VALUE)):
        cl.call("clMemFreeINTEL", cl.context, memory + 1)
    use_host_ptr = 1 << 3
    with pytest.raises(Failure, match=str(INVALID_HOST_PTR)):
        cl.make("clCreateBuffer", cl.context, use_host_ptr, SIZE, memory)


@pytest.mark.parametrize("kind", KINDS)
def test_an_aligned_allocation_is_known_until_it_is_freed(cl, kind):
    def base_of(address):
        return int.from_bytes(
            cl.info("clGetMemAllocInfoINTEL", cl.context, address, 0x419B), "little"
        )

    memory = cl.allocate(kind, 100, 1 << 16)
    assert memory % (1 << 16) == 0
    assert (base_of(memory + 99), base_of(memory + 100)) == (memory, 0)
    cl.call("clMemBlockingFreeINTEL", cl.context, memory)
    assert base_of(memory) == 0


def test_one_parameter_takes_usm_null_and_a_buffer_in_turn(cl):
    kernel, result = cl.kernel(SOURCE, "first"), cl.allocate("Host", 1)
    memory, buffer = written_by_kernel(cl), c_void_p(cl.buffer(BYTES[7:], 1))
    cl.call("clSetKernelArgMemPointerINTEL", kernel, 1, result)
    for setter, value, expected in 2 * [
        ("clSetKernelArgMemPointerINTEL", [memory + 5], BYTES[5]),
        ("clSetKernelArgMemPointerINTEL", [None], 0),
        ("clSetKernelArg", [8, byref(buffer)], BYTES[7]),
    ]:
        cl.call(setter, kernel, 0, *value)
        cl.run("clEnqueueNDRangeKernel", kernel, 1, None, sizes(1), None)
        assert at(result, 1)[0] == expected


@pytest.mark.parametrize("releases_queue", [False, True])
def test_a_blocking_free_waits_for_work_that_does_not_name_the_memory(cl, releases_queue):
    memory, result, queue = written_by_kernel(cl), cl.allocate("Host", SIZE), cl.new_queue()
    at(result)[:] = 0
    gate = c_void_p(cl.make("clCreateUserEvent", cl.context))
    launch = [queue, mover(cl, result, memory), 1, None, sizes(SIZE), None]
    cl.call("clEnqueueNDRangeKernel", *launch, 1, byref(gate), None)
    opener = threading.Timer(0.5, cl.call, ["clSetUserEventStatus", gate, 0])
    opener.start()
    if releases_queue:
        cl.call("clReleaseCommandQueue", queue)
    cl.call("clMemBlockingFreeINTEL", cl.context, memory)
    assert (at(result) == BYTES).all()
    opener.join()
