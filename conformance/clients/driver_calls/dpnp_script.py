"""A dpnp program that uses each kind of memory, small and large copies, and each kind of queue."""

import dpctl
import dpnp
import numpy

SMALL, LARGE = 100, 2_000_000

for properties in ((), "in_order", "enable_profiling"):
    queue = dpctl.SyclQueue("level_zero:gpu", property=properties)
    for kind in ("device", "shared", "host"):
        for size in (SMALL, LARGE):
            values = numpy.arange(size, dtype="i4") % 1000
            array = dpnp.asarray(values, sycl_queue=queue, usm_type=kind)
            result = array.copy() * 3 + dpnp.zeros_like(array)
            assert numpy.array_equal(result.asnumpy(), values * 3)
            queue.memcpy(values, array.get_array().usm_data, values.nbytes)
            assert int(result.sum()) == 3 * values.sum()
    queue.wait()

print(queue.sycl_device.sycl_platform.name)
print(queue.sycl_device.driver_version)
