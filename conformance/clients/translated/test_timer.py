"""The device timer that the layer adds, on the test driver as a card that has none."""

import os
import time
from ctypes import CDLL, CFUNCTYPE, byref, c_uint64, c_void_p

import fake_card
from new_process import printed_by
from opencl import Device

# Events stay submitted, as behind a long kernel. The first comparison of the clocks has 8 markers.
BUSY = "fail=clGetDeviceAndHostTimer:-59; answer.0x11D3=u32:2; hang=clWaitForEvents#9"


def exit_during_a_comparison():
    """The handler runs where one of the driver's would."""
    libc, driver = CDLL(None), CDLL(os.environ["OCL_ICD_FILENAMES"])

    def read():
        times = c_uint64(), c_uint64()
        cl.call("clGetDeviceAndHostTimer", cl.id, *map(byref, times))
        print(driver.rur_test_opencl_live(b"queue") - queues, flush=True)
        time.sleep(0.3)

    last_read = CFUNCTYPE(None, c_void_p)(lambda _: read())
    libc["__cxa_atexit"](last_read, None, None)
    cl = Device()
    queues = driver.rur_test_opencl_live(b"queue")
    read()
    read()
    libc.exit(0)


@fake_card.needed
def test_an_exit_leaves_no_comparison_of_the_clocks_in_the_driver(tmp_path):
    printed = printed_by(exit_during_a_comparison, fake_card.variables(tmp_path, BUSY))
    assert printed.split() == ["0", "1", "0"]
